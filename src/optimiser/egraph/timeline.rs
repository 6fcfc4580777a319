//! Numbers the program points of a kernel, so that a class can say from where on it can be computed.

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::base::graph::{Block, Dominators, Graph, Loops};
use crate::ir::Line;

/// The start of a block, or an instruction. One that dominates another has the lower number.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position(u32);
entity_impl!(Position, "at");

impl Position {
    pub const START: Self = Self(0);
}

pub struct Timeline {
    places: PrimaryMap<Position, (Block, Line)>,
    pub graph: Graph,
    pub dominators: Dominators,
    pub loops: Loops,
}

impl Timeline {
    pub fn new(graph: Graph) -> Self {
        let dominators = Dominators::new(&graph);
        let loops = Loops::new(&graph, &dominators);
        Self { places: [(Block::ENTRY, Line::default())].into_iter().collect(), graph, dominators, loops }
    }

    /// Blocks must come in reverse postorder.
    pub fn advance(&mut self, block: Block, line: Line) -> Position {
        self.places.push((block, line))
    }

    pub fn block(&self, position: Position) -> Block {
        self.places[position].0
    }

    pub fn line(&self, position: Position) -> Line {
        self.places[position].1
    }

    /// How many loops hold a position.
    pub fn depth(&self, position: Position) -> u32 {
        self.loops.depth(self.block(position))
    }

    pub fn dominates(&self, first: Position, second: Position) -> bool {
        first <= second && self.dominators.dominates(self.block(first), self.block(second))
    }
}
