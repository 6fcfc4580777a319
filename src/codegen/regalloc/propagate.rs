//! Copy propagation: removes the copies that SSA form makes needless.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::Job;
use crate::codegen::machine::{File, Incoming, Inst, Linear, Operand, Order, Phi, Reg};
use crate::isa::{self, Modifiers, Opcode};

/// The source of a move that does nothing else.
fn moved<'a>(inst: &'a Inst, files: &PrimaryMap<Reg, File>) -> Option<&'a Operand> {
    let is_move = matches!(inst.opcode, Opcode::V_MOV_B32 | Opcode::S_MOV_B32 | Opcode::S_MOV_B64);
    let is_plain = is_move && inst.merges_into.is_none() && inst.modifiers == Modifiers::default();
    // A vector move under a changed exec says which lanes get the value.
    let is_whole = |reg: Reg| files[reg].is_scalar() || files[reg] == File::Vgpr && inst.order != Order::Pinned;
    (is_plain && is_whole(inst.defs().next()?)).then(|| &inst.sources[0])
}

/// The bits that an instruction gives, if a plain move could give them anywhere else.
pub fn constant_of(inst: &Inst, files: &PrimaryMap<Reg, File>) -> Option<u64> {
    match moved(inst, files)? {
        Operand::Fixed(isa::Operand::Constant(bits)) => Some(*bits),
        _ => None,
    }
}

pub(super) fn propagate(job: &mut Job) {
    let Linear { blocks, files, .. } = &mut *job.linear;
    // Blocks are in an order in which each definition precedes its uses, but for those of phis.
    let mut originals: SecondaryMap<Reg, Option<Reg>> = SecondaryMap::new();
    let mut constants: SecondaryMap<Reg, Option<u32>> = SecondaryMap::new();
    for block in blocks.values_mut() {
        block.phis.retain(|phi| {
            originals[phi.result] = only_input(phi, &originals);
            originals[phi.result].is_none()
        });
        for part in [&mut block.head, &mut block.body, &mut block.tail] {
            part.retain_mut(|inst| {
                inst.rename_uses(|reg| originals[reg].unwrap_or(reg));
                if let Some(bits) = constant_of(inst, files) {
                    inst.defs().zip([0, 32]).for_each(|(reg, shift)| constants[reg] = Some((bits >> shift) as u32));
                }
                let sources = moved(inst, files).map_or(&[][..], Operand::regs);
                let is_copy =
                    sources.first().is_some_and(|&from| inst.defs().all(|to| files[to].class() == files[from].class()));
                if is_copy {
                    inst.defs().zip(sources).for_each(|(to, &from)| originals[to] = Some(from));
                }
                !is_copy
            });
        }
    }
    for (_, incoming) in blocks.values_mut().flat_map(|block| &mut block.phis).flat_map(|phi| &mut phi.incoming) {
        let Incoming::Reg(reg) = *incoming else { continue };
        let reg = originals[reg].unwrap_or(reg);
        *incoming = constants[reg].map_or(Incoming::Reg(reg), Incoming::Constant);
    }
}

/// The one value that a phi takes on every edge, itself aside.
fn only_input(phi: &Phi, originals: &SecondaryMap<Reg, Option<Reg>>) -> Option<Reg> {
    let inputs = phi.incoming.iter().map(|(_, incoming)| incoming.reg().map(|reg| originals[reg].unwrap_or(reg)));
    let mut others = inputs.filter(|&input| input != Some(phi.result));
    let first = others.next()?;
    first.filter(|_| others.all(|input| input == first))
}
