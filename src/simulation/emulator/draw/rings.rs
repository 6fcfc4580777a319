//! The buffers that a driver supplies: the rings between stages, and the descriptors of those and of vertex buffers.

use std::array::from_fn;
use std::ops::Range;

use super::config::{Config, MOST_GROUP_LANES};
use crate::Result;
use crate::ir::{PATCH_RING_BYTES, Supplied};
use crate::isa::Target;
use crate::simulation::draw::{Levels, VertexBuffer};
use crate::simulation::launch::{Dispatch, Draw, Launch, Memory, Region, junk};

/// Where a group's part of each ring starts. They differ, so that code which takes the wrong one shows.
pub const ATTRIBUTE_OFFSET: u32 = 3 * 512;
pub const PATCH_OFFSET: u32 = 2048;
pub const FACTOR_OFFSET: u32 = 768;
/// The attribute ring interleaves the parameters of so many vertices.
const INTERLEAVED: usize = 32;
const PARAMETER_BYTES: usize = 16;
/// In a descriptor's last word: the kind of range check, and the count of interleaved elements.
const CHECK_SHIFT: u32 = 28;
const INTERLEAVING_SHIFT: u32 = 21;

pub struct Rings {
    attributes: Region,
    patches: Region,
    factors: Region,
    /// The bytes of one vertex in the first.
    stride: usize,
}

impl Rings {
    pub fn new(config: &Config, memory: &mut Memory) -> Result<Self> {
        let stride = PARAMETER_BYTES * config.parameters;
        let levels: u16 = config.setup.tessellation.map_or(0, |it| it.domain.levels().iter().sum());
        let factor_bytes = 4 * u32::from(levels) * config.setup.patches.min(MOST_GROUP_LANES);
        let lanes = config.setup.vertices.next_multiple_of(INTERLEAVED);
        Ok(Self {
            attributes: memory.allocate("the attribute ring", junk(ATTRIBUTE_OFFSET as usize + lanes * stride))?,
            patches: memory.allocate("the patch ring", junk((PATCH_OFFSET + PATCH_RING_BYTES) as usize))?,
            factors: memory.allocate("the factor ring", junk((FACTOR_OFFSET + factor_bytes) as usize))?,
            stride,
        })
    }

    /// The words of an argument that no shader declares.
    pub fn supply(
        &self,
        what: Supplied,
        (launch, draw): (&Launch, &Draw),
        dispatch: &Dispatch,
        target: &Target,
    ) -> Result<Vec<u32>> {
        // The size of a ring is no concern of its descriptor, so a stray access is a fault.
        let ring =
            |region, stride| VertexBuffer { address: dispatch.memory.address(region), stride, records: u32::MAX };
        let VertexBuffer { address, stride, records } = match what {
            Supplied::FirstVertex => return Ok(vec![draw.first_vertex]),
            Supplied::FirstInstance => return Ok(vec![draw.first_instance]),
            Supplied::VertexBuffer(index) => VertexBuffer::new(launch, &draw.state, dispatch, index)?,
            Supplied::AttributeRing => ring(self.attributes, self.stride as u32),
            Supplied::PatchRing => ring(self.patches, 0),
            Supplied::FactorRing => ring(self.factors, 0),
        };
        let mut words = vec![address as u32, (address >> 32) as u32 | stride << 16, records, target.raw_buffer_word];
        if stride != 0 && target.descriptors.chooses_check {
            words[3] = words[3] & !(3 << CHECK_SHIFT) | 1 << CHECK_SHIFT;
        }
        if what == Supplied::AttributeRing {
            words[1] |= (PARAMETER_BYTES.ilog2() - 1) << 30;
            words[3] |= (INTERLEAVED.ilog2() - 3) << INTERLEAVING_SHIFT;
        }
        Ok(words)
    }

    fn spoil(memory: &mut Memory, region: Region) {
        let bytes = memory.bytes_mut(region);
        bytes.copy_from_slice(&junk(bytes.len()));
    }

    /// For a new group of the hull stage.
    pub fn clear_patches(&self, memory: &mut Memory) {
        [self.patches, self.factors].into_iter().for_each(|region| Self::spoil(memory, region));
    }

    /// For a new group of vertices. It gives the ring's addresses.
    pub fn clear_attributes(&self, memory: &mut Memory) -> Range<u64> {
        Self::spoil(memory, self.attributes);
        let start = memory.address(self.attributes);
        start..start + memory.bytes(self.attributes).len() as u64
    }

    pub fn parameters(&self, memory: &Memory, vertex: usize) -> Vec<u32> {
        let block = &memory.bytes(self.attributes)
            [ATTRIBUTE_OFFSET as usize + vertex / INTERLEAVED * INTERLEAVED * self.stride..];
        let parameters = block.as_chunks::<PARAMETER_BYTES>().0.iter().skip(vertex % INTERLEAVED).step_by(INTERLEAVED);
        parameters
            .take(self.stride / PARAMETER_BYTES)
            .flat_map(|bytes| bytes.as_chunks().0)
            .map(|&word| u32::from_le_bytes(word))
            .collect()
    }

    /// Those of a patch whose domain has so many outer and inner ones.
    pub fn levels(&self, memory: &Memory, patch: usize, counts: [u16; 2]) -> Levels {
        let [outer, inner] = counts.map(usize::from);
        let words = &memory.bytes(self.factors)[FACTOR_OFFSET as usize..].as_chunks().0[patch * (outer + inner)..]
            [..outer + inner];
        let level = |index: usize| words.get(index).map_or(0.0, |&word| f32::from_le_bytes(word));
        Levels { outer: from_fn(level), inner: from_fn(|index| level(outer + index)) }
    }
}
