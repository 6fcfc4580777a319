//! Trigonometric argument reduction: Cody-Waite for small angles, and Payne-Hanek for large ones.

use std::f64::consts;

use super::coefficients::{PI, TURNS_PER_RADIAN};
use super::term::Term;
use crate::ir::{OpName::*, Width};

/// What is taken off an angle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Steps {
    /// `x = k pi + r`.
    Halves,
    /// `x = (k - 1/2) pi + r`, for an `x` that is not negative.
    ShiftedHalves,
    /// `x = k pi/2 + r`.
    Quarters,
}

impl Steps {
    /// A turn has 2 to this power of them.
    fn bits(self) -> i32 {
        if self == Steps::Quarters { 2 } else { 1 }
    }

    /// The length of one, as a share of pi.
    fn share(self) -> f64 {
        2f64.powi(1 - self.bits())
    }
}

/// Gives `r`, of hardly more than half a step, and a word whose low bits are those of `k`.
pub fn reduce(x: Term, steps: Steps) -> [Term; 2] {
    // A sum with this is rounded to a whole number, which lies in its low bits.
    let rounder = 1.5 / x.epsilon(0);
    let per_radian = consts::FRAC_1_PI / steps.share();
    let (rounded, count);
    if steps == Steps::ShiftedHalves {
        rounded = x.fma(per_radian, 0.5) + rounder;
        count = rounded - rounder - 0.5;
    } else {
        rounded = x.fma(per_radian, rounder);
        count = rounded - rounder;
    }
    // Cody-Waite: pi is a sum of floats, which are taken off one by one.
    let rest = x.read(&PI).into_iter().fold(x, |rest, part| count.fma(-part * steps.share(), rest));
    let common = [rest, rounded.resize(Width::B32)];
    if x.needs.short {
        return common;
    }
    x.abs().ge(2f64.powi(first_large_exponent(x))).rarely(common, || reduce_large(x, steps))
}

fn first_large_exponent(x: Term) -> i32 {
    if x.is_double() { 32 } else { 15 }
}

/// Payne-Hanek. For `x = m 2^e` with a whole `m`, only the fraction of `2^e / (2 pi)` matters.
fn reduce_large(x: Term, steps: Steps) -> [Term; 2] {
    let stored = x.width.precision() as i32 - 1;
    let mantissa = x & ((1u64 << stored) - 1) | 1u64 << stored;
    let digits: Vec<_> =
        (0..x.width.bits() as i32 / 32).map(|index| mantissa.with(Lshr, 32 * index).resize(Width::B32)).collect();
    let mut turns = low_product(&window(x), &digits);
    let mut top = turns.pop().expect("a window has words");
    if steps == Steps::ShiftedHalves {
        top = top.with(Iadd, 1 << 30);
    }
    let count = top.with(Iadd, 1 << (31 - steps.bits())).with(Lshr, 32 - steps.bits());
    let top = top.with(Isub, count.with(Shl, 32 - steps.bits())).convert(Stof, Width::B64);
    let lower = turns.iter().rev().take(2 * digits.len() - 1);
    let unit = 2f64.powi(1 - 32 * (lower.len() as i32 + 1));
    let sum = lower.fold(top, |sum, word| sum.fma(2f64.powi(32), word.convert(Utof, Width::B64)));
    let [high, low] = [0, 1].map(|part| PI.double[part] * unit);
    let rest = if x.is_double() { sum.fma(high, sum * low) } else { (sum * high).to_float(x.width) };
    // An infinity gives a NaN.
    let rest = x.fma(0.0, rest);
    match steps {
        Steps::ShiftedHalves => [rest, count],
        Steps::Halves => [rest.times_sign(x), count],
        Steps::Quarters => [rest.times_sign(x), count.unless(x.sign_bit(), count.int_neg())],
    }
}

/// The first words of the fraction of `2^e / (2 pi)`, the least first. A shifter of selections takes the place of a
/// table in memory.
fn window(x: Term) -> Vec<Term> {
    let (words, most_exponent) = if x.is_double() { (6, 1024) } else { (3, 128) };
    let last_bit = most_exponent - x.width.precision() as i32 + 32 * words as i32;
    let bit = |place: i32| (place > 0).then(|| TURNS_PER_RADIAN[(place - 1) as usize / 32] << ((place - 1) % 32) >> 31);
    let word =
        |index: i32| (0..32).map(|at| u64::from(bit(last_bit - 32 * index - at).unwrap_or(0)) << at).sum::<u64>();
    let shift = x.word(most_exponent).with(Isub, x.exponent());
    let mut stride = most_exponent as usize / 32;
    let mut row: Vec<_> = (0..words + stride).map(|index| x.word(word(index as i32))).collect();
    while stride > 1 {
        stride /= 2;
        let skip = (shift & (32 * stride as i32)).with(Ine, 0);
        row = (0..words + stride).map(|index| row[index].unless(skip, row[index + stride])).collect();
    }
    row.windows(2).map(|pair| pair[0].shift_in(pair[1], shift)).collect()
}

/// As many of the product's low words as `long` has.
fn low_product<'s>(long: &[Term<'s>], short: &[Term<'s>]) -> Vec<Term<'s>> {
    let wide = |word: Term<'s>| word.resize(Width::B64);
    let mut product: Vec<Option<Term>> = vec![None; long.len()];
    for (start, &digit) in short.iter().enumerate() {
        let mut carry = None;
        for (place, &word) in product[start..].iter_mut().zip(long) {
            let addends = [carry, place.map(wide)].into_iter().flatten();
            let sum = addends.fold(wide(word).with(Imul, wide(digit)), |sum, addend| sum.with(Iadd, addend));
            (*place, carry) = (Some(sum.resize(Width::B32)), Some(sum.with(Lshr, 32)));
        }
    }
    product.into_iter().flatten().collect()
}
