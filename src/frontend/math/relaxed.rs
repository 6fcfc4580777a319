//! The short formulas over the hardware's approximations that Vulkan, OpenCL's relaxed math and its `native_`
//! functions allow. They flush 32-bit denormals.

use std::f64::consts;

use smallvec::smallvec;

use super::exponential::tanh_away_from_zero;
use super::term::Term;
use super::{Function, Results};
use crate::ir::{OpName::*, Width};

/// Below this size, `sinh`, `tanh` and `atanh` are their argument.
const LINEAR: f64 = 1.0 / 1024.0;

/// Whether the formula is good enough in 16-bit arithmetic.
pub fn suits_16_bits(function: Function) -> bool {
    matches!(function, Function::Exp | Function::Log | Function::Sin | Function::Cos)
}

/// `None` for a function that has no such formula.
pub fn expand<'s>(function: Function, [x, y, _]: [Term<'s>; 3]) -> Option<Results<'s>> {
    use Function as F;
    let exp = |x: Term<'s>| (x * consts::LOG2_E).hw_exp2();
    let log = |x: Term<'s>| x.hw_log2() * consts::LN_2;
    let turns = || x * (0.5 * consts::FRAC_1_PI);
    let tan = |turns: Term<'s>| turns.hw_sin() * turns.hw_cos().hw_rcp();
    let power = |y: Term<'s>, parity: Term<'s>| (y * x.abs().hw_log2()).hw_exp2() | parity.with(Shl, 31) & x;
    let odd = |away: Term<'s>| away.unless(x.abs().lt(LINEAR), x);
    let result = match function {
        F::Exp => exp(x),
        F::Exp2 => x.hw_exp2(),
        F::Exp10 => (x * consts::LOG2_10).hw_exp2(),
        F::Log => log(x),
        F::Log2 => x.hw_log2(),
        F::Log10 => x.hw_log2() * consts::LOG10_2,
        F::Powr => (y * x.hw_log2()).hw_exp2(),
        F::Pow => power(y, y.to_int()),
        F::Pown => power(y.convert(Stof, Width::B32), y),
        F::Rootn => power(y.convert(Stof, Width::B32).hw_rcp(), y),
        F::Cbrt => (x.abs().hw_log2() * (1.0 / 3.0)).hw_exp2().copysign(x),
        F::Rsqrt => x.hw_rsq(),
        F::Sin => turns().hw_sin(),
        F::Cos => turns().hw_cos(),
        F::Sincos => return Some(smallvec![turns().hw_sin(), turns().hw_cos()]),
        F::Tan => tan(turns()),
        F::Sinpi => (x * 0.5).hw_sin(),
        F::Cospi => (x * 0.5).hw_cos(),
        F::Tanpi => tan(x * 0.5),
        F::Cosh => x.fma(consts::LOG2_E, -1.0).hw_exp2() + x.fma(-consts::LOG2_E, -1.0).hw_exp2(),
        F::Sinh => odd(x.fma(consts::LOG2_E, -1.0).hw_exp2() - x.fma(-consts::LOG2_E, -1.0).hw_exp2()),
        F::Tanh => odd(tanh_away_from_zero(x)),
        F::Asinh => log(x.abs() + x.fma(x, 1.0).hw_sqrt()).copysign(x),
        F::Acosh => log(x + x.fma(x, -1.0).hw_sqrt()),
        F::Atanh => odd(((x + 1.0) * (1.0 - x).hw_rcp()).hw_log2() * (0.5 * consts::LN_2)),
        _ => return None,
    };
    Some(smallvec![result])
}
