//! Exact remainders, by long division with several bits of the quotient in each step.

use super::term::{Term, repeat};
use crate::ir::OpName::*;

/// The bits of a quotient that the hardware's reciprocal finds in one step, at any width.
const STEP_BITS: i32 = 19;

/// The remainder and the quotient of `a / b`, and the estimate of the quotient, which must be below `2^(STEP_BITS + 1)`.
fn step<'s>(a: Term<'s>, b: Term<'s>, reciprocal: Term<'s>) -> [Term<'s>; 3] {
    // The quarter makes the quotient right or one too large. Either way the difference is exact.
    let estimate = a.fma(reciprocal, 0.25);
    let quotient = estimate.trunc();
    let rest = (-quotient).fma(b, a);
    let over = rest.lt(0.0);
    let count = quotient.to_int();
    [rest.unless(over, rest + b), count.with(Isub, over.resize(count.width)), estimate]
}

/// The remainder of `|x| / |y|`, and the low bits of the quotient.
fn divide<'s>(x: Term<'s>, y: Term<'s>) -> [Term<'s>; 2] {
    let [a, b] = [x, y].map(Term::abs);
    let [rest, quotient, estimate] = step(a, b, b.hw_rcp());
    (!(estimate.lt(2f64.powi(STEP_BITS + 1)) & rest.lt(b))).rarely([rest, quotient], || {
        let divisor = b.mantissa();
        let distance = a.exponent().with(Isub, b.exponent());
        let reciprocal = divisor.hw_rcp();
        let [rest, quotient, _] = repeat([a.mantissa(), x.word(0), distance], |[rest, quotient, distance]| {
            let bits = distance.with(Smin, STEP_BITS);
            let [rest, digit, _] = step(rest.ldexp(bits), divisor, reciprocal);
            let left = distance.with(Isub, bits);
            ([rest, quotient.with(Shl, bits).with(Iadd, digit), left], left.with(Ine, 0))
        });
        let below = a.lt(b);
        let defined = a.is_finite() & b.gt(0.0);
        [rest.ldexp(b.exponent()).unless(below, a).when(defined, f64::NAN), quotient.when(defined & !below, 0)]
    })
}

pub fn fmod<'s>(x: Term<'s>, y: Term<'s>) -> Term<'s> {
    divide(x, y)[0].copysign(x)
}

pub fn floor_mod<'s>(x: Term<'s>, y: Term<'s>) -> Term<'s> {
    let rest = divide(x, y)[0];
    rest.unless((x ^ y).sign_bit() & rest.gt(0.0), y.abs() - rest).copysign(y)
}

/// Also gives the quotient's sign and its seven low bits.
pub fn remquo<'s>(x: Term<'s>, y: Term<'s>) -> (Term<'s>, Term<'s>) {
    let [rest, quotient] = divide(x, y);
    let twice = rest * 2.0;
    let up = twice.gt(y.abs()) | twice.equals(y.abs()) & quotient.is_odd();
    let quotient = quotient.with(Iadd, up.resize(quotient.width)) & 0x7f;
    (rest.unless(up, rest - y.abs()).times_sign(x), quotient.unless((x ^ y).sign_bit(), quotient.int_neg()))
}
