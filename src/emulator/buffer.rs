//! Buffer descriptors and their range checks.

use super::Fault;
use super::group::Machine;
use super::memory::Places;
use super::step::Step;
use super::wave::{lanes_of, vgpr};
use crate::isa::{Inst, Operand, Traits};
use crate::launch::TexelFormat;

/// The last word of the descriptor of a buffer of plain bytes.
pub const RAW_FORMAT_WORD: u32 = 0x3001_6fac;
/// The kind of range check that compares byte offsets. The others compare indices.
const RAW_CHECK: u32 = 3;

pub struct BufferDescriptor {
    pub base: u64,
    stride: u64,
    records: u64,
    format: u32,
    selectors: u32,
    check: u32,
    swizzled: bool,
}

impl BufferDescriptor {
    pub fn new(words: [u32; 4]) -> Self {
        Self {
            base: u64::from(words[0]) | u64::from(words[1] & 0xffff) << 32,
            stride: (words[1] >> 16 & 0x3fff).into(),
            records: words[2].into(),
            format: words[3] >> 12 & 63,
            selectors: words[3] & 0xfff,
            check: words[3] >> 28 & 3,
            swizzled: words[1] >> 30 != 0 || words[3] >> 23 & 1 != 0,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.records * self.stride.max(1)
    }
}

impl Machine<'_, '_> {
    /// A load or a store that converts by a format: the instruction's if it has one, or else the descriptor's.
    pub fn typed_buffer(&mut self, step: &Step) -> Result<(), Fault> {
        let inst = &step.issue.inst;
        let buffer = BufferDescriptor::new(self.wave.tuple(inst.sources[inst.sources.len() - 2]));
        let own = step.info.traits.contains(Traits::TYPED);
        let code = if own { inst.modifiers.format.into() } else { buffer.format };
        let format = TexelFormat::coded(code);
        let places = self.places(inst, 0, format.map_or(0, |format| format.bytes() as u32))?;
        let (data, stores) = inst.result().map_or((inst.sources[0], true), |result| (result, false));
        let channels =
            vgpr(data)..vgpr(data) + usize::from(step.info.results.first().unwrap_or(&step.info.sources[0]).dwords);
        for lane in lanes_of(self.wave.exec()) {
            let Some(format) = format else { return Err(Fault::new(format!("has the unknown format {code}"))) };
            let (place, memory) = (places[lane], &mut self.world.dispatch.memory);
            let (registers, in_range) =
                (&mut self.wave.vgprs[channels.clone()], place.bytes as usize == format.bytes());
            let stray = |stray| Fault::in_lane(lane, stray);
            if !stores {
                let bytes = if in_range { memory.load(place.address, format.bytes()).map_err(stray)? } else { &[] };
                let texel =
                    format.select(format.decode(bytes), if own { format.selectors() } else { buffer.selectors });
                registers.iter_mut().zip(texel).for_each(|(register, channel)| register[lane] = channel);
            } else if in_range {
                let texel = [0, 1, 2, 3].map(|channel| registers.get(channel).map_or(0, |register| register[lane]));
                memory.store(place.address, &format.encode(texel)[..format.bytes()]).map_err(stray)?;
            }
        }
        self.count_access(step, &places)
    }

    /// Gives each place its address, and cuts off the dwords that are out of range.
    pub fn buffer_places(&self, inst: &Inst, places: &mut Places) -> Result<(), Fault> {
        let (wave, &[address, descriptor, scalar]) =
            (&*self.wave, inst.sources.last_chunk().expect("it has an address"));
        let buffer = BufferDescriptor::new(wave.tuple(descriptor));
        if wave.exec() != 0 && (buffer.format == 0 || buffer.swizzled) {
            return Err(Fault::new("has a buffer descriptor that is unbound or swizzled"));
        }
        let (indices, offsets) = match (inst.modifiers.indexed, address) {
            (true, Operand::Vgpr { count: 2, .. }) => (wave.row(address), wave.vgprs[vgpr(address) + 1]),
            (true, _) => (wave.row(address), wave.row(Operand::Null)),
            (false, _) => (wave.row(Operand::Null), wave.row(address)),
        };
        // Nothing wraps: a sum beyond 32 bits is out of range.
        let shared = wave.scalar(scalar, 1) + inst.modifiers.offset as u64;
        for ((place, index), offset) in places[..wave.lanes].iter_mut().zip(indices).zip(offsets) {
            let offset = u64::from(index) * buffer.stride + u64::from(offset) + shared;
            let room = match buffer.check {
                RAW_CHECK => buffer.records.saturating_sub(offset),
                _ if u64::from(index) < buffer.records => u64::MAX,
                _ => 0,
            };
            place.address = buffer.base + offset;
            if room < place.bytes.into() {
                place.bytes = room as u32 & !3;
            }
        }
        Ok(())
    }
}
