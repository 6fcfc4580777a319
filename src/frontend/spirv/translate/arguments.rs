//! The parameters of functions, and what a kernel finds in its arguments.

use spirv::{Decoration, FunctionParameterAttribute as Attribute, Op};

use super::super::binary::Instruction;
use super::super::{limits, tables};
use super::*;
use crate::frontend::lower::addresses::align_after;
use crate::frontend::lower::types::{Memory, Pointer};
use crate::ir::{Argument, ArgumentKind};

/// What the runtime gives to local memory that an argument points to, and to the arguments themselves.
const RUNTIME_ALIGNMENT: u32 = 16;

impl<'a> Translator<'_, 'a> {
    pub(super) fn parameters(&mut self, head: &[Instruction], body: &[Instruction], is_entry: bool) -> Result<()> {
        for &instruction in head.iter().filter(|instruction| instruction.op == Op::FunctionParameter) {
            self.parameter(instruction, body, is_entry).map_err(|error| error.within(instruction))?;
        }
        Ok(())
    }

    fn parameter(&mut self, mut instruction: Instruction, body: &[Instruction], is_entry: bool) -> Result<()> {
        let [ty, id] = instruction.operands.words()?;
        self.declarations.decorations.check(id)?;
        let mut ty = self.declarations.ty(ty)?;
        let decorated = self.declarations.decorations.of(id);
        if decorated.is_volatile() && self.api() == ir::Api::Vulkan {
            ty = self.volatile_type(ty);
        }
        let by_value = decorated.has_attribute(Attribute::ByVal);
        let align = decorated.alignment();
        if is_entry {
            let object = self.argument(id, ty, by_value)?;
            self.define(id, object)?;
        } else {
            self.add_parameters(Block::ENTRY, id, ty)?;
        }
        // A struct that is passed by value is the function's own to change.
        let is_unchanged = || tables::unchanged(body, [(id, None)].into_iter().collect()).get(&id) == Some(&None);
        if by_value && !(is_entry && is_unchanged()) {
            let pointee = self.declarations.pointee(ty.as_pointer()?)?;
            let copy = self.slot(pointee, align);
            let size = self.word(pointee.size);
            let original = self.aligned(self.objects[&id], pointee.align.max(align))?;
            self.copy(copy, original, size)?;
            self.objects.insert(id, copy);
        }
        Ok(())
    }

    /// Adds an argument to the kernel's signature, and reads it.
    fn argument(&mut self, id: Id, ty: &'a Type<'a>, by_value: bool) -> Result<Object<'a>> {
        let decorated = self.declarations.decorations.of(id);
        let arguments = &self.kernel.signature.arguments;
        let mut argument = Argument {
            name: self.declarations.given_name(id).map_or_else(|| format!("arg{}", arguments.len()), String::from),
            kind: ArgumentKind::Value,
            offset: arguments.last().map_or(0, |last| last.offset + last.size),
            size: 0,
            align: decorated.alignment(),
            restrict: false,
            read_only: false,
        };
        let mut stored = *ty;
        let mut ty = ty;
        match ty.shape {
            Shape::Pointer(pointer) if by_value => {
                stored = *self.declarations.pointee(pointer)?;
                stored.align = stored.align.max(argument.align);
            }
            Shape::Pointer(
                pointer @ Pointer {
                    memory: Memory::Space(space @ (Space::Global | Space::Constant | Space::Local)),
                    ..
                },
            ) => {
                if space == Space::Local {
                    let natural = self.declarations.pointee(pointer).map_or(1, |pointee| pointee.align);
                    argument.align = argument.align.max(natural).max(RUNTIME_ALIGNMENT);
                }
                argument.kind = ArgumentKind::Pointer(space);
                argument.restrict = decorated.has_attribute(Attribute::NoAlias) || decorated.has(Decoration::Restrict);
                argument.read_only = space == Space::Constant || decorated.has_attribute(Attribute::NoWrite);
                stored = Type::int(space.pointer());
                ty = self.b.arena.alloc(Type::pointer(Pointer { align: argument.align, ..pointer }));
            }
            Shape::Pointer(_) => refuse!("a kernel's argument may only point to global, constant or local memory"),
            Shape::Handle(handle) => {
                [argument.kind] = exactly(&handle.arguments())?;
                argument.read_only = handle.image.is_none_or(|image| image.read_only);
                stored = Type::int(Width::B64);
            }
            _ => {}
        }
        (argument.offset, argument.size) = (argument.offset.next_multiple_of(stored.align), stored.size);
        if argument.offset + argument.size > limits::ARGUMENT_SIZE {
            refuse!("the arguments take more than the limit of {} bytes", limits::ARGUMENT_SIZE);
        }
        let offset = self.word(argument.offset);
        let align = align_after(RUNTIME_ALIGNMENT, argument.offset.into());
        let is_sampler = argument.kind == ArgumentKind::Sampler(None);
        self.kernel.signature.arguments.push(argument);
        let place = self.pointer(Pointer::to(self.b.arena.alloc(stored), Memory::Arguments, align), &[offset]);
        if by_value {
            return Ok(place);
        }
        let parts = self.in_prologue(|t| t.load(place, &stored.leaves()?))?;
        let parts = if is_sampler { self.descriptor_at(parts[0], ir::SAMPLER_WORDS) } else { &parts };
        Ok(self.object(ty, parts))
    }
}
