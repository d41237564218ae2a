//! Turns each machine instruction into the table's instructions, in their shortest encodings.

use amdc_ir::{Diagnostic, Site};
use amdc_isa::{Encoding, Facts, Feature, Inst, Isa, Kinds, Opcode, Operand as Register, Tag, Unit, op};
use amdc_machine::RelocationKind::{GotPcRel32Hi, GotPcRel32Lo, Rel32Hi, Rel32Lo};
use amdc_machine::{
    Allocation, Attributes, Detail, Function, Kind, Operand, RelocationKind, Resources, Tuples, abi, pseudo,
};
use amdc_target::EmitTraits;
use smallvec::SmallVec;

use super::encode::relocated;
use super::layout::Layout;
use super::program::{Program, is_branch, plain, scalar};

/// A terminator mostly becomes several instructions, and a wait comes before them.
const TERMINATOR_ROOM: usize = 3;

pub struct Lowerer<'a> {
    pub function: &'a Function,
    pub allocation: &'a Allocation,
    pub traits: &'a EmitTraits,
    pub isa: Isa,
    pub layout: Layout,
    pub resources: Resources,
    pub blocks: Vec<Vec<Inst>>,
    /// The block of each label. The first labels are those of the machine blocks, and then the end's.
    pub labels: Vec<usize>,
    pub out: Vec<Inst>,
    /// The block and index just past the last run of instructions that was narrowed to the live lanes.
    pub narrowed_until: Option<(usize, usize)>,
}

pub fn lower(
    function: &Function,
    allocation: &Allocation,
    traits: &EmitTraits,
) -> Result<(Program, Resources), Diagnostic> {
    let layout = Layout::new(function, allocation, traits.isa);
    let mut lowerer = Lowerer {
        function,
        allocation,
        traits,
        isa: traits.isa,
        resources: Resources {
            frame_bytes: layout.bytes,
            has_dynamic_alloca: function.frame.has_dynamic_alloca,
            ..Resources::default()
        },
        layout,
        blocks: Vec::with_capacity(function.blocks.len()),
        labels: vec![0; function.blocks.len() + 1],
        out: Vec::new(),
        narrowed_until: None,
    };
    for (number, block) in function.blocks.iter().enumerate() {
        lowerer.labels[number] = lowerer.blocks.len();
        lowerer.out.reserve_exact(block.insts().len() + block.insts().len() / 4 + TERMINATOR_ROOM);
        let insts = &function.insts[block.insts()];
        let ordinary = insts
            .iter()
            .rposition(|inst| inst.op != pseudo::EDGE_COPY && !pseudo::is_terminator(inst.op))
            .map_or(0, |last| last + 1);
        for inst in &insts[..ordinary] {
            let start = lowerer.position();
            lowerer.instruction(inst)?;
            lowerer.tag_since(start, inst.site);
        }
        let start = lowerer.position();
        lowerer.terminator(number, &insts[ordinary..]);
        lowerer.tag_since(start, insts[insts.len() - 1].site);
        lowerer.end_block();
    }
    // A shader that runs on into an epilogue leaves through an empty block at the very end.
    lowerer.labels[function.blocks.len()] = lowerer.blocks.len();
    lowerer.end_block();
    let Lowerer { mut blocks, labels, resources, .. } = lowerer;
    for branch in blocks.iter_mut().flat_map(|block| block.iter_mut().rev().take_while(|inst| is_branch(inst))) {
        branch.mods.imm = labels[branch.mods.imm as usize] as i32;
    }
    Ok((Program { isa: traits.isa, blocks }, resources))
}

impl Lowerer<'_> {
    pub fn end_block(&mut self) {
        self.blocks.push(std::mem::take(&mut self.out));
    }

    /// The block and the index of the next instruction.
    fn position(&self) -> (usize, usize) {
        (self.blocks.len(), self.out.len())
    }

    #[inline]
    fn tag_since(&mut self, (block, index): (usize, usize), site: Site) {
        if site != Site::NONE {
            for inst in self.blocks[block..].iter_mut().chain([&mut self.out]).flatten().skip(index) {
                inst.tag = Tag(site.0);
            }
        }
    }

    /// No instruction will move across this point.
    pub fn keep_order(&mut self) {
        self.out.push(plain(pseudo::MARKER, 0));
    }

    #[inline]
    fn instruction(&mut self, inst: &amdc_machine::Inst) -> Result<(), Diagnostic> {
        let (defs, srcs) = (self.function.defs(inst), self.function.srcs(inst));
        match inst.op {
            pseudo::ENTRY => self.prologue(defs),
            pseudo::COPY => self.parallel_copy(defs, srcs),
            pseudo::MARKER if inst.is(Attributes::BARRIER) => self.keep_order(),
            pseudo::MARKER => {}
            pseudo::INLINE_ASM => self.inline_asm(inst)?,
            pseudo::DROP_DEAD_LANES => self.drop_dead_lanes(),
            pseudo::WAIT | pseudo::ASYNC_MARK | pseudo::ASYNC_WAIT => self.out.push(plain(inst.op, inst.mods.imm)),
            pseudo::SYMBOL_ADDRESS => self.symbol_address(defs[0].register, inst.mods.imm as u32, [Rel32Lo, Rel32Hi]),
            pseudo::TABLE_ENTRY_ADDRESS => {
                self.symbol_address(defs[0].register, inst.mods.imm as u32, [GotPcRel32Lo, GotPcRel32Hi]);
            }
            pseudo::SYMBOL_VALUE => {
                let load = scalar(op::S_MOV_B32, defs[0].register, &[Register::LITERAL]);
                self.out.push(relocated(load, RelocationKind::Abs32Lo, inst.mods.imm as u32));
            }
            pseudo::CHAIN_CALL => {
                self.count_registers(srcs.iter());
                self.out.push(scalar(
                    crate::operands::MaskOp::MOV.of(self.isa.wave),
                    Register::EXEC,
                    &[srcs[2].register],
                ));
                self.out.push(scalar(op::S_SETPC_B64, Register::NONE, &[srcs[0].register]));
                self.end_block();
            }
            pseudo::CALL => {
                self.count_registers(defs.iter().chain(srcs));
                self.out.push(scalar(op::S_SWAPPC_B64, abi::RETURN_ADDRESS, &[srcs[0].register]));
            }
            op => {
                let facts = self
                    .isa
                    .facts(op)
                    .ok_or_else(|| Diagnostic::internal(format!("`{}` reached emit", pseudo::name(op))))?;
                self.push_real(inst, facts)
                    .ok_or_else(|| Diagnostic::internal(format!("`{}` has an illegal constant", op.name())))?;
                if inst.is(Attributes::LIVE_LANES)
                    && let Some(real) = self.out.pop()
                {
                    self.in_live_lanes(real);
                } else {
                    self.make_last_reliable(op, facts);
                    self.join_vector_moves();
                }
                if matches!(op, op::S_ENDPGM) {
                    self.end_block();
                }
            }
        }
        Ok(())
    }

    /// Registers that no instruction names still belong to the function.
    pub fn count_registers<'o>(&mut self, operands: impl Iterator<Item = &'o Operand>) {
        for register in operands.map(|operand| operand.register) {
            let count = match register {
                _ if register.is_vgpr() => &mut self.resources.vgprs,
                _ if register.is_agpr() => &mut self.resources.agprs,
                _ if register.is_sgpr() => &mut self.resources.sgprs,
                _ => continue,
            };
            *count = (*count).max(register.index() + 1);
        }
    }

    /// It is made in its place, since a copy would have to wait for each field that has just been written.
    fn push_real(&mut self, inst: &amdc_machine::Inst, facts: Facts) -> Option<()> {
        let (isa, mods, unit) = (self.isa, inst.mods, facts.unit());
        let encoding = if unit != Unit::Valu {
            Encoding::Plain
        } else if facts.has_e64() {
            Encoding::E64
        } else {
            Encoding::E32
        };
        let real = self.out.push_mut(Inst::blank(inst.op, encoding));
        for (place, def) in real.defs.iter_mut().zip(Tuples(self.function.defs(inst))).take(facts.defs().len()) {
            *place = def[0].register;
        }
        for (index, src) in self.function.src_tuples(inst).take(facts.srcs().len()).enumerate() {
            if src[0].kind != Kind::Constant {
                real.srcs[index] = src[0].register;
                continue;
            }
            let bits = u64::from(src[0].payload) | src.get(1).map_or(0, |high| u64::from(high.payload) << 32);
            if !facts.src(index).is(Kinds::INLINE) && facts.src(index).is(Kinds::LITERAL) {
                (real.srcs[index], real.literal) = (Register::LITERAL, bits as u32);
            } else if !real.set_constant(isa, index, bits) {
                return None;
            }
        }
        (real.mods.flags, real.mods.imm) = (mods.flags(), mods.imm);
        (real.mods.neg, real.mods.abs, real.mods.op_sel, real.mods.op_sel_hi) =
            (mods.neg, mods.abs, mods.op_sel, mods.op_sel_hi);
        match inst.detail() {
            Detail::None => shorten_scalar(real),
            Detail::Dpp16 { control, row_mask, bank_mask } => {
                real.encoding = Encoding::Dpp16;
                (real.mods.dpp, real.mods.row_mask, real.mods.bank_mask) = (control.into(), row_mask, bank_mask);
            }
            Detail::Dpp8 { lanes } => (real.encoding, real.mods.dpp) = (Encoding::Dpp8, lanes),
            Detail::Sdwa { selections, signed, written } => {
                *real = real.with_encoding(Encoding::Sdwa);
                (real.mods.src_sel, real.mods.sext) = (selections, signed);
                (real.mods.dst_sel, real.mods.dst_unused) = (written, 0);
            }
            Detail::Arithmetic { neg_hi, part, scale } => {
                (real.mods.neg_hi, real.mods.select, real.mods.omod) = (neg_hi, part, scale);
                shorten_vector(isa, real);
            }
            Detail::Matrix { neg_hi, cbsz, abid, blgp } => {
                (real.mods.neg_hi, real.mods.cbsz, real.mods.abid, real.mods.blgp) = (neg_hi, cbsz, abid, blgp);
            }
            Detail::Memory { temporal_hint, scope, format } => {
                (real.mods.th, real.mods.scope, real.mods.select) = (temporal_hint, scope, format);
            }
            Detail::Image { temporal_hint, scope, channels, dimension } => {
                (real.mods.th, real.mods.scope, real.mods.dmask, real.mods.dim) =
                    (temporal_hint, scope, channels, dimension);
                // What follows the usual operands is the tied source, or else the loose dwords of the address.
                let further = self.function.src_tuples(inst).skip(IMAGE_OPERANDS).map(|src| src[0].register);
                let loose: SmallVec<[Register; 4]> =
                    if inst.is(Attributes::TIED) { SmallVec::new() } else { further.collect() };
                name_address_registers(isa, facts, real, self.function.srcs(inst)[0].width(), &loose);
            }
            Detail::Export { target } => real.mods.select = target,
        }
        Some(())
    }

    pub fn with_constant(&self, op: Opcode, def: Register, srcs: &[Register], index: usize, bits: u64) -> Inst {
        let mut inst = Inst::new(self.isa, op, &[def], srcs);
        let is_set = inst.set_constant(self.isa, index, bits);
        debug_assert!(is_set);
        inst.shrink(self.isa);
        shorten_scalar(&mut inst);
        inst
    }

    fn symbol_address(&mut self, pair: Register, symbol: u32, [low, high]: [RelocationKind; 2]) {
        self.out.push(scalar(op::S_GETPC_B64, pair, &[]));
        if self.isa.has_feature(Feature::UNSIGNED_PROGRAM_COUNTER) {
            self.out.push(scalar(op::S_SEXT_I32_I16, pair.offset(1), &[pair.offset(1)]));
        }
        self.out.push(relocated(scalar(op::S_ADD_U32, pair, &[pair, Register::LITERAL]), low, symbol));
        self.out.push(relocated(
            scalar(op::S_ADDC_U32, pair.offset(1), &[pair.offset(1), Register::LITERAL]),
            high,
            symbol,
        ));
    }
}

fn shorten_scalar(inst: &mut Inst) {
    if let (op::S_MOV_B32, Register::LITERAL, Ok(short)) = (inst.op, inst.srcs[0], i16::try_from(inst.literal as i32)) {
        *inst = scalar(op::S_MOVK_I32, inst.defs[0], &[]).with_imm((short as u16).into());
    }
}

/// A multiply-add has short forms for an addend that is its result, and for one constant operand.
fn shorten_vector(isa: Isa, inst: &mut Inst) {
    let forms = match inst.op {
        op::V_FMA_F32 => [op::V_FMAC_F32, op::V_FMAAK_F32, op::V_FMAMK_F32],
        op::V_MAD_F32 => [op::V_MAC_F32, op::V_MADAK_F32, op::V_MADMK_F32],
        op::V_FMA_F64 => [op::V_FMAC_F64, op::V_NOP, op::V_NOP],
        _ => {
            inst.shrink(isa);
            return;
        }
    };
    let [mut a, mut b, c] = [inst.srcs[0], inst.srcs[1], inst.srcs[2]];
    if !b.is_vgpr() && (a.is_vgpr() || b != Register::LITERAL) {
        (a, b) = (b, a);
    }
    let (op, srcs) = if c == inst.defs[0] && b.is_vgpr() {
        (forms[0], [a, b, c])
    } else if c == Register::LITERAL && b.is_vgpr() {
        (forms[1], [a, b, c])
    } else if a == Register::LITERAL && c.is_vgpr() {
        (forms[2], [b, a, c])
    } else {
        return;
    };
    if op != op::V_NOP && isa.has(op) && inst.mods == amdc_isa::Modifiers::default() {
        (inst.op, inst.encoding) = (op, Encoding::E32);
        inst.srcs[..3].copy_from_slice(&srcs);
    }
}

/// An image instruction's address, data, descriptor and sampler. Any `loose` dwords of the address follow them.
const IMAGE_OPERANDS: usize = 4;

/// GFX12 has no encoding for an address that is one run of registers, and names its parts one by one.
fn name_address_registers(isa: Isa, facts: Facts, inst: &mut Inst, dwords: usize, loose: &[Register]) {
    if (1..).zip(loose).any(|(distance, &register)| register != inst.srcs[0].offset(distance)) {
        for (place, register) in inst.mods.nsa.iter_mut().zip(loose) {
            *place = register.index() as u8;
        }
        inst.mods.nsa_count = loose.len() as u8;
    } else if !isa.has_feature(Feature::IMAGE_DIMENSIONS) {
        inst.mods.address_dwords = dwords as u8;
    } else if isa.has_feature(Feature::SPLIT_IMAGE_ENCODINGS) {
        inst.mods.nsa_count = inst.nsa_register_count(isa, facts) - 1;
        let mut next = inst.srcs[0].index();
        for (index, part) in inst.image_addresses(isa, facts).iter().take(inst.mods.nsa_count.into()).enumerate() {
            next += u16::from(part.dwords);
            inst.mods.nsa[index] = next as u8;
        }
    }
}
