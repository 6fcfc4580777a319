//! Block placement: puts the blocks in the order of the final code, which partial linearisation needs to be compact in
//! dominance and in loops.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};

use super::{BREAKS, breaks};
use crate::base::graph::{Block, Dominators, Loops};
use crate::base::passes::PassManager;
use crate::codegen::machine::{File, Frame, Reg, Selected, SelectedBlock};

/// The blocks in preorder of the dominator tree, except that what follows a loop hangs from its preheader. So every
/// edge but a back edge leads forwards, a header's subtree is its loop, and the latch is the last block there. A loop
/// takes in the blocks that [`breaks`] gives it.
pub(super) struct Layout {
    pub blocks: PrimaryMap<Block, SelectedBlock>,
    pub positions: PrimaryMap<Block, BlockPosition>,
    /// The last block, which is empty. Lanes that are done jump to it.
    pub end: Block,
    pub files: PrimaryMap<Reg, File>,
    pub frame: Frame,
}

pub(super) struct BlockPosition {
    /// The entry is its own parent.
    pub parent: Block,
    /// The last block of its subtree.
    pub last: Block,
    pub predecessors: Vec<Block>,
    /// The header of the innermost loop that holds it.
    pub header: Option<Block>,
    pub loop_depth: u32,
}

impl Layout {
    pub fn new(mut selected: Selected, most_exits: usize, manager: &mut PassManager) -> Self {
        let end = Block::new(selected.blocks.len() - 1);
        let graph = selected.graph();
        let dominators = Dominators::new(&graph);
        let loops = Loops::new(&graph, &dominators);

        let mut hosts = breaks::Hosts::new();
        let line = |(block, host): (Block, &Option<_>)| {
            Some(format!("{block} joins the loop of {}\n", loops.header((*host)?)))
        };
        let show = |hosts: &breaks::Hosts| hosts.iter().filter_map(line).collect();
        manager.run(&BREAKS, &mut hosts, show, |(), it| {
            *it = breaks::hosts(&selected, &graph, &dominators, &loops, end, most_exits)
        });

        let mut parents = SecondaryMap::with_default(Block::ENTRY);
        let mut children: SecondaryMap<Block, Vec<Block>> = SecondaryMap::new();
        for block in preorder(|block| &dominators.children[block]).into_iter().filter(|&block| block != end) {
            let Some(dominator) = dominators.parent(block) else { continue };
            if hosts[block].is_some() {
                parents[block] = dominator;
                let siblings = &mut children[dominator];
                siblings.insert(if hosts[dominator].is_some() { siblings.len() } else { 0 }, block);
                continue;
            }
            let left = loops.around(dominator).take_while(|&this| !loops.contains(this, block)).last();
            parents[block] = left.and_then(|this| dominators.parent(loops.header(this))).unwrap_or(dominator);
            children[parents[block]].push(block);
        }
        let mut order = preorder(|block| &children[block]);
        order.push(end);

        let mut renamed = SecondaryMap::with_default(Block::ENTRY);
        order.iter().enumerate().for_each(|(index, &block)| renamed[block] = Block::new(index));
        let mut blocks = PrimaryMap::new();
        let mut positions = PrimaryMap::<Block, BlockPosition>::new();
        for &block in &order {
            let mut data = std::mem::take(&mut selected.blocks[block]);
            data.exit.edges_mut().iter_mut().for_each(|edge| edge.to = renamed[edge.to]);
            blocks.push(data);
            let header = hosts[block].or(loops.innermost(block)).map(|this| loops.header(this));
            positions.push(BlockPosition {
                parent: renamed[parents[block]],
                last: renamed[block],
                predecessors: graph.predecessors[block].iter().map(|&from| renamed[from]).collect(),
                header: header.map(|header| renamed[header]),
                loop_depth: header.map_or(0, |header| loops.depth(header)),
            });
        }
        for block in positions.keys().rev() {
            let BlockPosition { parent, last, .. } = positions[block];
            positions[parent].last = positions[parent].last.max(last);
        }
        Self { blocks, positions, end: renamed[end], files: selected.files, frame: selected.frame }
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.positions[block].header == Some(block)
    }

    pub fn subtree_holds(&self, root: Block, block: Block) -> bool {
        (root..=self.positions[root].last).contains(&block)
    }
}

fn preorder<'a>(children: impl Fn(Block) -> &'a [Block]) -> Vec<Block> {
    let mut order = Vec::new();
    let mut stack = vec![Block::ENTRY];
    while let Some(block) = stack.pop() {
        order.push(block);
        stack.extend(children(block).iter().rev());
    }
    order
}
