//! A multiply-add of matrices that the lanes of a wave hold between them. It is one instruction of the hardware's.

use std::fmt;
use std::str::FromStr;

use crate::isa::{PRODUCTS, Product, Role};
use crate::{Error, Result};

/// Its operands are the words of A, of B and of a sum, as the instruction takes them, and its results those of the new
/// sum. Bits that belong to no element are ignored in an operand, and unspecified in a result. Every lane must be active.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixOp {
    /// An index into [`PRODUCTS`].
    product: u8,
    /// Whether the integers of A, and those of B, have no sign.
    pub unsigned: [bool; 2],
}

impl MatrixOp {
    pub fn all() -> impl Iterator<Item = Self> {
        const SIGNS: [[bool; 2]; 4] = [[false, false], [false, true], [true, false], [true, true]];
        PRODUCTS.iter().zip(0..).flat_map(|(row, product)| {
            let signs = &SIGNS[..if row.chooses_signs() { SIGNS.len() } else { 1 }];
            signs.iter().map(move |&unsigned| Self { product, unsigned })
        })
    }

    pub fn product(self) -> &'static Product {
        &PRODUCTS[usize::from(self.product)]
    }

    pub fn operands(self) -> usize {
        Role::ALL.into_iter().map(|role| self.product().fragment(role).dwords()).sum()
    }

    pub fn results(self) -> usize {
        self.product().fragment(Role::Sum).dwords()
    }

    /// The operands of A, of B and of the sum.
    pub fn split<T>(self, operands: &[T]) -> [&[T]; 3] {
        let (factors, sum) = operands.split_at(operands.len() - self.results());
        let (a, b) = factors.split_at(factors.len() / 2);
        [a, b, sum]
    }
}

/// `matrix.UNIT.LANES.MxNxK.A.B.SUM`: `matrix.rdna3.32.16x16x16.i8.u8.i32`.
impl fmt::Display for MatrixOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Product { unit, lanes, side, depth, factor, sum, .. } = self.product();
        let [a, b] =
            self.unsigned.map(|unsigned| if unsigned { format!("u{}", factor.width) } else { factor.to_string() });
        write!(f, "matrix.{}.{lanes}.{side}x{side}x{depth}.{a}.{b}.{sum}", <&str>::from(unit))
    }
}

impl FromStr for MatrixOp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::all().find(|op| op.to_string() == text).ok_or_else(|| {
            let shared = |name: &String| name.split('.').zip(text.split('.')).take_while(|(a, b)| a == b).count();
            let mut names: Vec<String> = Self::all().map(|op| op.to_string()).collect();
            let most = names.iter().map(shared).max();
            names.retain(|name| Some(shared(name)) == most);
            Error::new(format!("there is no `{text}`: the nearest are {}", names.join(", ")))
        })
    }
}
