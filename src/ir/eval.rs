//! What each pure operation gives for constant operands.

mod narrow_floats;

use std::f64::consts::TAU;

use super::{Denormals, Op, OpName, Shape, Width};
use crate::isa::meaning::{self, Bits, Concrete, Opaque, Operation, Primitive};

impl Op {
    /// The result's bits, or `None` where the result is unspecified. Operands have no bits beyond their widths.
    ///
    /// Permissions are ignored: the strict result is one that they allow. An approximation of the hardware's (see
    /// [`OpName::is_approximate`]) gives the true value, rounded, which the hardware may miss.
    pub fn evaluate(self, operands: &[u64], denormals: Denormals) -> Option<u64> {
        let operands = std::array::from_fn(|index| operands.get(index).copied().unwrap_or(0));
        let bits = if self.name.is_float_arithmetic() {
            let least = if self.name.always_flushes() { Denormals::Flush } else { Denormals::Keep };
            self.on_floats(operands, denormals.max(least))?
        } else {
            self.on_bits(operands)?
        };
        Some(bits & self.result().mask())
    }

    fn on_bits(self, [x, y, z]: [u64; 3]) -> Option<u64> {
        use OpName::*;
        let width = self.width;
        let bits = self.width.bits();
        let sx = i128::from(self.from.signed(x));
        let sy = i128::from(width.signed(y));
        let limit = i128::from(width.sign_bit());
        let count = |value: u64| (value % u64::from(bits)) as u32;
        let quotient = || sx.checked_div(sy).filter(|&quotient| quotient != limit);
        Some(match self.name {
            Iadd => x.wrapping_add(y),
            Isub => x.wrapping_sub(y),
            Imul => x.wrapping_mul(y),
            Umulhi => ((u128::from(x) * u128::from(y)) >> bits) as u64,
            Smulhi => ((sx * sy) >> bits) as u64,
            Udiv => x.checked_div(y)?,
            Sdiv => quotient()? as u64,
            Urem => x.checked_rem(y)?,
            Srem => (sx - quotient()? * sy) as u64,
            UaddSat => x.saturating_add(y).min(width.mask()),
            SaddSat => (sx + sy).clamp(-limit, limit - 1) as u64,
            UsubSat => x.saturating_sub(y),
            SsubSat => (sx - sy).clamp(-limit, limit - 1) as u64,
            Umin => x.min(y),
            Umax => x.max(y),
            Smin => sx.min(sy) as u64,
            Smax => sx.max(sy) as u64,
            Iabs => sx.unsigned_abs() as u64,
            And => x & y,
            Or => x | y,
            Xor => x ^ y,
            Not => !x,
            Shl => x << count(y),
            Lshr => x >> count(y),
            Ashr => (sx >> count(y)) as u64,
            Fshr => ((u128::from(x) << bits | u128::from(y)) >> count(z)) as u64,
            Perm => (0..32).step_by(8).fold(0, |word, at| word | permuted_byte(x << 32 | y, z >> at & 0xff) << at),
            Popcount => x.count_ones().into(),
            Clz => (x.leading_zeros() + bits - 64).into(),
            Ctz => x.trailing_zeros().min(bits).into(),
            Brev => x.reverse_bits() >> (64 - bits),
            Ieq => (x == y).into(),
            Ine => (x != y).into(),
            Ult => (x < y).into(),
            Ule => (x <= y).into(),
            Slt => (sx < sy).into(),
            Sle => (sx <= sy).into(),
            Select => [z, y][x as usize & 1],
            Zext | Trunc | Lo => x,
            Sext => sx as u64,
            Hi => x >> 32,
            Pack | Halves => x | y << (bits / 2),
            Udot2 | Sdot2 | Udot4 | Sdot4 | Udot8 | Sdot8 => sum_of_fields(self.name, x, y, |x, y| x * y),
            Sad2 | Sad4 => sum_of_fields(self.name, x, y, |x, y| (x - y).abs()),
            Msad4 => sum_of_fields(self.name, x, y, |x, y| if y == 0 { 0 } else { (x - y).abs() }),
            Lerp4 => {
                (0..32).step_by(8).map(|at| ((x >> at & 0xff) + (y >> at & 0xff) + (z >> at & 1)) >> 1 << at).sum()
            }
            Addc => x + y + z,
            Carry | AddcCarry => (x + y + z) >> 32,
            Subb => x.wrapping_sub(y + z),
            SubbBorrow => (x < y + z).into(),
            Fneg => x ^ width.sign_bit(),
            Fabs => x & !width.sign_bit(),
            Fclass => y >> meaning::class(Bits { domain: &Concrete, value: x, width: bits as u8 }).value & 1,
            Stof => integer_to_float(sx, width),
            Utof => integer_to_float(x.into(), width),
            _ => {
                let operands = [x, y, z].map(|value| Bits { domain: &Concrete, value, width: 32 });
                self.by_instruction(operands).expect("the others are float arithmetic").value
            }
        })
    }

    /// Computes in `f64`. For the narrower widths that has so many bits to spare that rounding twice does no harm.
    fn on_floats(self, operands: [u64; 3], denormals: Denormals) -> Option<u64> {
        use OpName::*;
        let flush = |width: Width, bits: u64| {
            let denormal = bits & width.float(f64::INFINITY) == 0;
            if denormal && denormals.flushes(width.bits()) { bits & width.sign_bit() } else { bits }
        };
        let [x, y, z] = operands.map(|bits| self.from.to_f64(flush(self.from, bits)));
        let step = |function| {
            let from = self.width.bits() as u8;
            let width = self.result().bits() as u8;
            let operands = operands.map(|bits| flush(self.from, bits));
            Operation { primitive: Primitive::Opaque(function), from, width }.on(operands)
        };
        let least =
            |x: f64, y: f64| if x.is_nan() || y.is_nan() { x.min(y) } else { std::cmp::min_by(x, y, f64::total_cmp) };
        let most = |x: f64, y: f64| -least(-x, -y);
        let value = match self.name {
            DivScaleFlag => return Some(step(Opaque::DivScaleFlag)),
            DivScale => self.width.to_f64(step(Opaque::DivScale)),
            DivFmas => self.width.to_f64(step(Opaque::DivFmas)),
            DivFixup => self.width.to_f64(step(Opaque::DivFixup)),
            TrigPreop => self.width.to_f64(step(Opaque::TrigPreop)),
            Feq => return Some((x == y).into()),
            Flt => return Some((x < y).into()),
            Fle => return Some((x <= y).into()),
            Flg => return Some(x.partial_cmp(&y).is_some_and(|order| order.is_ne()).into()),
            Ford => return Some(x.partial_cmp(&y).is_some().into()),
            Ftos | Ftou => return float_to_integer(x, self.width, self.name == Ftos),
            Fsnorm => return Some((x.clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i64 as u64),
            Funorm => return Some((x.clamp(0.0, 1.0) * 65535.0).round_ties_even() as u64),
            FrexpExp => return Some(if x.is_finite() { libm::frexp(x).1 as u64 } else { 0 }),
            Fadd => x + y,
            Fsub => x - y,
            Fmul => x * y,
            Fdiv => x / y,
            CubeFace => on_cube([x, y, z]).0.into(),
            CubeMajor => 2.0 * on_cube([x, y, z]).1[2],
            CubeS => on_cube([x, y, z]).1[0],
            CubeT => on_cube([x, y, z]).1[1],
            Fma | InterpP10 | InterpP2 if self.width == Width::B32 => (x as f32).mul_add(y as f32, z as f32).into(),
            Fma => x.mul_add(y, z),
            Fsqrt | HwSqrt => x.sqrt(),
            Fmin => least(x, y),
            Fmax => most(x, y),
            Fmed3 if [x, y, z].iter().any(|it| it.is_nan()) => least(least(x, y), z),
            Fmed3 => most(least(x, y), least(most(x, y), z)),
            Ffloor => x.floor(),
            Fceil => x.ceil(),
            Ftrunc => x.trunc(),
            Frint => x.round_ties_even(),
            Ffract => (x - x.floor()).clamp(0.0, self.width.to_f64(self.width.float(1.0) - 1)),
            Ldexp => libm::ldexp(x, operands[1] as i32),
            FrexpMant => libm::frexp(x).0,
            HwRcp => x.recip(),
            HwRsq => x.sqrt().recip(),
            HwExp2 => libm::exp2(x),
            HwLog2 => libm::log2(x),
            HwSin => sine_of_turns(x),
            HwCos => sine_of_turns(0.25 - (x - x.round()).abs()),
            Fconvert => x,
            FconvertRtz => half_toward_zero(x),
            _ => unreachable!("{self} is no float arithmetic"),
        };
        if !value.is_nan() {
            return Some(flush(self.width, self.width.float(value)));
        }
        // Hosts differ in the NaNs that they make, and the output must not.
        let floats = if self.name.shape() == Shape::Scale { 1 } else { self.operands().len() };
        let passed = [x, y, z].into_iter().take(floats).find(|operand| operand.is_nan());
        let quiet = passed.map_or(0, f64::to_bits) | 0x7ff8 << 48;
        Some(self.width.float(f64::from_bits(quiet)))
    }
}

/// The face of a cube that a direction meets, and the direction's coordinates s and t there, and that along the face's axis.
pub fn on_cube([x, y, z]: [f64; 3]) -> (u8, [f64; 3]) {
    let axis = if z.abs() >= x.abs() && z.abs() >= y.abs() { 2 } else { u8::from(y.abs() >= x.abs()) };
    let face = 2 * axis + u8::from([x, y, z][usize::from(axis)] < 0.0);
    (face, on_face(face, [x, y, z]))
}

pub fn on_face(face: u8, [x, y, z]: [f64; 3]) -> [f64; 3] {
    [[-z, -y, x], [z, -y, x], [x, z, y], [x, -z, y], [x, -y, z], [-x, -y, z]][usize::from(face)]
}

fn sum_of_fields(name: OpName, x: u64, y: u64, term: fn(i64, i64) -> i64) -> u64 {
    let (bits, signed) = name.fields();
    let field = |word: u64, at: u8| {
        let top = word << (64 - bits - at);
        if signed { top as i64 >> (64 - bits) } else { (top >> (64 - bits)) as i64 }
    };
    (0..32).step_by(bits.into()).map(|at| term(field(x, at), field(y, at))).sum::<i64>() as u64
}

/// The half next to a float on the side of zero.
fn half_toward_zero(x: f64) -> f64 {
    let nearest = Width::B16.float(x);
    Width::B16.to_f64(nearest - u64::from(Width::B16.to_f64(nearest).abs() > x.abs()))
}

fn permuted_byte(pair: u64, selector: u64) -> u64 {
    match selector {
        0..8 => pair >> (8 * selector) & 0xff,
        8..12 => (pair >> (16 * (selector - 8) + 15) & 1) * 0xff,
        12 => 0,
        _ => 0xff,
    }
}

fn integer_to_float(value: i128, width: Width) -> u64 {
    match width {
        Width::B32 => (value as f32).to_bits().into(),
        _ => width.float(value as f64),
    }
}

fn float_to_integer(x: f64, width: Width, signed: bool) -> Option<u64> {
    let least = if signed { -i128::from(width.sign_bit()) } else { 0 };
    let whole = x as i128;
    let clamped = whole.clamp(least, least + i128::from(width.mask()));
    (width == Width::B32 || (clamped == whole && !x.is_nan())).then_some(clamped as u64)
}

/// The reduction to a quarter turn is exact, so the zeros are exact too.
fn sine_of_turns(x: f64) -> f64 {
    let angle = if x == 0.0 { x } else { x - x.round() };
    let folded = if angle.abs() > 0.25 { 0.5f64.copysign(angle) - angle } else { angle };
    libm::sin(TAU * folded)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evaluate(op: &str, operands: &[u64]) -> Option<u64> {
        op.parse::<Op>().unwrap().evaluate(operands, Denormals::Keep)
    }

    #[test]
    fn integers_wrap_saturate_and_shift_within_their_width() {
        for (op, operands, expected) in [
            ("iadd.8", &[0xff, 2][..], 1),
            ("sadd_sat.8", &[0x7f, 2], 0x7f),
            ("ssub_sat.64", &[1 << 63, 1], 1 << 63),
            ("smulhi.16", &[0xffff, 2], 0xffff),
            ("umulhi.64", &[u64::MAX, 4], 3),
            ("srem.8", &[0xf9, 2], 0xff),
            ("ashr.8", &[0x80, 9], 0xc0),
            ("fshr.32", &[1, 0x10, 36], 0x1000_0001),
            ("halves", &[1, 2], 0x2_0001),
            ("udot4", &[0xff00_0302, 0x0209_0a01], 542),
            ("sdot4", &[0xff00_0302, 0x0209_0a01], 30),
            ("clz.16", &[0], 16),
            ("brev.8", &[1], 0x80),
            ("sext.32.1", &[1], 0xffff_ffff),
            ("subb_borrow", &[5, 5, 1], 1),
            ("addc_carry", &[0xffff_ffff, 0, 1], 1),
        ] {
            assert_eq!(evaluate(op, operands), Some(expected), "{op}");
        }
    }

    #[test]
    fn division_by_zero_and_overflow_are_unspecified() {
        assert_eq!(evaluate("udiv.32", &[1, 0]), None);
        assert_eq!(evaluate("srem.8", &[0x80, 0xff]), None);
        assert_eq!(evaluate("ftou.8.32", &[256f32.to_bits().into()]), None);
        assert_eq!(evaluate("ftos.32.32", &[1e10f32.to_bits().into()]), Some(0x7fff_ffff));
    }

    #[test]
    fn conversions_round_once() {
        let above_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-50);
        assert_eq!(evaluate("fconvert.16.64", &[above_a_tie.to_bits()]), Some(0x3c01));
        assert_eq!(evaluate("utof.32.64", &[(1 << 63) + (1 << 39) + 1]), Some(0x5f00_0001));
    }

    #[test]
    fn floats_have_their_special_cases() {
        for (op, operands, expected) in [
            ("fmin.32", &[0, 0x8000_0000][..], 0x8000_0000),
            ("fmax.16", &[0x7e00, 0xbc00], 0xbc00),
            ("ffract.32", &[0x8000_0001], 0x3f7f_ffff),
            ("ffract.32", &[0x7f80_0000], 0x7fc0_0000),
            ("fadd.32", &[0, 0x7f80_0001], 0x7fc0_0001),
            ("frexp_exp.32", &[1], -148i32 as u32 as u64),
            ("hw_rcp.32", &[1 << 22], 0x7f80_0000),
            ("hw_cos.32", &[0x3e80_0000], 0),
        ] {
            assert_eq!(evaluate(op, operands), Some(expected), "{op}");
        }
    }

    #[test]
    fn flushing_touches_only_32_bit_arithmetic() {
        let flushed = |op: &str, operands: &[u64]| op.parse::<Op>().unwrap().evaluate(operands, Denormals::Flush);
        assert_eq!(flushed("fadd.32", &[1, 1]), Some(0));
        assert_eq!(flushed("fadd.16", &[1, 1]), Some(2));
        assert_eq!(flushed("fneg.32", &[1]), Some(0x8000_0001));
    }
}
