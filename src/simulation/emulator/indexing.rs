//! Relative addressing of registers through M0: `movrel`, and GPR indexing mode.

use super::Fault;
use super::group::Machine;
use super::step::Step;
use super::wave::M0;
use crate::isa::{Inst, Opcode, Operand, Traits};
use crate::simulation::launch::JUNK;

/// Which operands are steered: a bit for each source, and this one for the result.
const RESULT: u32 = 8;
/// While indexing is on, M0 holds the index and those bits in these fields.
const INDEX: u32 = 0xff;
const FIRST_STEERED: u32 = 12;

/// M0 once `s_set_gpr_idx_on` has run.
pub fn indexing(m0: u32, index: u32, steered: u32) -> u32 {
    m0 & !(INDEX | 15 << FIRST_STEERED) | index & INDEX | steered << FIRST_STEERED
}

impl Machine<'_, '_> {
    /// Runs the plain instruction that it is, with this value of M0.
    #[inline(never)]
    pub fn steer(&mut self, step: &Step) -> Result<(), Fault> {
        let inst = &step.issue.inst;
        let world = &*self.world;
        let m0 = self.wave.scalars[usize::from(M0)];
        let (opcode, steered, index) = match inst.opcode {
            Opcode::S_MOVRELS_B32 => (Opcode::S_MOV_B32, 1, m0),
            Opcode::S_MOVRELS_B64 => (Opcode::S_MOV_B64, 1, m0),
            Opcode::S_MOVRELD_B32 => (Opcode::S_MOV_B32, RESULT, m0),
            Opcode::S_MOVRELD_B64 => (Opcode::S_MOV_B64, RESULT, m0),
            Opcode::V_MOVRELS_B32 => (Opcode::V_MOV_B32, 1, m0),
            Opcode::V_MOVRELD_B32 => (Opcode::V_MOV_B32, RESULT, m0),
            Opcode::V_MOVRELSD_B32 => (Opcode::V_MOV_B32, RESULT | 1, m0),
            Opcode::V_MOV_B32 => (Opcode::V_MOV_B32, m0 >> FIRST_STEERED & 15, m0 & INDEX),
            _ => return Err(Fault::new("runs while M0 steers VGPRs, which the emulator supports for moves alone")),
        };
        let within = |first: u16, count: u8, limit: u16| {
            u16::try_from(index).ok()?.checked_add(first).filter(|&first| first.saturating_add(count.into()) <= limit)
        };
        let shift = |operand, bit: u32| match operand {
            _ if steered & bit == 0 => Some(operand),
            Operand::Vgpr { first, count } => Some(Operand::Vgpr { first: within(first, count, world.vgprs)?, count }),
            _ if !step.info.traits.contains(Traits::RELATIVE) => Some(operand),
            Operand::Sgpr { first, count } => Some(Operand::Sgpr { first: within(first, count, world.sgprs)?, count }),
            _ => None,
        };
        // Compilers read past a vector's end where they will not use the element.
        let source = shift(inst.sources[0], 1).unwrap_or(Operand::Constant(JUNK.into()));
        let Some(result) = shift(inst.results[0], RESULT) else {
            return Err(Fault::new(format!("writes beyond the declared registers, as m0 is {m0}")));
        };
        let plain = Inst { modifiers: inst.modifiers, ..Inst::new(opcode, [result], [source]) };
        let mut moved = Step::new(plain.into(), step.at..step.next, self.wave.mode, world)?;
        moved.reads = [&moved.reads[..], &[M0]].concat().into();
        moved.exposure.inherit(&step.exposure);
        let indexing = std::mem::take(&mut self.wave.indexing);
        let done = self.execute(&moved);
        self.wave.indexing = indexing;
        done
    }
}
