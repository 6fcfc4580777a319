//! Works around an erratum: `s_trap` does nothing in a wave that runs with privileges, as the driver may have all of them do.

use crate::codegen::machine::{Physical, Statement};
use crate::isa::{Features, Inst, Opcode, Operand, Special, Target};

const DOORBELL_MESSAGE: i32 = 0x80;
const INTERRUPT_MESSAGE: i32 = 1;
/// In an interrupt's data: the queue's doorbell, and the bit that says that a wave has aborted.
const DOORBELL_BITS: u64 = 0x3ff;
const WAVE_ABORTED: u64 = 0x400;
/// The halt that privileges do not override.
const FATAL_HALT: i32 = 5;

/// After each trap, the wave does what the trap's handler would have done. It never goes on, so any register will do.
pub fn reinforce(code: &mut Physical, target: &Target) {
    let is_trap = |statement: &Statement| statement.opcode() == Opcode::S_TRAP;
    if !target.features.contains(Features::IGNORED_TRAP_HAZARD) {
        return;
    }
    let [spare, scc, m0] = [Special::Vcc, Special::Scc, Special::M0].map(Operand::Special);
    for block in code.blocks.values_mut().filter(|block| block.iter().any(is_trap)) {
        for statement in std::mem::take(block) {
            let origin = Some(statement.origins[0]).filter(|_| is_trap(&statement));
            block.push(statement);
            let Some(origin) = origin else { continue };
            let abort = [
                Inst::new(Opcode::S_SENDMSG_RTN_B32, [spare], []).with_offset(DOORBELL_MESSAGE),
                Inst::new(Opcode::S_AND_B32, [spare, scc], [spare, Operand::Constant(DOORBELL_BITS)]),
                Inst::new(Opcode::S_OR_B32, [m0, scc], [spare, Operand::Constant(WAVE_ABORTED)]),
                Inst::immediate(Opcode::S_SENDMSG, INTERRUPT_MESSAGE),
                Inst::immediate(Opcode::S_SETHALT, FATAL_HALT),
                Inst::immediate(Opcode::S_BRANCH, -2),
            ];
            block.extend(abort.map(|inst| Statement::new(inst, origin)));
        }
    }
}
