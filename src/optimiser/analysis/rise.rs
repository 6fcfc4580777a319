//! Finds the values that should be computed as soon as a load has brought their operands, since that frees registers.
//!
//! Left until its first use, a sum over many loads would keep all that they brought until the end.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::Cfg;
use crate::ir::{Block, Value};
use crate::optimiser::body::{Body, Exit};

/// The part of a register that a value must free. Each use of an operand has an equal part in it.
const WORTHWHILE: f32 = 0.5;

pub struct Rising {
    /// For a value that rises, the last effect that it needs: its block, and how many effects there are up to it.
    pub after: SecondaryMap<Value, Option<(Block, u32)>>,
    /// The first of the blocks that run exactly when each does.
    leaders: SecondaryMap<Block, Block>,
}

impl Rising {
    pub fn new(body: &Body, cfg: &Cfg) -> Self {
        let nodes = body.live_nodes();
        let mut uses = body.table(0u32);
        let mut ready = body.table((Block::ENTRY, 0));
        let mut after = body.table(None);
        for (block, data) in &body.blocks {
            data.uses().for_each(|value| uses[value] += 1);
            let results = data.effects.iter().map(|effect| &effect.results);
            for (values, count) in [&data.parameters].into_iter().chain(results).zip(0..) {
                values.iter().for_each(|&value| (ready[value], after[value]) = ((block, count), Some((block, count))));
            }
        }
        nodes.iter().flat_map(|&value| body.operands(value)).for_each(|&operand| uses[operand] += 1);
        for &value in &nodes {
            let operands = body.operands(value);
            ready[value] = operands.iter().map(|&operand| ready[operand]).max().unwrap_or(ready[value]);
            let early = operands.iter().filter(|&&operand| after[operand].is_some());
            let freed: f32 = early.map(|&operand| 1.0 / uses[operand] as f32).sum();
            // A join may bring what was loaded before it. A loop's header brings counters, whose steps belong at its end.
            let (block, effects) = ready[value];
            let has_arrived = effects > 0 || block != Block::ENTRY && cfg.headed_by(block).is_none();
            after[value] = (freed >= WORTHWHILE && has_arrived).then_some(ready[value]);
        }
        Self { after, leaders: leaders(body, cfg) }
    }

    /// The block for a value that is not needed before `latest`. It never rises to one that runs more often.
    pub fn home(&self, value: Value, latest: Block) -> Block {
        let early = self.after[value].map(|(block, _)| block);
        early.filter(|&block| self.leaders[block] == self.leaders[latest]).unwrap_or(latest)
    }
}

fn leaders(body: &Body, cfg: &Cfg) -> SecondaryMap<Block, Block> {
    let mut leaders = SecondaryMap::with_default(Block::ENTRY);
    for block in body.blocks.keys().skip(1) {
        let above = cfg.dominators.parent(block).expect("only the entry has no dominator");
        let passes_by = |between: Block| {
            let exit = &body.blocks[between].exit;
            matches!(exit, Exit::Return(_)) || exit.edges().iter().any(|edge| edge.to > block || edge.to <= above)
        };
        let follows = cfg.loops.innermost(above) == cfg.loops.innermost(block)
            && !(above.index()..block.index()).rev().map(Block::new).any(passes_by);
        leaders[block] = if follows { leaders[above] } else { block };
    }
    leaders
}
