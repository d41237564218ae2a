//! The algebra of floats, as far as an instruction's flags allow it.

use amdc_ir::{Flags, Op, Type, Value};

use super::fold::Folder;

const FINITE: Flags = Flags::NO_NANS.union(Flags::NO_INFS).union(Flags::NO_SIGNED_ZEROS);

/// How many of the first operands are floats of the result's type, any of which makes it a NaN by being one.
pub(super) fn nan_operands(op: Op) -> usize {
    use Op::*;
    match op {
        Fma | FMulAdd => 3,
        FAdd | FSub | FMul | FDiv | FRem => 2,
        FNeg | Ldexp | Canonicalize | Floor | Ceil | FTrunc | RoundEven | Round | Fract => 1,
        FSqrt | Exp | Exp2 | Log | Log2 | Sin | Cos | Rcp | Rsq | HwSqrt | HwExp2 | HwLog2 => 1,
        _ => 0,
    }
}

impl Folder<'_> {
    /// The value of a single-precision constant.
    fn number(&self, value: Value) -> Option<f32> {
        let inst = self.builder.inst(value);
        (inst.op == Op::Const && inst.ty == Type::S32).then(|| f32::from_bits(inst.imm as u32))
    }

    /// A variable that was never written is taken for a NaN, as RADV takes it, which spares all that follows.
    pub(super) fn is_nan(&self, value: Value) -> bool {
        self.builder.inst(value).op == Op::Undef || self.number(value).is_some_and(f32::is_nan)
    }

    fn single(&mut self, number: f32) -> Value {
        self.builder.constant(Type::S32, number.to_bits().into())
    }

    fn float(&mut self, op: Op, args: &mut [Value], flags: Flags) -> Value {
        self.emit(op, self.builder.ty(args[0]), args, 0, flags)
    }

    /// The operands of `value`, if it is an `op` that may be reassociated and whose second operand is a constant.
    fn with_number(&self, value: Value, op: Op) -> Option<(Value, f32)> {
        let [rest, constant] = self.builder.matching(value, op)?;
        self.builder.inst(value).flags.contains(Flags::REASSOCIATE).then_some((rest, self.number(constant)?))
    }

    /// What stands in for an `op` must flush denormals as that would have, if the function insists.
    pub(super) fn flushed_as(&mut self, op: Op, simpler: Value) -> Value {
        let inst = *self.builder.inst(simpler);
        let is_flushed = inst.op.obeys_denormal_mode() || self.number(simpler).is_some_and(|x| !x.is_subnormal());
        if is_flushed || !op.obeys_denormal_mode() || !self.builder.tables.attributes.must_flush {
            return simpler;
        }
        self.float(Op::Canonicalize, &mut [simpler], Flags::empty())
    }

    /// A constant operand of a commutative operation is the second.
    pub(super) fn simpler_float(&mut self, op: Op, args: &[Value], flags: Flags) -> Option<Value> {
        let (a, b) = (args[0], args[args.len() - 1]);
        let (number, reassociates) = (self.number(b), flags.contains(Flags::REASSOCIATE));
        let is_zero = number == Some(0.0) && flags.contains(Flags::NO_SIGNED_ZEROS);
        let negated = |this: &Self, value| this.builder.matching(value, Op::FNeg).map(|[inner]: [Value; 1]| inner);
        Some(match op {
            Op::FNeg if !self.is_nan(a) => negated(self, a)?,
            Op::FAbs => self.float(
                op,
                &mut [negated(self, a).or(self.builder.matching(a, Op::FAbs).map(|[inner]| inner))?],
                flags,
            ),
            Op::FMul if number == Some(1.0) => a,
            Op::FMul if number == Some(-1.0) => self.float(Op::FNeg, &mut [a], flags),
            Op::FMul if is_zero && flags.contains(FINITE) => b,
            Op::FAdd | Op::FSub if is_zero => a,
            Op::MinNum | Op::MaxNum if self.is_nan(a) || self.is_nan(b) => {
                if self.is_nan(a) {
                    b
                } else {
                    a
                }
            }
            _ if self.builder.ty(a) == Type::S32 && args.iter().take(nan_operands(op)).any(|&arg| self.is_nan(arg)) => {
                self.single(f32::NAN)
            }
            Op::FSub if a == b && flags.contains(FINITE) => self.builder.constant(self.builder.ty(a), 0),
            Op::FSub if self.number(a) == Some(0.0) && flags.contains(Flags::NO_SIGNED_ZEROS) => {
                self.float(Op::FNeg, &mut [b], flags)
            }
            Op::FSub if number.is_some() || negated(self, b).is_some() => {
                let addend = self.float(Op::FNeg, &mut [b], flags);
                self.float(Op::FAdd, &mut [a, addend], flags)
            }
            Op::FAdd if let Some(inner) = negated(self, b) => self.float(Op::FSub, &mut [a, inner], flags),
            Op::FAdd if let Some(inner) = negated(self, a) => self.float(Op::FSub, &mut [b, inner], flags),
            Op::FAdd | Op::FMul
                if let (true, Some(second), Some((rest, first))) = (reassociates, number, self.with_number(a, op)) =>
            {
                let both = Some(if op == Op::FAdd { first + second } else { first * second });
                let both = self.single(both.filter(|both| both.is_normal() || (op == Op::FAdd && *both == 0.0))?);
                self.float(op, &mut [rest, both], flags)
            }
            Op::FMul if flags.contains(FINITE) => {
                let masked = |(mask, other)| Some((self.zero_or_one(mask)?, other));
                let ((condition, is_one_if_true), other) = [(a, b), (b, a)].into_iter().find_map(masked)?;
                let zero = self.single(0.0);
                let mut args = if is_one_if_true { [condition, other, zero] } else { [condition, zero, other] };
                self.op(Op::Select, Type::S32, &mut args)
            }
            Op::MinNum | Op::MaxNum if a == b => a,
            Op::MinNum | Op::MaxNum => self.clamp(op, a, b, flags)?,
            _ => self.approximation(op, a, flags)?,
        })
    }

    /// The condition of a choice between 0 and 1, and whether 1 is for true.
    fn zero_or_one(&self, value: Value) -> Option<(Value, bool)> {
        let [condition, a, b] = self.builder.matching(value, Op::Select)?;
        let arms = (self.number(a)?, self.number(b)?);
        (arms == (1.0, 0.0) || arms == (0.0, 1.0)).then_some((condition, arms.0 == 1.0))
    }

    /// A minimum and a maximum with constants are a median of three. Only one order gives a NaN the same result.
    fn clamp(&mut self, op: Op, inner: Value, bound: Value, flags: Flags) -> Option<Value> {
        let outer = self.number(bound)?;
        if let Some([_, low, high]) = self.builder.matching(inner, Op::FMed3) {
            let (low, high) = (self.number(low)?, self.number(high)?);
            return (if op == Op::MinNum { outer >= high.max(low) } else { outer <= low.min(high) }).then_some(inner);
        }
        let [x, first] = self.builder.matching(inner, if op == Op::MinNum { Op::MaxNum } else { Op::MinNum })?;
        let [low, high] = if op == Op::MinNum { [first, bound] } else { [bound, first] };
        let keeps_nans = !self.builder.tables.attributes.float_mode.ieee && op == Op::MinNum;
        let has_no_nans = self.builder.inst(inner).flags.contains(Flags::NO_NANS);
        (self.number(low)? <= self.number(high)? && (keeps_nans || has_no_nans))
            .then(|| self.float(Op::FMed3, &mut [x, low, high], flags))
    }

    /// The functions come from a library of plain arithmetic, so every host folds them alike.
    fn approximation(&mut self, op: Op, x: Value, flags: Flags) -> Option<Value> {
        let Some(number) = self.number(x).filter(|number| !number.is_subnormal()) else {
            let (inner, reassociates) = (self.builder.inst(x).op, flags.contains(Flags::REASSOCIATE));
            if op != Op::Rcp || !reassociates {
                return None;
            }
            let [root] = self.builder.matching(x, inner)?;
            return match inner {
                Op::Rcp => Some(root),
                Op::HwSqrt => Some(self.float(Op::Rsq, &mut [root], flags)),
                Op::Rsq => Some(self.float(Op::HwSqrt, &mut [root], flags)),
                _ => None,
            };
        };
        let result = match op {
            Op::Rcp => 1.0 / number,
            Op::Rsq => 1.0 / number.sqrt(),
            Op::HwSqrt => number.sqrt(),
            Op::HwExp2 => libm::exp2f(number),
            Op::HwLog2 => libm::log2f(number),
            Op::Sin => libm::sinf(number),
            Op::Cos => libm::cosf(number),
            _ => return None,
        };
        (!result.is_nan() && !result.is_subnormal()).then(|| self.single(result))
    }
}
