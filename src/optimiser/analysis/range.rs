//! What is known of an integer: its bounds when read as unsigned and as signed, and the bits that may be set.

use crate::ir::{Op, OpName, Permissions, Width};

/// The least and the greatest value.
pub type Bounds = (i128, i128);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub width: Width,
    unsigned: (u64, u64),
    signed: (i64, i64),
    pub bits: u64,
}

/// All that a width can hold.
pub fn limits(width: Width, signed: bool) -> Bounds {
    let half = i128::from(width.sign_bit());
    if signed { (-half, half - 1) } else { (0, 2 * half - 1) }
}

pub fn within(inner: Bounds, outer: Bounds) -> bool {
    outer.0 <= inner.0 && inner.1 <= outer.1
}

pub fn product(x: Bounds, y: Bounds) -> Bounds {
    let corners = [(x.0, y.0), (x.0, y.1), (x.1, y.0), (x.1, y.1)].map(|(a, b)| a.saturating_mul(b));
    corners.into_iter().fold((i128::MAX, i128::MIN), |(least, most), each| (least.min(each), most.max(each)))
}

/// Every bit up to the highest that is set.
fn smear(bits: u64) -> u64 {
    u64::MAX.checked_shr(bits.leading_zeros()).unwrap_or(0)
}

/// The flag that rules out wrapping in one reading.
pub fn no_wrap(signed: bool) -> Permissions {
    if signed { Permissions::NSW } else { Permissions::NUW }
}

impl Range {
    pub fn full(width: Width) -> Self {
        let half = width.sign_bit();
        Self { width, unsigned: (0, width.mask()), signed: (width.signed(half), (half - 1) as i64), bits: width.mask() }
    }

    pub fn constant(width: Width, bits: u64) -> Self {
        Self { width, unsigned: (bits, bits), signed: (width.signed(bits), width.signed(bits)), bits }
    }

    pub fn between(width: Width, signed: bool, bounds: Bounds) -> Self {
        Self::full(width).bounded(signed, bounds)
    }

    pub fn bounds(self, signed: bool) -> Bounds {
        if signed {
            (self.signed.0.into(), self.signed.1.into())
        } else {
            (self.unsigned.0.into(), self.unsigned.1.into())
        }
    }

    pub fn as_constant(self) -> Option<u64> {
        (self.unsigned.0 == self.unsigned.1).then_some(self.unsigned.0)
    }

    pub fn contains(self, bits: u64) -> bool {
        self.union(Self::constant(self.width, bits)) == self
    }

    pub fn is_full(self) -> bool {
        self == Self::full(self.width)
    }

    pub fn is_non_negative(self) -> bool {
        self.signed.0 >= 0
    }

    pub fn fits(self, width: Width, signed: bool) -> bool {
        within(self.bounds(signed), limits(width, signed))
    }

    /// Adds what is known in one reading. What contradicts the rest can hold only in dead code, and is ignored.
    pub fn bounded(mut self, signed: bool, (least, most): Bounds) -> Self {
        let old = self.bounds(signed);
        let step = 1i128 << self.bits.trailing_zeros().min(63);
        let least = (least.clamp(old.0, old.1 + 1) + step - 1) & -step;
        let most = most.min(old.1) & -step;
        if least > most {
            return self;
        }
        let width = self.width;
        let (low, high) = (least as u64 & width.mask(), most as u64 & width.mask());
        let one_side = (low ^ high) & width.sign_bit() == 0;
        let as_unsigned = (low, high);
        let as_signed = (width.signed(low), width.signed(high));
        if (one_side || !signed) && as_unsigned.0 <= self.unsigned.1 && self.unsigned.0 <= as_unsigned.1 {
            self.unsigned = (self.unsigned.0.max(as_unsigned.0), self.unsigned.1.min(as_unsigned.1));
        }
        if (one_side || signed) && as_signed.0 <= self.signed.1 && self.signed.0 <= as_signed.1 {
            self.signed = (self.signed.0.max(as_signed.0), self.signed.1.min(as_signed.1));
        }
        self.bits &= self.as_constant().unwrap_or(smear(self.unsigned.1));
        self
    }

    pub fn masked(mut self, bits: u64) -> Self {
        self.bits &= bits;
        self.bounded(true, self.bounds(true)).bounded(false, (0, self.bits.into()))
    }

    pub fn intersect(self, other: Self) -> Self {
        self.masked(other.bits).bounded(true, other.bounds(true)).bounded(false, other.bounds(false))
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            width: self.width,
            unsigned: (self.unsigned.0.min(other.unsigned.0), self.unsigned.1.max(other.unsigned.1)),
            signed: (self.signed.0.min(other.signed.0), self.signed.1.max(other.signed.1)),
            bits: self.bits | other.bits,
        }
    }

    /// A union in which each bound that grows jumps to the next of few thresholds, so that repeating it soon ends.
    pub fn widen(self, other: Self) -> Self {
        let mut wide = self.union(other);
        let full = Self::full(self.width);
        wide.bits = self.width.mask() & u64::MAX.checked_shl(wide.bits.trailing_zeros()).unwrap_or(0);
        if wide.unsigned.0 < self.unsigned.0 {
            wide.unsigned.0 = 0;
        }
        if wide.unsigned.1 > self.unsigned.1 {
            wide.unsigned.1 = full.unsigned.1 >> u32::from(wide.is_non_negative());
        }
        if wide.signed.0 < self.signed.0 {
            wide.signed.0 = if wide.is_non_negative() { 0 } else { full.signed.0 };
        }
        if wide.signed.1 > self.signed.1 {
            wide.signed.1 = full.signed.1;
        }
        wide.masked(u64::MAX)
    }

    /// The bounds that an addition, subtraction, multiplication or left shift would have if it could not wrap.
    pub fn exact(name: OpName, x: Self, y: Self, signed: bool) -> Option<Bounds> {
        let (a, b) = (x.bounds(signed), y.bounds(signed));
        match name {
            OpName::Iadd => Some((a.0 + b.0, a.1 + b.1)),
            OpName::Isub => Some((a.0 - b.1, a.1 - b.0)),
            OpName::Imul => Some(product(a, b)),
            OpName::Shl => y.shift_counts().map(|(least, most)| product(a, (1 << least, 1 << most))),
            _ => None,
        }
    }

    fn shift_counts(self) -> Option<(u32, u32)> {
        (self.unsigned.1 < self.width.bits().into()).then_some((self.unsigned.0 as u32, self.unsigned.1 as u32))
    }

    /// Adds that the value is one of these bounds, modulo its width.
    fn wrapped(self, signed: bool, (least, most): Bounds) -> Self {
        let first = limits(self.width, signed).0;
        let size = self.width.bits();
        let turns = least.saturating_sub(first) >> size;
        if most == i128::MAX || turns != most.saturating_sub(first) >> size {
            return self;
        }
        self.bounded(signed, (least - (turns << size), most - (turns << size)))
    }

    /// The result of an operation. Operands that it does not have are ignored.
    pub fn of(op: Op, [x, y, z]: [Self; 3]) -> Self {
        use OpName::*;
        let width = op.result();
        let full = Self::full(width);
        let signed = matches!(op.name, Sdiv | Srem | Smin | Smax | Slt | Sle | Ashr | Sext | Iabs);
        let (a, b) = (x.bounds(signed), y.bounds(signed));
        let truth =
            |surely: bool, never: bool| if surely || never { Self::constant(width, surely.into()) } else { full };
        let from_bit = |bit: u32| u64::MAX.checked_shl(bit).unwrap_or(0);
        if let (And | Or | Xor, Some(a), Some(b)) = (op.name, x.as_constant(), y.as_constant()) {
            return Self::constant(width, [a & b, a | b, a ^ b][op.name as usize - And as usize]);
        }
        match op.name {
            Iadd | Isub | Imul | Shl => {
                let bits = match (op.name, y.shift_counts()) {
                    (Iadd, _) if x.bits & y.bits == 0 => x.bits | y.bits,
                    (Iadd | Isub, _) => from_bit((x.bits | y.bits).trailing_zeros()),
                    (Imul, _) => from_bit(x.bits.trailing_zeros() + y.bits.trailing_zeros()),
                    (_, Some((least, most))) if least == most => x.bits << least,
                    _ => from_bit(x.bits.trailing_zeros()),
                };
                [false, true].into_iter().fold(full.masked(bits), |range, signed| {
                    match Self::exact(op.name, x, y, signed) {
                        Some(bounds) if op.permissions.contains(no_wrap(signed)) => range.bounded(signed, bounds),
                        Some(bounds) => range.wrapped(signed, bounds),
                        None => range,
                    }
                })
            }
            Udiv | Sdiv if b.0 > 0 => full.bounded(signed, ((a.0 / b.0).min(a.0 / b.1), (a.1 / b.0).max(a.1 / b.1))),
            Urem | Srem if b.0 > 0 => full.bounded(signed, (a.0.clamp(1 - b.1, 0), a.1.clamp(0, b.1 - 1))),
            Umin | Smin => x.union(y).bounded(signed, (a.0.min(b.0), a.1.min(b.1))),
            Umax | Smax => x.union(y).bounded(signed, (a.0.max(b.0), a.1.max(b.1))),
            UsubSat => full.bounded(false, (0, a.1)),
            Umulhi => full.bounded(false, (0, a.1.min(b.1))),
            Iabs => full.bounded(false, (0, a.1.max(-a.0))),
            And => full.masked(x.bits & y.bits).bounded(false, (0, a.1.min(b.1))),
            Or => full.masked(x.bits | y.bits).bounded(false, (a.0.max(b.0), a.1 + b.1)),
            Xor => full.masked(x.bits | y.bits),
            Not => {
                let top = i128::from(width.mask());
                let (least, most) = x.bounds(true);
                full.bounded(false, (top - a.1, top - a.0)).bounded(true, (!most, !least))
            }
            Lshr | Ashr => {
                let (least, most) = y.shift_counts().unwrap_or((0, width.bits() - 1));
                let bits = if least == most && (!signed || x.is_non_negative()) { x.bits >> least } else { u64::MAX };
                full.masked(bits).bounded(signed, ((a.0 >> least).min(a.0 >> most), (a.1 >> least).max(a.1 >> most)))
            }
            Popcount | Clz | Ctz => full.bounded(false, (0, width.bits().into())),
            Ieq | Ine => {
                let (c, d) = (x.bounds(true), y.bounds(true));
                let same = a.0 == a.1 && a == b;
                let apart = a.1 < b.0 || b.1 < a.0 || c.1 < d.0 || d.1 < c.0;
                if op.name == Ieq { truth(same, apart) } else { truth(apart, same) }
            }
            Ult | Slt => truth(a.1 < b.0, a.0 >= b.1),
            Ule | Sle => truth(a.1 <= b.0, a.0 > b.1),
            Select => x.as_constant().map_or(y.union(z), |condition| if condition != 0 { y } else { z }),
            Zext => full.masked(x.bits).bounded(false, a),
            Sext => full.masked(op.from.signed(x.bits) as u64).bounded(true, a),
            Trunc | Lo => full.masked(x.bits).wrapped(false, a).wrapped(true, x.bounds(true)),
            Hi => full.masked(x.bits >> 32).bounded(false, (a.0 >> 32, a.1 >> 32)),
            Pack => full.masked(x.bits | y.bits << 32).bounded(false, (a.0 + (b.0 << 32), a.1 + (b.1 << 32))),
            _ => full,
        }
    }

    /// What remains of the operands of an integer comparison that came out so.
    pub fn assuming(name: OpName, truth: bool, x: Self, y: Self) -> (Self, Self) {
        use OpName::*;
        match (name, truth) {
            (Ieq, true) | (Ine, false) => (x.intersect(y), y.intersect(x)),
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
        [false, true].into_iter().fold(self, |range, signed| match (range.bounds(signed), other.bounds(signed)) {
            ((least, most), (a, b)) if a == b => {
                range.bounded(signed, (least + i128::from(least == a), most - i128::from(most == a)))
            }
            _ => range,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use strum::IntoEnumIterator;

    use super::*;
    use crate::ir::Denormals;

    /// A number near zero or a power of two, or any, with another that is often close to it.
    fn neighbours() -> impl Strategy<Value = (u64, u64)> {
        let edge = (0..65u32, -3..4i64).prop_map(|(bit, near)| 1u64.unbounded_shl(bit).wrapping_add_signed(near));
        let number = prop_oneof![edge.clone(), edge, any::<u64>(), 0..70u64];
        (number.clone(), prop_oneof![(-9..9i64).prop_map(|near| near as u64), number])
            .prop_map(|(value, distance)| (value, value.wrapping_add(distance)))
    }

    proptest! {
        #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn every_result_lies_in_its_range(operands in [neighbours(), neighbours(), neighbours()]) {
            let widths = |name: OpName| name.widths().iter().flat_map(move |&to| name.source_widths(to).map(move |from| Op::convert(name, to, from)));
            for op in OpName::iter().filter(|name| !name.is_float_arithmetic()).flat_map(widths) {
                let mut ranges = [Range::full(op.width); 3];
                let mut values = Vec::new();
                for (index, width) in op.operands().enumerate() {
                    let (value, other) = (operands[index].0 & width.mask(), operands[index].1 & width.mask());
                    ranges[index] = Range::constant(width, value).union(Range::constant(width, other));
                    values.push(value);
                }
                let Some(result) = op.evaluate(&values, Denormals::Keep) else { continue };
                prop_assert!(Range::of(op, ranges).contains(result), "{op} {values:x?} {ranges:x?}");
                if op.name.shape() == crate::ir::Shape::Compare {
                    let (x, y) = Range::assuming(op.name, result != 0, ranges[0], ranges[1]);
                    prop_assert!(x.contains(values[0]) && y.contains(values[1]), "{op} {values:x?} {ranges:x?}");
                }
            }
        }
    }
}
