//! Reads what the in-process commands are given.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use amdc_client::cli::Failure;
use amdc_object::ElfFile;
use amdc_target::{Target, WaveSize};

/// A file's text, or standard input's if there is no path or it is `-`.
pub fn read_text(path: Option<&Path>) -> Result<String, Failure> {
    let mut bytes = Vec::new();
    match path.filter(|path| *path != "-") {
        Some(path) => bytes = fs::read(path).map_err(|error| Failure::file(path, error))?,
        None => _ = io::stdin().read_to_end(&mut bytes)?,
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

#[derive(clap::Args)]
pub struct WaveArgument {
    /// The wave size of code that has no kernel descriptor to say
    #[arg(long, value_parser = ["32", "64"])]
    wave: Option<String>,
}

impl WaveArgument {
    /// The wave size of a file's functions.
    pub fn size(&self, file: &ElfFile, target: Target) -> Result<WaveSize, String> {
        match self.wave.as_deref() {
            None => Ok(file.wave_size(target)),
            Some("64") => Ok(WaveSize::W64),
            Some(_) if target.processor.supports_wave(WaveSize::W32) => Ok(WaveSize::W32),
            Some(_) => Err(format!("{} has no wave32", target.processor.name)),
        }
    }
}
