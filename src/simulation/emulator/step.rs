//! A decoded instruction, with all that can be known of it before it runs.

use std::cell::Cell;
use std::ops::Range;

use super::atomic::Atomic;
use super::hazards::Exposure;

use super::start::World;
use super::translate::{Translation, translate};
use super::wave::{AGPR_ROWS, EXEC, FIRST_VGPR, RegisterList, VCC, register_name, registers};
use super::{Fault, cross_lane};
use crate::isa::meaning::Mode;
use crate::isa::{
    Access, Direction, Features, Files, Holds, Info, Issue, Kind, Opcode, Operand, Product, Target, Timing, Traits,
    Unit,
};
use crate::simulation::launch::Outcome;

/// Which part of the emulator executes an instruction.
pub enum Action {
    Hint,
    Scalar,
    Vector(Translation),
    /// It works on exec and a source as that instruction would.
    Exec(Opcode, Operands),
    /// It moves data between lanes.
    Crossing,
    Matrix(&'static Product),
    /// M0 is added to the numbers of its registers.
    Relative,
    ScalarLoad(Access),
    Memory(Access),
    ToLds(Access),
    /// A buffer access through a format.
    Typed {
        channels: u8,
        halves: bool,
    },
    Image,
    Export,
    ParameterLoad,
    Atomic(Atomic),
    Control,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operands {
    ExecFirst,
    ExecSecond,
}

pub struct Step {
    pub issue: Issue,
    pub info: &'static Info,
    /// Its place in the image, and that of the instruction after it.
    pub at: u64,
    pub next: u64,
    pub action: Action,
    pub timing: Timing,
    pub holds: Holds,
    pub exposure: Exposure,
    /// Exec is among these where it matters.
    pub reads: RegisterList,
    pub writes: RegisterList,
    /// How often waves have come to it.
    pub executions: u64,
    /// The cycles that it has cost traced waves beyond their turn to issue, without waits and barriers.
    pub stalls: Cell<u64>,
}

/// The instructions that a launch has reached, by their dwords in the code.
#[derive(Default)]
pub struct Steps {
    /// Zero, or one more than an index into `steps`.
    numbers: Vec<u32>,
    steps: Vec<Step>,
}

impl Steps {
    /// A fault's wording has its place in it.
    #[inline]
    pub fn at(&mut self, at: u64, mode: Mode, world: &World) -> Result<&Step, Fault> {
        let known = world.object.code_index(at).and_then(|index| self.numbers.get(index)?.checked_sub(1));
        let index = match known {
            Some(index) => index as usize,
            None => self.decode(at, mode, world)?,
        };
        let step = &mut self.steps[index];
        if let Action::Vector(translation) = &mut step.action
            && translation.mode != mode
        {
            *translation = translate(&step.issue, mode, world.approximations, world.rows, world.target);
        }
        step.executions += 1;
        Ok(step)
    }

    /// Those that have been executed.
    pub fn all(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.executions > 0)
    }

    /// The executions and the stalls of each.
    pub fn counts(&self) -> Vec<[u64; 2]> {
        self.steps.iter().map(|step| [step.executions, step.stalls.get()]).collect()
    }

    /// Those beyond the given counts get zero.
    pub fn set_counts(&mut self, counts: &[[u64; 2]]) {
        for (index, step) in self.steps.iter_mut().enumerate() {
            [step.executions, *step.stalls.get_mut()] = counts.get(index).copied().unwrap_or_default();
        }
    }

    /// Adds the counts of another's steps of the same kernel.
    pub fn absorb(&mut self, other: Self) {
        let places = other.numbers.iter().enumerate().filter(|&(_, &number)| number > 0);
        let mut places = Vec::from_iter(places.map(|(place, &number)| (number, place)));
        places.sort_unstable();
        self.numbers.resize(self.numbers.len().max(other.numbers.len()), 0);
        for (step, (_, place)) in other.steps.into_iter().zip(places) {
            if let Some(index) = self.numbers[place].checked_sub(1) {
                let own = &mut self.steps[index as usize];
                own.executions += step.executions;
                own.stalls.update(|stalls| stalls + step.stalls.get());
            } else {
                self.steps.push(step);
                self.numbers[place] = self.steps.len() as u32;
            }
        }
    }

    /// Adds the issue slots, and how often each mnemonic was executed, without waits and hints.
    pub fn add_counts(&self, target: &Target, sums: &mut Outcome) {
        let slots = |step: &Step| step.executions * u64::from(target.issue_slots(step.issue.inst.opcode));
        sums.executed.issue_slots += self.steps.iter().filter(|step| !step.info.is_matrix()).map(slots).sum::<u64>();
        for step in self.all().filter(|step| step.info.unit != Unit::Hint) {
            let is_pair = step.issue.insts().count() > 1;
            let name = if is_pair { "v_dual" } else { target.mnemonic(step.issue.inst.opcode) };
            *sums.opcodes.entry(name.to_owned()).or_default() += step.executions;
        }
    }

    #[cold]
    fn decode(&mut self, start: u64, mode: Mode, world: &World) -> Result<usize, Fault> {
        let mut at = start;
        let (issue, next) = loop {
            if world.object.code_index(at).is_none() {
                return Err(Fault::new(format!("the wave has left the code, for {:#x}", world.base.wrapping_add(at))));
            }
            let decoded = world.object.decode(at, world.target);
            let (issue, bytes) = decoded.map_err(|error| Fault::new(format!("at {}, {error}", world.describe(at))))?;
            // These change nothing for a wave that has its SIMD to itself.
            match issue.inst.opcode {
                Opcode::S_DELAY_ALU | Opcode::S_CLAUSE => at += bytes as u64,
                _ => break (issue, at + bytes as u64),
            }
        };
        let opcode = issue.inst.opcode;
        let index = world.object.code_index(start).expect("the loop has checked it");
        self.steps.push(Step::new(issue, at..next, mode, world).map_err(|fault| fault.at(opcode, at, world))?);
        self.numbers.resize(self.numbers.len().max(index + 1), 0);
        self.numbers[index] = self.steps.len() as u32;
        Ok(self.steps.len() - 1)
    }
}

impl Step {
    pub fn new(mut issue: Issue, bytes: Range<u64>, mode: Mode, world: &World) -> Result<Self, Fault> {
        let Range { start: at, end: next } = bytes;
        let opcode = issue.inst.opcode;
        let info = issue.inst.opcode.info();
        let target = world.target;
        for operand in issue.inst.results.iter_mut().chain(&mut issue.inst.sources) {
            if let Operand::Agpr { first, count } = *operand {
                *operand = Operand::Vgpr { first: AGPR_ROWS + first, count };
            }
        }
        let registers = |(&operand, kind): (&Operand, &Kind)| registers(operand, kind.dwords_on(target));
        let mut reads = Vec::new();
        let mut writes = Vec::new();
        if !info.traits.contains(Traits::RELATIVE) {
            for inst in issue.insts() {
                reads.extend(inst.sources.iter().zip(&inst.opcode.info().sources).flat_map(registers));
                writes.extend(inst.results.iter().zip(&inst.opcode.info().results).flat_map(registers));
            }
        }
        let exec = EXEC..EXEC + (target.wave_size / 32) as u16;
        let in_lanes = info.unit.is_valu()
            || info.unit.is_vmem()
            || matches!(info.unit, Unit::Lds | Unit::Export | Unit::Parameter);
        if in_lanes || info.writes_exec || matches!(opcode, Opcode::S_CBRANCH_EXECZ | Opcode::S_CBRANCH_EXECNZ) {
            reads.extend(exec.clone());
        }
        if info.writes_exec {
            writes.extend(exec);
        }
        for &register in reads.iter().chain(&writes) {
            let (first, declared) = match register {
                ..VCC => (0, world.sgprs),
                _ if register < FIRST_VGPR + AGPR_ROWS => (FIRST_VGPR, world.vgprs),
                _ => (FIRST_VGPR + AGPR_ROWS, world.agprs),
            };
            if register >= first + declared {
                let name = register_name(register);
                return Err(Fault::new(format!("names {name}, and the kernel declares {declared} such registers")));
            }
        }
        if info.traits.contains(Traits::INTERPOLATES) && world.kernel.metadata.stage.is_none() {
            return Err(Fault::new("is for the fragment stage"));
        }
        let action = action(&issue, mode, world);
        let mut timing = target.timing(opcode);
        if target.features.contains(Features::HALF_WAVES) && matches!(action, Action::Vector(_)) {
            timing = Timing { issue: 2 * timing.issue, latency: timing.latency + timing.issue };
        }
        let exposure = Exposure::new(&issue, target);
        let (reads, writes) = (reads.into(), writes.into());
        Ok(Self {
            issue,
            info,
            at,
            next,
            action,
            timing,
            exposure,
            reads,
            writes,
            holds: target.holds(opcode),
            executions: 0,
            stalls: Cell::new(0),
        })
    }
}

fn action(issue: &Issue, mode: Mode, world: &World) -> Action {
    let opcode = issue.inst.opcode;
    let info = issue.inst.opcode.info();
    match (info.unit, info.access) {
        _ if info.traits.contains(Traits::RELATIVE) => Action::Relative,
        _ if info.is_matrix() => Action::Matrix(
            world.target.product_with(opcode, issue.inst.modifiers.matrix).expect("the target has the instruction"),
        ),
        _ if cross_lane::crosses(opcode) => Action::Crossing,
        _ if info.traits.contains(Traits::ANSWERED) => Action::Control,
        (Unit::Hint, _) => Action::Hint,
        (Unit::Export, _) => Action::Export,
        (Unit::Parameter, _) => Action::ParameterLoad,
        (Unit::Smem, Some(access)) => Action::ScalarLoad(access),
        (_, Some(access)) if access.direction == Direction::Atomic => Action::Atomic(Atomic::of(opcode)),
        (Unit::Image, _) => Action::Image,
        (_, Some(Access { bytes: 0, half, .. })) => {
            // Its name ends in the channels, as `xyz`.
            let channels = opcode.name().bytes().rev().take_while(|&letter| letter != b'_').count() as u8;
            Action::Typed { channels, halves: half.is_some() }
        }
        (_, Some(access)) if access.to_lds => Action::ToLds(access),
        (_, Some(access)) => Action::Memory(access),
        (Unit::Salu, _) if info.writes_exec => exec_action(opcode),
        (Unit::Salu, _) if matches!(opcode, Opcode::S_GETPC_B64 | Opcode::S_GETREG_B32) => Action::Control,
        (Unit::Salu, _) if !info.results.is_empty() => Action::Scalar,
        (Unit::Transcendental, _) if !info.results[0].files.contains(Files::VGPR) => Action::Scalar,
        (Unit::Valu | Unit::Transcendental, _) if opcode != Opcode::V_NOP => {
            Action::Vector(translate(issue, mode, world.approximations, world.rows, world.target))
        }
        _ => Action::Control,
    }
}

/// `s_and_not0_saveexec_b32` is `s_and_not1_b32` with exec first, and so on.
fn exec_action(opcode: Opcode) -> Action {
    let name = opcode.name();
    let plain = name.replace("_saveexec", "").replace("_wrexec", "").replace("not0", "not1");
    let order = if name.contains("not0") { Operands::ExecFirst } else { Operands::ExecSecond };
    Action::Exec(Opcode::by_name(&plain).expect("each logic operation on exec has a plain form"), order)
}
