//! The counters of pending accesses, and the instructions that wait for them.

use crate::isa::NO_EXPORT_WAIT;
use smallvec::SmallVec;

use crate::isa::{Inst, Opcode, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Loads,
    Stores,
    Samples,
    Local,
    Scalar,
    /// Exports that have yet to read their sources, and loads of parameters.
    Exports,
}

pub const COUNTERS: usize = 6;

/// The most accesses that may stay pending on each of a target's own counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Waitcnt(pub [Option<u8>; COUNTERS]);

/// A count that waits for nothing.
const FULL: u8 = 63;

/// The instructions that wait for one counter. `s_waitcnt` takes those for which a target has none.
const SINGLE: [(Counter, Opcode); 7] = [
    (Counter::Exports, Opcode::S_WAIT_EXPCNT),
    (Counter::Loads, Opcode::S_WAIT_LOADCNT),
    (Counter::Stores, Opcode::S_WAIT_STORECNT),
    (Counter::Stores, Opcode::S_WAITCNT_VSCNT),
    (Counter::Samples, Opcode::S_WAIT_SAMPLECNT),
    (Counter::Local, Opcode::S_WAIT_DSCNT),
    (Counter::Scalar, Opcode::S_WAIT_KMCNT),
];

/// These wait for one in their high byte, and for [`Counter::Local`] in their low one.
const DOUBLE: [(Counter, Opcode); 2] =
    [(Counter::Loads, Opcode::S_WAIT_LOADCNT_DSCNT), (Counter::Stores, Opcode::S_WAIT_STORECNT_DSCNT)];

impl Counter {
    /// The one that does this one's counting on a target.
    pub fn on(self, target: &Target) -> Self {
        match self {
            _ if SINGLE.iter().any(|&(counter, opcode)| counter == self && target.has(opcode)) => self,
            Self::Loads | Self::Stores | Self::Samples => Self::Loads,
            Self::Local | Self::Scalar => Self::Local,
            Self::Exports => self,
        }
    }
}

impl Waitcnt {
    pub fn get(&self, counter: Counter) -> Option<u8> {
        self.0[counter as usize]
    }

    pub fn take(&mut self, counter: Counter) -> Option<u8> {
        self.0[counter as usize].take()
    }

    /// Leaves at most so many pending.
    pub fn tighten(&mut self, counter: Counter, left: u8, target: &Target) {
        let limit = &mut self.0[counter.on(target) as usize];
        let full = if counter == Counter::Exports { NO_EXPORT_WAIT } else { FULL };
        *limit = Some(limit.unwrap_or(full - 1).min(left));
    }

    /// What an instruction waits for, if it is a wait.
    pub fn of(inst: &Inst, target: &Target) -> Option<Self> {
        let immediate = inst.modifiers.offset;
        let mut limits = Self::default();
        let find = |rows: &[(Counter, Opcode)]| rows.iter().find(|row| row.1 == inst.opcode).map(|row| row.0);
        let mut set =
            |counter: Counter, left: i32| limits.0[counter as usize] = Some(left as u8).filter(|&it| it < FULL);
        if let Some(counter) = find(&SINGLE) {
            set(counter, immediate.min(FULL.into()));
        } else if let Some(counter) = find(&DOUBLE) {
            set(counter, immediate >> 8);
            set(Counter::Local, immediate);
        } else if inst.opcode == Opcode::S_WAITCNT {
            (limits.0[Counter::Loads as usize], limits.0[Counter::Local as usize]) = target.waitcnt_fields(immediate);
            limits.0[Counter::Exports as usize] = target.expcnt(immediate);
        } else {
            return None;
        }
        Some(limits)
    }

    /// The fewest instructions that wait so. There is one even if it waits for nothing.
    pub fn instructions(mut self, target: &Target) -> SmallVec<[Inst; 2]> {
        let mut insts = SmallVec::new();
        let is_idle = self == Self::default();
        if !target.has(Opcode::S_WAIT_DSCNT) {
            let [loads, local, exports] =
                [Counter::Loads, Counter::Local, Counter::Exports].map(|counter| self.take(counter));
            if is_idle || loads.or(local).or(exports).is_some() {
                insts.push(Inst::immediate(
                    Opcode::S_WAITCNT,
                    target.with_expcnt(target.waitcnt(loads, local), exports),
                ));
            }
        } else if is_idle {
            insts.push(Inst::immediate(Opcode::S_WAIT_DSCNT, FULL.into()));
        }
        for (counter, opcode) in DOUBLE {
            if let (Some(high), Some(low)) = (self.get(counter), self.get(Counter::Local)) {
                insts.push(Inst::immediate(opcode, i32::from(high) << 8 | i32::from(low)));
                self.take(counter);
                self.take(Counter::Local);
            }
        }
        for (counter, opcode) in SINGLE.into_iter().filter(|&(_, opcode)| target.has(opcode)) {
            insts.extend(self.get(counter).map(|left| Inst::immediate(opcode, left.into())));
        }
        insts
    }
}
