//! The client library of amdc, and its command line.

#[doc(hidden)]
pub mod cli;
