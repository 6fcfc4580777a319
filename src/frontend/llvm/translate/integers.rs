//! Type legalisation of integers. One of a width that the IR lacks is promoted, with junk above its bits.

use super::*;

#[derive(Clone)]
pub struct Integer {
    pub bits: u32,
    /// See [`limbs`].
    pub limbs: Parts,
}

impl Integer {
    pub fn of(width: Width, value: Value) -> Self {
        Self { bits: width.bits(), limbs: smallvec![value] }
    }

    /// One of the same width, in one value.
    fn with(&self, value: Value) -> Self {
        Self { bits: self.bits, limbs: smallvec![value] }
    }

    /// Its width, if the IR has arithmetic at that.
    pub fn native(&self) -> Option<Width> {
        Width::from_bits(self.bits).filter(|&width| width != Width::B1)
    }
}

fn is_signed(name: OpName) -> bool {
    matches!(name, Sdiv | Srem | Ashr | Slt | Sle | Smin | Smax | SaddSat | SsubSat)
}

/// The inverse of an odd number modulo 2^64, by Newton's method, which doubles the right bits in each step.
fn modular_inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse))))
}

impl<'a> Translator<'_, '_, 'a> {
    /// From its words, the lowest first.
    pub(super) fn literal(&mut self, bits: u32, words: &[u32]) -> Integer {
        let word = |index: usize| u64::from(words.get(index).copied().unwrap_or(0));
        let each = limbs(bits).enumerate().map(|(at, (width, _))| self.constant(width, word(at + 1) << 32 | word(at)));
        Integer { bits, limbs: each.collect() }
    }

    pub(super) fn small(&mut self, bits: u32, number: i64) -> Integer {
        let each =
            limbs(bits).zip(0..).map(|((width, _), at)| self.constant(width, (number >> (32 * at).min(63)) as u64));
        Integer { bits, limbs: each.collect() }
    }

    /// The same number with no junk, as an integer that fills its limbs. A boolean stays as it is.
    pub(super) fn extended(&mut self, x: &Integer, signed: bool) -> Integer {
        let mut all = x.limbs.clone();
        let (Some(top), Some((width, used))) = (all.last_mut(), limbs(x.bits).last()) else { return x.clone() };
        let spare = width.bits() - used;
        *top = match (self.known[*top], signed) {
            _ if spare == 0 || !signed && self.without_junk.get(top) == Some(&x.bits) => *top,
            (Some(bits), true) => self.constant(width, (width.signed(bits << spare) >> spare) as u64),
            (Some(bits), false) => self.constant(width, bits & width.mask() >> spare),
            (None, true) => self.emit((Ashr, (Shl, *top, spare), spare)),
            (None, false) => self.emit((And, *top, width.mask() >> spare)),
        };
        Integer { bits: x.bits + spare, limbs: all }
    }

    pub(super) fn resize_integer(&mut self, x: &Integer, bits: u32, signed: bool) -> Integer {
        let x = if bits > x.bits { self.extended(x, signed) } else { x.clone() };
        let width = limbs(bits).next().map_or(Width::B32, |limb| limb.0);
        let mut words: Parts = match *x.limbs {
            [value] if bits <= 64 => smallvec![self.resize(value, width, signed)],
            [value] if self.b.width(value) == Width::B64 => self.split(value, Width::B32),
            [value] => smallvec![self.resize(value, Width::B32, signed)],
            [low, high, ..] if width == Width::B64 => smallvec![self.emit((Pack, low, high))],
            [low, ..] if bits <= 32 => smallvec![self.resize(low, width, false)],
            _ => x.limbs,
        };
        let count = limbs(bits).count();
        if let Some(&top) = words.last().filter(|_| count > words.len()) {
            let fill = if signed { self.emit((Ashr, top, 31)) } else { self.word(0) };
            words.resize(count, fill);
        }
        words.truncate(count);
        Integer { bits, limbs: words }
    }

    /// An integer as one value of `width`.
    pub(super) fn index(&mut self, x: Typed, width: Width, signed: bool) -> Result<Value> {
        let x = x.integer()?;
        Ok(self.resize_integer(&x, width.bits(), signed).limbs[0])
    }

    pub(super) fn no_wrap(&self) -> Permissions {
        let mut promises = Permissions::empty();
        promises.set(Permissions::NSW, self.flags.intersects(Flags::NSW | Flags::DISJOINT | Flags::NNEG));
        promises.set(Permissions::NUW, self.flags.intersects(Flags::NUW | Flags::DISJOINT));
        promises
    }

    pub(super) fn integer_instruction(&mut self, name: OpName, x: Typed, y: Typed) -> Result<Parts> {
        let [x, y] = [x.integer()?, y.integer()?];
        let Some(width) = x.native() else { return Ok(self.binary(name, &x, &y)?.limbs) };
        let [x, y] = [x, y].map(|it| it.limbs[0]);
        let promises = self.no_wrap();
        Ok(smallvec![match (name, self.known[y]) {
            (Xor, Some(bits)) if bits == width.mask() => self.emit((Not, x)),
            // With no remainder, an odd divisor is a factor that can be undone.
            (Udiv | Sdiv, Some(divisor @ 1..)) if self.flags.contains(Flags::EXACT) => {
                let divisor = if name == Sdiv { width.signed(divisor) as u64 } else { divisor };
                let shift = if name == Sdiv { Ashr } else { Lshr };
                let zeros = divisor.trailing_zeros();
                let odd = if name == Sdiv { (divisor as i64 >> zeros) as u64 } else { divisor >> zeros };
                self.emit((Imul, (shift, x, zeros), modular_inverse(odd)))
            }
            _ => self.op_permitting(name, promises, &[x, y]),
        }])
    }

    /// One of the IR's operations of two integers. A count of a shift must be below the width.
    pub(super) fn binary(&mut self, name: OpName, x: &Integer, y: &Integer) -> Result<Integer> {
        let bits = x.bits;
        let signed = is_signed(name);
        fits(y.bits == bits)?;
        let limbs = match name {
            _ if x.native().is_some() => smallvec![self.emit((name, x.limbs[0], y.limbs[0]))],
            Xor if bits == 1 && self.known[y.limbs[0]] == Some(1) => smallvec![self.op(Not, &x.limbs)],
            And | Or | Xor => x.limbs.iter().zip(&y.limbs).map(|(&x, &y)| self.emit((name, x, y))).collect(),
            Umin | Umax | Smin | Smax => {
                let is_less = self.compare_integers(if signed { Slt } else { Ult }, x, y);
                let (first, second) = if matches!(name, Umin | Smin) { (x, y) } else { (y, x) };
                self.select_parts(is_less, &first.limbs, &second.limbs)
            }
            UaddSat | SaddSat | UsubSat | SsubSat => {
                let plain = if matches!(name, UaddSat | SaddSat) { Iadd } else { Isub };
                let (result, overflows) = self.overflowing(plain, signed, x, y)?;
                let bound = if name == UsubSat { self.small(bits, 0) } else { self.bound_beyond(x, signed)? };
                self.select_parts(overflows, &bound.limbs, &result.limbs)
            }
            _ if bits == 1 => {
                let [x, y] = [x, y].map(|operand| self.resize_integer(operand, 32, signed));
                let result = self.binary(name, &x, &y)?;
                self.resize_integer(&result, 1, false).limbs
            }
            _ => {
                // Junk above the operands of a sum or a product stays above its result.
                let is_modular = matches!(name, Iadd | Isub | Imul);
                let x = if is_modular || name == Shl { x.clone() } else { self.extended(x, signed) };
                let y = if is_modular { y.clone() } else { self.extended(y, signed && name != Ashr) };
                if bits <= 64 {
                    smallvec![self.emit((name, x.limbs[0], y.limbs[0]))]
                } else {
                    self.on_words(name, &x.limbs, &y.limbs)?
                }
            }
        };
        Ok(Integer { bits, limbs })
    }

    pub(super) fn binary_with(&mut self, name: OpName, x: &Integer, number: i64) -> Result<Integer> {
        let y = self.small(x.bits, number);
        self.binary(name, x, &y)
    }

    pub(super) fn compare_integers(&mut self, name: OpName, x: &Integer, y: &Integer) -> Value {
        let signed = is_signed(name);
        let widens = x.bits == 1 && !matches!(name, Ieq | Ine);
        let [x, y] =
            [x, y].map(|it| if widens { self.resize_integer(it, 32, signed) } else { self.extended(it, signed) });
        if let ([x], [y]) = (&x.limbs[..], &y.limbs[..]) {
            self.emit((name, *x, *y))
        } else {
            self.compare_words(name, &x.limbs, &y.limbs)
        }
    }

    pub(super) fn is_negative(&mut self, x: &Integer) -> Value {
        let top = *self.extended(x, true).limbs.last().expect("an integer has a limb");
        if x.bits == 1 { top } else { self.emit((Slt, top, 0)) }
    }

    pub(super) fn negated_if(&mut self, condition: Value, x: &Integer) -> Result<Integer> {
        let zero = self.small(x.bits, 0);
        let negated = self.binary(Isub, &zero, x)?;
        Ok(Integer { bits: x.bits, limbs: self.select_parts(condition, &negated.limbs, &x.limbs) })
    }

    pub(super) fn magnitude(&mut self, x: &Integer) -> Result<Integer> {
        if x.native().is_some() {
            return Ok(x.with(self.op(Iabs, &x.limbs)));
        }
        let is_negative = self.is_negative(x);
        self.negated_if(is_negative, x)
    }

    /// The greatest number, or the least where `x` is signed and negative.
    pub(super) fn bound_beyond(&mut self, x: &Integer, signed: bool) -> Result<Integer> {
        let ones = self.small(x.bits, -1);
        if !signed {
            return Ok(ones);
        }
        let most = self.binary_with(Lshr, &ones, 1)?;
        let signs = self.binary_with(Ashr, x, (x.bits - 1).into())?;
        self.binary(Xor, &most, &signs)
    }

    /// A sum, a difference or a product, and whether it wraps.
    pub fn overflowing(&mut self, name: OpName, signed: bool, x: &Integer, y: &Integer) -> Result<(Integer, Value)> {
        let result = self.binary(name, x, y)?;
        let overflows = match (name, signed) {
            (Iadd, false) => self.compare_integers(Ult, &result, x),
            (Isub, false) => self.compare_integers(Ult, x, y),
            (Iadd | Isub, true) => {
                let [less, more] = if name == Iadd { [&result, x] } else { [x, &result] };
                let fell = self.compare_integers(Slt, less, more);
                let should_fall = self.is_negative(y);
                self.emit((Xor, fell, should_fall))
            }
            _ if x.native().is_some() => {
                let high = self.binary(if signed { Smulhi } else { Umulhi }, x, y)?;
                let fitting =
                    if signed { self.binary_with(Ashr, &result, (x.bits - 1).into())? } else { self.small(x.bits, 0) };
                self.compare_integers(Ine, &high, &fitting)
            }
            _ => {
                let [x, y, cut] = [x, y, &result].map(|it| self.resize_integer(it, 2 * it.bits, signed));
                let whole = self.binary(Imul, &x, &y)?;
                self.compare_integers(Ine, &whole, &cut)
            }
        };
        Ok((result, overflows))
    }

    /// `popcount`, `clz`, `ctz` or `brev`.
    pub(super) fn on_bits(&mut self, name: OpName, x: &Integer) -> Result<Integer> {
        if x.native().is_some() {
            return Ok(x.with(self.op(name, &x.limbs)));
        }
        let whole = self.resize_integer(x, x.bits.next_multiple_of(32), false);
        let spare = i64::from(whole.bits - x.bits);
        let result = match *whole.limbs {
            [value] => whole.with(self.emit((name, value))),
            _ if name == Brev => {
                Integer { bits: whole.bits, limbs: whole.limbs.iter().rev().map(|&it| self.emit((Brev, it))).collect() }
            }
            _ => Integer::of(Width::B32, self.count_in_words(name, &whole.limbs)),
        };
        let result = match name {
            Brev => self.binary_with(Lshr, &result, spare)?,
            Clz => self.binary_with(Isub, &result, spare)?,
            _ => self.binary_with(Umin, &result, x.bits.into())?,
        };
        Ok(self.resize_integer(&result, x.bits, false))
    }

    /// The high half of `high` and `low` shifted left, or their low half shifted right, modulo the width.
    pub(super) fn funnel(&mut self, high: &Integer, low: &Integer, count: &Integer, left: bool) -> Result<Integer> {
        let bits = high.bits;
        if high.native().is_some() {
            return Ok(high.with(self.funnel_values(high.limbs[0], low.limbs[0], count.limbs[0], left)));
        }
        let [high, low, count] = [high, low, count].map(|it| self.resize_integer(it, 2 * bits, false));
        let count = if bits.is_power_of_two() {
            self.binary_with(And, &count, (bits - 1).into())?
        } else {
            self.binary_with(Urem, &count, bits.into())?
        };
        let raised = self.binary_with(Shl, &high, bits.into())?;
        let pair = self.binary(Or, &raised, &low)?;
        let mut moved = self.binary(if left { Shl } else { Lshr }, &pair, &count)?;
        if left {
            moved = self.binary_with(Lshr, &moved, bits.into())?;
        }
        Ok(self.resize_integer(&moved, bits, false))
    }

    /// The same at a width that the IR has.
    pub(super) fn funnel_values(&mut self, high: Value, low: Value, count: Value, left: bool) -> Value {
        let bits = u64::from(self.b.width(high).bits());
        match (left, self.known[count].map(|count| count % bits)) {
            (_, Some(0)) => [low, high][usize::from(left)],
            (false, _) => self.emit((Fshr, high, low, count)),
            (true, Some(count)) => self.emit((Fshr, high, low, bits - count)),
            (true, None) if high == low => self.emit((Fshr, high, low, (Isub, 0, count))),
            // One step first, as a shift by the whole width is none.
            (true, None) => self.emit((Fshr, (Lshr, high, 1), (Fshr, high, low, 1), (Not, count))),
        }
    }
}
