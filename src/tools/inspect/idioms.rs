//! Harvests the integer expressions that a kernel's code computes in two or three instructions.

use std::fmt;

use cranelift_entity::SecondaryMap;
use egg::Id;

use super::Subject;
use crate::codegen::extract::Item;
use crate::codegen::select::Recipe;
use crate::ir::{Denormals, Op, Width};
use crate::isa::{Opcode, Unit};
use crate::optimiser::egraph::EGraph;
use crate::rules::Head;

const MOST_DEPTH: u32 = 4;
const MOST_VARIABLES: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Expression {
    Apply(Op, Vec<Expression>),
    Variable(usize),
    Constant(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Idiom {
    pub expression: Expression,
    /// That of the result, and of each variable: 32 bits, or a boolean's one.
    pub width: Width,
    pub variables: Vec<Width>,
    pub scalar: bool,
    /// What computes it now.
    pub instructions: Vec<Opcode>,
}

impl Expression {
    pub fn value(&self, variables: &[u64]) -> Option<u64> {
        match self {
            Self::Variable(index) => Some(variables[*index]),
            Self::Constant(bits) => Some(*bits),
            Self::Apply(op, operands) => {
                let operands = operands.iter().map(|operand| operand.value(variables)).collect::<Option<Vec<_>>>()?;
                op.evaluate(&operands, Denormals::Keep)
            }
        }
    }

    pub fn constants(&self) -> Vec<u64> {
        match self {
            Self::Variable(_) => Vec::new(),
            Self::Constant(bits) => vec![*bits],
            Self::Apply(_, operands) => operands.iter().flat_map(Self::constants).collect(),
        }
    }

    /// A class in terms of others. Each variable is the number of its class.
    fn of(graph: &EGraph, class: Id, leaves: &[Id], depth: u32) -> Option<Self> {
        let class = &graph[class];
        if let Some(bits) = class.data.known.constant() {
            return Some(Self::Constant(bits));
        }
        if leaves.contains(&class.id) {
            return Some(Self::Variable(class.id.into()));
        }
        class.iter().filter(|_| depth > 0).find_map(|node| match node.head() {
            Some(Head::Op(op)) if !op.name.is_float_arithmetic() && op.width.max(op.from) <= Width::B32 => {
                let operands = node.operands().iter().map(|&operand| Self::of(graph, operand, leaves, depth - 1));
                let mut operands: Vec<Self> = operands.collect::<Option<_>>()?;
                if op.name.commutes() {
                    operands[..2].sort();
                }
                Some(Self::Apply(op, operands))
            }
            _ => None,
        })
    }

    /// Numbers the variables in the order in which they are written.
    fn renumber(&mut self, seen: &mut Vec<usize>) {
        match self {
            Self::Constant(_) => {}
            Self::Apply(_, operands) => operands.iter_mut().for_each(|operand| operand.renumber(seen)),
            Self::Variable(number) => {
                seen.extend((!seen.contains(number)).then_some(*number));
                *number = seen.iter().position(|other| other == number).expect("it has been seen");
            }
        }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(index) => write!(f, "?{}", ["x", "y", "z", "u"][*index]),
            Self::Constant(bits @ ..=64) => write!(f, "{bits}"),
            Self::Constant(bits) => write!(f, "{bits:#x}"),
            Self::Apply(op, operands) => {
                write!(f, "({op}")?;
                operands.iter().try_for_each(|operand| write!(f, " {operand}"))?;
                f.write_str(")")
            }
        }
    }
}

impl Subject<'_> {
    /// One for each instruction with one or two others that nothing else needs.
    pub fn idioms(&self) -> Vec<Idiom> {
        let used = self.used();
        let mut users: SecondaryMap<Item, u32> = SecondaryMap::new();
        let sources = used.iter().filter(|&&item| self.through(item) == item).flat_map(|&item| self.sources(item));
        let roots = self.stages.candidates.problem.roots.iter().map(|&root| self.through(root));
        sources.chain(roots).for_each(|item| users[item] += 1);
        let mut idioms = Vec::new();
        for (root, opcode) in used.iter().filter_map(|&item| Some((item, self.opcode(item)?))) {
            let is_own = |&item: &Item| {
                users[item] == 1 && self.opcode(item).is_some_and(|other| is_scalar(other) == is_scalar(opcode))
            };
            let seconds: Vec<Item> = self.sources(root).filter(is_own).collect();
            for (index, &second) in seconds.iter().enumerate() {
                idioms.extend(self.idiom(&[root, second]));
                let thirds = self.sources(second).filter(is_own).chain(seconds[index + 1..].iter().copied());
                idioms.extend(thirds.filter_map(|third| self.idiom(&[root, second, third])));
            }
        }
        idioms
    }

    fn idiom(&self, items: &[Item]) -> Option<Idiom> {
        let candidates = self.stages.candidates;
        let graph = &self.stages.candidates.saturator.graph;
        let class = |item: Item| graph.find(candidates.items[item].0);
        let outside = items.iter().flat_map(|&item| self.sources(item)).filter(|item| !items.contains(item));
        let leaves: Vec<Id> = outside.map(class).collect();
        let mut expression = Expression::of(graph, class(items[0]), &leaves, MOST_DEPTH)?;
        let mut seen = Vec::new();
        expression.renumber(&mut seen);
        let width_of = |class: Id| graph[class].data.known.width;
        let width = width_of(class(items[0]));
        let variables: Vec<_> = seen.iter().map(|&number| width_of(number.into())).collect();
        let instructions: Vec<Opcode> = items.iter().filter_map(|&item| self.opcode(item)).collect();
        let fits = variables.iter().chain([&width]).all(|width| matches!(width, Width::B1 | Width::B32));
        let is_whole = fits && variables.len() <= MOST_VARIABLES && matches!(expression, Expression::Apply(..));
        is_whole.then(|| Idiom { expression, width, variables, scalar: is_scalar(instructions[0]), instructions })
    }

    fn opcode(&self, item: Item) -> Option<Opcode> {
        match self.stages.candidates.recipes[self.pick(item)?] {
            Recipe::Instruction(instruction) if !instruction.machine.on_masks() => Some(instruction.machine.opcode),
            _ => None,
        }
    }

    /// The item that gives another its registers, past those that only pass them on.
    fn through(&self, mut item: Item) -> Item {
        let candidates = self.stages.candidates;
        while let Some(pick) = self.pick(item).filter(|&pick| matches!(candidates.recipes[pick], Recipe::Same)) {
            item = candidates.problem.operands(pick)[0];
        }
        item
    }

    fn sources(&self, item: Item) -> impl Iterator<Item = Item> {
        let operands = self.pick(item).map_or(&[][..], |pick| self.stages.candidates.problem.operands(pick));
        operands.iter().map(|&operand| self.through(operand))
    }
}

fn is_scalar(opcode: Opcode) -> bool {
    opcode.info().unit == Unit::Salu
}
