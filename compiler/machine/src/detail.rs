//! The modifiers that only some kinds of instruction have. They share four bytes, whose meaning follows from the opcode
//! and the attributes.

use amdc_isa::{Flags, Unit};

use crate::{Attributes, Inst, Mods};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Detail {
    None,
    Dpp16 {
        control: u16,
        row_mask: u8,
        bank_mask: u8,
    },
    /// Eight lane numbers of three bits.
    Dpp8 {
        lanes: u32,
    },
    /// For the first two sources: the part that each reads, and a mask of those that are extended by their sign. The
    /// result goes to the part `written`, with zeros around it.
    Sdwa {
        selections: [u8; 2],
        signed: u8,
        written: u8,
    },
    /// `part` chooses a byte, or the vertex of an interpolation. `scale` is the output modifier.
    Arithmetic {
        neg_hi: u8,
        part: u8,
        scale: u8,
    },
    Matrix {
        neg_hi: u8,
        cbsz: u8,
        abid: u8,
        blgp: u8,
    },
    /// `format` is a typed buffer's.
    Memory {
        temporal_hint: u8,
        scope: u8,
        format: u8,
    },
    Image {
        temporal_hint: u8,
        scope: u8,
        channels: u8,
        dimension: u8,
    },
    Export {
        target: u8,
    },
}

impl Detail {
    fn to_bytes(self) -> [u8; 4] {
        match self {
            Self::None => [0; 4],
            Self::Dpp16 { control, row_mask, bank_mask } => [control as u8, (control >> 8) as u8, row_mask, bank_mask],
            Self::Dpp8 { lanes } => lanes.to_le_bytes(),
            Self::Sdwa { selections: [first, second], signed, written } => [first, second, signed, written],
            Self::Arithmetic { neg_hi, part, scale } => [neg_hi, part, scale, 0],
            Self::Matrix { neg_hi, cbsz, abid, blgp } => [neg_hi, cbsz, abid, blgp],
            Self::Memory { temporal_hint, scope, format } => [temporal_hint, scope, format, 0],
            Self::Image { temporal_hint, scope, channels, dimension } => [temporal_hint, scope, channels, dimension],
            Self::Export { target } => [0, 0, target, 0],
        }
    }
}

impl Inst {
    #[inline]
    pub fn detail(&self) -> Detail {
        let [a, b, c, d] = self.mods.detail;
        match self.op.unit() {
            None | Some(Unit::Salu) => Detail::None,
            Some(Unit::Valu) if self.is(Attributes::DPP16) => {
                Detail::Dpp16 { control: u16::from_le_bytes([a, b]), row_mask: c, bank_mask: d }
            }
            Some(Unit::Valu) if self.is(Attributes::DPP8) => Detail::Dpp8 { lanes: u32::from_le_bytes([a, b, c, d]) },
            Some(Unit::Valu) if self.is(Attributes::SDWA) => Detail::Sdwa { selections: [a, b], signed: c, written: d },
            Some(Unit::Valu) if self.op.info().is(Flags::MATRIX) => {
                Detail::Matrix { neg_hi: a, cbsz: b, abid: c, blgp: d }
            }
            Some(Unit::Valu) => Detail::Arithmetic { neg_hi: a, part: b, scale: c },
            Some(Unit::Image) => Detail::Image { temporal_hint: a, scope: b, channels: c, dimension: d },
            Some(Unit::Export) => Detail::Export { target: c },
            Some(Unit::Smem | Unit::Ds | Unit::Ldsdir | Unit::Flat | Unit::Buffer) => {
                Detail::Memory { temporal_hint: a, scope: b, format: c }
            }
        }
    }

    /// DPP and SDWA also change the instruction's form. Any other detail must suit its opcode.
    pub fn set_detail(&mut self, detail: Detail) -> &mut Inst {
        self.attributes |= match detail {
            Detail::Dpp16 { .. } => Attributes::DPP16,
            Detail::Dpp8 { .. } => Attributes::DPP8,
            Detail::Sdwa { .. } => Attributes::SDWA,
            _ => Attributes::empty(),
        };
        self.mods.detail = detail.to_bytes();
        debug_assert_eq!(self.detail(), detail);
        self
    }
}

/// A memory instruction gets its details from several places, each of which leaves the others alone.
impl Mods {
    pub fn set_temporal_hint(&mut self, hint: u8) {
        self.detail[0] = hint;
    }

    pub fn set_scope(&mut self, scope: u8) {
        self.detail[1] = scope;
    }

    pub fn set_format(&mut self, format: u8) {
        self.detail[2] = format;
    }

    pub fn set_image(&mut self, channels: u8, dimension: u8) {
        (self.detail[2], self.detail[3]) = (channels, dimension);
    }
}

/// A named number in the four bytes, for the text form.
pub(crate) struct Field {
    pub name: &'static str,
    pub bytes: std::ops::Range<usize>,
}

impl Detail {
    pub(crate) fn fields(self) -> impl Iterator<Item = Field> {
        let widths: &[(&str, usize)] = match self {
            Self::None => &[],
            Self::Dpp16 { .. } => &[("control", 2), ("row_mask", 1), ("bank_mask", 1)],
            Self::Dpp8 { .. } => &[("lanes", 4)],
            Self::Sdwa { .. } => &[("first_part", 1), ("second_part", 1), ("signed", 1), ("written", 1)],
            Self::Arithmetic { .. } => &[("neg_hi", 1), ("part", 1), ("scale", 1)],
            Self::Matrix { .. } => &[("neg_hi", 1), ("cbsz", 1), ("abid", 1), ("blgp", 1)],
            Self::Memory { .. } => &[("hint", 1), ("scope", 1), ("format", 1)],
            Self::Image { .. } => &[("hint", 1), ("scope", 1), ("channels", 1), ("dimension", 1)],
            Self::Export { .. } => &[("unused", 2), ("target", 1)],
        };
        widths.iter().scan(0, |start, &(name, width)| {
            *start += width;
            Some(Field { name, bytes: *start - width..*start })
        })
    }
}
