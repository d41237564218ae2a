//! Reads Vulkan SPIR-V into the generic IR. Internal to amdc.
//!
//! The result is one function for one entry point. Calls are inlined, composites are split into scalars, and variables
//! become SSA values as they are read, so that unoptimized input never exists as IR. What differs between generations
//! is left to `legalize`.

mod binary;
mod declarations;
mod flow;
pub mod format;
pub mod reflection;
mod ssa;
pub mod state;
mod translate;
mod types;
mod usage;

use amdc_ir::{Diagnostic, Module};
use serde::Serialize;

pub use crate::binary::is_spirv;
pub use crate::reflection::Reflection;
pub use crate::state::PipelineState;

type Read<T = ()> = Result<T, Diagnostic>;

/// All that decides the IR, beside the module.
#[derive(Clone, PartialEq, Eq, Debug, Default, Serialize)]
pub struct Request {
    /// May be left out if the module has only one.
    pub entry: Option<String>,
    pub specializations: Vec<(u32, String)>,
    pub state: PipelineState,
    /// Makes a compute shader an HSA kernel, which takes its buffers as arguments.
    pub as_kernel: bool,
}

pub fn parse(source: &[u8], request: &Request) -> Result<(Reflection, Module), Diagnostic> {
    request.state.check().map_err(Diagnostic::invalid)?;
    let words = binary::words(source)?;
    translate::translate(&declarations::Declarations::read(&words)?, request)
}

fn invalid<T>(message: impl Into<String>) -> Read<T> {
    Err(Diagnostic::invalid(message))
}

fn unsupported<T>(what: impl std::fmt::Display) -> Read<T> {
    Err(Diagnostic::unsupported(format!("{what} is not supported")))
}

fn past_limit<T>(what: &str, limit: impl std::fmt::Display) -> Read<T> {
    Err(Diagnostic::too_large(format!("{what} is past the limit of {limit}")))
}
