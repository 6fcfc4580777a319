//! Applies the rules of `fold` and `narrow` to a body's values. The first that matches replaces the term, as in a peephole
//! optimiser, for there is no e-graph yet to keep both.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::{SmallVec, smallvec};

use super::analysis::Known;
use super::analysis::transfer::transfer;
use super::body::{Body, Values};
use super::egraph::{CONSTANT, Facts, Index, Phase};
use crate::ir::{Op, OpName, Value};
use crate::rules::{Guard, Head, Instance, MOST_PLACES, RuleId, Step, TermId, TermKind, Test};

/// How many rules may fire for one term, so that rules which undo each other come to an end.
const FUEL: u32 = 64;

pub struct Rewriter<'r> {
    rules: &'r Index<'r>,
    fuel: u32,
    pub firings: SecondaryMap<RuleId, u64>,
}

impl<'r> Rewriter<'r> {
    pub fn new(rules: &'r Index<'r>) -> Self {
        Self { rules, fuel: FUEL, firings: SecondaryMap::new() }
    }
}

/// What a pass knows of the values that a left side matches, and what a right side makes of them.
pub trait Context {
    const PHASE: Phase;
    fn known(&self, body: &Body, value: Value) -> Known;
    fn operand(&self, value: Value) -> Value;
    fn low_word(&self, body: &mut Body, value: Value) -> Value;
}

impl Body<'_> {
    /// What the first rule that matches makes of an operation.
    pub fn rewrite<C: Context>(&mut self, context: &C, op: Op, operands: &[Value]) -> Option<Value> {
        let head = |&operand: &Value| match self.as_op(operand) {
            _ if context.known(self, operand).constant().is_some() => CONSTANT,
            inner => inner.map_or(0, |(inner, _)| Facts::head(inner.name)),
        };
        let entries = self.rewriter.rules.entries(Head::Op(op), C::PHASE);
        let heads = entries.first().filter(|_| self.rewriter.fuel > 0).map(|_| operands.iter().map(head))?;
        let heads = heads.fold(0, |all, head| all | head);
        let mut places = [operands[0]; MOST_PLACES];
        let entry = entries.iter().find(|entry| {
            entry.wants_in_all & !heads == 0
                && op.permissions.contains(entry.permissions)
                && Search { body: self, context, instance: entry.instance, places: &mut places }
                    .descend(op, operands, 1, 0)
        })?;
        self.rewriter.firings[entry.instance.rule] += 1;
        let is_outermost = self.rewriter.fuel == FUEL;
        self.rewriter.fuel -= 1;
        let right = self.build(context, entry.instance, &places);
        if is_outermost {
            self.rewriter.fuel = FUEL;
        }
        Some(right)
    }

    fn build(&mut self, context: &impl Context, instance: &Instance, places: &[Value]) -> Value {
        let bound = |term: TermId| instance.places[term.index()].map(|place| places[usize::from(place)]);
        let mut built: SmallVec<[Value; 32]> = smallvec![places[0]; instance.terms.len()];
        for &id in &instance.builds {
            let term = &instance.terms[id];
            built[id.index()] = match (bound(id), &term.kind, term.operands().first().and_then(|&first| bound(first))) {
                (_, &TermKind::Constant(bits), _) => self.constant(term.width, bits),
                (Some(value), ..) => context.operand(value),
                (_, TermKind::Possible(_), Some(of)) => self.constant(term.width, context.known(self, of).possible()),
                (_, TermKind::Apply(Head::Op(Op { name: OpName::Lo, .. }), _), Some(of)) => context.low_word(self, of),
                (_, &TermKind::Apply(Head::Op(op), ref operands), _) => {
                    self.pure(op, &Values::from_iter(operands.iter().map(|operand| built[operand.index()])))
                }
                _ => unreachable!("the reader allows only operations of the IR here"),
            };
        }
        built[instance.right.index()]
    }
}

struct Search<'s, C> {
    body: &'s Body<'s>,
    context: &'s C,
    instance: &'s Instance,
    places: &'s mut [Value; MOST_PLACES],
}

impl<C: Context> Search<'_, C> {
    /// Tries each order of the operands in the places from `into` on, with the steps from `step` on.
    fn descend(&mut self, op: Op, operands: &[Value], into: usize, step: usize) -> bool {
        self.places[into..into + operands.len()].copy_from_slice(operands);
        self.resume(step) || {
            op.name.commutes() && {
                self.places.swap(into, into + 1);
                self.resume(step)
            }
        }
    }

    fn resume(&mut self, step: usize) -> bool {
        let Self { body, context, instance, .. } = *self;
        let at = |place: u8| self.places[usize::from(place)];
        let passes = match instance.steps.get(step) {
            None => return instance.guards.iter().all(|guard| self.passes(guard)),
            Some(&Step::Same(a, b)) => at(a) == at(b),
            Some(&Step::Constant(place)) => context.known(body, at(place)).constant().is_some(),
            Some(&Step::Equals(place, bits)) => context.known(body, at(place)).constant() == Some(bits),
            Some(&Step::Member { place, head, into }) => {
                let value = at(place);
                let (Some((has, _)), Head::Op(op)) = (body.as_op(value), head) else { return false };
                return has.satisfies(op) && self.descend(op, body.operands(value), into.into(), step + 1);
            }
        };
        passes && self.resume(step + 1)
    }

    fn passes(&self, guard: &Guard) -> bool {
        let mut all = SmallVec::<[Known; 12]>::new();
        let of =
            |all: &[Known], term: &TermId| all[guard.needs.binary_search(term).expect("a guard lists what it needs")];
        for &id in &guard.needs {
            let term = &self.instance.terms[id];
            let operands: SmallVec<[Known; 3]> = match self.instance.places[id.index()] {
                Some(place) => smallvec![self.context.known(self.body, self.places[usize::from(place)])],
                None => term.operands().iter().map(|operand| of(&all, operand)).collect(),
            };
            all.push(match term.kind {
                _ if self.instance.places[id.index()].is_some() => operands[0],
                TermKind::Constant(bits) => Known::exactly(term.width, bits),
                TermKind::Apply(Head::Op(op), _) => transfer(op, &operands, self.body.signature.denormals),
                _ => Known::exactly(term.width, operands[0].possible()),
            });
        }
        let Test::Holds(term) = guard.test else { unreachable!("the reader allows only terms as conditions here") };
        (of(&all, &term).constant() == Some(1)) == guard.wanted
    }
}
