//! The places of an instruction's operands.

use std::fmt;

/// One of an instruction's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Def(u8),
    Src(u8),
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
