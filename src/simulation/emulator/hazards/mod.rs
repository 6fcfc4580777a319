//! The checks on hazards: where the hardware does not wait for a result by itself. They share nothing with the
//! compiler's remedies.

mod clauses;
mod distances;
mod halves;
mod scalars;

use std::ops::Range;

use super::Fault;
use super::step::Step;
use crate::isa::{Features, Inst, Issue, NO_VECTOR_WAIT, Opcode, Target, Unit};

/// The fields of `s_waitcnt_depctr` that count results: vector ones, and scalar ones by where they come from.
const VA_VDST: i32 = 0xf000;
const VA_SDST: i32 = 0x0e00;
const VA_VCC: i32 = 0x0002;
const SA_SDST: i32 = 0x0001;

fn awaits(inst: &Inst, field: i32) -> bool {
    inst.opcode == Opcode::S_WAITCNT_DEPCTR && inst.modifiers.offset & field == 0
}

pub fn awaits_vector_results(inst: &Inst) -> bool {
    awaits(inst, VA_VDST)
}

/// Whether every vector instruction before it has written its result once it issues.
pub fn drains(inst: &Inst) -> bool {
    let unit = inst.opcode.info().unit;
    let is_patient_load = unit == Unit::Parameter && inst.modifiers.wait & NO_VECTOR_WAIT == 0;
    unit.is_vmem() || matches!(unit, Unit::Lds | Unit::Export) || is_patient_load || awaits_vector_results(inst)
}

fn meet(a: &Range<u16>, b: &Range<u16>) -> bool {
    a.start < b.end && b.start < a.end
}

/// An instruction's part in the target's hazards, as far as its bytes decide.
pub struct Exposure {
    distances: distances::Exposure,
    scalars: Option<scalars::Exposure>,
    halves: bool,
    clauses: bool,
}

impl Exposure {
    pub fn new(issue: &Issue, target: &Target) -> Self {
        Self {
            distances: distances::Exposure::new(issue, target),
            scalars: scalars::Exposure::new(issue, target),
            halves: target.features.contains(Features::PARTIAL_FORWARDING_HAZARD) && target.wave_size == 64,
            clauses: target.features.contains(Features::REPLAYS),
        }
    }

    /// It stands for an instruction that M0 has steered, and goes wrong where that one would too.
    pub fn inherit(&mut self, steered: &Self) {
        self.distances.inherit(&steered.distances);
    }
}

/// What a wave's last instructions have left unsafe.
#[derive(Default)]
pub struct Hazards {
    distances: distances::Threats,
    scalars: scalars::Unsettled,
    halves: halves::Recent,
    clause: clauses::Clause,
}

impl Hazards {
    /// Checks that an instruction may run now, and counts it.
    #[inline(always)]
    pub fn admit(&mut self, step: &Step) -> Result<(), Fault> {
        let exposure = &step.exposure;
        if let Some(scalars) = &exposure.scalars {
            self.scalars.admit(scalars)?;
        }
        if exposure.halves {
            self.halves.admit(step)?;
        }
        if exposure.clauses {
            self.clause.admit(step)?;
        }
        self.distances.admit(&exposure.distances, step.issue.inst.opcode)
    }
}
