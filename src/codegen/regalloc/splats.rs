//! A packed 32-bit instruction can read one register for both its halves. That register may lie anywhere, so it stands
//! alone until it is placed. Then the source becomes the aligned pair around it, and `op_sel` picks it out.

use crate::codegen::machine::Linear;
use crate::isa::{Data, Inst, Operand, Special};

/// Whether the code may name the register beside one that it uses, so that it must own whole pairs.
pub fn names_neighbours(linear: &Linear) -> bool {
    let mut opcodes = linear.blocks.values().flat_map(|block| block.insts()).filter_map(|inst| inst.opcode());
    opcodes.any(|opcode| opcode.info().sources.first().is_some_and(|kind| kind.data == Data::PackedF32))
}

pub fn widen(inst: &mut Inst) {
    let kinds = inst.opcode.info().sources.iter();
    for ((source, _), index) in inst.sources.iter_mut().zip(kinds).zip(0..).filter(|it| it.0.1.data == Data::PackedF32)
    {
        let odd = match source {
            Operand::Vgpr { first, count: count @ 1 } | Operand::Sgpr { first, count: count @ 1 } => {
                *count = 2;
                std::mem::replace(first, *first & !1) & 1 == 1
            }
            Operand::Special(special @ Special::VccHi) => {
                *special = Special::Vcc;
                true
            }
            _ => continue,
        };
        inst.modifiers.op_sel |= u8::from(odd) << index;
        inst.modifiers.op_sel_hi |= u8::from(odd) << index;
    }
}
