//! Builds legal instructions, simplifying and sharing them as they are made.
//!
//! Lowering can therefore be naive: it splits, extends and repacks freely, and what cancels never becomes code.
//! It shares its constants' arithmetic and its value table with `simplify`, but has rules of its own, because legal code
//! means more: undefined bits count as zeros where parts are packed, and a shift takes an `s32` amount modulo the
//! width, as the hardware does.

mod arithmetic;
mod bits;
mod compare;
mod halves;
mod strides;

use amdc_ir::{Builder, Effect, Flags, Op, Type, Uniformity, Value};
use amdc_target::LegalizeTraits;

use super::divergence::{Divergence, uniformity};
use super::known::Known;
use crate::numbering::{Form, ValueTable};

pub struct Combiner<'a> {
    pub out: Builder,
    pub traits: &'a LegalizeTraits,
    divergence: &'a Divergence,
    known: Vec<Known>,
    made: ValueTable,
    strides: strides::Strides,
}

impl<'a> Combiner<'a> {
    pub fn new(out: Builder, traits: &'a LegalizeTraits, divergence: &'a Divergence, capacity: usize) -> Self {
        let (known, made) = (Vec::with_capacity(capacity), ValueTable::new(capacity, !Flags::DIVERGENT));
        Combiner { out, traits, divergence, known, made, strides: strides::Strides::default() }
    }

    /// Makes an instruction just as given, unless an equal one is at hand.
    pub fn make(&mut self, op: Op, ty: Type, args: &[Value], imm: u64, flags: Flags) -> Value {
        if op.effect() != Effect::Pure {
            return self.push(op, ty, args, imm, flags);
        }
        let here = self.out.current_block();
        let serves =
            |home| self.divergence.dominators.dominates(home, here) && self.divergence.loop_left(home, here).is_none();
        let earlier = self.made.find_or_note(&self.out, Form { op, ty, args, imm, flags }, here, serves);
        earlier.unwrap_or_else(|| self.push(op, ty, args, imm, flags))
    }

    /// The result of an operation on two constants of its own type.
    #[inline]
    fn evaluated(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let value = self.out.evaluated(op, self.ty(a), &[a, b], 0)?;
        Some(self.record(value, Known::constant(self.ty(value), self.out.inst(value).imm)))
    }

    /// Makes an instruction that is not shared.
    pub fn push(&mut self, op: Op, ty: Type, args: &[Value], imm: u64, flags: Flags) -> Value {
        let known = match op {
            Op::Dword if self.out.ty(args[0]) != Type::S64 => Known::nothing(ty),
            _ => Known::of(op, ty, imm, |position| (self.known(args[position]), self.as_constant(args[position]))),
        };
        let value = self.out.push(op, ty, args, imm, flags);
        self.record(value, known)
    }

    #[inline]
    fn record(&mut self, value: Value, known: Known) -> Value {
        if value.index() == self.known.len() {
            self.known.push(known);
            let is_divergent = match uniformity(self.out.inst(value), &self.out.tables.signature) {
                Uniformity::Follows => self.out.args(value).iter().any(|&arg| self.is_divergent(arg)),
                fixed => fixed == Uniformity::Divergent,
            };
            if is_divergent {
                self.out.inst_mut(value).flags |= Flags::DIVERGENT;
            }
        }
        value
    }

    /// Takes note of a phi, a leaf or a terminator that was made with the builder itself.
    pub fn adopt(&mut self, value: Value) -> Value {
        self.record(value, Known::nothing(self.out.ty(value)))
    }

    pub fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.make(op, ty, args, 0, Flags::empty())
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let value = self.out.constant(ty, bits);
        self.record(value, Known::constant(ty, bits & ty.mask()))
    }

    pub fn int(&mut self, bits: u32) -> Value {
        self.constant(Type::S32, bits.into())
    }

    pub fn boolean(&mut self, truth: bool) -> Value {
        self.constant(Type::S1, truth.into())
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        let value = self.out.undef(ty);
        self.adopt(value)
    }

    pub fn ty(&self, value: Value) -> Type {
        self.out.ty(value)
    }

    pub fn known(&self, value: Value) -> Known {
        self.known[value.index()]
    }

    /// Records that the other bits of `value` are zero.
    pub fn assume(&mut self, value: Value, maybe_ones: u64) -> Value {
        let known = self.known(value);
        self.known[value.index()] = Known::new(self.ty(value), known.maybe_ones & maybe_ones, known.sign_bits);
        value
    }

    pub fn as_constant(&self, value: Value) -> Option<u64> {
        self.out.inst(value).constant()
    }

    pub fn is_undef(&self, value: Value) -> bool {
        self.out.inst(value).op == Op::Undef
    }

    pub fn is_divergent(&self, value: Value) -> bool {
        self.out.inst(value).is_divergent()
    }

    /// The operands of `value`, if it is an `op`.
    pub fn operands<const N: usize>(&self, op: Op, value: Value) -> Option<[Value; N]> {
        self.out.matching(value, op)
    }

    /// The operands of `value`, if it is an `op` whose second one is constant.
    pub fn by_constant(&self, op: Op, value: Value) -> Option<(Value, u64)> {
        let [a, b] = self.operands(op, value)?;
        Some((a, self.as_constant(b)?))
    }

    /// Puts a constant second, and otherwise the older value first.
    fn ordered(&self, a: Value, b: Value) -> (Value, Value) {
        let rank = |value| (self.as_constant(value).is_some(), value);
        if rank(a) <= rank(b) { (a, b) } else { (b, a) }
    }

    /// Moves a uniform value that the vector unit computed to the scalar unit; leaves a divergent one alone.
    pub fn prefer_scalar(&mut self, value: Value) -> Value {
        if self.is_divergent(value) || self.as_constant(value).is_some() {
            return value;
        }
        self.op(Op::ReadFirstLane, Type::S32, &[value])
    }
}
