//! The functions that round, in SMT-LIB's theory of floats.

use super::bits::number;
use crate::ir::OpName;
use crate::isa::meaning::{Float, Primitive, Rounding, ones};
use crate::prover::formula::Function;

/// The bits of a float's exponent and of its significand.
fn format(width: u8) -> (u8, u8) {
    let precision = Float(width).fraction_bits() + 1;
    (width - precision, precision)
}

fn to_float((exponent, precision): (u8, u8)) -> String {
    format!("(_ to_fp {exponent} {precision})")
}

fn mode(rounding: Rounding) -> &'static str {
    ["RNE", "RTP", "RTN", "RTZ"][rounding as usize]
}

/// What ties the bits named `result` to the operands. The theory has one NaN, so this leaves a NaN's bits open.
pub fn relation(function: Function, result: &str, width: u8, operands: [(String, u8); 3]) -> String {
    use Primitive::*;
    let to = to_float(format(width.max(16)));
    let (bits, from) = &operands[0];
    let [x, y, z] = operands.each_ref().map(|(name, width)| format!("({} {name})", to_float(format((*width).max(16)))));
    let value = match function {
        Function::Primitive(operation) => match operation.primitive {
            Fadd(rounding) => format!("(fp.add {} {x} {y})", mode(rounding)),
            Fmul(rounding) => format!("(fp.mul {} {x} {y})", mode(rounding)),
            Fma(rounding) => format!("(fp.fma {} {x} {y} {z})", mode(rounding)),
            Integral(rounding) => format!("(fp.roundToIntegral {} {x})", mode(rounding)),
            Convert(rounding) => format!("({to} {} {x})", mode(rounding)),
            FromInteger(rounding) => format!("({to} {} {bits})", mode(rounding)),
            Ldexp(rounding) => format!("({to} {} {})", mode(rounding), scaled(&x, &operands[1].0, width)),
            ToInteger { signed } => return format!("(= {result} {})", saturated(&x, *from, width, signed)),
            other => unreachable!("{other:?} does not round"),
        },
        Function::Op(op) => match op.name {
            OpName::Fdiv => format!("(fp.div RNE {x} {y})"),
            OpName::Fsqrt => format!("(fp.sqrt RNE {x})"),
            OpName::Stof => format!("({to} RNE {bits})"),
            OpName::Utof => format!("({to} RNE ((_ zero_extend 1) {bits}))"),
            // What these give out of range is never used.
            name => return format!("(= {result} {})", saturated(&x, *from, width, name == OpName::Ftos)),
        },
    };
    format!("(= ({to} {result}) {value})")
}

/// `x * 2^n`, exactly, in a format with room for it. Any larger `n` gives the same once that is rounded.
fn scaled(x: &str, n: &str, width: u8) -> String {
    let (exponent, precision) = format(width);
    let wider = exponent + 3;
    let most = 2u64 << exponent;
    let [least, most] = [most.wrapping_neg() & ones(32), most].map(|bound| number(32, bound));
    let n = format!("(ite (bvslt {n} {least}) {least} (ite (bvslt {most} {n}) {most} {n}))");
    let biased = format!("(bvadd ((_ extract {} 0) {n}) {})", wider - 1, number(wider, ones(wider - 1)));
    let power = format!("(fp #b0 {biased} {})", number(precision - 1, 0));
    format!("(fp.mul RNE ({} RNE {x}) {power})", to_float((wider, precision)))
}

fn saturated(x: &str, from: u8, width: u8, signed: bool) -> String {
    let most = ones(width - u8::from(signed));
    let least = if signed { !most & ones(width) } else { 0 };
    let limit = 2f64.powi((width - u8::from(signed)).into());
    let float = |value: f64| format!("({} {})", to_float(format(from)), number(from, Float(from).nearest(value)));
    let low = float(if signed { -limit } else { 0.0 });
    let high = float(limit);
    let whole = format!("((_ fp.to_{}bv {width}) RTZ {x})", if signed { 's' } else { 'u' });
    let [zero, least, most] = [0, least, most].map(|bits| number(width, bits));
    format!("(ite (fp.isNaN {x}) {zero} (ite (fp.leq {x} {low}) {least} (ite (fp.geq {x} {high}) {most} {whole})))")
}
