//! The commands that run the compiler's libraries in this process.

mod targets;

use amdc_client::cli::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the processors that amdc knows
    Targets,
}

impl Command {
    pub fn run(self) -> Result<(), Failure> {
        match self {
            Self::Targets => targets::run(),
        }
    }
}
