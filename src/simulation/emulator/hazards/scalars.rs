//! An SGPR that the vector unit has read is stale for a while after its next write.

use super::{SA_SDST, VA_SDST, VA_VCC, awaits};
use crate::isa::{Data, Features, Issue, Kind, Operand, Target, Unit};
use crate::simulation::emulator::Fault;
use crate::simulation::emulator::wave::{Register, VCC, register_name, registers};

/// A bit for each SGPR, and one for all of VCC.
type Set = u128;
const VCC_BIT: Set = 1 << VCC;
const EVEN: Set = Set::MAX / 3;

pub struct Exposure {
    vector: bool,
    /// Those of arithmetic instructions and branches alone.
    reads: Set,
    writes: Set,
    /// What it makes liable to the hazard, before its own write and after it.
    watches_first: Set,
    watches_last: Set,
    /// What it frees from that.
    frees: Set,
    /// The writes that it waits for: the scalar unit's, and the vector unit's.
    settles: [Set; 2],
}

fn set<'a>(operands: impl Iterator<Item = (&'a Operand, &'a Kind)>, target: &Target) -> Set {
    let all = operands.flat_map(|(&operand, kind)| registers(operand, kind.dwords_on(target)));
    all.filter(|&register| register <= VCC + 1).fold(0, |set, register| set | 1 << register.min(VCC))
}

impl Exposure {
    pub fn new(issue: &Issue, target: &Target) -> Option<Self> {
        let any_read = target.features.contains(Features::SGPR_HAZARD);
        let mask_read = target.features.contains(Features::MASK_HAZARD) && target.wave_size == 64;
        if !any_read && !mask_read {
            return None;
        }
        let inst = &issue.inst;
        let unit = issue.inst.opcode.info().unit;
        let sources = || issue.insts().flat_map(|inst| inst.sources.iter().zip(&inst.opcode.info().sources));
        let reads = set(sources(), target);
        let writes = set(inst.results.iter().zip(&inst.opcode.info().results), target);
        let only = |condition: bool, set: Set| if condition { set } else { 0 };
        let vector = unit.is_valu();
        let computes = !unit.is_memory();
        let pairs = (reads | reads >> 1) & EVEN;
        let settles = match unit {
            Unit::Smem | Unit::Buffer | Unit::Image => [Set::MAX; 2],
            _ => {
                // The scalar unit waits for the vector unit's writes by itself.
                let own = only(computes && !vector, reads);
                let vcc = only(awaits(inst, VA_VCC) || own & VCC_BIT != 0, VCC_BIT);
                let others = only(awaits(inst, VA_SDST) || own & !VCC_BIT != 0, !VCC_BIT);
                [only(awaits(inst, SA_SDST), Set::MAX), vcc | others]
            }
        };
        Some(Self {
            vector,
            reads: only(computes, reads),
            writes: only(computes, writes),
            watches_first: only(vector && any_read, pairs | pairs << 1),
            watches_last: only(vector && mask_read, set(sources().filter(|(_, kind)| kind.data == Data::Mask), target)),
            frees: only(mask_read, writes),
            settles,
        })
    }
}

#[derive(Default)]
pub struct Unsettled {
    watched: Set,
    /// Watched registers whose last write may be on its way: from the scalar unit, and from the vector unit.
    written: [Set; 2],
}

impl Unsettled {
    #[inline]
    pub fn admit(&mut self, it: &Exposure) -> Result<(), Fault> {
        self.written = [0, 1].map(|unit| self.written[unit] & !it.settles[unit]);
        if let Some(unit) = self.written.iter().position(|written| written & it.reads != 0) {
            let register = (self.written[unit] & it.reads).trailing_zeros() as Register;
            let field = [["sa_sdst"; 2], ["va_sdst", "va_vcc"]][unit][usize::from(register == VCC)];
            let name = register_name(register);
            return Err(Fault::new(format!(
                "reads {name}, which was rewritten after the vector unit read it, with no wait for {field}"
            )));
        }
        self.watched |= it.watches_first;
        self.written = self.written.map(|written| written & !it.writes);
        self.written[usize::from(it.vector)] |= it.writes & self.watched;
        self.watched = self.watched & !it.frees | it.watches_last;
        Ok(())
    }
}
