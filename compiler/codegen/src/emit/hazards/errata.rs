//! Faults of single processors that no distance cures: each needs a fixed sequence round one instruction.

use amdc_isa::{Facts, Flags, Generation, Inst, InstructionSet, Mod, Operand as Register, Registers, Unit, op};

use super::View;
use crate::emit::program::{Program, insert_all, plain, scalar};

const RELEASE_VGPRS: i32 = 3;
const NORMAL_PRIORITY: i32 = 2;

/// On gfx90a a 64-bit shift misreads an amount in the wave's last VGPR, so another pair stands in for that one's.
/// Runs before the waits are inserted, since it touches more registers.
pub fn move_shift_amounts(program: &mut Program) {
    let isa = program.isa;
    let is_suspect = |inst: &Inst| {
        matches!(inst.op, op::V_LSHLREV_B64 | op::V_LSHRREV_B64 | op::V_ASHRREV_I64)
            && inst.srcs[0].is_vgpr()
            && inst.srcs[0].index() % 8 == 7
    };
    if isa.set != InstructionSet::Gfx90a || !program.blocks.iter().flatten().any(is_suspect) {
        return;
    }
    let mut end = 0;
    for (inst, facts) in program.blocks.iter().flatten().filter_map(|inst| Some((inst, isa.facts(inst.op)?))) {
        let mut note = |run: Registers| {
            end = end.max(if run.first.is_vgpr() { run.first.index() + u16::from(run.dwords) } else { 0 });
        };
        inst.for_each_def(isa, facts, &mut note);
        inst.for_each_src(isa, facts, &mut note);
    }
    let pair_of = |register: Register| register.is_vgpr().then(|| register.index() & !1);
    for block in &mut program.blocks {
        let mut swaps = Vec::new();
        for (index, shift) in block.iter_mut().enumerate() {
            if !is_suspect(shift) || shift.srcs[0].index() + 1 != end {
                continue;
            }
            let (last, taken) = (end - 2, [shift.defs[0], shift.srcs[1]].map(pair_of));
            let spare = [0, 2].into_iter().find(|pair| !taken.contains(&Some(*pair))).unwrap_or(4);
            for register in shift.defs.iter_mut().chain(&mut shift.srcs).filter(|at| pair_of(**at) == Some(last)) {
                *register = Register::vgpr(register.index() - last + spare);
            }
            let swap =
                |half| Inst::new(isa, op::V_SWAP_B32, &[Register::vgpr(spare + half)], &[Register::vgpr(last + half)]);
            swaps.extend([(index, swap(0)), (index, swap(1)), (index + 1, swap(0)), (index + 1, swap(1))]);
        }
        insert_all(block, &swaps);
    }
}

/// gfx940 and gfx941 need `sc0` and `sc1` on every store that leaves the compute unit, spills too.
pub fn write_stores_through(program: &mut Program) {
    let isa = program.isa;
    let is_store = |facts: Facts| {
        facts.is(Flags::STORE) && !facts.is(Flags::ATOMIC) && !matches!(facts.unit(), Unit::Ds | Unit::Smem)
    };
    let stores = program.blocks.iter_mut().flatten().filter(|inst| isa.facts(inst.op).is_some_and(is_store));
    stores.for_each(|store| store.mods.flags |= Mod::GLC | Mod::SCC);
}

/// Before GFX11, interpolation of halves needs their rounding to be towards zero.
pub fn round_interpolation(program: &mut Program) {
    const HALF_ROUNDING: i32 = 1 | 2 << 6 | 1 << 11;
    let isa = program.isa;
    let needs_it = |inst: &Inst| {
        matches!(
            inst.op,
            op::V_INTERP_P1LL_F16 | op::V_INTERP_P1LV_F16 | op::V_INTERP_P2_F16 | op::V_INTERP_P2_LEGACY_F16
        )
    };
    let set = |rounding| {
        let mut inst = Inst::new(isa, op::S_SETREG_IMM32_B32, &[], &[]).with_imm(HALF_ROUNDING);
        (inst.srcs[0], inst.literal) = (Register::LITERAL, rounding);
        inst
    };
    for block in program.blocks.iter_mut().filter(|block| block.iter().any(needs_it)) {
        let is_inside = |index: usize| block.get(index).is_some_and(needs_it);
        let edges = (0..=block.len()).filter(|index| is_inside(*index) != is_inside(index.wrapping_sub(1)));
        let changes: Vec<_> = edges.map(|index| (index, set(if is_inside(index) { 3 } else { 0 }))).collect();
        insert_all(block, &changes);
    }
}

/// Runs last, since nothing may come between these instructions.
pub fn pad_exports_and_messages(program: &mut Program, is_entry: bool) {
    let isa = program.isa;
    if isa.generation() < Generation::Gfx11 {
        return;
    }
    let is_export =
        |inst: &Inst| isa.set == InstructionSet::Gfx1150 && View::new(isa, inst).facts.unit() == Unit::Export;
    let (nop, raise) = (plain(op::S_NOP, 0), plain(op::S_SETPRIO, NORMAL_PRIORITY));
    let mut exports = false;
    for block in &mut program.blocks {
        let mut additions = Vec::new();
        for (index, inst) in block.iter().enumerate() {
            let next = block.get(index + 1);
            if inst.op == op::S_SENDMSG && inst.mods.imm == RELEASE_VGPRS {
                additions.push((index, nop));
            } else if is_export(inst) && !next.is_some_and(is_export) {
                // On GFX11.5 a wave must yield to the others while its exports drain.
                let (lower, drain) =
                    (plain(op::S_SETPRIO, 0), scalar(op::S_WAITCNT_EXPCNT, Register::NONE, &[Register::NULL]));
                let ends = next.is_some_and(|next| next.op == op::S_ENDPGM);
                let sequence = if ends { &[lower, nop, nop][..] } else { &[lower, drain, nop, nop, raise] };
                additions.extend(sequence.iter().map(|inst| (index + 1, *inst)));
                exports = true;
            }
        }
        insert_all(block, &additions);
    }
    if exports && is_entry {
        program.blocks[0].insert(0, raise);
    }
}
