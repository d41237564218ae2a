//! Merges an instruction into its only user, and drops those that have none.

use amdc_isa::{Encoding, Feature, Isa, Mod, Opcode, Operand as Register, Type, op};
use amdc_machine::{Attributes, Detail, Function, Inst, Kind, Mods, Operand, pseudo};
use smallvec::SmallVec;

use super::dead;
use crate::operands::{Src, is_legal};

/// `outer(inner(a, b), c)` is `joined`, with its sources in this order of `a`, `b` and `c`. `outer` commutes.
struct Rule {
    outer: Opcode,
    inner: Opcode,
    joined: Opcode,
    order: [usize; 3],
}

const fn rule(outer: Opcode, inner: Opcode, joined: Opcode, order: [usize; 3]) -> Rule {
    Rule { outer, inner, joined, order }
}

const IN_ORDER: [usize; 3] = [0, 1, 2];
/// The vector shifts take their amount first.
const AFTER_SHIFT: [usize; 3] = [1, 0, 2];

const RULES: &[Rule] = &[
    rule(op::V_ADD_NC_U32, op::V_MUL_U32_U24, op::V_MAD_U32_U24, IN_ORDER),
    rule(op::V_ADD_NC_U32, op::V_MUL_I32_I24, op::V_MAD_I32_I24, IN_ORDER),
    rule(op::V_ADD_NC_U32, op::V_LSHLREV_B32, op::V_LSHL_ADD_U32, AFTER_SHIFT),
    rule(op::V_ADD_NC_U32, op::V_XOR_B32, op::V_XAD_U32, IN_ORDER),
    rule(op::V_ADD_NC_U32, op::V_ADD_NC_U32, op::V_ADD3_U32, IN_ORDER),
    rule(op::V_OR_B32, op::V_LSHLREV_B32, op::V_LSHL_OR_B32, AFTER_SHIFT),
    rule(op::V_OR_B32, op::V_AND_B32, op::V_AND_OR_B32, IN_ORDER),
    rule(op::V_OR_B32, op::V_OR_B32, op::V_OR3_B32, IN_ORDER),
    rule(op::V_XOR_B32, op::V_XOR_B32, op::V_XOR3_B32, IN_ORDER),
    rule(op::V_MIN_U32, op::V_MIN_U32, op::V_MIN3_U32, IN_ORDER),
    rule(op::V_MIN_I32, op::V_MIN_I32, op::V_MIN3_I32, IN_ORDER),
    rule(op::V_MIN_F32, op::V_MIN_F32, op::V_MIN3_F32, IN_ORDER),
    rule(op::V_MAX_U32, op::V_MAX_U32, op::V_MAX3_U32, IN_ORDER),
    rule(op::V_MAX_I32, op::V_MAX_I32, op::V_MAX3_I32, IN_ORDER),
    rule(op::V_MAX_F32, op::V_MAX_F32, op::V_MAX3_F32, IN_ORDER),
    rule(op::V_MIN_U32, op::V_MAX_U32, op::V_MAXMIN_U32, IN_ORDER),
    rule(op::V_MIN_I32, op::V_MAX_I32, op::V_MAXMIN_I32, IN_ORDER),
    rule(op::V_MIN_F32, op::V_MAX_F32, op::V_MAXMIN_F32, IN_ORDER),
    rule(op::V_MAX_U32, op::V_MIN_U32, op::V_MINMAX_U32, IN_ORDER),
    rule(op::V_MAX_I32, op::V_MIN_I32, op::V_MINMAX_I32, IN_ORDER),
    rule(op::V_MAX_F32, op::V_MIN_F32, op::V_MINMAX_F32, IN_ORDER),
];

pub fn combine(function: &mut Function, isa: Isa) {
    let (definitions, mut uses) = (dead::definitions(function), vec![0u32; function.temp_count as usize]);
    let is_kept = dead::live_instructions(function, &definitions, |temp| uses[temp] += 1);
    let mut combiner = Combiner { function, isa, uses, definitions, is_kept, block_start: 0, at: 0 };
    combiner.for_each(Combiner::visit);
    // Afterwards, since an instruction with SDWA merges with nothing more.
    if isa.supports(op::V_OR_B32, Encoding::Sdwa) {
        combiner.for_each(|combiner| _ = combiner.read_parts());
        combiner.for_each(|combiner| _ = combiner.write_part());
    }
    let is_kept = combiner.is_kept;
    dead::retain(function, &is_kept);
}

pub(super) struct Combiner<'a> {
    pub function: &'a mut Function,
    pub isa: Isa,
    uses: Vec<u32>,
    definitions: Vec<u32>,
    is_kept: Vec<bool>,
    block_start: usize,
    pub at: usize,
}

pub(super) fn is_plain(inst: &Inst) -> bool {
    inst.attributes.is_empty() && inst.mods == Mods::default()
}

impl Combiner<'_> {
    fn for_each(&mut self, visit: impl Fn(&mut Self)) {
        for block in 0..self.function.blocks.len() {
            let insts = self.function.blocks[block].insts();
            self.block_start = insts.start;
            for at in insts {
                if self.is_kept[at] {
                    self.at = at;
                    visit(self);
                }
            }
        }
    }

    fn visit(&mut self) {
        let mut inst = self.function.insts[self.at];
        if pseudo::is_pseudo(inst.op) {
            return;
        }
        if inst.is(Attributes::SCALES) {
            inst.attributes.remove(Attributes::SCALES);
            self.function.insts[self.at] = inst;
            if self.scale(inst).is_some() {
                return;
            }
        }
        if let (true, &[a, b]) = (is_plain(&inst), self.function.srcs(&inst)) {
            let (a, b) = (a.bare(), b.bare());
            let _ = self
                .special(inst.op, a, b)
                .or_else(|| self.special_commuted(inst.op, b, a))
                .or_else(|| self.by_rule(inst.op, a, b))
                .or_else(|| self.by_truth_table(inst.op, a, b))
                .or_else(|| self.read_other_lane(inst, [a, b]));
        }
        if inst.op == op::V_MED3_F32 && is_plain(&inst) {
            self.saturate(inst);
        }
        self.discard_unused_mask();
    }

    /// The sources of an operand's own producer, if that is a plain `op`.
    #[inline]
    fn only_made_for<const N: usize>(&self, op: Opcode, operand: Operand) -> Option<[Operand; N]> {
        let inst =
            Some(&self.function.insts[self.own_producer(operand)?]).filter(|inst| inst.op == op && is_plain(inst))?;
        <[Operand; N]>::try_from(self.function.srcs(inst)).ok().map(|srcs| srcs.map(Operand::bare))
    }

    /// The sources of a commutative instruction, in both orders.
    fn either_way(&self, op: Opcode, operand: Operand) -> impl Iterator<Item = [Operand; 2]> + use<> {
        self.only_made_for(op, operand).into_iter().flat_map(|[a, b]| [[a, b], [b, a]])
    }

    fn by_rule(&mut self, outer: Opcode, a: Operand, b: Operand) -> Option<()> {
        let only_maker = |operand: Operand| Some(self.function.insts[self.own_producer(operand)?].op);
        let makers = Some([only_maker(a), only_maker(b)]).filter(|makers| *makers != [None; 2])?;
        RULES.iter().filter(|rule| rule.outer == outer && makers.contains(&Some(rule.inner))).find_map(|rule| {
            [(a, b), (b, a)].into_iter().find_map(|(inner, other)| {
                let [x, y] = self.only_made_for(rule.inner, inner)?;
                self.replace(rule.joined, &rule.order.map(|position| [x, y, other][position]))
            })
        })
    }

    /// Any two logical operations are one on a chip that takes their truth table.
    fn by_truth_table(&mut self, outer: Opcode, a: Operand, b: Operand) -> Option<()> {
        type Logic = fn(u8, u8) -> u8;
        const LOGIC: [(Opcode, Logic); 3] =
            [(op::V_AND_B32, |x, y| x & y), (op::V_OR_B32, |x, y| x | y), (op::V_XOR_B32, |x, y| x ^ y)];
        let (_, last) = LOGIC.into_iter().find(|&(op, _)| op == outer && self.isa.has(op::V_BITOP3_B32))?;
        let mut choices = LOGIC.into_iter().flat_map(|logic| [(logic, a, b), (logic, b, a)]);
        choices.find_map(|((op, first), inner, other)| {
            let [x, y] = self.only_made_for(op, inner)?;
            self.replace(op::V_BITOP3_B32, &[x, y, other])?;
            let part = last(first(0xf0, 0xcc), 0xaa);
            self.function.insts[self.at].set_detail(Detail::Arithmetic { neg_hi: 0, part, scale: 0 });
            Some(())
        })
    }

    /// A DPP move that writes every lane becomes the first source of its user.
    fn read_other_lane(&mut self, inst: Inst, [a, b]: [Operand; 2]) -> Option<()> {
        use op::*;
        const REACH: usize = 64;
        let commutes = matches!(
            inst.op,
            V_ADD_F32 | V_MUL_F32 | V_MIN_F32 | V_MAX_F32 | V_ADD_NC_U32 | V_AND_B32 | V_OR_B32 | V_XOR_B32
        ) || matches!(inst.op, V_MIN_I32 | V_MAX_I32 | V_MIN_U32 | V_MAX_U32);
        if !commutes {
            return None;
        }
        [(a, b), (b, a)].into_iter().find_map(|(moved, other)| {
            let index = self.own_producer(moved)?;
            let mover = self.function.insts[index];
            let detail @ Detail::Dpp16 { row_mask: 15, bank_mask: 15, .. } = mover.detail() else { return None };
            // The same lanes must be active at both.
            let is_calm = |between: &Inst| !pseudo::is_pseudo(between.op) && !between.is(Attributes::BARRIER);
            let can_merge = mover.op == V_MOV_B32
                && mover.mods.flags() == Mod::BOUND_CTRL
                && other.kind == Kind::Vgpr
                && index + REACH >= self.at
                && self.function.insts[index..self.at].iter().all(is_calm);
            if !can_merge || !self.isa.supports(inst.op, Encoding::Dpp16) {
                return None;
            }
            self.replace(inst.op, &[self.function.srcs(&mover)[0].bare(), other])?;
            self.function.insts[self.at].set_detail(detail).mods.set(Mod::BOUND_CTRL);
            Some(())
        })
    }

    fn special(&mut self, op: Opcode, a: Operand, b: Operand) -> Option<()> {
        if op == op::V_LSHLREV_B32 {
            let [x, y] = self.only_made_for(op::V_ADD_NC_U32, b)?;
            return self.replace(op::V_ADD_LSHL_U32, &[x, y, a]);
        }
        self.special_commuted(op, a, b)
    }

    /// Patterns of commutative instructions, with the merged operand first.
    #[inline]
    fn special_commuted(&mut self, op: Opcode, inner: Operand, other: Operand) -> Option<()> {
        match op {
            op::V_XOR_B32 => self.either_way(op::V_AND_B32, inner).find_map(|[difference, mask]| {
                let [chosen, _] = self.either_way(op::V_XOR_B32, difference).find(|&[_, rest]| rest == other)?;
                self.replace(op::V_BFI_B32, &[mask, chosen, other])
            }),
            op::V_AND_B32 => {
                let [mask] = self.only_made_for(op::V_NOT_B32, inner)?;
                self.replace(op::V_BFI_B32, &[mask, Operand::constant(0), other])
            }
            op::V_OR_B32 => {
                if let Some([mask]) = self.only_made_for(op::V_NOT_B32, inner) {
                    return self.replace(op::V_BFI_B32, &[mask, other, Operand::constant(u32::MAX)]);
                }
                let [mask, zero, rest] = self.only_made_for(op::V_BFI_B32, inner)?;
                let [_, chosen] = self.either_way(op::V_AND_B32, other).find(|&[same, _]| same == mask)?;
                (zero.as_constant() == Some(0)).then(|| self.replace(op::V_BFI_B32, &[mask, chosen, rest]))?
            }
            op::V_MIN_I32 | op::V_MIN_U32 => {
                let is_signed = op == op::V_MIN_I32;
                let [value, least] =
                    self.only_made_for(if is_signed { op::V_MAX_I32 } else { op::V_MAX_U32 }, inner)?;
                let [low, high] =
                    [least.as_constant()?, other.as_constant()?].map(|bound| bound ^ u32::from(is_signed) << 31);
                (low <= high).then(|| {
                    self.replace(if is_signed { op::V_MED3_I32 } else { op::V_MED3_U32 }, &[value, least, other])
                })?
            }
            op::V_ADD_NC_U32 => {
                let [counted, zero] = self.only_made_for(op::V_BCNT_U32_B32, inner)?;
                (zero.as_constant() == Some(0)).then(|| self.replace(op::V_BCNT_U32_B32, &[counted, other]))?
            }
            op::S_AND_B32 | op::S_OR_B32 => {
                let inverse =
                    self.only_made_for(op::S_XOR_B32, inner).filter(|[_, ones]| ones.as_constant() == Some(u32::MAX));
                let inverse = inverse
                    .map(|[value, _]| value)
                    .or(self.only_made_for(op::S_NOT_B32, inner).map(|[value]| value))?;
                self.replace(
                    if op == op::S_AND_B32 { op::S_AND_NOT1_B32 } else { op::S_OR_NOT1_B32 },
                    &[other, inverse],
                )
            }
            op::S_ADD_I32 => {
                const SCALED: [Opcode; 4] =
                    [op::S_LSHL1_ADD_U32, op::S_LSHL2_ADD_U32, op::S_LSHL3_ADD_U32, op::S_LSHL4_ADD_U32];
                let [value, amount] = self.only_made_for(op::S_LSHL_B32, inner)?;
                self.replace(*SCALED.get(amount.as_constant()?.wrapping_sub(1) as usize)?, &[value, other])
            }
            _ => None,
        }
    }

    /// Gives the current instruction a new opcode and sources, if they are legal.
    pub fn replace(&mut self, op: Opcode, srcs: &[Operand]) -> Option<()> {
        let old = self.function.insts[self.at];
        let is_legal = match self.isa.facts(op)?.unit() {
            amdc_isa::Unit::Salu => srcs.iter().filter(|src| src.kind == Kind::Constant).count() < 2,
            _ => is_legal(self.isa, op, &srcs.iter().map(|&src| src.into()).collect::<SmallVec<[Src; 3]>>()),
        };
        // A fixed register may have changed since the inner instruction read it.
        let was_read_here = |src: &Operand| self.function.srcs(&old).contains(src);
        if !is_legal || srcs.iter().any(|src| src.kind == Kind::Fixed && !was_read_here(src)) {
            return None;
        }
        let def = self.function.defs(&old)[0];
        self.function.insts[self.at] = Inst::from_dwords(op, &mut self.function.operands, &[def], srcs);
        for temp in srcs.iter().filter_map(|src| src.temp()) {
            self.uses[temp] += 1;
        }
        self.release_sources(old);
        Some(())
    }

    /// The instruction of this block that makes a value for the current one alone.
    ///
    /// Other blocks are out of reach: a scalar that such an instruction reads may have changed since, in a loop.
    pub fn own_producer(&self, value: Operand) -> Option<usize> {
        let index = self.definitions[value.temp().filter(|&temp| self.uses[temp] == 1)?] as usize;
        (index >= self.block_start).then_some(index)
    }

    /// Drops the current instruction, whose result its own producer now gives.
    pub fn merge_into(&mut self, producer: usize) -> &mut Inst {
        let result = self.function.defs(&self.function.insts[self.at])[0];
        self.function.operands[self.function.insts[producer].defs().start] = result;
        (self.definitions[result.payload as usize], self.is_kept[self.at]) = (producer as u32, false);
        &mut self.function.insts[producer]
    }

    /// Drops the merged instructions. Selection never reads the SCC of those that the patterns merge.
    fn release_sources(&mut self, inst: Inst) {
        for index in inst.srcs() {
            let Some(temp) = self.function.operands[index].temp() else { continue };
            self.uses[temp] -= 1;
            if self.uses[temp] == 0 {
                let producer = self.definitions[temp] as usize;
                self.is_kept[producer] = false;
                self.release_sources(self.function.insts[producer]);
            }
        }
    }

    /// A carry or flag that nothing reads needs no register, where the null register exists.
    fn discard_unused_mask(&mut self) {
        let inst = self.function.insts[self.at];
        if inst.defs().len() > 1
            && self.isa.has_feature(Feature::NULL_REGISTER)
            && inst.op.info().def(1).ty == Type::LaneMask
        {
            let width = usize::from(self.isa.wave.mask_dwords());
            let mask = &mut self.function.operands[inst.defs().end - width..inst.defs().end];
            if mask.iter().all(|dword| self.uses[dword.payload as usize] == 0) {
                for dword in mask.iter_mut() {
                    *dword = Operand::fixed(Register::NULL).with_width(dword.width());
                }
            }
        }
    }
}
