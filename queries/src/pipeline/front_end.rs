//! From GLSL to SPIR-V: `preprocess`, `slice`, `check` and `translate`.
//!
//! | Stage | Its key holds | An edit stops before it when |
//! |---|---|---|
//! | `preprocess` | The defines, and the outlines of the files that it looked for | It touches no directive and no use of a macro, or is in a file that is not included |
//! | `slice` | The tokens | It is a comment, in a branch that is off, or an unused define |
//! | `check` | The same, but it runs only if some function that is left out is new | Any other permutation has met it |
//! | `translate` | The tokens that the entry point can reach | It is in a function that is never called |
//!
//! Tokens have no positions. So on any error, and for debug information, the real files are translated instead.

use std::sync::Arc;
use std::time::Duration;

use amdc_glsl::{DebugInfo, Failure, Message, Product, Settings, Slice, Task, Translator, Unit, gist, slice};
use amdc_ir::{Diagnostic, Origin};
use bytes::Bytes;
use serde::Serialize;

use super::{FAULT_LIMIT, alone};
use crate::database::Input;
use crate::history::Footprint;
use crate::item::Item;
use crate::runner::Runner;
use crate::source::Gists;
use crate::{Digest, Fault, Glsl, Job, Outcome, Source, Stage, Store, encode, graph, key_of, share};

/// Roughly, for a shader of a few hundred lines.
const TRANSLATION_TIME: Duration = Duration::from_millis(20);

/// The translator crashed or hung. That says nothing lasting about the source, so the stage unwinds with this, and like a
/// panic it is neither stored nor remembered.
pub struct TranslatorLost(pub String);

/// glslang with its settings. Its version is a part of the compiler's identity.
#[derive(Clone, Serialize)]
struct Glslang {
    settings: Arc<Settings>,
    #[serde(skip)]
    translator: &'static dyn Translator,
}

impl Glslang {
    fn attempt(&self, task: Task) -> Result<Product, Vec<Message>> {
        self.translator.run(&self.settings, task).map_err(|failure| match failure {
            Failure::Refused(messages) => messages,
            Failure::Lost(cause) => std::panic::resume_unwind(Box::new(TranslatorLost(cause))),
        })
    }

    fn run(&self, task: Task) -> Outcome<Product> {
        self.attempt(task).map_err(|_| Diagnostic::invalid("glslang refused it"))
    }
}

/// A permutation's files. `stand_in` is a digest of all that the stage can notice of them.
#[derive(Clone, Serialize)]
struct Permutation {
    glslang: Glslang,
    preamble: String,
    stand_in: Digest,
    #[serde(skip)]
    unit: Arc<Unit>,
}

#[derive(Clone, Serialize)]
pub struct Preprocess(Permutation);

impl Input for Preprocess {
    const STAGE: Stage = Stage::Preprocess;
    /// The paths at which it looked for includes.
    type Facts = Vec<String>;
    type Result = String;

    fn compute(self) -> Outcome<(Vec<String>, String)> {
        let Permutation { glslang, preamble, unit, .. } = self.0;
        let Product { content, looked_at } = glslang.run(Task::Preprocess { unit, preamble })?;
        Ok((looked_at, String::from_utf8_lossy(&content).into_owned()))
    }
}

#[derive(Clone, Serialize)]
pub struct Slicing(Glslang, Item<String>);

impl Input for Slicing {
    const STAGE: Stage = Stage::Slice;
    /// The pieces that are left out, and the functions that are kept.
    type Facts = (Vec<Digest>, Vec<(String, Digest)>);
    type Result = String;

    fn compute(self) -> Outcome<(Self::Facts, String)> {
        let Self(Glslang { settings, .. }, tokens) = self;
        let Slice { text, left_out, functions } = slice(&tokens.get()?, settings.entry());
        Ok(((left_out, functions), if settings.keeps_uncalled { tokens.to_value()? } else { text }))
    }
}

#[derive(Clone, Serialize)]
pub struct Check(Glslang, Item<String>);

impl Input for Check {
    const STAGE: Stage = Stage::Check;
    type Facts = ();
    type Result = ();

    fn compute(self) -> Outcome<((), ())> {
        self.0.run(Task::Check(self.1.to_value()?)).map(|_| ((), ()))
    }
}

#[derive(Clone, Serialize)]
pub struct Translate(Glslang, Item<String>);

impl Input for Translate {
    const STAGE: Stage = Stage::Translate;
    type Facts = ();
    type Result = Bytes;

    fn compute(self) -> Outcome<((), Bytes)> {
        Ok(((), self.0.run(Task::Translate(self.1.to_value()?))?.content))
    }
}

/// From the real files, so that errors and debug information have their positions.
#[derive(Clone, Serialize)]
pub struct TranslateWhole(Permutation);

impl Input for TranslateWhole {
    const STAGE: Stage = Stage::Translate;
    /// The errors, and the paths at which it looked for includes.
    type Facts = (Vec<Message>, Vec<String>);
    type Result = Bytes;

    fn compute(self) -> Outcome<(Self::Facts, Bytes)> {
        let Permutation { glslang, preamble, unit, .. } = self.0;
        Ok(match glslang.attempt(Task::TranslateWhole { unit, preamble }) {
            Ok(Product { content, looked_at }) => ((Vec::new(), looked_at), content),
            Err(errors) => ((errors, Vec::new()), Bytes::new()),
        })
    }

    fn key(&self) -> Digest {
        key_of("translate whole", self)
    }
}

pub fn spirv_of(runner: &Runner, job: &Job, glsl: &Glsl, source: &Source) -> Result<Item<Bytes>, Vec<Fault>> {
    let (Some(unit), Some(translator)) = (source.tree(), job.translator) else {
        return Err(alone(Diagnostic::internal("GLSL came without its files or a translator")));
    };
    let glslang = Glslang { settings: glsl.settings.clone(), translator };
    let exact = Permutation { glslang, preamble: glsl.preamble.clone(), stand_in: source.digest(), unit: unit.clone() };
    let mut footprint = Footprint::default();
    let sliced =
        (glsl.settings.debug_info == DebugInfo::None).then(|| by_slicing(runner, &exact, source, &mut footprint));
    let spirv = match sliced {
        Some(Ok(spirv)) => spirv,
        _ => translate_whole(runner, exact, &mut footprint)?,
    };
    if let Some(store) = runner.store() {
        Footprint { spirv: spirv.digest(), ..footprint }.record(store, job, &source.digest());
    }
    Ok(spirv)
}

fn by_slicing(
    runner: &Runner,
    exact: &Permutation,
    source: &Source,
    footprint: &mut Footprint,
) -> Outcome<Item<Bytes>> {
    let glslang = &exact.glslang;
    let tokens = tokens_of(runner, exact, source, footprint)?;

    let ((left_out, functions), kept) = runner.ask(graph::sliced, Slicing(glslang.clone(), tokens.clone()))?;
    footprint.functions = functions;

    check(runner, glslang, &tokens, &left_out)?;

    let spirv =
        share::ask_shared(runner, graph::translated, TRANSLATION_TIME, Translate(glslang.clone(), kept.clone()));
    tokens.release();
    kept.release();
    spirv
}

fn tokens_of(
    runner: &Runner,
    exact: &Permutation,
    source: &Source,
    footprint: &mut Footprint,
) -> Outcome<Item<String>> {
    let (gists, preamble_counts_lines) = (source.gists(), gist(exact.preamble.as_bytes()).may_count_lines);
    let outlined = (!gists.are_exact && !preamble_counts_lines).then(|| source.outline(&exact.preamble)).flatten();
    let (looked_at, tokens) = match outlined.as_ref().and_then(|outlined| Some((outlined, outlined.source.tree()?))) {
        Some((outlined, unit)) => {
            let permutation = Permutation { unit: unit.clone(), ..exact.clone() };
            let (looked_at, tokens) = preprocess_by_gists(runner, permutation, outlined.source.gists())?;
            (looked_at, runner.hold(outlined.outline.fill(&tokens.into_value()?)))
        }
        None if preamble_counts_lines => preprocess(runner, exact.clone())?,
        None => preprocess_by_gists(runner, exact.clone(), gists)?,
    };
    let read = looked_at.into_iter().chain([exact.unit.path.clone()]);
    footprint.files = read.filter_map(|path| Some((path.clone(), (*gists.files.get(&path)?)?))).collect();
    Ok(tokens)
}

/// The paths at which it looked for includes, and the tokens.
type Preprocessed = (Vec<String>, Item<String>);

fn preprocess(runner: &Runner, permutation: Permutation) -> Outcome<Preprocessed> {
    runner.ask(graph::preprocessed, Preprocess(permutation))
}

/// Which files count is known only afterwards. So the stage is keyed on the whole tree, and two records lead from the
/// files that it looked for last time to an earlier tree in which those were the same.
fn preprocess_by_gists(runner: &Runner, permutation: Permutation, gists: &Gists) -> Outcome<Preprocessed> {
    let Some(store) = runner.store() else { return preprocess(runner, permutation) };
    let Permutation { glslang, preamble, unit, .. } = &permutation;
    let list_key = key_of("includes", &(glslang, preamble, &unit.path, &unit.include_dirs, gists.are_exact));
    let tree_key = |paths: &[String]| {
        let states: Vec<_> = paths.iter().chain([&unit.path]).map(|path| (path, gists.files.get(path))).collect();
        key_of("earlier tree", &(list_key, states))
    };
    let last_time: Option<Vec<String>> = store.get_decoded(&list_key);
    let earlier = last_time.as_ref().and_then(|paths| store.get_decoded(&tree_key(paths)));
    let stand_in = earlier.unwrap_or_else(|| key_of("tree", &(list_key, gists.whole)));
    let (looked_at, tokens) = preprocess(runner, Permutation { stand_in, ..permutation.clone() })?;
    if earlier.is_none() {
        store.put_record(&tree_key(&looked_at), encode(&stand_in));
    }
    if last_time.as_ref() != Some(&looked_at) {
        store.put_record(&list_key, encode(&looked_at));
    }
    Ok((looked_at, tokens))
}

/// Code that is left out must be valid too. Each piece needs to have been in a valid source only once.
fn check(runner: &Runner, glslang: &Glslang, tokens: &Item<String>, left_out: &[Digest]) -> Outcome<()> {
    if left_out.is_empty() {
        return Ok(());
    }
    let key = |pieces: &[Digest]| key_of("valid", &(glslang, pieces));
    let lacking = |store: &Store| match store.get(&key(left_out)) {
        Some(_) => None,
        None => Some(left_out.chunks(1).map(key).filter(|key| store.get(key).is_none()).collect::<Vec<_>>()),
    };
    let unknown = runner.store().map(lacking);
    if unknown.as_ref().is_some_and(|keys| keys.as_ref().is_none_or(Vec::is_empty)) {
        runner.counters.ask(Stage::Check, 1, false);
    } else {
        runner.ask(graph::checked, Check(glslang.clone(), tokens.clone()))?;
    }
    if let Some((store, keys)) = runner.store().zip(unknown.flatten()) {
        for key in keys.iter().chain([&key(left_out)]) {
            store.put_record(key, Vec::new());
        }
    }
    Ok(())
}

fn translate_whole(runner: &Runner, exact: Permutation, footprint: &mut Footprint) -> Result<Item<Bytes>, Vec<Fault>> {
    let unit = exact.unit.clone();
    let ((errors, looked_at), spirv) = runner.ask(graph::translated_whole, TranslateWhole(exact)).map_err(alone)?;
    if !errors.is_empty() {
        return Err(errors.into_iter().take(FAULT_LIMIT).map(|error| fault(&unit, error)).collect());
    }
    let state = |path: &String| Some((path.clone(), blake3::hash(unit.files.get(path)?.as_ref()?)));
    footprint.files = looked_at.iter().chain([&unit.path]).filter_map(state).collect();
    Ok(spirv)
}

fn fault(unit: &Unit, Message { path, line, column, text }: Message) -> Fault {
    let offset = |content: &[u8]| {
        let mut lines = content.split_inclusive(|&byte| byte == b'\n');
        let start: usize = lines.by_ref().take(line.checked_sub(1)? as usize).map(<[u8]>::len).sum();
        let own = lines.next()?;
        let indent = own.len() - own.trim_ascii_start().len();
        Some(start + (column as usize).checked_sub(1).unwrap_or(indent).min(own.trim_ascii_end().len()))
    };
    match unit.files.get(&path).and_then(Option::as_deref).and_then(offset) {
        Some(offset) => Fault { file: Some(path), ..Diagnostic::invalid(text).at(Origin::at(offset as u32)).into() },
        None if line == 0 => Diagnostic::invalid(text).into(),
        // `#line` can name any place.
        None => Diagnostic::invalid(format!("{path}:{line}: {text}")).into(),
    }
}
