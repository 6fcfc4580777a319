//! Finds the range of every value in one walk of the dominator tree.
//!
//! A value's range takes in what the branches above its block have tested, so it holds wherever the value is used now,
//! and not for uses that a pass adds elsewhere.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::cfg::Flow;
use super::code_motion::Schedule;
use super::range::{Range, no_wrap};
use crate::base::graph::Loop;
use crate::ir::{ArgumentKind, Block, Input, Kind, OpName, Space, Value, Width};
use crate::optimiser::body::Body;

/// How far into an expression the search for a loop variable's range looks.
const DEEPEST: u32 = 5;
/// How many of the branches above a latch are asked for a loop's bounds.
const MOST_GUARDS: usize = 24;

pub struct Ranges {
    known: SecondaryMap<Value, Option<Range>>,
    /// The branches that always go one way, each with the truth of its condition.
    pub decided: Vec<(Block, bool)>,
}

/// A comparison that is known to have come out so.
#[derive(Clone, Copy)]
struct Fact {
    name: OpName,
    truth: bool,
    operands: [Value; 2],
}

impl Ranges {
    pub fn new(body: &Body, flow: &Flow, schedule: &Schedule) -> Self {
        let mut this = Self { known: body.table(None), decided: Vec::new() };
        let mut undo: Vec<(Value, Option<Range>)> = Vec::new();
        // Each block, with the length that `undo` had at the end of its dominator.
        let mut stack = vec![(Block::ENTRY, 0)];
        while let Some((block, mark)) = stack.pop() {
            undo.drain(mark..).rev().for_each(|(value, range)| this.known[value] = range);
            if let Some((condition, truth)) = flow.guard(body, block) {
                this.assume(body, condition, Range::constant(Width::B1, truth.into()), DEEPEST, &mut undo);
            }
            if let Some(headed) = flow.headed_by(block) {
                this.enter_loop(body, flow, schedule, headed);
            }
            for effect in body.blocks[block].effects.iter().filter(|effect| effect.is_plain_load()) {
                let Some(promises) = effect.access().map(|it| it.promises).filter(|it| it.bits < 64) else { continue };
                for &result in &effect.results {
                    this.known[result] =
                        Some(Range::full(body.width(result)).masked(promises.most(body.width(result))));
                }
            }
            for &value in schedule.nodes_in(block) {
                this.known[value] = Some(compute(body, value, |operand| this.of(body, operand)));
            }
            let exit = &body.blocks[block].exit;
            let truth = exit.condition().and_then(|condition| this.of(body, condition).as_constant());
            this.decided.extend(truth.map(|truth| (block, truth != 0)));
            for edge in exit.edges().iter().filter(|edge| edge.to > block) {
                for (&parameter, &argument) in body.blocks[edge.to].parameters.iter().zip(&edge.arguments) {
                    let range = this.of(body, argument);
                    this.known[parameter] = Some(this.known[parameter].map_or(range, |old| old.union(range)));
                }
            }
            stack.extend(flow.dominators.children[block].iter().rev().map(|&child| (child, undo.len())));
        }
        undo.into_iter().rev().for_each(|(value, range)| this.known[value] = range);
        this
    }

    pub fn of(&self, body: &Body, value: Value) -> Range {
        self.known[value].unwrap_or_else(|| {
            body.as_constant(value)
                .map_or(Range::full(body.width(value)), |bits| Range::constant(body.width(value), bits))
        })
    }

    /// Whether an addition, subtraction, multiplication or left shift never wraps in one reading.
    pub fn is_exact(&self, body: &Body, value: Value, signed: bool) -> bool {
        body.as_op(value).is_some_and(|(op, [x, y, _])| {
            Range::exact(op.name, self.of(body, x), self.of(body, y), signed).is_some_and(|bounds| {
                op.permissions.contains(no_wrap(signed))
                    || super::range::within(bounds, super::range::limits(op.width, signed))
            })
        })
    }

    /// Narrows a value's range, and with it those of its operands.
    fn assume(&mut self, body: &Body, value: Value, range: Range, depth: u32, undo: &mut Vec<(Value, Option<Range>)>) {
        use OpName::*;
        let old = self.of(body, value);
        let range = old.intersect(range);
        if range == old {
            return;
        }
        undo.push((value, self.known[value].replace(range)));
        let Some((op, [x, y, _])) = body.as_op(value).filter(|_| depth > 0) else { return };
        let truth = range.as_constant().filter(|_| range.width == Width::B1);
        let inverse = |name, other| Range::of(crate::ir::Op::new(name, op.width), [range, other, other]);
        let (first, second) = match (op.name, truth) {
            (And, Some(1)) | (Or, Some(0)) => (range, Some(range)),
            (Not, _) => (inverse(Not, range), None),
            (Ieq | Ine | Ult | Ule | Slt | Sle, Some(truth)) => {
                let (first, second) = Range::assuming(op.name, truth != 0, self.of(body, x), self.of(body, y));
                (first, Some(second))
            }
            (Zext | Sext, _) => (Range::between(op.from, op.name == Sext, range.bounds(op.name == Sext)), None),
            (Iadd, _) if body.as_constant(y).is_some() => (inverse(Isub, self.of(body, y)), None),
            (Or, _) if range.is_non_negative() => {
                let part = Range::between(op.width, false, (0, range.bounds(false).1));
                (part, Some(part))
            }
            _ => return,
        };
        self.assume(body, x, first, depth - 1, undo);
        second.into_iter().for_each(|second| self.assume(body, y, second, depth - 1, undo));
    }

    /// The range of a value in a loop, given those of some of the loop's parameters.
    pub fn evaluate(
        &self,
        body: &Body,
        outside: &impl Fn(Value) -> bool,
        given: &[(Value, Range)],
        value: Value,
    ) -> Range {
        self.evaluate_to(body, outside, given, value, DEEPEST)
    }

    fn evaluate_to(
        &self,
        body: &Body,
        outside: &impl Fn(Value) -> bool,
        given: &[(Value, Range)],
        value: Value,
        depth: u32,
    ) -> Range {
        match given.iter().find(|&&(known, _)| known == value) {
            Some(&(_, range)) => range,
            None if outside(value) => self.of(body, value),
            None if depth == 0 => Range::full(body.width(value)),
            None => compute(body, value, |operand| self.evaluate_to(body, outside, given, operand, depth - 1)),
        }
    }

    /// Grows the range of each of a header's parameters from its first value until an iteration keeps it.
    fn enter_loop(&mut self, body: &Body, flow: &Flow, schedule: &Schedule, this: Loop) {
        let header = flow.loops.header(this);
        let latch = flow.latch(this);
        let outside = |value| schedule.earliest[value] < header;
        let facts = facts_at_latch(body, flow, this);
        for (&parameter, &next) in body.blocks[header].parameters.iter().zip(body.arguments(latch, header)) {
            let first = self.of(body, parameter);
            let facts = facts.iter().filter(|fact| fact.operands.contains(&parameter) || fact.operands.contains(&next));
            let facts: SmallVec<[Fact; 2]> = facts
                .map(|&fact| self.as_bound(body, flow, this, fact, [parameter, next], &outside).unwrap_or(fact))
                .collect();
            let restrict = |value: Value, range: Range| {
                facts.iter().filter(|fact| fact.operands.contains(&value)).fold(range, |range, fact| {
                    let [x, y] = fact.operands.map(|each| self.evaluate(body, &outside, &[(value, range)], each));
                    let (x, y) = Range::assuming(fact.name, fact.truth, x, y);
                    if fact.operands[0] == value { x } else { y }
                })
            };
            let step = |range| {
                let given = [(parameter, restrict(parameter, range))];
                first.union(restrict(next, self.evaluate(body, &outside, &given, next)))
            };
            let mut range = first;
            let mut stable = None;
            for _ in 0..6 {
                let after = step(range);
                if after.is_full() {
                    break;
                } else if range.union(after) == range {
                    stable = Some(after);
                    break;
                }
                range = after.union(restrict(next, range.widen(after)));
            }
            self.known[parameter] = Some(stable.unwrap_or(Range::full(first.width)));
        }
    }

    /// Reads `counter != bound` as `<` or `>`, where the counter must meet the bound before it passes it.
    fn as_bound(
        &self,
        body: &Body,
        flow: &Flow,
        this: Loop,
        fact: Fact,
        [parameter, next]: [Value; 2],
        outside: &impl Fn(Value) -> bool,
    ) -> Option<Fact> {
        let (base, step) = body.split_offset(next);
        let [counter, bound] =
            if outside(fact.operands[0]) { [1, 0] } else { [0, 1] }.map(|index| fact.operands[index]);
        let differs = matches!((fact.name, fact.truth), (OpName::Ine, true) | (OpName::Ieq, false));
        if !differs || base != parameter || step == 0 || !outside(bound) {
            return None;
        }
        let first = self.of(body, parameter);
        let last = self.of(body, bound);
        let op = body.as_op(next)?.0;
        let signed = [false, true].into_iter().find(|&signed| {
            let start = first.bounds(signed);
            let end = last.bounds(signed);
            let step = i128::from(step);
            let distance = if step > 0 { end.0 - start.1 } else { start.0 - end.1 };
            let stride = step.abs();
            let is_multiple = stride.count_ones() == 1 && i128::from(first.bits | last.bits) % stride == 0;
            let lands = is_multiple || (start.0 == start.1 && end.0 == end.1 && distance % stride == 0);
            // A counter that missed its bound in a loop with no other way out would have to wrap.
            let must_end = op.permissions.contains(no_wrap(signed)) && (signed || step > 0);
            (lands && distance >= i128::from(counter == next)) || (must_end && has_one_test(body, flow, this))
        })?;
        let operands = if step > 0 { [counter, bound] } else { [bound, counter] };
        Some(Fact { name: if signed { OpName::Slt } else { OpName::Ult }, truth: true, operands })
    }
}

/// Whether a loop has one exit, on a single comparison.
fn has_one_test(body: &Body, flow: &Flow, this: Loop) -> bool {
    let mut exits = flow.exits(this);
    let test = exits.next().and_then(|(from, _)| body.as_op(body.blocks[from].exit.condition()?));
    exits.next().is_none()
        && test.is_some_and(|(op, _)| matches!(op.name, OpName::Ieq | OpName::Ine) && op.width != Width::B1)
}

/// The comparisons that every iteration but the last has passed.
fn facts_at_latch(body: &Body, flow: &Flow, this: Loop) -> Vec<Fact> {
    let above = std::iter::successors(Some(flow.latch(this)), |&block| flow.dominators.parent(block));
    let guards =
        above.take_while(|&block| block != flow.loops.header(this)).filter_map(|block| flow.guard(body, block));
    let mut pending: Vec<(Value, bool)> = guards.take(MOST_GUARDS).collect();
    let mut facts = Vec::new();
    for _ in 0..2 * MOST_GUARDS {
        let Some((condition, truth)) = pending.pop() else { break };
        let Some((op, [x, y, _])) = body.as_op(condition) else { continue };
        match (op.name, truth) {
            (OpName::Not, _) => pending.push((x, !truth)),
            (OpName::And, true) | (OpName::Or, false) => pending.extend([(x, truth), (y, truth)]),
            (name, _) if name.shape() == crate::ir::Shape::Compare => {
                facts.push(Fact { name, truth, operands: [x, y] })
            }
            _ => {}
        }
    }
    facts
}

fn compute(body: &Body, value: Value, operand: impl Fn(Value) -> Range) -> Range {
    let width = body.width(value);
    let full = Range::full(width);
    let between = |least: u32, most: u32| Range::between(width, false, (least.into(), most.into()));
    let signature = body.signature;
    let size = |axis: u8| signature.local_size.map_or(signature.max_local_size, |size| size[usize::from(axis)]);
    match body.kind(value) {
        Some(Kind::Constant(bits)) => Range::constant(width, bits),
        Some(Kind::Pure(op)) if !op.name.is_float_arithmetic() => {
            let mut operands = [full; 3];
            operands.iter_mut().zip(body.operands(value)).for_each(|(range, &value)| *range = operand(value));
            Range::of(op, operands)
        }
        Some(Kind::Input(Input::LocalId(axis))) => between(0, size(axis) - 1),
        Some(Kind::Input(Input::LocalSize(axis))) => between(1, size(axis)),
        Some(Kind::Input(Input::Lane)) => between(0, body.wave_size - 1),
        Some(Kind::Input(Input::Dimensions)) => between(1, 3),
        Some(Kind::GlobalAddress(global)) => full.masked(u64::from(body.module.globals[global].align).wrapping_neg()),
        Some(Kind::Argument(offset)) if width == Width::B32 => {
            let mut pointers =
                signature.arguments.iter().filter(|each| each.kind == ArgumentKind::Pointer(Space::Local));
            pointers
                .find(|each| each.offset == offset)
                .map_or(full, |each| full.masked(u64::from(each.align).wrapping_neg()))
        }
        _ => full,
    }
}
