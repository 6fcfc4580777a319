//! Sets up scratch memory, where the hardware does not.
//!
//! Only the allocator knows whether a kernel needs any. So it counts on the registers at entry of a kernel without, and
//! this moves the group ids, or a stage's system values, to where it expects them.

use crate::base::graph::Block;
use crate::codegen::machine::{Physical, Statement};
use crate::isa::{self, Inst, Opcode, Operand, Special, Target};

/// The immediates of `s_setreg_b32` for all of the two halves of the scratch base.
const BASE_REGISTERS: [i32; 2] = [31 << 11 | 20, 31 << 11 | 21];

pub fn insert(Physical { blocks, frame, sgprs, .. }: &mut Physical, target: &Target) {
    if !frame.sets_up_scratch(target) {
        return;
    }
    let sgpr = |first| Operand::Sgpr { first, count: 1 };
    let scc = Operand::Special(Special::Scc);
    let (expected, ids, offset) = match &frame.start {
        Some(start) => (
            start.after_user_sgprs(),
            start.system_sgprs,
            start.stage.is_merged().then_some(isa::merged::SCRATCH_OFFSET),
        ),
        None => (frame.entry.user_sgprs(target), frame.entry.group_ids.iter().flatten().count() as u16, None),
    };
    let declared = expected + 2;
    let given = [expected, expected + 1].map(sgpr);
    let wave_offset = offset.map_or(declared + ids, u16::from);
    let named = [Special::FlatScratch, Special::FlatScratchHi].map(Operand::Special);
    let is_named = isa::is_legal(&Inst::new(Opcode::S_MOV_B32, [named[0]], [given[0]]), target);
    let base = if is_named { named } else { given };
    let mut insts = vec![
        Inst::new(Opcode::S_ADD_U32, [base[0], scc], [given[0], sgpr(wave_offset)]),
        Inst::new(Opcode::S_ADDC_U32, [base[1], scc], [given[1], Operand::Constant(0), scc]),
    ];
    let set = |(half, register)| Inst::new(Opcode::S_SETREG_B32, [], [half]).with_offset(register);
    insts.extend(base.into_iter().zip(BASE_REGISTERS).filter(|_| !is_named).map(set));
    insts.extend((0..ids).map(|id| Inst::new(Opcode::S_MOV_B32, [sgpr(expected + id)], [sgpr(declared + id)])));
    blocks[Block::ENTRY].splice(..0, insts.into_iter().map(|inst| Statement::new(inst, Default::default())));
    *sgprs = (*sgprs).max(u32::from(declared + ids + u16::from(offset.is_none())));
}
