//! Register allocation. `docs/register-allocation.md` gives the reasons.

mod assign;
mod banks;
mod check;
mod coalesce;
mod code;
mod colour;
mod halves;
mod isolate;
mod liveness;
mod moves;
mod pairs;
mod propagate;
mod redundant;
mod rewrite;
mod spill;
mod splats;
mod table;
#[cfg(test)]
mod tests;
mod window;

use assign::Assigner;
use check::Checker;
use code::{Class, Code};
use colour::Location;
use rewrite::Provenance;

use crate::Result;
use crate::error::refuse;
use crate::isa::{Features, Operand, Special, Target};
use crate::machine::{Allocated, File, Linear};

/// The SGPRs above those that hold values, which copies and long branches use in passing.
const TEMPORARIES: u32 = 2;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether the symbolic checker verifies the result.
    pub check: bool,
    /// The most work-items in a work-group, all of whose waves must fit on one processor together.
    pub work_items: u32,
    /// Caps below those of the target.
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
struct Layout {
    whole_wave: u16,
    lanes: u16,
    temporaries: u16,
    /// The address in scratch memory of the first vector slot.
    slots: u32,
    /// What vector copies between slots pass through, if there are any.
    spare_vgpr: u16,
    spare_slot: u32,
}

impl Layout {
    fn operand(&self, class: Class, location: Location, count: u8) -> Operand {
        match (location, class) {
            (Location::Register(first), Class::Scalar) => Operand::Sgpr { first, count },
            (Location::Register(first), Class::Vector) => Operand::Vgpr { first, count },
            (Location::Register(first), Class::WholeWave) => Operand::Vgpr { first: self.whole_wave + first, count },
            (Location::Vcc(0), _) => Operand::Special(Special::Vcc),
            (Location::Vcc(_), _) => Operand::Special(Special::VccHi),
            (Location::Constant(bits), _) if count == 2 => Operand::Constant(u64::from(bits) << 32 | u64::from(bits)),
            (Location::Constant(bits), _) => Operand::Constant(bits.into()),
            (Location::Slot(_), _) => unreachable!("only copies name slots"),
        }
    }
}

pub fn allocate(mut linear: Linear, target: &Target, options: &Options) -> Result<(Allocated, Stats)> {
    let Allocation { mut allocated, stats, provenance, layout } = Allocation::new(&mut linear, target, options)?;
    if options.check {
        linear.validate(target)?;
        Checker { linear: &linear, allocated: &allocated, provenance: &provenance, layout: &layout, target }.check()?;
    }
    if target.features.contains(Features::PACKED_F32) {
        for (item, _) in allocated.blocks.values_mut().flatten() {
            if let crate::machine::Item::Inst(inst) = item {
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
    /// It leaves `linear` without its needless copies, and in the order of the result.
    fn new(linear: &mut Linear, target: &Target, options: &Options) -> Result<Self> {
        propagate::propagate(linear);
        let (logical_graph, linear_graph) = (linear.logical_graph(), linear.linear_graph());
        let sgpr_cap = (target.sgprs - TEMPORARIES).min(options.sgprs.unwrap_or(u32::MAX));
        let waves = options.work_items.div_ceil(target.wave_size).div_ceil(target.simds);
        let vgpr_cap = target.vgprs_for(waves).min(options.vgprs.unwrap_or(u32::MAX));

        let mut pairs = Vec::new();
        if target.features.contains(Features::DUAL_ISSUE) {
            let vector = Code::new(linear, Class::Vector, &logical_graph, target);
            pairs = pairs::arrange(linear, &vector, vgpr_cap, target);
        }
        let mut assigner = Assigner { linear, pairs: &pairs, target, context: regalloc2::Ctx::default() };
        let scalar = assigner.assign(Code::new(linear, Class::Scalar, &linear_graph, target), sgpr_cap, 0)?;
        let whole_wave = match linear.files.values().any(|&file| file == File::WholeWave) {
            true => Some(assigner.assign(Code::new(linear, Class::WholeWave, &linear_graph, target), u32::MAX, 0)?),
            false => None,
        };
        let whole_wave_vgprs = whole_wave.as_ref().map_or(0, |it| it.registers);
        // Whole-wave tuples are aligned from the start of their own registers.
        let alignment = if whole_wave_vgprs > 1 { Class::WholeWave.most_alignment(target).into() } else { 1 };
        let reserved = (whole_wave_vgprs + scalar.slots.div_ceil(target.wave_size)).next_multiple_of(alignment);
        if reserved >= vgpr_cap {
            refuse!(
                "spilled scalars and whole-wave values take {reserved} VGPRs, and the kernel can have only {vgpr_cap}"
            );
        }
        let vector = Code::new(linear, Class::Vector, &logical_graph, target);
        let vector = assigner.assign(vector, (vgpr_cap - reserved) / alignment * alignment, reserved)?;
        let vector_vgprs = vector.registers.next_multiple_of(alignment);

        let mut frame = linear.frame.clone();
        let layout = Layout {
            whole_wave: vector_vgprs as u16,
            lanes: (vector_vgprs + whole_wave_vgprs) as u16,
            temporaries: scalar.registers.next_multiple_of(2) as u16,
            slots: frame.scratch_bytes.next_multiple_of(4),
            spare_vgpr: vector.registers.saturating_sub(1) as u16,
            spare_slot: vector.slots.saturating_sub(1),
        };
        if vector.slots > 0 {
            frame.scratch_bytes = layout.slots + 4 * vector.slots;
            if frame.scratch_bytes > target.scratch_bytes {
                let (wanted, most) = (frame.scratch_bytes, target.scratch_bytes);
                refuse!("with its spills the kernel needs {wanted} bytes of private memory, and the limit is {most}");
            }
        }
        let (vgprs, mut sgprs) = (vector_vgprs + reserved, scalar.registers);
        let assignments: Vec<_> = [Some(scalar), whole_wave, Some(vector)].into_iter().flatten().collect();
        let mut stats = Stats {
            values: assignments.iter().map(|it| it.own_values).sum(),
            placed_by_regalloc2: assignments.iter().map(|it| it.by_regalloc2).sum(),
            ..Stats::default()
        };
        let rewritten = rewrite::rewrite(linear, &assignments, &layout, target, &mut stats);
        if rewritten.uses_temporaries {
            sgprs = u32::from(layout.temporaries) + TEMPORARIES;
        }

        let allocated = Allocated { blocks: rewritten.blocks, frame, vgprs, sgprs };
        Ok(Self { allocated, stats, provenance: rewritten.provenance, layout })
    }
}
