//! The instruction table.
//!
//! A group gives an encoding format, a shape, and the instructions that share them, each with its number in that format
//! on gfx11, if it is there. `columns` has the numbers of the other generations, and `relations` each instruction's
//! short, swapped and inverse forms. A shape reads `RESULTS <- SOURCES; TRAITS`.
//!
//! An operand is a type: `b16`, `b32`, `b64` and wider for bits and integers, `i64` where a literal is sign-extended,
//! `f16`, `bf16`, `f32`, `f64`, `pki16`, `pkf16`, `pkbf16`, `pki32`, `pkf32`, or `mask` for a lane mask. `scc`, `vcc` and
//! `m0` are those registers, which the text leaves out. An image's `words` are as many as its modifiers say, and its `address` is
//! five such operands. A `coefficient` of interpolation lies in LDS where M0 says, so M0 stands in its place.
//! An operand lies wherever its format usually allows, unless a prefix narrows that:
//!
//! | Mark | Meaning |
//! |---|---|
//! | `v:` | a VGPR |
//! | `a:` | an accumulation register |
//! | `m:` | a matrix in vector registers, or an inline constant for every element |
//! | `s:` | a scalar register |
//! | `i:` | a scalar register or an inline constant |
//! | `l:` | an inline constant |
//! | `c:` | a scalar register or any constant |
//! | `n:` | anything but a literal |
//! | `k:` | a constant that is always a literal |
//! | `=` before | the register of an operand on the other side, which the text leaves out |
//! | `?` after | may be absent |
//!
//! The traits are those of [`Traits`](super::Traits), in lower case.

mod matrices;
mod memory;
mod others;
mod relations;
mod scalar;
mod vector;

use super::{Format, Opcode};

pub(super) struct Group {
    pub format: Format,
    pub shape: &'static str,
    pub rows: &'static [Row],
}

pub(super) struct Row {
    pub opcode: Opcode,
    /// In upper case.
    pub name: &'static str,
    pub gfx11: Option<u16>,
}

/// In the order of their opcodes.
pub(super) fn groups() -> impl Iterator<Item = &'static Group> {
    [scalar::GROUPS, vector::GROUPS, memory::GROUPS, others::GROUPS, matrices::GROUPS].into_iter().flatten()
}

pub(super) const LENGTH: usize = matrices::END as usize;

macro_rules! instructions {
    (after $first:expr; $($format:ident $shape:literal { $($name:ident $($gfx11:literal)?),* $(,)? })*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Position { $($($name,)*)* End }

        pub(super) const END: u16 = $first + Position::End as u16;

        impl Opcode {
            $($(pub const $name: Opcode = Opcode($first + Position::$name as u16);)*)*
        }

        pub(super) const GROUPS: &[Group] = &[$(Group {
            format: Format::$format,
            shape: $shape,
            rows: &[$(Row { opcode: Opcode::$name, name: stringify!($name), gfx11: [$(Some($gfx11),)? None][0] }),*],
        }),*];
    };
}
use instructions;
