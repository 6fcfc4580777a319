//! Writes the primitives that SMT-LIB lacks in terms of those that it has.

use super::rounds;
use crate::ir::OpName;
use crate::isa::meaning::{Float, Primitive, ones};
use crate::prover::formula::{Function, Kind, Term};

/// The same value. Floats are compared by their bits, and no NaN that a rounding function gives is looked into.
pub fn expand(root: Term) -> Term {
    let formula = root.domain;
    // A count of bits that equals 1 is far easier as a list.
    let root = formula.rewritten(root.value, |term| {
        single_bit(term).map_or(term, |x| (1..x.width).fold(x.eq(1), |any, bit| any | x.eq(1 << bit)))
    });
    formula.rewritten(root.value, |term| {
        let Kind::Apply(function, operands) = formula.kind(term.value) else { return term };
        let operands = operands.map(|operand| formula.term(operand));
        match function.primitive() {
            _ if rounds(function) => with_nan(function, term, operands),
            Some(primitive) => expanded(primitive, term.width, operands).unwrap_or(term),
            None => term,
        }
    })
}

/// The value of which a condition says that it has one bit set.
pub fn single_bit(condition: Term) -> Option<Term> {
    let formula = condition.domain;
    let [count, one, _] = formula.operands(condition.value, Primitive::Eq)?;
    let [x, ..] = formula.operands(count.value, Primitive::Popcount)?;
    (formula.as_constant(one.value)? == 1).then_some(x)
}

pub fn is_nan(x: Term) -> Term {
    x.constant(x.width, Float(x.width).infinity()).less(x.fabs(), false)
}

pub fn is_zero(x: Term) -> Term {
    x.fabs().eq(0)
}

fn quiet(x: Term) -> Term {
    x | Float(x.width).quiet_bit()
}

/// A number that orders floats by their values, with -0 below +0.
fn order(x: Term) -> Term {
    x ^ x.negative().select(x.constant(x.width, u64::MAX), x.sign_bit())
}

/// How many of the first operands are floats whose NaN becomes the result.
pub fn passing_nan(function: Function) -> usize {
    use Primitive::*;
    match (function, function.primitive()) {
        (_, Some(Fma(_))) => 3,
        (_, Some(Fadd(_) | Fmul(_))) => 2,
        (_, Some(Integral(_) | Convert(_) | Ldexp(_))) => 1,
        (Function::Op(op), _) if matches!(op.name, OpName::Fdiv | OpName::Fsqrt) => op.operands().len(),
        _ => 0,
    }
}

fn with_nan<'f>(function: Function, result: Term<'f>, operands: [Term<'f>; 3]) -> Term<'f> {
    let x = operands[0];
    let to = Float(result.width);
    let nan = match passing_nan(function) {
        0 => return result,
        _ if x.width != result.width => {
            let payload = x.resize(64) << u64::from(64 - Float(x.width).fraction_bits());
            let sign = x.negative().select(result.constant(result.width, to.sign()), 0);
            (payload >> u64::from(64 - to.fraction_bits())).resize(result.width) | sign | to.infinity()
        }
        count => {
            let otherwise = x.constant(x.width, to.infinity());
            operands[..count].iter().rfold(otherwise, |later, &operand| is_nan(operand).select(operand, later))
        }
    };
    is_nan(result).select(quiet(nan), result)
}

fn expanded<'f>(primitive: Primitive, width: u8, [x, y, z]: [Term<'f>; 3]) -> Option<Term<'f>> {
    use Primitive::*;
    let ordered = || !is_nan(x) & !is_nan(y);
    Some(match primitive {
        Funnel => y >> z | (x << 1) << !z,
        Popcount => popcount(x).resize(width),
        Clz => leading_zeros(x),
        Ctz => (0..x.width.into()).rfold(x.constant(width, width.into()), |higher, bit| {
            (x >> bit).resize(1).select(x.constant(width, bit), higher)
        }),
        Reverse => reversed(x),
        Feq => ordered() & (x.eq(y) | is_zero(x | y)),
        Flt => ordered() & !is_zero(x | y) & order(x).less(order(y), false),
        Fmin { signalling } => extreme(x, y, order(x).less(order(y), false), signalling),
        Fmax { signalling } => extreme(x, y, order(y).less(order(x), false), signalling),
        Flush => (x & Float(width).infinity()).eq(0).select(x & x.sign_bit(), x),
        Mantissa => is_nan(x).select(quiet(x), frexp(x).0),
        Exponent => frexp(x).1.extend(width, true),
        _ => return None,
    })
}

fn popcount(x: Term) -> Term {
    if x.width == 1 { x.resize(8) } else { popcount(x.half(false)) + popcount(x.half(true)) }
}

fn reversed(x: Term) -> Term {
    if x.width == 1 { x } else { reversed(x.half(true)).join(reversed(x.half(false))) }
}

fn leading_zeros(x: Term) -> Term {
    let width = u64::from(x.width);
    (0..width).rfold(x.constant(x.width, 0), |larger, bit| {
        x.less(1 << bit, false).select(x.constant(x.width, width - bit), larger)
    })
}

fn extreme<'f>(x: Term<'f>, y: Term<'f>, first: Term<'f>, signalling: bool) -> Term<'f> {
    let signals = |x: Term<'f>| x.constant(1, signalling.into()) & is_nan(x) & !quiet(x).eq(x);
    let winner = (signals(x) | !signals(y) & (is_nan(y) | !is_nan(x) & first)).select(x, y);
    is_nan(winner).select(quiet(winner), winner)
}

fn frexp(x: Term) -> (Term, Term) {
    let float = Float(x.width);
    let magnitude = x.fabs();
    let fraction_bits = float.fraction_bits();
    let half = float.nearest(0.5);
    let spare = u64::from(x.width - 1 - fraction_bits);
    let shift = leading_zeros(magnitude).max(spare, false) - spare;
    let mantissa = (magnitude << shift) & ones(fraction_bits) | half | x & x.sign_bit();
    let exponent = (magnitude >> u64::from(fraction_bits)).max(1, false) - shift - (half >> fraction_bits);
    let is_number = !is_zero(x) & magnitude.less(float.infinity(), false);
    (is_number.select(mantissa, x), is_number.select(exponent, 0))
}
