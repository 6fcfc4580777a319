//! What extraction takes each instruction to cost.

use crate::isa::{Opcode, Target, Unit};

/// A cost for each instruction, where a plain vector one costs 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Costs(Vec<f32>);

impl Costs {
    /// Slow instructions cost less than their cycles, since other waves fill most of those. A scalar one costs less than
    /// a vector one, as it frees a VGPR, and a long encoding breaks ties.
    pub(crate) fn of(target: &Target) -> Self {
        let cost = |opcode: Opcode| match opcode.info().unit {
            Unit::Salu => 0.9,
            // The scalar unit waits long for what the vector one gives it.
            _ if opcode == Opcode::V_READFIRSTLANE_B32 => 2.0,
            _ => {
                0.75 + 0.25 * (target.timing(opcode).issue / target.timing(Opcode::V_MOV_B32).issue) as f32
                    + if target.has_short_form(opcode) { 0.0 } else { 0.05 }
            }
        };
        Self(Opcode::all().map(cost).collect())
    }

    pub(crate) fn get(&self, opcode: Opcode) -> f32 {
        self.0[opcode.index()]
    }

    pub(super) fn set(&mut self, opcode: Opcode, cost: f32) {
        self.0[opcode.index()] = cost;
    }
}
