//! Access chains, and the other instructions on pointers.

use super::*;

impl<'a> Translator<'_, 'a> {
    /// An instruction whose operands have been read. Those on pointers need the module's types, and the shared lowering has
    /// the others.
    pub fn apply(&mut self, op: Op, ty: &'a Type<'a>, operands: &[Object<'a>], marks: Marks) -> Result<Object<'a>> {
        let value = match (op, operands) {
            (Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain, _) => {
                return self.access_chain(op, ty, operands);
            }
            (Op::ImageTexelPointer, &[image, coordinates, _]) => return self.texel_pointer(image, coordinates),
            (Op::GroupAsyncCopy, &[scope, target, ref rest @ ..]) => {
                let operands = [&[scope, self.with_known_pointee(target)?], rest].concat();
                return self.lowering.apply(op, ty, &operands, marks).map(|parts| self.object(ty, &parts));
            }
            (Op::CopyObject, &[object]) => return Ok(object),
            (Op::Bitcast | Op::PtrCastToGeneric | Op::GenericCastToPtr, &[object])
                if matches!((object.ty.shape, ty.shape), (Shape::Pointer(_), Shape::Pointer(_))) =>
            {
                return self.cast(op, object, ty.as_pointer()?);
            }
            (Op::ConvertPtrToU | Op::ConvertUToPtr, &[object]) => self.resize(object.scalar()?, ty.width()?, false),
            (Op::PtrEqual | Op::PtrNotEqual, &[x, y]) => {
                let (compare, combine) = if op == Op::PtrEqual { (Ieq, And) } else { (Ine, Or) };
                let words = self.map_op(compare, &[x, y])?;
                self.fold(combine, &words)?
            }
            (Op::PtrDiff, &[x, y]) => {
                let stride = self.stride(x.ty.as_pointer()?)?;
                let (&x, &y) = x.parts.last().zip(y.parts.last()).ok_or_else(misfit)?;
                let elements = self.emit((Sdiv, (Isub, x, y), stride));
                self.resize(elements, ty.width()?, true)
            }
            (Op::SizeOf, &[object]) => self.lowering.word(self.declarations.pointee(object.ty.as_pointer()?)?.size),
            (Op::ArrayLength, &[block, member]) => {
                let length = self.array_length(block, self.number(member).ok_or_else(misfit)? as u32)?;
                self.resize(length, ty.width()?, false)
            }
            _ if ty.cooperative().is_some() => return self.element_wise(op, ty, operands, marks),
            _ => return self.lowering.apply(op, ty, operands, marks).map(|parts| self.object(ty, &parts)),
        };
        Ok(self.object(ty, &[value]))
    }

    /// Looks up what a pointer points to. Any other value stays as it is.
    pub(super) fn with_known_pointee(&self, object: Object<'a>) -> Result<Object<'a>> {
        let Shape::Pointer(pointer) = object.ty.shape else { return Ok(object) };
        let pointee = Pointee::Known(self.declarations.pointee(pointer)?);
        Ok(self.pointer(Pointer { pointee, ..pointer }, object.parts))
    }

    fn stride(&self, pointer: Pointer<'a>) -> Result<u32> {
        pointer.stride.map_or_else(|| Ok(self.declarations.pointee(pointer)?.size), Ok)
    }

    fn access_chain(&mut self, op: Op, ty: &'a Type<'a>, operands: &[Object<'a>]) -> Result<Object<'a>> {
        let (&(mut base), mut indices) = operands.split_first().ok_or_else(misfit)?;
        let has_element = matches!(op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain);
        if let Shape::Descriptors(element) = base.ty.shape
            && !has_element
            && let Some(index) = indices.split_off_first()
        {
            base = self.descriptor(element, base.parts, index.scalar()?);
        }
        if matches!(base.ty.shape, Shape::Handle(_) | Shape::Descriptors(_)) && indices.is_empty() {
            return Ok(base);
        }
        let is_vulkan = self.declarations.api == Api::Vulkan;
        let mut walk = Walk::new(base, is_vulkan && !has_element)?;
        if op == Op::PtrAccessChain || (op == Op::AccessChain && !is_vulkan) {
            walk.no_wrap = Permissions::empty();
        }
        let mut reached = self.declarations.pointee(walk.pointer)?;
        let declared = ty.as_pointer()?;
        if has_element {
            let element = indices.split_off_first().ok_or_else(misfit)?;
            let stride = self.stride(walk.pointer)?;
            if walk.pointer.memory == Memory::Space(Space::Buffer)
                && walk.pointer.stride.is_none()
                && matches!(reached.shape, Shape::Struct(_))
                && self.number(*element) != Some(0)
            {
                refuse!("stepping from one buffer of an array to another is not supported");
            }
            self.step(&mut walk, element.scalar()?, stride);
        }
        if let (true, &[offset]) = (has_element, indices)
            && self.counts_bytes(reached, offset, declared)
        {
            self.step(&mut walk, offset.scalar()?, 1);
            indices = &[];
        }
        for &index in indices {
            reached = match reached.elements() {
                Some(elements) => {
                    self.step(&mut walk, index.scalar()?, elements.stride);
                    elements.ty
                }
                None => {
                    let Some(index) = self.number(index) else { refuse!("a struct's member is named by a constant") };
                    let member = reached.member(index as u32)?;
                    walk.skip(member.offset.into());
                    walk.pointer.volatile |= member.volatile;
                    member.ty
                }
            };
        }
        // Only the path knows how a matrix lies. LLVM's back end, though, may name another type than the path ends at.
        walk.pointer.pointee = if is_vulkan { Pointee::Known(reached) } else { declared.pointee };
        walk.pointer.stride = declared.stride;
        Ok(self.arrive(walk))
    }

    /// In an initial value, LLVM 22 writes an offset in bytes as if it were an index. Only the result's type shows that:
    /// it points to bytes, and the index leads to none.
    fn counts_bytes(&self, container: &Type, index: Object, result: Pointer<'a>) -> bool {
        let is_byte = |ty: &Type| matches!(ty.shape, Shape::Int { width: Width::B8, .. });
        let member = || container.member(self.number(index)?.try_into().ok()?).ok().map(|member| member.ty);
        self.b.block == Block::ENTRY
            && self.declarations.pointee(result).is_ok_and(is_byte)
            && !container.elements().map(|elements| elements.ty).or_else(member).is_some_and(is_byte)
    }

    /// The third word of a buffer's descriptor is its size in bytes.
    fn array_length(&mut self, block: Object<'a>, member: u32) -> Result<Value> {
        let member = self.declarations.pointee(block.ty.as_pointer()?)?.member(member)?;
        let (&[_, _, size, _, _], Some(elements)) = (block.parts, member.ty.elements()) else { return Err(misfit()) };
        self.kernel.signature.exact_sizes = true;
        let bytes = if member.offset == 0 { size } else { self.emit((UsubSat, size, member.offset)) };
        Ok(self.emit((Udiv, bytes, elements.stride)))
    }
}
