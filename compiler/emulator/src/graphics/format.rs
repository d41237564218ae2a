//! The formats of texels and of typed buffers' elements.

use amdc_isa::{Generation, Isa, text};

use crate::float::{Rounding, narrow, widen};
use crate::name::Number;

const F16: Number = Number::Float(16);
const F32: Number = Number::Float(32);

/// The widths of an element's channels, from its lowest bits. Numbered as descriptors before GFX10 number them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channels {
    X8 = 1,
    X16,
    Xy8,
    X32,
    Xy16,
    X11Y11Z10,
    X10Y11Z11,
    X2Yzw10,
    Xyz10W2,
    Xyzw8,
    Xy32,
    Xyzw16,
    Xyz32,
    Xyzw32,
}

/// What each channel's bits mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numeric {
    Unorm = 0,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float = 7,
    /// Only for images with 8-bit channels.
    Srgb = 9,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format(pub Channels, pub Numeric);

impl Channels {
    #[rustfmt::skip]
    const ALL: [Self; 14] = [
        Self::X8, Self::X16, Self::Xy8, Self::X32, Self::Xy16, Self::X11Y11Z10, Self::X10Y11Z11, Self::X2Yzw10,
        Self::Xyz10W2, Self::Xyzw8, Self::Xy32, Self::Xyzw16, Self::Xyz32, Self::Xyzw32,
    ];
    const WITH_SRGB: [Self; 3] = [Self::X8, Self::Xy8, Self::Xyzw8];

    pub fn widths(self) -> &'static [u32] {
        match self {
            Self::X8 => &[8],
            Self::X16 => &[16],
            Self::Xy8 => &[8; 2],
            Self::X32 => &[32],
            Self::Xy16 => &[16; 2],
            Self::X11Y11Z10 => &[11, 11, 10],
            Self::X10Y11Z11 => &[10, 11, 11],
            Self::X2Yzw10 => &[2, 10, 10, 10],
            Self::Xyz10W2 => &[10, 10, 10, 2],
            Self::Xyzw8 => &[8; 4],
            Self::Xy32 => &[32; 2],
            Self::Xyzw16 => &[16; 4],
            Self::Xyz32 => &[32; 3],
            Self::Xyzw32 => &[32; 4],
        }
    }
}

pub(crate) fn float(bits: u32) -> f64 {
    f32::from_bits(bits).into()
}

fn first_srgb_code(isa: Isa) -> u32 {
    if isa.generation() == Generation::Gfx10 { 128 } else { 64 }
}

impl Format {
    pub fn bytes(self) -> usize {
        self.0.widths().iter().sum::<u32>() as usize / 8
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self.1, Numeric::Uint | Numeric::Sint)
    }

    /// From the two fields that GFX6 to GFX9 have.
    pub(crate) fn from_fields(channels: u32, numeric: u32) -> Option<Self> {
        use Numeric::{Float, Sint, Snorm, Srgb, Sscaled, Uint, Unorm, Uscaled};
        let numerics = [Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float, Srgb];
        let numeric = numerics.into_iter().find(|known| *known as u32 == numeric)?;
        Some(Self(*Channels::ALL.get((channels as usize).checked_sub(1)?)?, numeric))
    }

    /// From the number that a typed buffer instruction holds, and from GFX10 a descriptor too.
    pub(crate) fn from_code(isa: Isa, code: u32) -> Option<Self> {
        if isa.generation() < Generation::Gfx10 {
            return Self::from_fields(code & 15, code >> 4);
        } else if let Some(index) = code.checked_sub(first_srgb_code(isa)).filter(|index| *index < 3) {
            return Some(Self(Channels::WITH_SRGB[index as usize], Numeric::Srgb));
        }
        let (channels, numeric) = text::unified_formats(isa).nth((code as usize).checked_sub(1)?)?;
        Self::from_fields(channels.into(), numeric.into())
    }

    /// From GFX10, its number in a descriptor; `None` if the target lacks it.
    pub(crate) fn code(self, isa: Isa) -> Option<u32> {
        (1..first_srgb_code(isa) + 3).find(|code| Self::from_code(isa, *code) == Some(self))
    }

    /// The register value of the number 1.
    pub(crate) fn one(self) -> u32 {
        if self.is_integer() { 1 } else { 1f32.to_bits() }
    }

    /// An element's channels as registers hold them. A missing channel is 0, or 1 if it is the fourth.
    pub fn decode(self, mut element: u128) -> [u32; 4] {
        let mut values = [0, 0, 0, self.one()];
        for (channel, &width) in self.0.widths().iter().enumerate() {
            let bits = element as u64 & Number::Unsigned(width).mask();
            let (unsigned, signed) = (bits as f64, Number::Signed(width).integer(bits));
            let largest = Number::Unsigned(width).mask() as f64;
            element >>= width;
            let value = match self.1 {
                Numeric::Sint => Err(signed as u32),
                Numeric::Uint => Err(bits as u32),
                Numeric::Float if width == 32 => Err(bits as u32),
                // The 10-bit and 11-bit floats are halves without a sign and the last bits of the fraction.
                Numeric::Float => Ok(widen(F16, bits << 15u32.saturating_sub(width))),
                Numeric::Srgb if channel < 3 => Ok(from_srgb(unsigned / largest)),
                Numeric::Unorm | Numeric::Srgb => Ok(unsigned / largest),
                Numeric::Snorm => Ok((signed as f64 / (largest / 2.0).floor()).max(-1.0)),
                Numeric::Uscaled => Ok(unsigned),
                Numeric::Sscaled => Ok(signed as f64),
            };
            values[channel] = value.map_or_else(|bits| bits, |value| (value as f32).to_bits());
        }
        values
    }

    /// The inverse of `decode`. A value out of range saturates.
    pub fn encode(self, values: [u32; 4]) -> u128 {
        let channel = |(channel, &width): (usize, &u32)| {
            let (bits, unsigned, signed) = (values[channel], Number::Unsigned(width), Number::Signed(width));
            let (value, largest) = (float(bits), unsigned.mask() as f64);
            let nearest = |number: Number, value: f64| number.saturate(value.round_ties_even() as i128);
            let code = match self.1 {
                Numeric::Uint => unsigned.saturate(bits.into()),
                Numeric::Sint => signed.saturate((bits as i32).into()),
                Numeric::Float if width == 32 => bits.into(),
                Numeric::Float if width == 16 => narrow(F16, value, Rounding::NearestEven),
                Numeric::Float if value < 0.0 => 0,
                Numeric::Float => narrow(F16, value.abs(), Rounding::TowardZero) >> (15 - width),
                Numeric::Srgb if channel < 3 => nearest(unsigned, to_srgb(value) * largest),
                Numeric::Unorm | Numeric::Srgb => nearest(unsigned, value * largest),
                Numeric::Snorm => nearest(signed, value.clamp(-1.0, 1.0) * (largest / 2.0).floor()),
                Numeric::Uscaled => nearest(unsigned, value),
                Numeric::Sscaled => nearest(signed, value),
            };
            (code, width)
        };
        let channels = self.0.widths().iter().enumerate().map(channel);
        channels.rev().fold(0, |element, (code, width)| element << width | u128::from(code))
    }

    /// A channel as a `d16` load gives it.
    pub(crate) fn to_d16(self, value: u32) -> u32 {
        if self.is_integer() {
            value & 0xffff
        } else {
            narrow(F16, widen(F32, value.into()), Rounding::NearestEven) as u32
        }
    }

    /// A channel that a `d16` store was given.
    pub(crate) fn widen_d16(self, half: u32) -> u32 {
        match self.1 {
            Numeric::Uint => half & 0xffff,
            Numeric::Sint => half as i16 as u32,
            _ => narrow(F32, widen(F16, half.into()), Rounding::NearestEven) as u32,
        }
    }
}

fn from_srgb(value: f64) -> f64 {
    if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
}

fn to_srgb(value: f64) -> f64 {
    if value <= 0.003_130_8 { value * 12.92 } else { 1.055 * value.powf(1.0 / 2.4) - 0.055 }
}
