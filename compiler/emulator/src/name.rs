//! Splits an opcode's name into what it does and the types that it does it to. Opcodes that differ only in type, such
//! as `v_add_f16`, `v_add_f64`, `v_pk_add_f16` and `s_add_f32`, then share one definition.

use amdc_isa::Opcode;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Name {
    /// Without the unit's prefix and the types: `mul_hi` for `v_mul_hi_u32_u24`.
    pub stem: &'static str,
    /// The first type named, which is the result's.
    pub result: Number,
    /// The last type named, which is the sources'.
    pub source: Number,
}

/// A way to read bits as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    Unsigned(u32),
    Signed(u32),
    Float(u32),
    Bfloat,
}

impl Name {
    pub fn of(op: Opcode) -> Self {
        Self::parse(op.name().split_once('_').map_or("", |(_, rest)| rest))
    }

    pub fn parse(mut stem: &'static str) -> Self {
        let (mut result, mut source) = (Number::Unsigned(32), None);
        while let Some((rest, number)) =
            stem.rsplit_once('_').and_then(|(rest, last)| Some((rest, Number::parse(last)?)))
        {
            (stem, result) = (rest, number);
            source.get_or_insert(number);
        }
        Self { stem, result, source: source.unwrap_or(result) }
    }
}

impl Number {
    pub fn parse(word: &str) -> Option<Self> {
        let bits = word.get(1..).and_then(|digits| digits.parse().ok());
        match (word.bytes().next()?, bits) {
            (b'b' | b'u', Some(bits)) => Some(Self::Unsigned(bits)),
            (b'i', Some(bits)) => Some(Self::Signed(bits)),
            (b'f', Some(bits)) => Some(Self::Float(bits)),
            _ => (word == "bf16").then_some(Self::Bfloat),
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Unsigned(bits) | Self::Signed(bits) | Self::Float(bits) => bits,
            Self::Bfloat => 16,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_) | Self::Bfloat)
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The integer in the low bits.
    #[inline]
    pub fn integer(self, bits: u64) -> i128 {
        let unused = 64 - self.bits();
        if matches!(self, Self::Signed(_)) {
            ((bits as i64) << unused >> unused).into()
        } else {
            (bits & self.mask()).into()
        }
    }

    /// The bits of the nearest integer in range.
    #[inline]
    pub fn saturate(self, value: i128) -> u64 {
        let least = if matches!(self, Self::Signed(_)) { -(1 << (self.bits() - 1)) } else { 0 };
        value.clamp(least, least + i128::from(self.mask())) as u64 & self.mask()
    }
}
