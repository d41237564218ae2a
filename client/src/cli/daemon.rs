//! `amdc daemon` and `amdc cache`.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::time::Duration;

use bytesize::ByteSize;
use serde_json::json;

use super::backend::{local_daemon, named_server};
use super::report::stages_json;
use super::{DaemonSettings, Failure, LinkedCompiler, require};
use crate::{Client, DaemonStatus, Home, unix};

/// How long a daemon that a client started waits for more work.
const DETACHED_IDLE_SECONDS: u64 = 30 * 60;

#[derive(clap::Subcommand)]
pub enum DaemonCommand {
    /// Start the daemon in the background, and return when it serves
    Start,
    /// Stop the daemon, and return when it has flushed its store and gone
    Stop,
    /// Describe the running daemon; exit with status 3 if there is none
    Status(Format),
    /// Run the daemon in the foreground
    Run(RunArguments),
}

#[derive(clap::Subcommand)]
pub enum CacheCommand {
    /// Show the cache's size, and what the daemon has computed and reused
    Stats(Format),
    /// Read the whole cache, and remove what is damaged; exit with status 1 if anything was
    Check,
    /// Empty the cache
    Clear,
}

#[derive(clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct RunArguments {
    /// The most disk that the store may take
    #[arg(long, env = "AMDC_CACHE_SIZE", value_name = "SIZE", default_value = "10GiB")]
    cache_size: String,
    /// The most memory that remembered results may take
    #[arg(long, env = "AMDC_MEMORY_SIZE", value_name = "SIZE", default_value = "256MiB")]
    memory_size: String,
    /// Compiler threads [default: one per core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Exit after this long without a call; 0 means never [default: never, or 1800 when started by a client]
    #[arg(long, env = "AMDC_IDLE_TIMEOUT", value_name = "SECONDS")]
    idle_timeout: Option<u64>,
    /// Leave the caller's session, and say on standard output when serving has begun
    #[arg(long, hide = true)]
    detached: bool,
}

impl DaemonCommand {
    pub fn run(self, compiler: Option<&dyn LinkedCompiler>) -> Result<(), Failure> {
        match self {
            Self::Start => {
                let (identity, home) = (require(compiler)?.identity(), Home::from_env()?);
                if local_daemon(&home)?.status()?.compiler != identity {
                    home.stop_daemon()?;
                    local_daemon(&home)?;
                }
                Ok(())
            }
            Self::Stop => Ok(Home::from_env()?.stop_daemon().map(drop)?),
            Self::Status(format) => {
                let mut client = named_server().unwrap_or_else(|| Client::connect(&Home::from_env()?))?;
                format.print(&client.status()?)
            }
            Self::Run(arguments) => {
                let result = arguments.serve(require(compiler)?);
                if let (true, Err(failure)) = (arguments.detached, &result) {
                    unix::answer_starter(failure.message());
                }
                result
            }
        }
    }
}

impl RunArguments {
    fn serve(&self, compiler: &dyn LinkedCompiler) -> Result<(), Failure> {
        // Parsed here, not by clap, so that the client that starts a daemon hears of a bad value.
        let size = |name: &str, text: &str| match text.trim().parse::<ByteSize>() {
            Ok(size) => Ok(size.as_u64()),
            Err(_) => Err(Failure::usage(format_args!("the {name} size `{text}` is not one such as 500MB or 10GiB"))),
        };
        let idle_seconds = self.idle_timeout.unwrap_or(if self.detached { DETACHED_IDLE_SECONDS } else { 0 });
        let settings = DaemonSettings {
            home: Home::from_env()?,
            cache_bytes: size("cache", &self.cache_size)?,
            memory_bytes: size("memory", &self.memory_size)?,
            threads: self.jobs,
            idle_timeout: (idle_seconds > 0).then(|| Duration::from_secs(idle_seconds)),
        };
        if self.detached {
            unix::detach().map_err(Failure::internal)?;
        }
        let ready = || {
            if self.detached {
                unix::answer_starter(None);
            }
        };
        compiler.serve(&settings, &ready).map_err(Failure::internal)
    }
}

impl CacheCommand {
    pub fn run(self, compiler: Option<&dyn LinkedCompiler>) -> Result<(), Failure> {
        let mut client = match named_server() {
            Some(client) => client?,
            None => require(compiler).and_then(|_| Ok(local_daemon(&Home::from_env()?)?))?,
        };
        match self {
            Self::Stats(format) => format.print(&client.status()?),
            Self::Clear => Ok(client.clear_cache()?),
            Self::Check => match client.check_cache()? {
                check if check.damaged == 0 => Ok(writeln!(io::stdout(), "{} entries, none damaged", check.entries)?),
                check => Err(Failure::refused(format_args!(
                    "{} of {} entries were damaged, and have been removed",
                    check.damaged, check.entries
                ))),
            },
        }
    }
}

impl Format {
    fn print(&self, status: &DaemonStatus) -> Result<(), Failure> {
        let mut out = io::stdout().lock();
        let cache = status.cache.clone().unwrap_or_default();
        if self.json {
            let cache = json!({
                "directory": cache.directory,
                "size_bytes": cache.size_bytes,
                "limit_bytes": cache.limit_bytes,
                "generations": cache.generations,
                "faults": cache.faults,
            });
            let status = json!({
                "version": status.version,
                "compiler": status.compiler,
                "process_id": status.process_id,
                "uptime_seconds": status.uptime_seconds,
                "threads": status.threads,
                "active_requests": status.active_requests,
                "stages": stages_json(&status.stages),
                "cache": cache,
            });
            return Ok(writeln!(out, "{status:#}")?);
        }
        let DaemonStatus { version, compiler, process_id, uptime_seconds, threads, active_requests, .. } = status;
        writeln!(out, "amdc {version} (compiler {compiler:.12}), process {process_id}, up {uptime_seconds} s")?;
        writeln!(out, "{threads} threads, {active_requests} requests in progress")?;
        let (size, limit) = (ByteSize(cache.size_bytes), ByteSize(cache.limit_bytes));
        writeln!(out, "cache {}: {size} of {limit}, {} faults", cache.directory, cache.faults)?;
        if !status.stages.is_empty() {
            writeln!(out, "\n{:10} {:>10} {:>10}", "stage", "computed", "reused")?;
        }
        for count in &status.stages {
            writeln!(out, "{:10} {:10} {:10}", count.stage, count.computed, count.reused)?;
        }
        Ok(())
    }
}
