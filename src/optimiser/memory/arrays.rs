//! Lowers dynamic indexing of small private arrays: an access becomes one to every element that it may mean, and selects, or
//! with a uniform index one to the whole array, and an indexed move. SROA can then take the array.

use cranelift_entity::SecondaryMap;

use super::sroa::{Pointers, constant_offset};
use crate::ir::{Access, Kind, Op, OpName, Slot, Space, Value, Width};
use crate::isa::Opcode;
use crate::optimiser::analysis::transfer::transfer;
use crate::optimiser::analysis::{Analyses, Known};
use crate::optimiser::body::{Body, Effect, Values};

const LARGEST_ARRAY: u32 = 256;
/// How many instructions an access to scratch memory is worth, for its latency.
const SCRATCH_COST: u64 = 20;
/// The same of an indexed move, which nothing is scheduled across, and the most registers that one chooses from.
const INDEXED_COST: u64 = 8;
const MOST_INDEXED: u32 = 32;

pub fn select_elements(body: &mut Body, analyses: &Analyses) -> bool {
    let cfg = &analyses.cfg;
    let Some(pointers) = Pointers::find(body) else { return false };
    let schedule = analyses.schedule(body);
    let ranges = analyses.ranges(body);
    // Each pointer's distance from the start of its slot.
    let mut offsets: SecondaryMap<Value, Option<(Value, Known)>> = SecondaryMap::new();
    for &value in schedule.nodes.iter().filter(|&&value| pointers.slots[value].is_some()) {
        offsets[value] = Some(match body.as_named(value, OpName::Iadd) {
            None => (body.constant(Width::B32, 0), Known::exactly(Width::B32, 0)),
            Some([x, y, _]) => {
                let [(x, a), (y, b)] = [x, y].map(|each| offsets[each].unwrap_or((each, ranges.of(body, each))));
                (
                    body.op(OpName::Iadd, &[x, y]),
                    transfer(Op::new(OpName::Iadd, Width::B32), &[a, b], body.signature.denormals),
                )
            }
        });
    }
    // The part of an access's offset that varies, and each value of it that is in bounds, with the whole offset.
    let choices = |body: &Body, effect: &Effect| {
        let slot = pointers.slots[*effect.operands.first()?].filter(|_| constant_offset(body, effect).is_none())?;
        let (base, constant) = body.split_offset(effect.pointer());
        let (varying, range) = offsets[base]?;
        let size = body.slots[slot].data.size.min(LARGEST_ARRAY);
        let step = effect.plain_access()?.align.min(body.slots[slot].data.align);
        let starts = (0..(size + 1).saturating_sub(body.bytes_moved(effect))).step_by(step as usize);
        let all = starts.map(|start| (u64::from(start.wrapping_sub(constant as u32)), start));
        Some((slot, varying, all.filter(|&(bits, _)| range.allows(bits)).collect::<Vec<_>>()))
    };

    let uniformity = analyses.uniformity(body);
    // The cost of an access that has so many choices, and whether that is by indexed moves.
    let cheapest = |body: &Body, effect: &Effect, slot: Slot, count: usize| {
        let (bytes, data) = (body.bytes_moved(effect), body.slots[slot].data);
        let selects = count as u64 * u64::from(1 + bytes.div_ceil(4));
        // A fragment stage keeps the place of its parameters in M0.
        let can_index = body.target.has(Opcode::V_MOVRELS_B32)
            && body.signature.start.as_ref().is_none_or(|it| it.stage != crate::ir::HardwareStage::Pixel)
            && !uniformity.is_divergent(effect.pointer())
            && effect.access().is_some_and(|access| (access.align | data.align | data.size | bytes).is_multiple_of(4))
            && data.size / 4 <= body.most_vgprs.map_or(MOST_INDEXED, |cap| (cap / 3).min(MOST_INDEXED));
        let indexed = can_index.then_some(INDEXED_COST * u64::from(bytes / 4));
        indexed.filter(|&cost| cost < selects).map_or((selects, false), |cost| (cost, true))
    };

    let mut gains: SecondaryMap<Slot, i64> = SecondaryMap::new();
    for (block, data) in &body.blocks {
        for effect in data.effects.iter().filter(|effect| effect.access().is_some()) {
            let Some(slot) = pointers.slots[effect.pointer()] else { continue };
            let (cost, _) =
                cheapest(body, effect, slot, choices(body, effect).map_or(0, |(.., choices)| choices.len()));
            gains[slot] += cfg.weight(block) as i64 * (SCRATCH_COST as i64 - cost as i64);
        }
    }
    let mut changed = false;
    body.expand_effects(|body, _, effect, out| {
        let is_worthwhile =
            |slot| gains[slot] > 0 && !pointers.escaped[slot] && body.slots[slot].data.size <= LARGEST_ARRAY;
        let Some((slot, varying, choices)) = choices(body, &effect).filter(|&(slot, ..)| is_worthwhile(slot)) else {
            return out.push(effect);
        };
        changed = true;
        if cheapest(body, &effect, slot, choices.len()).1 {
            return index_registers(body, &effect, slot, varying, out);
        }
        let access = effect.access().expect("it has choices");
        let line = effect.line;
        let start = body.intern(Kind::SlotAddress(slot), &[], Width::B32);
        let mut elements = Vec::new();
        for (bits, offset) in choices {
            let pointer = body.offset(start, offset.into());
            let old = body.pin_like(effect.data());
            out.push(Effect::new(Kind::Load(access), &[pointer], &old, line));
            if effect.writes() {
                let is_meant = body.op_with(OpName::Ieq, varying, bits);
                let new = effect.data().iter().zip(&old).map(|(&new, &old)| body.select(is_meant, new, old));
                out.push(Effect::new(effect.action, &[pointer].into_iter().chain(new).collect::<Values>(), &[], line));
            }
            elements.push((bits, old));
        }
        for (part, &result) in effect.results.iter().enumerate() {
            let mut parts: Vec<(u64, Value)> = elements.iter().map(|(bits, values)| (*bits, values[part])).collect();
            let value = choose(body, varying, &mut parts).unwrap_or_else(|| body.undefined(body.width(result)));
            body.replace(result, value);
        }
    });
    changed
}

/// The value whose bits `index` has, by a tree of selects. Each level tests one bit for all its nodes.
fn choose(body: &mut Body, index: Value, values: &mut [(u64, Value)]) -> Option<Value> {
    let &(first, only) = values.first()?;
    let differing = values.iter().fold(0, |differing, &(bits, _)| differing | bits ^ first);
    if differing == 0 {
        return Some(only);
    }
    let bit = 1 << differing.ilog2();
    values.sort_by_key(|&(bits, _)| bits & bit);
    let (clear, set) = values.split_at_mut(values.partition_point(|&(bits, _)| bits & bit == 0));
    let (clear, set) = (choose(body, index, clear)?, choose(body, index, set)?);
    let tested = body.op_with(OpName::And, index, bit);
    let is_clear = body.op_with(OpName::Ieq, tested, 0);
    Some(body.select(is_clear, clear, set))
}

/// `varying` is the access's offset in its slot, but for a constant.
fn index_registers(body: &mut Body, effect: &Effect, slot: Slot, varying: Value, out: &mut Vec<Effect>) {
    let (access, line) = (Access::new(Space::Private, 4), effect.line);
    let start = body.intern(Kind::SlotAddress(slot), &[], Width::B32);
    let mut words: Values = (0..body.slots[slot].data.size / 4).map(|_| body.pin(Width::B32)).collect();
    out.push(Effect::new(Kind::Load(access), &[start], &words, line));
    let mut read = Values::new();
    for at in (0..body.bytes_moved(effect)).step_by(4) {
        let offset = body.offset(varying, body.split_offset(effect.pointer()).1 + i64::from(at));
        let index = body.op_with(OpName::Lshr, offset, 2);
        // An index out of bounds must not reach other values' registers.
        let index = body.op_with(OpName::Umin, index, words.len() as u64 - 1);
        if effect.writes() {
            let operands = [&[index, body.gather(effect.data(), at, Width::B32)], &words[..]].concat();
            words = body.pin_like(&words);
            out.push(Effect::new(Kind::WithElement, &operands, &words, line));
        } else {
            read.push(body.pin(Width::B32));
            out.push(Effect::new(Kind::Element, &[&[index], &words[..]].concat(), &read[read.len() - 1..], line));
        }
    }
    if effect.writes() {
        out.push(Effect::new(Kind::Store(access), &[&[start], &words[..]].concat(), &[], line));
    }
    for (&result, number) in effect.results.iter().zip(0..) {
        let width = body.width(result);
        let value = body.gather(&read, number * width.bytes(), width);
        body.replace(result, value);
    }
}
