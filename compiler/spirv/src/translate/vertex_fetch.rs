//! Fetches vertex attributes. Each is fetched once, at the shader's start, so that all their loads run together.

use amdc_ir::shader::{param, root};
use amdc_ir::{Block, Flags, Op, Type, Value};

use super::emit::Emitter;
use super::interface::Slot;
use super::{Parts, Translator};
use crate::format::{Channel, Encoding, Format};
use crate::reflection::{Scalar, Varying};
use crate::state::VertexAttribute;
use crate::types::SMALL_DESCRIPTOR;
use crate::{Read, invalid, unsupported};

impl Translator<'_> {
    /// `component` counts dwords from the first location.
    pub(super) fn vertex_component(&mut self, component: u32, slot: Slot) -> Read<Value> {
        let given =
            |location| self.request.state.vertex_attributes.iter().find(|attribute| attribute.location == location);
        // The third and fourth doubles of a vector spill into the next location, but belong to its attribute.
        let spills = slot.ty == Type::S64 && given(component / 4).is_none() && self.starts_before(component / 4);
        let location = component / 4 - u32::from(spills);
        if !self.interface.fetched.contains_key(&location) {
            let here = self.e.builder().current_block();
            self.e.builder().switch_to(Block::ENTRY);
            let dwords = match given(location) {
                Some(attribute) => self.fetch_and_convert(attribute, slot)?,
                None if slot.ty == Type::S64 => {
                    return unsupported("a 64-bit vertex attribute whose format is not given");
                }
                None => {
                    self.e.lanes(self.fetch("struct.buffer.load.format", Type::S32.vector(4), location, None, 0)?)
                }
            };
            self.e.builder().switch_to(here);
            self.interface.fetched.insert(location, dwords);
        }
        let dword = self.interface.fetched[&location].get((component - 4 * location) as usize);
        Ok(dword.copied().unwrap_or_else(|| self.e.undef(Type::S32)))
    }

    fn starts_before(&self, location: u32) -> bool {
        let reaches = |input: &Varying| input.location + 1 == location && input.component + input.components > 4;
        self.reflection.inputs.iter().any(reaches)
    }

    fn fetch(&self, intrinsic: &str, ty: Type, buffer: u32, divisor: Option<u32>, offset: u32) -> Read<Value> {
        let e = &self.e;
        let index = match divisor {
            None => e.add(e.param(param::VERTEX_ID), e.param(param::BASE_VERTEX)),
            Some(0) => e.param(param::BASE_INSTANCE),
            Some(divisor) => {
                e.add(e.with(Op::UDiv, e.param(param::INSTANCE_ID), divisor.into()), e.param(param::BASE_INSTANCE))
            }
        };
        let descriptor =
            e.load_constant(SMALL_DESCRIPTOR, e.param(param::ROOT_TABLE), root::VERTEX_BUFFERS + 16 * buffer);
        e.intrinsic(intrinsic, ty, &[descriptor, index, e.int(offset), e.int(0), e.int(0)], Flags::INVARIANT)
    }

    /// Vulkan only aligns an attribute to the size of a channel, so narrow channels are loaded one by one.
    fn fetch_and_convert(&self, attribute: &VertexAttribute, slot: Slot) -> Read<Parts> {
        let (e, format) = (&self.e, attribute.format.parse::<Format>().or_else(invalid)?);
        let (unit, count) = (format.packed_bits.unwrap_or(format.channels[0].bits), format.channels.len() as u32);
        let is_integer = matches!(format.encoding, Encoding::Uint | Encoding::Sint);
        if is_integer == (slot.scalar == Scalar::Float) || (unit == 64) != (slot.ty == Type::S64) {
            return invalid(format!(
                "the input at location {} cannot have the format {}",
                attribute.location, attribute.format
            ));
        }
        let load = |ty, byte: u32| {
            self.fetch(
                "struct.buffer.load",
                ty,
                attribute.binding,
                attribute.instance_divisor,
                attribute.offset.wrapping_add(byte),
            )
        };
        if unit == 64 {
            return Ok(e.lanes(load(Type::of_dwords(2 * count), 0)?));
        }
        let words: Parts = match format.packed_bits {
            Some(bits) => Parts::from_elem(load(Type::scalar(bits), 0)?, 4),
            None if unit == 32 => e.lanes(load(Type::of_dwords(count), 0)?),
            None => (0..count).map(|index| load(Type::scalar(unit), index * unit / 8)).collect::<Read<_>>()?,
        };
        let mut components = Parts::from_elem(e.int(0), 4);
        components[3] = if is_integer { e.int(1) } else { e.float_constant(Type::S32, 1.0) };
        for (&channel, word) in format.channels.iter().zip(words) {
            let channel = Channel { first_bit: channel.first_bit % unit, ..channel };
            components[channel.component] = e.decode(e.resize(word, Type::S32, false), channel, format.encoding);
        }
        Ok(components)
    }
}

impl Emitter {
    /// A channel of a dword, as a 32-bit integer or float.
    pub fn decode(&self, word: Value, channel: Channel, encoding: Encoding) -> Value {
        use Encoding::*;
        let (bits, is_signed) = (channel.bits, matches!(encoding, Snorm | Sscaled | Sint));
        let field = self.field(word, channel.first_bit, bits, is_signed);
        let number = || self.op(if is_signed { Op::SiToFp } else { Op::UiToFp }, Type::S32, &[field]);
        let from_half = |half| self.op(Op::FpExt, Type::S32, &[self.resize(half, Type::S16, false)]);
        let fraction = |greatest: u64| self.same(Op::FMul, &[number(), self.number(word, 1.0 / greatest as f64)]);
        match encoding {
            Uint | Sint => field,
            Sfloat if bits == 32 => field,
            Sfloat => from_half(field),
            Ufloat => from_half(self.with(Op::Shl, field, (15 - bits).into())),
            Uscaled | Sscaled => number(),
            Unorm | Srgb => fraction((1 << bits) - 1),
            Snorm => self.with_number(Op::MaxNum, fraction((1 << (bits - 1)) - 1), -1.0),
        }
    }
}
