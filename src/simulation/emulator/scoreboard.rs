//! The scoreboard of pending memory accesses, which checks that `s_waitcnt` covers each use of their results.

use std::collections::VecDeque;

use super::Fault;
use super::step::Step;
use super::wave::{Register, TABLE, register_name};
use crate::isa::{Features, Opcode, Target, Unit};

/// Accesses that a wait counts. Those of a queue finish in order, but for scalar loads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Load,
    Local,
    Scalar,
    Sample,
    Store,
}

pub const QUEUES: usize = 5;
/// No counter holds more.
pub const MOST_PENDING: u8 = 63;

/// A register has a byte for each queue that returns data, which counts the pending accesses that write it. A fifth
/// byte marks it as stale.
const STALE: u64 = 1 << 32;

impl Queue {
    const fn unit(self) -> u64 {
        1 << (8 * self as u64)
    }

    /// The one in which the target counts accesses of this kind.
    pub fn on(self, target: &Target) -> Self {
        let apart = match self {
            Self::Store => target.has(Opcode::S_WAITCNT_VSCNT) || target.has(Opcode::S_WAIT_STORECNT),
            Self::Sample => target.has(Opcode::S_WAIT_SAMPLECNT),
            _ => true,
        };
        if apart { self } else { Self::Load }
    }

    /// What its counter holds. A further access waits for the oldest.
    pub fn capacity(self, target: &Target) -> u8 {
        let longest_wait = || target.waitcnt_fields(target.waitcnt(None, Some(u8::MAX))).1;
        let is_short = self == Self::Local && target.has(Opcode::S_WAITCNT);
        is_short.then(longest_wait).flatten().map_or(MOST_PENDING, |it| it + 1)
    }
}

pub struct Scoreboard {
    registers: [u64; TABLE],
    /// The registers that pending accesses write, each with the number of its access.
    pending: [VecDeque<(u64, Register)>; QUEUES],
    /// How many accesses each queue has taken, and how many of them are known to have finished.
    issued: [u64; QUEUES],
    finished: [u64; QUEUES],
}

impl Scoreboard {
    pub fn new() -> Self {
        Self { registers: [0; TABLE], pending: Default::default(), issued: [0; QUEUES], finished: [0; QUEUES] }
    }

    /// Checks that an instruction may run now.
    #[inline(always)]
    pub fn admit(&mut self, step: &Step, features: Features) -> Result<(), Fault> {
        if step.reads.most(&self.registers) | step.writes.most(&self.registers) != 0 {
            self.admit_marked(step, features)?;
        }
        Ok(())
    }

    #[cold]
    fn admit_marked(&mut self, step: &Step, features: Features) -> Result<(), Fault> {
        if let Some(&register) = step.reads.iter().find(|&&register| self.registers[usize::from(register)] != 0) {
            let name = register_name(register);
            return Err(Fault::new(match self.registers[usize::from(register)] {
                STALE => format!("uses {name}, which a scalar load took from bytes that this dispatch wrote"),
                _ => format!("reads {name} before its load was waited for"),
            }));
        }
        // A later access in the same queue arrives later, so it may take the register over.
        let own = match step.info.unit {
            Unit::Lds => 0xff * Queue::Local.unit(),
            Unit::Image if step.issue.inst.takes_sampler() && features.contains(Features::POINT_SAMPLE_HAZARD) => 0,
            unit if unit.is_vmem() && !features.contains(Features::UNORDERED_LOADS) => 0xff * Queue::Load.unit(),
            _ => 0,
        };
        for &register in step.writes.iter() {
            let marks = &mut self.registers[usize::from(register)];
            *marks &= !STALE;
            if *marks & !own != 0 {
                let name = register_name(register);
                return Err(Fault::new(format!("overwrites {name} while a load into it is pending")));
            }
        }
        Ok(())
    }

    pub fn is_pending(&self, register: Register) -> bool {
        self.registers[usize::from(register)] != 0
    }

    /// Counts an access that will write these registers, and returns its number in the queue.
    pub fn issue(&mut self, queue: Queue, registers: &[Register]) -> u64 {
        self.issued[queue as usize] += 1;
        let number = self.issued[queue as usize];
        for &register in registers {
            self.registers[usize::from(register)] += queue.unit();
            self.pending[queue as usize].push_back((number, register));
        }
        number
    }

    /// Leaves at most so many accesses pending, and returns the number of the last that has finished by this wait.
    pub fn wait(&mut self, queue: Queue, left: u8) -> Option<u64> {
        let number = self.issued[queue as usize].saturating_sub(left.into());
        (number > self.finished[queue as usize]).then(|| {
            self.finished[queue as usize] = number;
            while let Some((_, register)) = self.pending[queue as usize].pop_front_if(|first| first.0 <= number) {
                self.registers[usize::from(register)] -= queue.unit();
            }
            number
        })
    }

    /// A scalar load gave this register bytes that the scalar cache may have missed a store to.
    pub fn mark_stale(&mut self, register: Register) {
        self.registers[usize::from(register)] |= STALE;
    }

    /// The number of the last access in a queue.
    pub fn issued(&self, queue: Queue) -> u64 {
        self.issued[queue as usize]
    }

    pub fn is_idle(&self) -> bool {
        self.issued == self.finished
    }

    /// Whether no wait has covered the access of that number yet.
    pub fn awaits(&self, queue: Queue, number: u64) -> bool {
        number > self.finished[queue as usize]
    }
}
