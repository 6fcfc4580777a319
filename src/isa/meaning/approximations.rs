//! How far off the approximate instructions may be.

use super::ieee::Float;
use super::{Concrete, Domain, Opaque, Operation, Primitive, Rounding, ones};

/// The manuals' bounds in ULP. At 32 bits it is 1.
const HALF_ERROR: f64 = 0.51;
const DOUBLE_ERROR: u64 = 1 << 29;
/// The manuals give no bound for a sine or a cosine. This absolute one is an assumption.
const CIRCULAR_ERROR: f64 = 1.0 / (1 << 21) as f64;

/// What approximate instructions give. As a [`Domain`], it is [`Concrete`] with those results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::VariantNames, strum::FromRepr)]
#[strum(serialize_all = "lowercase")]
#[repr(u32)]
pub enum Approximations {
    /// The true value, rounded to the bits that the hardware promises.
    #[default]
    Nearest,
    /// As far towards zero as the hardware may be.
    Low,
    /// As far away from zero.
    High,
    /// Anywhere between the two, as the operand's bits decide.
    Mixed,
}

impl Domain for Approximations {
    type Value = u64;

    fn constant(&self, _: u8, bits: u64) -> u64 {
        bits
    }

    fn apply(&self, operation: Operation, operands: [u64; 3]) -> u64 {
        let nearest = Concrete.apply(operation, operands);
        match operation.primitive {
            Primitive::Opaque(function) => self.worsen(function, Float(operation.from), operands[0], nearest),
            _ => nearest,
        }
    }
}

impl Approximations {
    /// Whether an operation's result may differ from that in [`Concrete`].
    pub fn affect(self, operation: Operation) -> bool {
        self != Self::Nearest && matches!(operation.primitive, Primitive::Opaque(it) if it.true_value(1.0).is_some())
    }

    /// What a function gives in place of `nearest`. Zeros, infinities and NaNs stay, as do the values at powers of two
    /// and quarter turns, which the manuals' examples show to be exact.
    pub fn worsen(self, function: Opaque, float: Float, operand: u64, nearest: u64) -> u64 {
        let share = self.share(operand);
        let Some(exact) = function.true_value(float.value(operand)) else { return nearest };
        if share == 0.0 || float.value(nearest) == 0.0 || !float.value(nearest).is_finite() {
            return nearest;
        }
        match function {
            Opaque::Sin | Opaque::Cos if exact.abs() == 1.0 => nearest,
            Opaque::Sin | Opaque::Cos => {
                float.nearest((exact.abs() + share * CIRCULAR_ERROR).clamp(0.0, 1.0).copysign(exact))
            }
            _ if float.0 == 64 && !exact.is_normal() => nearest,
            // The host's value may itself be off by two places.
            _ if float.0 == 64 => {
                let size = exact.abs().to_bits().wrapping_add_signed((share * (DOUBLE_ERROR - 2) as f64) as i64);
                size.min(float.infinity() - 1) | nearest & float.sign()
            }
            _ => neighbour(function, float, operand, exact, share > 0.0),
        }
    }

    /// The part of the error's bound that an operand gets, from -1 to 1.
    fn share(self, operand: u64) -> f64 {
        match self {
            Self::Nearest => 0.0,
            Self::Low => -1.0,
            Self::High => 1.0,
            Self::Mixed => fxhash::hash64(&fxhash::hash64(&operand).swap_bytes()) as i64 as f64 / i64::MAX as f64,
        }
    }
}

/// The float of 16 or 32 bits on that side of the true value, if the hardware may give it.
fn neighbour(function: Opaque, float: Float, operand: u64, exact: f64, is_above: bool) -> u64 {
    let nearest = float.nearest(exact);
    let below = float.round(exact, Rounding::Zero);
    let is_exact = float.value(below) == exact;
    let other = match (is_exact, is_above) {
        (true, _) if function != Opaque::Sqrt || operand & ones(float.fraction_bits()) == 0 => return nearest,
        (_, true) => below + 1,
        (true, false) => below - 1,
        (false, false) => below,
    };
    let place = (float.value(below + 1) - float.value(below)).abs();
    let is_allowed = match function {
        _ if float.0 == 16 => (float.value(other) - exact).abs() <= HALF_ERROR * place,
        // The manuals promise that one step of Newton's method rounds the reciprocal correctly.
        Opaque::Rcp => {
            let residue = float.fma([operand ^ float.sign(), other, float.nearest(1.0)], 0, Rounding::Nearest);
            float.fma([residue, other, other], 0, Rounding::Nearest) == nearest
        }
        _ => true,
    };
    match is_allowed && float.value(other).is_finite() {
        true if float.0 == 32 => float.flush(other),
        true => other,
        false => nearest,
    }
}

#[cfg(test)]
mod tests {
    use super::Approximations::{High, Low, Mixed};
    use super::*;

    fn single(how: Approximations, function: Opaque, x: f32) -> u32 {
        how.apply(Operation { primitive: Primitive::Opaque(function), from: 32, width: 32 }, [x.to_bits().into(); 3])
            as u32
    }

    #[test]
    fn results_lie_on_either_side_of_the_true_value() {
        let both = |function, x| [Low, High].map(|how| single(how, function, x));
        assert_eq!(both(Opaque::Rcp, -3.0), [0xbeaa_aaaa, 0xbeaa_aaab]);
        assert_eq!(both(Opaque::Sqrt, 2.0), [0x3fb5_04f3, 0x3fb5_04f4]);
        assert_eq!(both(Opaque::Sqrt, 9.0), [0x403f_ffff, 0x4040_0001]);
        assert_eq!(both(Opaque::Cos, 1.0 / 6.0).map(|bits| (f32::from_bits(bits) - 0.5).abs() > 4e-7), [true; 2]);
        let double = Operation { primitive: Primitive::Opaque(Opaque::Rsq), from: 64, width: 64 };
        assert_eq!(High.apply(double, [4f64.to_bits(); 3]), 0.5f64.to_bits() + (1 << 29) - 2);
    }

    #[test]
    fn what_the_manuals_promise_still_holds() {
        for how in [Low, High, Mixed] {
            for (function, x, wanted) in [
                (Opaque::Rcp, -2.0, -0.5),
                (Opaque::Rsq, 4.0, 0.5),
                (Opaque::Sqrt, 4.0, 2.0),
                (Opaque::Exp2, -0.0, 1.0),
                (Opaque::Log2, 1.0, 0.0),
                (Opaque::Sin, 0.25, 1.0),
                (Opaque::Rcp, f32::INFINITY, 0.0f32),
            ] {
                assert_eq!(single(how, function, x), wanted.to_bits(), "{function:?} {how:?}");
            }
            // Newton's method would never leave the float below.
            assert_eq!(single(how, Opaque::Rcp, f32::from_bits(0x3fff_ffff)), 0x3f00_0001);
        }
    }
}
