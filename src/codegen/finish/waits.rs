//! Waitcnt insertion: waits for memory, each as late and as weak as it can be.
//!
//! A counter says how many accesses are pending. Those of one queue end in order, so a result with `n` later accesses in
//! its queue has arrived once the counter is down to `n`, whatever else shares the counter.

use crate::isa::{ExportTarget, NO_EXPORT_WAIT};
use std::collections::BTreeMap;

use super::flow::{self, Edit, State};
use super::registers::{self, Registers};
use crate::codegen::machine::{COUNTERS, Counter, Physical, Waitcnt};
use crate::isa::{Direction, Features, Inst, Issue, Opcode, Target, Traits, Unit};

/// Stands for local memory among the registers that a load has yet to write.
const LOCAL_MEMORY: u16 = registers::COUNT;

/// Adds the waits that registers need. An explicit wait stays only where something may be pending.
pub fn insert(code: &mut Physical, target: &Target) {
    flow::rewrite::<Pending>(&mut code.blocks, target);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Queue {
    VectorLoads,
    /// Where they share a counter with vector loads they are counted in order, but may write their registers before or after them.
    Samples,
    VectorStores,
    Local,
    /// These end in any order.
    Scalar,
    FlatLoads,
    FlatLocal,
    /// Flat ones, and write-backs of a cache.
    OtherStores,
    /// Those that are counted as loads.
    Invalidations,
    /// They read their sources and exec late, and in no order among their kinds.
    Exports,
    Parameters,
}

impl Queue {
    fn of(inst: &Inst) -> &'static [Queue] {
        let info = inst.opcode.info();
        let loads = info.access.map(|access| access.direction == Direction::Load || inst.result().is_some());
        match (info.unit, loads) {
            (Unit::Smem, _) => &[Queue::Scalar],
            _ if info.traits.contains(Traits::ANSWERED) => &[Queue::Scalar],
            (Unit::Lds, _) => &[Queue::Local],
            (Unit::Export, _) => &[Queue::Exports],
            (Unit::Parameter, _) => &[Queue::Parameters],
            (Unit::Flat, Some(true)) => &[Queue::FlatLoads, Queue::FlatLocal],
            (Unit::Flat, Some(false)) => &[Queue::OtherStores, Queue::FlatLocal],
            (Unit::Image, _) if inst.takes_sampler() => &[Queue::Samples],
            (_, Some(true)) => &[Queue::VectorLoads],
            (_, Some(false)) => &[Queue::VectorStores],
            _ if matches!(inst.opcode, Opcode::BUFFER_WBL2 | Opcode::GLOBAL_WB) => &[Queue::OtherStores],
            _ if inst.opcode == Opcode::GLOBAL_INV => &[Queue::Invalidations],
            (_, None) => &[],
        }
    }

    fn counter(self, target: &Target) -> Counter {
        let own = match self {
            Queue::VectorLoads | Queue::FlatLoads | Queue::Invalidations => Counter::Loads,
            Queue::Samples => Counter::Samples,
            Queue::VectorStores | Queue::OtherStores => Counter::Stores,
            Queue::Local | Queue::FlatLocal => Counter::Local,
            Queue::Scalar => Counter::Scalar,
            Queue::Exports | Queue::Parameters => Counter::Exports,
        };
        own.on(target)
    }

    fn in_order(self) -> bool {
        matches!(self, Queue::VectorLoads | Queue::Samples | Queue::VectorStores | Queue::Local | Queue::Parameters)
    }
}

#[derive(Clone, Default)]
struct Pending {
    /// For each register that an access has yet to write, or an export to read: the fewest later accesses in the same queue.
    results: BTreeMap<(u16, Queue), u8>,
    /// The registers of `results`.
    awaited: Registers,
    /// Whether each counter may be above zero.
    busy: [bool; COUNTERS],
}

impl State for Pending {
    fn join(&mut self, other: &Self) -> bool {
        let busy = std::array::from_fn(|index| self.busy[index] || other.busy[index]);
        let mut grew = std::mem::replace(&mut self.busy, busy) != busy;
        self.awaited |= other.awaited;
        for (&key, &later) in &other.results {
            if self.results.get(&key).is_none_or(|&known| later < known) {
                self.results.insert(key, later);
                grew = true;
            }
        }
        grew
    }

    fn step(&mut self, issue: &Issue, target: &Target) -> Edit {
        let inst = &issue.inst;
        let demanded = Waitcnt::of(inst, target);
        let mut limits = demanded.unwrap_or_else(|| self.needs(issue, target));
        // A fence for local memory waits for the loads into it too, and so does whatever may read or write it.
        let is_fence = demanded.is_some_and(|it| it.get(Counter::Local) == Some(0)) || inst.unit() == Unit::Barrier;
        let may_touch = matches!(inst.unit(), Unit::Lds | Unit::Flat) && inst.opcode.info().access.is_some();
        if let Some(&later) = self.results.get(&(LOCAL_MEMORY, Queue::VectorLoads)).filter(|_| is_fence || may_touch) {
            limits.tighten(Counter::Loads, later, target);
        }
        let limits = Waitcnt(std::array::from_fn(|index| limits.0[index].filter(|_| self.busy[index])));
        let mut edit = Edit { remove: demanded.is_some(), ..Edit::default() };
        let mut apart = limits;
        if matches!(inst.opcode, Opcode::V_INTERP_P10_F32 | Opcode::V_INTERP_P2_F32) {
            edit.wait = apart.take(Counter::Exports).or(Some(NO_EXPORT_WAIT));
        }
        if apart != Waitcnt::default() {
            edit.before.extend(apart.instructions(target));
        }
        if limits != Waitcnt::default() {
            self.wait(limits, target);
        }
        self.start(inst, target);
        edit
    }
}

impl Pending {
    fn needs(&self, issue: &Issue, target: &Target) -> Waitcnt {
        let mut limits = Waitcnt::default();
        if issue.inst.opcode == Opcode::S_BARRIER && target.features.contains(Features::BARRIER_DRAINS) {
            let counters = [Counter::Loads, Counter::Stores, Counter::Local, Counter::Scalar];
            counters.into_iter().for_each(|counter| limits.tighten(counter, 0, target));
        }
        // Once it has the positions, the rasteriser may start pixels that read what the stage has stored.
        let releases =
            matches!(issue.inst.export_target(), Some(ExportTarget::Position(_))) && issue.inst.modifiers.export.done;
        if releases && target.graphics.is_some_and(|it| it.primitive_shaders) {
            limits.tighten(Counter::Stores, 0, target);
        }
        if self.results.is_empty() {
            return limits;
        }
        // A store could overtake a scalar load of the bytes that it changes.
        let info = issue.inst.opcode.info();
        let stores = info.unit.is_vmem()
            && info.unit != Unit::Scratch
            && info.access.is_some_and(|it| it.direction != Direction::Load);
        if stores && self.results.keys().any(|key| key.1 == Queue::Scalar) {
            limits.tighten(Counter::Scalar, 0, target);
        }
        for inst in issue.insts() {
            let reads = Registers::read_by(inst, target);
            let writes = Registers::written_by(inst, target);
            if !reads.meets(&self.awaited) && !writes.meets(&self.awaited) {
                continue;
            }
            for (&(register, queue), &later) in &self.results {
                // An access may write where an earlier one of its own queue will, as it writes last.
                let overtakes = queue != Queue::Local && target.features.contains(Features::UNORDERED_LOADS)
                    || queue == Queue::Samples && target.features.contains(Features::POINT_SAMPLE_HAZARD);
                let follows = queue.in_order() && Queue::of(inst) == [queue] && !overtakes;
                if reads.contains(register) && queue != Queue::Exports || writes.contains(register) && !follows {
                    limits.tighten(queue.counter(target), later, target);
                }
            }
        }
        limits
    }

    fn wait(&mut self, limits: Waitcnt, target: &Target) {
        self.results
            .retain(|&(_, queue), &mut later| limits.get(queue.counter(target)).is_none_or(|left| later < left));
        self.awaited = self.results.keys().map(|key| key.0).collect();
        for (busy, limit) in self.busy.iter_mut().zip(limits.0) {
            *busy &= limit != Some(0);
        }
    }

    fn start(&mut self, inst: &Inst, target: &Target) {
        for &queue in Queue::of(inst) {
            let counter = queue.counter(target);
            self.busy[counter as usize] = true;
            if queue.in_order() {
                let earlier =
                    self.results.iter_mut().filter(|(key, _)| key.1.in_order() && key.1.counter(target) == counter);
                earlier.for_each(|(_, later)| *later = later.saturating_add(1));
            }
            let to_lds = inst.opcode.info().access.is_some_and(|access| access.to_lds);
            let written = registers::results(inst, target).chain(to_lds.then_some(LOCAL_MEMORY));
            if queue == Queue::Exports {
                let read = Registers::read_by(inst, target);
                self.results.extend(read.iter().map(|register| ((register, queue), 0)));
                self.awaited |= read;
            }
            self.results.extend(written.map(|register| ((register, queue), 0)));
            self.awaited.extend(registers::results(inst, target));
        }
    }
}
