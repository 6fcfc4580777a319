//! Decodes the instructions within a block, and hands each to its family.

use spirv::{NonsemanticShaderDebuginfo100Op, OpenclStd100Op};

use super::super::declarations::block_operand;
use super::super::modes::{self, REARRANGE};
use super::*;
use crate::frontend::lower::arithmetic::rounding;
use crate::frontend::lower::groups;
use crate::frontend::math::Rounding;

impl<'a> Translator<'_, 'a> {
    pub(super) fn instruction(&mut self, op: Op, mut operands: Operands<'a>) -> Result<()> {
        match op {
            Op::Nop | Op::LifetimeStart | Op::LifetimeStop | Op::AssumeTrueKHR | Op::ExtInstWithForwardRefsKHR => {}
            Op::NoLine => self.b.line = Line::default(),
            Op::Line => {
                let [file, number] = operands.words()?;
                self.set_line(file, number);
            }
            Op::DemoteToHelperInvocation => _ = self.stage_op(ir::StageOp::Demote, &[]),
            Op::Store => self.store_instruction(operands)?,
            Op::CooperativeMatrixStoreKHR => self.store_matrix(operands)?,
            Op::CopyMemory | Op::CopyMemorySized => self.copy_instruction(op, operands)?,
            _ if is_effect(op) => {
                let operands = self.operands(op, operands)?;
                self.apply(op, &Type::VOID, &operands, Marks::default())?;
            }
            _ if !has_result(op) => return Err(super::super::unsupported(op)),
            _ => {
                let [ty, id] = operands.words()?;
                let object = self.evaluate(op, self.declarations.ty(ty)?, id, operands)?;
                let object = self.flushed(op, id, operands, object)?;
                self.define(id, object)?;
            }
        }
        Ok(())
    }

    fn set_line(&mut self, file: Id, number: u32) {
        if let Ok(Definition::String(name)) = self.declarations.definition(file) {
            self.b.line = Line { file: self.output.file(name), number };
        }
    }

    /// Reads the decorations of a result, and gives the builder its float permissions.
    fn marks(&mut self, op: Op, id: Id) -> Result<Marks> {
        self.declarations.decorations.check(id)?;
        let decorated = self.declarations.decorations.of(id);
        let modes = self.kernel.modes;
        let mut permissions = match decorated.number(Decoration::FPFastMathMode).map(modes::permissions) {
            Some(stated) if self.declarations.float_controls => stated,
            stated => modes.permissions | stated.unwrap_or_default(),
        };
        if decorated.has(Decoration::NoContraction) {
            permissions -= REARRANGE;
        }
        self.lowering.b.permissions = permissions | modes.granted;
        let mut no_wrap = Permissions::empty();
        no_wrap.set(Permissions::NSW, decorated.has(Decoration::NoSignedWrap));
        no_wrap.set(Permissions::NUW, decorated.has(Decoration::NoUnsignedWrap));
        let rounding = decorated.number(Decoration::FPRoundingMode).map(rounding).transpose()?;
        let converts = (Op::ConvertFToU..=Op::FConvert).contains(&op);
        if !converts && rounding.is_some_and(|rounding| rounding != Rounding::NearestEven) {
            refuse!("the decoration FPRoundingMode is supported only on conversions");
        }
        let saturate = decorated.has(Decoration::SaturatedConversion);
        if saturate && !converts && !matches!(op, Op::SatConvertSToU | Op::SatConvertUToS) {
            refuse!("the decoration SaturatedConversion is supported only on conversions");
        }
        Ok(Marks { no_wrap, rounding, saturate })
    }

    /// An instruction that has a result.
    pub(super) fn evaluate(&mut self, op: Op, ty: &'a Type<'a>, id: Id, operands: Operands<'a>) -> Result<Object<'a>> {
        let marks = self.marks(op, id)?;
        if matches!(op, Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject) {
            self.note_chain(id, operands.0);
        }
        let parts = match op {
            Op::Undef => self.undefined_parts(ty)?,
            Op::All if self.ids.never.contains(&id) => smallvec::smallvec![self.constant(Width::B1, 0)],
            Op::Variable => return self.variable(ty, id, operands),
            Op::FunctionCall => return self.call(ty, operands),
            Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixMulAddKHR | Op::CooperativeMatrixLengthKHR => {
                self.cooperative(op, ty, operands)?
            }
            Op::ExtInst if ty.cooperative().is_some() => refuse!("extended instructions take no cooperative matrices"),
            Op::ExtInst => self.extended(ty, operands)?,
            Op::Load => return self.load_instruction(ty, operands),
            Op::CompositeExtract | Op::CompositeInsert | Op::VectorShuffle => self.rearrange(op, operands)?,
            Op::Select if matches!(ty.shape, Shape::Pointer(_)) => {
                let [_, if_true, if_false] = exactly(operands.0)?;
                self.get_as(if_true, ty).and(self.get_as(if_false, ty))?;
                let operands = self.get_all(operands.0)?;
                self.map_op(OpName::Select, &operands)?
            }
            _ if let Some(at) = block_operand(op) => self.with_block(op, ty, operands.0, at)?,
            _ if is_unsupported_on_images(op) => return Err(super::super::unsupported(op)),
            _ => {
                let operands = self.operands(op, operands)?;
                return self.apply(op, ty, &operands, marks);
            }
        };
        Ok(self.object(ty, &parts))
    }

    fn operands(&mut self, op: Op, operands: Operands) -> Result<Objects<'a>> {
        let literal = literal_operand(op);
        let mut objects = Objects::new();
        for &word in operands.0 {
            objects.push(if literal == Some(objects.len()) { self.literal(word) } else { self.operand(op, word)? });
        }
        Ok(objects)
    }

    pub(super) fn print(&mut self, operands: &[Object<'a>]) -> Result<Parts> {
        let Self { lowering, declarations, ids, .. } = self;
        lowering.printf(operands, |_, pointer| match ids.addresses.get(&pointer) {
            Some(&(variable, start)) => declarations.bytes_from(variable, start),
            None => Ok(None),
        })
    }

    fn extended(&mut self, ty: &'a Type<'a>, mut operands: Operands<'a>) -> Result<Parts> {
        let set = operands.word()?;
        let Definition::Instructions(set) = self.declarations.definition(set)? else {
            refuse!("%{set} is not a set of instructions")
        };
        match set {
            InstructionSet::OpenCl => {
                use OpenclStd100Op::*;
                let op = operands.enumerant(OpenclStd100Op::from_u32)?;
                let has_literal = matches!(op, vloadn | vload_halfn | vloada_halfn)
                    || matches!(op, vstore_half_r | vstore_halfn_r | vstorea_halfn_r);
                let literal = if has_literal { operands.0.split_off_last() } else { None };
                let mut objects = self.get_all(operands.0)?;
                objects.extend(literal.map(|&number| self.literal(number)));
                let parts = if op == printf { self.print(&objects) } else { self.opencl(op, ty, &objects) };
                parts.within(format_args!("{op:?}"))
            }
            InstructionSet::Glsl => {
                let op = operands.enumerant(GlslStd450Op::from_u32)?;
                if (GlslStd450Op::InterpolateAtCentroid..=GlslStd450Op::InterpolateAtOffset).contains(&op) {
                    return self.interpolate_at(op, ty, operands.0).within(format_args!("{op:?}"));
                }
                let objects = self.get_all(operands.0)?;
                let objects = objects.into_iter().map(|it| self.with_known_pointee(it)).collect::<Result<Objects>>()?;
                self.glsl(op, ty, &objects).within(format_args!("{op:?}"))
            }
            InstructionSet::ShaderDebugInfo | InstructionSet::Ignored => {
                if let (InstructionSet::ShaderDebugInfo, &[op, source, line, ..]) = (set, operands.0)
                    && op == NonsemanticShaderDebuginfo100Op::DebugLine as u32
                {
                    self.set_line(source, self.declarations.number(line)? as u32);
                }
                self.undefined_parts(ty)
            }
            InstructionSet::Unknown(name) => refuse!("the instruction set {name} is not supported"),
        }
    }
}

/// Which operand, after the type and the result, is a number and not an id.
fn literal_operand(op: Op) -> Option<usize> {
    match op {
        Op::ArrayLength | Op::GenericCastToPtrExplicit | Op::GroupNonUniformBallotBitCount => Some(1),
        Op::SDot | Op::UDot | Op::SUDot | Op::ImageRead | Op::ImageFetch => Some(2),
        Op::ImageWrite | Op::ImageGather | Op::ImageDrefGather => Some(3),
        _ if let Some(sample) = crate::frontend::lower::samples::Sample::of(op) => {
            Some(2 + usize::from(sample.compares))
        }
        Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => Some(3),
        _ => groups::combining(op).map(|_| 1),
    }
}

/// These have numbers among their operands, which must not be taken for ids.
fn is_unsupported_on_images(op: Op) -> bool {
    use Op::*;
    (ImageSparseSampleImplicitLod..=ImageSparseDrefGather).contains(&op) || op == ImageSparseRead
}

/// Whether it is one of those without a result that the shared lowering has.
fn is_effect(op: Op) -> bool {
    matches!(op, Op::ControlBarrier | Op::MemoryBarrier | Op::GroupWaitEvents)
        || matches!(op, Op::AtomicStore | Op::AtomicFlagClear | Op::ImageWrite | Op::SubgroupBlockWriteINTEL)
        || matches!(op, Op::CommitReadPipe | Op::CommitWritePipe | Op::GroupCommitReadPipe | Op::GroupCommitWritePipe)
        || matches!(op, Op::RetainEvent | Op::ReleaseEvent | Op::SetUserEventStatus | Op::CaptureEventProfilingInfo)
}

/// Of the instructions that may stand in a block.
fn has_result(op: Op) -> bool {
    use Op::*;
    !(matches!(op, EmitVertex | EndPrimitive)
        || matches!(op, CooperativeMatrixStoreNV | SubgroupImageBlockWriteINTEL)
        || matches!(op, MemoryNamedBarrier | ControlBarrierArriveINTEL | ControlBarrierWaitINTEL | RestoreMemoryINTEL))
}
