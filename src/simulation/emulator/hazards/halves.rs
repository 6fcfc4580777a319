//! A wave of 64 gets half of a result wrong, where it is forwarded beside one from before a change of exec.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::drains;
use crate::isa::{Operand, Unit};
use crate::simulation::emulator::Fault;
use crate::simulation::emulator::step::Step;
use crate::simulation::emulator::wave::EXEC;

/// The most vector instructions between the later result and its use, and between the two results.
const MOST_AFTER: usize = 4;
const MOST_BETWEEN: usize = 2;

struct Written {
    results: SmallVec<[Operand; 2]>,
    /// The scalar unit wrote exec between this vector instruction and the next.
    before_exec: bool,
}

/// The last vector instructions, from the newest on.
#[derive(Default)]
pub struct Recent(VecDeque<Written>);

impl Recent {
    pub fn admit(&mut self, step: &Step) -> Result<(), Fault> {
        let inst = &step.issue.inst;
        if step.info.unit.is_valu() {
            if self.straddles(&inst.sources) {
                return Err(Fault::new("reads two results too soon, of which one is from before a change of exec"));
            }
            self.0.truncate(MOST_AFTER + MOST_BETWEEN + 1);
            self.0.push_front(Written { results: inst.results.clone(), before_exec: false });
        } else if drains(inst) {
            self.0.clear();
        } else if let Some(last) = self.0.front_mut() {
            let exec = |register| (EXEC..=EXEC + 1).contains(register);
            last.before_exec |= step.info.unit == Unit::Salu && step.writes.iter().any(exec);
        }
        Ok(())
    }

    fn straddles(&self, sources: &[Operand]) -> bool {
        let age = |&source: &Operand| {
            let gives = |written: &Written| written.results.iter().any(|result| result.overlaps(source));
            self.0.iter().position(gives).filter(|_| matches!(source, Operand::Vgpr { .. }))
        };
        let Some(later) = sources.iter().filter_map(age).min().filter(|&age| age <= MOST_AFTER) else { return false };
        let mut near = sources.iter().filter_map(age).filter(|&earlier| earlier <= later + MOST_BETWEEN + 1);
        near.any(|earlier| (later + 1..=earlier).any(|age| self.0[age].before_exec))
    }
}
