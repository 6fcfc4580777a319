//! Shrinks a failing kernel and its launch by delta debugging, after Zeller and Hildebrandt: each edit is tried in many
//! places at once, then in fewer, until none keeps the failure.

mod tidy;

use std::ops::Range;

use bumpalo::Bump;
use cranelift_entity::{EntitySet, SecondaryMap};
use serde_json::Value;

use super::differential::Case;
use crate::ir::{self, Inst, Kind, Module, StageOp, Terminator};
use crate::{Compiler, Error, Options};

/// Instructions from a source file of this name are left as they are while anything uses them. No interpreter can tell
/// that without them the kernel would race, or would read the bits of a NaN.
pub const GUARD_FILE: &str = "guard";

#[derive(Clone, Copy)]
enum Edit {
    /// A branch becomes a jump along this edge.
    TakeEdge(usize),
    /// A store, an atomic or a call goes, and its results are zero.
    DropEffect,
    ToConstant(u64),
    ToOperand(usize),
}

const EDITS: [Edit; 8] = {
    use Edit::*;
    [DropEffect, TakeEdge(0), TakeEdge(1), ToConstant(0), ToConstant(1), ToOperand(0), ToOperand(1), ToOperand(2)]
};

/// What stays of a failure's message while the kernel shrinks: its first plain words.
fn symptom(failure: &Error) -> Vec<String> {
    let message = failure.to_string();
    let unquoted = message.lines().take(1).flat_map(|line| line.split('`').step_by(2));
    let words = unquoted.flat_map(|text| text.split([' ', ',', ':']));
    let plain = words.filter(|word| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphabetic()));
    plain.take(if message.starts_with("wrong answer") { 2 } else { 16 }).map(String::from).collect()
}

/// Shrinks a case that fails with these options, and calls `progress` after each step.
pub fn reduce<'a>(
    case: &mut Case<'a>,
    compiler: &Compiler,
    options: &Options,
    arena: &'a Bump,
    progress: impl Fn(&Case),
) {
    let symptom_of = |case: &Case, options| case.failure(compiler, options).as_ref().map(symptom);
    let wanted = symptom_of(case, options);
    let most_instructions = 2 * case.expected.executed.instructions + 1000;
    // Where unoptimised code is right, it must stay so. That stops most steps that would make the kernel ill defined.
    let unoptimised = &Options { level: 0, max_vgprs: None, max_sgprs: None, ..options.clone() };
    let has_control = symptom_of(case, unoptimised).is_none();
    let attempt = |case: &mut Case<'a>, mut module, launch| {
        tidy::tidy(&mut module, arena);
        let smaller = ir::validate(&module).and_then(|()| Case::new(module, launch, compiler, most_instructions));
        let fails =
            |it: &Case| symptom_of(it, options) == wanted && !(has_control && symptom_of(it, unoptimised).is_some());
        smaller.ok().filter(fails).inspect(&progress).map(|smaller| *case = smaller).is_some()
    };
    attempt(case, case.module.clone(), case.json.clone());
    let mut shrinks = true;
    while std::mem::take(&mut shrinks) {
        while smaller_grids(case).into_iter().any(|launch| attempt(case, case.module.clone(), launch)) {}
        for edit in EDITS {
            let sites = |case: &Case<'a>| apply(&mut case.module.clone(), edit, 0..0, arena);
            let mut length = sites(case);
            while length > 0 {
                // From the end, so that an edit does not renumber the sites that are still to come.
                let mut end = sites(case);
                while end > 0 {
                    let start = end.saturating_sub(length);
                    let mut module = case.module.clone();
                    apply(&mut module, edit, start..end, arena);
                    shrinks |= attempt(case, module, case.json.clone());
                    end = start.min(sites(case));
                }
                length /= 2;
            }
        }
    }
}

pub fn size(module: &Module) -> usize {
    let blocks = module.functions.values().flat_map(|function| function.blocks.values());
    blocks.map(|block| 1 + block.insts.iter().filter(|inst| !matches!(inst.kind, Kind::Constant(_))).count()).sum()
}

/// With half the work-groups in one dimension, or with half of the only one. A draw loses its last three vertices.
fn smaller_grids(case: &Case) -> Vec<Value> {
    if let Some(draw) = &case.launch.draw {
        let mut json = case.json.clone();
        json["draw"]["vertices"] = draw.vertices.saturating_sub(3).into();
        return Vec::from_iter((draw.vertices > 3).then_some(json));
    }
    let halved = |(axis, global): (usize, &u32)| {
        let given = case.launch.local_size.as_ref().and_then(|size| size.get(axis).copied());
        let group = given.or(case.module.kernels[0].signature.local_size.map(|size| size[axis])).unwrap_or(1);
        let global = if *global >= 2 * group { global / group / 2 * group } else { global / 2 };
        let mut json = case.json.clone();
        json["global_size"][axis] = global.into();
        given.into_iter().for_each(|local| json["local_size"][axis] = local.min(global).into());
        json
    };
    case.launch.global_size.iter().enumerate().filter(|&(_, &size)| size > 1).map(halved).collect()
}

/// Makes the edit at the chosen ones of the sites where it can be made, and counts all those.
fn apply<'a>(module: &mut Module<'a>, edit: Edit, chosen: Range<usize>, arena: &'a Bump) -> usize {
    let mut sites = 0;
    let mut is_chosen = || {
        sites += 1;
        chosen.contains(&(sites - 1))
    };
    let is_guard = |inst: &Inst| inst.line.number > 0 && module.files.get(inst.line.file as usize) == Some(&GUARD_FILE);
    for function in module.functions.values_mut() {
        let mut aliases = SecondaryMap::new();
        // They point into variables. The interpreter would take a bare number in their place.
        let mut pointers = EntitySet::new();
        for block in function.blocks.values_mut() {
            for inst in std::mem::take(&mut block.insts) {
                let constant = |bits, results| Inst { kind: Kind::Constant(bits), operands: &[], results, ..inst };
                let constants = |bits| inst.results.chunks(1).map(move |result| constant(bits, result));
                let is_value = !inst.results.is_empty() && !matches!(inst.kind, Kind::Constant(_));
                // Without a barrier or a fence, the kernel would race. Without an output, a colour is undefined.
                let is_needed = matches!(inst.kind, Kind::Barrier | Kind::Fence(_) | Kind::Stage(StageOp::Output(_)));
                let is_effect = tidy::has_effect(&inst) && !is_needed;
                let result = inst.results.first().filter(|_| matches!(inst.kind, Kind::Pure(_) | Kind::Wave(_)));
                let width = |value: Option<&ir::Value>| value.map(|&value| function.widths[value]);
                let fits = |at: usize| result.is_some() && width(result) == width(inst.operands.get(at));
                let is_pointer = matches!(inst.kind, Kind::SlotAddress(_) | Kind::GlobalAddress(_))
                    || inst.kind.is_pure() && inst.operands.iter().any(|&operand| pointers.contains(operand));
                inst.results.iter().filter(|_| is_pointer).for_each(|&result| _ = pointers.insert(result));
                match edit {
                    _ if is_pointer || is_guard(&inst) => block.insts.push(inst),
                    Edit::DropEffect if is_effect && is_chosen() => block.insts.extend(constants(0)),
                    Edit::ToConstant(bits) if is_value && is_chosen() => block.insts.extend(constants(bits)),
                    Edit::ToOperand(at) if fits(at) && is_chosen() => {
                        aliases[inst.results[0]] = Some(inst.operands[at])
                    }
                    _ => block.insts.push(inst),
                }
            }
            if let (Edit::TakeEdge(at), Terminator::Branch(_, edges)) = (edit, block.terminator)
                && is_chosen()
            {
                block.terminator = Terminator::Jump(edges[at]);
            }
        }
        tidy::replace_uses(function, &aliases, arena);
    }
    sites
}
