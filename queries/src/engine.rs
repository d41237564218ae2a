//! One request from end to end: the record of finished outputs, the bound on memory, and the boundary for panics.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use amdc_ir::Diagnostic;
use amdc_link::Format;
use serde::{Deserialize, Serialize};

use crate::history::{Build, Trace};
use crate::item::SourceGone;
use crate::outputs::{self, Outputs};
use crate::pipeline::{self, TranslatorLost};
use crate::runner::{Runner, Session};
use crate::stage::Counters;
use crate::{
    Blob, Count, Digest, Emit, Entry, Fault, Job, Output, Report, Source, Stage, Store, TargetChoice, Tier, Wanted,
    Watch, encode, key_of,
};

/// What another machine made of a job: a part for each of its targets, as in [`Engine::entry`].
#[derive(Serialize, Deserialize)]
pub struct Parts {
    pub blobs: Vec<Blob>,
    pub counts: Vec<Count>,
}

/// The compiler with its cache. Its work runs on the caller's rayon pool.
pub struct Engine {
    store: Arc<Store>,
    session: Mutex<Session>,
    memory_bytes: usize,
    totals: Counters,
    tier: Option<Arc<dyn Tier>>,
}

impl Engine {
    pub fn new(store: Store, memory_bytes: usize, tier: Option<Arc<dyn Tier>>) -> Self {
        let store = Arc::new(store);
        Self {
            session: Mutex::new(Session::new(store.clone())),
            store,
            memory_bytes,
            totals: Counters::default(),
            tier,
        }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Since the engine was made.
    pub fn totals(&self) -> Vec<Count> {
        self.totals.counts()
    }

    /// Forgets everything, in memory and on disk.
    pub fn clear(&self) {
        *self.session.lock().unwrap_or_else(PoisonError::into_inner) = Session::new(self.store.clone());
        self.store.clear();
    }

    /// The outputs, if every one was made before from the source with this BLAKE3 digest.
    pub fn look_up(&self, job: &Job, source: &Digest) -> Option<Report> {
        self.reuse(job, source, Outputs::recall(&self.store, job, source)?)
    }

    /// What a client has had the store keep. The key is another than any of the compiler's, and outlives its identity.
    pub fn read_note(&self, key: &[u8]) -> Option<Blob> {
        self.store.get(&note_key(key))
    }

    pub fn write_note(&self, key: &[u8], value: &[u8]) {
        self.store.put_record(&note_key(key), value.to_vec());
    }

    fn reuse(&self, job: &Job, source: &Digest, outputs: Outputs) -> Option<Report> {
        let outputs: Vec<_> = outputs.into_values().ok()?.into_iter().flatten().collect();
        if outputs.is_empty() {
            return None;
        }
        let is_duplicate =
            self.session.lock().unwrap_or_else(PoisonError::into_inner).shelf.was_made_in_batch(job, source);
        let count =
            |stage, reused| Count { stage, computed: 0, reused, duplicate: if is_duplicate { reused } else { 0 } };
        let translation = job.options.glsl.as_ref().map(|_| count(Stage::Translate, 1));
        let counts: Vec<_> = translation.into_iter().chain([count(Stage::Link, outputs.len() as u64)]).collect();
        Build::new(job, source).record(&self.store, &job.label);
        self.totals.add(&counts);
        Some(Report::new(Ok(finish(job, outputs)), counts))
    }

    /// The job's outputs as other machines get them, if the store has them all. The part of a target that does not suit
    /// the file is empty.
    pub fn entry(&self, job: &Job, source: &Digest) -> Option<Entry> {
        let Wanted { key, parts } = job.wanted(source)?;
        let blobs = blobs_of(&Outputs::recall(&self.store, job, source)?.into_values().ok()?);
        Some(Entry { key, parts: parts.into_iter().zip(blobs).collect() })
    }

    /// Stores the outputs that another machine made, and answers with them if there is one for each target.
    pub fn accept(&self, job: &Job, source: &Digest, blobs: &[Option<Blob>]) -> Option<Report> {
        let mut outputs = Outputs::default();
        for (choice, blob) in job.targets.iter().zip(blobs.get(..job.targets.len())?) {
            let Some(blob) = blob else { break };
            if blob.is_empty() && matches!(choice, TargetChoice::IfSuitable(_)) {
                outputs.items.push(None);
                continue;
            }
            let mut output: Output = postcard::from_bytes(blob).ok()?;
            outputs.reflection = output.reflection.take();
            outputs.items.push(Some(outputs::keep(&self.store, output)));
        }
        if !outputs.items.is_empty() {
            outputs.record(&self.store, job, source);
        }
        if outputs.items.len() == job.targets.len() { self.reuse(job, source, outputs) } else { None }
    }

    pub fn compile(&self, job: &Job, source: &Source, watch: &Arc<Watch>) -> Report {
        let digest = source.digest();
        if let Some(report) = self.look_up(job, &digest) {
            return report;
        }
        let mut runner = Runner {
            session: Some(self.session_for(source)),
            counters: Arc::new(Counters::of_batch(job.batch)),
            trace: job.explain.then(Trace::default),
            tier: self.tier.clone().filter(|_| job.is_shared()),
            journal: None,
            watch: watch.clone(),
        };
        let mut result = guarded(|| {
            let outputs = match catch_unwind(AssertUnwindSafe(|| pipeline::compile(&runner, job, source))) {
                Ok(outputs) => outputs,
                // A database of its own knows no other request's source.
                Err(cause) if cause.is::<SourceGone>() => {
                    runner.session = Some(Session::new(self.store.clone()));
                    pipeline::compile(&runner, job, source)
                }
                Err(cause) => resume_unwind(cause),
            }?;
            runner.record_outputs(job, &digest, &outputs);
            Ok(finish(job, outputs.into_values().map_err(pipeline::alone)?.into_iter().flatten().collect()))
        });
        // A cached failure has no position in this file. Only a fresh run can give one. The front end places its own.
        // If that run succeeds, the fault was the cache's, and its outputs stand.
        if result.is_err() && job.options.glsl.is_none() && !watch.is_cancelled() {
            result = compile_uncached_under(watch, job, source).result;
            if result.is_ok() {
                self.store.note_fault("a stage failed on stored results, and not on fresh ones");
            }
        }
        let counts = runner.counters.counts();
        self.totals.add(&counts);
        let build = Build::new(job, &digest);
        let last = job.explain.then(|| Build::last(&self.store, &job.label)).flatten();
        let explanations = runner.trace.as_ref().map(|trace| build.explain(last.as_ref(), &self.store, trace));
        let front_end_cause = job.explain.then(|| build.explain_front_end(last.as_ref(), &self.store, &counts));
        let (explanations, front_end_cause) = (explanations.unwrap_or_default(), front_end_cause.unwrap_or_default());
        if result.is_ok() {
            build.record(&self.store, &job.label);
        }
        Report { result, counts, explanations, front_end_cause, shape: runner.counters.shape() }
    }

    /// Requests that are running finish on the old database, which then frees all that it holds.
    fn session_for(&self, source: &Source) -> Session {
        let mut session = self.session.lock().unwrap_or_else(PoisonError::into_inner);
        if session.shelf.held_bytes() > self.memory_bytes {
            *session = Session::new(self.store.clone());
        }
        // A tree's permutations share it, and they come one after another.
        if source.tree().is_some() && session.last_tree.replace(source.digest()) != Some(source.digest()) {
            session.shelf.hold(source.bytes().len());
        }
        session.clone()
    }
}

/// Compiles with no cache at all. Targets whose traits are equal still share their work.
pub fn compile_uncached(job: &Job, source: &Source) -> Report {
    compile_uncached_under(&Arc::default(), job, source)
}

pub fn compile_uncached_under(watch: &Arc<Watch>, job: &Job, source: &Source) -> Report {
    let (result, counts) = for_each_choice(job, source, watch.clone());
    Report::new(result.map(|outputs| finish(job, outputs.into_iter().flatten().collect())), counts)
}

/// The same, for another machine's cache. It can find the cause of a failure by itself.
pub fn compile_parts(job: &Job, source: &Source) -> Option<Parts> {
    let (result, counts) = for_each_choice(job, source, Arc::default());
    Some(Parts { blobs: blobs_of(&result.ok()?), counts })
}

fn blobs_of(outputs: &[Option<Output>]) -> Vec<Blob> {
    outputs.iter().map(|output| Arc::new(output.as_ref().map(encode).unwrap_or_default())).collect()
}

/// An output for each of a job's targets that suits the file.
type Made = Result<Vec<Option<Output>>, Vec<Fault>>;

fn for_each_choice(job: &Job, source: &Source, watch: Arc<Watch>) -> (Made, Vec<Count>) {
    let runner = Runner { watch, ..Runner::default() };
    let result = guarded(|| pipeline::compile(&runner, job, source)?.into_values().map_err(pipeline::alone));
    (result, runner.counters.counts())
}

impl Job {
    /// Whether it may take other machines' results, and give them its own.
    pub fn is_shared(&self) -> bool {
        self.may_share && !self.explain && !matches!(self.options.emit, Emit::Stage(_))
    }

    /// What to ask a shared cache for.
    pub fn wanted(&self, source: &Digest) -> Option<Wanted> {
        let parts = self.targets.iter().map(ToString::to_string).collect();
        self.is_shared().then(|| Wanted { key: key_of("outputs", &(source, &self.options)), parts })
    }
}

/// The file's IR after `parse`, `simplify` or `legalize`, for the job's first target.
pub fn module_after(stage: Stage, job: &Job, source: &Source) -> Result<amdc_ir::Module, Vec<Fault>> {
    let runner = Runner::default();
    guarded(|| pipeline::module_after(stage, &runner, job, source.item(&runner)).map_err(pipeline::alone))
}

fn note_key(key: &[u8]) -> Digest {
    blake3::derive_key("amdc note of a client", key).into()
}

/// Drops the outputs of targets that were named twice, and bundles the rest if that was asked for.
fn finish(job: &Job, mut outputs: Vec<Output>) -> Vec<Output> {
    let mut seen = rustc_hash::FxHashSet::default();
    outputs.retain(|output| seen.insert(output.target.clone()));
    if job.options.emit != Emit::Bundle {
        return outputs;
    }
    let content =
        amdc_object::bundle::write(outputs.iter().map(|output| (output.target.as_str(), &output.content[..])));
    vec![Output { reflection: outputs.pop().and_then(|last| last.reflection), ..Output::new("", "hipfb", content) }]
}

impl Emit {
    pub(crate) fn format(self) -> Format {
        if let Self::File(format) = self { format } else { Format::CodeObject }
    }
}

fn guarded<T>(work: impl FnOnce() -> Result<T, Vec<Fault>>) -> Result<T, Vec<Fault>> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        if panic.is::<amdc_interrupt::Interrupted>() {
            return Err(pipeline::alone(Diagnostic::internal("the request was cancelled")));
        }
        if let Some(TranslatorLost(cause)) = panic.downcast_ref() {
            return Err(pipeline::alone(Diagnostic::too_large(cause)));
        }
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(pipeline::alone(Diagnostic::internal(message.unwrap_or("a stage panicked"))))
    })
}

#[cfg(test)]
mod tests {
    use amdc_middle::resolve::Resolution;

    use super::*;
    use crate::Options;
    use crate::kept::Kept;

    #[test]
    fn a_result_that_only_an_earlier_request_could_remake_is_made_from_the_new_one() {
        let root = tempfile::tempdir().unwrap();
        let engine = Engine::new(Store::open(root.path(), 1 << 30).unwrap(), 1 << 30, None);
        let source = || Source::new(b"define i32 @f(i32 %x) {\n%y = mul i32 %x, %x\nret i32 %y\n}".to_vec());
        for target in ["gfx900", "gfx1200"] {
            let job = Job::new(TargetChoice::expand(&[target.to_owned()]).unwrap(), Options::default());
            let outputs = engine.compile(&job, &source(), &Arc::default()).result.unwrap();
            assert!(outputs == compile_uncached(&job, &source()).result.unwrap());
            engine.store().clear();
        }
    }

    #[test]
    fn a_record_that_is_whole_but_wrong_does_not_fail_the_build() {
        let root = tempfile::tempdir().unwrap();
        let engine = || Engine::new(Store::open(root.path(), 1 << 30).unwrap(), 1 << 30, None);
        let source = Source::new(include_bytes!("../../examples/saxpy.ll").to_vec());
        let job = |target: &str| Job::new(TargetChoice::expand(&[target.to_owned()]).unwrap(), Options::default());

        let first = engine();
        first.compile(&job("gfx1030"), &source, &Arc::default()).result.unwrap();
        for key in first.store().keys() {
            let decode = |bytes: &[u8]| postcard::from_bytes::<Resolution>(bytes).ok().filter(|it| encode(it) == bytes);
            if let Some(mut resolution) = Kept::read(first.store(), Stage::Resolve, &key, decode) {
                resolution.is_kept.clear();
                Kept::new(first.store(), Stage::Resolve, key, &resolution).record(first.store(), &key);
            }
        }
        drop(first);

        let (second, job) = (engine(), job("gfx1031"));
        let outputs = second.compile(&job, &source, &Arc::default()).result.unwrap();
        assert!(outputs == compile_uncached(&job, &source).result.unwrap());
        assert_eq!(second.store().status().faults, 1);
    }
}
