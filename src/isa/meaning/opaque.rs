//! The approximations of the hardware, and its steps for division and for reducing angles.

use std::f64::consts::TAU;

use super::ieee::Float;
use super::{Opaque, Rounding};

/// The first 1,201 bits of 2/π after the point.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
    0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000,
];

/// The last bits of an f64 approximation, which the hardware does not get right.
const LOOSE_F64_BITS: u32 = 29;

impl Opaque {
    /// What an approximation approximates.
    #[inline(always)]
    pub(super) fn true_value(self, x: f64) -> Option<f64> {
        Some(match self {
            Self::Rcp => x.recip(),
            Self::Rsq => x.sqrt().recip(),
            Self::Sqrt => x.sqrt(),
            Self::Exp2 => libm::exp2(x),
            Self::Log2 => libm::log2(x),
            Self::Sin => sine_of_turns(x),
            Self::Cos => sine_of_turns(0.25 - (x - x.round()).abs()),
            Self::DivScale | Self::DivScaleFlag | Self::DivFmas | Self::DivFixup | Self::TrigPreop => return None,
        })
    }

    /// An approximation gives the true value, rounded to its type or to the bits that the hardware promises.
    #[inline(always)]
    pub(super) fn on(self, float: Float, operands @ [x, y, z]: [u64; 3]) -> u64 {
        let value = float.value(x);
        let exact = match self {
            // Hosts are faster at f32, and round both of these correctly.
            Self::Rcp if float.0 == 32 => (value as f32).recip().into(),
            Self::Sqrt if float.0 == 32 => (value as f32).sqrt().into(),
            Self::DivScale => return div_scale(float, operands).0,
            Self::DivScaleFlag => return div_scale(float, operands).1.into(),
            Self::DivFmas => {
                let scale = if float.value(z).abs() >= 2.0 { division_scale(float) } else { -division_scale(float) };
                return float.settle(float.fma(operands, scale, Rounding::Nearest), operands);
            }
            Self::DivFixup => return div_fixup(float, operands),
            Self::TrigPreop => return trig_preop(float.exponent(x), y as i32 & 31).to_bits(),
            _ => self.true_value(value).expect("the others are approximations"),
        };
        let bits = float.settle(float.nearest(exact), [x]);
        if float.0 == 64 && exact.is_normal() { bits >> LOOSE_F64_BITS << LOOSE_F64_BITS } else { bits }
    }
}

/// The reduction to a quarter turn is exact, so the zeros are exact too.
fn sine_of_turns(turns: f64) -> f64 {
    let angle = if turns == 0.0 { turns } else { turns - turns.round() };
    libm::sin(TAU * if angle.abs() > 0.25 { 0.5f64.copysign(angle) - angle } else { angle })
}

fn division_scale(float: Float) -> i32 {
    2 * i32::from(float.0)
}

/// Scales a numerator or a denominator so that no step of the refinement meets a denormal. The flag says that the
/// quotient is scaled as well. AMD's manual scales up where both 1/d and n/d are denormal, which cannot work.
fn div_scale(float: Float, [x, denominator, numerator]: [u64; 3]) -> (u64, bool) {
    let d = float.value(denominator);
    let n = float.value(numerator);
    let up = division_scale(float);
    let tiny = |value: f64| value.abs() < float.value(1 << float.fraction_bits());
    let only = |operand: u64, scale: i32| if x == operand { scale } else { 0 };
    let (near_overflow, near_underflow) = if float.0 == 64 { (768, 53) } else { (96, 23) };
    let (scale, flag) = match () {
        _ if d == 0.0 || n == 0.0 => return (float.infinity() | float.quiet_bit(), false),
        _ if float.exponent(numerator) - float.exponent(denominator) >= near_overflow => (only(denominator, up), true),
        _ if tiny(d) => (up, false),
        _ if tiny(d.recip()) && tiny(n / d) => (only(denominator, -up), true),
        _ if tiny(d.recip()) => (-up, false),
        _ if tiny(n / d) => (only(numerator, up), true),
        _ if float.exponent(numerator) <= near_underflow => (up, false),
        _ => (0, false),
    };
    (float.settle(float.ldexp(x, scale, Rounding::Nearest), [x]), flag)
}

fn div_fixup(float: Float, [quotient, denominator, numerator]: [u64; 3]) -> u64 {
    let [d, n] = [denominator, numerator].map(|bits| float.value(bits));
    if !(d.is_finite() && n.is_finite()) || d == 0.0 || n == 0.0 {
        return float.settle(float.nearest(n / d), [numerator, denominator]);
    }
    let underflow = if float.0 == 64 { -1075 } else { -150 };
    let magnitude = match float.exponent(numerator) - float.exponent(denominator) < underflow {
        true => 0,
        // A refinement that overflowed ends in a NaN.
        false => (quotient & !float.sign()).min(float.infinity()),
    };
    magnitude | (numerator ^ denominator) & float.sign()
}

/// The 53 bits of 2/π that matter in that segment of the product with a number of that biased exponent.
fn trig_preop(exponent: i32, segment: i32) -> f64 {
    let skipped = 53 * segment + (exponent - 1077).max(0);
    let word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let window = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64) >> (128 - 53);
    libm::ldexp(window as f64, if exponent >= 1968 { 128 } else { 0 } - 53 - skipped)
}
