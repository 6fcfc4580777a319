//! Loop-closed SSA (LCSSA) for divergent loops. Each lane leaves with the values of its own last iteration, so one that is
//! uniform within the loop is not after it.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::base::collections::Set;
use crate::ir::Block;
use crate::optimiser::analysis::{Analyses, Cfg, Schedule, Uniformity};
use crate::optimiser::body::{Action, Body, Variable};
use crate::optimiser::control::dce;
use crate::optimiser::ssa::{Reads, construct_with, demote};

/// Makes values leave divergent loops as arguments of exit edges.
pub fn close_divergent_loops(body: &mut Body, analyses: &Analyses) -> bool {
    let cfg = &analyses.cfg;
    if analyses.uniformity(body).divergent_loops.is_empty() {
        return false;
    }
    // What leaves one loop may make another divergent, so all are closed, and those that stay uniform are opened again.
    close_loops(body, cfg, analyses.schedule(body));
    let loops = Uniformity::new(body, cfg).divergent_loops;
    let mut opened = EntitySet::new();
    for block in body.blocks.keys() {
        let &[from] = &cfg.graph.predecessors[block][..] else { continue };
        if !cfg.loops.around(from).take_while(|&this| !cfg.holds(this, block)).any(|this| loops.contains(this)) {
            for (index, parameter) in body.blocks[block].parameters.clone().into_iter().enumerate() {
                body.replace(parameter, body.arguments(from, block)[index]);
                opened.insert(parameter);
            }
        }
    }
    dce::retain_parameters(body, |parameter| !opened.contains(parameter));
    true
}

/// Makes values leave loops only as arguments of exit edges.
fn close_loops(body: &mut Body, cfg: &Cfg, schedule: &Schedule) {
    let leaves = |home, user| cfg.loops.innermost(home).is_some_and(|this| !cfg.holds(this, user));
    let homes = demote(body, cfg, schedule, leaves);
    let mut readers: SecondaryMap<Variable, Vec<Block>> = SecondaryMap::new();
    for (block, data) in &body.blocks {
        for effect in &data.effects {
            if let Action::Get(variable) = effect.action {
                readers[variable].push(block);
            }
        }
    }
    let mut forced: SecondaryMap<Variable, Vec<Block>> = SecondaryMap::new();
    for (variable, home) in homes {
        forced[variable] = exits_between(cfg, home, std::mem::take(&mut readers[variable]));
    }
    construct_with(body, Reads::FollowSets, forced);
    body.apply_replacements();
    dce::remove(body);
}

/// The exit blocks by which a value from `home` leaves its loops on its way to some readers.
fn exits_between(cfg: &Cfg, home: Block, mut readers: Vec<Block>) -> Vec<Block> {
    let last = readers.iter().copied().max().unwrap_or(home);
    // The latches of the loops that it leaves, from the innermost outwards. Those are their last blocks.
    let latches = Vec::from_iter(cfg.loops.around(home).map(|this| cfg.latch(this)).take_while(|&latch| latch < last));
    let mut exits = Vec::new();
    let mut seen = Set::default();
    while let Some(reader) = readers.pop() {
        let Some(&latch) = latches[..latches.partition_point(|&latch| latch < reader)].last() else { continue };
        // An exit, or a block where ways from several exits meet.
        let first = cfg.dominators.climb(reader, |above| above > latch);
        if seen.insert(first) {
            let sources = &cfg.graph.predecessors[first];
            exits.extend((sources.len() == 1).then_some(first));
            readers.extend(sources);
        }
    }
    exits
}
