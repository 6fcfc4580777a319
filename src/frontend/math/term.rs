//! Values that append their own operations to a function, so that a formula reads as one.

use std::cell::RefCell;
use std::ops::{self, Add, BitAnd, BitOr, BitXor, Mul, Neg, Sub};

use smallvec::SmallVec;

use crate::ir::{Builder, OpName, OpName::*, Permissions, Terminator, Unroll, Value, Width};

/// Numbers that differ with the width: a polynomial's coefficients from the lowest power up, or a constant's parts.
pub struct Table {
    pub single: &'static [f32],
    pub double: &'static [f64],
}

/// What the caller needs of a result.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// Only the precision of Vulkan and of OpenCL's relaxed math.
    pub relaxed: bool,
    /// The arguments come from 16-bit floats, and the result goes to one.
    pub short: bool,
    /// 32-bit denormals count, which the hardware's approximations flush.
    pub denormals: bool,
    pub nans: bool,
    pub infinities: bool,
}

/// A builder whose lifetimes are hidden.
pub trait Sink {
    fn lend(&self, to: &mut dyn FnMut(&mut Builder));
}

impl Sink for RefCell<&mut Builder<'_, '_>> {
    fn lend(&self, to: &mut dyn FnMut(&mut Builder)) {
        to(&mut self.borrow_mut());
    }
}

/// `+`, `-` and `*` are those of floats. Operations on integers go by name, through [`Term::with`].
#[derive(Clone, Copy)]
pub struct Term<'s> {
    pub value: Value,
    pub width: Width,
    pub needs: Needs,
    sink: &'s dyn Sink,
}

/// A term, or a constant that takes the width of the term beside it.
pub trait Operand<'s>: Copy {
    fn beside(self, other: Term<'s>) -> Term<'s>;
}

impl<'s> Operand<'s> for Term<'s> {
    fn beside(self, _: Term<'s>) -> Term<'s> {
        self
    }
}

impl<'s> Operand<'s> for f64 {
    fn beside(self, other: Term<'s>) -> Term<'s> {
        other.make(|b| b.float(other.width, self))
    }
}

impl<'s> Operand<'s> for u64 {
    fn beside(self, other: Term<'s>) -> Term<'s> {
        other.make(|b| b.constant(other.width, self))
    }
}

impl<'s> Operand<'s> for i32 {
    fn beside(self, other: Term<'s>) -> Term<'s> {
        (self as u64).beside(other)
    }
}

macro_rules! unary {
    ($($method:ident $name:ident),*) => { $(pub fn $method(self) -> Self { self.apply($name, &[]) })* };
}

macro_rules! binary {
    ($($method:ident $name:ident),*) => {
        $(pub fn $method(self, other: impl Operand<'s>) -> Self { self.with($name, other) })*
    };
}

impl<'s> Term<'s> {
    pub fn new(sink: &'s dyn Sink, value: Value, needs: Needs) -> Self {
        Self { value, width: Width::B1, needs, sink }.make(|_| value)
    }

    fn build<T>(self, work: impl FnOnce(&mut Builder) -> T) -> T {
        let mut work = Some(work);
        let mut result = None;
        self.sink.lend(&mut |builder| result = work.take().map(|work| work(builder)));
        result.expect("a sink lends its builder once")
    }

    fn make(self, work: impl FnOnce(&mut Builder) -> Value) -> Self {
        self.build(|b| {
            let value = work(b);
            Self { value, width: b.width(value), ..self }
        })
    }

    fn apply(self, name: OpName, others: &[Self]) -> Self {
        let operands: SmallVec<[Value; 3]> = [self].iter().chain(others).map(|term| term.value).collect();
        self.make(|b| b.op(name, &operands))
    }

    pub fn with(self, name: OpName, other: impl Operand<'s>) -> Self {
        self.apply(name, &[other.beside(self)])
    }

    /// A constant of this width.
    pub fn like(self, constant: impl Operand<'s>) -> Self {
        constant.beside(self)
    }

    /// A 32-bit constant.
    pub fn word(self, constant: impl Operand<'s>) -> Self {
        self.constant(Width::B32, constant)
    }

    pub fn constant(self, width: Width, constant: impl Operand<'s>) -> Self {
        constant.beside(Self { width, ..self })
    }

    pub fn convert(self, name: OpName, to: Width) -> Self {
        self.make(|b| b.convert(name, to, self.value))
    }

    /// A float at another width, or at the same one.
    pub fn to_float(self, to: Width) -> Self {
        if to == self.width { self } else { self.convert(Fconvert, to) }
    }

    /// An unsigned integer at another width, or at the same one.
    pub fn resize(self, to: Width) -> Self {
        self.extend(to, false)
    }

    pub fn extend(self, to: Width, signed: bool) -> Self {
        self.make(|b| b.resize(self.value, to, signed))
    }

    /// Towards zero, to a 32-bit integer.
    pub fn to_int(self) -> Self {
        self.convert(Ftos, Width::B32)
    }

    pub fn is_double(self) -> bool {
        self.width == Width::B64
    }

    /// 2 to this power times the distance from 1 to the next float.
    pub fn epsilon(self, power: i32) -> f64 {
        2f64.powi(power + 1 - self.width.precision() as i32)
    }

    unary!(abs Fabs, floor Ffloor, trunc Ftrunc, rint Frint, fract Ffract, mantissa FrexpMant, exponent FrexpExp);
    unary!(ceil Fceil, int_abs Iabs, leading_zeros Clz);
    unary!(hw_rcp HwRcp, hw_rsq HwRsq, hw_sqrt HwSqrt, hw_exp2 HwExp2, hw_log2 HwLog2, hw_sin HwSin, hw_cos HwCos);
    binary!(min Fmin, max Fmax, lt Flt, le Fle, equals Feq, ordered Ford);

    pub fn gt(self, other: impl Operand<'s>) -> Self {
        self.like(other).lt(self)
    }

    pub fn ge(self, other: impl Operand<'s>) -> Self {
        self.like(other).le(self)
    }

    pub fn fma(self, factor: impl Operand<'s>, addend: impl Operand<'s>) -> Self {
        self.apply(Fma, &[self.like(factor), self.like(addend)])
    }

    /// A NaN gives `low`.
    pub fn clamp(self, low: impl Operand<'s>, high: impl Operand<'s>) -> Self {
        self.max(low).min(high)
    }

    pub fn ldexp(self, exponent: impl Operand<'s>) -> Self {
        self.apply(Ldexp, &[self.word(exponent)])
    }

    /// The low word of the pair `high`, `self`, shifted right.
    pub fn shift_in(self, high: Self, count: Self) -> Self {
        high.apply(Fshr, &[self, count])
    }

    pub fn int_neg(self) -> Self {
        self.like(0).with(Isub, self)
    }

    pub fn is_odd(self) -> Self {
        (self & 1).with(Ine, 0)
    }

    pub fn sign_bit(self) -> Self {
        self.with(Slt, 0)
    }

    pub fn is_finite(self) -> Self {
        self.abs().lt(f64::INFINITY)
    }

    pub fn is_infinite(self) -> Self {
        self.abs().equals(f64::INFINITY)
    }

    pub fn copysign(self, sign: Self) -> Self {
        self & !self.width.sign_bit() | sign & self.width.sign_bit()
    }

    /// Negated where `sign` has its sign bit set.
    pub fn times_sign(self, sign: Self) -> Self {
        self ^ sign & self.width.sign_bit()
    }

    /// Negated where the 32-bit `count` is odd. A sum, as the hardware shifts and adds in one instruction.
    pub fn flipped_by(self, count: Self) -> Self {
        let add = |word: Self| count.with(Shl, 31).with(Iadd, word);
        if self.is_double() { self.apply(Lo, &[]).with(Pack, add(self.apply(Hi, &[]))) } else { add(self) }
    }

    /// This value, but `other` where the condition holds.
    pub fn unless(self, condition: Self, other: impl Operand<'s>) -> Self {
        condition.apply(Select, &[self.like(other), self])
    }

    /// This value where the condition holds, and `other` elsewhere.
    pub fn when(self, condition: Self, other: impl Operand<'s>) -> Self {
        condition.apply(Select, &[self, self.like(other)])
    }

    /// This value, but a NaN where `first` or `second` is one.
    pub fn passing_nans(self, first: Self, second: Self) -> Self {
        if self.needs.nans { self.when(first.ordered(second), f64::NAN) } else { self }
    }

    /// The table's numbers for this width.
    pub fn read(self, table: &Table) -> SmallVec<[f64; 24]> {
        if self.is_double() { table.double.into() } else { table.single.iter().copied().map(f64::from).collect() }
    }

    /// By Horner's rule.
    pub fn polynomial(self, table: &Table) -> Self {
        let mut coefficients = self.read(table).into_iter().rev();
        let highest = self.like(coefficients.next().expect("the table has this width"));
        coefficients.fold(highest, |sum, coefficient| sum.fma(self, coefficient))
    }

    /// `x + x^3 P(x^2)`. The cube of -0 is made +0, so the sign of a zero stays if `P(0)` is negative.
    pub fn odd_series(self, table: &Table) -> Self {
        let square = self * self;
        let cube = if self.read(table)[0] < 0.0 { square.fma(self, 0.0) } else { square * self };
        cube.fma(square.polynomial(table), self)
    }

    /// A Newton-Raphson step: within 1 ULP, where the value and the result are normal numbers.
    pub fn reciprocal(self) -> Self {
        let rough = self.hw_rcp();
        if !self.is_double() {
            return rough;
        }
        let error = (-self).fma(rough, 1.0);
        rough.fma(error.fma(error, error), rough)
    }

    /// Little more than half a ULP off, where the divisor and its reciprocal are normal numbers.
    pub fn over(self, divisor: Self) -> Self {
        let reciprocal = divisor.reciprocal();
        let quotient = self * reciprocal;
        (-quotient).fma(divisor, self).fma(reciprocal, quotient)
    }

    /// Within 1 ULP, of a value that is not denormal.
    pub fn sqrt(self) -> Self {
        self.apply(if self.is_double() { Fsqrt } else { HwSqrt }, &[])
    }

    /// Gives the operations that `work` appends these permissions.
    pub fn permitting<T>(self, permissions: Permissions, work: impl FnOnce() -> T) -> T {
        let outer = self.build(|b| std::mem::replace(&mut b.permissions, permissions));
        let result = work();
        self.build(|b| b.permissions = outer);
        result
    }

    /// `common`, but where this condition holds, what `rare` computes behind a branch.
    pub fn rarely<const N: usize>(self, common: [Self; N], rare: impl FnOnce() -> [Self; N]) -> [Self; N] {
        let (join, results) = self.build(|b| {
            let (side, _) = b.new_block(&[]);
            let (join, results) = b.new_block(&common.map(|term| term.width));
            b.terminate(Terminator::Branch(self.value, [b.edge(side, &[]), b.edge(join, &values(common))]));
            b.block = side;
            (join, results)
        });
        let rare = values(rare());
        self.build(|b| {
            b.jump(join, &rare);
            b.block = join;
        });
        std::array::from_fn(|index| Self { value: results[index], ..common[index] })
    }
}

fn values<const N: usize>(terms: [Term; N]) -> [Value; N] {
    terms.map(|term| term.value)
}

/// A loop that runs at least once. `step` gives the next state, and whether to go on.
pub fn repeat<'s, const N: usize>(
    start: [Term<'s>; N],
    step: impl FnOnce([Term<'s>; N]) -> ([Term<'s>; N], Term<'s>),
) -> [Term<'s>; N] {
    let (header, state) = start[0].build(|b| {
        let (header, state) = b.new_block(&start.map(|term| term.width));
        b.function.blocks[header].unroll = Unroll::Never;
        b.jump(header, &values(start));
        b.block = header;
        (header, state)
    });
    let (next, again) = step(std::array::from_fn(|index| Term { value: state[index], ..start[index] }));
    again.build(|b| {
        let (exit, _) = b.new_block(&[]);
        b.terminate(Terminator::Branch(again.value, [b.edge(header, &values(next)), b.edge(exit, &[])]));
        b.block = exit;
    });
    next
}

macro_rules! operators {
    ($($trait:ident $method:ident $name:ident),*) => {$(
        impl<'s, T: Operand<'s>> $trait<T> for Term<'s> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.with($name, other)
            }
        }
    )*};
}

operators!(Add add Fadd, Sub sub Fsub, Mul mul Fmul, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

impl<'s> Sub<Term<'s>> for f64 {
    type Output = Term<'s>;

    fn sub(self, other: Term<'s>) -> Term<'s> {
        other.like(self) - other
    }
}

impl Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.apply(Fneg, &[])
    }
}

impl ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.apply(Not, &[])
    }
}
