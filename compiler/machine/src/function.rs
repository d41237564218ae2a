//! A function in the machine IR.

use std::ops::Range;

use amdc_ir::{AwaitedExport, Block, Convention, pod_bytes};
use amdc_isa::{Flags, WaveSize, op};
use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Attributes, EntrySetup, Inst, Kind, Mods, Operand, Tuples, pseudo};

/// `stored` adds the instructions to what is derived here.
#[derive(Clone, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Function {
    pub convention: Convention,
    pub wave: WaveSize,
    #[serde(skip)]
    pub insts: Vec<Inst>,
    /// The pool of which each instruction has a run. Passes leave runs behind that none has any more.
    #[serde(skip)]
    pub operands: Vec<Operand>,
    /// In the order that the wave visits them. Only a loop's last block has an edge that leads back.
    #[serde(with = "pod_bytes")]
    pub blocks: Vec<BasicBlock>,
    /// One more than the greatest temporary's number.
    pub temp_count: u32,
    pub frame: Frame,
    pub entry: Option<EntrySetup>,
    pub inline_asm: Vec<Assembly>,
    pub limits: Limits,
    pub allocation: Option<Allocation>,
}

/// What bounds a function's registers, beside its chip.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// The waves per SIMD that the registers must leave room for.
    pub least_waves: u16,
    /// The most that are worth leaving room for.
    pub most_waves: u16,
    /// The user's bounds.
    pub vgprs: u16,
    pub sgprs: u16,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { least_waves: 1, most_waves: u16::MAX, vgprs: u16::MAX, sgprs: u16::MAX }
    }
}

/// One use of inline assembly. Its text numbers the results, and then the sources.
#[derive(Clone, PartialEq, Eq, Debug, Default, Serialize, Deserialize)]
pub struct Assembly {
    pub template: String,
    /// The results that take the registers of a source: where each starts among the dwords of the results and of the sources.
    pub ties: Vec<(u16, u16)>,
}

/// A result that takes the registers of a source: where each starts in the pool.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Tie {
    pub def: usize,
    pub src: usize,
}

/// Phis, then other instructions, then one terminator. A missing edge is `Block::NONE`.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct BasicBlock {
    pub start: u32,
    pub end: u32,
    pub logical: [Block; 2],
    pub linear: [Block; 2],
}

/// As in ACO, there are two graphs over the same blocks.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Graph {
    /// The paths of a lane. Blocks that only manage `exec` are not in it.
    Logical,
    /// The paths of the wave.
    Linear,
}

/// One of the two edges that a block can have in a graph.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Edge {
    pub graph: Graph,
    pub position: usize,
}

impl Edge {
    /// From 0 to 3. It is the immediate of an `EDGE_COPY`.
    pub const fn number(self) -> i32 {
        2 * self.graph as i32 + self.position as i32
    }
}

impl Graph {
    pub fn of(kind: Kind) -> Graph {
        if matches!(kind, Kind::Vgpr | Kind::Agpr) { Graph::Logical } else { Graph::Linear }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default, Serialize, Deserialize)]
pub struct Frame {
    /// A lane's bytes of incoming arguments and stack slots. Spills come after them.
    pub bytes: u32,
    pub has_calls: bool,
    /// Every caller ends as soon as this function returns, so it need preserve no register.
    pub ends_wave: bool,
    pub has_dynamic_alloca: bool,
    /// The first SGPR of the buffer descriptor, on targets that reach the stack through one.
    pub descriptor: Option<u16>,
    pub setup: ScratchSetup,
    /// The first of the two SGPRs in which a pixel shader keeps the mask of its live lanes.
    pub live_mask: Option<u16>,
    pub awaited_export: AwaitedExport,
    /// Private memory is accessed, or its descriptor passed on, so it is set up even if the frame is empty.
    pub uses_scratch: bool,
    pub preload: Option<Preload>,
}

/// A kernel's first arguments, which arrive in SGPRs from `first` on. `segment` has the address of them all.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct Preload {
    pub segment: u16,
    pub first: u16,
    pub dwords: u16,
}

impl Frame {
    /// Whether the stack pointer must be moved past the frame.
    pub fn moves_stack_pointer(&self) -> bool {
        self.has_calls || self.has_dynamic_alloca
    }
}

/// The SGPRs in which an entry point finds what it needs to set scratch up.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default, Serialize, Deserialize)]
pub struct ScratchSetup {
    pub wave_offset: Option<u16>,
    pub flat_scratch_init: Option<u16>,
    pub descriptor: Descriptor,
}

/// Where the stack's buffer descriptor comes from.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Descriptor {
    #[default]
    Given,
    /// Ready for use, in [`crate::abi::CHAIN_DESCRIPTOR`].
    Chained,
    /// The loader writes its address into the code.
    Relocated,
    /// `s[0:1]` points to its address.
    BehindPointer,
    /// In PAL's global table, the low half of whose address is in the SGPR `table`. The high half is `high`, or
    /// else that of the code.
    InTable { table: u16, high: Option<u32>, is_compute: bool },
}

/// What `regalloc` tells `emit`.
#[derive(Clone, PartialEq, Eq, Debug, Default, Serialize, Deserialize)]
pub struct Allocation {
    /// The first of four aligned SGPRs that hold nothing: a pair to keep `exec` in, and two for copies and spills.
    pub spare_sgprs: u16,
    /// Two VGPRs that hold nothing, if any value is spilled to the stack or copied between AGPRs.
    pub spare_vgprs: Vec<u16>,
    /// The VGPRs whose lanes are the lane slots.
    pub lane_vgprs: Vec<u16>,
    pub whole_wave_vgprs: Vec<u16>,
    /// The registers that the function must leave as it found them, and uses. The SGPRs have the last lane slots.
    pub saved_sgprs: Vec<u16>,
    pub saved_vgprs: Vec<u16>,
    /// Those that spills take.
    pub lane_slots: u32,
    pub stack_slots: u32,
    /// How many of the first stack slots are AGPRs, and take no memory.
    pub agpr_slots: u32,
    /// The AGPRs that temporaries have. Those slots follow them.
    pub agprs: u16,
}

impl Default for BasicBlock {
    fn default() -> BasicBlock {
        BasicBlock { start: 0, end: 0, logical: [Block::NONE; 2], linear: [Block::NONE; 2] }
    }
}

impl BasicBlock {
    pub fn insts(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn successors(&self, graph: Graph) -> impl Iterator<Item = Block> + use<> {
        self.edges(graph).into_iter().filter(|&block| block != Block::NONE)
    }

    pub fn edges(&self, graph: Graph) -> [Block; 2] {
        if graph == Graph::Logical { self.logical } else { self.linear }
    }
}

impl Function {
    /// With no blocks yet.
    pub fn new(convention: Convention, wave: WaveSize) -> Function {
        Function {
            convention,
            wave,
            insts: Vec::new(),
            operands: Vec::new(),
            blocks: Vec::new(),
            temp_count: Operand::UNDEFINED + 1,
            frame: Frame::default(),
            entry: None,
            inline_asm: Vec::new(),
            limits: Limits::default(),
            allocation: None,
        }
    }

    pub fn defs(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.defs()]
    }

    pub fn srcs(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.srcs()]
    }

    #[inline]
    pub fn src_tuples(&self, inst: &Inst) -> Tuples<'_> {
        Tuples(self.srcs(inst))
    }

    pub fn ties(&self, inst: &Inst) -> SmallVec<[Tie; 1]> {
        let (defs, srcs) = (inst.defs(), inst.srcs());
        if !inst.is(Attributes::TIED) || defs.is_empty() {
            SmallVec::new()
        } else if inst.op == pseudo::INLINE_ASM {
            let in_pool = |&(def, src): &(u16, u16)| Tie {
                def: defs.start + usize::from(def),
                src: srcs.start + usize::from(src),
            };
            self.inline_asm[inst.mods.imm as usize].ties.iter().map(in_pool).collect()
        } else {
            let has = |flags| !pseudo::is_pseudo(inst.op) && inst.op.info().is(flags);
            // A multiplication that takes any format may have two scales after its addend.
            let kept = if has(Flags::ANY_FORMAT) { 2 } else { self.src_tuples(inst).count().saturating_sub(1) };
            let before: usize = self.src_tuples(inst).take(kept).map(<[_]>::len).sum();
            let mut ties = SmallVec::new();
            if !has(Flags::UPDATES_ADDRESS) && !srcs.is_empty() {
                ties.push(Tie { def: defs.start, src: srcs.start + before });
            }
            // These write their first source too, as a last result.
            if has(Flags::EXCHANGE | Flags::UPDATES_ADDRESS) {
                ties.push(Tie { def: defs.end - 1, src: srcs.start });
            }
            ties
        }
    }

    /// The constant, if the instruction does nothing but put one in a register.
    pub fn constant_of(&self, inst: &Inst) -> Option<u32> {
        let is_move = matches!(inst.op, op::V_MOV_B32 | op::S_MOV_B32) && inst.attributes.is_empty();
        match self.srcs(inst) {
            [src] if is_move && inst.mods == Mods::default() => src.as_constant(),
            _ => None,
        }
    }

    /// The dwords of the operand that starts at this place in the pool.
    pub fn tuple_at(&self, place: usize) -> &[Operand] {
        &self.operands[place..place + self.operands[place].width()]
    }

    /// Whether it has no caller: its stack starts at zero, and it keeps no register for anyone.
    pub fn owns_wave(&self) -> bool {
        self.convention.is_entry() || self.convention.is_chain()
    }

    pub fn new_temp(&mut self, kind: Kind) -> Operand {
        self.temp_count += 1;
        Operand::new(kind, self.temp_count - 1)
    }

    /// Replaces each block's instructions with those that `each` appends to `self.insts`.
    pub fn rewrite_blocks(&mut self, mut each: impl FnMut(&mut Function, usize, &[Inst])) {
        let old = std::mem::take(&mut self.insts);
        self.insts.reserve(old.len() + old.len() / 8);
        for block in 0..self.blocks.len() {
            amdc_interrupt::poll();
            let start = self.insts.len() as u32;
            each(self, block, &old[self.blocks[block].insts()]);
            (self.blocks[block].start, self.blocks[block].end) = (start, self.insts.len() as u32);
        }
    }

    pub fn predecessors(&self, graph: Graph) -> Predecessors {
        let mut starts = vec![0u32; self.blocks.len() + 2];
        for to in self.blocks.iter().flat_map(|block| block.successors(graph)) {
            starts[to.index() + 2] += 1;
        }
        for block in 2..starts.len() {
            starts[block] += starts[block - 1];
        }
        let mut blocks = vec![Block::NONE; starts[starts.len() - 1] as usize];
        for (from, block) in (0..).zip(&self.blocks) {
            for to in block.successors(graph) {
                blocks[starts[to.index() + 1] as usize] = Block(from);
                starts[to.index() + 1] += 1;
            }
        }
        Predecessors { starts, blocks }
    }
}

pub struct Predecessors {
    starts: Vec<u32>,
    blocks: Vec<Block>,
}

impl Predecessors {
    /// In ascending order.
    pub fn of(&self, block: usize) -> &[Block] {
        &self.blocks[self.starts[block] as usize..self.starts[block + 1] as usize]
    }
}
