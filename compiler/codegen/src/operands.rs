//! Which operands a vector instruction can take together. Selection and folding both ask here.

use amdc_isa::{Facts, Flags, Isa, Kinds, Opcode, Type, WaveSize, op};
use amdc_machine::{Kind, Operand};

/// An operand of one or two dwords, with its float modifiers.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Src {
    dwords: [Operand; 2],
    pub neg: bool,
    pub abs: bool,
}

impl Src {
    pub const NONE: Src = Src::pair(Operand::NONE, Operand::NONE);

    pub const fn pair(low: Operand, high: Operand) -> Src {
        Src { dwords: [low, high], neg: false, abs: false }
    }

    #[inline]
    pub fn of(dwords: &[Operand]) -> Src {
        Src::pair(dwords[0].bare(), dwords.get(1).map_or(Operand::NONE, |high| high.bare()))
    }

    pub fn constant64(bits: u64) -> Src {
        Src::pair(Operand::constant(bits as u32), Operand::constant((bits >> 32) as u32))
    }

    /// A fixed register that is as wide as a lane mask.
    pub fn fixed_mask(register: amdc_isa::Operand, wave: WaveSize) -> Src {
        let high = if wave == WaveSize::W64 { Operand::fixed(register.offset(1)) } else { Operand::NONE };
        Src::pair(Operand::fixed(register), high)
    }

    pub fn exec(wave: WaveSize) -> Src {
        Src::fixed_mask(amdc_isa::Operand::EXEC, wave)
    }

    /// All lanes, or none.
    pub fn constant_mask(truth: bool, wave: WaveSize) -> Src {
        let dword = Operand::constant(if truth { u32::MAX } else { 0 });
        Src::pair(dword, if wave == WaveSize::W64 { dword } else { Operand::NONE })
    }

    pub fn low(self) -> Operand {
        self.dwords[0]
    }

    pub fn high(self) -> Operand {
        self.dwords[1]
    }

    pub fn is_wide(self) -> bool {
        !self.high().is_none()
    }

    pub fn as_constant(self) -> Option<u64> {
        let high = if self.is_wide() { self.high().as_constant()? } else { 0 };
        Some(u64::from(self.low().as_constant()?) | u64::from(high) << 32)
    }

    pub fn has_vector(self) -> bool {
        self.dwords.iter().any(|dword| dword.is_vector() && !dword.is_undefined())
    }

    /// Whether its dwords can be one register tuple, or one constant.
    pub fn is_of_one_kind(self) -> bool {
        !self.is_wide() || self.low().kind == self.high().kind
    }

    pub fn map(self, mut each: impl FnMut(Operand) -> Operand) -> Src {
        let low = each(self.low());
        Src { dwords: [low, if self.is_wide() { each(self.high()) } else { Operand::NONE }], ..self }
    }

    pub fn negated(self) -> Src {
        Src { neg: !self.neg, ..self }
    }

    pub fn plain(self) -> Src {
        Src { neg: false, abs: false, ..self }
    }
}

impl std::ops::Deref for Src {
    type Target = [Operand];

    fn deref(&self) -> &[Operand] {
        &self.dwords[..1 + usize::from(self.is_wide())]
    }
}

impl From<Operand> for Src {
    fn from(dword: Operand) -> Src {
        Src::pair(dword, Operand::NONE)
    }
}

impl From<u32> for Src {
    fn from(bits: u32) -> Src {
        Operand::constant(bits).into()
    }
}

/// Admits a vector instruction's sources one by one, within the limits of the constant bus and of literals.
pub struct Admission {
    isa: Isa,
    facts: Facts,
    bus_left: usize,
    on_bus: [Src; 2],
    literal: Option<u32>,
    has_room_for_literal: bool,
}

impl Admission {
    /// `is_plain` says that the instruction has no modifier that needs the long encoding.
    pub fn new(isa: Isa, op: Opcode, facts: Facts, srcs: &[Src], is_plain: bool) -> Admission {
        let fits_short_form = || {
            let has_mask = facts.defs().iter().chain(facts.srcs()).any(|spec| spec.ty == Type::LaneMask);
            let is_vgpr = |src: &Src| src.low().is_vector();
            let has_place = srcs.get(1).is_none_or(is_vgpr)
                || (is_vgpr(&srcs[0])
                    && isa.swapped(op).is_some_and(|swapped| isa.supports(swapped, amdc_isa::Encoding::E32)));
            facts.has_e32() && is_plain && !has_mask && has_place && srcs.iter().all(|src| !src.neg && !src.abs)
        };
        Admission {
            isa,
            facts,
            bus_left: isa.constant_bus_limit(op) - usize::from(facts.is(Flags::READS_VCC | Flags::READS_M0)),
            on_bus: [Src::NONE; 2],
            literal: None,
            has_room_for_literal: isa.has_e64_literal() || fits_short_form(),
        }
    }

    /// The sources in the order to admit them: first those that can only be scalar.
    pub fn order(facts: Facts, count: usize) -> impl Iterator<Item = usize> {
        let is_scalar = move |index: &usize| !facts.src(*index).is(Kinds::VGPR);
        (0..count).filter(is_scalar).chain((0..count).filter(move |index| !is_scalar(index)))
    }

    pub fn has_room_for_scalar(&self, index: usize) -> bool {
        self.bus_left > 0 && self.facts.src(index).is(Kinds::SGPR)
    }

    /// Whether the source can stand at this place as it is. If so, it is counted.
    #[inline]
    pub fn admit(&mut self, index: usize, src: Src) -> bool {
        let spec = self.facts.src(index);
        if !src.is_of_one_kind() {
            return false;
        }
        if src.low().is_vector() {
            return spec.is(Kinds::VGPR);
        }
        if let Some(bits) = src.as_constant() {
            let ty = spec.constant_type(self.isa);
            if is_inline(self.isa, bits, ty) {
                return spec.is(Kinds::INLINE);
            }
            let literal = if spec.is(Kinds::LITERAL) && self.has_room_for_literal { ty.literal(bits) } else { None };
            if literal.is_none() || self.literal.is_some_and(|earlier| Some(earlier) != literal) || !self.ride_bus(src)
            {
                return false;
            }
            self.literal = literal;
            return true;
        }
        spec.is(Kinds::SGPR) && self.ride_bus(src)
    }

    fn ride_bus(&mut self, src: Src) -> bool {
        // An undefined operand gets any register, so two of them are not known to be the same.
        if self.on_bus.contains(&src.plain()) && !src.iter().any(|dword| dword.is_undefined()) {
            return true;
        }
        let Some(left) = self.bus_left.checked_sub(1) else { return false };
        (self.bus_left, self.on_bus[left]) = (left, src.plain());
        true
    }
}

/// Whether the instruction is legal with just these sources.
pub fn is_legal(isa: Isa, op: Opcode, srcs: &[Src]) -> bool {
    isa.facts(op).is_some_and(|facts| are_legal(isa, op, facts, srcs, true))
}

/// `is_plain` is as for [`Admission::new`].
#[inline]
pub fn are_legal(isa: Isa, op: Opcode, facts: Facts, srcs: &[Src], is_plain: bool) -> bool {
    let is_in_vgprs =
        |(index, src): (usize, &Src)| src.low().is_vector() && src.is_of_one_kind() && facts.src(index).is(Kinds::VGPR);
    if srcs.iter().enumerate().all(is_in_vgprs) {
        return true;
    }
    let mut admission = Admission::new(isa, op, facts, srcs, is_plain);
    (0..srcs.len()).all(|index| admission.admit(index, srcs[index]))
}

pub fn is_inline(isa: Isa, bits: u64, ty: Type) -> bool {
    match ty {
        // Chips disagree on what a float constant means to a 16-bit integer operand.
        Type::B16 | Type::Pb16 => (-16..=64).contains(&(bits as i16)) && (ty == Type::B16 || (0..=64).contains(&bits)),
        _ => isa.is_inline_constant(bits, ty),
    }
}

/// The scalar operations on lane masks, for wave32 and wave64.
#[derive(Clone, Copy)]
pub struct MaskOp(pub [Opcode; 2]);

impl MaskOp {
    pub const MOV: MaskOp = MaskOp([op::S_MOV_B32, op::S_MOV_B64]);
    pub const AND: MaskOp = MaskOp([op::S_AND_B32, op::S_AND_B64]);
    pub const OR: MaskOp = MaskOp([op::S_OR_B32, op::S_OR_B64]);
    pub const XOR: MaskOp = MaskOp([op::S_XOR_B32, op::S_XOR_B64]);
    pub const AND_NOT: MaskOp = MaskOp([op::S_AND_NOT1_B32, op::S_AND_NOT1_B64]);
    pub const SELECT: MaskOp = MaskOp([op::S_CSELECT_B32, op::S_CSELECT_B64]);
    pub const WHOLE_QUADS: MaskOp = MaskOp([op::S_WQM_B32, op::S_WQM_B64]);
    pub const AND_SAVE_EXEC: MaskOp = MaskOp([op::S_AND_SAVEEXEC_B32, op::S_AND_SAVEEXEC_B64]);
    pub const AND_NOT_SAVE_EXEC: MaskOp = MaskOp([op::S_AND_NOT0_SAVEEXEC_B32, op::S_AND_NOT0_SAVEEXEC_B64]);
    pub const OR_SAVE_EXEC: MaskOp = MaskOp([op::S_OR_SAVEEXEC_B32, op::S_OR_SAVEEXEC_B64]);

    pub fn of(self, wave: WaveSize) -> Opcode {
        self.0[usize::from(wave == WaveSize::W64)]
    }
}

pub fn new_mask(function: &mut amdc_machine::Function) -> Src {
    Src::constant_mask(false, function.wave).map(|_| function.new_temp(Kind::Sgpr))
}
