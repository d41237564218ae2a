//! `amdc compile`.

use std::path::{Path, PathBuf};

use super::backend::{Backend, BatchFlags};
use super::outputs::{Tree, Unchanged, check_names, write_file};
use super::pipeline::Pipeline;
use super::report::Report;
use super::{Failure, LinkedCompiler};
use crate::{Job, Options};

#[derive(clap::Args)]
pub struct Arguments {
    /// LLVM IR (.ll, .bc), SPIR-V (.spv), generic MIR (.mir) or assembly (.s)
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
    #[command(flatten)]
    options: OptionFlags,
    /// code-object, obj, asm, bundle, or a stage whose result to print: parse, simplify, resolve, legalize, isel, fold,
    /// wqm or regalloc
    #[arg(long, value_name = "KIND", default_value = "code-object")]
    emit: String,
    /// Check the IR after each stage, and the register allocation
    #[arg(long)]
    verify_each: bool,
    #[command(flatten)]
    flags: BatchFlags,
}

// The flags that `compile` and `explain` share. A doc comment here would become their help.
#[derive(clap::Args)]
pub struct OptionFlags {
    /// Lanes per wave [default: the source's, or else the target's]
    #[arg(long, value_name = "32|64")]
    wave: Option<u32>,
    /// Compile only this function, and what it uses
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Set a SPIR-V specialization constant
    #[arg(long, value_name = "ID=VALUE", value_parser = specialization)]
    spec: Vec<(u32, String)>,
    /// For SPIR-V: vertex and colour formats, set layouts and the like, in TOML or JSON
    #[arg(long, value_name = "FILE")]
    pipeline: Option<PathBuf>,
    /// Replace the file's triple; amdgcn-amd-amdhsa makes a SPIR-V compute shader an HSA kernel
    #[arg(long)]
    triple: Option<String>,
}

impl OptionFlags {
    pub fn options(self) -> Result<Options, Failure> {
        let mut options = Options::default();
        options.wave_size = self.wave.unwrap_or_default();
        options.entry = self.entry.unwrap_or_default();
        options.specializations = self.spec.into_iter().collect();
        options.pipeline = self.pipeline.as_deref().map(Pipeline::read).transpose()?.as_ref().map(Pipeline::state);
        options.triple = self.triple.unwrap_or_default();
        Ok(options)
    }
}

fn specialization(text: &str) -> Result<(u32, String), String> {
    let (id, value) = text.split_once('=').ok_or("expected ID=VALUE")?;
    Ok((id.trim().parse().map_err(|_| "the id must be a number")?, value.trim().to_owned()))
}

pub fn run(mut arguments: Arguments, compiler: Option<&dyn LinkedCompiler>) -> Result<(), Failure> {
    arguments.flags.is_last = true;
    let mut report = Report::new(arguments.file_count(), arguments.flags.json);
    arguments.compile(compiler, &mut report)?;
    report.finish()
}

impl Arguments {
    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    /// For a worker, whose paths are relative to a directory and whose standard output is not its own.
    pub fn within(mut self, directory: &Path) -> Result<Self, Failure> {
        if self.flags.json || self.writes_standard_output() {
            return Err(Failure::usage("a worker takes neither --json nor `-o -`"));
        }
        let paths =
            self.files.iter_mut().chain([&mut self.out_dir]).chain(&mut self.output).chain(&mut self.options.pipeline);
        paths.for_each(|path| *path = directory.join(&path));
        Ok(self)
    }

    fn writes_standard_output(&self) -> bool {
        self.output.as_ref().is_some_and(|path| path.as_os_str() == "-")
    }

    pub fn compile(self, compiler: Option<&dyn LinkedCompiler>, report: &mut Report) -> Result<(), Failure> {
        if self.output.is_some() && self.files.len() > 1 {
            return Err(Failure::usage("-o takes one input; use --out-dir for more"));
        }
        if self.flags.json && self.writes_standard_output() {
            return Err(Failure::usage("--json and `-o -` would both write to standard output"));
        }
        let Self { files, target, out_dir, output, options, emit, verify_each, flags } = self;
        check_names(&files)?;
        let mut options = options.options()?;
        options.emit = emit;
        options.verify_each = verify_each;
        let job = |file| flags.apply(Job::file(file).targets(&target).options(options.clone()));
        let mut tree = Tree::new(out_dir, Unchanged::Touch);
        Backend { compiler, flags }.compile(&files.iter().map(job).collect::<Vec<_>>(), &mut |index, response| {
            let written = match &output {
                Some(path) => write_file(path, &response.outputs),
                None => tree.write(files[index].file_stem().unwrap_or_default().as_ref(), &response.outputs),
            };
            report.add(index, &files[index], "", &response, written);
        })
    }
}
