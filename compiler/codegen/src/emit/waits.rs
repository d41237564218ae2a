//! Inserts the waits that keep an instruction from using a register before memory is done with it.
//!
//! Needs: real instructions, `WAIT`, `ASYNC_MARK` and `ASYNC_WAIT`. Promises: on every path, a load has finished before
//! its destination is read or written, and each wait holds.
//!
//! Operations of one queue finish in order, so waiting for its counter to fall to the number of later ones finishes an
//! operation and leaves those running. Joins keep the smaller number, and loops repeat until nothing changes. Scalar
//! loads finish in any order, and so may a flat access relative to the others, so they allow only waits for zero.
//!
//! ```text
//! load v2      number 1 in its queue
//! load v3      number 2; two issued
//! use v2       one came later, so wait for at most 1; then 1 is finished
//! use v3       none came later, so wait for 0
//! ```
//!
//! Loads to LDS have no register, so they and the marks that stand for them are tracked under spare numbers.
//!
//! Within a block a [`Scoreboard`] numbers the operations. Between blocks only the distances matter, which a
//! [`Summary`] holds. Distances only shrink at a join, and are bounded, so the rounds over a loop come to an end.

use std::ops::RangeInclusive;

use amdc_isa::{Facts, Feature, Flags, Format, Inst, Isa, Mod, Operand as Register, Registers, Unit, Waitcnt, op};
use amdc_machine::pseudo::{self, WaitFor};

use super::program::{Program, insert_all, plain, scalar};

const LOADS: usize = 0;
const STORES: usize = 1;
const LDS: usize = 2;
const SCALAR: usize = 3;
const EXPORTS: usize = 4;
/// From GFX12, sampled loads and ray queries have counters of their own.
const SAMPLES: usize = 5;
const RAYS: usize = 6;
const QUEUES: usize = 7;

/// The count to wait for in each queue.
type Counts = [u8; QUEUES];
const NO_WAIT: u8 = u8::MAX;

const GEOMETRY_DONE: i32 = 3;
const SYSTEM_SCOPE: u8 = 3;
/// All of LDS, as the destination of the loads that the program does not wait for itself.
const LDS_CONTENTS: u16 = 1000;
const LATEST_ASYNC_LOAD: u16 = 1001;
/// From the latest on. The last stands for all the earlier ones too.
const MARKS: RangeInclusive<u16> = 1002..=1017;
/// One less than the greatest count that any counter holds, since that one means no wait.
const MOST_COUNTED: u32 = 62;
const MOST_RAYS: u8 = 7;
const EXEC: Registers = Registers { first: Register::EXEC, dwords: 2 };

/// Waits are joined if so few instructions lie between them, and until the first waits for so many more loads.
const LONGEST_STEP: usize = 2;
const LONGEST_RUN: u8 = 3;

/// Above any count that a wait can hold.
const FAR: u32 = 255;

/// The state between blocks.
#[derive(Clone, PartialEq, Default)]
struct Summary {
    /// A register, a queue and the number of later operations in it, in ascending order.
    pending: Vec<(u16, u8, u8)>,
    busy: [bool; QUEUES],
    has_flat: bool,
}

impl Summary {
    /// Returns whether anything changed.
    fn merge(&mut self, other: &Summary) -> bool {
        if self == other {
            return false;
        }
        let mut merged = Summary {
            pending: [&self.pending[..], &other.pending[..]].concat(),
            busy: std::array::from_fn(|queue| self.busy[queue] || other.busy[queue]),
            has_flat: self.has_flat || other.has_flat,
        };
        merged.pending.sort_unstable();
        merged.pending.dedup_by_key(|&mut (register, queue, _)| (register, queue));
        std::mem::replace(self, merged) != *self
    }
}

struct Scoreboard {
    isa: Isa,
    issued: [u32; QUEUES],
    finished: [u32; QUEUES],
    has_flat: bool,
    /// For each register, the queues with an operation on it, and that operation's number in each.
    queues: Vec<u8>,
    numbers: Vec<[u32; QUEUES]>,
    touched: Vec<u16>,
}

pub fn insert(program: &mut Program, is_entry: bool) {
    let (isa, count) = (program.isa, program.blocks.len());
    let mut board = Scoreboard {
        isa,
        issued: [0; QUEUES],
        finished: [0; QUEUES],
        has_flat: false,
        queues: vec![0; Register::COUNT],
        numbers: vec![[0; QUEUES]; Register::COUNT],
        touched: Vec::new(),
    };
    let mut summaries = vec![Summary::default(); count];
    summaries[0].busy = [!is_entry; QUEUES];
    let (mut waits, mut is_stale) = (vec![Vec::new(); count], vec![true; count]);
    let mut first_stale = 0;
    while first_stale < count {
        let (start, mut next_round) = (first_stale, count);
        for block in start..count {
            amdc_interrupt::poll();
            if !std::mem::take(&mut is_stale[block]) {
                continue;
            }
            board.load(&summaries[block]);
            waits[block].clear();
            for (index, inst) in program.blocks[block].iter().enumerate() {
                board.step(inst, index, &mut waits[block]);
            }
            let summary = board.summary();
            for target in program.successors(block).into_iter().filter(|&target| summaries[target].merge(&summary)) {
                is_stale[target] = true;
                next_round = if target <= block { next_round.min(target) } else { next_round };
            }
        }
        first_stale = next_round;
    }
    let mut spelled = Vec::new();
    for (block, waits) in program.blocks.iter_mut().zip(&mut waits) {
        join_runs(isa, block, waits);
        spelled.clear();
        for &(index, counts) in waits.iter() {
            board.spell(counts, |wait| spelled.push((index, wait)));
        }
        insert_all(block, &spelled);
        block.retain_mut(|inst| {
            inst.mods.flags.remove(Mod::ASYNC);
            !pseudo::is_pseudo(inst.op)
        });
    }
}

/// Makes one of the waits that step through a batch of loads, with next to no arithmetic or only stores between
/// them. The loads of a batch arrive about as fast as such instructions issue.
fn join_runs(isa: Isa, block: &[Inst], waits: &mut Vec<(usize, Counts)>) {
    let is_store = |inst: &Inst| {
        isa.facts(inst.op).is_some_and(|facts| {
            facts.format == Format::Global && facts.is(Flags::STORE) && !facts.is(Flags::LOAD | Flags::ATOMIC)
        })
    };
    let mut run_start = [NO_WAIT; QUEUES];
    let mut previous = waits.first().map_or(0, |first| first.0);
    waits.dedup_by(|(index, counts), (first_index, joined)| {
        let since = std::mem::replace(&mut previous, *index);
        if since == *first_index {
            run_start = *joined;
        }
        let is_short = *index - since <= LONGEST_STEP;
        if !is_short || !block[since..*index].iter().all(|inst| inst.op.unit() == Some(Unit::Valu) || is_store(inst)) {
            return false;
        }
        // A wait can only go before a store if it is for a load, and that store is then not among the later operations.
        let (stores, mut counts) = (block[*first_index..*index].iter().filter(|inst| is_store(inst)).count(), *counts);
        if stores > 0 {
            let counted = if isa.has_feature(Feature::STORE_COUNTER) { 0 } else { stores };
            let is_for_loads = (0..QUEUES).all(|queue| (counts[queue] != NO_WAIT) == (queue == LOADS));
            match usize::from(counts[LOADS]).checked_sub(counted).filter(|_| is_for_loads) {
                Some(count) => counts[LOADS] = count as u8,
                None => return false,
            }
        }
        let is_near = |queue: usize| {
            counts[queue] == NO_WAIT || (run_start[queue] != NO_WAIT && run_start[queue] <= counts[queue] + LONGEST_RUN)
        };
        let joins = (0..QUEUES).all(is_near);
        if joins {
            *joined = std::array::from_fn(|queue| joined[queue].min(counts[queue]));
        }
        joins
    });
}

impl Scoreboard {
    fn load(&mut self, summary: &Summary) {
        for register in self.touched.drain(..) {
            self.queues[usize::from(register)] = 0;
        }
        self.issued = [FAR + 1; QUEUES];
        self.finished = summary.busy.map(|is_busy| if is_busy { 0 } else { FAR + 1 });
        self.has_flat = summary.has_flat;
        for &(register, queue, later) in &summary.pending {
            self.mark(register, queue.into(), FAR + 1 - u32::from(later));
        }
    }

    fn summary(&self) -> Summary {
        let mut pending = Vec::new();
        for &register in &self.touched {
            let each = |queue| Some((register, queue as u8, self.later(register, queue)?));
            pending.extend((0..QUEUES).filter_map(each));
        }
        Summary { pending, busy: std::array::from_fn(|queue| self.is_busy(queue)), has_flat: self.has_flat }
    }

    fn is_busy(&self, queue: usize) -> bool {
        self.finished[queue] < self.issued[queue]
    }

    fn mark(&mut self, register: u16, queue: usize, number: u32) {
        let index = usize::from(register);
        if self.queues[index] == 0 {
            self.touched.push(register);
        }
        self.queues[index] |= 1 << queue;
        self.numbers[index][queue] = number;
    }

    /// How many operations came after the unfinished one on this register.
    fn later(&self, register: u16, queue: usize) -> Option<u8> {
        let number = self.numbers[usize::from(register)][queue];
        let is_pending = self.queues[usize::from(register)] >> queue & 1 != 0 && number > self.finished[queue];
        is_pending.then(|| (self.issued[queue] - number).min(MOST_COUNTED) as u8)
    }

    /// `queues` is a mask of those that matter.
    fn need(&self, run: Registers, queues: u8, counts: &mut Counts) {
        for register in
            run.iter().map(|register| register.0).filter(|&register| self.queues[usize::from(register)] & queues != 0)
        {
            for queue in (0..QUEUES).filter(|queue| queues >> queue & 1 != 0) {
                counts[queue] = counts[queue].min(self.later(register, queue).unwrap_or(NO_WAIT));
            }
        }
    }

    /// Whether nothing is on its way to or from any register that the instruction touches.
    #[inline]
    fn is_clear_of_loads(&self, inst: &Inst, facts: Facts) -> bool {
        if self.touched.is_empty() {
            return true;
        }
        let mut queues = 0;
        let mut note = |run: Registers| run.iter().for_each(|register| queues |= self.queues[usize::from(register.0)]);
        inst.for_each_src(self.isa, facts, &mut note);
        inst.for_each_def(self.isa, facts, &mut note);
        queues == 0 && !facts.is(Flags::WRITES_EXEC | Flags::READS_VCC)
    }

    fn forget_finished(&mut self) {
        self.touched.retain(|&register| {
            let (queues, numbers) = (&mut self.queues[usize::from(register)], &self.numbers[usize::from(register)]);
            *queues &=
                (0..QUEUES).fold(0, |mask, queue| mask | u8::from(numbers[queue] > self.finished[queue]) << queue);
            *queues != 0
        });
    }

    fn step(&mut self, inst: &Inst, index: usize, waits: &mut Vec<(usize, Counts)>) {
        let facts = self.isa.facts(inst.op);
        if let Some(facts) = facts
            && (self.finished == self.issued || (facts.unit() == Unit::Valu && self.is_clear_of_loads(inst, facts)))
        {
            return self.issue(inst, facts);
        }
        let mut counts = [NO_WAIT; QUEUES];
        // A load to LDS may have written what this reads, or what other waves will read once a fence has ordered LDS.
        let orders_lds = inst.op == pseudo::WAIT && inst.mods.imm & WaitFor::LDS.bits() != 0;
        if orders_lds || facts.is_some_and(|facts| facts.unit() == Unit::Ds || facts.format == Format::Flat) {
            counts[LOADS] = self.later(LDS_CONTENTS, LOADS).unwrap_or(NO_WAIT);
        }
        let drained = match (inst.op, facts) {
            (pseudo::WAIT, _) => WaitFor::from_bits_truncate(inst.mods.imm),
            (pseudo::ASYNC_MARK, _) => return self.add_async_mark(),
            (pseudo::ASYNC_WAIT, _) => {
                let awaited = MARKS.skip((inst.mods.imm as usize).min(MARKS.len() - 1));
                counts[LOADS] = awaited.filter_map(|mark| self.later(mark, LOADS)).min().unwrap_or(NO_WAIT);
                WaitFor::empty()
            }
            // A load that is still on its way could put a stale line back in the cache.
            (op::BUFFER_GL0_INV | op::BUFFER_GL1_INV | op::BUFFER_WBINVL1 | op::BUFFER_WBINVL1_VOL, _) => {
                WaitFor::VECTOR_LOADS
            }
            // The next stage reads a geometry shader's output as soon as it is told that the shader is done.
            (op::S_SENDMSG | op::S_SENDMSGHALT, _)
                if self.isa.has_feature(Feature::GEOMETRY_MESSAGES) && inst.mods.imm & 15 == GEOMETRY_DONE =>
            {
                WaitFor::VECTOR_LOADS | WaitFor::VECTOR_STORES
            }
            (op::S_SETPC_B64, _) => WaitFor::all() - WaitFor::VECTOR_STORES,
            (_, Some(facts)) => {
                // An export only reads its registers, but a parameter load shares its counter.
                let writers = if self.isa.has_feature(Feature::PARAMETER_LOADS) { u8::MAX } else { !(1 << EXPORTS) };
                inst.for_each_src(self.isa, facts, |run| {
                    self.need(run, if run.first.is_vector() { writers } else { !(1 << EXPORTS) }, &mut counts);
                });
                inst.for_each_def(self.isa, facts, |run| self.need(run, u8::MAX, &mut counts));
                if facts.is(Flags::WRITES_EXEC) {
                    self.need(EXEC, u8::MAX, &mut counts);
                }
                if facts.is(Flags::READS_VCC) {
                    self.need(Registers { first: Register::VCC, dwords: 2 }, u8::MAX, &mut counts);
                }
                // On GFX12 a store to system scope must not overtake earlier accesses.
                let is_system_store =
                    inst.mods.scope == SYSTEM_SCOPE && facts.is(Flags::STORE) && !facts.is(Flags::ATOMIC);
                if is_system_store { WaitFor::all() - WaitFor::LDS - WaitFor::EXPORTS } else { WaitFor::empty() }
            }
            (_, None) => WaitFor::empty(),
        };
        if !drained.is_empty() {
            let stores = if self.isa.has_feature(Feature::STORE_COUNTER) { STORES } else { LOADS };
            let classes = [
                (WaitFor::VECTOR_LOADS, LOADS),
                (WaitFor::VECTOR_LOADS, SAMPLES),
                (WaitFor::VECTOR_LOADS, RAYS),
                (WaitFor::VECTOR_STORES, stores),
                (WaitFor::LDS, LDS),
                (WaitFor::SCALAR, SCALAR),
                (WaitFor::EXPORTS, EXPORTS),
            ];
            for &(_, queue) in classes.iter().filter(|&&(class, queue)| drained.contains(class) && self.is_busy(queue))
            {
                counts[queue] = 0;
            }
        }
        if counts != [NO_WAIT; QUEUES] {
            let mut counts = self.wait(counts);
            // An interpolation's own field waits for every parameter.
            if facts.is_some_and(|facts| facts.format == Format::Vinterp) && inst.mods.wait == 0 {
                counts[EXPORTS] = NO_WAIT;
            }
            waits.push((index, counts));
        }
        if let Some(facts) = facts {
            self.issue(inst, facts);
        }
    }

    /// Each mark moves back by one, and the new one takes the first place.
    fn add_async_mark(&mut self) {
        for place in MARKS.rev() {
            let from = if place == *MARKS.start() { LATEST_ASYNC_LOAD } else { place - 1 };
            let kept = self.later(place, LOADS).filter(|_| place == *MARKS.end());
            let later = self.later(from, LOADS).into_iter().chain(kept).min();
            self.mark(place, LOADS, later.map_or(0, |later| self.issued[LOADS] - u32::from(later)));
        }
    }

    /// Applies a wait, made as strict as the hardware's counters need it to be.
    fn wait(&mut self, mut counts: Counts) -> Counts {
        let is_split = self.isa.has_feature(Feature::SPLIT_COUNTERS);
        let strict = |count: u8, is_unordered: bool| if count != NO_WAIT && is_unordered { 0 } else { count };
        counts[SCALAR] = strict(counts[SCALAR], true);
        counts[LDS] = strict(counts[LDS], self.has_flat || (!is_split && self.is_busy(SCALAR)));
        counts[EXPORTS] = strict(counts[EXPORTS], true);
        counts[LOADS] = strict(counts[LOADS], self.has_flat);
        let limits = Waitcnt::limits(self.isa.generation());
        for (queue, limit) in [(LOADS, limits.vm), (SAMPLES, limits.vm), (LDS, limits.lgkm), (RAYS, MOST_RAYS)] {
            counts[queue] = if counts[queue] == NO_WAIT { NO_WAIT } else { counts[queue].min(limit - 1) };
        }
        if !is_split && counts[LDS].min(counts[SCALAR]) == 0 {
            (counts[LDS], counts[SCALAR]) = (0, 0);
        }
        for queue in (0..QUEUES).filter(|&queue| counts[queue] != NO_WAIT) {
            self.finished[queue] = self.finished[queue].max(self.issued[queue] - u32::from(counts[queue]));
        }
        self.has_flat &= self.is_busy(LOADS) || self.is_busy(LDS);
        self.forget_finished();
        counts
    }

    fn spell(&self, counts: Counts, mut push: impl FnMut(Inst)) {
        if self.isa.has_feature(Feature::SPLIT_COUNTERS) {
            let mut counts = counts;
            let joined = [(LOADS, op::S_WAIT_LOADCNT_DSCNT), (STORES, op::S_WAIT_STORECNT_DSCNT)];
            if let Some((queue, op)) = joined.into_iter().find(|&(queue, _)| counts[queue].max(counts[LDS]) != NO_WAIT)
            {
                push(plain(op, i32::from(counts[queue]) << 8 | i32::from(counts[LDS])));
                (counts[queue], counts[LDS]) = (NO_WAIT, NO_WAIT);
            }
            let ops = [
                op::S_WAIT_LOADCNT,
                op::S_WAIT_STORECNT,
                op::S_WAIT_DSCNT,
                op::S_WAIT_KMCNT,
                op::S_WAIT_EXPCNT,
                op::S_WAIT_SAMPLECNT,
                op::S_WAIT_BVHCNT,
            ];
            for (op, count) in ops.into_iter().zip(counts).filter(|&(_, count)| count != NO_WAIT) {
                push(plain(op, count.into()));
            }
            return;
        }
        let wait = Waitcnt { vm: counts[LOADS], exp: counts[EXPORTS], lgkm: counts[LDS] };
        if wait != Waitcnt::NONE {
            push(plain(op::S_WAITCNT, wait.pack(self.isa.generation()).into()));
        }
        if counts[STORES] != NO_WAIT {
            push(scalar(op::S_WAITCNT_VSCNT, Register::NONE, &[Register::NULL]).with_imm(counts[STORES].into()));
        }
    }

    #[inline]
    fn issue(&mut self, inst: &Inst, facts: Facts) {
        let counts_stores = self.isa.has_feature(Feature::STORE_COUNTER);
        match facts.unit() {
            Unit::Valu => {}
            // A callee waits for all but stores before it returns.
            Unit::Salu if facts.is(Flags::CALL) => {
                self.finished = self.issued;
                self.issued[STORES] += u32::from(counts_stores);
            }
            Unit::Salu
                if matches!(inst.op, op::S_SENDMSG_RTN_B32 | op::S_SENDMSG_RTN_B64 | op::S_GET_BARRIER_STATE) =>
            {
                self.enqueue(SCALAR, inst, facts);
            }
            Unit::Salu => {}
            Unit::Smem => self.enqueue(SCALAR, inst, facts),
            Unit::Ds => {
                self.enqueue(LDS, inst, facts);
                // GDS shares the counter of LDS, but keeps no order with it.
                if inst.mods.has(Mod::GDS) {
                    self.enqueue(SCALAR, inst, facts);
                    self.hold_sources_and_exec(inst, facts);
                }
            }
            Unit::Export => self.hold_sources_and_exec(inst, facts),
            Unit::Ldsdir => self.enqueue(EXPORTS, inst, facts),
            // Invalidations count on no counter.
            _ if matches!(
                inst.op,
                op::BUFFER_GL0_INV
                    | op::BUFFER_GL1_INV
                    | op::BUFFER_WBINVL1
                    | op::BUFFER_WBINVL1_VOL
                    | op::BUFFER_INV
                    | op::BUFFER_INVL2
            ) => {}
            // A write-back must be waited for, but nothing says that it finishes in order, so it hides no load.
            _ if inst.op == op::BUFFER_WBL2 => self.issued[LOADS] += u32::from(!self.is_busy(LOADS)),
            _ => {
                let returns = inst.defs[0].is_some() || facts.is(Flags::LOAD) || inst.op == op::GLOBAL_INV;
                let queue = if facts.format == Format::Vsample {
                    SAMPLES
                } else if facts.is(Flags::RAY) && self.isa.has_feature(Feature::SPLIT_COUNTERS) {
                    RAYS
                } else if returns || !counts_stores {
                    LOADS
                } else {
                    STORES
                };
                self.enqueue(queue, inst, facts);
                if inst.mods.has(Mod::LDS) || facts.is(Flags::TO_LDS) {
                    let destination = if inst.mods.has(Mod::ASYNC) { LATEST_ASYNC_LOAD } else { LDS_CONTENTS };
                    self.mark(destination, queue, self.issued[queue]);
                }
                if facts.format == Format::Flat {
                    self.enqueue(LDS, inst, facts);
                    self.has_flat = true;
                }
                if self.isa.has_feature(Feature::STORES_READ_LATE) && facts.is(Flags::STORE | Flags::ATOMIC) {
                    self.hold_sources(inst, facts);
                }
            }
        }
    }

    fn enqueue(&mut self, queue: usize, inst: &Inst, facts: Facts) {
        self.issued[queue] += 1;
        inst.for_each_def(self.isa, facts, |run| {
            for register in run.iter() {
                self.mark(register.0, queue, self.issued[queue]);
            }
        });
    }

    /// Exports and GDS instructions read `exec` too only once they are granted the bus.
    fn hold_sources_and_exec(&mut self, inst: &Inst, facts: Facts) {
        self.hold_sources(inst, facts);
        let number = self.issued[EXPORTS];
        for register in [Register::EXEC, Register::EXEC_HI] {
            self.mark(register.0, EXPORTS, number);
        }
    }

    /// The instruction reads its VGPRs some time after it is issued.
    fn hold_sources(&mut self, inst: &Inst, facts: Facts) {
        self.issued[EXPORTS] += 1;
        inst.for_each_src(self.isa, facts, |run| {
            for register in run.iter().filter(|register| register.is_vector()) {
                self.mark(register.0, EXPORTS, self.issued[EXPORTS]);
            }
        });
    }
}
