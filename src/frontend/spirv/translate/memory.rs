//! Variables, and the instructions that load, store and copy.

use spirv::MemoryAccess;

use super::super::binary::Generator;
use super::super::constants::Constant;
use super::*;
use crate::frontend::lower::atomics;
use crate::frontend::lower::copies::LONGEST_COPY;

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
        let unchanged = tables::unchanged(body, arrays.iter().map(|(&id, array)| (id, array.1)).collect());
        let mut held = Vec::from_iter(unchanged.into_iter().filter_map(|(id, constant)| Some((id, constant?))));
        held.sort_unstable();
        for (id, constant) in held {
            if self.declarations.is_table(arrays[&id].0, constant) {
                let (ty, address) = self.declarations.table(self.declarations.name(id), arrays[&id].0, constant);
                let address = self.materialise(Width::B64, address);
                self.define(id, self.object(ty, &[address]))?;
                self.ids.tables.insert(id);
            }
        }
        Ok(())
    }

    pub(super) fn variable(&mut self, ty: &'a Type<'a>, id: Id, mut operands: Operands) -> Result<Object<'a>> {
        if self.ids.tables.contains(&id) {
            return self.ids.objects.remove(&id).ok_or_else(misfit);
        }
        let _class = operands.word()?;
        let initializer = operands.optional();
        let pointee = self.declarations.pointee(ty.as_pointer()?)?;
        let variable = self.lowering.slot(pointee, self.declarations.decorations.of(id).alignment());
        if let Some(initializer) = initializer {
            self.initialise(variable, pointee, initializer)?;
        }
        Ok(variable)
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

    /// The body of a function that gives the kernel's local and private variables their initial values.
    pub fn initialise_variables(&mut self) -> Result<()> {
        self.start_body();
        let mut done = 0;
        let mut any_shared = false;
        while let Some(&variable) = self.reached.initialised.get(done) {
            done += 1;
            let data = self.declarations.variables[variable];
            let address = self.address_of(variable);
            let pointer = self.pointer(Pointer::to(data.ty, Memory::Space(data.space), data.align), &[address]);
            let initializer = data.initializer.expect("only variables with an initial value are listed");
            match (data.space, self.declarations.constant(initializer)?.1) {
                (Space::Local, Constant::Null) => {
                    let start = self.local_index();
                    let step = self.group_size();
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
        pointer.promises.non_temporal = flags.contains(MemoryAccess::NONTEMPORAL);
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
        if let Shape::Handle(_) | Shape::Descriptors(_) = source.ty.shape {
            return Ok(source);
        }
        let source = self.accessed(source, ty, &mut operands)?;
        let leaves = self.layout(source, ty)?;
        let parts = self.load(source, &leaves)?;
        Ok(self.object(ty, &parts))
    }

    pub(super) fn store_instruction(&mut self, mut operands: Operands) -> Result<()> {
        let [target, value] = operands.words()?;
        let is_table = self.ids.tables.contains(&target) || self.declarations.tables.contains_key(&target);
        let target = self.get(target)?;
        if is_table && target.ty.as_pointer()?.memory == Memory::Space(Space::Constant) {
            return Ok(());
        }
        let ty = self.get(value)?.ty;
        let parts = self.get_as(value, ty)?;
        let target = self.accessed(target, ty, &mut operands)?;
        let leaves = self.layout(target, ty)?;
        self.store(target, &leaves, parts)
    }

    pub(super) fn copy_instruction(&mut self, op: Op, mut operands: Operands) -> Result<()> {
        let [target, source] = exactly(&self.get_all(&operands.words::<2>()?)?)?;
        let (size, ty) = match op {
            Op::CopyMemorySized => (Some(self.get(operands.word()?)?.scalar()?), &Type::VOID),
            _ => (None, self.declarations.pointee(target.ty.as_pointer()?)?),
        };
        let mut shared = operands;
        let target = self.accessed(target, ty, &mut operands)?;
        let own = source.ty.as_pointer()?.align;
        let is_shared = operands.0.is_empty();
        let mut source = self.accessed(source, ty, if is_shared { &mut shared } else { &mut operands })?;
        // One alignment stands for both sides, but LLVM 22 writes the target's, whatever the source has.
        if is_shared && self.declarations.generator == Generator::LLVM {
            source = self.pointer(Pointer { align: own, ..source.ty.as_pointer()? }, source.parts);
        }
        match size {
            None if self.declarations.api == Api::Vulkan => {
                let leaves = self.layout(source, ty)?;
                let parts = self.load(source, &leaves)?;
                self.store(target, &ty.leaves()?, &parts)
            }
            _ => {
                let size = size.unwrap_or_else(|| self.word(ty.size));
                self.copy(target, source, size, None)
            }
        }
    }
}
