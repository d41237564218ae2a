//! The reference interpreter of the generic IR, before and after `legalize`. Internal to amdc.
//!
//! It shares no arithmetic with the compiler or the emulator. Every bit of every value is either known or open: the IR
//! leaves it to the compiler, through `undef`, poison, a NaN's payload, fast-math, a race, or a lane that is not
//! active. Any right compilation agrees with the bits that are known.
//!
//! The lanes of a work-group go through the blocks together, and meet again as early as they can, so that an operation
//! on the wave sees the lanes that it would see in hardware.

mod access;
mod float;
mod frame;
mod integer;
mod memory;
mod order;
mod wave;
mod word;

use std::collections::BTreeMap;

use amdc_ir::{Module, Type};
pub use memory::Place;
pub use word::Word;

/// How a function is started.
pub enum Start {
    /// The bytes of its explicit arguments, the number of work-groups, and their size.
    Kernel { arguments: Vec<u8>, groups: [u32; 3], size: [u32; 3] },
    /// One wave of anything else. Each argument takes [`register_count`] of the registers, whatever their kind.
    Wave { exec: u64, registers: Vec<[u32; 64]> },
}

pub struct Run<'a> {
    pub module: &'a Module,
    /// The bodies come from `legalize`, so they have its conventions and the hardware's shifts and conversions.
    pub is_legal: bool,
    pub function: &'a str,
    pub start: Start,
    pub wave_size: u32,
    /// The dword that global memory or LDS holds at first, outside the module's variables; `None` if nothing is there.
    pub memory: &'a dyn Fn(Place) -> Option<u32>,
    /// The most instructions to run, each counted once for all of its lanes.
    pub step_limit: u64,
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// Each dword that was stored to, outside the stack and LDS variables.
    pub stored: BTreeMap<Place, Word>,
    /// For each lane that returned, the registers of its results.
    pub results: BTreeMap<usize, Vec<Word>>,
    /// Some lane read what another wrote, with no barrier between, so even known bits may have depended on their order.
    pub has_race: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// For these inputs the IR allows any behaviour.
    #[error("undefined behaviour: {0}")]
    Undefined(&'static str),
    #[error("the interpreter does not know {0}")]
    Unsupported(String),
    #[error("it has not ended within the limit")]
    TooLong,
}

type Result<T> = std::result::Result<T, Error>;

pub fn interpret(run: &Run<'_>) -> Result<Outcome> {
    frame::Machine::new(run).start()
}

/// How many registers a calling convention gives to a value, on a target that packs 16-bit vectors.
pub fn register_count(ty: Type) -> u32 {
    if is_packed(ty) { ty.dwords() } else { ty.lanes() * ty.element().dwords() }
}

fn is_packed(ty: Type) -> bool {
    ty.element_bits().is_multiple_of(32) || (ty.is_vector() && ty.element_bits() == 16)
}

fn unsupported<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(Error::Unsupported(what.to_string()))
}
