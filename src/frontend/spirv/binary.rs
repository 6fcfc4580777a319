//! The framing of a binary module: its header, instructions and operands.
//!
//! Instructions are views into the module's words, so a function that no entry point reaches costs one step for each
//! of its instructions.

use std::fmt;

use bumpalo::Bump;
use spirv::Op;

use super::limits;
use crate::base::error::refuse;
use crate::{Error, Result};

pub type Id = u32;

const HEADER_WORDS: usize = 5;

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub op: Op,
    pub operands: Operands<'a>,
    /// Its offset in the file, in bytes.
    offset: u32,
}

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Op{:?} at byte {:#x}", self.op, self.offset)
    }
}

/// The registered number of the tool that wrote a module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Generator(u32);

impl Generator {
    pub const LLVM: Self = Self(43);
}

/// Splits a module, in either byte order, into its instructions.
pub fn instructions<'a>(bytes: &[u8], arena: &'a Bump) -> Result<(Generator, &'a [Instruction<'a>])> {
    let (chunks, left_over) = bytes.as_chunks::<4>();
    let decode = match chunks.first() {
        Some(&magic) if u32::from_le_bytes(magic) == spirv::MAGIC_NUMBER => |word: u32| word,
        Some(&magic) if u32::from_be_bytes(magic) == spirv::MAGIC_NUMBER => u32::swap_bytes,
        _ if bytes.is_empty() => refuse!("the file is empty"),
        _ if bytes.starts_with(b"; SPIR-V") => refuse!("this is SPIR-V assembly: make it binary with spirv-as"),
        _ => refuse!(
            "this is not binary SPIR-V, and its name does not end in .cl, .wgsl, .comp, .glsl or .wfir to say what it is"
        ),
    };
    if !left_over.is_empty() || chunks.len() < HEADER_WORDS {
        refuse!("the module is truncated: it ends after {} bytes", bytes.len());
    }
    let words: &[u32] = arena.alloc_slice_fill_iter(chunks.iter().map(|&chunk| decode(u32::from_le_bytes(chunk))));
    let [_, major, minor, _] = words[1].to_be_bytes();
    if major != 1 || minor > 6 {
        refuse!("SPIR-V {major}.{minor} is not supported: versions 1.0 to 1.6 are");
    }
    if words[3] > limits::ID_BOUND {
        refuse!("the module's id bound, {}, is over the limit of {}", words[3], limits::ID_BOUND);
    }
    let mut instructions = Vec::with_capacity(words.len() / 4);
    let mut at = HEADER_WORDS;
    while let Some(&first) = words.get(at) {
        let length = first as usize >> 16;
        let opcode = first & 0xffff;
        let offset = 4 * at as u32;
        let Some(op) = Op::from_u32(opcode) else { refuse!("unknown opcode {opcode} at byte {offset:#x}") };
        let operands = words.get(at + 1..at + length);
        let instruction = Instruction { op, operands: Operands(operands.unwrap_or_default()), offset };
        if operands.is_none() {
            let problem = if length == 0 { "its length is zero" } else { "the module is truncated" };
            return Err(Error::new(problem).within(instruction));
        }
        instructions.push(instruction);
        at += length;
    }
    Ok((Generator(words[2] >> 16), arena.alloc_slice_copy(&instructions)))
}

/// The operands of an instruction that are still to be read.
#[derive(Clone, Copy)]
pub struct Operands<'a>(pub &'a [u32]);

impl<'a> Operands<'a> {
    pub fn optional(&mut self) -> Option<u32> {
        self.0.split_off_first().copied()
    }

    pub fn word(&mut self) -> Result<u32> {
        self.optional().ok_or_else(too_few)
    }

    pub fn words<const N: usize>(&mut self) -> Result<[u32; N]> {
        let (words, rest) = self.0.split_first_chunk().ok_or_else(too_few)?;
        self.0 = rest;
        Ok(*words)
    }

    /// A literal number of one word, or of two if it has over 32 bits.
    pub fn number(&mut self, bits: u32) -> Result<u64> {
        let low = u64::from(self.word()?);
        Ok(if bits > 32 { low | u64::from(self.word()?) << 32 } else { low })
    }

    pub fn enumerant<T>(&mut self, from_word: fn(u32) -> Option<T>) -> Result<T> {
        let word = self.word()?;
        let name = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
        from_word(word).ok_or_else(|| Error::new(format!("{word} is no known {name}")))
    }

    pub fn string(&mut self, arena: &'a Bump) -> Result<&'a str> {
        let Some(last) = self.0.iter().position(|word| word.to_le_bytes().contains(&0)) else {
            refuse!("a string has no end")
        };
        let bytes: Vec<u8> = self.0.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
        self.0 = &self.0[last + 1..];
        Ok(arena.alloc_str(&String::from_utf8_lossy(&bytes)))
    }
}

pub fn too_few() -> Error {
    Error::new("it has too few operands")
}
