//! The command line. This module serves the `amdc` binary, and is not part of the library's stable API.

mod backend;
mod build;
mod compile;
mod daemon;
mod explain;
mod failure;
mod ledger;
mod llc;
mod manifest;
mod outputs;
mod pipeline;
mod remote;
mod report;
mod shaders;
mod worker;

use std::io::Read;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use failure::{Exit, Failure, finish};
pub use remote::RemoteSettings;

pub use crate::client::{is_loopback, root_cause};
use crate::{CompileResponse, Error, Home, Job};

/// What the daemon needs of the operating system.
pub mod system {
    pub use crate::unix::{Image, lazy_channel, own_image, raise_descriptor_limit, stop_signal};
}

/// For manifests and files of settings.
const TEXT_LIMIT: u64 = 16 << 20;

// Only the arguments of the command that is run are built, which is a part of a cache hit's time.
#[derive(clap::Subcommand)]
#[command(defer = true)]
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
    /// Compile for Bazel, as a multiplex persistent worker
    BazelWorker(worker::Arguments),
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
            Self::BazelWorker(arguments) => worker::run(arguments, compiler),
            Self::Daemon(command) => command.run(compiler),
            Self::Cache(command) => command.run(compiler),
        }
    }
}

/// The compiler and the daemon, which `main` hands to the client.
pub trait LinkedCompiler: Sync {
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

    /// The target ids that a list of names stands for.
    fn expand_targets(&self, names: &[String]) -> Result<Vec<String>, String>;

    /// Does the work of a Remote Execution action, in the current directory.
    fn work(&self) -> Result<(), String>;

    /// Copies entries out of a store or into it, while no daemon has it. Returns their number.
    fn transfer(
        &self,
        home: &Home,
        cache_bytes: u64,
        transfer: Transfer<'_>,
    ) -> Result<u64, Box<dyn std::error::Error>>;
}

pub enum Transfer<'a> {
    /// The file is left as it is unless the store opens.
    Export(&'a Path),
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
    Ok(read_text(path)?.trim().to_owned())
}

pub fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path).and_then(|file| file.take(TEXT_LIMIT + 1).read_to_end(&mut bytes)) {
        Ok(size) if size as u64 <= TEXT_LIMIT => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
        Ok(_) => Err(format!("{}: it is larger than the limit of {} MiB", path.display(), TEXT_LIMIT >> 20)),
        Err(error) => Err(format!("{}: {error}", path.display())),
    }
}

/// The value of an environment variable that stands for a flag.
fn switch(text: &str) -> Result<bool, &'static str> {
    match text.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "" | "0" | "false" | "no" | "off" => Ok(false),
        _ => Err("expected 1 or 0"),
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub struct DaemonSettings {
    pub home: Home,
    pub cache_bytes: u64,
    pub memory_bytes: u64,
    pub threads: Option<NonZeroUsize>,
    pub idle_timeout: Option<Duration>,
    pub file_timeout: Duration,
    /// For each listener.
    pub connections: NonZeroUsize,
    pub log_format: LogFormat,
    pub listen: Option<Listen>,
    pub remote: Option<RemoteSettings>,
    /// For a daemon that a client started: a digest of the variables that gave `remote`.
    pub remote_variables: Option<String>,
}

fn require(compiler: Option<&dyn LinkedCompiler>) -> Result<&dyn LinkedCompiler, Failure> {
    compiler.ok_or_else(|| Failure::internal("this amdc is the client alone; name a daemon in AMDC_SERVER"))
}
