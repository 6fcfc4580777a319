//! The exact extractor: an integer program with a variable for each candidate.
//!
//! What every solution needs is paid for anyway, so it cuts the problem into parts that are solved one by one. Cycles are
//! ruled out as they turn up. The limits are counts, so that the result does not depend on the machine.

mod program;

use cranelift_entity::{EntitySet, SecondaryMap};
use microlp::SolveOptions;

use self::program::Program;
use super::components::Components;
use super::method::Extracted;
use super::solution::Flaw;
use super::tree::tree;
use super::{Candidate, Choices, Item, Problem};
use crate::base::collections::{Map, Set};

/// For each part. One that is past a limit keeps the best picks that were found.
const MOST_CANDIDATES: usize = 6000;
const MOST_BRANCHES: u64 = 500;
const MOST_CYCLES: usize = 32;

/// Starts from the search's choices, and gives none that cost more.
pub fn improve(problem: &Problem, mut choices: Choices, value: &dyn Fn(Item) -> usize) -> Extracted {
    if problem.total(&choices).is_err() {
        return Extracted { choices, optimal: None };
    }
    let mut reduced = Reduced::new(problem, &mut choices);
    reduced.require();
    let mut optimal = true;
    for part in reduced.parts() {
        optimal &= reduced.solve(&part, &mut choices, value);
    }
    Extracted { choices, optimal: Some(optimal) }
}

struct Reduced<'p> {
    problem: &'p Problem,
    components: Components,
    /// The candidates worth trying. An item that can be had for nothing has none.
    open: SecondaryMap<Item, Vec<Candidate>>,
    /// The items that every solution uses.
    required: EntitySet<Item>,
}

impl<'p> Reduced<'p> {
    /// Settles the items that cost nothing, and drops each candidate that needs all that a cheaper one does.
    fn new(problem: &'p Problem, choices: &mut Choices) -> Self {
        let trees = tree(problem);
        let solvable: Vec<Item> = problem.items().filter(|&item| trees[item].is_some()).collect();
        let mut free = EntitySet::new();
        for item in problem.used(&solvable, &trees).expect("trees have no cycles") {
            let pick = trees[item].unwrap();
            if problem.cost(pick) == 0.0 && problem.operands(pick).iter().all(|&operand| free.contains(operand)) {
                free.insert(item);
                choices[item] = pick.into();
            }
        }
        let mut open: SecondaryMap<Item, Vec<Candidate>> = SecondaryMap::new();
        for &item in solvable.iter().filter(|&&item| !free.contains(item)) {
            let is_usable = |&operand: &Item| operand != item && trees[operand].is_some();
            let mut candidates: Vec<_> =
                problem.candidates(item).filter(|&it| problem.operands(it).iter().all(is_usable)).collect();
            candidates.sort_by(|&a, &b| problem.cost(a).total_cmp(&problem.cost(b)));
            for candidate in candidates {
                let is_had = |operand: &Item| free.contains(*operand) || problem.operands(candidate).contains(operand);
                let beaten = open[item].iter().any(|&cheaper| problem.operands(cheaper).iter().all(is_had));
                if !beaten || choices[item] == candidate.into() {
                    open[item].push(candidate);
                }
            }
        }
        Self { problem, components: Components::new(problem), open, required: EntitySet::new() }
    }

    /// The operands that cost something.
    fn operands(&self, candidate: Candidate) -> impl Iterator<Item = Item> {
        self.problem.operands(candidate).iter().copied().filter(|&operand| !self.open[operand].is_empty())
    }

    fn require(&mut self) {
        let mut waiting = self.problem.roots.clone();
        while let Some(item) = waiting.pop() {
            let Some(&first) = self.open[item].first() else { continue };
            if self.required.insert(item) {
                let is_common = |operand: &Item| {
                    self.open[item].iter().all(|&other| self.problem.operands(other).contains(operand))
                };
                waiting.extend(self.operands(first).filter(is_common));
            }
        }
    }

    /// Sets of items whose picks do not affect those of any other set.
    fn parts(&self) -> Vec<Vec<Item>> {
        let mut neighbours: SecondaryMap<Item, Vec<Item>> = SecondaryMap::new();
        let (mut waiting, mut reached): (Vec<Item>, _) = (self.required.iter().collect(), self.required.clone());
        while let Some(item) = waiting.pop() {
            for operand in self.open[item].iter().flat_map(|&candidate| self.operands(candidate)) {
                if !self.required.contains(operand) || self.components.together(item, operand) {
                    neighbours[item].push(operand);
                    neighbours[operand].push(item);
                }
                waiting.extend(reached.insert(operand).then_some(operand));
            }
        }
        let mut parts = Vec::new();
        let mut seen = EntitySet::new();
        for start in self.required.iter() {
            let mut part = Vec::from_iter(seen.insert(start).then_some(start));
            let mut next = 0;
            while let Some(&item) = part.get(next) {
                part.extend(neighbours[item].iter().filter(|&&other| seen.insert(other)));
                next += 1;
            }
            parts.extend((!part.is_empty()).then_some(part));
        }
        parts
    }

    /// Says whether the part's picks are now known to be the best.
    fn solve(&self, part: &[Item], choices: &mut Choices, value: &dyn Fn(Item) -> usize) -> bool {
        let candidates = || part.iter().flat_map(|&item| self.open[item].iter().map(move |&it| (item, it)));
        match candidates().count() {
            count if count == part.len() => return true,
            count if count > MOST_CANDIDATES => return false,
            _ => {}
        }
        let mut program = Program::new(self, part, value);
        let (mut cost, start) = self.usage(part, choices).expect("the search's choices have no cycle");
        let hint = |(item, it): (Item, Candidate)| f64::from(start.contains(&item) && choices[item] == it.into());
        let mut options = SolveOptions::default();
        options.node_limit = Some(MOST_BRANCHES);
        options.warm_start = Some(candidates().map(|pair| (program.variables[&pair.1], hint(pair))).collect());
        for _ in 0..MOST_CYCLES {
            let Ok(outcome) = program.solver.solve_with(options.clone()) else { break };
            let Some(solution) = outcome.solution() else { break };
            let old: Map<_, _> = part.iter().map(|&item| (item, choices[item])).collect();
            for (item, candidate) in candidates().filter(|(_, it)| solution.var_value(program.variables[it]) > 0.5) {
                choices[item] = candidate.into();
            }
            // Each cycle is ruled out for the next try, and undone so that the next one shows.
            let mut acyclic = true;
            while let Err(Flaw::Cycle(cycle)) = self.usage(part, choices) {
                program.forbid(self, &cycle);
                cycle.iter().for_each(|item| choices[*item] = old[item]);
                acyclic = false;
            }
            match self.usage(part, choices) {
                Ok((new, _)) if new < cost => cost = new,
                _ => old.into_iter().for_each(|(item, old)| choices[item] = old),
            }
            if acyclic || !outcome.is_optimal() {
                return outcome.is_optimal();
            }
        }
        false
    }

    /// The cost of the part's picks, and the items of it that are in use.
    fn usage(&self, part: &[Item], choices: &Choices) -> Result<(f64, Set<Item>), Flaw> {
        let roots: Vec<Item> = part.iter().copied().filter(|&item| self.required.contains(item)).collect();
        let members: Set<Item> = part.iter().copied().collect();
        let mut used = self.problem.used(&roots, choices)?;
        used.retain(|item| members.contains(item));
        Ok((used.iter().map(|&item| self.problem.cost(choices[item].unwrap())).sum(), used.into_iter().collect()))
    }
}
