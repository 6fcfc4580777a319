//! The data layout, and AMDGPU's address spaces.

use std::collections::BTreeMap;

use crate::Result;
use crate::base::error::refuse;
use crate::ir::MOST_ALIGNMENT;

pub const FLAT: u32 = 0;
pub const REGION: u32 = 2;
pub const LOCAL: u32 = 3;
pub const CONSTANT: u32 = 4;
pub const PRIVATE: u32 = 5;
pub const CONSTANT_32_BIT: u32 = 6;
/// A 32-bit offset below a buffer descriptor.
pub const BUFFER: u32 = 7;
pub const DESCRIPTOR: u32 = 8;
pub const STRIDED_BUFFER: u32 = 9;

/// Any space beyond those above is another name for global memory.
pub fn pointer_bits(space: u32) -> u32 {
    match space {
        REGION | LOCAL | PRIVATE | CONSTANT_32_BIT => 32,
        BUFFER => 160,
        DESCRIPTOR => 128,
        STRIDED_BUFFER => 192,
        _ => 64,
    }
}

/// What `llc` takes where the module says nothing.
const AMDGCN: &str = "i64:64-v24:32-v48:64-v96:128-v192:256";

/// Alignments in bytes, by a kind's letter and its size in bits. A pointer has its space in place of a size.
pub struct Layout(BTreeMap<(char, u32), u32>);

impl Layout {
    pub fn new(stated: Option<&str>) -> Result<Self> {
        let mut alignments = BTreeMap::from([(('i', 8), 1), (('i', 16), 2), (('i', 32), 4), (('i', 64), 4)]);
        for item in stated.filter(|text| !text.is_empty()).unwrap_or(AMDGCN).split('-') {
            let Some((letter, rest)) = item.split_at_checked(1) else { refuse!("the data layout has an empty item") };
            let numbers: Option<Vec<u32>> =
                rest.split(':').map(|field| if field.is_empty() { Some(0) } else { field.parse().ok() }).collect();
            let (size, bits) = match (letter, numbers.as_deref()) {
                ("p", Some(&[space, size, bits, ..])) if size == pointer_bits(space) => (space, bits),
                ("i" | "v" | "f" | "a", Some(&[size, bits, ..])) => (size, bits),
                ("e" | "m" | "n" | "S" | "A" | "G" | "P" | "F", _) => continue,
                _ => refuse!("`{item}` in the data layout is not that of amdgcn"),
            };
            let bytes = (bits / 8).max(1);
            if !bytes.is_power_of_two() || bytes > MOST_ALIGNMENT {
                refuse!("`{item}` in the data layout has no valid alignment");
            }
            alignments.insert((letter.chars().next().unwrap_or_default(), size), bytes);
        }
        Ok(Self(alignments))
    }

    /// That of the next size that is listed, or else of the largest.
    pub fn integer(&self, bits: u32) -> u32 {
        let next = self.0.range(('i', bits)..=('i', u32::MAX)).next();
        next.or_else(|| self.0.range(..('i', bits)).next_back()).map_or(1, |(_, &bytes)| bytes)
    }

    /// That of a float (`f`), a vector (`v`), a pointer (`p`) or an aggregate (`a`), which is natural unless it is listed.
    pub fn other(&self, letter: char, key: u32, bits: u64) -> u32 {
        let natural = bits.div_ceil(8).next_power_of_two().min(MOST_ALIGNMENT.into()) as u32;
        self.0.get(&(letter, key)).copied().unwrap_or(natural)
    }
}
