//! Vector loads and stores.

use super::Fault;
use super::group::Machine;
use super::scoreboard::Queue;
use super::step::Step;
use super::wave::{LANES, LOCAL_APERTURE, M0, Mask, PRIVATE_APERTURE, Row, lanes_of, vgpr};
use crate::isa::{Access, Direction, Features, Half, Inst, Operand, Unit};
use crate::simulation::launch::{Stray, junk};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Local,
    Private,
}

/// Where one lane's access goes.
#[derive(Clone, Copy)]
pub struct LaneAddress {
    pub space: Space,
    pub address: u64,
    /// Fewer than the instruction's where a buffer's range check cuts it short.
    pub bytes: u32,
}

pub type Addresses = [LaneAddress; LANES];

/// The register that holds what a store or an atomic writes.
pub fn data_operand(inst: &Inst) -> Operand {
    inst.sources[usize::from(!matches!(inst.opcode.info().unit, Unit::Buffer | Unit::Image))]
}

pub fn vector_queue(step: &Step) -> Queue {
    match () {
        _ if step.writes.is_empty() => Queue::Store,
        _ if step.issue.inst.takes_sampler() => Queue::Sample,
        _ => Queue::Load,
    }
}

/// The first dword that a load gives.
fn extended(word: u32, access: Access) -> u32 {
    let spare = 32u32.saturating_sub(8 * access.bytes);
    if access.signed { ((word << spare) as i32 >> spare) as u32 } else { word }
}

impl Machine<'_, '_> {
    pub fn load_or_store(&mut self, step: &Step, access: Access) -> Result<(), Fault> {
        let inst = &step.issue.inst;
        let stride = access.offset_unit.unwrap_or(1) as i32;
        let first = self.places(inst, inst.modifiers.offset * stride, access.bytes)?;
        let second_offset = i32::from(inst.modifiers.offset1) * stride;
        let second = access.offset_unit.map(|_| self.places(inst, second_offset, access.bytes)).transpose()?;
        if access.direction == Direction::Load {
            self.load(&first, vgpr(inst.results[0]), access)?;
        } else {
            self.store(&first, vgpr(data_operand(inst)), access)?;
        }
        second.iter().for_each(|second| self.trace_access(step, second, Space::Local));
        self.count_access(step, &first)?;
        let Some(second) = &second else { return Ok(()) };
        if access.direction == Direction::Load {
            self.load(second, vgpr(inst.results[0]) + access.bytes as usize / 4, access)?;
        } else {
            self.store(second, vgpr(inst.sources[2]), access)?;
        }
        self.check_visibility(step, second)
    }

    /// The offset adds to both addresses. Other waves, and this one too, see the data once it has waited for the load.
    pub fn load_to_lds(&mut self, step: &Step, access: Access) -> Result<(), Fault> {
        let inst = &step.issue.inst;
        let exec = self.wave.exec();
        let from = self.places(inst, inst.modifiers.offset, access.bytes)?;
        let start = self.wave.scalars[usize::from(M0)].wrapping_add_signed(inst.modifiers.offset);
        let to: Addresses = std::array::from_fn(|lane| {
            let address = start.wrapping_add(lane as u32 * access.lds_stride()).into();
            LaneAddress { space: Space::Local, address, bytes: access.bytes.max(4) }
        });
        for lane in lanes_of(exec) {
            let mut words = self.read(from[lane], lane)?;
            words[0] = extended(words[0], access);
            self.write(to[lane], lane, words)?;
        }
        self.trace_access(step, &from, Space::Global);
        self.trace_access(step, &to, Space::Local);
        self.enqueue(step, Queue::Load, false);
        self.wave.stores.push_transfer(&to, exec, &self.wave.scoreboard);
        self.among.map_or(Ok(()), |number| self.unwaited.check_load(number, &from, exec))
    }

    /// A flat access joins two queues, and its result comes through those that its lanes use.
    pub fn count_access(&mut self, step: &Step, places: &Addresses) -> Result<(), Fault> {
        let unit = step.info.unit;
        let exec = self.wave.exec();
        let uses =
            |local| unit != Unit::Flat || lanes_of(exec).any(|lane| (places[lane].space == Space::Local) == local);
        if matches!(unit, Unit::Lds | Unit::Flat) {
            self.trace_access(step, places, Space::Local);
            self.enqueue(step, Queue::Local, uses(true));
        }
        if unit != Unit::Lds {
            self.trace_access(step, places, Space::Global);
            if unit != Unit::Global {
                self.trace_access(step, places, Space::Private);
            }
            self.enqueue(step, vector_queue(step), uses(false));
        }
        self.check_write_in_draw(step, places)?;
        self.check_visibility(step, places)
    }

    fn check_visibility(&mut self, step: &Step, places: &Addresses) -> Result<(), Fault> {
        let exec = self.wave.exec();
        let wave = &mut *self.wave;
        let direction = step.info.access.map(|access| access.direction);
        wave.stores.check_transfers(places, exec, &wave.scoreboard)?;
        match (self.among.filter(|_| step.info.unit != Unit::Scratch), direction) {
            (Some(number), Some(Direction::Load)) => return self.unwaited.check_load(number, places, exec),
            (Some(_), _) if step.writes.is_empty() => wave.stores.push(places, exec, &wave.scoreboard),
            _ => {}
        }
        Ok(())
    }

    pub fn places(&self, inst: &Inst, offset: i32, bytes: u32) -> Result<Addresses, Fault> {
        let wave = &*self.wave;
        let unit = inst.opcode.info().unit;
        let address = inst.sources[0];
        let last = inst.sources[inst.sources.len() - 1];
        let at = |space, address| LaneAddress { space, address, bytes };
        let mut places = [at(Space::Global, 0); LANES];
        let wide = |lane| wave.lane(vgpr(address), 2, lane);
        match unit {
            Unit::Buffer => self.buffer_places(inst, &mut places)?,
            Unit::Image => self.image_places(inst, &mut places)?,
            Unit::Global if last == Operand::Null => {
                for (lane, place) in places[..wave.lanes].iter_mut().enumerate() {
                    place.address = wide(lane).wrapping_add_signed(offset.into());
                }
            }
            Unit::Global => {
                let base = wave.scalar(last, 2).wrapping_add_signed(offset.into());
                for (place, &offset) in places[..wave.lanes].iter_mut().zip(&wave.vgprs[vgpr(address)]) {
                    place.address = base.wrapping_add(offset.into());
                }
            }
            Unit::Lds => {
                for (place, &address) in places[..wave.lanes].iter_mut().zip(&wave.vgprs[vgpr(address)]) {
                    *place = at(Space::Local, address.wrapping_add_signed(offset).into());
                }
            }
            Unit::Scratch => {
                let addresses = wave.row(address);
                let base = (wave.scalar(last, 1) as u32).wrapping_add_signed(offset);
                let fragile = self.world.target.features.contains(Features::SCRATCH_CARRY_HAZARD)
                    && ![address, last].contains(&Operand::Null);
                for lane in lanes_of(wave.exec()) {
                    if fragile && addresses[lane] % 4 + base % 4 >= 4 {
                        let problem = "carries out of bit 1 of its address, which the hardware gets wrong";
                        return Err(Fault::in_lane(lane, problem));
                    }
                    places[lane] = at(Space::Private, base.wrapping_add(addresses[lane]).into());
                }
            }
            _ => {
                for (lane, place) in places[..wave.lanes].iter_mut().enumerate() {
                    // The register alone decides the space, whatever the offset.
                    let (space, start) = match wide(lane) >> 32 << 32 {
                        LOCAL_APERTURE => (Space::Local, LOCAL_APERTURE),
                        PRIVATE_APERTURE => (Space::Private, PRIVATE_APERTURE),
                        _ => (Space::Global, 0),
                    };
                    *place = at(space, (wide(lane) - start).wrapping_add_signed(offset.into()));
                }
            }
        }
        if matches!(unit, Unit::Scratch | Unit::Flat)
            && !wave.finds_scratch()
            && let Some(lane) = lanes_of(wave.exec()).find(|&lane| places[lane].space == Space::Private)
        {
            return Err(Fault::in_lane(lane, "reaches private memory, and flat_scratch does not point to it"));
        }
        Ok(places)
    }

    fn load(&mut self, places: &Addresses, first: usize, access: Access) -> Result<(), Fault> {
        let others = match access.bytes {
            4 => self.load_neighbours::<1>(places, first),
            8 => self.load_neighbours::<2>(places, first),
            16 => self.load_neighbours::<4>(places, first),
            _ => self.wave.exec(),
        };
        for lane in lanes_of(others) {
            let words = self.read(places[lane], lane)?;
            if access.bytes >= 4 {
                let registers = &mut self.wave.vgprs[first..first + access.bytes as usize / 4];
                registers.iter_mut().zip(words).for_each(|(register, word)| register[lane] = word);
                continue;
            }
            let register = &mut self.wave.vgprs[first][lane];
            let value = extended(words[0], access);
            let old = if self.world.target.features.contains(Features::D16_ZEROES) { 0 } else { *register };
            *register = match access.half {
                None => value,
                Some(Half::Low) => old & 0xffff_0000 | value & 0xffff,
                Some(Half::High) => old & 0xffff | value << 16,
            };
        }
        Ok(())
    }

    /// The quick way, for the lanes that read whole dwords from the same memory as the first. Returns the others.
    fn load_neighbours<const DWORDS: usize>(&mut self, places: &Addresses, first: usize) -> Mask {
        let mut others = self.wave.exec();
        let LaneAddress { space, address, .. } = places[others.trailing_zeros() as usize % LANES];
        let (base, bytes) = match space {
            Space::Global => self.world.dispatch.memory.region_near(address).unwrap_or_default(),
            Space::Local => (0, &*self.local),
            Space::Private => return others,
        };
        let registers: &mut [Row; DWORDS] = self.wave.vgprs[first..].first_chunk_mut().expect("they are declared");
        for lane in lanes_of(others) {
            let place = places[lane];
            let start = places[lane].address.wrapping_sub(base) as usize;
            let words = bytes.get(start..).and_then(|rest| rest.as_chunks().0.first_chunk::<DWORDS>());
            if let Some(words) = words.filter(|_| place.space == space && place.bytes as usize == 4 * DWORDS) {
                registers.iter_mut().zip(words).for_each(|(register, &word)| register[lane] = u32::from_le_bytes(word));
                others &= !(1 << lane);
            }
        }
        others
    }

    fn store(&mut self, places: &Addresses, first: usize, access: Access) -> Result<(), Fault> {
        let shift = if access.half == Some(Half::High) { 16 } else { 0 };
        for lane in lanes_of(self.wave.exec()) {
            let mut words = [0; 4];
            let registers = &self.wave.vgprs[first..first + access.bytes.div_ceil(4) as usize];
            words.iter_mut().zip(registers).for_each(|(word, register)| *word = register[lane] >> shift);
            // With a constant size, the host copies without a call.
            match places[lane] {
                place @ LaneAddress { bytes: 4, .. } => self.write(LaneAddress { bytes: 4, ..place }, lane, words)?,
                place => self.write(place, lane, words)?,
            }
        }
        Ok(())
    }

    /// Zeros follow the place's bytes.
    #[inline(always)]
    pub fn read(&mut self, place: LaneAddress, lane: usize) -> Result<[u32; 4], Fault> {
        let bytes = match place.space {
            _ if place.bytes == 0 => Ok(&[][..]),
            Space::Global => self.world.dispatch.memory.load(place.address, place.bytes as usize),
            _ => self.own_bytes(place, lane, "reads").map(|bytes| &*bytes),
        };
        let (whole, rest) = bytes.map_err(|stray| Fault::in_lane(lane, stray))?.as_chunks();
        let word = |index: usize| whole.get(index).map_or(0, |&word| u32::from_le_bytes(word));
        let part = rest.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        Ok([word(0) | part, word(1), word(2), word(3)])
    }

    #[inline(always)]
    pub fn write(&mut self, place: LaneAddress, lane: usize, words: [u32; 4]) -> Result<(), Fault> {
        let bytes = words.map(u32::to_le_bytes);
        let bytes = &bytes.as_flattened()[..place.bytes as usize];
        let written = match place.space {
            _ if place.bytes == 0 => Ok(()),
            Space::Global => self.world.dispatch.memory.store(place.address, bytes),
            _ => self.own_bytes(place, lane, "writes").map(|old| old.copy_from_slice(bytes)),
        };
        written.map_err(|stray| Fault::in_lane(lane, stray))
    }

    /// Bytes of the group's local memory, or of the lane's private memory.
    #[inline(always)]
    fn own_bytes(&mut self, place: LaneAddress, lane: usize, verb: &str) -> Result<&mut [u8], Stray> {
        let LaneAddress { space, address, bytes } = place;
        let is_stack = space == Space::Private && self.world.kernel.metadata.dynamic_stack;
        let (memory, name) = if space == Space::Local {
            (&mut *self.local, "local")
        } else {
            let size = self.world.private_bytes;
            if self.wave.private.is_empty() {
                self.wave.private = junk(size.next_multiple_of(4) * self.wave.lanes);
            }
            (&mut self.wave.private[lane * size.next_multiple_of(4)..][..size], "private")
        };
        let size = memory.len();
        let found = memory.get_mut(address as usize..address as usize + bytes as usize);
        let cause = if is_stack { ": the stack has overflowed" } else { "" };
        found.ok_or_else(|| format!("{verb} address {address:#x} of {name} memory, which has {size} bytes{cause}"))
    }
}
