//! Checks the operands of target intrinsics, which front ends pass on as they find them.

use amdc_ir::intrinsics::Call;
use amdc_ir::{Body, Diagnostic, Op, Type, Value};

/// The result and then the operands, a letter each.
///
/// `v` none, `b` `s1`, `i` `s32`, `l` `s64` or a 64-bit pointer, `m` `s32` or `s64`, `n` any integer register,
/// `k` a constant, `f` the float type of the call, `d` the same but not half, `t` the type of the call, whatever it
/// is, `x` anything.
fn shape(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        WorkgroupId | WorkItemId | WaveSize | GroupStaticSize => "i",
        DispatchPtr | DispatchId | QueuePtr | KernargPtr | ImplicitArgPtr => "l",
        MbcntLo | MbcntHi | MulHiU24 | MulHiI24 | DsPermute | DsBpermute => "iii",
        MulU24 | MulI24 => "mii",
        InverseBallot => "bm",
        Ballot => "mb",
        UBfe | SBfe | Perm => "iiii",
        FindSignBit => "ii",
        MulLegacy => "iii",
        Rcp | Rsq | HwSqrt | HwExp2 | HwLog2 | HwSin | HwCos | Fract | HwFrexpMant => "ff",
        HwFrexpExp => "nf",
        FMed3 | FMad | DivFixup => "ffff",
        Class => "bfi",
        DivScale => "dddk",
        DivFmas => "ddddb",
        TrigPreop => "lli",
        IsShared | IsPrivate => "bl",
        StrictWwm | StrictWqm | Wqm | SoftWqm | ReadFirstLane | Permlane64 => "tt",
        ReadLane => "tti",
        WriteLane => "ttit",
        SetInactive => "ttt",
        UpdateDpp => "tttkkkk",
        MovDpp => "ttkkkk",
        MovDpp8 => "ttk",
        Permlane16 | PermlaneX16 => "tttiikk",
        DsSwizzle => "iik",
        Barrier | WaveBarrier => "v",
        ImplicitBufferPtr | ReadCycleCounter => "l",
        GetFloatMode => "i",
        ReturnAddress => "lk",
        RsqClamp => "ff",
        MakeBufferResource => "xlnxi",
        BallotInts | BallotFloats => "mttk",
        WaveReduce => "ttk",
        QuadVote => "bb",
        LiveMask => "b",
        Kill | Demote => "vb",
        InitExec | ScheduleBarrier | ScheduleHint => "vk",
        InitExecFromInput => "vik",
        ScheduleGroup => "vkkk",
        Export => "vkkiiiikk",
        ExportCompressed => "vkkttkk",
        ExportRow => "vkkiiiiki",
        GlobalLoadToLds => "vlxkkk",
        OrderedAdd | OrderedSwap => "ixikkkkkk",
        _ => return None,
    })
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
        let fits = |(letter, operand)| {
            let ty = body.ty(operand);
            let is_scalar_of = |widths: &[u32]| !ty.is_vector() && widths.contains(&ty.bits());
            match letter {
                b'v' => ty.is_void(),
                b'x' => !ty.is_void(),
                b'b' => ty == Type::S1,
                b'i' => ty == Type::S32,
                b'l' => is_scalar_of(&[64]),
                b'm' => is_scalar_of(&[32, 64]),
                b'n' => is_scalar_of(&[16, 32]),
                b'k' => body.constant(operand).is_some(),
                b'f' => is_scalar_of(&[16, 32, 64]) && *overloaded.get_or_insert(ty) == ty,
                b'd' => is_scalar_of(&[32, 64]) && *overloaded.get_or_insert(ty) == ty,
                _ => !ty.is_void() && *overloaded.get_or_insert(ty) == ty,
            }
        };
        if shape.len() != all().count() || !shape.bytes().zip(all()).all(fits) {
            let message =
                format!("`llvm.{}` is called with operands or a result that it does not have", inst.op.name());
            return Err(Diagnostic::invalid(message).at(body.origin(value)));
        }
    }
    Ok(())
}
