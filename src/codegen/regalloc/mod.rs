//! Register allocation. `docs/register-allocation.md` gives the reasons.

mod accumulators;
mod assign;
mod banks;
mod check;
mod coalesce;
mod code;
mod colour;
mod isolate;
mod liveness;
mod moves;
mod propagate;
mod redundant;
mod rewrite;
mod shifts;
mod spill;
mod splats;
mod table;
#[cfg(test)]
mod tests;
mod vopd;
mod vopd_ports;
mod window;

use std::ops::Range;

use assign::{Assigner, Assignment};
use check::Checker;
use code::{Class, Code};
use colour::Location;
use liveness::Liveness;
use rewrite::Provenance;

use crate::Result;
use crate::base::error::refuse;
use crate::base::graph::Graph;
use crate::base::passes::{Pass, PassInfo, PassManager};
use crate::codegen::machine::{Allocated, File, Linear};
use crate::isa::{AGPR_ALIGNMENT, Features, Operand, Special, Target, first_agpr};

/// The SGPRs above those that hold values, which copies and long branches use in passing.
const TEMPORARIES: u32 = 2;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The most work-items in a work-group, all of whose waves must fit on one processor together.
    pub work_items: u32,
    /// Caps below those of the target. AGPRs count as VGPRs.
    pub vgprs: Option<u32>,
    pub sgprs: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// The dwords that the input defines.
    pub values: u32,
    /// Those of them whose register regalloc2 chose.
    pub placed_by_regalloc2: u32,
    /// The moves that were added.
    pub copies: u32,
    /// The stores to spill slots, and the loads from them.
    pub spills: u32,
    pub reloads: u32,
}

/// Where the classes and their slots lie. VGPRs hold vector values first, then whole-wave ones, then scalar slots.
/// AGPRs hold accumulators, and then the first vector slots.
struct Layout {
    whole_wave: u16,
    lanes: u16,
    temporaries: u16,
    /// The AGPRs that are vector slots.
    slot_agprs: Range<u16>,
    /// The address in scratch memory of the first vector slot that follows those.
    slots: u32,
    /// What vector copies between slots pass through, if there are any, and those that AGPRs cannot make alone.
    spare_vgpr: u16,
    spare_slot: u32,
}

impl Layout {
    fn operand(&self, class: Class, location: Location, count: u8) -> Operand {
        match (location, class) {
            (Location::Register(first), Class::Scalar) => Operand::Sgpr { first, count },
            (Location::Register(first), Class::Vector) => Operand::Vgpr { first, count },
            (Location::Register(first), Class::WholeWave) => Operand::Vgpr { first: self.whole_wave + first, count },
            (Location::Register(first), Class::Accumulator) => Operand::Agpr { first, count },
            (Location::Vcc(0), _) => Operand::Special(Special::Vcc),
            (Location::Vcc(_), _) => Operand::Special(Special::VccHi),
            (Location::Constant(bits), _) if count == 2 => Operand::Constant(u64::from(bits) << 32 | u64::from(bits)),
            (Location::Constant(bits), _) => Operand::Constant(bits.into()),
            (Location::Slot(_), _) => unreachable!("only copies name slots"),
        }
    }

    /// The AGPR that a location is, if it is a vector slot and there is one for it.
    fn slot_agpr(&self, class: Class, location: Location) -> Option<Operand> {
        let (Class::Vector, Location::Slot(slot)) = (class, location) else { return None };
        self.slot_agprs.clone().nth(slot as usize).map(|first| Operand::Agpr { first, count: 1 })
    }
}

const PROPAGATE: Pass<fn(&mut Linear, &Target)> =
    Pass::required("propagate-copies", "Removes the copies that SSA form makes needless", propagate::propagate);

pub fn passes() -> impl Iterator<Item = PassInfo> {
    [PROPAGATE.info].into_iter()
}

/// If the manager validates, the symbolic checker verifies the result.
pub fn allocate(
    mut linear: Linear,
    target: &Target,
    options: &Options,
    manager: &mut PassManager,
) -> Result<(Allocated, Stats)> {
    manager.run(&PROPAGATE, &mut linear, Linear::to_string, |run, code| run(code, target));
    let Allocation { mut allocated, stats, provenance, layout } = Allocation::new(&mut linear, target, options)?;
    if manager.validate {
        linear.validate(target)?;
        Checker { linear: &linear, allocated: &allocated, provenance: &provenance, layout: &layout, target }.check()?;
    }
    shifts::protect_counts(&mut allocated, options.vgprs.unwrap_or(u32::MAX).min(target.vgprs), target);
    if target.features.contains(Features::PACKED_F32) {
        for (item, _) in allocated.blocks.values_mut().flatten() {
            if let crate::codegen::machine::Emitted::Inst(inst) = item {
                splats::widen(inst);
            }
        }
    }
    Ok((allocated, stats))
}

struct Allocation {
    allocated: Allocated,
    stats: Stats,
    provenance: Provenance,
    layout: Layout,
}

impl Allocation {
    /// It leaves `linear` in the order of the result.
    fn new(linear: &mut Linear, target: &Target, options: &Options) -> Result<Self> {
        let (logical_graph, linear_graph) = (linear.logical_graph(), linear.linear_graph());
        let sgpr_cap = (target.sgprs - TEMPORARIES).min(options.sgprs.unwrap_or(u32::MAX));
        let waves = options.work_items.div_ceil(target.wave_size).div_ceil(target.simds);
        let file_cap = target.vector_registers_for(waves).min(options.vgprs.unwrap_or(u32::MAX));
        let accumulator = accumulate(linear, &logical_graph, file_cap, target)?;
        let accumulators = accumulator.as_ref().map_or(0, |it| it.registers);
        let go_between = u32::from(accumulator.as_ref().is_some_and(Assignment::needs_go_between));
        let granule = if accumulators > 0 { AGPR_ALIGNMENT } else { 1 };
        let vgpr_cap = ((file_cap - accumulators) / granule * granule).min(target.vgprs);

        let mut pairs = Vec::new();
        if target.features.contains(Features::DUAL_ISSUE) {
            let vector = Code::new(linear, Class::Vector, &logical_graph, target);
            pairs = vopd::arrange(linear, &vector, vgpr_cap, target);
        }
        let mut assigner = Assigner { linear, pairs: &pairs, target, context: regalloc2::Ctx::default() };
        let scalar = assigner.assign(Code::new(linear, Class::Scalar, &linear_graph, target), sgpr_cap, 0)?;
        let whole_wave = match linear.files.values().any(|&file| file == File::WholeWave) {
            true => Some(assigner.assign(Code::new(linear, Class::WholeWave, &linear_graph, target), u32::MAX, 0)?),
            false => None,
        };
        let whole_wave_vgprs = whole_wave.as_ref().map_or(0, |it| it.registers);
        let in_pairs = target.features.contains(Features::PACKED_F32) && splats::names_neighbours(linear);
        // Whole-wave tuples are aligned from the start of their own registers.
        let alignment =
            if whole_wave_vgprs > 1 || in_pairs { Class::WholeWave.most_alignment(target).into() } else { 1 };
        let reserved = (whole_wave_vgprs + scalar.slots.div_ceil(target.wave_size)).next_multiple_of(alignment);
        if reserved + go_between >= vgpr_cap {
            refuse!(
                "spilled scalars and whole-wave values take {reserved} VGPRs, and the kernel can have only {vgpr_cap}"
            );
        }
        let vector = Code::new(linear, Class::Vector, &logical_graph, target);
        let vector_cap = (vgpr_cap - reserved) / alignment * alignment - go_between;
        let vector = assigner.assign(vector, vector_cap, reserved + go_between + accumulators)?;
        drop(assigner);
        let vector_vgprs = (vector.registers + go_between).next_multiple_of(alignment);
        let vgprs = vector_vgprs + reserved;
        let mut sgprs = scalar.registers.next_multiple_of(1 + u32::from(in_pairs));
        let agprs = (accumulators + vector.slots).min(target.agprs).min(file_cap.saturating_sub(first_agpr(vgprs)));
        let scratch_slots = vector.slots - (agprs - accumulators);

        let mut frame = linear.frame.clone();
        let layout = Layout {
            whole_wave: vector_vgprs as u16,
            lanes: (vector_vgprs + whole_wave_vgprs) as u16,
            temporaries: scalar.registers.next_multiple_of(2) as u16,
            slot_agprs: accumulators as u16..agprs as u16,
            slots: frame.scratch_bytes.next_multiple_of(4),
            spare_vgpr: (vector.registers + go_between).saturating_sub(1) as u16,
            spare_slot: vector.slots.saturating_sub(1),
        };
        if scratch_slots > 0 {
            frame.scratch_bytes = layout.slots + 4 * scratch_slots;
            if frame.scratch_bytes > target.scratch_bytes {
                let (wanted, most) = (frame.scratch_bytes, target.scratch_bytes);
                refuse!("with its spills the kernel needs {wanted} bytes of private memory, and the limit is {most}");
            }
        }
        let assignments: Vec<_> = [Some(scalar), whole_wave, Some(vector), accumulator].into_iter().flatten().collect();
        let mut stats = Stats {
            values: assignments.iter().map(|it| it.own_values).sum(),
            placed_by_regalloc2: assignments.iter().map(|it| it.by_regalloc2).sum(),
            ..Stats::default()
        };
        let rewritten = rewrite::rewrite(linear, &assignments, &layout, target, &mut stats);
        if rewritten.uses_temporaries {
            sgprs = u32::from(layout.temporaries) + TEMPORARIES;
        }

        let allocated = Allocated { blocks: rewritten.blocks, frame, vgprs, sgprs, agprs };
        Ok(Self { allocated, stats, provenance: rewritten.provenance, layout })
    }
}

/// Moves as many sums of matrix instructions to AGPRs as leave the VGPRs their room in `file_cap`, and allocates them.
/// They are never spilled.
fn accumulate<'a>(
    linear: &mut Linear,
    graph: &'a Graph,
    file_cap: u32,
    target: &Target,
) -> Result<Option<Assignment<'a>>> {
    /// The VGPRs that are left for the gaps between tuples, and for the other classes.
    const MARGIN: u32 = 8;
    let mut webs = if target.agprs > 0 { accumulators::webs(linear) } else { Vec::new() };
    while !webs.is_empty() {
        let mut moved = linear.clone();
        accumulators::accumulate(&mut moved, &webs);
        let vector = Code::new(&moved, Class::Vector, graph, target);
        let pressure = Liveness::new(&vector).pressure(&vector).into_iter().max().unwrap_or(0);
        let room = file_cap.saturating_sub((pressure + MARGIN).min(target.vgprs)).min(target.agprs);
        let mut assigner = Assigner { linear: &moved, pairs: &[], target, context: regalloc2::Ctx::default() };
        let assignment = assigner.assign(Code::new(&moved, Class::Accumulator, graph, target), u32::MAX, pressure)?;
        if assignment.registers <= room {
            *linear = moved;
            return Ok(Some(assignment));
        }
        webs.truncate(webs.len() * room as usize / assignment.registers as usize);
    }
    Ok(None)
}
