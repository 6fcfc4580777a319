//! Top-down list scheduling, earliest deadline first. It hides latency by moving instructions up in a given order.
//!
//! An instruction's deadline is the cycle at which it must issue if nothing is to stall in that order. The ready one
//! with the earliest deadline goes next, provided that the rest of the order then still fits in the registers. The first
//! instruction that is left always does.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::dependences::{Dependences, InstIndex, Pressure, SCALAR, VECTOR};
use crate::isa::Unit;

/// How far up an instruction can move, which is enough to cover a load from global memory.
const WINDOW: usize = 512;
/// How many of the most urgent instructions of each queue are tried.
const TRIES: usize = 4;
const QUEUES: usize = 5;

/// Instructions that compete for the same registers share a queue, so that those which do not fit hide no others.
fn queue_of(unit: Unit) -> usize {
    match unit {
        Unit::Valu | Unit::Transcendental => 0,
        Unit::Lds => 1,
        Unit::Smem => 2,
        _ if unit.is_vmem() => 3,
        _ => 4,
    }
}

struct Scheduler<'a> {
    graph: &'a Dependences,
    limit: Pressure,
    deadlines: Vec<i64>,
    /// For each file, the live registers after each instruction, were the rest to stay in the given order.
    profile: [Vec<i32>; 2],
    /// The first instruction that is not placed.
    front: InstIndex,
    is_placed: Vec<bool>,
    blockers: Vec<u32>,
    earliest: Vec<i64>,
    /// For each value, how many of its users are not placed, and how many up to the last of those.
    users_left: Vec<(u32, u32)>,
    /// Instructions with no blockers: those whose operands are on their way, and the others, the most urgent last.
    pending: BinaryHeap<Reverse<(i64, InstIndex)>>,
    ready: [Vec<InstIndex>; QUEUES],
    now: i64,
    order: Vec<InstIndex>,
}

pub(super) fn order(graph: &Dependences, limit: Pressure) -> Vec<InstIndex> {
    let (vector, scalar) = graph.profile(0..graph.len()).map(|live| (live[VECTOR], live[SCALAR])).unzip();
    let blockers_of = |node: InstIndex| graph.units[node].before.len() as u32 + u32::from(node >= WINDOW);
    let blockers: Vec<u32> = (0..graph.len()).map(blockers_of).collect();
    let pending = (0..graph.len()).filter(|&node| blockers[node] == 0).map(|node| Reverse((0, node))).collect();
    let mut scheduler = Scheduler {
        graph,
        limit,
        deadlines: deadlines(graph),
        profile: [vector, scalar],
        front: 0,
        is_placed: vec![false; graph.len()],
        blockers,
        earliest: vec![0; graph.len()],
        users_left: graph.values.iter().map(|value| (value.users.len() as u32, value.users.len() as u32)).collect(),
        pending,
        ready: Default::default(),
        now: 0,
        order: Vec::with_capacity(graph.len()),
    };
    while scheduler.front < graph.len() {
        scheduler.step();
    }
    scheduler.order
}

fn deadlines(graph: &Dependences) -> Vec<i64> {
    let mut end = 0;
    let start = |issue: u32| (end, end += i64::from(issue)).0;
    let mut deadlines: Vec<i64> = graph.units.iter().map(|unit| unit.timing.issue).map(start).collect();
    for (node, unit) in graph.units.iter().enumerate().rev() {
        let users = unit.after.iter().map(|&(to, latency)| deadlines[to as usize] - i64::from(latency.max(1)));
        let beyond = unit.is_exported.then(|| end - i64::from(unit.timing.latency));
        deadlines[node] = users.chain(beyond).fold(deadlines[node], i64::min);
    }
    deadlines
}

impl Scheduler<'_> {
    fn urgency(&self, node: InstIndex) -> Reverse<(i64, InstIndex)> {
        Reverse((self.deadlines[node], node))
    }

    fn step(&mut self) {
        while let Some(&Reverse((time, node))) = self.pending.peek()
            && time <= self.now
        {
            self.pending.pop();
            if !self.is_placed[node] {
                let queue = queue_of(self.graph.units[node].unit);
                let index = self.ready[queue].partition_point(|&other| self.urgency(other) < self.urgency(node));
                self.ready[queue].insert(index, node);
            }
        }
        let mut best = Some(self.front).filter(|&front| self.earliest[front] <= self.now);
        for queue in &self.ready {
            let beats = |&node: &InstIndex| best.is_none_or(|best| self.urgency(node) > self.urgency(best));
            best = queue.iter().rev().copied().take(TRIES).take_while(beats).find(|&node| self.fits(node)).or(best);
        }
        match best {
            Some(node) => self.place_with_readers(node),
            None => self.now = self.pending.peek().expect("the first instruction is ready or pending").0.0,
        }
    }

    fn fits(&self, node: InstIndex) -> bool {
        let unit = &self.graph.units[node];
        let mut growth = unit.defines;
        for &index in unit.uses.iter().filter(|&&index| self.users_left[index as usize].0 == 1) {
            let value = &self.graph.values[index as usize];
            if let Some(file) = value.file.filter(|_| !value.is_live_out) {
                growth[file] -= 1;
            }
        }
        [VECTOR, SCALAR].into_iter().filter(|&file| growth[file] > 0).all(|file| {
            self.profile[file][self.front..node].iter().fold(0, |a, &b| a.max(b)) + growth[file] <= self.limit[file]
        })
    }

    /// Places an instruction, and straight after it those that read its condition, before another takes SCC.
    fn place_with_readers(&mut self, mut node: InstIndex) {
        self.place(node);
        let graph = self.graph;
        let mut later = graph.units[node].after.iter();
        while let Some(&(reader, _)) = later.next() {
            let reader = reader as InstIndex;
            if graph.units[reader].condition == Some(node) && self.blockers[reader] == 0 && !self.is_placed[reader] {
                self.place(reader);
                let onward = graph.units[reader].after.iter();
                if onward.clone().any(|&(next, _)| graph.units[next as usize].condition == Some(reader)) {
                    node = reader;
                    later = onward;
                }
            }
        }
    }

    fn place(&mut self, node: InstIndex) {
        let unit = &self.graph.units[node];
        let queue = &mut self.ready[queue_of(unit.unit)];
        if let Some(index) = queue.iter().rposition(|&other| other == node) {
            queue.remove(index);
        }
        self.is_placed[node] = true;
        self.order.push(node);
        self.hoist(node);
        self.now = self.now.max(self.earliest[node]);
        for &(to, latency) in &unit.after {
            self.earliest[to as usize] = self.earliest[to as usize].max(self.now + i64::from(latency));
            self.unblock(to as InstIndex);
        }
        self.now += i64::from(unit.timing.issue);
        while self.is_placed.get(self.front) == Some(&true) {
            if self.front + WINDOW < self.graph.len() {
                self.unblock(self.front + WINDOW);
            }
            self.front += 1;
        }
    }

    fn unblock(&mut self, node: InstIndex) {
        self.blockers[node] -= 1;
        if self.blockers[node] == 0 {
            self.pending.push(Reverse((self.earliest[node], node)));
        }
    }

    /// Accounts for an instruction's move to the front: its results live longer, and its operands may die sooner.
    fn hoist(&mut self, node: InstIndex) {
        let unit = &self.graph.units[node];
        for file in [VECTOR, SCALAR].into_iter().filter(|&file| unit.defines[file] != 0) {
            self.profile[file][self.front..node].iter_mut().for_each(|live| *live += unit.defines[file]);
        }
        for &index in &unit.uses {
            let value = &self.graph.values[index as usize];
            let (left, end) = &mut self.users_left[index as usize];
            *left -= 1;
            if value.users[*end as usize - 1] as InstIndex != node {
                continue;
            }
            while *end > 0 && self.is_placed[value.users[*end as usize - 1] as InstIndex] {
                *end -= 1;
            }
            if let Some(file) = value.file.filter(|_| !value.is_live_out) {
                let last = end.checked_sub(1).map_or(self.front, |last| value.users[last as usize] as InstIndex);
                self.profile[file][last..node].iter_mut().for_each(|live| *live -= 1);
            }
        }
    }
}
