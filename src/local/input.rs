//! Reads the text that a command is given.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use amdc_client::cli::Failure;

/// A file's text, or standard input's if there is no path or it is `-`.
pub fn read_text(path: Option<&Path>) -> Result<String, Failure> {
    let mut bytes = Vec::new();
    match path.filter(|path| *path != "-") {
        Some(path) => bytes = fs::read(path).map_err(|error| Failure::file(path, error))?,
        None => _ = io::stdin().read_to_end(&mut bytes)?,
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
