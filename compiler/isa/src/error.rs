//! Why an instruction is not legal.

use std::fmt;

/// One of an instruction's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Def(u8),
    Src(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the instruction is not supported on this target")]
    NotOnTarget,
    #[error("the instruction does not have this encoding on this target")]
    NoSuchEncoding,
    #[error("{0} is missing")]
    Missing(Slot),
    #[error("{0} has the wrong register class, or cannot be a constant, in this encoding")]
    WrongKind(Slot),
    #[error("{0} is not on this target")]
    NoSuchRegister(Slot),
    #[error("{0} is not aligned")]
    Misaligned(Slot),
    #[error("{0} must be vcc in this encoding")]
    MustBeVcc(Slot),
    #[error("{0} must match the operand that shares its field")]
    Untied(Slot),
    #[error("{0} is not expected")]
    Unexpected(Slot),
    #[error("{0} is out of range")]
    OutOfRange(&'static str),
    #[error("a modifier is not supported by this instruction on this target")]
    UnsupportedModifier,
    #[error("too many scalar operands and literals for the constant bus")]
    ConstantBus,
    #[error("{0}")]
    Rule(&'static str),
    #[error("invalid instruction encoding")]
    Undecodable,
    #[error("the instruction is cut short")]
    Truncated,
}

impl Error {
    /// The operand at fault, if it is one operand.
    pub fn slot(self) -> Option<Slot> {
        match self {
            Self::Missing(slot)
            | Self::WrongKind(slot)
            | Self::NoSuchRegister(slot)
            | Self::Misaligned(slot)
            | Self::MustBeVcc(slot)
            | Self::Untied(slot)
            | Self::Unexpected(slot) => Some(slot),
            _ => None,
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Def(0) => write!(out, "the destination"),
            Self::Def(_) => write!(out, "the second destination"),
            Self::Src(index) => write!(out, "source {index}"),
        }
    }
}

impl crate::Inst {
    #[inline]
    pub fn operand(&self, slot: Slot) -> crate::Operand {
        match slot {
            Slot::Def(index) => self.defs[usize::from(index)],
            Slot::Src(index) => self.srcs[usize::from(index)],
        }
    }

    #[inline]
    pub(crate) fn operand_mut(&mut self, slot: Slot) -> &mut crate::Operand {
        match slot {
            Slot::Def(index) => &mut self.defs[usize::from(index)],
            Slot::Src(index) => &mut self.srcs[usize::from(index)],
        }
    }
}

impl crate::OpInfo {
    #[inline]
    pub fn spec(&self, slot: Slot) -> crate::OperandSpec {
        match slot {
            Slot::Def(index) => self.def(index.into()),
            Slot::Src(index) => self.src(index.into()),
        }
    }
}
