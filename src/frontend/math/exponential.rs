//! Exponentials, by Cody-Waite range reduction, and the hyperbolic functions made of them.

use std::f64::consts;

use super::coefficients::*;
use super::term::{Table, Term};
use crate::ir::{OpName::*, Width};

/// `2^t` as a factor near 1 and an exponent. `rest(n)` gives `t - n` precisely, for a whole `n` near `estimate`.
///
/// An estimate is at most 2^-24 off, relatively. Any 32-bit one then leaves a rest that the hardware takes.
pub fn split_exp2<'s>(estimate: Term<'s>, rest: impl FnOnce(Term<'s>) -> Term<'s>) -> (Term<'s>, Term<'s>) {
    if !estimate.is_double() {
        let exponent = estimate.to_int();
        return (rest(exponent.convert(Stof, Width::B32)).hw_exp2(), exponent);
    }
    let whole = estimate.clamp(-2048.0, 2048.0).rint();
    let rest = rest(whole);
    // Above its interval the polynomial grows, as it should. Below, it does not vanish.
    let rest = rest.unless(rest.lt(-1.0), 0.0);
    (rest.fma(rest.polynomial(&EXP2), 1.0), whole.to_int())
}

/// `2^(x c)` for a constant `c`, split likewise.
fn split_exp<'s>(x: Term<'s>, constant: &Table) -> (Term<'s>, Term<'s>) {
    let parts = x.read(constant);
    if x.needs.short {
        return ((x * (parts[0] + parts[1])).hw_exp2(), x.word(0));
    }
    split_exp2(x * parts[0], |whole| x.fma(parts[1], x.fma(parts[0], -whole)))
}

/// `2^(x c)` for a constant `c`.
pub fn exp<'s>(x: Term<'s>, constant: &Table) -> Term<'s> {
    let (factor, exponent) = split_exp(x, constant);
    if x.needs.short { factor } else { factor.ldexp(exponent) }
}

pub fn exp2(x: Term) -> Term {
    if !x.is_double() && !x.needs.denormals {
        return x.hw_exp2();
    }
    let (factor, exponent) = split_exp2(x, |whole| x - whole);
    factor.ldexp(exponent)
}

pub fn expm1(x: Term) -> Term {
    let bounded = x.clamp(-40.0, if x.is_double() { 710.0 } else { 89.0 });
    let whole = (bounded * consts::LOG2_E).rint();
    let ln_2 = x.read(&LN_2);
    let rest = whole.fma(-ln_2[1], whole.fma(-ln_2[0], bounded));
    let small = (rest * rest).fma(rest.polynomial(&EXPM1), rest);
    // Half the scale, as the whole may overflow where the result does not.
    let scale = x.like(0.5).ldexp(whole.to_int());
    (scale.fma(small, scale - 0.5) * 2.0).when(x.abs().gt(x.epsilon(-2)), x)
}

/// `e^|x| / 2`, and four times `e^-|x| / 2`.
fn halves(x: Term) -> (Term, Term) {
    let (factor, exponent) = split_exp(x.abs(), &LOG2_E);
    let large = factor.ldexp(exponent.with(Isub, 1));
    (large, if x.is_double() { large.min(2f64.powi(64)) } else { large }.reciprocal())
}

pub fn cosh(x: Term) -> Term {
    let (large, small) = halves(x);
    small.fma(0.25, large)
}

pub fn sinh(x: Term) -> Term {
    let (large, small) = halves(x);
    small.fma(-0.25, large).copysign(x).unless(x.abs().lt(1.0), x.odd_series(&SINH))
}

/// `tanh(x)` with an absolute error near the float's precision, at 32 bits.
pub fn tanh_away_from_zero(x: Term) -> Term {
    ((x * (2.0 * consts::LOG2_E)).hw_exp2() + 1.0).hw_rcp().fma(-2.0, 1.0)
}

pub fn tanh(x: Term) -> Term {
    if !x.is_double() {
        return tanh_away_from_zero(x.abs()).copysign(x).unless(x.abs().lt(0.55), x.odd_series(&TANH));
    }
    let grown = expm1(x.abs().min(20.0) * 2.0);
    grown.over(grown + 2.0).copysign(x).passing_nans(x, x)
}
