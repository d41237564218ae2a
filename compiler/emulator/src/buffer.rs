//! Buffers: addressing through a descriptor, and the instructions that convert through a format.

use amdc_isa::{Flags, Format as Layout, Generation, InstructionSet, Mod, Operand};

use crate::Step;
use crate::access::{Address, SCRATCH_ADDRESS, Spaces};
use crate::graphics::{Buffer, Channels, Format, Numeric, Swizzle};
use crate::program::Decoded;
use crate::wave::{Wave, lanes_of};

/// The fields of a buffer's descriptor that addressing needs.
#[derive(Clone, Copy)]
pub(crate) struct Resource {
    pub base: u64,
    pub stride: u64,
    pub records: u64,
    adds_lane: bool,
    /// How many indices are interleaved, if it is swizzled.
    interleaving: Option<u64>,
}

impl Resource {
    pub fn read(wave: &Wave, register: Operand) -> Self {
        let (low, high) = (wave.pair(register), wave.pair(register.offset(2)));
        let is_swizzled = low >> if wave.isa.generation() >= Generation::Gfx11 { 62 } else { 63 } != 0;
        let stride = low >> 48 & 0x3fff;
        // GFX8 counts bytes even where there is a stride.
        let unit = if wave.isa.generation() == Generation::Gfx8 { stride.max(1) } else { 1 };
        Self {
            base: low & ((1 << 48) - 1),
            stride,
            records: (high & u64::from(u32::MAX)) / unit,
            adds_lane: high >> 55 & 1 != 0,
            interleaving: is_swizzled.then_some(8 << (high >> 53 & 3)),
        }
    }
}

pub(crate) fn address(decoded: &Decoded, wave: &Wave, lane: usize, is_seeded: bool) -> Address {
    let (inst, mods) = (&decoded.inst, &decoded.inst.mods);
    let resource = Resource::read(wave, inst.srcs[2]);
    let base = resource.base + decoded.uniform(wave, 3);
    if mods.has(Mod::ADDR64) {
        return Address::Global(base.wrapping_add(wave.lane(inst.srcs[0], 2, lane)).wrapping_add(mods.imm as u64));
    }
    let vgpr =
        |flag: Mod, place: bool| if mods.has(flag) { wave.vector(inst.srcs[0].offset(place.into()))[lane] } else { 0 };
    let index = u64::from(vgpr(Mod::IDXEN, false)) + if resource.adds_lane { lane as u64 } else { 0 };
    let offset = u64::from(vgpr(Mod::OFFEN, mods.has(Mod::IDXEN)).wrapping_add(mods.imm as u32));
    let address = base + index * resource.stride + offset;
    match resource.interleaving {
        // A made-up descriptor has no range, so that it does not matter how a compiler splits an offset.
        _ if is_seeded && resource.base >> 32 != SCRATCH_ADDRESS >> 32 => {
            let stride = if mods.has(Mod::IDXEN) { resource.stride } else { 0 };
            let index = u64::from(vgpr(Mod::IDXEN, false));
            Address::Global(resource.base + index * stride + u64::from((offset + base - resource.base) as u32))
        }
        Some(count) => Address::Interleaved {
            base: base + index / count * resource.stride * count + 4 * (index % count),
            offset,
            stride: 4 * count,
        },
        None if resource.stride == 0 => Address::Bounded { address, room: resource.records.saturating_sub(offset) },
        None => Address::Bounded { address, room: if index < resource.records { u64::MAX } else { 0 } },
    }
}

impl Spaces {
    /// The `format` loads and stores. A typed one names its format, and the others take the descriptor's.
    pub(crate) fn formatted(&mut self, decoded: &Decoded, wave: &mut Wave) -> Step {
        let (inst, name, is_seeded) = (&decoded.inst, decoded.inst.op.name(), self.world.is_some());
        let count = name.rsplit_once('_').map_or(1, |(_, channels)| channels.len());
        let (buffer, is_typed) =
            (Buffer::read(wave.isa, &wave.scalars(inst.srcs[2])), decoded.facts.format == Layout::Mtbuf);
        let format = if is_typed { Format::from_code(wave.isa, inst.mods.select.into()) } else { buffer.format };
        // A made-up descriptor has no format: each channel is then a dword, as it stands.
        let dwords = [Channels::X32, Channels::Xy32, Channels::Xyz32, Channels::Xyzw32][count - 1];
        let format = match format {
            Some(format) if is_typed || !is_seeded => format,
            _ if is_seeded || buffer.records == 0 => Format(dwords, Numeric::Uint),
            _ => return Err("the buffer has no valid format".into()),
        };
        let swizzle = if is_typed || is_seeded { Swizzle::IDENTITY } else { buffer.swizzle };
        let is_d16 = name.contains("d16");
        // The register, first bit and mask of each channel.
        let place = |channel: usize| match is_d16 {
            true if name.contains("_hi_") => (0, 16, 0xffff),
            true if wave.isa.set != InstructionSet::Gfx801 => (channel as u16 / 2, 16 * (channel % 2), 0xffff),
            true => (channel as u16, 0, 0xffff),
            false => (channel as u16, 0, u32::MAX),
        };
        let places: Vec<_> = (0..count).map(place).collect();
        for lane in lanes_of(wave.exec()) {
            let (address, in_lane) = (address(decoded, wave, lane, is_seeded), |cause| format!("lane {lane}: {cause}"));
            let is_inside = !matches!(address, Address::Bounded { room, .. } if room < format.bytes() as u64);
            if decoded.facts.is(Flags::STORE) {
                let mut data = [0; 4];
                for (value, (dword, at, _)) in data.iter_mut().zip(&places) {
                    let bits = wave.vector(inst.srcs[1].offset(*dword))[lane] >> at;
                    *value = if is_d16 { format.widen_d16(bits) } else { bits };
                }
                if is_inside {
                    self.store(address, format.bytes(), format.encode(swizzle.invert(data))).map_err(in_lane)?;
                }
                continue;
            }
            let element = if is_inside { self.load(address, format.bytes()).map_err(in_lane)? } else { 0 };
            for (value, (dword, at, mask)) in swizzle.apply(format.decode(element), format).into_iter().zip(&places) {
                let register = &mut wave.vector_mut(inst.defs[0].offset(*dword))[lane];
                *register = *register & !(mask << at) | if is_d16 { format.to_d16(value) } else { value } << at;
            }
            if inst.mods.has(Mod::TFE) {
                let status = inst.def_dwords(wave.isa, decoded.facts, 0) - 1;
                wave.vector_mut(inst.defs[0].offset(status.into()))[lane] = 0;
            }
        }
        Ok(())
    }
}
