//! Variables, loads, stores and copies.

use spirv::{MemoryAccess, Op};

use super::super::binary::{Generator, Instruction, Operands};
use super::super::constants::Constant;
use super::super::tables;
use super::super::types::{Leaf, Leaves, Memory, Pointee, Pointer};
use super::pointers::{Walk, align_after};
use super::*;
use crate::ir::OpName::*;
use crate::ir::{Access, Api, Input, SlotData};

/// The most scalars in one access.
const LONGEST_RUN: usize = 16;
/// A copy of more pieces than this is a loop.
const LONGEST_COPY: u64 = 256;

/// Leaves of one width that lie side by side.
fn runs(leaves: &[Leaf]) -> impl Iterator<Item = &[Leaf]> {
    let adjacent = |a: &Leaf, b: &Leaf| a.stored == b.stored && a.offset.wrapping_add(a.stored.bytes()) == b.offset;
    leaves.chunk_by(adjacent).flat_map(|run| run.chunks(LONGEST_RUN))
}

pub fn adjacent(width: Width, count: usize) -> Leaves {
    (0..count as u32).map(|index| Leaf { offset: index * width.bytes(), width, stored: width, null: 0 }).collect()
}

impl<'a> Translator<'_, 'a> {
    pub(super) fn find_tables(&mut self, body: &[Instruction]) -> Result<()> {
        let mut arrays = Map::default();
        for instruction in body.iter().filter(|instruction| instruction.op == Op::Variable) {
            if let [ty, id, _, initializer @ ..] = instruction.operands.0
                && let Ok(pointee) =
                    self.declarations.ty(*ty).and_then(|ty| self.declarations.pointee(ty.as_pointer()?))
                && matches!(pointee.shape, Shape::Array(_))
            {
                arrays.insert(*id, (pointee, initializer.first().copied()));
            }
        }
        let mut held: Vec<_> = tables::unchanged(body, arrays.iter().map(|(&id, array)| (id, array.1)).collect())
            .into_iter()
            .filter_map(|(id, constant)| Some((id, constant?)))
            .collect();
        held.sort_unstable();
        for (id, constant) in held {
            if self.declarations.is_table(arrays[&id].0, constant) {
                let (ty, address) = self.declarations.table(self.declarations.name(id), arrays[&id].0, constant);
                let address = self.materialise(Width::B64, address);
                self.define(id, self.object(ty, &[address]))?;
                self.tables.insert(id);
            }
        }
        Ok(())
    }

    pub(super) fn variable(&mut self, ty: &'a Type<'a>, id: Id, mut operands: Operands) -> Result<Object<'a>> {
        if self.tables.contains(&id) {
            return self.objects.remove(&id).ok_or_else(misfit);
        }
        let (_class, initializer) = (operands.word()?, operands.optional());
        let pointee = self.declarations.pointee(ty.as_pointer()?)?;
        let variable = self.slot(pointee, self.declarations.decorations.of(id).alignment());
        if let Some(initializer) = initializer {
            self.initialise(variable, pointee, initializer)?;
        }
        Ok(variable)
    }

    pub(super) fn slot(&mut self, ty: &'a Type<'a>, align: u32) -> Object<'a> {
        let align = align.max(ty.align);
        let slot = self.b.function.slots.push(SlotData { size: ty.size, align });
        let address = self.in_prologue(|t| t.b.value(Kind::SlotAddress(slot), &[], Width::B32));
        self.pointer(Pointer::to(ty, Memory::Space(Space::Private), align), &[address])
    }

    fn initialise(&mut self, variable: Object<'a>, ty: &'a Type<'a>, initializer: Id) -> Result<()> {
        match self.declarations.constant(initializer) {
            Ok((_, Constant::Undefined)) => Ok(()),
            Ok((_, Constant::Null)) if u64::from(ty.scalars) > LONGEST_COPY => {
                let [start, step] = [0, 1].map(|number| self.word(number));
                self.clear(variable, ty.size, start, step)
            }
            _ => {
                let parts = self.get_as(initializer, ty)?;
                self.store(variable, &ty.leaves()?, parts)
            }
        }
    }

    /// Zeroes every `step`th piece of a variable, from the piece `start` on.
    fn clear(&mut self, variable: Object<'a>, size: u32, start: Value, step: Value) -> Result<()> {
        let piece = align_after(variable.ty.as_pointer()?.align.min(16), size.into());
        let width = Width::from_bits(8 * piece.min(4)).ok_or_else(misfit)?;
        let leaves = adjacent(width, (piece / width.bytes()) as usize);
        let (zeros, end) = (vec![self.constant(width, 0); leaves.len()], self.word(size / piece));
        self.repeat([start, end, step], [], |t, index, []| {
            let place = t.advance(variable, index, piece)?;
            t.store(place, &leaves, &zeros).map(|()| [])
        })?;
        Ok(())
    }

    /// The body of a function that gives the kernel's local and private variables their initial values.
    pub fn initialise_variables(&mut self) -> Result<()> {
        let (first, _) = self.b.new_block(&[]);
        self.b.jump(first, &[]);
        self.b.block = first;
        let (mut done, mut any_shared) = (0, false);
        while let Some(&variable) = self.kernel.initialised.get(done) {
            done += 1;
            let (data, address) = (self.declarations.variables[variable], self.address_of(variable));
            let pointer = self.pointer(Pointer::to(data.ty, Memory::Space(data.space), data.align), &[address]);
            let initializer = data.initializer.expect("only variables with an initial value are listed");
            match (data.space, self.declarations.constant(initializer)?.1) {
                (Space::Local, Constant::Null) => {
                    let (start, step) = (self.local_index(), self.group_size());
                    self.clear(pointer, data.ty.size, start, step)?;
                    any_shared = true;
                }
                (Space::Local, _) => refuse!("the shared variable {} may only start as zero", data.name),
                _ => self.initialise(pointer, data.ty, initializer)?,
            }
        }
        if any_shared {
            self.barrier(false);
        }
        self.b.terminate(ir::Terminator::Return(&[]));
        Ok(())
    }

    /// A pointer that knows at least this alignment.
    pub(super) fn aligned(&self, object: Object<'a>, align: u32) -> Result<Object<'a>> {
        let pointer = object.ty.as_pointer()?;
        Ok(if align > pointer.align { self.pointer(Pointer { align, ..pointer }, object.parts) } else { object })
    }

    /// A pointer with what an instruction's memory operands say of it. Unless they say less, it is aligned for `ty`.
    pub(super) fn accessed(&self, object: Object<'a>, ty: &Type, operands: &mut Operands) -> Result<Object<'a>> {
        let mut pointer = object.ty.as_pointer()?;
        let flags = MemoryAccess::from_bits_retain(operands.optional().unwrap_or(0));
        let align = match self.declarations.api {
            _ if flags.contains(MemoryAccess::ALIGNED) => {
                align_after(ir::MOST_ALIGNMENT, operands.word()?.max(1).into())
            }
            Api::OpenCl => ty.align,
            Api::Vulkan => ty.width().map_or(ty.align.min(4), Width::bytes),
        };
        pointer.align = pointer.align.max(align);
        pointer.volatile |= flags.contains(MemoryAccess::VOLATILE);
        for _ in (flags & (MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE)).iter() {
            let scope = self.declarations.number(operands.word()?)?;
            pointer.volatile |=
                atomics::scope(Some(scope)) > ir::Scope::Group && pointer.memory != Memory::Space(Space::Local);
        }
        Ok(self.pointer(pointer, object.parts))
    }

    /// How a value of type `ty` lies behind a pointer. In Vulkan only the pointer knows that.
    fn layout(&self, object: Object<'a>, ty: &'a Type<'a>) -> Result<Leaves> {
        match object.ty.as_pointer()?.pointee {
            Pointee::Known(pointee) if self.declarations.api == Api::Vulkan => pointee.leaves(),
            _ => ty.leaves(),
        }
    }

    pub(super) fn load_instruction(&mut self, ty: &'a Type<'a>, mut operands: Operands) -> Result<Object<'a>> {
        let source = self.get(operands.word()?)?;
        if let Shape::Handle(_) = source.ty.shape {
            return Ok(source);
        }
        let source = self.accessed(source, ty, &mut operands)?;
        let parts = self.load(source, &self.layout(source, ty)?)?;
        Ok(self.object(ty, &parts))
    }

    pub(super) fn store_instruction(&mut self, mut operands: Operands) -> Result<()> {
        let [target, value] = operands.words()?;
        let is_table = self.tables.contains(&target) || self.declarations.tables.contains_key(&target);
        let target = self.get(target)?;
        if is_table && target.ty.as_pointer()?.memory == Memory::Space(Space::Constant) {
            return Ok(());
        }
        let ty = self.get(value)?.ty;
        let (parts, target) = (self.get_as(value, ty)?, self.accessed(target, ty, &mut operands)?);
        self.store(target, &self.layout(target, ty)?, parts)
    }

    pub(super) fn load(&mut self, source: Object<'a>, leaves: &[Leaf]) -> Result<Parts> {
        let pointer = source.ty.as_pointer()?;
        let mut parts = Parts::new();
        for run in runs(leaves) {
            let (offset, width) = (u64::from(run[0].offset), run[0].stored);
            let (align, widths) = (align_after(pointer.align, offset), &[width; LONGEST_RUN][..run.len()]);
            let address = self.address_at(source, offset)?;
            match (pointer.memory, self.known[address[0]]) {
                (Memory::Space(space), _) => {
                    let access = Access { space, align, volatile: pointer.volatile };
                    parts.extend_from_slice(self.b.inst(Kind::Load(access), &address, widths));
                }
                (Memory::Arguments, Some(start)) if start % u64::from(width.bytes()) == 0 && start < 1 << 16 => {
                    let offsets = (start as u32..).step_by(width.bytes() as usize).take(run.len());
                    parts.extend(offsets.map(|offset| self.b.value(Kind::Argument(offset), &[], width)));
                }
                (Memory::Arguments, _) => {
                    let terms = [self.b.input(Input::Arguments), self.resize(address[0], Width::B64, false)];
                    let address = self.op_permitting(Iadd, Permissions::NO_WRAP, &terms);
                    parts.extend_from_slice(self.b.inst(
                        Kind::Load(Access::new(Space::Constant, align)),
                        &[address],
                        widths,
                    ));
                }
                (Memory::BuiltIn(name), start) => {
                    for index in 0..run.len() as u64 {
                        let shift = width.bytes().ilog2();
                        let component = match start {
                            Some(start) => self.like(address[0], (start >> shift) + index),
                            None => {
                                let first = self.op_with(Lshr, address[0], shift.into());
                                self.op_with(Iadd, first, index)
                            }
                        };
                        parts.push(self.built_in_at(name, component, width)?);
                    }
                }
            }
        }
        for (part, _) in parts.iter_mut().zip(leaves).filter(|(_, leaf)| leaf.width != leaf.stored) {
            *part = self.op_with(Ine, *part, 0);
        }
        Ok(parts)
    }

    pub(super) fn store(&mut self, target: Object<'a>, leaves: &[Leaf], mut parts: &[Value]) -> Result<()> {
        let Pointer { align, volatile, .. } = target.ty.as_pointer()?;
        let space = writable(target)?;
        if !parts.iter().map(|&part| self.b.width(part)).eq(leaves.iter().map(|leaf| leaf.width)) {
            return Err(misfit());
        }
        self.declarations.expand(parts.len())?;
        for run in runs(leaves) {
            let (values, offset) = (parts.split_off(..run.len()).ok_or_else(misfit)?, run[0].offset.into());
            let mut operands = self.address_at(target, offset)?;
            operands.extend(values.iter().map(|&value| self.resize(value, run[0].stored, false)));
            self.b.inst(Kind::Store(Access { space, align: align_after(align, offset), volatile }), &operands, &[]);
        }
        Ok(())
    }

    fn address_at(&mut self, base: Object<'a>, offset: u64) -> Result<SmallVec<[Value; 5]>> {
        let mut walk = Walk::new(base, true)?;
        walk.skip(offset);
        Ok(self.address(walk))
    }

    pub(super) fn copy_instruction(&mut self, op: Op, mut operands: Operands) -> Result<()> {
        let [target, source] = exactly(&self.get_all(&operands.words::<2>()?)?)?;
        let (size, ty) = match op {
            Op::CopyMemorySized => (Some(self.get(operands.word()?)?.scalar()?), &Type::VOID),
            _ => (None, self.declarations.pointee(target.ty.as_pointer()?)?),
        };
        let mut shared = operands;
        let target = self.accessed(target, ty, &mut operands)?;
        let (own, is_shared) = (source.ty.as_pointer()?.align, operands.0.is_empty());
        let mut source = self.accessed(source, ty, if is_shared { &mut shared } else { &mut operands })?;
        // One alignment stands for both sides, but LLVM 22 writes the target's, whatever the source has.
        if is_shared && self.declarations.generator == Generator::LLVM {
            source = self.pointer(Pointer { align: own, ..source.ty.as_pointer()? }, source.parts);
        }
        match size {
            None if self.declarations.api == Api::Vulkan => {
                let parts = self.load(source, &self.layout(source, ty)?)?;
                self.store(target, &ty.leaves()?, &parts)
            }
            _ => {
                let size = size.unwrap_or_else(|| self.word(ty.size));
                self.copy(target, source, size)
            }
        }
    }

    /// Copies `size` bytes, in words where the alignment of either side allows.
    pub(super) fn copy(&mut self, target: Object<'a>, source: Object<'a>, size: Value) -> Result<()> {
        let align = target.ty.as_pointer()?.align.max(source.ty.as_pointer()?.align);
        let known = self.known[size];
        let piece = if known.is_some() { align.min(4) } else { 1 };
        let width = Width::from_bits(8 * piece).ok_or_else(misfit)?;
        let mut leaves = Leaves::new();
        let (pieces, rest) = known.map_or((u64::MAX, 0), |size| (size / u64::from(piece), size as u32 % piece));
        if pieces <= LONGEST_COPY {
            leaves = adjacent(width, pieces as usize);
        } else {
            let end = if known.is_some() { self.like(size, pieces) } else { size };
            let ([start, step], one) = ([0, 1].map(|number| self.like(size, number)), adjacent(width, 1));
            self.repeat([start, end, step], [], |t, index, []| {
                let index = t.resize(index, t.b.width(index).max(Width::B32), false);
                let (from, to) = (t.advance(source, index, piece)?, t.advance(target, index, piece)?);
                let value = t.load(from, &one)?;
                t.store(to, &one, &value).map(|()| [])
            })?;
        }
        let done = (pieces as u32).wrapping_mul(piece);
        let last = adjacent(Width::B8, rest as usize).into_iter();
        leaves.extend(last.map(|leaf| Leaf { offset: done.wrapping_add(leaf.offset), ..leaf }));
        let parts = self.load(source, &leaves)?;
        self.store(target, &leaves, &parts)
    }
}

pub(super) fn writable(target: Object) -> Result<Space> {
    match target.ty.as_pointer()?.memory {
        Memory::Space(space) if space != Space::Constant => Ok(space),
        _ => refuse!("it writes to memory that is read-only"),
    }
}
