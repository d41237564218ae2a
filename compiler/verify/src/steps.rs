//! Decodes a function into the few facts about each instruction that the path checks need, and applies the rules that
//! concern one instruction alone.
//!
//! Decoding is most of the verifier's work, and most instructions differ from an earlier one only in their VGPRs,
//! their literal or their target. So each such shape is decoded once, with a marked VGPR in each field, and later
//! instructions of that shape only put their own numbers in.

use std::ops::Range;

use amdc_isa::{
    Awaited, Counter, Facts, Feature, Flags, Format, Generation, Inst, Isa, MatrixTiming, Opcode, Operand, Registers,
    Unit, op,
};
use amdc_target::Errata;

use crate::class::{Class, Operands, classify};
use crate::{Entry, Finding, Function, Rule, VerifyTraits};

pub(crate) struct Steps {
    pub list: Vec<Place>,
    shapes: Vec<Shape>,
    /// Each instruction's reads, then its writes, implicit ones included.
    registers: Vec<Registers>,
    /// The classes of all instructions.
    pub classes: Class,
    /// One more than the highest VGPR, and than the highest AGPR, that is named.
    pub vector_ends: [u16; 2],
    errata: Errata,
    declared_vgprs: u16,
}

/// One instruction of the function.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub offset: u32,
    shape: u32,
    first_register: u32,
    /// The index of the instruction that it may jump to, or `NO_TARGET`.
    target: u32,
    pub is_target: bool,
    /// A summary of the registers that it touches; see `summary`.
    summary: u64,
}

const NO_TARGET: u32 = u32::MAX;

/// What instructions that differ only in their VGPRs have in common.
pub(crate) struct Shape {
    pub op: Opcode,
    pub immediate: i32,
    pub facts: Facts,
    pub class: Class,
    pub counters: &'static [Counter],
    pub is_in_order: bool,
    pub awaited: Option<Awaited>,
    pub wait_states: u8,
    /// See `classify`. Shapes are shared only where it is no VGPR.
    pub special: Registers,
    pub matrix: Option<MatrixTiming>,
    pub is_return: bool,
    length: u8,
    reads: u8,
    /// In `Steps::registers`.
    registers: Range<u32>,
}

/// An instruction, as the checks see it.
#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    pub shape: &'a Shape,
    pub operands: Operands<'a>,
    pub summary: u64,
    pub target: Option<usize>,
}

impl std::ops::Deref for Step<'_> {
    type Target = Shape;

    fn deref(&self) -> &Shape {
        self.shape
    }
}

/// One bit for every four registers, wrapping round: runs whose summaries are disjoint do not overlap.
#[inline]
pub(crate) fn summary(run: Registers) -> u64 {
    let groups = (u32::from(run.first.0 % 4) + u32::from(run.dwords)).div_ceil(4);
    ((1u64 << groups) - 1).rotate_left(u32::from(run.first.0 / 4 + run.first.0 / 256 * 32))
}

/// The bits of a VGPR's number that no rule about one instruction looks at. Bit 0 is its alignment, and from GFX11
/// bit 7 may choose a half.
const FREE_BITS: u64 = 0x7e;
/// Field `n` of a shape holds the VGPR whose free bits are `MARK * (n + 1)`.
const MARK: u64 = 0x10;

/// The first nine bits of the program-control instructions, whose last sixteen are an immediate.
const SOPP: u32 = 0x17f;

/// An instruction's first bytes, with the marked VGPRs in place of its own.
struct Marked {
    bits: u64,
    /// For each mark, the free bits that it replaced. Mark 0 stands for none.
    numbers: [u16; 8],
    /// A bit for each mark that is in use.
    marks: u8,
}

impl Marked {
    /// `None` for the encodings whose shapes are not shared.
    #[inline]
    fn of(bits: u64, generation: Generation, is_in_far_jump: bool) -> Option<Self> {
        let (prefix, word) = (bits as u32 >> 23, bits & 0xffff_ffff);
        // Where a source field starts, if it names a VGPR.
        let source = |at: u32| (bits >> at & 0x100 != 0).then_some(at);
        let is_extended = |at: u32| matches!(bits >> at & 0x1ff, 0xe9 | 0xea | 0xf9 | 0xfa);
        let is_vop3 =
            if generation >= Generation::Gfx10 { prefix >> 3 == 0x35 } else { prefix >> 3 == 0x34 && prefix != 0x1a7 };
        let (bits, fields) = match prefix >> 2 {
            0..0x40 if is_extended(0) => return None,
            0x3f => (word, [Some(17), source(0), None, None]),
            0x3e => (word, [None, source(0), Some(9), None]),
            0..0x3e => (word, [Some(17), source(0), Some(9), None]),
            // `s_nop`, `s_endpgm` and the waits.
            _ if prefix == SOPP => (word, [None; 4]),
            // The rest of the scalar ALU's.
            0x40..0x60 if !is_in_far_jump => (word, [None; 4]),
            _ if is_vop3 && !is_extended(32) => {
                let is_comparison = word & if generation <= Generation::Gfx7 { 2 << 24 } else { 3 << 24 } == 0;
                (bits, [(!is_comparison).then_some(0), source(32), source(41), source(50)])
            }
            _ => return None,
        };
        let mut marked = Self { bits, numbers: [0; 8], marks: 0 };
        for (mark, at) in (1..).zip(fields) {
            if let Some(at) = at {
                marked.numbers[mark] = (bits >> at & FREE_BITS) as u16;
                marked.bits = marked.bits & !(FREE_BITS << at) | (MARK * mark as u64) << at;
                marked.marks |= 1 << mark;
            }
        }
        Some(marked)
    }
}

fn mark_of(run: Registers) -> usize {
    if run.first.is_vgpr() { ((u64::from(run.first.0) & FREE_BITS) / MARK) as usize } else { 0 }
}

/// The shapes that have been met, by their marked bits. A collision only forgets the older one.
struct Known(Vec<(u64, Option<u32>)>);

impl Steps {
    pub fn decode(function: &Function<'_>, traits: &VerifyTraits) -> Result<Self, Finding> {
        let (isa, code, room) = (traits.isa, function.code, function.code.len() / 5);
        let mut steps = Self {
            list: Vec::with_capacity(room),
            shapes: Vec::with_capacity(room / 2),
            registers: Vec::with_capacity(4 * room),
            classes: Class::empty(),
            vector_ends: [0; 2],
            errata: traits.errata,
            declared_vgprs: function.vgprs,
        };
        // No marked instruction is all ones.
        let mut known = Known(vec![(u64::MAX, None); room.clamp(2, 8192).next_power_of_two()]);
        let (mut offset, mut jumps, mut far_jump) = (0, Vec::new(), FarJump::default());
        while offset < code.len() {
            let mut note_branch = |number: usize, next: usize, dwords: i32| {
                if dwords == 0x3f && isa.has_feature(Feature::BRANCH_OFFSET_BUG) {
                    return Err((offset, Rule::Hazard, "GFX10.1 mishandles a branch offset of 0x3f".to_owned()));
                }
                jumps.push((number, next as i64 + 4 * i64::from(dwords)));
                Ok(())
            };
            if let Some((shape, dwords)) = steps.shared_branch(&mut known, &code[offset..], isa) {
                note_branch(steps.list.len(), offset + 4, dwords.into())?;
                steps.add_registers(shape, &[0; 8]);
                offset += steps.place(function, offset, shape)?;
                continue;
            }
            let is_in_far_jump = far_jump.address.is_some();
            let marked = code[offset..].first_chunk::<12>().and_then(|bytes| {
                Marked::of(u64::from_le_bytes(*bytes.first_chunk()?), isa.generation(), is_in_far_jump)
            });
            let shared = marked.and_then(|marked| Some((steps.shared_shape(&mut known, &marked, isa)?, marked)));
            let shape = match shared {
                Some((shape, marked)) => {
                    steps.add_registers(shape, &marked.numbers);
                    shape
                }
                None => {
                    let (inst, shape) =
                        steps.add_shape(isa, &code[offset..]).map_err(|(rule, error)| (offset, rule, error))?;
                    let Shape { facts, length, .. } = steps.shapes[shape as usize];
                    let next = (offset + usize::from(length)) as i64;
                    if facts.is_branch() && !facts.is(Flags::CALL) {
                        note_branch(steps.list.len(), next as usize, inst.mods.imm)?;
                    } else if facts.unit() == Unit::Salu {
                        let target =
                            far_jump.follow(&inst, next).filter(|target| (1..code.len() as i64).contains(target));
                        jumps.extend(target.map(|target| (steps.list.len(), target)));
                    }
                    shape
                }
            };
            offset += steps.place(function, offset, shape)?;
        }
        let is_exit = |offset: i64| function.entry == Entry::Shader && offset == code.len() as i64;
        for (from, offset) in jumps.into_iter().filter(|(_, offset)| !is_exit(*offset)) {
            let Ok(to) = steps.list.binary_search_by_key(&offset, |step| step.offset.into()) else {
                let message = format!("its target, at offset {offset:#x}, is not an instruction of the function");
                return Err((steps.list[from].offset as usize, Rule::ControlFlow, message));
            };
            (steps.list[from].target, steps.list[to].is_target) = (to as u32, true);
            steps.shapes[steps.list[from].shape as usize].is_return = false;
        }
        Ok(steps)
    }

    #[inline]
    pub fn step(&self, place: &Place) -> Step<'_> {
        let shape = &self.shapes[place.shape as usize];
        let runs = &self.registers[place.first_register as usize..][..shape.registers.len()];
        let (reads, writes) = runs.split_at(shape.reads.into());
        let target = (place.target != NO_TARGET).then_some(place.target as usize);
        Step { shape, operands: Operands { reads, writes }, summary: place.summary, target }
    }

    /// Those of a shared shape, with these numbers for its marks.
    #[inline]
    fn add_registers(&mut self, shape: u32, numbers: &[u16; 8]) {
        for index in self.shapes[shape as usize].registers.clone() {
            let run = self.registers[index as usize];
            let (mark, number) = (mark_of(run), run.first.0);
            self.registers
                .push(Registers { first: Operand(number - MARK as u16 * mark as u16 + numbers[mark]), ..run });
        }
    }

    /// A short branch's shape, which leaves out its distance, and that distance in dwords.
    #[inline]
    fn shared_branch(&mut self, known: &mut Known, code: &[u8], isa: Isa) -> Option<(u32, i16)> {
        let word = u32::from_le_bytes(*code.first_chunk()?);
        let marked =
            (word >> 23 == SOPP).then(|| Marked { bits: (word & !0xffff).into(), numbers: [0; 8], marks: 0 })?;
        let shape = self.shared_shape(known, &marked, isa)?;
        self.shapes[shape as usize].facts.is_branch().then_some((shape, word as i16))
    }

    /// The shape of a marked instruction; `None` if it is illegal, or if a marked field turns out to be no VGPR.
    #[inline]
    fn shared_shape(&mut self, known: &mut Known, marked: &Marked, isa: Isa) -> Option<u32> {
        let slot = (marked.bits.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize & (known.0.len() - 1);
        if known.0[slot].0 != marked.bits {
            let added = self.add_shape(isa, &u128::from(marked.bits).to_le_bytes()).ok();
            let is_shareable = |shape: &u32| {
                let shape = &self.shapes[*shape as usize];
                let runs = &self.registers[shape.registers.start as usize..];
                let marks = runs.iter().fold(0, |marks, run| marks | 1 << mark_of(*run));
                let may_jump =
                    (shape.facts.is_branch() && shape.facts.format != Format::Sopp) || shape.op == op::S_GETPC_B64;
                marks & !1 == marked.marks && !may_jump && !shape.special.first.is_vector()
            };
            known.0[slot] = (marked.bits, added.map(|(_, shape)| shape).filter(is_shareable));
        }
        known.0[slot].1
    }

    fn add_shape(&mut self, isa: Isa, bytes: &[u8]) -> Result<(Inst, u32), (Rule, String)> {
        let (inst, length) = amdc_isa::decode(isa, bytes).map_err(|error| (Rule::Encoding, error.to_string()))?;
        amdc_isa::check_operands(isa, &inst).map_err(|error| (Rule::Operands, error.to_string()))?;
        let facts = isa.facts(inst.op).ok_or_else(|| (Rule::Encoding, amdc_isa::Error::NotOnTarget.to_string()))?;
        if let Some(description) = crate::errata::tripped(self.errata, &inst, facts, self.declared_vgprs) {
            return Err((Rule::Hazard, format!("hazard: {description}")));
        }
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
        let awaited = inst.awaited(isa, facts);
        let operands = Operands { reads: &registers[start..middle], writes: &registers[middle..] };
        let (mut class, special) = classify(isa, &inst, facts, operands, awaited);
        class.set(Class::LONG_IMAGE, facts.unit() == Unit::Image && length > 12);
        self.shapes.push(Shape {
            op: inst.op,
            immediate: inst.mods.imm,
            facts,
            class,
            counters: inst.counters(isa, facts),
            is_in_order: inst.finishes_in_order(isa, facts),
            awaited,
            wait_states: if inst.op == op::S_NOP {
                (inst.mods.imm & if isa.generation() >= Generation::Gfx12 { 127 } else { 15 }) as u8 + 1
            } else {
                1
            },
            special,
            matrix: MatrixTiming::of(isa, facts, &inst),
            is_return: inst.op == op::S_SETPC_B64 && inst.srcs[0] == Operand::sgpr(30),
            length: length as u8,
            reads: (middle - start) as u8,
            registers: start as u32..registers.len() as u32,
        });
        Ok((inst, self.shapes.len() as u32 - 1))
    }

    /// Adds an instruction whose registers are the last in the pool. Returns its length.
    #[inline]
    fn place(&mut self, function: &Function<'_>, offset: usize, shape: u32) -> Result<usize, Finding> {
        let Shape { class, length, ref registers, .. } = self.shapes[shape as usize];
        let (first_register, mut touched) = (self.registers.len() as u32 - registers.len() as u32, 0);
        for run in &self.registers[first_register as usize..] {
            touched |= summary(*run);
            let end = run.first.index() + u16::from(run.dwords);
            let (file, limit) = match run.first.0 >> 8 {
                1 => ('v', function.vgprs.min(256)),
                2 => ('a', function.agprs),
                _ => ('s', if run.first.is_sgpr() { function.sgprs } else { u16::MAX }),
            };
            if end > limit {
                return Err((
                    offset,
                    Rule::RegisterCount,
                    format!("{file}{} is beyond the {limit} that are declared", end - 1),
                ));
            } else if let Some(highest) = self.vector_ends.get_mut(usize::from(run.first.0 >> 8).wrapping_sub(1)) {
                *highest = end.max(*highest);
            }
        }
        self.classes |= class;
        self.list.push(Place {
            offset: offset as u32,
            shape,
            first_register,
            target: NO_TARGET,
            is_target: false,
            summary: touched,
        });
        Ok(length.into())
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
