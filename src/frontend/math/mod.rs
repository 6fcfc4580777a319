//! The math library: functions and conversions, expanded in place into IR operations.
//!
//! `docs/math.md` gives the errors that were measured.

mod circular;
mod coefficients;
mod convert;
mod direct;
mod exponential;
mod function;
mod logarithm;
mod power;
mod reduction;
mod relaxed;
mod remainder;
mod special;
mod term;
#[cfg(test)]
mod tests;

use std::cell::RefCell;

use smallvec::{SmallVec, smallvec};

pub use convert::{Conversion, Number, Rounding, convert};
pub use function::Function;

use crate::ir::{Builder, Denormals, OpName, Permissions, Value, Width};
use circular::Unit;
use logarithm::Base;
use reduction::{Steps, reduce};
use term::{Needs, Term};

type Results<'s> = SmallVec<[Term<'s>; 2]>;

/// Appends the code of `function`, and gives its results. The arguments must have the widths that
/// [`Function::parameters`] names.
///
/// The code may branch, so the builder may be in another block afterwards. Where the builder's permissions include
/// `APPROX`, the result is as loose as Vulkan and OpenCL's relaxed math allow. Code built for [`Denormals::Keep`] is
/// right in both modes.
pub fn call(
    builder: &mut Builder,
    function: Function,
    arguments: &[Value],
    denormals: Denormals,
) -> SmallVec<[Value; 2]> {
    // The formulas depend on each rounding, and on infinities and NaNs that arise within them.
    let permissions = std::mem::take(&mut builder.permissions);
    let relaxed = permissions.contains(Permissions::APPROX);
    let needs = Needs {
        relaxed,
        short: false,
        denormals: denormals == Denormals::Keep && !relaxed,
        nans: !permissions.contains(Permissions::NNAN),
        infinities: !permissions.contains(Permissions::NINF),
    };
    let arguments = [0, 1, 2].map(|index| *arguments.get(index).unwrap_or(&arguments[0]));
    let sink = RefCell::new(&mut *builder);
    let terms = arguments.map(|value| Term::new(&sink, value, needs));
    let results = expand(function, terms, permissions).iter().map(|term| term.value).collect();
    builder.permissions = permissions;
    results
}

fn expand<'s>(function: Function, arguments: [Term<'s>; 3], permissions: Permissions) -> Results<'s> {
    let [x, y, _] = arguments;
    let hardware = |work: &dyn Fn() -> Term<'s>| smallvec![x.permitting(permissions | Permissions::APPROX, work)];
    let (function, relaxed) = match function {
        Function::NativeDivide => return hardware(&|| x.with(OpName::Fdiv, y)),
        Function::NativeRecip | Function::HalfRecip => return hardware(&|| x.like(1.0).with(OpName::Fdiv, x)),
        Function::NativeSqrt | Function::HalfSqrt => return hardware(&|| x.sqrt()),
        _ => function.plain().map_or((function, x.needs.relaxed), |(plain, loose)| (plain, loose || x.needs.relaxed)),
    };
    if let Some(results) = direct::expand(function, arguments, permissions) {
        return results;
    }
    let widened = x.width == Width::B16 && !(relaxed && relaxed::suits_16_bits(function));
    let mut arguments = arguments;
    if widened {
        for (argument, width) in arguments.iter_mut().zip(function.parameters(Width::B16)) {
            argument.needs = Needs { short: true, denormals: false, ..x.needs };
            *argument = if width == Width::B16 { argument.to_float(Width::B32) } else { *argument };
        }
    }
    let within = permissions - Permissions::NNAN - Permissions::NINF;
    let short = (relaxed && !x.is_double()).then(|| x.permitting(within, || relaxed::expand(function, arguments)));
    let mut results = short.flatten().unwrap_or_else(|| precise(function, arguments));
    for (result, width) in results.iter_mut().zip(function.results(x.width)) {
        *result = result.to_float(width);
    }
    results
}

/// Within OpenCL's bounds, at 32 or 64 bits.
fn precise<'s>(function: Function, [x, y, _]: [Term<'s>; 3]) -> Results<'s> {
    use Function as F;
    let both = |(first, second)| smallvec![first, second];
    let result = match function {
        F::Acos => circular::acos(x, Unit::Radians),
        F::Acospi => circular::acos(x, Unit::HalfTurns),
        F::Asin => circular::asin(x, Unit::Radians),
        F::Asinpi => circular::asin(x, Unit::HalfTurns),
        F::Atan => circular::atan(x, Unit::Radians),
        F::Atanpi => circular::atan(x, Unit::HalfTurns),
        F::Atan2 => circular::atan2(x, y, Unit::Radians),
        F::Atan2pi => circular::atan2(x, y, Unit::HalfTurns),
        F::Sin => circular::sin(x),
        F::Cos => circular::cos(x),
        F::Sincos => return both(circular::sincos(reduce(x, Steps::Quarters))),
        F::Tan => circular::tan(reduce(x, Steps::Quarters)),
        F::Sinpi => circular::sinpi(x),
        F::Cospi => circular::cospi(x),
        F::Tanpi => circular::tanpi(x),
        F::Exp => exponential::exp(x, &coefficients::LOG2_E),
        F::Exp2 => exponential::exp2(x),
        F::Exp10 => exponential::exp(x, &coefficients::LOG2_10),
        F::Expm1 => exponential::expm1(x),
        F::Cosh => exponential::cosh(x),
        F::Sinh => exponential::sinh(x),
        F::Tanh => exponential::tanh(x),
        F::Log => logarithm::log(x, Base::E),
        F::Log2 => logarithm::log(x, Base::Two),
        F::Log10 => logarithm::log(x, Base::Ten),
        F::Log1p => logarithm::log1p(x),
        F::Acosh => logarithm::acosh(x),
        F::Asinh => logarithm::asinh(x),
        F::Atanh => logarithm::atanh(x),
        F::Pow => power::pow(x, y),
        F::Pown => power::pown(x, y),
        F::Powr => power::powr(x, y),
        F::Rootn => power::rootn(x, y),
        F::Rsqrt => power::rsqrt(x),
        F::Cbrt => power::cbrt(x),
        F::Hypot => power::hypot(x, y),
        F::Fmod => remainder::fmod(x, y),
        F::FloorMod => remainder::floor_mod(x, y),
        F::Remainder => remainder::remquo(x, y).0,
        F::Remquo => return both(remainder::remquo(x, y)),
        F::Erf => special::erf(x),
        F::Erfc => special::erfc(x),
        F::Tgamma => special::tgamma(x),
        F::Lgamma => special::lgamma(x).0,
        F::LgammaR => return both(special::lgamma(x)),
        _ => unreachable!("{function:?} needs no approximation"),
    };
    smallvec![result]
}
