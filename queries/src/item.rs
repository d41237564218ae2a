//! A stage's input or output: a value, or only its digest until the value is needed.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};

use crate::shelf::Shelf;
use crate::{Digest, Outcome};

pub trait Payload: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static> Payload for T {}

/// It serializes as its digest, so a tuple of items and traits is a stage's key.
#[derive(Clone)]
pub enum Item<T> {
    /// Without the cache: there is no digest.
    Plain(Arc<T>),
    Held(Digest, Arc<T>),
    /// A request's source. Queries outlive their request, and would otherwise keep every file in memory.
    Lent(Digest, Weak<T>),
    Lazy(Arc<Lazy<T>>),
}

/// A stage unwinds with this if the store has lost a result that only an earlier request's source could make again.
pub struct SourceGone;

/// A value that can leave memory, and come back from the store or by being computed again.
pub struct Lazy<T> {
    digest: Digest,
    /// What it counts for on the shelf while it is in memory.
    bytes: usize,
    value: Mutex<Option<Arc<T>>>,
    shelf: Arc<Shelf>,
    load: Box<dyn Fn() -> Option<T> + Send + Sync>,
    remake: Box<dyn Fn() -> Outcome<T> + Send + Sync>,
    was_remade: AtomicBool,
}

impl<T: Payload> Lazy<T> {
    pub fn item(
        shelf: &Arc<Shelf>,
        digest: Digest,
        bytes: usize,
        at_hand: Option<Arc<T>>,
        load: impl Fn() -> Option<T> + Send + Sync + 'static,
        remake: impl Fn() -> Outcome<T> + Send + Sync + 'static,
    ) -> Item<T> {
        shelf.hold(if at_hand.is_some() { bytes } else { 0 });
        Item::Lazy(Arc::new(Lazy {
            digest,
            bytes,
            value: Mutex::new(at_hand),
            shelf: shelf.clone(),
            load: Box::new(load),
            remake: Box::new(remake),
            was_remade: AtomicBool::new(false),
        }))
    }

    fn get(&self) -> Outcome<Arc<T>> {
        let mut slot = self.value.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = &*slot {
            return Ok(value.clone());
        }
        let value = match (self.load)() {
            Some(value) => value,
            None => {
                self.was_remade.store(true, Relaxed);
                (self.remake)()?
            }
        };
        self.shelf.hold(self.bytes);
        Ok(slot.insert(Arc::new(value)).clone())
    }
}

impl<T: Payload> Item<T> {
    pub fn digest(&self) -> Option<Digest> {
        match self {
            Self::Plain(_) => None,
            Self::Held(digest, _) | Self::Lent(digest, _) => Some(*digest),
            Self::Lazy(lazy) => Some(lazy.digest),
        }
    }

    pub fn get(&self) -> Outcome<Arc<T>> {
        match self {
            Self::Plain(value) | Self::Held(_, value) => Ok(value.clone()),
            Self::Lent(_, value) => Ok(value.upgrade().unwrap_or_else(|| resume_unwind(Box::new(SourceGone)))),
            Self::Lazy(lazy) => lazy.get(),
        }
    }

    /// A copy, for one of several readers.
    pub fn to_value(&self) -> Outcome<T> {
        Ok(T::clone(&*self.get()?))
    }

    /// The value itself, which leaves the item. A further reader has it from the store.
    pub fn into_value(self) -> Outcome<T> {
        let value = self.get()?;
        self.release();
        drop(self);
        Ok(Arc::unwrap_or_clone(value))
    }

    /// Frees a value that is not likely to be read again soon.
    pub fn release(&self) {
        if let Self::Lazy(lazy) = self
            && lazy.value.lock().unwrap_or_else(PoisonError::into_inner).take().is_some()
        {
            lazy.shelf.let_go(lazy.bytes);
        }
    }

    /// Whether its stage has had to run again since this was last asked.
    pub fn take_was_remade(&self) -> bool {
        matches!(self, Self::Lazy(lazy) if lazy.was_remade.swap(false, Relaxed))
    }
}

impl<T: Payload> Serialize for Item<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.digest().ok_or_else(|| serde::ser::Error::custom("an uncached item has no digest"))?.serialize(serializer)
    }
}
