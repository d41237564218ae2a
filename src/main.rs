//! The `amdc` binary, which only dispatches.

#[cfg(feature = "compiler")]
mod local;
mod manual;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use amdc_cli::{self as cli, LinkedCompiler};
use clap::{CommandFactory, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[cfg(feature = "compiler")]
const COMPILER: Option<&dyn LinkedCompiler> = Some(&amdc_daemon::Compiler);
#[cfg(not(feature = "compiler"))]
const COMPILER: Option<&dyn LinkedCompiler> = None;

/// A caching compiler back end for AMD GPUs
#[derive(Parser)]
#[command(name = "amdc", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Client(Box<cli::Command>),
    #[cfg(feature = "compiler")]
    #[command(flatten)]
    Local(local::Command),
    #[command(flatten)]
    Manual(manual::Command),
}

fn main() -> ExitCode {
    let mut words: Vec<OsString> = wild::args_os().collect();
    // Under another program's name it stands for that. A daemon that it starts is given `daemon run`, whatever its name.
    if let [program, rest @ ..] = &words[..]
        && !rest.starts_with(&["daemon".into(), "run".into()])
    {
        let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
        let meant = match name.trim_end_matches(std::env::consts::EXE_SUFFIX) {
            "llc" => vec!["llc".into()],
            "lld" => cli::linker_command().into_iter().flatten().collect(),
            _ => Vec::new(),
        };
        words.splice(1..1, meant);
    }
    cli::finish(match Arguments::parse_from(words).command {
        Command::Client(command) => command.run(COMPILER),
        #[cfg(feature = "compiler")]
        Command::Local(command) => command.run(),
        Command::Manual(command) => command.run(Arguments::command()),
    })
}
