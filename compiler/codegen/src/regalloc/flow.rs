//! Which temporaries of one kind are live between blocks. No reordering within a block changes that.
//!
//! Loops are runs of blocks, so one backward sweep is exact once each value that a loop reads from outside, or that
//! passes through it, is made live at the loop's end. Most values never leave their block, and are in no set.

use amdc_ir::Block;
use amdc_ir::waiting::LoopExits;
use amdc_machine::{Function, Graph, Kind, Predecessors, pseudo};

use super::shared_sets::{Set, SharedSets};

/// The number of a value that never leaves its block.
const LOCAL: u32 = u32::MAX;

pub struct Loops {
    /// For each block, the header of the smallest loop around it.
    pub innermost: Vec<Block>,
    /// For each header, the header of the loop around its own, and its latch.
    parents: Vec<Block>,
    pub latches: Vec<Block>,
}

impl Loops {
    pub fn new(function: &Function) -> Loops {
        let none = vec![Block::NONE; function.blocks.len()];
        let mut loops = Loops { innermost: none.clone(), parents: none.clone(), latches: none };
        let mut current = Block::NONE;
        for (number, block) in function.blocks.iter().enumerate().rev() {
            if let Some(header) = block.successors(Graph::Linear).find(|target| target.index() <= number) {
                (loops.parents[header.index()], loops.latches[header.index()]) = (current, Block(number as u32));
                current = header;
            }
            loops.innermost[number] = current;
            if current.index() == number {
                current = loops.parents[number];
            }
        }
        loops
    }

    pub fn parent(&self, header: usize) -> Block {
        self.parents[header]
    }
}

/// The operands that the phis of `target` take from `from`, by their places in the pool, each after its result's.
pub fn phi_edges<'a>(
    function: &'a Function,
    predecessors: &Predecessors,
    kind: Kind,
    (from, target): (usize, usize),
) -> impl Iterator<Item = (usize, usize)> + use<'a> {
    let edge = predecessors.of(target).partition_point(|block| block.index() < from);
    let phis = function.insts[function.blocks[target].insts()].iter().take_while(|inst| inst.op == pseudo::PHI);
    phis.filter(move |phi| function.defs(phi)[0].kind == kind)
        .map(move |phi| (phi.defs().start, phi.srcs().start + edge))
}

/// A list of temporaries for each block.
struct Lists {
    temps: Vec<u32>,
    /// Where each list starts, and where the last one ends.
    starts: Vec<u32>,
}

impl Lists {
    fn with_capacity(temps: usize, blocks: usize) -> Lists {
        let mut starts = Vec::with_capacity(blocks + 1);
        starts.push(0);
        Lists { temps: Vec::with_capacity(temps), starts }
    }

    /// The next block's list is all that was added since the last one's.
    fn close(&mut self) {
        self.starts.push(self.temps.len() as u32);
    }

    fn of(&self, block: usize) -> &[u32] {
        &self.temps[self.starts[block] as usize..self.starts[block + 1] as usize]
    }
}

/// What each block does with values.
struct Traffic {
    defined: Lists,
    /// Those of other blocks that its instructions read, each once.
    imported: Lists,
    /// Those that the phis of its successors take.
    sent: Lists,
}

impl Traffic {
    fn of(function: &Function, predecessors: &Predecessors, kind: Kind, mentions: &mut Vec<u32>) -> Traffic {
        let (temps, blocks) = (function.temp_count as usize, function.blocks.len());
        let [defined, imported, sent] = [temps, temps, blocks].map(|temps| Lists::with_capacity(temps, blocks));
        let (mut traffic, mut last_blocks) = (Traffic { defined, imported, sent }, vec![u32::MAX; temps]);
        for (number, block) in (0..).zip(&function.blocks) {
            for (position, inst) in (block.start..).zip(&function.insts[block.insts()]) {
                let operands = &function.operands[inst.operands()];
                if !operands.iter().any(|operand| operand.kind == kind) && inst.op != pseudo::CALL {
                    continue;
                }
                mentions.push(position);
                let (defs, srcs) = operands.split_at(inst.defs().len());
                for temp in srcs.iter().filter_map(|src| src.temp_of(kind)) {
                    if last_blocks[temp] != number && inst.op != pseudo::PHI {
                        last_blocks[temp] = number;
                        traffic.imported.temps.push(temp as u32);
                    }
                }
                for temp in defs.iter().filter_map(|def| def.temp_of(kind)) {
                    last_blocks[temp] = number;
                    traffic.defined.temps.push(temp as u32);
                }
            }
            for target in block.successors(Graph::of(kind)) {
                for (_, place) in phi_edges(function, predecessors, kind, (number as usize, target.index())) {
                    traffic.sent.temps.extend(function.operands[place].temp().map(|temp| temp as u32));
                }
            }
            for lists in [&mut traffic.defined, &mut traffic.imported, &mut traffic.sent] {
                lists.close();
            }
        }
        traffic
    }
}

pub struct Flow {
    pub kind: Kind,
    pub predecessors: Predecessors,
    sets: SharedSets,
    /// Each block's live values before its phis, and before its edges.
    live_in: Vec<Set>,
    live_out: Vec<Set>,
    /// Sets know a temporary by its place in the order of definitions.
    numbers: Vec<u32>,
    temps: Vec<u32>,
    /// Where each block's own values start in that order, and where the last one's end.
    first_numbers: Vec<u32>,
    /// From the last block to the first: what its edges read, or the next round of its loop.
    final_reads: Lists,
}

impl Flow {
    /// Also gives the positions of the calls, and of the instructions that have an operand of this kind.
    pub fn new(function: &Function, loops: &Loops, kind: Kind) -> (Flow, Vec<u32>) {
        let (blocks, predecessors) = (function.blocks.len(), function.predecessors(Graph::of(kind)));
        let mut mentions = Vec::with_capacity(function.insts.len());
        let traffic = Traffic::of(function, &predecessors, kind, &mut mentions);
        let (mut numbers, mut temps, mut first_numbers) =
            (vec![LOCAL; function.temp_count as usize], Vec::new(), vec![0]);
        for &temp in traffic.imported.temps.iter().chain(&traffic.sent.temps) {
            numbers[temp as usize] = 0;
        }
        for block in 0..blocks {
            for &temp in traffic.defined.of(block) {
                if numbers[temp as usize] != LOCAL {
                    numbers[temp as usize] = temps.len() as u32;
                    temps.push(temp);
                }
            }
            first_numbers.push(temps.len() as u32);
        }
        let mut flow = Flow {
            kind,
            predecessors,
            sets: SharedSets::new(temps.len() as u32 + 1),
            live_in: vec![Set::EMPTY; blocks],
            live_out: vec![Set::EMPTY; blocks],
            numbers,
            temps,
            first_numbers,
            final_reads: Lists::with_capacity(traffic.sent.temps.len() + blocks, blocks),
        };
        flow.sweep(function, loops, &traffic);
        (flow, mentions)
    }

    fn sweep(&mut self, function: &Function, loops: &Loops, traffic: &Traffic) {
        let mut loop_uses = self.loop_uses(loops, traffic);
        let exits = LoopExits::new(function.blocks.len(), |block| self.predecessors.of(block.index()));
        for block in (0..function.blocks.len()).rev() {
            amdc_interrupt::poll();
            let (header, mut live) = (loops.innermost[block], Set::EMPTY);
            let is_latch = header != Block::NONE && loops.latches[header.index()].index() == block;
            for exit in is_latch.then(|| exits.of(header)).into_iter().flatten() {
                let passing = self.sets.below(self.live_in[exit.index()], self.first_numbers[header.index()]);
                live = self.sets.union(live, passing);
            }
            for target in function.blocks[block].successors(Graph::of(self.kind)) {
                live = self.sets.union(live, self.live_in[target.index()]);
            }
            let first_read = self.final_reads.temps.len();
            self.final_reads.temps.extend_from_slice(traffic.sent.of(block));
            while let Some((_, temp)) = loop_uses.pop_if(|(latch, _)| latch.index() == block) {
                self.final_reads.temps.push(temp);
            }
            self.final_reads.close();
            for &temp in &self.final_reads.temps[first_read..] {
                self.sets.put(&mut live, self.numbers[temp as usize], true);
            }
            self.live_out[block] = live;
            self.sets.freeze();
            for own in self.first_numbers[block]..self.first_numbers[block + 1] {
                self.sets.put(&mut live, own, false);
            }
            for &temp in traffic.imported.of(block) {
                self.sets.put(&mut live, self.numbers[temp as usize], true);
            }
            self.live_in[block] = live;
            self.sets.freeze();
        }
    }

    /// Each value that a loop reads from outside, with the latch of the outermost such loop, in order of latches.
    fn loop_uses(&self, loops: &Loops, traffic: &Traffic) -> Vec<(Block, u32)> {
        let (mut uses, mut open_loops) = (Vec::new(), Vec::<Block>::new());
        // The latch up to which each value is known to be live.
        let mut live_until = vec![0; self.temps.len()];
        for block in 0..self.live_in.len() {
            while open_loops.pop_if(|header| loops.latches[header.index()].index() < block).is_some() {}
            open_loops.extend(Some(loops.innermost[block]).filter(|header| header.index() == block));
            let Some(innermost) = open_loops.last() else { continue };
            for &temp in traffic.imported.of(block).iter().chain(traffic.sent.of(block)) {
                let number = self.numbers[temp as usize];
                let starts_before_it = |header: &Block| self.first_numbers[header.index()] <= number;
                if !starts_before_it(innermost) && live_until[number as usize] < block {
                    let latch = loops.latches[open_loops[open_loops.partition_point(starts_before_it)].index()];
                    live_until[number as usize] = latch.index();
                    uses.push((latch, temp));
                }
            }
        }
        uses.sort_unstable();
        uses
    }

    /// The values that count as read at the block's last instruction.
    pub fn final_reads(&self, block: usize) -> &[u32] {
        self.final_reads.of(self.live_in.len() - 1 - block)
    }

    #[inline]
    fn holds(&self, set: Set, temp: usize) -> bool {
        self.numbers[temp] != LOCAL && self.sets.contains(set, self.numbers[temp])
    }

    #[inline]
    pub fn is_live_in(&self, block: usize, temp: usize) -> bool {
        self.holds(self.live_in[block], temp)
    }

    #[inline]
    pub fn is_live_out(&self, block: usize, temp: usize) -> bool {
        self.holds(self.live_out[block], temp)
    }

    /// For a value that the block reads: whether an earlier one defines it.
    #[inline]
    pub fn is_imported(&self, block: usize, temp: usize) -> bool {
        self.numbers[temp] < self.first_numbers[block]
    }

    pub fn live_in_count(&self, block: usize) -> usize {
        self.sets.len(self.live_in[block])
    }

    pub fn live_out_count(&self, block: usize) -> usize {
        self.sets.len(self.live_out[block])
    }

    fn for_each_not_in(&self, set: Set, other: Set, mut visit: impl FnMut(usize)) {
        self.sets.for_each_not_in(set, other, |number| visit(self.temps[number as usize] as usize));
    }

    /// The values that are live into one block and not into the other.
    pub fn for_each_change(&self, blocks: [usize; 2], mut visit: impl FnMut(usize)) {
        let [a, b] = blocks.map(|block| self.live_in[block]);
        self.for_each_not_in(a, b, &mut visit);
        self.for_each_not_in(b, a, &mut visit);
    }

    /// The values that are live at the end of one block, and that an edge does not bring into another.
    pub fn for_each_left_behind(&self, from: usize, to: usize, visit: impl FnMut(usize)) {
        self.for_each_not_in(self.live_out[from], self.live_in[to], visit);
    }

    /// The values that pass through a block, less some that are live at the end of `other` too.
    pub fn for_each_passing(&self, block: usize, other: Option<usize>, mut visit: impl FnMut(usize)) {
        let other = other.map_or(Set::EMPTY, |other| self.live_out[other]);
        self.for_each_not_in(self.live_out[block], other, |temp| {
            if self.is_imported(block, temp) {
                visit(temp);
            }
        });
    }
}
