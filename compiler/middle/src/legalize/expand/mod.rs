//! Rewrites the operations that need control flow of their own, before the graph is given its shape.

mod arithmetic;
mod atomic;
mod bulk_memory;
mod combine_atomics;
mod launch;
mod matrix;
mod memory;
mod scan;
mod stage;
mod switch;
mod wave;

use amdc_ir::shader::{Role, Scan};
use amdc_ir::{Block, Body, Builder, Flags, IntPredicate, Op, Type, Value};
use amdc_target::LegalizeTraits;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::combine_atomics::is_combinable;
use self::launch::Launch;
use self::wave::divergent_scalar_operands;
use super::divergence::Divergence;

/// Whether a second expansion, with the body's divergence, has anything to do.
pub fn needs_divergence(body: &Body, divergence: &Divergence) -> bool {
    body.values().any(|value| {
        !divergent_scalar_operands(body, divergence, value).is_empty() || is_combinable(body, divergence, value)
    })
}

/// A copy of the body without switches, bulk memory operations, or atomics and divisions that take a loop.
/// One block returns, and `unreachable` leads there.
///
/// Given the body's divergence, it also puts a loop around each instruction that needs a divergent operand in SGPRs,
/// and combines the atomics of a wave.
pub fn expand(body: &Body, traits: &LegalizeTraits, divergence: Option<&Divergence>) -> Builder {
    // A second run, for operands that diverge, finds a Vulkan shader in its hardware form already.
    let fits_stage = body.tables.attributes.is_vulkan && divergence.is_none();
    let tables = if fits_stage { launch::hardware_tables(body, traits.graphics) } else { body.tables.clone() };
    let mut out = Builder::new(tables, body.insts().len() * 5 / 4 + 16);
    for _ in 1..body.block_count() {
        _ = out.new_block();
    }
    let mut expander = Expander {
        body,
        traits,
        out,
        values: vec![Value::NONE; body.insts().len()],
        ends: Vec::with_capacity(body.block_count()),
        switch_edges: FxHashMap::default(),
        divergence,
        killed: Vec::new(),
        dead_ends: dead_ends(body),
        has_helper_lanes: None,
        launch: if fits_stage { Launch::of(&body.tables, traits.graphics) } else { Launch::AsWritten },
        fits_stage,
        group_number: None,
        ring_parameters: None,
        primitive_parameters: Vec::new(),
    };
    for block in body.blocks() {
        expander.copy_block(block);
    }
    expander.connect_phis();
    expander.join_returns();
    expander.out
}

/// For each block, whether it cannot reach a return. Empty if the body has no `unreachable`.
fn dead_ends(body: &Body) -> Vec<bool> {
    let ending_with = |op| body.blocks().filter(move |&block| body.inst(body.terminator(block)).op == op);
    if ending_with(Op::Unreachable).next().is_none() {
        return Vec::new();
    }
    let (mut is_dead_end, mut pending) = (vec![true; body.block_count()], Vec::from_iter(ending_with(Op::Return)));
    while let Some(block) = pending.pop() {
        if std::mem::replace(&mut is_dead_end[block.index()], false) {
            pending.extend(body.predecessors(block));
        }
    }
    is_dead_end
}

struct Expander<'a> {
    body: &'a Body,
    traits: &'a LegalizeTraits,
    out: Builder,
    values: Vec<Value>,
    divergence: Option<&'a Divergence>,
    /// The blocks through which lanes go straight to the end.
    killed: Vec<Block>,
    dead_ends: Vec<bool>,
    has_helper_lanes: Option<bool>,
    fits_stage: bool,
    launch: Launch,
    /// Of a mesh shader's group in its dispatch, where the hardware gives no ids.
    group_number: Option<Value>,
    ring_parameters: Option<u32>,
    /// The operands of the exports that wait for their primitive's.
    primitive_parameters: Vec<Vec<Value>>,
    /// The last of the blocks that each block became.
    ends: Vec<Block>,
    /// The blocks that now hold the edges from a switch to a target.
    switch_edges: FxHashMap<(Block, Block), SmallVec<[Block; 2]>>,
}

impl Expander<'_> {
    fn copy_block(&mut self, block: Block) {
        let body = self.body;
        self.out.switch_to(block);
        if block == Block::ENTRY {
            self.begin_stage();
        }
        let mut args = Vec::new();
        for value in body.values_in(block) {
            let inst = body.inst(value);
            self.out.set_origin(body.origin(value));
            if inst.op == Op::Phi {
                self.values[value.index()] = self.out.phi(block, inst.ty);
                continue;
            }
            args.clear();
            args.extend(body.args(value).iter().map(|arg| self.values[arg.index()]));
            let divergent = self.divergence.map(|divergence| divergent_scalar_operands(body, divergence, value));
            self.values[value.index()] = match inst.op {
                _ if let Some(positions) = divergent.filter(|positions| !positions.is_empty()) => {
                    self.waterfall(value, &mut args, &positions)
                }
                Op::Result if self.values[value.index()] != Value::NONE => continue,
                Op::Kill | Op::Demote => self.kill(inst.op, args[0]),
                Op::WaveReduce => self.reduce(bytemuck::checked::cast(inst.imm as u8), args[0]),
                Op::WaveScan | Op::WaveTotal => self.scan(Scan::from_imm(inst.imm), args[0]),
                Op::Shuffle => self.shuffle(args[0], args[1]),
                Op::ShuffleXor => self.shuffle_xor(args[0], args[1]),
                Op::Interpolate | Op::FlatVarying => self.varying(inst, &args),
                Op::SampleCount => self.sample_count(args[0]),
                Op::Export | Op::ExportCompressed if self.fits_stage => self.export(inst.op, &mut args),
                Op::ExportSources => self.export_sources(&args),
                Op::WaveInput | Op::LaneInput | Op::ChipConstant => self.named_input(inst),
                Op::MatrixProduct => self.matrix_product(inst, &args),
                Op::ScalarEffect if self.fits_stage => self.scalar_effect(inst, &args),
                Op::Param => self.parameter(inst.imm as usize),
                Op::Const | Op::Undef | Op::StackSlot => self.out.leaf(inst.op, inst.ty, inst.imm),
                Op::Switch => self.switch(block, &args),
                Op::Turn => self.turn(args[0], inst.imm != 0),
                Op::Return if self.fits_stage && body.tables.attributes.role == Role::Prolog => {
                    self.leave_prolog(&args)
                }
                // A wave takes a branch's first way first. A failed assertion must speak before the lanes that passed it
                // hang or fault for want of the others.
                Op::Branch
                    if let &[onward, dead_end] = body.successors(block)
                        && self.dead_ends.get(dead_end.index()) == Some(&true)
                        && !self.dead_ends[onward.index()] =>
                {
                    let ty = self.out.ty(args[0]);
                    let truth = self.out.constant(ty, 1);
                    let has_failed = self.out.op(Op::Xor, ty, &[args[0], truth]);
                    self.out.terminate(Op::Branch, &[has_failed], &[dead_end, onward])
                }
                Op::Jump | Op::Branch | Op::Return | Op::Unreachable => {
                    self.out.terminate(inst.op, &args, body.successors(block))
                }
                Op::LoadIf | Op::StoreIf => self.conditional_access(inst, &args),
                Op::LoadToLds if self.out.ty(args[0]).bits() > 64 => self.buffer_load_to_lds(inst, &args),
                Op::MemCopy | Op::MemMove | Op::MemSet => self.bulk_memory(inst, &args),
                Op::AtomicRmw | Op::BufferWrite
                    if let Some(divergence) = self.divergence.filter(|known| is_combinable(body, known, value)) =>
                {
                    let operand = body.args(value)[combine_atomics::operand_position(inst)];
                    self.combined_atomic(inst, &mut args, divergence.is_uniform_at(operand, block))
                }
                Op::AtomicRmw | Op::CmpXchg => self.atomic(inst, &args),
                Op::FRem => self.each_element(inst.ty, &args, Self::float_remainder),
                Op::UDiv | Op::SDiv | Op::URem | Op::SRem if inst.ty.element_bits() > 64 => {
                    self.each_element(inst.ty, &args, |this, a, b| this.long_division(inst.op, a, b))
                }
                op => self.out.push(op, inst.ty, &args, inst.imm, inst.flags),
            };
        }
        self.ends.push(self.out.current_block());
    }

    fn connect_phis(&mut self) {
        let body = self.body;
        for block in body.blocks() {
            for phi in body.phis(block) {
                for (&from, arg) in body.predecessors(block).iter().zip(body.args(phi)) {
                    let end = [self.ends[from.index()]];
                    let is_switch = body.inst(body.terminator(from)).op == Op::Switch;
                    let sources = if is_switch { self.switch_edges.get(&(from, block)) } else { None };
                    for &source in sources.map_or(&end[..], |sources| sources) {
                        self.out.add_incoming(self.values[phi.index()], source, self.values[arg.index()]);
                    }
                }
            }
        }
    }

    fn join_returns(&mut self) {
        let body = self.body;
        let exits: Vec<Block> = body.blocks().filter(|&block| body.successors(block).is_empty()).collect();
        if exits.len() < 2 && self.killed.is_empty() {
            return;
        }
        let exit = self.out.new_block();
        let results: Vec<Value> = body.tables.signature.results.iter().map(|r| self.out.phi(exit, r.ty)).collect();
        for block in exits {
            let end = self.ends[block.index()];
            for (&phi, arg) in results.iter().zip(body.args(body.terminator(block))) {
                self.out.add_incoming(phi, end, self.values[arg.index()]);
            }
            self.out.switch_to(end);
            self.out.jump(exit);
        }
        for &block in &self.killed {
            self.out.switch_to(block);
            self.out.jump(exit);
        }
        self.out.switch_to(exit);
        self.end_stage();
        self.out.terminate(Op::Return, &results, &[]);
    }

    fn each_element(&mut self, ty: Type, args: &[Value], each: impl Fn(&mut Self, Value, Value) -> Value) -> Value {
        if !ty.is_vector() {
            return each(self, args[0], args[1]);
        }
        let element = |lane| {
            let index = self.out.constant(Type::S32, lane);
            let [a, b] = [args[0], args[1]].map(|arg| self.out.op(Op::ExtractElement, ty.element(), &[arg, index]));
            each(self, a, b)
        };
        let elements: Vec<Value> = (0..u64::from(ty.lanes())).map(element).collect();
        self.out.op(Op::BuildVector, ty, &elements)
    }

    /// A loop that runs at least once. `step` takes the state, and gives the next state and whether to go on.
    fn repeat<const N: usize>(
        &mut self,
        initial: [Value; N],
        step: impl FnOnce(&mut Self, [Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let (before, header, after) = (self.out.current_block(), self.out.new_block(), self.out.new_block());
        self.out.jump(header);
        self.out.switch_to(header);
        let phis = initial.map(|value| self.out.phi(header, self.out.ty(value)));
        let (next, go_on) = step(self, phis);
        for ((phi, first), later) in phis.into_iter().zip(initial).zip(next) {
            self.out.add_incoming(phi, before, first);
            self.out.add_incoming(phi, self.out.current_block(), later);
        }
        self.out.branch(go_on, header, after);
        self.out.switch_to(after);
        next
    }

    /// Runs `then` where `condition` holds. The result is its value there, and `otherwise` elsewhere.
    fn when(&mut self, condition: Value, otherwise: Value, then: impl FnOnce(&mut Self) -> Value) -> Value {
        let (before, inside, after) = (self.out.current_block(), self.out.new_block(), self.out.new_block());
        self.out.branch(condition, inside, after);
        self.out.switch_to(inside);
        let value = then(self);
        let phi = self.out.phi(after, self.out.ty(otherwise));
        self.out.add_incoming(phi, before, otherwise);
        self.out.add_incoming(phi, self.out.current_block(), value);
        self.out.jump(after);
        self.out.switch_to(after);
        phi
    }

    fn int(&mut self, bits: u32) -> Value {
        self.out.constant(Type::S32, bits.into())
    }

    fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.out.op(op, self.out.ty(a), &[a, b])
    }

    fn with_constant(&mut self, op: Op, a: Value, b: u64) -> Value {
        let b = self.out.constant(self.out.ty(a), b);
        self.binary(op, a, b)
    }

    fn compare(&mut self, predicate: IntPredicate, a: Value, b: Value) -> Value {
        self.out.push(Op::ICmp, Type::S1, &[a, b], predicate as u64, Flags::empty())
    }

    fn compare_with(&mut self, predicate: IntPredicate, a: Value, b: u64) -> Value {
        let b = self.out.constant(self.out.ty(a), b);
        self.compare(predicate, a, b)
    }

    fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.out.op(Op::Select, self.out.ty(a), &[condition, a, b])
    }

    /// Truncates, zero-extends or reinterprets.
    fn resize(&mut self, value: Value, ty: Type) -> Value {
        match self.out.ty(value).bits().cmp(&ty.bits()) {
            _ if self.out.ty(value) == ty => value,
            std::cmp::Ordering::Less => self.out.op(Op::ZExt, ty, &[value]),
            std::cmp::Ordering::Equal => self.out.op(Op::Bitcast, ty, &[value]),
            std::cmp::Ordering::Greater => self.out.op(Op::Trunc, ty, &[value]),
        }
    }
}
