//! What is known of a value: some of its bits, and its range as an unsigned and as a signed number.

use crate::ir::Width;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known {
    pub width: Width,
    /// The bits that are certainly clear, and those that are certainly set.
    pub zeros: u64,
    pub ones: u64,
    pub umin: u64,
    pub umax: u64,
    pub smin: i64,
    pub smax: i64,
}

impl Known {
    pub const fn nothing(width: Width) -> Self {
        let smin = width.signed(width.sign_bit());
        Self { width, zeros: 0, ones: 0, umin: 0, umax: width.mask(), smin, smax: !smin }
    }

    pub const fn exactly(width: Width, bits: u64) -> Self {
        let signed = width.signed(bits);
        Self { width, zeros: !bits & width.mask(), ones: bits, umin: bits, umax: bits, smin: signed, smax: signed }
    }

    pub fn with_bits(width: Width, zeros: u64, ones: u64) -> Self {
        Self::nothing(width).and_bits(zeros, ones).settled()
    }

    pub fn between(width: Width, least: u64, most: u64) -> Self {
        Self::nothing(width).and_unsigned(least.into(), most.into()).settled()
    }

    pub fn constant(&self) -> Option<u64> {
        (self.umin == self.umax).then_some(self.umin)
    }

    /// The bits that may be set.
    pub fn possible(&self) -> u64 {
        !self.zeros & self.width.mask()
    }

    #[cfg(test)]
    pub fn allows(&self, bits: u64) -> bool {
        bits & self.zeros == 0
            && !bits & self.ones == 0
            && (self.umin..=self.umax).contains(&bits)
            && (self.smin..=self.smax).contains(&self.width.signed(bits))
    }

    pub fn and_bits(self, zeros: u64, ones: u64) -> Self {
        let mask = self.width.mask();
        Self { zeros: self.zeros | zeros & mask, ones: self.ones | ones & mask, ..self }
    }

    /// Adds that the value is the low bits of a number in this range.
    pub fn and_unsigned(self, least: i128, most: i128) -> Self {
        let (bits, mask) = (self.width.bits(), self.width.mask());
        if least >> bits != most >> bits {
            return self.and_signed_alone(least, most);
        }
        Self { umin: self.umin.max(least as u64 & mask), umax: self.umax.min(most as u64 & mask), ..self }
    }

    /// The same, for a range that more likely fits a signed number.
    pub fn and_signed(self, least: i128, most: i128) -> Self {
        self.and_unsigned(least, most).and_signed_alone(least, most)
    }

    fn and_signed_alone(self, least: i128, most: i128) -> Self {
        let bits = self.width.bits();
        let half = i128::from(self.width.sign_bit());
        if (least + half) >> bits != (most + half) >> bits {
            return self;
        }
        let [least, most] = [least, most].map(|bound| self.width.signed(bound as u64));
        Self { smin: self.smin.max(least), smax: self.smax.min(most), ..self }
    }

    /// Lets the bits and the two ranges learn from each other. A contradiction, which only code that never runs can
    /// have, leaves nothing known.
    pub fn settled(mut self) -> Self {
        let width = self.width;
        let sign = self.width.sign_bit();
        self.umin = self.umin.max(self.ones);
        self.umax = self.umax.min(self.possible());
        self.smin = self.smin.max(width.signed(self.ones | self.possible() & sign));
        self.smax = self.smax.min(width.signed(self.possible() & !sign | self.ones & sign));
        self = self.and_unsigned(self.smin.into(), self.smax.into());
        self = self.and_signed_alone(self.umin.into(), self.umax.into());
        let shared = !u64::MAX.checked_shr((self.umin ^ self.umax).leading_zeros()).unwrap_or(0);
        self = self.and_bits(!self.umin & shared, self.umin & shared);
        if self.zeros & self.ones != 0 || self.umin > self.umax || self.smin > self.smax {
            return Self::nothing(width);
        }
        if self.zeros | self.ones == width.mask() { Self::exactly(width, self.ones) } else { self }
    }

    /// All that the two say of one value.
    pub fn both(self, other: Self) -> Self {
        if self == other || self.constant().is_some() {
            return self;
        }
        if other.constant().is_some() {
            return other;
        }
        let umin = self.umin.max(other.umin);
        let umax = self.umax.min(other.umax);
        let smin = self.smin.max(other.smin);
        let smax = self.smax.min(other.smax);
        Self { umin, umax, smin, smax, ..self.and_bits(other.zeros, other.ones) }.settled()
    }

    /// What holds of a value that is one or the other.
    pub fn either(self, other: Self) -> Self {
        Self {
            width: self.width,
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            umin: self.umin.min(other.umin),
            umax: self.umax.max(other.umax),
            smin: self.smin.min(other.smin),
            smax: self.smax.max(other.smax),
        }
    }

    /// The least and greatest value as a float, unless it may be a NaN. The signed maximum bounds the size of the
    /// positive values, and the unsigned one that of the negative values.
    pub fn float_range(&self) -> Option<(f64, f64)> {
        let float = |bits| self.width.to_f64(bits);
        let least = if self.smin < 0 { float(self.umax) } else { 0.0 };
        let most = if self.smax >= 0 { float(self.smax as u64) } else { -0.0 };
        (!least.is_nan() && !most.is_nan()).then_some((least, most))
    }

    /// A float between the two once they are rounded. Zero is always allowed for, as a denormal may be flushed.
    pub fn float_between(width: Width, least: f64, most: f64) -> Self {
        let smax = if most > 0.0 { width.float(most) } else { 0 };
        let umax = if least.is_sign_negative() { width.float(least) } else { smax };
        Self { umax, smax: smax as i64, ..Self::nothing(width) }.settled()
    }
}
