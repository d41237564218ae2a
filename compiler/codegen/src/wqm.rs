//! Runs the instructions that feed `strict.wwm` in all lanes.
//!
//! Needs: SSA. Promises: no `SET_INACTIVE` or `STRICT_WWM` is left, and while every lane is enabled only whole-wave
//! temporaries are read or written. An ordinary VGPR's inactive lanes hold other values of the program, and the
//! allocator may move or reload one at any point.
//!
//! So values cross between the two kinds by copies in exact mode. A whole-wave chain starts at what cannot run in all
//! lanes: `set.inactive`, an effect, a phi that lanes reach at different times.

use amdc_ir::Diagnostic;
use amdc_isa::{Unit, op};
use amdc_machine::{Attributes, Function, Graph, Inst, Kind, Operand, pseudo};
use amdc_target::WqmTraits;

use crate::fold::{definitions, producers, reads_scc, remove_dead_code, writes_scc};
use crate::operands::{MaskOp, Src, new_mask};

pub fn wqm(mut function: Function, _traits: &WqmTraits) -> Result<Function, Diagnostic> {
    if !function.insts.iter().any(|inst| matches!(inst.op, pseudo::SET_INACTIVE | pseudo::STRICT_WWM)) {
        return Ok(function);
    }
    let is_marked = mark(&function);
    let twins = whole_wave_twins(&mut function, &is_marked);
    let mut rewriter = Rewriter { twins, saved_exec: None, on_exit: Vec::new(), is_scc_live: false };
    let mut index = 0;
    function.rewrite_blocks(|function, _, insts| {
        for (position, &inst) in insts.iter().enumerate() {
            let next_scc_use =
                insts[position..].iter().take(64).find(|later| reads_scc(later.op) || writes_scc(later.op));
            rewriter.is_scc_live = next_scc_use.map_or(insts.len() - position > 64, |later| reads_scc(later.op));
            rewriter.rewrite(function, inst, is_marked[index]);
            index += 1;
        }
    });
    remove_dead_code(&mut function);
    Ok(function)
}

/// The instructions that must run in all lanes.
fn mark(function: &Function) -> Vec<bool> {
    let definitions = definitions(function);
    let mut can_run_whole: Vec<bool> =
        function.insts.iter().map(|inst| !inst.is(Attributes::EFFECT | Attributes::EXACT)).collect();
    let (logical, linear) = (function.predecessors(Graph::Logical), function.predecessors(Graph::Linear));
    for (number, block) in function.blocks.iter().enumerate() {
        let phis = block.insts().take_while(|&index| function.insts[index].op == pseudo::PHI);
        phis.for_each(|index| can_run_whole[index] = logical.of(number) == linear.of(number));
    }
    let mut is_marked = vec![false; function.insts.len()];
    let mut pending: Vec<usize> =
        (0..is_marked.len()).filter(|&index| function.insts[index].op == pseudo::STRICT_WWM).collect();
    while let Some(user) = pending.pop() {
        let inst = &function.insts[user];
        let mut need = |producer: usize| {
            if can_run_whole[producer] && !std::mem::replace(&mut is_marked[producer], true) {
                pending.push(producer);
            }
        };
        if inst.op == pseudo::SET_INACTIVE {
            function.srcs(inst)[1].temp().into_iter().for_each(|temp| need(definitions[temp] as usize));
        } else {
            producers(function, &definitions, user, need);
        }
    }
    is_marked
}

/// A whole-wave temporary for each vector one that marked code reads or writes.
fn whole_wave_twins(function: &mut Function, is_marked: &[bool]) -> Vec<Operand> {
    let mut twins = vec![Operand::NONE; function.temp_count as usize];
    for index in (0..is_marked.len()).filter(|&index| is_marked[index]) {
        for place in function.insts[index].operands() {
            let operand = function.operands[place];
            if let Some(temp) = operand.temp().filter(|&temp| operand.kind == Kind::Vgpr && twins[temp].is_none()) {
                twins[temp] = function.new_temp(Kind::WholeWave);
            }
        }
    }
    twins
}

struct Rewriter {
    twins: Vec<Operand>,
    /// The active lanes, while all are enabled.
    saved_exec: Option<Src>,
    /// Copies to make as soon as exact mode is back and the phis are past. Those that nothing uses go again.
    on_exit: Vec<(Operand, Operand)>,
    is_scc_live: bool,
}

impl Rewriter {
    fn twin(&self, operand: Operand) -> Operand {
        match operand.temp() {
            _ if operand.kind != Kind::Vgpr => operand,
            Some(temp) => self.twins[temp].with_width(operand.width()),
            None => Operand::undefined(Kind::WholeWave).with_width(operand.width()),
        }
    }

    fn has_twin(&self, operand: &Operand) -> bool {
        operand.kind == Kind::Vgpr && operand.temp().is_some_and(|temp| !self.twins[temp].is_none())
    }

    fn rewrite(&mut self, function: &mut Function, inst: Inst, is_marked: bool) {
        let (defs, srcs) = (function.defs(&inst).to_vec(), function.srcs(&inst).to_vec());
        let is_scalar = !pseudo::is_pseudo(inst.op)
            && srcs.iter().chain(&defs).all(|operand| !operand.is_vector() && operand.kind != Kind::Fixed);
        let is_indifferent = is_scalar && !inst.is(Attributes::EFFECT) && is_scalar_unit(function, &inst);
        match inst.op {
            pseudo::PHI => {}
            _ if is_indifferent => {}
            pseudo::STRICT_WWM => self.enter_exact(function),
            pseudo::SET_INACTIVE if is_marked => return self.set_inactive(function, defs[0], [srcs[0], srcs[1]]),
            _ if is_marked => self.enter_whole_wave(function),
            _ => self.enter_exact(function),
        }
        if matches!(inst.op, pseudo::STRICT_WWM | pseudo::SET_INACTIVE) {
            push_move(function, defs[0], srcs[0]);
        } else if is_marked {
            inst.operands().for_each(|place| function.operands[place] = self.twin(function.operands[place]));
            function.insts.push(inst);
            self.on_exit.extend(
                defs.iter()
                    .filter(|def| def.kind == Kind::Vgpr)
                    .map(|def| (def.bare(), self.twins[def.payload as usize])),
            );
            return;
        } else {
            function.insts.push(inst);
        }
        let entering: Vec<_> =
            defs.iter().filter(|def| self.has_twin(def)).map(|def| (self.twin(def.bare()), def.bare())).collect();
        self.on_exit.extend(entering);
    }

    fn set_inactive(&mut self, function: &mut Function, result: Operand, [active, inactive]: [Operand; 2]) {
        let whole = self.twin(result);
        self.enter_exact(function);
        let own = if inactive.is_undefined() { whole } else { function.new_temp(Kind::WholeWave) };
        push_move(function, own, active);
        push_move(function, result, active);
        if inactive.is_undefined() {
            return;
        }
        self.enter_whole_wave(function);
        // Only a small integer is sure to fit beside the mask, on every target.
        let mut others = self.twin(inactive);
        if !others.is_vector() && !others.as_constant().is_some_and(|bits| (-16..=64).contains(&(bits as i32))) {
            let copy = function.new_temp(Kind::WholeWave);
            push_move(function, copy, others);
            others = copy;
        }
        let lanes = self.saved_exec.expect("all lanes are enabled");
        let select = Inst::new(op::V_CNDMASK_B32, &mut function.operands, &[&[whole]], &[&[others], &[own], &lanes]);
        function.insts.push(select);
    }

    fn enter_whole_wave(&mut self, function: &mut Function) {
        if self.on_exit.iter().any(|(to, _)| to.kind == Kind::WholeWave) {
            self.enter_exact(function);
        }
        if self.saved_exec.is_some() {
            return;
        }
        let (wave, saved) = (function.wave, new_mask(function));
        let all = Src::constant_mask(true, wave);
        if self.is_scc_live {
            push_mode_change(function, MaskOp::MOV, saved, Src::exec(wave));
            push_mode_change(function, MaskOp::MOV, Src::exec(wave), all);
        } else {
            push_mode_change(function, MaskOp::OR_SAVE_EXEC, saved, all);
        }
        self.saved_exec = Some(saved);
    }

    fn enter_exact(&mut self, function: &mut Function) {
        if let Some(saved) = self.saved_exec.take() {
            push_mode_change(function, MaskOp::MOV, Src::exec(function.wave), saved);
        }
        self.on_exit.drain(..).for_each(|(to, from)| push_move(function, to, from));
    }
}

/// A vector comparison of scalars has only scalar operands, yet depends on `exec`.
fn is_scalar_unit(function: &Function, inst: &Inst) -> bool {
    let mut facts =
        amdc_isa::InstructionSet::ALL.iter().filter_map(|&set| amdc_isa::Isa::new(set, function.wave).facts(inst.op));
    facts.next().is_some_and(|facts| matches!(facts.unit(), Unit::Salu | Unit::Smem))
}

fn push_move(function: &mut Function, to: Operand, from: Operand) {
    let (op, from) = match to.kind {
        Kind::Sgpr if from.is_undefined() => (op::S_MOV_B32, Operand::constant(0)),
        Kind::Sgpr => (op::S_MOV_B32, from),
        _ => (op::V_MOV_B32, from),
    };
    let inst = Inst::new(op, &mut function.operands, &[&[to]], &[&[from]]);
    function.insts.push(inst);
}

fn push_mode_change(function: &mut Function, op: MaskOp, to: Src, from: Src) {
    let mut inst = Inst::new(op.of(function.wave), &mut function.operands, &[&to], &[&from]);
    function.insts.push(*inst.mark(Attributes::EFFECT | Attributes::BARRIER));
}
