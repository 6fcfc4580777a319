//! The functions that need no approximation, and are computed at the width of their arguments.

use smallvec::smallvec;

use super::term::Term;
use super::{Function, Results};
use crate::ir::{OpName::*, Permissions, Width};

/// `None` for any other function. Plain arithmetic gets the caller's `permissions`.
pub fn expand<'s>(function: Function, [x, y, z]: [Term<'s>; 3], permissions: Permissions) -> Option<Results<'s>> {
    use Function as F;
    let plain = |work: &dyn Fn() -> Term<'s>| x.permitting(permissions, work);
    let result = match function {
        F::Clamp => plain(&|| x.clamp(y, z)),
        F::Degrees => plain(&|| x * 1f64.to_degrees()),
        F::Radians => plain(&|| x * 1f64.to_radians()),
        F::Mad => plain(&|| x.fma(y, z)),
        F::Mix => plain(&|| (y - x).fma(z, x)),
        F::Smoothstep => plain(&|| {
            let share = (z - x).with(Fdiv, y - x).clamp(0.0, 1.0);
            share * share * share.fma(-2.0, 3.0)
        }),
        F::Step => plain(&|| x.like(0.0).when(y.lt(x), 1.0)),
        F::FloorMod if x.needs.relaxed => plain(&|| (-y).fma(x.with(Fdiv, y).floor(), x)),
        F::Sign => x.like(1.0).when(x.with(Flg, 0.0), 0.0).copysign(x),
        F::Copysign => x.copysign(y),
        F::Fdim => (x - y).unless(x.le(y), 0.0),
        F::Maxmag => x.max(y).unless(x.abs().gt(y.abs()), x).unless(y.abs().gt(x.abs()), y),
        F::Minmag => x.min(y).unless(x.abs().lt(y.abs()), x).unless(y.abs().lt(x.abs()), y),
        // With a half itself, the float just below a half would be rounded up.
        F::Round => (x + x.like(x.width.float(0.5) - 1).copysign(x)).trunc(),
        F::Nan => x & (x.width.mask() >> 1) | x.width.float(f64::NAN) & !x.width.sign_bit(),
        F::Nextafter => nextafter(x, y),
        F::Isfinite => x.is_finite(),
        F::Isinf => x.is_infinite(),
        F::Isnan => !x.ordered(x),
        F::Isnormal => x.is_finite() & x.abs().ge(1u64 << (x.width.precision() - 1)),
        F::Signbit => x.sign_bit(),
        F::Ilogb => x.exponent().with(Isub, 1).when(x.is_finite(), i32::MAX).unless(x.equals(0.0), i32::MIN),
        F::Logb => {
            let exponent = x.exponent().with(Isub, 1).convert(Stof, x.width);
            exponent.when(x.is_finite(), x.abs()).unless(x.equals(0.0), f64::NEG_INFINITY)
        }
        F::Frexp => return Some(smallvec![x.mantissa(), x.exponent()]),
        F::Fract => {
            let fraction = x.fract().unless(x.is_infinite() | x.equals(0.0), x & x.width.sign_bit());
            return Some(smallvec![fraction, x.floor()]);
        }
        F::Modf => {
            let whole = x.trunc();
            let fraction = if x.needs.infinities { (x - whole).unless(x.is_infinite(), 0.0) } else { x - whole };
            return Some(smallvec![fraction.copysign(x), whole]);
        }
        F::HalfDivide => x.permitting(permissions | Permissions::INEXACT, || x.with(Fdiv, y)),
        F::Exp2 if x.width == Width::B16 => x.hw_exp2(),
        F::Log2 if x.width == Width::B16 => x.hw_log2(),
        F::Rsqrt if x.width == Width::B16 => x.hw_rsq(),
        _ => return None,
    };
    Some(smallvec![result])
}

fn nextafter<'s>(x: Term<'s>, y: Term<'s>) -> Term<'s> {
    let outwards = x.lt(y) ^ x.sign_bit();
    let next = x.with(Iadd, x.like(1).when(outwards, -1)).unless(x.equals(0.0), x.like(1).copysign(y));
    next.unless(x.equals(y), y).passing_nans(x, y)
}
