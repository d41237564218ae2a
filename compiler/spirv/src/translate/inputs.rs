//! Reads the inputs: built-ins, and a fragment shader's varyings.

use amdc_ir::shader::{Attribute, param, root};
use amdc_ir::{AddressSpace, Flags, FloatPredicate, Op, Type, Value};
use spirv::{BuiltIn, GlslStd450Op};

use super::interface::{DISTANCES_LOCATION, Home, Slot};
use super::subgroup::Axis;
use super::{Parts, Translator};
use crate::binary::Inst;
use crate::declarations::Marks;
use crate::reflection::{Scalar, Stage};
use crate::{Read, invalid, unsupported};

/// Where in its pixel a varying is taken.
#[derive(Clone, Copy)]
pub enum Spot {
    Sample,
    Center,
    Centroid,
    Offset([Value; 2]),
}

/// Where a dispatch packet holds the grid's size, in invocations.
const GRID_SIZE_OFFSET: u32 = 12;

impl Translator<'_> {
    /// Without a spot, the variable's decorations choose one.
    pub(super) fn input(&mut self, scalar: u32, spot: Option<Spot>) -> Read<Value> {
        let slot = self.interface.inputs[scalar as usize];
        let first = match slot.home {
            Home::BuiltIn(built_in, index) => {
                let value = self.built_in(built_in, index)?;
                return Ok(if slot.ty == Type::S64 {
                    self.wide_built_in(built_in, value)?
                } else {
                    self.e.resize(value, slot.ty, false)
                });
            }
            Home::Component(first) => first,
        };
        let each = |component| match self.modes.stage {
            Stage::Vertex => self.vertex_component(component, slot),
            _ => Ok(self.varying(Some(component / 4), component % 4, slot, spot)),
        };
        let dwords = (first..first + slot.ty.dwords()).map(each).collect::<Read<Parts>>()?;
        Ok(self.narrowed(slot, &dwords))
    }

    /// Only the masks of lanes have a high half.
    fn wide_built_in(&mut self, built_in: BuiltIn, low: Value) -> Read<Value> {
        let is_mask = (BuiltIn::SubgroupEqMask as u32..=BuiltIn::SubgroupLtMask as u32).contains(&(built_in as u32));
        let high = if is_mask { self.built_in(built_in, 1)? } else { self.e.int(0) };
        Ok(self.e.repack(&[low, high], Type::S64, 1)[0])
    }

    fn varying(&mut self, location: Option<u32>, channel: u32, slot: Slot, spot: Option<Spot>) -> Value {
        let (wanted, attributes) = (Attribute { location, is_flat: slot.is_flat() }, &mut self.interface.attributes);
        let attribute = attributes.iter().position(|&known| known == wanted).unwrap_or_else(|| {
            attributes.push(wanted);
            attributes.len() - 1
        });
        let (imm, mask) = ((attribute as u64) << 2 | u64::from(channel), self.e.param(param::PRIMITIVE_MASK));
        if wanted.is_flat {
            return self.e.push(Op::FlatVarying, Type::S32, &[mask], imm, Flags::empty());
        }
        let declared = match slot.marks {
            marks if marks.contains(Marks::SAMPLE) => Spot::Sample,
            marks if marks.contains(Marks::CENTROID) => Spot::Centroid,
            _ => Spot::Center,
        };
        let [i, j] = self.barycentrics(slot.marks.contains(Marks::NO_PERSPECTIVE), spot.unwrap_or(declared));
        self.e.push(Op::Interpolate, Type::S32, &[i, j, mask], imm, Flags::empty())
    }

    fn barycentrics(&self, is_linear: bool, spot: Spot) -> [Value; 2] {
        let (e, first) = (&self.e, if is_linear { param::LINEAR_AT_SAMPLE } else { param::PERSPECTIVE_AT_SAMPLE });
        let pair = e.param(match spot {
            _ if self.request.state.samples == Some(1) => first + 1,
            Spot::Sample => first,
            Spot::Center | Spot::Offset(_) => first + 1,
            Spot::Centroid => first + 2,
        });
        [0, 1].map(|lane| e.lane(pair, lane)).map(|center| {
            let Spot::Offset([x, y]) = spot else { return center };
            let [along_x, along_y] = [Axis::X, Axis::Y].map(|axis| e.derivative(center, axis, true));
            e.fadd(e.fadd(center, e.fmul(along_x, x)), e.fmul(along_y, y))
        })
    }

    pub(super) fn interpolate_at(&mut self, inst: &Inst<'_>, op: GlslStd450Op) -> Read<Parts> {
        self.require_fragment("interpolation")?;
        let (pointer, e) = (self.pointer(inst.word(4)?)?, &self.e);
        let first = self.input_behind(&pointer)?;
        let spot = match op {
            GlslStd450Op::InterpolateAtCentroid => Spot::Centroid,
            GlslStd450Op::InterpolateAtOffset => {
                Spot::Offset(self.exactly(inst, 5)?.map(|part| e.resize_float(part, Type::S32)))
            }
            _ if self.request.state.samples == Some(1) => Spot::Center,
            _ => {
                let sample = e.with(Op::And, e.resize(self.scalar(inst.word(5)?)?, Type::S32, false), 15);
                let position = e.load_constant(
                    Type::S32.vector(2),
                    e.table_entry(e.param(param::ROOT_TABLE), sample, 8),
                    root::SAMPLE_POSITIONS,
                );
                Spot::Offset([0, 1].map(|lane| e.with_number(Op::FAdd, e.lane(position, lane), -0.5)))
            }
        };
        (first..first + self.types.scalars(pointer.ty)? as u32).map(|scalar| self.input(scalar, Some(spot))).collect()
    }

    fn built_in(&mut self, built_in: BuiltIn, index: u32) -> Read<Value> {
        use BuiltIn::*;
        let (e, stage) = (&self.e, self.modes.stage);
        let value = match built_in {
            SubgroupSize => Some(e.op(Op::WaveSize, Type::S32, &[])),
            SubgroupLocalInvocationId => Some(e.lane_id()),
            SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => Some(if index < 2 {
                e.repack(&[e.relative_lanes(built_in)], Type::S32, 2)[index as usize]
            } else {
                e.int(0)
            }),
            DeviceIndex => Some(e.int(0)),
            ViewIndex if stage != Stage::Compute => Some(e.param(param::VIEW_INDEX)),
            _ if stage == Stage::Compute => self.compute_built_in(built_in, index),
            _ if stage == Stage::Fragment => self.fragment_built_in(built_in, index),
            VertexIndex => Some(e.add(e.param(param::VERTEX_ID), e.param(param::BASE_VERTEX))),
            InstanceIndex => Some(e.add(e.param(param::INSTANCE_ID), e.param(param::BASE_INSTANCE))),
            BaseVertex => Some(e.param(param::BASE_VERTEX)),
            BaseInstance => Some(e.param(param::BASE_INSTANCE)),
            DrawIndex => Some(e.param(param::DRAW_INDEX)),
            _ => None,
        };
        value.map_or_else(|| unsupported(format_args!("reading the built-in {built_in:?} in this stage")), Ok)
    }

    fn compute_built_in(&self, built_in: BuiltIn, index: u32) -> Option<Value> {
        let (e, sizes) = (&self.e, self.modes.workgroup_size?);
        let (size, wave) = (*sizes.get(index as usize)?, || e.op(Op::WaveSize, Type::S32, &[]));
        let id = |op| e.push(op, Type::S32, &[], index.into(), Flags::empty());
        Some(match built_in {
            BuiltIn::LocalInvocationId => self.local_id(index),
            BuiltIn::WorkgroupId => id(Op::WorkgroupId),
            BuiltIn::GlobalInvocationId => {
                e.add(e.with(Op::Mul, id(Op::WorkgroupId), size.into()), self.local_id(index))
            }
            BuiltIn::LocalInvocationIndex => self.local_index(),
            BuiltIn::WorkgroupSize => e.int(size),
            BuiltIn::NumWorkgroups if self.request.as_kernel => {
                let packet = e.op(Op::DispatchPtr, Type::pointer(AddressSpace::Constant), &[]);
                e.with(Op::UDiv, e.load_constant(Type::S32, packet, GRID_SIZE_OFFSET + 4 * index), size.into())
            }
            BuiltIn::NumWorkgroups => e.param(param::GROUP_COUNTS + index as usize),
            BuiltIn::NumSubgroups => {
                e.same(Op::UDiv, &[e.with(Op::Add, wave(), (sizes.iter().product::<u32>() - 1).into()), wave()])
            }
            BuiltIn::SubgroupId => e.same(Op::ReadFirstLane, &[e.same(Op::UDiv, &[self.local_index(), wave()])]),
            _ => return None,
        })
    }

    fn local_id(&self, dimension: u32) -> Value {
        match self.modes.workgroup_size.map(|sizes| sizes[dimension as usize]) {
            Some(1) => self.e.int(0),
            _ => self.e.push(Op::WorkItemId, Type::S32, &[], dimension.into(), Flags::empty()),
        }
    }

    pub(super) fn local_index(&self) -> Value {
        let (e, [width, height, _]) = (&self.e, self.modes.workgroup_size.unwrap_or_default());
        let row = e.add(e.with(Op::Mul, self.local_id(2), height.into()), self.local_id(1));
        e.add(e.with(Op::Mul, row, width.into()), self.local_id(0))
    }

    fn fragment_built_in(&mut self, built_in: BuiltIn, index: u32) -> Option<Value> {
        let e = &self.e;
        let position = |axis: u32| e.param(param::POSITION + axis as usize);
        let sample = || e.field(e.param(param::ANCILLARY), 8, 4, false);
        let smooth = Slot {
            home: Home::Component(0),
            ty: Type::S32,
            scalar: Scalar::Float,
            marks: Marks::empty(),
            is_written: false,
        };
        Some(match (built_in, index) {
            (BuiltIn::FragCoord, 0 | 1) if self.modes.has_integer_centers => {
                e.with_number(Op::FAdd, position(index), -0.5)
            }
            (BuiltIn::FragCoord, 0..3) => position(index),
            (BuiltIn::FragCoord, 3) => e.same(Op::Rcp, &[position(3)]),
            (BuiltIn::FrontFacing, _) => e.compare_with_number(FloatPredicate::Ogt, e.param(param::FRONT_FACE), 0.0),
            (BuiltIn::HelperInvocation, _) => e.not(e.op(Op::LiveMask, Type::S1, &[])),
            (BuiltIn::SampleId, _) => sample(),
            (BuiltIn::SamplePosition, 0 | 1) => e.same(Op::Fract, &[position(index)]),
            (BuiltIn::SampleMask, 0) if self.interface.runs_per_sample() => {
                e.and(e.param(param::COVERAGE), e.same(Op::Shl, &[e.int(1), sample()]))
            }
            (BuiltIn::SampleMask, 0) => e.param(param::COVERAGE),
            (BuiltIn::Layer, _) => e.field(e.param(param::ANCILLARY), 16, 13, false),
            (BuiltIn::PointCoord, 0 | 1) => self.varying(None, index, smooth, None),
            (BuiltIn::ClipDistance | BuiltIn::CullDistance, _) => {
                let is_clip = |slot: &&Slot| matches!(slot.home, Home::BuiltIn(BuiltIn::ClipDistance, _));
                let before =
                    self.interface.inputs.iter().filter(is_clip).filter(|_| built_in == BuiltIn::CullDistance).count();
                let distance = Some(before as u32 + index).filter(|&distance| distance < 8)?;
                self.varying(Some(DISTANCES_LOCATION + distance / 4), distance % 4, smooth, None)
            }
            _ => return None,
        })
    }

    /// The pixel's own texel, for an input attachment.
    pub(super) fn pixel(&self) -> Read<[Value; 2]> {
        if self.modes.stage != Stage::Fragment {
            return invalid("an input attachment needs a fragment shader");
        }
        Ok([0, 1].map(|axis| self.e.op(Op::FpToUi, Type::S32, &[self.e.param(param::POSITION + axis)])))
    }
}
