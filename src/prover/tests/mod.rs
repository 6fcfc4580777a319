mod analyses;
mod encodings;
mod meanings;
mod proofs;
mod trials;
mod unproved;

use strum::IntoEnumIterator;

use crate::ir::{Op, OpName};

fn at_every_width(name: OpName) -> impl Iterator<Item = Op> {
    name.widths().iter().flat_map(move |&to| name.source_widths(to).map(move |from| Op::convert(name, to, from)))
}

fn every_op() -> impl Iterator<Item = Op> {
    OpName::iter().flat_map(at_every_width)
}

/// Fills the places that an operation does not have with its last operand.
fn padded<T: Copy>(operands: &[T]) -> [T; 3] {
    std::array::from_fn(|index| operands[index.min(operands.len() - 1)])
}
