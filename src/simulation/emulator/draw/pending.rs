//! The exports and the parameter loads that are on their way, which `expcnt` counts.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::isa::{NO_EXPORT_WAIT, NO_VECTOR_WAIT, Opcode, Unit};
use crate::simulation::emulator::Fault;
use crate::simulation::emulator::hazards::drains;
use crate::simulation::emulator::step::Step;
use crate::simulation::emulator::wave::{Register, register_name};

type Registers = SmallVec<[Register; 6]>;

#[derive(Default)]
pub struct Pending {
    /// From the oldest on: whether it is a load, and the registers that it has yet to write, or else to read.
    queue: VecDeque<(bool, Registers)>,
    /// The registers of the last vector instructions, which may still be at work.
    vector: VecDeque<Registers>,
}

fn keep_last<T>(queue: &mut VecDeque<T>, count: u8) {
    queue.drain(..queue.len().saturating_sub(count.into()));
}

impl Pending {
    /// Leaves at most so many.
    pub fn wait(&mut self, left: u8) {
        keep_last(&mut self.queue, left);
    }

    pub fn drain_vector_unit(&mut self) {
        self.vector.clear();
    }

    /// Checks that an instruction may run now, and counts it.
    pub fn admit(&mut self, step: &Step, has_parameter_loads: bool) -> Result<(), Fault> {
        let inst = &step.issue.inst;
        let unit = step.info.unit;
        if matches!(inst.opcode, Opcode::V_INTERP_P10_F32 | Opcode::V_INTERP_P2_F32) {
            self.wait(inst.modifiers.wait);
        }
        for (is_load, held) in &self.queue {
            let among =
                |registers: &[Register]| held.iter().find(|it| registers.contains(it)).map(|&it| register_name(it));
            let problem = match (is_load, among(&step.reads[..]).filter(|_| *is_load), among(&step.writes[..])) {
                (_, Some(name), _) => format!("reads {name} before its parameter load was waited for"),
                // Parameter loads arrive in order.
                (true, _, Some(name)) if unit != Unit::Parameter => {
                    format!("overwrites {name} while a parameter load into it is pending")
                }
                (false, _, Some(name)) => format!("overwrites {name} before the export that reads it was waited for"),
                _ => continue,
            };
            return Err(Fault::new(problem));
        }
        match unit {
            Unit::Export => self.queue.push_back((false, step.reads[..].into())),
            Unit::Parameter => {
                keep_last(&mut self.vector, inst.modifiers.wait & NO_VECTOR_WAIT);
                if let Some(&register) = step.writes.iter().find(|it| self.vector.iter().any(|used| used.contains(it)))
                {
                    let name = register_name(register);
                    return Err(Fault::new(format!(
                        "overwrites {name} without waiting for the vector instruction that uses it"
                    )));
                }
                self.queue.push_back((true, step.writes[..].into()));
            }
            _ if unit.is_valu() && !has_parameter_loads => return Ok(()),
            _ if unit.is_valu() => {
                self.vector.push_back(step.reads.iter().chain(&step.writes[..]).copied().collect());
                keep_last(&mut self.vector, NO_VECTOR_WAIT);
                return Ok(());
            }
            _ => {}
        }
        // The counter holds no more, so the next one waits for the oldest.
        self.wait(NO_EXPORT_WAIT);
        if drains(inst) {
            self.drain_vector_unit();
        }
        Ok(())
    }
}
