//! The command line. This module serves the `amdc` binary, and is not part of the library's stable API.

mod failure;

pub use failure::{Exit, Failure, finish};
