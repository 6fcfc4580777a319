//! Unrolls loops completely, where ranges bound how often they run.

use cranelift_entity::SecondaryMap;

use crate::base::collections::Set;
use crate::base::graph::Loop;
use crate::ir::{Api, Block, Space, Unroll, Value};
use crate::optimiser::analysis::cfg::Flow;
use crate::optimiser::analysis::code_motion::Schedule;
use crate::optimiser::analysis::code_size;
use crate::optimiser::analysis::range::Range;
use crate::optimiser::analysis::ranges::Ranges;
use crate::optimiser::body::{Body, Exit};
use crate::optimiser::control::clone;
use crate::optimiser::ssa;

/// The most instructions that a loop may become: any loop, one whose accesses to local memory then get constant
/// offsets or whose inner loops get constant bounds, one whose private array may then be promoted, and one that asks for it.
const PLAIN_SIZE: u32 = 400;
const LOCAL_SIZE: u32 = 1200;
const PRIVATE_SIZE: u32 = 4000;
const REQUESTED_SIZE: u32 = 32_000;
/// With several exits, each copy keeps a test and is a block of its own.
const REQUESTED_OPEN_SIZE: u32 = 8000;
const MOST_ITERATIONS: u32 = 1024;
/// A loop that may end earlier keeps its tests, and gains little.
const MOST_UNCERTAIN_ITERATIONS: u32 = 4;
/// No loop is unrolled that would take the kernel past this size.
const KERNEL_SIZE: u32 = 200_000;

/// Unrolls the innermost of the loops that are worth it.
pub fn unroll_fully(body: &mut Body, flow: &Flow) -> bool {
    if flow.loops.all().all(|this| body.blocks[flow.loops.header(this)].unroll == Unroll::Never) {
        return false;
    }
    let schedule = Schedule::new(body, flow);
    let ranges = Ranges::new(body, flow, &schedule);
    let mut room = KERNEL_SIZE.saturating_sub(schedule.nodes.len() as u32);
    let mut chosen = Vec::new();
    let mut waiting: SecondaryMap<Loop, bool> = SecondaryMap::new();
    for this in flow.loops.all() {
        if waiting[this] || body.blocks[flow.loops.header(this)].unroll == Unroll::Never {
            continue;
        }
        let (size, mut allowed) = weigh(body, flow, &schedule, &ranges, this);
        // As in ACO, a request does not copy a loop that stays, beside which the outer one's test costs little.
        let stays = body.signature.api == Api::Vulkan && !flow.is_innermost(this);
        if body.blocks[flow.loops.header(this)].unroll == Unroll::Always && !stays {
            allowed = if flow.exits(this).count() > 1 { REQUESTED_OPEN_SIZE } else { REQUESTED_SIZE };
        } else if stays && allowed < PRIVATE_SIZE {
            continue;
        }
        let Some(trips) =
            count_trips(body, flow, &schedule, &ranges, this, (allowed.min(room) / size).clamp(1, MOST_ITERATIONS))
        else {
            continue;
        };
        if trips.is_certain || trips.most <= MOST_UNCERTAIN_ITERATIONS || allowed >= PRIVATE_SIZE {
            room = room.saturating_sub(size * trips.most);
            chosen.push((this, trips.most));
            flow.loops.around(flow.loops.header(this)).for_each(|outer| waiting[outer] = true);
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let schedule = isolate(body, flow, &schedule, chosen.iter().map(|&(this, _)| this));
    for (this, trips) in chosen {
        let header = flow.loops.header(this);
        let latch = flow.latch(this);
        let mut last = Some(flow.preheader(this));
        for _ in 0..trips {
            last = last.and_then(|from| clone::copy_after(body, &schedule, header..=latch, from).get(&latch).copied());
        }
        last.into_iter().for_each(|block| body.blocks[block].exit = Exit::Unreachable);
    }
    ssa::construct(body, ssa::Reads::FollowSets);
    true
}

/// Sends what leaves some loops, none within another, through variables. Gives the schedule that holds then.
pub fn isolate(body: &mut Body, flow: &Flow, schedule: &Schedule, loops: impl Iterator<Item = Loop>) -> Schedule {
    let mut owner: SecondaryMap<Block, Option<Loop>> = SecondaryMap::new();
    loops.for_each(|this| flow.blocks(this).for_each(|block| owner[block] = Some(this)));
    ssa::demote(body, flow, schedule, |home, user| owner[home].is_some() && owner[home] != owner[user]);
    Schedule::new(body, flow)
}

/// The size of one unrolled iteration, and the size that all of them may have.
fn weigh(body: &Body, flow: &Flow, schedule: &Schedule, ranges: &Ranges, this: Loop) -> (u32, u32) {
    let header = flow.loops.header(this);
    let is_constant = |value| ranges.of(body, value).as_constant().is_some();
    // What unrolling makes constant, and what depends on a counter at all.
    let mut folded = Set::default();
    let mut counted = Set::default();
    let edges = body.arguments(flow.preheader(this), header).iter().zip(body.arguments(flow.latch(this), header));
    for (&parameter, (&first, &next)) in body.blocks[header].parameters.iter().zip(edges) {
        let operands = body.operands(next);
        if operands.contains(&parameter) && operands.iter().all(|&each| each == parameter || is_constant(each)) {
            counted.insert(parameter);
            folded.extend(is_constant(first).then_some(parameter));
        }
    }
    let mut size = 0;
    let mut allowed = PLAIN_SIZE;
    for block in flow.blocks(this) {
        size += code_size::of_block(body, schedule, block);
        for &value in schedule.nodes_in(block) {
            let operands = body.operands(value);
            if operands.iter().any(|operand| counted.contains(operand)) {
                counted.insert(value);
                if operands.iter().all(|&operand| folded.contains(&operand) || is_constant(operand)) {
                    folded.insert(value);
                    size -= code_size::of_value(body, value);
                }
            }
        }
        for effect in body.blocks[block].effects.iter().filter(|effect| effect.access().is_some()) {
            allowed = allowed.max(
                match effect.access().filter(|_| counted.contains(&effect.pointer())).map(|access| access.space) {
                    Some(Space::Private) => PRIVATE_SIZE,
                    Some(Space::Local) if flow.is_innermost(this) => LOCAL_SIZE,
                    _ => PLAIN_SIZE,
                },
            );
        }
        let exit = &body.blocks[block].exit;
        if exit.condition().is_some_and(|condition| folded.contains(&condition)) {
            size -= 2;
        }
        let starts_inner = exit.edges().iter().filter(|edge| edge.to > block && flow.headed_by(edge.to).is_some());
        let tests_inner = exit.condition().filter(|_| flow.exits_inner(this, block)).map(|it| body.operands(it));
        let mut bounds = starts_inner.flat_map(|edge| &edge.arguments).chain(tests_inner.into_iter().flatten());
        // In a deep nest these are many, and a loop that is larger already gains nothing by them.
        if size <= LOCAL_SIZE && bounds.any(|bound| folded.contains(bound)) {
            allowed = allowed.max(LOCAL_SIZE);
        }
    }
    (size.max(1), allowed)
}

pub struct Trips {
    /// How often the header runs at most.
    pub most: u32,
    /// Whether some exit is sure not to be taken before then.
    pub is_certain: bool,
}

/// Follows the ranges of the header's parameters from one iteration to the next, until an exit must be taken.
pub fn count_trips(
    body: &Body,
    flow: &Flow,
    schedule: &Schedule,
    ranges: &Ranges,
    this: Loop,
    limit: u32,
) -> Option<Trips> {
    let header = flow.loops.header(this);
    let latch = flow.latch(this);
    let outside = |value| schedule.earliest[value] < header;
    let exits = flow
        .exits(this)
        .filter(|&(from, _)| flow.dominators.dominates(from, latch) && flow.loops.innermost(from) == Some(this));
    // Each condition, the value at which it leaves, and whether it has always been decided.
    let mut tests: Vec<(Value, u64, bool)> = exits
        .filter_map(|(_, to)| flow.guard(body, to))
        .map(|(condition, truth)| (condition, truth.into(), true))
        .collect();
    let edges = body.arguments(flow.preheader(this), header).iter().zip(body.arguments(latch, header));
    let (mut state, mut nexts): (Vec<(Value, Range)>, Vec<Value>) = (body.blocks[header].parameters.iter().zip(edges))
        .map(|(&parameter, (&first, &next))| ((parameter, ranges.of(body, first)), next))
        .filter(|((_, range), _)| !range.is_full())
        .unzip();
    for trip in 1..=limit + 1 {
        for (condition, leaves, is_certain) in &mut tests {
            match ranges.evaluate(body, &outside, &state, *condition).as_constant() {
                // A last visit that leaves at the header is not an iteration.
                Some(truth) if truth == *leaves => {
                    let is_short = body.blocks[header].exit.condition() == Some(*condition)
                        && header.as_u32() + 1 < latch.as_u32();
                    return (trip <= limit || is_short).then_some(Trips { most: trip, is_certain: *is_certain });
                }
                truth => *is_certain &= truth.is_some(),
            }
        }
        let after = state
            .iter()
            .zip(&nexts)
            .map(|(&(parameter, _), &next)| ((parameter, ranges.evaluate(body, &outside, &state, next)), next));
        (state, nexts) = after.filter(|((_, range), _)| !range.is_full()).unzip();
        if state.is_empty() || (trip > 64 && tests.iter().all(|&(.., is_certain)| !is_certain)) {
            break;
        }
    }
    None
}
