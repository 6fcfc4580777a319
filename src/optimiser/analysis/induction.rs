//! Induction variables, the tests that bound them, and trip counts.

use super::known::{Known, limits, within};
use super::{Analyses, Cfg};
use crate::base::graph::Loop;
use crate::ir::{OpName, Shape, Value};
use crate::optimiser::body::Body;

/// How many of the branches above a latch are asked for a loop's bounds.
const MOST_GUARDS: usize = 24;

/// A parameter of a loop's header, with its values on entry and on the back edge.
#[derive(Clone, Copy)]
pub struct Recurrence {
    pub index: usize,
    pub parameter: Value,
    pub first: Value,
    pub next: Value,
}

pub fn recurrences<'b>(body: &'b Body, cfg: &Cfg, this: Loop) -> impl Iterator<Item = Recurrence> + use<'b> {
    let header = cfg.loops.header(this);
    let edges = body.arguments(cfg.preheader(this), header).iter().zip(body.arguments(cfg.latch(this), header));
    let all = body.blocks[header].parameters.iter().zip(edges).enumerate();
    all.map(|(index, (&parameter, (&first, &next)))| Recurrence { index, parameter, first, next })
}

/// A comparison that is known to have come out so.
#[derive(Clone, Copy)]
pub struct Condition {
    pub name: OpName,
    pub truth: bool,
    pub operands: [Value; 2],
}

impl Condition {
    pub fn of(body: &Body, condition: Value, truth: bool) -> Option<Self> {
        let (op, [x, y, _]) = body.as_op(condition)?;
        (op.name.shape() == Shape::Compare).then_some(Self { name: op.name, truth, operands: [x, y] })
    }
}

/// The comparisons that every iteration but the last has passed.
pub fn conditions_at_latch(body: &Body, cfg: &Cfg, this: Loop) -> Vec<Condition> {
    let above = std::iter::successors(Some(cfg.latch(this)), |&block| cfg.dominators.parent(block));
    let guards = above.take_while(|&block| block != cfg.loops.header(this)).filter_map(|block| cfg.guard(body, block));
    let mut pending: Vec<(Value, bool)> = guards.take(MOST_GUARDS).collect();
    let mut conditions = Vec::new();
    for _ in 0..2 * MOST_GUARDS {
        let Some((condition, truth)) = pending.pop() else { break };
        match (body.as_op(condition).map(|(op, operands)| (op.name, operands)), truth) {
            (Some((OpName::Not, [x, ..])), _) => pending.push((x, !truth)),
            (Some((OpName::And, [x, y, _])), true) | (Some((OpName::Or, [x, y, _])), false) => {
                pending.extend([(x, truth), (y, truth)])
            }
            _ => conditions.extend(Condition::of(body, condition, truth)),
        }
    }
    conditions
}

/// A basic induction variable, and the invariant that it runs towards.
#[derive(Clone, Copy)]
pub struct Induction {
    pub variable: Recurrence,
    pub step: i64,
    /// What the test compares with the bound: the parameter, or its next value.
    pub tested: Value,
    pub bound: Value,
    /// The loop goes on while that is strictly on its side of the bound, in this reading. `None` if until they are equal.
    pub signed: Option<bool>,
}

impl Recurrence {
    /// Whether each value follows from the last by one operation with constants.
    pub fn is_closed(&self, body: &Body, is_constant: impl Fn(Value) -> bool) -> bool {
        let operands = body.operands(self.next);
        operands.contains(&self.parameter) && operands.iter().all(|&each| each == self.parameter || is_constant(each))
    }

    pub fn is_tested_by(&self, condition: &Condition) -> bool {
        condition.operands.contains(&self.parameter) || condition.operands.contains(&self.next)
    }

    /// It as the counter of a loop that goes on under `stays`.
    pub fn counts_to(self, body: &Body, stays: Condition, is_invariant: impl Fn(Value) -> bool) -> Option<Induction> {
        use OpName::*;
        let (base, step) = body.split_offset(self.next);
        let [x, y] = stays.operands;
        let (tested, bound) = if is_invariant(y) { (x, y) } else { (y, x) };
        let signed = match (stays.name, stays.truth) {
            (Ine, true) | (Ieq, false) => None,
            (Slt | Ult, true) | (Sle | Ule, false) if (step > 0) == ((tested == x) == stays.truth) => {
                Some(matches!(stays.name, Slt | Sle))
            }
            _ => return None,
        };
        let counts = base == self.parameter && step != 0 && self.is_tested_by(&stays) && is_invariant(bound);
        counts.then_some(Induction { variable: self, step, tested, bound, signed })
    }
}

impl Induction {
    /// How many times the test runs, if it is of the next value, both ends are constants and the counter does not wrap.
    fn constant_trips(&self, body: &Body) -> Option<i128> {
        let signed = self.signed.unwrap_or(true);
        let read = |value| body.as_constant(value).map(|_| body.known_alone(value).bounds(signed).0);
        let (first, bound) = (read(self.variable.first)?, read(self.bound)?);
        let step = i128::from(self.step);
        let trips = ((bound - first + step - step.signum()) / step).max(1);
        let last = first + trips * step;
        let arrives =
            within((last, last), limits(body.width(self.bound), signed)) && (self.signed.is_some() || last == bound);
        (arrives && self.tested == self.variable.next).then_some(trips)
    }
}

pub struct TripCount {
    /// How often the header runs at most.
    pub most: u32,
    /// Whether some exit is sure not to be taken before then.
    pub is_exact: bool,
}

/// Has a closed form for a lone counter. Otherwise it follows the ranges of the recurrences from one iteration to the next,
/// until an exit must be taken.
pub fn trip_count(body: &Body, analyses: &Analyses, this: Loop, limit: u32) -> Option<TripCount> {
    let Analyses { cfg, .. } = analyses;
    let ranges = analyses.ranges(body);
    let header = cfg.loops.header(this);
    let latch = cfg.latch(this);
    let is_invariant = analyses.schedule(body).is_invariant_in(header);
    let exits = cfg
        .exits(this)
        .filter(|&(from, _)| cfg.dominators.dominates(from, latch) && cfg.loops.innermost(from) == Some(this));
    // Each condition, the value at which it leaves, and whether it has always been decided.
    let mut tests: Vec<(Value, u64, bool)> = exits
        .filter_map(|(_, to)| cfg.guard(body, to))
        .map(|(condition, truth)| (condition, truth.into(), true))
        .collect();
    // One visit past the limit may still count, which the search below decides.
    if let [(condition, leaves, _)] = tests[..]
        && let Some(stays) = Condition::of(body, condition, leaves == 0)
        && let Some(counter) = recurrences(body, cfg, this).find_map(|it| it.counts_to(body, stays, &is_invariant))
        && let Some(trips) = counter.constant_trips(body).filter(|&trips| trips != i128::from(limit) + 1)
    {
        return (trips <= limit.into()).then_some(TripCount { most: trips as u32, is_exact: true });
    }
    let is_useful = |((_, known), _): &((Value, Known), Value)| !known.is_nothing();
    let start = recurrences(body, cfg, this).map(|it| ((it.parameter, ranges.of(body, it.first)), it.next));
    let (mut state, mut nexts): (Vec<_>, Vec<_>) = start.filter(is_useful).unzip();
    for trip in 1..=limit + 1 {
        let evaluate = |value| ranges.evaluate(body, &is_invariant, &state, value);
        for (condition, leaves, is_exact) in &mut tests {
            match evaluate(*condition).constant() {
                // A last visit that leaves at the header is not an iteration.
                Some(truth) if truth == *leaves => {
                    let is_short = body.blocks[header].exit.condition() == Some(*condition)
                        && header.as_u32() + 1 < latch.as_u32();
                    return (trip <= limit || is_short).then_some(TripCount { most: trip, is_exact: *is_exact });
                }
                truth => *is_exact &= truth.is_some(),
            }
        }
        let after = state.iter().zip(&nexts).map(|(&(parameter, _), &next)| ((parameter, evaluate(next)), next));
        (state, nexts) = after.filter(is_useful).unzip();
        if state.is_empty() || (trip > 64 && tests.iter().all(|&(.., is_exact)| !is_exact)) {
            break;
        }
    }
    None
}
