//! Texture filtering, by the Vulkan specification's formulas. Weights are exact, where hardware keeps eight bits.

use super::descriptor::{Border, Dimension, Filter, Image, Sampler, Wrap};
use super::format::float;
use crate::Step;
use crate::access::Address::Global;
use crate::access::Spaces;

/// One lane's place in an image.
#[derive(Clone, Copy)]
pub(super) struct Point {
    /// From 0 to 1 across the image or a cube's face, unless the sampler counts texels.
    pub position: [f64; 3],
    /// Within the view. A cube's face is this modulo six.
    pub layer: u32,
    /// In texels.
    pub offset: [i64; 3],
    /// What a depth comparison compares with.
    pub reference: Option<f64>,
}

pub(super) struct Texture<'a> {
    pub image: &'a Image,
    pub sampler: &'a Sampler,
    pub spaces: &'a mut Spaces,
}

/// The direction from a cube's centre to a position on a face, or beyond its edge.
pub(super) fn cube_direction(face: u32, [s, t]: [f64; 2]) -> [f64; 3] {
    let (s, t) = (2.0 * s - 1.0, 2.0 * t - 1.0);
    [[1.0, -t, -s], [-1.0, -t, s], [s, 1.0, t], [s, -1.0, -t], [s, -t, 1.0], [-s, -t, -1.0]][face as usize % 6]
}

/// Where a direction meets the plane of a face.
pub(super) fn cube_position(face: u32, [x, y, z]: [f64; 3]) -> [f64; 2] {
    let [s, t, major] = [[-z, -y, x], [z, -y, -x], [x, z, y], [x, -z, -y], [x, -y, z], [-x, -y, -z]][face as usize % 6];
    [s, t].map(|coordinate| 0.5 * coordinate / major + 0.5)
}

fn cube_face(direction: [f64; 3]) -> u32 {
    let axis = (0..3).max_by(|a, b| direction[*a].abs().total_cmp(&direction[*b].abs())).unwrap_or(0);
    2 * axis as u32 + u32::from(direction[axis] < 0.0)
}

/// The texel that an index stands for, or `None` for the border.
fn wrapped(wrap: Wrap, index: i64, size: i64) -> Option<u32> {
    let mirrored = |index: i64| if index < 0 { -1 - index } else { index };
    let index = match wrap {
        Wrap::Repeat => index.rem_euclid(size),
        Wrap::Mirror => size - 1 - mirrored(index.rem_euclid(2 * size) - size),
        Wrap::ClampToEdge => index.clamp(0, size - 1),
        Wrap::MirrorOnce => mirrored(index).min(size - 1),
        Wrap::ClampToBorder => index,
    };
    (0..size).contains(&index).then_some(index as u32)
}

fn blend(weighted: impl IntoIterator<Item = (f64, [u32; 4])>) -> [u32; 4] {
    let weighted: Vec<_> = weighted.into_iter().filter(|(weight, _)| *weight != 0.0).collect();
    if let [(_, only)] = weighted[..] {
        return only;
    }
    let sum = |channel: usize| weighted.iter().map(|(weight, texel)| weight * float(texel[channel])).sum::<f64>();
    [0, 1, 2, 3].map(|channel| (sum(channel) as f32).to_bits())
}

impl Texture<'_> {
    /// The size by which a position is multiplied to give texels.
    fn scale(&self, level: u32) -> [f64; 3] {
        if self.sampler.is_unnormalized { [1.0; 3] } else { self.image.level_size(level).map(f64::from) }
    }

    /// The level of detail for these changes of position along the screen's two axes, before bias and clamps.
    pub fn lod(&self, gradients: [[f64; 3]; 2]) -> f64 {
        let scale = self.scale(self.image.levels[0]);
        let squared = |gradient: [f64; 3]| {
            (0..self.image.dimension.axes()).map(|axis| (gradient[axis] * scale[axis]).powi(2)).sum::<f64>()
        };
        squared(gradients[0]).max(squared(gradients[1])).log2() / 2.0
    }

    pub fn clamp_lod(&self, lod: f64) -> f64 {
        let [least, greatest] = self.sampler.lod_range.map(f64::from);
        lod.max(least).min(greatest)
    }

    /// The view's level for a clamped level of detail; between two levels if the sampler blends them.
    pub fn level(&self, lod: f64) -> f64 {
        let lod = lod.clamp(0.0, f64::from(self.image.levels[1] - self.image.levels[0]));
        match self.sampler.mip {
            None => 0.0,
            Some(Filter::Linear) if !self.image.format.is_integer() => lod,
            Some(_) => (lod + 0.5).floor(),
        }
    }

    pub fn sample(&mut self, point: Point, lod: f64) -> Step<[u32; 4]> {
        let lod = self.clamp_lod(lod);
        let filter = if lod <= 0.0 { self.sampler.magnify } else { self.sampler.minify };
        let filter = if self.image.format.is_integer() { Filter::Nearest } else { filter };
        let (level, mut texels) = (self.level(lod), Vec::new());
        for (step, share) in [(0, 1.0 - level.fract()), (1, level.fract())] {
            if share != 0.0 {
                let footprint = self.footprint(point, self.image.levels[0] + level as u32 + step, filter)?;
                texels.extend(footprint.into_iter().map(|(weight, texel)| (weight * share, texel)));
            }
        }
        Ok(blend(texels))
    }

    /// One channel of the four texels that a linear filter would blend, anticlockwise from the lower left.
    pub fn gather(&mut self, point: Point, lod: f64, channel: usize) -> Step<[u32; 4]> {
        let level = self.image.levels[0] + self.level(self.clamp_lod(lod)).round() as u32;
        let texels = self.footprint(point, level, Filter::Linear)?;
        Ok([2, 3, 1, 0].map(|corner| texels[corner % texels.len()].1[channel]))
    }

    /// The texels that a filter blends at one level, each after its weight. The first axis varies fastest.
    fn footprint(&mut self, point: Point, level: u32, filter: Filter) -> Step<Vec<(f64, [u32; 4])>> {
        let (axes, scale, is_linear) = (self.image.dimension.axes(), self.scale(level), filter == Filter::Linear);
        let place = |axis: usize| {
            let place = point.position[axis] * scale[axis] - if is_linear { 0.5 } else { 0.0 };
            if place.is_nan() { 0.0 } else { place.clamp(-1e12, 1e12) }
        };
        let corner = |corner: u32| {
            let (mut weight, mut index) = (1.0, [0; 3]);
            for (axis, index) in index.iter_mut().enumerate().take(axes) {
                let (is_next, fraction) = (corner >> axis & 1 != 0, place(axis) - place(axis).floor());
                *index = place(axis).floor() as i64 + i64::from(is_next) + point.offset[axis];
                if is_linear {
                    weight *= if is_next { fraction } else { 1.0 - fraction };
                }
            }
            let texel = match self.image.dimension {
                Dimension::Cube => self.cube_texel(point, level, [index[0], index[1]], is_linear)?,
                _ => self.wrapped_texel(point, level, index)?,
            };
            Ok((weight, texel))
        };
        (0..if is_linear { 1 << axes } else { 1 }).map(corner).collect()
    }

    fn wrapped_texel(&mut self, point: Point, level: u32, index: [i64; 3]) -> Step<[u32; 4]> {
        let (size, mut place) = (self.image.level_size(level), [0, 0, self.image.first_layer + point.layer]);
        for axis in 0..self.image.dimension.axes() {
            match wrapped(self.sampler.wrap[axis], index[axis], size[axis].into()) {
                Some(index) => place[axis] = index,
                None => {
                    let one = self.image.format.one();
                    let colour = match self.sampler.border {
                        Border::TransparentBlack => [0; 4],
                        Border::OpaqueBlack => [0, 0, 0, one],
                        Border::OpaqueWhite => [one; 4],
                    };
                    return Ok(self.compared(point, colour));
                }
            }
        }
        self.texel(point, level, place)
    }

    /// Beyond an edge lies the next face, and beyond a corner the mean of the three texels that meet there.
    fn cube_texel(&mut self, point: Point, level: u32, index: [i64; 2], is_linear: bool) -> Step<[u32; 4]> {
        let size = i64::from(self.image.level_size(level)[0]);
        let inside = index.map(|index| index.clamp(0, size - 1));
        let (mut face, mut place) = (point.layer % 6, inside);
        if is_linear && index[0] != inside[0] && index[1] != inside[1] {
            let corners = [inside, [index[0], inside[1]], [inside[0], index[1]]];
            let texels = corners.into_iter().map(|index| Ok((1.0 / 3.0, self.cube_texel(point, level, index, true)?)));
            return texels.collect::<Step<Vec<_>>>().map(blend);
        } else if is_linear && index != inside {
            // A point just over the edge, level with the texel's centre.
            let over = |axis: usize| inside[axis] as f64 + 0.5 + 0.501 * (index[axis] - inside[axis]).signum() as f64;
            let direction = cube_direction(face, [0, 1].map(|axis| over(axis) / size as f64));
            face = cube_face(direction);
            place = cube_position(face, direction).map(|position| ((position * size as f64) as i64).clamp(0, size - 1));
        }
        let layer = self.image.first_layer + point.layer / 6 * 6 + face;
        self.texel(point, level, [place[0] as u32, place[1] as u32, layer])
    }

    fn texel(&mut self, point: Point, level: u32, place: [u32; 3]) -> Step<[u32; 4]> {
        let (image, format) = (self.image, self.image.format);
        let element = self.spaces.load(Global(image.address + image.offset(level, place, 0)), format.bytes())?;
        Ok(self.compared(point, format.decode(element)))
    }

    /// A texel after its depth comparison and the view's swizzle.
    fn compared(&self, point: Point, mut texel: [u32; 4]) -> [u32; 4] {
        if let Some(reference) = point.reference {
            let (ordering, allowed) = (reference.partial_cmp(&float(texel[0])), self.sampler.compare as u32);
            let holds = ordering.map_or(allowed & 5 == 5, |ordering| allowed >> (ordering as i32 + 1) & 1 != 0);
            texel[0] = f32::from(u8::from(holds)).to_bits();
        }
        self.image.swizzle.apply(texel, self.image.format)
    }
}
