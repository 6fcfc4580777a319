//! Scalar replacement of aggregates (SROA): cuts private variables into cells, which mem2reg then makes values.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;

use crate::base::collections::Map;
use crate::ir::{Kind, OpName, Slot, Space, Value, Width};
use crate::optimiser::analysis::Analyses;
use crate::optimiser::body::{Action, Body, Effect, Values, Variable};
use crate::optimiser::ssa;

/// Promotes each slot that is only loaded from and stored to, at constant offsets. Tells whether there was one.
pub fn promote(body: &mut Body, _: &Analyses) -> bool {
    let Some(pointers) = Pointers::find(body) else { return false };
    let mut kept = pointers.escaped;
    let mut words: SecondaryMap<Slot, BTreeMap<u32, Width>> = SecondaryMap::new();
    for effect in body.effects().filter(|effect| effect.access().is_some()) {
        let Some(slot) = pointers.slots[effect.pointer()] else { continue };
        match constant_offset(body, effect) {
            Some((_, start)) if !kept[slot] => note_cells(&mut words[slot], body, effect, start),
            _ => kept[slot] = true,
        }
    }
    let mut cells = Cells { words, variables: Map::default() };
    let mut changed = false;
    body.expand_effects(|body, _, effect, out| match constant_offset(body, &effect).filter(|&(slot, _)| !kept[slot]) {
        Some((slot, start)) => {
            changed = true;
            cells.rewrite(body, &effect, slot, start, out);
        }
        None => out.push(effect),
    });
    ssa::construct(body, ssa::Reads::MayComeFirst);
    changed
}

/// The values that point into slots.
pub struct Pointers {
    pub slots: SecondaryMap<Value, Option<Slot>>,
    /// Whether something other than a plain load or store uses a slot's address.
    pub escaped: SecondaryMap<Slot, bool>,
}

impl Pointers {
    /// `None` if no slot is in use.
    pub fn find(body: &Body) -> Option<Self> {
        if body.slots.is_empty() {
            return None;
        }
        let mut slots = body.table(None);
        let mut escaped = SecondaryMap::new();
        let mut any = false;
        for value in body.live_nodes() {
            let mut sources = body.operands(value).iter().filter_map(|&operand| slots[operand]);
            let slot = match body.kind(value) {
                Some(Kind::SlotAddress(slot)) => Some(slot),
                Some(Kind::Pure(op)) if op.name == OpName::Iadd && sources.clone().count() == 1 => sources.next(),
                _ => None,
            };
            sources.for_each(|slot| escaped[slot] = true);
            any |= slot.is_some();
            slots[value] = slot;
        }
        let stored = body.effects().flat_map(|effect| {
            let is_private = effect.plain_access().is_some_and(|access| access.space == Space::Private);
            effect.operands[usize::from(is_private)..].iter().copied()
        });
        let passed = body.blocks.values().flat_map(|data| data.exit.operands());
        stored.chain(passed).filter_map(|value| slots[value]).for_each(|slot| escaped[slot] = true);
        any.then_some(Self { slots, escaped })
    }
}

/// The slot and offset of a plain access. One out of bounds, which can only be on a path that never runs, counts too.
pub fn constant_offset(body: &Body, effect: &Effect) -> Option<(Slot, u32)> {
    effect.plain_access()?;
    let (base, offset) = body.split_offset(effect.pointer());
    let Kind::SlotAddress(slot) = body.kind(base)? else { return None };
    Some((slot, offset as u32 & (u32::MAX >> 1)))
}

/// Records the width of the cells in each word that an access touches: its own, if all accesses agree, or else 32.
fn note_cells(words: &mut BTreeMap<u32, Width>, body: &Body, effect: &Effect, start: u32) {
    let width = body.width(effect.data()[0]);
    let cell = if start.is_multiple_of(width.bytes()) { width } else { Width::B32 };
    for word in start / 4..(start + body.bytes_moved(effect)).div_ceil(4) {
        words.entry(word).and_modify(|old| *old = if *old == cell { cell } else { Width::B32 }).or_insert(cell);
    }
}

struct Cells {
    words: SecondaryMap<Slot, BTreeMap<u32, Width>>,
    variables: Map<(Slot, u32), Variable>,
}

impl Cells {
    /// The variable that holds a byte, and the byte's offset in it.
    fn holding(&mut self, body: &mut Body, slot: Slot, at: u32) -> (Variable, u32) {
        let words = &self.words[slot];
        let width = match words[&(at / 4)] {
            Width::B64 if words.get(&((at / 4) ^ 1)) != Some(&Width::B64) => Width::B32,
            width => width,
        };
        let within = at % width.bytes();
        (*self.variables.entry((slot, at - within)).or_insert_with(|| body.variables.push(width)), within)
    }

    fn rewrite(&mut self, body: &mut Body, effect: &Effect, slot: Slot, start: u32, out: &mut Vec<Effect>) {
        let size = body.width(effect.data()[0]).bytes();
        let get = |body: &mut Body, out: &mut Vec<Effect>, variable| {
            let result = body.pin(body.variables[variable]);
            out.push(Effect::new(Action::Get(variable), &[], &[result], effect.line));
            result
        };
        for (&value, first) in effect.data().iter().zip((start..).step_by(size as usize)) {
            let mut pieces = Values::new();
            let mut done = 0;
            while done < size {
                let (variable, within) = self.holding(body, slot, first + done);
                let cell = body.variables[variable];
                let bytes = 1 << (size - done).min(cell.bytes() - within).ilog2();
                let width = Width::from_bits(8 * bytes).expect("a power of two up to 8 bytes");
                if matches!(effect.action, Action::Inst(Kind::Load(_))) {
                    let whole = get(body, out, variable);
                    pieces.push(body.extract(whole, within, width));
                } else {
                    let mut new = body.extract(value, done, width);
                    if width != cell {
                        let old = get(body, out, variable);
                        let others = body.op_with(OpName::And, old, !(width.mask() << (8 * within)));
                        let wide = body.resize(new, cell, false);
                        let shifted = body.op_with(OpName::Shl, wide, (8 * within).into());
                        new = body.op(OpName::Or, &[others, shifted]);
                    }
                    out.push(Effect::new(Action::Set(variable), &[new], &[], effect.line));
                }
                done += bytes;
            }
            if !pieces.is_empty() {
                let whole = body.concatenate(&pieces, body.width(value));
                body.replace(value, whole);
            }
        }
    }
}
