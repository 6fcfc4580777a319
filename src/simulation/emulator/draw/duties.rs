//! What a wave that draws owes the hardware, and the checks of each instruction against that.

use std::ops::Range;
use std::rc::Rc;

use super::config::Config;
use super::exports::Exports;
use super::pending::Pending;
use super::pixels::Pixels;
use crate::isa::{Direction, Opcode, Traits};
use crate::simulation::emulator::Fault;
use crate::simulation::emulator::group::Machine;
use crate::simulation::emulator::memory::{Addresses, Space};
use crate::simulation::emulator::scoreboard::Queue;
use crate::simulation::emulator::step::Step;
use crate::simulation::emulator::wave::{M0, Mask, lanes_of};

/// What a wave works on.
pub enum Work {
    Patches,
    Vertices(Vertices),
    Pixels(Pixels),
}

pub struct Vertices {
    /// The lanes that have one, and those that have a primitive.
    pub lanes: Mask,
    pub primitives: Mask,
    /// What M0 must hold at the allocation message, while this wave has yet to send that.
    pub allocation: Option<u32>,
    /// The addresses of the attribute ring, and the number of the last store to it.
    pub ring: Range<u64>,
    pub last_ring_store: u64,
}

pub struct Duties {
    pub config: Rc<Config>,
    pub work: Work,
    pub exports: Exports,
    pub pending: Pending,
}

impl Duties {
    pub fn new(config: &Rc<Config>, work: Work) -> Self {
        Self { config: config.clone(), work, exports: Exports::default(), pending: Pending::default() }
    }
}

impl Machine<'_, '_> {
    /// Comes before each instruction of a wave that draws, but for waits and hints.
    pub fn admit_in_draw(&mut self, step: &Step) -> Result<(), Fault> {
        let exec = self.wave.exec();
        let Some(duties) = &mut self.wave.duties else { return Ok(()) };
        duties.pending.admit(step, duties.config.graphics.attribute_ring)?;
        if let Work::Pixels(pixels) = &mut duties.work {
            pixels.admit(step, exec)?;
        }
        match step.issue.inst.opcode {
            Opcode::S_ENDPGM => duties.check_end(),
            _ if step.info.traits.contains(Traits::INTERPOLATES) => self.supply_coefficients(&step.issue.inst),
            _ => Ok(()),
        }
    }

    pub fn allocate_exports(&mut self) -> Result<(), Fault> {
        let m0 = self.wave.scalars[usize::from(M0)];
        let owed = match self.wave.duties.as_deref_mut() {
            Some(Duties { work: Work::Vertices(vertices), .. }) => vertices.allocation.take(),
            _ => None,
        };
        match owed {
            Some(counts) if counts == m0 => Ok(()),
            Some(counts) => Err(Fault::new(format!("allocates {m0:#x} in m0, and the group has {counts:#x}"))),
            None => Err(Fault::new("sends an allocation message that the hardware does not expect of this wave")),
        }
    }

    /// Comes after an access was counted.
    pub fn check_write_in_draw(&mut self, step: &Step, places: &Addresses) -> Result<(), Fault> {
        let exec = self.wave.exec();
        let writes = step.info.access.is_some_and(|access| access.direction != Direction::Load);
        let Some(Duties { config, work, exports, .. }) = self.wave.duties.as_deref_mut().filter(|_| writes) else {
            return Ok(());
        };
        let mut writers = lanes_of(exec).filter(|&lane| places[lane].space == Space::Global && places[lane].bytes != 0);
        match work {
            Work::Pixels(pixels) => match writers.find(|&lane| config.skips_hidden || !pixels.covers(lane)) {
                Some(lane) if pixels.covers(lane) => Err(Fault::in_lane(
                    lane,
                    "writes to memory, and without exec_on_hier_fail the hardware may skip the pixel",
                )),
                Some(lane) => Err(Fault::in_lane(lane, "writes to memory from a helper lane")),
                None => Ok(()),
            },
            Work::Vertices(vertices) if writers.any(|lane| vertices.ring.contains(&places[lane].address)) => {
                vertices.last_ring_store = self.wave.scoreboard.issued(Queue::Store);
                match config.graphics.ring_hazard && exports.is_done {
                    true => Err(Fault::new(
                        "stores to the attribute ring after the last position, when the rasteriser may have started",
                    )),
                    false => Ok(()),
                }
            }
            Work::Vertices(_) | Work::Patches => Ok(()),
        }
    }
}
