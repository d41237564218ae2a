//! Leaves SSA: adds the copies on each edge that turn the state at one block's end into the state at the next one's
//! start.
//!
//! ```text
//! at the end:    a in v0, b in v1, c spilled
//! at the start:  a in v0, c in v1, and in v2 a phi of b      gives   v1, v2 = edge_copy slot(c), v1
//! ```
//!
//! No edge is split. `emit` runs an `EDGE_COPY` inside the branch, under that edge's lanes. Where the copies harm
//! nothing that the other edge needs, they go before the branch instead, which is cheaper.

use amdc_ir::Block;
use amdc_machine::{Edge, Inst, Kind, Operand, pseudo};

use super::assign::{Assigner, Insertion, Phase};
use super::flow::phi_edges;
use super::set::RegisterSet;
use super::slots::is_slot;

#[derive(Default)]
struct Copies {
    defs: Vec<Operand>,
    srcs: Vec<Operand>,
}

fn registers(operands: &[Operand], kind: Kind) -> RegisterSet {
    operands.iter().filter(|operand| operand.kind == kind).map(|operand| operand.register.index().into()).collect()
}

impl Assigner<'_> {
    pub fn connect_blocks(&mut self) {
        let mut copies = <[Copies; 2]>::default();
        for block in 0..self.function.blocks.len() {
            amdc_interrupt::poll();
            let targets = self.function.blocks[block].edges(self.graph());
            for (target, copies) in targets.into_iter().zip(&mut copies) {
                copies.defs.clear();
                copies.srcs.clear();
                if target != Block::NONE {
                    self.find_copies(block, target.index(), copies);
                }
            }
            // The second edge is the one that would otherwise need a block or an `exec` mask of its own.
            let hoisted = [1, 0]
                .into_iter()
                .find(|&edge| self.can_hoist(block, &copies[edge], &copies[1 - edge], targets[1 - edge]));
            for (edge, copies) in copies.iter().enumerate().filter(|(_, copies)| !copies.defs.is_empty()) {
                let (op, phase) = if hoisted == Some(edge) {
                    (pseudo::COPY, Phase::Hoisted)
                } else {
                    (pseudo::EDGE_COPY, Phase::OnEdge)
                };
                let mut inst = Inst::from_dwords(op, &mut self.function.operands, &copies.defs, &copies.srcs);
                if op == pseudo::EDGE_COPY {
                    inst.imm(Edge { graph: self.graph(), position: edge }.number());
                }
                self.insertions.push(Insertion { before: self.function.blocks[block].end - 1, phase, inst });
            }
        }
    }

    fn find_copies(&self, from: usize, target: usize, copies: &mut Copies) {
        let (file, exit, entry) = (self.file, &self.exits[from], &self.entries[target]);
        let (owners, own) = (&self.states[entry.clone()], self.function.blocks[target].insts());
        let differing = if exit == entry {
            RegisterSet::EMPTY
        } else {
            RegisterSet::differences(owners, &self.states[exit.clone()])
        };
        for register in differing.iter().take_while(|&register| register < owners.len()) {
            let temp = owners[register] as usize;
            if owners[register] != Operand::UNDEFINED && !own.contains(&(self.liveness.extents[temp].0 as usize)) {
                copies.defs.push(file.location(temp, register as u16));
                copies.srcs.push(file.location(temp, self.register_in(exit, temp)));
            }
        }
        for (def, src) in phi_edges(self.function, &self.liveness.flow.predecessors, file.kind, (from, target)) {
            let (phi, src) = (self.function.operands[def].payload as usize, self.function.operands[src]);
            let to = file.location(phi, self.first_registers[phi]);
            let from = src.temp().map_or(src.bare(), |temp| file.location(temp, self.register_in(exit, temp)));
            if !src.is_undefined() && (from.kind != file.kind || from.register != to.register) {
                copies.defs.push(to);
                copies.srcs.push(from);
            }
        }
    }

    /// Whether an edge's copies can run before the branch, for the other edge too, without harming it.
    fn can_hoist(&self, block: usize, copies: &Copies, others: &Copies, other_target: Block) -> bool {
        let kind = self.file.kind;
        if copies.defs.is_empty() || other_target == Block::NONE || copies.defs.iter().chain(&copies.srcs).any(is_slot)
        {
            return false;
        }
        let terminator = &self.function.insts[self.function.blocks[block].end as usize - 1];
        let expected = RegisterSet::differences(&self.states[self.entries[other_target.index()].clone()], &[]);
        let needed = expected & !registers(&others.defs, kind)
            | registers(&others.srcs, kind)
            | registers(self.function.srcs(terminator), kind);
        needed & registers(&copies.defs, kind) == RegisterSet::EMPTY
    }
}
