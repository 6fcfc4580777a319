//! Powers, as `exp2(y log2(x))` with a double-word logarithm, and roots, by Newton-Raphson steps.

use super::exponential::split_exp2;
use super::logarithm::extended_log2;
use super::term::Term;
use crate::ir::{OpName::*, Width};

/// `|x|^(y + y_low)`, and whether `x` may be other than positive and finite, or `y` other than finite.
fn magnitude<'s>(x: Term<'s>, y: Term<'s>, y_low: Option<Term<'s>>) -> (Term<'s>, Term<'s>) {
    let is_special = |product: Term<'s>| !product.fma(0.0, x).gt(0.0);
    if x.needs.short {
        let product = y * x.abs().hw_log2();
        return (product.hw_exp2(), is_special(product));
    }
    let (high, low) = extended_log2(x.abs());
    let product = y * high;
    let (factor, exponent) = split_exp2(if x.is_double() { product } else { product.clamp(-256.0, 256.0) }, |whole| {
        let rest = y.fma(low, y.fma(high, -whole));
        y_low.map_or(rest, |y_low| y_low.fma(high, rest))
    });
    (factor.ldexp(exponent), is_special(product))
}

/// Mends `|x|^y` where `x` is zero or something is not finite. `0^0`, `inf^0` and `1^inf` are NaNs.
fn limits<'s>(power: Term<'s>, x: Term<'s>, y: Term<'s>) -> Term<'s> {
    let zero = x.equals(0.0);
    let growth = y * (x.abs() - 1.0).unless(zero, f64::NEG_INFINITY);
    power.when(x.is_finite() & y.is_finite() & !zero, growth.unless(growth.lt(0.0), 0.0))
}

/// `x^y`, where `finish` turns `|x|^y` into it for the arguments that may be special.
fn raise<'s>(
    x: Term<'s>,
    (y, y_low): (Term<'s>, Option<Term<'s>>),
    finish: impl FnOnce(Term<'s>) -> Term<'s>,
) -> Term<'s> {
    let (power, special) = magnitude(x, y, y_low);
    special.rarely([power], || [finish(limits(power, x, y))])[0]
}

pub fn powr<'s>(x: Term<'s>, y: Term<'s>) -> Term<'s> {
    if x.needs.short {
        return (y * x.hw_log2()).hw_exp2();
    }
    raise(x, (y, None), |power| power.unless(x.lt(0.0), f64::NAN))
}

pub fn pow<'s>(x: Term<'s>, y: Term<'s>) -> Term<'s> {
    raise(x, (y, None), |power| {
        let one = y.equals(0.0) | x.equals(1.0) | x.equals(-1.0) & y.ordered(y);
        let undefined = x.lt(0.0) & x.is_finite() & !y.trunc().equals(y);
        let power = power.unless(one, 1.0);
        power.unless((y.abs() * 0.5).fract().equals(0.5), power.copysign(x)).unless(undefined, f64::NAN)
    })
}

pub fn pown<'s>(x: Term<'s>, n: Term<'s>) -> Term<'s> {
    let y = n.convert(Stof, x.width);
    // A 32-bit float does not hold every count.
    let y_low = (!x.is_double()).then(|| n.with(Isub, y.to_int()).convert(Stof, x.width));
    raise(x, (y, y_low), |power| power.unless(n.is_odd(), power.copysign(x)).unless(n.with(Ieq, 0), 1.0))
}

pub fn rootn<'s>(x: Term<'s>, n: Term<'s>) -> Term<'s> {
    let count = n.convert(Stof, x.width);
    let y = count.reciprocal();
    raise(x, (y, Some((-count).fma(y, 1.0) * y)), |power| {
        power.copysign(x).when(n.is_odd(), power.unless(x.lt(0.0), f64::NAN)).unless(n.with(Ieq, 0), f64::NAN)
    })
}

pub fn rsqrt(x: Term) -> Term {
    if x.is_double() {
        let rough = x.hw_rsq();
        let error = (-(x * rough)).fma(rough, 1.0);
        return (rough * error).fma(error.fma(0.375, 0.5), rough).when(error.ordered(error), rough);
    }
    if !x.needs.denormals {
        return x.hw_rsq();
    }
    let scale = x.like(4096.0).when(x.lt(f64::from(f32::MIN_POSITIVE)), 1.0);
    (x * scale * scale).hw_rsq() * scale
}

/// Newton's method from the hardware's estimate. Each step gains about 20 bits.
pub fn cbrt(x: Term) -> Term {
    let third = x.exponent().with(Imul, 0x5556).with(Ashr, 16);
    let scaled = x.ldexp(third.with(Imul, -3));
    let slope = (scaled.to_float(Width::B32).abs().hw_log2() * (-2.0 / 3.0)).hw_exp2().to_float(x.width);
    let mut root = scaled * slope;
    let step = slope * (-1.0 / 3.0);
    for _ in 0..x.width.bits() / 32 {
        root = (root * root).fma(root, -scaled).fma(step, root);
    }
    root.ldexp(third).when(root.ordered(root), x)
}

pub fn hypot<'s>(x: Term<'s>, y: Term<'s>) -> Term<'s> {
    let larger = x.abs().max(y.abs());
    let length = |x: Term<'s>, y: Term<'s>| x.fma(x, y * y).sqrt();
    let result = if x.needs.short {
        length(x, y)
    } else {
        let exponent = larger.exponent();
        let down = exponent.int_neg();
        length(x.ldexp(down), y.ldexp(down)).ldexp(exponent)
    };
    if x.needs.infinities && x.needs.nans { result.unless(larger.equals(f64::INFINITY), larger) } else { result }
}
