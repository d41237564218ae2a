//! The command line. This module serves the `amdc` binary, and is not part of the library's stable API.

mod backend;
mod compile;
mod daemon;
mod failure;
mod llc;
mod outputs;
mod report;

use std::num::NonZeroUsize;
use std::time::Duration;

pub use failure::{Exit, Failure, finish};

use crate::{CompileResponse, Error, Home, Job};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Compile files for one or more targets
    Compile(compile::Arguments),
    /// Compile one file, with llc's flags
    #[command(disable_help_flag = true)]
    Llc(llc::Arguments),
    /// Start, stop or inspect the daemon
    #[command(subcommand)]
    Daemon(daemon::DaemonCommand),
    /// Inspect, check or empty the cache
    #[command(subcommand)]
    Cache(daemon::CacheCommand),
}

impl Command {
    /// `compiler` is absent from a binary that was built as the client alone.
    pub fn run(self, compiler: Option<&dyn LinkedCompiler>) -> Result<(), Failure> {
        match self {
            Self::Compile(arguments) => compile::run(arguments, compiler),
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
}

pub struct DaemonSettings {
    pub home: Home,
    pub cache_bytes: u64,
    pub memory_bytes: u64,
    pub threads: Option<NonZeroUsize>,
    pub idle_timeout: Option<Duration>,
}

fn require(compiler: Option<&dyn LinkedCompiler>) -> Result<&dyn LinkedCompiler, Failure> {
    compiler.ok_or_else(|| Failure::internal("this amdc is the client alone; name a daemon in AMDC_SERVER"))
}
