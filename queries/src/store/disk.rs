//! The part of the store that is on disk.
//!
//! It is a short list of generations. Writes go to the newest, and a hit in an older one is copied forward. When the
//! newest has a quarter of the limit, another is begun and the oldest is deleted whole, since sled gives little disk
//! back for single keys. Any failure of the disk counts as a miss.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use super::behind::Value;
use super::generation::Generation;
use super::{CheckReport, OpenError, StoreStatus};
use crate::Digest;

/// The version is a directory's name, so that no damage to a file's content can make a store look newer.
pub const FORMAT_VERSION: u64 = 1;
const GENERATIONS: u64 = 4;
/// Below this, sled's own files would be most of the store.
pub const LEAST_LIMIT: u64 = 16 << 20;
/// How soon a disk that had no room for a new generation is tried again.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub struct Disk {
    directory: PathBuf,
    limit: u64,
    /// The oldest first. The list is replaced, never changed, so that no lock is held while the disk works.
    generations: RwLock<Arc<[Arc<Generation>]>>,
    next_number: AtomicU64,
    faults: AtomicU64,
    /// When a generation last failed to open.
    last_refusal: Mutex<Option<Instant>>,
}

/// The numbers of the entries of a directory that are named `PREFIX` and a number, in order.
fn numbered(directory: &Path, prefix: &str) -> Vec<u64> {
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok();
    let mut numbers: Vec<u64> = fs::read_dir(directory).into_iter().flatten().flatten().filter_map(number).collect();
    numbers.sort_unstable();
    numbers
}

impl Disk {
    pub fn open(root: &Path, limit: u64) -> Result<Self, OpenError> {
        if let Some(&version) = numbered(root, "store-v").last().filter(|&&version| version > FORMAT_VERSION) {
            return Err(OpenError::Newer { directory: root.to_owned(), version });
        }
        if limit < LEAST_LIMIT {
            return Err(OpenError::LimitTooSmall);
        }
        let directory = root.join(format!("store-v{FORMAT_VERSION}"));
        let numbers = numbered(&directory, "generation-");
        let next_number = AtomicU64::new(numbers.last().map_or(1, |last| last + 1));
        let store = Self {
            directory,
            limit,
            generations: RwLock::default(),
            next_number,
            faults: AtomicU64::new(0),
            last_refusal: Mutex::default(),
        };
        let opened: Vec<_> = numbers.into_iter().filter_map(|number| store.open_generation(number)).collect();
        let needs_new = opened.last().is_none_or(|newest| store.is_full(newest));
        store.rearrange(|_| Some((opened, needs_new)));
        Ok(store)
    }

    fn open_generation(&self, number: u64) -> Option<Arc<Generation>> {
        let path = self.directory.join(format!("generation-{number}"));
        let opened = Generation::open(&path).inspect_err(|error| self.note_fault(error));
        if opened.is_err() {
            let _ = fs::remove_dir_all(path);
            *self.last_refusal.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
        }
        opened.ok().map(Arc::new)
    }

    pub fn snapshot(&self) -> Arc<[Arc<Generation>]> {
        self.generations.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn is_full(&self, generation: &Generation) -> bool {
        generation.size() >= self.limit / GENERATIONS
    }

    /// `choose` gives the generations to keep and whether to begin a new one, or `None` to leave all as it is.
    fn rearrange(&self, choose: impl FnOnce(&[Arc<Generation>]) -> Option<(Vec<Arc<Generation>>, bool)>) {
        let mut current = self.generations.write().unwrap_or_else(PoisonError::into_inner);
        let Some((mut kept, needs_new)) = choose(&current) else { return };
        current.iter().filter(|old| !kept.iter().any(|new| Arc::ptr_eq(old, new))).for_each(|old| old.discard());
        // Room for three full ones, each a little over its quarter; the one that takes writes gets the fourth.
        let closed = |kept: &[Arc<Generation>]| {
            kept.iter().rev().skip(usize::from(!needs_new)).map(|old| old.size()).sum::<u64>()
        };
        while closed(&kept) > self.limit / 16 * 13 {
            kept.remove(0).discard();
        }
        if needs_new {
            kept.extend(self.open_generation(self.next_number.fetch_add(1, Relaxed)));
        }
        *current = kept.into();
    }

    fn note_fault(&self, error: &io::Error) {
        let count = self.faults.fetch_add(1, Relaxed) + 1;
        if count.is_power_of_two() {
            tracing::warn!(%error, count, "the store failed; what it lost will be computed again");
        }
    }

    /// Gives up a generation whose index has failed.
    fn abandon(&self, broken: &Arc<Generation>) {
        self.rearrange(|all| {
            let position = all.iter().position(|known| Arc::ptr_eq(known, broken))?;
            Some(([&all[..position], &all[position + 1..]].concat(), position + 1 == all.len()))
        });
    }

    fn checked<T>(&self, generation: &Arc<Generation>, result: io::Result<T>) -> Option<T> {
        let result = result.inspect_err(|error| self.note_fault(error)).ok();
        if result.is_none() && generation.is_broken() {
            self.abandon(generation);
        }
        result
    }

    /// The value, and whether it must be written again to outlive its generation.
    pub fn get(&self, key: &Digest) -> Option<(Value, bool)> {
        let generations = self.snapshot();
        let read = |(age, generation): (usize, &Arc<Generation>)| {
            Some((self.checked(generation, generation.get(key))??, age > 0))
        };
        generations.iter().rev().enumerate().find_map(read)
    }

    pub fn put(&self, key: &Digest, value: &Value) {
        if value.bytes.len() as u64 <= self.limit / (2 * GENERATIONS)
            && let Some(newest) = self.with_room()
        {
            self.checked(&newest, newest.put(key, value));
        }
    }

    /// The newest generation, after beginning another if that one is full or there is none.
    fn with_room(&self) -> Option<Arc<Generation>> {
        let newest = |all: &[Arc<Generation>]| all.last().filter(|newest| !self.is_full(newest)).cloned();
        newest(&self.snapshot()).or_else(|| {
            let last_refusal = *self.last_refusal.lock().unwrap_or_else(PoisonError::into_inner);
            if last_refusal.is_none_or(|time| time.elapsed() > RETRY_INTERVAL) {
                self.rearrange(|all| newest(all).is_none().then(|| (all.to_vec(), true)));
            }
            newest(&self.snapshot())
        })
    }

    pub fn flush(&self) {
        self.snapshot().iter().for_each(|generation| _ = self.checked(generation, generation.flush()));
    }

    pub fn clear(&self) {
        self.rearrange(|_| Some((Vec::new(), true)));
    }

    pub fn check(&self) -> CheckReport {
        let mut report = CheckReport::default();
        for generation in self.snapshot().iter() {
            if self.checked(generation, generation.check(&mut report)).is_none() {
                (report.entries, report.damaged) = (report.entries + 1, report.damaged + 1);
            }
        }
        report
    }

    pub fn status(&self) -> StoreStatus {
        let generations = self.snapshot();
        StoreStatus {
            size_bytes: generations.iter().map(|generation| generation.size()).sum(),
            limit_bytes: self.limit,
            generations: generations.len(),
            faults: self.faults.load(Relaxed),
        }
    }
}
