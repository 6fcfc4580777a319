//! The primitives on numbers.

use super::domain::ones;
use super::ieee::Float;
use super::{Domain, Operation, Primitive, Rounding};

/// The domain of one lane's bits.
#[derive(Clone, Copy, Debug)]
pub struct Concrete;

impl Domain for Concrete {
    type Value = u64;

    fn constant(&self, _: u8, bits: u64) -> u64 {
        bits
    }

    #[inline(never)]
    fn apply(&self, operation: Operation, operands: [u64; 3]) -> u64 {
        operation.on(operands)
    }
}

impl Operation {
    /// It is always inlined, so that a loop over lanes with a constant operation becomes vector code.
    #[inline(always)]
    pub fn on(self, [x, y, z]: [u64; 3]) -> u64 {
        use Primitive::*;
        let Operation { primitive, from, width } = self;
        let signed = |bits: u64| (bits << (64 - from)) as i64 >> (64 - from);
        // Only widths that are powers of two are shifted.
        let count = |bits: u64| bits & u64::from(from - 1);
        let [source, result] = [from, width].map(Float);
        let bits = match primitive {
            Add => x.wrapping_add(y),
            Sub => x.wrapping_sub(y),
            Mul => x.wrapping_mul(y),
            And => x & y,
            Or => x | y,
            Xor => x ^ y,
            Shl => x << count(y),
            Lshr => x >> count(y),
            Ashr => (signed(x) >> count(y)) as u64,
            Funnel => y >> count(z) | (x << 1) << count(!z),
            Eq => (x == y).into(),
            Ult => (x < y).into(),
            Slt => (signed(x) < signed(y)).into(),
            Select => y ^ (x ^ y) & z.wrapping_neg(),
            Popcount => x.count_ones().into(),
            Clz => (x.leading_zeros() + u32::from(from) - 64).into(),
            Ctz => x.trailing_zeros().min(from.into()).into(),
            Reverse => x.reverse_bits() >> (64 - from),
            Resize => x,
            SignExtend => signed(x) as u64,
            High => x >> width,
            Join => x | y << from,
            Fadd(rounding) => source.settle(source.add(x, y, rounding), [x, y]),
            Fmul(rounding) => source.settle(source.mul(x, y, rounding), [x, y]),
            Fma(rounding) => source.settle(source.fma([x, y, z], 0, rounding), [x, y, z]),
            Fmin { signalling } => source.extreme(x, y, source.order(x) < source.order(y), signalling),
            Fmax { signalling } => source.extreme(x, y, source.order(x) > source.order(y), signalling),
            Feq => (source.value(x) == source.value(y)).into(),
            Flt => (source.value(x) < source.value(y)).into(),
            Flush => source.flush(x),
            Integral(rounding) => source.settle(source.nearest(integral(source.value(x), rounding)), [x]),
            Convert(rounding) => source.convert(x, result, rounding),
            FromInteger(rounding) => result.round(signed(x) as f64, rounding),
            ToInteger { signed } => {
                let most = ones(width - u8::from(signed)) as i64;
                (source.value(x) as i64).clamp(if signed { !most } else { 0 }, most) as u64
            }
            Ldexp(rounding) => source.settle(source.ldexp(x, y as i32, rounding), [x]),
            Mantissa => source.settle(source.nearest(source.frexp(x).0), [x]),
            Exponent => source.frexp(x).1 as u64,
            Opaque(function) => function.on(source, [x, y, z]),
        };
        bits & ones(width)
    }
}

#[inline(always)]
fn integral(value: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::Nearest => value.round_ties_even(),
        Rounding::Up => value.ceil(),
        Rounding::Down => value.floor(),
        Rounding::Zero => value.trunc(),
    }
}
