//! Moves fields between an instruction and its bits, in either direction.

use crate::{Error, Facts, Generation, Inst, Isa, Mod, Modifiers, Operand, Slot};

/// A layout is a function that names each field once. Compiled with `DECODE` it reads the field from the bits, and
/// without, it writes it there.
///
/// Each direction uses up its input: the decoder marks the bits that it has read, and the encoder clears the fields
/// that it has written. Whatever is left over at the end has no meaning in this encoding, and is an error.
pub(super) struct Coder<const DECODE: bool> {
    pub isa: Isa,
    pub generation: Generation,
    pub facts: Facts,
    pub inst: Inst,
    pub bits: u128,
    pub seen: u128,
    pub has_literal: bool,
    pub error: Option<Error>,
}

const fn ones(width: u32) -> u32 {
    u32::MAX >> (32 - width)
}

impl<const DECODE: bool> Coder<DECODE> {
    #[inline(always)]
    pub fn new(isa: Isa, facts: Facts, inst: Inst, bits: u128) -> Self {
        Self { isa, generation: isa.generation(), facts, inst, bits, seen: 0, has_literal: false, error: None }
    }

    #[cold]
    pub fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
    }

    #[inline(always)]
    pub fn peek(&self, at: u32, width: u32) -> u32 {
        (self.bits >> at) as u32 & ones(width)
    }

    /// Exchanges a value with a field: returns what the bits hold, after writing `value` there when encoding.
    #[inline(always)]
    pub fn exchange(&mut self, at: u32, width: u32, value: u32) -> u32 {
        self.seen |= u128::from(ones(width)) << at;
        if DECODE {
            return self.peek(at, width);
        }
        self.bits |= u128::from(value & ones(width)) << at;
        value
    }

    /// Bits that always hold this value.
    #[inline(always)]
    pub fn fixed(&mut self, at: u32, width: u32, value: u32) {
        if self.exchange(at, width, value) != value {
            self.fail(Error::Undecodable);
        }
    }

    /// Bits that hardware does not read, and the value that assemblers leave in them.
    #[inline(always)]
    pub fn ignored(&mut self, at: u32, width: u32, value: u32) {
        self.exchange(at, width, value);
    }

    #[inline(always)]
    pub fn number(&mut self, at: u32, width: u32) {
        self.exchange(at, width, self.facts.number.into());
    }

    /// Some bits of a modifier, from its bit `from` up.
    #[inline(always)]
    pub fn part(&mut self, at: u32, width: u32, from: u32, field: fn(&mut Modifiers) -> &mut u8) {
        let held = u32::from(*field(&mut self.inst.mods));
        let value = self.exchange(at, width, held >> from);
        *field(&mut self.inst.mods) = (if DECODE { held | value << from } else { held & !(ones(width) << from) }) as u8;
    }

    #[inline(always)]
    pub fn field(&mut self, at: u32, width: u32, field: fn(&mut Modifiers) -> &mut u8) {
        self.part(at, width, 0, field);
    }

    #[inline(always)]
    pub fn flag(&mut self, at: u32, flag: Mod) {
        let is_set = self.exchange(at, 1, self.inst.mods.has(flag).into()) != 0;
        self.inst.mods.flags.set(flag, DECODE && is_set);
    }

    #[inline(always)]
    pub fn flag_if(&mut self, condition: bool, at: u32, flag: Mod) {
        if condition {
            self.flag(at, flag);
        }
    }

    /// The immediate, which must lie in `range` if the field is to hold it. A negative start makes it signed.
    #[inline(always)]
    pub fn imm_within(&mut self, at: u32, width: u32, range: std::ops::RangeInclusive<i32>, signed: bool) {
        let value = self.exchange(at, width, self.inst.mods.imm as u32);
        if DECODE {
            self.inst.mods.imm = if signed { (value as i32) << (32 - width) >> (32 - width) } else { value as i32 };
        } else if !range.contains(&std::mem::take(&mut self.inst.mods.imm)) {
            self.fail(Error::OutOfRange("the offset or immediate"));
        }
    }

    #[inline(always)]
    pub fn unsigned_imm(&mut self, at: u32, width: u32) {
        self.imm_within(at, width, 0..=ones(width) as i32, false);
    }

    #[inline(always)]
    pub fn signed_imm(&mut self, at: u32, width: u32) {
        self.imm_within(at, width, -(1 << (width - 1))..=ones(width - 1) as i32, true);
    }

    #[inline(always)]
    pub fn uses(&self, slot: Slot) -> bool {
        self.facts.spec(slot).is_used()
    }

    /// Takes an operand to encode it.
    #[inline(always)]
    pub fn take(&mut self, slot: Slot) -> Operand {
        std::mem::replace(self.inst.operand_mut(slot), Operand::NONE)
    }

    #[cold]
    fn reject(&mut self, slot: Slot, operand: Operand) {
        self.fail(match operand {
            Operand::NONE => Error::Missing(slot),
            _ if operand.is_scalar() && self.isa.code_of(operand).is_none() => Error::NoSuchRegister(slot),
            _ => Error::WrongKind(slot),
        });
    }

    /// A field that holds a source code shifted right by `shift`: 9 bits reach VGPRs, 8 constants, 7 only registers.
    #[inline(always)]
    pub fn coded(&mut self, at: u32, width: u32, shift: u32, slot: Slot) {
        if DECODE {
            let code = (self.exchange(at, width, 0) << shift) as u16;
            let operand = if code >= 256 { Some(Operand(code)) } else { self.isa.operand_coded(code) };
            match operand {
                Some(operand) => *self.inst.operand_mut(slot) = operand,
                None => self.fail(Error::Undecodable),
            }
            self.has_literal |= code == Operand::LITERAL.0;
            return;
        }
        let operand = self.take(slot);
        match if operand.is_vgpr() { Some(operand.0) } else { self.isa.code_of(operand) }.map(u32::from) {
            Some(code) if code >> shift <= ones(width) => {
                if code.trailing_zeros() < shift {
                    self.fail(Error::Misaligned(slot));
                }
                self.exchange(at, width, code >> shift);
            }
            _ => self.reject(slot, operand),
        }
        self.has_literal |= operand == Operand::LITERAL;
    }

    /// A source code, if the opcode has this operand.
    #[inline(always)]
    pub fn source(&mut self, at: u32, width: u32, slot: Slot) {
        if self.uses(slot) {
            self.coded(at, width, 0, slot);
        }
    }

    /// A scalar register that may be absent, which the code `off` stands for. Returns whether it is there.
    #[inline(always)]
    pub fn optional_scalar(&mut self, at: u32, slot: Slot, off: u32) -> bool {
        let is_present = if DECODE { self.peek(at, 7) != off } else { self.inst.operand(slot).is_some() };
        if is_present {
            self.coded(at, 7, 0, slot);
        } else {
            self.fixed(at, 7, off);
        }
        is_present
    }

    /// A VGPR's number, if the opcode has this operand.
    #[inline(always)]
    pub fn vgpr(&mut self, at: u32, slot: Slot) {
        if !self.uses(slot) {
        } else if DECODE {
            *self.inst.operand_mut(slot) = Operand::vgpr(self.exchange(at, 8, 0) as u16);
        } else {
            let operand = self.take(slot);
            if !operand.is_vgpr() {
                self.reject(slot, operand);
            } else if self.seen >> at & 1 != 0 && self.peek(at, 8) != operand.index().into() {
                self.fail(Error::Untied(slot));
            }
            self.exchange(at, 8, operand.index().into());
        }
    }

    /// Runs `field` on an operand that is an AGPR when bit `at` is set. Operands that share the bit must agree.
    #[inline(always)]
    pub fn accumulating(&mut self, at: u32, slot: Slot, field: impl FnOnce(&mut Self)) {
        const DISTANCE: u16 = Operand::agpr(0).0 - Operand::vgpr(0).0;
        let operand = self.inst.operand(slot);
        if !DECODE && operand.is_vector() {
            if self.seen >> at & 1 != 0 && (self.peek(at, 1) != 0) != operand.is_agpr() {
                self.fail(Error::WrongKind(slot));
            }
            self.exchange(at, 1, operand.is_agpr().into());
            *self.inst.operand_mut(slot) = Operand::vgpr(operand.index());
        }
        field(self);
        if DECODE && self.inst.operand(slot).is_vgpr() && self.exchange(at, 1, 0) != 0 {
            self.inst.operand_mut(slot).0 += DISTANCE;
        }
    }

    /// An operand that the encoding leaves out because it can only be `value`.
    #[inline(always)]
    pub fn implied(&mut self, slot: Slot, value: Operand, error: fn(Slot) -> Error) {
        if DECODE {
            *self.inst.operand_mut(slot) = value;
        } else if self.take(slot) != value {
            self.fail(error(slot));
        }
    }
}
