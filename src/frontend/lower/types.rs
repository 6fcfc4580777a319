//! Types, their layout in memory, and the scalars that their values are split into.

use smallvec::SmallVec;
use spirv::BuiltIn;

use super::handles::Handle;
use super::limits;
use crate::base::error::refuse;
use crate::ir::{Api, Promises, Space, Width};
use crate::isa::{Fragment, Role};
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
    /// An array of handles or of pointers to buffers. Each kind of descriptor in it has an address and a count.
    Descriptors(&'a Type<'a>),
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

/// A value of one is the words that a lane holds of it.
#[derive(Clone, Copy)]
pub struct Cooperative<'a> {
    pub component: &'a Type<'a>,
    pub role: Role,
    pub fragment: Fragment,
}

impl<'a> Cooperative<'a> {
    /// A lane's items, as they lie in a variable.
    pub fn items(&self) -> Elements<'a> {
        Elements { ty: self.component, count: self.fragment.length(), stride: self.fragment.pitch / 8 }
    }

    /// Its rows and its columns.
    pub fn size(&self) -> [u32; 2] {
        let Fragment { lines, depth, .. } = self.fragment;
        if self.role == Role::A { [lines, depth] } else { [depth, lines] }
    }
}

/// The bytes from the ports of one control point to those of the next, where each port has four.
pub const POINT_STRIDE: u32 = 1 << 12;

/// What a pointer leads into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Space(Space),
    /// The kernel's arguments. The pointer is a 32-bit offset.
    Arguments,
    /// A work-item's built-in variable. The pointer is a 32-bit offset.
    BuiltIn(BuiltIn),
    /// A variable among the ports of a patch. The pointer is a 32-bit offset, as [`POINT_STRIDE`] describes it.
    Patch(crate::ir::PatchAccess),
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
    pub promises: Promises,
}

impl<'a> Pointer<'a> {
    pub fn to(ty: &'a Type<'a>, memory: Memory, align: u32) -> Self {
        Self { memory, pointee: Pointee::Known(ty), stride: None, align, volatile: false, promises: Promises::NONE }
    }

    /// What it points to, where its reader has looked that up.
    pub fn known_pointee(self) -> Result<&'a Type<'a>> {
        let Pointee::Known(ty) = self.pointee else { refuse!("it is not known what a pointer points to") };
        Ok(ty)
    }
}

#[derive(Clone, Copy)]
pub enum Pointee<'a> {
    /// SPIR-V's pointer type with this id says, once the module has declared it.
    Forward(u32),
    /// SPIR-V's type with this id, which may be one that is refused.
    Declared(u32),
    Known(&'a Type<'a>),
}

/// One scalar of a value, and where it lies in memory.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub offset: u32,
    pub width: Width,
    /// Its width in memory, which is greater for a boolean and for a pointer of 32 bits.
    pub stored: Width,
}

impl Leaf {
    pub fn new(offset: u32, width: Width) -> Self {
        Self { offset, width, stored: width }
    }
}

pub type Leaves = SmallVec<[Leaf; 4]>;

impl<'a> Type<'a> {
    pub const VOID: Type<'static> = Type { shape: Shape::Void, size: 0, align: 1, scalars: 0, depth: 0 };

    pub const BOOL: Type<'static> = Type::scalar(Shape::Bool, 1);

    pub const fn scalar(shape: Shape<'a>, size: u32) -> Self {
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
        if let Shape::Pointer(pointer) = self.shape { Ok(pointer) } else { refuse!("a pointer is needed") }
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
        limits::check_scalars(self.scalars)?;
        let mut leaves = Leaves::new();
        self.push_leaves(0, &mut leaves);
        Ok(leaves)
    }

    fn push_leaves(&self, offset: u32, leaves: &mut Leaves) {
        let leaf = |width| Leaf::new(offset, width);
        match self.shape {
            _ if self.scalars == 0 => {}
            Shape::Void | Shape::Event => {}
            Shape::Handle(handle) => leaves.extend(handle.widths().scan(offset, |next, width| {
                let offset = std::mem::replace(next, next.wrapping_add(width.bytes()));
                Some(Leaf::new(offset, width))
            })),
            Shape::Descriptors(_) => leaves.extend((0..self.scalars).map(|index| {
                Leaf::new(offset.wrapping_add(8 * index), if index % 2 == 0 { Width::B64 } else { Width::B32 })
            })),
            Shape::Pointer(Pointer { memory, .. }) if self.scalars == 1 => {
                leaves.push(Leaf { stored: Width::B64, ..leaf(memory.width()) })
            }
            Shape::Cooperative(_) | Shape::Pointer(_) => {
                leaves.extend((0..self.scalars).map(|word| Leaf::new(offset.wrapping_add(4 * word), Width::B32)))
            }
            Shape::Bool => {
                leaves.push(Leaf { stored: if self.size == 1 { Width::B8 } else { Width::B32 }, ..leaf(Width::B1) })
            }
            Shape::Int { width, .. } | Shape::Float(width) => leaves.push(leaf(width)),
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

    pub fn composite(shape: Shape<'a>, size: u64, align: u32, scalars: u32, inner_depth: u32) -> Result<Self> {
        if size > limits::TYPE_SIZE.into() {
            refuse!("a type of {size} bytes is over the limit of {}", limits::TYPE_SIZE);
        }
        limits::check_depth(inner_depth + 1)?;
        Ok(Self { shape, size: size as u32, align, scalars, depth: inner_depth + 1 })
    }

    pub fn sequence(shape: fn(Elements<'a>) -> Shape<'a>, elements: Elements<'a>) -> Result<Self> {
        let Elements { ty, count, stride } = elements;
        let to_last = u64::from(count.saturating_sub(1)) * u64::from(stride);
        let size = if count == 0 { 0 } else { to_last + u64::from(ty.size.max(stride)) };
        Self::composite(shape(elements), size, ty.align, ty.scalars.saturating_mul(count), ty.depth)
    }

    /// OpenCL pads three components to four. Vulkan, where it leaves the layout to us, gets them packed.
    pub fn vector(api: Api, ty: &'a Type<'a>, count: u32) -> Result<Self> {
        if ty.depth > 0 || ty.scalars != 1 || !(1..=16).contains(&count) {
            refuse!("a vector has at most 16 components, which are scalars");
        }
        let packed = Type::sequence(Shape::Vector, Elements { ty, count, stride: ty.size })?;
        let size = packed.size.next_power_of_two();
        Ok(if api == Api::OpenCl || size == packed.size { Type { size, align: size, ..packed } } else { packed })
    }
}
