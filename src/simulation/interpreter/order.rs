//! Reconvergence: where lanes that have diverged meet again.
//!
//! A wave always runs the waiting lanes whose step is first in one order. That order follows the edges, keeps each loop
//! together, and puts the return to a loop's header last in it. So lanes meet at the first block that their paths
//! share, start each iteration together, and wait outside a loop until all have left.

use cranelift_entity::SecondaryMap;

use crate::base::graph::{Dominators, Loops};
use crate::ir::{Block, Function};

pub struct Order {
    /// The block of each step.
    pub blocks: Vec<Block>,
    /// The step to which each of a block's edges leads.
    pub targets: SecondaryMap<Block, [usize; 2]>,
}

impl Order {
    pub fn new(function: &Function) -> Self {
        let graph = function.graph();
        let dominators = Dominators::new(&graph);
        let loops = Loops::new(&graph, &dominators);
        let entries = graph.order.iter().map(|&block| (block, false));
        let mut steps: Vec<_> = entries.chain(loops.all().map(|this| (loops.header(this), true))).collect();
        steps.sort_by_cached_key(|&(block, again)| {
            let mut path: Vec<_> = loops.around(block).map(|this| graph.position(loops.header(this))).collect();
            path.reverse();
            path.push(if again { usize::MAX } else { graph.position(block) });
            path
        });
        let mut step_of: SecondaryMap<Block, [usize; 2]> = SecondaryMap::new();
        for (step, &(block, again)) in steps.iter().enumerate() {
            step_of[block][usize::from(again)] = step;
        }
        let mut targets: SecondaryMap<Block, [usize; 2]> = SecondaryMap::new();
        for &block in &graph.order {
            for (index, &to) in graph.successors[block].iter().enumerate() {
                targets[block][index] = step_of[to][usize::from(dominators.dominates(to, block))];
            }
        }
        Self { blocks: steps.into_iter().map(|(block, _)| block).collect(), targets }
    }
}
