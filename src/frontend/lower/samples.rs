//! Samples and gathers: from a shader's coordinates to the address that the hardware takes.

use super::handles::{LINEAR, UNNORMALISED};
use super::images::{Bound, ImageUse};
use super::*;
use crate::ir::OpName::*;
use crate::ir::{Dimension, ImageOp, Lod};

/// What the name of a sampling instruction says.
#[derive(Clone, Copy)]
pub struct Sample {
    implicit: bool,
    pub compares: bool,
    projects: bool,
}

impl Sample {
    pub fn of(op: Op) -> Option<Self> {
        let bits = (op as u32).checked_sub(Op::ImageSampleImplicitLod as u32).filter(|&bits| bits < 8)?;
        Some(Self { implicit: bits & 1 == 0, compares: bits & 2 != 0, projects: bits & 4 != 0 })
    }
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn sample(&mut self, ty: &Type, mut used: ImageUse<'a>, kind: Sample) -> Result<Parts> {
        if kind.implicit {
            self.require_quads()?;
            used.lod = if used.lod == Lod::Bias { Lod::Bias } else { Lod::Implicit };
        }
        if kind.projects {
            let (coordinates, rest) =
                used.coordinates.parts.split_at_checked(used.bound.image.dimension.axes()).ok_or_else(misfit)?;
            let divisor = self.float_to(*rest.first().ok_or_else(misfit)?, Width::B32);
            let divide = |t: &mut Self, value| {
                let value = t.float_to(value, Width::B32);
                t.emit((Fdiv, value, divisor))
            };
            let divided: Parts = coordinates.iter().map(|&value| divide(self, value)).collect();
            used.coordinates = self.object(used.coordinates.ty, &divided);
            used.reference = used.reference.map(|value| divide(self, value));
        }
        let op = ImageOp { offset: used.offset.is_some(), ..used.op(ImageAction::Sample, ty.scalars as usize) };
        let address = self.sample_address(used)?;
        let read = self.issue(op, used.bound, &address);
        self.finish_texel(ty, read)
    }

    pub(super) fn gather(&mut self, ty: &Type, used: ImageUse, channel: u8) -> Result<Parts> {
        let one = |t: &mut Self, offset: Option<&[Value]>| {
            let op = ImageOp { offset: offset.is_some(), channels: 1 << channel, ..used.op(ImageAction::Gather, 1) };
            t.sample_address(ImageUse { offset, ..used }).map(|address| t.issue(op, used.bound, &address))
        };
        let read: Parts = match used.offsets {
            // The last of the four is the texel at the offset itself.
            Some(offsets) => {
                offsets.chunks(2).take(4).map(|offset| Ok(one(self, Some(offset))?[3])).collect::<Result<_>>()?
            }
            None => one(self, used.offset)?.into(),
        };
        self.finish_texel(ty, &read)
    }

    /// A query has no layer among its coordinates.
    pub(super) fn detail(&mut self, ty: &Type, mut used: ImageUse<'a>) -> Result<Parts> {
        self.require_quads()?;
        let layer = self.word(0);
        used.coordinates = self.object(used.coordinates.ty, &[used.coordinates.parts, &[layer]].concat());
        let op = ImageOp { lod: Lod::Implicit, ..ImageOp::new(ImageAction::Detail, used.bound.image.dimension, 0b11) };
        let address = self.sample_address(used)?;
        let read = self.issue(op, used.bound, &address);
        self.finish_texel(ty, read)
    }

    fn sample_address(&mut self, used: ImageUse) -> Result<Parts> {
        let ImageUse { bound, coordinates, offset, lod, level, reference, gradients, .. } = used;
        let dimension = bound.image.dimension;
        let mut address = Parts::new();
        if let Some(offset) = offset {
            let fields = offset.iter().zip(0..3).map(|(&field, index)| {
                let field = self.resize(field, Width::B32, true);
                self.emit((Shl, (And, field, 0x3f), 8 * index))
            });
            let fields: Parts = fields.collect();
            address.push(self.fold(Or, &fields)?);
        }
        let mut words =
            |values: &[Value]| -> Parts { values.iter().map(|&it| self.float_to(it, Width::B32)).collect() };
        let level = words(level.as_slice());
        address.extend(level.iter().copied().filter(|_| lod == Lod::Bias).chain(words(reference.as_slice())));
        let gradients = gradients.map(&mut words);
        if dimension == Dimension::Cube {
            let coordinates =
                words(coordinates.parts.get(..3 + usize::from(bound.image.is_layered)).ok_or_else(misfit)?);
            address.extend(self.on_cube(&coordinates, &gradients)?);
        } else {
            address.extend(gradients.into_iter().flatten());
            for (index, &coordinate) in coordinates.parts.iter().take(dimension.coordinates()).enumerate() {
                let is_float = coordinates.ty.is_float();
                let word = if is_float {
                    self.float_to(coordinate, Width::B32)
                } else {
                    self.op_to(Stof, Width::B32, coordinate)
                };
                address.push(match () {
                    _ if !is_float => word,
                    _ if index == dimension.axes() => self.emit((Frint, word)),
                    _ => self.snap(bound, word),
                });
            }
        }
        address.extend(level.into_iter().filter(|_| lod == Lod::Level));
        Ok(address)
    }

    /// From a direction and any layer, the gradients and the coordinates on a face.
    fn on_cube(&mut self, coordinates: &[Value], gradients: &[Parts; 2]) -> Result<Parts> {
        let (direction, layer) = coordinates.split_at(3);
        let [face, major, s, t] = [CubeFace, CubeMajor, CubeS, CubeT].map(|name| self.op(name, direction));
        let scale = self.emit((HwRcp, (Fabs, major)));
        let mut address = Parts::new();
        for gradient in gradients.iter().filter(|gradient| !gradient.is_empty()) {
            let [x, y, z] = exactly(gradient)?;
            let [along_x, along_z] = [self.emit((Flt, face, 2.0)), self.emit((Fle, 4.0, face))];
            let sign = self.emit((Select, (Flt, major, 0.0), -1.0, 1.0));
            let ds = self.emit((Select, along_x, (Fmul, (Fneg, z), sign), (Select, along_z, (Fmul, x, sign), x)));
            let dt = self.emit((Select, (Or, along_x, along_z), (Fneg, y), (Fmul, z, sign)));
            // The quotient rule, where the divisor is twice the length along the face's axis.
            let growth =
                self.emit((Fmul, (Fmul, (Select, along_x, x, (Select, along_z, z, y)), sign), (Fmul, scale, 2.0)));
            address.extend(
                [(ds, s), (dt, t)].map(|(change, at)| self.emit((Fmul, (Fsub, change, (Fmul, at, growth)), scale))),
            );
        }
        address.extend([s, t].map(|at| self.emit((Fma, at, scale, 1.5))));
        address.push(layer.first().map_or(face, |&layer| self.emit((Fma, (Fmax, (Frint, layer), 0.0), 8.0, face))));
        Ok(address)
    }

    /// The samplers that an OpenCL runtime makes round a coordinate to 1/256 before they find the nearest texel.
    fn snap(&mut self, bound: Bound, coordinate: Value) -> Value {
        match *bound.rest {
            [first, _, third, _] if bound.image.indirect && self.known[first].is_none() => {
                let is_whole = (Ieq, (Or, (And, first, UNNORMALISED), (And, third, LINEAR)), UNNORMALISED);
                self.emit((Select, is_whole, (Ffloor, coordinate), coordinate))
            }
            _ => coordinate,
        }
    }
}
