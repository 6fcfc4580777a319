//! Reads the declarations of types.

use spirv::{AccessQualifier, Decoration, Dim, ImageFormat, Op, StorageClass};

use super::binary::{Id, Operands};
use super::declarations::{Declarations, Definition};
use super::translate::descriptors_of;
use crate::Result;
use crate::base::error::refuse;
use crate::frontend::lower::handles::{Handle, Image};
use crate::frontend::lower::types::{Elements, Member, Memory, Pointee, Pointer, Shape, Type};
use crate::ir::{Api, ArgumentKind, Dimension, Space, Width};

pub const NESTED_ARRAYS: &str = "an array of descriptors has one dimension in Vulkan, and more are not supported";

pub fn array_of_descriptors<'a>(element: &'a Type<'a>) -> Type<'a> {
    let scalars = 2 * descriptors_of(element).len() as u32;
    Type { shape: Shape::Descriptors(element), size: 8 * scalars, align: 8, scalars, depth: 0 }
}

impl<'a> Declarations<'a> {
    pub fn declare_type(&mut self, op: Op, id: Id, mut operands: Operands<'a>) -> Result<Type<'a>> {
        Ok(match op {
            Op::TypeVoid => Type::VOID,
            Op::TypeBool => Type::scalar(Shape::Bool, if self.api == Api::OpenCl { 1 } else { 4 }),
            Op::TypeInt => {
                let [bits, signed] = operands.words()?;
                let Some(width) = Width::from_bits(bits).filter(|&width| width != Width::B1) else {
                    refuse!("integers of {bits} bits are not supported")
                };
                Type::scalar(Shape::Int { width, signed: signed != 0 }, width.bytes())
            }
            Op::TypeFloat => match (Width::from_bits(operands.word()?), operands.optional()) {
                (Some(width), None) if width >= Width::B16 => {
                    self.float_widths.extend((!self.float_widths.contains(&width)).then_some(width));
                    Type::scalar(Shape::Float(width), width.bytes())
                }
                _ => refuse!("only IEEE floats of 16, 32 and 64 bits are supported"),
            },
            Op::TypeVector => Type::vector(self.api, self.ty(operands.word()?)?, operands.word()?)?,
            Op::TypeMatrix => {
                let ty = self.ty(operands.word()?)?;
                let count = operands.word()?;
                if !matches!(ty.shape, Shape::Vector(_)) || !(2..=4).contains(&count) || ty.scalars > 4 {
                    refuse!("a matrix has 2 to 4 columns, which are vectors of at most 4 components");
                }
                Type::sequence(Shape::Matrix, Elements { ty, count, stride: ty.size })?
            }
            Op::TypeArray | Op::TypeRuntimeArray => {
                self.inner_types.insert(id, operands.0);
                let element = operands.word()?;
                let ty = self.ty(element)?;
                match ty.shape {
                    Shape::Handle(_) if self.api == Api::Vulkan => return Ok(array_of_descriptors(ty)),
                    Shape::Descriptors(_) => refuse!("{NESTED_ARRAYS}"),
                    _ => {}
                }
                let count = if op == Op::TypeArray { self.number(operands.word()?)? } else { 0 };
                let stride = self.decorations.of(id).number(Decoration::ArrayStride).unwrap_or(ty.size);
                let elements = Elements { ty, count: count.try_into().unwrap_or(u32::MAX), stride };
                let decorated = self.decorations.of(element);
                self.arrays_of_blocks.extend(decorated.has(Decoration::Block).then_some(id));
                match Type::sequence(Shape::Array, elements) {
                    // Buffers do not lie side by side, so an array of them cannot be too large.
                    Err(_) if decorated.has(Decoration::Block) || decorated.has(Decoration::BufferBlock) => {
                        Type::sequence(Shape::Array, Elements { count: 0, ..elements })?
                    }
                    array => array?,
                }
            }
            Op::TypeStruct => {
                self.inner_types.insert(id, operands.0);
                self.structure(id, operands.0)?
            }
            Op::TypeForwardPointer | Op::TypePointer => {
                let class = operands.enumerant(StorageClass::from_u32)?;
                if class == StorageClass::Image {
                    return Ok(Type::VOID);
                }
                if class == StorageClass::UniformConstant && self.api == Api::Vulkan {
                    let pointee = *self.ty(operands.word()?)?;
                    if !matches!(pointee.shape, Shape::Handle(_) | Shape::Descriptors(_)) {
                        refuse!("the storage class UniformConstant is supported only for images and samplers");
                    }
                    return Ok(pointee);
                }
                let pointee =
                    if op == Op::TypePointer { Pointee::Declared(operands.word()?) } else { Pointee::Forward(id) };
                let stride = self.decorations.of(id).number(Decoration::ArrayStride);
                let memory = self.memory(class)?;
                let decorations = &self.decorations;
                // A pointer that has only its declared type, as it was chosen or passed, may lead to any variable.
                let volatile = match memory {
                    Memory::Space(Space::Buffer) => decorations.any_volatile || decorations.any_coherent,
                    Memory::Space(Space::Local) => decorations.any_volatile && self.api == Api::Vulkan,
                    _ => false,
                };
                Type::pointer(Pointer { pointee, stride, volatile, ..Pointer::to(&Type::VOID, memory, 1) })
            }
            Op::TypeEvent => Type { shape: Shape::Event, size: 8, align: 8, scalars: 0, depth: 0 },
            Op::TypeDeviceEvent | Op::TypeReserveId => Type::int(Width::B64),
            Op::TypePipe | Op::TypeQueue => {
                let kind = if op == Op::TypePipe { ArgumentKind::Pipe } else { ArgumentKind::Queue };
                self.opaque_arguments.insert(id, kind);
                Type::int(Width::B64)
            }
            Op::TypeCooperativeMatrixKHR => self.cooperative(operands)?,
            Op::TypeOpaque => Type::VOID,
            Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage => self.handle(op, operands)?.ty(),
            _ => return Err(super::unsupported(op)),
        })
    }

    fn structure(&self, id: Id, member_types: &[Id]) -> Result<Type<'a>> {
        let packed = self.decorations.of(id).has(Decoration::CPacked);
        let mut end = 0u64;
        let mut align = 1;
        let mut scalars = 0u32;
        let mut depth = 0;
        let mut members = Vec::with_capacity(member_types.len());
        for (&member, index) in member_types.iter().zip(0..) {
            let decorated = self.decorations.of_member(id, index);
            let mut ty = self.ty(member)?;
            if let Some(stride) = decorated.number(Decoration::MatrixStride) {
                ty = self.with_matrix_layout(ty, stride, decorated.has(Decoration::RowMajor))?;
            }
            let member_align = if packed { 1 } else { ty.align };
            let stated = decorated.number(Decoration::Offset);
            let offset = stated.map_or(end.next_multiple_of(member_align.into()), u64::from);
            let volatile = decorated.is_volatile();
            let read_only = decorated.has(Decoration::NonWritable);
            members.push(Member { ty, offset: offset as u32, first: scalars, volatile, read_only });
            end = end.max(offset + u64::from(ty.size));
            // A stated layout has no padding at its end.
            align = align.max(if stated.is_some() { member_align.min(4) } else { member_align });
            scalars = scalars.saturating_add(ty.scalars);
            depth = depth.max(ty.depth);
        }
        let shape = Shape::Struct(self.arena.alloc_slice_copy(&members));
        Type::composite(shape, end.next_multiple_of(align.into()), align, scalars, depth)
    }

    /// A struct says how its matrices lie, so the member gets a type of its own. A column of a row-major matrix is a
    /// vector with gaps.
    fn with_matrix_layout(&self, ty: &'a Type<'a>, stride: u32, row_major: bool) -> Result<&'a Type<'a>> {
        let laid_out = match ty.shape {
            Shape::Array(elements) => {
                let ty = self.with_matrix_layout(elements.ty, stride, row_major)?;
                Type::sequence(Shape::Array, Elements { ty, ..elements })?
            }
            Shape::Matrix(columns @ Elements { ty: &Type { shape: Shape::Vector(rows), .. }, .. }) if row_major => {
                let column = Type::sequence(Shape::Vector, Elements { stride, ..rows })?;
                let shape = Shape::Matrix(Elements { ty: self.arena.alloc(column), stride: rows.stride, ..columns });
                Type { shape, size: column.size, align: column.align, ..*ty }
            }
            Shape::Matrix(columns) => Type::sequence(Shape::Matrix, Elements { stride, ..columns })?,
            _ => *ty,
        };
        Ok(self.arena.alloc(laid_out))
    }

    fn memory(&self, class: StorageClass) -> Result<Memory> {
        Ok(Memory::Space(match class {
            StorageClass::Function | StorageClass::Private | StorageClass::Input | StorageClass::Output => {
                Space::Private
            }
            StorageClass::Workgroup => Space::Local,
            StorageClass::CrossWorkgroup | StorageClass::PhysicalStorageBuffer => Space::Global,
            StorageClass::UniformConstant => Space::Constant,
            StorageClass::Generic => Space::Generic,
            StorageClass::Uniform | StorageClass::StorageBuffer => Space::Buffer,
            StorageClass::PushConstant => return Ok(Memory::Arguments),
            _ => refuse!("the storage class {class:?} is not supported"),
        }))
    }

    pub fn ty(&self, id: Id) -> Result<&'a Type<'a>> {
        match self.definition(id)? {
            Definition::Type(ty) => Ok(ty),
            _ => refuse!("%{id} is not a type"),
        }
    }

    pub fn pointee(&self, pointer: Pointer<'a>) -> Result<&'a Type<'a>> {
        match pointer.pointee {
            Pointee::Known(ty) => Ok(ty),
            Pointee::Declared(id) => self.ty(id),
            Pointee::Forward(id) => match self.ty(id)?.as_pointer()?.pointee {
                Pointee::Declared(id) => self.ty(id),
                _ => refuse!("the pointer type %{id} is announced and never declared"),
            },
        }
    }

    fn handle(&self, op: Op, mut operands: Operands) -> Result<Handle> {
        if op == Op::TypeSampler {
            return Ok(Handle { has_sampler: true, ..Handle::default() });
        }
        let inner = self.ty(operands.word()?)?;
        if op == Op::TypeSampledImage {
            let Shape::Handle(Handle { image: Some(image), .. }) = inner.shape else { refuse!("an image is needed") };
            let has_sampler = image.indirect || image.dimension != Dimension::Texels;
            return Ok(Handle { image: Some(image), has_sampler, coordinates: 0 });
        }
        let dim = operands.enumerant(Dim::from_u32)?;
        let [_depth, arrayed, multisampled, sampled] = operands.words()?;
        let dimension = match (dim, arrayed != 0) {
            _ if multisampled != 0 => refuse!("multisampled images are not supported"),
            _ if inner.size > 4 => refuse!("images with 64-bit texels are not supported"),
            (Dim::Dim1D, false) => Dimension::D1,
            (Dim::Dim1D, true) => Dimension::D1Array,
            (Dim::Dim2D | Dim::DimRect, false) => Dimension::D2,
            (Dim::Dim2D, true) => Dimension::D2Array,
            (Dim::Dim3D, false) => Dimension::D3,
            (Dim::DimBuffer, false) => Dimension::Texels,
            (Dim::DimCube, _) => Dimension::Cube,
            _ => refuse!("images of the dimension {dim:?} are not supported"),
        };
        let channels = channels(operands.enumerant(ImageFormat::from_u32)?);
        let read_only = sampled == 1 || operands.optional() == Some(AccessQualifier::ReadOnly as u32);
        let indirect = self.api == Api::OpenCl;
        let image = Image {
            dimension,
            is_layered: arrayed != 0,
            channels,
            indirect,
            read_only,
            volatile: false,
            float: !indirect && inner.is_float(),
        };
        Ok(Handle { image: Some(image), ..Handle::default() })
    }
}

fn channels(format: ImageFormat) -> u8 {
    use ImageFormat::*;
    match format {
        R32f | R16f | R16 | R8 | R16Snorm | R8Snorm | R32i | R16i | R8i | R32ui | R16ui | R8ui => 1,
        Rg32f | Rg16f | Rg16 | Rg8 | Rg16Snorm | Rg8Snorm | Rg32i | Rg16i | Rg8i | Rg32ui | Rg16ui | Rg8ui => 2,
        R11fG11fB10f => 3,
        _ => 4,
    }
}
