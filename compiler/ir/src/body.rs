//! A function's instructions, as flat arrays.
//!
//! Blocks are in an order where a definition precedes its uses, phis aside. Each is a run of instructions: phis, then
//! the rest, then one terminator. The entry block has no predecessor, and starts with the parameters and constants.
//! Every block is reachable, and every instruction is used or has an effect.

use std::fmt;
use std::ops::Range;

use bytemuck::{CheckedBitPattern, NoUninit, Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::{
    Access, Attributes, Effect, InlineAsm, Op, Origin, Positions, Signature, Site, StackSlot, Type, pod_bytes,
};

/// An instruction, and the value that it gives.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Value(pub u32);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default, Pod, Zeroable, Serialize, Deserialize)]
#[repr(transparent)]
pub struct Block(pub u32);

impl Value {
    /// Fills a table's unset entries.
    pub const NONE: Value = Value(u32::MAX);

    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl Block {
    pub const ENTRY: Block = Block(0);
    /// Fills a table's unset entries.
    pub const NONE: Block = Block(u32::MAX);

    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

impl fmt::Debug for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "block{}", self.0)
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default, Pod, Zeroable)]
    #[repr(transparent)]
    pub struct Flags: u32 {
        const NUW = 1;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NON_NEGATIVE = 1 << 4;
        const INBOUNDS = 1 << 5;
        const ZERO_IS_POISON = 1 << 6;

        const NO_NANS = 1 << 7;
        const NO_INFS = 1 << 8;
        const NO_SIGNED_ZEROS = 1 << 9;
        const RECIPROCAL = 1 << 10;
        const CONTRACT = 1 << 11;
        const APPROXIMATE = 1 << 12;
        const REASSOCIATE = 1 << 13;

        const VOLATILE = 1 << 14;
        const NONTEMPORAL = 1 << 15;
        /// The memory never changes while the kernel runs.
        const INVARIANT = 1 << 16;
        /// Nothing in the kernel has written the memory before this load.
        const NO_CLOBBER = 1 << 17;
        const NO_FINE_GRAINED_MEMORY = 1 << 18;
        const NO_REMOTE_MEMORY = 1 << 19;
        const IGNORE_DENORMAL_MODE = 1 << 20;
        /// The 16-bit floats of an atomic or an intrinsic are bfloat.
        const BFLOAT = 1 << 21;

        const TAIL_CALL = 1 << 22;
        const MUST_TAIL_CALL = 1 << 23;
        const NO_INLINE = 1 << 24;

        /// A 64-bit atomic on a flat address that may be private, where the hardware drops such atomics.
        const MAY_BE_PRIVATE = 1 << 26;

        /// On the phis of a loop's header: what the source asks of it.
        const UNROLL = 1 << 27;
        const NO_UNROLL = 1 << 28;

        /// Set by `legalize`: lanes may hold different values.
        const DIVERGENT = 1 << 25;
        /// Set by `legalize`: the load goes through the scalar cache.
        const SCALAR_LOAD = 1 << 30;
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, NoUninit, CheckedBitPattern)]
#[repr(C)]
pub struct Inst {
    pub op: Op,
    pub(crate) arg_count: u16,
    pub flags: Flags,
    pub ty: Type,
    pub(crate) first_arg: u32,
    pub imm: u64,
}

impl Inst {
    /// Whether an atomic must test its address, because it is flat and may be private.
    pub fn may_be_private(&self) -> bool {
        self.flags.contains(Flags::MAY_BE_PRIVATE) && self.access().space == crate::AddressSpace::Flat
    }

    /// The most operands that an instruction has, and so the most predecessors of a block with a phi.
    pub const MAX_ARGS: usize = u16::MAX as usize;

    pub fn access(&self) -> Access {
        debug_assert!(self.op.has_access());
        Access::from_imm(self.imm)
    }

    pub fn constant(&self) -> Option<u64> {
        (self.op == Op::Const).then_some(self.imm)
    }

    pub fn is_divergent(&self) -> bool {
        self.flags.contains(Flags::DIVERGENT)
    }

    /// Whether it stays even when nothing uses its value.
    pub fn has_effect(&self) -> bool {
        match self.op.effect() {
            Effect::Pure | Effect::Placed => false,
            Effect::Reads => self.flags.contains(Flags::VOLATILE) || (self.op == Op::Load && self.access().is_atomic()),
            Effect::Writes | Effect::Terminates => true,
        }
    }

    pub(crate) fn arg_range(&self) -> Range<usize> {
        self.first_arg as usize..self.first_arg as usize + usize::from(self.arg_count)
    }
}

/// What instructions refer to by number, and what holds for the whole function.
#[derive(Clone, PartialEq, Eq, Debug, Default, Serialize, Deserialize)]
pub struct Tables {
    pub signature: Signature,
    pub attributes: Attributes,
    pub stack_slots: Vec<StackSlot>,
    pub call_signatures: Vec<Signature>,
    pub inline_asm: Vec<InlineAsm>,
}

/// Where a block's instructions and edges start. The next entry says where they end.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct BlockStart {
    pub inst: u32,
    pub successor: u32,
    pub predecessor: u32,
}

/// `stored` adds the instructions to what is derived here.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Body {
    pub tables: Tables,
    #[serde(skip)]
    pub(crate) insts: Vec<Inst>,
    #[serde(skip)]
    pub(crate) args: Vec<Value>,
    #[serde(with = "pod_bytes")]
    pub(crate) starts: Vec<BlockStart>,
    #[serde(with = "pod_bytes")]
    pub(crate) successors: Vec<Block>,
    #[serde(with = "pod_bytes")]
    pub(crate) predecessors: Vec<Block>,
    /// In a body that was stored they have only their sites, and are missing if there are none.
    #[serde(skip)]
    pub(crate) origins: Vec<Origin>,
    /// Only in a body that comes straight from a reader.
    #[serde(skip)]
    pub positions: Positions,
}

impl Body {
    pub fn insts(&self) -> &[Inst] {
        &self.insts
    }

    pub fn inst(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }

    /// For changes that leave the shape alone: flags and immediates.
    pub fn inst_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value.index()]
    }

    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        &self.args[self.inst(value).arg_range()]
    }

    pub fn ty(&self, value: Value) -> Type {
        self.inst(value).ty
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        self.inst(value).constant()
    }

    pub fn origin(&self, value: Value) -> Origin {
        self.origins.get(value.index()).copied().unwrap_or_default()
    }

    /// Those of the first values, in order; the rest have none.
    pub fn sites(&self) -> impl Iterator<Item = Site> {
        self.origins.iter().map(|origin| origin.site)
    }

    pub fn sites_mut(&mut self) -> impl Iterator<Item = &mut Site> {
        self.origins.iter_mut().map(|origin| &mut origin.site)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + use<> {
        (0..self.insts.len() as u32).map(Value)
    }

    pub fn block_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + use<> {
        (0..self.block_count() as u32).map(Block)
    }

    /// The block's instructions, with its phis and its terminator.
    pub fn values_in(&self, block: Block) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + use<> {
        (self.starts[block.index()].inst..self.starts[block.index() + 1].inst).map(Value)
    }

    pub fn phis(&self, block: Block) -> impl Iterator<Item = Value> {
        self.values_in(block).take_while(|&value| self.inst(value).op == Op::Phi)
    }

    pub fn terminator(&self, block: Block) -> Value {
        Value(self.starts[block.index() + 1].inst - 1)
    }

    /// In the terminator's order. Only a switch can name a block twice.
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        let [start, end] = [0, 1].map(|next| self.starts[block.index() + next].successor as usize);
        &self.successors[start..end]
    }

    /// In ascending order, each once.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        let [start, end] = [0, 1].map(|next| self.starts[block.index() + next].predecessor as usize);
        &self.predecessors[start..end]
    }

    /// Derives every block's predecessors from the successors.
    pub(crate) fn find_predecessors(&mut self) {
        let (mut edges, mut last_sources) =
            (Vec::with_capacity(self.successors.len()), vec![Block::NONE; self.block_count()]);
        for from in self.blocks() {
            let is_new = |to: &&Block| std::mem::replace(&mut last_sources[to.index()], from) != from;
            edges.extend(self.successors(from).iter().filter(is_new).map(|&to| (from, to)));
        }
        for (_, to) in &edges {
            self.starts[to.index()].predecessor += 1;
        }
        for block in 0..self.block_count() {
            self.starts[block + 1].predecessor += self.starts[block].predecessor;
        }
        // Each block's entry says where its list ends, and comes down to its start as the list is filled from behind.
        self.predecessors = vec![Block::NONE; edges.len()];
        for &(from, to) in edges.iter().rev() {
            self.starts[to.index()].predecessor -= 1;
            self.predecessors[self.starts[to.index()].predecessor as usize] = from;
        }
    }

    /// The block of each instruction.
    pub fn value_blocks(&self) -> Vec<Block> {
        let mut blocks = Vec::with_capacity(self.insts.len());
        for block in self.blocks() {
            blocks.resize(blocks.len() + self.values_in(block).len(), block);
        }
        blocks
    }

    /// How many operands name each value.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.insts.len()];
        for arg in &self.args {
            counts[arg.index()] += 1;
        }
        counts
    }
}

/// Offsets and positions are no part of a body's identity.
impl PartialEq for Body {
    fn eq(&self, other: &Body) -> bool {
        (&self.tables, &self.insts, &self.args, &self.starts, &self.successors)
            == (&other.tables, &other.insts, &other.args, &other.starts, &other.successors)
            && self.values().all(|value| self.origin(value).site == other.origin(value).site)
    }
}

impl Eq for Body {}
