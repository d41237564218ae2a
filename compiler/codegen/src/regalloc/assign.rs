//! Walks the blocks in order, keeping track of which value each register of one file holds.
//!
//! A value may change its register or lose it at any point. One that loses it is stored once, right after its
//! definition, so eviction itself takes no code. The value with the furthest next use goes first (Braun and Hack), and
//! a loop starts by evicting what it does not use. Each block's first and last state is recorded, and `edges` adds the
//! copies that make them meet, as in second-chance binpacking (Traub, Holloway and Smith).

use std::ops::Range;

use amdc_ir::Block;
use amdc_ir::shader::Role;
use amdc_isa::Operand as Register;
use amdc_machine::abi::Callee;
use amdc_machine::{Function, Graph, Inst, Kind, Operand, pseudo};
use smallvec::SmallVec;

use super::affinity::{Affinities, Group, NO_GROUP};
use super::flow::{Loops, phi_edges};
use super::liveness::{Liveness, Mention, NEVER, NextUses};
use super::set::{BLOCK, FILE_SIZE, RegisterSet};

/// The register of a value that is in none.
pub const NOWHERE: u16 = u16::MAX;
/// How many of a phi's operands are asked for their registers. More would make a wide switch quadratic.
const EDGES_TO_TRY: usize = 4;

/// One register file, as the allocator may use it.
#[derive(Clone, Copy)]
pub struct File {
    pub kind: Kind,
    pub allowed: RegisterSet,
    /// The registers that ordinary and graphics callees keep, and those that this function must.
    pub preserved: [RegisterSet; 2],
    pub costly: RegisterSet,
    pub vector_alignment: usize,
    /// Then rows are wide and many, and care is taken to keep gaps for them.
    pub has_matrices: bool,
    pub may_spill: bool,
}

impl File {
    pub fn preserved_by(&self, callee: Callee) -> RegisterSet {
        self.preserved[callee as usize]
    }

    pub fn alignment(&self, width: usize) -> usize {
        match self.kind {
            Kind::Sgpr => width.next_power_of_two().min(4),
            _ => width.min(self.vector_alignment),
        }
    }

    pub fn is_aligned(&self, base: usize, width: usize) -> bool {
        base & (self.alignment(width) - 1) == 0
    }

    /// Whether an operand may lie there.
    pub fn takes_row(&self, base: usize, width: usize) -> bool {
        self.is_aligned(base, width) && (self.is_vcc(base, width) || base + width <= self.allowed.end())
    }

    pub fn is_vcc(&self, base: usize, width: usize) -> bool {
        self.kind == Kind::Sgpr && base == usize::from(Register::VCC.0) && width <= 2
    }

    /// The lowest row in `free`. Beside matrices it lies on their grid, and a narrow one spares the empty blocks.
    pub fn first_row(&self, free: RegisterSet, width: usize) -> Option<usize> {
        let anywhere = || free.run_starts(width, self.alignment(width)).first();
        if !self.has_matrices {
            return anywhere();
        }
        let on_grid = |free: RegisterSet| free.run_starts(width, width.next_power_of_two().min(BLOCK)).first();
        let snug = if width < BLOCK { on_grid(free.without_whole_blocks()) } else { None };
        snug.or_else(|| on_grid(free)).or_else(anywhere)
    }

    pub fn register(&self, index: usize) -> Register {
        match self.kind {
            Kind::Sgpr => Register::sgpr(index as u16),
            Kind::Agpr => Register::agpr(index as u16),
            _ => Register::vgpr(index as u16),
        }
    }

    /// Where a temporary is: in a register, or else in its slot, which has the temporary's number for now.
    pub fn location(&self, temp: usize, register: u16) -> Operand {
        match (register, self.kind) {
            (NOWHERE, Kind::Sgpr) => Operand::new(Kind::LaneSlot, temp as u32),
            (NOWHERE, _) => Operand::new(Kind::StackSlot, temp as u32),
            _ => Operand::new(self.kind, temp as u32).in_register(self.register(register.into())),
        }
    }
}

/// When an added copy runs, relative to the instruction that it goes before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    AfterPrevious,
    ForOperands,
    Hoisted,
    OnEdge,
}

pub struct Insertion {
    pub before: u32,
    pub phase: Phase,
    pub inst: Inst,
}

pub struct Assigner<'a> {
    pub function: &'a mut Function,
    pub file: File,
    pub liveness: &'a Liveness,
    loops: &'a Loops,
    next_uses: NextUses<'a>,
    pub affinities: Affinities,
    /// The undefined temporary owns the free registers.
    pub owners: [u32; FILE_SIZE],
    pub free: RegisterSet,
    /// The rows of groups that have members to come.
    pub reserved: RegisterSet,
    pub used: RegisterSet,
    pub registers: Vec<u16>,
    pub next_use: Vec<u32>,
    /// The register that each temporary was defined in.
    pub first_registers: Vec<u16>,
    pub spilled: Vec<u32>,
    is_spilled: Vec<bool>,
    pub insertions: Vec<Insertion>,
    /// The owners where each block starts and ends, as far as any register had been used.
    pub states: Vec<u32>,
    /// The state that the owners are still equal to, if any.
    recorded: Option<Range<usize>>,
    /// Those of the blocks to come.
    mentions: &'a [Mention],
    pub entries: Vec<Range<usize>>,
    pub exits: Vec<Range<usize>>,
    /// The first position of the innermost loop around the current block.
    pub loop_start: u32,
    pub step: super::place::Step,
}

impl<'a> Assigner<'a> {
    pub fn run(function: &'a mut Function, file: File, liveness: &'a Liveness, loops: &'a Loops) -> Assigner<'a> {
        let (temps, blocks) = (function.temp_count as usize, function.blocks.len());
        let mut assigner = Assigner {
            affinities: Affinities::new(function, liveness, file.kind, &|width| file.alignment(width)),
            function,
            file,
            liveness,
            loops,
            next_uses: liveness.next_uses(),
            owners: [0; FILE_SIZE],
            free: RegisterSet::ALL,
            reserved: RegisterSet::EMPTY,
            used: RegisterSet::EMPTY,
            registers: vec![NOWHERE; temps],
            next_use: vec![NEVER; temps],
            first_registers: vec![NOWHERE; temps],
            spilled: Vec::new(),
            is_spilled: vec![false; temps],
            insertions: Vec::new(),
            states: Vec::with_capacity(2 * blocks * (liveness.pressure as usize + BLOCK).min(FILE_SIZE)),
            recorded: None,
            mentions: &liveness.mentions,
            entries: vec![0..0; blocks],
            exits: vec![0..0; blocks],
            loop_start: 0,
            step: Default::default(),
        };
        // A prolog is little more than loads, which should land where the next part wants them.
        if assigner.function.entry.is_some_and(|entry| entry.role == Role::Prolog) {
            assigner.reserved = assigner.affinities.groups.iter().flat_map(Group::row).collect();
        }
        for block in (0..blocks).filter(|&block| block == 0 || !liveness.flow.predecessors.of(block).is_empty()) {
            assigner.block(block);
        }
        assigner
    }

    fn block(&mut self, block: usize) {
        amdc_interrupt::poll();
        let header = self.loops.innermost[block];
        self.loop_start = if header == Block::NONE { 0 } else { self.function.blocks[header.index()].start };
        let insts = self.function.blocks[block].insts();
        let phis = insts.start
            ..insts.start + self.function.insts[insts.clone()].iter().take_while(|inst| inst.op == pseudo::PHI).count();
        if block > 0 {
            self.inherit(block);
            if header.index() == block {
                self.prepare_loop(block);
            }
            self.place_phis(block, phis.clone());
        }
        self.entries[block] = self.record_state();
        while let [mention, later @ ..] = self.mentions
            && (mention.position as usize) < insts.end
        {
            self.mentions = later;
            let position = mention.position as usize;
            if position >= phis.end {
                self.instruction(position);
            } else if position >= phis.start {
                self.release_unused_results(position);
            }
        }
        self.exits[block] = self.record_state();
        for &temp in self.liveness.flow.final_reads(block) {
            self.next_use[temp as usize] = self.next_uses.from(insts.end as u32, temp as usize);
        }
    }

    fn current_state(&self) -> &[u32] {
        &self.owners[..self.used.end().next_multiple_of(BLOCK)]
    }

    fn record_state(&mut self) -> Range<usize> {
        let (start, length) = (self.states.len(), self.current_state().len());
        let record = || {
            self.states.extend_from_slice(&self.owners[..length]);
            start..start + length
        };
        self.recorded.get_or_insert_with(record).clone()
    }

    /// A value's register in a recorded state.
    pub fn register_in(&self, state: &Range<usize>, temp: usize) -> u16 {
        let (owners, first) = (&self.states[state.clone()], self.first_registers[temp]);
        if owners.get(usize::from(first)) == Some(&(temp as u32)) {
            return first;
        }
        owners.iter().position(|&owner| owner as usize == temp).map_or(NOWHERE, |register| register as u16)
    }

    #[inline]
    pub fn occupy(&mut self, temp: usize, register: usize) {
        (self.owners[register], self.registers[temp], self.recorded) = (temp as u32, register as u16, None);
        self.free.remove(register);
        self.used.insert(register);
    }

    #[inline]
    pub fn release(&mut self, temp: usize) {
        let register = std::mem::replace(&mut self.registers[temp], NOWHERE);
        if register != NOWHERE {
            (self.owners[usize::from(register)], self.recorded) = (Operand::UNDEFINED, None);
            self.free.insert(register.into());
        }
    }

    pub fn spill(&mut self, temp: usize) {
        self.release(temp);
        if !std::mem::replace(&mut self.is_spilled[temp], true) {
            self.spilled.push(temp as u32);
        }
    }

    /// The occupied register among `candidates` whose value is needed last.
    pub fn furthest(&self, candidates: RegisterSet) -> Option<usize> {
        (candidates & !self.free).iter().max_by_key(|&register| self.next_use[self.owners[register] as usize])
    }

    /// Takes over the first predecessor's registers, less the values that are dead here or that another has spilled.
    fn inherit(&mut self, block: usize) {
        let flow = &*self.liveness.flow;
        let predecessors = flow.predecessors.of(block);
        let first = predecessors[0].index();
        self.restore(self.exits[first].clone(), block);
        // Spilled values can outnumber the registers by far.
        if flow.live_out_count(first) <= flow.live_in_count(block) + FILE_SIZE / BLOCK {
            flow.for_each_left_behind(first, block, |temp| self.release(temp));
        } else {
            for register in (!self.free).iter() {
                if !flow.is_live_in(block, self.owners[register] as usize) {
                    self.release(self.owners[register] as usize);
                }
            }
        }
        if self.spilled.is_empty() {
            return;
        }
        for other in predecessors[1..].iter().filter(|other| other.index() < block) {
            let registers =
                self.states[self.exits[other.index()].clone()].iter().map(|&temp| self.registers[temp as usize]);
            let confirmed: RegisterSet = registers.filter(|&register| register != NOWHERE).map(usize::from).collect();
            for register in (!self.free & !confirmed).iter() {
                self.spill(self.owners[register] as usize);
            }
        }
    }

    fn restore(&mut self, state: Range<usize>, block: usize) {
        if self.recorded.as_ref() == Some(&state) {
            return;
        }
        let differing = RegisterSet::differences(self.current_state(), &self.states[state.clone()]);
        for register in differing.iter() {
            self.release(self.owners[register] as usize);
        }
        for register in differing.iter().take_while(|&register| register < state.len()) {
            match self.states[state.start + register] {
                Operand::UNDEFINED => {}
                temp => self.enter_with(block, temp as usize, register),
            }
        }
        self.recorded = Some(state);
    }

    fn enter_with(&mut self, block: usize, temp: usize, register: usize) {
        self.next_use[temp] = self.next_uses.from(self.function.blocks[block].start, temp);
        self.occupy(temp, register);
    }

    /// Spills and reloads before the loop what would otherwise be spilled and reloaded in every iteration.
    fn prepare_loop(&mut self, header: usize) {
        let end = self.function.blocks[self.loops.latches[header].index()].end;
        let mut in_slots = self.liveness.flow.live_in_count(header) - (!self.free).len();
        let mut demand = self.liveness.loop_pressure[header] as usize - in_slots;
        while demand > self.file.allowed.len() {
            let victim = self.furthest(RegisterSet::ALL).map(|register| self.owners[register] as usize);
            let Some(victim) = victim.filter(|&temp| self.next_use[temp] >= end) else { return };
            self.spill(victim);
            demand -= 1;
        }
        let after_phis = |&position: &usize| self.function.insts[position].op != pseudo::PHI;
        let first = self.function.blocks[header].insts().find(after_phis).expect("a block has a terminator");
        for position in first..end as usize {
            if in_slots == 0 || demand >= self.file.allowed.len() {
                break;
            }
            for place in self.function.insts[position].srcs() {
                let operand = self.function.operands[place];
                let Some(temp) = operand.temp_of(self.file.kind) else { continue };
                if self.registers[temp] == NOWHERE
                    && demand < self.file.allowed.len()
                    && self.liveness.flow.is_live_in(header, temp)
                    && let Some(register) = self.any_register(temp, RegisterSet::ALL)
                {
                    self.enter_with(header, temp, register);
                    (demand, in_slots) = (demand + 1, in_slots.saturating_sub(1));
                }
            }
        }
    }

    fn place_phis(&mut self, block: usize, phis: Range<usize>) {
        let (kind, predecessors) = (self.file.kind, &self.liveness.flow.predecessors);
        if !self.function.insts[phis.clone()].iter().any(|phi| self.function.defs(phi)[0].kind == kind) {
            return;
        }
        // First those that can stay where an operand is, which takes no copy on that edge.
        for from in
            predecessors.of(block).iter().map(|from| from.index()).filter(|&from| from < block).take(EDGES_TO_TRY)
        {
            let edges: SmallVec<[_; 16]> = phi_edges(self.function, predecessors, kind, (from, block)).collect();
            let exit = self.exits[from].clone();
            for (def, src) in edges {
                let (phi, src) = (self.function.operands[def].payload as usize, self.function.operands[src].temp());
                if self.registers[phi] != NOWHERE {
                    continue;
                }
                let held = src.map(|src| usize::from(self.register_in(&exit, src)));
                if let Some(register) = held.filter(|&register| self.suits_phi(phi, register)) {
                    self.define(def, register);
                }
            }
        }
        for position in phis.clone() {
            let def = self.function.insts[position].defs().start;
            let (operand, next) = (self.function.operands[def], self.liveness.next_use[def]);
            let phi = operand.payload as usize;
            if operand.kind != kind || self.registers[phi] != NOWHERE {
                continue;
            }
            let sooner = |this: &Self| {
                this.furthest(this.file.allowed)
                    .filter(|&register| this.next_use[this.owners[register] as usize] > next)
            };
            match self.wished_registers(phi, 1, &RegisterSet::ALL).or_else(|| sooner(self)) {
                Some(register) => {
                    if !self.free.contains(register) {
                        let victim = self.owners[register] as usize;
                        self.spill(victim);
                        // Another phi of this block has then never had the register.
                        if phis.contains(&(self.liveness.extents[victim].0 as usize)) {
                            self.first_registers[victim] = NOWHERE;
                        }
                    }
                    self.define(def, register);
                }
                None => {
                    self.next_use[phi] = next;
                    self.spill(phi);
                }
            }
        }
    }

    /// A phi that is part of a tuple goes to its place in the row if it can, wherever its operands are.
    fn suits_phi(&self, phi: usize, register: usize) -> bool {
        let (group, place) = self.affinities.places[phi];
        let group = self.affinities.groups.get(group as usize).filter(|group| group.width > 1);
        let wished = group.and_then(|group| group.base).map(|base| usize::from(base) + usize::from(place));
        self.free.contains(register)
            && self.file.allowed.contains(register)
            && wished.is_none_or(|wished| wished == register || !self.free.contains(wished))
    }

    /// Gives the result at this place in the pool its register.
    pub fn define(&mut self, place: usize, register: usize) {
        let operand = &mut self.function.operands[place];
        operand.register = self.file.register(register);
        let temp = operand.payload as usize;
        self.occupy(temp, register);
        (self.next_use[temp], self.first_registers[temp]) = (self.liveness.next_use[place], register as u16);
        let (group, place) = self.affinities.places[temp];
        if group == NO_GROUP {
            return;
        }
        let group = &mut self.affinities.groups[group as usize];
        let is_aligned = |base: &u8| self.file.is_aligned((*base).into(), group.width.into());
        let base = (register as u8).checked_sub(place).filter(is_aligned);
        let is_phi = self.function.insts[self.liveness.extents[temp].0 as usize].op == pseudo::PHI;
        if base != group.base && (group.base.is_none() || (is_phi && group.width == 1)) {
            for register in group.row() {
                self.reserved.remove(register);
            }
            group.base = base;
        }
        group.members_to_come -= 1;
        for register in group.row() {
            if group.members_to_come > 0 { self.reserved.insert(register) } else { self.reserved.remove(register) }
        }
    }

    pub fn graph(&self) -> Graph {
        Graph::of(self.file.kind)
    }
}
