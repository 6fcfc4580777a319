//! Jump threading: copies a small block for an edge that decides its test.

use cranelift_entity::EntitySet;

use super::{anchors, clone};
use crate::ir::{Block, OpName};
use crate::optimiser::analysis::{Analyses, Cfg, Schedule, code_size};
use crate::optimiser::body::{Body, Exit};
use crate::optimiser::ssa;

const LARGEST_TEST: u32 = 4;

/// Sends an edge straight to where a branch would send it, if the edge's arguments decide that.
pub fn thread_jumps(body: &mut Body, analyses: &Analyses) -> bool {
    let cfg = &analyses.cfg;
    let mut edges = Vec::new();
    for (block, data) in &body.blocks {
        let Exit::Branch(condition, _) = data.exit else { continue };
        let tested = match body.as_op(condition) {
            Some((op, [x, y, _])) if matches!(op.name, OpName::Ieq | OpName::Ine) && body.as_constant(y).is_some() => x,
            _ => condition,
        };
        let Some(index) = data.parameters.iter().position(|&parameter| parameter == tested) else { continue };
        let sources = &cfg.graph.predecessors[block];
        let decided = sources.iter().filter(|&&from| body.as_constant(body.arguments(from, block)[index]).is_some());
        // Only if the test then vanishes from all paths but one, for lanes that part here may meet again much later.
        if data.effects.is_empty() && cfg.headed_by(block).is_none() && decided.clone().count() + 1 >= sources.len() {
            edges.extend(decided.map(|&from| (from, block)));
        }
    }
    if edges.is_empty() {
        return false;
    }
    let schedule = analyses.schedule(body);
    edges.retain(|&(_, block)| code_size::of_values(body, schedule, block) <= LARGEST_TEST);
    // A path that skips the test may leave its loop, and take an operation across lanes out of its iteration.
    let crossing = anchors::crossing_loops(body, cfg);
    edges.retain(|&(_, block)| cfg.loops.innermost(block).is_none_or(|this| !crossing.contains(this)));
    duplicate(body, cfg, schedule, &edges)
}

/// Gives each of these jumps its own copy of its target, which must end in a branch.
pub fn duplicate(body: &mut Body, cfg: &Cfg, schedule: &Schedule, edges: &[(Block, Block)]) -> bool {
    if edges.is_empty() {
        return false;
    }
    let mut copied = EntitySet::new();
    copied.extend(edges.iter().map(|&(_, to)| to));
    ssa::demote(body, cfg, schedule, |home, user| copied.contains(home) && home != user);
    let schedule = Schedule::new(body, cfg);
    for &(from, to) in edges {
        clone::copy_after(body, &schedule, to..=to, from);
    }
    ssa::construct(body, ssa::Reads::FollowSets);
    true
}
