//! Constant expressions, which are folded by running the instructions that they were lowered to, and initial values.

use super::*;
use crate::ir::Denormals;

/// A constant scalar. `V` names a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar<V> {
    Bits(u64),
    Undefined,
    /// A pointer into a variable, in the variable's own space unless it is `generic`.
    Address {
        variable: V,
        addend: i64,
        generic: bool,
    },
}

impl<U> Scalar<U> {
    /// The same scalar, with its variable under another name.
    pub fn renamed<V>(self, name: impl FnOnce(U) -> V) -> Scalar<V> {
        match self {
            Self::Bits(bits) => Scalar::Bits(bits),
            Self::Undefined => Scalar::Undefined,
            Self::Address { variable, addend, generic } => {
                Scalar::Address { variable: name(variable), addend, generic }
            }
        }
    }
}

/// A variable's first bytes, and the pointers among them that a loader fills in.
#[derive(Default)]
pub struct Initialiser {
    bytes: Vec<u8>,
    pointers: Vec<ir::Pointer>,
}

impl Initialiser {
    pub fn put_bytes(&mut self, at: usize, bytes: &[u8], output: &Output) -> Result<()> {
        let end = at + bytes.len();
        output.expansion.add(end.saturating_sub(self.bytes.len()) / 16)?;
        self.bytes.resize(self.bytes.len().max(end), 0);
        self.bytes[at..end].copy_from_slice(bytes);
        Ok(())
    }

    /// Puts a scalar at a leaf of what starts at `start`.
    pub fn put(&mut self, start: usize, leaf: Leaf, scalar: Scalar<Global>, output: &Output) -> Result<()> {
        let at = start + leaf.offset as usize;
        let is_fixed = |to| matches!(output.module.globals[to].space, Space::Global | Space::Constant);
        match scalar {
            Scalar::Undefined => {}
            Scalar::Bits(bits) => self.put_bytes(at, &bits.to_le_bytes()[..leaf.stored.bytes() as usize], output)?,
            Scalar::Address { variable: to, addend, .. } if leaf.width == Width::B64 && is_fixed(to) => {
                self.pointers.push(ir::Pointer { at: at as u32, to, addend })
            }
            _ => refuse!("its initial value points to a variable that has no fixed address of 64 bits"),
        }
        Ok(())
    }

    pub fn give_to(self, global: Global, output: &mut Output) {
        output.module.globals[global].bytes = output.arena.alloc_slice_copy(&self.bytes);
        output.module.globals[global].pointers = self.pointers;
    }
}

impl Lowering<'_, '_> {
    /// What the entry block computes for these values. `None` unless all that it computes is constant.
    pub fn run_prologue(&self, wanted: &[Value]) -> Option<Vec<Scalar<Global>>> {
        let blocks = &self.b.function.blocks;
        if self.ill_typed || blocks.len() > 1 {
            return None;
        }
        let null = |space| self.kernel.signature.null(space);
        let mut values = Map::default();
        for inst in &blocks[Block::ENTRY].insts {
            let operands: SmallVec<[Scalar<Global>; 3]> = inst.operands.iter().map(|value| values[value]).collect();
            let bits = operands.iter().map(|&scalar| if let Scalar::Bits(bits) = scalar { Some(bits) } else { None });
            let scalar = match (inst.kind, &operands[..], bits.collect::<Option<Vec<_>>>()) {
                (Kind::Constant(bits), ..) => Scalar::Bits(bits),
                (Kind::Undefined, ..) => Scalar::Bits(0),
                (Kind::Pure(op), _, Some(bits)) => Scalar::Bits(op.evaluate(&bits, Denormals::Keep).unwrap_or(0)),
                (Kind::GlobalAddress(variable), ..) => Scalar::Address { variable, addend: 0, generic: false },
                (Kind::Pure(op), &[Scalar::Address { variable, addend, generic }, Scalar::Bits(bits)], _)
                    if op.name == OpName::Iadd =>
                {
                    Scalar::Address { variable, addend: addend.wrapping_add(op.width.signed(bits)), generic }
                }
                (Kind::Pure(op), &[address], _) if op.name == OpName::Zext || op.name == OpName::Trunc => address,
                (Kind::ToGeneric(_) | Kind::FromGeneric(_), &[Scalar::Address { variable, addend, .. }], _) => {
                    Scalar::Address { variable, addend, generic: matches!(inst.kind, Kind::ToGeneric(_)) }
                }
                (Kind::ToGeneric(space), &[Scalar::Bits(bits)], _) if bits == null(space) => Scalar::Bits(0),
                (Kind::FromGeneric(space), &[Scalar::Bits(0)], _) => Scalar::Bits(null(space)),
                _ => return None,
            };
            values.insert(inst.results[0], scalar);
        }
        Some(wanted.iter().map(|value| values[value]).collect())
    }
}
