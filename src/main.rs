//! The `amdc` binary, which only dispatches.

#[cfg(feature = "compiler")]
mod local;

use std::process::ExitCode;

use amdc_client::cli;
use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
    Local(local::Command),
}

fn main() -> ExitCode {
    cli::finish(match Arguments::parse().command {
        Command::Local(command) => command.run(),
    })
}
