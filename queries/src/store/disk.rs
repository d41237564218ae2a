//! The part of the store that is on disk.
//!
//! Each series is a short list of generations. Writes go to the newest, and a hit in an older one is copied forward.
//! When the newest has an eighth of the limit, another is begun and old ones are deleted whole, since sled gives little
//! disk back for single keys. Any failure of the disk counts as a miss.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use super::behind::Value;
use super::generation::{Generation, is_locked};
use super::{CheckReport, OpenError, Series, StoreStatus};
use crate::Digest;

/// The version is a directory's name, so that no damage to a file's content can make a store look newer.
pub const FORMAT_VERSION: u64 = 1;
const GENERATIONS: u64 = 8;
/// Below this, sled's own files would be most of the store.
pub const LEAST_LIMIT: u64 = 16 << 20;
/// How soon a disk that had no room for a new generation is tried again.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub struct Disk {
    directory: PathBuf,
    limit: u64,
    /// By series, and then the oldest first. The list is replaced, never changed, so that no lock is held while the disk works.
    generations: RwLock<Arc<[Arc<Generation>]>>,
    next_number: AtomicU64,
    faults: AtomicU64,
    /// When a generation last failed to open.
    last_refusal: Mutex<Option<Instant>>,
}

fn prefix(series: Series) -> &'static str {
    if series == Series::Main { "generation-" } else { "bulk-" }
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
        let numbers = [Series::Bulk, Series::Main].map(|series| (series, numbered(&directory, prefix(series))));
        let next_number =
            AtomicU64::new(numbers.iter().flat_map(|(_, numbers)| numbers).max().map_or(1, |last| last + 1));
        let disk = Self {
            directory,
            limit,
            generations: RwLock::default(),
            next_number,
            faults: AtomicU64::new(0),
            last_refusal: Mutex::default(),
        };
        let named = numbers.iter().flat_map(|(series, numbers)| numbers.iter().map(move |number| (*series, *number)));
        let opened = named.filter_map(|(series, number)| disk.open_generation(series, number)).collect();
        disk.rearrange(|_| Some((opened, numbers[1].1.is_empty().then_some(Series::Main))));
        Ok(disk)
    }

    fn open_generation(&self, series: Series, number: u64) -> Option<Arc<Generation>> {
        let path = self.directory.join(format!("{}{number}", prefix(series)));
        let (is_new, opened) = (!path.exists(), Generation::open(series, &path));
        if let Err(error) = &opened {
            self.note_fault(error);
            // What the system refused, for lack of descriptors or of room, may open next time.
            if is_new || (error.raw_os_error().is_none() && !is_locked(error)) {
                let _ = fs::remove_dir_all(path);
            }
            *self.last_refusal.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
        }
        opened.ok().map(Arc::new)
    }

    pub fn snapshot(&self) -> Arc<[Arc<Generation>]> {
        self.generations.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// `choose` gives the generations to keep and the series that needs a new one, or `None` to leave all as it is.
    fn rearrange(&self, choose: impl FnOnce(&[Arc<Generation>]) -> Option<(Vec<Arc<Generation>>, Option<Series>)>) {
        let mut current = self.generations.write().unwrap_or_else(PoisonError::into_inner);
        let Some((mut kept, needs_new)) = choose(&current) else { return };
        current.iter().filter(|old| !kept.iter().any(|new| Arc::ptr_eq(old, new))).for_each(|old| old.discard());
        kept.extend(needs_new.and_then(|series| self.open_generation(series, self.next_number.fetch_add(1, Relaxed))));
        kept.sort_by_key(|generation| generation.series as u8);
        while let Some(position) = self.next_to_go(&kept) {
            kept.remove(position).discard();
        }
        *current = kept.into();
    }

    /// The generations that take no more writes share most of the limit. Bulk gives way until it is down to one of them.
    fn next_to_go(&self, all: &[Arc<Generation>]) -> Option<usize> {
        let (bulk, main) = all.split_at(all.partition_point(|generation| generation.series == Series::Bulk));
        let closed = |series: &[Arc<Generation>]| series.iter().rev().skip(1).map(|old| old.size()).sum::<u64>();
        let is_over = closed(bulk) + closed(main) > self.limit / 16 * 13;
        is_over.then_some(if bulk.len() > 2 || main.len() < 2 { 0 } else { bulk.len() })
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
            Some(([&all[..position], &all[position + 1..]].concat(), None))
        });
    }

    fn checked<T>(&self, generation: &Arc<Generation>, result: io::Result<T>) -> Option<T> {
        let result = result.inspect_err(|error| self.note_fault(error)).ok();
        if result.is_none() && generation.is_broken() {
            self.abandon(generation);
        }
        result
    }

    /// The value, and whether it must be written again to outlive its generation. Bulk can be in either series, since
    /// an import does not tell them apart.
    pub fn get(&self, series: Series, key: &Digest) -> Option<(Value, bool)> {
        let generations = self.snapshot();
        let read = |(age, generation): (usize, &Arc<Generation>)| {
            Some((Value { series, ..self.checked(generation, generation.get(key))?? }, age > 0))
        };
        let search = |series| generations.iter().rev().filter(|one| one.series == series).enumerate().find_map(read);
        search(series).or_else(|| (series == Series::Bulk).then(|| search(Series::Main))?)
    }

    pub fn put(&self, key: &Digest, value: &Value) {
        let size = value.bytes.len() as u64;
        if size <= self.limit / GENERATIONS
            && let Some(newest) = self.with_room(value.series, size)
        {
            self.checked(&newest, newest.put(key, value));
        }
    }

    /// The newest generation of a series, after beginning another if that one is too full or there is none.
    fn with_room(&self, series: Series, size: u64) -> Option<Arc<Generation>> {
        let newest = |all: &[Arc<Generation>]| {
            let has_room = |newest: &&Arc<Generation>| newest.size() + size / 2 <= self.limit / GENERATIONS;
            all.iter().rfind(|generation| generation.series == series).filter(has_room).cloned()
        };
        newest(&self.snapshot()).or_else(|| {
            let last_refusal = *self.last_refusal.lock().unwrap_or_else(PoisonError::into_inner);
            if last_refusal.is_none_or(|time| time.elapsed() > RETRY_INTERVAL) {
                self.rearrange(|all| newest(all).is_none().then(|| (all.to_vec(), Some(series))));
            }
            newest(&self.snapshot())
        })
    }

    pub fn flush(&self) {
        self.snapshot().iter().for_each(|generation| _ = self.checked(generation, generation.flush()));
    }

    pub fn clear(&self) {
        self.rearrange(|_| Some((Vec::new(), Some(Series::Main))));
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
