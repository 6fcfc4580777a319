//! Colouring: gives each bundle its spill slot, VCC or registers. Wider bundles come first, as they are harder to fit.
//!
//! regalloc2 chooses for all the bundles that its model can describe. The others, and those that it leaves over, take
//! the first registers that are free.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;

use super::{
    Assignment, Bundle, BundleId, Coalescing, Context, File, Home, LiveRange, Pin, RegisterMatrix, coalesce, depths,
    ion,
};
use crate::isa::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Location {
    Register(u16),
    /// The low or the high dword of VCC.
    Vcc(u16),
    Slot(u32),
    Constant(u32),
}

impl Location {
    pub fn plus(self, dwords: u16) -> Location {
        match self {
            Location::Register(first) => Location::Register(first + dwords),
            Location::Vcc(first) => Location::Vcc(first + dwords),
            Location::Slot(first) => Location::Slot(first + u32::from(dwords)),
            Location::Constant(_) => self,
        }
    }
}

pub fn colour(assignment: &mut Assignment, context: &mut Context) {
    // Even with the coalescer off, the constraints join values.
    if assignment.bundles.is_empty() {
        coalesce(assignment, Coalescing::Ties);
    }
    choose_slots(assignment);
    choose_vcc(assignment, context.target);

    let Assignment { bundles, matrix, plan, .. } = assignment;
    let mut waiting: Vec<&mut Bundle> = bundles.values_mut().filter(|bundle| bundle.location.is_none()).collect();
    let shape = |bundle: &Bundle| (bundle.pin.is_none(), Reverse(bundle.width));
    waiting.sort_by_cached_key(|bundle| (shape(bundle), Reverse(bundle.area())));
    let mut ranges = Vec::new();
    for alike in waiting.chunk_by_mut(|a, b| shape(a) == shape(b)) {
        ranges.extend(alike.iter().flat_map(|bundle| bundle.ranges()));
        let (mut offered, others): (Vec<_>, Vec<_>) =
            alike.iter_mut().map(|it| &mut **it).partition(|it| plan.uses_regalloc2 && is_interval(it));
        others.into_iter().for_each(|bundle| matrix.assign_first_fit(bundle));
        if !offered.is_empty() {
            // Ion spreads values over all that it is given, so it gets no register that is not sure to be needed.
            let pressure = depths(matrix.points, ranges.iter().copied()).into_iter().max().unwrap_or(0);
            ion::fill(&mut offered, matrix.registers.max(pressure as u16), matrix, context);
        }
        offered.into_iter().for_each(|bundle| matrix.assign_first_fit(bundle));
    }
}

/// Whether little is lost by giving a bundle one aligned unit of registers from its first point to its last.
fn is_interval(bundle: &Bundle) -> bool {
    let LiveRange { from, to } = bundle.hull();
    let is_dense = 4 * bundle.area() >= 3 * u64::from(bundle.width) * u64::from(to - from);
    let is_unit = matches!(bundle.width, 1 | 2 | 4) && bundle.alignment <= bundle.width && bundle.phase == 0;
    is_unit && bundle.pin.is_none() && is_dense
}

/// VCC goes first to the masks that make the most instructions short for the time that they hold it.
fn choose_vcc(Assignment { code, bundles, members, matrix, .. }: &mut Assignment, target: &Target) {
    let mut gains: SecondaryMap<BundleId, u64> = SecondaryMap::new();
    for block in code.blocks.values().filter(|_| code.class == File::Sgpr) {
        let masks = block.steps.iter().flat_map(|step| step.defs.iter().chain(&step.uses)).filter(|it| it.prefers_vcc);
        masks.filter_map(|mask| members[mask.value]).for_each(|(id, _)| gains[id] += u64::from(block.weight()));
    }
    let is_mask = |id, bundle: &Bundle| gains[id] > 0 && 32 * u32::from(bundle.width) == target.wave_size;
    let wants = |(id, bundle): &(_, &mut Bundle)| bundle.pin.map_or(is_mask(*id, bundle), |pin| pin == Pin::Vcc);
    let mut candidates: Vec<_> = bundles.iter_mut().filter(wants).collect();
    candidates.sort_by_cached_key(|(id, bundle)| (bundle.pin.is_none(), Reverse((gains[*id] << 16) / bundle.area())));
    let mut vcc = RegisterMatrix::new(matrix.points);
    for (_, bundle) in candidates {
        if vcc.is_free(0, bundle) {
            vcc.assign(0, bundle);
            bundle.location = Some(Location::Vcc(0));
        }
    }
}

/// Slots have no limit, so a linear scan will do, in which a bundle holds its slot from its first point to its last.
fn choose_slots(Assignment { bundles, slots, .. }: &mut Assignment) {
    let mut spilled: Vec<&mut Bundle> = bundles.values_mut().filter(|bundle| bundle.home == Home::Slot).collect();
    spilled.sort_by_cached_key(|bundle| bundle.hull());
    let mut held = BinaryHeap::new();
    let mut free = BinaryHeap::new();
    for bundle in spilled {
        let LiveRange { from, to } = bundle.hull();
        while let Some(&Reverse((_, slot))) = held.peek().filter(|&&Reverse((until, _))| until <= from) {
            held.pop();
            free.push(Reverse(slot));
        }
        let Reverse(slot) = free.pop().unwrap_or(Reverse(*slots));
        *slots = (*slots).max(slot + 1);
        held.push(Reverse((to, slot)));
        bundle.location = Some(Location::Slot(slot));
    }
}
