//! `amdc build`.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::backend::Backend;
use super::manifest::{self, Item, Plan};
use super::outputs::{Tree, Unchanged};
use super::report::Report;
use super::{Failure, LinkedCompiler};
use crate::{CompileResponse, Diagnostic, DiagnosticKind};

const WATCH_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(default_value = "amdc.toml")]
    manifest: PathBuf,
    /// Build again whenever the manifest or a source changes
    #[arg(long)]
    watch: bool,
    /// Compile in this process, and keep nothing
    #[arg(long)]
    no_cache: bool,
    /// Threads with --no-cache, or else files given to the daemon at once [default: use every core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments, compiler: Option<&dyn LinkedCompiler>) -> Result<(), Failure> {
    let backend = Backend { compiler, no_cache: arguments.no_cache, jobs: arguments.jobs };
    if !arguments.watch {
        return build(&backend, &manifest::plan(&arguments.manifest)?, arguments.json);
    }
    // Polling also works on network file systems, and has no limit on the number of directories.
    let mut seen = Vec::new();
    loop {
        let (started, plan) = (std::time::Instant::now(), manifest::plan(&arguments.manifest));
        let sources = plan.iter().flat_map(|plan| &plan.items).map(|item| &item.source);
        let now: Vec<_> = sources.chain([&arguments.manifest]).map(|path| (path.clone(), stamp(path))).collect();
        let pause = WATCH_INTERVAL.max(10 * started.elapsed());
        if std::mem::replace(&mut seen, now) != seen {
            plan.and_then(|plan| build(&backend, &plan, arguments.json)).unwrap_or_else(|failure| failure.print());
            let _ = writeln!(std::io::stderr(), "watching for changes");
        }
        std::thread::sleep(pause);
    }
}

fn stamp(path: &Path) -> Option<(SystemTime, u64)> {
    let found = path.metadata().ok()?;
    Some((found.modified().ok()?, found.len()))
}

fn build(backend: &Backend<'_>, plan: &Plan, json: bool) -> Result<(), Failure> {
    let (mut report, mut tree) =
        (Report::new(plan.jobs.len(), json).with_table(), Tree::new(plan.out_dir.clone(), Unchanged::Leave));
    backend.compile(&plan.jobs, &mut |index, mut response| {
        let item = &plan.items[index];
        check_budget(item, &mut response);
        let written = tree.write(&item.name, &response.outputs);
        report.add(index, &item.source, &response, written);
    })?;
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
