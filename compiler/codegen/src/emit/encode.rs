//! Encodes the instructions, resolves branches, and counts the registers that they name.

use amdc_ir::{Diagnostic, Site};
use amdc_isa::{
    Feature, Flags, Inst, Isa, MAX_INSTRUCTION_BYTES, Mod, Opcode, Operand as Register, Registers, Unit, op,
};
use amdc_machine::{Relocation, RelocationKind, Resources};
use amdc_target::Errata;

use super::program::{Program, is_branch, plain, scalar};

const KINDS: [RelocationKind; 6] = {
    use RelocationKind::*;
    [Rel32Lo, Rel32Hi, GotPcRel32Lo, GotPcRel32Hi, Abs32Lo, Abs32Hi]
};

/// Marks a scalar instruction's literal as a symbol's address, in a field that scalar instructions do not have.
pub fn relocated(mut inst: Inst, kind: RelocationKind, symbol: u32) -> Inst {
    (inst.mods.dpp, inst.literal) = (1 + kind as u32, symbol);
    inst
}

/// A branch, with the straight code before it.
struct Branch {
    /// Where in the straight code it goes.
    at: usize,
    op: Opcode,
    target: usize,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Short,
    /// With a `s_nop` after it, which keeps its distance from the one value that RDNA 1 gets wrong.
    Padded,
    Long,
}

pub struct Encoded {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// An instruction without a site goes with the one before it.
    pub sites: Vec<(u32, Site)>,
}

pub fn encode(
    program: Program,
    errata: Errata,
    spare_sgprs: u16,
    resources: &mut Resources,
) -> Result<Encoded, Diagnostic> {
    let isa = program.isa;
    let mut straight = Vec::with_capacity(8 * program.blocks.iter().map(Vec::len).sum::<usize>() + 32);
    // Each block's start and each relocation: its place in the straight code, and how many branches come before it.
    let (mut starts, mut branches, mut relocations, mut counter) = (Vec::new(), Vec::new(), Vec::new(), 0);
    let mut sites: Vec<(usize, usize, Site)> = Vec::new();
    for block in &program.blocks {
        starts.push((straight.len(), branches.len()));
        for inst in block {
            if inst.tag.0 != 0 && sites.last().is_none_or(|(.., last)| last.0 != inst.tag.0) {
                sites.push((straight.len(), branches.len(), Site(inst.tag.0)));
            }
            if is_branch(inst) {
                branches.push(Branch {
                    at: straight.len(),
                    op: inst.op,
                    target: inst.mods.imm as usize,
                    form: Form::Short,
                });
                continue;
            }
            count_registers(isa, errata, inst, resources);
            if inst.encoding != amdc_isa::Encoding::Plain || inst.mods.dpp == 0 {
                append(isa, inst, &mut straight)?;
                counter = if inst.op == op::S_GETPC_B64 { straight.len() } else { counter };
                continue;
            }
            append(isa, &Inst { literal: 0, mods: Default::default(), ..*inst }, &mut straight)?;
            let (kind, offset) = (KINDS[inst.mods.dpp as usize - 1], straight.len() - 4);
            let addend = if matches!(kind, RelocationKind::Abs32Lo | RelocationKind::Abs32Hi) {
                0
            } else {
                (offset - counter) as i32
            };
            relocations
                .push((branches.len(), Relocation { offset: offset as u32, kind, symbol: inst.literal, addend }));
        }
    }
    let mut linker = Linker { isa, spare: Register::sgpr(spare_sgprs), starts, branches, grown: Vec::new() };
    linker.settle_forms()?;
    if linker.branches.iter().any(|branch| branch.form == Form::Long) {
        resources.sgprs = resources.sgprs.max(spare_sgprs + 2);
    }
    let placed = |(branches, relocation): (usize, Relocation)| Relocation {
        offset: relocation.offset + linker.grown[branches] as u32,
        ..relocation
    };
    let sites = sites.into_iter().map(|(at, branches, site)| ((at + linker.grown[branches]) as u32, site)).collect();
    Ok(Encoded { bytes: linker.join(&straight)?, relocations: relocations.into_iter().map(placed).collect(), sites })
}

#[inline]
fn append(isa: Isa, inst: &Inst, bytes: &mut Vec<u8>) -> Result<(), Diagnostic> {
    amdc_isa::encode(isa, inst, bytes).map_err(|error| match error {
        // Modifiers come from the source's own operands and address spaces.
        amdc_isa::Error::UnsupportedModifier => Diagnostic::unsupported(format!(
            "this target has no `{}` with the modifiers `{}`",
            inst.op.name(),
            inst.mods.flags.iter_names().map(|(name, _)| name.to_lowercase()).collect::<Vec<_>>().join(" ")
        )),
        _ => Diagnostic::internal(format!("cannot encode {inst:?}: {error}")),
    })
}

fn count_registers(isa: Isa, errata: Errata, inst: &Inst, resources: &mut Resources) {
    let Some(facts) = isa.facts(inst.op) else { return };
    let mut count = |run: Registers| {
        let end = run.first.index() + u16::from(run.dwords);
        match run.first {
            first if first.is_vgpr() => resources.vgprs = resources.vgprs.max(end),
            first if first.is_sgpr() => resources.sgprs = resources.sgprs.max(end),
            first if first.is_agpr() => resources.agprs = resources.agprs.max(end),
            first => resources.uses_vcc |= first == Register::VCC || first == Register::VCC_HI,
        }
    };
    inst.for_each_def(isa, facts, &mut count);
    inst.for_each_src(isa, facts, &mut count);
    // Some chips reckon with a register for each 16-bit channel, though they pack them.
    let is_miscounted = (facts.is(Flags::FOUR_CHANNELS) && errata.contains(Errata::GATHER_COUNTS_UNPACKED))
        || (facts.is(Flags::STORE) && errata.contains(Errata::STORE_COUNTS_UNPACKED));
    if is_miscounted && facts.unit() == Unit::Image && inst.mods.has(Mod::D16) {
        let data = if inst.defs[0].is_some() { inst.defs[0] } else { inst.srcs[1] };
        resources.vgprs = resources.vgprs.max((data.index() + 4 + u16::from(inst.mods.has(Mod::TFE))).min(256));
    }
    resources.uses_vcc |= facts.is(Flags::READS_VCC);
}

struct Linker {
    isa: Isa,
    spare: Register,
    starts: Vec<(usize, usize)>,
    branches: Vec<Branch>,
    /// The bytes of the branches before each one.
    grown: Vec<usize>,
}

impl Linker {
    /// Branches only ever grow, so this ends.
    fn settle_forms(&mut self) -> Result<(), Diagnostic> {
        let has_offset_bug = self.isa.has_feature(Feature::BRANCH_OFFSET_BUG);
        loop {
            amdc_interrupt::poll();
            self.grown = vec![0];
            for index in 0..self.branches.len() {
                let bytes = if self.branches[index].form == Form::Short {
                    4
                } else {
                    let mut bytes = Vec::new();
                    self.spell(&self.branches[index], 0, &mut bytes).map(|()| bytes.len())?
                };
                self.grown.push(self.grown[index] + bytes);
            }
            let mut is_settled = true;
            for index in 0..self.branches.len() {
                let form = match (self.branches[index].form, self.distance(index) / 4 - 1) {
                    (Form::Long, _) => continue,
                    (_, dwords) if i16::try_from(dwords).is_err() => Form::Long,
                    (Form::Short, 0x3f) if has_offset_bug => Form::Padded,
                    _ => continue,
                };
                (self.branches[index].form, is_settled) = (form, false);
            }
            if is_settled {
                return Ok(());
            }
        }
    }

    /// From the start of a branch to its target.
    fn distance(&self, index: usize) -> i64 {
        let (at, branches_before) = self.starts[self.branches[index].target];
        (at + self.grown[branches_before]) as i64 - (self.branches[index].at + self.grown[index]) as i64
    }

    fn spell(&self, branch: &Branch, distance: i64, bytes: &mut Vec<u8>) -> Result<(), Diagnostic> {
        let mut push = |inst: Inst| append(self.isa, &inst, bytes);
        if branch.form != Form::Long {
            push(plain(branch.op, i32::from((distance / 4 - 1) as i16)))?;
            if branch.form == Form::Padded {
                push(plain(op::S_NOP, 0))?;
            }
            return Ok(());
        }
        let inverse = match branch.op {
            op::S_CBRANCH_SCC0 => Some(op::S_CBRANCH_SCC1),
            op::S_CBRANCH_SCC1 => Some(op::S_CBRANCH_SCC0),
            op::S_CBRANCH_EXECZ => Some(op::S_CBRANCH_EXECNZ),
            op::S_CBRANCH_EXECNZ => Some(op::S_CBRANCH_EXECZ),
            _ => None,
        };
        // The spare registers may have been a vector instruction's mask, so the writes are waited for.
        let settle = self
            .isa
            .has(op::S_WAITCNT_DEPCTR)
            .then(|| plain(op::S_WAITCNT_DEPCTR, amdc_isa::Depctr::SaSdst.drain().into()));
        let from_counter = distance - if inverse.is_some() { 8 } else { 4 };
        let add = |op, half: u16| {
            let register = self.spare.offset(half);
            Inst {
                literal: (from_counter >> (32 * half)) as u32,
                ..scalar(op, register, &[register, Register::LITERAL])
            }
        };
        if let Some(op) = inverse {
            // Over the four instructions below, two of which have literals, and the waits between them.
            push(plain(op, if settle.is_some() { 9 } else { 6 }))?;
        }
        for inst in [scalar(op::S_GETPC_B64, self.spare, &[]), add(op::S_ADD_U32, 0), add(op::S_ADDC_U32, 1)] {
            push(inst)?;
            if let Some(wait) = settle {
                push(wait)?;
            }
        }
        push(scalar(op::S_SETPC_B64, Register::NONE, &[self.spare]))
    }

    fn join(&self, straight: &[u8]) -> Result<Vec<u8>, Diagnostic> {
        let length = straight.len() + self.grown[self.branches.len()];
        let (mut bytes, mut copied) = (Vec::with_capacity(length + MAX_INSTRUCTION_BYTES), 0);
        for (index, branch) in self.branches.iter().enumerate() {
            bytes.extend_from_slice(&straight[copied..branch.at]);
            self.spell(branch, self.distance(index), &mut bytes)?;
            copied = branch.at;
        }
        bytes.extend_from_slice(&straight[copied..]);
        Ok(bytes)
    }
}
