//! The store: a map from 32-byte keys to bytes, on disk, within a size limit. It may forget, but never errs.

mod archive;
mod behind;
mod disk;
mod generation;
mod listing;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use serde::de::DeserializeOwned;

use self::behind::{Queue, Value};
use self::disk::{Disk, FORMAT_VERSION, GENERATIONS, LEAST_LIMIT};
use crate::Digest;

/// Updates of different records seldom wait for each other.
const UPDATE_LOCKS: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("the store in {} has format {version}, from a newer amdc; this one reads format {FORMAT_VERSION}", .directory.display())]
    Newer { directory: PathBuf, version: u64 },
    #[error("the cache size must be at least {} MiB", LEAST_LIMIT >> 20)]
    LimitTooSmall,
    #[error("cannot start the store's writer: {0}")]
    Thread(std::io::Error),
}

/// The two lists of generations, which keep bulky values from pushing out those that save the most work.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Series {
    /// Results between stages, which are most of the bytes and are seldom read again.
    Bulk,
    /// Records, outputs, and all other results.
    Main,
}

pub struct Store {
    disk: Arc<Disk>,
    queue: Arc<Queue>,
    writer: Option<JoinHandle<()>>,
    update_locks: [Mutex<()>; UPDATE_LOCKS],
}

#[derive(Clone, Copy, Debug)]
pub struct StoreStatus {
    pub size_bytes: u64,
    pub limit_bytes: u64,
    pub generations: usize,
    pub faults: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CheckReport {
    pub entries: u64,
    pub damaged: u64,
}

impl Store {
    /// Only one process of each build may have a store open.
    pub fn open(root: &Path, limit: u64) -> Result<Self, OpenError> {
        Self::open_as(crate::IDENTITY, root, limit)
    }

    fn open_as(build: &str, root: &Path, limit: u64) -> Result<Self, OpenError> {
        let (disk, queue) = (Arc::new(Disk::open(root, limit, build)?), Arc::new(Queue::new(limit / GENERATIONS)));
        let write = {
            let (disk, queue) = (disk.clone(), queue.clone());
            move || {
                while queue.wait() {
                    queue.drain(|key, value| disk.put(key, value));
                    disk.sync_if_behind();
                }
            }
        };
        let writer = std::thread::Builder::new().name("store".to_owned()).spawn(write).map_err(OpenError::Thread)?;
        Ok(Self { disk, queue, writer: Some(writer), update_locks: Default::default() })
    }

    pub(crate) fn get(&self, key: &Digest) -> Option<Arc<Vec<u8>>> {
        self.get_from(Series::Main, key)
    }

    pub(crate) fn get_decoded<T: DeserializeOwned>(&self, key: &Digest) -> Option<T> {
        postcard::from_bytes(&self.get(key)?).ok()
    }

    pub(crate) fn get_from(&self, series: Series, key: &Digest) -> Option<Arc<Vec<u8>>> {
        self.queue.get(key).or_else(|| {
            let (value, is_aging) = self.disk.get(series, key)?;
            let bytes = value.bytes.clone();
            if is_aging {
                self.put(*key, value);
            }
            Some(bytes)
        })
    }

    /// A later value replaces an earlier one.
    pub(crate) fn put_record(&self, key: &Digest, bytes: Vec<u8>) {
        self.put(*key, Value { bytes: Arc::new(bytes), is_content: false, series: Series::Main });
    }

    /// Replaces a record by what `change` makes of it, or of an empty one. No other update comes between.
    pub(crate) fn update_record<T: DeserializeOwned + Default>(&self, key: &Digest, change: impl FnOnce(T) -> Vec<u8>) {
        let lock = &self.update_locks[usize::from(key.as_bytes()[0]) % UPDATE_LOCKS];
        let _turn = lock.lock().unwrap_or_else(PoisonError::into_inner);
        self.put_record(key, change(self.get_decoded(key).unwrap_or_default()));
    }

    #[cfg(test)]
    fn put_content(&self, bytes: Vec<u8>) -> Digest {
        self.put_content_in(Series::Main, bytes)
    }

    /// Stores bytes under their own digest, and returns it.
    pub(crate) fn put_content_in(&self, series: Series, bytes: Vec<u8>) -> Digest {
        let digest = blake3::hash(&bytes);
        self.put(digest, Value { bytes: Arc::new(bytes), is_content: true, series });
        digest
    }

    fn put(&self, key: Digest, value: Value) {
        if self.queue.push(key, value) {
            self.settled();
        }
    }

    /// The disk, once it has been handed every value.
    fn settled(&self) -> &Disk {
        self.queue.drain(|key, value| self.disk.put(key, value));
        &self.disk
    }

    /// Returns when all that was written is on the disk.
    pub fn flush(&self) {
        self.settled().flush();
    }

    /// To be called now and then: frees the disk of what another build's daemon has deleted.
    pub fn release_deleted(&self) {
        self.disk.release_deleted();
    }

    pub(crate) fn clear(&self) {
        self.settled().clear();
    }

    /// Counts a fault that only the reader of a value could see.
    pub(crate) fn note_fault(&self, cause: &str) {
        self.disk.note_fault(&std::io::Error::other(cause));
    }

    #[cfg(test)]
    pub(crate) fn keys(&self) -> Vec<Digest> {
        let mut keys = Vec::new();
        for generation in self.settled().snapshot().iter() {
            let note = |key: &[u8], _| Digest::from_slice(key).map(|key| keys.push(key)).map_err(std::io::Error::other);
            generation.for_each(note).unwrap();
        }
        keys
    }

    /// Reads every entry, and removes the damaged ones.
    pub fn check(&self) -> CheckReport {
        self.settled().check()
    }

    pub fn status(&self) -> StoreStatus {
        self.settled().status()
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.queue.close();
        let _ = self.writer.take().map(JoinHandle::join);
        self.settled();
    }
}

#[cfg(test)]
mod tests;
