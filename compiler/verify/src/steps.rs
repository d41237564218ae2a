//! Decodes a function into the few facts about each instruction that the path checks need, and applies the rules that
//! concern one instruction alone.

use amdc_isa::{
    Awaited, Counter, Depctr, Encoding, Facts, Flags, Format, Generation, Inst, InstructionSet, Isa, Mod, OP_SEL_DST,
    Operand, Registers, Type, Unit, op,
};
use bitflags::bitflags;

use crate::{Entry, Finding, Function, Rule};

pub(crate) struct Steps {
    pub list: Vec<Step>,
    /// Each step's reads, then its writes, implicit ones included.
    registers: Vec<Registers>,
}

pub(crate) struct Step {
    pub offset: u32,
    pub facts: Facts,
    pub class: Class,
    pub counters: &'static [Counter],
    pub is_in_order: bool,
    pub awaited: Option<Awaited>,
    pub wait_states: u8,
    /// The one operand that some hazard singles out: a lane select, a lane mask, a store's data, a hardware register.
    pub special: Registers,
    /// The index of the instruction that it may jump to.
    pub target: Option<u32>,
    pub is_target: bool,
    /// A summary of the registers that it touches; see `summary`.
    pub summary: u64,
    first_register: u32,
    reads: u8,
    writes: u8,
}

#[derive(Clone, Copy)]
pub(crate) struct Operands<'a> {
    pub reads: &'a [Registers],
    pub writes: &'a [Registers],
}

bitflags! {
    /// The kinds of instruction that hazards speak of.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(crate) struct Class: u64 {
        const VALU = 1;
        /// Scalar arithmetic: not program control.
        const SALU = 1 << 1;
        const SMEM = 1 << 2;
        const DS = 1 << 3;
        /// Buffer, image, global and scratch.
        const VMEM = 1 << 4;
        const FLAT = 1 << 5;
        const EXPORT = 1 << 6;
        const BRANCH = 1 << 7;
        const CALL = 1 << 8;
        const RETURN = 1 << 9;
        const TRAP = 1 << 10;

        /// A vector instruction other than `v_nop`.
        const WORKING_VALU = 1 << 12;
        const TRANSCENDENTAL = 1 << 13;
        const PLAIN_VALU = 1 << 14;
        const DPP = 1 << 15;
        const DIV_FMAS = 1 << 16;
        /// `v_readlane`, `v_readfirstlane` and `v_writelane`.
        const LANE_ACCESS = 1 << 17;
        const PERMLANE = 1 << 18;
        const MATRIX = 1 << 19;
        const WRITES_PART = 1 << 20;
        const READS_MASK = 1 << 21;
        const VALU_READS_SCALAR = 1 << 22;
        const VALU_WRITES_SCALAR = 1 << 23;
        const VALU_WRITES_EXEC = 1 << 24;
        const SALU_WRITES_EXEC = 1 << 25;
        const SALU_READS_SCALAR = 1 << 26;
        const WIDE_STORE = 1 << 27;
        const FLOAT_ATOMIC = 1 << 28;
        const SETREG = 1 << 29;
        const GETREG = 1 << 30;
        const DENORM_MODE = 1 << 31;
        /// Reads M0 early: indexing, interpolation, and transfers to LDS.
        const ADDRESSES_BY_M0 = 1 << 32;
        /// Messages and GDS.
        const SENDS_M0 = 1 << 33;
        const READS_LANE = 1 << 34;
        const DOT = 1 << 35;
        const MATRIX_16 = 1 << 36;
        const MATRIX_32 = 1 << 37;
        /// A vector instruction that names no upper half, whose registers therefore are what they seem.
        const LOW_VALU = 1 << 38;
        const LOW_TRANSCENDENTAL = 1 << 39;
        const NEITHER_DOT_NOR_MATRIX = 1 << 11;

        const WAIT = 1 << 40;
        const DRAINS_ALL = 1 << 41;
        const DRAINS_SCALAR = 1 << 42;
        const DRAINS_STORES = 1 << 43;
        const DRAINS_VA_VDST = 1 << 44;
        const DRAINS_VA_SDST = 1 << 45;
        const DRAINS_VA_VCC = 1 << 46;
        const DRAINS_SA_SDST = 1 << 47;
        const DRAINS_VM_VSRC = 1 << 48;
    }
}

pub(crate) const NO_REGISTERS: Registers = Registers { first: Operand(1023), dwords: 0 };

/// One bit for every four registers, wrapping round: runs whose summaries are disjoint do not overlap.
#[inline]
pub(crate) fn summary(run: Registers) -> u64 {
    let groups = (u32::from(run.first.0 % 4) + u32::from(run.dwords)).div_ceil(4);
    ((1u64 << groups) - 1).rotate_left(u32::from(run.first.0 / 4 + run.first.0 / 256 * 32))
}

impl Steps {
    pub fn decode(function: &Function<'_>, isa: Isa) -> Result<Self, Finding> {
        let room = function.code.len() / 5;
        let mut steps = Self { list: Vec::with_capacity(room), registers: Vec::with_capacity(3 * room) };
        let (mut offset, mut jumps, mut far_jump) = (0, Vec::new(), FarJump::default());
        while offset < function.code.len() {
            let fail = |rule, error: amdc_isa::Error| (offset, rule, error.to_string());
            let (inst, length) =
                amdc_isa::decode(isa, &function.code[offset..]).map_err(|error| fail(Rule::Encoding, error))?;
            amdc_isa::check_operands(isa, &inst).map_err(|error| fail(Rule::Operands, error))?;
            let facts = isa.facts(inst.op).ok_or_else(|| fail(Rule::Encoding, amdc_isa::Error::NotOnTarget))?;
            steps.push(function, isa, &inst, facts, offset)?;
            let next = (offset + length) as i64;
            if facts.is_branch() && !facts.is(Flags::CALL) {
                if inst.mods.imm == 0x3f && isa.generation() == Generation::Gfx10 && isa.set != InstructionSet::Gfx1030
                {
                    return Err((offset, Rule::Hazard, "GFX10.1 mishandles a branch offset of 0x3f".into()));
                }
                jumps.push((steps.list.len() - 1, next + 4 * i64::from(inst.mods.imm)));
            } else if facts.unit() == Unit::Salu {
                let target =
                    far_jump.follow(&inst, next).filter(|target| (1..function.code.len() as i64).contains(target));
                jumps.extend(target.map(|target| (steps.list.len() - 1, target)));
            }
            offset += length;
        }
        let is_exit = |offset: i64| function.entry == Entry::Shader && offset == function.code.len() as i64;
        for (from, offset) in jumps.into_iter().filter(|(_, offset)| !is_exit(*offset)) {
            let Ok(to) = steps.list.binary_search_by_key(&offset, |step| step.offset.into()) else {
                let message = format!("its target, at offset {offset:#x}, is not an instruction of the function");
                return Err((steps.list[from].offset as usize, Rule::ControlFlow, message));
            };
            (steps.list[from].target, steps.list[to].is_target) = (Some(to as u32), true);
            steps.list[from].class -= Class::RETURN;
        }
        Ok(steps)
    }

    #[inline]
    pub fn operands(&self, step: &Step) -> Operands<'_> {
        let (reads, rest) = self.registers[step.first_register as usize..].split_at(step.reads.into());
        Operands { reads, writes: &rest[..step.writes.into()] }
    }

    #[inline]
    fn push(
        &mut self,
        function: &Function<'_>,
        isa: Isa,
        inst: &Inst,
        facts: Facts,
        offset: usize,
    ) -> Result<(), Finding> {
        let (registers, mask) = (&mut self.registers, |first| Registers { first, dwords: isa.wave.mask_dwords() });
        let start = registers.len();
        inst.for_each_src(isa, facts, |run| registers.push(run));
        if facts.is(Flags::READS_VCC | Flags::READS_EXEC) {
            registers.push(mask(if facts.is(Flags::READS_VCC) { Operand::VCC } else { Operand::EXEC }));
        }
        if inst.reads_m0(isa, facts) {
            registers.push(Registers { first: Operand::M0, dwords: 1 });
        }
        let middle = registers.len();
        inst.for_each_def(isa, facts, |run| registers.push(run));
        if facts.is(Flags::WRITES_EXEC) {
            registers.push(mask(Operand::EXEC));
        }

        let mut touched = 0;
        for run in &registers[start..] {
            touched |= summary(*run);
            let (file, limit) = match run.first.0 >> 8 {
                1 => ('v', function.vgprs),
                2 => ('a', function.agprs),
                _ => ('s', if run.first.is_sgpr() { function.sgprs } else { u16::MAX }),
            };
            let end = run.first.index() + u16::from(run.dwords);
            if end > limit {
                return Err((
                    offset,
                    Rule::RegisterCount,
                    format!("{file}{} is beyond the {limit} that are declared", end - 1),
                ));
            }
        }
        let awaited = inst.awaited(isa, facts);
        let operands = Operands { reads: &registers[start..middle], writes: &registers[middle..] };
        let (class, special) = match facts.unit() {
            Unit::Valu => classify_vector(isa, inst, facts, operands),
            Unit::Salu => classify_scalar(inst, facts, operands, awaited),
            _ => classify_memory(isa, inst, facts),
        };
        self.list.push(Step {
            offset: offset as u32,
            facts,
            class,
            counters: inst.counters(isa, facts),
            is_in_order: inst.finishes_in_order(isa, facts),
            awaited,
            wait_states: if inst.op == op::S_NOP { (inst.mods.imm & 15) as u8 + 1 } else { 1 },
            special,
            target: None,
            is_target: false,
            summary: touched,
            first_register: start as u32,
            reads: (middle - start) as u8,
            writes: (registers.len() - middle) as u8,
        });
        Ok(())
    }
}

/// Recognises a jump beyond a branch's reach: `s_getpc_b64`, the addition of a literal, then `s_setpc_b64`.
#[derive(Default)]
struct FarJump {
    /// The registers that hold the address, the offset that they stand for, and whether the literal has been added.
    address: Option<(Operand, i64, bool)>,
}

impl FarJump {
    const LEAST_DISTANCE: u32 = 1 << 16;

    #[inline]
    fn follow(&mut self, inst: &Inst, next: i64) -> Option<i64> {
        match (inst.op, self.address) {
            (op::S_GETPC_B64, _) => self.address = Some((inst.defs[0], next, false)),
            // A shorter distance is the addend of a relocation, so that jump leaves the function.
            (op::S_ADD_U32, Some((pair, base, false)))
                if inst.defs[0] == pair
                    && inst.srcs[..2] == [pair, Operand::LITERAL]
                    && (inst.literal as i32).unsigned_abs() >= Self::LEAST_DISTANCE =>
            {
                self.address = Some((pair, base + i64::from(inst.literal as i32), true));
            }
            (op::S_SETPC_B64, Some((pair, target, true))) if inst.srcs[0] == pair => return Some(target),
            (op::S_ADDC_U32 | op::S_SEXT_I32_I16 | op::S_WAITCNT_DEPCTR | op::S_DELAY_ALU, _) => {}
            _ => self.address = None,
        }
        None
    }
}

fn writes_exec(operands: Operands<'_>) -> bool {
    operands.writes.iter().any(|run| run.first.0 & !1 == Operand::EXEC.0)
}

#[inline]
fn classify_vector(isa: Isa, inst: &Inst, facts: Facts, operands: Operands<'_>) -> (Class, Registers) {
    let (mut class, mut special) = (Class::VALU | Class::WORKING_VALU, NO_REGISTERS);
    class |= if facts.is(Flags::TRANSCENDENTAL) { Class::TRANSCENDENTAL } else { Class::PLAIN_VALU };
    match inst.op {
        op::V_NOP => class -= Class::WORKING_VALU,
        op::V_READFIRSTLANE_B32 => class |= Class::LANE_ACCESS,
        op::V_READLANE_B32 | op::V_WRITELANE_B32 => {
            (class, special) = (class | Class::LANE_ACCESS, Registers { first: inst.srcs[1], dwords: 1 })
        }
        op::V_DIV_FMAS_F32 | op::V_DIV_FMAS_F64 => {
            (class, special) = (
                class | Class::DIV_FMAS | Class::READS_MASK,
                Registers { first: Operand::VCC, dwords: isa.wave.mask_dwords() },
            );
        }
        op::V_PERMLANE16_B32
        | op::V_PERMLANEX16_B32
        | op::V_PERMLANE64_B32
        | op::V_PERMLANE16_VAR_B32
        | op::V_PERMLANEX16_VAR_B32
        | op::V_PERMLANE16_SWAP_B32
        | op::V_PERMLANE32_SWAP_B32 => class |= Class::PERMLANE,
        _ if facts.src(2).ty == Type::LaneMask => {
            (class, special) =
                (class | Class::READS_MASK, Registers { first: inst.srcs[2], dwords: isa.wave.mask_dwords() });
        }
        _ if facts.is(Flags::MATRIX) => {
            class = (class - Class::PLAIN_VALU) | Class::MATRIX;
            class.set(Class::MATRIX_16, facts.mnemonic().contains("_16x16"));
            class.set(Class::MATRIX_32, facts.mnemonic().contains("_32x32"));
        }
        _ if isa.is_cdna2_or_later() && facts.mnemonic().starts_with("v_dot") => class |= Class::DOT,
        _ => {}
    }
    let writes_part = match inst.encoding {
        Encoding::Sdwa => facts.has_sdwa_destination() && inst.mods.dst_sel != 6,
        _ => inst.mods.op_sel & OP_SEL_DST != 0,
    };
    let reads_scalar = operands.reads.iter().any(|run| !run.first.is_vector()) || inst.srcs.contains(&Operand::LITERAL);
    class.set(Class::NEITHER_DOT_NOR_MATRIX, !class.intersects(Class::DOT | Class::MATRIX));
    class.set(Class::LOW_VALU, inst.mods.op_sel == 0);
    class.set(Class::LOW_TRANSCENDENTAL, inst.mods.op_sel == 0 && facts.is(Flags::TRANSCENDENTAL));
    class.set(Class::WRITES_PART, writes_part);
    class.set(Class::READS_LANE, class.contains(Class::LANE_ACCESS) && inst.op != op::V_WRITELANE_B32);
    class.set(Class::DPP, inst.encoding.is_dpp());
    class.set(Class::ADDRESSES_BY_M0, facts.format == Format::Vintrp);
    class.set(Class::VALU_READS_SCALAR, reads_scalar);
    class.set(Class::VALU_WRITES_SCALAR, operands.writes.iter().any(|run| !run.first.is_vector()));
    class.set(Class::VALU_WRITES_EXEC, writes_exec(operands));
    (class, special)
}

#[inline]
fn classify_scalar(inst: &Inst, facts: Facts, operands: Operands<'_>, awaited: Option<Awaited>) -> (Class, Registers) {
    let imm = inst.mods.imm as u16;
    if let Some(awaited) = awaited {
        let mut class = Class::WAIT;
        class.set(Class::DRAINS_ALL, inst.op == op::S_WAITCNT && imm == 0);
        class.set(Class::DRAINS_SCALAR, awaited[Counter::Scalar as usize] == 0);
        class.set(Class::DRAINS_STORES, awaited[Counter::Store as usize] == 0);
        return (class, NO_REGISTERS);
    }
    let mut class = if facts.format == Format::Sopp { Class::empty() } else { Class::SALU };
    class.set(Class::SALU_WRITES_EXEC, writes_exec(operands));
    class.set(Class::SALU_READS_SCALAR, !operands.reads.is_empty());
    class |= match inst.op {
        op::S_SETREG_B32 | op::S_SETREG_IMM32_B32 => Class::SETREG,
        op::S_GETREG_B32 => Class::GETREG,
        op::S_DENORM_MODE => Class::DENORM_MODE,
        op::S_TRAP | op::S_SETHALT => Class::TRAP,
        op::S_SETPC_B64 if inst.srcs[0] == Operand::sgpr(30) => Class::RETURN,
        op::S_SENDMSG | op::S_SENDMSGHALT | op::S_TTRACEDATA => Class::SENDS_M0,
        op::S_MOVRELS_B32 | op::S_MOVRELS_B64 | op::S_MOVRELD_B32 | op::S_MOVRELD_B64 => Class::ADDRESSES_BY_M0,
        op::S_WAITCNT_DEPCTR => {
            let drains = [
                (Depctr::VaVdst, Class::DRAINS_VA_VDST),
                (Depctr::VaSdst, Class::DRAINS_VA_SDST),
                (Depctr::VaVcc, Class::DRAINS_VA_VCC),
                (Depctr::SaSdst, Class::DRAINS_SA_SDST),
                (Depctr::VmVsrc, Class::DRAINS_VM_VSRC),
            ];
            drains.into_iter().filter(|(counter, _)| counter.get(imm) == 0).map(|(_, class)| class).collect()
        }
        _ if facts.is(Flags::CALL) => Class::CALL,
        _ if facts.is_branch() => Class::BRANCH,
        _ => Class::empty(),
    };
    // Hardware registers are given numbers beyond every operand's.
    (
        class,
        Registers { first: Operand(1024 + (imm & 63)), dwords: class.intersects(Class::SETREG | Class::GETREG).into() },
    )
}

fn classify_memory(isa: Isa, inst: &Inst, facts: Facts) -> (Class, Registers) {
    let mut class = match facts.unit() {
        Unit::Smem => return (Class::SMEM, NO_REGISTERS),
        Unit::Ds | Unit::Ldsdir => Class::DS,
        Unit::Export => Class::EXPORT,
        _ if facts.format == Format::Flat => Class::FLAT,
        _ => Class::VMEM,
    };
    let data = Registers { first: inst.srcs[1], dwords: inst.src_dwords(isa, facts, 1) };
    let reads_data_late =
        facts.unit() == Unit::Flat || (facts.unit() == Unit::Buffer && !inst.srcs[3].is_scalar_register());
    let is_float = || ["_f32", "_f64", "fcmpswap_x2"].iter().any(|suffix| inst.op.name().ends_with(suffix));
    class.set(Class::WIDE_STORE, data.dwords > 2 && reads_data_late);
    class.set(Class::FLOAT_ATOMIC, facts.is(Flags::ATOMIC) && facts.unit() != Unit::Ds && is_float());
    class.set(Class::SENDS_M0, inst.mods.has(Mod::GDS));
    class.set(
        Class::ADDRESSES_BY_M0,
        inst.mods.has(Mod::LDS)
            || facts.is(Flags::TO_LDS)
            || matches!(inst.op, op::DS_LOAD_ADDTID_B32 | op::DS_STORE_ADDTID_B32),
    );
    (class, if class.contains(Class::WIDE_STORE) { data } else { NO_REGISTERS })
}
