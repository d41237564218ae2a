//! Schedules real instructions: pairs them, puts independent ones between dependent ones, and issues reloads early.
//!
//! Needs: no waits yet. Promises: no `MARKER`. Only vector arithmetic changes places with other instructions; the rest
//! keep their order among themselves, so that SCC, `m0` and memory need no thought.

use amdc_isa::{
    Encoding, Facts, Feature, Flags, Form, Format, Inst, Isa, Latencies, Operand as Register, Unit, WaveSize,
};
use amdc_machine::pseudo;
use amdc_target::Errata;

use super::dual;
use super::program::Program;
use crate::schedule::{Graph, Role, list};

/// The resource after those of all registers, which every instruction but vector arithmetic writes.
const TURN: usize = Register::COUNT;

pub fn schedule(program: &mut Program, errata: Errata, has_reloads: bool) {
    let isa = program.isa;
    if has_reloads || isa.has_feature(Feature::DELAY_HINTS) {
        let mut graph = Graph::new(Latencies::of(isa), TURN + 1);
        let pairs = isa.has_feature(Feature::DUAL_ISSUE) && isa.wave == WaveSize::W32;
        let may_move = |inst: &Inst| inst.encoding != Encoding::Plain;
        for block in program.blocks.iter_mut().filter(|block| block.len() > 1 && block.iter().any(may_move)) {
            graph.start_block();
            for inst in block.iter() {
                add(&mut graph, isa, inst);
            }
            let is_half = |(inst, node): (&Inst, usize)| {
                pairs && graph.nodes[node].role == Role::Pure && dual::can_be_half(isa, inst)
            };
            let halves = block.iter().zip(0..).map(is_half).collect();
            let order = list::order(&graph, &mut Pairs { isa, errata, insts: block, halves }, has_reloads);
            if order.len() != block.len() || !order.is_sorted() {
                // With room for the waits and hints to come.
                let mut ordered = Vec::with_capacity(order.len() * 3 / 2);
                ordered.extend(order.iter().map(|&node| block[node as usize]));
                *block = ordered;
            }
        }
    }
    for block in &mut program.blocks {
        block.retain(|inst| inst.op != pseudo::MARKER);
    }
}

/// Whether it touches something that the graph does not follow: `exec`, a mode, or a register that it does not name.
fn is_barrier(inst: &Inst, facts: Facts) -> bool {
    let writes_value = inst.defs[0].is_sgpr() || inst.defs[0] == Register::VCC;
    let only_compares = inst.defs[0].is_none() && facts.is(Flags::WRITES_SCC) && inst.srcs[0].is_some();
    (facts.unit() == Unit::Salu && !writes_value && !only_compares)
        || facts.is(Flags::WRITES_EXEC | Flags::CALL | Flags::READS_VCC | Flags::READS_M0)
        || inst.defs.contains(&Register::EXEC)
        || inst.srcs.contains(&Register::SCC)
}

fn add(graph: &mut Graph, isa: Isa, inst: &Inst) {
    let form = Form {
        has_result: inst.defs[0].is_some(),
        is_dpp: inst.encoding.is_dpp(),
        formats: [inst.mods.cbsz, inst.mods.blgp],
    };
    let timing = graph.latencies.timing(inst.op, form);
    let Some(facts) = isa.facts(inst.op) else { return graph.add(timing, Role::Barrier) };
    let role = match facts.is(Flags::STORE | Flags::ATOMIC) {
        _ if is_barrier(inst, facts) => Role::Barrier,
        true => Role::Effect,
        false => Role::Pure,
    };
    graph.add(timing, role);
    inst.for_each_src(isa, facts, |run| {
        for register in run.iter() {
            graph.read(register.0.into(), !register.is_vector());
            graph.note_reader(register.0.into());
        }
    });
    inst.for_each_def(isa, facts, |run| {
        for register in run.iter() {
            graph.follow_writer(register.0.into());
            graph.follow_readers(register.0.into());
            graph.note_writer(register.0.into());
        }
    });
    // An interpolation has a wait built in.
    if facts.unit() != Unit::Valu || facts.format == Format::Vinterp {
        graph.follow_writer(TURN);
        graph.note_writer(TURN);
    }
}

struct Pairs<'a> {
    isa: Isa,
    errata: Errata,
    insts: &'a mut [Inst],
    /// Which are still free to be half of a pair.
    halves: Vec<bool>,
}

impl list::Registers for Pairs<'_> {
    fn may_pair(&self, node: usize) -> bool {
        self.halves[node]
    }

    fn may_pair_with(&self, first: usize, second: usize) -> bool {
        self.halves[second] && dual::may_join(&self.insts[first], &self.insts[second])
    }

    fn pair(&mut self, first: usize, second: usize) -> bool {
        let Some(dual) = dual::join(self.isa, self.errata, &self.insts[first], &self.insts[second]) else {
            return false;
        };
        (self.insts[first], self.halves[first], self.halves[second]) = (dual, false, false);
        true
    }
}
