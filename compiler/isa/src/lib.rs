//! The instruction set. Internal to amdc.

mod isa;

pub use isa::{Generation, InstructionSet, Isa, WaveSize};
