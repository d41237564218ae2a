//! What the last build of a manifest wrote, so that the next need not read files that nothing has touched.
//!
//! It is kept in the cache directory, and losing it costs only time. A file counts as untouched if its size, inode and
//! times of modification and change are all the same.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use prost::Message;

use super::manifest::Item;
use super::outputs::{Unchanged, replace};
use crate::unix::Fingerprint;
use crate::{Home, Job};

/// The ledger of a manifest that has not been built for this long is deleted.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Stands for a job, its source's fingerprint, and the compiler.
pub type Key = [u8; 16];

/// For each key, the job's outputs and a digest of their fingerprints.
type Entries = HashMap<Key, (Vec<String>, Key)>;

pub struct Ledger {
    path: PathBuf,
    compiler: &'static str,
    started: SystemTime,
    before: Entries,
    now: Entries,
    has_news: bool,
}

fn short(hasher: &blake3::Hasher) -> Key {
    hasher.finalize().as_bytes().as_chunks().0[0]
}

fn fingerprints(paths: &[String]) -> Option<Key> {
    let mut hasher = blake3::Hasher::new();
    for path in paths {
        hasher.update(&Fingerprint::of(path.as_ref())?.bytes);
    }
    Some(short(&hasher))
}

impl Ledger {
    pub fn open(compiler: &'static str, manifest: &Path, out_dir: &Path) -> Option<Self> {
        // The paths within it are relative to the working directory.
        let name = blake3::hash(format!("{:?}", (std::env::current_dir().ok()?, manifest, out_dir)).as_bytes());
        let path = Home::from_env().ok()?.ledgers().join(&name.to_hex()[..32]);
        let read = |bytes: Vec<u8>| {
            let (check, entries) = bytes.split_first_chunk()?;
            (blake3::hash(entries) == *check).then(|| postcard::from_bytes(entries).ok())?
        };
        let before = fs::read(&path).ok().and_then(read).unwrap_or_default();
        Some(Self { path, compiler, started: SystemTime::now(), before, now: Entries::new(), has_news: false })
    }

    /// `None` if the source is so new that a further edit could leave its fingerprint the same.
    pub fn key(&self, job: &Job, item: &Item) -> Option<Key> {
        let source = Fingerprint::of(job.path()?).filter(|source| source.is_settled(self.started))?;
        let mut settings = job.settings();
        let mut constants = Vec::from_iter(std::mem::take(&mut settings.options.as_mut()?.specializations));
        constants.sort();
        let rest = postcard::to_stdvec(&(self.compiler, job.path()?, &item.name, item.budget, constants)).ok()?;
        Some(short(blake3::Hasher::new().update(&source.bytes).update(&rest).update(&settings.encode_to_vec())))
    }

    /// The number of the job's outputs, if they are all as it left them.
    pub fn carry_over(&mut self, key: &Key) -> Option<usize> {
        let (paths, digest) = self.before.remove(key).filter(|(paths, digest)| fingerprints(paths) == Some(*digest))?;
        let count = paths.len();
        self.now.insert(*key, (paths, digest));
        Some(count)
    }

    pub fn record(&mut self, key: Key, outputs: &[PathBuf]) {
        if let Some(paths) = outputs.iter().map(|path| path.to_str().map(str::to_owned)).collect::<Option<Vec<_>>>()
            && let Some(digest) = fingerprints(&paths)
        {
            self.has_news = true;
            self.now.insert(key, (paths, digest));
        }
    }

    pub fn save(self) {
        let (Some(directory), true) = (self.path.parent(), self.has_news) else { return };
        let is_stale = |other: &fs::DirEntry| {
            other.metadata().and_then(|found| found.modified()).is_ok_and(|time| time + LIFETIME < self.started)
        };
        let stale = fs::read_dir(directory).into_iter().flatten().flatten().filter(is_stale);
        stale.for_each(|other| _ = fs::remove_file(other.path()));
        if let (Ok(entries), Ok(())) = (postcard::to_stdvec(&self.now), fs::create_dir_all(directory)) {
            let _ = replace(&self.path, &[blake3::hash(&entries).as_bytes(), &entries[..]].concat(), Unchanged::Touch);
        }
    }
}
