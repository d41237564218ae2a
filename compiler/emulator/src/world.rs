//! All that lies outside a seeded run: memory at every address, and a record of what was sent there.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::Step;
use crate::graphics::ExportTarget;

/// Gives the dword that a place starts with. Its argument is a hash of the place.
pub type Seed = Rc<dyn Fn(u64) -> u32>;

/// Hardware ignores the rest of an address, and a buffer's descriptor has no room for it.
const ADDRESS_MASK: u64 = (1 << 48) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Space {
    Global,
    Lds,
    Gds,
}

/// Where a dword of a run's results went.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Output {
    /// The address is a multiple of four.
    Memory(Space, u64),
    /// A variable of the module, and the offset in it.
    Variable(String, usize),
    /// The target, the channel and the lane.
    Export(ExportTarget, u8, usize),
    /// How many messages came before it.
    Message(usize),
    /// A hash of the resource and the coordinates, and the channel.
    Texel(u64, u8),
}

pub(crate) struct World {
    seed: Seed,
    written: FxHashMap<(Space, u64), u32>,
    pub outputs: BTreeMap<Output, u32>,
    pub stored_bytes: BTreeSet<u8>,
}

/// Mixes values into one, so that each bit of each affects every bit.
pub(crate) fn hash(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0x9e37_79b9_7f4a_7c15, |state, value| {
        let mixed = (state ^ value).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 29).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 32
    })
}

impl World {
    pub fn new(seed: Seed) -> Self {
        Self { seed, written: FxHashMap::default(), outputs: BTreeMap::new(), stored_bytes: BTreeSet::new() }
    }

    pub fn initial(&self, place: impl IntoIterator<Item = u64>) -> u32 {
        (self.seed)(hash(place))
    }

    pub fn transfer(&mut self, space: Space, mut address: u64, mut bytes: &mut [u8], is_write: bool) -> Step {
        while !bytes.is_empty() {
            let (key, start) = ((space, address & ADDRESS_MASK & !3), address as usize % 4);
            let (part, rest) = bytes.split_at_mut(bytes.len().min(4 - start));
            let mut dword =
                self.written.get(&key).copied().unwrap_or_else(|| self.initial([space as u64, key.1])).to_le_bytes();
            if is_write {
                dword[start..][..part.len()].copy_from_slice(part);
                self.written.insert(key, u32::from_le_bytes(dword));
                self.stored_bytes.extend(part.iter());
            } else {
                part.copy_from_slice(&dword[start..][..part.len()]);
            }
            (address, bytes) = (address.wrapping_add(part.len() as u64), rest);
        }
        Ok(())
    }

    /// Moves the memory that has changed into `outputs`. A store of what was already there is no change.
    pub fn close(&mut self) {
        for ((space, address), value) in std::mem::take(&mut self.written) {
            if value != self.initial([space as u64, address]) {
                self.outputs.insert(Output::Memory(space, address), value);
            }
        }
    }
}
