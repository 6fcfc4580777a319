//! Exports: their order, and the vertices and fragments that they add up to.

use std::array::from_fn;

use super::config::ColorTarget;
use super::duties::{Duties, Work};
use crate::ir::ExportFormat;
use crate::isa::{ExportTarget, Inst, Operand};
use crate::simulation::draw::{Fragment, Vertex};
use crate::simulation::emulator::Fault;
use crate::simulation::emulator::group::Machine;
use crate::simulation::emulator::scoreboard::Queue;
use crate::simulation::emulator::wave::{LANES, Mask, has_lane, lanes_of};
use crate::simulation::launch::{JUNK, bits};

/// In a primitive's export: it is dropped.
const NULL_PRIMITIVE: u32 = 1 << 31;

/// The lanes that have exported to a target, and the words of each.
struct Exported {
    target: ExportTarget,
    lanes: Mask,
    words: [[u32; 4]; LANES],
}

#[derive(Default)]
pub struct Exports {
    targets: Vec<Exported>,
    /// Whether the last position or the last export of pixels has been, and the last primitive.
    pub is_done: bool,
    primitives_done: bool,
    /// Exec at the last export with the valid mask.
    valid: Option<Mask>,
}

impl Exports {
    fn lanes(&self, target: ExportTarget) -> Mask {
        self.targets.iter().find(|it| it.target == target).map_or(0, |it| it.lanes)
    }

    fn words(&self, target: ExportTarget, lane: usize) -> [u32; 4] {
        self.targets.iter().find(|it| it.target == target).map_or([JUNK; 4], |it| it.words[lane])
    }
}

impl Machine<'_, '_> {
    pub fn export(&mut self, inst: &Inst) -> Result<(), Fault> {
        let exec = self.wave.exec();
        let rows: [_; 4] =
            from_fn(|index| (inst.sources[index] != Operand::Null).then(|| self.wave.row(inst.sources[index])));
        let (Some(duties), Some(target)) = (&mut self.wave.duties, inst.export_target()) else {
            return Err(Fault::new("is for the stages that draw"));
        };
        let modifiers = inst.modifiers.export;
        duties.check_export(inst, target).map_err(Fault::new)?;
        let Duties { config, work, exports, .. } = &mut **duties;
        let is_last = modifiers.done && !matches!(target, ExportTarget::Primitive | ExportTarget::Parameter(_));
        if let Work::Vertices(vertices) = work
            && is_last
            && config.graphics.ring_hazard
            && self.wave.scoreboard.awaits(Queue::Store, vertices.last_ring_store)
        {
            return Err(Fault::new(
                "lets the rasteriser start before the stores to the attribute ring were waited for",
            ));
        }
        exports.is_done |= is_last;
        exports.primitives_done |= modifiers.done && target == ExportTarget::Primitive;
        if modifiers.valid || modifiers.done && config.graphics.attribute_ring {
            exports.valid = Some(exec);
        }
        if rows.iter().all(Option::is_none) {
            return Ok(());
        }
        let index = exports.targets.iter().position(|it| it.target == target).unwrap_or_else(|| {
            exports.targets.push(Exported { target, lanes: 0, words: [[JUNK; 4]; LANES] });
            exports.targets.len() - 1
        });
        let Exported { lanes, words, .. } = &mut exports.targets[index];
        *lanes |= exec;
        for (channel, row) in rows.iter().enumerate() {
            row.iter().for_each(|row| lanes_of(exec).for_each(|lane| words[lane][channel] = row[lane]));
        }
        Ok(())
    }
}

impl Duties {
    fn check_export(&self, inst: &Inst, target: ExportTarget) -> Result<(), String> {
        let Self { config, work, exports, .. } = self;
        let is_empty = inst.sources.iter().all(|&source| source == Operand::Null);
        let color = if let ExportTarget::Color(index) = target { config.colors.get(usize::from(index)) } else { None };
        let (is_announced, is_late) = match (work, target) {
            (Work::Vertices(it), _) if it.allocation.is_some() => {
                return Err("comes before the allocation message".into());
            }
            (Work::Vertices(_), ExportTarget::Position(index)) => (index < config.positions, exports.is_done),
            (Work::Vertices(_), ExportTarget::Parameter(index)) => (usize::from(index) < config.parameters, false),
            (Work::Vertices(_), ExportTarget::Primitive) => (true, exports.primitives_done),
            (Work::Pixels(_), ExportTarget::Color(_) | ExportTarget::Null) => {
                (is_empty || color.is_some(), exports.is_done)
            }
            (Work::Pixels(_), ExportTarget::Depth) => (is_empty || config.exports_depth, exports.is_done),
            _ => return Err(format!("exports to {target}, which this stage cannot")),
        };
        let compresses = color.is_some_and(|it| it.packing.is_some()) && !config.graphics.attribute_ring;
        match () {
            _ if is_late => Err(format!("exports to {target} after the export that was marked `done`")),
            _ if !is_announced => Err(format!("exports to {target}, which the pipeline's registers do not announce")),
            _ if !is_empty && inst.modifiers.export.compressed != compresses => {
                Err(format!("has a `compr` bit that does not fit the format of {target}"))
            }
            _ => Ok(()),
        }
    }

    pub fn check_end(&self) -> Result<(), Fault> {
        let Self { config, work, exports, .. } = self;
        let require = |target: ExportTarget, lanes: Mask| match lanes_of(lanes & !exports.lanes(target)).next() {
            Some(lane) => Err(Fault::in_lane(lane, format!("ends the wave with no export to {target}"))),
            None => Ok(()),
        };
        let undone = || Err(Fault::new("ends the wave with no export that is marked `done`"));
        match work {
            Work::Patches => Ok(()),
            Work::Vertices(it) if it.allocation.is_some() => {
                Err(Fault::new("ends the wave with no allocation message"))
            }
            Work::Vertices(it)
                if it.lanes != 0 && !exports.is_done || it.primitives != 0 && !exports.primitives_done =>
            {
                undone()
            }
            Work::Vertices(it) => {
                require(ExportTarget::Primitive, it.primitives)?;
                (0..config.positions.max(1)).try_for_each(|index| require(ExportTarget::Position(index), it.lanes))
            }
            Work::Pixels(_) if !exports.is_done => undone(),
            Work::Pixels(pixels) => {
                let Some(valid) = exports.valid else {
                    return Err(Fault::new("ends the wave with no export that has the valid mask"));
                };
                if let Some(lane) = lanes_of(pixels.covered & !valid).next().filter(|_| !config.kills) {
                    return Err(Fault::in_lane(lane, "ends a wave that drops a pixel, without kill_enable"));
                }
                let colors = (0..config.colors.len() as u8).map(ExportTarget::Color);
                colors
                    .chain(config.exports_depth.then_some(ExportTarget::Depth))
                    .try_for_each(|it| require(it, valid & pixels.covered))
            }
        }
    }

    /// Without its parameters, where those go through the ring.
    pub fn vertex(&self, lane: usize) -> Vertex {
        let Self { config, exports, .. } = self;
        let position = |index: u8| exports.words(ExportTarget::Position(index), lane).map(f32::from_bits);
        // The positions are numbered without gaps.
        let has_first = (config.clip_distances | config.cull_distances) & 15 != 0;
        let distance = |word: usize| position(1 + u8::from(word >= 4 && has_first))[word % 4];
        Vertex {
            position: position(0),
            clip_distances: lanes_of(config.clip_distances.into()).map(distance).collect(),
            cull_distances: lanes_of(config.cull_distances.into()).map(distance).collect(),
            words: (0..config.parameters as u8)
                .flat_map(|index| exports.words(ExportTarget::Parameter(index), lane))
                .collect(),
        }
    }

    /// The indices of its vertices in the group, unless it is dropped.
    pub fn primitive(&self, lane: usize) -> Option<[usize; 3]> {
        let [word, ..] = self.exports.words(ExportTarget::Primitive, lane);
        let apart = self.config.graphics.index_bits;
        // An edge flag follows each index.
        (word & NULL_PRIMITIVE == 0).then(|| [0, 1, 2].map(|corner| bits(word, corner * apart, apart - 1) as usize))
    }

    pub fn fragment(&self, lane: usize) -> Option<Fragment> {
        let Self { config, exports, .. } = self;
        exports.valid.filter(|&valid| has_lane(valid, lane))?;
        let depth = config.exports_depth.then(|| f32::from_bits(exports.words(ExportTarget::Depth, lane)[0]));
        let mut fragment = Fragment { depth, ..Fragment::default() };
        for (&ColorTarget { format, packing, attachment, channels }, index) in config.colors.iter().zip(0..) {
            let words @ [x, y, ..] = exports.words(ExportTarget::Color(index), lane);
            let color = match (packing, format) {
                (Some(packing), _) => packing.decode([x, y].map(u32::to_le_bytes).as_flattened()),
                (_, ExportFormat::R32) => [x, JUNK, JUNK, JUNK],
                (_, ExportFormat::Rg32) => [x, y, JUNK, JUNK],
                _ => words,
            };
            fragment.colors[attachment] = (color, channels);
        }
        Some(fragment)
    }
}
