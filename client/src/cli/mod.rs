//! The command line. This module serves the `amdc` binary, and is not part of the library's stable API.

mod backend;
mod build;
mod compile;
mod daemon;
mod explain;
mod failure;
mod llc;
mod manifest;
mod outputs;
mod report;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use failure::{Exit, Failure, finish};

use crate::{CompileResponse, Error, Home, Job};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Compile files for one or more targets
    Compile(compile::Arguments),
    /// Build all that a manifest lists
    Build(build::Arguments),
    /// Compile a file, and say for each function which stages ran and why
    Explain(explain::Arguments),
    /// Compile one file, with llc's flags
    #[command(disable_help_flag = true)]
    Llc(llc::Arguments),
    /// Start, stop or inspect the daemon
    #[command(subcommand)]
    Daemon(daemon::DaemonCommand),
    /// Inspect, check, empty, export or import the cache
    #[command(subcommand)]
    Cache(daemon::CacheCommand),
}

impl Command {
    /// `compiler` is absent from a binary that was built as the client alone.
    pub fn run(self, compiler: Option<&dyn LinkedCompiler>) -> Result<(), Failure> {
        match self {
            Self::Compile(arguments) => compile::run(arguments, compiler),
            Self::Build(arguments) => build::run(arguments, compiler),
            Self::Explain(arguments) => explain::run(arguments, compiler),
            Self::Llc(arguments) => llc::run(arguments, compiler),
            Self::Daemon(command) => command.run(compiler),
            Self::Cache(command) => command.run(compiler),
        }
    }
}

/// The compiler and the daemon, which `main` hands to the client.
pub trait LinkedCompiler {
    fn identity(&self) -> &'static str;

    /// Compiles in this process and keeps nothing. `finished` gets each job's index and response.
    fn compile(
        &self,
        jobs: &[Job],
        threads: Option<NonZeroUsize>,
        finished: &mut (dyn FnMut(usize, CompileResponse) + Send),
    ) -> Result<(), Error>;

    /// Serves until told to stop. `ready` is called once clients can connect.
    fn serve(&self, settings: &DaemonSettings, ready: &dyn Fn()) -> Result<(), String>;

    /// Copies entries out of a store or into it, while no daemon has it. Returns their number.
    fn transfer(
        &self,
        home: &Home,
        cache_bytes: u64,
        transfer: Transfer<'_>,
    ) -> Result<u64, Box<dyn std::error::Error>>;
}

pub enum Transfer<'a> {
    Export(&'a mut dyn std::io::Write),
    Import(&'a mut dyn std::io::BufRead),
}

pub struct Listen {
    pub address: std::net::SocketAddr,
    /// The certificate chain and its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    pub token_file: Option<PathBuf>,
}

/// A token is read from a file, so that it shows in no listing of processes.
pub fn read_token(path: &Path) -> Result<String, String> {
    let text = std::fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
}

pub struct DaemonSettings {
    pub home: Home,
    pub cache_bytes: u64,
    pub memory_bytes: u64,
    pub threads: Option<NonZeroUsize>,
    pub idle_timeout: Option<Duration>,
    pub listen: Option<Listen>,
}

fn require(compiler: Option<&dyn LinkedCompiler>) -> Result<&dyn LinkedCompiler, Failure> {
    compiler.ok_or_else(|| Failure::internal("this amdc is the client alone; name a daemon in AMDC_SERVER"))
}
