//! The sizes of values, and their bits as integers and as floats.

use serde::{Deserialize, Serialize};

/// The size of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Width {
    B1,
    B8,
    B16,
    B32,
    B64,
}

impl Width {
    pub const ALL: [Width; 5] = [Width::B1, Width::B8, Width::B16, Width::B32, Width::B64];

    pub fn from_bits(bits: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|width| width.bits() == bits)
    }

    pub const fn bits(self) -> u32 {
        [1, 8, 16, 32, 64][self as usize]
    }

    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Of a word or of 64 bits.
    pub const fn half(self) -> Self {
        Self::ALL[self as usize - 1]
    }

    /// A value of this width with every bit set.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// Reads the low bits of `value` as a signed number.
    pub const fn signed(self, value: u64) -> i64 {
        (value << (64 - self.bits())) as i64 >> (64 - self.bits())
    }

    /// The bits of the float of this width that is nearest to `value`.
    pub fn float(self, value: f64) -> u64 {
        match self {
            Width::B16 => half::f16::from_f32(round_to_odd(value)).to_bits().into(),
            Width::B32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    /// The value of a float of this width.
    pub fn to_f64(self, bits: u64) -> f64 {
        match self {
            Width::B16 => half::f16::from_bits(bits as u16).to_f64(),
            Width::B32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// The significant bits of a float of this width, the implicit one included.
    pub const fn precision(self) -> u32 {
        match self {
            Width::B16 => 11,
            Width::B32 => 24,
            _ => 53,
        }
    }
}

/// Keeps in the last bit whether anything was lost, so that a further rounding gives what a direct one would.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() {
        return nearest;
    }
    f32::from_bits((nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs())) | 1)
}

impl std::fmt::Display for Width {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.bits().fmt(f)
    }
}
