//! Control-flow graphs, dominators and loops, shared by the IR and machine code.

mod dominators;
pub mod frequency;
mod loops;
mod runs;

use cranelift_entity::{SecondaryMap, entity_impl};
use smallvec::SmallVec;

pub use dominators::Dominators;
pub use loops::{Loop, Loops};
pub use runs::LiveWalk;

/// A basic block.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "block");

impl Block {
    /// Where every function starts. No edge leads to it.
    pub const ENTRY: Block = Block(0);
}

/// The edges between the blocks that the entry reaches.
#[derive(Clone)]
pub struct Graph {
    pub successors: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    pub predecessors: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    /// Reverse postorder, with a block's first successor before its second where there is a choice.
    pub order: Vec<Block>,
    /// One more than a block's index in `order`, and 0 for a block out of reach.
    rank: SecondaryMap<Block, u32>,
}

/// A map that need not grow an entry at a time.
fn table<T: Clone>(blocks: usize, default: T) -> SecondaryMap<Block, T> {
    let mut table = SecondaryMap::with_default(default);
    table.resize(blocks);
    table
}

impl Graph {
    pub fn new<I: IntoIterator<Item = Block>>(successors_of: impl Fn(Block) -> I) -> Self {
        Self::with_room(0, successors_of)
    }

    /// Faster, for a caller that knows how many blocks there are.
    pub fn with_room<I: IntoIterator<Item = Block>>(blocks: usize, successors_of: impl Fn(Block) -> I) -> Self {
        let mut successors = table(blocks, SmallVec::new());
        let mut rank = table(blocks, 0);
        let mut order = Vec::with_capacity(blocks);
        let mut stack = Vec::new();
        let mut next = Some(Block::ENTRY);
        loop {
            if let Some(block) = next.take().filter(|&block| rank[block] == 0) {
                rank[block] = 1;
                successors[block] = successors_of(block).into_iter().collect();
                stack.push((block, successors[block].len()));
            }
            match stack.pop() {
                None => break,
                Some((block, 0)) => order.push(block),
                Some((block, left)) => {
                    stack.push((block, left - 1));
                    next = Some(successors[block][left - 1]);
                }
            }
        }
        order.reverse();
        let mut predecessors = table(order.len().max(blocks), SmallVec::new());
        for (&block, position) in order.iter().zip(1..) {
            rank[block] = position;
            for &successor in &successors[block] {
                predecessors[successor].push(block);
            }
        }
        Self { successors, predecessors, order, rank }
    }

    pub fn reaches(&self, block: Block) -> bool {
        self.rank[block] != 0
    }

    /// The index of a reachable block in `order`.
    pub fn position(&self, block: Block) -> usize {
        self.rank[block] as usize - 1
    }
}

#[cfg(test)]
mod tests {
    use cranelift_entity::EntityRef;

    use super::*;

    fn graph(successors: &[&[usize]]) -> Graph {
        Graph::new(|block| successors[block.index()].iter().map(|&to| Block::new(to)))
    }

    #[test]
    fn the_arms_of_a_diamond_do_not_dominate_its_join() {
        let graph = graph(&[&[1, 2], &[3], &[3], &[], &[3]]);
        let dominators = Dominators::new(&graph);
        let [entry, left, right, join, dead] = [0, 1, 2, 3, 4].map(Block::new);
        assert_eq!(graph.order, [entry, left, right, join]);
        assert!(!graph.reaches(dead));
        assert_eq!(dominators.parent(join), Some(entry));
        assert!(dominators.dominates(entry, join) && !dominators.dominates(left, join));
        assert_eq!(dominators.common(left, right), entry);
    }

    #[test]
    fn nested_loops_have_their_depths() {
        let graph = graph(&[&[1], &[2], &[2, 3], &[1, 4], &[]]);
        let loops = Loops::new(&graph, &Dominators::new(&graph));
        assert_eq!([0, 1, 2, 3, 4].map(|block| loops.depth(Block::new(block))), [0, 1, 2, 1, 0]);
        let outer = loops.innermost(Block::new(1)).unwrap();
        assert!(loops.contains(outer, Block::new(2)) && !loops.contains(outer, Block::new(4)));
    }

    #[test]
    fn a_loop_contains_the_blocks_that_it_is_around() {
        let graph = graph(&[&[1], &[2], &[2, 3, 6], &[4], &[4, 5], &[3, 1], &[7], &[7, 8], &[6, 9], &[]]);
        let loops = Loops::new(&graph, &Dominators::new(&graph));
        assert_eq!(loops.all().count(), 6);
        for (this, block) in loops.all().flat_map(|this| (0..10).map(move |block| (this, Block::new(block)))) {
            assert_eq!(loops.contains(this, block), loops.around(block).any(|other| other == this));
        }
    }
}
