//! Why an instruction is not legal.

use crate::Slot;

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
