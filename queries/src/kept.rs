//! What the store keeps of each stage's result. Its cost is in each entry and in each byte written, so it keeps what
//! a later build is likely to read, and for the rest a digest and the way to make it again.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::item::{Item, Lazy, Payload};
use crate::shelf::Shelf;
use crate::store::Series;
use crate::{Digest, Outcome, Stage, Store, encode};

#[derive(Clone, Copy, PartialEq)]
enum Keeping {
    /// Nothing: the key stands for the result. Only the next stage reads it, and that seldom misses where this one hits.
    Key,
    /// The value is always read with its record, so it lies in it, and the key stands for it.
    InRecord,
    /// The same, in a function's trail, and with its digest.
    InTrail,
    /// An entry of its own, which is read only if a later stage misses.
    Apart(Series),
}

impl Stage {
    fn keeping(self) -> Keeping {
        match self {
            Self::Isel | Self::Fold | Self::Regalloc | Self::Verify => Keeping::Key,
            Self::Check | Self::Survey | Self::Parse | Self::Resolve | Self::Link => Keeping::InRecord,
            Self::Emit => Keeping::InTrail,
            Self::Translate | Self::Simplify => Keeping::Apart(Series::Main),
            Self::Preprocess | Self::Slice | Self::Legalize | Self::Wqm => Keeping::Apart(Series::Bulk),
        }
    }
}

/// A result, as its stage's record has it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Kept<Value = Bytes> {
    digest: Digest,
    bytes: usize,
    value: Option<Value>,
}

impl Kept {
    pub fn new(store: &Store, stage: Stage, key: Digest, value: &impl Serialize) -> Self {
        let bytes = if stage.keeping() == Keeping::Key { Vec::new() } else { encode(value) };
        Self::encoded(store, stage, key, bytes)
    }

    pub fn encoded(store: &Store, stage: Stage, key: Digest, bytes: Vec<u8>) -> Self {
        let size = bytes.len();
        let (digest, value) = match stage.keeping() {
            Keeping::Key => (key, None),
            Keeping::InRecord => (key, Some(bytes)),
            Keeping::InTrail => (blake3::hash(&bytes), Some(bytes)),
            Keeping::Apart(series) => (store.put_content_in(series, bytes), None),
        };
        Self { digest, bytes: size, value: value.map(Bytes::from) }
    }

    /// Stores it as the result of a stage that has no facts.
    pub fn record(&self, store: &Store, key: &Digest) {
        store.put_record(key, encode(&Outcome::Ok(self)));
    }

    /// What `take` makes of the encoded result of such a stage.
    pub fn read<T>(store: &Store, stage: Stage, key: &Digest, take: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let record = store.get(key)?;
        let kept = postcard::from_bytes::<Outcome<Kept<&[u8]>>>(&record).ok()?.ok()?;
        match stage.keeping() {
            Keeping::Apart(series) => take(&store.get_from(series, &kept.digest)?),
            _ => take(kept.value?),
        }
    }

    /// `fresh` is the value, if it has just been computed. `remake` computes it again.
    pub fn item<T: Payload>(
        self,
        shelf: &Arc<Shelf>,
        stage: Stage,
        fresh: Option<T>,
        remake: impl Fn() -> Outcome<T> + Send + Sync + 'static,
    ) -> Item<T> {
        let Kept { digest, bytes, value } = self;
        let decode = |bytes: &[u8]| postcard::from_bytes::<T>(bytes).ok();
        // A trail's records stay in memory, so their values need not be there a second time.
        let (in_trail, in_record) = if stage.keeping() == Keeping::InTrail { (value, None) } else { (None, value) };
        shelf.hold(in_trail.as_ref().map_or(0, Bytes::len));
        let at_hand = fresh.or_else(|| decode(&in_record?));
        let (reader, writer) = (shelf.store.clone(), shelf.store.clone());
        let load = move || match stage.keeping() {
            Keeping::Key => None,
            Keeping::InTrail => decode(in_trail.as_ref()?),
            Keeping::InRecord => Kept::read(&reader, stage, &digest, decode),
            Keeping::Apart(series) => decode(&reader.get_from(series, &digest)?),
        };
        let remake = move || {
            let value = remake()?;
            match stage.keeping() {
                Keeping::Key | Keeping::InTrail => {}
                Keeping::InRecord => Kept::new(&writer, stage, digest, &value).record(&writer, &digest),
                Keeping::Apart(series) => _ = writer.put_content_in(series, encode(&value)),
            }
            Ok(value)
        };
        Lazy::item(shelf, digest, bytes, at_hand.map(Arc::new), load, remake)
    }
}
