//! The error and gamma functions.

use std::f64::consts;

use super::circular::sinpi;
use super::coefficients::*;
use super::exponential::split_exp2;
use super::logarithm::{Base, log};
use super::term::{Term, repeat};
use crate::ir::OpName::*;

/// `erfc(|x|)`. A NaN counts as large.
fn erfc_of_size(x: Term) -> Term {
    let a = x.abs().min(if x.is_double() { 28.0 } else { 10.25 });
    let log2_e = x.read(&LOG2_E);
    let square = a * a;
    let (factor, exponent) = split_exp2(square * -log2_e[0], |whole| {
        a.fma(a, -square).fma(-log2_e[0], square.fma(-log2_e[1], square.fma(-log2_e[0], -whole)))
    });
    let scaled = (a - 3.0).over(a + 3.0).polynomial(&ERFC);
    (scaled * a.fma(2.0, 1.0).reciprocal() * factor).ldexp(exponent)
}

pub fn erfc(x: Term) -> Term {
    let tail = erfc_of_size(x);
    tail.unless(x.lt(0.0), 2.0 - tail).unless(x.equals(0.0), 1.0).passing_nans(x, x)
}

pub fn erf(x: Term) -> Term {
    let near = x * (x * x).polynomial(&ERF);
    let large = x.abs().gt(1.0);
    if x.is_double() {
        return large.rarely([near], || [(1.0 - erfc_of_size(x)).copysign(x)])[0];
    }
    near.unless(large, (1.0 - x.abs().min(4.0).polynomial(&LOG2_ERFC).hw_exp2()).copysign(x))
}

/// With `x = n + r`, the recurrence leads from `gamma(1 + r)` to `gamma(x)` through exact factors. Their product is kept
/// in two floats, and scaled so that it cannot overflow.
pub fn tgamma(x: Term) -> Term {
    let (bound, scale) = if x.is_double() { (190.0, 400) } else { (44.0, 64) };
    let whole = x.rint();
    let positive = x.gt(0.5);
    let rest = x - whole;
    let first = (x - 1.0).when(positive, -x).min(bound);
    let count = (whole - 1.0).when(positive, -whole).min(bound);
    let start = [x.like(2f64.powi(-scale)), x.like(0.0), first, count];
    let [high, low, ..] = count.gt(0.0).rarely(start, || {
        repeat(start, |[high, low, factor, count]| {
            let product = high * factor;
            ([product, low.fma(factor, high.fma(factor, -product)), factor - 1.0, count - 1.0], count.gt(1.0))
        })
    });
    let product = high + low;
    let reciprocal = rest.fma(rest.polynomial(&RECIPROCAL_GAMMA), 1.0);
    let rising = product.mantissa().over(reciprocal).ldexp(product.exponent().with(Iadd, scale));
    let exponent = product.exponent().with(Iadd, rest.exponent()).with(Iadd, scale).int_neg();
    let falling = (product.mantissa() * rest.mantissa() * reciprocal).reciprocal().ldexp(exponent);
    let pole = x.like(f64::INFINITY).copysign(x).when(x.equals(0.0), f64::NAN);
    let falling = falling.when((whole * 0.5).fract().equals(0.0), -falling).unless(rest.equals(0.0), pole);
    rising.unless(x.equals(f64::INFINITY), x).when(positive, falling)
}

/// Stirling's series, and Euler's reflection formula below zero. Also gives the sign of `gamma(x)`, which is 0 at a pole.
pub fn lgamma(x: Term) -> (Term, Term) {
    let a = x.abs();
    let whole = a.rint();
    let rest = a - whole;
    // Below 6, the recurrence leads to `2 + rest`.
    let product = [3.0, 4.0, 5.0, 6.0]
        .into_iter()
        .fold(x.like(1.0), |product, step| product.unless(whole.ge(step), product * (rest + (step - 1.0))));
    let large = a.ge(6.0);
    let below_two = whole.lt(2.0);
    let logarithm = log(product.unless(below_two | large, a.unless(whole.lt(1.0), a.fma(a, a))), Base::E);
    let near = rest.fma(rest.polynomial(&LGAMMA), logarithm.unless(below_two, -logarithm));
    let inverse = a.min(2f64.powi(64)).reciprocal();
    let tail = inverse.fma((inverse * inverse).polynomial(&STIRLING), (libm::log(consts::TAU) - 1.0) / 2.0);
    let of_size = near.unless(large, (a - 0.5).fma(logarithm - 1.0, tail));
    let [result, sign] = x.le(0.0).rarely([of_size, x.word(1)], || {
        let sine = sinpi(x);
        let reflected = -log((x * sine).abs() * consts::FRAC_1_PI, Base::E) - of_size;
        let pole = whole.equals(a);
        let result = reflected.unless(a.lt(x.epsilon(-2)), of_size).unless(pole, f64::INFINITY);
        [result, x.word(1).unless(sine.lt(0.0), -1).unless(pole, 0)]
    });
    (result, sign)
}
