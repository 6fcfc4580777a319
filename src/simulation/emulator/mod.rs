//! Runs code objects from their bytes, more strictly than the hardware does. See `docs/emulator.md`.

mod arithmetic;
mod atomic;
mod buffer;
mod channels;
mod clock;
mod control;
mod cores;
mod cross_lane;
mod draw;
mod entry;
mod group;
mod hazards;
mod image;
mod indexing;
mod lanes;
mod lines;
mod matrix;
mod memory;
mod metadata;
mod object;
mod pal;
mod scalar_memory;
mod scoreboard;
mod start;
mod step;
#[cfg(test)]
mod tests;
mod tracing;
mod translate;
mod visibility;
mod wave;

pub use entry::Entry;
pub use object::{CodeObject, Listing};

use self::start::World;
use self::step::Steps;
use crate::base::collections::Map;
use crate::isa::Opcode;
use crate::isa::meaning::Approximations;
use crate::simulation::launch::{Launch, Outcome, Progress, printed};
use crate::simulation::throughput::{Profile, Totals};
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct Options {
    /// A launch whose waves together execute more is stopped.
    pub most_instructions: u64,
    pub approximations: Approximations,
    pub modelling: Modelling,
}

/// What the model of throughput is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Modelling {
    Nothing,
    Cycles,
    Profile,
}

impl Options {
    pub const MOST_INSTRUCTIONS: u64 = 200_000_000;
}

impl Default for Options {
    fn default() -> Self {
        Self {
            most_instructions: Self::MOST_INSTRUCTIONS,
            approximations: Approximations::Nearest,
            modelling: Modelling::Nothing,
        }
    }
}

/// What an instruction did wrong, worded to follow its name, and in which lane if one is to blame.
#[derive(Debug)]
struct Fault {
    lane: Option<usize>,
    problem: String,
}

impl Fault {
    #[cold]
    fn new(problem: impl Into<String>) -> Self {
        Self { lane: None, problem: problem.into() }
    }

    #[cold]
    fn in_lane(lane: usize, problem: impl Into<String>) -> Self {
        Self { lane: Some(lane), problem: problem.into() }
    }

    #[cold]
    fn at(self, opcode: Opcode, at: u64, world: &World) -> Self {
        Self { problem: format!("{opcode} at {} {}", world.describe(at), self.problem), ..self }
    }
}

impl CodeObject {
    /// Runs a launch on fresh memory. A fault in the kernel is an error, like a launch that does not fit the kernel.
    pub fn run(&self, launch: &Launch, options: &Options) -> Result<Outcome> {
        self.run_watched(launch, options, &|_, _| ())
    }

    pub fn run_watched(&self, launch: &Launch, options: &Options, progress: Progress) -> Result<Outcome> {
        if let Some(draw) = &launch.draw {
            return self.draw(launch, draw, options, progress);
        }
        let kernel = self.kernel(&launch.kernel)?;
        let in_kernel = |error: Error| error.within(format_args!("kernel {}", launch.kernel));
        let mut world = World::new(self, kernel, launch).map_err(in_kernel)?;
        world.approximations = options.approximations;
        let mut outcome = Outcome::default();
        outcome.profile = world.run(&mut Steps::default(), options, progress, &mut outcome)?;
        if let Some(mut scheduler) = world.dispatch.queue.map(|queue| queue.scheduler()) {
            let mut steps: Map<u64, Steps> = Map::default();
            while let Some(child) =
                scheduler.next(&mut world.dispatch.memory, outcome.executed.cycles).map_err(in_kernel)?
            {
                world = world.enter(&child).map_err(in_kernel)?;
                world
                    .run(steps.entry(child.kernel).or_default(), options, progress, &mut outcome)
                    .map_err(in_kernel)?;
            }
        }
        let text = world.printf_buffer.map(|buffer| printed(&self.formats, world.dispatch.memory.bytes(buffer)));
        let printed = text.transpose().map_err(in_kernel)?.unwrap_or_default();
        Ok(Outcome { buffers: world.dispatch.into_buffers(), printed, ..outcome })
    }
}

impl World<'_> {
    /// Runs one dispatch, and adds its counts to those of the launch.
    fn run(
        &mut self,
        steps: &mut Steps,
        options: &Options,
        progress: Progress,
        sums: &mut Outcome,
    ) -> Result<Option<Profile>> {
        let model =
            (options.modelling != Modelling::Nothing).then(|| self.model(options.modelling == Modelling::Profile));
        let (model, executed) = (model.as_ref(), &mut sums.executed);
        let totals = model.map(Totals::new);
        let mut groups = cores::Groups { world: self, steps, options, model, totals, executed, progress, done: 0 };
        groups.run()?;
        let (cycles, profile) = groups.totals.map(|totals| self.conclude(totals, steps)).unwrap_or_default();
        sums.executed.throughput_cycles += cycles;
        steps.add_counts(self.target, sums);
        steps.set_counts(&[]);
        Ok(profile)
    }
}
