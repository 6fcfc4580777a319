//! Reassociation of 32-bit floats, where the source allows it. A rule cannot do this, as what pays depends on what the
//! other components of a vector share.
//!
//! Each tree of sums and products whose inner values have one use is a polynomial. It is written again in its cheapest
//! form: so a product of two matrices and a vector becomes two products with a vector. Factors that several products
//! share are then multiplied first.

mod polynomial;

use self::polynomial::{Factor, Factors, MOST_FACTORS, Sum, Sums, Term, collect};
use super::analysis::{Analyses, Cfg, Schedule, Uniformity};
use super::body::Body;
use crate::base::collections::{Map, Set};
use crate::ir::{Op, OpName, Permissions, Value, Width};
use cranelift_entity::SecondaryMap;
use smallvec::smallvec;

const NEEDED: Permissions = Permissions::REASSOC.union(Permissions::NSZ).union(Permissions::CONTRACT);
/// Each round takes one matrix from a chain of them.
const MOST_ROUNDS: usize = 4;
/// How deep sums and products may alternate in one polynomial.
const MOST_DEPTH: u32 = 8;

pub fn reassociate(body: &mut Body, analyses: &Analyses) -> bool {
    let schedule = analyses.schedule(body);
    if !schedule.nodes.iter().any(|&value| arithmetic(body, value).is_some()) {
        return false;
    }
    let cfg = &analyses.cfg;
    let mut uniformity = analyses.uniformity(body).clone();
    let mut again = round(body, cfg, schedule, &uniformity);
    for _ in 1..MOST_ROUNDS {
        if !again {
            break;
        }
        uniformity.extend(body);
        again = round(body, cfg, &Schedule::new(body, cfg), &uniformity);
    }
    true
}

fn arithmetic(body: &Body, value: Value) -> Option<(Op, [Value; 3])> {
    body.as_op(value).filter(|(op, _)| {
        let divides = op.name == OpName::Fdiv && op.permissions.contains(Permissions::APPROX);
        (divides || matches!(op.name, OpName::Fadd | OpName::Fsub | OpName::Fmul | OpName::Fma))
            && op.width == Width::B32
            && op.permissions.contains(NEEDED)
    })
}

struct Root {
    value: Value,
    sum: Sum,
    /// Those that all its operations have.
    permissions: Permissions,
}

/// Tells whether it multiplied anything out.
fn round(body: &mut Body, cfg: &Cfg, schedule: &Schedule, uniformity: &Uniformity) -> bool {
    let mut reader = Reader::new(body, cfg, schedule);
    let mut roots = Vec::from_iter(schedule.nodes.iter().rev().filter_map(|&value| reader.root(value)));
    let Reader { mut sums, is_inner, .. } = reader;
    let multiplied_out = choose_forms(&mut roots, &mut sums);
    let grouped = share_pairs(&roots, &mut sums);
    let mut writer = Writer { sums, grouped, cfg, schedule, uniformity, written: Map::default(), permissions: NEEDED };
    body.substitute(&schedule.nodes, |body, value, done| {
        let Some(root) = roots.pop_if(|root| root.value == value) else { return is_inner[value].then_some(value) };
        body.line = body.line_of(value);
        writer.permissions = root.permissions;
        Some(writer.sum(body, &root.sum, done).value)
    });
    multiplied_out
}

struct Reader<'r> {
    body: &'r Body<'r>,
    cfg: &'r Cfg,
    schedule: &'r Schedule,
    /// A negation's uses count as its operand's.
    uses: SecondaryMap<Value, u32>,
    is_inner: SecondaryMap<Value, bool>,
    sums: Sums,
    root: Value,
    permissions: Permissions,
}

impl<'r> Reader<'r> {
    fn new(body: &'r Body, cfg: &'r Cfg, schedule: &'r Schedule) -> Self {
        let mut uses = body.table(0);
        body.blocks.values().flat_map(|data| data.uses()).for_each(|value| uses[value] += 1);
        for &value in schedule.nodes.iter().rev() {
            let count = if body.as_named(value, OpName::Fneg).is_some() { uses[value] } else { 1 };
            body.operands(value).iter().for_each(|&operand| uses[operand] += count);
        }
        let root = schedule.nodes[0];
        Self {
            body,
            cfg,
            schedule,
            uses,
            is_inner: body.table(false),
            sums: Sums::default(),
            root,
            permissions: NEEDED,
        }
    }

    fn root(&mut self, value: Value) -> Option<Root> {
        let (op, _) = arithmetic(self.body, value).filter(|_| !self.is_inner[value])?;
        (self.root, self.permissions) = (value, op.permissions);
        let sum = self.sum(value, 0);
        Some(Root { value, sum, permissions: self.permissions })
    }

    /// The operation of a value that can be part of the root's polynomial: one that nothing else uses, in the same loop.
    fn open(&mut self, value: Value, wanted: impl Fn(OpName) -> bool) -> Option<(OpName, [Value; 3])> {
        let (op, operands) = arithmetic(self.body, value).filter(|(op, _)| wanted(op.name))?;
        let [own, roots] = [value, self.root].map(|it| self.cfg.loops.innermost(self.schedule.home[it]));
        (value == self.root || self.uses[value] == 1 && own == roots).then(|| {
            self.is_inner[value] = true;
            self.permissions &= op.permissions;
            (op.name, operands)
        })
    }

    /// A value without its negations, and whether those leave one.
    fn unsigned(&self, mut value: Value) -> (Value, bool) {
        let mut is_negated = false;
        while let Some([operand, ..]) = self.body.as_named(value, OpName::Fneg) {
            (value, is_negated) = (operand, !is_negated);
        }
        (value, is_negated)
    }

    /// Whether it subtracts one plain value from another. Those may be large and close, so nothing should come between.
    fn is_difference(&self, value: Value) -> bool {
        let Some((Op { name: name @ (OpName::Fadd | OpName::Fsub), .. }, [x, y, _])) = self.body.as_op(value) else {
            return false;
        };
        let [(x, first), (y, second)] = [x, y].map(|it| self.unsigned(it));
        let is_plain =
            |it| self.body.as_constant(it).is_none() && (self.uses[it] > 1 || arithmetic(self.body, it).is_none());
        (first != second) != (name == OpName::Fsub) && is_plain(x) && is_plain(y)
    }

    fn sum(&mut self, whole: Value, depth: u32) -> Sum {
        let mut terms = Sum::new();
        let mut pending = vec![(whole, None, false)];
        while let Some((value, other, is_subtracted)) = pending.pop() {
            let (value, is_negated) = self.unsigned(value);
            let is_negated = is_negated != is_subtracted;
            let is_apart = other.is_some() || value != whole && self.is_difference(value);
            match self.open(value, |name| !is_apart && is_sum(name)) {
                Some((OpName::Fma, [x, y, z])) => pending.extend([(x, Some(y), is_negated), (z, None, is_negated)]),
                Some((name, [x, y, _])) => {
                    pending.extend([(y, None, is_negated != (name == OpName::Fsub)), (x, None, is_negated)])
                }
                None => terms.push(self.product([value].into_iter().chain(other).collect(), is_negated, depth)),
            }
        }
        terms.retain(|term| term.factors[..] != [Factor::Constant(0)]);
        if terms.is_empty() { smallvec![Term::constant(0.0)] } else { collect(terms) }
    }

    fn product(&mut self, mut pending: Vec<Value>, is_negated: bool, depth: u32) -> Term {
        let mut term = Term { is_negated, ..Term::default() };
        while let Some(value) = pending.pop() {
            let (value, is_negated) = self.unsigned(value);
            term.is_negated ^= is_negated;
            let number =
                |value| self.body.as_constant(value).map(|bits| f32::from_bits(bits as u32)).filter(|it| !it.is_nan());
            let has_room = term.factors.len() + pending.len() + 2 <= MOST_FACTORS;
            let factor = if let Some(number) = number(value) {
                Term::constant(number)
            } else if let Some((name, [x, y, _])) = self.open(value, |name| has_room && !is_sum(name)) {
                pending.push(x);
                match self.body.as_constant(y).map(|bits| f32::from_bits(bits as u32).recip()) {
                    _ if name == OpName::Fmul => {
                        pending.push(y);
                        continue;
                    }
                    Some(reciprocal) if reciprocal.is_normal() => Term::constant(reciprocal),
                    _ => Term::of(Factor::Reciprocal(y)),
                }
            } else if depth < MOST_DEPTH && self.open(value, is_sum).is_some() {
                let inner = self.sum(value, depth + 1);
                self.sums.enclose(inner)
            } else {
                Term::of(Factor::Value(value))
            };
            term = term.times(&factor);
        }
        term
    }
}

fn is_sum(name: OpName) -> bool {
    matches!(name, OpName::Fadd | OpName::Fsub | OpName::Fma)
}

/// Gives each root its cheapest form, and tells whether that was multiplied out for any.
fn choose_forms(roots: &mut [Root], sums: &mut Sums) -> bool {
    let is_nested = |root: &Root| root.sum.iter().flat_map(|term| &term.factors).any(|it| matches!(it, Factor::Sum(_)));
    let expanded =
        Vec::from_iter(roots.iter().map(|root| is_nested(root).then(|| sums.multiplied_out(&root.sum)).flatten()));
    // What is left after a rare factor is taken out is likely the same in other roots.
    let mut spread: Map<Factor, u32> = Map::default();
    for sum in expanded.iter().flatten() {
        let factors = Set::from_iter(sum.iter().flat_map(|term| &term.factors));
        factors.into_iter().for_each(|&factor| *spread.entry(factor).or_default() += 1);
    }
    let by_rarity = Vec::from_iter(
        expanded.iter().map(|sum| Some(sums.factorised(sum.clone()?, &|it| spread.get(&it).map_or(0, |&count| count)))),
    );
    let mut shares = vec![0; sums.all.len()];
    by_rarity.iter().flatten().for_each(|sum| sums.walk(sum, &mut |index| shares[index] += 1));
    let mut multiplied_out = false;
    for ((root, expanded), by_rarity) in roots.iter_mut().zip(expanded).zip(by_rarity) {
        let others =
            [(root.sum.len() > 1).then(|| root.sum.clone()), expanded].map(|sum| Some(sums.factorised(sum?, &|_| 0)));
        let mut least = sums.cost(&root.sum, &[]);
        for (form, shares) in others.into_iter().zip([&[][..]; 2]).chain([(by_rarity, &shares[..])]) {
            let Some((cost, form)) = form.map(|form| (sums.cost(&form, shares), form)).filter(|it| it.0 < least) else {
                continue;
            };
            (least, root.sum) = (cost, form);
            multiplied_out |= !shares.is_empty();
        }
    }
    multiplied_out
}

/// Finds pairs of factors that several products have. Gives the products with each such pair as one factor.
fn share_pairs(roots: &[Root], sums: &mut Sums) -> Map<Factors, Factors> {
    let mut inner = Set::default();
    roots.iter().for_each(|root| sums.walk(&root.sum, &mut |index| _ = inner.insert(index)));
    // The last product of a sum's term is fused, and is no value.
    let all = roots.iter().map(|root| &root.sum).chain(inner.iter().map(|&index| &sums.all[index]));
    let products = all.flat_map(|sum| sum.iter().filter(|term| term.factors.len() > sum.len().min(2)));
    let mut grouped: Map<Factors, Factors> =
        products.map(|term| (term.factors.clone(), term.factors.clone())).collect();
    let mut open = Vec::from_iter(grouped.keys().cloned());
    open.sort_unstable();
    while !open.is_empty() {
        let pairs = |factors: &Factors| {
            let mut pairs = Vec::from_iter(
                (0..factors.len()).flat_map(|at| factors[..at].iter().map(move |&it| [it, factors[at]])),
            );
            pairs.sort_unstable();
            pairs.dedup();
            pairs
        };
        let mut counts: Map<[Factor; 2], u32> = Map::default();
        open.iter().flat_map(|key| pairs(&grouped[key])).for_each(|pair| *counts.entry(pair).or_default() += 1);
        open.retain(|key| {
            let factors = grouped.get_mut(key).expect("it is a key");
            let best = pairs(factors).into_iter().max_by_key(|pair| counts[pair]);
            let Some(pair) = best.filter(|pair| counts[pair] > 1 && factors.len() > 2) else { return false };
            pair.iter().for_each(|taken| _ = factors.iter().position(|it| it == taken).map(|at| factors.remove(at)));
            factors.push(sums.intern(smallvec![Term { is_negated: false, factors: pair[..].into() }]));
            factors.sort_unstable();
            true
        });
    }
    grouped
}

/// A new value, with what decides its place among the operands of a chain.
#[derive(Clone, Copy)]
struct Written {
    value: Value,
    /// The depth of the innermost loop that changes it.
    depth: u32,
    is_uniform: bool,
}

struct Writer<'w> {
    sums: Sums,
    grouped: Map<Factors, Factors>,
    cfg: &'w Cfg,
    schedule: &'w Schedule,
    uniformity: &'w Uniformity,
    written: Map<(usize, Permissions), Written>,
    permissions: Permissions,
}

type Done = SecondaryMap<Value, Option<Value>>;

impl Writer<'_> {
    fn op(&self, body: &mut Body, name: OpName, operands: &[Value]) -> Value {
        body.pure(Op::new(name, Width::B32).permitting(self.permissions), operands)
    }

    fn chain(&self, body: &mut Body, name: OpName, operands: impl Iterator<Item = Written>) -> Option<Written> {
        operands.reduce(|a, b| Written {
            value: self.op(body, name, &[a.value, b.value]),
            depth: a.depth.max(b.depth),
            is_uniform: a.is_uniform && b.is_uniform,
        })
    }

    /// What a loop does not change comes first. It starts with a term that is no product, so that each product is fused.
    fn sum(&mut self, body: &mut Body, sum: &[Term], done: &Done) -> Written {
        let mut terms = Vec::from_iter(sum.iter().map(|term| (self.term(body, term, done), term.factors.len() > 1)));
        terms.sort_by_key(|(term, _)| term.depth);
        if let Some(plain) = terms
            .iter()
            .position(|&(term, is_product)| !is_product && term.depth <= terms.get(1).map_or(0, |it| it.0.depth))
        {
            terms[..=plain].rotate_right(1);
        }
        self.chain(body, OpName::Fadd, terms.into_iter().map(|it| it.0)).expect("a sum has a term")
    }

    /// The rules bring uniform factors together where that pays.
    fn term(&mut self, body: &mut Body, term: &Term, done: &Done) -> Written {
        let mut factors = self.grouped.get(&term.factors).unwrap_or(&term.factors).clone();
        let mut is_negated = term.is_negated;
        if let Some(Factor::Constant(bits)) = factors.last_mut() {
            *bits |= u32::from(std::mem::take(&mut is_negated)) << 31;
        }
        let mut factors = Vec::from_iter(factors.into_iter().map(|factor| self.factor(body, factor, done)));
        factors.sort_by_key(|factor| (factor.depth, factor.is_uniform));
        let product = self.chain(body, OpName::Fmul, factors.into_iter());
        let mut product = product.unwrap_or_else(|| self.factor(body, Factor::Constant(1f32.to_bits()), done));
        if is_negated {
            product.value = body.op(OpName::Fneg, &[product.value]);
        }
        product
    }

    fn factor(&mut self, body: &mut Body, factor: Factor, done: &Done) -> Written {
        match factor {
            Factor::Constant(bits) => {
                Written { value: body.constant(Width::B32, bits.into()), depth: 0, is_uniform: true }
            }
            Factor::Value(old) => Written {
                value: done[old].unwrap_or(old),
                depth: self.cfg.loops.depth(self.schedule.earliest[old]),
                is_uniform: !self.uniformity.is_divergent(old),
            },
            Factor::Reciprocal(old) => {
                let divisor = self.factor(body, Factor::Value(old), done);
                let op = Op::new(OpName::HwRcp, Width::B32).permitting(self.permissions | Permissions::APPROX);
                Written { value: body.pure(op, &[divisor.value]), ..divisor }
            }
            Factor::Sum(index) => self.written.get(&(index, self.permissions)).copied().unwrap_or_else(|| {
                let written = self.sum(body, &self.sums.all[index].clone(), done);
                *self.written.entry((index, self.permissions)).or_insert(written)
            }),
        }
    }
}
