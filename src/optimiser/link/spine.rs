//! The spine of a fragment stage: the blocks that each surviving invocation runs just once.

use super::end_of;
use crate::ir::Block;
use crate::optimiser::analysis::Cfg;
use crate::optimiser::body::Body;
use cranelift_entity::EntitySet;

/// In their order. It starts with the entry, and ends with the block of the outputs if there is one.
pub fn spine(body: &Body, cfg: &Cfg) -> Vec<Block> {
    let above = std::iter::successors(end_of(body).or(Some(Block::ENTRY)), |&block| cfg.dominators.parent(block));
    let mut blocks = Vec::from_iter(above.filter(|&block| cfg.loops.innermost(block).is_none()));
    blocks.reverse();
    blocks
}

/// Some blocks, with all that lead to them.
pub fn leading_to(cfg: &Cfg, blocks: impl IntoIterator<Item = Block>) -> EntitySet<Block> {
    closure(blocks, |block| &cfg.graph.predecessors[block])
}

/// Some blocks, with all that they lead to.
pub fn following(cfg: &Cfg, blocks: impl IntoIterator<Item = Block>) -> EntitySet<Block> {
    closure(blocks, |block| &cfg.graph.successors[block])
}

fn closure<'g>(blocks: impl IntoIterator<Item = Block>, next: impl Fn(Block) -> &'g [Block]) -> EntitySet<Block> {
    let mut pending = Vec::from_iter(blocks);
    let mut found = EntitySet::new();
    while let Some(block) = pending.pop() {
        if found.insert(block) {
            pending.extend(next(block));
        }
    }
    found
}
