//! Int-blasting. A value that wraps is a polynomial less some multiple of a power of two, so that an identity of
//! products shows once they are multiplied out. Logic is described only in part.

use super::Script;
use crate::base::collections::Map;
use crate::ir::OpName;
use crate::isa::meaning::{Primitive, ones};
use crate::prover::formula::{Formula, FormulaId, Function, Kind, Term};

/// Multiplies out the products, and then takes each monomial as an unknown. z3's search among nonlinear terms proves
/// little more, and does not count its steps.
pub const CHECK: &str = "(check-sat-using (then (using-params simplify :som true :som_blowup 1000000) \
                     (using-params smt :arith.solver 2 :arith.nl false)))";

struct Writer<'w> {
    script: &'w mut Script,
    formula: &'w Formula,
    written: Written,
}

/// What has been written so far.
#[derive(Default)]
struct Written {
    /// For each node that wraps, something simpler that equals it modulo its width.
    unwrapped: Map<FormulaId, String>,
    quotients: Map<(String, String), String>,
    powers: Map<(FormulaId, u8), String>,
    /// The greatest value that each node can have.
    most: Map<FormulaId, u64>,
    fresh: usize,
}

fn power(bits: u8) -> u128 {
    1 << bits
}

pub fn write(script: &mut Script, goal: Term) {
    let formula = goal.domain;
    let nodes = script.nodes.clone();
    let mut writer = Writer { script, formula, written: Written::default() };
    for node in nodes {
        let name = writer.script.name(node);
        let most = writer.bound(node).unwrap_or(u64::MAX).min(ones(formula.width(node)));
        writer.written.most.insert(node, most);
        match formula.kind(node) {
            Kind::Variable => {
                writer.script.declare(&name, "Int");
                writer.script.assert(format!("(<= 0 {name} {most})"));
            }
            Kind::Constant(bits) => writer.script.bind(&name, &bits.to_string()),
            Kind::Apply(function, operands) => {
                let value = writer.applied(node, function, operands);
                writer.script.bind(&name, &value);
            }
        }
    }
    script.assert(format!("(= {} 1)", script.name(goal.value)));
}

impl Writer<'_> {
    fn bound(&self, node: FormulaId) -> Option<u64> {
        let Kind::Apply(function, operands) = self.formula.kind(node) else { return self.formula.as_constant(node) };
        let [x, y, _] = operands.map(|operand| self.written.most[&operand]);
        let from = self.formula.width(operands[0]);
        match function.primitive()? {
            Primitive::Resize | Primitive::Lshr => Some(x),
            Primitive::And => Some(x.min(y)),
            Primitive::Join => Some(x | y << from),
            _ => None,
        }
    }

    /// The solver knows nothing of a product but what this tells it.
    fn product(&mut self, x: FormulaId, y: FormulaId) -> String {
        let product = format!("(* {} {})", self.script.name(x), self.script.name(y));
        let most = u128::from(self.written.most[&x]) * u128::from(self.written.most[&y]);
        self.script.assert(format!("(<= 0 {product} {most})"));
        product
    }

    fn unknown(&mut self) -> String {
        self.written.fresh += 1;
        self.script.declare(&format!("k{}", self.written.fresh), "Int");
        format!("k{}", self.written.fresh)
    }

    /// Rounds down. The divisor is not negative, and any number will do where it is 0.
    fn quotient(&mut self, x: &str, divisor: impl ToString) -> String {
        let key = (x.to_string(), divisor.to_string());
        if let Some(known) = self.written.quotients.get(&key) {
            return known.clone();
        }
        let q = self.unknown();
        let d = &key.1;
        self.script.assert(format!("(or (= {d} 0) (and (<= (* {q} {d}) {x}) (< {x} (+ (* {q} {d}) {d}))))"));
        self.written.quotients.insert(key, q.clone());
        q
    }

    fn remainder(&mut self, x: &str, divisor: impl ToString) -> String {
        let divisor = divisor.to_string();
        format!("(- {x} (* {divisor} {}))", self.quotient(x, &divisor))
    }

    fn signed(&mut self, x: FormulaId) -> String {
        let name = self.script.name(x);
        let width = self.formula.width(x);
        format!("(- {name} (* {} {}))", power(width), self.quotient(&name, power(width - 1)))
    }

    fn unwrapped(&self, x: FormulaId) -> String {
        self.written.unwrapped.get(&x).cloned().unwrap_or_else(|| self.script.name(x))
    }

    fn wrapped(&mut self, node: FormulaId, polynomial: String) -> String {
        let name = format!("u{}", self.script.name(node));
        self.script.bind(&name, &polynomial);
        self.written.unwrapped.insert(node, name.clone());
        self.remainder(&name, power(self.formula.width(node)))
    }

    /// What a shift of a value of that width multiplies or divides by.
    fn scale(&mut self, count: FormulaId, width: u8) -> String {
        if let Some(count) = self.formula.as_constant(count) {
            return power((count % u64::from(width)) as u8).to_string();
        }
        if !self.written.powers.contains_key(&(count, width)) {
            let scale = self.unknown();
            let taken = self.remainder(&self.script.name(count), width);
            let cases: String =
                (0..width).map(|n| format!(" (and (= {taken} {n}) (= {scale} {}))", power(n))).collect();
            self.script.assert(format!("(or{cases})"));
            self.written.powers.insert((count, width), scale);
        }
        self.written.powers[&(count, width)].clone()
    }

    fn and(&mut self, x: FormulaId, y: FormulaId) -> String {
        let [a, b] = [x, y].map(|node| self.script.name(node));
        let width = self.formula.width(x);
        if width == 1 {
            return format!("(ite (= {a} 1) {b} 0)");
        }
        let Some(mask) = self.formula.as_constant(y) else {
            let r = self.unknown();
            let all = ones(width);
            self.script.assert(format!("(and (<= 0 {r} {a}) (<= {r} {b}) (<= (+ {a} {b}) (+ {r} {all})))"));
            return r;
        };
        // Each run of ones adds all the bits from its start on, and takes away those from its end on.
        let mut sum = "(+ 0".to_string();
        for bit in (0..width).filter(|bit| (mask ^ mask << 1) >> bit & 1 != 0) {
            let upper =
                if bit == 0 { a.clone() } else { format!("(* {} {})", power(bit), self.quotient(&a, power(bit))) };
            sum += &format!(" ({} 0 {upper})", if mask >> bit & 1 != 0 { '+' } else { '-' });
        }
        sum + " 0)"
    }

    fn applied(&mut self, node: FormulaId, function: Function, operands @ [x, y, _]: [FormulaId; 3]) -> String {
        use Primitive::*;
        let [a, b, c] = operands.map(|it| self.script.name(it));
        let [u, v, _] = operands.map(|it| self.unwrapped(it));
        let [width, from] = [node, x].map(|it| self.formula.width(it));
        let test = |condition: String| format!("(ite {condition} 1 0)");
        let primitive = match function {
            Function::Primitive(operation) => operation.primitive,
            Function::Op(op) => {
                return match op.name {
                    OpName::Umulhi => {
                        let product = self.product(x, y);
                        self.quotient(&product, power(width))
                    }
                    OpName::Smulhi => {
                        let product = format!("(* {} {})", self.signed(x), self.signed(y));
                        for (signed, other) in [(&a, &b), (&b, &a)] {
                            let sign = self.quotient(signed, power(width - 1));
                            self.script.assert(format!("(= (* {sign} {other}) (ite (= {sign} 1) {other} 0))"));
                        }
                        let high = self.quotient(&product, power(width));
                        self.wrapped(node, high)
                    }
                    OpName::Udiv => format!("(ite (= {b} 0) 0 {})", self.quotient(&a, &b)),
                    _ => format!("(ite (= {b} 0) 0 {})", self.remainder(&a, &b)),
                };
            }
        };
        let polynomial = match primitive {
            Add => format!("(+ {u} {v})"),
            Sub => format!("(- {u} {v})"),
            Mul => {
                self.product(x, y);
                format!("(* {u} {v})")
            }
            Shl => format!("(* {u} {})", self.scale(y, from)),
            Lshr => {
                let scale = self.scale(y, from);
                return self.quotient(&a, scale);
            }
            Ashr => {
                let signed = self.signed(x);
                let scale = self.scale(y, from);
                self.quotient(&signed, scale)
            }
            SignExtend => self.signed(x),
            And => return self.and(x, y),
            Or => return format!("(- (+ {a} {b}) {})", self.and(x, y)),
            Xor => return format!("(- (+ {a} {b}) (* 2 {}))", self.and(x, y)),
            Eq => return test(format!("(= {a} {b})")),
            Ult => return test(format!("(< {a} {b})")),
            Slt => return test(format!("(< {} {})", self.signed(x), self.signed(y))),
            Select => return format!("(ite (= {c} 1) {a} {b})"),
            Resize if width < from => return self.remainder(&a, power(width)),
            Resize => return a,
            High => return self.quotient(&a, power(width)),
            Join => return format!("(+ {a} (* {} {b}))", power(from)),
            _ => unreachable!("{primitive:?} is expanded"),
        };
        self.wrapped(node, polynomial)
    }
}
