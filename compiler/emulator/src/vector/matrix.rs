//! Matrix multiplications: MFMA on CDNA, and WMMA on RDNA. Each spreads its matrices over the lanes in its own way.

use amdc_isa::{Flags, Generation, Mod, Operand, Type};

use crate::float::{Mode, widen};
use crate::name::Number;
use crate::program::Decoded;
use crate::wave::Wave;
use crate::{Step, unsupported};

/// `D = A * B + C` for each of `blocks` products, where A is `size` by `depth` and D is square.
struct Shape {
    size: usize,
    depth: usize,
    blocks: usize,
    result: Number,
    elements: [Number; 2],
}

/// A lane, and which of its operand's elements.
type Place = (usize, usize);

impl Shape {
    /// Reads a name such as `v_mfma_f32_32x32x2_2b_f16` or `v_mfma_f32_4x4x2bf16`.
    fn of(decoded: &Decoded, wave: &Wave) -> Option<Self> {
        let words: Vec<_> = decoded.inst.op.name().split('_').collect();
        let (size, rest) = words[3].split_once('x')?;
        let rest = rest.split_once('x')?.1;
        let (depth, attached) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(rest.len()));
        let element = if attached.is_empty() { words[words.len() - 1] } else { attached };
        let element = |bit: u8| match element.strip_prefix("iu") {
            // For the `iu` forms, `neg_lo` says which sources are signed.
            Some(bits) => {
                bits.parse().ok().map(if decoded.inst.mods.neg & bit != 0 { Number::Signed } else { Number::Unsigned })
            }
            None => Number::parse(element.trim_start_matches('x')),
        };
        let (size, result) = (size.parse().ok()?, Number::parse(words[2])?);
        let results = usize::from(decoded.facts.def(0).dwords(wave.isa.wave)) * 32 / result.bits() as usize * 64;
        let blocks = if words[1] == "mfma" { results / (size * size) } else { 1 };
        let is_dense = matches!(words[1], "mfma" | "wmma") && !(result == Number::Float(64) && size == 4);
        is_dense.then_some(Self {
            size,
            depth: depth.parse().ok()?,
            blocks,
            result,
            elements: [element(1)?, element(2)?],
        })
    }

    /// Where element `k` of a row of A, or a column of B, lies.
    fn factor(&self, wave: &Wave, block: usize, index: usize, k: usize) -> Place {
        if wave.isa.generation() == Generation::Gfx11 {
            return (index, k);
        }
        // Any layout gives the same product if A and B share it, so RDNA 4's interleaving of `k` does not matter.
        let per_lane = (self.depth * self.size * self.blocks / wave.lanes())
            .max(32 / self.elements[0].bits() as usize)
            .min(self.depth);
        (index + self.size * (block + self.blocks * (k / per_lane)), k % per_lane)
    }

    fn sum(&self, decoded: &Decoded, wave: &Wave, block: usize, row: usize, column: usize) -> Place {
        let groups = wave.lanes() / self.size;
        match wave.isa.generation() {
            // A 16-bit result takes the half of a dword that `op_sel` chooses.
            Generation::Gfx11 if self.result.bits() == 16 => {
                (column + 16 * (row % groups), row / groups * 2 + usize::from(decoded.inst.mods.op_sel >> 2 & 1))
            }
            Generation::Gfx11 => (column + 16 * (row % groups), row / groups),
            Generation::Gfx12 if groups == 2 => (column + 16 * (row / 8), row % 8),
            Generation::Gfx12 => (column + 16 * (row / 8) + 32 * (row / 4 % 2), row % 4),
            _ => {
                // Rows go four to a lane (one for f64), then across the groups of lanes, then to further registers.
                let height = if self.result.bits() == 64 { 1 } else { 4 };
                let band = (block * self.size + row) / height;
                (column + self.size * (band % groups), band / groups * height + row % height)
            }
        }
    }
}

fn element(decoded: &Decoded, wave: &Wave, source: usize, number: Number, (lane, index): Place) -> f64 {
    let (register, at) = (decoded.inst.srcs[source], index * number.bits() as usize);
    let bits = if register.is_vector() {
        wave.lane(register.offset(at as u16 / 32), number.bits().div_ceil(32) as u8, lane) >> (at % 32)
    } else {
        let ty = decoded.facts.src(source).ty;
        wave.uniform(&decoded.inst, register, if ty == Type::Pf16 { Type::F16 } else { ty }, 2)
    };
    if number.is_float() { widen(number, bits) } else { number.integer(bits) as f64 }
}

pub(super) fn execute(decoded: &Decoded, wave: &mut Wave) -> Step {
    let mods = &decoded.inst.mods;
    let shape = Shape::of(decoded, wave).map_or_else(unsupported, Ok)?;
    let negates =
        shape.result.is_float() && mods.neg | mods.neg_hi != 0 && decoded.facts.is(Flags::PACKED_NEG | Flags::NEG_ABC);
    if negates || mods.cbsz > 4 || usize::from(mods.abid) >= shape.blocks {
        return unsupported();
    }
    let mut results = Vec::new();
    for (block, row, column) in (0..shape.blocks * shape.size * shape.size)
        .map(|at| (at / shape.size / shape.size, at / shape.size % shape.size, at % shape.size))
    {
        // `cbsz` gives each group of blocks the A of its block `abid`, and `blgp` rearranges B's lanes.
        let a_block = if mods.cbsz == 0 {
            block
        } else {
            (block >> mods.cbsz << mods.cbsz) + usize::from(mods.abid) % (1 << mods.cbsz)
        };
        let a = |k| element(decoded, wave, 0, shape.elements[0], shape.factor(wave, a_block, row, k));
        let b = |k| {
            let (lane, index) = shape.factor(wave, block, column, k);
            let lane = match usize::from(mods.blgp) {
                0 => lane,
                1 => lane % 32,
                2 => lane | 32,
                3 => (lane + 16) % 64,
                group => 16 * (group - 4) + lane % 16,
            };
            element(decoded, wave, 1, shape.elements[1], (lane, index))
        };
        let place = shape.sum(decoded, wave, block, row, column);
        let sum =
            (0..shape.depth).fold(element(decoded, wave, 2, shape.result, place), |sum, k| a(k).mul_add(b(k), sum));
        let wraps = !shape.result.is_float() && !mods.has(Mod::CLAMP);
        results.push((
            place,
            if wraps { sum as i64 as u64 & shape.result.mask() } else { Mode::KEEP_DENORMALS.write(shape.result, sum) },
        ));
    }
    let bits = shape.result.bits() as usize;
    for ((lane, index), value) in results {
        let (register, at, dwords): (Operand, _, _) =
            (decoded.inst.defs[0].offset((index * bits / 32) as u16), index * bits % 32, bits.div_ceil(32) as u8);
        wave.set_lane(
            register,
            dwords,
            lane,
            wave.lane(register, dwords, lane) & !(shape.result.mask() << at) | value << at,
        );
    }
    Ok(())
}
