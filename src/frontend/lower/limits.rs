//! The most that a module may ask for. `docs/inputs.md` states the same figures.

use std::cell::Cell;

use crate::Result;
use crate::base::error::refuse;

/// SPIR-V's own universal limit.
pub const ID_BOUND: u32 = 1 << 22;
/// Types within types. Walks over types and constants recurse, and this bounds them.
pub const NESTING: u32 = 64;
/// The bytes of a type or a variable.
pub const TYPE_SIZE: u32 = 1 << 28;
/// The scalars of a value that is not in memory.
pub const SCALARS: u32 = 1 << 16;
/// The scalars that all of a module's instructions and initial values expand to.
pub const EXPANSION: usize = 1 << 24;
/// The decorations of one id or member.
pub const DECORATIONS: usize = 64;
/// The work-items of a group, on every target.
pub const LOCAL_SIZE: u32 = 1024;
/// The bytes of a kernel's arguments.
pub const ARGUMENT_SIZE: u32 = 1 << 16;

pub fn check_scalars(scalars: u32) -> Result<()> {
    if scalars > SCALARS { refuse!("a value has more scalars than the limit of {SCALARS}") } else { Ok(()) }
}

pub fn check_depth(depth: u32) -> Result<()> {
    if depth > NESTING { refuse!("types are nested more deeply than the limit of {NESTING}") } else { Ok(()) }
}

/// Counts scalars against [`EXPANSION`], as a short instruction can stand for very many.
#[derive(Default)]
pub struct Expansion(Cell<usize>);

impl Expansion {
    pub fn add(&self, scalars: usize) -> Result<()> {
        self.0.set(self.0.get().saturating_add(scalars));
        self.foresee(0)
    }

    /// Refuses at once what would be over the limit with so many more.
    pub fn foresee(&self, scalars: usize) -> Result<()> {
        if self.0.get().saturating_add(scalars) > EXPANSION {
            refuse!("the module expands to more scalars than the limit of {EXPANSION}");
        }
        Ok(())
    }
}
