//! The candidates that lost, and by how much.

use cranelift_entity::SecondaryMap;

use super::Subject;
use super::names::{Names, application, reads_float};
use crate::base::collections::{Map, Set};
use crate::codegen::extract::{Candidate, Item};
use crate::codegen::select::{Form, Recipe};
use crate::rules::{Head, Pseudo};

/// The most items that one comparison visits.
const MOST_STEPS: usize = 2000;

/// The extractor's solution, with what it takes to try changes to it.
pub struct Solution<'s> {
    subject: &'s Subject<'s>,
    references: SecondaryMap<Item, i32>,
    /// From 1, operands first. An item that is not in use has 0.
    ranks: SecondaryMap<Item, usize>,
}

impl<'s> Solution<'s> {
    pub fn new(subject: &'s Subject<'s>) -> Self {
        let mut this = Self { subject, references: SecondaryMap::new(), ranks: SecondaryMap::new() };
        subject.stages.candidates.problem.roots.iter().for_each(|&root| this.references[root] += 1);
        for (item, rank) in subject.used().into_iter().zip(1..) {
            this.ranks[item] = rank;
            this.operands(item).iter().for_each(|&operand| this.references[operand] += 1);
        }
        this
    }

    pub fn uses(&self, item: Item) -> bool {
        self.ranks[item] > 0
    }

    pub fn operands(&self, item: Item) -> &'s [Item] {
        self.subject.pick(item).map_or(&[], |pick| self.subject.stages.candidates.problem.operands(pick))
    }

    /// What the kernel's cost would gain if an item in use took this candidate, and every other pick stayed. There is no
    /// answer if it cannot be had that way, or if the change reaches too far to follow.
    pub fn change(&self, item: Item, candidate: Candidate) -> Option<f64> {
        let problem = &self.subject.stages.candidates.problem;
        let present = self.subject.pick(item)?;
        if candidate != present && self.may_need(problem.operands(candidate), item) {
            return None;
        }
        let mut counts = Map::default();
        let mut steps = 0..MOST_STEPS;
        let mut change = problem.cost(candidate) - problem.cost(present);
        // The new operands come first, so that what they share with the old ones is never walked.
        for (candidate, step) in [(candidate, 1), (present, -1)] {
            let mut waiting = problem.operands(candidate).to_vec();
            while let Some(item) = waiting.pop() {
                steps.next()?;
                let count = counts.entry(item).or_insert(self.references[item]);
                *count += step;
                if *count == step.max(0) {
                    change += f64::from(step) * problem.cost(self.subject.pick(item)?);
                    waiting.extend(self.operands(item));
                }
            }
        }
        Some(change)
    }

    fn may_need(&self, items: &[Item], needed: Item) -> bool {
        let mut waiting = items.to_vec();
        let mut seen = Set::default();
        while let Some(item) = waiting.pop() {
            if item == needed || seen.len() == MOST_STEPS {
                return true;
            }
            if (!self.uses(item) || self.ranks[item] > self.ranks[needed]) && seen.insert(item) {
                waiting.extend(self.operands(item));
            }
        }
        false
    }
}

pub fn form_name(form: Form) -> &'static str {
    match form {
        Form::Vector => "in a VGPR",
        Form::Scalar => "in an SGPR",
        Form::Mask => "as a lane mask",
        Form::Scc => "in SCC",
        Form::Address => "as an address",
        Form::Branch => "as a branch's condition",
        Form::Both => "with a second result",
        _ => "as a source",
    }
}

/// A candidate as a term. An operand in an SGPR has `@s` after it.
pub fn describe(subject: &Subject, names: &Names, item: Item, candidate: Candidate) -> String {
    let candidates = subject.stages.candidates;
    let needs = candidates.problem.operands(candidate);
    let operand = |&item: &Item, float| {
        let scalar = matches!(candidates.items[item].1, Form::Scalar | Form::Source { scalar: true, .. });
        names.value(candidates.items[item].0, float) + if scalar { "@s" } else { "" }
    };
    let all = || needs.iter().map(|item| operand(item, false));
    match candidates.recipes[candidate] {
        Recipe::Instruction(instruction) => {
            let head = Head::Machine(instruction.machine);
            let mut needs = needs.iter();
            let sources = instruction.node.operands().iter().enumerate().map(|(at, &class)| {
                let item = if instruction.constants >> at & 1 == 0 { needs.next() } else { None };
                let float = reads_float(head, at);
                item.map_or_else(|| names.value(class, float), |item| operand(item, float))
            });
            let text = application(head, sources);
            let omod =
                [Pseudo::Times2, Pseudo::Times4, Pseudo::Halved].get(usize::from(instruction.omod).wrapping_sub(1));
            omod.map_or_else(|| text.clone(), |omod| format!("({} {text})", omod.name()))
        }
        Recipe::Result(index) => {
            let whole = subject.pick(needs[0]).or_else(|| candidates.problem.candidates(needs[0]).next());
            let whole = whole.map(|whole| describe(subject, names, needs[0], whole)).unwrap_or_default();
            if index == 0 { whole } else { format!("the second result of {whole}") }
        }
        Recipe::Pseudo(pseudo) => {
            application(Head::Pseudo(pseudo, candidates.facts(candidates.items[item].0).known.width), all())
        }
        Recipe::Address { offset } => all().chain([offset.to_string()]).collect::<Vec<_>>().join(" + "),
        _ => match needs.first().map(|&need| candidates.items[need]) {
            Some((class, form)) if matches!(candidates.recipes[candidate], Recipe::Move) => {
                format!("a move of {} {}", names.value(class, false), form_name(form))
            }
            Some((class, form)) => format!("{} {}", names.value(class, false), form_name(form)),
            None => names.value(candidates.items[item].0, false),
        },
    }
}
