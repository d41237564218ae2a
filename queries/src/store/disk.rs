//! The part of the store that is on disk.
//!
//! Each series is a short list of generations. Writes go to the newest, and a hit in an older one is copied forward.
//! When the newest has an eighth of the limit, another is begun and old ones are deleted whole, since sled gives little
//! disk back for single keys. Any failure of the disk counts as a miss.
//!
//! Daemons of several builds can share the directory. No build has a use for another's entries, so each opens only its
//! own generations. But each counts them all against the limit, and deletes the oldest, whosever they are.

use std::collections::VecDeque;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use super::behind::Value;
use super::generation::{Generation, is_locked};
use super::listing::{Listed, delete_condemned, list, numbered};
use super::{CheckReport, OpenError, Series, StoreStatus};
use crate::Digest;

/// The version is a directory's name, so that no damage to a file's content can make a store look newer.
pub const FORMAT_VERSION: u64 = 1;
pub const GENERATIONS: u64 = 8;
/// The whole directory is measured again whenever this daemon has written this fraction of the limit.
const MEASUREMENTS: u64 = 64;
/// Below this, sled's own files would be most of the store.
pub const LEAST_LIMIT: u64 = 16 << 20;
/// How soon a disk that had no room for a new generation is tried again.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub struct Disk {
    directory: PathBuf,
    limit: u64,
    build: String,
    unmeasured_bytes: AtomicU64,
    /// By series, and then the oldest first. The list is replaced, never changed, so that no lock is held while the disk works.
    generations: RwLock<Arc<[Arc<Generation>]>>,
    faults: AtomicU64,
    /// When a generation last failed to open.
    last_refusal: Mutex<Option<Instant>>,
}

impl Disk {
    pub fn open(root: &Path, limit: u64, build: &str) -> Result<Self, OpenError> {
        if let Some(&version) = numbered(root, "store-v").last().filter(|&&version| version > FORMAT_VERSION) {
            return Err(OpenError::Newer { directory: root.to_owned(), version });
        }
        if limit < LEAST_LIMIT {
            return Err(OpenError::LimitTooSmall);
        }
        let disk = Self {
            directory: root.join(format!("store-v{FORMAT_VERSION}")),
            limit,
            build: build.to_owned(),
            unmeasured_bytes: AtomicU64::new(0),
            generations: RwLock::default(),
            faults: AtomicU64::new(0),
            last_refusal: Mutex::default(),
        };
        let own: Vec<_> = list(&disk.directory).into_iter().filter(|place| disk.claim(place)).collect();
        let needs_new = own.iter().all(|place| place.series != Series::Main).then_some(Series::Main);
        let opened = own.iter().filter_map(|place| disk.open_generation(place)).collect();
        disk.rearrange(|_| Some((opened, needs_new)));
        Ok(disk)
    }

    /// Whether a generation is this build's. One that names no build goes to the first that finds it unused.
    fn claim(&self, place: &Listed) -> bool {
        match place.build() {
            Some(build) => build == self.build.as_bytes(),
            None if place.is_in_use() => false,
            None => {
                // A store that is read-only can do without.
                let _ = place.assign_to(&self.build);
                true
            }
        }
    }

    fn open_generation(&self, place: &Listed) -> Option<Arc<Generation>> {
        let opened = Generation::open(place).inspect_err(|error| {
            self.note_refusal(error);
            // What the system refused, for lack of descriptors or of room, may open next time.
            if error.raw_os_error().is_none() && !is_locked(error) {
                place.delete();
            }
        });
        opened.ok().map(Arc::new)
    }

    fn begin_generation(&self, series: Series) -> io::Result<Arc<Generation>> {
        fs::create_dir_all(&self.directory)?;
        let mut number = list(&self.directory).iter().map(|place| place.number).max().unwrap_or(0);
        let place = loop {
            number = number.wrapping_add(1);
            let place = Listed::new(&self.directory, series, number);
            match fs::create_dir(&place.path) {
                // Another daemon was quicker.
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                made => break made.map(|()| place)?,
            }
        };
        let opened = place.assign_to(&self.build).and_then(|()| Generation::open(&place));
        opened.map(Arc::new).inspect_err(|_| place.delete())
    }

    fn note_refusal(&self, error: &io::Error) {
        self.note_fault(error);
        *self.last_refusal.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    pub fn snapshot(&self) -> Arc<[Arc<Generation>]> {
        self.generations.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// `choose` gives the generations to keep and the series that needs a new one, or `None` to leave all as it is.
    fn rearrange(&self, choose: impl FnOnce(&[Arc<Generation>]) -> Option<(Vec<Arc<Generation>>, Option<Series>)>) {
        let mut current = self.generations.write().unwrap_or_else(PoisonError::into_inner);
        let Some((mut kept, needs_new)) = choose(&current) else { return };
        let dropped = current.iter().filter(|old| !kept.iter().any(|new| Arc::ptr_eq(old, new)));
        dropped.filter(|old| !old.is_deleted()).for_each(|old| old.place.delete());
        kept.retain(|generation| !generation.is_deleted());
        let begin = |series| self.begin_generation(series).inspect_err(|error| self.note_refusal(error)).ok();
        kept.extend(needs_new.and_then(begin));
        kept.sort_by_key(|generation| generation.place.series as u8);
        for place in self.excess(&kept) {
            place.delete();
            kept.retain(|generation| generation.place != place);
        }
        *current = kept.into();
        delete_condemned(&self.directory);
    }

    /// The generations that this daemon does not write share most of the limit. Bulk gives way until it is down to one
    /// of them.
    fn excess(&self, own: &[Arc<Generation>]) -> Vec<Listed> {
        let is_written = |place: &Listed| {
            own.iter().rfind(|one| one.place.series == place.series).is_some_and(|newest| newest.place == *place)
        };
        let closed = list(&self.directory).into_iter().filter(|place| !is_written(place));
        let sized = closed.map(|place| (bytes_of(&place, own), place));
        let (mut bulk, mut main): (VecDeque<_>, VecDeque<_>) =
            sized.partition(|(_, place)| place.series == Series::Bulk);
        let (mut total, mut excess) = (bulk.iter().chain(&main).map(|(size, _)| size).sum::<u64>(), Vec::new());
        while total > self.limit / 16 * 13
            && let Some((size, place)) =
                if bulk.len() > 1 || main.is_empty() { &mut bulk } else { &mut main }.pop_front()
        {
            total -= size;
            excess.push(place);
        }
        excess
    }

    /// Lets go of the generations that another daemon has deleted, so that the disk gets their room back.
    pub fn release_deleted(&self) {
        if self.snapshot().iter().any(|generation| generation.is_deleted()) {
            self.rearrange(|all| Some((all.to_vec(), None)));
        }
        delete_condemned(&self.directory);
    }

    /// Visits the generations of all builds, the least valuable first, but for those that another daemon has open.
    pub fn for_each_generation(&self, mut visit: impl FnMut(&Arc<Generation>) -> io::Result<()>) -> io::Result<()> {
        let own = self.snapshot();
        for place in list(&self.directory) {
            let generation = own.iter().find(|generation| generation.place == place).cloned();
            let generation = generation.or_else(|| (!place.is_in_use()).then(|| self.open_generation(&place))?);
            generation.iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }

    pub fn note_fault(&self, error: &io::Error) {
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
        let search =
            |series| generations.iter().rev().filter(|one| one.place.series == series).enumerate().find_map(read);
        search(series).or_else(|| (series == Series::Bulk).then(|| search(Series::Main))?)
    }

    pub fn put(&self, key: &Digest, value: &Value) {
        let size = value.bytes.len() as u64;
        if size <= self.limit / GENERATIONS
            && let Some(newest) = self.with_room(value.series, size)
        {
            self.checked(&newest, newest.put(key, value));
        }
        // Other daemons may be filling the directory too.
        if self.unmeasured_bytes.fetch_add(size, Relaxed) + size > self.limit / MEASUREMENTS {
            self.unmeasured_bytes.store(0, Relaxed);
            self.rearrange(|all| Some((all.to_vec(), None)));
        }
    }

    /// The newest generation of a series, after beginning another if that one is too full or there is none.
    fn with_room(&self, series: Series, size: u64) -> Option<Arc<Generation>> {
        let newest = |all: &[Arc<Generation>]| {
            let has_room = |newest: &&Arc<Generation>| newest.size() + size / 2 <= self.limit / GENERATIONS;
            all.iter().rfind(|generation| generation.place.series == series).filter(has_room).cloned()
        };
        newest(&self.snapshot()).or_else(|| {
            let last_refusal = *self.last_refusal.lock().unwrap_or_else(PoisonError::into_inner);
            if last_refusal.is_none_or(|time| time.elapsed() > RETRY_INTERVAL) {
                self.rearrange(|all| newest(all).is_none().then(|| (all.to_vec(), Some(series))));
            }
            newest(&self.snapshot())
        })
    }

    pub fn sync_if_behind(&self) {
        self.snapshot().iter().for_each(|generation| _ = self.checked(generation, generation.sync_if_behind()));
    }

    pub fn flush(&self) {
        self.snapshot().iter().for_each(|generation| _ = self.checked(generation, generation.flush()));
    }

    pub fn clear(&self) {
        self.rearrange(|_| {
            list(&self.directory).iter().for_each(Listed::delete);
            Some((Vec::new(), Some(Series::Main)))
        });
    }

    pub fn check(&self) -> CheckReport {
        let mut report = CheckReport::default();
        let _ = self.for_each_generation(|generation| {
            if self.checked(generation, generation.check(&mut report)).is_none() {
                (report.entries, report.damaged) = (report.entries + 1, report.damaged + 1);
            }
            Ok(())
        });
        report
    }

    pub fn status(&self) -> StoreStatus {
        let (own, all) = (self.snapshot(), list(&self.directory));
        StoreStatus {
            size_bytes: all.iter().map(|place| bytes_of(place, &own)).sum(),
            limit_bytes: self.limit,
            generations: all.len(),
            faults: self.faults.load(Relaxed),
        }
    }
}

/// An open generation knows its size.
fn bytes_of(place: &Listed, open: &[Arc<Generation>]) -> u64 {
    open.iter()
        .find(|generation| generation.place == *place)
        .map_or_else(|| place.size(), |generation| generation.size())
}
