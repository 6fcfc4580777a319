//! The text of a function under construction, and the values that it may use next.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Display};

use crate::base::random::Random;
use crate::ir::Width::{self, *};

pub const INTEGERS: [Width; 8] = [B8, B16, B32, B32, B32, B32, B64, B64];
pub const FLOATS: [Width; 5] = [B16, B32, B32, B32, B64];
pub const BOOL: Type = int(B1);
pub const WORD: Type = int(B32);
pub const LONG: Type = int(B64);

/// How the generator reads a value. A float may be any NaN, so its bits are read only through [`Code::bits`].
#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub width: Width,
    pub is_float: bool,
}

pub const fn int(width: Width) -> Type {
    Type { width, is_float: false }
}

pub const fn float(width: Width) -> Type {
    Type { width, is_float: true }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Name {
    Numbered(u32),
    Constant(i128),
    /// An argument, a variable or a slot.
    Symbol(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Value {
    pub name: Name,
    pub ty: Type,
    /// A hint that steers the generator towards the scalar unit. Nothing depends on its truth.
    pub uniform: bool,
}

impl Type {
    pub fn named(self, name: Name) -> Value {
        Value { name, ty: self, uniform: true }
    }

    pub fn constant(self, bits: u64) -> Value {
        self.named(Name::Constant((bits & self.width.mask()).into()))
    }

    pub fn number(self, value: f64) -> Value {
        self.constant(self.width.float(value))
    }

    /// Its width in memory.
    pub fn stored(self) -> Width {
        self.width.max(B8)
    }
}

/// In the text IR, a number takes the width of its place.
impl<T: Into<i128>> From<T> for Value {
    fn from(number: T) -> Self {
        WORD.named(Name::Constant(number.into()))
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.name {
            Name::Numbered(number) => write!(f, "%v{number}"),
            Name::Constant(number) => write!(f, "{number}"),
            Name::Symbol(symbol) => f.write_str(symbol),
        }
    }
}

pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Its state is in cells, so that calls can nest as the expressions that they write do.
pub struct Code {
    random: RefCell<Random>,
    pub lines: RefCell<Vec<String>>,
    /// What dominates the end of the text.
    pub values: RefCell<Vec<Value>>,
    pub prefer_uniform: Cell<bool>,
    /// The kernel may flush denormals, so its only floats are small integers and what rules' shapes make of them.
    pub flushes: bool,
    names: Cell<u32>,
    guarding: Cell<bool>,
}

impl Code {
    pub fn new(seed: u64) -> Self {
        let mut random = Random::new(seed);
        let flushes = random.below(32) == 0;
        let (lines, values, prefer_uniform, names, guarding) = Default::default();
        Self { random: random.into(), lines, values, prefer_uniform, flushes, names, guarding }
    }

    pub fn below(&self, limit: u32) -> u32 {
        self.random.borrow_mut().below(limit.into()) as u32
    }

    pub fn chance(&self, probability: f64) -> bool {
        f64::from(self.below(1000)) < 1000.0 * probability
    }

    pub fn one_of<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.random.borrow_mut().index(choices.len())].clone()
    }

    /// An index, as often as its share says, in tenths.
    pub fn weighted(&self, shares: &[f64]) -> usize {
        let tickets = |(at, share): (usize, &f64)| std::iter::repeat_n(at, (10.0 * share) as usize);
        self.one_of(&Vec::from_iter(shares.iter().enumerate().flat_map(tickets)))
    }

    pub fn shuffled<T, A: AsMut<[T]>>(&self, mut items: A) -> A {
        let slice = items.as_mut();
        (1..slice.len()).for_each(|at| slice.swap(at, self.below(at as u32 + 1) as usize));
        items
    }

    /// Bits at which operations have special cases, or that select special instructions.
    pub fn edge_bits(&self, Type { width, is_float }: Type) -> u64 {
        const SIZES: [f64; 13] = [0.0, 0.0, 1.0, 1.0, 2.0, 4.0, 0.5, 3.0, 0.25, 255.0, 1e-7, 65504.0, f64::INFINITY];
        const FIELDS: [u64; 12] = [8, 16, 24, 31, 32, 64, 0xff, 0xffff, 0xff_ffff, 0xff00, 0xff_0000, 0xff00_0000];
        let sign = self.one_of(&[1.0, 1.0, -1.0]);
        let bits = match (is_float, self.below(20)) {
            (true, 0) => width.float(f64::NAN),
            (true, 1) | (false, 0) => self.below(999).into(),
            (true, 2 | 3) => width.float(sign * f64::from(self.below(1 << 30)) / self.one_of(&[2.5e8, 1e6])),
            (true, 4..=17) => width.float(sign * self.one_of(&SIZES)),
            (false, 1..=3) => self.one_of(&FIELDS),
            (false, 4 | 5) => self.below(4).into(),
            (false, 6) => !u64::from(self.below(17)),
            _ => self.random.borrow_mut().value(width),
        };
        bits & width.mask()
    }

    pub fn constant(&self, ty: Type) -> Value {
        ty.constant(self.edge_bits(ty))
    }

    pub fn any_type(&self) -> Type {
        let integer = if self.chance(0.12) { BOOL } else { int(self.one_of(&INTEGERS)) };
        if self.chance(0.3) && !self.flushes { float(self.one_of(&FLOATS)) } else { integer }
    }

    /// For a value or a block.
    pub fn number(&self) -> u32 {
        self.names.replace(self.names.get() + 1)
    }

    pub fn fresh(&self, ty: Type, uniform: bool) -> Value {
        Value { name: Name::Numbered(self.number()), ty, uniform }
    }

    pub fn line(&self, text: String) {
        self.lines.borrow_mut().push(text);
    }

    pub fn inst(&self, text: String) {
        self.line(format!("  {text}{}", if self.guarding.get() { " at 0:1" } else { "" }));
    }

    /// What `write` adds keeps the kernel well defined. It is marked as coming from the file that the reducer leaves alone.
    pub fn guarded<T>(&self, write: impl FnOnce() -> T) -> T {
        let before = self.guarding.replace(true);
        let result = write();
        self.guarding.set(before);
        result
    }

    pub fn emit(&self, opcode: impl Display, ty: Type, operands: &[Value]) -> Value {
        let result = self.fresh(ty, operands.iter().all(|operand| operand.uniform));
        self.inst(format!("{result} = {opcode} {}", list(operands)));
        result
    }

    pub fn argument(&self, ty: Type, offset: u32) -> Value {
        self.emit(format_args!("argument.{} {offset}", ty.width), ty, &[])
    }

    /// An operation whose result has the type of `x`. `name` may end in permissions.
    pub fn op(&self, name: &str, x: Value, y: impl Into<Value>) -> Value {
        let (name, permissions) = name.split_at(name.find('.').unwrap_or(name.len()));
        self.emit(format_args!("{name}.{}{permissions}", x.ty.width), x.ty, &[x, y.into()])
    }

    pub fn guard(&self, name: &str, x: Value, y: impl Into<Value>) -> Value {
        self.guarded(|| self.op(name, x, y))
    }

    pub fn test(&self, name: &str, x: Value, y: impl Into<Value>) -> Value {
        Value { ty: BOOL, ..self.op(name, x, y) }
    }

    pub fn select(&self, condition: Value, x: Value, y: impl Into<Value>) -> Value {
        self.emit(format_args!("select.{}", x.ty.width), x.ty, &[condition, x, y.into()])
    }

    /// The flipped bits of an integer, or the negative of a float.
    pub fn opposite(&self, x: Value) -> Value {
        self.emit(format_args!("{}.{}", if x.ty.is_float { "fneg" } else { "not" }, x.ty.width), x.ty, &[x])
    }

    /// `extension` is `zext` or `sext`.
    pub fn extend(&self, extension: &str, value: Value, to: Width) -> Value {
        let from = value.ty.width;
        let name = if to > from { extension } else { "trunc" };
        if to == from { value } else { self.emit(format_args!("{name}.{to}.{from}"), int(to), &[value]) }
    }

    pub fn resize(&self, value: Value, to: Width) -> Value {
        self.extend("zext", value, to)
    }

    /// The value as an integer, with the same bits for every NaN.
    pub fn bits(&self, value: Value) -> Value {
        let ty = int(value.ty.width);
        let settled = self.guarded(|| match value.ty.is_float {
            false => value,
            true if self.chance(0.5) => self.select(self.test("ford", value, value), value, value.ty.number(1.5)),
            // A choice can take a negation as a modifier, which hides the other ways to compute one.
            true => self.op("umin", value, self.select(self.test("ford", value, value), ty.constant(!0), 0)),
        });
        Value { ty, ..settled }
    }

    /// An integer from -4 to 3.
    pub fn small_float(&self, ty: Type) -> Value {
        let word = self.op("shl", self.pick(WORD), 16 + self.below(14));
        self.guarded(|| self.emit(format_args!("stof.{}.32", ty.width), ty, &[self.op("ashr", word, 29)]))
    }

    /// A value that exists, recent ones more often, or one made from a value of another type.
    pub fn pick(&self, ty: Type) -> Value {
        let mut pool = self.values.borrow().clone();
        pool.retain(|value| value.uniform || !self.prefer_uniform.get());
        let fitting: Vec<_> = pool.iter().copied().filter(|value| value.ty == ty).collect();
        if !fitting.is_empty() {
            return self.one_of(&fitting[if self.chance(0.4) { fitting.len().saturating_sub(3) } else { 0 }..]);
        }
        let source = self.bits(self.one_of(&pool));
        if ty.is_float && self.chance(0.7) {
            return self.emit(format_args!("stof.{}.8", ty.width), ty, &[self.resize(source, B8)]);
        }
        Value { ty, ..self.extend(self.one_of(&["zext", "sext"]), source, ty.width) }
    }
}
