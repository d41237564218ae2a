//! Real instructions in their final order, in blocks that end at their branches.

use amdc_isa::{Encoding, Flags, Inst, Isa, Opcode, Operand, op};
use amdc_machine::pseudo;
use smallvec::SmallVec;

pub struct Program {
    pub isa: Isa,
    /// A branch's immediate is the number of its target. A block without a last word of its own falls into the next.
    pub blocks: Vec<Vec<Inst>>,
}

pub fn is_branch(inst: &Inst) -> bool {
    !pseudo::is_pseudo(inst.op) && inst.op.info().is_branch()
}

pub fn plain(op: Opcode, imm: i32) -> Inst {
    Inst::blank(op, Encoding::Plain).with_imm(imm)
}

pub fn scalar(op: Opcode, def: Operand, srcs: &[Operand]) -> Inst {
    let mut inst = plain(op, 0);
    inst.defs[0] = def;
    inst.srcs[..srcs.len()].copy_from_slice(srcs);
    inst
}

impl Program {
    pub fn successors(&self, block: usize) -> SmallVec<[usize; 2]> {
        let insts = &self.blocks[block];
        let mut targets = SmallVec::new();
        for branch in insts.iter().rev().take_while(|inst| is_branch(inst)) {
            targets.push(branch.mods.imm as usize);
        }
        let ends = |inst: &Inst| {
            inst.op == op::S_BRANCH || (!pseudo::is_pseudo(inst.op) && inst.op.info().is(Flags::NO_FALLTHROUGH))
        };
        if !insts.last().is_some_and(ends) && block + 1 < self.blocks.len() {
            targets.push(block + 1);
        }
        targets
    }

    pub fn predecessors(&self) -> Vec<SmallVec<[u32; 2]>> {
        let mut predecessors = vec![SmallVec::new(); self.blocks.len()];
        for block in 0..self.blocks.len() {
            for target in self.successors(block) {
                predecessors[target].push(block as u32);
            }
        }
        predecessors
    }
}

/// Puts each instruction before the one at its index. The indices ascend.
pub fn insert_all(block: &mut Vec<Inst>, additions: &[(usize, Inst)]) {
    let Some(&(_, filler)) = additions.first() else { return };
    let mut end = block.len();
    block.resize(end + additions.len(), filler);
    for (earlier, &(index, inst)) in additions.iter().enumerate().rev() {
        block.copy_within(index..end, index + earlier + 1);
        block[index + earlier] = inst;
        end = index;
    }
}
