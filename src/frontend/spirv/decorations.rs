//! The decorations of ids and of struct members.

use smallvec::SmallVec;
use spirv::{Decoration, FunctionParameterAttribute, Op};

use super::binary::{Id, Instruction, Operands, too_few};
use super::limits;
use crate::Result;
use crate::base::collections::Map;
use crate::base::error::refuse;
use crate::ir::MOST_ALIGNMENT;

#[derive(Default)]
pub struct Decorations<'a> {
    /// Each decoration is its number and then its operands.
    lists: Map<(Id, Option<u32>), List<'a>>,
    /// A decoration of an id, or of one of its members, that is not supported.
    refused: Map<Id, u32>,
    /// Whether anything is `Coherent`, and whether anything is `Volatile`.
    pub any_coherent: bool,
    pub any_volatile: bool,
}

/// Whether a decoration is obeyed, or cannot change what a kernel gives.
fn is_supported(decoration: Decoration) -> bool {
    use Decoration::*;
    match decoration {
        // Layout and interface.
        Block | BufferBlock | RowMajor | ColMajor | ArrayStride | MatrixStride | Offset | CPacked | Alignment => true,
        SpecId | BuiltIn | Binding | DescriptorSet | LinkageAttributes | FuncParamAttr => true,
        // Arithmetic and memory.
        SaturatedConversion | FPRoundingMode | FPFastMathMode | NoContraction | NoSignedWrap | NoUnsignedWrap => true,
        Restrict | Aliased | Volatile | Coherent | NonWritable => true,
        // Uniformity is found by analysis, and any two device addresses are taken to alias.
        NonUniform | AliasedPointer => true,
        // Permissions and promises that are not used, and hints.
        RelaxedPrecision | Constant | NonReadable | Uniform | UniformId | RestrictPointer | Invariant => true,
        MaxByteOffset | MaxByteOffsetId | AliasScopeINTEL | NoAliasINTEL => true,
        CacheControlLoadINTEL | CacheControlStoreINTEL | CounterBuffer | UserSemantic | UserTypeGOOGLE => true,
        // The inputs and outputs of the stages that draw.
        Location | Component | Index | Flat | NoPerspective | Centroid | Sample | Patch => true,
        _ => false,
    }
}

pub fn decorates(op: Op) -> bool {
    matches!(op, Op::Decorate | Op::DecorateId | Op::DecorateString | Op::GroupDecorate | Op::GroupMemberDecorate)
        || decorates_member(op)
}

fn decorates_member(op: Op) -> bool {
    matches!(op, Op::MemberDecorate | Op::MemberDecorateString | Op::MemberDecorateIdEXT)
}

type List<'a> = SmallVec<[&'a [u32]; 2]>;

/// The decorations of one thing.
#[derive(Clone, Copy, Default)]
pub struct Decorated<'d, 'a>(&'d [&'a [u32]]);

impl<'a> Decorations<'a> {
    pub fn add(&mut self, Instruction { op, mut operands, .. }: Instruction<'a>) -> Result<()> {
        let target = operands.word()?;
        match op {
            Op::GroupDecorate | Op::GroupMemberDecorate => {
                let group = self.of(target).0.to_vec();
                while let Some(target) = operands.optional() {
                    let member = (op == Op::GroupMemberDecorate).then(|| operands.word()).transpose()?;
                    group.iter().try_for_each(|decoration| self.push(target, member, decoration))?;
                }
                Ok(())
            }
            _ => self.push(target, decorates_member(op).then(|| operands.word()).transpose()?, operands.0),
        }
    }

    fn push(&mut self, target: Id, member: Option<u32>, decoration: &'a [u32]) -> Result<()> {
        if decoration.is_empty() {
            return Err(too_few());
        }
        let kind = Decoration::from_u32(decoration[0]);
        if !kind.is_some_and(is_supported) {
            self.refused.insert(target, decoration[0]);
        }
        self.any_coherent |= kind == Some(Decoration::Coherent);
        self.any_volatile |= kind == Some(Decoration::Volatile);
        let list = self.lists.entry((target, member)).or_default();
        if !list.contains(&decoration) {
            list.push(decoration);
        }
        if list.len() > limits::DECORATIONS {
            refuse!("%{target} has more decorations than the limit of {}", limits::DECORATIONS);
        }
        Ok(())
    }

    /// Refuses an id with a decoration that is not supported.
    pub fn check(&self, id: Id) -> Result<()> {
        match self.refused.get(&id).map(|&number| Decoration::from_u32(number).ok_or(number)) {
            None => Ok(()),
            Some(Ok(decoration)) => refuse!("the decoration {decoration:?} is not supported"),
            Some(Err(number)) => refuse!("{number} is no known Decoration"),
        }
    }

    pub fn of(&self, id: Id) -> Decorated<'_, 'a> {
        self.lists.get(&(id, None)).map_or_else(Decorated::default, |list| Decorated(list))
    }

    pub fn of_member(&self, id: Id, member: u32) -> Decorated<'_, 'a> {
        self.lists.get(&(id, Some(member))).map_or_else(Decorated::default, |list| Decorated(list))
    }
}

impl<'a> Decorated<'_, 'a> {
    pub fn operands(self, decoration: Decoration) -> Option<Operands<'a>> {
        self.0.iter().find(|words| words[0] == decoration as u32).map(|words| Operands(&words[1..]))
    }

    pub fn has(self, decoration: Decoration) -> bool {
        self.operands(decoration).is_some()
    }

    pub fn number(self, decoration: Decoration) -> Option<u32> {
        self.operands(decoration)?.optional()
    }

    pub fn has_attribute(self, attribute: FunctionParameterAttribute) -> bool {
        self.0.iter().any(|&words| words == [Decoration::FuncParamAttr as u32, attribute as u32])
    }

    /// The stated alignment, or else 1. LLVM 22 writes 128 as if it were a signed byte.
    pub fn alignment(self) -> u32 {
        let stated = self.number(Decoration::Alignment).filter(|&align| align != 0);
        1 << (stated.unwrap_or(1) | MOST_ALIGNMENT).trailing_zeros()
    }

    /// Whether a Vulkan resource shares its memory with no other. SPIR-V lets us assume that of all that are not
    /// `Aliased`. We do so only for those that are never written, as hosts do bind one buffer twice.
    pub fn is_restrict(self, read_only: bool) -> bool {
        self.has(Decoration::Restrict) || (read_only && !self.has(Decoration::Aliased))
    }

    /// Whether other work-groups must see each access, so that none may be cached or merged.
    pub fn is_volatile(self) -> bool {
        self.has(Decoration::Volatile) || self.has(Decoration::Coherent)
    }
}
