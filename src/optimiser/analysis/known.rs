//! The abstract domain of `prepare` and the e-graph: the reduced product of known bits, an unsigned interval and a signed
//! interval. LLVM has them as `KnownBits` and `ConstantRange`.

use crate::ir::{OpName, Permissions, Width};

/// The least and the greatest value.
pub type Bounds = (i128, i128);

/// All that a width can hold.
pub fn limits(width: Width, signed: bool) -> Bounds {
    Known::nothing(width).bounds(signed)
}

pub fn within(inner: Bounds, outer: Bounds) -> bool {
    outer.0 <= inner.0 && inner.1 <= outer.1
}

/// It saturates where two unsigned numbers of 64 bits would overflow.
pub fn product((a, b): Bounds, (c, d): Bounds) -> Bounds {
    let corners = [(a, c), (a, d), (b, c), (b, d)].map(|(x, y)| x.saturating_mul(y));
    corners.into_iter().fold((i128::MAX, i128::MIN), |(least, most), each| (least.min(each), most.max(each)))
}

/// The promise that rules out wrapping in one reading.
pub fn no_wrap(signed: bool) -> Permissions {
    if signed { Permissions::NSW } else { Permissions::NUW }
}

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

    pub fn bounds(&self, signed: bool) -> Bounds {
        if signed { (self.smin.into(), self.smax.into()) } else { (self.umin.into(), self.umax.into()) }
    }

    pub fn is_nothing(&self) -> bool {
        *self == Self::nothing(self.width)
    }

    pub fn is_non_negative(&self) -> bool {
        self.smin >= 0
    }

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
        let bits = self.width.bits();
        let mask = self.width.mask();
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

    /// Adds bounds in one reading, which do not wrap. Those that contradict the rest hold only in dead code, and are ignored.
    pub fn bounded(self, signed: bool, (least, most): Bounds) -> Self {
        let old = self.bounds(signed);
        let step = 1i128 << self.zeros.trailing_ones().min(63);
        let least = (least.clamp(old.0, old.1 + 1) + step - 1) & -step;
        let most = most.min(old.1) & -step;
        if least > most || (least, most) == old { self } else { self.and_signed(least, most).settled() }
    }

    /// Lets the bits and the two ranges learn from each other. A contradiction, which only code that never runs can
    /// have, leaves nothing known.
    pub fn settled(mut self) -> Self {
        let width = self.width;
        let sign = width.sign_bit();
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

    /// Widening with thresholds: a join in which each bound that grows jumps to the next of few, so that repeating it ends soon.
    pub fn widen(self, other: Self) -> Self {
        let both = self.either(other);
        let full = Self::nothing(self.width);
        let low_bits = !u64::MAX.unbounded_shl((both.zeros | both.ones).trailing_ones());
        let (floor, ceiling) = if both.is_non_negative() { (0, full.umax >> 1) } else { (full.smin, full.umax) };
        let umin = if both.umin < self.umin { 0 } else { self.umin };
        let umax = if both.umax > self.umax { ceiling } else { self.umax };
        let smin = if both.smin < self.smin { floor } else { self.smin };
        let smax = if both.smax > self.smax { full.smax } else { self.smax };
        let wide = Self { umin, umax, smin, smax, ..full.and_bits(both.zeros & low_bits, both.ones & low_bits) };
        wide.settled()
    }

    /// What remains of the operands of a comparison that came out so.
    pub fn assuming(name: OpName, truth: bool, x: Self, y: Self) -> (Self, Self) {
        use OpName::*;
        match (name, truth) {
            (Ieq, true) | (Ine, false) => (x.both(y), y.both(x)),
            (Ieq | Ine, _) => (x.without(y), y.without(x)),
            (Ult | Ule | Slt | Sle, _) => {
                let signed = matches!(name, Slt | Sle);
                let (low, high) = if truth { (x, y) } else { (y, x) };
                let gap = i128::from(matches!(name, Ult | Slt) == truth);
                let bounds = (low.bounds(signed).0, high.bounds(signed).1);
                let low = low.bounded(signed, (bounds.0, bounds.1 - gap));
                let high = high.bounded(signed, (bounds.0 + gap, bounds.1));
                if truth { (low, high) } else { (high, low) }
            }
            _ => (x, y),
        }
    }

    fn without(self, other: Self) -> Self {
        [false, true].into_iter().fold(self, |known, signed| match (known.bounds(signed), other.bounds(signed)) {
            ((least, most), (a, b)) if a == b => {
                known.bounded(signed, (least + i128::from(least == a), most - i128::from(most == a)))
            }
            _ => known,
        })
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
