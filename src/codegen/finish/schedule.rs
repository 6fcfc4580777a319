//! Post-RA list scheduling: fills the stalls that copies, spills and VOPD have left, as far as the registers allow.
//!
//! It works in a sliding window. Of the statements that can start soonest, it takes the one with the
//! longest chain of latencies after it.

use smallvec::SmallVec;

use super::footprint::{self, Footprint};
use super::registers::{self, Registers};
use crate::codegen::machine::{Physical, Statement, permute};
use crate::isa::{Target, Timing, Unit};

/// How far a statement can move ahead of the oldest one that is left.
const WINDOW: usize = 32;

struct ScheduleUnit {
    timing: Timing,
    /// The vector unit, the transcendental one, or neither.
    pipeline: usize,
    /// Each later node that depends on it, with the cycles between their starts.
    successors: SmallVec<[(u32, u32); 4]>,
    predecessors: u32,
    height: u32,
}

pub fn schedule(code: &mut Physical, target: &Target) {
    let mut accesses = Accesses::default();
    let regions = code.blocks.values_mut().flat_map(|block| block.split_mut(footprint::is_fixed));
    for region in regions.filter(|region| region.len() > 2) {
        let nodes = accesses.nodes(region, target);
        let (order, cycles) = list(&nodes, WINDOW);
        if cycles < list(&nodes, 1).1 {
            permute(region, order);
        }
    }
}

/// The last node that wrote each register, and those that have read it since.
#[derive(Default)]
struct Accesses(Vec<(Option<u32>, SmallVec<[u32; 4]>)>);

impl Accesses {
    fn nodes(&mut self, region: &[Statement], target: &Target) -> Vec<ScheduleUnit> {
        self.0.resize(usize::from(footprint::SPARE), Default::default());
        let mut touched = Registers::default();
        let mut nodes: Vec<ScheduleUnit> = Vec::with_capacity(region.len());
        for (statement, index) in region.iter().zip(0..) {
            let Footprint { reads, writes } = Footprint::of(statement, target);
            let mut predecessors = 0;
            let mut depend = |on: u32, needs_result: bool| {
                let earlier = &mut nodes[on as usize];
                let cycles = if needs_result { earlier.timing.latency } else { 1 };
                match earlier.successors.last_mut() {
                    Some(last) if last.0 == index => last.1 = last.1.max(cycles),
                    _ => {
                        earlier.successors.push((index, cycles));
                        predecessors += 1;
                    }
                }
            };
            let unit = statement.opcode().info().unit;
            for register in writes.iter() {
                let (writer, readers) = &mut self.0[usize::from(register)];
                readers.drain(..).for_each(|reader| depend(reader, false));
                // Arithmetic must wait for a load into the register that it overwrites.
                let loaded = |writer: u32| region[writer as usize].opcode().info().unit.is_memory();
                writer.inspect(|&it| depend(it, (unit.is_valu() || unit == Unit::Salu) && loaded(it)));
            }
            for register in reads.iter() {
                let (writer, readers) = &mut self.0[usize::from(register)];
                writer.inspect(|&it| depend(it, register < registers::COUNT));
                readers.extend((!writes.contains(register)).then_some(index));
            }
            writes.iter().for_each(|register| self.0[usize::from(register)].0 = Some(index));
            touched |= reads.union(writes);

            let mut timing = target.timing(statement.opcode());
            if unit.is_memory() && statement.issue.inst.result().is_none() {
                timing.latency = 1;
            }
            let pipeline = [Unit::Valu, Unit::Transcendental].iter().take_while(|&&it| it != unit).count();
            nodes.push(ScheduleUnit { timing, pipeline, successors: SmallVec::new(), predecessors, height: 0 });
        }
        touched.iter().for_each(|register| self.0[usize::from(register)] = Default::default());
        for index in (0..nodes.len()).rev() {
            let after = nodes[index].successors.iter().map(|&(later, cycles)| cycles + nodes[later as usize].height);
            nodes[index].height = after.fold(nodes[index].timing.latency, u32::max);
        }
        nodes
    }
}

/// An order, and the cycle at which its last node starts. A window of one keeps the order that there is.
fn list(nodes: &[ScheduleUnit], window: usize) -> (Vec<usize>, u32) {
    const DONE: u32 = u32::MAX;
    let mut awaited: Vec<u32> = nodes.iter().map(|node| node.predecessors).collect();
    let mut earliest = vec![0; nodes.len()];
    let mut order = Vec::with_capacity(nodes.len());
    let mut ready = Vec::new();
    let mut now = 0;
    let mut free = [0; 3];
    let mut oldest = 0;
    let mut admitted = 0;
    while oldest < nodes.len() {
        let end = nodes.len().min(oldest + window);
        ready.extend((admitted..end).filter(|&index| awaited[index] == 0));
        admitted = end;
        let start = |index: usize| earliest[index].max(free[nodes[index].pipeline]).max(now);
        let rank = |&place: &usize| (start(ready[place]), !nodes[ready[place]].height, ready[place]);
        let index = ready.swap_remove((0..ready.len()).min_by_key(rank).expect("the oldest node is ready"));
        let node = &nodes[index];
        let start = start(index);
        now = start + 1;
        free[node.pipeline] = start + node.timing.issue;
        awaited[index] = DONE;
        order.push(index);
        for &(later, cycles) in &node.successors {
            let later = later as usize;
            earliest[later] = earliest[later].max(start + cycles);
            awaited[later] -= 1;
            ready.extend((awaited[later] == 0 && later < admitted).then_some(later));
        }
        oldest += awaited[oldest..].iter().take_while(|&&count| count == DONE).count();
    }
    (order, now)
}
