//! Turns a builder's loose instructions into a canonical body.
//!
//! Unreachable blocks and unused values go, replacements are applied, and what is left is numbered in block order,
//! with leaves in order of first use. So two builders that were given the same program give equal bodies.

use smallvec::SmallVec;

use crate::body::BlockStart;
use crate::builder::is_leaf;
use crate::cfg::{Graph, reverse_postorder};
use crate::{Block, Body, Builder, Effect, Inst, Op, Value};

/// The classes of a value that is not used, and of a leaf that has no number yet.
const DEAD: u32 = u32::MAX;
const LEAF: u32 = u32::MAX - 1;
/// A block has a bucket for its phis, one for its terminator, and one for all between.
const BUCKETS: usize = 3;

/// The live values, by where they go.
struct Census {
    /// Each value's bucket, or [`DEAD`] or [`LEAF`].
    classes: Vec<u32>,
    sizes: Vec<u32>,
    leaves: u32,
}

impl Builder {
    /// The body, with its blocks in reverse postorder. Every reachable block must have a terminator.
    pub fn finish(self) -> Body {
        let order = reverse_postorder(&self);
        self.finish_in_order(&order)
    }

    /// `order` lists exactly the reachable blocks, each after its dominators.
    pub fn finish_in_order(mut self, order: &[Block]) -> Body {
        let mut numbers = vec![Block::NONE; self.blocks.len()];
        for (number, block) in (0..).zip(order) {
            numbers[block.index()] = Block(number);
        }
        let mut body = Body {
            tables: std::mem::take(&mut self.tables),
            positions: std::mem::take(&mut self.positions.positions),
            args: Vec::with_capacity(self.args.len()),
            successors: Vec::with_capacity(2 * order.len()),
            starts: Vec::with_capacity(order.len() + 1),
            ..Body::default()
        };
        self.copy_edges(order, &numbers, &mut body);
        self.order_phi_operands(order, &numbers, &body);
        let gone = self.apply_replacements();
        let census = self.take_census(order, &numbers, &gone);
        self.copy_insts(census, &mut body);
        body
    }

    fn copy_edges(&self, order: &[Block], numbers: &[Block], body: &mut Body) {
        for &block in order {
            body.starts.push(BlockStart { inst: 0, successor: body.successors.len() as u32, predecessor: 0 });
            body.successors.extend(self.successors(block).iter().map(|to| numbers[to.index()]));
        }
        body.starts.push(BlockStart { inst: 0, successor: body.successors.len() as u32, predecessor: 0 });
        body.find_predecessors();
    }

    /// Gives each phi an ordinary operand list, parallel to its block's predecessors.
    fn order_phi_operands(&mut self, order: &[Block], numbers: &[Block], body: &Body) {
        for (number, block) in (0..).zip(order) {
            let predecessors = body.predecessors(Block(number));
            for phi in std::mem::take(&mut self.blocks[block.index()].phis) {
                if self.inst(phi).op != Op::Phi {
                    continue;
                }
                let mut operands: SmallVec<[Value; 8]> = SmallVec::from_elem(Value::NONE, predecessors.len());
                for &(from, value) in self.incoming(phi) {
                    if let Ok(position) = predecessors.binary_search(&numbers[from.index()]) {
                        operands[position] = value;
                    }
                }
                for operand in operands.iter_mut().filter(|operand| **operand == Value::NONE) {
                    *operand = self.undef(self.ty(phi));
                }
                let count = u16::try_from(operands.len()).expect("front ends refuse more predecessors");
                let inst = &mut self.insts[phi.index()];
                (inst.first_arg, inst.arg_count, inst.imm) = (self.args.len() as u32, count, 0);
                self.args.extend_from_slice(&operands);
            }
        }
    }

    /// Returns the replacement of each value, or nothing at all if there are none.
    fn apply_replacements(&mut self) -> Vec<Value> {
        if self.replacements.is_empty() {
            return Vec::new();
        }
        let mut next = vec![Value::NONE; self.insts.len()];
        for &(old, new) in &self.replacements {
            next[old.index()] = new;
        }
        for arg in &mut self.args {
            let mut last = *arg;
            while next[last.index()] != Value::NONE {
                last = next[last.index()];
            }
            while *arg != last {
                *arg = std::mem::replace(&mut next[arg.index()], last);
            }
        }
        next
    }

    fn take_census(&self, order: &[Block], numbers: &[Block], replaced: &[Value]) -> Census {
        let (mut live, mut classes) = (vec![false; self.insts.len()], vec![DEAD; self.insts.len()]);
        let (mut sizes, mut leaves) = (vec![0; order.len() * BUCKETS], 0);
        for block in order {
            live[self.blocks[block.index()].terminator.index()] = true;
        }
        // One backward sweep finds nearly everything, since most operands were made before their users.
        let mut later = Vec::new();
        for (index, inst) in self.insts.iter().enumerate().rev() {
            let stays = || {
                inst.has_effect()
                    && inst.op.effect() != Effect::Terminates
                    && numbers[self.homes[index].index()] != Block::NONE
                    && replaced.get(index).is_none_or(|&new| new == Value::NONE)
            };
            if !live[index] && !stays() {
                continue;
            }
            live[index] = true;
            let mut user = index;
            loop {
                let inst = &self.insts[user];
                if is_leaf(inst.op) {
                    (classes[user], leaves) = (LEAF, leaves + 1);
                } else {
                    let rank = usize::from(inst.op != Op::Phi) + usize::from(inst.op.effect() == Effect::Terminates);
                    let bucket = numbers[self.homes[user].index()].index() * BUCKETS + rank;
                    classes[user] = bucket as u32;
                    sizes[bucket] += 1;
                }
                for arg in &self.args[inst.arg_range()] {
                    if arg.index() > index && !live[arg.index()] {
                        later.push(arg.index());
                    }
                    live[arg.index()] = true;
                }
                let Some(next) = later.pop() else { break };
                user = next;
            }
        }
        Census { classes, sizes, leaves }
    }

    fn copy_insts(&self, Census { classes: mut numbers, sizes: mut next_free, leaves }: Census, body: &mut Body) {
        let mut total = leaves;
        for size in &mut next_free {
            total += std::mem::replace(size, total);
        }
        for (start, &first) in body.starts.iter_mut().zip(next_free.iter().step_by(BUCKETS).chain([&total])).skip(1) {
            start.inst = first;
        }
        let mut sources = vec![0; total as usize];
        for (index, number) in (0..).zip(&mut numbers).filter(|(_, class)| **class < LEAF) {
            let place = &mut next_free[*number as usize];
            (sources[*place as usize], *number) = (index, *place);
            *place += 1;
        }
        let (mut args, mut next_leaf) = (std::mem::take(&mut body.args), 0);
        for place in leaves as usize..sources.len() {
            for arg in &self.args[self.insts[sources[place] as usize].arg_range()] {
                let number = &mut numbers[arg.index()];
                if *number == LEAF {
                    (sources[next_leaf as usize], *number) = (arg.0, next_leaf);
                    next_leaf += 1;
                }
                args.push(Value(*number));
            }
        }
        let mut next_arg = 0;
        let renumbered = |&source: &u32| {
            let inst = Inst { first_arg: next_arg, ..self.insts[source as usize] };
            next_arg += u32::from(inst.arg_count);
            inst
        };
        (body.insts, body.args) = (sources.iter().map(renumbered).collect(), args);
        body.origins = sources.iter().map(|&source| self.origins[source as usize]).collect();
    }
}
