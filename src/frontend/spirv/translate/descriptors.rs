//! What a Vulkan host binds: single descriptors, and arrays of them.

use super::super::variables::Resource;
use super::*;
use crate::frontend::lower::handles::Handle;
use crate::ir::Descriptor;

impl<'a> Translator<'_, 'a> {
    /// An image or a sampler, an array of descriptors, or a pointer to the start of a buffer or of the push constants.
    pub(super) fn resource(&mut self, resource: &Resource<'a>) -> Object<'a> {
        let mut parts = Parts::new();
        for &kind in resource.kinds {
            let first = self.b.function.blocks[Block::ENTRY].insts.len();
            let fields: SmallVec<[(u32, Width); 8]> = match kind {
                ArgumentKind::Array(..) => smallvec::smallvec![(0, Width::B64), (8, Width::B32)],
                _ => (0..kind.size().unwrap_or(0)).step_by(4).map(|offset| (offset, Width::B32)).collect(),
            };
            for (offset, width) in fields {
                parts.push(self.in_prologue(|t| t.b.value(Kind::Argument(offset), &[], width)));
            }
            self.reached.bind(resource, kind, first..self.lowering.b.function.blocks[Block::ENTRY].insts.len());
        }
        self.starting_at(resource.ty, parts)
    }

    /// A pointer has an offset after its descriptor.
    fn starting_at(&mut self, ty: &'a Type<'a>, mut parts: Parts) -> Object<'a> {
        if let Shape::Pointer(_) = ty.shape {
            parts.push(self.word(0));
        }
        self.object(ty, &parts)
    }

    /// Loads an element of an array of descriptors. An index past the end gives the null descriptor that follows it.
    /// That is so even if the element is never used, as optimisers move an access chain out of the test of its index.
    pub(super) fn descriptor(&mut self, element: &'a Type<'a>, array: &[Value], index: Value) -> Object<'a> {
        let index = match self.b.width(index) {
            Width::B64 => self.emit((OpName::Umin, index, u32::MAX)),
            _ => index,
        };
        let index = self.resize(index, Width::B32, false);
        let mut parts = Parts::new();
        for (descriptor, &[start, count]) in descriptors_of(element).into_iter().zip(array.as_chunks().0) {
            let factors = [self.emit((OpName::Umin, index, count)), self.word(descriptor.bytes())];
            let offset = self.op_permitting(OpName::Imul, Permissions::NO_WRAP, &factors);
            let offset = self.resize(offset, Width::B64, false);
            let address = self.op_permitting(OpName::Iadd, Permissions::NO_WRAP, &[start, offset]);
            parts.extend_from_slice(self.descriptor_at(address, descriptor.bytes() as usize / 4));
        }
        self.starting_at(element, parts)
    }

    /// The type of a parameter that is `Coherent` or `Volatile`.
    pub(super) fn volatile_type(&self, ty: &'a Type<'a>) -> &'a Type<'a> {
        let shape = match ty.shape {
            Shape::Handle(mut handle) => {
                handle.image.iter_mut().for_each(|image| image.volatile = true);
                Shape::Handle(handle)
            }
            Shape::Pointer(pointer) => Shape::Pointer(Pointer { volatile: true, ..pointer }),
            Shape::Descriptors(element) => Shape::Descriptors(self.volatile_type(element)),
            shape => shape,
        };
        self.b.arena.alloc(Type { shape, ..*ty })
    }
}

/// Those that make up an image, a sampler or both, or else a pointer to a buffer.
pub fn descriptors_of(element: &Type) -> SmallVec<[Descriptor; 2]> {
    let Shape::Handle(Handle { image, has_sampler, .. }) = element.shape else {
        return smallvec::smallvec![Descriptor::Buffer];
    };
    let is_texels = image.map(|image| image.dimension == ir::Dimension::Texels);
    let image = is_texels.map(|is_texels| if is_texels { Descriptor::Texels } else { Descriptor::Image });
    image.into_iter().chain(has_sampler.then_some(Descriptor::Sampler)).collect()
}
