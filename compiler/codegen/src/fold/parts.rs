//! Recognizes the instructions that only pick a byte or a half out of a VGPR, which SDWA does for free.

use amdc_isa::{Opcode, op};
use amdc_machine::Operand;

/// SDWA's selection of a whole register. Below it come the four bytes and the two halves.
pub const WHOLE: u8 = 6;

/// The instructions that read their sources as plain integers, or else as one half, and have no other operand.
pub const READERS: [Opcode; 17] = [
    op::V_ADD_NC_U32,
    op::V_SUB_NC_U32,
    op::V_AND_B32,
    op::V_OR_B32,
    op::V_XOR_B32,
    op::V_LSHLREV_B32,
    op::V_LSHRREV_B32,
    op::V_ASHRREV_I32,
    op::V_MUL_U32_U24,
    op::V_MUL_I32_I24,
    op::V_MIN_U32,
    op::V_MAX_U32,
    op::V_MIN_I32,
    op::V_MAX_I32,
    op::V_CVT_F32_U32,
    op::V_CVT_F32_I32,
    op::V_CVT_F32_F16,
];

#[derive(Clone, Copy)]
pub struct Part {
    pub of: Operand,
    pub selection: u8,
    pub is_signed: bool,
}

pub fn picked_by(op: Opcode, srcs: &[Operand]) -> Option<Part> {
    let (of, offset, width) = match (op, srcs) {
        (op::V_AND_B32, &[a, b]) => {
            let (mask, of) = a.as_constant().map(|mask| (mask, b)).or(b.as_constant().map(|mask| (mask, a)))?;
            (of, 0, Some(mask.trailing_ones()).filter(|&width| width == mask.count_ones())?)
        }
        (op::V_LSHRREV_B32 | op::V_ASHRREV_I32, &[amount, of]) => {
            (of, amount.as_constant()?, 32u32.checked_sub(amount.as_constant()?)?)
        }
        (op::V_BFE_U32 | op::V_BFE_I32, &[of, offset, width]) => (of, offset.as_constant()?, width.as_constant()?),
        _ => return None,
    };
    let selection = match (offset, width) {
        (0 | 8 | 16 | 24, 8) => offset / 8,
        (0 | 16, 16) => 4 + offset / 16,
        _ => return None,
    };
    let is_signed = matches!(op, op::V_ASHRREV_I32 | op::V_BFE_I32);
    (of.is_vector() && of.temp().is_some()).then_some(Part { of: of.bare(), selection: selection as u8, is_signed })
}
