//! Types, their layout in memory, and the scalars that their values are split into.

use smallvec::SmallVec;
use spirv::{BuiltIn, Decoration, Op, StorageClass};

use super::binary::{Id, Operands};
use super::cooperative::Cooperative;
use super::declarations::{Declarations, Definition};
use super::handles::Handle;
use super::limits;
use crate::error::refuse;
use crate::ir::{Api, Space, Width};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Type<'a> {
    pub shape: Shape<'a>,
    pub size: u32,
    pub align: u32,
    /// How many IR values make up one value. It saturates.
    pub scalars: u32,
    pub depth: u32,
}

#[derive(Clone, Copy)]
pub enum Shape<'a> {
    Void,
    Bool,
    Int {
        width: Width,
        signed: bool,
    },
    Float(Width),
    Vector(Elements<'a>),
    /// Its elements are its columns.
    Matrix(Elements<'a>),
    /// A run-time array has no elements.
    Array(Elements<'a>),
    Struct(&'a [Member<'a>]),
    Pointer(Pointer<'a>),
    /// Copies finish when they are issued, so an event holds nothing.
    Event,
    Handle(Handle),
    Cooperative(&'a Cooperative<'a>),
}

#[derive(Clone, Copy)]
pub struct Elements<'a> {
    pub ty: &'a Type<'a>,
    pub count: u32,
    pub stride: u32,
}

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub ty: &'a Type<'a>,
    pub offset: u32,
    /// The index of its first scalar among the struct's.
    pub first: u32,
    pub volatile: bool,
    pub read_only: bool,
}

/// What a pointer leads into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Space(Space),
    /// The kernel's arguments. The pointer is a 32-bit offset.
    Arguments,
    /// A work-item's built-in variable. The pointer is a 32-bit offset.
    BuiltIn(BuiltIn),
}

impl Memory {
    pub fn width(self) -> Width {
        match self {
            Memory::Space(space) => space.pointer(),
            _ => Width::B32,
        }
    }

    pub fn scalars(self) -> u32 {
        match self {
            Memory::Space(space) => space.address_operands() as u32,
            _ => 1,
        }
    }

    pub fn null(self) -> u64 {
        if matches!(self, Memory::Space(Space::Local | Space::Private)) { Width::B32.mask() } else { 0 }
    }
}

/// A pointer type. Each pointer value has one of its own, which knows more than the module's declaration.
#[derive(Clone, Copy)]
pub struct Pointer<'a> {
    pub memory: Memory,
    pub pointee: Pointee<'a>,
    /// The distance between the elements that `OpPtrAccessChain` steps over, where the module states it.
    pub stride: Option<u32>,
    /// A power of two that is known to divide the address.
    pub align: u32,
    pub volatile: bool,
}

impl<'a> Pointer<'a> {
    pub fn to(ty: &'a Type<'a>, memory: Memory, align: u32) -> Self {
        Self { memory, pointee: Pointee::Known(ty), stride: None, align, volatile: false }
    }
}

#[derive(Clone, Copy)]
pub enum Pointee<'a> {
    /// The pointer type with this id says, once the module has declared it.
    Forward(Id),
    /// The type with this id, which may be one that is refused.
    Declared(Id),
    Known(&'a Type<'a>),
}

/// One scalar of a value, and where it lies in memory.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub offset: u32,
    pub width: Width,
    /// Its width in memory, which differs for a boolean.
    pub stored: Width,
    /// Its bits in the type's null value.
    pub null: u64,
}

pub type Leaves = SmallVec<[Leaf; 4]>;

impl<'a> Type<'a> {
    pub const VOID: Type<'static> = Type { shape: Shape::Void, size: 0, align: 1, scalars: 0, depth: 0 };

    pub const BOOL: Type<'static> = Type::scalar(Shape::Bool, 1);

    const fn scalar(shape: Shape<'a>, size: u32) -> Self {
        Self { shape, size, align: size, scalars: 1, depth: 0 }
    }

    pub const fn int(width: Width) -> Self {
        Self::scalar(Shape::Int { width, signed: false }, width.bytes())
    }

    /// A pointer takes eight bytes even where it has 32 bits, as the producer laid out structs that way.
    pub fn pointer(pointer: Pointer<'a>) -> Self {
        let scalars = pointer.memory.scalars();
        Self { shape: Shape::Pointer(pointer), size: (4 * scalars).next_multiple_of(8), align: 8, scalars, depth: 0 }
    }

    pub fn elements(&self) -> Option<Elements<'a>> {
        match self.shape {
            Shape::Vector(elements) | Shape::Matrix(elements) | Shape::Array(elements) => Some(elements),
            Shape::Cooperative(matrix) => Some(matrix.items()),
            _ => None,
        }
    }

    pub fn cooperative(&self) -> Option<&'a Cooperative<'a>> {
        if let Shape::Cooperative(matrix) = self.shape { Some(matrix) } else { None }
    }

    /// The type of a vector's or a matrix's scalars, and otherwise the type itself.
    pub fn component(&self) -> &Type<'a> {
        match self.shape {
            Shape::Vector(elements) | Shape::Matrix(elements) => elements.ty.component(),
            _ => self,
        }
    }

    pub fn is_float(&self) -> bool {
        matches!(self.component().shape, Shape::Float(_))
    }

    /// The width of a scalar, or of a vector's or a matrix's scalars.
    pub fn width(&self) -> Result<Width> {
        match self.component().shape {
            Shape::Bool => Ok(Width::B1),
            Shape::Int { width, .. } | Shape::Float(width) => Ok(width),
            Shape::Pointer(pointer) => Ok(pointer.memory.width()),
            _ => refuse!("a scalar or a vector is needed"),
        }
    }

    pub fn as_pointer(&self) -> Result<Pointer<'a>> {
        match self.shape {
            Shape::Pointer(pointer) => Ok(pointer),
            _ => refuse!("a pointer is needed"),
        }
    }

    /// The member or element at `index`.
    pub fn member(&self, index: u32) -> Result<Member<'a>> {
        let member = match (self.shape, self.elements()) {
            (Shape::Struct(members), _) => members.get(index as usize).copied(),
            (_, Some(Elements { ty, count, stride })) if index < count => {
                let first = index.saturating_mul(ty.scalars);
                Some(Member { ty, offset: index.wrapping_mul(stride), first, volatile: false, read_only: false })
            }
            _ => None,
        };
        member.ok_or_else(|| Error::new(format!("the type has no member {index}")))
    }

    pub fn leaves(&self) -> Result<Leaves> {
        if self.scalars > limits::SCALARS {
            refuse!("a value has more scalars than the limit of {}", limits::SCALARS);
        }
        let mut leaves = Leaves::new();
        self.push_leaves(0, &mut leaves);
        Ok(leaves)
    }

    fn push_leaves(&self, offset: u32, leaves: &mut Leaves) {
        let leaf = |width| Leaf { offset, width, stored: width, null: 0 };
        match self.shape {
            _ if self.scalars == 0 => {}
            Shape::Void | Shape::Event => {}
            Shape::Handle(handle) => leaves.extend(handle.widths().scan(offset, |next, width| {
                let offset = std::mem::replace(next, next.wrapping_add(width.bytes()));
                Some(Leaf { offset, ..leaf(width) })
            })),
            Shape::Cooperative(_) => leaves.extend(
                (0..self.scalars).map(|word| Leaf { offset: offset.wrapping_add(4 * word), ..leaf(Width::B32) }),
            ),
            Shape::Bool => {
                leaves.push(Leaf { stored: if self.size == 1 { Width::B8 } else { Width::B32 }, ..leaf(Width::B1) })
            }
            Shape::Int { width, .. } | Shape::Float(width) => leaves.push(leaf(width)),
            Shape::Pointer(Pointer { memory, .. }) => leaves.extend((0..self.scalars).map(|word| Leaf {
                offset: offset.wrapping_add(4 * word),
                null: memory.null(),
                ..leaf(memory.width())
            })),
            Shape::Vector(Elements { ty, count, stride })
            | Shape::Matrix(Elements { ty, count, stride })
            | Shape::Array(Elements { ty, count, stride }) => {
                (0..count).for_each(|index| ty.push_leaves(offset.wrapping_add(index.wrapping_mul(stride)), leaves))
            }
            Shape::Struct(members) => {
                members.iter().for_each(|member| member.ty.push_leaves(offset.wrapping_add(member.offset), leaves))
            }
        }
    }

    fn composite(shape: Shape<'a>, size: u64, align: u32, scalars: u32, inner_depth: u32) -> Result<Self> {
        if size > limits::TYPE_SIZE.into() {
            refuse!("a type of {size} bytes is over the limit of {}", limits::TYPE_SIZE);
        }
        if inner_depth >= limits::NESTING {
            refuse!("types are nested more deeply than the limit of {}", limits::NESTING);
        }
        Ok(Self { shape, size: size as u32, align, scalars, depth: inner_depth + 1 })
    }

    fn sequence(shape: fn(Elements<'a>) -> Shape<'a>, elements: Elements<'a>) -> Result<Self> {
        let Elements { ty, count, stride } = elements;
        let to_last = u64::from(count.saturating_sub(1)) * u64::from(stride);
        let size = if count == 0 { 0 } else { to_last + u64::from(ty.size.max(stride)) };
        Self::composite(shape(elements), size, ty.align, ty.scalars.saturating_mul(count), ty.depth)
    }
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
                (Some(width), None) if width >= Width::B16 => Type::scalar(Shape::Float(width), width.bytes()),
                _ => refuse!("only IEEE floats of 16, 32 and 64 bits are supported"),
            },
            Op::TypeVector => self.vector(self.ty(operands.word()?)?, operands.word()?)?,
            Op::TypeMatrix => {
                let (ty, count) = (self.ty(operands.word()?)?, operands.word()?);
                if !matches!(ty.shape, Shape::Vector(_)) || !(2..=4).contains(&count) || ty.scalars > 4 {
                    refuse!("a matrix has 2 to 4 columns, which are vectors of at most 4 components");
                }
                Type::sequence(Shape::Matrix, Elements { ty, count, stride: ty.size })?
            }
            Op::TypeArray | Op::TypeRuntimeArray => {
                let ty = self.ty(operands.word()?)?;
                let count = if op == Op::TypeArray { self.number(operands.word()?)? } else { 0 };
                let stride = self.decorations.of(id).number(Decoration::ArrayStride).unwrap_or(ty.size);
                Type::sequence(Shape::Array, Elements { ty, count: count.try_into().unwrap_or(u32::MAX), stride })?
            }
            Op::TypeStruct => self.structure(id, operands.0)?,
            Op::TypeForwardPointer | Op::TypePointer => {
                let class = operands.enumerant(StorageClass::from_u32)?;
                if class == StorageClass::Image {
                    return Ok(Type::VOID);
                }
                if class == StorageClass::UniformConstant && self.api == Api::Vulkan {
                    let pointee = *self.ty(operands.word()?)?;
                    let Shape::Handle(_) = pointee.shape else { refuse!("arrays of descriptors are not supported") };
                    return Ok(pointee);
                }
                let pointee =
                    if op == Op::TypePointer { Pointee::Declared(operands.word()?) } else { Pointee::Forward(id) };
                let stride = self.decorations.of(id).number(Decoration::ArrayStride);
                Type::pointer(Pointer { memory: self.memory(class)?, pointee, stride, align: 1, volatile: false })
            }
            Op::TypeEvent => Type { shape: Shape::Event, size: 8, align: 8, scalars: 0, depth: 0 },
            Op::TypeCooperativeMatrixKHR => self.cooperative(operands)?,
            Op::TypeOpaque => Type::VOID,
            Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage => self.handle(op, operands)?.ty(),
            _ => return Err(super::unsupported(op)),
        })
    }

    /// OpenCL pads three components to four. Vulkan, where it leaves the layout to us, gets them packed.
    pub fn vector(&self, ty: &'a Type<'a>, count: u32) -> Result<Type<'a>> {
        if ty.depth > 0 || ty.scalars != 1 || !(1..=16).contains(&count) {
            refuse!("a vector has at most 16 components, which are scalars");
        }
        let packed = Type::sequence(Shape::Vector, Elements { ty, count, stride: ty.size })?;
        let size = packed.size.next_power_of_two();
        Ok(if self.api == Api::OpenCl || size == packed.size { Type { size, align: size, ..packed } } else { packed })
    }

    fn structure(&self, id: Id, member_types: &[Id]) -> Result<Type<'a>> {
        let packed = self.decorations.of(id).has(Decoration::CPacked);
        let (mut end, mut align, mut scalars, mut depth) = (0u64, 1, 0u32, 0);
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
            let (volatile, read_only) = (decorated.is_volatile(), decorated.has(Decoration::NonWritable));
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
            StorageClass::Function | StorageClass::Private | StorageClass::Input => Space::Private,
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
}
