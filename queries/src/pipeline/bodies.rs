//! Keeps parsed bodies in the store one by one, so that after an edit only the changed ones are read from text.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use amdc_ir::Body;
use amdc_llvm::Residue;
use serde::{Deserialize, Serialize};

use super::parse::Function;
use crate::database::Runner;
use crate::item::{Item, Shelf};
use crate::store::Series;
use crate::{Digest, encode, key_of};

/// Without the cache it stores nothing.
#[derive(Clone)]
pub struct BodyStore(Option<Arc<Shelf>>);

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredBody {
    place: Option<Place>,
    /// Until the outline that names it has been through the store.
    #[serde(skip)]
    fresh: Option<Arc<Body>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Place {
    digest: Digest,
    bytes: usize,
}

/// What became of one body's text.
#[derive(Serialize, Deserialize)]
struct Reading {
    text: Digest,
    place: Place,
    residue: Residue,
}

/// Answers from the last file that had the same text around its bodies.
pub struct Memo<'a> {
    shelf: &'a Shelf,
    key: Option<Digest>,
    earlier: std::vec::IntoIter<Reading>,
    /// For each body of this file, its text's digest, and its place if it was recalled.
    texts: Vec<(Digest, Option<Place>)>,
    residues: Vec<Residue>,
}

impl BodyStore {
    pub fn of(runner: &Runner) -> Self {
        Self(runner.session.as_ref().map(|session| session.shelf.clone()))
    }

    pub fn memo(&self) -> Option<Memo<'_>> {
        let shelf = self.0.as_deref()?;
        Some(Memo { shelf, key: None, earlier: Vec::new().into_iter(), texts: Vec::new(), residues: Vec::new() })
    }

    pub fn put_all(&self, functions: Vec<amdc_ir::Function>, memo: Option<Memo<'_>>) -> Vec<Function<StoredBody>> {
        let put = |(number, amdc_ir::Function { symbol, body, symbols, origin }): (usize, _)| {
            let place = memo.as_ref().map(|memo| {
                memo.texts.get(number).and_then(|&(_, recalled)| recalled).unwrap_or_else(|| {
                    let bytes = encode(&body);
                    Place { bytes: bytes.len(), digest: memo.shelf.store.put_content_in(Series::Bulk, bytes) }
                })
            });
            Function { symbol, body: StoredBody { place, fresh: Some(Arc::new(body)) }, symbols, origin }
        };
        let functions: Vec<_> = functions.into_iter().enumerate().map(put).collect();
        memo.into_iter().for_each(|memo| memo.keep(functions.iter().filter_map(|function| function.body.place)));
        functions
    }

    /// Nothing if the store has lost one.
    pub fn open_all(&self, functions: Vec<Function<StoredBody>>) -> Option<Vec<Function<Item<Body>>>> {
        let open = |Function { symbol, body: StoredBody { place, fresh }, symbols, origin }| {
            let body = match self.0.as_deref().zip(place) {
                Some((shelf, place)) => {
                    shelf.held_bytes.fetch_add(place.bytes, Relaxed);
                    Item::Held(place.digest, fresh.or_else(|| load(shelf, place).map(Arc::new))?)
                }
                None => Item::Plain(fresh?),
            };
            Some(Function { symbol, body, symbols, origin })
        };
        functions.into_iter().map(open).collect()
    }
}

fn load(shelf: &Shelf, place: Place) -> Option<Body> {
    postcard::from_bytes(&shelf.store.get_from(Series::Bulk, &place.digest)?).ok()
}

impl Memo<'_> {
    fn keep(self, places: impl Iterator<Item = Place>) {
        let reading = |(((text, _), residue), place)| Reading { text, place, residue };
        let readings: Vec<_> = self.texts.into_iter().zip(self.residues).zip(places).map(reading).collect();
        self.key.iter().for_each(|key| self.shelf.store.put_record(key, &encode(&readings)));
    }
}

impl amdc_llvm::Memo for Memo<'_> {
    fn begin(&mut self, surroundings: &[&[u8]]) {
        // A file of one body has changed in it, or else around it.
        if surroundings.len() > 2 {
            let key = key_of("readings", &surroundings.iter().map(|piece| blake3::hash(piece)).collect::<Vec<_>>());
            let earlier = self.shelf.store.get(&key).and_then(|record| postcard::from_bytes(&record).ok());
            (self.key, self.earlier) = (Some(key), Vec::into_iter(earlier.unwrap_or_default()));
        }
    }

    fn recall(&mut self, text: &[u8]) -> Option<(Body, Residue)> {
        let text = self.key.map(|_| blake3::hash(text))?;
        let same = self.earlier.next().filter(|reading| reading.text == text);
        let found = same.and_then(|reading| Some((load(self.shelf, reading.place)?, reading)));
        self.texts.push((text, found.as_ref().map(|(_, reading)| reading.place)));
        found.map(|(body, reading)| (body, reading.residue))
    }

    fn note(&mut self, residue: Residue) {
        self.residues.push(residue);
    }
}
