//! The image instructions.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::Fault;
use super::channels::{Channels, widened};
use super::draw::{Duties, Work};
use super::group::Machine;
use super::memory::{Addresses, LaneAddress, Space, vector_queue};
use super::step::Step;
use super::wave::{FIRST_VGPR, LANES, has_lane, lanes_of, vgpr};
use crate::ir::{Dimension, ImageAction, ImageOp, Lod};
use crate::isa::{self, ADDRESS_OPERANDS, Direction, Features, Inst, Opcode, Operand};
use crate::simulation::launch::{Quad, Sampling, Stray, Texel, Texture};

const DIMENSIONS: [(isa::Dimension, Dimension); 6] = [
    (isa::Dimension::Line, Dimension::D1),
    (isa::Dimension::Plane, Dimension::D2),
    (isa::Dimension::Volume, Dimension::D3),
    (isa::Dimension::Cube, Dimension::Cube),
    (isa::Dimension::Lines, Dimension::D1Array),
    (isa::Dimension::Planes, Dimension::D2Array),
];

/// What the lanes of one instruction share.
struct Operands<'i> {
    /// With the dimension of its image.
    inst: Cow<'i, Inst>,
    texture: Texture,
    /// The VGPRs of the address.
    registers: Vec<usize>,
}

/// What an instruction that takes a sampler does.
fn sampling_op(inst: &Inst, dimension: Dimension) -> ImageOp {
    let opcode = inst.opcode;
    let action = match opcode {
        Opcode::IMAGE_GET_LOD => ImageAction::Detail,
        _ if opcode.is_gather() => ImageAction::Gather,
        _ => ImageAction::Sample,
    };
    let lod = match () {
        _ if opcode.takes_bias() => Lod::Bias,
        _ if opcode.takes_derivatives() => Lod::Implicit,
        _ if opcode.takes_gradients() => Lod::Gradients,
        _ if opcode.takes_level() => Lod::Level,
        _ => Lod::Zero,
    };
    ImageOp {
        lod,
        compare: opcode.takes_depth(),
        offset: opcode.takes_offsets(),
        ..ImageOp::new(action, dimension, inst.modifiers.image.channels)
    }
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
    fn operands<'i>(&self, inst: &'i Inst) -> Result<Operands<'i>, Fault> {
        let target = self.world.target;
        let words: [u32; 8] = self.wave.tuple(inst.sources[inst.first_address() + ADDRESS_OPERANDS]);
        let named = inst.modifiers.image.dimension;
        let described = Texture::dimension_of(&words).filter(|_| !target.names_dimensions());
        let found = DIMENSIONS.iter().find(|row| described.map_or(row.0 == named, |it| row.1 == it));
        let Some(&(real, dimension)) = found else {
            return Err(Fault::new("takes a multisampled image, which the emulator does not support"));
        };
        let texture = Texture::of_words(&words, dimension, target.descriptors).map_err(Fault::new)?;
        let (mut inst, mut registers) = (Cow::Borrowed(inst), address_registers(inst));
        if real.is_layered() != named.is_layered() {
            return Err(Fault::new("has a `da` bit that does not fit its image"));
        }
        if real != named {
            inst.to_mut().modifiers.image.dimension = real;
            registers = Vec::from_iter((registers[0]..).take(inst.address_dwords().into()));
            let is_unfit = |&&it: &&usize| {
                it >= self.world.vgprs.into() || self.wave.scoreboard.is_pending(FIRST_VGPR + it as u16)
            };
            if let Some(register) = registers.iter().find(is_unfit) {
                return Err(Fault::new(format!(
                    "reads v{register}, which is not declared, or whose load was not waited for"
                )));
            }
        }
        Ok(Operands { inst, texture, registers })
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
        if self.wave.exec() == 0 {
            return Ok(());
        }
        let Operands { inst, texture, registers } = self.operands(inst)?;
        for lane in lanes_of(self.wave.exec()) {
            if texture.format.bytes() != places[lane].bytes as usize {
                return Err(Fault::new(format!("does not fit the format {}", texture.format.name)));
            }
            match texture.address(coordinates(&texture, &self.address(&inst, &registers, lane)), 0) {
                Some(address) => places[lane].address = address,
                None => places[lane].bytes = 0,
            }
        }
        Ok(())
    }

    pub fn image(&mut self, step: &Step) -> Result<(), Fault> {
        let inst = &step.issue.inst;
        let stores = step.info.access.is_some_and(|access| access.direction == Direction::Store);
        // With scopes came an encoding that has no such bit.
        if stores && !inst.modifiers.image.unnormalized && !self.world.target.features.contains(Features::SCOPES) {
            return Err(Fault::new("lacks its unorm bit"));
        }
        if self.wave.exec() == 0 {
            self.enqueue(step, vector_queue(step), true);
            return Ok(());
        }
        let exec = self.wave.exec();
        let operands = self.operands(inst)?;
        let mut places = [LaneAddress { space: Space::Global, address: 0, bytes: 0 }; LANES];
        if inst.takes_sampler() {
            // A lane's result may take the place of coordinates that its neighbours need.
            let op = sampling_op(inst, operands.texture.dimension);
            let mut texels = [[0; 4]; LANES];
            for lane in lanes_of(exec) {
                texels[lane] =
                    self.sample(op, &operands, lane, &mut places[lane]).map_err(|stray| Fault::in_lane(lane, stray))?;
            }
            let channels = if op.action == ImageAction::Gather { 0b1111 } else { op.channels };
            lanes_of(exec).for_each(|lane| self.give(inst, &operands.texture, texels[lane], channels, lane));
        } else {
            for lane in lanes_of(exec) {
                self.access_texel(&operands, lane, &mut places[lane]).map_err(|stray| Fault::in_lane(lane, stray))?;
            }
        }
        if let Some(Duties { work: Work::Pixels(pixels), .. }) = self.wave.duties.as_deref_mut() {
            pixels.note_writes(step, exec);
        }
        self.count_access(step, &places)
    }

    fn access_texel(&mut self, operands: &Operands, lane: usize, place: &mut LaneAddress) -> Result<(), String> {
        let Operands { inst, texture, registers } = operands;
        let image = inst.modifiers.image;
        let words = self.address(inst, registers, lane);
        let last = words[words.len() - 1];
        if inst.opcode == Opcode::IMAGE_GET_RESINFO {
            self.give(inst, texture, texture.size(last), image.channels, lane);
            return Ok(());
        }
        let coordinates = coordinates(texture, &words);
        let level = if inst.opcode.takes_level() { last } else { 0 };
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

    fn sample(&self, op: ImageOp, operands: &Operands, lane: usize, place: &mut LaneAddress) -> Result<Texel, Stray> {
        let Operands { inst, texture, registers } = operands;
        let sampling = Sampling(self.wave.tuple(inst.sources[inst.sources.len() - 1]));
        let sampling = if inst.modifiers.image.unnormalized { sampling.unnormalized() } else { sampling };
        let words = self.address(inst, registers, lane);
        let (texel, address) =
            sampling.access(op, (texture, &self.world.dispatch.memory), &words, || self.quad(op, operands, lane))?;
        if let Some(address) = address {
            *place = LaneAddress { address, bytes: texture.format.bytes() as u32, ..*place };
        }
        Ok(texel)
    }

    /// A lane that is inactive counts if its coordinates were last written with it.
    fn quad(&self, op: ImageOp, Operands { inst, texture, registers }: &Operands, lane: usize) -> Quad {
        let before = op.before_coordinates();
        let lanes = [0, 1, 2, 3].map(|index| lane & !3 | index);
        let is_alive = |lane: usize| match self.wave.duties.as_deref() {
            _ if has_lane(self.wave.exec(), lane) => true,
            Some(Duties { work: Work::Pixels(pixels), .. }) => {
                registers[before..].iter().take(op.dimension.axes()).all(|&it| pixels.is_fresh(it, lane))
            }
            _ => false,
        };
        if !lanes.into_iter().all(is_alive) {
            return Err("takes a derivative from a dead lane, whose coordinates were not computed".into());
        }
        Ok(lanes.map(|lane| coordinates(texture, &self.address(inst, registers, lane)[before..]).map(f32::from_bits)))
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
