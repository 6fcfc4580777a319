//! Buffer descriptors and their range checks.

use super::Fault;
use super::channels::Channels;
use super::group::Machine;
use super::memory::{Addresses, LaneAddress, Space};
use super::step::Step;
use super::wave::{lanes_of, vgpr};
use crate::isa::{FormatCodes, Inst, Operand, Traits};
use crate::simulation::launch::TexelFormat;

/// The kind of range check that compares byte offsets. The others compare indices.
const RAW_CHECK: u32 = 3;

pub struct BufferDescriptor {
    pub base: u64,
    stride: u64,
    records: u64,
    format: u32,
    selectors: u32,
    check: u32,
    /// Where it is swizzled: the bytes that lie side by side, and how many indices are interleaved.
    swizzle: Option<[u64; 2]>,
    adds_lane: bool,
}

impl BufferDescriptor {
    pub fn new(words: [u32; 4]) -> Self {
        Self {
            base: u64::from(words[0]) | u64::from(words[1] & 0xffff) << 32,
            stride: (words[1] >> 16 & 0x3fff).into(),
            records: words[2].into(),
            format: words[3] >> 12 & 127,
            selectors: words[3] & 0xfff,
            check: words[3] >> 28 & 3,
            swizzle: (words[1] >> 30 != 0).then(|| [2 << (words[1] >> 30), 8 << (words[3] >> 21 & 3)]),
            adds_lane: words[3] >> 23 & 1 != 0,
        }
    }

    fn offset(&self, index: u64, within: u64) -> u64 {
        let Some([element, indices]) = self.swizzle else { return index * self.stride + within };
        (index / indices * self.stride + within / element * element) * indices
            + index % indices * element
            + within % element
    }

    pub fn bytes(&self) -> u64 {
        self.records * self.stride.max(1)
    }
}

impl Machine<'_, '_> {
    /// A load or a store that converts by a format: the instruction's if it has one, or else the descriptor's.
    pub fn typed_buffer(&mut self, step: &Step, count: usize, halves: bool) -> Result<(), Fault> {
        let inst = &step.issue.inst;
        let buffer = BufferDescriptor::new(self.wave.tuple(inst.sources[inst.sources.len() - 2]));
        let own = step.info.traits.contains(Traits::TYPED);
        let codes = self.world.target.descriptors.formats;
        let code = if own { inst.modifiers.format.into() } else { buffer.format };
        let format =
            if own { TexelFormat::typed(inst.modifiers.format, codes) } else { TexelFormat::coded(code, codes) };
        let places = self.places(inst, 0, format.map_or(0, |format| format.bytes() as u32))?;
        let (data, stores) = inst.result().map_or((inst.sources[0], true), |result| (result, false));
        for lane in lanes_of(self.wave.exec()) {
            let Some(format) = format else { return Err(Fault::new(format!("has the unknown format {code}"))) };
            let place = places[lane];
            let memory = &mut self.world.dispatch.memory;
            let registers = &mut self.wave.vgprs[vgpr(data)..];
            let channels = Channels { format, halves, lane };
            let in_range = place.bytes as usize == format.bytes();
            let stray = |stray| Fault::in_lane(lane, stray);
            if !stores {
                let bytes = if in_range { memory.load(place.address, format.bytes()).map_err(stray)? } else { &[] };
                let texel =
                    format.select(format.decode(bytes), if own { format.selectors() } else { buffer.selectors });
                channels.write(registers, texel.into_iter().take(count));
            } else if in_range {
                let texel =
                    [0, 1, 2, 3].map(|channel| if channel < count { channels.read(registers, channel) } else { 0 });
                memory.store(place.address, &format.encode(texel)[..format.bytes()]).map_err(stray)?;
            }
        }
        self.count_access(step, &places)
    }

    /// Gives each place its address, and cuts off the dwords that are out of range.
    pub fn buffer_places(&self, inst: &Inst, places: &mut Addresses) -> Result<(), Fault> {
        let wave = &*self.wave;
        let &[address, descriptor, scalar] = inst.sources.last_chunk().expect("it has an address");
        let words = wave.tuple(descriptor);
        let layout = self.world.target.descriptors;
        let buffer = BufferDescriptor::new(words);
        if !inst.modifiers.indexed && self.world.scratch_descriptor(buffer.base) == Some(words) {
            return self.private_places(inst, buffer.base + wave.scalar(scalar, 1), address, places);
        }
        let unbound = buffer.format < if layout.formats == FormatCodes::Split { 8 } else { 1 };
        // Older targets code the size of an element in another way.
        let can_swizzle = layout.formats == FormatCodes::Short && (inst.modifiers.indexed || buffer.adds_lane);
        if wave.exec() != 0 && (unbound || (buffer.adds_lane || buffer.swizzle.is_some()) && !can_swizzle) {
            return Err(Fault::new("has a buffer descriptor that is unbound or swizzled"));
        }
        if wave.exec() != 0 && layout.levelled && words[3] >> 24 & 1 == 0 {
            return Err(Fault::new("has a buffer descriptor without its resource level"));
        }
        let is_plain = !inst.modifiers.indexed || buffer.stride == 0;
        let raw = if layout.chooses_check { buffer.check == RAW_CHECK } else { is_plain };
        let (indices, offsets) = match (inst.modifiers.indexed, address) {
            (true, Operand::Vgpr { count: 2, .. }) => (wave.row(address), wave.vgprs[vgpr(address) + 1]),
            (true, _) => (wave.row(address), wave.row(Operand::Null)),
            (false, _) => (wave.row(Operand::Null), wave.row(address)),
        };
        // Nothing wraps: a sum beyond 32 bits is out of range.
        let shared = wave.scalar(scalar, 1);
        let indices = indices
            .into_iter()
            .zip(0..)
            .map(|(index, lane)| index.wrapping_add(if buffer.adds_lane { lane } else { 0 }));
        for ((place, index), offset) in places[..wave.lanes].iter_mut().zip(indices).zip(offsets) {
            let offset = buffer.offset(index.into(), u64::from(offset) + inst.modifiers.offset as u64);
            let room = match () {
                _ if raw && layout.chooses_check => buffer.records.saturating_sub(offset + shared),
                // Only the first byte of each dword is tested.
                _ if raw => buffer.records.saturating_sub(offset).next_multiple_of(4),
                _ if u64::from(index) < buffer.records => u64::MAX,
                _ => 0,
            };
            place.address = buffer.base + offset + shared;
            if room < place.bytes.into() {
                place.bytes = room as u32 & !3;
            }
        }
        Ok(())
    }

    /// The descriptor of private memory interleaves the lanes by dwords. Its base and the scalar offset together are
    /// the `start`, which is not interleaved, and so counts the bytes of all lanes.
    fn private_places(&self, inst: &Inst, start: u64, address: Operand, places: &mut Addresses) -> Result<(), Fault> {
        let wave = &*self.wave;
        let lanes = self.wave.lanes as u64;
        let frame = u32::try_from(start.wrapping_sub(wave.scratch_address)).ok();
        let Some(frame) = frame.filter(|&frame| u64::from(frame).is_multiple_of(4 * lanes)) else {
            let problem = "has a base and a scalar offset that lead to no frame of the wave's private memory";
            return if wave.exec() == 0 { Ok(()) } else { Err(Fault::new(problem)) };
        };
        for (place, offset) in places.iter_mut().zip(wave.row(address)) {
            let offset = offset.wrapping_add_signed(inst.modifiers.offset).wrapping_add(frame / lanes as u32);
            *place = LaneAddress { space: Space::Private, address: offset.into(), ..*place };
        }
        Ok(())
    }
}
