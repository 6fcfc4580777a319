//! Random pure expressions whose results are fully specified.

use strum::IntoEnumIterator;

use super::code::*;
use crate::ir::OpName::{self, *};
use crate::ir::Width::*;
use crate::ir::{Op, Shape};

/// These are chosen more often than the rest.
const COMMON: [OpName; 30] = [
    Iadd, Iadd, Isub, Imul, And, And, Or, Xor, Not, Shl, Lshr, Ashr, Select, Zext, Sext, Trunc, Ieq, Ine, Ult, Slt,
    Fadd, Fsub, Fmul, Fma, Fneg, Fabs, Fmin, Fmax, Flt, Fle,
];

/// Whether every target must give the interpreter's bits, but for which NaN.
pub fn is_exact(name: OpName) -> bool {
    !name.is_approximate()
        && name.instruction().is_none()
        && !matches!(name, DivScale | DivScaleFlag | DivFmas | DivFixup | TrigPreop | Fmed3 | Fclass)
        && !matches!(name, InterpP10 | InterpP2 | CubeFace | CubeMajor | CubeS | CubeT)
}

pub fn gives_float(name: OpName) -> bool {
    name.reads_float(0) && matches!(name.shape(), Shape::Same(_) | Shape::Scale)
        || matches!(name, Fconvert | FconvertRtz | Stof | Utof)
}

impl Code {
    pub fn expression(&self, ty: Type, depth: u32) -> Value {
        if ty.is_float && self.flushes {
            return self.small_float(ty);
        }
        let Some(depth) = depth.checked_sub(1).filter(|_| self.chance(0.9)) else { return self.pick(ty) };
        match (ty.is_float, if ty == BOOL { u32::MAX } else { self.below(20) }) {
            (true, 0) => Value { ty, ..self.expression(int(ty.width), depth) },
            (true, 1 | 2) => self.float_idiom(self.expression(ty, depth), self.operand(ty, depth)),
            (false, 0) => self.resize(self.bits(self.expression(float(self.one_of(&FLOATS)), depth)), ty.width),
            (false, 1) => self.without_wrapping(self.expression(ty, depth), self.operand(ty, depth)),
            (false, 2 | 3) => self.idiom(self.expression(ty, depth), self.operand(ty, depth)),
            _ => self.operation(self.op_that_gives(ty), ty, depth),
        }
    }

    fn operand(&self, ty: Type, depth: u32) -> Value {
        let is_constant = self.chance(0.4) && !(ty.is_float && self.flushes);
        if is_constant { self.constant(ty) } else { self.expression(ty, depth) }
    }

    fn op_that_gives(&self, ty: Type) -> Op {
        let names: Vec<_> = if self.chance(0.55) { COMMON.into() } else { OpName::iter().collect() };
        let any_width = || if self.chance(0.1) { B1 } else { self.one_of(&INTEGERS) };
        loop {
            let name = self.one_of(&names);
            let width = if self.chance(0.4) { ty.width } else { any_width() };
            let op = Op::convert(name, width, if name.shape() == Shape::Convert { any_width() } else { width });
            let fits = op.is_valid() && op.result() == ty.width && (name == Select || gives_float(name) == ty.is_float);
            // Their expansions are long.
            let is_slow = matches!(name, Udiv | Sdiv | Urem | Srem | Fdiv | Fsqrt);
            if fits && is_exact(name) && (!is_slow || self.chance(0.5)) {
                return op;
            }
        }
    }

    pub fn operation(&self, op: Op, result: Type, depth: u32) -> Value {
        let operand = |(at, width)| {
            let ty =
                Type { width, is_float: op.name.reads_float(at) || op.name == Select && at > 0 && result.is_float };
            if at == 0 { self.expression(ty, depth) } else { self.operand(ty, depth) }
        };
        let mut operands: Vec<_> = op.operands().enumerate().map(operand).collect();
        if self.chance(if operands[0].ty.is_float { 0.35 } else { 0.08 }) {
            operands[0] = self.at_an_edge(operands[0], &operands[1..]);
        }
        match operands[..] {
            [x, ref mut y, _] if op.name == Fshr && self.chance(0.5) => *y = x,
            [x, y, ..] if x.ty == y.ty && self.chance(0.3) => operands.swap(0, 1),
            _ => {}
        }
        self.apply(op, operands, false)
    }

    /// Emits an operation, after what keeps its result specified. With `no_nans`, floats' bits are read as they are.
    pub fn apply(&self, op: Op, mut operands: Vec<Value>, no_nans: bool) -> Value {
        let is_float = gives_float(op.name) || op.name == Select && operands.iter().any(|it| it.ty.is_float);
        for (at, operand) in operands.iter_mut().enumerate() {
            if op.name.reads_float(at) {
                operand.ty.is_float = true;
            } else if op.name != Select && !no_nans {
                *operand = self.bits(*operand);
            }
        }
        self.guarded(|| match (op.name, &mut operands[..]) {
            // By 7 in place of 0 or -1.
            (Udiv | Sdiv | Urem | Srem, [_, y]) => {
                *y = self.select(self.test("ult", y.ty.constant(1), self.op("iadd", *y, 1)), *y, 7);
            }
            // Only a conversion to a word saturates.
            (Ftos | Ftou, [x]) if op.width != B32 => {
                let most = (0.9 * op.width.sign_bit() as f64).min(if op.from == B16 { 6e4 } else { 1e30 });
                let least = if op.name == Ftos { -most } else { 0.0 };
                *x = self.op("fmin", self.op("fmax", *x, x.ty.number(least)), x.ty.number(most));
            }
            _ => {}
        });
        self.emit(op, Type { width: op.result(), is_float }, &operands)
    }

    /// The value in some lanes, and in the rest a special one, or the same as another operand, or its opposite.
    pub fn at_an_edge(&self, value: Value, others: &[Value]) -> Value {
        let ty = value.ty;
        if ty == BOOL || ty.is_float && self.flushes {
            return value;
        }
        let alike: Vec<_> = others.iter().copied().filter(|other| other.ty == ty).collect();
        let edge = match self.below(if alike.is_empty() { 1 } else { 3 }) {
            0 if ty.is_float => ty.number(self.one_of(&[f64::NAN, f64::NAN, f64::NAN, 0.0, -0.0, f64::INFINITY])),
            0 => self.constant(ty),
            1 => self.one_of(&alike),
            _ => self.opposite(self.one_of(&alike)),
        };
        self.select(self.some_lanes(), value, edge)
    }

    /// A condition that lanes often disagree on, as few comparisons of random values are.
    pub fn some_lanes(&self) -> Value {
        self.test("ine", self.op("and", self.pick(WORD), 1 + self.below(7)), 0)
    }

    /// An operation whose `nsw` or `nuw` is true.
    fn without_wrapping(&self, x: Value, y: Value) -> Value {
        let name = self.one_of(&["iadd", "isub", "imul", "shl"]);
        let (promise, shift) = self.one_of(&[("nsw", "ashr"), ("nuw", "lshr")]);
        let count = if matches!(name, "imul" | "shl") { x.ty.width.bits() / 2 } else { 1 };
        let [x, y] = [x, y].map(|value| self.guard(shift, value, count));
        let y = if name == "shl" { self.guard("and", y, count - 1) } else { y };
        let x = if name == "isub" && promise == "nuw" { self.guard("umax", x, y) } else { x };
        self.op(&format!("{name}.{promise}"), x, y)
    }

    /// Shapes in which a value occurs twice, as rules look for them and chance seldom makes them.
    fn idiom(&self, x: Value, y: Value) -> Value {
        let bits = x.ty.width.bits();
        let count = self.below(bits);
        let join = self.one_of(&["or", "xor", "iadd"]);
        let right_shift = self.one_of(&["lshr", "ashr"]);
        let third = self.one_of(&[x, y, self.constant(x.ty)]);
        match self.below(7) {
            0 => {
                let low = self.op("lshr", self.one_of(&[x, y]), bits - count + self.one_of(&[0, 0, 0, 1]));
                self.op(join, self.op("shl", x, count), low)
            }
            1 => {
                let mask = self.operand(x.ty, 0);
                self.op(join, self.op("and", x, mask), self.op("and", y, self.opposite(mask)))
            }
            2 => self.op("and", self.op(right_shift, x, count), (1u64 << self.below(bits)) - 1),
            3 => self.op(right_shift, self.op("shl", x, count), self.below(bits)),
            4 => {
                let [first, second, _] = self.shuffled([x, y, third]);
                self.select(self.test(self.one_of(&["ult", "slt", "ule", "sle", "ieq"]), x, y), first, second)
            }
            5 => {
                let sum = self.op("iadd", x, y);
                self.op("iadd", self.one_of(&[sum, self.pick(x.ty)]), self.resize(self.test("ult", sum, x), x.ty.width))
            }
            _ => {
                let names = ["iadd isub imul and or shl lshr ashr", "and or xor", "umin umax smin smax"];
                let names: Vec<_> = self.one_of(&names).split(' ').collect();
                self.op(self.one_of(&names), self.op(self.one_of(&names), x, y), third)
            }
        }
    }

    /// A clamp, or a choice by a comparison of the same two values.
    fn float_idiom(&self, x: Value, y: Value) -> Value {
        let x = if self.chance(0.5) { self.at_an_edge(x, &[y]) } else { x };
        let x = if self.chance(0.4) { self.op(self.one_of(&["fadd", "fmul"]), x, y) } else { x };
        if self.chance(0.35) {
            let [first, second] = self.shuffled([x, y]);
            return self.select(self.test(self.one_of(&["flt", "fle"]), x, y), first, second);
        }
        let is_unit = self.chance(0.6);
        let bound = |unit| if is_unit { x.ty.number(unit) } else { self.constant(x.ty) };
        self.shuffled([("fmax", 0.0), ("fmin", 1.0)])
            .into_iter()
            .fold(x, |x, (name, unit)| self.op(name, x, bound(unit)))
    }
}
