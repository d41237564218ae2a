//! Inline assembly's constraints. Its text waits until the operands have registers.

use amdc_ir::{Diagnostic, Value};
use amdc_isa::Operand as Register;
use amdc_machine::{Attributes, Inst, Kind, Operand, abi, pseudo};

use super::builder::{Dwords, as_tuple};
use super::{Selected, Selector, unsupported};

#[derive(Clone, Copy)]
enum Class {
    Any(Kind),
    Accumulator,
    /// From this register on, for as many as the value needs or, in a clobber, this many.
    Exactly(Register, u16),
    Immediate,
    SameAs(usize),
}

fn register_named(name: &str) -> Option<(Register, u16)> {
    let special = [
        ("vcc", Register::VCC, 2),
        ("vcc_lo", Register::VCC, 1),
        ("vcc_hi", Register::VCC_HI, 1),
        ("m0", Register::M0, 1),
        ("exec", Register::EXEC, 2),
        ("exec_lo", Register::EXEC, 1),
        ("exec_hi", Register::EXEC_HI, 1),
    ];
    if let Some((_, register, count)) = special.into_iter().find(|(known, ..)| *known == name) {
        return Some((register, count));
    }
    let (file, range) = name.split_at_checked(1)?;
    let range = range.trim_start_matches('[').trim_end_matches(']');
    let (first, last) = range.split_once(':').unwrap_or((range, range));
    let (first, last) = (first.parse::<u8>().ok()?, last.parse::<u8>().ok()?);
    let register = match file {
        "v" => Register::vgpr,
        "a" => Register::agpr,
        "s" if last < 106 => Register::sgpr,
        _ => return None,
    };
    Some((register(first.into()), u16::from(last.checked_sub(first)?) + 1))
}

fn class_of(constraint: &str) -> Option<Class> {
    if let Some((_, name)) = constraint.split_once('{') {
        return register_named(name.split_once('}')?.0).map(|(register, count)| Class::Exactly(register, count));
    }
    Some(match constraint.trim_start_matches(['=', '&', '^']) {
        "v" | "VA" => Class::Any(Kind::Vgpr),
        "s" | "r" => Class::Any(Kind::Sgpr),
        "a" => Class::Accumulator,
        "i" | "n" | "I" | "J" | "A" | "B" | "C" | "DA" | "DB" => Class::Immediate,
        number => Class::SameAs(number.parse().ok()?),
    })
}

impl Selector<'_> {
    /// Whether the allocator hands the register out.
    fn is_allocatable(&self, register: Register) -> bool {
        let function = &self.b.function;
        let is_descriptor = function.frame.descriptor.is_some_and(|first| (first..first + 4).contains(&register.0));
        let has_stack_pointer = !function.owns_wave() || function.frame.moves_stack_pointer();
        let is_stack = has_stack_pointer && [abi::STACK_POINTER, abi::FRAME_POINTER].contains(&register);
        let is_missing = register.is_sgpr() && register.index() >= self.traits.isa.addressable_sgprs();
        register.is_vgpr() || (register.0 <= Register::VCC_HI.0 && !is_descriptor && !is_stack && !is_missing)
    }

    /// A named run of registers must exist, and be the allocator's in whole or not at all.
    fn class_for(&self, constraint: &str, dwords: usize) -> Option<Class> {
        let is_whole = |first: Register| {
            let is_alike = |other: Register| {
                (other.is_vgpr(), other.is_agpr(), other.is_sgpr(), self.is_allocatable(other))
                    == (first.is_vgpr(), first.is_agpr(), first.is_sgpr(), self.is_allocatable(first))
            };
            (1..dwords as u16).all(|index| is_alike(first.offset(index)))
        };
        class_of(constraint)
            .filter(|class| dwords <= 32 && !matches!(class, Class::Exactly(first, _) if !is_whole(*first)))
    }

    fn pinned_temps(&mut self, first: Register, count: usize) -> Dwords {
        let temps = self.b.temps(if first.is_vgpr() { Kind::Vgpr } else { Kind::Sgpr }, count);
        (0..).zip(temps).map(|(index, temp)| temp.pinned(first.offset(index))).collect()
    }

    pub(super) fn inline_asm(&mut self, value: Value) -> Selected {
        let number = self.body.inst(value).imm as usize;
        let (asm, args) = (&self.body.tables.inline_asm[number], self.body.args(value));
        let unknown =
            |constraint: &str| Diagnostic::unsupported(format!("the constraint `{constraint}` is not supported here"));
        let constraints = || asm.constraints.split(',').map(str::trim).filter(|constraint| !constraint.is_empty());
        let outputs: Vec<&str> = constraints().filter(|constraint| constraint.starts_with('=')).collect();
        let inputs: Vec<&str> = constraints().filter(|constraint| !constraint.starts_with(['=', '~'])).collect();
        if outputs.len() != asm.results.len() || inputs.len() != args.len() {
            return unsupported("inline assembly with operands in memory, or of aggregate type,");
        }
        let fixed = |first: Register, count: usize| {
            (0..count as u16).map(|index| Operand::fixed(first.offset(index))).collect::<Dwords>()
        };
        let (mut defs, mut accumulators) = (Vec::<Dwords>::new(), 0..);
        let mut take_accumulators = |count: usize| {
            let first = accumulators.start;
            accumulators.start += count.next_multiple_of(2) as u16;
            first
        };
        for (&constraint, ty) in outputs.iter().zip(&asm.results) {
            let count = ty.dwords() as usize;
            defs.push(match self.class_for(constraint, count) {
                Some(Class::Any(kind)) => self.b.temps(kind, count),
                Some(Class::Accumulator) => fixed(Register::agpr(take_accumulators(count)), count),
                Some(Class::Exactly(first, _)) if self.is_allocatable(first) => self.pinned_temps(first, count),
                Some(Class::Exactly(first, _)) => fixed(first, count),
                _ => return Err(unknown(constraint)),
            });
        }
        let (mut srcs, mut tied) = (Vec::<Dwords>::new(), None);
        for (&constraint, &arg) in inputs.iter().zip(args) {
            let dwords = Dwords::from_slice(self.dwords_of(arg));
            let class = match self.class_for(constraint, dwords.len()).ok_or_else(|| unknown(constraint))? {
                Class::SameAs(output) => {
                    match defs.get(output).filter(|def| def.len() == dwords.len()).map(|def| def[0]) {
                        Some(def) if def.register.is_some() => Class::Exactly(def.register, 0),
                        Some(def) if output == 0 => {
                            tied = Some(srcs.len());
                            Class::Any(def.kind)
                        }
                        _ => return Err(unknown(constraint)),
                    }
                }
                Class::Accumulator => Class::Exactly(Register::agpr(take_accumulators(dwords.len())), 0),
                class => class,
            };
            srcs.push(match class {
                Class::Any(Kind::Vgpr) => self.b.vgprs(&dwords),
                Class::Any(_) => self.b.sgprs(&dwords),
                Class::Immediate if dwords.iter().all(|dword| dword.kind == Kind::Constant) => dwords,
                Class::Exactly(first, _) if first.is_agpr() => self.write_accumulators(first.index(), &dwords),
                Class::Exactly(first, _) if self.is_allocatable(first) => {
                    (0..).zip(dwords).map(|(index, dword)| self.pin(dword, first.offset(index))).collect()
                }
                Class::Exactly(first, _) => {
                    let registers = fixed(first, dwords.len());
                    registers
                        .iter()
                        .zip(dwords)
                        .for_each(|(&to, from)| self.b.set_fixed(amdc_isa::op::S_MOV_B32, to.into(), &[from.into()]));
                    registers
                }
                _ => return Err(unknown(constraint)),
            });
        }
        let mut operands: Vec<Operand> = srcs.iter().flat_map(|src| as_tuple(src)).collect();
        let clobbers =
            self.clobbers(constraints().filter_map(|constraint| constraint.strip_prefix('~')), &operands, &defs);
        operands.extend(clobbers.iter().copied().chain(tied.into_iter().flat_map(|tied| as_tuple(&srcs[tied]))));
        let results: Vec<Operand> = defs.iter().flat_map(|def| as_tuple(def)).collect();
        let inst = self.push_pinned(pseudo::INLINE_ASM, &results, &operands).imm(number as i32);
        inst.attributes.set(Attributes::TIED, tied.is_some());
        inst.attributes
            .set(Attributes::EARLY_CLOBBER, !clobbers.is_empty() || outputs.iter().any(|output| output.contains('&')));
        let values = defs.iter().flat_map(|def| self.asm_result(def)).collect();
        self.results.insert(value, values);
        self.reset_m0();
        Ok(())
    }

    /// A clobbered register holds a value of no meaning that the assembly reads, so that nothing else is there.
    fn clobbers<'c>(
        &mut self,
        constraints: impl Iterator<Item = &'c str>,
        srcs: &[Operand],
        defs: &[Dwords],
    ) -> Vec<Operand> {
        let mut registers: Vec<Register> = Vec::new();
        for class in constraints.filter_map(class_of) {
            if let Class::Exactly(first, count) = class {
                registers.extend((0..count).map(|index| first.offset(index)));
            }
        }
        registers.sort_unstable();
        registers.dedup();
        registers
            .retain(|&register| srcs.iter().chain(defs.iter().flatten()).all(|operand| operand.register != register));
        let (allocatable, fixed): (Vec<_>, Vec<_>) =
            registers.into_iter().partition(|&register| self.is_allocatable(register));
        let temps: Vec<Operand> = allocatable.into_iter().map(|register| self.pinned_temps(register, 1)[0]).collect();
        let marker = Inst::from_dwords(pseudo::MARKER, &mut self.b.function.operands, &temps, &[]);
        self.b.function.insts.push(marker);
        self.b.last().mark(Attributes::BARRIER);
        temps.into_iter().chain(fixed.into_iter().filter(|register| register.is_agpr()).map(Operand::fixed)).collect()
    }

    fn asm_result(&mut self, def: &[Operand]) -> Dwords {
        match def[0].kind {
            Kind::Fixed if def[0].register.is_agpr() => self.read_accumulators(def),
            Kind::Fixed => {
                let each = |&register| {
                    let copy = self.b.copy(register, Kind::Sgpr);
                    self.b.last().mark(Attributes::BARRIER);
                    copy
                };
                def.iter().map(each).collect()
            }
            _ => def.iter().map(|dword| dword.bare()).collect(),
        }
    }
}
