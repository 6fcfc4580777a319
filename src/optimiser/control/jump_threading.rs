//! Copies a small block for one of the edges that lead to it, to rotate a loop or to skip a test whose answer is known.

use cranelift_entity::EntitySet;

use super::{anchors, clone};
use crate::ir::{Block, OpName};
use crate::optimiser::analysis::cfg::Flow;
use crate::optimiser::analysis::code_motion::Schedule;
use crate::optimiser::analysis::code_size;
use crate::optimiser::body::{Body, Effect, Exit};
use crate::optimiser::ssa;

const LARGEST_HEADER: u32 = 24;
const LARGEST_TEST: u32 = 4;

/// Moves the test at the top of a loop to its end, and to before it. That saves a jump in each iteration.
pub fn rotate_loops(body: &mut Body, flow: &Flow) -> bool {
    let leaves = |this, block: Block| flow.graph.successors[block].iter().any(|&to| !flow.holds(this, to));
    let mut loops: Vec<_> = flow.loops.all().collect();
    loops.retain(|&this| {
        let header = flow.loops.header(this);
        let latch = flow.latch(this);
        let ends_in_test = body.blocks[latch].effects.is_empty()
            && matches!(flow.graph.predecessors[latch][..], [from] if leaves(this, from));
        leaves(this, header) && !ends_in_test && body.blocks[header].effects.iter().all(Effect::only_reads)
    });
    if loops.is_empty() {
        return false;
    }
    let schedule = Schedule::new(body, flow);
    loops.retain(|&this| code_size::of_block(body, &schedule, flow.loops.header(this)) <= LARGEST_HEADER);
    for &this in &loops {
        let header = flow.loops.header(this);
        let inner = flow.graph.successors[header].iter().find(|&&to| flow.holds(this, to));
        body.blocks[*inner.expect("a header leads to its latch")].unroll = body.blocks[header].unroll;
    }
    let edges: Vec<_> = loops.iter().map(|&this| (flow.preheader(this), flow.loops.header(this))).collect();
    duplicate(body, flow, &schedule, &edges)
}

/// Sends an edge straight to where a branch would send it, if the edge's arguments decide that.
pub fn thread_jumps(body: &mut Body, flow: &Flow) -> bool {
    let mut edges = Vec::new();
    for (block, data) in &body.blocks {
        let Exit::Branch(condition, _) = data.exit else { continue };
        let tested = match body.as_op(condition) {
            Some((op, [x, y, _])) if matches!(op.name, OpName::Ieq | OpName::Ine) && body.as_constant(y).is_some() => x,
            _ => condition,
        };
        let Some(index) = data.parameters.iter().position(|&parameter| parameter == tested) else { continue };
        let sources = &flow.graph.predecessors[block];
        let decided = sources.iter().filter(|&&from| body.as_constant(body.arguments(from, block)[index]).is_some());
        // Only if the test then vanishes from all paths but one, for lanes that part here may meet again much later.
        if data.effects.is_empty() && flow.headed_by(block).is_none() && decided.clone().count() + 1 >= sources.len() {
            edges.extend(decided.map(|&from| (from, block)));
        }
    }
    if edges.is_empty() {
        return false;
    }
    let schedule = Schedule::new(body, flow);
    edges.retain(|&(_, block)| code_size::of_values(body, &schedule, block) <= LARGEST_TEST);
    // A path that skips the test may leave its loop, and take an operation across lanes out of its iteration.
    let crossing = anchors::crossing_loops(body, flow);
    edges.retain(|&(_, block)| flow.loops.innermost(block).is_none_or(|this| !crossing.contains(this)));
    duplicate(body, flow, &schedule, &edges)
}

/// Gives each of these jumps its own copy of its target, which must end in a branch.
fn duplicate(body: &mut Body, flow: &Flow, schedule: &Schedule, edges: &[(Block, Block)]) -> bool {
    if edges.is_empty() {
        return false;
    }
    let mut copied = EntitySet::new();
    copied.extend(edges.iter().map(|&(_, to)| to));
    ssa::demote(body, flow, schedule, |home, user| copied.contains(home) && home != user);
    let schedule = Schedule::new(body, flow);
    for &(from, to) in edges {
        clone::copy_after(body, &schedule, to..=to, from);
    }
    ssa::construct(body, ssa::Reads::FollowSets);
    true
}
