//! Redundant load elimination with store-to-load forwarding, and dead store elimination.

use cranelift_entity::SecondaryMap;

use crate::base::collections::Map;
use crate::ir::{Block, Kind, Space};
use crate::optimiser::analysis::alias::{self, clobbered};
use crate::optimiser::analysis::{Analyses, MemoryLocation};
use crate::optimiser::body::{Action, Body, Resolver, Values};

/// How many earlier accesses are remembered.
const WINDOW: usize = 96;

/// What an earlier access showed memory to hold.
struct Contents {
    location: MemoryLocation,
    objects: u64,
    values: Values,
}

pub fn forward_loads(body: &mut Body, Analyses { cfg, .. }: &Analyses) -> bool {
    let in_loops = alias::clobbered_in_loops(body, cfg);
    let mut resolver = Resolver::new(body);
    let mut all: Vec<Contents> = Vec::new();
    // For the end of each block, rising indices into `all`.
    let mut valid: SecondaryMap<Block, Vec<usize>> = SecondaryMap::new();
    // What nothing writes needs no window.
    let mut lasting: Map<MemoryLocation, (Block, usize)> = Map::default();
    let mut texels: Map<(Kind, Values), (Block, Values)> = Map::default();
    let mut changed = false;
    for block in body.blocks.keys() {
        let mut sources = cfg.graph.predecessors[block].iter().filter(|&&from| from < block);
        let mut known = sources.next().map_or(Vec::new(), |&from| valid[from].clone());
        sources.for_each(|&from| known.retain(|index| valid[from].binary_search(index).is_ok()));
        if let Some(this) = cfg.headed_by(block) {
            known.retain(|&index| all[index].objects & in_loops[this] == 0);
        }
        body.edit(block, |body, data| {
            data.effects.retain_mut(|effect| {
                effect.operands.iter_mut().for_each(|value| *value = resolver.resolve(body, *value));
                if let Action::Inst(op) = effect.action
                    && effect.objects == 0
                    && (effect.image().is_some() || op.takes_derivatives())
                {
                    let (home, values) =
                        texels.entry((op, effect.operands.clone())).or_insert((block, effect.results.clone()));
                    if *values != effect.results && cfg.dominators.dominates(*home, block) {
                        effect.results.iter().zip(values).for_each(|(&result, value)| resolver.settle(result, *value));
                        changed = true;
                        return false;
                    }
                }
                let Some(location) = MemoryLocation::of(body, effect) else {
                    known.retain(|&index| all[index].objects & clobbered(effect) == 0);
                    return true;
                };
                if effect.writes() {
                    known.retain(|&index| {
                        all[index].objects & effect.objects == 0 || all[index].location.is_apart_from(&location)
                    });
                } else {
                    let far = lasting.get(&location).filter(|&&(home, _)| cfg.dominators.dominates(home, block));
                    let near = || known.iter().rev().find(|&&index| all[index].location.covers(&location));
                    if let Some(&index) = far.map(|(_, index)| index).or_else(near) {
                        let contents = &all[index];
                        let width = body.width(effect.results[0]);
                        let offsets =
                            ((location.start - contents.location.start) as u32..).step_by(width.bytes() as usize);
                        for (&result, offset) in effect.results.iter().zip(offsets) {
                            resolver.settle(result, body.gather(&contents.values, offset, width));
                        }
                        changed = true;
                        return false;
                    }
                    lasting.extend((effect.objects == 0).then_some((location, (block, all.len()))));
                }
                // A store outside a buffer is dropped, and a load from there gives zero.
                if !effect.writes() || location.space() != Space::Buffer {
                    known.drain(..(known.len() + 1).saturating_sub(WINDOW));
                    known.push(all.len());
                    all.push(Contents { location, objects: effect.objects, values: effect.data().into() });
                }
                true
            });
            data.exit.map_operands(|value| resolver.resolve(body, value));
        });
        valid[block] = known;
    }
    remove_dead_stores(body) | changed
}

/// Removes a store that a later one in its block overwrites, or to private or local memory that nothing reads.
fn remove_dead_stores(body: &mut Body) -> bool {
    let readers = body.effects().filter(|effect| match effect.action {
        Action::Inst(Kind::Store(_)) => false,
        Action::Inst(Kind::Assembly(_)) => true,
        _ => effect.access().is_some(),
    });
    let seen_outside = if body.linkage.is_partial { u64::MAX } else { alias::GLOBAL };
    let seen = readers.fold(seen_outside, |objects, effect| objects | effect.objects);
    let mut changed = false;
    for block in body.blocks.keys() {
        body.edit(block, |body, data| {
            let mut later: Vec<(MemoryLocation, u64)> = Vec::new();
            data.effects.reverse();
            data.effects.retain(|effect| match MemoryLocation::of(body, effect) {
                Some(location) if effect.writes() => {
                    let is_dead = effect.objects & seen == 0 || later.iter().any(|(other, _)| other.covers(&location));
                    later.drain(..(later.len() + 1).saturating_sub(WINDOW));
                    later.push((location, effect.objects));
                    changed |= is_dead;
                    !is_dead
                }
                location => {
                    later.retain(|(other, objects)| {
                        objects & effect.objects == 0 || location.is_some_and(|location| location.is_apart_from(other))
                    });
                    true
                }
            });
            data.effects.reverse();
        });
    }
    changed
}
