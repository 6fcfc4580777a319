//! Translates function bodies. Each SPIR-V value becomes a list of scalars.

mod arguments;
mod composites;
mod control;
mod cooperative;
mod denormals;
mod descriptors;
mod enqueue;
mod instruction;
mod memory;
mod pointers;
mod specialise;
mod stages;

use std::ops::{Deref, DerefMut};

use smallvec::{SmallVec, smallvec};
use spirv::{Decoration, GlslStd450Op, Op};

pub use self::descriptors::descriptors_of;
pub use self::specialise::evaluate;
use super::binary::{Id, Instruction, Operands};
use super::constants::Scalar;
use super::declarations::{Declarations, Definition, InstructionSet};
use super::kernel::Reached;
use super::tables;
use super::variables::{Globals, Variable};
use crate::base::collections::{Map, Set};
use crate::base::error::{Within, refuse};
use crate::frontend::lower::addresses::{Walk, align_after};
use crate::frontend::lower::arithmetic::Marks;
use crate::frontend::lower::types::{Leaves, Memory, Pointee, Pointer, Shape, Type};
use crate::frontend::lower::{Lowering, Object, Objects, Parts, exactly, fits, misfit};
use crate::ir::OpName::*;
use crate::ir::{self, Api, ArgumentKind, Block, Kind, Line, OpName, Permissions, Space, Value, Width};
use crate::{Error, Result};

/// Translates one function.
pub struct Translator<'t, 'a> {
    declarations: &'t mut Declarations<'a>,
    globals: &'t mut Globals,
    reached: &'t mut Reached,
    lowering: Lowering<'t, 'a>,
    ids: Ids<'a>,
}

/// What is known of a function's ids and values.
#[derive(Default)]
struct Ids<'a> {
    objects: Map<Id, Object<'a>>,
    /// The variable and the offset that each constant pointer leads to.
    addresses: Map<Value, (Variable, i64)>,
    /// The function's variables that lie in constant memory, as they only ever hold one constant.
    tables: Set<Id>,
    /// Conditions that are taken to be false.
    never: Set<Id>,
    /// Results as they were before `DenormFlushToZero` was obeyed.
    unflushed: Map<Id, Object<'a>>,
    /// The variable and the indices of each pointer into a fragment's input.
    chains: Map<Id, (super::interface::Interface, Vec<Id>)>,
}

impl<'t, 'a> Deref for Translator<'t, 'a> {
    type Target = Lowering<'t, 'a>;

    fn deref(&self) -> &Self::Target {
        &self.lowering
    }
}

impl DerefMut for Translator<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.lowering
    }
}

impl<'t, 'a> Translator<'t, 'a> {
    pub fn new(
        declarations: &'t mut Declarations<'a>,
        globals: &'t mut Globals,
        reached: &'t mut Reached,
        lowering: Lowering<'t, 'a>,
    ) -> Self {
        Self { declarations, globals, reached, lowering, ids: Ids::default() }
    }

    fn get(&mut self, id: Id) -> Result<Object<'a>> {
        if let Some(&object) = self.ids.objects.get(&id) {
            return Ok(object);
        }
        let object = match self.declarations.definition(id)? {
            Definition::Constant(ty, _) => {
                let scalars = self.declarations.scalars(id, ty, false)?;
                let parts: Parts = scalars.iter().map(|&(leaf, scalar)| self.materialise(leaf.width, scalar)).collect();
                self.object(ty, &parts)
            }
            Definition::Resource(resource) => self.resource(resource),
            Definition::Interface(it) => self.interface(it)?,
            _ => refuse!("%{id} is not a value"),
        };
        self.ids.objects.insert(id, object);
        Ok(object)
    }

    fn get_all(&mut self, ids: &[Id]) -> Result<Objects<'a>> {
        ids.iter().map(|&id| self.get(id)).collect()
    }

    /// A value that must pass for one of type `ty`, where what more is known of a pointer is lost.
    fn get_as(&mut self, id: Id, ty: &Type) -> Result<&'a [Value]> {
        let object = self.get(id)?;
        if let (Shape::Pointer(have), Shape::Pointer(want)) = (object.ty.shape, ty.shape)
            && have.memory != want.memory
        {
            refuse!("the pointer %{id} does not lead into the memory that its use needs");
        }
        self.check(ty, object.parts)?;
        Ok(object.parts)
    }

    fn check(&mut self, ty: &Type, parts: &[Value]) -> Result<()> {
        self.declarations.expansion.add(parts.len())?;
        let is_alike = parts.len() == ty.scalars as usize
            && match ty.component().shape {
                Shape::Bool => parts.iter().all(|&part| self.b.width(part) == Width::B1),
                Shape::Int { width, .. } | Shape::Float(width) => parts.iter().all(|&part| self.b.width(part) == width),
                _ => ty.leaves()?.iter().zip(parts).all(|(leaf, &part)| self.b.width(part) == leaf.width),
            };
        fits(is_alike)
    }

    fn define(&mut self, id: Id, object: Object<'a>) -> Result<()> {
        self.check(object.ty, object.parts)?;
        match self.ids.objects.insert(id, object) {
            None => Ok(()),
            Some(_) => refuse!("%{id} is defined twice"),
        }
    }

    fn materialise(&mut self, width: Width, scalar: Scalar) -> Value {
        match scalar {
            Scalar::Bits(bits) => self.constant(width, bits),
            Scalar::Undefined => self.undefined(width),
            Scalar::Address { variable, addend, generic } => {
                let start = self.address_of(variable);
                let space = self.declarations.variables[variable].space;
                let address = self.in_prologue(|t| {
                    let mut address = if addend == 0 { start } else { t.emit((OpName::Iadd, start, addend as u64)) };
                    if generic && matches!(space, Space::Local | Space::Private) {
                        address = t.b.value(Kind::ToGeneric(space), &[address], Width::B64);
                    }
                    t.resize(address, width, false)
                });
                self.ids.addresses.insert(address, (variable, addend));
                address
            }
        }
    }

    fn address_of(&mut self, variable: Variable) -> Value {
        let data = self.declarations.variables[variable];
        if matches!(data.space, Space::Local | Space::Private) && data.initializer.is_some() {
            self.reached.initialise(variable);
        }
        let module = &mut self.lowering.output.module;
        let global = match data.is_shared_block {
            true => self.reached.shared_blocks(data, module),
            false => self.globals.reach(variable, data, module),
        };
        self.global_address(global)
    }
}
