//! Fits every scalar condition into the one SCC: a condition that is no longer there at a use is rematerialised.

use cranelift_entity::PrimaryMap;

use super::Job;
use crate::base::collections::Map;
use crate::codegen::machine::{File, Inst, Linear, LinearExit, Operand, Reg};
use crate::isa::Opcode;

pub(super) fn legalise(Job { linear, .. }: &mut Job) {
    let mut recipes = find_lost(linear);
    if recipes.is_empty() {
        return;
    }
    let files = &mut linear.files;
    // A definition comes before its uses in the order of the blocks.
    for data in linear.blocks.values_mut() {
        let mut held = None;
        for insts in [&mut data.head, &mut data.body, &mut data.tail] {
            for mut inst in std::mem::take(insts) {
                if let Some(wanted) = condition_read(&inst, files) {
                    let now = recover(wanted, &mut held, &recipes, files, insts);
                    inst.rename_uses(|reg| if reg == wanted { now } else { reg });
                }
                let mut keeper = None;
                if inst.writes_scc() {
                    held = condition_written(&inst, files).map(|reg| (reg, reg));
                    if let Some(recipe) = held.and_then(|(reg, _)| recipes.get_mut(&reg)) {
                        (*recipe, keeper) = preserve(&inst, files);
                    }
                }
                insts.push(inst);
                insts.extend(keeper);
            }
        }
        if let LinearExit::Branch { condition: Some(wanted), .. } = &mut data.exit
            && files[*wanted] == File::Scc
        {
            *wanted = recover(*wanted, &mut held, &recipes, files, &mut data.tail);
        }
    }
}

pub(super) fn condition_read(inst: &Inst, files: &PrimaryMap<Reg, File>) -> Option<Reg> {
    inst.sources.last()?.regs().first().copied().filter(|&reg| files[reg] == File::Scc)
}

pub(super) fn condition_written(inst: &Inst, files: &PrimaryMap<Reg, File>) -> Option<Reg> {
    inst.results.last()?.regs().first().copied().filter(|&reg| files[reg] == File::Scc)
}

/// The conditions that are out of SCC at some use, each with room for the instruction that brings it back.
fn find_lost(linear: &Linear) -> Map<Reg, Option<Inst>> {
    let mut lost = Map::default();
    for data in linear.blocks.values() {
        let mut held = None;
        let mut read = |held: &mut Option<Reg>, wanted: Option<Reg>| {
            if let Some(wanted) = wanted.filter(|&wanted| held.replace(wanted) != Some(wanted)) {
                lost.insert(wanted, None);
            }
        };
        for inst in data.insts() {
            read(&mut held, condition_read(inst, &linear.files));
            if inst.writes_scc() {
                held = condition_written(inst, &linear.files);
            }
        }
        read(&mut held, data.exit.condition().filter(|&on| linear.files[on] == File::Scc));
    }
    lost
}

/// An instruction that sets SCC as `inst` did, and one that must follow `inst` for that to work.
fn preserve(inst: &Inst, files: &mut PrimaryMap<Reg, File>) -> (Option<Inst>, Option<Inst>) {
    let is_stable = inst.sources.iter().all(|source| *source != Operand::EXEC) && !inst.writes_exec();
    if is_stable && condition_read(inst, files).is_none() {
        let mut again = inst.clone();
        again.results.fill(Operand::NULL);
        return (Some(again), None);
    }
    let kept = files.push(File::Sgpr);
    let zero = Operand::constant(0);
    let condition = inst.results[inst.results.len() - 1].clone();
    let keeper = Inst::new(Opcode::S_CSELECT_B32, [kept.into()], [Operand::constant(1), zero.clone(), condition]);
    (Some(Inst::new(Opcode::S_CMP_LG_U32, [Operand::NULL], [kept.into(), zero])), Some(keeper))
}

/// The register in which a condition is now. `held` is the condition in SCC, with its present name.
fn recover(
    wanted: Reg,
    held: &mut Option<(Reg, Reg)>,
    recipes: &Map<Reg, Option<Inst>>,
    files: &mut PrimaryMap<Reg, File>,
    insts: &mut Vec<Inst>,
) -> Reg {
    if let Some((_, now)) = held.filter(|&(condition, _)| condition == wanted) {
        return now;
    }
    let mut inst = recipes[&wanted].clone().expect("a condition is defined before its use");
    let now = files.push(File::Scc);
    *inst.results.last_mut().expect("SCC is the last result") = now.into();
    insts.push(inst);
    *held = Some((wanted, now));
    now
}
