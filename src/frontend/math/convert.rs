//! Conversions between numbers, with every rounding mode and with saturation.

use crate::ir::{Builder, OpName::*, Permissions, Value, Width};

/// How bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    TowardZero,
    Up,
    Down,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conversion {
    pub from: Number,
    pub to: Number,
    /// The width of the result.
    pub width: Width,
    /// The default is towards zero for an integer result, and to the nearest for a float.
    pub rounding: Option<Rounding>,
    /// An integer result out of range becomes the nearest in range, and a NaN becomes 0.
    pub saturate: bool,
}

/// Appends the code of a conversion. It never branches.
pub fn convert(b: &mut Builder, value: Value, conversion: Conversion) -> Value {
    let Conversion { from, to, width, rounding, saturate } = conversion;
    let directed = rounding.filter(|&rounding| rounding != Rounding::NearestEven);
    let permissions = b.permissions;
    if saturate || directed.is_some() {
        b.permissions = Permissions::empty();
    }
    let result = match (from, to, directed) {
        (Number::Float, Number::Float, _) if width == b.width(value) => value,
        (Number::Float, Number::Float, Some(rounding)) if width < b.width(value) => narrow(b, value, width, rounding),
        (Number::Float, Number::Float, _) => b.convert(Fconvert, width, value),
        (Number::Float, ..) => float_to_integer(b, value, conversion),
        (_, Number::Float, Some(rounding)) if b.width(value).bits() > width.precision() => {
            integer_to_float(b, value, from, width, rounding)
        }
        (_, Number::Float, _) => b.convert(if from == Number::Signed { Stof } else { Utof }, width, value),
        _ if saturate => saturate_integer(b, value, from, to, width),
        _ => b.resize(value, width, from == Number::Signed),
    };
    b.permissions = permissions;
    result
}

/// The least and greatest integer of a type.
fn range(number: Number, width: Width) -> (i128, i128) {
    match number {
        Number::Signed => (-i128::from(width.sign_bit()), i128::from(width.sign_bit() - 1)),
        _ => (0, width.mask().into()),
    }
}

fn saturate_integer(b: &mut Builder, mut value: Value, from: Number, to: Number, width: Width) -> Value {
    let have = range(from, b.width(value));
    let want = range(to, width);
    if have.0 < want.0 {
        value = b.op_with(Smax, value, want.0 as u64);
    }
    if have.1 > want.1 {
        value = b.op_with(if from == Number::Signed { Smin } else { Umin }, value, want.1 as u64);
    }
    b.resize(value, width, from == Number::Signed && to == Number::Signed)
}

fn float_to_integer(b: &mut Builder, value: Value, conversion: Conversion) -> Value {
    let Conversion { to, width, rounding, saturate, .. } = conversion;
    let x = match rounding {
        None | Some(Rounding::TowardZero) => value,
        Some(Rounding::NearestEven) => b.op(Frint, &[value]),
        Some(Rounding::Up) => b.op(Fceil, &[value]),
        Some(Rounding::Down) => b.op(Ffloor, &[value]),
    };
    let truncate = if to == Number::Signed { Ftos } else { Ftou };
    if !saturate {
        return b.convert(truncate, width, x);
    }
    if width <= Width::B32 {
        let word = b.convert(truncate, Width::B32, x);
        return saturate_integer(b, word, to, to, width);
    }
    let (least, greatest) = range(to, width);
    let [low, high] = [least, greatest + 1].map(|bound| b.float(b.width(x), bound as f64));
    let [least, greatest, zero] = [least, greatest, 0].map(|bits| b.constant(width, bits as u64));
    let mut result = b.convert(truncate, width, x);
    let under = b.op(Fle, &[x, low]);
    let over = b.op(Fle, &[high, x]);
    let number = b.op(Ford, &[x, x]);
    result = b.op(Select, &[under, least, result]);
    result = b.op(Select, &[over, greatest, result]);
    b.op(Select, &[number, result, zero])
}

/// Whether a directed rounding goes away from zero.
fn goes_outwards(b: &mut Builder, rounding: Rounding, negative: Value) -> Value {
    match rounding {
        Rounding::Up => b.op(Not, &[negative]),
        Rounding::Down => negative,
        _ => b.constant(Width::B1, 0),
    }
}

/// Cuts the magnitude to the bits that fit, converts that exactly, and steps outwards if the rounding asks for it.
fn integer_to_float(b: &mut Builder, value: Value, from: Number, width: Width, rounding: Rounding) -> Value {
    let x = b.resize(value, b.width(value).max(Width::B32), from == Number::Signed);
    let (negative, mut magnitude) = match from {
        Number::Signed => (b.op_with(Slt, x, 0), b.op(Iabs, &[x])),
        _ => (b.constant(Width::B1, 0), x),
    };
    if width == Width::B16 {
        // This lies between the greatest finite value and the next step, like all that is larger.
        magnitude = b.op_with(Umin, magnitude, 0xffff);
    }
    let nonzero = b.op_with(Or, magnitude, 1);
    let zeros = b.op(Clz, &[nonzero]);
    let below_precision = b.constant(b.width(x), b.width(x).mask() >> width.precision());
    let lost = b.op(Lshr, &[below_precision, zeros]);
    let kept = b.op(Not, &[lost]);
    let cut = b.op(And, &[magnitude, kept]);
    let inexact = b.op(Ine, &[cut, magnitude]);
    let outwards = goes_outwards(b, rounding, negative);
    let step = b.op(And, &[inexact, outwards]);
    let float = b.convert(Utof, width, cut);
    let step = b.resize(step, width, false);
    let float = b.op(Iadd, &[float, step]);
    let negated = b.op(Fneg, &[float]);
    b.op(Select, &[negative, negated, float])
}

/// Rounds to the nearest, and takes one step back if that went the wrong way.
fn narrow(b: &mut Builder, x: Value, width: Width, rounding: Rounding) -> Value {
    let nearest = b.convert(Fconvert, width, x);
    let back = b.convert(Fconvert, b.width(x), nearest);
    let negative = b.op_with(Slt, nearest, 0);
    let [outer, inner] = [1, u64::MAX].map(|step| b.op_with(Iadd, nearest, step));
    let (wrong, corrected) = match rounding {
        Rounding::Up => (b.op(Flt, &[back, x]), b.op(Select, &[negative, inner, outer])),
        Rounding::Down => (b.op(Flt, &[x, back]), b.op(Select, &[negative, outer, inner])),
        _ => {
            let sizes = [x, back].map(|value| b.op(Fabs, &[value]));
            (b.op(Flt, &sizes), inner)
        }
    };
    b.op(Select, &[wrong, corrected, nearest])
}
