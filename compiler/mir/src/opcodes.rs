//! The generic opcodes that are one operation of the IR, in both directions.

use amdc_ir::{AtomicOp, Flags, Op, Ordering, Scope};

/// How an opcode's operands relate to its result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// This many operands of the result's type.
    Integer(usize),
    Float(usize),
    /// The last operand, an amount, has a width of its own.
    Shift(usize),
    /// One operand with as many lanes, and elements that are narrower, wider, or either.
    Widen,
    Narrow,
    Convert,
}

#[rustfmt::skip]
pub const OPCODES: &[(&str, Op, Shape)] = {
    use Op::*;
    use Shape::*;
    &[
        ("G_ADD", Add, Integer(2)), ("G_SUB", Sub, Integer(2)), ("G_MUL", Mul, Integer(2)),
        ("G_UMULH", UMulHi, Integer(2)), ("G_SMULH", SMulHi, Integer(2)),
        ("G_UDIV", UDiv, Integer(2)), ("G_SDIV", SDiv, Integer(2)), ("G_UREM", URem, Integer(2)), ("G_SREM", SRem, Integer(2)),
        ("G_AND", And, Integer(2)), ("G_OR", Or, Integer(2)), ("G_XOR", Xor, Integer(2)),
        ("G_SMIN", SMin, Integer(2)), ("G_SMAX", SMax, Integer(2)), ("G_UMIN", UMin, Integer(2)), ("G_UMAX", UMax, Integer(2)),
        ("G_UADDSAT", UAddSat, Integer(2)), ("G_SADDSAT", SAddSat, Integer(2)),
        ("G_USUBSAT", USubSat, Integer(2)), ("G_SSUBSAT", SSubSat, Integer(2)),
        ("G_ABS", Abs, Integer(1)), ("G_BSWAP", BSwap, Integer(1)), ("G_BITREVERSE", BitReverse, Integer(1)),
        ("G_SHL", Shl, Shift(2)), ("G_LSHR", LShr, Shift(2)), ("G_ASHR", AShr, Shift(2)),
        ("G_USHLSAT", UShlSat, Shift(2)), ("G_SSHLSAT", SShlSat, Shift(2)),
        ("G_FSHL", FShl, Integer(3)), ("G_FSHR", FShr, Integer(3)),
        ("G_FADD", FAdd, Float(2)), ("G_FSUB", FSub, Float(2)), ("G_FMUL", FMul, Float(2)), ("G_FDIV", FDiv, Float(2)),
        ("G_FREM", FRem, Float(2)), ("G_FMA", Fma, Float(3)), ("G_FPOW", Pow, Float(2)), ("G_FCOPYSIGN", CopySign, Float(2)),
        ("G_FNEG", FNeg, Float(1)), ("G_FABS", FAbs, Float(1)), ("G_FSQRT", FSqrt, Float(1)),
        ("G_FCANONICALIZE", Canonicalize, Float(1)),
        ("G_FMINNUM", MinNum, Float(2)), ("G_FMAXNUM", MaxNum, Float(2)),
        ("G_FMINNUM_IEEE", MinNum, Float(2)), ("G_FMAXNUM_IEEE", MaxNum, Float(2)),
        ("G_FMINIMUM", Minimum, Float(2)), ("G_FMAXIMUM", Maximum, Float(2)),
        ("G_FMINIMUMNUM", MinimumNum, Float(2)), ("G_FMAXIMUMNUM", MaximumNum, Float(2)),
        ("G_FFLOOR", Floor, Float(1)), ("G_FCEIL", Ceil, Float(1)), ("G_INTRINSIC_TRUNC", FTrunc, Float(1)),
        ("G_INTRINSIC_ROUNDEVEN", RoundEven, Float(1)), ("G_FRINT", RoundEven, Float(1)), ("G_FNEARBYINT", RoundEven, Float(1)),
        ("G_INTRINSIC_ROUND", Round, Float(1)), ("G_FSIN", Sin, Float(1)), ("G_FCOS", Cos, Float(1)),
        ("G_FEXP", Exp, Float(1)), ("G_FEXP2", Exp2, Float(1)), ("G_FEXP10", Exp10, Float(1)),
        ("G_FLOG", Log, Float(1)), ("G_FLOG2", Log2, Float(1)), ("G_FLOG10", Log10, Float(1)),
        ("G_ZEXT", ZExt, Widen), ("G_SEXT", SExt, Widen), ("G_ANYEXT", AnyExt, Widen), ("G_TRUNC", Trunc, Narrow),
        ("G_FPEXT", FpExt, Widen), ("G_FPTRUNC", FpTrunc, Narrow),
        ("G_FPTOSI", FpToSi, Convert), ("G_FPTOUI", FpToUi, Convert), ("G_SITOFP", SiToFp, Convert), ("G_UITOFP", UiToFp, Convert),
        ("G_FPTOSI_SAT", FpToSiSat, Convert), ("G_FPTOUI_SAT", FpToUiSat, Convert),
    ]
};

#[rustfmt::skip]
pub const ATOMICS: &[(&str, AtomicOp)] = {
    use AtomicOp::*;
    &[
        ("XCHG", Swap), ("ADD", Add), ("SUB", Sub), ("AND", And), ("NAND", Nand), ("OR", Or), ("XOR", Xor),
        ("MAX", SMax), ("MIN", SMin), ("UMAX", UMax), ("UMIN", UMin), ("UINC_WRAP", IncWrap), ("UDEC_WRAP", DecWrap),
        ("USUB_COND", SubIfNoBorrow), ("USUB_SAT", SubSaturating), ("FADD", FAdd), ("FSUB", FSub), ("FMAX", FMax),
        ("FMIN", FMin), ("FMAXIMUM", FMaximum), ("FMINIMUM", FMinimum),
    ]
};

#[rustfmt::skip]
pub const ORDERINGS: &[(&str, Ordering)] = &[
    ("unordered", Ordering::Unordered), ("monotonic", Ordering::Monotonic), ("acquire", Ordering::Acquire),
    ("release", Ordering::Release), ("acq_rel", Ordering::AcquireRelease), ("seq_cst", Ordering::SeqCst),
];

pub const SCOPES: &[(&str, Scope)] = &[
    ("singlethread", Scope::SingleThread),
    ("wavefront", Scope::Wavefront),
    ("workgroup", Scope::Workgroup),
    ("agent", Scope::Agent),
];

pub const MEMORY_FLAGS: &[(&str, Flags)] =
    &[("volatile", Flags::VOLATILE), ("non-temporal", Flags::NONTEMPORAL), ("invariant", Flags::INVARIANT)];

#[rustfmt::skip]
pub const FLOAT_FLAGS: &[(&str, Flags)] = &[
    ("nnan", Flags::NO_NANS), ("ninf", Flags::NO_INFS), ("nsz", Flags::NO_SIGNED_ZEROS), ("arcp", Flags::RECIPROCAL),
    ("contract", Flags::CONTRACT), ("afn", Flags::APPROXIMATE), ("reassoc", Flags::REASSOCIATE),
];

pub fn named<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(known, _)| *known == name).map(|(_, value)| *value)
}

pub fn name_of<T: PartialEq>(table: &[(&'static str, T)], value: T) -> Option<&'static str> {
    table.iter().find(|(_, known)| *known == value).map(|(name, _)| *name)
}
