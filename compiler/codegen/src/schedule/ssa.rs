//! The dependence graph of a block in SSA.
//!
//! A node is one instruction, or all from a write of SCC to its last read, since SCC cannot be copied cheaply.

use std::ops::Range;

use amdc_isa::{Flags, Form, Latencies, Timing, Work, op};
use amdc_machine::{Alias, Attributes, Detail, Function, Inst, Kind, pseudo};

use super::graph::{Graph, Role};
use crate::fold::{reads_scc, writes_scc};

/// Accesses are told apart by their [`Alias`]. Past this many, a new one is taken to overlap all others.
const MOST_ALIASES: usize = 32;
const ANY_MEMORY: usize = 0;
const NO_TEMP: u32 = 0;

pub struct SsaGraph {
    pub graph: Graph,
    /// Where each node starts among the instructions, and where the last one ends.
    starts: Vec<u32>,
    /// Each with a mask of those that it may overlap. As resources, they follow the temporaries.
    aliases: Vec<(Alias, u32)>,
    first_alias: usize,
    /// For a value that should take over another's register, that one: a tied source, or the phi that it goes back to.
    predecessors: Vec<u32>,
    has_successor: Vec<bool>,
}

impl SsaGraph {
    pub fn new(function: &Function, latencies: Latencies) -> SsaGraph {
        let temps = function.temp_count as usize;
        let (mut predecessors, mut has_successor) = (vec![NO_TEMP; temps], vec![false; temps]);
        for inst in function.insts.iter().filter(|inst| inst.op == pseudo::PHI || inst.is(Attributes::TIED)) {
            let back_edge = (inst.op == pseudo::PHI).then(|| (inst.srcs().end - 1, inst.defs().start));
            let ties = function.ties(inst).into_iter().map(|tie| (tie.def, tie.src));
            for (new, old) in ties.chain(back_edge) {
                if let (Some(new), Some(old)) = (function.operands[new].temp(), function.operands[old].temp()) {
                    (predecessors[new], has_successor[old]) = (old as u32, true);
                }
            }
        }
        // A division's last step reads its mask from VCC, so each mask follows the one before it there.
        let last_steps =
            function.insts.iter().filter(|inst| matches!(inst.op, op::V_DIV_FMAS_F32 | op::V_DIV_FMAS_F64));
        let mask_of = |inst: &Inst| function.srcs(inst).iter().find(|src| src.is_pinned())?.temp();
        for pair in Vec::from_iter(last_steps.filter_map(mask_of)).windows(2) {
            (predecessors[pair[1]], has_successor[pair[0]]) = (pair[0] as u32, true);
        }
        SsaGraph {
            graph: Graph::new(latencies, temps + MOST_ALIASES + 1),
            starts: Vec::new(),
            aliases: vec![(Alias::default(), u32::MAX)],
            first_alias: temps,
            predecessors,
            has_successor,
        }
    }

    pub fn insts(&self, node: usize) -> Range<usize> {
        self.starts[node] as usize..self.starts[node + 1] as usize
    }

    pub fn build(&mut self, function: &Function, block: Range<usize>) {
        self.graph.start_block();
        self.starts.clear();
        let mut is_scc_live = false;
        for index in block.clone().rev() {
            let op = function.insts[index].op;
            is_scc_live = reads_scc(op) || (is_scc_live && !writes_scc(op));
            if !is_scc_live || index == block.start {
                self.starts.push(index as u32);
            }
        }
        self.starts.reverse();
        self.starts.push(block.end as u32);
        for node in 0..self.starts.len() - 1 {
            let insts = &function.insts[self.insts(node)];
            let (mut timing, mut role) = (self.timing(&insts[0]), role_of(&insts[0]));
            for inst in &insts[1..] {
                role = role.max(role_of(inst));
                timing = if timing.work == Work::Scalar { self.timing(inst) } else { timing };
            }
            self.graph.add(timing, if node == 0 && is_scc_live { Role::Barrier } else { role });
            for inst in insts {
                self.add_values(function, inst);
                self.add_memory(inst);
            }
        }
    }

    #[inline]
    fn timing(&self, inst: &Inst) -> Timing {
        let mut form = Form {
            has_result: !inst.defs().is_empty(),
            is_dpp: inst.is(Attributes::DPP16 | Attributes::DPP8),
            formats: [0; 2],
        };
        if has_flag(inst, Flags::MATRIX)
            && let Detail::Matrix { cbsz, blgp, .. } = inst.detail()
        {
            form.formats = [cbsz, blgp];
        }
        self.graph.latencies.timing(inst.op, form)
    }

    fn add_values(&mut self, function: &Function, inst: &Inst) {
        for src in function.srcs(inst).iter().filter(|_| inst.op != pseudo::PHI) {
            let Some(temp) = src.temp() else { continue };
            self.graph.read(temp, src.kind == Kind::Sgpr);
            if self.has_successor[temp] {
                self.graph.note_reader(temp);
            }
        }
        for temp in function.defs(inst).iter().filter_map(|def| def.temp()) {
            self.graph.note_writer(temp);
            if self.predecessors[temp] != NO_TEMP {
                self.graph.follow_readers(self.predecessors[temp] as usize);
            }
        }
    }

    /// Effects keep their order, and a load stays between those that may write what it reads.
    fn add_memory(&mut self, inst: &Inst) {
        let is_effect = inst.is(Attributes::EFFECT);
        if !is_effect && (!has_flag(inst, Flags::LOAD) || inst.is(Attributes::INVARIANT)) {
            return;
        }
        let own = if inst.is(Attributes::ORDERED) { ANY_MEMORY } else { self.number_of(inst.alias) };
        let (overlapping, last_effect) = (self.aliases[own].1, self.first_alias + MOST_ALIASES);
        for other in (0..self.aliases.len()).filter(|other| overlapping >> other & 1 != 0) {
            if is_effect {
                self.graph.follow_readers(self.first_alias + other);
            } else {
                self.graph.follow_writer(self.first_alias + other);
            }
        }
        if is_effect {
            self.graph.follow_writer(last_effect);
            self.graph.note_writer(last_effect);
            self.graph.note_writer(self.first_alias + own);
        } else {
            self.graph.note_reader(self.first_alias + own);
        }
    }

    fn number_of(&mut self, alias: Alias) -> usize {
        let new = self.aliases.len();
        if let Some(known) = self.aliases.iter().position(|&(known, _)| known == alias) {
            return known;
        } else if new == MOST_ALIASES {
            return ANY_MEMORY;
        }
        self.aliases.push((alias, 1 << ANY_MEMORY));
        for other in 1..=new {
            if self.aliases[other].0.access().may_overlap(alias.access()) {
                self.aliases[other].1 |= 1 << new;
                self.aliases[new].1 |= 1 << other;
            }
        }
        new
    }
}

fn has_flag(inst: &Inst, flags: Flags) -> bool {
    !pseudo::is_pseudo(inst.op) && inst.op.info().is(flags)
}

fn role_of(inst: &Inst) -> Role {
    let is_movable = !pseudo::is_pseudo(inst.op)
        || matches!(
            inst.op,
            pseudo::COPY | pseudo::SYMBOL_ADDRESS | pseudo::TABLE_ENTRY_ADDRESS | pseudo::WAIT | pseudo::MARKER
        );
    match inst.is(Attributes::EFFECT) {
        _ if inst.is(Attributes::BARRIER) || !is_movable => Role::Barrier,
        true => Role::Effect,
        false => Role::Pure,
    }
}
