//! The operations and the inputs that only the stages that draw have.

use super::Program;
use super::invocations::{Invocation, Invocations, Subject};
use super::lanes::{self, Mask};
use super::wave::Bits;
use crate::ir::{Op, OpName, StageInput, StageOp, Width};
use crate::simulation::draw::plane;
use crate::simulation::launch::Stray;

const MISPLACED: &str = "has no meaning in this stage";

impl Program<'_> {
    fn float(&self, name: OpName, operands: &[u64]) -> Option<u64> {
        lanes::pure(Op::new(name, Width::B32), operands, self.signature.denormals, self.options)
    }

    /// `None` where it is unspecified. A coarse one takes the first row or column of the quad.
    pub(super) fn derivative(&self, along_y: bool, fine: bool, row: &[u64], active: Mask, lane: usize) -> Option<u64> {
        let step = if along_y { 2 } else { 1 };
        let from = lane & !if fine { step } else { 3 };
        let value = |lane: usize| (active >> lane & 1 != 0).then(|| row[lane]);
        self.float(OpName::Fsub, &[value(from + step)?, value(from)?])
    }

    pub(super) fn stage_input(
        &self,
        input: StageInput,
        item: usize,
        all: &mut Invocations,
    ) -> Result<Option<u64>, Stray> {
        let patch = all.patch(item).map(|patch| (patch.id, patch.incoming.len(), patch.outgoing.len()));
        let word = match (input, &all.all.get(item).ok_or(MISPLACED)?.subject, patch) {
            (StageInput::VertexIndex, Subject::Vertex { index, .. }, _) => *index,
            (StageInput::InstanceIndex, Subject::Vertex { instance, .. }, _) => *instance,
            (StageInput::FirstVertex, ..) => all.first_vertex,
            (StageInput::FirstInstance, ..) => all.first_instance,
            (StageInput::Port(port), Subject::Vertex { attributes, .. }, _) => {
                return Ok(attributes.get(port).map(u64::from));
            }
            (StageInput::Port(port), Subject::Pixel(quad, _), _) => {
                return Ok(quad.triangle[0].words.get(usize::from(port.0)).map(|&word| word.into()));
            }
            (StageInput::Barycentric(weights, axis), Subject::Pixel(quad, lane), _) => {
                quad.pixels[*lane].barycentrics(weights).get(usize::from(axis)).ok_or(MISPLACED)?.to_bits()
            }
            (StageInput::FragCoord(axis @ ..3), Subject::Pixel(quad, lane), _) => {
                quad.position(*lane)[usize::from(axis)].to_bits()
            }
            (StageInput::FragCoord(3), Subject::Pixel(quad, lane), _) => {
                return Ok(self.float(OpName::HwRcp, &[quad.pixels[*lane].w.to_bits().into()]));
            }
            (StageInput::FrontFacing, Subject::Pixel(quad, _), _) => quad.is_front.into(),
            (StageInput::TessCoord(axis @ ..3), Subject::DomainPoint { coordinates, .. }, _) => {
                coordinates[usize::from(axis)].to_bits()
            }
            (StageInput::InvocationId, Subject::ControlPoint { number, .. }, _) => *number,
            (StageInput::PrimitiveId, _, Some((id, ..))) => id,
            (StageInput::PatchPoints, Subject::ControlPoint { .. }, Some((_, points, _)))
            | (StageInput::PatchPoints, _, Some((_, _, points))) => points as u32,
            _ => return Err(MISPLACED.into()),
        };
        Ok(Some(word.into()))
    }

    /// The results of one invocation. Derivatives need the whole wave, and so does the end of a killed one.
    pub(super) fn stage_op(
        &self,
        op: StageOp,
        operands: &[u64],
        item: usize,
        all: &mut Invocations,
    ) -> Result<Bits, Stray> {
        let unspecified = self.options.unspecified;
        let mut results = Bits::new();
        let Invocation { subject, outputs, is_helper } = all.all.get_mut(item).ok_or(MISPLACED)?;
        match (op, subject) {
            (StageOp::Interpolate(port), Subject::Pixel(quad, _))
                if usize::from(port.0) < quad.triangle[0].words.len() =>
            {
                let [p0, p10, p20] = plane(&quad.triangle, port.0.into()).map(u64::from);
                let first = self.float(OpName::Fma, &[p10, operands[0], p0]);
                results.push(
                    first.and_then(|first| self.float(OpName::Fma, &[p20, operands[1], first])).unwrap_or(unspecified),
                );
            }
            (StageOp::Output(port), _) => outputs.set(port, operands[0] as u32),
            (StageOp::Kill | StageOp::Demote, _) => *is_helper = true,
            (StageOp::IsHelper, _) => results.push((*is_helper).into()),
            (StageOp::LoadPatch(access), _) => {
                let patch = all.patch(item).ok_or(MISPLACED)?;
                for index in 0..access.words.into() {
                    let word = patch.word(access, operands, index)?.and_then(|(ports, port)| ports.get(port));
                    results.push(word.map_or(unspecified, u64::from));
                }
            }
            (StageOp::StorePatch(access), _) => {
                let patch = all.patch(item).ok_or(MISPLACED)?;
                for (index, &word) in operands[2..].iter().enumerate() {
                    let (ports, port) =
                        patch.word(access, operands, index)?.ok_or("writes past the end of its variable")?;
                    ports.set(port, word as u32);
                }
            }
            _ => return Err(MISPLACED.into()),
        }
        Ok(results)
    }
}
