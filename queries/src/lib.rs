//! The compiler's pipeline, with each stage a query that is keyed by content and kept in a store. Internal to amdc.
//!
//! `graph` has the queries, and `pipeline` asks them for a file's functions and targets. `kept` and `trail` say what the
//! store keeps of their results. Without the cache ([`compile_uncached`]) no query is asked, and nothing is hashed or
//! serialized.

mod database;
mod encoding;
mod engine;
mod graph;
mod history;
mod item;
mod job;
mod kept;
mod outputs;
mod pipeline;
mod runner;
mod share;
mod shelf;
mod source;
mod stage;
mod store;
mod trail;
mod watch;

pub use amdc_ir::{Diagnostic, Origin, Severity};
pub use amdc_link::Figures;
pub use amdc_spirv::{PipelineState, Reflection, reflection, state};
use encoding::{encode, key_of};
pub use engine::{Engine, Parts, compile_parts, compile_uncached, compile_uncached_under, module_after};
pub use history::Explanation;
pub use job::{Emit, Fault, Glsl, Job, Language, Options, Output, Report, TargetChoice};
pub use share::{Blob, Entry, Tier, Wanted};
pub use source::Source;
pub use stage::{Count, Stage};
pub use store::{CheckReport, OpenError, Store, StoreStatus};
pub use watch::Watch;

pub type Digest = blake3::Hash;

/// Changes whenever the compiler's source or a dependency's version does. It enters every key.
pub const IDENTITY: &str = include_str!(concat!(env!("OUT_DIR"), "/identity.txt"));

type Outcome<T> = Result<T, amdc_ir::Diagnostic>;
