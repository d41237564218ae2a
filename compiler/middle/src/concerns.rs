//! Which of a chip's traits can matter to a body. Chips that differ only in the others share its stages.

use amdc_ir::intrinsics::Call;
use amdc_ir::{AddressSpace, AtomicOp, Body, Op};
use amdc_isa::{Flags, InstructionSet, Isa, Latencies, Opcode, WaveSize};
use amdc_target::{FlatWidth, GraphicsTraits, LegalizeTraits, PackedAtomics, StageTraits};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default, Serialize, Deserialize)]
pub struct Concerns {
    graphics: bool,
    /// Values cross lanes, as they also do where atomics are combined.
    lanes: bool,
    stack: bool,
    atomics: bool,
    float_atomics: bool,
    bfloats: bool,
    /// It moves bytes through a flat pointer, or may do so on the stack at less than a dword's alignment.
    flat_width: bool,
    flushes_singles: bool,
    float_products: bool,
    /// It asks for an instruction that only some chips of a generation have.
    extensions: bool,
}

/// The set of which this one is an extension by instructions that selection never chooses by itself.
fn base_of(set: InstructionSet) -> InstructionSet {
    match set {
        InstructionSet::Gfx904 | InstructionSet::Gfx906 => InstructionSet::Gfx900,
        InstructionSet::Gfx1011 | InstructionSet::Gfx1013 => InstructionSet::Gfx1010,
        InstructionSet::Gfx1150 => InstructionSet::Gfx1100,
        other => other,
    }
}

fn is_extension(op: Opcode) -> bool {
    let has = |set| Isa::new(set, WaveSize::W64).has(op);
    op.0 >= Opcode::COUNT
        || op.info().is(Flags::DOT)
        || InstructionSet::ALL.into_iter().any(|set| has(set) != has(base_of(set)))
}

impl Concerns {
    pub fn of(body: &Body) -> Self {
        let mut concerns = Self { graphics: body.tables.attributes.is_vulkan, ..Self::default() };
        concerns.stack = body.tables.signature.convention != amdc_ir::Convention::Kernel;
        concerns.flat_width = concerns.stack;
        concerns.flushes_singles = body.tables.attributes.float_mode.single != amdc_ir::Denormals::Keep;
        for inst in body.insts() {
            concerns.flat_width |= match inst.op {
                Op::Call | Op::MemCopy | Op::MemMove => true,
                op if op.has_access() && op != Op::Fence => match inst.access() {
                    access if access.space == AddressSpace::Private => access.align() < 4,
                    access => access.space == AddressSpace::Flat,
                },
                _ => false,
            };
            match inst.op {
                Op::AtomicRmw | Op::CmpXchg => {
                    let access = inst.access();
                    (concerns.atomics, concerns.lanes) = (true, true);
                    concerns.stack |= matches!(access.space, AddressSpace::Private | AddressSpace::Flat);
                    concerns.float_atomics |= matches!(access.atomic_op, AtomicOp::FAdd | AtomicOp::FSub);
                }
                Op::InlineAsm => concerns.extensions = true,
                Op::Instruction | Op::LaneInstruction | Op::LaneEffect | Op::ScalarEffect | Op::ImageRead => {
                    concerns.extensions |= is_extension(Call::from_imm(inst.imm).opcode);
                }
                Op::FMul | Op::Fma | Op::FMulAdd | Op::FDiv => concerns.float_products = true,
                Op::BfloatTrunc => concerns.bfloats = true,
                Op::WaveReduce | Op::WaveScan | Op::WaveTotal | Op::Shuffle | Op::ShuffleXor => concerns.lanes = true,
                Op::Call | Op::StackSlot | Op::DynamicAlloca | Op::MemCopy | Op::MemMove => concerns.stack = true,
                op if op.has_access() => concerns.stack |= inst.access().space == AddressSpace::Private,
                _ => {}
            }
        }
        concerns
    }

    /// What cannot matter is taken to be absent. Code that does without a feature is right on a chip that has it.
    pub fn narrow(self, mut traits: StageTraits) -> StageTraits {
        traits.legalize = self.narrow_legalize(traits.legalize);
        if !self.extensions {
            let base = Isa { set: base_of(traits.isel.isa.set), ..traits.isel.isa };
            (traits.isel.isa, traits.fold.isa, traits.regalloc.latencies) = (base, base, Latencies::of(base));
            // Only `emit` minds that gfx906 has a shorter multiply-add, and gfx1150 other hazards.
            if base.is_rdna1() || (base.set == InstructionSet::Gfx900 && !self.float_products) {
                traits.emit.isa = base;
            }
        }
        traits
    }

    fn narrow_legalize(self, mut traits: LegalizeTraits) -> LegalizeTraits {
        if !self.graphics {
            let GraphicsTraits { permutes_whole_wave, swaps_halves, .. } = traits.graphics;
            traits.graphics = GraphicsTraits {
                permutes_whole_wave: self.lanes && permutes_whole_wave,
                swaps_halves: self.lanes && swaps_halves && !permutes_whole_wave,
                ..GraphicsTraits::default()
            };
        }
        traits.has_wide_scratch &= self.stack;
        traits.has_mad &= self.flushes_singles;
        if !self.flat_width {
            traits.flat_width = FlatWidth::Dword;
        }
        traits.has_lds_float_add &= self.float_atomics;
        traits.has_global_float_add &= self.float_atomics;
        traits.float_add_keeps_denormals &= self.float_atomics;
        traits.has_double_add &= self.float_atomics;
        if !self.float_atomics {
            traits.packed_atomics = PackedAtomics::None;
        }
        traits.has_bfloat_rounding &= self.bfloats || self.atomics;
        traits.has_fine_grained_atomics &= self.atomics;
        traits
    }
}
