//! What each function should give, computed in `f64` by `libm`, and the error that OpenCL allows.

use std::f64::consts::PI;

use crate::frontend::math::Function::{self, *};
use crate::ir::Width;

/// The bound in ULP. `None` where OpenCL sets none.
pub fn bound(function: Function, width: Width) -> Option<f64> {
    let (wide, half) = match function {
        Rsqrt => (2.0, 1.0),
        Cbrt | Log1p | Degrees | Radians => (2.0, 2.0),
        Exp | Exp2 | Exp10 | Expm1 | Log | Log2 | Log10 => (3.0, 2.0),
        Acos | Acosh | Asin | Asinh | Cos | Cosh | Cospi | Hypot | Sin | Sincos | Sinh | Sinpi => (4.0, 2.0),
        Acospi | Asinpi | Atan | Atanh | Atanpi | Tan | Tanh => (5.0, 2.0),
        Atan2 | Atan2pi | Tanpi => (6.0, 2.0),
        Erf | Erfc | Pow | Pown | Powr | Rootn | Tgamma => (16.0, 4.0),
        // These are ours. The error counts as that of a result of at least 1 where the argument is negative.
        Lgamma | LgammaR => (32.0, 2.0),
        Fdim | Fract | FloorMod | Mad | Mix => (0.5, 0.5),
        Smoothstep => return None,
        _ if <&str>::from(function).contains("half_") || <&str>::from(function).contains("native_") => return None,
        _ => (0.0, 0.0),
    };
    Some(if width == Width::B16 { half } else { wide })
}

/// The sine and cosine of `x pi`.
fn sincospi(x: f64) -> (f64, f64) {
    let quarters = (x.abs() % 2.0 * 2.0).round();
    let rest = x.abs() % 2.0 - quarters / 2.0;
    let (sine, cosine) = libm::sincos(rest.mul_add(PI, rest * libm::sin(PI)));
    let (sine, cosine) = [(sine, cosine), (cosine, -sine), (-sine, -cosine), (-cosine, sine)][quarters as usize % 4];
    ((sine + 0.0) * 1f64.copysign(x), cosine + 0.0)
}

fn rootn(x: f64, n: f64) -> f64 {
    if n == 0.0 || (x < 0.0 && n % 2.0 == 0.0) {
        return f64::NAN;
    }
    let root = libm::pow(x.abs(), 1.0 / n);
    let lost = (-n).mul_add(1.0 / n, 1.0) / n;
    let root = if root.is_normal() { (lost * libm::log(x.abs())).mul_add(root, root) } else { root };
    if n % 2.0 == 0.0 { root } else { root.copysign(x) }
}

fn nextafter(x: f64, y: f64, width: Width) -> f64 {
    let rank = |value: f64| width.float(value.abs()) as i64 * value.signum() as i64;
    match x.partial_cmp(&y) {
        None => f64::NAN,
        Some(std::cmp::Ordering::Equal) => y,
        Some(order) => {
            let next = rank(x) - order as i64;
            width.to_f64(next.unsigned_abs()).copysign(if next == 0 { x } else { next as f64 })
        }
    }
}

/// The results, with integers and booleans as numbers.
pub fn results(function: Function, width: Width, [x, y, z]: [f64; 3]) -> Vec<f64> {
    let rounded = |value: f64| width.to_f64(width.float(value));
    let logb = || {
        if x == 0.0 {
            f64::NEG_INFINITY
        } else if x.is_finite() {
            libm::ilogb(x).into()
        } else {
            x.abs()
        }
    };
    let larger = |by: fn(f64) -> f64| match by(x).partial_cmp(&by(y)) {
        Some(std::cmp::Ordering::Greater) => Some(x),
        Some(std::cmp::Ordering::Less) => Some(y),
        _ => None,
    };
    let greatest = |x: f64, y: f64| if x == y { std::cmp::max_by(x, y, f64::total_cmp) } else { x.max(y) };
    let least = |x: f64, y: f64| -greatest(-x, -y);
    let result = match function {
        Acos => libm::acos(x),
        Acospi => libm::acos(x) / PI,
        Acosh if x < 1.0 => f64::NAN,
        Acosh => libm::acosh(x),
        Asin => libm::asin(x),
        Asinpi => libm::asin(x) / PI,
        Asinh => libm::asinh(x),
        Atan => libm::atan(x),
        Atanpi => libm::atan(x) / PI,
        Atan2 => libm::atan2(x, y),
        Atan2pi => libm::atan2(x, y) / PI,
        Atanh => libm::atanh(x),
        Cbrt => libm::cbrt(x),
        Cos | HalfCos | NativeCos => libm::cos(x),
        Sin | HalfSin | NativeSin => libm::sin(x),
        Tan | HalfTan | NativeTan => libm::tan(x),
        Sincos => return vec![libm::sin(x), libm::cos(x)],
        Sinpi => sincospi(x).0,
        Cospi => sincospi(x).1,
        Tanpi => sincospi(x).0 / sincospi(x).1,
        Cosh => libm::cosh(x),
        Sinh => libm::sinh(x),
        Tanh => libm::tanh(x),
        Erf => libm::erf(x),
        Erfc => libm::erfc(x),
        Tgamma => libm::tgamma(x),
        Lgamma => libm::lgamma(x),
        LgammaR if x <= 0.0 && x == x.trunc() => return vec![f64::INFINITY, 0.0],
        LgammaR => return vec![libm::lgamma(x), libm::lgamma_r(x).1.into()],
        Exp | HalfExp | NativeExp => libm::exp(x),
        Exp2 | HalfExp2 | NativeExp2 => libm::exp2(x),
        Exp10 | HalfExp10 | NativeExp10 => libm::pow(10.0, x),
        Expm1 => libm::expm1(x),
        Log | HalfLog | NativeLog => libm::log(x),
        Log2 | HalfLog2 | NativeLog2 => libm::log2(x),
        Log10 | HalfLog10 | NativeLog10 => libm::log10(x),
        Log1p => libm::log1p(x),
        // The host's, as `libm`'s is hundreds of ULP off for huge exponents.
        Pow | Pown => x.powf(y),
        Powr | HalfPowr | NativePowr if (y * libm::log(x)).is_nan() => f64::NAN,
        Powr | HalfPowr | NativePowr => x.abs().powf(y),
        Rootn => rootn(x, y),
        Rsqrt | HalfRsqrt | NativeRsqrt => x.sqrt().recip(),
        HalfSqrt | NativeSqrt => x.sqrt(),
        HalfRecip | NativeRecip => x.recip(),
        HalfDivide | NativeDivide => x / y,
        Hypot if x.is_infinite() || y.is_infinite() => f64::INFINITY,
        Hypot => libm::hypot(x, y),
        Fmod => x % y,
        FloorMod if x % y != 0.0 && (x < 0.0) != (y < 0.0) => x % y + y,
        FloorMod => (x % y).copysign(y),
        Remainder => libm::remainder(x, y),
        Remquo => return vec![libm::remainder(x, y), f64::from(libm::remquo(x, y).1 % 128)],
        Copysign => x.copysign(y),
        Fdim if x <= y => 0.0,
        Fdim => x - y,
        Fract if x == 0.0 || x.is_infinite() => return vec![0f64.copysign(x), x],
        Fract => return vec![rounded(x - x.floor()).clamp(0.0, nextafter(1.0, 0.0, width)), x.floor()],
        Frexp => return vec![libm::frexp(x).0, if x.is_finite() { libm::frexp(x).1.into() } else { 0.0 }],
        Modf => return vec![libm::modf(x).0, libm::modf(x).1],
        Ilogb if x.is_nan() => i32::MAX.into(),
        Ilogb => (logb() as i32).into(),
        Logb => logb(),
        Mad => x.mul_add(y, z),
        Mix => rounded(y - x).mul_add(z, x),
        Maxmag => larger(f64::abs).unwrap_or(greatest(x, y)),
        Minmag => larger(|value| -value.abs()).unwrap_or(least(x, y)),
        Nan => f64::NAN,
        Nextafter => nextafter(x, y, width),
        Round => x.round(),
        Clamp => least(greatest(x, y), z),
        Degrees => x.to_degrees(),
        Radians => x.to_radians(),
        Sign => f64::from(x.abs() > 0.0).copysign(x),
        Step => 1.0 - f64::from(y < x),
        Smoothstep => {
            let share = ((z - x) / (y - x)).clamp(0.0, 1.0);
            share * share * (3.0 - 2.0 * share)
        }
        Isfinite => x.is_finite().into(),
        Isinf => x.is_infinite().into(),
        Isnan => x.is_nan().into(),
        Isnormal => (x.is_finite() && width.float(x.abs()) >> (width.precision() - 1) != 0).into(),
        Signbit => x.is_sign_negative().into(),
    };
    vec![result]
}
