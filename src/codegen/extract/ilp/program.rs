//! The variables and constraints for one part of a problem.
//!
//! Much is said twice, of items and of the values that they are forms of. With items alone, the relaxation takes half of
//! each of two forms, which need half of each operand, and so on until nothing is paid for.

use std::collections::{BTreeMap, BTreeSet};

use microlp::{ComparisonOp, OptimizationDirection, Variable};

use super::Reduced;
use crate::base::collections::Map;
use crate::codegen::extract::{Candidate, Item};

pub struct Program {
    pub solver: microlp::Problem,
    /// Whether each is picked.
    pub variables: Map<Candidate, Variable>,
    values: Map<Item, usize>,
    /// For each value: whether any form of it is used, and those forms.
    forms: BTreeMap<usize, (Variable, Vec<Item>)>,
}

impl Program {
    pub(super) fn new(reduced: &Reduced, part: &[Item], value: &dyn Fn(Item) -> usize) -> Self {
        let mut solver = microlp::Problem::new(OptimizationDirection::Minimize);
        let candidates = part.iter().flat_map(|&item| &reduced.open[item]);
        let variables = candidates.map(|&it| (it, solver.add_binary_var(reduced.problem.cost(it)))).collect();
        let mut forms = BTreeMap::new();
        for &item in part {
            forms.entry(value(item)).or_insert_with(|| (solver.add_var(0.0, (0.0, 1.0)), Vec::new())).1.push(item);
        }
        let mut this = Self { solver, variables, values: part.iter().map(|&it| (it, value(it))).collect(), forms };
        part.iter().for_each(|&item| this.describe_item(reduced, item));
        let values: Vec<usize> = this.forms.keys().copied().collect();
        let needs: BTreeMap<_, _> = values.into_iter().map(|it| (it, this.describe_value(reduced, it))).collect();
        // Most cycles are short: moves between two forms, or a word that is half of a pair that is made of that word.
        let operands = |item: Item| reduced.open[item].iter().flat_map(|&it| reduced.operands(it));
        for &item in part {
            let others: BTreeSet<Item> =
                operands(item).filter(|&it| item < it && operands(it).any(|it| it == item)).collect();
            others.into_iter().for_each(|other| this.enter_items(reduced, &[item, other]));
        }
        for (&value, operands) in &needs {
            for &operand in operands.range(value..).filter(|operand| needs[operand].contains(&value)) {
                this.enter(reduced, &BTreeSet::from([value, operand]));
            }
        }
        this
    }

    fn picks<'c>(&self, candidates: impl IntoIterator<Item = &'c Candidate>) -> Vec<Variable> {
        candidates.into_iter().map(|candidate| self.variables[candidate]).collect()
    }

    /// The sum of `these` is at most that of `those`.
    fn at_most(&mut self, these: &[Variable], those: &[Variable]) {
        let mut terms: BTreeMap<Variable, f64> = these.iter().map(|&variable| (variable, 1.0)).collect();
        those.iter().for_each(|&variable| *terms.entry(variable).or_default() -= 1.0);
        terms.retain(|_, factor| *factor != 0.0);
        self.solver.add_constraint(Vec::from_iter(terms), ComparisonOp::Le, 0.0);
    }

    /// An item has at most one pick, and each operand of that has one.
    fn describe_item(&mut self, reduced: &Reduced, item: Item) {
        let picks = self.picks(&reduced.open[item]);
        self.at_most(&picks, &[self.forms[&self.values[&item]].0]);
        if reduced.required.contains(item) {
            self.solver.add_constraint(Vec::from_iter(picks.iter().map(|&it| (it, 1.0))), ComparisonOp::Eq, 1.0);
        }
        let mut users: BTreeMap<Item, BTreeSet<Candidate>> = BTreeMap::new();
        for &candidate in &reduced.open[item] {
            let operands = reduced.operands(candidate).filter(|&operand| !reduced.required.contains(operand));
            operands.for_each(|operand| _ = users.entry(operand).or_default().insert(candidate));
        }
        for (operand, users) in users {
            self.at_most(&self.picks(&users), &self.picks(&reduced.open[operand]));
        }
    }

    fn needs(&self, reduced: &Reduced, candidate: Candidate) -> impl Iterator<Item = usize> {
        reduced.operands(candidate).filter_map(|operand| self.values.get(&operand).copied())
    }

    /// The candidates of some values that need none of those values.
    fn entries(&self, reduced: &Reduced, values: &BTreeSet<usize>) -> Vec<Candidate> {
        let all = values.iter().flat_map(|value| &self.forms[value].1).flat_map(|&item| &reduced.open[item]);
        all.copied().filter(|&it| self.needs(reduced, it).all(|other| !values.contains(&other))).collect()
    }

    /// A value in use has a pick among its entries. So it needs an operand, unless that pick is one that does not.
    /// Gives those operands.
    fn describe_value(&mut self, reduced: &Reduced, value: usize) -> BTreeSet<usize> {
        let used = self.forms[&value].0;
        let entries = self.entries(reduced, &BTreeSet::from([value]));
        self.at_most(&[used], &self.picks(&entries));
        let operands: BTreeSet<usize> = entries.iter().flat_map(|&it| self.needs(reduced, it)).collect();
        for operand in &operands {
            let mut ways = self.picks(entries.iter().filter(|&&it| self.needs(reduced, it).all(|it| it != *operand)));
            ways.push(self.forms[operand].0);
            self.at_most(&[used], &ways);
        }
        operands
    }

    /// If any of the values is used, one of them has a pick that needs none of them.
    fn enter(&mut self, reduced: &Reduced, values: &BTreeSet<usize>) {
        let entries = self.picks(&self.entries(reduced, values));
        values.iter().for_each(|value| self.at_most(&[self.forms[value].0], &entries));
    }

    /// The same of items.
    fn enter_items(&mut self, reduced: &Reduced, cycle: &[Item]) {
        let is_entry = |&&candidate: &&Candidate| reduced.operands(candidate).all(|operand| !cycle.contains(&operand));
        let entries = self.picks(cycle.iter().flat_map(|&item| &reduced.open[item]).filter(is_entry));
        cycle.iter().for_each(|&item| self.at_most(&self.picks(&reduced.open[item]), &entries));
    }

    pub(super) fn forbid(&mut self, reduced: &Reduced, cycle: &[Item]) {
        self.enter_items(reduced, cycle);
        self.enter(reduced, &cycle.iter().map(|item| self.values[item]).collect());
    }
}
