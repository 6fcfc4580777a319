//! Uninterpreted functions, by Ackermann's reduction: each call that a solver cannot or need not look into is a variable.

use super::expand::{is_nan, is_zero, passing_nan};
use crate::ir::{Op, OpName};
use crate::isa::meaning::{Opaque, Operation, Primitive, Rounding};
use crate::prover::formula::{FormulaId, Function, Kind, Term};

/// One use of a function.
#[derive(Clone, Copy)]
pub struct Call<'f> {
    pub function: Function,
    pub operands: [Term<'f>; 3],
    pub result: Term<'f>,
}

/// The same goal. If it has both quotients and remainders, it also says how they are related.
pub fn with_remainders(goal: Term) -> Term {
    let formula = goal.domain;
    let calls = |name| {
        formula.needed([goal.value]).into_iter().filter_map(move |node| match formula.kind(node) {
            Kind::Apply(Function::Op(op), operands) if op.name == name => Some((node, op, operands)),
            _ => None,
        })
    };
    let divides = calls(OpName::Udiv).next().is_some();
    calls(OpName::Urem).filter(|_| divides).fold(goal, |goal, (node, op, operands)| {
        let [x, y, _] = operands.map(|operand| formula.term(operand));
        let remainder = formula.term(node);
        let quotient = formula.call(Function::Op(Op { name: OpName::Udiv, ..op }), x.width, operands);
        goal & (y.eq(0) | remainder.eq(x - quotient * y))
    })
}

/// A goal that can be true if the given one can: each call is a variable, tied to the others by [`facts`] alone.
pub fn without(goal: Term, is_unknown: impl Fn(FormulaId) -> bool) -> Term {
    let formula = goal.domain;
    let mut calls = Vec::new();
    let goal = formula.rewritten(goal.value, |term| match formula.kind(term.value) {
        Kind::Apply(function, operands) if is_unknown(term.value) => {
            let result = formula.variable(term.width);
            calls.push(Call { function, operands: operands.map(|it| formula.term(it)), result });
            result
        }
        _ => term,
    });
    facts(&calls).into_iter().fold(goal, |goal, fact| goal & fact)
}

/// What is true of these calls whatever their operands are.
pub fn facts<'f>(calls: &[Call<'f>]) -> Vec<Term<'f>> {
    let mut facts = Vec::new();
    for (index, &call) in calls.iter().enumerate() {
        facts.extend(of_one(call));
        for &earlier in &calls[..index] {
            // A sum is best compared with a multiply-add in both of its orders.
            let [first, second] =
                if earlier.function == as_fma(earlier).function { [earlier, call] } else { [call, earlier] };
            for second in [Some(second), second.swapped()].into_iter().flatten() {
                facts.extend(of_two(first, if first.function == second.function { second } else { as_fma(second) }));
            }
        }
    }
    facts
}

impl Call<'_> {
    fn swapped(self) -> Option<Self> {
        use Primitive::*;
        let [x, y, z] = self.operands;
        matches!(self.function.primitive()?, Mul | Fadd(_) | Fmul(_) | Fma(_))
            .then_some(Call { operands: [y, x, z], ..self })
    }
}

/// A sum is `x * 1 + y`, and a product is `x * y + -0`.
fn as_fma(call: Call) -> Call {
    let (Function::Primitive(operation), [x, y, _]) = (call.function, call.operands) else { return call };
    let operands = match operation.primitive {
        Primitive::Fadd(Rounding::Nearest) => [x, x.float(1.0), y],
        Primitive::Fmul(Rounding::Nearest) => [x, y, x.float(-0.0)],
        _ => return call,
    };
    let function = Function::Primitive(Operation { primitive: Primitive::Fma(Rounding::Nearest), ..operation });
    Call { function, operands, ..call }
}

fn of_one<'f>(Call { function, operands, result }: Call<'f>) -> Option<Term<'f>> {
    use Opaque::*;
    let [x, y, _] = operands;
    let count = match (function, function.primitive()) {
        (Function::Op(op), _) if op.name == OpName::Udiv => {
            return Some(!y.eq(1).select(x, x >> 1).less(result, false));
        }
        (Function::Op(op), _) if op.name == OpName::Urem => {
            return Some((y.eq(0) | result.less(y, false)) & (!x.less(y, false) | result.eq(x)));
        }
        (_, Some(Primitive::Fmul(_))) => {
            let by_one = |x: Term<'f>, y: Term<'f>| !y.fabs().eq(y.float(1.0)) | result.eq(x ^ y & y.sign_bit());
            return Some((is_nan(x) | is_nan(y)).select(is_nan(result), by_one(x, y) & by_one(y, x)));
        }
        (_, Some(Primitive::Opaque(Rcp | Rsq | Sqrt | Exp2 | Log2 | Sin | Cos))) => 1,
        _ => passing_nan(function),
    };
    let any_nan = operands[..count].iter().map(|&operand| is_nan(operand)).reduce(|any, nan| any | nan)?;
    Some(!any_nan | is_nan(result))
}

fn of_two<'f>(first: Call<'f>, second: Call<'f>) -> Option<Term<'f>> {
    use {Primitive::*, Rounding::Nearest};
    let Call { operands: [a, b, c], result: p, .. } = first;
    let Call { operands: [x, y, z], result: q, .. } = second;
    let equal = |a: Term<'f>, x: Term<'f>| a.resize(a.width.max(x.width)).eq(x.resize(a.width.max(x.width)));
    let alike = |p: Term<'f>, q: Term<'f>| p.eq(q) | is_nan(p) & is_nan(q);
    // Rounding to the nearest is symmetric, but that terms which cancel give +0.
    let mirrored = |flipped: Term<'f>| alike(p, flipped.select(q.fneg(), q)) | flipped & is_zero(p) & is_zero(q);
    let sizes_equal = || a.fabs().eq(x.fabs()) & b.fabs().eq(y.fabs());
    let (premise, conclusion) = match (first.function, second.function, first.function.primitive()) {
        // The low bits of a product depend on those of its factors alone.
        (_, other, Some(Mul)) if other.primitive() == Some(Mul) => {
            let differing = |a: Term<'f>, x: Term<'f>| a.resize(p.width.min(q.width)) ^ x.resize(p.width.min(q.width));
            let bits = differing(a, x) | differing(b, y);
            let low_bits = (differing(p, q) & (bits - 1) & !bits).eq(0);
            let agree = |a: Term<'f>, x: Term<'f>, negated: bool| if negated { (a + x).eq(0) } else { a.eq(x) };
            let signs = [(true, false), (false, true), (true, true)].into_iter().filter(|_| p.width == q.width);
            return Some(
                signs.fold(low_bits, |all, (s, t)| all & (!(agree(a, x, s) & agree(b, y, t)) | agree(p, q, s != t))),
            );
        }
        (Function::Op(one), Function::Op(other), _)
            if one.name == other.name && matches!(one.name, OpName::Udiv | OpName::Urem) =>
        {
            (equal(a, x) & equal(b, y), equal(p, q))
        }
        (one, other, _) if one != other => return None,
        (.., Some(Fmul(Nearest))) => (sizes_equal(), alike(p, q ^ (a ^ b ^ x ^ y) & p.sign_bit())),
        (.., Some(Fadd(Nearest))) => (sizes_equal() & (a ^ x).eq(b ^ y), mirrored((a ^ x).negative())),
        (.., Some(Fma(Nearest))) => {
            let flipped = (a ^ b ^ x ^ y).negative();
            let same_term = c.eq(flipped.select(z.fneg(), z));
            (sizes_equal() & (same_term | is_zero(c | z)), mirrored(flipped) | !same_term & is_zero(p | q))
        }
        (.., Some(Fadd(_) | Fmul(_))) => (a.eq(x) & b.eq(y), alike(p, q)),
        (.., Some(Fma(_))) => (a.eq(x) & b.eq(y) & c.eq(z), alike(p, q)),
        _ => (a.eq(x) & b.eq(y) & c.eq(z), p.eq(q)),
    };
    Some(!premise | conclusion)
}
