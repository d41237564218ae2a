//! Makes each of a series `b + (x + 1) * s`, `b + (x + 2) * s` and so on by adding to the one before.
//!
//! Unrolled loops over the rows of a matrix are full of these, and a vector multiplication runs at a quarter rate.

use amdc_ir::{Op, Type, Value};
use rustc_hash::FxHashMap;

use super::Combiner;
use crate::legalize::known::span;

/// An earlier value is not kept in a register for more than this many instructions.
const REACH: u32 = 64;

#[derive(Default)]
pub struct Strides {
    /// For `x` and `s`, the latest constant and its product.
    products: FxHashMap<(Value, Value), (u32, Value)>,
    /// For each product that was made by adding, the one before and the step.
    steps: FxHashMap<Value, (Value, Value)>,
    /// For `b` and a product, their sum.
    sums: FxHashMap<(Value, Value), Value>,
}

impl Combiner<'_> {
    /// The product of two `s32`.
    pub(super) fn strided_mul(&mut self, a: Value, b: Value) -> Value {
        // Two readings of an undefined value can differ.
        if self.is_undef(a) || self.is_undef(b) {
            return self.int(0);
        }
        let sides = [(a, b), (b, a)].map(|(factor, stride)| {
            let (x, constant) = self.split_constant(factor);
            ((x, stride), constant as u32)
        });
        let earlier = sides.iter().find_map(|&(key, constant)| {
            let &(earlier_constant, product) = self.strides.products.get(&key)?;
            let distance = constant.wrapping_sub(earlier_constant);
            (distance.is_power_of_two() && self.is_within_reach(product)).then(|| (product, key.1, distance.ilog2()))
        });
        let product = match earlier {
            Some((before, stride, shift)) => {
                let (step, a, b) = (self.shl_by(stride, shift), self.known(a), self.known(b));
                let product = self.op(Op::Add, Type::S32, &[before, step]);
                self.strides.steps.insert(product, (before, step));
                self.assume(product, span(a.trailing_zeros() + b.trailing_zeros(), a.width() + b.width()))
            }
            None => self.op(Op::Mul, Type::S32, &[a, b]),
        };
        self.strides.products.extend(sides.map(|(key, constant)| (key, (constant, product))));
        product
    }

    /// The sum of two `s32`.
    pub(super) fn strided_add(&mut self, a: Value, b: Value) -> Value {
        let is_product = |value: Value| match self.out.inst(value).op {
            Op::Add => self.strides.steps.contains_key(&value),
            op => op == Op::Mul,
        };
        let Some((base, product)) = [(a, b), (b, a)].into_iter().find(|&(_, product)| is_product(product)) else {
            return self.op(Op::Add, Type::S32, &[a, b]);
        };
        let earlier = self.strides.steps.get(&product).and_then(|&(before, step)| {
            Some([*self.strides.sums.get(&(base, before)).filter(|&&sum| self.is_within_reach(sum))?, step])
        });
        let sum = self.op(Op::Add, Type::S32, &earlier.unwrap_or([a, b]));
        self.strides.sums.insert((base, product), sum);
        sum
    }

    fn split_constant(&self, value: Value) -> (Value, u64) {
        let union = self.by_constant(Op::Or, value).filter(|&(x, bits)| self.known(x).maybe_ones & bits == 0);
        self.by_constant(Op::Add, value).or(union).unwrap_or((value, 0))
    }

    fn is_within_reach(&self, value: Value) -> bool {
        self.out.home(value) == self.out.current_block() && self.out.value_count() as u32 - value.0 <= REACH
    }
}
