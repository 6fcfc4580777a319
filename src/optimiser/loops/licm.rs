//! Loop-invariant code motion (LICM) for loads. Arithmetic needs none, as it floats.

use crate::optimiser::analysis::Analyses;
use crate::optimiser::analysis::alias::clobbered_in_loops;
use crate::optimiser::body::{Body, Effect};

/// Moves a load before its loop if the first iteration is sure to run it, and the loop changes nothing of it.
pub fn hoist_loads(body: &mut Body, analyses: &Analyses) -> bool {
    let cfg = &analyses.cfg;
    if cfg.loops.all().next().is_none() {
        return false;
    }
    let in_loops = clobbered_in_loops(body, cfg);
    let schedule = analyses.schedule(body);
    let mut changed = false;
    for this in cfg.loops.all() {
        let is_invariant = schedule.is_invariant_in(cfg.loops.header(this));
        let last_sure = cfg.exits(this).fold(cfg.latch(this), |block, (from, _)| cfg.dominators.common(block, from));
        for block in cfg.blocks(this).filter(|&block| cfg.dominators.dominates(block, last_sure)) {
            let can_move = |effect: &mut Effect| {
                let operands_are = effect.operands.iter().all(|&value| is_invariant(value));
                effect.only_reads() && effect.objects & in_loops[this] == 0 && operands_are
            };
            let hoisted: Vec<Effect> = body.blocks[block].effects.extract_if(.., can_move).collect();
            changed |= !hoisted.is_empty();
            body.blocks[cfg.preheader(this)].effects.extend(hoisted);
        }
    }
    changed
}
