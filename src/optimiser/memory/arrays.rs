//! Lowers dynamic indexing of small private arrays: an access becomes one to every element that it may mean, and selects.
//! SROA can then take the array.

use cranelift_entity::SecondaryMap;

use super::sroa::{Pointers, constant_offset};
use crate::ir::{Kind, Op, OpName, Slot, Value, Width};
use crate::optimiser::analysis::transfer::transfer;
use crate::optimiser::analysis::{Analyses, Known};
use crate::optimiser::body::{Body, Effect, Values};

const LARGEST_ARRAY: u32 = 256;
/// How many instructions an access to scratch memory is worth, for its latency.
const SCRATCH_COST: u64 = 20;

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

    let mut gains: SecondaryMap<Slot, i64> = SecondaryMap::new();
    for (block, data) in &body.blocks {
        for effect in data.effects.iter().filter(|effect| effect.access().is_some()) {
            let Some(slot) = pointers.slots[effect.pointer()] else { continue };
            let count = choices(body, effect).map_or(0, |(.., choices)| choices.len() as u64);
            let selects = count * u64::from(1 + body.bytes_moved(effect).div_ceil(4));
            gains[slot] += cfg.weight(block) as i64 * (SCRATCH_COST as i64 - selects as i64);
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
        let access = effect.access().expect("it has choices");
        let line = effect.line;
        let start = body.intern(Kind::SlotAddress(slot), &[], Width::B32);
        let mut chosen: Values = effect.results.iter().map(|&result| body.undefined(body.width(result))).collect();
        for (bits, offset) in choices {
            let is_meant = body.op_with(OpName::Ieq, varying, bits);
            let pointer = body.offset(start, offset.into());
            let old = body.pin_like(effect.data());
            out.push(Effect::new(Kind::Load(access), &[pointer], &old, line));
            chosen.iter_mut().zip(&old).for_each(|(other, &old)| *other = body.select(is_meant, old, *other));
            if effect.writes() {
                let new = effect.data().iter().zip(old).map(|(&new, old)| body.select(is_meant, new, old));
                out.push(Effect::new(effect.action, &[pointer].into_iter().chain(new).collect::<Values>(), &[], line));
            }
        }
        effect.results.iter().zip(chosen).for_each(|(&result, value)| body.replace(result, value));
    });
    changed
}
