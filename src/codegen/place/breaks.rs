//! Chooses the code after an exit of a loop that is laid out within the loop.
//!
//! Lanes that leave a loop wait for the others, in a mask for each exit block. With many exits those masks fill the SGPRs,
//! and each needs a phi wherever the wave's ways join. So then the lanes run what comes before their `break` at once, and
//! all wait where they meet.

use cranelift_entity::SecondaryMap;

use crate::base::graph::{Block, Dominators, Graph, Loop, Loops};
use crate::codegen::machine::Selected;

/// The blocks that one block dominates.
#[derive(Clone, Copy, Default)]
struct Region {
    insts: usize,
    /// Whether it has a back edge, or needs all its lanes together.
    stays: bool,
}

/// The loop that takes in each block, if one does.
pub(super) type Hosts = SecondaryMap<Block, Option<Loop>>;

pub(super) fn hosts(
    selected: &Selected,
    graph: &Graph,
    dominators: &Dominators,
    loops: &Loops,
    end: Block,
    most_exits: usize,
) -> Hosts {
    let is_latch = |block: Block| graph.successors[block].iter().any(|&to| dominators.dominates(to, block));
    let mut regions: SecondaryMap<Block, Region> = SecondaryMap::new();
    let mut exits: SecondaryMap<Loop, Vec<Block>> = SecondaryMap::new();
    for &block in graph.order.iter().rev().filter(|&&block| block != end) {
        let Some(parent) = dominators.parent(block) else { continue };
        regions[block].insts += selected.blocks[block].insts.len();
        regions[block].stays |= selected.blocks[block].is_convergent || is_latch(block);
        regions[parent].insts += regions[block].insts;
        regions[parent].stays |= regions[block].stays;
        if let Some(this) = loops.innermost(parent).filter(|&this| !loops.contains(this, block))
            && graph.predecessors[block].len() == 1
        {
            exits[this].push(block);
        }
    }
    let mut hosts = SecondaryMap::new();
    for (this, exits) in exits.iter().filter(|(_, exits)| exits.len() > most_exits) {
        // If the other exits return, this one has all that follows the loop.
        let largest = exits.iter().max_by_key(|&&exit| regions[exit].insts);
        for exit in exits.iter().filter(|&exit| Some(exit) != largest) {
            if !regions[*exit].stays && !is_latch(graph.predecessors[*exit][0]) {
                hosts[*exit] = Some(this);
            }
        }
    }
    for &block in graph.order.iter().filter(|&&block| block != end) {
        hosts[block] = dominators.parent(block).and_then(|parent| hosts[parent]).or(hosts[block]);
    }
    hosts
}
