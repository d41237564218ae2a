//! Stand-ins for interpolation, images and exports, in seeded runs.
//!
//! They do not draw anything. They give results that depend on every input that hardware's would depend on, so that
//! two compilations of one shader agree exactly when they feed these instructions alike.

use amdc_isa::{Flags, Format, Generation, InstructionSet, Mod, Unit, op};

use crate::access::Spaces;
use crate::program::Decoded;
use crate::wave::{Wave, lanes_of};
use crate::world::{Output, World, hash};
use crate::{Step, unsupported};

const NULL_TARGET: u8 = 9;

impl Spaces {
    pub fn graphics(&mut self, decoded: &Decoded, wave: &mut Wave) -> Step {
        let Some(world) = &mut self.world else { return unsupported() };
        match decoded.facts.unit() {
            Unit::Export => export(decoded, wave, world),
            Unit::Image => return image(decoded, wave, world),
            _ => return interpolate(decoded, wave),
        }
        Ok(())
    }
}

fn export(decoded: &Decoded, wave: &Wave, world: &mut World) {
    let (inst, target) = (&decoded.inst, decoded.inst.mods.select);
    for (channel, source) in (0..4).zip(inst.srcs).filter(|(_, source)| source.is_some() && target != NULL_TARGET) {
        world.outputs.extend(
            lanes_of(wave.exec()).map(|lane| (Output::Export(target, channel, lane), wave.vector(source)[lane])),
        );
    }
}

fn interpolate(decoded: &Decoded, wave: &mut Wave) -> Step {
    let (inst, mods) = (&decoded.inst, &decoded.inst.mods);
    // P10, P20 and P0 of the attribute's channel, for the primitive in M0.
    let [p10, p20, p0] =
        [0, 1, 2].map(|parameter| (hash([mods.imm as u64, wave.m0().into(), parameter]) % 64) as f32 / 4.0);
    let source = |index: usize, lane: usize| {
        f32::from_bits(wave.vector(inst.srcs[index])[lane] ^ u32::from(mods.neg >> index & 1) << 31)
    };
    let mut results = [0.0; 64];
    // A parameter load fills every quad that has an active lane.
    let exec = wave.exec();
    let active = if inst.op == op::LDS_PARAM_LOAD {
        lanes_of(exec).fold(0, |quads, lane| quads | 15 << (lane & !3))
    } else {
        exec
    };
    for lane in lanes_of(active) {
        let quad = lane & !3;
        results[lane] = match inst.op {
            _ if mods.abs != 0 || mods.omod != 0 || mods.has(Mod::CLAMP) => return unsupported(),
            op::LDS_PARAM_LOAD => [p0, p10, p20, 0.0][lane % 4],
            op::V_INTERP_MOV_F32 => [p10, p20, p0, 0.0][usize::from(mods.select)],
            op::V_INTERP_P1_F32 => p10.mul_add(source(0, lane), p0),
            op::V_INTERP_P10_F32 => source(0, quad + 1).mul_add(source(1, lane), source(2, quad)),
            op::V_INTERP_P2_F32 if decoded.facts.format == Format::Vinterp => {
                source(0, quad + 2).mul_add(source(1, lane), source(2, lane))
            }
            op::V_INTERP_P2_F32 => p20.mul_add(source(0, lane), source(1, lane)),
            _ => return unsupported(),
        };
    }
    lanes_of(active).for_each(|lane| wave.vector_mut(inst.defs[0])[lane] = results[lane].to_bits());
    Ok(())
}

fn image(decoded: &Decoded, wave: &mut Wave, world: &mut World) -> Step {
    let (inst, facts, mods, name) = (&decoded.inst, decoded.facts, &decoded.inst.mods, decoded.inst.op.name());
    let scalars = decoded
        .reads
        .iter()
        .filter(|register| register.is_scalar_register())
        .map(|register| wave.scalar(*register).into());
    let resource = hash(scalars.chain([mods.dim.into(), mods.has(Mod::UNORM).into()]));
    // The last of an odd number of 16-bit addresses shares its dword with an undefined half.
    let defined = if mods.has(Mod::A16) || facts.is(Flags::G16) { 0xffff } else { u32::MAX };
    let count = usize::from(inst.address_dwords(wave.isa, facts));
    let addresses: Vec<_> =
        inst.image_addresses(wave.isa, facts).iter().flat_map(|run| run.iter()).take(count).collect();
    let coordinates: Vec<_> = (0..64)
        .map(|lane| hash(addresses.iter().map(|register| (wave.vector(*register)[lane] & defined).into())))
        .collect();

    // Without a level of detail or gradients, a sample depends on the other lanes of its quad, active or not.
    // CDNA 2 has no derivatives.
    let has_level = name.split('_').any(|word| matches!(word, "l" | "lz" | "d" | "cd"));
    let uses_quad = facts.src(3).is_used() && !has_level && !wave.isa.is_cdna2_or_later();
    let is_packed = mods.has(Mod::D16) && wave.isa.set != InstructionSet::Gfx801;
    let channels: Vec<u8> = match facts.is(Flags::FOUR_CHANNELS | Flags::RAY) {
        true => (0..4).map(|index| 4 * mods.dmask + index).collect(),
        false => (0..4).filter(|channel| mods.dmask.max(1) >> channel & 1 != 0).collect(),
    };
    if facts.is(Flags::RAY) && wave.isa.generation() == Generation::Gfx12 {
        return unsupported();
    }
    for lane in lanes_of(wave.exec()) {
        let neighbours = if uses_quad { &coordinates[lane & !3..][..4] } else { &[] };
        let texel = hash([resource, coordinates[lane]].into_iter().chain(neighbours.iter().copied()));
        for (index, channel) in (0..).zip(channels.iter().copied()) {
            let (dword, at, mask) = if is_packed {
                (index / 2, 16 * (index % 2), 0xffff)
            } else {
                (index, 0, if mods.has(Mod::D16) { 0xffff } else { u32::MAX })
            };
            let place = Output::Texel(texel, channel);
            let old = world.outputs.get(&place).copied().unwrap_or_else(|| world.initial([texel, channel.into()]));
            if inst.srcs[1].is_some() {
                let data = wave.vector(inst.srcs[1].offset(dword))[lane] >> at & mask;
                let operation = || hash(name.bytes().map(u64::from)) as u32;
                world
                    .outputs
                    .insert(place, if facts.is(Flags::ATOMIC) { old.wrapping_add(data ^ operation()) } else { data });
            }
            if inst.defs[0].is_some() {
                let register = &mut wave.vector_mut(inst.defs[0].offset(dword))[lane];
                *register = *register & !(mask << at) | (old & mask) << at;
            }
        }
    }
    Ok(())
}
