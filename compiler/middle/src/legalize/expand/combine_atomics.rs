//! Makes one atomic of those that a wave's lanes aim at one address.
//!
//! The lanes combine their operands, the first of them updates memory, and each then works out what it would have read
//! had they gone in order.

use amdc_ir::intrinsics::Call;
use amdc_ir::shader::{Scan, Span};
use amdc_ir::{AddressSpace, AtomicOp, Body, Convention, Flags, Inst, IntPredicate, Op, Type, Value};

use super::Expander;
use crate::legalize::divergence::Divergence;

/// The operation that combines operands, and the one that applies them to what memory held.
pub fn operations(op: AtomicOp) -> Option<(Op, Op)> {
    let same = |op| Some((op, op));
    match op {
        AtomicOp::Sub => Some((Op::Add, Op::Sub)),
        AtomicOp::Add => same(Op::Add),
        AtomicOp::And => same(Op::And),
        AtomicOp::Or => same(Op::Or),
        AtomicOp::Xor => same(Op::Xor),
        AtomicOp::SMax => same(Op::SMax),
        AtomicOp::SMin => same(Op::SMin),
        AtomicOp::UMax => same(Op::UMax),
        AtomicOp::UMin => same(Op::UMin),
        AtomicOp::FAdd => same(Op::FAdd),
        _ => None,
    }
}

/// What an instruction does to memory, if it is an atomic that the program lets lanes share.
fn atomic_op(inst: &Inst) -> Option<AtomicOp> {
    use AddressSpace::{BufferFat, Global, Local};
    use amdc_isa::op;
    Some(match inst.op {
        Op::AtomicRmw if matches!(inst.access().space, Global | Local | BufferFat) => inst.access().atomic_op,
        Op::BufferWrite => match Call::from_imm(inst.imm).opcode {
            op::BUFFER_ATOMIC_ADD_U32 => AtomicOp::Add,
            op::BUFFER_ATOMIC_SUB_U32 => AtomicOp::Sub,
            op::BUFFER_ATOMIC_AND_B32 => AtomicOp::And,
            op::BUFFER_ATOMIC_OR_B32 => AtomicOp::Or,
            op::BUFFER_ATOMIC_XOR_B32 => AtomicOp::Xor,
            op::BUFFER_ATOMIC_MAX_I32 => AtomicOp::SMax,
            op::BUFFER_ATOMIC_MIN_I32 => AtomicOp::SMin,
            op::BUFFER_ATOMIC_MAX_U32 => AtomicOp::UMax,
            op::BUFFER_ATOMIC_MIN_U32 => AtomicOp::UMin,
            _ => return None,
        },
        _ => return None,
    })
}

/// Where an atomic has its operand. The other arguments make its address.
pub fn operand_position(inst: &Inst) -> usize {
    (inst.op == Op::AtomicRmw).into()
}

/// A pixel shader's first lane may be a helper, and a callee has few registers for whole-wave code.
#[inline]
pub fn is_combinable(body: &Body, divergence: &Divergence, value: Value) -> bool {
    const VOLATILE_POLICY: u64 = 1 << 31;
    let (inst, args) = (body.inst(value), body.args(value));
    let Some(op) = atomic_op(inst) else { return false };
    let convention = body.tables.signature.convention;
    let is_alone = body.tables.attributes.required_workgroup_size == Some([1; 3]);
    let policy = if inst.op == Op::BufferWrite { args.last().and_then(|&last| body.constant(last)) } else { Some(0) };
    let mut address = args.iter().enumerate().filter(|&(position, _)| position != operand_position(inst));
    args.get(operand_position(inst)).is_some_and(|&operand| body.ty(operand) == inst.ty)
        && policy.is_some_and(|policy| policy & VOLATILE_POLICY == 0)
        && convention.is_entry()
        && (convention != Convention::Pixel
            || !(body.tables.attributes.is_vulkan || super::wave::has_helper_lanes(body)))
        && (inst.ty == Type::S32 || inst.ty == Type::S64)
        && operations(op).is_some()
        && !inst.flags.contains(Flags::VOLATILE)
        && !is_alone
        && !body.tables.attributes.keeps_atomics
        && address.all(|(_, &part)| divergence.is_uniform_at(part, divergence.home(value)))
}

impl Expander<'_> {
    pub(super) fn combined_atomic(&mut self, inst: &Inst, args: &mut [Value], is_uniform: bool) -> Value {
        let (combine, apply) = atomic_op(inst).and_then(operations).expect("the atomic is combinable");
        let operand = args[operand_position(inst)];
        let (ty, all, zero) = (inst.ty, self.out.constant(Type::S1, 1), self.int(0));
        let active = self.out.op(Op::Ballot, Type::S64, &[all]);
        let high = self.with_constant(Op::LShr, active, 32);
        let [low, high] = [active, high].map(|half| self.resize(half, Type::S32));
        let mut rank = self.binary(Op::MbcntLo, low, zero);
        if self.traits.wave.lanes() == 64 {
            rank = self.binary(Op::MbcntHi, high, rank);
        }
        let is_first = self.compare_with(IntPredicate::Eq, rank, 0);
        let [total, before] = if is_uniform && combine != Op::FAdd {
            let count = self.out.op(Op::Ctpop, Type::S64, &[active]);
            [count, rank].map(|times| self.repeated(combine, operand, times))
        } else if !self.body.tables.attributes.is_vulkan {
            // A loop over the lanes is slower than a scan, but every target has it, and it costs no occupancy.
            self.fold_lanes(combine, operand)
        } else {
            [Span::Cluster(64), Span::Exclusive].map(|span| self.scan(Scan { op: combine, span }, operand))
        };
        let unknown = self.out.undef(ty);
        args[operand_position(inst)] = total;
        let old = self.when(is_first, unknown, |this| this.out.push(inst.op, ty, args, inst.imm, inst.flags));
        let old = self.out.op(Op::ReadFirstLane, ty, &[old]);
        let later = self.binary(apply, old, before);
        if matches!(combine, Op::Add | Op::Xor) { later } else { self.select(is_first, old, later) }
    }

    /// What one operand amounts to when it is applied one or more times; for a sum or a parity, also none.
    fn repeated(&mut self, op: Op, operand: Value, times: Value) -> Value {
        let times = self.resize(times, self.out.ty(operand));
        let times = match op {
            Op::Add => times,
            Op::Xor => self.with_constant(Op::And, times, 1),
            _ => return operand,
        };
        self.binary(Op::Mul, operand, times)
    }
}
