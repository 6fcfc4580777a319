//! The fixed functions of a draw, which the emulator and the interpreter share: primitive assembly, the tessellator,
//! the clipper, the rasteriser and the output merger.

mod assembly;
mod clipper;
mod merger;
mod rasteriser;
mod tessellator;
#[cfg(test)]
mod tests;
mod vertex;

use std::rc::Rc;

pub use assembly::{Batch, Patches, Point, VertexBuffer};
pub use merger::Fragment;
pub use rasteriser::{Quad, name_pixel};
pub use tessellator::Levels;
pub use vertex::{Triangle, Vertex, plane};

use crate::Result;
use crate::ir::{Tessellation, Topology};
use crate::simulation::launch::{Dispatch, Draw, Launch, Memory, Progress};
use assembly::{Batches, Indices};
use merger::Attachments;

/// What the fixed functions must know of the stages.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    /// The most vertices and triangles in a batch, patches in a group, and quads in a wave.
    pub vertices: usize,
    pub triangles: usize,
    pub patches: u32,
    pub quads: usize,
    pub early_tests: bool,
    pub tessellation: Option<Tessellation>,
}

/// The programmable stages.
pub trait Stages {
    fn memory(&mut self) -> &mut Memory;

    /// Runs the vertex and the control stage. Their outputs last until the next call.
    fn shade_patches(&mut self, patches: &Patches) -> Result<Vec<Levels>>;

    /// Runs the last stage before the rasteriser. It gives the vertices, and the triangles among them.
    fn shade_vertices(&mut self, batch: &Batch) -> Result<(Vec<Vertex>, Vec<[usize; 3]>)>;

    /// Runs one wave of the fragment stage. It gives each lane's fragment, unless that is dropped.
    fn shade_quads(&mut self, quads: &[Quad]) -> Result<Vec<Option<Fragment>>>;
}

/// A draw that is bound to its indices and its attachments.
pub struct Drawing<'d> {
    draw: &'d Draw,
    setup: Setup,
    indices: Indices,
    attachments: Attachments,
    /// Those that do not yet fill a wave.
    quads: Vec<Quad>,
}

impl<'d> Drawing<'d> {
    pub fn new(launch: &Launch, draw: &'d Draw, dispatch: &Dispatch, setup: Setup) -> Result<Self> {
        let indices = Indices::new(launch, draw, dispatch)?;
        Ok(Self { draw, setup, indices, attachments: Attachments::new(launch, draw, dispatch)?, quads: Vec::new() })
    }

    pub fn run(mut self, stages: &mut impl Stages, progress: Progress) -> Result<()> {
        let Draw { vertices, instances, ref state, .. } = *self.draw;
        let count = match state.topology {
            Topology::TriangleStrip => vertices.saturating_sub(2),
            _ => vertices / state.patch_points.unwrap_or(3),
        };
        let step = if self.setup.tessellation.is_some() { self.setup.patches } else { self.setup.triangles as u32 };
        for instance in (0..instances).take_while(|_| count > 0) {
            for first in (0..count).step_by(step as usize) {
                let [done, all] = [instance, instances].map(|it| u64::from(it) * u64::from(count));
                progress(done + u64::from(first), all);
                let primitives = first..first.saturating_add(step).min(count);
                let mut batches = Batches::new(&self.setup);
                if let Some(tessellation) = self.setup.tessellation {
                    let patches = self.indices.patches(primitives, tessellation.incoming, instance);
                    for (levels, patch) in stages.shade_patches(&patches)?.into_iter().zip(0..) {
                        for corners in tessellator::triangles(&tessellation, levels) {
                            batches.add(corners.map(|at| Point::Domain { patch, id: first + patch, at }));
                        }
                    }
                } else {
                    primitives.for_each(|number| batches.add(self.indices.triangle(state.topology, number, instance)));
                }
                batches.into_iter().try_for_each(|batch| self.draw_batch(stages, &batch))?;
            }
        }
        self.shade(stages)
    }

    fn draw_batch(&mut self, stages: &mut impl Stages, batch: &Batch) -> Result<()> {
        let (vertices, triangles) = stages.shade_vertices(batch)?;
        let vertices = Vec::from_iter(vertices.into_iter().map(Rc::new));
        let (viewport, area) = (self.attachments.viewport, self.attachments.area());
        for corners in triangles {
            let triangle = Rc::new(corners.map(|index| vertices[index].clone()));
            for part in clipper::clip(&triangle) {
                for mut quad in rasteriser::quads(&triangle, part, viewport, area) {
                    if self.setup.early_tests {
                        self.attachments.test_early(stages.memory(), &mut quad);
                    }
                    self.quads.extend((quad.covered != 0).then_some(quad));
                    if self.quads.len() == self.setup.quads {
                        self.shade(stages)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn shade(&mut self, stages: &mut impl Stages) -> Result<()> {
        if self.quads.is_empty() {
            return Ok(());
        }
        let fragments = stages.shade_quads(&self.quads)?;
        for (quad, fragments) in self.quads.drain(..).zip(fragments.chunks(4)) {
            for (lane, fragment) in fragments.iter().enumerate().filter(|&(lane, _)| quad.covers(lane)) {
                let Some(fragment) = fragment else { continue };
                let (memory, at) = (stages.memory(), quad.place(lane));
                let depth = fragment.depth.unwrap_or(quad.pixels[lane].depth);
                if self.setup.early_tests || self.attachments.test(memory, at, depth) {
                    self.attachments.write(memory, at, fragment);
                }
            }
        }
        Ok(())
    }
}
