//! `amdc build`.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::backend::{Backend, BatchFlags};
use super::ledger::Ledger;
use super::manifest::{self, Item, Plan};
use super::outputs::{Tree, Unchanged};
use super::report::Report;
use super::{Failure, LinkedCompiler, shaders};
use crate::{CompileResponse, Diagnostic, DiagnosticKind};

const WATCH_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(default_value = "amdc.toml")]
    manifest: PathBuf,
    /// Build again whenever the manifest or a source changes
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    flags: BatchFlags,
}

pub fn run(arguments: Arguments, compiler: Option<&dyn LinkedCompiler>) -> Result<(), Failure> {
    let (backend, mut included) = (Backend { compiler, flags: arguments.flags }, BTreeSet::new());
    if !arguments.watch {
        return build(&backend, manifest::plan(&arguments.manifest, compiler)?, &mut included);
    }
    // Polling also works on network file systems, and has no limit on the number of directories.
    let mut seen = BTreeSet::new();
    loop {
        let (started, plan) = (Instant::now(), manifest::plan(&arguments.manifest, compiler));
        let sources = plan.iter().flat_map(|plan| &plan.items).map(|item| &item.source);
        let watched = sources.chain(&included).chain([&arguments.manifest]);
        let now = watched.map(|path| (path.clone(), stamp(path))).collect();
        let pause = WATCH_INTERVAL.max(10 * started.elapsed());
        if std::mem::replace(&mut seen, now) != seen {
            let (mut read, began) = (BTreeSet::new(), SystemTime::now());
            plan.and_then(|plan| build(&backend, plan, &mut read)).unwrap_or_else(|failure| failure.print());
            // A file that is newly known to be included is a change only if it was edited during the build.
            let learnt = read.difference(&included).map(|path| (path.clone(), stamp(path)));
            seen.extend(learnt.filter(|(_, stamp)| stamp.is_none_or(|(edited, _)| edited < began)));
            included.extend(read);
            let _ = writeln!(std::io::stderr(), "watching for changes");
        }
        std::thread::sleep(pause);
    }
}

fn stamp(path: &Path) -> Option<(SystemTime, u64)> {
    let found = path.metadata().ok()?;
    Some((found.modified().ok()?, found.len()))
}

/// `included` gets the files that the GLSL and HLSL sources depend on.
fn build(backend: &Backend<'_>, plan: Plan, included: &mut BTreeSet<PathBuf>) -> Result<(), Failure> {
    let Plan { manifest, out_dir, jobs, items, translations } = plan;
    let root = manifest.parent().unwrap_or(Path::new(""));
    let mut report = Report::new(jobs.len(), backend.flags.json).with_table();
    let translated = shaders::translate(&translations, root, &out_dir, backend.flags.jobs).map_err(Failure::refused)?;
    report.add_front_end(translated.ran + translated.failures.len(), translated.skipped);
    *included = translated.inputs;

    let mut ledger = backend.identity_for_ledger().and_then(|compiler| Ledger::open(compiler, &manifest, &out_dir));
    let (mut batch, mut indices) = (Vec::with_capacity(jobs.len()), Vec::with_capacity(jobs.len()));
    for (index, (job, item)) in jobs.into_iter().zip(&items).enumerate() {
        if let Some(said) = item.translation.and_then(|position| translated.failures.get(&position)) {
            let (mut response, mut diagnostic) = (CompileResponse::default(), Diagnostic::default());
            diagnostic.set_kind(DiagnosticKind::Invalid);
            diagnostic.message.clone_from(said);
            response.diagnostics.push(diagnostic);
            report.add(index, &item.source, &item.permutation, &response, Ok(Vec::new()));
            continue;
        }
        let key = ledger.as_ref().and_then(|ledger| ledger.key(&job, item));
        match key.and_then(|key| ledger.as_mut()?.carry_over(&key)) {
            Some(outputs) => report.add_untouched(outputs),
            None => {
                batch.push(backend.flags.apply(job));
                indices.push((index, key));
            }
        }
    }
    let mut tree = Tree::new(out_dir, Unchanged::Leave);
    backend.compile(&batch, &mut |position, mut response| {
        let (index, key) = indices[position];
        let item = &items[index];
        check_budget(item, &mut response);
        let written = tree.write(&item.name, &response.outputs);
        if let (Some(ledger), Some(key), Ok(paths), []) = (&mut ledger, key, &written, &response.diagnostics[..]) {
            ledger.record(key, paths);
        }
        report.add(index, &item.source, &item.permutation, &response, written);
    })?;
    ledger.into_iter().for_each(Ledger::save);
    report.finish()
}

/// The outputs are still written, so that they can be looked into.
fn check_budget(item: &Item, response: &mut CompileResponse) {
    let Some(budget) = &item.budget else { return };
    for output in &response.outputs {
        for (figures, message) in output
            .figures
            .iter()
            .flat_map(|figures| budget.breaches(figures).into_iter().map(move |message| (figures, message)))
        {
            let mut diagnostic = Diagnostic::default();
            diagnostic.set_kind(DiagnosticKind::OverBudget);
            (diagnostic.message, diagnostic.function, diagnostic.targets) =
                (message, figures.function.clone(), vec![output.target.clone()]);
            response.diagnostics.push(diagnostic);
        }
    }
}
