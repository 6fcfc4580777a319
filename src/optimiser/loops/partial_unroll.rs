//! Unrolls small counted loops a few times, so that iterations share a test and a base address, and their loads overlap.

use super::unroll;
use crate::base::graph::Loop;
use crate::ir::{Block, OpName, Unroll, Value};
use crate::optimiser::analysis::cfg::Flow;
use crate::optimiser::analysis::code_motion::Schedule;
use crate::optimiser::analysis::code_size;
use crate::optimiser::analysis::ranges::Ranges;
use crate::optimiser::analysis::uniformity::Uniformity;
use crate::optimiser::body::{Body, Edge, Effect, Exit};
use crate::optimiser::control::clone;
use crate::optimiser::ssa;

/// The most instructions that an unrolled loop may have, with and without a known count of iterations.
const COUNTED_SIZE: u32 = 200;
const OPEN_SIZE: u32 = 80;
const MOST_COPIES: u32 = 16;
const OPEN_COPIES: u32 = 4;
const MOST_COUNTED_ITERATIONS: u32 = 1024;

/// A loop whose only exit comes last, and compares a counter's next value with a bound.
#[derive(Clone, Copy)]
struct Counted {
    this: Loop,
    /// The block that ends in the test.
    test: Block,
    /// The counter's place among the header's parameters.
    index: usize,
    step: i64,
    bound: Value,
    /// The loop goes on while the counter is on its side of the bound, in this reading. `None` if until it meets it.
    signed: Option<bool>,
}

impl Counted {
    fn of(body: &Body, flow: &Flow, schedule: &Schedule, this: Loop) -> Option<Self> {
        use OpName::*;
        let header = flow.loops.header(this);
        let latch = flow.latch(this);
        let mut exits = flow.exits(this);
        let (test, _) =
            exits.next().filter(|&(from, _)| exits.next().is_none() && flow.graph.predecessors[latch][..] == [from])?;
        let (condition, stays) = flow.guard(body, latch).filter(|_| body.blocks[latch].effects.is_empty())?;
        let (op, [x, y, _]) = body.as_op(condition).filter(|(op, _)| op.name.shape() == crate::ir::Shape::Compare)?;
        let (next, bound) = if schedule.earliest[y] < header { (x, y) } else { (y, x) };
        let (counter, step) = body.split_offset(next);
        let index = body.blocks[header].parameters.iter().position(|&parameter| parameter == counter)?;
        let signed = match (op.name, stays) {
            (Ine, true) | (Ieq, false) => None,
            (Slt | Ult, true) | (Sle | Ule, false) if (step > 0) == ((next == x) == stays) => {
                Some(matches!(op.name, Slt | Sle))
            }
            _ => return None,
        };
        let is_counter = body.arguments(latch, header)[index] == next && (1..1 << 20).contains(&step.unsigned_abs());
        (is_counter && schedule.earliest[bound] < header && op.width.bits() >= 32).then_some(Self {
            this,
            test,
            index,
            step,
            bound,
            signed,
        })
    }

    /// Whether `copies` iterations are sure to run, from one that starts with these arguments.
    fn has_room(&self, body: &mut Body, arguments: &[Value], copies: u32) -> Value {
        use OpName::*;
        let counter = arguments[self.index];
        let span = body.constant(body.width(counter), self.step.unsigned_abs() * u64::from(copies - 1));
        let in_order = |low, high| if self.step > 0 { [low, high] } else { [high, low] };
        let Some(signed) = self.signed else {
            let distance = body.op(Isub, &in_order(self.bound, counter));
            return body.op(Ult, &[span, distance]);
        };
        // The bound, moved towards the counter as far as it can be.
        let width = body.width(counter);
        let least = if signed { width.sign_bit() } else { 0 };
        let (end, clamp, back) = match (self.step > 0, signed) {
            (true, _) => (least, if signed { Smax } else { Umax }, Isub),
            (false, _) => (least.wrapping_sub(1), if signed { Smin } else { Umin }, Iadd),
        };
        let end = body.constant(width, end);
        let last = body.op(if back == Isub { Iadd } else { Isub }, &[end, span]);
        let clamped = body.op(clamp, &[self.bound, last]);
        let limit = body.op(back, &[clamped, span]);
        body.op(if signed { Slt } else { Ult }, &in_order(counter, limit))
    }
}

pub fn unroll_partly(body: &mut Body, flow: &Flow) -> bool {
    let is_allowed =
        |&this: &Loop| flow.is_innermost(this) && body.blocks[flow.loops.header(this)].unroll != Unroll::Never;
    let loops: Vec<Loop> = flow.loops.all().filter(is_allowed).collect();
    if loops.is_empty() {
        return false;
    }
    let schedule = Schedule::new(body, flow);
    let ranges = Ranges::new(body, flow, &schedule);
    let uniformity = Uniformity::new(body, flow);
    // Each loop, how many copies it gets, and whether some iterations may be left over.
    let mut chosen = Vec::new();
    for counted in loops.into_iter().filter_map(|this| Counted::of(body, flow, &schedule, this)) {
        let blocks = flow.blocks(counted.this);
        let size: u32 = blocks.clone().map(|block| code_size::of_block(body, &schedule, block)).sum();
        if 2 * size > COUNTED_SIZE
            || blocks.clone().flat_map(|block| &body.blocks[block].effects).any(Effect::is_convergent)
        {
            continue;
        }
        let trips = unroll::count_trips(body, flow, &schedule, &ranges, counted.this, MOST_COUNTED_ITERATIONS);
        let divides = |&copies: &u32| trips.as_ref().is_some_and(|trips| trips.is_certain && trips.most % copies == 0);
        if let Some(copies) = (2..=MOST_COPIES.min(COUNTED_SIZE / size)).rev().find(divides) {
            chosen.push((counted, copies, false));
        } else if size * OPEN_COPIES <= OPEN_SIZE
            && blocks.count() == 2
            && !uniformity.divergent_loops.contains(counted.this)
            && trips.is_none_or(|trips| trips.most >= 4 * OPEN_COPIES)
        {
            chosen.push((counted, OPEN_COPIES, true));
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let schedule = unroll::isolate(body, flow, &schedule, chosen.iter().map(|(counted, ..)| counted.this));
    for (counted, copies, leaves_some) in chosen {
        // The bound may now come from a variable that is read within the loop.
        if let Some(counted) = Counted::of(body, flow, &schedule, counted.this) {
            repeat(body, flow, &schedule, counted, copies, leaves_some);
        }
    }
    ssa::construct(body, ssa::Reads::FollowSets);
    true
}

/// Puts a loop of several copies in the place of a loop, or before it if it must run what is left over.
fn repeat(body: &mut Body, flow: &Flow, schedule: &Schedule, counted: Counted, copies: u32, leaves_some: bool) {
    let preheader = flow.preheader(counted.this);
    let header = flow.loops.header(counted.this);
    let latch = flow.latch(counted.this);
    let parameters = body.pin_like(&body.blocks[header].parameters.clone());
    let new_header = body.new_block(Exit::Jump(Edge { to: header, arguments: parameters.clone() }));
    body.blocks[new_header].parameters = parameters;
    let mut test = None;
    let mut end = new_header;
    for _ in 0..copies {
        if let Some(test) = test {
            body.blocks[test].exit = Exit::Jump(Edge::bare(end));
        }
        let blocks = clone::copy_after(body, schedule, header..=latch, end);
        let Some(&new_latch) = blocks.get(&latch) else { return };
        (test, end) = (Some(blocks[&counted.test]), new_latch);
    }
    // Each of these leads to the old header, and is to try the new one first.
    for (from, before) in [(preheader, preheader), (end, test.expect("there is a copy"))] {
        let edge = Edge { to: new_header, arguments: body.arguments(from, header).into() };
        if leaves_some {
            let condition = counted.has_room(body, &edge.arguments, copies);
            let otherwise = body.new_block(body.blocks[before].exit.clone());
            body.blocks[before].exit = Exit::Branch(condition, [edge, Edge::bare(otherwise)]);
        } else {
            body.blocks[from].exit = Exit::Jump(edge);
        }
    }
}
