//! Where in memory a load or a store goes, in a form that tells neighbours from strangers.

use crate::ir::{Space, Value};
use crate::optimiser::body::{Body, Effect};

/// What the addresses of neighbours have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Base {
    space: Space,
    descriptor: Option<[Value; 4]>,
    /// `None` for a constant address.
    pointer: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MemoryLocation {
    pub base: Base,
    pub start: i64,
    pub end: i64,
}

impl MemoryLocation {
    /// `None` for anything but a plain load or store.
    pub fn of(body: &Body, effect: &Effect) -> Option<Self> {
        let space = effect.plain_access()?.space;
        let (pointer, start) = match (body.as_signed(effect.pointer()), body.split_offset(effect.pointer())) {
            (Some(address), _) => (None, address),
            (None, (base, offset)) => (Some(base), offset),
        };
        // Offsets this small cannot make two places meet by wrapping.
        let (pointer, start) =
            if start.unsigned_abs() < 1 << 30 { (pointer, start) } else { (Some(effect.pointer()), 0) };
        let descriptor = effect.operands.first_chunk().copied().filter(|_| space == Space::Buffer);
        Some(Self {
            base: Base { space, descriptor, pointer },
            start,
            end: start + i64::from(body.bytes_moved(effect)),
        })
    }

    pub fn space(&self) -> Space {
        self.base.space
    }

    pub fn is_apart_from(&self, other: &Self) -> bool {
        self.base == other.base && (self.end <= other.start || other.end <= self.start)
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.base == other.base && self.start <= other.start && other.end <= self.end
    }
}
