//! Makes a body in any order: instructions can be added to any block at any time, and edges redirected.
//!
//! [`Builder::finish`] sorts it all out, so passes need not tidy up after themselves.

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::cfg::Graph;
use crate::{Block, Body, Flags, Inst, Op, Origin, PositionWriter, Site, Tables, Type, Value};

pub struct Builder {
    pub tables: Tables,
    pub(crate) insts: Vec<Inst>,
    pub(crate) args: Vec<Value>,
    pub(crate) homes: Vec<Block>,
    pub(crate) origins: Vec<Origin>,
    pub(crate) blocks: Vec<OpenBlock>,
    /// For each phi, by its immediate.
    pub(crate) incoming: Vec<Incoming>,
    pub(crate) replacements: Vec<(Value, Value)>,
    leaves: FxHashMap<(Op, Type, u64), Value>,
    current: Block,
    origin: Origin,
    /// For a reader of debug information.
    pub positions: PositionWriter,
}

pub(crate) type Incoming = SmallVec<[(Block, Value); 2]>;

pub(crate) struct OpenBlock {
    pub phis: SmallVec<[Value; 4]>,
    pub terminator: Value,
    pub successors: SmallVec<[Block; 2]>,
}

impl Builder {
    /// Starts in the entry block. `capacity` is a guess at the number of instructions.
    pub fn new(tables: Tables, capacity: usize) -> Builder {
        let mut builder = Builder {
            tables,
            insts: Vec::with_capacity(capacity),
            args: Vec::with_capacity(capacity * 2),
            homes: Vec::with_capacity(capacity),
            origins: Vec::with_capacity(capacity),
            blocks: Vec::new(),
            incoming: Vec::new(),
            replacements: Vec::new(),
            leaves: FxHashMap::with_capacity_and_hasher(capacity / 8, FxBuildHasher),
            current: Block::ENTRY,
            origin: Origin::UNKNOWN,
            positions: PositionWriter::default(),
        };
        builder.new_block();
        builder
    }

    /// A builder that holds all of `body`, with the same numbers for its values and blocks.
    pub fn reopen(body: &Body) -> Builder {
        let mut builder = Builder::new(body.tables.clone(), 0);
        builder.insts.clone_from(&body.insts);
        builder.args.clone_from(&body.args);
        builder.homes = body.value_blocks();
        builder.origins.clone_from(&body.origins);
        builder.origins.resize(body.insts.len(), Origin::UNKNOWN);
        builder.blocks.clear();
        for block in body.blocks() {
            let phis: SmallVec<[Value; 4]> = body.phis(block).collect();
            for &phi in &phis {
                let inst = &mut builder.insts[phi.index()];
                (inst.imm, inst.arg_count) = (builder.incoming.len() as u64, 0);
                let pairs = body.predecessors(block).iter().copied().zip(body.args(phi).iter().copied());
                builder.incoming.push(pairs.collect());
            }
            let successors = SmallVec::from_slice(body.successors(block));
            builder.blocks.push(OpenBlock { phis, terminator: body.terminator(block), successors });
        }
        let leaves = body.values().zip(&body.insts).take_while(|(_, inst)| is_leaf(inst.op));
        builder.leaves = leaves.map(|(value, inst)| ((inst.op, inst.ty, inst.imm), value)).collect();
        builder
    }

    pub fn new_block(&mut self) -> Block {
        self.blocks.push(OpenBlock { phis: SmallVec::new(), terminator: Value::NONE, successors: SmallVec::new() });
        Block(self.blocks.len() as u32 - 1)
    }

    /// Further instructions go at the end of `block`, but before its terminator.
    pub fn switch_to(&mut self, block: Block) {
        amdc_interrupt::poll();
        self.current = block;
    }

    pub fn current_block(&self) -> Block {
        self.current
    }

    /// Further instructions come from this place in the source.
    pub fn set_origin(&mut self, origin: Origin) {
        self.origin = origin;
    }

    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// For a reader that learns of an instruction's site only once it has added its values.
    pub fn set_site_since(&mut self, first_value: usize, site: Site) {
        for origin in &mut self.origins[first_value..] {
            origin.site = site;
        }
    }

    /// Adds any instruction but a phi, a terminator, or what [`Builder::leaf`] makes.
    #[inline]
    pub fn push(&mut self, op: Op, ty: Type, args: &[Value], imm: u64, flags: Flags) -> Value {
        assert!(args.len() <= Inst::MAX_ARGS, "front ends refuse longer operand lists");
        if self.insts.len().is_multiple_of(256) {
            amdc_interrupt::poll();
        }
        let first_arg = self.args.len() as u32;
        for &arg in args {
            self.args.push(arg);
        }
        self.insts.push(Inst { op, arg_count: args.len() as u16, flags, ty, first_arg, imm });
        self.homes.push(self.current);
        self.origins.push(self.origin);
        Value(self.insts.len() as u32 - 1)
    }

    /// An instruction with no immediate and no flags.
    #[inline]
    pub fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.push(op, ty, args, 0, Flags::empty())
    }

    /// The one `const`, `undef`, `param` or `stack_slot` with this type and immediate. It is usable in every block.
    pub fn leaf(&mut self, op: Op, ty: Type, imm: u64) -> Value {
        debug_assert!(is_leaf(op));
        let next = Value(self.insts.len() as u32);
        let value = *self.leaves.entry((op, ty, imm)).or_insert(next);
        if value == next {
            self.push(op, ty, &[], imm, Flags::empty());
            self.homes[value.index()] = Block::ENTRY;
        }
        value
    }

    /// A scalar or pointer constant; `bits` is truncated or zero-extended to the type.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        debug_assert!(!ty.is_vector());
        self.leaf(Op::Const, ty, bits & ty.mask())
    }

    /// A scalar constant of any width, from its 64-bit words, the lowest first. May add instructions.
    pub fn wide_constant(&mut self, ty: Type, words: &[u64]) -> Value {
        if ty.bits() <= 64 || words[1..].iter().all(|&word| word == 0) {
            return self.constant(ty, words[0]);
        }
        let elements: Vec<_> = words.iter().map(|&word| self.constant(Type::S64, word)).collect();
        let vector = self.op(Op::BuildVector, Type::S64.vector(words.len() as u32), &elements);
        let whole = Type::scalar(64 * words.len() as u32);
        let value = self.op(Op::Bitcast, whole, &[vector]);
        if whole == ty { value } else { self.op(Op::Trunc, ty, &[value]) }
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.leaf(Op::Undef, ty, 0)
    }

    pub fn param(&mut self, index: usize) -> Value {
        self.leaf(Op::Param, self.tables.signature.params[index].ty, index as u64)
    }

    /// A phi in `block`. A predecessor that is given no value brings an undefined one.
    pub fn phi(&mut self, block: Block, ty: Type) -> Value {
        let phi = self.push(Op::Phi, ty, &[], self.incoming.len() as u64, Flags::empty());
        self.homes[phi.index()] = block;
        self.incoming.push(SmallVec::new());
        self.blocks[block.index()].phis.push(phi);
        phi
    }

    /// An entry for a block that turns out not to be a predecessor is dropped.
    pub fn add_incoming(&mut self, phi: Value, from: Block, value: Value) {
        self.incoming_mut(phi).push((from, value));
    }

    pub fn incoming(&self, phi: Value) -> &[(Block, Value)] {
        &self.incoming[self.inst(phi).imm as usize]
    }

    pub fn incoming_mut(&mut self, phi: Value) -> &mut Incoming {
        &mut self.incoming[self.insts[phi.index()].imm as usize]
    }

    pub fn phis(&self, block: Block) -> &[Value] {
        &self.blocks[block.index()].phis
    }

    /// Ends the current block, in place of any earlier terminator.
    pub fn terminate(&mut self, op: Op, args: &[Value], successors: &[Block]) -> Value {
        let terminator = self.op(op, Type::VOID, args);
        let block = &mut self.blocks[self.current.index()];
        (block.terminator, block.successors) = (terminator, SmallVec::from_slice(successors));
        terminator
    }

    pub fn jump(&mut self, target: Block) {
        self.terminate(Op::Jump, &[], &[target]);
    }

    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        if if_true == if_false {
            self.jump(if_true);
        } else {
            self.terminate(Op::Branch, &[condition], &[if_true, if_false]);
        }
    }

    pub fn terminator(&self, block: Block) -> Option<Value> {
        Some(self.blocks[block.index()].terminator).filter(|&terminator| terminator != Value::NONE)
    }

    /// For redirecting edges. The two successors of a `branch` must stay different.
    pub fn successors_mut(&mut self, block: Block) -> &mut [Block] {
        &mut self.blocks[block.index()].successors
    }

    /// A value to use before its definition is known. [`Builder::replace`] it later.
    pub fn placeholder(&mut self, ty: Type) -> Value {
        let value = self.op(Op::Undef, ty, &[]);
        self.homes[value.index()] = Block::ENTRY;
        value
    }

    /// When the body is finished, `old` is gone, whatever its effect, and its uses have `new`.
    pub fn replace(&mut self, old: Value, new: Value) {
        debug_assert_ne!(old, new);
        self.replacements.push((old, new));
    }

    /// Drops an instruction whose value nothing uses, whatever its effect.
    pub fn remove(&mut self, value: Value) {
        let inst = &mut self.insts[value.index()];
        (inst.op, inst.arg_count, inst.imm) = (Op::Undef, 0, 0);
        self.homes[value.index()] = Block::ENTRY;
    }

    /// Truncates an integer or each lane of a vector to `bits`, or widens it by `extension`.
    pub fn resize(&mut self, value: Value, bits: u32, extension: Op) -> Value {
        let from = self.ty(value);
        if from.element_bits() == bits {
            return value;
        }
        let op = if from.element_bits() > bits { Op::Trunc } else { extension };
        self.op(op, from.with_element(Type::scalar(bits)), &[value])
    }

    pub fn value_count(&self) -> usize {
        self.insts.len()
    }

    pub fn inst(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }

    pub fn inst_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value.index()]
    }

    /// Empty for a phi: see [`Builder::incoming`].
    pub fn args(&self, value: Value) -> &[Value] {
        &self.args[self.inst(value).arg_range()]
    }

    /// The operands of `value`, if it is an `op` with `N` of them.
    #[inline]
    pub fn matching<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        if self.inst(value).op == op { self.args(value).try_into().ok() } else { None }
    }

    pub fn args_mut(&mut self, value: Value) -> &mut [Value] {
        &mut self.args[self.insts[value.index()].arg_range()]
    }

    /// Gives an instruction a new operand list, of any length.
    pub fn set_args(&mut self, value: Value, args: &[Value]) {
        let inst = &mut self.insts[value.index()];
        (inst.first_arg, inst.arg_count) = (self.args.len() as u32, args.len() as u16);
        self.args.extend_from_slice(args);
    }

    pub fn ty(&self, value: Value) -> Type {
        self.inst(value).ty
    }

    /// In its new block the instruction comes after those with lower numbers, and before the others.
    pub fn move_to(&mut self, value: Value, block: Block) {
        self.homes[value.index()] = block;
    }

    pub fn home(&self, value: Value) -> Block {
        self.homes[value.index()]
    }
}

impl Graph for Builder {
    fn block_count(&self) -> usize {
        self.blocks.len()
    }

    fn successors(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }
}

pub(crate) fn is_leaf(op: Op) -> bool {
    matches!(op, Op::Const | Op::Undef | Op::Param | Op::StackSlot)
}
