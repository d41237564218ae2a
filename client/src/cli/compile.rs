//! `amdc compile`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::backend::Backend;
use super::outputs::{Tree, Unchanged, check_names, write_file};
use super::report::Report;
use super::{Failure, LinkedCompiler};
use crate::{Job, Options};

#[derive(clap::Args)]
pub struct Arguments {
    /// LLVM IR (.ll, .bc), generic MIR (.mir) or assembly (.s)
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Processors (gfx1030, fiji), target ids (gfx90a:xnack-), families (rdna3) or `all`, separated by commas
    #[arg(short, long, required = true, value_delimiter = ',', value_name = "TARGETS")]
    target: Vec<String>,
    /// Write DIR/TARGET/NAME.hsaco
    #[arg(long, value_name = "DIR", default_value = ".", conflicts_with = "output")]
    out_dir: PathBuf,
    /// Write the only output to FILE, or with `-` to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Lanes per wave [default: the source's, or else the target's]
    #[arg(long, value_name = "32|64")]
    wave: Option<u32>,
    /// Compile only this function, and what it uses
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Set a SPIR-V specialization constant
    #[arg(long, value_name = "ID=VALUE", value_parser = specialization)]
    spec: Vec<(u32, String)>,
    /// code-object, obj, asm, bundle, or a stage whose result to print: parse, simplify, resolve, legalize, isel, fold,
    /// wqm or regalloc
    #[arg(long, value_name = "KIND", default_value = "code-object")]
    emit: String,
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

fn specialization(text: &str) -> Result<(u32, String), String> {
    let (id, value) = text.split_once('=').ok_or("expected ID=VALUE")?;
    Ok((id.trim().parse().map_err(|_| "the id must be a number")?, value.trim().to_owned()))
}

pub fn run(arguments: Arguments, compiler: Option<&dyn LinkedCompiler>) -> Result<(), Failure> {
    let Arguments { files, target, out_dir, output, wave, entry, spec, emit, no_cache, jobs, json } = arguments;
    match &output {
        Some(_) if files.len() > 1 => return Err(Failure::usage("-o takes one input; use --out-dir for more")),
        Some(path) if json && path.as_os_str() == "-" => {
            return Err(Failure::usage("--json and `-o -` would both write to standard output"));
        }
        _ => check_names(&files)?,
    }
    let mut options = Options::default();
    options.wave_size = wave.unwrap_or_default();
    options.entry = entry.unwrap_or_default();
    options.specializations = spec.into_iter().collect();
    options.emit = emit;
    let batch: Vec<_> = files.iter().map(|file| Job::file(file).targets(&target).options(options.clone())).collect();

    let (mut report, mut tree) = (Report::new(files.len(), json), Tree::new(out_dir, Unchanged::Touch));
    Backend { compiler, no_cache, jobs }.compile(&batch, &mut |index, response| {
        let written = match &output {
            Some(path) => write_file(path, &response.outputs),
            None => tree.write(files[index].file_stem().unwrap_or_default().as_ref(), &response.outputs),
        };
        report.add(index, &files[index], &response, written);
    })?;
    report.finish()
}
