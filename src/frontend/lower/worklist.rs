//! The order in which a reader translates blocks: each after an edge has reached it, and so after all that dominate it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::Hash;

use super::*;

/// A function's blocks, by their positions in the source. `L` is the reader's label, and `A` an argument of a phi.
pub struct Worklist<L, A> {
    pub positions: Map<L, usize>,
    /// The IR block of each that an edge has reached.
    pub blocks: Vec<Option<Block>>,
    reached: BinaryHeap<Reverse<(usize, Block)>>,
    /// What the phis of a block take from a predecessor.
    incoming: Map<(usize, L), SmallVec<[A; 4]>>,
}

impl<L: Eq + Hash, A> Worklist<L, A> {
    pub fn new(labels: impl ExactSizeIterator<Item = L>) -> Self {
        let blocks = vec![None; labels.len()];
        Self { positions: labels.zip(0..).collect(), blocks, reached: BinaryHeap::new(), incoming: Map::default() }
    }

    pub fn reach(&mut self, position: usize, block: Block) {
        self.blocks[position] = Some(block);
        self.reached.push(Reverse((position, block)));
    }

    pub fn pop(&mut self) -> Option<(usize, Block)> {
        self.reached.pop().map(|first| first.0)
    }

    /// A switch with several cases for one block may name its own block several times in a phi. The first counts.
    pub fn add_incoming(&mut self, position: usize, phi: usize, from: L, argument: A) {
        let arguments = self.incoming.entry((position, from)).or_default();
        arguments.extend((arguments.len() == phi).then_some(argument));
    }

    pub fn incoming(&self, position: usize, from: L) -> &[A] {
        self.incoming.get(&(position, from)).map_or(&[], |arguments| arguments)
    }
}
