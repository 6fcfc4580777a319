//! Guesses how often a wave runs each block.

use cranelift_entity::SecondaryMap;

use super::{Candidates, Skeleton};
use crate::base::graph::{Block, Loop, Loops};
use crate::optimiser::egraph::Timeline;

const ITERATIONS: f64 = 8.0;
/// A wave mostly runs both sides of a branch that its lanes take separately.
const DIVERGENT_SIDE: f64 = 0.9;

pub fn frequencies(skeleton: &Skeleton, menu: &Candidates, loops: &Loops) -> SecondaryMap<Block, f64> {
    let Timeline { dominators, .. } = &menu.saturator.timeline;
    let mut frequencies = SecondaryMap::with_default(0.0);
    frequencies[Block::ENTRY] = 1.0;
    for (block, data) in &skeleton.blocks {
        let inner = loops.innermost(block);
        let heads = inner.filter(|&inner| loops.header(inner) == block);
        let level: Option<Loop> = heads.map_or(inner, |inner| loops.parent(inner));
        let mut above = std::iter::successors(dominators.parent(block), |&above| dominators.parent(above));
        let most = above.find(|&above| loops.innermost(above) == level).map_or(1.0, |above| frequencies[above]);
        let own = f64::min(frequencies[block], most) * if heads.is_some() { ITERATIONS } else { 1.0 };
        frequencies[block] = own.clamp(1e-100, 1e100);
        let leaves = data.edges.iter().any(|edge| inner.is_some_and(|inner| !loops.contains(inner, edge.to)));
        let share = match data.condition {
            Some((condition, _)) if !leaves && menu.facts(condition).uniform => 0.5,
            Some(_) if !leaves => DIVERGENT_SIDE,
            _ => 1.0,
        };
        for edge in data.edges.iter().filter(|edge| edge.to > block) {
            frequencies[edge.to] += own * share;
        }
    }
    frequencies
}
