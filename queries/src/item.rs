//! A stage's input or output: a value, or only its digest until the value is needed.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};

use crate::{Digest, Outcome, Store};

pub trait Payload: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static> Payload for T {}

/// It serializes as its digest, so a tuple of items and traits is a stage's key.
#[derive(Clone)]
pub enum Item<T> {
    /// Without the cache: there is no digest.
    Plain(Arc<T>),
    Held(Digest, Arc<T>),
    Stored(Arc<Stored<T>>),
}

/// The store, and a count of the memory that one salsa database keeps alive.
pub struct Shelf {
    pub store: Arc<Store>,
    pub held_bytes: AtomicUsize,
}

pub struct Stored<T> {
    pub digest: Digest,
    pub value: Mutex<Option<Arc<T>>>,
    pub is_transient: bool,
    pub shelf: Arc<Shelf>,
    /// For when the store has lost the value.
    pub recompute: Box<dyn Fn() -> Outcome<T> + Send + Sync>,
}

impl<T: Payload> Item<T> {
    pub fn digest(&self) -> Option<Digest> {
        match self {
            Self::Plain(_) => None,
            Self::Held(digest, _) => Some(*digest),
            Self::Stored(stored) => Some(stored.digest),
        }
    }

    pub fn get(&self) -> Outcome<Arc<T>> {
        match self {
            Self::Plain(value) | Self::Held(_, value) => Ok(value.clone()),
            Self::Stored(stored) => stored.get(),
        }
    }

    /// The value itself, which is copied only if something else still needs it.
    pub fn into_value(self) -> Outcome<T> {
        let value = self.get()?;
        drop(self);
        Ok(Arc::unwrap_or_clone(value))
    }

    /// Frees a transient value that turned out not to be needed.
    pub fn release(&self) {
        if let Self::Stored(stored) = self
            && stored.is_transient
        {
            stored.value.lock().unwrap_or_else(PoisonError::into_inner).take();
        }
    }
}

impl<T: Payload> Stored<T> {
    fn get(&self) -> Outcome<Arc<T>> {
        let mut slot = self.value.lock().unwrap_or_else(PoisonError::into_inner);
        let value = match slot.take() {
            Some(value) => value,
            None => Arc::new(self.load()?),
        };
        *slot = (!self.is_transient).then(|| value.clone());
        Ok(value)
    }

    fn load(&self) -> Outcome<T> {
        let stored =
            self.shelf.store.get(&self.digest).and_then(|bytes| Some((postcard::from_bytes(&bytes).ok()?, bytes)));
        let (value, bytes) = match stored {
            Some(found) => found,
            None => {
                let value = (self.recompute)()?;
                let bytes = crate::encode(&value);
                self.shelf.store.put_content(&bytes);
                (value, bytes)
            }
        };
        self.shelf.held_bytes.fetch_add(if self.is_transient { 0 } else { bytes.len() }, Relaxed);
        Ok(value)
    }
}

impl<T: Payload> Serialize for Item<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.digest().ok_or_else(|| serde::ser::Error::custom("an uncached item has no digest"))?.serialize(serializer)
    }
}
