//! Builds legal instructions, simplifying and sharing them as they are made.
//!
//! Lowering can therefore be naive: it splits, extends and repacks freely, and what cancels never becomes code.
//! In legal code a shift takes an `s32` amount modulo the width, as the hardware does.

mod arithmetic;
mod bits;
mod compare;
mod halves;
mod strides;

use std::hash::BuildHasher;

use amdc_ir::cfg::Dominators;
use amdc_ir::{Builder, Effect, Flags, Op, Type, Uniformity, Value};
use amdc_target::LegalizeTraits;
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::divergence::{Divergence, uniformity};
use super::known::Known;

pub struct Combiner<'a> {
    pub out: Builder,
    pub traits: &'a LegalizeTraits,
    divergence: &'a Divergence,
    dominators: Dominators,
    known: Vec<Known>,
    /// The latest pure instruction of each form, with its hash.
    made: HashTable<(u32, Value)>,
    strides: strides::Strides,
}

impl<'a> Combiner<'a> {
    pub fn new(
        out: Builder,
        traits: &'a LegalizeTraits,
        divergence: &'a Divergence,
        dominators: Dominators,
        capacity: usize,
    ) -> Self {
        let (known, made) = (Vec::with_capacity(capacity), HashTable::with_capacity(capacity));
        Combiner { out, traits, divergence, dominators, known, made, strides: strides::Strides::default() }
    }

    /// Makes an instruction just as given, unless an equal one is at hand.
    pub fn make(&mut self, op: Op, ty: Type, args: &[Value], imm: u64, flags: Flags) -> Value {
        if op.effect() != Effect::Pure {
            return self.push(op, ty, args, imm, flags);
        }
        let key = args.iter().fold(imm ^ (op as u64) << 48, |key, arg| key.rotate_left(21) ^ u64::from(arg.0));
        let hash = FxBuildHasher.hash_one(key) as u32;
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let (out, next) = (&self.out, Value(self.out.value_count() as u32));
        let is_same = |&(_, value): &(u32, Value)| {
            let inst = out.inst(value);
            (inst.op, inst.ty, inst.imm, inst.flags - Flags::DIVERGENT) == (op, ty, imm, flags)
                && out.args(value) == args
        };
        let entry = self.made.entry(spread(hash), is_same, |&(hash, _)| spread(hash)).or_insert((hash, next));
        let (_, earlier) = entry.into_mut();
        if *earlier != next {
            let (home, here) = (out.home(*earlier), out.current_block());
            if self.dominators.dominates(home, here) && self.divergence.loop_left(home, here).is_none() {
                return *earlier;
            }
            *earlier = next;
        }
        self.push(op, ty, args, imm, flags)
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
        (self.out.inst(value).op == op).then(|| self.out.args(value).try_into().ok()).flatten()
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
