//! Reads what the in-process commands are given.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use amdc_client::cli::Failure;
use amdc_object::{DescriptorLayout, ElfFile, Kernel, KernelDescriptor};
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
    pub fn size(&self) -> Option<WaveSize> {
        self.wave.as_ref().map(|lanes| if lanes == "32" { WaveSize::W32 } else { WaveSize::W64 })
    }
}

/// The wave size of a file's functions: the one asked for, or its first kernel's, or the processor's default.
pub fn wave_size_of(file: &ElfFile, target: Target, asked: Option<WaveSize>) -> Result<WaveSize, String> {
    let of_kernel =
        |kernel: Kernel<'_>| KernelDescriptor::decode(kernel.descriptor, DescriptorLayout::of(target, 5)).wave_size();
    let wave = asked.or_else(|| file.kernels().next().map(of_kernel)).unwrap_or(target.processor.default_wave());
    if target.processor.supports_wave(wave) {
        Ok(wave)
    } else {
        Err(format!("{} has no wave32", target.processor.name))
    }
}
