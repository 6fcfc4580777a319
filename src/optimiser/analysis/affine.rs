//! Affine expressions: reads an address as a constant plus multiples of other values.

use smallvec::{SmallVec, smallvec};

use super::Ranges;
use crate::ir::{OpName, Permissions, Value};
use crate::optimiser::body::Body;

/// How many operations of one address are looked at.
const MOST_STEPS: u32 = 48;

/// How a value is brought to the width of the sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Extension {
    None,
    Zero,
    Sign,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term {
    pub value: Value,
    pub extension: Extension,
    pub factor: i64,
}

pub type Terms = SmallVec<[Term; 4]>;

/// The terms are sorted, with no value twice.
#[derive(Clone, Debug, Default)]
pub struct Affine {
    pub terms: Terms,
    pub constant: i64,
}

impl Affine {
    fn scaled(mut self, factor: i64) -> Self {
        self.terms.iter_mut().for_each(|term| term.factor = term.factor.wrapping_mul(factor));
        self.constant = self.constant.wrapping_mul(factor);
        self
    }

    fn plus(mut self, other: Self) -> Self {
        for term in other.terms {
            match self.terms.binary_search_by_key(&(term.value, term.extension), |term| (term.value, term.extension)) {
                Ok(index) => self.terms[index].factor = self.terms[index].factor.wrapping_add(term.factor),
                Err(index) => self.terms.insert(index, term),
            }
        }
        self.constant = self.constant.wrapping_add(other.constant);
        self
    }
}

/// `keep_whole(parts, is_extended)` says whether a sum of two variables stays one term.
pub fn expand(body: &Body, ranges: &Ranges, value: Value, keep_whole: &dyn Fn(&Affine, bool) -> bool) -> Affine {
    let width = body.width(value);
    let mut sum = Expander { body, ranges, keep_whole, steps: MOST_STEPS }.expand(value, Extension::None);
    sum.constant = width.signed(sum.constant as u64);
    sum.terms.iter_mut().for_each(|term| term.factor = width.signed(term.factor as u64));
    sum.terms.retain(|term| term.factor != 0);
    sum
}

struct Expander<'e> {
    body: &'e Body<'e>,
    ranges: &'e Ranges,
    keep_whole: &'e dyn Fn(&Affine, bool) -> bool,
    steps: u32,
}

impl Expander<'_> {
    fn expand(&mut self, value: Value, extension: Extension) -> Affine {
        if let Some(bits) = self.body.as_constant(value) {
            let constant = if extension == Extension::Sign { self.body.width(value).signed(bits) } else { bits as i64 };
            return Affine { terms: Terms::new(), constant };
        }
        let is_non_negative = extension != Extension::None && self.ranges.of(self.body, value).is_non_negative();
        let opened = match is_non_negative {
            true => self.open(value, Extension::Sign).or_else(|| self.open(value, Extension::Zero)),
            false => self.open(value, extension),
        };
        let extension = if is_non_negative { Extension::Zero } else { extension };
        opened.unwrap_or_else(|| Affine { terms: smallvec![Term { value, extension, factor: 1 }], constant: 0 })
    }

    fn open(&mut self, value: Value, extension: Extension) -> Option<Affine> {
        use OpName::*;
        let body = self.body;
        let ranges = self.ranges;
        let (op, [x, y, _]) = body.as_op(value)?;
        self.steps = self.steps.checked_sub(1)?;
        let is_exact = || extension == Extension::None || ranges.is_exact(body, value, extension == Extension::Sign);
        let is_disjoint = || ranges.of(body, x).possible() & ranges.of(body, y).possible() == 0;
        let sign = match op.name {
            Zext => {
                let signed = op.permissions.contains(Permissions::NSW).then(|| self.open(x, Extension::Sign));
                return Some(signed.flatten().unwrap_or_else(|| self.expand(x, Extension::Zero)));
            }
            Sext if extension != Extension::Zero => return Some(self.expand(x, Extension::Sign)),
            Imul if body.as_constant(y).is_some() && is_exact() => {
                let factor = self.expand(y, extension).constant;
                return Some(self.expand(x, extension).scaled(factor));
            }
            Shl if is_exact() => {
                let count = body.as_constant(y).filter(|&count| count < op.width.bits().into())?;
                return Some(self.expand(x, extension).scaled(1 << count));
            }
            Iadd if is_exact() => 1,
            Isub if is_exact() => -1,
            Or if op.permissions.contains(Permissions::NUW) => 1,
            Iadd | Or | Xor if is_disjoint() => 1,
            _ => return None,
        };
        let sum = self.expand(x, extension).plus(self.expand(y, extension).scaled(sign));
        let has_constant = [x, y].iter().any(|&operand| body.as_constant(operand).is_some());
        (has_constant || !(self.keep_whole)(&sum, extension != Extension::None)).then_some(sum)
    }
}
