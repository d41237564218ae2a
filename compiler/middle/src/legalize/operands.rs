//! Checks the operands of target intrinsics, which front ends pass on as they find them.

use amdc_ir::intrinsics::Call;
use amdc_ir::{AddressSpace, Body, Diagnostic, Op, Type, Value};

#[derive(Clone, Copy)]
enum Shape {
    Nothing,
    Boolean,
    /// Of 32 bits.
    Word,
    /// An integer or a pointer of 64 bits.
    Pair,
    WordOrPair,
    HalfOrWord,
    GlobalOrBufferPointer,
    Constant,
    /// The one float type of the call.
    Float,
    /// The same, but not half.
    WideFloat,
    /// The one type of the call, whatever it is.
    Same,
    Any,
}

/// Of the result, and then of the operands.
#[inline]
fn shape(op: Op) -> Option<&'static [Shape]> {
    use Op::*;
    use Shape::*;
    Some(match op {
        WorkgroupId | WorkItemId | WaveId | KernelId | WaveSize | GroupStaticSize => &[Word],
        DispatchPtr | DispatchId | QueuePtr | KernargPtr | ImplicitArgPtr => &[Pair],
        MbcntLo | MbcntHi | MulHiU24 | MulHiI24 | DsPermute | DsBpermute | Shuffle => &[Word, Word, Word],
        MulU24 | MulI24 => &[WordOrPair, Word, Word],
        InverseBallot => &[Boolean, WordOrPair],
        Ballot => &[WordOrPair, Boolean],
        UBfe | SBfe | Perm => &[Word, Word, Word, Word],
        FindSignBit => &[Word, Word],
        MulLegacy => &[Word, Word, Word],
        Rcp | Rsq | HwSqrt | HwExp2 | HwLog2 | HwSin | HwCos | Fract | HwFrexpMant => &[Float, Float],
        HwFrexpExp => &[HalfOrWord, Float],
        FMed3 | FMad | DivFixup => &[Float, Float, Float, Float],
        Class => &[Boolean, Float, Word],
        DivScale => &[WideFloat, WideFloat, WideFloat, Constant],
        DivFmas => &[WideFloat, WideFloat, WideFloat, WideFloat, Boolean],
        TrigPreop => &[Pair, Pair, Word],
        IsShared | IsPrivate => &[Boolean, Pair],
        StrictWwm | StrictWqm | Wqm | SoftWqm | ReadFirstLane | Permlane64 | WholeArgument => &[Same, Same],
        ReadLane => &[Same, Same, Word],
        WriteLane => &[Same, Same, Word, Same],
        SetInactive => &[Same, Same, Same],
        UpdateDpp => &[Same, Same, Same, Constant, Constant, Constant, Constant],
        MovDpp => &[Same, Same, Constant, Constant, Constant, Constant],
        MovDpp8 => &[Same, Same, Constant],
        Permlane16 | PermlaneX16 => &[Same, Same, Same, Word, Word, Constant, Constant],
        DsSwizzle => &[Word, Word, Constant],
        Barrier | WaveBarrier | AsyncMark => &[Nothing],
        ImplicitBufferPtr | ReadCycleCounter | ReadSteadyCounter | GetFloatEnvironment => &[Pair],
        SetFloatEnvironment => &[Nothing, Pair],
        GetFloatMode => &[Word],
        ReturnAddress => &[Pair, Constant],
        RsqClamp => &[Float, Float],
        MakeBufferResource => &[Any, Pair, HalfOrWord, Any, Word],
        BallotInts | BallotFloats => &[Any, Same, Same, Constant],
        WaveReduce => &[Same, Same, Constant],
        QuadVote => &[Boolean, Boolean],
        LiveMask => &[Boolean],
        Kill | Demote => &[Nothing, Boolean],
        InitExec | AsyncWait | ScheduleBarrier | ScheduleHint => &[Nothing, Constant],
        InitExecFromInput => &[Nothing, Word, Constant],
        ScheduleGroup => &[Nothing, Constant, Constant, Constant],
        Export => &[Nothing, Constant, Constant, Word, Word, Word, Word, Constant, Constant],
        ExportCompressed => &[Nothing, Constant, Constant, Same, Same, Constant, Constant],
        ExportRow => &[Nothing, Constant, Constant, Word, Word, Word, Word, Constant, Word],
        LoadToLds => &[Nothing, GlobalOrBufferPointer, Any, Constant, Constant, Constant],
        OrderedAdd | OrderedSwap => &[Word, Any, Word, Constant, Constant, Constant, Constant, Constant, Constant],
        _ => return None,
    })
}

/// Whether the operation is a target intrinsic whose operands are checked here.
pub fn is_checked(op: Op) -> bool {
    shape(op).is_some()
}

/// Descriptors and offsets may be compared between lanes a dword at a time, before selection checks them in full.
fn has_ragged_address(body: &Body, value: Value) -> bool {
    let inst = body.inst(value);
    let data = match inst.op {
        Op::ScalarBufferLoad => 0,
        Op::BufferRead | Op::BufferWrite | Op::ImageRead | Op::ImageWrite => Call::from_imm(inst.imm).data_operands(),
        _ => return false,
    };
    let is_image = matches!(inst.op, Op::ImageRead | Op::ImageWrite);
    let mut types = body.args(value).iter().skip(data).map(|&arg| body.ty(arg));
    !types.all(|ty| ty.bits().is_multiple_of(32) || (is_image && ty.bits() < 128))
}

pub fn check(body: &Body) -> Result<(), Diagnostic> {
    for (value, inst) in body.values().zip(body.insts()) {
        if has_ragged_address(body, value) {
            return Err(
                Diagnostic::invalid("a buffer's or an image's address has the wrong type").at(body.origin(value))
            );
        }
        let Some(shape) = shape(inst.op) else { continue };
        let all = || std::iter::once(value).chain(body.args(value).iter().copied());
        let mut overloaded = None;
        let fits = |(&shape, operand): (&Shape, Value)| {
            let ty = body.ty(operand);
            let is_scalar_of = |widths: &[u32]| !ty.is_vector() && widths.contains(&ty.bits());
            match shape {
                Shape::Nothing => ty.is_void(),
                Shape::Any => !ty.is_void(),
                Shape::Boolean => ty == Type::S1,
                Shape::Word => ty == Type::S32,
                Shape::Pair => is_scalar_of(&[64]),
                Shape::WordOrPair => is_scalar_of(&[32, 64]),
                Shape::HalfOrWord => is_scalar_of(&[16, 32]),
                Shape::GlobalOrBufferPointer => is_scalar_of(&[64]) || ty == Type::pointer(AddressSpace::BufferFat),
                Shape::Constant => body.constant(operand).is_some(),
                Shape::Float => is_scalar_of(&[16, 32, 64]) && *overloaded.get_or_insert(ty) == ty,
                Shape::WideFloat => is_scalar_of(&[32, 64]) && *overloaded.get_or_insert(ty) == ty,
                Shape::Same => !ty.is_void() && *overloaded.get_or_insert(ty) == ty,
            }
        };
        if shape.len() != all().count() || !shape.iter().zip(all()).all(fits) {
            let message =
                format!("`llvm.{}` is called with operands or a result that it does not have", inst.op.name());
            return Err(Diagnostic::invalid(message).at(body.origin(value)));
        }
    }
    Ok(())
}
