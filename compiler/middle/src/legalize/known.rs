//! What is known of the bits of a legal value.

use amdc_ir::{Op, Type};

#[derive(Clone, Copy)]
pub struct Known {
    /// The bits that may be ones.
    pub maybe_ones: u64,
    /// How many bits at the top are equal, the sign bit among them.
    pub sign_bits: u32,
}

impl Known {
    pub fn nothing(ty: Type) -> Known {
        Known { maybe_ones: ty.mask(), sign_bits: 1 }
    }

    pub fn constant(ty: Type, bits: u64) -> Known {
        let top = bits << (64 - ty.bits().clamp(1, 64));
        Known { maybe_ones: bits, sign_bits: top.leading_zeros().max(top.leading_ones()).min(ty.bits()) }
    }

    /// How many low bits hold the value as an unsigned number.
    pub fn width(self) -> u32 {
        64 - self.maybe_ones.leading_zeros()
    }

    pub fn trailing_zeros(self) -> u32 {
        self.maybe_ones.trailing_zeros()
    }

    /// The result of `op`, from what is known of each operand and its value if constant.
    #[inline]
    pub fn of(op: Op, ty: Type, imm: u64, arg: impl Fn(usize) -> (Known, Option<u64>)) -> Known {
        let (bits, all) = (ty.bits(), ty.mask());
        let known = |position| arg(position).0;
        let amount = || arg(1).1.map(|amount| amount as u32 & (bits - 1));
        let signed_width = |position, of: u32| of + 1 - known(position).sign_bits;
        let sign_bits_left = |width: u32| (bits + 1).saturating_sub(width);
        let fewest_sign_bits = |a, b| known(a).sign_bits.min(known(b).sign_bits);
        let (maybe_ones, sign_bits) = match op {
            _ if ty.is_vector() || bits == 0 => return Known::nothing(ty),
            Op::And => (known(0).maybe_ones & known(1).maybe_ones, fewest_sign_bits(0, 1)),
            Op::Or | Op::Xor | Op::UMax | Op::SMin | Op::SMax => {
                (known(0).maybe_ones | known(1).maybe_ones, fewest_sign_bits(0, 1))
            }
            Op::Select => (known(1).maybe_ones | known(2).maybe_ones, fewest_sign_bits(1, 2)),
            Op::UMin => (span(0, known(0).width().min(known(1).width())), 1),
            Op::Add => {
                let (a, b) = (known(0), known(1));
                let width = a.maybe_ones.checked_add(b.maybe_ones).map_or(64, |sum| 64 - sum.leading_zeros());
                (span(a.trailing_zeros().min(b.trailing_zeros()), width), fewest_sign_bits(0, 1) - 1)
            }
            Op::Sub => (span(known(0).trailing_zeros().min(known(1).trailing_zeros()), 64), fewest_sign_bits(0, 1) - 1),
            Op::Mul | Op::UMulWide | Op::SMulWide => {
                let (a, b) = (known(0), known(1));
                let width = if op == Op::SMulWide { 64 } else { a.width() + b.width() };
                let signed = if op == Op::UMulWide { 65 } else { signed_width(0, 32) + signed_width(1, 32) };
                (span(a.trailing_zeros() + b.trailing_zeros(), width), sign_bits_left(signed))
            }
            Op::MulU24 => {
                let (a, b) = (known(0), known(1));
                (span(a.trailing_zeros() + b.trailing_zeros(), a.width() + b.width()), 1)
            }
            Op::MulI24 => (all, sign_bits_left(signed_width(0, 32) + signed_width(1, 32))),
            Op::UMulHi => (span(0, (known(0).width() + known(1).width()).saturating_sub(32)), 1),
            Op::Shl => match amount() {
                Some(amount) => (known(0).maybe_ones << amount, known(0).sign_bits.saturating_sub(amount)),
                None => (span(known(0).trailing_zeros(), 64), 1),
            },
            Op::LShr => (amount().map_or(span(0, known(0).width()), |amount| known(0).maybe_ones >> amount), 1),
            Op::AShr => (all, known(0).sign_bits + amount().unwrap_or(0)),
            Op::UBfe => (arg(2).1.map_or(all, |width| span(0, width as u32 & 31)), 1),
            Op::SBfe => (all, arg(2).1.map_or(1, |width| 33 - (width as u32 & 31))),
            Op::ZExt | Op::ReadFirstLane | Op::PerLane => (known(0).maybe_ones, 1),
            Op::SExt => (all, sign_bits_left(known(0).width())),
            Op::Merge => (known(0).maybe_ones | known(1).maybe_ones << 32, known(1).sign_bits),
            Op::Pack => (known(0).maybe_ones & 0xffff | known(1).maybe_ones << 16, 1),
            Op::Ctpop => (63, 1),
            Op::KernargPtr => (!15, 1),
            Op::DispatchPtr | Op::QueuePtr | Op::ImplicitArgPtr => (!3, 1),
            // Of a 64-bit scalar only: the caller does not ask about a vector's.
            Op::Dword => {
                let whole = known(0);
                let sign_bits = if imm == 0 { whole.sign_bits.saturating_sub(32) } else { whole.sign_bits };
                (whole.maybe_ones >> (32 * imm), sign_bits)
            }
            _ => return Known::nothing(ty),
        };
        Known::new(ty, maybe_ones & all, sign_bits)
    }

    pub fn new(ty: Type, maybe_ones: u64, sign_bits: u32) -> Known {
        let leading_zeros = (ty.bits() + maybe_ones.leading_zeros()).saturating_sub(64);
        Known { maybe_ones, sign_bits: sign_bits.max(leading_zeros).clamp(1, ty.bits()) }
    }
}

/// Ones from bit `low` up to, but not including, bit `high`.
pub fn span(low: u32, high: u32) -> u64 {
    let below = |bit: u32| 1u64.checked_shl(bit).unwrap_or(0).wrapping_sub(1);
    below(high) & !below(low)
}
