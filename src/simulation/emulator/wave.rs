//! A wave's registers.

use std::ops::{Deref, Range};

use super::clock::Clock;
use super::draw::Duties;
use super::hazards::Hazards;
use super::scoreboard::Scoreboard;
use super::visibility::Stores;
use crate::isa::meaning::Mode;
use crate::isa::{Operand, Special};
use crate::simulation::launch::JUNK;
pub use crate::simulation::launch::lanes_of;
use crate::simulation::throughput::Trace;

/// The most that a wave has. One of 32 leaves the rest of each row alone.
pub const LANES: usize = 64;

/// One VGPR.
pub type Row = [u32; LANES];
/// A bit for each lane.
pub type Mask = u64;

/// Registers of all kinds have one numbering, in which the SGPRs come first.
pub type Register = u16;
pub const VCC: Register = 106;
pub const EXEC: Register = 108;
pub const M0: Register = 110;
/// The register after it holds the zeros that a 64-bit read sees above it.
pub const SCC: Register = 111;
pub const FLAT_SCRATCH: Register = 113;
/// `ttmp8` and `ttmp9` follow it, and then one more for a 64-bit read.
pub const TTMP7: Register = 115;
pub const FIRST_VGPR: Register = 119;
/// The AGPRs follow all VGPRs, and an instruction that runs names them as those.
pub const AGPR_ROWS: u16 = 256;
pub type Scalars = [u32; FIRST_VGPR as usize];

/// The length of a table with an entry for each register. Its last two entries stand for no register: one is never
/// written, and the other never read.
pub const TABLE: usize = 1024;
const UNWRITTEN: Register = TABLE as Register - 1;
const UNREAD: Register = TABLE as Register - 2;
const USUAL: usize = 4;

/// Registers that an instruction reads or writes. Most lists are short, and are walked with no branch.
pub struct RegisterList {
    all: Vec<Register>,
    read: [Register; USUAL],
    written: [Register; USUAL],
}

impl From<Vec<Register>> for RegisterList {
    fn from(all: Vec<Register>) -> Self {
        let padded = |padding| std::array::from_fn(|index| all.get(index).copied().unwrap_or(padding));
        Self { read: padded(UNWRITTEN), written: padded(UNREAD), all }
    }
}

impl Deref for RegisterList {
    type Target = [Register];

    fn deref(&self) -> &[Register] {
        &self.all
    }
}

impl RegisterList {
    /// The greatest of their entries.
    #[inline(always)]
    pub fn most<T: Copy + Ord>(&self, table: &[T; TABLE]) -> T {
        let entry = |register: Register| table[usize::from(register) % TABLE];
        let [a, b, c, d] = self.read;
        let usual = entry(a).max(entry(b)).max(entry(c).max(entry(d)));
        if self.all.len() <= USUAL { usual } else { self.all[USUAL..].iter().map(|&it| entry(it)).fold(usual, T::max) }
    }

    #[inline(always)]
    pub fn set<T: Copy>(&self, table: &mut [T; TABLE], value: T) {
        let mut set = |register: &Register| table[usize::from(*register) % TABLE] = value;
        if self.all.len() <= USUAL { self.written.iter().for_each(&mut set) } else { self.all.iter().for_each(set) }
    }
}

/// Where local and private memory appear among flat addresses.
pub const LOCAL_APERTURE: u64 = 1 << 48;
pub const PRIVATE_APERTURE: u64 = 2 << 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    AtBarrier,
    Ended,
}

pub struct Wave {
    pub state: State,
    /// 32 or 64.
    pub lanes: usize,
    /// The next instruction's place in the code object's image.
    pub next: u64,
    pub mode: Mode,
    /// Whether M0 steers the VGPRs of vector instructions.
    pub indexing: bool,
    pub scalars: Scalars,
    /// The rows behind the declared VGPRs hold the values within one instruction.
    pub vgprs: Vec<Row>,
    /// The private memory of one lane after another. Empty until it is used.
    pub private: Vec<u8>,
    /// Where that lies for a target on which the kernel has to find it.
    pub scratch_address: u64,
    pub scoreboard: Scoreboard,
    pub hazards: Hazards,
    pub clock: Clock,
    pub stores: Stores,
    /// If the model of throughput wants one.
    pub trace: Option<Trace>,
    /// If it is of a stage that draws.
    pub duties: Option<Box<Duties>>,
}

/// The first register of an operand.
pub fn register(operand: Operand) -> Option<Register> {
    Some(match operand {
        Operand::Sgpr { first, .. } => first,
        Operand::Vgpr { first, .. } => FIRST_VGPR + first,
        Operand::Special(Special::Vcc) => VCC,
        Operand::Special(Special::VccHi) => VCC + 1,
        Operand::Special(Special::Exec) => EXEC,
        Operand::Special(Special::ExecHi) => EXEC + 1,
        Operand::Special(Special::M0) => M0,
        Operand::Special(Special::Scc) => SCC,
        Operand::Special(Special::FlatScratch) => FLAT_SCRATCH,
        Operand::Special(Special::FlatScratchHi) => FLAT_SCRATCH + 1,
        Operand::Special(Special::Ttmp7) => TTMP7,
        Operand::Special(Special::Ttmp8) => TTMP7 + 1,
        Operand::Special(Special::Ttmp9) => TTMP7 + 2,
        Operand::Agpr { first, .. } => FIRST_VGPR + AGPR_ROWS + first,
        Operand::Special(Special::SharedBase | Special::PrivateBase) | Operand::Constant(_) | Operand::Null => {
            return None;
        }
    })
}

/// All registers of an operand, which has so many dwords unless it says so itself.
pub fn registers(operand: Operand, dwords: u8) -> Range<Register> {
    let count = match operand {
        Operand::Sgpr { count, .. } | Operand::Vgpr { count, .. } | Operand::Agpr { count, .. } => count,
        _ => dwords,
    };
    register(operand).map_or(0..0, |first| first..first + u16::from(count))
}

/// The value of an operand that is no register.
pub fn fixed_value(operand: Operand, dwords: u8) -> u64 {
    match operand {
        Operand::Constant(bits) => bits,
        Operand::Special(Special::SharedBase) if dwords == 2 => LOCAL_APERTURE,
        Operand::Special(Special::PrivateBase) if dwords == 2 => PRIVATE_APERTURE,
        _ => 0,
    }
}

pub fn register_name(register: Register) -> String {
    match register {
        ..VCC => format!("s{register}"),
        VCC..FLAT_SCRATCH => {
            ["vcc_lo", "vcc_hi", "exec_lo", "exec_hi", "m0", "scc", "scc"][usize::from(register - VCC)].into()
        }
        FLAT_SCRATCH..TTMP7 => ["flat_scratch_lo", "flat_scratch_hi"][usize::from(register - FLAT_SCRATCH)].into(),
        TTMP7..FIRST_VGPR => format!("ttmp{}", register - TTMP7 + 7),
        _ if register < FIRST_VGPR + AGPR_ROWS => format!("v{}", register - FIRST_VGPR),
        _ => format!("a{}", register - FIRST_VGPR - AGPR_ROWS),
    }
}

/// The index of a VGPR operand in [`Wave::vgprs`].
pub fn vgpr(operand: Operand) -> usize {
    match operand {
        Operand::Vgpr { first, .. } => first.into(),
        _ => unreachable!("the decoder allows only a VGPR here"),
    }
}

pub fn has_lane(mask: Mask, lane: usize) -> bool {
    mask >> lane & 1 != 0
}

impl Wave {
    pub fn new(lanes: usize, vgprs: u16, entry: u64, mode: Mode) -> Self {
        let mut scalars = [JUNK; FIRST_VGPR as usize];
        for (register, value) in [(SCC, JUNK & 1), (SCC + 1, 0), (EXEC + 1, 0)] {
            scalars[usize::from(register)] = value;
        }
        Self {
            state: State::Running,
            lanes,
            next: entry,
            mode,
            indexing: false,
            scalars,
            vgprs: vec![[JUNK; LANES]; vgprs.into()],
            private: Vec::new(),
            scratch_address: 0,
            scoreboard: Scoreboard::new(),
            hazards: Hazards::default(),
            clock: Clock::new(),
            trace: None,
            duties: None,
            stores: Stores::default(),
        }
    }

    /// Adds to the trace, if there is one, at the wave's present time.
    #[inline(always)]
    pub fn record(&mut self, add: impl FnOnce(&mut Trace, u64)) {
        if let Some(trace) = &mut self.trace {
            add(trace, self.clock.now);
        }
    }

    /// Whether `flat_scratch` points to the wave's private memory.
    pub fn finds_scratch(&self) -> bool {
        self.scalar(Operand::Special(Special::FlatScratch), 2) == self.scratch_address
    }

    pub fn exec(&self) -> Mask {
        let high = if self.lanes == LANES { self.scalars[usize::from(EXEC + 1)] } else { 0 };
        Mask::from(self.scalars[usize::from(EXEC)]) | Mask::from(high) << 32
    }

    /// One or two dwords of an operand that is no VGPR.
    pub fn scalar(&self, operand: Operand, dwords: u8) -> u64 {
        let word = |register: Register| u64::from(self.scalars[usize::from(register)]);
        match register(operand) {
            Some(first) if dwords == 1 => word(first),
            Some(first) => word(first) | word(first + 1) << 32,
            None => fixed_value(operand, dwords),
        }
    }

    pub fn set_scalar(&mut self, operand: Operand, dwords: u8, value: u64) {
        if let Some(first) = register(operand).map(usize::from) {
            self.scalars[first] = value as u32;
            if dwords == 2 {
                self.scalars[first + 1] = (value >> 32) as u32;
            }
        }
    }

    /// The words of a descriptor in SGPRs.
    pub fn tuple<const N: usize>(&self, operand: Operand) -> [u32; N] {
        let first = usize::from(register(operand).expect("the decoder allows only SGPRs here"));
        std::array::from_fn(|index| self.scalars[first + index])
    }

    /// A 32-bit operand of any kind, in every lane.
    pub fn row(&self, operand: Operand) -> Row {
        match operand {
            Operand::Vgpr { first, .. } => self.vgprs[usize::from(first)],
            _ => [self.scalar(operand, 1) as u32; LANES],
        }
    }

    /// One or two dwords of a lane, from that VGPR on.
    pub fn lane(&self, first: usize, dwords: usize, lane: usize) -> u64 {
        let high = if dwords == 2 { self.vgprs[first + 1][lane] } else { 0 };
        u64::from(self.vgprs[first][lane]) | u64::from(high) << 32
    }
}
