//! The dominator tree, by the iteration of Cooper, Harvey and Kennedy.

use super::*;

#[derive(Clone)]
pub struct Dominators {
    parent: SecondaryMap<Block, Option<Block>>,
    /// In reverse postorder.
    pub children: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    /// A block's number in a preorder walk of the tree, and the size of its subtree.
    span: SecondaryMap<Block, (u32, u32)>,
    depth: SecondaryMap<Block, u32>,
    /// An ancestor, so chosen that any other is a logarithmic count of steps away: Myers's skew-binary jump pointers.
    jump: SecondaryMap<Block, Block>,
}

impl Dominators {
    pub fn new(graph: &Graph) -> Self {
        let mut parent = table(graph.order.len(), None);
        loop {
            let mut changed = false;
            for &block in &graph.order[1..] {
                // Later predecessors first: then a ladder of early exits is climbed once, not once for each rung.
                let known = graph.predecessors[block].iter().rev().copied();
                let found =
                    known.filter(|&from| from == Block::ENTRY || parent[from].is_some()).reduce(|mut a, mut b| {
                        while a != b {
                            let later = if graph.position(a) > graph.position(b) { &mut a } else { &mut b };
                            *later = parent[*later].expect("only the entry has no dominator");
                        }
                        a
                    });
                changed |= std::mem::replace(&mut parent[block], found) != found;
            }
            // The first round sees only forward edges, which is enough for a reducible graph. A second would climb
            // from each latch to its header, and so take time in the square of the depth of loops.
            let this = Self::of_tree(graph, parent);
            let is_settled = |&block: &Block| {
                let mut sources = graph.predecessors[block].iter();
                sources.all(|&from| graph.position(from) < graph.position(block) || this.dominates(block, from))
            };
            if !changed || graph.order.iter().all(is_settled) {
                return this;
            }
            parent = this.parent;
        }
    }

    fn of_tree(graph: &Graph, parent: SecondaryMap<Block, Option<Block>>) -> Self {
        let blocks = graph.order.len();
        let mut span = table(blocks, (0, 1));
        for &block in graph.order.iter().rev() {
            if let Some(parent) = parent[block] {
                span[parent].1 += span[block].1;
            }
        }
        let mut children = table(blocks, SmallVec::new());
        let mut depth = table(blocks, 0);
        let mut jump = table(blocks, Block::ENTRY);
        for &block in &graph.order {
            let Some(parent) = parent[block] else { continue };
            span[block].0 = children[parent].last().map_or(span[parent].0 + 1, |&last| span[last].0 + span[last].1);
            depth[block] = depth[parent] + 1;
            let near = jump[parent];
            let far = jump[jump[parent]];
            jump[block] = if depth[parent] - depth[near] == depth[near] - depth[far] { far } else { parent };
            children[parent].push(block);
        }
        Self { parent, children, span, depth, jump }
    }

    /// The immediate dominator.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.parent[block]
    }

    pub fn depth(&self, block: Block) -> u32 {
        self.depth[block]
    }

    /// Whether every path to `b` passes `a`. A block dominates itself. Both must be reachable.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let (first, size) = self.span[a];
        (first..first + size).contains(&self.span[b].0)
    }

    /// The deepest block that dominates both.
    pub fn common(&self, a: Block, b: Block) -> Block {
        let (high, low) = if self.depth[a] < self.depth[b] { (a, b) } else { (b, a) };
        if self.dominates(high, low) {
            return high;
        }
        self.parent[self.climb(high, |above| !self.dominates(above, low))].expect("the entry dominates every block")
    }

    /// Goes up the tree from `block` for as long as the blocks pass a test. Above one that fails, all must fail.
    pub fn climb(&self, mut block: Block, passes: impl Fn(Block) -> bool) -> Block {
        while let Some(parent) = self.parent[block].filter(|&parent| passes(parent)) {
            block = if passes(self.jump[block]) { self.jump[block] } else { parent };
        }
        block
    }
}
