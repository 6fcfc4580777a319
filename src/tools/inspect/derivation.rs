//! The firings that each pick of the extractor rests on.
//!
//! A pick was offered by a selection rule, which matched some nodes. Each of those came from the source or from an earlier
//! firing, and is equal to the operand that its user was written with by a chain of further firings.

use std::collections::BTreeSet;

use cranelift_entity::{EntityRef, SecondaryMap};
use egg::Id;
use smallvec::SmallVec;

use super::Subject;
use super::names::Names;
use super::proofs::Proofs;
use crate::base::collections::Map;
use crate::codegen::extract::{Candidate, Item};
use crate::codegen::select::Recipe;
use crate::optimiser::egraph::{EGraph, ENode, FiringId, Label};
use crate::rules::{Head, Pseudo, TermId};

/// The most firings that are traced for one pick. A chain of folded constants can be as long as the kernel.
const MOST_STEPS: usize = 48;

type Operands = SmallVec<[Id; 4]>;

pub struct Derivations<'d> {
    subject: &'d Subject<'d>,
    names: &'d Names<'d>,
    graph: &'d EGraph,
    proofs: Proofs,
    /// The firings that offered each choice: by the class that gained it, and by the choice itself.
    by_class: Map<Id, Vec<(FiringId, ENode)>>,
    by_choice: Map<(Label, Operands), FiringId>,
    /// The nodes of each class that its users were written with.
    wanted: Map<Id, BTreeSet<Id>>,
    /// For each item in use.
    pub steps: SecondaryMap<Item, BTreeSet<FiringId>>,
}

impl<'d> Derivations<'d> {
    pub fn new(subject: &'d Subject<'d>, names: &'d Names<'d>) -> Self {
        let graph = &names.saturator.graph;
        let proofs = Proofs::new(names, &subject.compiler.rules);
        let (by_class, by_choice, wanted, steps) = Default::default();
        let mut this = Self { subject, names, graph, proofs, by_class, by_choice, wanted, steps };
        let roots =
            names.record.firings.iter().filter_map(|(id, firing)| Some((id, firing.class, firing.right.err()?)));
        let births = (0..graph.nodes().len()).map(Id::from).filter_map(|id| Some((id, names.record.births.get(&id)?)));
        let inner = births.filter_map(|(class, birth)| Some((birth.firing?, class, birth.written)));
        for (firing, class, choice) in
            roots.chain(inner.filter(|(.., node)| node.head().is_some_and(Head::is_selected)))
        {
            this.by_class.entry(graph.find(class)).or_default().push((firing, choice));
            let key = (choice.label, this.operands(&choice));
            this.by_choice.entry(key).or_insert(firing);
        }
        for (id, _) in subject.stages.skeleton.demands() {
            this.wanted.entry(graph.find(id)).or_default().insert(id);
        }
        for item in subject.used().into_iter().rev() {
            this.steps[item] = this.derive(item);
        }
        this
    }

    /// Their classes, in no telling order.
    fn operands(&self, node: &ENode) -> Operands {
        let mut operands: Operands = node.operands().iter().map(|&id| self.graph.find(id)).collect();
        operands.sort_unstable();
        operands
    }

    /// The firings that offered a candidate, the outermost first. Leaves, constants and moves have none.
    pub fn selectors(&self, item: Item, candidate: Candidate) -> SmallVec<[FiringId; 2]> {
        let candidates = self.subject.stages.candidates;
        let needs = candidates.problem.operands(candidate);
        let classes: Operands = needs.iter().map(|&operand| candidates.items[operand].0).collect();
        let starts_so = |node: &ENode| node.operands().iter().zip(&classes).all(|(&id, &it)| self.graph.find(id) == it);
        let offers = self.by_class.get(&candidates.items[item].0).into_iter().flatten();
        let find =
            |fits: &dyn Fn(FiringId, &ENode) -> bool| offers.clone().find(|(id, node)| fits(*id, node)).map(|it| it.0);
        let rule = |firing: FiringId| Some(self.names.record.firings[firing].instance.rule);
        let found = match candidates.recipes[candidate] {
            Recipe::Instruction(instruction) => {
                let node = instruction.node;
                let operands = self.operands(&instruction.node);
                match find(&|_, choice| choice.label == node.label && self.operands(choice) == operands) {
                    Some(plain) if rule(plain) == node.rule() => [Some(plain), None],
                    // An output modifier, on an instruction of its operand's class.
                    _ => [find(&|id, _| rule(id) == node.rule()), self.by_choice.get(&(node.label, operands)).copied()],
                }
            }
            Recipe::Result(_) => {
                let whole =
                    candidates.problem.candidates(needs[0]).find_map(|candidate| match candidates.recipes[candidate] {
                        Recipe::Instruction(instruction) => Some(instruction),
                        _ => None,
                    });
                let fits = |_, choice: &ENode| match (choice.head(), whole) {
                    (Some(Head::Machine(machine)), Some(whole)) => {
                        machine.opcode == whole.machine.opcode && self.operands(choice) == self.operands(&whole.node)
                    }
                    _ => false,
                };
                [find(&fits), None]
            }
            Recipe::Pseudo(pseudo) => [find(&|_, choice| choice.pseudo() == Some(pseudo) && starts_so(choice)), None],
            Recipe::Address { offset } => {
                let fits = |_, choice: &ENode| {
                    let Some((&last, registers)) = choice.operands().split_last() else { return false };
                    let known = candidates.facts(last).known;
                    let is_offset = known.constant().is_some_and(|bits| known.width.signed(bits) == i64::from(offset));
                    is_offset && registers.len() == classes.len().max(1) && starts_so(choice)
                };
                [find(&fits), None]
            }
            Recipe::Same if classes[0] != candidates.items[item].0 => {
                [find(&|_, choice| choice.pseudo() == Some(Pseudo::Relaxed) && starts_so(choice)), None]
            }
            _ => [None; 2],
        };
        let mut firings: SmallVec<_> = found.into_iter().flatten().collect();
        firings.dedup();
        firings
    }

    fn derive(&mut self, item: Item) -> BTreeSet<FiringId> {
        let candidates = self.subject.stages.candidates;
        let pick = self.subject.pick(item).expect("it is in use");
        let class = candidates.items[item].0;
        let mut waiting = self.selectors(item, pick).into_vec();
        let goal = match candidates.recipes[pick] {
            Recipe::Leaf(_) => self.find(class, |node| node.as_leaf().is_some()),
            _ => waiting.first().and_then(|&firing| self.root(firing)).filter(|&id| self.graph.find(id) == class),
        };
        if let Some(goal) = goal {
            for written in self.wanted.remove(&class).unwrap_or_default() {
                waiting.extend(self.proofs.path(written, |id| id == goal));
            }
        }
        // Breadth first, so that what the limit cuts off lies furthest back.
        let mut steps = BTreeSet::new();
        let mut next = 0;
        while let Some(&firing) = waiting.get(next).filter(|_| steps.len() < MOST_STEPS) {
            next += 1;
            if steps.insert(firing) {
                self.premises(firing, &mut waiting);
            }
        }
        steps
    }

    fn find(&self, class: Id, fits: impl Fn(&ENode) -> bool) -> Option<Id> {
        self.proofs.members(self.graph.find(class)).iter().copied().find(|&id| fits(self.graph.id_to_node(id)))
    }

    /// The node that a firing's left side matched.
    pub fn root(&self, firing: FiringId) -> Option<Id> {
        let firing = &self.names.record.firings[firing];
        if !firing.instance.selects {
            return Some(firing.class);
        }
        let operands = self.operands(&firing.node);
        self.find(firing.class, |node| node.label == firing.node.label && self.operands(node) == operands)
    }

    /// Adds the firings without which this one would have had nothing to match.
    fn premises(&mut self, id: FiringId, found: &mut Vec<FiringId>) {
        let graph = self.graph;
        let record = self.names.record;
        let firing = &record.firings[id];
        let instance = record.firings[id].instance;
        let class = |term: TermId| instance.places[term.index()].map(|at| graph.find(firing.places[usize::from(at)]));
        match firing.right {
            Err(choice) => {
                let built = choice.operands().iter().filter(|operand| !firing.places.contains(operand));
                built.for_each(|&operand| self.want(operand, found));
            }
            // Only a `relaxed` leads from the left side's class to the right side's.
            Ok(right) if graph.find(right) != graph.find(firing.class) => self.want(right, found),
            Ok(_) => {}
        }
        let mut waiting = Vec::from_iter(self.root(id).map(|root| (instance.left, root)));
        while let Some((term, node)) = waiting.pop() {
            let Some(birth) = record.births.get(&node) else { continue };
            found.extend(birth.firing);
            // Where a rule used a value that it had matched, the id names a class and no node.
            let is_node = |id: &Id| birth.firing.is_none_or(|by| !record.firings[by].places.contains(id));
            for &operand in instance.terms[term].operands() {
                let written = birth.written.operands().iter().copied();
                let written = written.filter(is_node).find(|&id| Some(graph.find(id)) == class(operand));
                let Some((Head::Op(op), within)) = instance.head(operand).zip(class(operand)) else {
                    written.into_iter().for_each(|written| self.want(written, found));
                    continue;
                };
                let mut classes: Operands =
                    instance.terms[operand].operands().iter().filter_map(|&it| class(it)).collect();
                classes.sort_unstable();
                let fits = |node: &ENode| {
                    matches!(node.head(), Some(Head::Op(has)) if has.name == op.name) && self.operands(node) == classes
                };
                let through = |node: &ENode| self.find(node.operands()[0], fits).filter(|_| node.pseudo().is_some());
                let relaxed = |node: &ENode| node.pseudo() == Some(Pseudo::Relaxed) && through(node).is_some();
                let Some(member) = self.find(within, fits).or_else(|| self.find(within, relaxed)) else { continue };
                found.extend(written.into_iter().flat_map(|written| self.proofs.path(written, |id| id == member)));
                waiting.push((operand, through(graph.id_to_node(member)).unwrap_or(member)));
            }
        }
    }

    /// Notes that a node's value is needed. A constant has no pick of its own to account for the way there.
    fn want(&mut self, id: Id, found: &mut Vec<FiringId>) {
        if self.graph[id].data.known.constant().is_some() {
            found.extend(self.proofs.path(id, |id| self.graph.id_to_node(id).as_constant().is_some()));
        } else {
            self.wanted.entry(self.graph.find(id)).or_default().insert(id);
        }
    }
}
