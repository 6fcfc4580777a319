//! What binds the order of statements: the registers and the kinds of memory that they read and write.

use super::registers::{self, Registers};
use crate::codegen::machine::Statement;
use crate::isa::{Direction, Opcode, Target, Traits, Unit};

/// Numbers beyond the registers'. All vector accesses to one kind of memory keep their order, as some may be volatile.
const GLOBAL: u16 = registers::COUNT;
const LOCAL: u16 = GLOBAL + 1;
const PRIVATE: u16 = LOCAL + 1;
/// What a scalar load reads, which a later store may change.
const SCALAR: u16 = PRIVATE + 1;
/// A number that a pass can give a meaning of its own.
pub const SPARE: u16 = SCALAR + 1;

#[derive(Clone, Copy, Default)]
pub struct Footprint {
    pub reads: Registers,
    pub writes: Registers,
}

impl Footprint {
    /// That of a statement which nothing may pass.
    pub const EVERYTHING: Footprint = Footprint { reads: Registers::ALL, writes: Registers::ALL };

    pub fn of(statement: &Statement, target: &Target) -> Self {
        if is_fixed(statement) {
            return Self::EVERYTHING;
        }
        let mut footprint = Self::default();
        for inst in statement.issue.insts() {
            footprint.reads |= Registers::read_by(inst, target);
            footprint.writes |= Registers::written_by(inst, target);
        }
        let info = statement.opcode().info();
        let direction = info.access.map(|access| access.direction);
        let orders: &[u16] = match (info.unit, direction) {
            (Unit::Salu | Unit::Valu | Unit::Transcendental | Unit::Parameter, _) => &[],
            (Unit::Smem, Some(_)) => {
                footprint.reads.extend([SCALAR]);
                &[]
            }
            (Unit::Lds, _) => &[LOCAL],
            _ if info.access.is_some_and(|access| access.to_lds) => &[GLOBAL, LOCAL],
            (Unit::Scratch, _) => &[PRIVATE],
            (Unit::Global | Unit::Buffer | Unit::Image, Some(Direction::Load)) => &[GLOBAL],
            (Unit::Global | Unit::Buffer | Unit::Image, Some(_)) => &[GLOBAL, SCALAR],
            _ => &[GLOBAL, LOCAL, PRIVATE, SCALAR],
        };
        footprint.writes.extend(orders.iter().copied());
        footprint
    }

    pub fn conflicts(&self, other: &Footprint) -> bool {
        self.writes.meets(&other.reads) || self.writes.meets(&other.writes) || self.reads.meets(&other.writes)
    }

    pub fn add(&mut self, other: &Footprint) {
        self.reads |= other.reads;
        self.writes |= other.writes;
    }
}

/// Whether nothing may pass it.
pub fn is_fixed(statement: &Statement) -> bool {
    let inst = &statement.issue.inst;
    let info = statement.opcode().info();
    // Scalar instructions with no result change the wave's state, and those with no source read it.
    let stateful = inst.results.is_empty() || inst.sources.is_empty() && inst.opcode != Opcode::S_MOVK_I32;
    info.unit == Unit::Branch
        || info.unit == Unit::Salu && stateful
        || info.traits.contains(Traits::RELATIVE)
        || matches!(inst.opcode, Opcode::S_NOP | Opcode::S_SENDMSG)
        || statement.link.is_some()
}
