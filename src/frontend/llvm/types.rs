//! LLVM's types: how they lie in memory, and the IR values that hold one.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use bumpalo::Bump;
use smallvec::SmallVec;
use strum::{EnumString, IntoStaticStr};

use super::layout::{Layout, pointer_bits};
use crate::Result;
use crate::base::collections::Map;
use crate::base::error::refuse;
use crate::frontend::lower::limits;
use crate::ir::Width;

/// Each shape is made once, so equal types have one address.
#[derive(Clone, Copy)]
pub struct Type<'a>(&'a TypeData<'a>);

pub struct TypeData<'a> {
    pub shape: Shape<'a>,
    /// The distance between two in an array.
    pub size: u64,
    pub align: u32,
    /// How many IR values make up one value. It saturates.
    pub parts: u32,
    /// Those of a scalar or a vector.
    pub bits: u32,
    /// For each member of a struct, its offset and the index of its first part.
    places: &'a [(u64, u32)],
    depth: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shape<'a> {
    /// Also the other types whose values hold nothing here: tokens, metadata and opaque structs.
    Void,
    Integer(u32),
    Float(Format),
    Pointer(u32),
    Vector(Type<'a>, u32),
    Array(Type<'a>, u64),
    /// With whether it is packed.
    Struct(&'a [Type<'a>], bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Format {
    Half,
    Bfloat,
    Float,
    Double,
    /// These three can only be moved.
    Fp128,
    PpcFp128,
    X86Fp80,
}

impl Format {
    pub fn bits(self) -> u32 {
        [16, 16, 32, 64, 128, 128, 80][self as usize]
    }
}

/// A part of an aggregate.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub ty: Type<'a>,
    pub offset: u64,
    /// The index of its first part among the aggregate's.
    pub first: usize,
}

/// One IR value of a scalar: its width, and how many of its low bits count. The others are junk.
pub type Limb = (Width, u32);

/// A scalar of up to 64 bits is one value, and a wider one is words, the lowest first.
pub fn limbs(bits: u32) -> impl Iterator<Item = Limb> + Clone {
    let width = Width::from_bits(bits).unwrap_or(if (33..64).contains(&bits) { Width::B64 } else { Width::B32 });
    (0..bits).step_by(width.bits() as usize).map(move |done| (width, width.bits().min(bits - done)))
}

impl<'a> Type<'a> {
    /// A vector's elements, and otherwise the type itself.
    pub fn scalar(self) -> Self {
        if let Shape::Vector(element, _) = self.shape { element } else { self }
    }

    /// 1 for anything but a vector.
    pub fn length(self) -> u32 {
        if let Shape::Vector(_, length) = self.shape { length } else { 1 }
    }

    /// Whether it is an integer, or a vector of them. The next two are alike.
    pub fn is_integer(self) -> bool {
        matches!(self.scalar().shape, Shape::Integer(_))
    }

    pub fn format(self) -> Option<Format> {
        if let Shape::Float(format) = self.scalar().shape { Some(format) } else { None }
    }

    pub fn space(self) -> Option<u32> {
        if let Shape::Pointer(space) = self.scalar().shape { Some(space) } else { None }
    }

    /// How many members an aggregate has, or elements a vector.
    pub fn count(self) -> Option<u64> {
        match self.shape {
            Shape::Vector(_, count) => Some(count.into()),
            Shape::Array(_, count) => Some(count),
            Shape::Struct(members, _) => Some(members.len() as u64),
            _ => None,
        }
    }

    pub fn member(self, index: u64) -> Result<Member<'a>> {
        let first = |ty: Type| (index as usize).saturating_mul(ty.parts as usize);
        let element = |ty, stride: u64| Member { ty, offset: index * stride, first: first(ty) };
        match self.shape {
            Shape::Vector(ty, count) if index < count.into() => Ok(element(ty, u64::from(ty.bits / 8))),
            Shape::Array(ty, count) if index < count => Ok(element(ty, ty.size)),
            Shape::Struct(members, _) if index < members.len() as u64 => {
                let (offset, first) = self.places[index as usize];
                Ok(Member { ty: members[index as usize], offset, first: first as usize })
            }
            _ => refuse!("`{self}` has no member {index}"),
        }
    }

    /// Those members that hold something.
    pub fn members(self) -> impl Iterator<Item = Member<'a>> {
        let count = self.count().filter(|_| self.parts > 0).unwrap_or(0);
        (0..count).filter_map(move |index| self.member(index).ok()).filter(|member| member.ty.parts > 0)
    }

    /// The parts of a value.
    pub fn limbs(self) -> Result<SmallVec<[Limb; 4]>> {
        limits::check_scalars(self.parts)?;
        let mut all = SmallVec::new();
        self.push_limbs(&mut all);
        Ok(all)
    }

    fn push_limbs(self, all: &mut SmallVec<[Limb; 4]>) {
        match self.count() {
            Some(_) => self.members().for_each(|member| member.ty.push_limbs(all)),
            None => all.extend(limbs(self.bits)),
        }
    }
}

impl<'a> Deref for Type<'a> {
    type Target = TypeData<'a>;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl PartialEq for Type<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Type<'_> {}

impl Hash for Type<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

/// A struct is shown without its members, which may be very many.
impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shape {
            Shape::Void => f.write_str("void"),
            Shape::Integer(bits) => write!(f, "i{bits}"),
            Shape::Float(format) => f.write_str(format.into()),
            Shape::Pointer(0) => f.write_str("ptr"),
            Shape::Pointer(space) => write!(f, "ptr addrspace({space})"),
            Shape::Vector(element, count) => write!(f, "<{count} x {element}>"),
            Shape::Array(element, count) => write!(f, "[{count} x {element}]"),
            Shape::Struct(..) => f.write_str("{ ... }"),
        }
    }
}

pub struct Types<'a> {
    arena: &'a Bump,
    layout: Layout,
    made: Map<Shape<'a>, Type<'a>>,
}

/// The bits of an integer or a vector: as many as the most scalars of a value hold.
const MOST_BITS: u64 = 32 * limits::SCALARS as u64;
/// No sum of two sizes below this overflows.
const MOST_SIZE: u64 = 1 << 62;

impl<'a> Types<'a> {
    pub fn new(arena: &'a Bump, layout: Layout) -> Self {
        Self { arena, layout, made: Map::default() }
    }

    pub fn get(&mut self, shape: Shape<'a>) -> Result<Type<'a>> {
        if let Some(&ty) = self.made.get(&shape) {
            return Ok(ty);
        }
        let data = self.lay_out(shape)?;
        limits::check_depth(data.depth)?;
        if data.size >= MOST_SIZE {
            refuse!("a type has 2^62 bytes or more");
        }
        let ty = Type(self.arena.alloc(data));
        self.made.insert(shape, ty);
        Ok(ty)
    }

    /// `element`, or as many of them as `model` has if that is a vector.
    pub fn shaped_like(&mut self, model: Type<'a>, element: Type<'a>) -> Result<Type<'a>> {
        if let Shape::Vector(_, count) = model.shape { self.get(Shape::Vector(element, count)) } else { Ok(element) }
    }

    fn lay_out(&self, shape: Shape<'a>) -> Result<TypeData<'a>> {
        let empty = TypeData { shape, size: 0, align: 1, parts: 0, bits: 0, places: &[], depth: 0 };
        let (bits, align) = match shape {
            Shape::Void => return Ok(empty),
            Shape::Integer(bits) => (bits.into(), self.layout.integer(bits)),
            Shape::Float(format) => (format.bits().into(), self.layout.other('f', format.bits(), format.bits().into())),
            Shape::Pointer(space) => {
                (pointer_bits(space).into(), self.layout.other('p', space, pointer_bits(space).into()))
            }
            Shape::Vector(element, _) if element.count().is_some() => refuse!("a vector's elements are scalars"),
            Shape::Vector(element, count) => {
                let bits = u64::from(element.bits) * u64::from(count);
                (bits, self.layout.other('v', bits as u32, bits))
            }
            Shape::Array(element, count) => {
                let size = element.size.saturating_mul(count);
                let parts = element.parts.saturating_mul(count.try_into().unwrap_or(u32::MAX));
                return Ok(TypeData { size, align: element.align, parts, depth: element.depth + 1, ..empty });
            }
            Shape::Struct(members, packed) => return Ok(self.structure(empty, members, packed)),
        };
        if !(1..=MOST_BITS).contains(&bits) {
            refuse!("an integer or a vector has {bits} bits, and may have 1 to the limit of {MOST_BITS}");
        }
        let parts = match shape {
            Shape::Vector(element, count) => element.parts * count,
            _ => limbs(bits as u32).count() as u32,
        };
        Ok(TypeData { size: bits.div_ceil(8).next_multiple_of(align.into()), align, parts, bits: bits as u32, ..empty })
    }

    fn structure(&self, mut data: TypeData<'a>, members: &[Type<'a>], packed: bool) -> TypeData<'a> {
        data.places = self.arena.alloc_slice_fill_iter(members.iter().map(|member| {
            let align = if packed { 1 } else { member.align };
            let place = (data.size.next_multiple_of(align.into()), data.parts);
            data.size = (place.0 + member.size).min(MOST_SIZE);
            data.align = data.align.max(align);
            data.parts = data.parts.saturating_add(member.parts);
            data.depth = data.depth.max(member.depth + 1);
            place
        }));
        data.align = data.align.max(if packed { 1 } else { self.layout.other('a', 0, 0) });
        data.size = data.size.next_multiple_of(data.align.into());
        data
    }
}
