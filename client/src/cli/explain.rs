//! `amdc explain`.

use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::json;

use super::backend::Backend;
use super::compile::OptionFlags;
use super::report::{exit_of, print_diagnostics, stages_json};
use super::{Failure, LinkedCompiler};
use crate::{Explanation, Job, StageCount};

#[derive(clap::Args)]
pub struct Arguments {
    file: PathBuf,
    /// One processor or target id
    #[arg(short, long)]
    target: String,
    #[command(flatten)]
    options: OptionFlags,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments, compiler: Option<&dyn LinkedCompiler>) -> Result<(), Failure> {
    let options = arguments.options.options()?;
    let job = Job::file(&arguments.file).targets([arguments.target]).options(options).explain(true);
    let response = Backend::compile_one(compiler, job)?;
    print_diagnostics(&arguments.file, &response);
    if let Some(exit) = exit_of(&response) {
        return Err(Failure::reported(exit));
    }
    let mut out = io::stdout().lock();
    if arguments.json {
        let entry = |one: &Explanation| json!({"function": one.function, "stages": stages_json(&one.stages), "cause": one.cause});
        let functions: Vec<_> = response.explanations.iter().map(entry).collect();
        return Ok(writeln!(out, "{:#}", json!({"functions": functions, "stages": stages_json(&response.stages)}))?);
    }
    let is_for_file = |count: &&StageCount| ["parse", "resolve", "link"].contains(&count.stage.as_str());
    writeln!(
        out,
        "{}\n{}",
        arguments.file.display(),
        describe(&response.stages.iter().filter(is_for_file).cloned().collect::<Vec<_>>())
    )?;
    for Explanation { function, stages, cause, .. } in &response.explanations {
        writeln!(out, "@{}\n{}", function.escape_debug(), describe(stages))?;
        if !cause.is_empty() {
            writeln!(out, "  why: {cause}")?;
        }
    }
    Ok(())
}

fn describe(stages: &[StageCount]) -> String {
    let line = |(label, ran): (&str, bool)| {
        let names: Vec<_> =
            stages.iter().filter(|count| (count.computed > 0) == ran).map(|count| count.stage.as_str()).collect();
        (!names.is_empty()).then(|| format!("  {label}: {}", names.join(", ")))
    };
    [("hit", false), ("ran", true)].into_iter().filter_map(line).collect::<Vec<_>>().join("\n")
}
