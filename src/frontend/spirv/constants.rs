//! Constants, and the values that specialisation gives them.

use spirv::{BuiltIn, Decoration, Op, SamplerAddressingMode, SamplerFilterMode};

use super::binary::{Id, Instruction, Operands};
use super::declarations::{Declarations, Definition};
use super::variables::Variable;
use crate::base::error::refuse;
use crate::frontend::lower::handles::sampler_words;
use crate::frontend::lower::types::{Leaf, Shape, Type};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub enum Constant<'a> {
    Null,
    Undefined,
    Scalar(Scalar),
    Scalars(&'a [Scalar]),
    /// The constant of each member, or one for them all.
    Composite(&'a [Id]),
}

pub type Scalar = crate::frontend::lower::evaluate::Scalar<Variable>;

impl<'a> Declarations<'a> {
    pub fn declare_constant(
        &mut self,
        instruction: Instruction<'a>,
        ty: &'a Type<'a>,
        id: Id,
        mut operands: Operands<'a>,
    ) -> Result<Constant<'a>> {
        if self.decorations.of(id).number(Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32) {
            self.local_size = Some(id);
        }
        let bits = match (instruction.op, ty.shape) {
            (Op::Undef, _) => return Ok(Constant::Undefined),
            (Op::ConstantNull, _) => return Ok(Constant::Null),
            (Op::ConstantTrue | Op::SpecConstantTrue, Shape::Bool) => 1,
            (Op::ConstantFalse | Op::SpecConstantFalse, Shape::Bool) => 0,
            (Op::Constant | Op::SpecConstant, Shape::Int { width, .. } | Shape::Float(width)) => {
                operands.number(width.bits())? & width.mask()
            }
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => return self.composite(ty, operands.0, false),
            (Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT, _) => {
                return self.composite(ty, operands.0, true);
            }
            (Op::ConstantSampler, _) => {
                let addressing = operands.enumerant(SamplerAddressingMode::from_u32)?;
                let normalised = operands.word()? != 0;
                let filter = operands.enumerant(SamplerFilterMode::from_u32)?;
                let words = sampler_words(addressing, normalised, filter).map(|word| Scalar::Bits(word.into()));
                return Ok(Constant::Scalars(self.arena.alloc(words)));
            }
            (Op::SpecConstantOp, _) => {
                let op = operands.enumerant(Op::from_u32)?;
                return Ok(Constant::Scalars(super::translate::evaluate(self, op, ty, id, operands)?));
            }
            (Op::ConstantTrue | Op::ConstantFalse | Op::Constant, _) => refuse!("its type does not fit it"),
            (op, _) => return Err(super::unsupported(op)),
        };
        let specialisable = matches!(instruction.op, Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse);
        let Some((name, text)) = self.setting(id).filter(|_| specialisable).cloned() else {
            return Ok(Constant::Scalar(Scalar::Bits(bits)));
        };
        self.unused_settings.retain(|(unused, _)| *unused != name);
        match parse(&text, ty.shape) {
            Some(bits) => Ok(Constant::Scalar(Scalar::Bits(bits))),
            None => refuse!("`{text}` does not fit the type of the specialisation constant `{name}`"),
        }
    }

    /// The user's last word on a specialisation constant, by its number or its name.
    pub fn setting(&self, id: Id) -> Option<&(String, String)> {
        let number = self.decorations.of(id).number(Decoration::SpecId)?;
        self.settings.iter().rfind(|(name, _)| name.parse() == Ok(number) || self.given_name(id) == Some(name))
    }

    fn composite(&self, ty: &Type<'a>, members: &'a [Id], replicated: bool) -> Result<Constant<'a>> {
        let count = match (ty.shape, ty.elements()) {
            (Shape::Cooperative(matrix), _) => return self.splat(matrix, members),
            (Shape::Struct(members), _) => members.len(),
            (_, Some(elements)) => elements.count as usize,
            _ => refuse!("its type is not a composite"),
        };
        if members.len() != if replicated { 1 } else { count } {
            refuse!("it has {} members, and its type has {count}", members.len());
        }
        members.iter().try_for_each(|&member| self.constant(member).map(drop))?;
        Ok(Constant::Composite(members))
    }

    pub fn constant(&self, id: Id) -> Result<(&'a Type<'a>, Constant<'a>)> {
        match self.definition(id)? {
            Definition::Constant(ty, constant) => Ok((ty, constant)),
            _ => refuse!("%{id} is not a constant"),
        }
    }

    /// The value of a scalar constant.
    pub fn number(&self, id: Id) -> Result<u64> {
        match self.constant(id)?.1 {
            Constant::Null => Ok(0),
            Constant::Scalar(Scalar::Bits(bits)) | Constant::Scalars(&[Scalar::Bits(bits)]) => Ok(bits),
            _ => refuse!("%{id} is not a constant number"),
        }
    }

    /// The scalars of a constant that lies in memory as `ty`. If `sparse`, those that are null or undefined in bulk
    /// are left out.
    pub fn scalars(&mut self, id: Id, ty: &Type<'a>, sparse: bool) -> Result<Vec<(Leaf, Scalar)>> {
        let mut scalars = Vec::new();
        self.push_scalars(id, ty, 0, sparse, &mut scalars)?;
        Ok(scalars)
    }

    fn push_scalars(
        &mut self,
        id: Id,
        ty: &Type<'a>,
        offset: u32,
        sparse: bool,
        scalars: &mut Vec<(Leaf, Scalar)>,
    ) -> Result<()> {
        let (own, constant) = self.constant(id)?;
        let misfit = || Error::new(format!("the constant %{id} does not fit the type that it is used as"));
        if own.scalars != ty.scalars {
            return Err(misfit());
        }
        self.expansion.add(1)?;
        match constant {
            _ if ty.scalars == 0 => {}
            Constant::Null | Constant::Undefined if sparse => {}
            Constant::Composite(_) if ty.cooperative().is_some() => return Err(misfit()),
            Constant::Composite(members) => {
                let count = ty.elements().map_or(0, |elements| elements.count as usize).max(members.len());
                let count = if let Shape::Struct(fields) = ty.shape { count.max(fields.len()) } else { count };
                for (&member, index) in members.iter().cycle().take(count).zip(0..) {
                    let place = ty.member(index)?;
                    self.push_scalars(member, place.ty, offset.wrapping_add(place.offset), sparse, scalars)?;
                }
            }
            _ => {
                let leaves = ty.leaves()?;
                self.expansion.add(leaves.len() - 1)?;
                for (index, leaf) in leaves.into_iter().enumerate() {
                    let scalar = match constant {
                        Constant::Null => Scalar::Bits(0),
                        Constant::Scalar(scalar) => scalar,
                        Constant::Scalars(all) => *all.get(index).ok_or_else(misfit)?,
                        _ => Scalar::Undefined,
                    };
                    scalars.push((Leaf { offset: offset.wrapping_add(leaf.offset), ..leaf }, scalar));
                }
            }
        }
        Ok(())
    }
}

/// The bits of a value as a user writes it. An integer may be signed or not, as OpenCL's types do not say.
fn parse(text: &str, shape: Shape) -> Option<u64> {
    match (shape, text) {
        (Shape::Bool, "true" | "1") => Some(1),
        (Shape::Bool, "false" | "0") => Some(0),
        (Shape::Float(width), _) => text.parse().ok().map(|value| width.float(value)),
        (Shape::Int { width, .. }, _) => {
            let value = text.strip_prefix("0x").map_or(text.parse(), |digits| i128::from_str_radix(digits, 16)).ok()?;
            (-i128::from(width.sign_bit())..=width.mask().into()).contains(&value).then(|| value as u64 & width.mask())
        }
        _ => None,
    }
}
