//! Turns a formula into SMT-LIB.

mod abstraction;
mod bits;
mod expand;
mod floats;
mod integers;

#[cfg(test)]
pub use abstraction::{Call, facts};
pub use expand::{expand, single_bit};

use super::formula::{Formula, FormulaId, Function, Kind, Term};
use crate::ir::OpName;
use crate::isa::meaning::Primitive;

const CHECK: &str = "(check-sat)";
/// z3's usual rewriting helps with some sums and hinders with others, by a factor of a hundred either way.
const BLAST: &str = "(check-sat-using (then simplify bit-blast sat))";

/// The ways to ask whether a formula can be true, in the order in which they are tried. That it cannot is a proof in
/// any of them, while a solution may be one of the encoding alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Bit vectors, where products, quotients and rounded results are unknown functions with a few known properties.
    Abstract,
    /// Integers, for the algebra of products and quotients.
    Integers,
    /// Bit vectors and floats, where only the hardware's approximations are unknown functions.
    Exact,
}

pub struct Query {
    /// The same question with each way of solving it that is worth a try. The first of an exact one is standard SMT-LIB.
    pub texts: Vec<String>,
    /// Those whose values it asks for.
    pub variables: Vec<FormulaId>,
}

/// Whether a function rounds a float, and so takes the solver's theory of floats.
fn rounds(function: Function) -> bool {
    use Primitive::*;
    match function {
        Function::Primitive(operation) => matches!(
            operation.primitive,
            Fadd(_) | Fmul(_) | Fma(_) | Integral(_) | Convert(_) | FromInteger(_) | ToInteger { .. } | Ldexp(_)
        ),
        Function::Op(op) => !matches!(op.name, OpName::Udiv | OpName::Urem | OpName::Umulhi | OpName::Smulhi),
    }
}

/// Whether a node is a quotient, or a product of two unknowns.
fn multiplies(formula: &Formula, node: FormulaId) -> bool {
    match formula.kind(node) {
        Kind::Apply(function @ Function::Op(_), _) => !rounds(function),
        _ => formula.operands(node, Primitive::Mul).is_some_and(|[_, y, _]| formula.as_constant(y.value).is_none()),
    }
}

impl Encoding {
    pub const ALL: [Self; 3] = [Self::Abstract, Self::Integers, Self::Exact];

    /// Asks for values that make `goal` true. Gives `None` where the encoding has nothing to offer.
    pub fn query(self, goal: Term) -> Option<Query> {
        let formula = goal.domain;
        let goal = expand(goal);
        let is_opaque = |node| formula.calls(node, Function::is_opaque);
        let is_float = |node| formula.calls(node, rounds) || is_opaque(node);
        let has = |test: &dyn Fn(FormulaId) -> bool| formula.needed([goal.value]).into_iter().any(test);
        let has_products = has(&|node| multiplies(formula, node));
        let encoded = match self {
            Self::Abstract if has_products || has(&|node| formula.calls(node, rounds)) => {
                abstraction::without(abstraction::with_remainders(goal), |it| is_float(it) || multiplies(formula, it))
            }
            Self::Integers if has_products && !has(&is_float) => goal,
            Self::Exact => abstraction::without(goal, is_opaque),
            _ => return None,
        };
        let mut script = Script { nodes: formula.needed([encoded.value]), ..Script::default() };
        let checks: &[&str] = match self {
            Self::Abstract => &[BLAST, CHECK],
            Self::Integers => &[integers::CHECK],
            Self::Exact if has(&|node| formula.calls(node, rounds)) => &[CHECK],
            Self::Exact => &[CHECK, BLAST],
        };
        let write = if self == Self::Integers { integers::write } else { bits::write };
        write(&mut script, encoded);
        let variables: Vec<_> = script.nodes.iter().copied().filter(|&it| formula.kind(it) == Kind::Variable).collect();
        Some(Query { texts: checks.iter().map(|check| script.finished(check, &variables)).collect(), variables })
    }
}

/// One assertion under a `let` for each value: z3 4.8 takes far longer to read the same as `define-fun`s.
#[derive(Default)]
struct Script {
    /// A node's name is its place here, so that the text depends on nothing but the goal.
    nodes: Vec<FormulaId>,
    declarations: String,
    bindings: Vec<String>,
    assertions: Vec<String>,
}

impl Script {
    fn name(&self, node: FormulaId) -> String {
        format!("n{}", self.nodes.binary_search(&node).expect("the goal needs the node"))
    }

    fn declare(&mut self, name: &str, sort: &str) {
        self.declarations += &format!("(declare-const {name} {sort})\n");
    }

    fn bind(&mut self, name: &str, value: &str) {
        self.bindings.push(format!("(let (({name} {value}))\n"));
    }

    fn assert(&mut self, condition: String) {
        self.assertions.push(condition);
    }

    fn finished(&self, check: &str, variables: &[FormulaId]) -> String {
        let bindings = self.bindings.concat();
        let ends = ")".repeat(self.bindings.len());
        let assertion = format!("(assert\n{bindings}(and true\n{}){ends})", self.assertions.join("\n"));
        let names: Vec<_> = variables.iter().map(|&variable| self.name(variable)).collect();
        let values = if names.is_empty() { String::new() } else { format!("(get-value ({}))\n", names.join(" ")) };
        format!("{}{assertion}\n{check}\n{values}", self.declarations)
    }
}
