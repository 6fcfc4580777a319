//! Expressions as nested tuples, so that an expansion reads like a rule: `(Iadd, (And, x, 1), y)`.
//!
//! A constant takes the width of the value beside it, and is otherwise a word. `(Width, x)` zero-extends or truncates.

use super::*;

/// An expression once its operations have been appended.
#[derive(Clone, Copy)]
pub enum Lowered {
    Value(Value),
    Bits(u64),
    Float(f64),
}

pub trait Expression {
    fn lower(self, lowering: &mut Lowering) -> Lowered;
}

/// Implements [`Expression`] for each type, from a pattern of its values and what to do with one.
macro_rules! expressions {
    ($t:ident; $($(for<$($part:ident),*>)? [$ty:ty] $pattern:pat => $operand:expr;)*) => {$(
        impl<$($($part: Expression),*)?> Expression for $ty {
            fn lower(self, #[allow(unused)] $t: &mut Lowering) -> Lowered {
                let $pattern = self;
                $operand
            }
        }
    )*};
}

expressions! {
    t;
    [Value] value => Lowered::Value(value);
    [Input] input => Lowered::Value(t.b.input(input));
    [i32] number => Lowered::Bits(number as u64);
    [u32] bits => Lowered::Bits(bits.into());
    [u64] bits => Lowered::Bits(bits);
    [f64] number => Lowered::Float(number);
    for<X> [(Width, X)] (width, x) => Lowered::Value(x.lower(t).at(width, t));
    for<X> [(OpName, X)] (name, x) => operation(name, [x.lower(t)], t);
    for<X, Y> [(OpName, X, Y)] (name, x, y) => operation(name, [x.lower(t), y.lower(t)], t);
    for<X, Y, Z> [(OpName, X, Y, Z)] (name, x, y, z) => operation(name, [x.lower(t), y.lower(t), z.lower(t)], t);
}

impl Lowered {
    fn value(self) -> Option<Value> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }

    fn at(self, width: Width, t: &mut Lowering) -> Value {
        match self {
            Self::Value(value) => t.resize(value, width, false),
            Self::Bits(bits) => t.constant(width, bits),
            Self::Float(number) => t.constant(width, width.float(number)),
        }
    }
}

fn operation<const N: usize>(name: OpName, operands: [Lowered; N], t: &mut Lowering) -> Lowered {
    let model = operands[usize::from(name == Select)..].iter().find_map(|operand| operand.value());
    let width = model.map_or(Width::B32, |value| t.b.width(value));
    let values = operands.map(|operand| operand.value().unwrap_or_else(|| operand.at(width, t)));
    Lowered::Value(t.op(name, &values))
}

impl Lowering<'_, '_> {
    /// Appends the operations of an expression, from the left and from the inside out.
    pub fn emit(&mut self, expression: impl Expression) -> Value {
        let operand = expression.lower(self);
        operand.value().unwrap_or_else(|| operand.at(Width::B32, self))
    }
}
