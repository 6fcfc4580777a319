//! Logarithms, by the series of `atanh` in the mantissa, and the inverse hyperbolic functions made of them.

use std::f64::consts;

use super::coefficients::*;
use super::term::Term;
use crate::ir::{OpName::*, Width};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    Two,
    E,
    Ten,
}

impl Base {
    pub fn log_of_two(self) -> f64 {
        match self {
            Base::Two => 1.0,
            Base::E => consts::LN_2,
            Base::Ten => consts::LOG10_2,
        }
    }
}

/// `x = m 2^e`, with `m` between the square roots of 1/2 and 2.
fn split(x: Term) -> (Term, Term) {
    let mantissa = x.mantissa();
    let low = mantissa.lt(consts::FRAC_1_SQRT_2).resize(Width::B32);
    (mantissa.ldexp(low), x.exponent().with(Isub, low))
}

/// `s = f / (2 + f)` as a sum of two floats. Then `ln(1 + f) = 2 atanh(s)`.
fn atanh_argument(f: Term) -> (Term, Term) {
    let reciprocal = (f + 2.0).reciprocal();
    let s = f * reciprocal;
    (s, (-s).fma(f, s.fma(-2.0, f)) * reciprocal)
}

/// The logarithm of `(1 + f) 2^exponent`.
fn log_of_parts<'s>(f: Term<'s>, exponent: Term<'s>, base: Base) -> Term<'s> {
    let (s, low) = atanh_argument(f);
    let square = s * s;
    let e = exponent.convert(Stof, f.width);
    let rest = (square * s).fma(square.polynomial(&ATANH), low);
    let scaled = |log_e: &[f64], addend| s.fma(2.0 * log_e[0], s.fma(2.0 * log_e[1], rest.fma(2.0 * log_e[0], addend)));
    match base {
        Base::Two => e + scaled(&f.read(&LOG2_E), f.like(0.0)),
        Base::E => e.fma(f.read(&LN_2)[0], s.fma(2.0, rest.fma(2.0, e * f.read(&LN_2)[1]))),
        Base::Ten => e.fma(f.read(&LOG10_2)[0], scaled(&f.read(&LOG10_E), e * f.read(&LOG10_2)[1])),
    }
}

/// Mends the logarithm of an `x` that is not positive and finite. The series gives a NaN for a NaN by itself.
fn mend<'s>(mut result: Term<'s>, x: Term<'s>) -> Term<'s> {
    if x.needs.infinities {
        result = result.unless(x.equals(f64::INFINITY), x).unless(x.equals(0.0), f64::NEG_INFINITY);
    }
    if x.needs.nans { result.unless(x.lt(0.0), f64::NAN) } else { result }
}

pub fn log(x: Term, base: Base) -> Term {
    if x.is_double() {
        let (mantissa, exponent) = split(x);
        return mend(log_of_parts(mantissa - 1.0, exponent, base), x);
    }
    if !x.needs.denormals {
        return if base == Base::Two { x.hw_log2() } else { x.hw_log2() * base.log_of_two() };
    }
    let tiny = x.lt(f64::from(f32::MIN_POSITIVE));
    let log2 = x.ldexp(x.like(32).when(tiny, 0)).hw_log2();
    let offset = x.like(-32.0 * base.log_of_two()).when(tiny, 0.0);
    if base == Base::Two { log2 + offset } else { log2.fma(base.log_of_two(), offset) }
}

/// `log2(x)` as a sum of two floats, with about 6 bits more than one has at 32 bits, and 10 at 64. An infinity gives a
/// NaN, and a zero no sense.
pub fn extended_log2(x: Term) -> (Term, Term) {
    let (mantissa, exponent) = split(x);
    let (s, low) = atanh_argument(mantissa - 1.0);
    let square = s * s;
    let cube = square * s;
    let low = low.fma(square, low);
    let (high, low) = if x.is_double() {
        // The cubic term is a hundredth of the sum, too much to round three times.
        let third = 1.0 / 3.0;
        let third_low = 2f64.powi(-54) / 3.0;
        let cube_low = s.fma(s, -square).fma(s, square.fma(s, -cube));
        let high = cube.fma(third, s);
        let rest = cube.fma(square.fma(square.polynomial(&ATANH_BEYOND_CUBE), third_low), cube_low.fma(third, low));
        (high, cube.fma(third, s - high) + rest)
    } else {
        (s, cube.fma(square.polynomial(&ATANH), low))
    };
    let [scale, scale_low] = [0, 1].map(|part| 2.0 * x.read(&LOG2_E)[part]);
    let e = exponent.convert(Stof, x.width);
    let low = low.fma(scale, high * scale_low);
    let sum = high.fma(scale, low) + e;
    (sum, high.fma(scale, e - sum) + low)
}

/// `ln(1 + x) + doublings ln(2)`.
fn log1p_doubled<'s>(x: Term<'s>, doublings: Option<Term<'s>>) -> Term<'s> {
    let (_, exponent) = split(x + 1.0);
    let down = exponent.int_neg();
    let f = x.ldexp(down) + (x.like(1.0).ldexp(down) - 1.0);
    let exponent = doublings.map_or(exponent, |doublings| exponent.with(Iadd, doublings));
    mend(log_of_parts(f, exponent, Base::E), x + 1.0).unless(x.abs().lt(x.epsilon(-2)), x)
}

pub fn log1p(x: Term) -> Term {
    log1p_doubled(x, None)
}

/// `log1p(near)`, or `ln(2x)` where `x` is so large that the two agree and `near` may have overflowed.
fn log1p_or_log_of_twice<'s>(near: Term<'s>, x: Term<'s>) -> Term<'s> {
    let large = x.gt(x.epsilon(-2).recip());
    log1p_doubled(near.unless(large, x), Some(large.resize(Width::B32)))
}

pub fn asinh(x: Term) -> Term {
    let a = x.abs();
    log1p_or_log_of_twice(a.fma(a.over(a.fma(a, 1.0).sqrt() + 1.0), a), a).copysign(x)
}

pub fn acosh(x: Term) -> Term {
    let above = x - 1.0;
    log1p_or_log_of_twice(above + above.fma(above, above * 2.0).sqrt(), x).unless(x.lt(1.0), f64::NAN)
}

pub fn atanh(x: Term) -> Term {
    let a = x.abs();
    let ratio = (a * 2.0).over(1.0 - a).unless(a.equals(1.0), f64::INFINITY);
    (log1p(ratio) * 0.5).copysign(x).unless(a.lt(x.epsilon(-2)), x).unless(a.gt(1.0), f64::NAN)
}
