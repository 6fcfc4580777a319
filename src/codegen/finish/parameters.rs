//! A load of a parameter writes its register without regard to the instructions that still use it. It says itself how
//! many vector instructions may be under way, and must follow a wait for the sources of an access.

use super::flow::{self, Edit, State};
use super::hazards;
use super::registers::Registers;
use crate::codegen::machine::Physical;
use crate::isa::{Issue, NO_SOURCE_WAIT, NO_VECTOR_WAIT, Opcode, Target, Unit};

pub fn set_waits(code: &mut Physical, target: &Target) {
    if target.has(Opcode::LDS_PARAM_LOAD) && code.frame.start.as_ref().is_some_and(|start| start.interpolates) {
        flow::rewrite::<InUse>(&mut code.blocks, target);
    }
}

#[derive(Clone, Default, PartialEq)]
struct InUse {
    /// The registers of the last vector instructions, the latest first. After a transcendental one they end in any order.
    recent: [Registers; NO_VECTOR_WAIT as usize],
    /// Those of accesses that no vector instruction has followed.
    accessed: Registers,
    /// A bit for each of `recent` that may be transcendental.
    transcendentals: u32,
}

impl State for InUse {
    fn join(&mut self, other: &Self) -> bool {
        let before = self.clone();
        self.recent.iter_mut().zip(other.recent).for_each(|(own, other)| *own |= other);
        self.accessed |= other.accessed;
        self.transcendentals |= other.transcendentals;
        *self != before
    }

    fn step(&mut self, issue: &Issue, target: &Target) -> Edit {
        let mut edit = Edit::default();
        let both = |inst| Registers::read_by(inst, target).union(Registers::written_by(inst, target));
        let named = issue.insts().map(both).fold(Registers::default(), Registers::union).vgprs();
        let unit = issue.inst.unit();
        if unit == Unit::Parameter {
            let wait = match self.recent.iter().position(|it| it.meets(&named)) {
                Some(age) if self.transcendentals & ((2 << age) - 1) != 0 => 0,
                age => age.unwrap_or(NO_VECTOR_WAIT.into()),
            };
            self.recent[wait..].fill(Registers::default());
            let is_accessed = self.accessed.meets(&named);
            if is_accessed {
                self.accessed = Registers::default();
                edit.before.extend((!target.has_source_wait()).then(hazards::awaiting_sources));
            }
            edit.wait = Some(wait as u8 | if target.has_source_wait() && !is_accessed { NO_SOURCE_WAIT } else { 0 });
        } else if unit.is_valu() {
            self.recent.rotate_right(1);
            (self.recent[0], self.accessed) = (named, Registers::default());
            self.transcendentals = (self.transcendentals << 1 | u32::from(unit == Unit::Transcendental)) & 0xffff;
        } else if hazards::awaits_vector_results(&issue.inst) {
            *self = Self { accessed: self.accessed.union(named), ..Self::default() };
        }
        edit
    }
}
