//! Runs the machine code of a pipeline's stages for a draw.

mod config;
mod duties;
mod exports;
mod pending;
mod pixels;
mod rings;
mod start;

use std::rc::Rc;

pub use duties::{Duties, Work};

use super::object::{CodeObject, Kernel};
use super::pal::Stage;
use super::start::{SCRATCH_BASE, World};
use super::step::Steps;
use super::wave::Wave;
use super::{Modelling, Options, group};
use crate::base::error::{Within, refuse};
use crate::ir::{ArgumentKind, HardwareStage, UserData};
use crate::simulation::draw::{Batch, Drawing, Fragment, Levels, Patches, Quad, Stages, Vertex, name_pixel};
use crate::simulation::launch::{Dispatch, Draw, JUNK, Launch, Memory, Outcome, Progress};
use crate::{Error, Result};
use config::Config;
use rings::Rings;
use start::Starter;

/// The stages, by their places in [`Hardware::programs`]. Only tessellation has the last.
const PIXEL: usize = 0;
const VERTEX: usize = 1;
const HULL: usize = 2;

/// One hardware stage. Its world has the memory only while it runs.
struct Program<'a> {
    world: World<'a>,
    stage: &'a Stage,
    steps: Steps,
}

struct Hardware<'a> {
    programs: Vec<Program<'a>>,
    config: Rc<Config>,
    rings: Rings,
    dispatch: Dispatch,
    options: &'a Options,
    outcome: Outcome,
}

impl CodeObject {
    fn stage(&self, wanted: HardwareStage) -> Result<(&Kernel, &Stage)> {
        let mut stages = self.kernels.iter().filter_map(|kernel| Some((kernel, kernel.metadata.stage.as_ref()?)));
        stages
            .find(|it| it.1.hardware == wanted)
            .ok_or_else(|| Error::new(format!("a draw needs a {} stage", wanted.symbol())))
    }

    pub(super) fn draw(&self, launch: &Launch, draw: &Draw, options: &Options, progress: Progress) -> Result<Outcome> {
        let Some(linked) = &self.linked else { refuse!("the launch is a draw, and the code object has no pipeline") };
        if linked.state != draw.state {
            refuse!("the code object was compiled for another `pipeline`: {}", serde_json::json!(linked.state));
        }
        if options.modelling == Modelling::Profile {
            refuse!("--profile is not supported for draws");
        }
        let pixel = self.stage(HardwareStage::Pixel)?;
        let target = &pixel.0.target;
        let config = Config::new(linked, target).within("the code object's pipeline")?;
        let last = if config.graphics.primitive_shaders { HardwareStage::Primitive } else { HardwareStage::Vertex };
        let mut stages = vec![pixel, self.stage(last)?];
        stages.extend(config.setup.tessellation.map(|_| self.stage(HardwareStage::Hull)).transpose()?);

        let signatures = Vec::from_iter(stages.iter().map(|(kernel, _)| &kernel.metadata.signature));
        let (mut dispatch, blocks) =
            Dispatch::of_stages(Memory::default(), &signatures, launch, 0, target.descriptors)?;
        let drawing = Drawing::new(launch, draw, &dispatch, config.setup)?;
        let rings = Rings::new(&config, &mut dispatch.memory)?;
        let image = self.place(&mut dispatch.memory)?;
        let mut programs = Vec::new();
        for ((kernel, stage), block) in stages.into_iter().zip(blocks) {
            let signature = &kernel.metadata.signature;
            let mut prepare = || -> Result<_> {
                dispatch.arguments.clone_from(&block);
                dispatch.complete_buffer_descriptors(signature, target.raw_buffer_word);
                for argument in &signature.arguments {
                    let ArgumentKind::Supplied(what) = argument.kind else { continue };
                    let bytes =
                        rings.supply(what, (launch, draw), &dispatch, target)?.into_iter().flat_map(u32::to_le_bytes);
                    let place = &mut dispatch.arguments[argument.offset as usize..][..argument.size as usize];
                    place.iter_mut().zip(bytes).for_each(|(old, new)| *old = new);
                }
                let table = dispatch.memory.allocate_constant("the stage's arguments", dispatch.arguments.clone())?;
                dispatch.local_bytes = kernel.descriptor.group_segment_bytes;
                dispatch.require_local_memory(0, target.local_bytes)?;
                let mut world =
                    World::of(self, kernel, dispatch.memory.address(image), dispatch.with_memory(Memory::default()))?;
                world.approximations = options.approximations;
                world.user_sgprs =
                    stage.user_data.iter().map(|&it| user_sgpr(it, &dispatch.arguments, table)).collect();
                Ok(Program { world, stage, steps: Steps::default() })
            };
            programs.push(prepare().within(format_args!("{} stage", signature.name))?);
        }

        let mut hardware =
            Hardware { programs, config: Rc::new(config), rings, dispatch, options, outcome: Outcome::default() };
        drawing.run(&mut hardware, progress)?;
        let Hardware { programs, dispatch, mut outcome, .. } = hardware;
        programs.iter().for_each(|program| program.steps.add_counts(program.world.target, &mut outcome));
        Ok(Outcome { buffers: dispatch.into_buffers(), ..outcome })
    }
}

/// `table` is the address of the arguments.
fn user_sgpr(data: UserData, arguments: &[u8], table: u64) -> u32 {
    match data {
        UserData::Word(index) => {
            arguments.as_chunks().0.get(index as usize).map_or(JUNK, |&word| u32::from_le_bytes(word))
        }
        UserData::Table(half) => (table >> (32 * half)) as u32,
        UserData::Scratch(half) => (SCRATCH_BASE >> (32 * half)) as u32,
        UserData::Unused => JUNK,
    }
}

impl Hardware<'_> {
    /// Starts a group and runs it to its end. `name` takes a lane's number in the group.
    fn run(
        &mut self,
        stage: usize,
        start: impl FnOnce(Starter) -> Result<Vec<Wave>>,
        name: &dyn Fn(usize) -> String,
    ) -> Result<Vec<Duties>> {
        let Program { world, stage, steps } = &mut self.programs[stage];
        let symbol = &world.kernel.metadata.signature.name;
        let mut waves = start(Starter { world, stage, config: &self.config }).within(format_args!("{symbol} stage"))?;
        std::mem::swap(&mut world.dispatch.memory, &mut self.dispatch.memory);
        let place = |_: &World, lane| format!("{symbol} stage, {}", name(lane));
        let ran = group::run_waves(world, steps, &mut waves, self.options, None, &mut self.outcome.executed, place);
        std::mem::swap(&mut world.dispatch.memory, &mut self.dispatch.memory);
        ran.map(|_| waves.iter_mut().filter_map(|wave| wave.duties.take().map(|duties| *duties)).collect())
    }
}

impl Stages for Hardware<'_> {
    fn memory(&mut self) -> &mut Memory {
        &mut self.dispatch.memory
    }

    fn shade_patches(&mut self, patches: &Patches) -> Result<Vec<Levels>> {
        let tessellation = self.config.setup.tessellation.expect("there are patches");
        self.rings.clear_patches(&mut self.dispatch.memory);
        let name = |lane| format!("lane {lane} of the group that starts with patch {}", patches.ids.start);
        self.run(HULL, |starter| starter.hull_waves(patches, &tessellation), &name)?;
        Ok((0..patches.ids.len())
            .map(|patch| self.rings.levels(&self.dispatch.memory, patch, tessellation.domain.levels()))
            .collect())
    }

    fn shade_vertices(&mut self, batch: &Batch) -> Result<(Vec<Vertex>, Vec<[usize; 3]>)> {
        let ring = self.rings.clear_attributes(&mut self.dispatch.memory);
        let name = |lane: usize| {
            batch.points.get(lane).map_or(format!("lane {lane}, which has no vertex"), ToString::to_string)
        };
        let waves = self.run(VERTEX, |starter| starter.vertex_waves(batch, ring), &name)?;
        let lanes = self.programs[VERTEX].stage.wave_size as usize;
        let graphics = self.config.graphics;
        let vertex = |index: usize| match waves[index / lanes].vertex(index % lanes) {
            vertex if graphics.attribute_ring => {
                Vertex { words: self.rings.parameters(&self.dispatch.memory, index), ..vertex }
            }
            vertex => vertex,
        };
        let vertices = Vec::from_iter((0..batch.points.len()).map(vertex));
        if !graphics.primitive_shaders {
            return Ok((vertices, batch.triangles.clone()));
        }
        let triangles = Vec::from_iter(
            (0..batch.triangles.len()).filter_map(|index| waves[index / lanes].primitive(index % lanes)),
        );
        if let Some(corner) = triangles.iter().flatten().find(|&&corner| corner >= vertices.len()) {
            refuse!("vertex stage: a primitive names vertex {corner} of a group that has {}", vertices.len());
        }
        Ok((vertices, triangles))
    }

    fn shade_quads(&mut self, quads: &[Quad]) -> Result<Vec<Option<Fragment>>> {
        let waves = self.run(PIXEL, |starter| Ok(vec![starter.pixel_wave(quads)?]), &|lane| name_pixel(quads, lane))?;
        Ok((0..4 * quads.len()).map(|lane| waves[0].fragment(lane)).collect())
    }
}
