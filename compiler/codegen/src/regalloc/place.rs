//! Puts one instruction's operands in registers. Whatever must move for that moves in one copy before it.
//!
//! 1. Sources. One that already lies as the instruction needs it is locked there. The others are gathered, the most
//!    constrained first: pinned ones, then wide tuples, then single dwords. What is in their way is displaced.
//! 2. The sources that die give up their registers, so that a result can have them.
//! 3. A call displaces every value that its callee does not preserve.
//! 4. Results, the tied ones first.
//! 5. Displaced values find other registers. If there are none, the values that are needed last are spilled.
//!
//! ```text
//! v0:a v1:x v2:b v3:-      store [a, b]   becomes   v1, v3 = copy v2, v1
//!                                                   store v[0:1]
//! ```
//!
//! The copy is parallel, so each value is read from where it was before the instruction, however often it was moved.

use std::cmp::Reverse;

use amdc_machine::abi::Callee;
use amdc_machine::{Attributes, Inst, Operand, pseudo};
use smallvec::SmallVec;

use super::assign::{Assigner, Insertion, NOWHERE, Phase};
use super::liveness::NEVER;
use super::set::{BLOCK, FILE_SIZE, RegisterSet};

/// Beside matrices, a row of this many is kept together.
const WIDE_ROW: usize = 4;

/// The state of placing one instruction.
#[derive(Default)]
pub struct Step {
    /// The registers that its operands have so far. Nothing else may be moved into them.
    locked: RegisterSet,
    /// Those of them that hold a second copy of a value, for this instruction alone.
    clones: RegisterSet,
    /// Where each value that has been disturbed was before the copy.
    origins: Vec<(u32, u16)>,
    moves: Vec<(u32, u16)>,
    /// The values that have had to give up their registers, and want others.
    displaced: Vec<u32>,
    /// Some operand could not be given registers at all.
    pub is_impossible: bool,
}

/// A tuple's first place in the pool, and its width.
pub type Tuple = (usize, usize);

/// What it takes to put a tuple in one row of registers.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    moves: u32,
    /// The sum over the values that would be spilled, which had better be needed late.
    next_uses: Reverse<u64>,
}

impl Cost {
    const INTO_FREE: u32 = 4;
    /// Some later value will then miss its place.
    const INTO_RESERVED: u32 = 5;
    /// The value that is there must move too, which makes this dearer than two moves into free registers.
    const INTO_OCCUPIED: u32 = 9;
    /// That value belongs to a matrix, which must then be put together again.
    const INTO_ROW: u32 = 16;
}

impl Assigner<'_> {
    fn own_tuples(&self, mut places: std::ops::Range<usize>) -> SmallVec<[Tuple; 4]> {
        let mut tuples = SmallVec::new();
        while places.start < places.end {
            let first = self.function.operands[places.start];
            if first.kind == self.file.kind {
                tuples.push((places.start, first.width()));
            }
            places.start += first.width();
        }
        tuples
    }

    fn dwords(&self, (first, width): Tuple) -> &[Operand] {
        &self.function.operands[first..first + width]
    }

    pub fn instruction(&mut self, position: usize) {
        if position.is_multiple_of(64) {
            amdc_interrupt::poll();
        }
        let inst = self.function.insts[position];
        (self.step.locked, self.step.clones) = (RegisterSet::EMPTY, RegisterSet::EMPTY);
        if self.lock_unpinned_sources(&inst) {
            self.end_sources(&inst);
            if self.place_only_result(&inst) {
                return self.release_unused_results(position);
            }
        } else {
            self.step.locked = RegisterSet::EMPTY;
            let srcs = self.own_tuples(inst.srcs());
            if !srcs.iter().all(|&tuple| self.accept_in_place(tuple)) {
                self.gather_sources(&srcs);
            }
            if self.step.is_impossible {
                return;
            }
            self.end_sources(&inst);
            self.free = self.free | self.step.clones;
        }
        let mut survivable = RegisterSet::ALL;
        if inst.op == pseudo::CALL {
            survivable = self.file.preserved_by(Callee::called_by(&inst));
            for register in (!self.free & !survivable).iter() {
                self.displace(register);
            }
        }
        self.place_results(&inst, &self.own_tuples(inst.defs()), &self.own_tuples(inst.srcs()));
        self.rehouse_displaced(survivable);
        self.release_unused_results(position);
        self.flush_moves(position);
    }

    /// The usual case: every source is in a register that will do. If this fails, some may be locked.
    #[inline]
    fn lock_unpinned_sources(&mut self, inst: &Inst) -> bool {
        let mut expected = NOWHERE;
        for dword in self.function.operands[inst.srcs()].iter_mut().filter(|dword| dword.kind == self.file.kind) {
            let register = self.registers[dword.payload as usize];
            let fits = dword.is_loose()
                || match dword.width() {
                    _ if dword.is_pinned() => false,
                    0 => register == expected,
                    width => self.file.takes_row(register.into(), width),
                };
            if register == NOWHERE || !fits {
                return false;
            }
            (dword.register, expected) = (self.file.register(register.into()), register + 1);
            self.step.locked.insert(register.into());
        }
        true
    }

    #[inline]
    fn end_sources(&mut self, inst: &Inst) {
        for place in inst.srcs() {
            if let Some(temp) = self.function.operands[place].temp_of(self.file.kind) {
                self.next_use[temp] = self.liveness.next_use[place];
                if self.next_use[temp] == NEVER {
                    self.release(temp);
                }
            }
        }
    }

    #[inline]
    pub fn release_unused_results(&mut self, position: usize) {
        for place in self.function.insts[position].defs() {
            let def = self.function.operands[place];
            if self.liveness.next_use[place] == NEVER && def.kind == self.file.kind {
                self.release(def.payload as usize);
            }
        }
    }

    /// The usual case: at most one result, which may have any free registers. Returns whether it was that.
    #[inline]
    fn place_only_result(&mut self, inst: &Inst) -> bool {
        if inst.op == pseudo::CALL || inst.is(Attributes::TIED | Attributes::EARLY_CLOBBER) || self.file.has_matrices {
            return false;
        }
        let is_own = |place: &usize| self.function.operands[*place].kind == self.file.kind;
        let Some(first) = inst.defs().find(is_own) else { return true };
        let (dword, width) = (self.function.operands[first], self.function.operands[first].width());
        if dword.is_pinned() || (first + width..inst.defs().end).any(|place| is_own(&place)) {
            return false;
        }
        let base = self.shorter_encoding(inst, (first, width), &RegisterSet::ALL);
        let Some(base) = base.or_else(|| self.wished_registers(dword.payload as usize, width, &RegisterSet::ALL))
        else {
            return false;
        };
        for dword in 0..width {
            self.define(first + dword, base + dword);
        }
        true
    }

    /// Locks a source tuple's registers, if its dwords already lie as the instruction needs them.
    fn accept_in_place(&mut self, tuple: Tuple) -> bool {
        let dwords = self.dwords(tuple);
        let mut held = dwords
            .iter()
            .enumerate()
            .filter_map(|(index, dword)| Some(usize::from(self.registers[dword.temp()?]).wrapping_sub(index)));
        let pinned = dwords[0].is_pinned().then(|| usize::from(dwords[0].register.index()));
        let base = pinned.or_else(|| held.next()).unwrap_or(0);
        let is_usable =
            || self.file.takes_row(base, tuple.1) || (pinned.is_some() && self.file.is_aligned(base, tuple.1));
        let fits = base < FILE_SIZE && held.all(|other| other == base) && (tuple.1 == 1 || is_usable());
        if fits {
            self.settle_source(tuple, base);
        }
        fits
    }

    fn settle_source(&mut self, (first, width): Tuple, base: usize) {
        for index in 0..width {
            let dword = &mut self.function.operands[first + index];
            dword.register = self.file.register(base + index);
            self.used.insert(base + index);
            if !dword.is_undefined() {
                self.step.locked.insert(base + index);
            }
        }
    }

    /// Places the most constrained sources first, since they may displace the others.
    fn gather_sources(&mut self, srcs: &[Tuple]) {
        self.step.locked = RegisterSet::EMPTY;
        let mut ordered = SmallVec::<[Tuple; 4]>::from_slice(srcs);
        // A source that is named twice must be in one place, since it may have only one ride on the constant bus.
        let is_twin = |a: Tuple, b: Tuple| {
            let is_same = |(a, b): (&Operand, &Operand)| {
                a.temp().is_some() && a.bare() == b.bare() && !a.is_pinned() && !b.is_pinned()
            };
            a.0 < b.0 && a.1 == b.1 && a.1 > 1 && self.dwords(a).iter().zip(self.dwords(b)).all(is_same)
        };
        let original = |&tuple: &Tuple| Some((*srcs.iter().find(|&&earlier| is_twin(earlier, tuple))?, tuple));
        let twins: SmallVec<[(Tuple, Tuple); 2]> = srcs.iter().filter_map(original).collect();
        ordered.retain(|tuple| twins.iter().all(|(_, twin)| twin != tuple));
        ordered.sort_by_key(|&(first, width)| (!self.function.operands[first].is_pinned(), Reverse(width)));
        let is_loose = |&(first, width): &Tuple| width == 1 && !self.function.operands[first].is_pinned();
        let (constrained, loose) = ordered.split_at(ordered.partition_point(|tuple| !is_loose(tuple)));
        for tuples in [constrained, loose] {
            let (pinned, rest) =
                tuples.split_at(tuples.partition_point(|tuple| self.function.operands[tuple.0].is_pinned()));
            for tuples in [pinned, rest] {
                let misplaced: SmallVec<[Tuple; 4]> =
                    tuples.iter().copied().filter(|&tuple| !self.accept_in_place(tuple)).collect();
                for tuple in misplaced {
                    if !self.accept_in_place(tuple) {
                        self.gather(tuple);
                    }
                }
            }
        }
        for ((first, width), (twin, _)) in twins {
            self.function.operands.copy_within(first..first + width, twin);
        }
        self.rehouse_displaced(RegisterSet::ALL);
    }

    fn gather(&mut self, tuple: Tuple) {
        let dwords = SmallVec::<[Operand; 4]>::from_slice(self.dwords(tuple));
        let base = match dwords[..] {
            [first, ..] if first.is_pinned() => Some(first.register.index().into()),
            [only] => self
                .any_register(only.payload as usize, !self.step.locked)
                .or_else(|| self.furthest(self.file.allowed & !self.step.locked)),
            _ => self.cheapest_window(&dwords, !self.step.locked),
        };
        let Some(base) = base else { return self.step.is_impossible = true };
        for (register, temp) in (base..).zip(&dwords).filter_map(|(register, dword)| Some((register, dword.temp()?))) {
            let current = self.registers[temp];
            if usize::from(current) != register {
                self.step.is_impossible |= self.step.locked.contains(register);
                self.displace(register);
                let place = tuple.0 + register - base;
                // Moving a value that the loop only reads would only have it moved back at the loop's end.
                let is_invariant =
                    self.liveness.extents[temp].0 < self.loop_start && self.liveness.next_use[place] != NEVER;
                let has_room = (self.free & self.file.allowed).len() > dwords.len() + self.step.displaced.len();
                let is_kept = dwords[0].is_pinned() && self.liveness.crosses_call[temp];
                let stays = current != NOWHERE
                    && (self.step.locked.contains(current.into()) || ((is_invariant || is_kept) && has_room));
                self.record_move(temp, register);
                if stays {
                    self.step.clones.insert(register);
                    self.free.remove(register);
                } else {
                    self.release(temp);
                    self.occupy(temp, register);
                }
            }
            self.step.locked.insert(register);
        }
        self.settle_source(tuple, base);
    }

    /// The row of registers where a tuple takes the fewest copies. For results, no dword is anywhere yet.
    fn cheapest_window(&self, dwords: &[Operand], mut usable: RegisterSet) -> Option<usize> {
        let held = |dword: &Operand| dword.temp().map(|temp| usize::from(self.registers[temp]));
        for register in dwords.iter().filter_map(held).filter(|&register| register < FILE_SIZE) {
            usable.insert(register);
        }
        let has_room = (self.free & self.file.allowed).len() >= dwords.len();
        let cost = |base: usize, most_moves: u32| {
            let mut cost = Cost::default();
            for (register, dword) in (base..).zip(dwords) {
                if cost.moves > most_moves {
                    return None;
                }
                if held(dword).is_none_or(|current| current == register) {
                    continue;
                }
                if self.step.locked.contains(register) && dwords.iter().any(|other| held(other) == Some(register)) {
                    return None;
                }
                if self.free.contains(register) {
                    cost.moves += if self.reserved.contains(register) { Cost::INTO_RESERVED } else { Cost::INTO_FREE };
                    continue;
                }
                // Without room whatever is there is spilled, and only its next use counts.
                let is_in_row = self.is_in_wide_row(self.owners[register] as usize);
                cost.moves += if is_in_row && has_room { Cost::INTO_ROW } else { Cost::INTO_OCCUPIED };
                if !has_room || is_in_row {
                    cost.next_uses.0 += u64::from(self.next_use[self.owners[register] as usize]);
                }
            }
            Some((cost, base))
        };
        let cheapest = |alignment: usize| {
            let starts = (usable & self.file.allowed).run_starts(dwords.len(), alignment);
            let better = |best: Option<(Cost, usize)>, base| {
                best.into_iter().chain(cost(base, best.map_or(u32::MAX, |(cost, _)| cost.moves))).min()
            };
            starts.iter().fold(None, better).map(|(_, base)| base)
        };
        let is_wide = self.file.has_matrices && dwords.len() >= WIDE_ROW;
        let on_grid = if is_wide { cheapest(dwords.len().next_power_of_two().min(BLOCK)) } else { None };
        on_grid.or_else(|| cheapest(self.file.alignment(dwords.len())))
    }

    fn is_in_wide_row(&self, temp: usize) -> bool {
        let group = || self.affinities.groups.get(self.affinities.places[temp].0 as usize);
        self.file.has_matrices && group().is_some_and(|group| usize::from(group.width) >= WIDE_ROW)
    }

    /// Clears a whole row for the first results of a matrix, if none is free, so that the rest find their places too.
    fn make_way_for_row(&mut self, first: Operand, usable: RegisterSet) {
        let temp = first.payload as usize;
        if !self.is_in_wide_row(temp) {
            return;
        }
        let (number, place) = self.affinities.places[temp];
        let (group, open) = (self.affinities.groups[number as usize], self.free & usable & self.file.allowed);
        let has_place = group.base.is_some_and(|base| open.contains(usize::from(base) + usize::from(place)));
        let width = usize::from(group.width);
        if has_place || self.is_inhabited(number) || self.file.first_row(open, width).is_some() {
            return;
        }
        let Some(base) = self.cheapest_window(&vec![first; width], usable & (self.free | !self.step.locked)) else {
            return;
        };
        self.rebase(number, base);
        for register in base..base + width {
            self.displace(register);
            self.reserved.insert(register);
        }
    }

    /// Whether one of a group's values is in its row.
    pub fn is_inhabited(&self, group: u32) -> bool {
        let is_member = |register: usize| {
            !self.free.contains(register) && self.affinities.places[self.owners[register] as usize].0 == group
        };
        self.affinities.groups[group as usize].row().any(is_member)
    }

    pub fn rebase(&mut self, group: u32, base: usize) {
        let group = &mut self.affinities.groups[group as usize];
        for old in group.row() {
            self.reserved.remove(old);
        }
        group.base = Some(base as u8);
    }

    fn displace(&mut self, register: usize) {
        if !self.free.contains(register) && !self.step.clones.contains(register) {
            let temp = self.owners[register] as usize;
            self.note_origin(temp);
            self.release(temp);
            self.step.displaced.push(temp as u32);
        }
    }

    fn note_origin(&mut self, temp: usize) {
        if self.step.origins.iter().all(|&(noted, _)| noted as usize != temp) {
            self.step.origins.push((temp as u32, self.registers[temp]));
        }
    }

    fn record_move(&mut self, temp: usize, register: usize) {
        self.note_origin(temp);
        self.step.moves.retain(|&(_, earlier)| usize::from(earlier) != register);
        self.step.moves.push((temp as u32, register as u16));
    }

    /// Finds the displaced values other registers among `usable`, spilling those that are needed last.
    fn rehouse_displaced(&mut self, usable: RegisterSet) {
        while let Some(temp) = self.step.displaced.pop().map(|temp| temp as usize) {
            if self.registers[temp] != NOWHERE {
                continue;
            }
            // A row is stored and loaded four dwords at a time, but moved one by one, and twice.
            if self.file.may_spill && self.is_in_wide_row(temp) {
                self.spill_with_row(temp);
                continue;
            }
            let usable = usable & self.file.allowed & !self.step.locked;
            let in_row = self
                .affinities
                .groups
                .get(self.affinities.places[temp].0 as usize)
                .is_some_and(|group| group.width > 1);
            let free = if in_row { self.wished_registers(temp, 1, &usable) } else { self.any_register(temp, usable) };
            let is_needed_later =
                |&register: &usize| self.next_use[self.owners[register] as usize] > self.next_use[temp];
            let Some(register) = free.or_else(|| self.furthest(usable).filter(is_needed_later)) else {
                self.spill(temp);
                continue;
            };
            if !self.free.contains(register) {
                self.spill_with_row(self.owners[register] as usize);
            }
            self.record_move(temp, register);
            self.occupy(temp, register);
        }
    }

    /// The rest of a wide row is needed no sooner, and would leave a gap that no other row fits.
    fn spill_with_row(&mut self, temp: usize) {
        self.spill(temp);
        if !self.is_in_wide_row(temp) {
            return;
        }
        let (group, next_use) = (self.affinities.places[temp].0, self.next_use[temp]);
        for register in (!self.free & !self.step.locked & !self.step.clones).iter() {
            let other = self.owners[register] as usize;
            if self.affinities.places[other].0 == group && self.next_use[other] == next_use {
                self.spill(other);
            }
        }
    }

    fn flush_moves(&mut self, position: usize) {
        if self.step.origins.is_empty() {
            return;
        }
        let (mut defs, mut srcs) = (SmallVec::<[Operand; 8]>::new(), SmallVec::<[Operand; 8]>::new());
        for (temp, register) in self.step.moves.drain(..) {
            let origin =
                self.step.origins.iter().find(|&&(noted, _)| noted == temp).map_or(NOWHERE, |&(_, origin)| origin);
            defs.push(self.file.location(temp as usize, register));
            srcs.push(self.file.location(temp as usize, origin));
        }
        self.step.origins.clear();
        let inst = Inst::from_dwords(pseudo::COPY, &mut self.function.operands, &defs, &srcs);
        self.insertions.push(Insertion { before: position as u32, phase: Phase::ForOperands, inst });
    }

    fn place_results(&mut self, inst: &Inst, defs: &[Tuple], srcs: &[Tuple]) {
        let mut usable = if inst.is(Attributes::EARLY_CLOBBER) { !self.step.locked } else { RegisterSet::ALL };
        for pinned in defs.iter().flat_map(|&tuple| self.dwords(tuple)).filter(|dword| dword.is_pinned()) {
            usable.remove(pinned.register.index().into());
        }
        let ties = self.function.ties(inst);
        let source_of = |def: Tuple| {
            let tie = ties.iter().find(|tie| tie.def == def.0)?;
            srcs.iter().copied().find(|src| src.0 == tie.src)
        };
        // The tied results go first, since they have no choice.
        let (bound, free) = (
            defs.iter().filter(|&&def| source_of(def).is_some()),
            defs.iter().filter(|&&def| source_of(def).is_none()),
        );
        for &tuple in bound.chain(free) {
            let (dwords, tied) = (SmallVec::<[Operand; 4]>::from_slice(self.dwords(tuple)), source_of(tuple));
            let register_of = |place: usize| usize::from(self.function.operands[place].register.index());
            let base = match tied {
                _ if dwords[0].is_pinned() => Some(register_of(tuple.0)),
                Some(tied) if !self.dwords(tied).iter().all(|dword| dword.is_undefined()) => Some(register_of(tied.0)),
                _ => match self.shorter_encoding(inst, tuple, &usable) {
                    None => {
                        self.make_way_for_row(dwords[0], usable);
                        self.wished_registers(dwords[0].payload as usize, tuple.1, &usable)
                    }
                    found => found,
                },
            };
            let base = base.or_else(|| {
                if tuple.1 == 1 {
                    self.furthest(usable & self.file.allowed)
                } else {
                    self.cheapest_window(&dwords, usable)
                }
            });
            let Some(base) = base else { return self.step.is_impossible = true };
            if let Some(tied) = tied {
                self.settle_source(tied, base);
            }
            for (place, register) in (tuple.0..).zip(base..base + tuple.1) {
                if !self.free.contains(register) {
                    self.displace(register);
                }
                self.define(place, register);
                self.step.locked.insert(register);
                usable.remove(register);
            }
        }
    }
}
