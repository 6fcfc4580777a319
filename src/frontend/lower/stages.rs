//! What only the stages that draw have: their built-in inputs, derivatives, and the ports of a patch.

use super::types::POINT_STRIDE;
use super::*;
use crate::ir::OpName::*;
use crate::ir::{PatchAccess, Stage, StageInput, StageOp};
use spirv::BuiltIn;

impl<'a> Lowering<'_, 'a> {
    pub fn stage_input(&mut self, input: StageInput) -> Value {
        self.b.input(Input::Stage(input))
    }

    pub fn stage_op(&mut self, op: StageOp, operands: &[Value]) -> &'a [Value] {
        let (widths, results) = op.signature();
        self.ill_typed |= !widths.into_iter().eq(operands.iter().map(|&operand| self.b.width(operand)));
        self.b.inst(Kind::Stage(op), operands, &results)
    }

    /// None for one that a compute kernel has too. A pipeline has one sample, one view and one draw.
    pub(super) fn stage_built_in(&mut self, name: BuiltIn, axis: u8) -> Result<Option<Value>> {
        use BuiltIn::*;
        let Some(stage) = self.kernel.stage() else { return Ok(None) };
        let is_fragment = stage == Stage::Fragment;
        let input = match name {
            VertexIndex => Some(StageInput::VertexIndex),
            InstanceIndex => Some(StageInput::InstanceIndex),
            BaseVertex => Some(StageInput::FirstVertex),
            BaseInstance => Some(StageInput::FirstInstance),
            FragCoord => Some(StageInput::FragCoord(axis)),
            FrontFacing => Some(StageInput::FrontFacing),
            TessCoord => Some(StageInput::TessCoord(axis.min(2))),
            InvocationId => Some(StageInput::InvocationId),
            PrimitiveId => Some(StageInput::PrimitiveId),
            PatchVertices => Some(StageInput::PatchPoints),
            ViewIndex | DrawIndex | SampleId => return Ok(Some(self.word(0))),
            SamplePosition => return Ok(Some(self.emit(0.5))),
            HelperInvocation if is_fragment => return Ok(Some(self.stage_op(StageOp::IsHelper, &[])[0])),
            SampleMask if is_fragment => {
                let is_helper = self.stage_op(StageOp::IsHelper, &[])[0];
                return Ok(Some(self.emit((Not, is_helper))));
            }
            DeviceIndex | SubgroupSize | SubgroupLocalInvocationId => return Ok(None),
            SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => return Ok(None),
            _ => None,
        };
        match input.filter(|input| input.suits(stage)) {
            Some(input) => Ok(Some(self.stage_input(input))),
            None => refuse!("the built-in variable {name:?} is not supported in a {stage} stage"),
        }
    }

    pub(super) fn require_quads(&self) -> Result<()> {
        if !self.kernel.modes.has_quads {
            refuse!("it takes derivatives, which only a fragment stage or a compute shader with linear quads has");
        }
        Ok(())
    }

    pub(super) fn derivative(&mut self, op: Op, _: &'a Type<'a>, operands: &[Object<'a>]) -> Result<Option<Parts>> {
        let (axes, fine): (&[bool], bool) = match op {
            Op::DPdx | Op::DPdxCoarse | Op::DPdxFine => (&[false], op == Op::DPdxFine),
            Op::DPdy | Op::DPdyCoarse | Op::DPdyFine => (&[true], op == Op::DPdyFine),
            Op::Fwidth | Op::FwidthCoarse | Op::FwidthFine => (&[false, true], op == Op::FwidthFine),
            Op::IsHelperInvocationEXT => return Ok(Some(self.stage_op(StageOp::IsHelper, &[]).into())),
            _ => return Ok(None),
        };
        self.require_quads()?;
        let each = |t: &mut Self, [value]: [Value; 1]| {
            let word = t.float_to(value, Width::B32);
            let along = |&along_y| t.stage_op(StageOp::Derivative { along_y, fine }, &[word])[0];
            let result = match axes.iter().map(along).collect::<Parts>()[..] {
                [x, y] => t.emit((Fadd, (Fabs, x), (Fabs, y))),
                ref one => one[0],
            };
            t.float_to(result, t.b.width(value))
        };
        self.map(operands, each).map(Some)
    }

    /// The operands of an access to the ports so many bytes beyond a pointer.
    fn patch_address(&mut self, access: PatchAccess, pointer: Value, bytes: u32) -> [Value; 2] {
        let first = bytes.wrapping_sub(4 * u32::from(access.port.0));
        [self.emit((Lshr, pointer, POINT_STRIDE.ilog2())), self.emit((Iadd, (And, pointer, POINT_STRIDE - 1), first))]
    }

    pub(super) fn load_patch(&mut self, access: PatchAccess, pointer: Value, width: Width, count: usize) -> Parts {
        let total = count as u32 * width.bytes().div_ceil(4);
        let mut words = Parts::new();
        for first in (0..total).step_by(4) {
            let address = self.patch_address(access, pointer, 4 * first);
            let access = PatchAccess { words: (total - first).min(4) as u8, ..access };
            words.extend_from_slice(self.stage_op(StageOp::LoadPatch(access), &address));
        }
        match width {
            Width::B64 => self.recut(&words, width),
            _ => words.into_iter().map(|word| self.resize(word, width, false)).collect(),
        }
    }

    pub(super) fn store_patch(&mut self, access: PatchAccess, pointer: Value, values: &[Value]) {
        let words: Parts = match self.b.width(values[0]) {
            Width::B64 => self.recut(values, Width::B32),
            _ => values.iter().map(|&value| self.resize(value, Width::B32, false)).collect(),
        };
        for (words, first) in words.chunks(4).zip((0..).step_by(16)) {
            let operands = [&self.patch_address(access, pointer, first), words].concat();
            self.stage_op(StageOp::StorePatch(PatchAccess { words: words.len() as u8, ..access }), &operands);
        }
    }
}
