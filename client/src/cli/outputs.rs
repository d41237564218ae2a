//! Where outputs go, and how they are written.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Failure;
use crate::Output;

pub enum Destination {
    /// One file, or `-` for standard output.
    File(PathBuf),
    Directory {
        root: PathBuf,
        created: HashSet<PathBuf>,
    },
}

impl Destination {
    /// Refuses two inputs that would write one output.
    pub fn directory(root: PathBuf, inputs: &[PathBuf]) -> Result<Self, Failure> {
        let mut owners = HashMap::new();
        for input in inputs {
            if let Some(first) = owners.insert(input.file_stem(), input).filter(|first| *first != input) {
                let (first, second) = (first.display(), input.display());
                return Err(Failure::usage(format_args!("{first} and {second} would write the same output file")));
            }
        }
        Ok(Self::Directory { root, created: HashSet::new() })
    }

    /// Writes one input's outputs, and returns their paths.
    pub fn write(&mut self, input: &Path, outputs: &[Output]) -> Result<Vec<PathBuf>, Failure> {
        if let (Self::File(_), 2..) = (&self, outputs.len()) {
            return Err(Failure::usage("-o takes one target; use --out-dir or --emit bundle for more"));
        }
        outputs.iter().map(|output| self.write_one(input, output)).collect()
    }

    fn write_one(&mut self, input: &Path, output: &Output) -> Result<PathBuf, Failure> {
        let path = match self {
            Self::File(path) if path.as_os_str() == "-" => {
                io::stdout().write_all(&output.content).and_then(|()| io::stdout().flush())?;
                return Ok(path.clone());
            }
            Self::File(path) => path.clone(),
            Self::Directory { root, created } => {
                // A daemon elsewhere must not choose where this process writes.
                let is_plain =
                    |part: &str| part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":+-".contains(&byte));
                if !is_plain(&output.target) || !is_plain(&output.extension) {
                    return Err(Failure::internal("the daemon named an output badly"));
                }
                let directory = root.join(&output.target);
                if !created.contains(&directory) {
                    fs::create_dir_all(&directory).map_err(|error| Failure::file(&directory, error))?;
                    created.insert(directory.clone());
                }
                let mut name = input.file_stem().unwrap_or_default().to_owned();
                name.extend([OsString::from("."), OsString::from(&output.extension)]);
                directory.join(name)
            }
        };
        replace(&path, &output.content).map_err(|error| Failure::file(&path, error))?;
        Ok(path)
    }
}

/// Gives a file new content all at once, so that no reader ever sees a part of it.
fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        // Renaming over a device, a pipe or a link would replace it.
        Ok(found) if !found.is_file() => return fs::write(path, content),
        Ok(found) if found.len() == content.len() as u64 && touch_if_equal(path, content).unwrap_or(false) => {
            return Ok(());
        }
        _ => {}
    }
    let temporary = path.with_file_name(format!(".amdc-{}.tmp", std::process::id()));
    fs::write(&temporary, content).and_then(|()| fs::rename(&temporary, path)).inspect_err(|_| {
        let _ = fs::remove_file(&temporary);
    })
}

/// An output that is already right is not rewritten, but build tools must still see it as newer than its source.
fn touch_if_equal(path: &Path, content: &[u8]) -> io::Result<bool> {
    if fs::read(path)? != content {
        return Ok(false);
    }
    fs::File::open(path)?.set_modified(std::time::SystemTime::now()).map(|()| true)
}
