//! The IR's operations as formulas. They are strict: `latitude` adds what modes and permissions allow.

use super::formula::{Function, Term};
use crate::ir::{Op, OpName, Permissions, Width};
use crate::isa::meaning::{self, Opaque, Primitive, Rounding::*};

/// The result, which is 0 where it is unspecified.
pub fn strict<'f>(op: Op, operands: [Term<'f>; 3]) -> Term<'f> {
    let flushed = |x: Term<'f>| x.flushed_if(op.name.always_flushes() && x.width == 32);
    let result = if op.name.is_float_arithmetic() {
        flushed(on_floats(op, operands.map(flushed)))
    } else {
        on_bits(op, operands)
    };
    unspecified(op, operands).map_or(result, |unspecified| (!unspecified).select(result, 0))
}

/// When any result will do, for the operations that have such cases.
pub fn unspecified<'f>(op: Op, [x, y, _]: [Term<'f>; 3]) -> Option<Term<'f>> {
    use OpName::*;
    Some(match op.name {
        Udiv | Urem => y.eq(0),
        Sdiv | Srem => y.eq(0) | x.eq(x.sign_bit()) & y.eq(u64::MAX),
        Ftos | Ftou if op.width != Width::B32 => {
            let whole = x.unary(Primitive::Integral(Zero));
            let half = op.width.sign_bit() as f64;
            let (least, limit) = if op.name == Ftos { (-half, half) } else { (0.0, 2.0 * half) };
            let below = |x: Term<'f>, bound| x.test(Primitive::Flt, x.float(bound));
            below(whole, least) | !below(whole, limit) | !below(x.fabs(), f64::INFINITY)
        }
        _ => return None,
    })
}

/// The operation as a node of its own.
fn whole<'f>(op: Op, x: Term<'f>, y: Term<'f>) -> Term<'f> {
    let function = Function::Op(op.permitting(Permissions::empty()));
    x.domain.call(function, op.result().bits() as u8, [x.value, y.value, y.value])
}

fn on_bits<'f>(op: Op, [x, y, z]: [Term<'f>; 3]) -> Term<'f> {
    use OpName::*;
    let width = op.result().bits() as u8;
    let signed = matches!(op.name, Smulhi | Smin | Smax | Slt | Sle | Sext);
    let saturated = |result, wrong_sign: Term<'f>| {
        wrong_sign.negative().select(x.ashr(u64::from(width - 1)) ^ !x.sign_bit(), result)
    };
    let unsigned = |name| whole(Op::new(name, op.width), magnitude(x), magnitude(y));
    match op.name {
        Iadd => x + y,
        Isub => x - y,
        Imul => x * y,
        Umulhi | Smulhi if width < 64 => (x.extend(2 * width, signed) * y.extend(2 * width, signed)).half(true),
        Umulhi | Smulhi | Udiv | Urem => whole(op, x, y),
        Sdiv => negated_if((x ^ y).negative(), unsigned(Udiv)),
        Srem => negated_if(x.negative(), unsigned(Urem)),
        UaddSat => (!(x + y).less(x, false)).select(x + y, u64::MAX),
        UsubSat => y.less(x, false).select(x - y, 0),
        SaddSat => saturated(x + y, !(x ^ y) & (x ^ (x + y))),
        SsubSat => saturated(x - y, (x ^ y) & (x ^ (x - y))),
        Umin | Smin => x.min(y, signed),
        Umax | Smax => x.max(y, signed),
        Iabs => magnitude(x),
        And => x & y,
        Or => x | y,
        Xor => x ^ y,
        Not => !x,
        Shl => x << y,
        Lshr => x >> y,
        Ashr => x.ashr(y),
        Fshr => x.ternary(Primitive::Funnel, width, y, z),
        Perm => {
            let byte = |index| permuted_byte(y.join(x), z.part(index, 8));
            byte(0).join(byte(1)).join(byte(2).join(byte(3)))
        }
        Popcount => x.unary(Primitive::Popcount),
        Clz => x.unary(Primitive::Clz),
        Ctz => x.unary(Primitive::Ctz),
        Brev => x.unary(Primitive::Reverse),
        Ieq => x.eq(y),
        Ine => !x.eq(y),
        Ult | Slt => x.less(y, signed),
        Ule | Sle => !y.less(x, signed),
        Select => x.select(y, z),
        Zext | Sext | Trunc | Lo => x.extend(width, signed),
        Hi => x.half(true),
        Pack | Halves => x.join(y),
        Udot2 | Sdot2 | Udot4 | Sdot4 | Udot8 | Sdot8 => sum_of_fields(op.name, x, y, |x, y| x * y),
        Sad2 | Sad4 => sum_of_fields(op.name, x, y, |x, y| magnitude(x - y)),
        Msad4 => sum_of_fields(op.name, x, y, |x, y| y.nonzero().select(magnitude(x - y), 0)),
        Lerp4 => {
            let byte = |word: Term<'f>, index| word.part(index, 8).resize(32);
            let mean = |index| (byte(x, index) + byte(y, index) + (byte(z, index) & 1)) >> 1 << (8 * index);
            (1..4).fold(mean(0), |word, index| word | mean(index))
        }
        Carry => (x + y).less(x, false),
        Addc => x + y + z.resize(32),
        AddcCarry => (x + y).less(x, false) | z & (x + y).eq(u64::MAX),
        Subb => x - y - z.resize(32),
        SubbBorrow => x.less(y, false) | z & x.eq(y),
        Fneg => x.fneg(),
        Fabs => x.fabs(),
        Fclass => (y >> meaning::class(x)).resize(1),
        Stof | Utof if x.width == 64 => whole(op, x, x),
        Stof => x.to(Primitive::FromInteger(Nearest), width),
        Utof => x.resize(64).to(Primitive::FromInteger(Nearest), width),
        _ => op.by_instruction([x, y, z]).expect("the others are float arithmetic"),
    }
}

fn sum_of_fields<'f>(name: OpName, x: Term<'f>, y: Term<'f>, term: fn(Term<'f>, Term<'f>) -> Term<'f>) -> Term<'f> {
    let (bits, signed) = name.fields();
    let field = |word: Term<'f>, index: u8| (word >> u64::from(bits * index)).resize(bits).extend(32, signed);
    (1..32 / bits).fold(term(field(x, 0), field(y, 0)), |sum, index| sum + term(field(x, index), field(y, index)))
}

fn negated_if<'f>(condition: Term<'f>, x: Term<'f>) -> Term<'f> {
    condition.select(x.constant(x.width, 0) - x, x)
}

fn magnitude(x: Term) -> Term {
    negated_if(x.negative(), x)
}

fn permuted_byte<'f>(pair: Term<'f>, selector: Term<'f>) -> Term<'f> {
    let bytes = (0..8).map(|index| pair.part(index, 8));
    let signs = (0..4).map(|index| pair.part(2 * index + 1, 8).ashr(7));
    let picks = bytes.chain(signs).chain([pair.constant(8, 0)]).zip(0..);
    picks.fold(pair.constant(8, 0xff), |rest, (byte, number)| selector.eq(number).select(byte, rest))
}

/// A function of the face of a cube that a direction meets, and of the direction's coordinates there, by Vulkan's table.
fn on_faces<'f>([x, y, z]: [Term<'f>; 3], of: impl Fn(u8, [Term<'f>; 3]) -> Term<'f>) -> Term<'f> {
    let reaches =
        |a: Term<'f>, b: Term<'f>| b.fabs().test(Primitive::Flt, a.fabs()) | b.fabs().test(Primitive::Feq, a.fabs());
    let by_sign = |major: Term<'f>, face, positive: [Term<'f>; 2], negative: [Term<'f>; 2]| {
        let at = |face, [s, t]: [Term<'f>; 2]| of(face, [s, t, major]);
        major.test(Primitive::Flt, 0).select(at(face + 1, negative), at(face, positive))
    };
    let along_x = by_sign(x, 0, [z.fneg(), y.fneg()], [z, y.fneg()]);
    let along_y = by_sign(y, 2, [x, z], [x, z.fneg()]);
    let along_z = by_sign(z, 4, [x, y.fneg()], [x.fneg(), y.fneg()]);
    (reaches(z, x) & reaches(z, y)).select(along_z, reaches(y, x).select(along_y, along_x))
}

fn on_floats<'f>(op: Op, [x, y, z]: [Term<'f>; 3]) -> Term<'f> {
    use OpName::*;
    let width = op.result().bits() as u8;
    let opaque = |function| x.unary(Primitive::Opaque(function));
    let step = |function| x.ternary(Primitive::Opaque(function), width, y, z);
    let min = |x: Term<'f>, y: Term<'f>| x.binary(Primitive::Fmin { signalling: false }, y);
    let max = |x: Term<'f>, y: Term<'f>| x.binary(Primitive::Fmax { signalling: false }, y);
    let integral = |rounding| x.unary(Primitive::Integral(rounding));
    let sum = |y: Term<'f>| x.binary(Primitive::Fadd(Nearest), y);
    match op.name {
        Fadd => sum(y),
        Fsub => sum(y.fneg()),
        Fmul => x.binary(Primitive::Fmul(Nearest), y),
        CubeFace => on_faces([x, y, z], |face, _| x.float(face.into())),
        CubeMajor => on_faces([x, y, z], |_, [.., major]| major.binary(Primitive::Fadd(Nearest), major)),
        CubeS => on_faces([x, y, z], |_, [s, ..]| s),
        CubeT => on_faces([x, y, z], |_, [_, t, _]| t),
        Fma | InterpP10 | InterpP2 => x.ternary(Primitive::Fma(Nearest), width, y, z),
        Fdiv => whole(op, x, y),
        Fsqrt => whole(op, x, x),
        Fmin => min(x, y),
        Fmax => max(x, y),
        Fmed3 => (x.is_nan() | y.is_nan() | z.is_nan()).select(min(min(x, y), z), max(min(x, y), min(max(x, y), z))),
        DivScale => step(Opaque::DivScale),
        DivScaleFlag => step(Opaque::DivScaleFlag),
        DivFmas => step(Opaque::DivFmas),
        DivFixup => step(Opaque::DivFixup),
        TrigPreop => x.binary(Primitive::Opaque(Opaque::TrigPreop), y),
        Ffloor => integral(Down),
        Fceil => integral(Up),
        Ftrunc => integral(Zero),
        Frint => integral(Nearest),
        Ffract => {
            let fraction = sum(integral(Down).fneg());
            fraction.eq(x.float(1.0)).select(x.float(1.0) - 1, fraction)
        }
        Ldexp => x.binary(Primitive::Ldexp(Nearest), y),
        FrexpMant => x.unary(Primitive::Mantissa),
        FrexpExp => x.to(Primitive::Exponent, 32),
        HwRcp => opaque(Opaque::Rcp),
        HwRsq => opaque(Opaque::Rsq),
        HwSqrt => opaque(Opaque::Sqrt),
        HwExp2 => opaque(Opaque::Exp2),
        HwLog2 => opaque(Opaque::Log2),
        HwSin => opaque(Opaque::Sin),
        HwCos => opaque(Opaque::Cos),
        Feq => x.test(Primitive::Feq, y),
        Flt => x.test(Primitive::Flt, y),
        Fle => x.test(Primitive::Flt, y) | x.test(Primitive::Feq, y),
        Flg => x.test(Primitive::Flt, y) | y.test(Primitive::Flt, x),
        Ford => !x.is_nan() & !y.is_nan(),
        Fconvert => x.widened(width),
        FconvertRtz => x.to(Primitive::Convert(Zero), width),
        Fsnorm | Funorm => {
            let signed = op.name == Fsnorm;
            let wide = x.widened(64);
            let scaled = wide.binary(Primitive::Fmul(Nearest), wide.float(if signed { 32767.0 } else { 65535.0 }));
            let integer = scaled.unary(Primitive::Integral(Nearest)).to(Primitive::ToInteger { signed }, width);
            if signed { integer.max(0x8001, true) } else { integer }
        }
        Ftos | Ftou if width == 64 => whole(op, x, x),
        Ftos | Ftou => x.to(Primitive::ToInteger { signed: op.name == Ftos }, width),
        _ => unreachable!("{op} is no float arithmetic"),
    }
}

pub fn gives_float(op: Op) -> bool {
    use OpName::*;
    matches!(op.name, Stof | Utof)
        || op.name.reads_float(0)
            && op.result() != Width::B1
            && !matches!(op.name, Ftos | Ftou | Fsnorm | Funorm | FrexpExp)
}
