//! Why two nodes are in one class, from the forest of unions that egg keeps for its explanations.
//!
//! egg's own proof terms hold every operand down to the leaves, and are built by recursion. That is too much for each
//! instruction of a kernel whose values are 50,000 operations deep, so this walks the same edges within one class.

use std::collections::VecDeque;

use egg::{Id, Language};

use super::names::Names;
use crate::Rules;
use crate::base::collections::Map;
use crate::optimiser::egraph::{ENode, FiringId};

/// The most nodes that one search visits.
const MOST_VISITS: usize = 1024;

pub struct Proofs {
    /// An edge with no firing is a congruence.
    edges: Map<Id, Vec<(Id, Option<FiringId>)>>,
    /// Every node that a class has had, those that were replaced too.
    members: Map<Id, Vec<Id>>,
}

impl Proofs {
    pub fn new(names: &Names, rules: &Rules) -> Self {
        let graph = &names.saturator.graph;
        let firings = &names.record.firings;
        let mut at_node: Map<Id, Vec<FiringId>> = Map::default();
        firings.iter().for_each(|(id, firing)| at_node.entry(firing.class).or_default().push(id));
        let mut edges: Map<Id, Vec<_>> = Map::default();
        let mut link = |first, second, firing| {
            edges.entry(first).or_default().push((second, firing));
            edges.entry(second).or_default().push((first, firing));
        };
        for (right, left, rule) in graph.get_union_equalities() {
            let named = at_node.get(&left).into_iter().flatten().copied();
            let named = named.filter(|&id| rules.rules[firings[id].instance.rule].name == rule.as_str());
            let relaxing = names.record.births.get(&right).and_then(|birth| birth.firing);
            link(left, right, named.min_by_key(|&id| firings[id].right != Ok(right) && Some(id) != relaxing));
        }
        let mut members: Map<Id, Vec<Id>> = Map::default();
        let mut firsts: Map<ENode, Id> = Map::default();
        for (id, node) in graph.nodes().iter().enumerate().map(|(id, node)| (Id::from(id), node)) {
            members.entry(graph.find(id)).or_default().push(id);
            let first = *firsts.entry(node.map_children(|operand| graph.find(operand))).or_insert(id);
            if first != id {
                link(first, id, None);
            }
        }
        Self { edges, members }
    }

    pub fn members(&self, class: Id) -> &[Id] {
        &self.members[&class]
    }

    /// The firings on the shortest way from a node to one that `is_goal` accepts.
    pub fn path(&self, from: Id, is_goal: impl Fn(Id) -> bool) -> Vec<FiringId> {
        let mut before: Map<Id, (Id, Option<FiringId>)> = Map::default();
        let mut waiting = VecDeque::from([from]);
        let mut goal = Some(from).filter(|&from| is_goal(from));
        while let Some(id) = waiting.pop_front().filter(|_| goal.is_none()) {
            for &(next, firing) in self.edges.get(&id).into_iter().flatten() {
                if goal.is_some() || before.len() == MOST_VISITS {
                    break;
                }
                if next != from && !before.contains_key(&next) {
                    before.insert(next, (id, firing));
                    waiting.push_back(next);
                    goal = Some(next).filter(|&next| is_goal(next));
                }
            }
        }
        let steps = std::iter::successors(goal.and_then(|goal| before.get(&goal)), |(id, _)| before.get(id));
        steps.filter_map(|&(_, firing)| firing).collect()
    }
}
