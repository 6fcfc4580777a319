//! Hash-consed bit-vector terms: the domain in which a rule's meaning is written down once, to be both run on values and
//! given to a solver.

use std::cell::RefCell;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};

use crate::base::collections::Map;
use crate::ir::{Denormals, Op, OpName};
use crate::isa::meaning::{Bits, Domain, Operation, Primitive, ones};

/// A node's operands come before it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FormulaId(u32);
entity_impl!(FormulaId, "n");

pub type Term<'f> = Bits<'f, Formula>;
pub type Values = SecondaryMap<FormulaId, u64>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Primitive(Operation),
    /// One of the few operations of the IR that no instruction's meaning needs. Where it is unspecified it gives 0.
    Op(Op),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Variable,
    Constant(u64),
    /// The last operand fills the places that the function does not have.
    Apply(Function, [FormulaId; 3]),
}

#[derive(Clone, Default, PartialEq)]
pub struct Formula {
    nodes: RefCell<PrimaryMap<FormulaId, (Kind, u8)>>,
    known: RefCell<Map<(Kind, u8), FormulaId>>,
}

impl Function {
    fn on(self, operands: [u64; 3]) -> u64 {
        match self {
            Function::Primitive(operation) => operation.on(operands),
            Function::Op(op) => op.evaluate(&operands[..op.operands().len()], Denormals::Keep).unwrap_or(0),
        }
    }

    pub fn primitive(self) -> Option<Primitive> {
        if let Function::Primitive(operation) = self { Some(operation.primitive) } else { None }
    }

    /// Whether only the hardware knows its result. On values, the emulator's stands in.
    pub fn is_opaque(self) -> bool {
        matches!(self.primitive(), Some(Primitive::Opaque(_)))
    }
}

impl Domain for Formula {
    type Value = FormulaId;

    fn constant(&self, width: u8, bits: u64) -> FormulaId {
        self.intern(Kind::Constant(bits), width)
    }

    fn apply(&self, operation: Operation, operands: [FormulaId; 3]) -> FormulaId {
        self.call(Function::Primitive(operation), operation.width, operands).value
    }
}

impl Formula {
    pub fn kind(&self, node: FormulaId) -> Kind {
        self.nodes.borrow()[node].0
    }

    pub fn width(&self, node: FormulaId) -> u8 {
        self.nodes.borrow()[node].1
    }

    pub fn term(&self, node: FormulaId) -> Term<'_> {
        Bits { domain: self, value: node, width: self.width(node) }
    }

    pub fn as_constant(&self, node: FormulaId) -> Option<u64> {
        if let Kind::Constant(bits) = self.kind(node) { Some(bits) } else { None }
    }

    pub fn calls(&self, node: FormulaId, test: fn(Function) -> bool) -> bool {
        matches!(self.kind(node), Kind::Apply(function, _) if test(function))
    }

    /// A node's operands, if it applies that primitive.
    pub fn operands(&self, node: FormulaId, primitive: Primitive) -> Option<[Term<'_>; 3]> {
        let Kind::Apply(function, operands) = self.kind(node) else { return None };
        (function.primitive() == Some(primitive)).then(|| operands.map(|operand| self.term(operand)))
    }

    pub fn number(&self, width: u8, bits: u64) -> Term<'_> {
        self.term(self.constant(width, bits & ones(width)))
    }

    pub fn truth(&self, value: bool) -> Term<'_> {
        self.number(1, value.into())
    }

    pub fn variable(&self, width: u8) -> Term<'_> {
        let node = self.nodes.borrow_mut().push((Kind::Variable, width));
        self.term(node)
    }

    fn intern(&self, kind: Kind, width: u8) -> FormulaId {
        *self.known.borrow_mut().entry((kind, width)).or_insert_with(|| self.nodes.borrow_mut().push((kind, width)))
    }

    pub fn call(&self, function: Function, width: u8, mut operands: [FormulaId; 3]) -> Term<'_> {
        use Primitive::*;
        if let ([Some(x), Some(y), Some(z)], false) = (operands.map(|it| self.as_constant(it)), function.is_opaque()) {
            return self.number(width, function.on([x, y, z]));
        }
        let key = |node| (self.as_constant(node).is_some(), node);
        if matches!(function.primitive(), Some(Add | Mul | And | Or | Xor | Eq)) && key(operands[0]) > key(operands[1])
        {
            operands = [operands[1], operands[0], operands[0]];
        }
        let plainer = function.primitive().and_then(|primitive| self.plainer(primitive, width, operands));
        let plainer = plainer.or_else(|| Some(self.cheaper(function, operands.map(|it| self.term(it)))?.value));
        self.term(plainer.unwrap_or_else(|| self.intern(Kind::Apply(function, operands), width)))
    }

    /// Enough identities that the two sides of most lowering rules come out as one node.
    fn plainer(&self, primitive: Primitive, width: u8, [x, y, z]: [FormulaId; 3]) -> Option<FormulaId> {
        use Primitive::*;
        let constant = self.as_constant(y);
        let inner = if let Kind::Apply(function, operands) = self.kind(x) { Some((function, operands)) } else { None };
        Some(match (primitive, inner.and_then(|(function, operands)| Some((function.primitive()?, operands)))) {
            (Select, _) if x == y => x,
            (Select, _) => [y, x][self.as_constant(z)? as usize],
            (Eq, _) if x == y => self.constant(1, 1),
            (Add | Sub | Or | Xor | Shl | Lshr | Ashr, _) if constant == Some(0) => x,
            (And | Mul, _) if constant == Some(0) => y,
            (And, _) if constant == Some(ones(width)) => x,
            (Or, _) if constant == Some(ones(width)) => y,
            (Xor, Some((Xor, [inner, first, _]))) => (self.term(inner) ^ (self.as_constant(first)? ^ constant?)).value,
            (And, Some((Xor, [inner, flipped, _]))) if self.as_constant(flipped)? & constant? == 0 => {
                (self.term(inner) & constant?).value
            }
            (Flush, Some((Flush, _))) => x,
            (Resize, Some((Join | Resize | SignExtend, [low, ..]))) if width <= self.width(low).min(self.width(x)) => {
                self.term(low).resize(width).value
            }
            (High, Some((Join, [_, high, _]))) => high,
            _ => return None,
        })
    }

    /// Spares the solver a product or a quotient by a power of two, and the upper part of a product of extended values.
    fn cheaper<'f>(&'f self, function: Function, [x, y, _]: [Term<'f>; 3]) -> Option<Term<'f>> {
        let shift = || self.as_constant(y.value).filter(|bits| bits.is_power_of_two()).map(|it| u64::from(it.ilog2()));
        let narrower = |(extension, signed)| {
            let [a, b] = [x, y].map(|factor| self.operands(factor.value, extension).map(|[narrow, ..]| narrow));
            let (a, b) = a.zip(b)?;
            let width = (a.width.max(b.width).min(32) * 2).next_power_of_two();
            (width < x.width).then(|| (a.extend(width, signed) * b.extend(width, signed)).extend(x.width, signed))
        };
        match function {
            Function::Op(op) if op.name == OpName::Udiv => Some(x >> shift()?),
            Function::Op(op) if op.name == OpName::Urem => Some(x & ((1 << shift()?) - 1)),
            _ if function.primitive() != Some(Primitive::Mul) => None,
            _ if let Some(count) = shift() => Some(x << count),
            _ => [(Primitive::Resize, false), (Primitive::SignExtend, true)].into_iter().find_map(narrower),
        }
    }

    /// The roots and all that they need, operands first.
    pub fn needed(&self, roots: impl IntoIterator<Item = FormulaId>) -> Vec<FormulaId> {
        let nodes = self.nodes.borrow();
        let mut needed = vec![false; nodes.len()];
        roots.into_iter().for_each(|root| needed[root.index()] = true);
        for (node, (kind, _)) in nodes.iter().rev() {
            if let (true, Kind::Apply(_, operands)) = (needed[node.index()], kind) {
                operands.iter().for_each(|operand| needed[operand.index()] = true);
            }
        }
        nodes.keys().filter(|node| needed[node.index()]).collect()
    }

    /// Computes a list from [`Formula::needed`], from the values that its variables have.
    pub fn run(&self, program: &[FormulaId], values: &mut Values) {
        let nodes = self.nodes.borrow();
        for &node in program {
            values[node] = match nodes[node].0 {
                Kind::Variable => continue,
                Kind::Constant(bits) => bits,
                Kind::Apply(function, [x, y, z]) => function.on([values[x], values[y], values[z]]),
            };
        }
    }

    /// Builds a node anew from its leaves up, and offers each part to `change` once its operands are done.
    pub fn rewritten<'f>(&'f self, root: FormulaId, mut change: impl FnMut(Term<'f>) -> Term<'f>) -> Term<'f> {
        let mut done: Map<FormulaId, FormulaId> = Map::default();
        for node in self.needed([root]) {
            let rebuilt = match self.kind(node) {
                Kind::Apply(function, operands) => self.call(function, self.width(node), operands.map(|it| done[&it])),
                _ => self.term(node),
            };
            done.insert(node, change(rebuilt).value);
        }
        self.term(done[&root])
    }
}
