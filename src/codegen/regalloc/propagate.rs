//! Removes the copies that SSA form makes needless, and the carries that nothing reads.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::code::Class;
use crate::codegen::machine::{File, Incoming, Inst, Linear, Operand, Order, Phi, Reg};
use crate::isa::{self, Data, Features, Modifiers, Opcode, Target};

/// The source of a move that does nothing else.
fn moved<'a>(inst: &'a Inst, files: &PrimaryMap<Reg, File>) -> Option<&'a Operand> {
    let is_move = matches!(inst.opcode()?, Opcode::V_MOV_B32 | Opcode::S_MOV_B32 | Opcode::S_MOV_B64);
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

pub fn propagate(linear: &mut Linear, target: &Target) {
    let Linear { blocks, files, .. } = linear;
    // Blocks are in an order in which each definition precedes its uses, but for those of phis.
    let mut originals: SecondaryMap<Reg, Option<Reg>> = SecondaryMap::new();
    let mut constants: SecondaryMap<Reg, Option<u32>> = SecondaryMap::new();
    let mut read: SecondaryMap<Reg, bool> = SecondaryMap::with_capacity(files.len());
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
                let class = |reg: Reg| Class::of(files[reg]);
                let is_copy = sources.first().is_some_and(|&from| inst.defs().all(|to| class(to) == class(from)));
                if is_copy {
                    inst.defs().zip(sources).for_each(|(to, &from)| originals[to] = Some(from));
                } else {
                    inst.uses().for_each(|reg| read[reg] = true);
                }
                !is_copy
            });
        }
        separate_merges(&mut block.body, files, &mut read);
    }
    for (_, incoming) in blocks.values_mut().flat_map(|block| &mut block.phis).flat_map(|phi| &mut phi.incoming) {
        let Incoming::Reg(reg) = *incoming else { continue };
        let reg = originals[reg].unwrap_or(reg);
        *incoming = constants[reg].map_or(Incoming::Reg(reg), Incoming::Constant);
        read[reg] |= constants[reg].is_none();
    }
    for block in blocks.values_mut() {
        block.body.retain(|inst| constant_of(inst, files).is_none() || inst.defs().any(|reg| read[reg]));
        for inst in &mut block.body {
            let kind = inst.opcode().and_then(|opcode| opcode.info().results.get(1));
            if kind.is_some_and(|kind| kind.data == Data::Mask) && !inst.results[1].regs().iter().any(|&reg| read[reg])
            {
                inst.results[1] = Operand::NULL;
            }
        }
        if !target.features.contains(Features::NULL_REGISTER) {
            let insts = block.head.iter_mut().chain(&mut block.body).chain(&mut block.tail);
            insts.for_each(|inst| name_results(inst, files, target));
        }
    }
}

/// Gives registers to the scalar results that nothing wants.
fn name_results(inst: &mut Inst, files: &mut PrimaryMap<Reg, File>, target: &Target) {
    let Some(info) = inst.opcode().map(Opcode::info).filter(|info| !info.unit.is_memory()) else { return };
    for (result, kind) in inst.results.iter_mut().zip(&info.results) {
        if *result == Operand::NULL && kind.data != Data::Scc {
            let file = if kind.data == Data::Mask { File::Mask } else { File::Sgpr };
            *result = Operand::Regs((0..kind.dwords_on(target)).map(|_| files.push(file)).collect());
        }
    }
}

/// The one value that a phi takes on every edge, itself aside.
fn only_input(phi: &Phi, originals: &SecondaryMap<Reg, Option<Reg>>) -> Option<Reg> {
    let inputs = phi.incoming.iter().map(|(_, incoming)| incoming.reg().map(|reg| originals[reg].unwrap_or(reg)));
    let mut others = inputs.filter(|&input| input != Some(phi.result));
    let first = others.next()?;
    first.filter(|_| others.all(|input| input == first))
}

/// Copies a value into the file of the result that it is merged into, as the two are allocated apart.
fn separate_merges(body: &mut Vec<Inst>, files: &mut PrimaryMap<Reg, File>, read: &mut SecondaryMap<Reg, bool>) {
    let crossing = |inst: &Inst, files: &PrimaryMap<Reg, File>| {
        let old = inst.merges_into?;
        let result = inst.defs().next()?;
        (files[old] != files[result]).then_some((old, files[result]))
    };
    if body.iter().all(|inst| crossing(inst, files).is_none()) {
        return;
    }
    for mut inst in std::mem::take(body) {
        if let Some((old, file)) = crossing(&inst, files) {
            let copy = files.push(file);
            read[copy] = true;
            let moved = Inst::new(Opcode::V_MOV_B32, [copy.into()], [old.into()]);
            body.push(Inst { order: inst.order, origin: inst.origin, ..moved });
            inst.merges_into = Some(copy);
        }
        body.push(inst);
    }
}
