//! One wave: its calls, its lanes' values, and where each lane waits.

use std::collections::BTreeMap;
use std::fmt::Display;

use cranelift_entity::{EntityRef, PrimaryMap};
use smallvec::SmallVec;

use super::lanes::{self, Mask};
use super::memory::{self, Cell, Spaces};
use super::{Program, Routine, claims, image, matrix};
use crate::base::error::refuse;
use crate::ir::text::print_inst;
use crate::ir::{
    Access, Assembly, AtomicOp, Block, Input, Inst, Kind, Slot, Space, StackOp, StageOp, Terminator, Value, Width,
};
use crate::simulation::launch::{Grid, Stray, lanes_of};
use crate::{Error, Result};

/// How many instructions a wave runs before the next has its turn, so that it can wait for another in a loop.
const TURN: u32 = 10_000;

/// The most values that a wave's calls in progress may hold, with so many counted for each frame itself.
const MOST_STACK_VALUES: usize = 1 << 26;
const FRAME_VALUES: usize = 1 << 10;

pub type Bits = SmallVec<[u64; 8]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    AtBarrier,
    Ended,
}

/// A call in progress.
struct Frame<'p> {
    routine: &'p Routine<'p>,
    /// Each value in each of `lanes` lanes.
    values: Vec<u64>,
    /// How many its callers hold.
    values_below: usize,
    lanes: usize,
    slots: PrimaryMap<Slot, u64>,
    /// It is beyond all that any lane has allocated.
    private_end: u64,
    /// Each lane's stack pointer.
    tops: Vec<u64>,
    /// The caller's values that take what is returned.
    results: &'p [Value],
    block: Block,
    /// The next instruction of the block, and how many of those before it are not pure.
    next: usize,
    effects: usize,
    active: Mask,
    /// The other lanes, by their step in the routine's order.
    waiting: BTreeMap<usize, Mask>,
}

impl Frame<'_> {
    fn row(&self, value: Value) -> &[u64] {
        &self.values[value.index() * self.lanes..][..self.lanes]
    }

    fn read(&self, values: &[Value], lane: usize) -> Bits {
        values.iter().map(|&value| self.values[value.index() * self.lanes + lane]).collect()
    }

    fn first_lane(&self) -> usize {
        self.active.trailing_zeros() as usize
    }

    fn width(&self, value: Value) -> Width {
        self.routine.function.widths[value]
    }

    fn set(&mut self, value: Value, lane: usize, bits: u64) {
        self.values[value.index() * self.lanes + lane] = bits & self.width(value).mask();
    }

    fn move_stack(&mut self, op: StackOp, inst: &Inst) {
        for lane in lanes_of(self.active) {
            let operand = self.read(inst.operands, lane).first().copied().unwrap_or(0);
            let top = &mut self.tops[lane];
            let address = match op {
                StackOp::Allocate(align) => memory::reserve(top, operand as u32, align),
                StackOp::Restore => std::mem::replace(top, operand),
                StackOp::Save | StackOp::Reserve => *top,
            };
            self.private_end = self.private_end.max(*top);
            self.write(inst.results, lane, Bits::from_elem(address, 1));
        }
    }

    fn write(&mut self, values: &[Value], lane: usize, bits: Bits) {
        values.iter().zip(bits).for_each(|(&value, bits)| self.set(value, lane, bits));
    }
}

pub struct Wave<'p> {
    pub state: State,
    program: &'p Program<'p>,
    grid: Grid,
    group: [u32; 3],
    /// The index of lane 0 in the group.
    first: usize,
    ids: &'p [[u32; 3]],
    name: &'p dyn Fn(usize) -> String,
    frame: Frame<'p>,
    callers: Vec<Frame<'p>>,
}

impl<'p> Frame<'p> {
    /// Its slots follow `private_end`.
    fn new(routine: &'p Routine<'p>, lanes: usize, active: Mask, mut private_end: u64, results: &'p [Value]) -> Self {
        let function = routine.function;
        let slots = function.slots.values().map(|slot| memory::reserve(&mut private_end, slot.size, slot.align));
        Self {
            routine,
            values: vec![0; function.widths.len() * lanes],
            values_below: 0,
            lanes,
            slots: slots.collect(),
            private_end,
            tops: vec![private_end; lanes],
            results,
            block: Block::ENTRY,
            next: 0,
            effects: 0,
            active,
            waiting: BTreeMap::new(),
        }
    }
}

impl<'p> Wave<'p> {
    pub fn new(
        program: &'p Program<'p>,
        spaces: &mut Spaces,
        group: [u32; 3],
        first: usize,
        ids: &'p [[u32; 3]],
        name: &'p dyn Fn(usize) -> String,
    ) -> Result<Self> {
        let frame = Frame::new(&program.entry, ids.len(), Mask::MAX >> (64 - ids.len()), spaces.private_start, &[]);
        let grid = spaces.dispatch.grid;
        let wave = Self { state: State::Running, program, grid, group, first, ids, name, frame, callers: Vec::new() };
        wave.fit_private_memory(spaces).map(|()| wave)
    }

    pub fn take_turn(&mut self, spaces: &mut Spaces, instructions: &mut u64) -> Result<()> {
        for _ in 0..TURN {
            let data = &self.frame.routine.function.blocks[self.frame.block];
            match data.insts.get(self.frame.next) {
                Some(inst) => {
                    *instructions += u64::from(!matches!(inst.kind, Kind::Constant(_)));
                    self.frame.next += 1;
                    self.execute(inst, spaces, *instructions)?;
                }
                None => {
                    *instructions += 1;
                    self.leave_block(&data.terminator, spaces)?;
                }
            }
            if self.state != State::Running {
                break;
            }
        }
        if *instructions > self.program.options.most_instructions {
            refuse!("it has not ended after {} instructions", self.program.options.most_instructions);
        }
        Ok(())
    }

    fn fault(&self, lane: usize, message: impl Display) -> Error {
        let name = self.frame.routine.function.name;
        let block = self.frame.block;
        let item = (self.name)(self.first + lane);
        Error::new(message).within(format_args!("{item}, function {name:?}, {block}"))
    }

    fn fit_private_memory(&self, spaces: &mut Spaces) -> Result<()> {
        lanes_of(self.frame.active)
            .try_for_each(|lane| spaces.resize_private(self.first + lane, self.frame.private_end))
    }

    fn check_claims(&self, values: &[Value]) -> Result<()> {
        let Some(prepared) = self.program.prepared else { return Ok(()) };
        let frame = &self.frame;
        let check = |&value| claims::check_value(prepared, value, frame.row(value), frame.active);
        values.iter().try_for_each(check).map_err(|message| self.fault(frame.first_lane(), message))
    }

    fn leave_block(&mut self, terminator: &Terminator, spaces: &mut Spaces) -> Result<()> {
        let active = self.frame.active;
        let taken = match *terminator {
            Terminator::Jump(_) => active,
            Terminator::Branch(condition, _) => {
                lanes_of(active).map(|lane| self.frame.row(condition)[lane] << lane).sum()
            }
            Terminator::Return(values) => {
                if let Some(caller) = self.callers.last_mut() {
                    lanes_of(active)
                        .for_each(|lane| caller.write(self.frame.results, lane, self.frame.read(values, lane)));
                }
                0
            }
            // Lanes that were killed have left.
            Terminator::Unreachable if active == 0 => 0,
            Terminator::Unreachable => return Err(self.fault(self.frame.first_lane(), "reaches `unreachable`")),
        };
        let frame = &mut self.frame;
        let function = frame.routine.function;
        let order = frame.routine.order();
        for ((edge, mask), step) in
            terminator.edges().iter().zip([taken, active & !taken]).zip(order.targets[frame.block])
        {
            for lane in lanes_of(mask) {
                frame.write(&function.blocks[edge.to].parameters, lane, frame.read(edge.arguments, lane));
            }
            if mask != 0 {
                *frame.waiting.entry(step).or_default() |= mask;
            }
        }
        if let Some((step, mask)) = frame.waiting.pop_first() {
            frame.block = order.blocks[step];
            frame.active = mask;
            (frame.next, frame.effects) = (0, 0);
            return self.check_claims(&function.blocks[order.blocks[step]].parameters);
        }
        match self.callers.pop() {
            Some(caller) => self.frame = caller,
            None => self.state = State::Ended,
        }
        self.fit_private_memory(spaces)
    }

    fn execute(&mut self, inst: &'p Inst<'p>, spaces: &mut Spaces, clock: u64) -> Result<()> {
        match inst.kind {
            Kind::Call(callee) => return self.call(&self.program.callees[callee], inst, spaces),
            Kind::Barrier => self.state = State::AtBarrier,
            Kind::Fence(_) => {}
            Kind::Stack(op) => {
                self.frame.move_stack(op, inst);
                self.fit_private_memory(spaces)?;
            }
            Kind::Pure(op) => {
                let frame = &mut self.frame;
                let Program { options, signature, .. } = self.program;
                for lane in lanes_of(frame.active) {
                    let operands = [0, 1, 2].map(|index| inst.operands.get(index).map_or(0, |&at| frame.row(at)[lane]));
                    let bits = lanes::pure(op, &operands[..inst.operands.len()], signature.denormals, options);
                    frame.set(inst.results[0], lane, bits.unwrap_or(options.unspecified));
                }
            }
            Kind::Matrix(op) => {
                let frame = &self.frame;
                let Program { options, signature, .. } = self.program;
                let wave = (frame.active, signature.denormals, *options);
                let lanes = matrix::multiply(op, inst.operands, wave, |value, lane| frame.row(value)[lane]);
                let lanes = lanes.map_err(|error| self.fault(frame.first_lane(), format_args!("`{op}` {error}")))?;
                for (lane, words) in lanes.into_iter().enumerate() {
                    self.frame.write(inst.results, lane, words.into_iter().map(u64::from).collect());
                }
            }
            Kind::Constant(bits) => {
                lanes_of(self.frame.active).for_each(|lane| self.frame.set(inst.results[0], lane, bits))
            }
            _ => {
                for lane in lanes_of(self.frame.active) {
                    self.execute_in(lane, inst, spaces, clock).map_err(|stray| {
                        self.fault(lane, format_args!("`{}` {stray}", print_inst(self.frame.routine.function, inst)))
                    })?;
                }
            }
        }
        if inst.kind == Kind::Stage(StageOp::Kill) {
            let killed = std::mem::take(&mut self.frame.active);
            self.callers.iter_mut().for_each(|caller| caller.active &= !killed);
        }
        self.frame.effects += usize::from(!inst.kind.is_pure());
        self.check_claims(inst.results)
    }

    fn call(&mut self, callee: &'p Routine<'p>, inst: &'p Inst<'p>, spaces: &mut Spaces) -> Result<()> {
        let caller = &self.frame;
        if caller.values_below + caller.values.len() + FRAME_VALUES * self.callers.len() > MOST_STACK_VALUES {
            let depth = self.callers.len();
            return Err(self.fault(caller.first_lane(), format_args!("the stack has overflowed, {depth} calls deep")));
        }
        let mut frame = Frame::new(callee, caller.lanes, caller.active, caller.private_end, inst.results);
        frame.values_below = caller.values_below + caller.values.len();
        for lane in lanes_of(caller.active) {
            frame.write(&callee.function.blocks[Block::ENTRY].parameters, lane, caller.read(inst.operands, lane));
        }
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        self.fit_private_memory(spaces)
    }

    fn execute_in(&mut self, lane: usize, inst: &Inst, spaces: &mut Spaces, clock: u64) -> Result<(), Stray> {
        let Program { options, signature, .. } = self.program;
        let frame = &self.frame;
        let operands = self.frame.read(inst.operands, lane);
        let width = || frame.width(*inst.results.first().or(inst.operands.last()).expect("validated"));
        let is_helper = spaces.invocations.is_helper(self.first + lane);
        let bits = match inst.kind {
            Kind::Undefined => None,
            Kind::Stage(StageOp::Derivative { along_y, fine }) => {
                self.program.derivative(along_y, fine, frame.row(inst.operands[0]), frame.active, lane)
            }
            Kind::Stage(op) => {
                let results = self.program.stage_op(op, &operands, self.first + lane, &mut spaces.invocations)?;
                self.frame.write(inst.results, lane, results);
                return Ok(());
            }
            Kind::Input(Input::Stage(input)) => {
                self.program.stage_input(input, self.first + lane, &mut spaces.invocations)?
            }
            Kind::Input(input) => Some(self.input(input, lane, spaces)),
            Kind::Argument(offset) => Some(spaces.load(Cell::Device(spaces.arguments + u64::from(offset)), width())?),
            Kind::GlobalAddress(global) => Some(spaces.globals[global]),
            Kind::SlotAddress(slot) => Some(frame.slots[slot]),
            Kind::ToGeneric(space) => Some(memory::to_generic(space, operands[0], signature.null(space))),
            Kind::FromGeneric(space) => Some(memory::from_generic(operands[0], signature.null(space))),
            Kind::Trap => return Err("traps".into()),
            Kind::Assembly(Assembly { text: Some(_), .. }) => {
                return Err("is inline assembly, which only the emulator runs".into());
            }
            Kind::Assembly(Assembly { scalars, .. }) => {
                let mut words = operands;
                let scalars = inst.results.len() - usize::from(scalars)..inst.results.len();
                scalars.for_each(|index| words[index] = frame.row(inst.operands[index])[frame.first_lane()]);
                self.frame.write(inst.results, lane, words);
                return Ok(());
            }
            Kind::Cold => return Ok(()),
            Kind::Element => Some(operands[1..].get(operands[0] as usize).copied().ok_or("reads past its last word")?),
            Kind::WithElement => {
                let mut words = Bits::from_slice(&operands[2..]);
                *words.get_mut(operands[0] as usize).ok_or("writes past its last word")? = operands[1];
                self.frame.write(inst.results, lane, words);
                return Ok(());
            }
            Kind::Invoke(_) | Kind::Leave => {
                return Err("has a meaning only within the compiler".into());
            }
            Kind::Clock => Some(clock),
            Kind::Image(op) if is_helper && op.writes() => None,
            Kind::Image(op) => {
                let first = lane & !3;
                let quad = |index: usize| {
                    frame.row(inst.operands[index])[first..]
                        .first_chunk()
                        .copied()
                        .filter(|_| frame.active >> first & 15 == 15)
                };
                let results = image::execute(op, &operands, spaces, quad)?;
                self.frame.write(
                    inst.results,
                    lane,
                    results.unwrap_or_else(|| Bits::from_elem(options.unspecified, op.results())),
                );
                return Ok(());
            }
            Kind::Wave(op) => {
                let operand = |index: usize, lane: usize| frame.row(inst.operands[index])[lane];
                lanes::across(op, width(), (frame.active, lane), signature.denormals, operand)
            }
            Kind::Atomic(op, access, _) => {
                let place = Cell::new(access, &operands, self.first + lane, width(), 0)?;
                let acts = !is_helper || op == AtomicOp::Load || matches!(place, Cell::Private(..));
                acts.then(|| spaces.atomic(op, place, width(), &operands[access.space.address_operands()..]))
                    .transpose()?
            }
            Kind::LoadToLocal(load) => {
                let part = Width::from_bits(8 * u32::from(load.bytes)).unwrap_or(Width::B32);
                let start =
                    operands[load.space.address_operands()] + u64::from(load.access().lds_stride()) * lane as u64;
                let [from, to] = [load.space, Space::Local].map(|space| Access::new(space, 1));
                for index in 0..usize::from(load.bytes).div_ceil(4) {
                    let bits = spaces.load(Cell::new(from, &operands, self.first + lane, part, index)?, part)?;
                    spaces.store(Cell::new(to, &[start], self.first + lane, Width::B32, index)?, Width::B32, bits)?;
                }
                return Ok(());
            }
            Kind::Load(access) | Kind::Store(access) => {
                // A buffer checks its range for each word.
                let whole = width();
                let stored = &operands[access.space.address_operands()..];
                let part = if access.space == Space::Buffer { whole.min(Width::B32) } else { whole };
                let parts = (whole.bytes() / part.bytes()) as usize;
                let mut loaded = Bits::from_elem(0, inst.results.len());
                for index in 0..(loaded.len() + stored.len()) * parts {
                    let place = Cell::new(access, &operands, self.first + lane, part, index)?;
                    let shift = index % parts * 32;
                    if let Some(bits) = stored.get(index / parts) {
                        if !is_helper || matches!(place, Cell::Private(..)) {
                            spaces.store(place, part, bits >> shift)?;
                        }
                        continue;
                    }
                    loaded[index / parts] |= spaces.load(place, part)? << shift;
                    if let Some(prepared) = self.program.prepared {
                        claims::check_load(prepared, (frame.block, frame.effects), spaces, place, part)?;
                    }
                }
                self.frame.write(inst.results, lane, loaded);
                return Ok(());
            }
            Kind::Constant(_)
            | Kind::Pure(_)
            | Kind::Fence(_)
            | Kind::Barrier
            | Kind::Matrix(_)
            | Kind::Stack(_)
            | Kind::Call(_) => {
                unreachable!("done once a wave")
            }
        };
        if let Some(&result) = inst.results.first() {
            self.frame.set(result, lane, bits.unwrap_or(options.unspecified));
        }
        Ok(())
    }

    fn input(&self, input: Input, lane: usize, spaces: &Spaces) -> u64 {
        let grid = &self.grid;
        match input {
            Input::LocalId(axis) => self.ids[lane][usize::from(axis)].into(),
            Input::GroupId(axis) => self.group[usize::from(axis)].into(),
            Input::LocalSize(axis) => grid.local_size[usize::from(axis)].into(),
            Input::GroupCount(axis) => (grid.size[usize::from(axis)] / grid.local_size[usize::from(axis)]).into(),
            Input::GlobalOffset(axis) => grid.offset[usize::from(axis)],
            Input::Dimensions => grid.dimensions as u64,
            Input::Lane => lane as u64,
            Input::WaveSize => self.program.options.wave_size.into(),
            Input::Arguments => spaces.arguments,
            Input::HiddenArguments => spaces.arguments + u64::from(self.program.signature.hidden_offset()),
            Input::Packet => spaces.packet,
            Input::Queue
            | Input::DispatchId
            | Input::Parameter(_)
            | Input::ScalarParameter(_)
            | Input::Frame
            | Input::Stage(_)
            | Input::FrameEnd => 0,
            Input::Aperture(space) => memory::aperture(space),
        }
    }
}
