//! `amdc targets`.

use std::io::{self, Write};

use amdc_client::cli::Failure;
use amdc_target::PROCESSORS;

pub fn run() -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    for processor in PROCESSORS {
        writeln!(out, "{:16} {:8} {}", processor.name, processor.family, processor.aliases.join(", "))?;
    }
    Ok(())
}
