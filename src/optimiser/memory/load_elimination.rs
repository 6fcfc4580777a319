//! Removes loads of what is already known and stores that nothing sees, and takes invariant loads out of loops.

use cranelift_entity::SecondaryMap;

use crate::base::collections::Map;
use crate::base::graph::Loop;
use crate::ir::{Block, ImageOp, Space};
use crate::optimiser::analysis::alias::{self, clobbered};
use crate::optimiser::analysis::cfg::Flow;
use crate::optimiser::analysis::code_motion::Schedule;
use crate::optimiser::analysis::location::MemoryLocation;
use crate::optimiser::body::{Action, Body, Effect, Resolver, Values};

/// How many earlier accesses are remembered.
const WINDOW: usize = 96;

/// What an earlier access showed memory to hold.
struct Contents {
    place: MemoryLocation,
    objects: u64,
    values: Values,
}

/// What each loop may change.
fn clobbered_in_loops(body: &Body, flow: &Flow) -> SecondaryMap<Loop, u64> {
    let mut changed: SecondaryMap<Loop, u64> = SecondaryMap::new();
    for (block, data) in &body.blocks {
        let objects = data.effects.iter().fold(0, |objects, effect| objects | clobbered(effect));
        flow.loops.innermost(block).into_iter().for_each(|this| changed[this] |= objects);
    }
    for (inner, outer) in flow.loops.all().filter_map(|inner| Some((inner, flow.loops.parent(inner)?))) {
        changed[outer] |= changed[inner];
    }
    changed
}

pub fn forward_loads(body: &mut Body, flow: &Flow) -> bool {
    let in_loops = clobbered_in_loops(body, flow);
    let mut resolver = Resolver::new(body);
    let mut all: Vec<Contents> = Vec::new();
    // For the end of each block, rising indices into `all`.
    let mut valid: SecondaryMap<Block, Vec<usize>> = SecondaryMap::new();
    // What nothing writes needs no window.
    let mut lasting: Map<MemoryLocation, (Block, usize)> = Map::default();
    let mut texels: Map<(ImageOp, Values), (Block, Values)> = Map::default();
    let mut changed = false;
    for block in body.blocks.keys() {
        let mut sources = flow.graph.predecessors[block].iter().filter(|&&from| from < block);
        let mut known = sources.next().map_or(Vec::new(), |&from| valid[from].clone());
        sources.for_each(|&from| known.retain(|index| valid[from].binary_search(index).is_ok()));
        if let Some(this) = flow.headed_by(block) {
            known.retain(|&index| all[index].objects & in_loops[this] == 0);
        }
        body.edit(block, |body, data| {
            data.effects.retain_mut(|effect| {
                effect.operands.iter_mut().for_each(|value| *value = resolver.resolve(body, *value));
                if let Some(op) = effect.image().filter(|_| effect.objects == 0) {
                    let (home, values) =
                        texels.entry((op, effect.operands.clone())).or_insert((block, effect.results.clone()));
                    if *values != effect.results && flow.dominators.dominates(*home, block) {
                        effect.results.iter().zip(values).for_each(|(&result, value)| resolver.settle(result, *value));
                        changed = true;
                        return false;
                    }
                }
                let Some(place) = MemoryLocation::of(body, effect) else {
                    known.retain(|&index| all[index].objects & clobbered(effect) == 0);
                    return true;
                };
                if effect.writes() {
                    known.retain(|&index| {
                        all[index].objects & effect.objects == 0 || all[index].place.is_apart_from(&place)
                    });
                } else {
                    let far = lasting.get(&place).filter(|&&(home, _)| flow.dominators.dominates(home, block));
                    let near = || known.iter().rev().find(|&&index| all[index].place.covers(&place));
                    if let Some(&index) = far.map(|(_, index)| index).or_else(near) {
                        let contents = &all[index];
                        let width = body.width(effect.results[0]);
                        let offsets = ((place.start - contents.place.start) as u32..).step_by(width.bytes() as usize);
                        for (&result, offset) in effect.results.iter().zip(offsets) {
                            resolver.settle(result, body.gather(&contents.values, offset, width));
                        }
                        changed = true;
                        return false;
                    }
                    lasting.extend((effect.objects == 0).then_some((place, (block, all.len()))));
                }
                // A store outside a buffer is dropped, and a load from there gives zero.
                if !effect.writes() || place.space() != Space::Buffer {
                    known.drain(..(known.len() + 1).saturating_sub(WINDOW));
                    known.push(all.len());
                    all.push(Contents { place, objects: effect.objects, values: effect.data().into() });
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
    let readers =
        body.effects().filter(|effect| effect.access().is_some() && !matches!(effect.action, Action::Store(_)));
    let seen = readers.fold(alias::GLOBAL, |objects, effect| objects | effect.objects);
    let mut changed = false;
    for block in body.blocks.keys() {
        body.edit(block, |body, data| {
            let mut later: Vec<(MemoryLocation, u64)> = Vec::new();
            data.effects.reverse();
            data.effects.retain(|effect| match MemoryLocation::of(body, effect) {
                Some(place) if effect.writes() => {
                    let is_dead = effect.objects & seen == 0 || later.iter().any(|(other, _)| other.covers(&place));
                    later.drain(..(later.len() + 1).saturating_sub(WINDOW));
                    later.push((place, effect.objects));
                    changed |= is_dead;
                    !is_dead
                }
                place => {
                    later.retain(|(other, objects)| {
                        objects & effect.objects == 0 || place.is_some_and(|place| place.is_apart_from(other))
                    });
                    true
                }
            });
            data.effects.reverse();
        });
    }
    changed
}

/// Moves a load before its loop if the first iteration is sure to run it, and the loop changes nothing of it.
pub fn hoist_loads(body: &mut Body, flow: &Flow) -> bool {
    if flow.loops.all().next().is_none() {
        return false;
    }
    let in_loops = clobbered_in_loops(body, flow);
    let schedule = Schedule::new(body, flow);
    let mut changed = false;
    for this in flow.loops.all() {
        let header = flow.loops.header(this);
        let last_sure = flow.exits(this).fold(flow.latch(this), |block, (from, _)| flow.dominators.common(block, from));
        for block in flow.blocks(this).filter(|&block| flow.dominators.dominates(block, last_sure)) {
            let is_invariant = |effect: &mut Effect| {
                let operands_are = effect.operands.iter().all(|&value| schedule.earliest[value] < header);
                effect.only_reads() && effect.objects & in_loops[this] == 0 && operands_are
            };
            let hoisted: Vec<Effect> = body.blocks[block].effects.extract_if(.., is_invariant).collect();
            changed |= !hoisted.is_empty();
            body.blocks[flow.preheader(this)].effects.extend(hoisted);
        }
    }
    changed
}
