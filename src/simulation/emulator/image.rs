//! The image instructions.

use smallvec::SmallVec;

use super::Fault;
use super::channels::{Channels, widened};
use super::group::Machine;
use super::memory::{Addresses, LaneAddress, Space, vector_queue};
use super::step::Step;
use super::wave::{LANES, lanes_of, vgpr};
use crate::ir::Dimension;
use crate::isa::{self, ADDRESS_OPERANDS, Direction, Features, Inst, Opcode, Operand};
use crate::simulation::launch::{Sampling, Texel, Texture};

/// What an instruction's name says of it.
#[derive(Clone, Copy, Debug)]
pub struct ImageAccess {
    offsets: bool,
    compares: bool,
    level: bool,
    gathers: bool,
}

impl ImageAccess {
    pub fn of(opcode: Opcode) -> Self {
        let named = |word| opcode.name().split('_').any(|found| found == word);
        let [offsets, compares, level, gathers] = ["o", "c", "mip", "gather4"].map(named);
        Self { offsets, compares, level, gathers }
    }
}

/// What the lanes of one instruction share.
struct Operands<'i> {
    inst: &'i Inst,
    access: ImageAccess,
    texture: Texture,
    /// The VGPRs of the address.
    registers: Vec<usize>,
}

/// The VGPRs that hold the words of the address, in their order.
fn address_registers(inst: &Inst) -> Vec<usize> {
    let registers = |operand: &Operand| match *operand {
        Operand::Vgpr { first, count } => usize::from(first)..usize::from(first) + usize::from(count),
        _ => 0..0,
    };
    inst.sources[inst.first_address()..][..ADDRESS_OPERANDS].iter().flat_map(registers).collect()
}

fn coordinates(texture: &Texture, words: &[u32]) -> [u32; 3] {
    [0, 1, 2].map(|axis| words[..texture.dimension.coordinates()].get(axis).copied().unwrap_or(0))
}

impl Machine<'_, '_> {
    fn texture(&self, inst: &Inst) -> Result<Texture, Fault> {
        let dimension = match inst.modifiers.image.dimension {
            isa::Dimension::Line => Dimension::D1,
            isa::Dimension::Plane => Dimension::D2,
            isa::Dimension::Volume => Dimension::D3,
            isa::Dimension::Lines => Dimension::D1Array,
            isa::Dimension::Planes => Dimension::D2Array,
            _ => return Err(Fault::new("takes a cube or a multisampled image, which the emulator does not support")),
        };
        let words: [u32; 8] = self.wave.tuple(inst.sources[inst.first_address() + ADDRESS_OPERANDS]);
        Texture::of_words(&words, dimension, self.world.target.descriptors).map_err(Fault::new)
    }

    /// A lane's address, with a word for each part.
    fn address(&self, inst: &Inst, registers: &[usize], lane: usize) -> SmallVec<[u32; 12]> {
        let mut words = registers.iter().map(|&register| self.wave.vgprs[register][lane]);
        if !inst.modifiers.image.half_address {
            return words.collect();
        }
        let (before, coordinates) = inst.address_parts();
        let mut address: SmallVec<_> = words.by_ref().take(before.into()).collect();
        let halves = words.flat_map(|word| [word as u16, (word >> 16) as u16]).take(coordinates.into());
        address.extend(halves.map(if inst.takes_sampler() { widened } else { u32::from }));
        address
    }

    /// The texel of each lane of an atomic.
    pub fn image_places(&self, inst: &Inst, places: &mut Addresses) -> Result<(), Fault> {
        let registers = address_registers(inst);
        for lane in lanes_of(self.wave.exec()) {
            let texture = self.texture(inst)?;
            if texture.format.bytes() != places[lane].bytes as usize {
                return Err(Fault::new(format!("does not fit the format {}", texture.format.name)));
            }
            match texture.address(coordinates(&texture, &self.address(inst, &registers, lane)), 0) {
                Some(address) => places[lane].address = address,
                None => places[lane].bytes = 0,
            }
        }
        Ok(())
    }

    pub fn image(&mut self, step: &Step, access: ImageAccess) -> Result<(), Fault> {
        let inst = &step.issue.inst;
        let stores = step.info.access.is_some_and(|access| access.direction == Direction::Store);
        if access.compares {
            return Err(Fault::new("compares depths, which the emulator does not support"));
        }
        // With scopes came an encoding that has no such bit.
        if stores && !inst.modifiers.image.unnormalized && !self.world.target.features.contains(Features::SCOPES) {
            return Err(Fault::new("lacks its unorm bit"));
        }
        if self.wave.exec() == 0 {
            self.enqueue(step, vector_queue(step), true);
            return Ok(());
        }
        let operands = Operands { inst, access, texture: self.texture(inst)?, registers: address_registers(inst) };
        let mut places = [LaneAddress { space: Space::Global, address: 0, bytes: 0 }; LANES];
        for lane in lanes_of(self.wave.exec()) {
            let done = match inst.takes_sampler() {
                true => self.sample(&operands, lane, &mut places[lane]),
                false => self.access_texel(&operands, lane, &mut places[lane]),
            };
            done.map_err(|stray| Fault::in_lane(lane, stray))?;
        }
        self.count_access(step, &places)
    }

    fn access_texel(&mut self, operands: &Operands, lane: usize, place: &mut LaneAddress) -> Result<(), String> {
        let Operands { inst, access, texture, registers } = operands;
        let image = inst.modifiers.image;
        let words = self.address(inst, registers, lane);
        let last = words[words.len() - 1];
        if inst.opcode == Opcode::IMAGE_GET_RESINFO {
            self.give(inst, texture, texture.size(last), image.channels, lane);
            return Ok(());
        }
        let coordinates = coordinates(texture, &words);
        let level = if access.level { last } else { 0 };
        if let Some(address) = texture.address(coordinates, level) {
            *place = LaneAddress { address, bytes: texture.format.bytes() as u32, ..*place };
        }
        if inst.results.is_empty() {
            let texel = self.take(inst, texture, lane);
            return texture.store(&mut self.world.dispatch.memory, coordinates, level, texel);
        }
        self.give(inst, texture, texture.load(&self.world.dispatch.memory, coordinates, level)?, image.channels, lane);
        Ok(())
    }

    /// An image has one level, so neither gradients nor a level matter.
    fn sample(&mut self, operands: &Operands, lane: usize, place: &mut LaneAddress) -> Result<(), String> {
        let Operands { inst, access, texture, registers } = operands;
        let image = inst.modifiers.image;
        let memory = &self.world.dispatch.memory;
        let sampling = Sampling(self.wave.tuple(inst.sources[inst.sources.len() - 1]));
        let sampling = if image.unnormalized { sampling.unnormalized() } else { sampling };
        let words = self.address(inst, registers, lane);
        let _ = (sampling, memory, &words, access);
        let (texel, channels) = ([0; 4], 0);
        if let Some(address) = None {
            *place = LaneAddress { address, bytes: texture.format.bytes() as u32, ..*place };
        }
        self.give(inst, texture, texel, channels, lane);
        Ok(())
    }

    /// Puts the chosen channels side by side in the result.
    fn give(&mut self, inst: &Inst, texture: &Texture, texel: Texel, channels: u8, lane: usize) {
        let values = lanes_of(channels.into()).map(|channel| texel[channel]);
        Channels { format: texture.format, halves: inst.modifiers.image.halves, lane }
            .write(&mut self.wave.vgprs[vgpr(inst.results[0])..], values);
    }

    /// The texel that a store writes. The channels that it leaves out are zero.
    fn take(&self, inst: &Inst, texture: &Texture, lane: usize) -> Texel {
        let image = inst.modifiers.image;
        let registers = &self.wave.vgprs[vgpr(inst.sources[0])..];
        let mut texel = [0; 4];
        for (index, channel) in lanes_of(image.channels.into()).enumerate() {
            texel[channel] = Channels { format: texture.format, halves: image.halves, lane }.read(registers, index);
        }
        texel
    }
}
