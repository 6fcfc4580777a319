//! Bottom-up list scheduling for register pressure: looks for an order of a block that needs fewer VGPRs.

use std::collections::BinaryHeap;

use super::dependences::{Dependences, InstIndex, VECTOR};

/// Which instruction comes next, from the end of the block upwards, when each would add to the live registers.
#[derive(Clone, Copy)]
enum Preference {
    /// The last in the present order.
    Latest,
    /// The one that was last to become ready, which finishes an expression before it starts another.
    Deepest,
}

pub(super) fn leaner_order(graph: &Dependences) -> Option<Vec<InstIndex>> {
    let orders = [Preference::Latest, Preference::Deepest].map(|preference| upwards(graph, preference));
    let with_peak = |order: Vec<InstIndex>| (graph.peak(order.iter().copied())[VECTOR], order);
    let (peak, order) = orders.into_iter().map(with_peak).min_by_key(|(peak, _)| *peak)?;
    (peak < graph.peak(0..graph.len())[VECTOR]).then_some(order)
}

/// The present order, but with each scalar load just before the first instruction that needs it.
pub(super) fn with_late_scalar_loads(graph: &Dependences) -> Vec<InstIndex> {
    let mut places = Vec::from_iter(0..graph.len());
    for (node, unit) in graph.units.iter().enumerate().rev().filter(|(_, unit)| unit.unit == crate::isa::Unit::Smem) {
        places[node] = unit.after.iter().map(|&(later, _)| places[later as usize]).min().unwrap_or(graph.len());
    }
    let mut order = Vec::from_iter(0..graph.len());
    order.sort_by_key(|&node| places[node]);
    order
}

fn upwards(graph: &Dependences, preference: Preference) -> Vec<InstIndex> {
    let mut is_live: Vec<bool> = graph.values.iter().map(|it| it.is_live_out || it.file != Some(VECTOR)).collect();
    let growth_of = |node: InstIndex| {
        let unit = &graph.units[node];
        unit.uses.iter().filter(|&&value| !is_live[value as usize]).count() as i32 - unit.defines[VECTOR]
    };
    let mut growth: Vec<i32> = (0..graph.len()).map(growth_of).collect();
    let mut blockers: Vec<usize> = graph.units.iter().map(|unit| unit.after.len()).collect();
    let mut is_placed = vec![false; graph.len()];
    let mut order = Vec::with_capacity(graph.len());
    let key = |node: InstIndex, growth: i32, time: usize| match preference {
        Preference::Latest => (growth <= 0, 0, node),
        Preference::Deepest => (growth <= 0, time, node),
    };
    let mut ready: BinaryHeap<_> =
        (0..graph.len()).filter(|&node| blockers[node] == 0).map(|node| key(node, growth[node], 0)).collect();
    while let Some((_, _, node)) = ready.pop() {
        if std::mem::replace(&mut is_placed[node], true) {
            continue;
        }
        order.push(node);
        for &value in &graph.units[node].uses {
            if std::mem::replace(&mut is_live[value as usize], true) {
                continue;
            }
            for user in graph.values[value as usize].users.iter().map(|&user| user as InstIndex) {
                growth[user] -= 1;
                if growth[user] == 0 && blockers[user] == 0 {
                    ready.push(key(user, 0, order.len()));
                }
            }
        }
        for from in graph.units[node].before.iter().map(|&(from, _)| from as InstIndex) {
            blockers[from] -= 1;
            if blockers[from] == 0 {
                ready.push(key(from, growth[from], order.len()));
            }
        }
    }
    order.reverse();
    order
}
