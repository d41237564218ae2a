//! Where outputs go, and how they are written.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Failure;
use crate::Output;

/// What to do with an output file that already has the right content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unchanged {
    /// A build tool that ran the command must see the output as newer than its source.
    Touch,
    Leave,
}

/// An output directory, with a directory for each target.
pub struct Tree {
    root: PathBuf,
    unchanged: Unchanged,
    created: HashSet<PathBuf>,
}

/// Refuses two inputs that would write one output.
pub fn check_names(inputs: &[PathBuf]) -> Result<(), Failure> {
    let mut owners = HashMap::new();
    for input in inputs {
        if let Some(first) = owners.insert(input.file_stem(), input).filter(|first| *first != input) {
            let (first, second) = (first.display(), input.display());
            return Err(Failure::usage(format_args!("{first} and {second} would write the same output file")));
        }
    }
    Ok(())
}

impl Tree {
    pub fn new(root: PathBuf, unchanged: Unchanged) -> Self {
        Self { root, unchanged, created: HashSet::new() }
    }

    /// Writes each output as `TARGET/NAME.EXTENSION`, and returns the paths.
    pub fn write(&mut self, name: &Path, outputs: &[Output]) -> Result<Vec<PathBuf>, Failure> {
        outputs.iter().map(|output| self.write_one(name, output)).collect()
    }

    fn write_one(&mut self, name: &Path, output: &Output) -> Result<PathBuf, Failure> {
        // A daemon elsewhere must not choose where this process writes.
        let is_plain = |part: &str| part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":+-".contains(&byte));
        if !is_plain(&output.target) || !is_plain(&output.extension) {
            return Err(Failure::internal("the daemon named an output badly"));
        }
        let path = self.root.join(&output.target).join(name).with_added_extension(&output.extension);
        if let Some(directory) = path.parent().filter(|directory| !self.created.contains(*directory)) {
            fs::create_dir_all(directory).map_err(|error| Failure::file(directory, error))?;
            self.created.insert(directory.to_owned());
        }
        replace(&path, &output.content, self.unchanged).map_err(|error| Failure::file(&path, error))?;
        Ok(path)
    }
}

/// Writes the only output, if there is one, to a file or with `-` to standard output. Returns the path.
pub fn write_file(path: &Path, outputs: &[Output]) -> Result<Vec<PathBuf>, Failure> {
    match outputs {
        [] => return Ok(Vec::new()),
        [only] if path.as_os_str() == "-" => {
            io::stdout().write_all(&only.content).and_then(|()| io::stdout().flush())?
        }
        [only] => replace(path, &only.content, Unchanged::Touch).map_err(|error| Failure::file(path, error))?,
        _ => return Err(Failure::usage("-o takes one target; use --out-dir or --emit bundle for more")),
    }
    Ok(vec![path.to_owned()])
}

/// Gives a file new content all at once, so that no reader ever sees a part of it.
pub fn replace(path: &Path, content: &[u8], unchanged: Unchanged) -> io::Result<()> {
    let is_equal = || fs::read(path).is_ok_and(|old| old == content);
    let touch = || fs::File::open(path).and_then(|file| file.set_modified(std::time::SystemTime::now())).is_ok();
    match fs::symlink_metadata(path) {
        // Renaming over a device, a pipe or a link would replace it.
        Ok(found) if !found.is_file() => return fs::write(path, content),
        Ok(found)
            if found.len() == content.len() as u64 && is_equal() && (unchanged == Unchanged::Leave || touch()) =>
        {
            return Ok(());
        }
        _ => {}
    }
    // The threads of a worker can write into one directory at once.
    static WRITES: AtomicU64 = AtomicU64::new(0);
    let number = WRITES.fetch_add(1, Relaxed);
    let temporary = path.with_file_name(format!(".amdc-{}-{number}.tmp", std::process::id()));
    fs::write(&temporary, content).and_then(|()| fs::rename(&temporary, path)).inspect_err(|_| {
        let _ = fs::remove_file(&temporary);
    })
}
