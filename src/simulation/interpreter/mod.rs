//! The reference interpreter: what a kernel's IR means, against which compiled code is compared.
//!
//! The lanes of a wave run in lockstep, the waves of a group take turns, and groups run one after another.

mod claims;
mod draw;
mod image;
mod invocations;
mod lanes;
mod matrix;
mod memory;
mod order;
mod stage;
#[cfg(test)]
mod tests;
mod wave;

use std::cell::OnceCell;

use cranelift_entity::PrimaryMap;

use crate::Result;
use crate::base::error::{Within, refuse};
use crate::ir::{Function, FunctionId, Module, Signature};
use crate::isa::meaning::Approximations;
use crate::optimiser::Prepared;
use crate::simulation::launch::{Executed, JUNK, Launch, Outcome, Progress, printed};
use memory::Spaces;
use order::Order;
use wave::{State, Wave};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// 32 or 64.
    pub wave_size: u32,
    /// A launch is a fault once its waves together have run this many instructions.
    pub most_instructions: u64,
    /// What an unspecified result is. A kernel whose output changes with this is not well defined.
    pub unspecified: u64,
    /// Makes the result unspecified where an operation wraps against its `nsw` or `nuw`.
    pub strict_wraps: bool,
    pub approximations: Approximations,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            wave_size: 32,
            most_instructions: 1 << 30,
            unspecified: u64::from(JUNK) << 32 | u64::from(JUNK),
            strict_wraps: false,
            approximations: Approximations::Nearest,
        }
    }
}

/// Runs the kernel that the launch names. The count of instructions is that of IR operations other than constants.
pub fn run(module: &Module, launch: &Launch, options: &Options) -> Result<Outcome> {
    run_watched(module, launch, options, &|_, _| ())
}

pub fn run_watched(module: &Module, launch: &Launch, options: &Options, progress: Progress) -> Result<Outcome> {
    if let Some(draw) = &launch.draw {
        return draw::run(module, launch, draw, options, progress);
    }
    if module.has_shaders() {
        refuse!("the module has stages that draw, and the launch is no `draw`");
    }
    let names = module.kernels.iter().map(|kernel| kernel.signature.name.as_str());
    let kernel = &module.kernels[crate::base::symbols::find(&launch.kernel, names, "kernel")?];
    let callees = &module.functions.values().map(Routine::new).collect();
    let [own, children] =
        [vec![kernel], module.kernels.iter().filter(|it| it.signature.is_enqueued).collect()].map(|kernels| {
            Vec::from_iter(kernels.into_iter().map(|kernel| {
                let entry = Routine::new(&module.functions[kernel.function]);
                Program { module, signature: &kernel.signature, entry, callees, prepared: None, options, progress }
            }))
        });
    own[0].run(launch, &children)
}

/// Runs a prepared kernel of the module. It is a fault if what the analyses found turns out false.
#[cfg(test)]
pub fn run_prepared(module: &Module, prepared: &Prepared, launch: &Launch, options: &Options) -> Result<Outcome> {
    let signature = &prepared.signature;
    let entry = Routine::new(&prepared.function);
    Program {
        module,
        signature,
        entry,
        callees: &PrimaryMap::new(),
        prepared: Some(prepared),
        options,
        progress: &|_, _| (),
    }
    .run(launch, &[])
}

struct Routine<'p> {
    function: &'p Function<'p>,
    /// Made on first use, so that a launch does not pay for the module's other kernels.
    order: OnceCell<Order>,
}

impl<'p> Routine<'p> {
    fn new(function: &'p Function<'p>) -> Self {
        Self { function, order: OnceCell::new() }
    }

    fn order(&self) -> &Order {
        self.order.get_or_init(|| Order::new(self.function))
    }
}

/// What stays the same throughout a launch.
struct Program<'p> {
    module: &'p Module<'p>,
    signature: &'p Signature,
    entry: Routine<'p>,
    callees: &'p PrimaryMap<FunctionId, Routine<'p>>,
    prepared: Option<&'p Prepared<'p>>,
    options: &'p Options,
    progress: Progress<'p>,
}

impl Program<'_> {
    fn run(&self, launch: &Launch, children: &[Self]) -> Result<Outcome> {
        self.run_with_children(launch, children).within(format_args!("kernel {}", self.signature.name))
    }

    fn run_with_children(&self, launch: &Launch, children: &[Self]) -> Result<Outcome> {
        let mut spaces = Spaces::new(self, children, launch)?;
        if !self.signature.partial_groups {
            spaces.dispatch.grid.require_whole_groups()?;
        }
        let mut instructions = 0;
        self.run_groups(&mut spaces, &mut instructions)?;
        if let Some(mut scheduler) = spaces.dispatch.queue.map(|queue| queue.scheduler()) {
            while let Some(child) = scheduler.next(&mut spaces.dispatch.memory, instructions)? {
                let Some(program) = children.get(child.kernel.wrapping_sub(1) as usize) else {
                    refuse!("an enqueued command names no kernel")
                };
                let ran =
                    spaces.enter(program, &child).and_then(|()| program.run_groups(&mut spaces, &mut instructions));
                ran.within(format_args!("enqueued kernel {}", program.signature.name))?;
            }
        }
        let executed = Executed { instructions, ..Executed::default() };
        let text = spaces.printf.map(|buffer| printed(&self.module.formats, spaces.dispatch.memory.bytes(buffer)));
        let printed = text.transpose()?.unwrap_or_default();
        Ok(Outcome { buffers: spaces.dispatch.into_buffers(), executed, printed, ..Outcome::default() })
    }

    fn run_groups(&self, spaces: &mut Spaces, instructions: &mut u64) -> Result<()> {
        let grid = spaces.dispatch.grid;
        for number in 0..grid.group_count() {
            (self.progress)(number, grid.group_count());
            let group = grid.group(number);
            let work_items: Vec<_> = grid.work_items(group).collect();
            let name = |item: usize| format!("work-item {}", grid.name_work_item(group, work_items[item]));
            self.run_group(spaces, group, &work_items, &name, instructions)?;
        }
        Ok(())
    }

    /// `name` is how a message names the work-item of an index.
    fn run_group(
        &self,
        spaces: &mut Spaces,
        group: [u32; 3],
        work_items: &[[u32; 3]],
        name: &dyn Fn(usize) -> String,
        instructions: &mut u64,
    ) -> Result<()> {
        spaces.start_group(work_items.len());
        let size = self.options.wave_size as usize;
        let start = |(index, ids)| Wave::new(self, spaces, group, index * size, ids, name);
        let mut waves: Vec<_> = work_items.chunks(size).enumerate().map(start).collect::<Result<_>>()?;
        while !waves.is_empty() {
            for wave in waves.iter_mut().filter(|wave| wave.state == State::Running) {
                wave.take_turn(spaces, instructions)?;
            }
            waves.retain(|wave| wave.state != State::Ended);
            if waves.iter().all(|wave| wave.state == State::AtBarrier) {
                waves.iter_mut().for_each(|wave| wave.state = State::Running);
            }
        }
        Ok(())
    }
}
