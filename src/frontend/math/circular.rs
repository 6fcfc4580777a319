//! The trigonometric functions and their inverses: argument reduction, then a minimax polynomial.

use std::f64::consts;

use super::coefficients::*;
use super::reduction::{Steps, reduce};
use super::term::Term;
use crate::ir::OpName::*;

/// The sine of an angle of up to a quarter turn plus so many half turns.
fn sine([rest, halves]: [Term; 2]) -> Term {
    let sine = rest.odd_series(&SIN_WIDE);
    // At 64 bits, rounding can give the float above 1.
    if sine.is_double() { sine.unless(sine.abs().gt(1.0), sine & u64::MAX << 32) } else { sine }.flipped_by(halves)
}

pub fn sin(x: Term) -> Term {
    sine(reduce(x, Steps::Halves))
}

pub fn cos(x: Term) -> Term {
    sine(reduce(x.abs(), Steps::ShiftedHalves))
}

fn small_sincos(x: Term) -> (Term, Term) {
    let square = x * x;
    (x.odd_series(&SIN), square.fma(square.polynomial(&COS), 1.0))
}

/// The sine and the cosine of an angle plus so many quarter turns.
pub fn sincos([rest, quarters]: [Term; 2]) -> (Term, Term) {
    let (sine, cosine) = small_sincos(rest);
    let odd = quarters.is_odd();
    let halves = quarters.with(Lshr, 1);
    (sine.unless(odd, cosine).flipped_by(halves), cosine.unless(odd, -sine).flipped_by(halves))
}

/// The tangent of an angle plus so many quarter turns.
pub fn tan([rest, quarters]: [Term; 2]) -> Term {
    let odd = quarters.is_odd();
    if !rest.is_double() {
        let tangent = rest.odd_series(&TAN);
        return tangent.unless(odd, (-tangent).hw_rcp());
    }
    let (sine, cosine) = small_sincos(rest);
    sine.unless(odd, -cosine).over(cosine.unless(odd, sine)).unless(rest.equals(0.0), rest)
}

/// `x pi` as a small angle and a count of quarter turns.
fn reduce_half_turns(x: Term) -> [Term; 2] {
    let within_turn = (x * 0.5).rint().fma(-2.0, x);
    let quarters = (within_turn * 2.0).rint();
    let rest = quarters.fma(-0.5, within_turn);
    let pi = x.read(&PI);
    [rest.fma(pi[0], rest * pi[1]), quarters.to_int()]
}

pub fn sinpi(x: Term) -> Term {
    (sincos(reduce_half_turns(x.abs())).0 + 0.0).times_sign(x)
}

pub fn cospi(x: Term) -> Term {
    sincos(reduce_half_turns(x)).1 + 0.0
}

pub fn tanpi(x: Term) -> Term {
    let [rest, quarters] = reduce_half_turns(x.abs());
    let exact = x.like(f64::INFINITY).when(quarters.is_odd(), 0.0).flipped_by(quarters.with(Lshr, 1));
    tan([rest, quarters]).unless(rest.equals(0.0), exact).times_sign(x)
}

/// What an inverse function's result is measured in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Radians,
    HalfTurns,
}

impl Unit {
    fn half_turn(self) -> f64 {
        if self == Unit::Radians { consts::PI } else { 1.0 }
    }

    fn of(self, radians: Term) -> Term {
        if self == Unit::Radians { radians } else { radians * consts::FRAC_1_PI }
    }
}

/// Whether `|x|` is above a half, and then `acos(|x|) / 2`, and otherwise `asin(x)`.
fn arcsine_part(x: Term, unit: Unit) -> (Term, Term) {
    let large = x.abs().gt(0.5);
    let versed = x.abs().fma(-0.5, 0.5);
    let square = (x * x).unless(large, versed);
    let sine = x.unless(large, versed.sqrt());
    (large, unit.of((square * sine).fma(square.polynomial(&ASIN), sine)))
}

pub fn asin(x: Term, unit: Unit) -> Term {
    let (large, part) = arcsine_part(x, unit);
    part.unless(large, part.fma(-2.0, unit.half_turn() / 2.0).copysign(x))
}

pub fn acos(x: Term, unit: Unit) -> Term {
    let (large, part) = arcsine_part(x, unit);
    let near_end = (part * 2.0).unless(x.lt(0.0), part.fma(-2.0, unit.half_turn()));
    (unit.half_turn() / 2.0 - part).unless(large, near_end)
}

/// The arctangent of a ratio between 0 and 1, or of its reciprocal where `steep`.
fn arctangent<'s>(ratio: Term<'s>, steep: Term<'s>, unit: Unit) -> Term<'s> {
    let square = ratio * ratio;
    let angle = unit.of(if !ratio.is_double() && (ratio.needs.relaxed || ratio.needs.short) {
        ratio * square.polynomial(&ATAN_RELAXED)
    } else {
        (square * ratio).fma(square.polynomial(&ATAN), ratio)
    });
    let angle = if unit == Unit::HalfTurns { angle.unless(ratio.equals(1.0), 0.25) } else { angle };
    angle.unless(steep, unit.half_turn() / 2.0 - angle)
}

pub fn atan(x: Term, unit: Unit) -> Term {
    let size = x.abs();
    let steep = x.abs().gt(1.0);
    let ratio = match x.is_double() {
        true => size.unless(steep, size.min(2f64.powi(64)).reciprocal()),
        false => size.min(size.hw_rcp()),
    };
    arctangent(ratio, steep, unit).copysign(x)
}

pub fn atan2<'s>(y: Term<'s>, x: Term<'s>, unit: Unit) -> Term<'s> {
    let smaller = x.abs().min(y.abs());
    let larger = x.abs().max(y.abs());
    let relaxed = x.needs.relaxed && !x.is_double();
    // Two zeros must give the ratio 0, and two infinities 1.
    let ratio = if relaxed {
        (smaller * larger.hw_rcp()).clamp(0.0, 1.0)
    } else {
        let dividend = smaller.ldexp(larger.exponent().int_neg());
        let divisor = larger.mantissa().max(0.5);
        let ratio = if x.is_double() { dividend.over(divisor) } else { dividend * divisor.hw_rcp() };
        if x.is_double() { ratio.unless(larger.is_infinite() & smaller.is_finite(), 0.0) } else { ratio }.min(1.0)
    };
    let angle = arctangent(ratio, y.abs().gt(x.abs()), unit);
    let angle = angle.unless(x.sign_bit(), unit.half_turn() - angle).copysign(y);
    if relaxed { angle } else { angle.passing_nans(x, y) }
}
