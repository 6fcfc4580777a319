//! Lane masks in waves of either size.
//!
//! Selection and the lowering of control flow hold a mask in one [`Reg`](super::Reg), and name the instructions on it
//! as for waves of 32. For waves of 64, `place::widen` then makes pairs of them.

use crate::isa::{Opcode, Target};

/// Each instruction that can work on masks, with its form for waves of 64.
const WIDER: [(Opcode, Opcode); 15] = [
    (Opcode::S_MOV_B32, Opcode::S_MOV_B64),
    (Opcode::S_NOT_B32, Opcode::S_NOT_B64),
    (Opcode::S_AND_B32, Opcode::S_AND_B64),
    (Opcode::S_OR_B32, Opcode::S_OR_B64),
    (Opcode::S_XOR_B32, Opcode::S_XOR_B64),
    (Opcode::S_NAND_B32, Opcode::S_NAND_B64),
    (Opcode::S_NOR_B32, Opcode::S_NOR_B64),
    (Opcode::S_XNOR_B32, Opcode::S_XNOR_B64),
    (Opcode::S_AND_NOT1_B32, Opcode::S_AND_NOT1_B64),
    (Opcode::S_OR_NOT1_B32, Opcode::S_OR_NOT1_B64),
    (Opcode::S_CSELECT_B32, Opcode::S_CSELECT_B64),
    (Opcode::S_BCNT1_I32_B32, Opcode::S_BCNT1_I32_B64),
    (Opcode::S_AND_SAVEEXEC_B32, Opcode::S_AND_SAVEEXEC_B64),
    (Opcode::S_OR_SAVEEXEC_B32, Opcode::S_OR_SAVEEXEC_B64),
    (Opcode::S_AND_NOT0_SAVEEXEC_B32, Opcode::S_AND_NOT0_SAVEEXEC_B64),
];

/// The instruction that does to the target's masks what this one does to those of waves of 32.
pub fn on_masks(opcode: Opcode, target: &Target) -> Opcode {
    WIDER.iter().find(|row| row.0 == opcode && target.wave_size == 64).map_or(opcode, |row| row.1)
}
