//! Arithmetic that takes a loop: division of more than 64 bits, and the exact floating-point remainder.

use amdc_ir::evaluate::float_bits;
use amdc_ir::{Flags, FloatPredicate, IntPredicate, Op, Type, Value};

use super::Expander;

impl Expander<'_> {
    /// Shifts the dividend into the remainder a bit at a time, and the quotient into its place.
    pub(super) fn long_division(&mut self, op: Op, a: Value, b: Value) -> Value {
        let ty = self.out.ty(a);
        let (top, is_signed) = (u64::from(ty.bits() - 1), matches!(op, Op::SDiv | Op::SRem));
        let [dividend, divisor] =
            [a, b].map(|value| if is_signed { self.out.op(Op::Abs, ty, &[value]) } else { value });
        let initial = [dividend, self.out.constant(ty, 0), self.out.constant(Type::S32, top + 1)];
        let [quotient, remainder, _] = self.repeat(initial, |this, [bits, remainder, left]| {
            let overflows = this.compare_with(IntPredicate::Slt, remainder, 0);
            let (doubled, next_bit) =
                (this.with_constant(Op::Shl, remainder, 1), this.with_constant(Op::LShr, bits, top));
            let remainder = this.binary(Op::Or, doubled, next_bit);
            let fits = this.compare(IntPredicate::Uge, remainder, divisor);
            let fits = this.binary(Op::Or, fits, overflows);
            let reduced = this.binary(Op::Sub, remainder, divisor);
            let (shifted, digit) = (this.with_constant(Op::Shl, bits, 1), this.resize(fits, ty));
            let left = this.with_constant(Op::Sub, left, 1);
            let next = [this.binary(Op::Or, shifted, digit), this.select(fits, reduced, remainder), left];
            (next, this.compare_with(IntPredicate::Ne, left, 0))
        });
        let (result, sign) = match op {
            Op::UDiv => return quotient,
            Op::URem => return remainder,
            Op::SDiv => (quotient, self.binary(Op::Xor, a, b)),
            _ => (remainder, a),
        };
        let sign = self.with_constant(Op::AShr, sign, top);
        let flipped = self.binary(Op::Xor, result, sign);
        self.binary(Op::Sub, flipped, sign)
    }

    /// Subtracts the largest power-of-two multiple of the divisor that fits, which is always exact, until none does.
    pub(super) fn float_remainder(&mut self, x: Value, y: Value) -> Value {
        let ty = self.out.ty(x);
        let infinity = float_bits(ty, f64::INFINITY);
        let [zero, infinity, nan] = [0, infinity, infinity | infinity >> 1].map(|bits| self.out.constant(ty, bits));
        let [dividend, divisor] = [x, y].map(|value| self.out.op(Op::FAbs, ty, &[value]));
        let is_finite = self.compare_floats(FloatPredicate::Olt, dividend, infinity);
        let can_divide = self.compare_floats(FloatPredicate::Ogt, divisor, zero);
        let is_defined = self.binary(Op::And, is_finite, can_divide);
        let fits = self.compare_floats(FloatPredicate::Oge, dividend, divisor);
        let needs_work = self.binary(Op::And, is_defined, fits);
        let rest = self.when(needs_work, dividend, |this| {
            let divisor_exponent = this.out.op(Op::FrexpExponent, Type::S32, &[divisor]);
            let [rest] = this.repeat([dividend], |this, [rest]| {
                let exponent = this.out.op(Op::FrexpExponent, Type::S32, &[rest]);
                let gap = this.binary(Op::Sub, exponent, divisor_exponent);
                let smaller_gap = this.with_constant(Op::Sub, gap, 1);
                let [multiple, half] = [gap, smaller_gap].map(|gap| this.binary(Op::Ldexp, divisor, gap));
                let too_large = this.compare_floats(FloatPredicate::Ogt, multiple, rest);
                let multiple = this.select(too_large, half, multiple);
                let rest = this.binary(Op::FSub, rest, multiple);
                ([rest], this.compare_floats(FloatPredicate::Oge, rest, divisor))
            });
            rest
        });
        let signed = self.binary(Op::CopySign, rest, x);
        self.select(is_defined, signed, nan)
    }

    fn compare_floats(&mut self, predicate: FloatPredicate, a: Value, b: Value) -> Value {
        self.out.push(Op::FCmp, Type::S1, &[a, b], predicate as u64, Flags::empty())
    }
}
