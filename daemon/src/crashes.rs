//! Keeps what is needed to reproduce an internal error.

use std::fs;
use std::io;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use amdc_queries::{Fault, IDENTITY, Job};

/// Only this many are kept; each new one takes the place of the oldest, whichever daemon kept that.
const SLOTS: u64 = 16;

/// Writes `crashes/N/source` and `crashes/N/request.txt` in the daemon's own directory.
pub fn record(daemon_directory: &Path, job: &Job, source: &[u8], faults: &[Fault]) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let slot = |number: u64| daemon_directory.join(format!("crashes/{number}"));
    let written = |number: &u64| slot(*number).join("source").metadata().and_then(|found| found.modified()).ok();
    let directory = slot((0..SLOTS).min_by_key(written).unwrap_or(0));
    let targets: Vec<_> = job.targets.iter().map(ToString::to_string).collect();
    let messages: Vec<_> = faults.iter().map(|fault| (&fault.function, &fault.diagnostic.message)).collect();
    let write = || -> io::Result<()> {
        fs::create_dir_all(&directory)?;
        fs::write(directory.join("source"), source)?;
        fs::write(
            directory.join("request.txt"),
            format!("compiler {IDENTITY}\ntargets {}\n{:#?}\n{messages:#?}\n", targets.join(","), job.options),
        )
    };
    match write() {
        Ok(()) => tracing::error!(kept = %directory.display(), ?messages, "internal error"),
        Err(error) => tracing::error!(%error, ?messages, "internal error, whose input could not be kept"),
    }
}
