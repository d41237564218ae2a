//! Turns an instruction that only clamps or scales a float into a modifier of the one that makes it.

use amdc_ir::Denormals;
use amdc_isa::op::*;
use amdc_isa::{Mod, Opcode, Type};
use amdc_machine::{Detail, Inst, Mods, Operand};

use super::combine::Combiner;
use crate::operands::is_inline;

/// The factors of the output modifiers 1 to 3.
pub const SCALES: [f32; 3] = [2.0, 4.0, 0.5];

#[rustfmt::skip]
const MODIFIABLE: [Opcode; 11] = [
    V_ADD_F32, V_SUB_F32, V_MUL_F32, V_FMA_F32, V_MIN_F32, V_MAX_F32,
    V_RCP_F32, V_RSQ_F32, V_SQRT_F32, V_EXP_F32, V_LOG_F32,
];

impl Combiner<'_> {
    /// A median with 0 and 1, where the clamp too turns a NaN into 0.
    pub(super) fn saturate(&mut self, median: Inst) -> Option<()> {
        let &[value, low, high] = self.function.srcs(&median) else { return None };
        let is_unit = (low.as_constant(), high.as_constant()) == (Some(0), Some(1f32.to_bits()));
        let producer = self.modifiable(value).filter(|_| is_unit)?;
        self.function.entry?.float_mode.dx10_clamp.then(|| self.merge_into(producer).mods.set(Mod::CLAMP))
    }

    /// The hardware passes the modifier over in IEEE mode, and while it keeps denormals. It scales before it clamps.
    pub(super) fn scale(&mut self, product: Inst) -> Option<()> {
        let (mode, &[a, b]) = (self.function.entry?.float_mode, self.function.srcs(&product)) else { return None };
        let (value, factor) = if a.as_constant().is_some() { (b, a) } else { (a, b) };
        let position = SCALES.iter().position(|scale| factor.as_constant() == Some(scale.to_bits()))?;
        let producer = self.modifiable(value)?;
        let unscaled = Detail::Arithmetic { neg_hi: 0, part: 0, scale: 0 };
        let is_bare = |inst: &Inst| inst.mods.flags().is_empty() && inst.detail() == unscaled;
        let is_honoured = !mode.ieee && mode.single == Denormals::Flush;
        (is_honoured && product.mods == Mods::default() && is_bare(&self.function.insts[producer])).then(|| {
            self.merge_into(producer).set_detail(Detail::Arithmetic { neg_hi: 0, part: 0, scale: position as u8 + 1 });
        })
    }

    /// A value's own producer, if it can take the long encoding's modifiers.
    fn modifiable(&self, value: Operand) -> Option<usize> {
        let index = self.own_producer(value)?;
        let producer = &self.function.insts[index];
        let is_literal =
            |src: &Operand| src.as_constant().is_some_and(|bits| !is_inline(self.isa, bits.into(), Type::F32));
        let has_long_form = self.isa.has_e64_literal() || !self.function.srcs(producer).iter().any(is_literal);
        (MODIFIABLE.contains(&producer.op) && has_long_form && producer.attributes.is_empty()).then_some(index)
    }
}
