//! Reductions, scans and shuffles across a wave, now that its size is known.
//!
//! Scans run in all lanes, with the inactive ones holding the operation's identity. DPP combines within each row of 16
//! lanes, and a row's last lane is then read and handed to the next.

use amdc_ir::evaluate::float_bits;
use amdc_ir::shader::{Scan, Span};
use amdc_ir::{Flags, IntPredicate, Op, Type, Value};

use super::Expander;

const ROW: u32 = 16;
const ALL_ROWS: u32 = 15;
/// DPP controls. Those of the butterfly join runs of 1, 2, 4 and 8 lanes.
const BUTTERFLY: [u32; 4] = [0xb1, 0x4e, 0x141, 0x140];
const OWN_LANE: u32 = 0xe4;
const SHIFT_RIGHT: u32 = 0x110;

pub fn identity(op: Op, ty: Type) -> u64 {
    let sign = 1 << (ty.bits() - 1);
    let [one, infinity] = [1.0, f64::INFINITY].map(|number| float_bits(ty, number));
    match op {
        Op::And | Op::UMin => u64::MAX,
        Op::Mul => 1,
        Op::SMin => sign - 1,
        Op::SMax => sign,
        Op::FAdd => sign,
        Op::FMul => one,
        Op::MinNum => infinity,
        Op::MaxNum => sign | infinity,
        _ => 0,
    }
}

impl Expander<'_> {
    pub(super) fn scan(&mut self, Scan { op, span }: Scan, value: Value) -> Value {
        let (own_type, lanes) = (self.out.ty(value), self.traits.wave.lanes());
        let ty = if own_type == Type::S1 { Type::S32 } else { own_type };
        let (value, neutral) =
            (self.resize(value, ty), self.out.constant(ty, identity(op, own_type) & own_type.mask()));
        let mut x = self.out.op(Op::SetInactive, ty, &[value, neutral]);
        if span == Span::Exclusive {
            let unshifted = x;
            x = self.dpp(neutral, x, SHIFT_RIGHT + 1, ALL_ROWS);
            for first in (ROW..lanes).step_by(ROW as usize) {
                let args = [self.read_lane(unshifted, first - 1), self.int(first), x];
                x = self.out.op(Op::WriteLane, ty, &args);
            }
        }
        x = match span {
            Span::Cluster(size) => self.butterfly(op, x, lanes.min(size.into())),
            _ => self.prefix(op, x, neutral),
        };
        let result = self.out.op(Op::StrictWwm, ty, &[x]);
        self.resize(result, own_type)
    }

    fn butterfly(&mut self, op: Op, mut x: Value, size: u32) -> Value {
        for &control in BUTTERFLY.iter().take(size.ilog2() as usize) {
            let other = self.permute_rows(x, control);
            x = self.binary(op, other, x);
        }
        if size == self.traits.wave.lanes() {
            let rows: Vec<Value> = (0..size).step_by(ROW as usize).map(|first| self.read_lane(x, first)).collect();
            return rows[1..].iter().fold(rows[0], |total, &row| self.binary(op, total, row));
        }
        if size > ROW {
            let ty = self.out.ty(x);
            let other = self.in_dwords(x, ty, |this, dword| this.swizzle_xor(dword, ROW));
            x = self.binary(op, other, x);
        }
        x
    }

    fn prefix(&mut self, op: Op, mut x: Value, neutral: Value) -> Value {
        for distance in [1, 2, 4, 8] {
            let before = self.dpp(neutral, x, SHIFT_RIGHT + distance, ALL_ROWS);
            x = self.binary(op, before, x);
        }
        for row in 1..self.traits.wave.lanes() / ROW {
            let total = self.read_lane(x, row * ROW - 1);
            let before = self.dpp(neutral, total, OWN_LANE, 1 << row);
            x = self.binary(op, before, x);
        }
        x
    }

    fn in_dwords(&mut self, x: Value, ty: Type, each: impl Fn(&mut Self, Value) -> Value) -> Value {
        let whole = if ty.bits() == 64 { Type::S32.vector(2) } else { Type::S32 };
        let dwords = self.resize(x, whole);
        let moved = self.each_element(whole, &[dwords, dwords], |this, dword, _| each(this, dword));
        self.resize(moved, ty)
    }

    /// Lanes with no source, and those of other rows, get `old`.
    fn dpp(&mut self, old: Value, source: Value, control: u32, rows: u32) -> Value {
        let args = [old, source, self.int(control), self.int(rows), self.int(15), self.out.constant(Type::S1, 0)];
        self.out.op(Op::UpdateDpp, self.out.ty(source), &args)
    }

    pub(super) fn permute_rows(&mut self, source: Value, control: u32) -> Value {
        let args = [source, self.int(control), self.int(ALL_ROWS), self.int(15), self.out.constant(Type::S1, 1)];
        self.out.op(Op::MovDpp, self.out.ty(source), &args)
    }

    fn read_lane(&mut self, x: Value, lane: u32) -> Value {
        let lane = self.int(lane);
        self.out.op(Op::ReadLane, self.out.ty(x), &[x, lane])
    }

    fn swizzle_xor(&mut self, x: Value, mask: u32) -> Value {
        let pattern = self.int(mask << 10 | 31);
        self.binary(Op::DsSwizzle, x, pattern)
    }

    pub(super) fn lane_id(&mut self, first: Value) -> Value {
        let all = self.int(u32::MAX);
        let low = self.binary(Op::MbcntLo, all, first);
        if self.traits.wave.lanes() == 32 { low } else { self.binary(Op::MbcntHi, all, low) }
    }

    pub(super) fn shuffle_xor(&mut self, x: Value, mask: Value) -> Value {
        match self.out.inst(mask).constant().map(|mask| mask as u32) {
            Some(mask @ ..4) => {
                self.permute_rows(x, (0..4).fold(0, |control, lane| control | (lane ^ mask) << (2 * lane)))
            }
            Some(mask @ ..32) => self.swizzle_xor(x, mask),
            _ => {
                let zero = self.int(0);
                let own = self.lane_id(zero);
                let lane = self.binary(Op::Xor, own, mask);
                self.shuffle(x, lane)
            }
        }
    }

    pub(super) fn shuffle(&mut self, x: Value, lane: Value) -> Value {
        let (graphics, address) = (self.traits.graphics, self.with_constant(Op::Shl, lane, 2));
        if graphics.permutes_whole_wave {
            return self.binary(Op::DsBpermute, address, x);
        }
        if !graphics.swaps_halves {
            return self.shuffle_by_loop(x, lane);
        }
        let (unknown, zero, near) = (self.out.undef(Type::S32), self.int(0), self.binary(Op::DsBpermute, address, x));
        let [everywhere, address] = [x, address].map(|value| self.binary(Op::SetInactive, value, unknown));
        let swapped = self.out.op(Op::Permlane64, Type::S32, &[everywhere]);
        let far = self.binary(Op::DsBpermute, address, swapped);
        let (far, own) = (self.out.op(Op::StrictWwm, Type::S32, &[far]), self.lane_id(zero));
        let difference = self.binary(Op::Xor, own, lane);
        let crosses = self.with_constant(Op::And, difference, 32);
        let crosses = self.compare_with(IntPredicate::Ne, crosses, 0);
        self.select(crosses, far, near)
    }

    /// One turn for each lane that is read.
    fn shuffle_by_loop(&mut self, x: Value, lane: Value) -> Value {
        let (all, lane) = (self.out.constant(Type::S1, 1), self.out.op(Op::Freeze, Type::S32, &[lane]));
        let initial = [self.out.undef(Type::S32), self.out.op(Op::Ballot, Type::S64, &[all])];
        let [result, _] = self.repeat(initial, |this, [result, left]| {
            let first = this.out.push(Op::Cttz, Type::S64, &[left], 0, Flags::ZERO_IS_POISON);
            let first = this.resize(first, Type::S32);
            let source = this.binary(Op::ReadLane, lane, first);
            let (value, is_served) =
                (this.binary(Op::ReadLane, x, source), this.compare(IntPredicate::Eq, lane, source));
            let served = this.out.op(Op::Ballot, Type::S64, &[is_served]);
            let left = this.binary(Op::Xor, left, served);
            ([this.select(is_served, value, result), left], this.compare_with(IntPredicate::Ne, left, 0))
        });
        result
    }
}
