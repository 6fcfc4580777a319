//! The classic extractor, which pays for an operand once for each use.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;

use super::{Candidate, Choices, Item, Problem};

/// Knuth's generalisation of Dijkstra's algorithm. The trees of a hash function outgrow a float, and then all tie.
pub fn tree(problem: &Problem) -> Choices {
    let mut users: SecondaryMap<Item, Vec<(Item, Candidate)>> = SecondaryMap::new();
    let mut missing: SecondaryMap<Candidate, usize> = SecondaryMap::new();
    let mut prices: SecondaryMap<Candidate, f64> = SecondaryMap::new();
    // The bits of floats that are not negative are in the floats' order.
    let mut offers = BinaryHeap::new();
    for item in problem.items() {
        for candidate in problem.candidates(item) {
            (missing[candidate], prices[candidate]) = (problem.operands(candidate).len(), problem.cost(candidate));
            problem.operands(candidate).iter().for_each(|&operand| users[operand].push((item, candidate)));
            if missing[candidate] == 0 {
                offers.push(Reverse((prices[candidate].to_bits(), candidate, item)));
            }
        }
    }
    let mut choices = Choices::new();
    while let Some(Reverse((price, candidate, item))) = offers.pop() {
        if choices[item].is_some() {
            continue;
        }
        choices[item] = candidate.into();
        for &(user, candidate) in &users[item] {
            prices[candidate] += f64::from_bits(price);
            missing[candidate] -= 1;
            if missing[candidate] == 0 {
                offers.push(Reverse((prices[candidate].to_bits(), candidate, user)));
            }
        }
    }
    choices
}
