//! Alias analysis by underlying objects: what each pointer may point into, and so which accesses are independent.
//!
//! A set of objects is a mask. Each space has its own bits, and objects share a bit when those run out.

use cranelift_entity::SecondaryMap;

use super::{Analyses, Cfg, Schedule};
use crate::base::collections::Map;
use crate::base::graph::Loop;
use crate::ir::{Argument, ArgumentKind, Block, Fence, ImageAction, Kind, OpName, Space, Value, Width};
use crate::optimiser::body::{Action, Body, Effect};

/// The global memory that any argument without `restrict` may point to, with a bit for each alias scope.
const SHARED: u64 = u8::MAX as u64;
/// Global memory that nothing may write.
const READ_ONLY: u64 = 1 << 8;
pub const GLOBAL: u64 = (1 << 28) - 1;
pub const LOCAL: u64 = ((1 << 20) - 1) << 28;
pub const PRIVATE: u64 = !(GLOBAL | LOCAL | ORDERED);
/// Keeps volatile accesses, atomics, fences and barriers in order among themselves.
const ORDERED: u64 = 1 << 63;

pub fn objects_in(space: Space) -> u64 {
    match space {
        Space::Global | Space::Constant | Space::Buffer => GLOBAL,
        Space::Local => LOCAL,
        Space::Private => PRIVATE,
        Space::Generic => GLOBAL | LOCAL | PRIVATE,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// Null or undefined, so that nothing is reached through it.
    Nothing,
    /// Not made from a known pointer: an index, or a pointer to anything.
    Number,
    Within(u64),
}

impl Origin {
    fn either(self, other: Self) -> Self {
        match (self, other) {
            (Origin::Nothing, only) | (only, Origin::Nothing) => only,
            (Origin::Number, Origin::Number) => Origin::Number,
            (Origin::Within(a), Origin::Within(b)) => Origin::Within(a | b),
            _ => Origin::Within(u64::MAX),
        }
    }

    fn sum(self, other: Self) -> Self {
        match (self, other) {
            (Origin::Within(a), Origin::Within(b)) => Origin::Within(a | b),
            (pointer @ Origin::Within(_), _) | (_, pointer @ Origin::Within(_)) => pointer,
            _ => Origin::Number,
        }
    }

    fn objects(self, space: Space) -> u64 {
        match self {
            Origin::Within(objects) if objects & objects_in(space) != 0 => objects & objects_in(space),
            _ => objects_in(space),
        }
    }
}

pub struct Origins(SecondaryMap<Value, Origin>);

impl Origins {
    pub fn new(body: &Body, cfg: &Cfg, schedule: &Schedule) -> Self {
        let mut origins = body.table(Origin::Number);
        body.blocks.values().flat_map(|data| &data.parameters).for_each(|&value| origins[value] = Origin::Nothing);
        let mut roots = Roots::default();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (block, data) in &body.blocks {
                for &value in schedule.nodes_in(block) {
                    origins[value] = origin(body, value, &origins, &mut roots);
                }
                // The first word of a descriptor in memory stands for the argument that leads to it.
                for load in data.effects.iter().filter(|effect| effect.is_plain_load()) {
                    if leads_to_descriptor(body, load.operands[0]) {
                        origins[load.results[0]] = origins[load.operands[0]];
                    }
                }
                for edge in data.exit.edges() {
                    for (&parameter, &argument) in body.blocks[edge.to].parameters.iter().zip(&edge.arguments) {
                        let both = origins[parameter].either(origins[argument]);
                        let old = std::mem::replace(&mut origins[parameter], both);
                        changed |= old != both && cfg.headed_by(edge.to).is_some() && edge.to <= block;
                    }
                }
            }
        }
        Self(origins)
    }

    /// Whether a value is computed from the address of something in `space`.
    pub fn is_made_from(&self, value: Value, space: Space) -> bool {
        matches!(self.0[value], Origin::Within(objects) if objects & objects_in(space) != 0)
    }

    /// What an access to `space` through a pointer may touch.
    pub fn objects(&self, pointer: Value, space: Space) -> u64 {
        self.0[pointer].objects(space)
    }
}

/// Hands out bits to variables and arguments.
#[derive(Default)]
struct Roots {
    given: Map<Kind, u64>,
    counts: Map<u64, u32>,
}

impl Roots {
    fn bit(&mut self, root: Kind, bits: u64) -> u64 {
        *self.given.entry(root).or_insert_with(|| {
            let count = self.counts.entry(bits).or_default();
            *count += 1;
            1 << (bits.trailing_zeros() + (*count - 1) % bits.count_ones())
        })
    }
}

fn origin(body: &Body, value: Value, origins: &SecondaryMap<Value, Origin>, roots: &mut Roots) -> Origin {
    let operand = |index: usize| origins[body.operands(value)[index]];
    let Some(kind) = body.kind(value) else { return Origin::Number };
    Origin::Within(match kind {
        Kind::Undefined | Kind::Constant(0) => return Origin::Nothing,
        Kind::Pure(op) => {
            return match op.name {
                OpName::Iadd => operand(0).sum(operand(1)),
                OpName::Isub if matches!(operand(1), Origin::Within(_)) => Origin::Within(u64::MAX),
                OpName::Isub => operand(0).sum(Origin::Number),
                OpName::Select => operand(1).either(operand(2)),
                _ => Origin::Number,
            };
        }
        Kind::SlotAddress(slot) => roots.bit(Kind::SlotAddress(body.slots[slot].original), PRIVATE),
        Kind::GlobalAddress(global) => match body.module.globals[global].space {
            Space::Local => roots.bit(kind, LOCAL),
            Space::Constant => READ_ONLY,
            _ => SHARED,
        },
        Kind::Argument(offset) => {
            let Some(argument) = argument_at(body, offset) else {
                return Origin::Number;
            };
            match argument.kind {
                ArgumentKind::Value | ArgumentKind::Pointer(Space::Private) => return Origin::Number,
                ArgumentKind::Pointer(space) if space.pointer() != body.width(value) => return Origin::Number,
                ArgumentKind::Pointer(Space::Local) => roots.bit(kind, LOCAL),
                ArgumentKind::Pointer(Space::Constant) => READ_ONLY,
                ArgumentKind::Image(None) if argument.read_only => READ_ONLY,
                _ if !argument.restrict => SHARED,
                _ if argument.read_only => READ_ONLY,
                _ => roots.bit(kind, GLOBAL & !(SHARED | READ_ONLY)),
            }
        }
        Kind::ToGeneric(space) | Kind::FromGeneric(space) => operand(0).objects(space),
        _ => return Origin::Number,
    })
}

/// Whether an address is that of an OpenCL image's descriptor, or of an element of an array of descriptors.
pub fn leads_to_descriptor(body: &Body, address: Value) -> bool {
    let kind = |value| match body.kind(value) {
        Some(Kind::Argument(offset)) => argument_at(body, offset).map(|argument| argument.kind),
        _ => None,
    };
    let terms = body.as_named(address, OpName::Iadd).map_or([address; 2], |[x, y, _]| [x, y]);
    kind(address) == Some(ArgumentKind::Image(None))
        || terms
            .into_iter()
            .any(|term| body.width(term) == Width::B64 && matches!(kind(term), Some(ArgumentKind::Array(..))))
}

fn argument_at<'m>(body: &Body<'m>, offset: u32) -> Option<&'m Argument> {
    body.signature.arguments.iter().find(|argument| argument.offset == offset && argument.size != 0)
}

fn fenced(fence: Fence) -> u64 {
    (if fence.global { GLOBAL } else { 0 }) | (if fence.local { LOCAL } else { 0 })
}

/// Gives each effect its objects.
pub fn classify(body: &mut Body, analyses: &Analyses) {
    let origins = analyses.origins(body);
    let reached = |effect: &Effect, space| match origins.objects(effect.operands[0], space) {
        // A store to what was declared read-only still keeps its order among the other stores.
        READ_ONLY if effect.writes() => GLOBAL & !READ_ONLY,
        objects => {
            objects & !READ_ONLY & effect.access().map_or(u64::MAX, |it| u64::from(it.promises.scopes) | !SHARED)
        }
    };
    let mut written = if body.linkage.is_partial { u64::MAX } else { 0 };
    for effect in body.blocks.values_mut().flat_map(|data| &mut data.effects) {
        effect.objects = match (effect.access(), effect.action) {
            (Some(access), _) if access.space == Space::Constant => 0,
            (Some(access), _) if access.volatile && access.space == Space::Private => {
                reached(effect, access.space) | ORDERED
            }
            (Some(access), _) if access.volatile => objects_in(access.space) & !READ_ONLY | ORDERED,
            (Some(access), Action::Inst(Kind::Atomic(..))) => reached(effect, access.space) | ORDERED,
            (Some(access), _) => reached(effect, access.space),
            (None, Action::Inst(Kind::Image(op))) => match op.action {
                ImageAction::Sample
                | ImageAction::Gather
                | ImageAction::Size
                | ImageAction::Detail
                | ImageAction::Fetch { .. } => 0,
                _ if op.volatile => GLOBAL & !READ_ONLY | ORDERED,
                ImageAction::Load | ImageAction::Store => reached(effect, Space::Global),
                ImageAction::Atomic(_) => reached(effect, Space::Global) | ORDERED,
            },
            (None, Action::Inst(Kind::LoadToLocal(load))) => {
                reached(effect, load.space)
                    | origins.objects(effect.operands[load.space.address_operands()], Space::Local)
            }
            (None, Action::Inst(Kind::Fence(fence))) => fenced(fence) | ORDERED,
            (None, Action::Inst(Kind::Barrier)) => GLOBAL | LOCAL | ORDERED,
            (None, Action::Inst(Kind::Clock | Kind::Trap | Kind::Invoke(_))) => u64::MAX,
            (None, Action::Inst(Kind::Assembly(assembly))) if assembly.memory => u64::MAX,
            (None, _) => 0,
        };
        written |= if effect.writes() { effect.objects } else { 0 };
    }
    let loads = body.blocks.values_mut().flat_map(|data| &mut data.effects).filter(|effect| effect.only_reads());
    loads.for_each(|load| load.objects &= written);
}

/// The objects whose contents may be different after an effect.
pub fn clobbered(effect: &Effect) -> u64 {
    if effect.only_reads() { 0 } else { effect.objects }
}

/// What each loop may change.
pub fn clobbered_in_loops(body: &Body, cfg: &Cfg) -> SecondaryMap<Loop, u64> {
    let mut changed: SecondaryMap<Loop, u64> = SecondaryMap::new();
    for (block, data) in &body.blocks {
        let objects = data.effects.iter().fold(0, |objects, effect| objects | clobbered(effect));
        cfg.loops.innermost(block).into_iter().for_each(|this| changed[this] |= objects);
    }
    for (inner, outer) in cfg.loops.all().filter_map(|inner| Some((inner, cfg.loops.parent(inner)?))) {
        changed[outer] |= changed[inner];
    }
    changed
}

/// Marks the loads that the scalar unit could do if their addresses were uniform and aligned: those from global memory
/// that no store can come before.
pub fn mark_unwritten(body: &mut Body, Analyses { cfg, .. }: &Analyses) {
    let touches_memory = |effect: &Effect| effect.access().is_some() || effect.image().is_some() || effect.writes();
    // Without these, another wave's store is visible only after a barrier, which this wave reaches along the same path.
    let synchronises = body.linkage.is_partial
        || body.effects().any(|effect| {
            touches_memory(effect) && effect.objects & ORDERED != 0 && effect.objects & (GLOBAL | LOCAL) != 0
        });
    let dirtied = |effect: &Effect| match effect.action {
        Action::Inst(Kind::Fence(fence)) if synchronises && fence.acquire => fenced(fence),
        Action::Inst(Kind::Invoke(_)) => effect.objects,
        _ if touches_memory(effect) => clobbered(effect),
        _ => 0,
    };
    let by_callers = if body.linkage.callee.is_some() { u64::MAX } else { 0 };
    let mut dirty: SecondaryMap<Block, u64> = SecondaryMap::new();
    for block in body.blocks.keys() {
        let mut objects = cfg.graph.predecessors[block].iter().fold(by_callers, |objects, &from| objects | dirty[from]);
        if let Some(this) = cfg.headed_by(block).filter(|&this| cfg.loops.parent(this).is_none()) {
            let effects = cfg.blocks(this).flat_map(|block| &body.blocks[block].effects);
            objects |= effects.fold(0, |objects, effect| objects | dirtied(effect));
        }
        for effect in &mut body.blocks[block].effects {
            let is_global = effect.access().is_some_and(|access| objects_in(access.space) == GLOBAL);
            effect.scalar = effect.is_plain_load() && is_global && effect.objects & objects == 0;
            objects |= dirtied(effect);
        }
        dirty[block] = objects;
    }
}
