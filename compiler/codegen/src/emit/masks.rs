//! Removes the handling of `exec` that turns out to do nothing, once copies are known.

use amdc_isa::{Flags, Inst, Operand as Register, Unit, op};
use amdc_machine::pseudo;

use super::program::{Program, is_branch};
use crate::operands::MaskOp;

/// Running this many instructions without lanes costs about what a branch over them does.
const LONGEST_UNSKIPPED: usize = 8;

pub fn simplify(program: &mut Program, is_entry: bool) {
    for block in (0..program.blocks.len()).rev() {
        drop_needless_branch(program, block);
    }
    drop_dead_exec_writes(program, is_entry);
    for block in (0..program.blocks.len()).rev() {
        drop_needless_branch(program, block);
    }
}

fn drop_needless_branch(program: &mut Program, block: usize) {
    let Some(branch) = program.blocks[block].last().filter(|inst| is_branch(inst) && inst.mods.imm as usize > block)
    else {
        return;
    };
    let skipped = &program.blocks[block + 1..branch.mods.imm as usize];
    let most = if branch.op == op::S_CBRANCH_EXECZ { LONGEST_UNSKIPPED } else { 0 };
    let mut insts = skipped.iter().flatten();
    if skipped.len() <= 8
        && insts.by_ref().take(most).all(|inst| is_harmless_without_lanes(program, inst))
        && insts.next().is_none()
    {
        program.blocks[block].pop();
    }
}

/// A scalar value from no lane is garbage, and must not become an address; a wait would stall for other lanes' loads.
fn is_harmless_without_lanes(program: &Program, inst: &Inst) -> bool {
    let Some(facts) = program.isa.facts(inst.op) else { return false };
    match facts.unit() {
        Unit::Valu => !matches!(inst.op, op::V_READFIRSTLANE_B32 | op::V_READLANE_B32 | op::V_WRITELANE_B32),
        Unit::Salu => {
            inst.defs[0].is_sgpr() && !facts.is(Flags::CALL | Flags::WRITES_EXEC) || inst.defs[0] == Register::VCC
        }
        _ => false,
    }
}

fn drop_dead_exec_writes(program: &mut Program, is_entry: bool) {
    let (isa, mut is_live_at) = (program.isa, vec![true; program.blocks.len()]);
    let overwriting = [MaskOp::MOV, MaskOp::AND, MaskOp::AND_NOT].map(|op| op.of(isa.wave));
    for block in (0..program.blocks.len()).rev() {
        let successors = program.successors(block);
        let ends_wave = is_entry && program.blocks[block].last().is_some_and(|inst| inst.op == op::S_ENDPGM);
        let mut is_live =
            if successors.is_empty() { !ends_wave } else { successors.iter().any(|&target| is_live_at[target]) };
        let insts = &mut program.blocks[block];
        for index in (0..insts.len()).rev() {
            let inst = &insts[index];
            let reads = match isa.facts(inst.op) {
                Some(facts) if facts.unit() == Unit::Salu => {
                    let names = inst.srcs[..2].iter().any(|&src| src == Register::EXEC || src == Register::EXEC_HI);
                    names
                        || facts.is(Flags::READS_EXEC | Flags::WRITES_EXEC | Flags::CALL)
                        || matches!(inst.op, op::S_CBRANCH_EXECZ | op::S_CBRANCH_EXECNZ)
                }
                _ => inst.op != pseudo::WAIT,
            };
            // No instruction that reads SCC comes after a write of `exec` and before the next write of SCC.
            if inst.defs[0] == Register::EXEC && overwriting.contains(&inst.op) {
                if !is_live {
                    insts.remove(index);
                    continue;
                }
                is_live = false;
            }
            is_live |= reads;
        }
        is_live_at[block] = is_live;
    }
}
