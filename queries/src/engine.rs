//! One request from end to end: the record of finished outputs, the bound on memory, and the boundary for panics.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use amdc_ir::Diagnostic;
use amdc_link::Format;

use crate::database::{Runner, Session};
use crate::history::{Build, Trace};
use crate::item::Item;
use crate::pipeline::{self, Bytes};
use crate::stage::Counters;
use crate::{Count, Digest, Emit, Fault, Job, Output, Report, Stage, Store, TargetChoice, encode, key_of};

/// A source file's bytes.
#[derive(Clone)]
pub struct Source(Arc<Bytes>);

impl Source {
    pub fn new(content: Vec<u8>) -> Self {
        Self(Arc::new(Bytes(content)))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0.0
    }
}

/// The compiler with its cache. Its work runs on the caller's rayon pool.
pub struct Engine {
    store: Arc<Store>,
    session: Mutex<Session>,
    memory_bytes: usize,
    totals: Counters,
}

impl Engine {
    pub fn new(store: Store, memory_bytes: usize) -> Self {
        let store = Arc::new(store);
        Self { session: Mutex::new(Session::new(store.clone())), store, memory_bytes, totals: Counters::default() }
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
        let mut outputs = Vec::with_capacity(job.targets.len());
        for choice in job.targets.iter().filter(|_| !job.explain) {
            let record = self.store.get(&output_key(job, source, choice))?;
            if let Some(digest) = postcard::from_bytes::<Option<Digest>>(&record).ok()? {
                outputs.push(postcard::from_bytes(&self.store.get(&digest)?).ok()?);
            }
        }
        if outputs.is_empty() {
            return None;
        }
        let counts = vec![Count { stage: Stage::Link, computed: 0, reused: outputs.len() as u64, duplicate: 0 }];
        Build::new(job, source).record(&self.store, &job.label);
        self.totals.add(&counts);
        Some(Report { result: Ok(finish(job, outputs)), counts, explanations: Vec::new() })
    }

    /// Work stops between functions once `is_cancelled` says so.
    pub fn compile(&self, job: &Job, source: &Source, is_cancelled: &(dyn Fn() -> bool + Sync)) -> Report {
        let digest = blake3::hash(source.bytes());
        if let Some(report) = self.look_up(job, &digest) {
            return report;
        }
        let runner = Runner {
            session: Some(self.session_for(source)),
            counters: Arc::new(Counters::of_batch(job.batch)),
            trace: job.explain.then(Trace::default),
        };
        let mut result = guarded(|| {
            let items = pipeline::compile(&runner, job, Item::Held(digest, source.0.clone()), is_cancelled)?;
            let mut outputs = Vec::with_capacity(items.len());
            for (choice, item) in job.targets.iter().zip(items) {
                if !matches!(job.options.emit, Emit::Stage(_)) {
                    self.store
                        .put_record(&output_key(job, &digest, choice), &encode(&item.as_ref().and_then(Item::digest)));
                }
                outputs.extend(item.map(Item::into_value).transpose().map_err(pipeline::alone)?);
            }
            Ok(finish(job, outputs))
        });
        // A cached failure has no position in this file. Only a fresh run can give one.
        if result.is_err()
            && !is_cancelled()
            && let Err(placed) = compile_uncached(job, source).result
        {
            result = Err(placed);
        }
        let counts = runner.counters.counts();
        self.totals.add(&counts);
        let build = Build::new(job, &digest);
        let explain = |trace| build.explain(Build::last(&self.store, &job.label).as_ref(), &self.store, trace);
        let explanations = runner.trace.as_ref().map(explain).unwrap_or_default();
        if result.is_ok() {
            build.record(&self.store, &job.label);
        }
        Report { result, counts, explanations }
    }

    /// Requests that are running finish on the old database, which then frees all that it holds.
    fn session_for(&self, source: &Source) -> Session {
        let mut session = self.session.lock().unwrap_or_else(PoisonError::into_inner);
        if session.shelf.held_bytes.load(Relaxed) > self.memory_bytes {
            *session = Session::new(self.store.clone());
        }
        session.shelf.held_bytes.fetch_add(source.bytes().len(), Relaxed);
        session.clone()
    }
}

/// Compiles with no cache at all. Targets whose traits are equal still share their work.
pub fn compile_uncached(job: &Job, source: &Source) -> Report {
    let runner = Runner { session: None, counters: Arc::default(), trace: None };
    let result = guarded(|| {
        let items = pipeline::compile(&runner, job, Item::Plain(source.0.clone()), &|| false)?;
        let outputs = items.into_iter().flatten().map(Item::into_value).collect::<Result<_, _>>();
        Ok(finish(job, outputs.map_err(pipeline::alone)?))
    });
    Report { result, counts: runner.counters.counts(), explanations: Vec::new() }
}

fn output_key(job: &Job, source: &Digest, choice: &TargetChoice) -> Digest {
    key_of("output", &(source, choice, &job.options))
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
    vec![Output { target: String::new(), extension: "hipfb".to_owned(), content }]
}

impl Emit {
    pub(crate) fn format(self) -> Format {
        if let Self::File(format) = self { format } else { Format::CodeObject }
    }
}

fn guarded(work: impl FnOnce() -> Result<Vec<Output>, Vec<Fault>>) -> Result<Vec<Output>, Vec<Fault>> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(pipeline::alone(Diagnostic::internal(message.unwrap_or("a stage panicked"))))
    })
}
