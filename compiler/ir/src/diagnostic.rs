//! Why a stage gave no result.

use serde::{Deserialize, Serialize};

use crate::Site;

/// What an instruction came from.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Origin {
    /// In bytes from the start of the file that was read, for diagnostics.
    pub offset: u32,
    pub site: Site,
}

impl Origin {
    pub const UNKNOWN: Origin = Origin::at(u32::MAX);

    pub const fn at(offset: u32) -> Origin {
        Origin { offset, site: Site::NONE }
    }

    pub const fn of(site: Site) -> Origin {
        Origin { site, ..Origin::UNKNOWN }
    }
}

impl Default for Origin {
    fn default() -> Origin {
        Origin::UNKNOWN
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum Severity {
    /// The input breaks a rule of its language.
    Invalid,
    /// The input is right, but amdc or the target cannot do it.
    Unsupported,
    /// The input is past a stated limit.
    TooLarge,
    /// A fault of amdc's.
    Internal,
}

/// Offsets are in no digest, so equal bodies from different files share results. A cached failure therefore has no
/// origin to trust: to place it, run the function's stages again from a fresh parse.
#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    #[serde(skip)]
    pub origin: Origin,
}

impl Diagnostic {
    #[cold]
    pub fn new(severity: Severity, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity, message: message.into(), origin: Origin::UNKNOWN }
    }

    pub fn invalid(message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Invalid, message)
    }

    pub fn unsupported(message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Unsupported, message)
    }

    pub fn too_large(message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::TooLarge, message)
    }

    pub fn internal(message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Internal, message)
    }

    #[must_use]
    pub fn at(self, origin: Origin) -> Diagnostic {
        Diagnostic { origin: Origin::at(origin.offset), ..self }
    }
}
