//! Checks one instruction's operands against the instruction table.

use cranelift_entity::PrimaryMap;
use smallvec::SmallVec;

use super::validate::{Verdict, require};
use super::*;
use crate::isa::{self, Data, Direction, Files, Info, Kind, Opcode, Special, Target, Unit, is_inline_constant};

pub(super) fn check(inst: &Inst, files: &PrimaryMap<Reg, File>, target: &Target) -> Verdict {
    require!(inst.defs().chain(inst.uses()).all(|reg| files.is_valid(reg)), "a register has no file");
    let Action::Real(opcode) = inst.action else {
        let shape = [Kind { files: Files::SGPR, ..Kind::of(Data::U64) }, Kind::of(Data::Scc)];
        require!(inst.results.len() == 2 && inst.sources.is_empty(), "it gives an SGPR pair and SCC, from nothing");
        return inst.results.iter().zip(shape).try_for_each(|(result, kind)| fits_result(result, kind, files));
    };
    let info = opcode.info();
    require!(target.has(on_masks(opcode, target)), "{} does not have it", target.name);
    let returns_nothing = inst.results.is_empty() && info.access.is_some_and(|it| it.direction == Direction::Atomic);
    require!(inst.results.len() == info.results.len() || returns_nothing, "it has {} results", info.results.len());
    require!(inst.sources.len() == info.sources.len(), "it has {} sources", info.sources.len());
    // An image instruction's widths follow from its modifiers, and from which of its operands are null.
    let outline =
        |source: &Operand| if *source == Operand::NULL { isa::Operand::Null } else { isa::Operand::Constant(0) };
    let image = (info.unit == Unit::Image).then(|| isa::Inst {
        modifiers: inst.modifiers,
        ..isa::Inst::new(opcode, [], inst.sources.iter().map(outline))
    });
    let whole = |kind: Kind, operand: &Operand| match operand {
        Operand::Regs(_) if kind.matrix.is_some() => Kind { dwords: kind.dwords_on(target), ..kind },
        _ => kind,
    };
    for (index, (result, &kind)) in inst.results.iter().zip(&info.results).enumerate() {
        let kind = image.as_ref().map_or(kind, |image| image.result_kind(index));
        fits_result(result, whole(kind, result), files).map_err(|why| format!("result {index} {why}"))?;
    }
    for (index, (source, &kind)) in inst.sources.iter().zip(&info.sources).enumerate() {
        // Beside a scalar base, a global access has an offset of one dword for its address.
        let is_offset = info.unit == Unit::Global && index == 0 && inst.sources.last() != Some(&Operand::NULL);
        // One register can stand for both halves of a packed pair.
        let is_splat = kind.data == Data::PackedF32 && inst.modifiers.op_sel_hi >> index & 1 == 0;
        let kind = if is_offset || is_splat && source.regs().len() == 1 { Kind { dwords: 1, ..kind } } else { kind };
        let kind = image.as_ref().map_or(kind, |image| image.source_kind(index));
        fits(source, whole(kind, source), files).map_err(|why| format!("source {index} {why}"))?;
    }
    if let Some(old) = inst.merges_into {
        let result = inst.defs().next().map(|result| files[result]);
        require!(files[old].is_vector() && result.is_some_and(File::is_vector), "only a VGPR can be merged into");
    }
    check_modifiers(inst, opcode, files, target)?;
    check_constant_bus(inst, opcode, files, target)
}

fn fits_result(result: &Operand, kind: Kind, files: &PrimaryMap<Reg, File>) -> Verdict {
    match result {
        Operand::Fixed(isa::Operand::Constant(_)) => Err("is a constant".into()),
        Operand::Fixed(isa::Operand::Special(Special::Scc)) if kind.data == Data::Scc => Ok(()),
        Operand::Fixed(isa::Operand::Null) if kind.data == Data::Scc => Ok(()),
        _ => fits(result, kind, files),
    }
}

fn fits(operand: &Operand, kind: Kind, files: &PrimaryMap<Reg, File>) -> Verdict {
    let takes = |wanted| kind.files.intersects(wanted) && kind.data != Data::Scc;
    match operand {
        Operand::Regs(regs) => {
            // A mask of 64 lanes is one register at first, even in an instruction that takes it as a number.
            let is_mask = match regs[..] {
                [reg] => kind.data == Data::U64 && files[reg].is_scalar(),
                _ => kind.data == Data::Mask && regs.len() == 2,
            };
            require!(is_mask || regs.len() == usize::from(kind.dwords), "must have {} dwords", kind.dwords);
            let all = |test: fn(File) -> bool| regs.iter().all(|&reg| test(files[reg]));
            let allowed = kind.data == Data::Scc && all(|file| file == File::Scc)
                || takes(Files::VGPR) && all(File::is_vector)
                || takes(Files::VGPR | Files::AGPR) && all(|file| file == File::Agpr)
                || takes(Files::SGPR) && all(File::is_scalar);
            require!(allowed, "is in the wrong file");
        }
        Operand::Fixed(isa::Operand::Constant(bits)) => {
            let is_literal = takes(Files::LITERAL) && kind.literal(*bits).is_some();
            require!(is_literal || is_inline_constant(*bits, kind), "cannot be that constant");
        }
        Operand::Fixed(isa::Operand::Null) => require!(takes(Files::SGPR | Files::ABSENT), "cannot be null"),
        Operand::Fixed(isa::Operand::Special(Special::Vcc | Special::VccHi | Special::Scc))
        | Operand::Fixed(isa::Operand::Sgpr { .. } | isa::Operand::Vgpr { .. } | isa::Operand::Agpr { .. }) => {
            return Err("must be a virtual register".into());
        }
        Operand::Fixed(isa::Operand::Special(_)) => require!(takes(Files::SGPR), "cannot be a special register"),
    }
    Ok(())
}

fn check_modifiers(inst: &Inst, opcode: Opcode, files: &PrimaryMap<Reg, File>, target: &Target) -> Verdict {
    let (it, info): (_, &Info) = (&inst.modifiers, opcode.info());
    require!(it.neg & !info.neg == 0 && it.abs & !info.abs == 0, "it does not take that `neg` or `abs`");
    require!(it.op_sel & !target.honoured_op_sel(opcode) == 0, "it does not take that `op_sel`");
    require!(info.packed || it.neg_hi | it.op_sel_hi == 0, "it is not packed");
    require!(info.omod || it.omod == 0, "it does not take `omod`");
    require!(info.clamp != isa::Clamp::None && target.honours_clamp(opcode) || !it.clamp, "it does not take `clamp`");
    require!(target.offsets(opcode).contains(&it.offset), "its offset must be in {:?}", target.offsets(opcode));
    require!(it.sdwa.is_none() || target.takes_sdwa(opcode), "it cannot take SDWA");
    if it.dpp.is_some() {
        let first = inst.sources.first().and_then(|source| source.regs().first());
        require!(info.dpp && first.is_some_and(|&reg| files[reg].is_vector()), "it cannot take DPP");
    }
    Ok(())
}

fn check_constant_bus(inst: &Inst, opcode: Opcode, files: &PrimaryMap<Reg, File>, target: &Target) -> Verdict {
    let mut literals: SmallVec<[u32; 2]> = SmallVec::new();
    let mut scalars: SmallVec<[&Operand; 3]> = SmallVec::new();
    for (source, &kind) in inst.sources.iter().zip(&opcode.info().sources) {
        match source {
            Operand::Fixed(isa::Operand::Constant(bits)) if !is_inline_constant(*bits, kind) => {
                literals.extend(kind.literal(*bits).filter(|literal| !literals.contains(literal)));
            }
            Operand::Fixed(isa::Operand::Constant(_) | isa::Operand::Null) => {}
            Operand::Regs(regs) if !files[regs[0]].is_scalar() => {}
            _ if scalars.contains(&source) => {}
            _ => scalars.push(source),
        }
    }
    let long = inst.unit().is_valu()
        && !target.has_short_form(opcode)
        && !target.features.contains(isa::Features::VOP3_LITERAL);
    let extended = inst.modifiers.dpp.is_some() || inst.modifiers.sdwa.is_some();
    require!(literals.len() <= usize::from(!extended && !long), "it has too many literals");
    let limit = target.constant_bus_limit(opcode) as usize;
    let overloaded = inst.unit().is_valu() && literals.len() + scalars.len() > limit;
    require!(!overloaded, "it reads more than {limit} scalar registers and literals");
    Ok(())
}
