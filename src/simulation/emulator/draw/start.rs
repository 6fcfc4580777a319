//! Starts the waves of each hardware stage, with the registers that the metadata enables.

use std::ops::Range;
use std::rc::Rc;

use super::config::Config;
use super::duties::{Duties, Vertices, Work};
use super::pixels::Pixels;
use super::rings::{ATTRIBUTE_OFFSET, FACTOR_OFFSET, PATCH_OFFSET};
use crate::Result;
use crate::base::error::refuse;
use crate::ir::{Tessellation, Weights};
use crate::isa::{Features, Operand, Special, merged};
use crate::simulation::draw::{Batch, Patches, Point, Quad};
use crate::simulation::emulator::pal::Stage;
use crate::simulation::emulator::start::World;
use crate::simulation::emulator::wave::{Mask, TTMP7, Wave};
use crate::simulation::launch::JUNK;

/// Starts the waves of one stage.
pub struct Starter<'s> {
    pub world: &'s World<'s>,
    pub stage: &'s Stage,
    pub config: &'s Rc<Config>,
}

fn first_lanes(count: usize) -> Mask {
    !Mask::MAX.unbounded_shl(count as u32)
}

fn give(wave: &mut Wave, vgpr: usize, lane: usize, word: u32) -> Result<()> {
    let declared = wave.vgprs.len();
    let Some(row) = wave.vgprs.get_mut(vgpr) else {
        refuse!("it declares {declared} VGPRs, and the hardware fills v{vgpr}")
    };
    row[lane] = word;
    Ok(())
}

/// Gives a lane the inputs of its point that are enabled: from the first of `ids` on, up to `last` further.
fn give_point(wave: &mut Wave, lane: usize, point: Point, ids: [u8; 2], last: usize) -> Result<()> {
    let [first, second] = ids.map(usize::from);
    let inputs: &[(usize, u32)] = match point {
        Point::Vertex { index, instance } => &[(first, index), (second, instance)],
        Point::Domain { patch, id, at } => {
            let [u, v] = at.coordinates().map(f32::to_bits);
            &[(first, u), (first + 1, v), (first + 2, patch), (first + 3, id)]
        }
    };
    inputs.iter().filter(|(vgpr, _)| vgpr - first <= last).try_for_each(|&(vgpr, word)| give(wave, vgpr, lane, word))
}

impl Starter<'_> {
    fn lanes(&self) -> usize {
        self.world.target.wave_size as usize
    }

    /// The part of a group's items that falls to one wave.
    fn share(&self, count: usize, wave: usize) -> Range<usize> {
        (wave * self.lanes()).min(count)..((wave + 1) * self.lanes()).min(count)
    }

    /// `system` are the SGPRs that follow the user's. A merged stage has to set exec by itself.
    fn wave(&self, index: usize, work: Work, exec: Mask, system: &[u32]) -> Wave {
        let (mut wave, scratch_offset) = self.world.wave(index as u32);
        let is_merged = self.stage.hardware.is_merged();
        let mut words = [&self.world.user_sgprs, system].concat();
        match scratch_offset {
            Some(offset) if is_merged => wave.scalars[usize::from(merged::SCRATCH_OFFSET)] = offset,
            offset => words.extend(offset),
        }
        wave.scalars[if is_merged { merged::FIRST_USER.into() } else { 0 }..][..words.len()].copy_from_slice(&words);
        let exec = if is_merged { Mask::from(JUNK) << 32 | Mask::from(JUNK) } else { exec };
        wave.set_scalar(Operand::Special(Special::Exec), 2, exec & first_lanes(self.lanes()));
        wave.duties = Some(Box::new(Duties::new(self.config, work)));
        wave
    }

    pub fn hull_waves(&self, patches: &Patches, tessellation: &Tessellation) -> Result<Vec<Wave>> {
        let graphics = self.config.graphics;
        let points = tessellation.points as usize;
        let invocations = patches.ids.len() * points;
        let start = |index: usize| {
            let (vertices, controls) = (self.share(patches.points.len(), index), self.share(invocations, index));
            let mut wave = self.wave(index, Work::Patches, 0, &[]);
            let mut set = |sgpr: u8, word: u32| wave.scalars[usize::from(sgpr)] = word;
            set(merged::HULL_PATCH_OFFSET, PATCH_OFFSET);
            set(merged::WAVE_INFO, JUNK << 16 | (controls.len() << 8 | vertices.len()) as u32);
            set(merged::FACTOR_OFFSET, FACTOR_OFFSET);
            if self.world.target.features.contains(Features::TRAP_GROUP_IDS) {
                wave.scalars[usize::from(TTMP7 + 1)] = (index as u32) << 25;
            } else if graphics.attribute_ring {
                set(merged::ATTRIBUTE_OFFSET, JUNK << 3 | index as u32);
            }
            let shift = if graphics.shifts_hull_inputs && controls.is_empty() { 2 } else { 0 };
            let ids = graphics.hull_vertex_ids.map(|vgpr| vgpr - shift);
            for (lane, vertex) in vertices.enumerate() {
                give_point(&mut wave, lane, patches.points[vertex], ids, self.config.last_hull_input)?;
                if !graphics.attribute_ring && self.config.last_hull_input > 0 {
                    give(&mut wave, usize::from(ids[0]) + 1, lane, vertex as u32)?;
                }
            }
            for (lane, invocation) in controls.enumerate() {
                let (patch, point) = ((invocation / points) as u32, (invocation % points) as u32);
                give(&mut wave, 0, lane, patches.ids.start + patch)?;
                give(&mut wave, 1, lane, point << 8 | patch)?;
            }
            Ok(wave)
        };
        (0..patches.points.len().max(invocations).div_ceil(self.lanes())).map(start).collect()
    }

    /// `ring` are the addresses of the attribute ring.
    pub fn vertex_waves(&self, batch: &Batch, ring: Range<u64>) -> Result<Vec<Wave>> {
        let graphics = self.config.graphics;
        let primitives = if graphics.primitive_shaders { batch.triangles.len() } else { 0 };
        let count = batch.points.len().max(primitives).div_ceil(self.lanes());
        let patch_offset = if self.stage.reads_patches { PATCH_OFFSET } else { JUNK };
        let start = |index: usize| {
            let (vertices, triangles) = (self.share(batch.points.len(), index), self.share(primitives, index));
            let lanes = first_lanes(vertices.len());
            let work = Work::Vertices(Vertices {
                lanes,
                primitives: first_lanes(triangles.len()),
                allocation: (self.config.allocates && index == 0)
                    .then_some((primitives << 12 | batch.points.len()) as u32),
                ring: ring.clone(),
                last_ring_store: 0,
            });
            let evaluates = self.config.setup.tessellation.is_some() && !graphics.primitive_shaders;
            let mut wave = self.wave(index, work, lanes, &[JUNK, patch_offset][..2 * usize::from(evaluates)]);
            if graphics.primitive_shaders {
                let mut set = |sgpr: u8, word: usize| wave.scalars[usize::from(sgpr)] = word as u32;
                set(merged::GROUP_INFO, primitives << 22 | batch.points.len() << 12);
                set(merged::WAVE_INFO, count << 28 | index << 24 | triangles.len() << 8 | vertices.len());
                set(merged::PATCH_OFFSET, patch_offset as usize);
                if graphics.attribute_ring {
                    set(merged::ATTRIBUTE_OFFSET, (JUNK << 15 | ATTRIBUTE_OFFSET >> 9) as usize);
                }
            }
            for (lane, &point) in batch.points[vertices].iter().enumerate() {
                give_point(&mut wave, lane, point, graphics.vertex_ids, self.config.last_input)?;
            }
            for (lane, corners) in batch.triangles[triangles].iter().enumerate() {
                give(
                    &mut wave,
                    0,
                    lane,
                    corners.iter().rfold(0, |word, &corner| word << graphics.index_bits | corner as u32),
                )?;
            }
            Ok(wave)
        };
        (0..count).map(start).collect()
    }

    pub fn pixel_wave(&self, quads: &[Quad]) -> Result<Wave> {
        let pixels = Pixels::new(quads, self.world.rows);
        let (covered, primitive_mask) = (pixels.covered, pixels.primitive_mask());
        let mut wave = self.wave(0, Work::Pixels(pixels), covered, &[primitive_mask]);
        for &(field, first) in &self.config.pixel_inputs {
            // With one sample, that and the centroid are the pixel's centre.
            let weights = match field {
                "persp_pull_model_ena" => Some(Weights::Homogeneous),
                _ if field.starts_with("persp") => Some(Weights::Perspective),
                _ => field.starts_with("linear").then_some(Weights::Linear),
            };
            let word: fn(&Quad, usize) -> u32 = match field {
                "pos_x_float_ena" => |quad, at| quad.position(at)[0].to_bits(),
                "pos_y_float_ena" => |quad, at| quad.position(at)[1].to_bits(),
                "pos_z_float_ena" => |quad, at| quad.position(at)[2].to_bits(),
                "pos_w_float_ena" => |quad, at| quad.position(at)[3].to_bits(),
                "front_face_ena" => |quad, _| if quad.is_front { 1f32 } else { -1f32 }.to_bits(),
                "sample_coverage_ena" => |quad, at| quad.covers(at).into(),
                "pos_fixed_pt_ena" => |quad, at| quad.place(at)[1] << 16 | quad.place(at)[0],
                _ => |_, _| 0,
            };
            for lane in 0..4 * quads.len() {
                let (quad, at) = (&quads[lane / 4], lane % 4);
                match weights {
                    Some(weights) => {
                        let mut values = quad.pixels[at].barycentrics(weights).iter().zip(first..);
                        values.try_for_each(|(value, vgpr)| give(&mut wave, vgpr, lane, value.to_bits()))?;
                    }
                    None => give(&mut wave, first, lane, word(quad, at))?,
                }
            }
        }
        Ok(wave)
    }
}
