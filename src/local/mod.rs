//! The commands that run the compiler's libraries in this process.

mod input;
mod run;
mod targets;
mod verify;

use amdc_client::cli::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the processors that amdc knows
    Targets,
    /// Run a kernel of a code object on the CPU, and print its buffers
    Run(run::Arguments),
    /// Check the machine code in objects: encodings, registers, waits and hazards
    Verify(verify::Arguments),
}

impl Command {
    pub fn run(self) -> Result<(), Failure> {
        match self {
            Self::Targets => targets::run(),
            Self::Run(arguments) => run::run(&arguments),
            Self::Verify(arguments) => verify::run(&arguments),
        }
    }
}
