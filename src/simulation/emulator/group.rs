//! Runs the waves of one work-group.

use super::scoreboard::Queue;
use super::start::World;
use super::step::{Action, Step, Steps};
use super::visibility::Unwaited;
use super::wave::{State, Wave};
use super::{Fault, Options};
use crate::isa::Unit;
use crate::simulation::launch::{Executed, junk};
use crate::simulation::throughput::{GroupCost, Model, Replay, Trace};
use crate::{Error, Result};

/// A wave runs until its next barrier, so that a missing barrier shows. After so many instructions it lets the others
/// run anyway, as it may be waiting for one of them.
const TURN: u64 = 20_000;

/// A wave, with all that it can reach.
pub struct Machine<'m, 'a> {
    pub world: &'m mut World<'a>,
    pub local: &'m mut [u8],
    pub wave: &'m mut Wave,
    /// The wave's number in its group, unless it is the only one.
    pub among: Option<usize>,
    pub unwaited: &'m Unwaited,
}

/// Gives the group's cost if there is a model.
pub fn run(
    world: &mut World,
    steps: &mut Steps,
    group: [u32; 3],
    options: &Options,
    model: Option<&Model>,
    executed: &mut Executed,
) -> Result<Option<GroupCost>> {
    let mut waves = world.waves(group);
    let place = |world: &World, index: usize| {
        let grid = &world.dispatch.grid;
        let item = grid.work_items(group).take(index + 1).last().unwrap_or_default();
        format!("kernel {}, work-item {}", world.kernel.metadata.signature.name, grid.name_work_item(group, item))
    };
    run_waves(world, steps, &mut waves, options, model, executed, place)
}

/// The same for waves that have been started. `place` is how a message names the group's lane of an index.
pub fn run_waves(
    world: &mut World,
    steps: &mut Steps,
    waves: &mut [Wave],
    options: &Options,
    model: Option<&Model>,
    executed: &mut Executed,
    place: impl Fn(&World, usize) -> String,
) -> Result<Option<GroupCost>> {
    let mut replay = model.map(|model| Replay::new(model, waves.len()));
    for (index, wave) in waves.iter_mut().enumerate() {
        wave.trace = model.map(|model| Trace::new(model.target, index));
    }
    let mut local = junk(world.dispatch.local_bytes as usize);
    let mut unwaited = Unwaited::default();
    let several = waves.len() > 1;
    while waves.iter().any(|wave| wave.state != State::Ended) {
        for (index, wave) in waves.iter_mut().enumerate() {
            let mut machine =
                Machine { world, local: &mut local, wave, among: several.then_some(index), unwaited: &unwaited };
            if let Err(Fault { lane, problem }) = machine.take_turn(steps, options, &mut executed.instructions) {
                let lane = lane.unwrap_or(wave.exec().trailing_zeros() as usize % wave.lanes);
                return Err(Error::new(problem).within(place(world, wave.lanes * index + lane)));
            }
        }
        if waves.iter().all(|wave| wave.state != State::Running) {
            unwaited = pass_barrier(waves);
        }
        if let Some(replay) = &mut replay {
            replay.advance(&mut waves.iter_mut().filter_map(|wave| wave.trace.as_mut()).collect::<Vec<_>>());
        }
    }
    executed.cycles += waves.iter().map(|wave| wave.clock.now).sum::<u64>();
    Ok(replay.map(Replay::finish))
}

/// Waves that have ended count as arrived.
fn pass_barrier(waves: &mut [Wave]) -> Unwaited {
    let last = waves.iter().map(|wave| wave.clock.now).max().unwrap_or(0);
    let mut unwaited = Unwaited::default();
    for (index, wave) in waves.iter_mut().enumerate().filter(|(_, wave)| wave.state == State::AtBarrier) {
        wave.state = State::Running;
        wave.record(Trace::barrier);
        wave.clock.now = last;
        wave.record(Trace::resume);
        unwaited.add(index, &mut wave.stores);
    }
    unwaited
}

impl Machine<'_, '_> {
    fn take_turn(&mut self, steps: &mut Steps, options: &Options, instructions: &mut u64) -> Result<(), Fault> {
        let end = instructions.saturating_add(TURN);
        while self.wave.state == State::Running && *instructions < end {
            let step = steps.at(self.wave.next, self.wave.mode, self.world)?;
            self.wave.next = step.next;
            *instructions += u64::from(step.info.unit != Unit::Hint);
            let done = match options.most_instructions {
                most if *instructions > most => Err(Fault::new(format!(
                    "passes the limit of {most} instructions; the kernel may never end, or may need a higher \
                     --max-instructions"
                ))),
                _ => self.execute_traced(step),
            };
            done.map_err(|fault| fault.at(step.issue.inst.opcode, step.at, self.world))?;
        }
        self.wave.record(Trace::jump);
        Ok(())
    }

    #[inline(always)]
    fn execute_traced(&mut self, step: &Step) -> Result<(), Fault> {
        let worked = |wave: &Wave| wave.trace.as_ref().map_or(0, |trace| trace.worked(wave.clock.now));
        let before = worked(self.wave);
        self.wave.record(|trace, _| trace.issue(step.at, step.holds));
        self.execute(step)?;
        let turn = if step.info.unit == Unit::Hint { 0 } else { self.wave.clock.cadence };
        step.stalls.update(|stalls| stalls + worked(self.wave).saturating_sub(before + turn));
        Ok(())
    }

    #[inline(always)]
    pub fn execute(&mut self, step: &Step) -> Result<(), Fault> {
        if matches!(step.action, Action::Relative) || self.wave.indexing && step.info.unit.is_valu() {
            return self.steer(step);
        }
        self.wave.hazards.admit(step)?;
        if matches!(step.action, Action::Hint) {
            return self.hint(&step.issue.inst);
        }
        self.wave.scoreboard.admit(step, self.world.target.features)?;
        if self.wave.duties.is_some() {
            self.admit_in_draw(step)?;
        }
        self.wave.clock.issue(step);
        match step.action {
            Action::Scalar => self.wave.scalar_arithmetic(step, self.world.approximations),
            Action::Vector(ref translation) => {
                self.wave.vector_arithmetic(&step.issue.inst, translation, self.world.rows)
            }
            Action::Exec(plain, order) => self.wave.change_exec(step, plain, order),
            Action::Crossing => self.cross_lanes(step),
            Action::Matrix(product) => return self.wave.multiply(&step.issue.inst, product),
            Action::ScalarLoad(access) => return self.scalar_load(step, access),
            Action::Memory(access) => return self.load_or_store(step, access),
            Action::ToLds(access) => return self.load_to_lds(step, access),
            Action::Typed { channels, halves } => return self.typed_buffer(step, channels.into(), halves),
            Action::Image => return self.image(step),
            Action::Export => return self.export(&step.issue.inst),
            Action::ParameterLoad => return self.load_parameter(&step.issue.inst),
            Action::Atomic(atomic) => return self.atomic(step, atomic),
            Action::Control | Action::Hint | Action::Relative => return self.control(step),
        }
        Ok(())
    }

    /// Counts the instruction in a queue. Its results, if it `returns` them that way, are pending until a wait.
    pub fn enqueue(&mut self, step: &Step, queue: Queue, returns: bool) {
        let (queue, capacity) = self.world.queues[queue as usize];
        if queue != Queue::Scalar {
            self.wait(queue, Some(capacity - 1));
        }
        let number = self.wave.scoreboard.issue(queue, if returns { &step.writes[..] } else { &[] });
        self.wave.clock.start_access(step, queue, number);
        self.wave.record(|trace, _| trace.enqueue(queue as u8));
    }
}
