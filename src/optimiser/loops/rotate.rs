//! Loop rotation: moves the test at the top of a loop to its end, and to before it. That saves a jump in each iteration.

use crate::ir::Block;
use crate::optimiser::analysis::{Analyses, code_size};
use crate::optimiser::body::{Body, Effect};
use crate::optimiser::control::jump_threading::duplicate;

const LARGEST_HEADER: u32 = 24;

pub fn rotate_loops(body: &mut Body, analyses: &Analyses) -> bool {
    let cfg = &analyses.cfg;
    let leaves = |this, block: Block| cfg.graph.successors[block].iter().any(|&to| !cfg.holds(this, to));
    let mut loops: Vec<_> = cfg.loops.all().collect();
    loops.retain(|&this| {
        let header = cfg.loops.header(this);
        let latch = cfg.latch(this);
        let ends_in_test = body.blocks[latch].effects.is_empty()
            && matches!(cfg.graph.predecessors[latch][..], [from] if leaves(this, from));
        leaves(this, header) && !ends_in_test && body.blocks[header].effects.iter().all(Effect::only_reads)
    });
    if loops.is_empty() {
        return false;
    }
    let schedule = analyses.schedule(body);
    loops.retain(|&this| code_size::of_block(body, schedule, cfg.loops.header(this)) <= LARGEST_HEADER);
    for &this in &loops {
        let header = cfg.loops.header(this);
        let inner = cfg.graph.successors[header].iter().find(|&&to| cfg.holds(this, to));
        body.blocks[*inner.expect("a header leads to its latch")].unroll = body.blocks[header].unroll;
    }
    let edges: Vec<_> = loops.iter().map(|&this| (cfg.preheader(this), cfg.loops.header(this))).collect();
    duplicate(body, cfg, schedule, &edges)
}
