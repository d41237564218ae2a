//! Rewrites each instruction in legal types and operations.
//!
//! A value becomes a list of parts. An element of one bit is an `s1`; one of up to 32 or 64 bits is an `s32` or `s64`
//! whose further bits mean nothing; a wider one is several `s64`, the lowest first. A vector is its elements' parts.

mod address;
mod call;
mod convert;
mod divide;
mod float;
mod int;
mod integer;
mod intrinsic;
mod memory;
mod narrow;
mod neighbours;
mod repack;
mod series;
mod sums;
mod transcendental;
mod usage;
mod vector;

use amdc_ir::{Arrival, Block, Body, Builder, Context, Diagnostic, Flags, Inst, IntPredicate, Op, Type, Value};
use amdc_target::LegalizeTraits;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::combine::Combiner;
use super::divergence::Divergence;

type Parts = SmallVec<[Value; 4]>;
type Lowered<T = Parts> = Result<T, Diagnostic>;

/// A function may grow to this many instructions, so that vectors and wide integers cannot exhaust memory.
const MAX_INSTRUCTIONS: usize = 1 << 24;

pub fn lower(body: &Body, divergence: &Divergence, context: &Context, traits: &LegalizeTraits) -> Lowered<Body> {
    let capacity = body.insts().len() * 2;
    let mut out = Builder::new(call::legal_tables(body, traits), capacity);
    for _ in 1..body.block_count() {
        _ = out.new_block();
    }
    let mut lowerer = Lowerer {
        body,
        divergence,
        context,
        c: Combiner::new(out, traits, divergence, capacity),
        uses: body.use_counts(),
        usage: usage::Usage::of(body),
        frozen: usage::uniformly_frozen(body, divergence),
        first_dwords: call::first_dwords(&body.tables.signature, traits),
        parts: Vec::with_capacity(capacity),
        spans: vec![(0, 0); body.insts().len()],
        phis: FxHashMap::default(),
        kept_per_lane: FxHashMap::default(),
        further_results: FxHashMap::default(),
        accesses: Vec::new(),
        narrow: narrow::Dwords::of(body, traits, context),
        first_clobbered: memory::first_clobbered(body, divergence),
        series: series::Series::default(),
        block: Block::ENTRY,
    };
    for block in body.blocks() {
        lowerer.lower_block(block)?;
    }
    lowerer.drop_idle_loop_phis();
    Ok(lowerer.c.out.finish_in_order(&body.blocks().collect::<Vec<_>>()))
}

struct Lowerer<'a> {
    body: &'a Body,
    divergence: &'a Divergence,
    context: &'a Context,
    c: Combiner<'a>,
    uses: Vec<u32>,
    usage: usage::Usage,
    frozen: FxHashSet<Value>,
    /// Where each parameter starts among the legal ones.
    first_dwords: Vec<u32>,
    parts: Vec<Value>,
    /// Where each value's parts start and end.
    spans: Vec<(u32, u32)>,
    /// The legal phis that carry each phi.
    phis: FxHashMap<Value, Parts>,
    /// The copy of each part that has left a divergent loop.
    kept_per_lane: FxHashMap<Value, Value>,
    /// The parts of an instruction's results after the first.
    further_results: FxHashMap<(Value, u64), Parts>,
    /// The block's memory operations so far.
    accesses: Vec<Value>,
    narrow: narrow::Dwords,
    /// From this instruction on, the kernel may have written global memory.
    first_clobbered: Value,
    series: series::Series,
    block: Block,
}

/// The type and the number of the parts of one element.
fn element_layout(ty: Type) -> (Type, usize) {
    match ty.element_bits() {
        1 => (Type::S1, 1),
        0..=32 => (Type::S32, 1),
        bits => (Type::S64, bits.div_ceil(64) as usize),
    }
}

impl Lowerer<'_> {
    fn lower_block(&mut self, block: Block) -> Lowered<()> {
        self.block = block;
        self.c.out.switch_to(block);
        if block == Block::ENTRY {
            self.load_kernel_arguments()?;
        }
        for value in self.body.values_in(block) {
            let origin = self.body.origin(value);
            self.c.out.set_origin(origin);
            if self.spans[value.index()] == (0, 0) {
                if let Some(part) = self.plain_integer(value) {
                    self.define(value, &[part]);
                } else {
                    let parts = self.lower(value).map_err(|error| error.at(origin))?;
                    self.define(value, &parts);
                }
            }
            if self.c.out.value_count() > MAX_INSTRUCTIONS {
                let message = format!("the function grows past the limit of {MAX_INSTRUCTIONS} instructions");
                return Err(Diagnostic::too_large(message).at(origin));
            }
        }
        neighbours::merge(&mut self.c, &self.accesses);
        self.accesses.clear();
        self.series.clear();
        Ok(())
    }

    #[inline]
    fn define(&mut self, value: Value, parts: &[Value]) {
        self.spans[value.index()] = (self.parts.len() as u32, (self.parts.len() + parts.len()) as u32);
        for &part in parts {
            self.parts.push(part);
        }
    }

    /// Half of all instructions are these, and need no lists of parts.
    #[inline]
    fn plain_integer(&mut self, value: Value) -> Option<Value> {
        use Op::*;
        let inst = self.body.inst(value);
        if inst.ty != Type::S32 && inst.ty != Type::S64 {
            return None;
        }
        let operation = match inst.op {
            Const => return Some(self.c.constant(inst.ty, inst.imm)),
            Add => Combiner::add,
            Sub => Combiner::sub,
            Mul => Combiner::mul,
            And => Combiner::and,
            Or if !inst.flags.contains(Flags::DISJOINT) => Combiner::or,
            Xor => Combiner::xor,
            Shl | LShr | AShr => {
                let [shifted, amount] = self.scalars(value);
                let amount = self.c.dword(amount, 0);
                return Some(self.c.shift(inst.op, shifted, amount));
            }
            ExtractElement => return self.fixed_element(value),
            Select => {
                let [condition, a, b] = self.scalars(value);
                return Some(self.c.select(condition, a, b));
            }
            _ => return None,
        };
        let [a, b] = self.scalars(value);
        Some(operation(&mut self.c, a, b))
    }

    /// Of one part, at a constant index.
    fn fixed_element(&mut self, value: Value) -> Option<Value> {
        let &[vector, index] = self.body.args(value) else { return None };
        let lane = self.body.constant(index).filter(|&lane| lane < self.body.ty(vector).lanes().into())?;
        let mut part = [self.parts[self.spans[vector.index()].0 as usize + lane as usize]];
        self.carry_out_of_loops(vector, &mut part);
        Some(part[0])
    }

    #[inline]
    fn scalars<const N: usize>(&mut self, value: Value) -> [Value; N] {
        let args = self.body.args(value);
        std::array::from_fn(|position| self.scalar(args[position]))
    }

    fn lower(&mut self, value: Value) -> Lowered {
        use Op::*;
        let (inst, args) = (self.body.inst(value), self.body.args(value));
        Ok(match inst.op {
            Const | Undef => self.literal(inst),
            Param => self.parameter(inst),
            Phi => self.phi(value),
            Result => self.further_result(args[0], inst)?,
            Jump | Branch | Return | Unreachable => self.terminator(value),
            Call => self.call(value)?,
            InlineAsm => self.inline_asm(value)?,
            GlobalAddr | StackSlot => self.object_address(inst)?,
            PtrAdd if !inst.ty.is_vector() && inst.ty.bits() <= 64 => smallvec![self.pointer_add(value)],
            PtrAdd if !inst.ty.is_vector() && inst.ty.space().is_some_and(amdc_ir::AddressSpace::is_in_buffer) => {
                self.buffer_pointer_add(value)
            }
            Load => self.load(value)?,
            Store => self.store(value)?,
            AtomicRmw | CmpXchg => self.atomic(value)?,
            Bitcast => self.bitcast(args[0], inst.ty),
            BuildVector if inst.ty.element_bits() <= 64 => args.iter().map(|&arg| self.scalar(arg)).collect(),
            BuildVector => args.iter().flat_map(|&arg| self.operand(arg)).collect(),
            ExtractElement => self.extract_element(args[0], args[1]),
            InsertElement => self.insert_element(args[0], args[1], args[2]),
            _ => match self.intrinsic(value)? {
                Some(parts) => parts,
                None => self.each_element(value)?,
            },
        })
    }

    fn literal(&mut self, inst: &Inst) -> Parts {
        let (part, count) = element_layout(inst.ty);
        let each = |position| match inst.op {
            Op::Undef => self.c.undef(part),
            _ => self.c.constant(part, if position == 0 { inst.imm } else { 0 }),
        };
        (0..count * inst.ty.lanes() as usize).map(each).collect()
    }

    fn further_result(&mut self, of: Value, inst: &Inst) -> Lowered {
        let (part, count) = element_layout(inst.ty);
        let parts = self.further_results.get(&(of, inst.imm)).cloned();
        let fits = |parts: &Parts| parts.len() == count * inst.ty.lanes() as usize && self.c.ty(parts[0]) == part;
        let mut parts = parts.filter(fits).ok_or_else(|| Diagnostic::invalid("the call has no such result"))?;
        self.carry_out_of_loops(of, &mut parts);
        Ok(parts)
    }

    /// A value's parts, for use in the current block.
    fn operand(&mut self, value: Value) -> Parts {
        let (start, end) = self.spans[value.index()];
        self.some_parts(value, 0, (end - start) as usize)
    }

    #[inline]
    fn some_parts(&mut self, value: Value, first: usize, count: usize) -> Parts {
        let start = self.spans[value.index()].0 as usize + first;
        let mut parts = match self.parts[start..start + count] {
            [only] => Parts::from_buf_and_len([only; 4], 1),
            ref several => Parts::from_slice(several),
        };
        self.carry_out_of_loops(value, &mut parts);
        parts
    }

    /// The first part of a value.
    #[inline]
    fn scalar(&mut self, value: Value) -> Value {
        let mut part = [self.parts[self.spans[value.index()].0 as usize]];
        self.carry_out_of_loops(value, &mut part);
        part[0]
    }

    /// Each lane must keep what it last saw in a loop that others go on running. Only a VGPR does that by itself.
    #[inline]
    fn carry_out_of_loops(&mut self, value: Value, parts: &mut [Value]) {
        if self.divergence.loop_left(self.divergence.home(value), self.block).is_some() {
            self.keep_per_lane(parts);
        }
    }

    fn keep_per_lane(&mut self, parts: &mut [Value]) {
        for part in parts {
            let made_in = self.c.out.home(*part);
            if self.divergence.loop_left(made_in, self.block).is_none() {
                continue;
            }
            let inst = *self.c.out.inst(*part);
            if inst.op.effect() == amdc_ir::Effect::Pure && self.c.out.args(*part).is_empty() {
                *part = self.c.make(inst.op, inst.ty, &[], inst.imm, Flags::empty());
                continue;
            }
            let is_boolean = self.c.ty(*part) == Type::S1;
            let kept = *self.kept_per_lane.entry(*part).or_insert_with(|| {
                self.c.out.switch_to(made_in);
                let [one, zero] = [1, 0].map(|bit| self.c.int(bit));
                let number = if is_boolean {
                    self.c.push(Op::Select, Type::S32, &[*part, one, zero], 0, Flags::DIVERGENT)
                } else {
                    *part
                };
                let kept = self.c.op(Op::PerLane, self.c.ty(number), &[number]);
                self.c.out.switch_to(self.block);
                kept
            });
            *part = if is_boolean { self.c.compare_with(IntPredicate::Ne, kept, 0) } else { kept };
        }
    }

    fn phi(&mut self, phi: Value) -> Parts {
        if let &[only] = self.body.args(phi) {
            return self.operand(only);
        }
        let (ty, mut carriers) = (self.body.ty(phi), self.phi_carriers(phi));
        for carrier in &mut carriers {
            if let Some(only) = self.sole_operand(*carrier, self.block) {
                *carrier = only;
                self.keep_per_lane(std::slice::from_mut(carrier));
            }
        }
        if is_packed_in_phis(ty) {
            return self.unpack_dwords(&carriers, ty);
        }
        for carrier in &mut carriers {
            if ty.element() == Type::S1 && self.c.ty(*carrier) == Type::S32 {
                *carrier = self.c.compare_with(IntPredicate::Ne, *carrier, 0);
            }
        }
        carriers
    }

    /// What every edge brings to a legal phi, if that is one value. Parts of a vector or a wide integer often are.
    fn sole_operand(&self, carrier: Value, block: Block) -> Option<Value> {
        let incoming = self.c.out.incoming(carrier);
        let mut others = incoming.iter().map(|&(_, value)| value).filter(|&value| value != carrier);
        let has_all = incoming.len() == self.body.predecessors(block).len();
        others.next().filter(|&first| has_all && others.all(|other| other == first) && !self.c.is_undef(first))
    }

    /// A loop's are only known once its latch has been lowered.
    fn drop_idle_loop_phis(&mut self) {
        for header in self.body.blocks().filter(|block| self.divergence.plan[block.index()].latch.is_some()) {
            for position in 0..self.c.out.phis(header).len() {
                let carrier = self.c.out.phis(header)[position];
                if let Some(only) = self.sole_operand(carrier, header) {
                    self.c.out.replace(carrier, only);
                }
            }
        }
    }

    fn phi_carriers(&mut self, phi: Value) -> Parts {
        let (ty, block) = (self.body.ty(phi), self.divergence.home(phi));
        let (mut part, mut count) = element_layout(ty);
        count = if is_packed_in_phis(ty) { ty.dwords() as usize } else { count * ty.lanes() as usize };
        // Where lanes arrive at different times, a VGPR merges them for less than lane masks would.
        if part == Type::S1 && self.divergence.plan[block.index()].arrival != Arrival::Direct {
            part = Type::S32;
        }
        let each = |_| {
            let carrier = self.c.out.phi(block, part);
            self.c.out.inst_mut(carrier).flags.set(Flags::DIVERGENT, self.divergence.is_divergent(phi));
            self.c.adopt(carrier)
        };
        Parts::from_slice(self.phis.entry(phi).or_insert_with(|| (0..count).map(each).collect()))
    }

    fn feed_phis(&mut self, target: Block) {
        let body = self.body;
        let Ok(edge) = body.predecessors(target).binary_search(&self.block) else { return };
        for phi in body.phis(target).filter(|&phi| body.args(phi).len() > 1) {
            let mut parts = self.operand(body.args(phi)[edge]);
            if is_packed_in_phis(body.ty(phi)) {
                parts = self.pack_dwords(&parts, body.ty(phi));
            }
            for (carrier, mut part) in self.phi_carriers(phi).into_iter().zip(parts) {
                if self.frozen.contains(&phi) {
                    part = self.c.freeze(part);
                }
                if self.c.is_undef(part) {
                    part = self.c.undef(self.c.ty(carrier));
                } else if self.c.ty(part) != self.c.ty(carrier) {
                    part = self.c.select_ints(part, 1, 0);
                }
                debug_assert!(self.c.is_divergent(carrier) || !self.c.is_divergent(part));
                self.c.out.add_incoming(carrier, self.block, part);
            }
        }
    }

    fn terminator(&mut self, value: Value) -> Parts {
        let (op, successors) = (self.body.inst(value).op, self.body.successors(self.block));
        for &target in successors {
            self.feed_phis(target);
        }
        let args = match op {
            Op::Return => self.return_values(value),
            _ => self.body.args(value).iter().map(|&arg| self.scalar(arg)).collect(),
        };
        debug_assert!(op != Op::Branch || self.divergence.is_divergent(value) || !self.c.is_divergent(args[0]));
        let terminator = self.c.out.terminate(op, &args, successors);
        self.c.adopt(terminator);
        self.c.out.inst_mut(terminator).flags.set(Flags::DIVERGENT, self.divergence.is_divergent(value));
        Parts::new()
    }

    /// An operation that treats each element of its operands alike. A scalar operand serves every element.
    fn each_element(&mut self, value: Value) -> Lowered {
        let (body, inst) = (self.body, self.body.inst(value));
        if let Some(parts) = self.sum_of_products(value)? {
            return Ok(parts);
        }
        if let Some(parts) = self.multiply_add(value).or_else(|| self.packed_float(inst.op, inst, body.args(value))) {
            return Ok(parts);
        }
        let mut result = self.element(value, 0)?;
        for lane in 1..inst.ty.lanes() as usize {
            for part in self.element(value, lane)? {
                result.push(part);
            }
        }
        Ok(result)
    }

    fn element(&mut self, value: Value, lane: usize) -> Lowered {
        let mut args: [int::Int; 3] = Default::default();
        for (element, &arg) in args.iter_mut().zip(self.body.args(value)) {
            let (ty, count) = (self.body.ty(arg), element_layout(self.body.ty(arg)).1);
            let first = if ty.is_vector() { lane * count } else { 0 };
            *element = int::Int { limbs: self.some_parts(arg, first, count), bits: ty.element_bits() };
        }
        let inst = self.body.inst(value);
        match inst.op {
            Op::Select => Ok(self.c.select_int(args[0].limbs[0], &args[1], &args[2]).limbs),
            Op::Freeze => Ok(args[0].limbs.iter().map(|&part| self.c.freeze(part)).collect()),
            Op::AddrSpaceCast => self.cast_pointer(value, &args[0]),
            Op::Trunc if (args[0].bits, inst.ty.element_bits() <= 32) == (64, true) => {
                let is_only_use = self.uses[self.body.args(value)[0].index()] == 1;
                let whole = args[0].limbs[0];
                let low = if is_only_use { self.c.only_low_half(whole) } else { self.c.dword(whole, 0) };
                Ok(smallvec![if inst.ty.element_bits() == 1 { self.c.lowest_bit(low) } else { low }])
            }
            _ => {
                if let Some(parts) = self.c.integer(inst, &args) {
                    return Ok(parts);
                }
                let mode = self.body.tables.attributes.float_mode;
                float::Floats { c: &mut self.c, mode, flags: inst.flags }.element(inst, &args)
            }
        }
    }
}

fn is_packed_in_phis(ty: Type) -> bool {
    ty.is_vector() && ty.element_bits() == 16
}

fn unsupported<T>(what: impl std::fmt::Display) -> Lowered<T> {
    Err(Diagnostic::unsupported(format!("{what} is not supported")))
}
