//! Loads descriptors where they are used, in a shader that has too many to keep them all in SGPRs from its start.

use std::cmp::Reverse;
use std::ops::Range;

use crate::base::collections::{Map, Set};
use crate::ir::{Access, Block, Input, Kind, Space, Width};
use crate::optimiser::analysis::{Analyses, Cfg};
use crate::optimiser::body::{Body, Effect, Values};

/// The most words of arguments that stay in SGPRs: if that is all of them, and otherwise.
const ALL_RESIDENT: usize = 72;
const SOME_RESIDENT: usize = 44;
/// How many words of the others are kept from one use to the next.
const RECENT: usize = 24;

/// Its offset among the arguments, and its words.
type Descriptor = (u32, usize);

/// Each descriptor that an effect takes straight from the arguments, with its place among the operands.
fn descriptors(body: &Body, effect: &Effect) -> impl Iterator<Item = (Descriptor, Range<usize>)> + use<> {
    let (first, second) = match effect.image() {
        Some(op) => (op.descriptor_words(), op.sampler_words()),
        None => (effect.pointer_index(), 0),
    };
    let found = [0..first, first..first + second].map(|place| {
        let words = &effect.operands[place.clone()];
        let Some(Kind::Argument(start)) = body.kind(*words.first()?) else { return None };
        let is_whole =
            words.iter().zip((start..).step_by(4)).all(|(&word, at)| body.kind(word) == Some(Kind::Argument(at)));
        is_whole.then_some(((start, words.len()), place))
    });
    found.into_iter().flatten()
}

/// Those that are used most often, for their size, stay where they are.
fn evicted(body: &Body, cfg: &Cfg) -> Set<Descriptor> {
    let mut weights: Map<Descriptor, u64> = Map::default();
    for (block, data) in &body.blocks {
        let used: Set<Descriptor> = data.effects.iter().flat_map(|it| descriptors(body, it)).map(|it| it.0).collect();
        used.into_iter().for_each(|descriptor| *weights.entry(descriptor).or_default() += cfg.weight(block));
    }
    let mut ranked: Vec<_> = weights.into_iter().collect();
    ranked.sort_unstable_by_key(|&((start, words), weight)| (Reverse(8 * weight / words as u64), start));
    let all =
        body.live_nodes().into_iter().filter(|&value| matches!(body.kind(value), Some(Kind::Argument(_)))).count();
    let mut resident = all;
    let mut evicted = Set::default();
    while let Some((descriptor, _)) = ranked.pop().filter(|_| all > ALL_RESIDENT && resident > SOME_RESIDENT) {
        resident = resident.saturating_sub(descriptor.1);
        evicted.insert(descriptor);
    }
    evicted
}

/// It must come after the last CFG simplification, which would turn its loads back into arguments.
pub fn load_near_uses(body: &mut Body, Analyses { cfg, .. }: &Analyses) -> bool {
    let evicted = evicted(body, cfg);
    if evicted.is_empty() {
        return false;
    }
    // The latest use comes last.
    let mut recent: Vec<(Descriptor, Block, Values)> = Vec::new();
    body.expand_effects(|body, block, mut effect, out| {
        for (descriptor, place) in descriptors(body, &effect).filter(|(it, _)| evicted.contains(it)) {
            let reaches = |home: Block| {
                cfg.dominators.dominates(home, block) && cfg.loops.innermost(home).is_none_or(|it| cfg.holds(it, block))
            };
            let known = recent.iter().position(|it| it.0 == descriptor).map(|index| recent.remove(index));
            let loaded = known.filter(|it| reaches(it.1)).unwrap_or_else(|| {
                let arguments = body.intern(Kind::Input(Input::Arguments), &[], Width::B64);
                let address = body.offset(arguments, descriptor.0.into());
                let words = body.pin_like(&effect.operands[place.clone()]);
                let load = Effect::new(Kind::Load(Access::new(Space::Constant, 4)), &[address], &words, effect.line);
                out.push(Effect { objects: 0, scalar: true, ..load });
                (descriptor, block, words)
            });
            effect.operands[place].copy_from_slice(&loaded.2);
            recent.push(loaded);
            while recent.iter().map(|it| it.2.len()).sum::<usize>() > RECENT {
                recent.remove(0);
            }
        }
        out.push(effect);
    });
    true
}
