//! The machine IR, and the finished code that comes of it. Internal to amdc.

mod code;

pub use code::{Code, EntrySetup, Relocation, RelocationKind, Resources};
