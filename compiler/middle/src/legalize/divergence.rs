//! Finds the values that lanes may disagree on, and with them the path of the wave through the blocks.
//!
//! Needs: the order and the loop shape of `structure`.
//!
//! The two depend on each other. One sweep over the blocks carries the set of later blocks that lanes may be waiting
//! at. The wave always goes on to the first of them, so a branch past one, or to one, makes its lanes wait too. Phis
//! are divergent in a block that lanes wait for, and a loop is divergent if lanes wait outside it while it runs.
//! Sweeps repeat while a back edge brings news.

use amdc_ir::cfg::Dominators;
use amdc_ir::waiting::{LoopExits, Waiting, WaitingLists};
use amdc_ir::{
    AddressSpace, Arrival, Block, BlockPlan, Body, Convention, Inst, Op, ParamFlags, Signature, Uniformity, Value,
};

/// After this many sweeps every loop is taken for divergent, which is always safe, and settles at once.
const MAX_SWEEPS: usize = 32;

pub struct Divergence {
    pub plan: Vec<BlockPlan>,
    pub dominators: Dominators,
    values: Vec<bool>,
    homes: Vec<Block>,
    /// For each block, the header and latch of the smallest divergent loop around it.
    divergent_loops: Vec<(Block, Block)>,
}

/// The blocks that lanes may be waiting for when the wave comes to each block.
struct Arrivals {
    lists: WaitingLists<()>,
    at: Vec<Waiting>,
}

impl Arrivals {
    fn add(&mut self, block: Block, waiting: Waiting) {
        self.at[block.index()] = match self.at[block.index()] {
            known if known == Waiting::default() => waiting,
            known => self.lists.merge(&[known, waiting], |_| ()),
        };
    }

    /// The wave may find a block empty of lanes, and go on to the first that has some.
    fn skip_to_first(&mut self, waiting: Waiting) {
        if let Some((first, (), rest)) = self.lists.split_first(waiting) {
            self.add(first, rest);
        }
    }
}

const NO_LOOP: (Block, Block) = (Block::ENTRY, Block::NONE);

impl Divergence {
    pub fn of(body: &Body) -> Divergence {
        let plan = body.blocks().map(|block| BlockPlan {
            arrival: Arrival::Direct,
            latch: body.predecessors(block).last().copied().filter(|&last| last >= block),
            heads_divergent_loop: false,
        });
        let mut divergence = Divergence {
            plan: plan.collect(),
            dominators: Dominators::new(body),
            values: vec![false; body.insts().len()],
            homes: body.value_blocks(),
            divergent_loops: vec![NO_LOOP; body.block_count()],
        };
        let (mut sweeps, exits) = (0, LoopExits::new(body.block_count(), |block| body.predecessors(block)));
        while divergence.sweep(body, &exits) {
            sweeps += 1;
            if sweeps == MAX_SWEEPS {
                divergence.give_up_on_loops(body);
            }
        }
        divergence.find_reconvergence(body);
        divergence
    }

    /// For a terminator, whether lanes may split there.
    pub fn is_divergent(&self, value: Value) -> bool {
        self.values[value.index()]
    }

    pub fn is_uniform_at(&self, value: Value, place: Block) -> bool {
        !self.is_divergent(value) && self.loop_left(self.home(value), place).is_none()
    }

    pub fn home(&self, value: Value) -> Block {
        self.homes[value.index()]
    }

    /// The header of a loop that lanes leave at different times on their way from `from` to `to`.
    pub fn loop_left(&self, from: Block, to: Block) -> Option<Block> {
        let (header, latch) = self.divergent_loops[from.index()];
        (to > latch).then_some(header)
    }

    /// Returns whether another sweep is needed.
    fn sweep(&mut self, body: &Body, exits: &LoopExits) -> bool {
        let mut arrivals =
            Arrivals { lists: WaitingLists::default(), at: vec![Waiting::default(); body.block_count()] };
        // Each with its header and latch; then the same for those that are known to be divergent.
        let (mut open_loops, mut divergent_loops) = (Vec::<(Block, Block)>::new(), Vec::new());
        let mut again = false;
        for block in body.blocks() {
            amdc_interrupt::poll();
            let (mut waiting, plan) = (arrivals.at[block.index()], self.plan[block.index()]);
            if let Some(latch) = plan.latch {
                open_loops.push((block, latch));
                if plan.heads_divergent_loop {
                    divergent_loops.push((block, latch));
                    for exit in exits.of(block) {
                        waiting = self.wait_at(exit, waiting, &mut arrivals);
                    }
                }
            }
            self.divergent_loops[block.index()] = divergent_loops.last().copied().unwrap_or(NO_LOOP);
            for value in body.values_in(block) {
                _ = self.update(body, block, value);
            }

            let successors = body.successors(block);
            let splits = successors.len() == 2 && self.is_divergent(body.terminator(block));
            for &target in successors {
                for &(header, latch) in open_loops.iter().rev().take_while(|&&(_, latch)| target > latch) {
                    if splits || arrivals.lists.first(waiting) <= latch {
                        again |= !std::mem::replace(&mut self.plan[header.index()].heads_divergent_loop, true);
                    }
                }
            }
            if splits {
                waiting = self.wait_at(successors[0].max(successors[1]), waiting, &mut arrivals);
            }
            for &target in successors.iter().filter(|&&target| target > block) {
                let mut waiting = waiting;
                if arrivals.lists.first(waiting) <= target {
                    waiting = self.wait_at(target, waiting, &mut arrivals);
                } else {
                    arrivals.add(target, waiting);
                }
                arrivals.skip_to_first(waiting);
            }
            if let Some((header, _)) = open_loops.pop_if(|&mut (_, latch)| latch == block) {
                divergent_loops.pop_if(|&mut (_, latch)| latch == block);
                for phi in body.phis(header) {
                    again |= self.update(body, header, phi);
                }
                arrivals.skip_to_first(waiting);
            }
        }
        again
    }

    fn wait_at(&mut self, block: Block, waiting: Waiting, arrivals: &mut Arrivals) -> Waiting {
        self.plan[block.index()].arrival = Arrival::Collect;
        arrivals.lists.with(waiting, block, ())
    }

    /// Returns whether the value has just become divergent.
    #[inline]
    fn update(&mut self, body: &Body, block: Block, value: Value) -> bool {
        if self.is_divergent(value) {
            return false;
        }
        let (inst, args) = (body.inst(value), body.args(value));
        // A header's phi reads its operand at the latch, which may be past an inner loop.
        let place = if inst.op == Op::Phi { self.plan[block.index()].latch.unwrap_or(block) } else { block };
        let differs = |&arg: &Value| !self.is_uniform_at(arg, place);
        let divergent = match uniformity(inst, &body.tables.signature) {
            Uniformity::Follows if inst.op == Op::Phi && self.plan[block.index()].arrival != Arrival::Direct => {
                args.len() > 1 || args.iter().any(differs)
            }
            Uniformity::Follows => args.iter().any(differs),
            fixed => fixed == Uniformity::Divergent,
        };
        self.values[value.index()] = divergent;
        divergent
    }

    fn give_up_on_loops(&mut self, body: &Body) {
        for (header, plan) in body.blocks().zip(&mut self.plan).filter(|(_, plan)| plan.latch.is_some()) {
            plan.heads_divergent_loop = true;
            for phi in body.phis(header) {
                self.values[phi.index()] = true;
            }
        }
    }

    /// A block gets all the lanes of a dominator if no edge between the two leads past it.
    fn find_reconvergence(&mut self, body: &Body) {
        if self.plan.iter().all(|plan| plan.arrival == Arrival::Direct) {
            return;
        }
        // The blocks whose furthest successor is beyond that of every later block.
        let mut reaches: Vec<(Block, Block)> = Vec::new();
        // For each block seen, the header of the outermost finished loop that holds it.
        let mut finished_loops: Vec<(Block, Block)> = Vec::new();
        for block in body.blocks() {
            if let (Arrival::Collect, Some(mut from)) =
                (self.plan[block.index()].arrival, self.dominators.parent(block))
            {
                let around = finished_loops.get(finished_loops.partition_point(|&(_, latch)| latch < from));
                if let Some(&(header, _)) = around.filter(|&&(header, _)| header <= from) {
                    from = body.predecessors(header)[0];
                }
                let furthest = reaches[reaches.partition_point(|&(source, _)| source < from)].1;
                if furthest <= block {
                    self.plan[block.index()].arrival = Arrival::Reconverge(from);
                }
            }
            let reach = body.successors(block).iter().copied().max().unwrap_or(Block::NONE);
            while reaches.pop_if(|&mut (_, earlier)| earlier <= reach).is_some() {}
            reaches.push((block, reach));
            if let Some(&header) = body.successors(block).iter().find(|&&target| target <= block) {
                while finished_loops.pop_if(|&mut (inner, _)| inner > header).is_some() {}
                finished_loops.push((header, block));
            }
        }
    }
}

/// The operation's uniformity, with the cases that depend on the instruction.
pub fn uniformity(inst: &Inst, signature: &Signature) -> Uniformity {
    match inst.op {
        Op::Param if signature.convention == Convention::Kernel => Uniformity::Uniform,
        Op::Param if signature.params[inst.imm as usize].flags.contains(ParamFlags::INREG) => Uniformity::Uniform,
        Op::Param => Uniformity::Divergent,
        // Equal private addresses name a different place in each lane.
        Op::Load if matches!(inst.access().space, AddressSpace::Private | AddressSpace::Flat) => Uniformity::Divergent,
        Op::DynamicAlloca => Uniformity::Uniform,
        op => op.uniformity(),
    }
}
