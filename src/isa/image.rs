//! Image instructions, whose operands are as wide as their modifiers make them.
//!
//! Each has five address operands. Either the first holds all words of the address and the others are null, or each
//! holds one word and the fifth the rest. The words are: offsets, bias, the depth to compare, gradients, coordinates, level.

use std::borrow::Cow;

use super::check::{Verdict, require};
use super::*;

pub const ADDRESS_OPERANDS: usize = 5;

/// In the order of their codes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::FromRepr)]
#[repr(u8)]
pub enum Dimension {
    #[default]
    Line,
    Plane,
    Volume,
    Cube,
    Lines,
    Planes,
    Multisampled,
    MultisampledPlanes,
}

impl Dimension {
    /// With the layer, the face and the sample.
    pub fn coordinates(self) -> u8 {
        [1, 2, 3, 3, 2, 3, 3, 4][self as usize]
    }

    /// All that gfx9's encoding says of it. There the descriptor decides how long an address is, and the decoder gives
    /// the shortest.
    pub fn is_layered(self) -> bool {
        matches!(self, Self::Cube | Self::Lines | Self::Planes | Self::MultisampledPlanes)
    }

    pub fn gradients(self) -> u8 {
        [2, 4, 6, 4, 2, 4, 4, 4][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ImageModifiers {
    pub dimension: Dimension,
    /// The channels to access, which lie side by side in the registers. A gather takes one channel from four texels.
    pub channels: u8,
    /// Coordinates count texels. It must be set where there is no sampler.
    pub unnormalized: bool,
    /// Each channel takes half a register.
    pub halves: bool,
    /// So does each coordinate, and the level.
    pub half_address: bool,
}

impl Target {
    /// Whether the encoding of an image instruction names its dimension, and can have several address operands.
    pub fn names_dimensions(&self) -> bool {
        self.generation >= Generation::Gfx10
    }

    /// An erratum of gfx9: a gather of halves takes as many registers as one of words.
    pub fn gathers_halves(&self) -> bool {
        self.generation >= Generation::Gfx10
    }

    /// Whether an address of so many words can have one in each operand, and any others in the last.
    pub fn can_scatter(&self, words: usize, takes_sampler: bool) -> bool {
        match self.generation {
            Generation::Gfx12 if takes_sampler => words < ADDRESS_OPERANDS,
            Generation::Gfx10 => words <= ADDRESS_OPERANDS,
            _ => self.names_dimensions(),
        }
    }

    /// Whether the encoding of an image instruction always has several address operands. With a sampler it has four.
    pub fn scatters_addresses(&self) -> bool {
        self.generation == Generation::Gfx12
    }
}

impl Inst {
    /// The index of an image instruction's first address operand. Only data can come before it.
    pub fn first_address(&self) -> usize {
        usize::from(self.opcode.info().access.is_some_and(|access| access.direction != Direction::Load))
    }

    pub fn takes_sampler(&self) -> bool {
        self.unit() == Unit::Image && self.sources.len() > self.first_address() + ADDRESS_OPERANDS + 1
    }

    /// Whether an image instruction's address lies in several operands.
    pub(super) fn is_scattered(&self) -> bool {
        self.unit() == Unit::Image && self.sources[self.first_address() + 1] != Operand::Null
    }

    /// The same with a word of its address in each operand, where the encoding has no other way.
    pub(super) fn spread(&self, target: &Target) -> Cow<'_, Inst> {
        if self.unit() != Unit::Image || !target.scatters_addresses() || self.is_scattered() {
            return Cow::Borrowed(self);
        }
        let mut inst = self.clone();
        let start = self.first_address();
        if let Operand::Vgpr { first, count } = self.sources[start] {
            for position in 0..count.min(ADDRESS_OPERANDS as u8) {
                let count = if position < 4 { 1 } else { count - position };
                inst.sources[start + usize::from(position)] =
                    Operand::Vgpr { first: first + u16::from(position), count };
            }
        }
        Cow::Owned(inst)
    }

    /// Its fourth and fifth address operands as one, if the encoding has only four and they lie side by side.
    pub(super) fn joined_tail(&self, target: &Target) -> Option<Operand> {
        match self.sources.get(3..5).filter(|_| self.takes_sampler() && target.scatters_addresses())? {
            &[Operand::Vgpr { first, .. }, Operand::Vgpr { first: next, count }] if next == first + 1 => {
                Some(Operand::Vgpr { first, count: count + 1 })
            }
            _ => None,
        }
    }

    /// How many words of the address come before its coordinates, and how many coordinates there are, with the level.
    pub fn address_parts(&self) -> (u8, u8) {
        let dimension = self.modifiers.image.dimension;
        let opcode = self.opcode;
        if opcode == Opcode::IMAGE_GET_RESINFO {
            return (0, 1);
        }
        let gradients = if opcode.takes_gradients() { dimension.gradients() } else { 0 };
        let extras = [opcode.takes_offsets(), opcode.takes_bias(), opcode.takes_depth()];
        let before = extras.into_iter().map(u8::from).sum::<u8>() + gradients;
        (before, dimension.coordinates() + u8::from(opcode.takes_level()))
    }

    pub fn address_dwords(&self) -> u8 {
        let (before, coordinates) = self.address_parts();
        before + coordinates.div_ceil(1 + u8::from(self.modifiers.image.half_address))
    }

    pub(super) fn texel_dwords(&self) -> u8 {
        let image = self.modifiers.image;
        let channels = if self.opcode.is_gather() { 4 } else { image.channels.count_ones() as u8 };
        channels.div_ceil(1 + u8::from(image.halves))
    }

    /// Zero for an address operand that can only be null.
    pub(super) fn image_source_dwords(&self, index: usize) -> u8 {
        let total = self.address_dwords();
        match index.checked_sub(self.first_address()).map(|position| position as u8) {
            None => self.texel_dwords(),
            Some(0) if !self.is_scattered() => total,
            Some(position @ 0..4) => u8::from(position < total),
            Some(4) => total.saturating_sub(4),
            Some(_) => self.opcode.info().sources[index].dwords,
        }
    }

    pub(super) fn judge_image(&self, target: &Target) -> Verdict {
        let image = self.modifiers.image;
        let channels = match () {
            _ if self.opcode.is_gather() => image.channels.is_power_of_two(),
            _ if self.opcode == Opcode::IMAGE_ATOMIC_CMPSWAP => matches!(image.channels, 0b11 | 0b1111),
            _ if self.is_atomic() => matches!(image.channels, 0b1 | 0b11),
            _ => image.channels != 0,
        };
        require(channels && image.channels < 16, "cannot take those channels")?;
        let is_query = matches!(self.opcode, Opcode::IMAGE_GET_RESINFO | Opcode::IMAGE_GET_LOD);
        require(!image.halves || !self.is_atomic() && !is_query, "cannot take 16-bit channels")?;
        let multisampled = matches!(image.dimension, Dimension::Multisampled | Dimension::MultisampledPlanes);
        require(!multisampled || !self.takes_sampler() && !self.opcode.takes_level(), "cannot take several samples")?;
        let tail = self.is_scattered() && self.address_dwords() > ADDRESS_OPERANDS as u8;
        require(!tail || target.generation >= Generation::Gfx11, "has a scattered address that is too long")?;
        let said = self.takes_sampler() || !target.scatters_addresses();
        require(image.unnormalized || said, "counts texels, having no sampler")?;
        let placed = (1..ADDRESS_OPERANDS).map(|position| self.first_address() + position).all(|index| {
            (self.sources[index] != Operand::Null) == (self.is_scattered() && self.image_source_dwords(index) > 0)
        });
        require(placed, "has an address that is neither in one operand nor a word in each")
    }
}
