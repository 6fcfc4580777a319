//! Sums of products, and the ways to write one: as it is, multiplied out, or with common factors taken out.

use crate::base::collections::Map;
use crate::ir::Value;
use smallvec::{SmallVec, smallvec};
use std::cmp::Reverse;

/// The most terms of a sum that is multiplied out or factorised, and the most factors of a term.
pub const MOST_TERMS: usize = 32;
pub const MOST_FACTORS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Factor {
    Value(Value),
    Reciprocal(Value),
    /// An index into [`Sums`].
    Sum(usize),
    /// The bits of a float. In a term it is positive.
    Constant(u32),
}

pub type Factors = SmallVec<[Factor; 4]>;

/// With no factors it is 1. They are sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Term {
    pub is_negated: bool,
    pub factors: Factors,
}

pub type Sum = SmallVec<[Term; 2]>;

impl Term {
    pub fn of(factor: Factor) -> Self {
        Self { is_negated: false, factors: smallvec![factor] }
    }

    pub fn constant(number: f32) -> Self {
        let factors = (number.abs() != 1.0).then_some(Factor::Constant(number.abs().to_bits())).into_iter().collect();
        Self { is_negated: number.is_sign_negative(), factors }
    }

    /// Its last constant with its sign, and the other factors.
    fn split(&self) -> (f32, &[Factor]) {
        let (size, rest) = match self.factors.split_last() {
            Some((&Factor::Constant(bits), rest)) => (f32::from_bits(bits), rest),
            _ => (1.0, &self.factors[..]),
        };
        (if self.is_negated { -size } else { size }, rest)
    }

    fn scaled(number: f32, rest: &[Factor]) -> Self {
        let mut term = Self::constant(number);
        term.factors.insert_from_slice(0, rest);
        term.factors.sort_unstable();
        term
    }

    /// Two constants become one, unless that leaves the range of normal numbers.
    #[must_use]
    pub fn times(&self, other: &Self) -> Self {
        let [(x, own), (y, others)] = [self, other].map(Self::split);
        if (x * y).is_normal() {
            return Self::scaled(x * y, &own.iter().chain(others).copied().collect::<Factors>());
        }
        let mut factors: Factors = self.factors.iter().chain(&other.factors).copied().collect();
        factors.sort_unstable();
        Self { is_negated: self.is_negated != other.is_negated, factors }
    }
}

/// Adds up the terms that differ by a constant alone. None cancels, as it might be infinite or no number.
pub fn collect(terms: Sum) -> Sum {
    if terms.len() > MOST_TERMS {
        return terms;
    }
    let mut sum = Sum::new();
    for term in terms {
        let (x, rest) = term.split();
        match sum.iter_mut().find(|known| known.split().1 == rest && (known.split().0 + x).is_normal()) {
            Some(known) => *known = Term::scaled(known.split().0 + x, rest),
            None => sum.push(term),
        }
    }
    sum
}

/// The sums that are factors. Equal ones have one index.
#[derive(Default)]
pub struct Sums {
    pub all: Vec<Sum>,
    indices: Map<Sum, usize>,
}

impl Sums {
    /// A sum as one term.
    pub fn enclose(&mut self, mut sum: Sum) -> Term {
        if sum.len() == 1 { sum.remove(0) } else { Term::of(self.intern(sum)) }
    }

    pub fn intern(&mut self, sum: Sum) -> Factor {
        Factor::Sum(*self.indices.entry(sum).or_insert_with_key(|sum| {
            self.all.push(sum.clone());
            self.all.len() - 1
        }))
    }

    /// Visits each sum within one, as often as it occurs.
    pub fn walk(&self, sum: &[Term], visit: &mut impl FnMut(usize)) {
        for factor in sum.iter().flat_map(|term| &term.factors) {
            if let Factor::Sum(index) = *factor {
                visit(index);
                self.walk(&self.all[index], visit);
            }
        }
    }

    /// None if it would have too many terms.
    pub fn multiplied_out(&self, sum: &[Term]) -> Option<Sum> {
        let mut whole = Sum::new();
        for term in sum {
            let mut products: Sum = smallvec![Term { is_negated: term.is_negated, ..Term::default() }];
            for &factor in &term.factors {
                let inner = match factor {
                    Factor::Sum(index) => self.multiplied_out(&self.all[index])?,
                    _ => smallvec![Term::of(factor)],
                };
                if whole.len() + products.len() * inner.len() > MOST_TERMS {
                    return None;
                }
                products = products.iter().flat_map(|left| inner.iter().map(|right| left.times(right))).collect();
            }
            whole.extend(products);
        }
        whole.iter().all(|term| term.factors.len() <= MOST_FACTORS).then(|| collect(whole))
    }

    /// Horner's scheme. Of the factors that several terms have, it takes out first that with the least `rank`, and of
    /// those the commonest.
    pub fn factorised(&mut self, mut sum: Sum, rank: &impl Fn(Factor) -> u32) -> Sum {
        while sum.len() <= MOST_TERMS {
            let count = |factor: &Factor| sum.iter().filter(|term| term.factors.contains(factor)).count();
            let counted = sum.iter().flat_map(|term| &term.factors).map(|factor| (*factor, count(factor)));
            let best = counted.filter(|it| it.1 > 1).min_by_key(|&(factor, count)| (rank(factor), Reverse(count)));
            let Some((common, _)) = best else { break };
            let mut first = None;
            let (mut quotient, mut rest) = (Sum::new(), Sum::new());
            for mut term in sum {
                match term.factors.iter().position(|&factor| factor == common) {
                    Some(at) => {
                        first.get_or_insert(rest.len());
                        term.factors.remove(at);
                        quotient.push(term);
                    }
                    None => rest.push(term),
                }
            }
            let quotient = self.factorised(quotient, rank);
            rest.insert(first.unwrap_or(0), self.enclose(quotient).times(&Term::of(common)));
            sum = rest;
        }
        sum
    }

    /// Its count of instructions, where a product goes into a sum for nothing. An inner sum's cost is divided among the
    /// uses that `shares` counts.
    pub fn cost(&self, sum: &[Term], shares: &[u32]) -> f32 {
        let products = sum.iter().filter(|term| term.factors.len() > 1).count();
        let multiplications: usize = sum.iter().map(|term| term.factors.len().saturating_sub(1)).sum();
        let inner = sum.iter().flat_map(|term| &term.factors).map(|factor| match *factor {
            Factor::Sum(index) => {
                self.cost(&self.all[index], shares) / shares.get(index).map_or(1, |&it| it.max(1)) as f32
            }
            _ => 0.0,
        });
        (multiplications + sum.len() - 1 - products.min(sum.len() - 1)) as f32 + inner.sum::<f32>()
    }
}
