//! Copies a body so that some of its blocks can be copied several times.
//!
//! Such blocks form regions. A value that is used outside its region may come from any of the copies, so it goes through
//! a stack slot, which `promote` then turns into phis.

use amdc_ir::{Access, AddressSpace, Block, Body, Builder, Flags, Op, StackSlot, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::copier::Args;

pub struct Duplicator<'a> {
    body: &'a Body,
    pub out: Builder,
    /// The next copy of each block, once an edge leads to it. Where it is taken away, later edges lead to a new one.
    pub entries: Vec<Block>,
    homes: Vec<Block>,
    /// For each block, some block that stands for its region.
    regions: Vec<Option<Block>>,
    values: Vec<Value>,
    slots: FxHashMap<Value, Value>,
}

impl<'a> Duplicator<'a> {
    pub fn new(body: &'a Body, regions: Vec<Option<Block>>) -> Self {
        let mut this = Self {
            body,
            out: Builder::new(body.tables.clone(), 2 * body.insts().len()),
            entries: vec![Block::NONE; body.block_count()],
            homes: body.value_blocks(),
            regions,
            values: vec![Value::NONE; body.insts().len()],
            slots: FxHashMap::default(),
        };
        this.entries[0] = Block::ENTRY;
        if this.regions.iter().any(Option::is_some) {
            this.make_slots();
        }
        this
    }

    fn make_slots(&mut self) {
        let body = self.body;
        for user in body.values() {
            let home = self.homes[user.index()];
            for (position, &arg) in body.args(user).iter().enumerate() {
                let place = if body.inst(user).op == Op::Phi { body.predecessors(home)[position] } else { home };
                if self.has_left(arg, place) && !self.slots.contains_key(&arg) {
                    let slots = &mut self.out.tables.stack_slots;
                    slots.push(StackSlot { bytes: body.ty(arg).bytes(), align: 4 });
                    let number = slots.len() as u64 - 1;
                    self.slots.insert(arg, self.out.leaf(Op::StackSlot, Type::pointer(AddressSpace::Private), number));
                }
            }
        }
    }

    fn has_left(&self, value: Value, place: Block) -> bool {
        let region = self.regions[self.homes[value.index()].index()];
        region.is_some() && region != self.regions[place.index()]
    }

    #[inline]
    fn operand(&mut self, value: Value, place: Block) -> Value {
        if self.slots.is_empty() || !self.has_left(value, place) {
            return self.values[value.index()];
        }
        self.out.push(Op::Load, self.body.ty(value), &[self.slots[&value]], slot_access(), Flags::empty())
    }

    /// Fills the block's next copy, if an edge leads to that. Later edges lead to the same copy.
    pub fn copy(&mut self, block: Block, only_successor: Option<Block>) {
        self.fill(block, self.entries[block.index()], only_successor);
    }

    /// The same, but later edges, the block's own too, lead to a new copy.
    pub fn copy_once_more(&mut self, block: Block, only_successor: Option<Block>) {
        let copy = std::mem::replace(&mut self.entries[block.index()], Block::NONE);
        self.fill(block, copy, only_successor);
    }

    fn fill(&mut self, block: Block, copy: Block, only_successor: Option<Block>) {
        if copy == Block::NONE {
            return;
        }
        let body = self.body;
        self.out.switch_to(copy);
        for (position, value) in body.values_in(block).enumerate() {
            let inst = body.inst(value);
            self.out.set_origin(body.origin(value));
            let ready = if inst.op == Op::Phi { &[] } else { body.args(value) };
            let args: Args = ready.iter().map(|&arg| self.operand(arg, block)).collect();
            self.values[value.index()] = match inst.op {
                Op::Phi => self.out.phis(copy)[position],
                Op::Const | Op::Undef | Op::Param | Op::StackSlot => self.out.leaf(inst.op, inst.ty, inst.imm),
                _ if value != body.terminator(block) => self.out.push(inst.op, inst.ty, &args, inst.imm, inst.flags),
                _ if let Some(only) = only_successor => self.end_block(block, Op::Jump, &[], &[only]),
                op => self.end_block(block, op, &args, body.successors(block)),
            };
            if let Some(&slot) = self.slots.get(&value) {
                let args = [slot, self.values[value.index()]];
                self.out.push(Op::Store, Type::VOID, &args, slot_access(), Flags::empty());
            }
        }
    }

    fn end_block(&mut self, block: Block, op: Op, args: &[Value], successors: &[Block]) -> Value {
        let (body, here) = (self.body, self.out.current_block());
        for &to in successors {
            if self.entries[to.index()] == Block::NONE {
                self.entries[to.index()] = self.out.new_block();
                for phi in body.phis(to) {
                    let copy = self.out.phi(self.entries[to.index()], body.ty(phi));
                    self.out.inst_mut(copy).flags = body.inst(phi).flags;
                }
            }
            let edge = body.predecessors(to).partition_point(|&from| from < block);
            for (position, phi) in body.phis(to).enumerate() {
                let (copy, value) =
                    (self.out.phis(self.entries[to.index()])[position], self.operand(body.args(phi)[edge], block));
                self.out.add_incoming(copy, here, value);
            }
        }
        let copies: SmallVec<[Block; 2]> = successors.iter().map(|to| self.entries[to.index()]).collect();
        self.out.terminate(op, args, &copies)
    }
}

fn slot_access() -> u64 {
    Access::new(AddressSpace::Private, 4).to_imm()
}
