//! A body's control-flow graph with its dominators and loops.

use std::cell::OnceCell;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use crate::Result;
use crate::base::error::refuse;
use crate::base::graph::{Dominators, Graph, Loop, Loops, frequency};
use crate::ir::{Block, Value};
use crate::optimiser::body::{Body, Exit};

/// Twice what SPIR-V allows. Each level keeps a mask alive, so the time of several passes grows with the square of it.
const MOST_NESTING: usize = 2048;

pub fn check_nesting(depth: usize) -> Result<()> {
    if depth > MOST_NESTING {
        refuse!("its branches and loops are nested deeper than the limit of {MOST_NESTING}");
    }
    Ok(())
}

/// All but `new` and `nested_order` want the form that `simplify_cfg` leaves.
pub struct Cfg {
    pub graph: Graph,
    pub dominators: Dominators,
    pub loops: Loops,
    exits: OnceCell<SecondaryMap<Loop, Vec<(Block, Block)>>>,
}

impl Cfg {
    pub fn new(body: &Body) -> Self {
        let graph = body.graph();
        let dominators = Dominators::new(&graph);
        let loops = Loops::new(&graph, &dominators);
        Self { graph, dominators, loops, exits: OnceCell::new() }
    }

    /// Reverse postorder, but with each loop's blocks together.
    pub fn nested_order(&self) -> Vec<Block> {
        // A loop's header stands for the whole loop among the members of the loop around it.
        let mut members: SecondaryMap<Loop, Vec<Block>> = SecondaryMap::new();
        let mut stack = Vec::new();
        for &block in self.graph.order.iter().rev() {
            match self.loops.around(block).find(|&this| self.loops.header(this) != block) {
                Some(this) => members[this].push(block),
                None => stack.push(block),
            }
        }
        let mut order = Vec::with_capacity(self.graph.order.len());
        while let Some(block) = stack.pop() {
            order.push(block);
            stack.extend(self.headed_by(block).iter().flat_map(|&this| &members[this]));
        }
        order
    }

    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.loops.innermost(block).filter(|&this| self.loops.header(this) == block)
    }

    pub fn preheader(&self, this: Loop) -> Block {
        self.graph.predecessors[self.loops.header(this)][0]
    }

    pub fn latch(&self, this: Loop) -> Block {
        self.graph.predecessors[self.loops.header(this)][1]
    }

    pub fn holds(&self, this: Loop, block: Block) -> bool {
        (self.loops.header(this)..=self.latch(this)).contains(&block)
    }

    /// A loop's blocks, from its header to its latch.
    pub fn blocks(&self, this: Loop) -> impl DoubleEndedIterator<Item = Block> + Clone + use<> {
        (self.loops.header(this).index()..=self.latch(this).index()).map(Block::new)
    }

    /// The edges that leave a loop.
    pub fn exits(&self, this: Loop) -> impl Iterator<Item = (Block, Block)> {
        let exits = self.exits.get_or_init(|| {
            let mut exits: SecondaryMap<Loop, Vec<_>> = SecondaryMap::new();
            for (from, targets) in self.graph.successors.iter() {
                for &to in targets {
                    let left = self.loops.around(from).take_while(|&this| !self.holds(this, to));
                    left.for_each(|this| exits[this].push((from, to)));
                }
            }
            exits
        });
        exits[this].iter().copied()
    }

    /// Whether a block may leave a loop that lies within another.
    pub fn exits_inner(&self, outer: Loop, block: Block) -> bool {
        let inner = self.loops.innermost(block).filter(|&inner| inner != outer);
        inner.is_some_and(|inner| self.graph.successors[block].iter().any(|&to| !self.holds(inner, to)))
    }

    pub fn is_innermost(&self, this: Loop) -> bool {
        self.blocks(this).all(|block| self.loops.innermost(block) == Some(this))
    }

    /// The condition of the branch that alone leads to a block, and what it must have been.
    pub fn guard(&self, body: &Body, block: Block) -> Option<(Value, bool)> {
        let &[from] = &self.graph.predecessors[block][..] else { return None };
        let Exit::Branch(condition, [first, _]) = &body.blocks[from].exit else { return None };
        Some((*condition, first.to == block))
    }

    /// The most blocks, at any place in the order, that an edge across that place leads to. Each loop and each branch
    /// around the place has one.
    pub fn nesting(&self) -> usize {
        let mut awaited = EntitySet::new();
        let mut open = 1;
        let mut most = 0;
        for block in (0..self.graph.order.len()).map(Block::new) {
            open += self.graph.successors[block].iter().filter(|&&to| to > block && awaited.insert(to)).count();
            open -= 1;
            most = most.max(open + self.loops.depth(block) as usize);
        }
        most
    }

    pub fn weight(&self, block: Block) -> u64 {
        frequency::loop_weight(self.loops.depth(block)) as u64
    }
}
