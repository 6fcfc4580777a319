//! The dependence graph of a block: what each instruction must follow, and the values that it keeps live.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use super::Affinities;
use crate::base::collections::Map;
use crate::base::graph::Block;
use crate::codegen::machine::{File, Inst, Operand, Order, Reg, permute};
use crate::codegen::place::liveness::LiveOut;
use crate::codegen::place::scc::{condition_read, condition_written};
use crate::isa::{self, Target, Timing, Unit};

/// An instruction's index in its block.
pub(super) type InstIndex = usize;
/// A count of registers for each file.
pub(super) type Pressure = [i32; 2];
pub(super) const VECTOR: usize = 0;
pub(super) const SCALAR: usize = 1;

/// Room for each register's index in [`Dependences::values`], which all blocks share.
pub(super) type Numbers = SecondaryMap<Reg, u32>;

pub(super) struct ScheduleUnit {
    pub unit: Unit,
    pub timing: Timing,
    /// Earlier nodes and later ones, each with the cycles that must lie between the two.
    pub before: SmallVec<[(u32, u32); 4]>,
    pub after: SmallVec<[(u32, u32); 4]>,
    /// Indices of values, with no repeats.
    pub uses: SmallVec<[u32; 4]>,
    /// The registers of those of its results that are ever read.
    pub defines: Pressure,
    /// Whether a result is read after the block's body.
    pub is_exported: bool,
    /// The node whose condition it reads from SCC.
    pub condition: Option<InstIndex>,
}

pub(super) struct Value {
    reg: Reg,
    /// `None` for a condition.
    pub file: Option<usize>,
    pub definition: Option<u32>,
    /// In the order of the block.
    pub users: SmallVec<[u32; 4]>,
    pub is_live_out: bool,
}

pub(super) struct Dependences {
    pub units: Vec<ScheduleUnit>,
    pub values: Vec<Value>,
    pub live_in: Pressure,
    /// The words that its scalar loads bring and nothing reads. They leave gaps that few other values fit in.
    pub gaps: i32,
}

fn file_index(file: File) -> Option<usize> {
    (file != File::Scc).then_some(if file.is_vector() { VECTOR } else { SCALAR })
}

fn is_pinned(inst: &Inst) -> bool {
    inst.order == Order::Pinned || inst.results.iter().any(|it| matches!(it, Operand::Fixed(isa::Operand::Special(_))))
}

/// The values whose register it could take over, if it is arithmetic that gives a phi its next value.
fn affinities_of<'a>(inst: &'a Inst, affinities: &'a Affinities) -> impl Iterator<Item = Reg> {
    inst.defs().filter(|_| !inst.unit().is_memory()).flat_map(|reg| affinities[reg].iter().copied())
}

/// Moves a scalar comparison down to its first use, and a phi's next value past the last use of its present one.
pub(super) fn settle(body: &mut [Inst], files: &PrimaryMap<Reg, File>, affinities: &Affinities) {
    let is_comparison = |inst: &Inst| inst.results.len() == 1 && condition_written(inst, files).is_some();
    // For the registers in question, the place of the first use and that of the last.
    let mut spans: Map<Reg, (usize, usize)> = Map::default();
    for inst in body.iter().filter(|inst| is_comparison(inst) || affinities_of(inst, affinities).next().is_some()) {
        spans.extend(inst.defs().chain(affinities_of(inst, affinities)).map(|reg| (reg, (usize::MAX, 0))));
    }
    if spans.is_empty() {
        return;
    }
    // An instruction that moves comes just before the one at its place.
    let mut places = vec![0; body.len()];
    let mut fence = body.len();
    for (index, inst) in body.iter().enumerate().rev() {
        let span = |reg| spans.get(&reg).copied();
        let wanted = match affinities_of(inst, affinities).filter_map(span).map(|(_, last)| last + 1).max() {
            _ if inst.order != Order::Free || is_pinned(inst) || condition_read(inst, files).is_some() => index,
            _ if is_comparison(inst) => fence,
            wanted => wanted.unwrap_or(index),
        };
        let first_use = inst.defs().filter_map(span).map(|(first, _)| first).min().unwrap_or(fence);
        places[index] = wanted.min(first_use).min(fence).max(index);
        for reg in inst.uses() {
            if let Some((first, last)) = spans.get_mut(&reg) {
                (*first, *last) = (places[index].min(*first), places[index].max(*last));
            }
        }
        if is_pinned(inst) {
            fence = index;
        }
    }
    let mut order: Vec<InstIndex> = (0..body.len()).collect();
    order.sort_by_key(|&index| places[index]);
    permute(body, order);
}

/// The accesses to one set of objects that a later one may have to follow.
#[derive(Clone, Default)]
struct Accesses {
    write: Option<u32>,
    reads: Vec<u32>,
}

impl Dependences {
    pub fn new(
        body: &[Inst],
        (block, live): (Block, &LiveOut),
        files: &PrimaryMap<Reg, File>,
        affinities: &Affinities,
        numbers: &mut Numbers,
        target: &Target,
    ) -> Self {
        let mut this = Self {
            units: Vec::with_capacity(body.len()),
            values: Vec::with_capacity(body.len()),
            live_in: [0; 2],
            gaps: 0,
        };
        let mut objects: Vec<Accesses> = Vec::new();
        let mut pinned = None;
        let mut unpinned = 0;
        for (inst, node) in body.iter().zip(0u32..) {
            let mut before: SmallVec<[(u32, u32); 4]> = pinned.map(|pinned| (pinned, 0)).into_iter().collect();
            let mut uses = SmallVec::new();
            for reg in inst.uses() {
                let index = this.number(reg, files, numbers);
                let value = &mut this.values[index as usize];
                if value.users.last() != Some(&node) {
                    value.users.push(node);
                    uses.push(index);
                    before.extend(value.definition.map(|from| (from, this.units[from as usize].timing.latency)));
                }
            }
            let condition = condition_read(inst, files).and_then(|reg| this.find(reg, numbers)?.definition);
            if let Some(condition) = condition.filter(|&from| this.units[from as usize].after.is_empty()) {
                // SCC is set only once its first reader could follow at once.
                let others: SmallVec<[_; 4]> = before.iter().filter(|(from, _)| *from < condition).copied().collect();
                others.into_iter().for_each(|(from, latency)| this.order(from, condition, latency));
            }
            for partner in affinities_of(inst, affinities).filter_map(|reg| this.find(reg, numbers)) {
                before.extend(partner.users.iter().rev().take(64).filter(|&&user| user != node).map(|&user| (user, 0)));
            }
            follow_accesses(inst.order, node, &mut objects, &mut before);
            if is_pinned(inst) {
                before.extend((unpinned..node).map(|from| (from, 0)));
                pinned = Some(node);
                unpinned = node + 1;
            }
            for reg in inst.defs() {
                let index = this.number(reg, files, numbers);
                this.values[index as usize].definition = Some(node);
            }
            this.units.push(ScheduleUnit {
                unit: inst.unit(),
                timing: target.timing(inst.opcode),
                before: SmallVec::new(),
                after: SmallVec::new(),
                uses,
                defines: [0; 2],
                is_exported: false,
                condition: condition.map(|from| from as InstIndex),
            });
            before.sort_unstable_by(|a, b| b.cmp(a));
            before.dedup_by_key(|(from, _)| *from);
            before.into_iter().for_each(|(from, latency)| this.order(from, node, latency));
        }
        this.count_registers(block, live);
        let loads = body.iter().zip(&this.units).filter(|(inst, _)| inst.unit() == Unit::Smem);
        this.gaps = loads.map(|(inst, unit)| inst.defs().count() as i32 - unit.defines[SCALAR]).sum();
        this
    }

    fn order(&mut self, from: u32, to: u32, latency: u32) {
        self.units[from as usize].after.push((to, latency));
        self.units[to as usize].before.push((from, latency));
    }

    fn find(&self, reg: Reg, numbers: &Numbers) -> Option<&Value> {
        self.values.get(numbers[reg] as usize).filter(|value| value.reg == reg)
    }

    fn number(&mut self, reg: Reg, files: &PrimaryMap<Reg, File>, numbers: &mut Numbers) -> u32 {
        if self.find(reg, numbers).is_none() {
            numbers[reg] = self.values.len() as u32;
            let file = file_index(files[reg]);
            self.values.push(Value { reg, file, definition: None, users: SmallVec::new(), is_live_out: false });
        }
        numbers[reg]
    }

    fn count_registers(&mut self, block: Block, live: &LiveOut) {
        self.live_in = live.counts(block);
        for value in &mut self.values {
            let Some(file) = value.file else { continue };
            value.is_live_out = live.has(block, value.reg);
            self.live_in[file] -= i32::from(value.is_live_out);
            if !value.is_live_out && value.users.is_empty() {
                continue;
            }
            match value.definition.map(|node| &mut self.units[node as usize]) {
                Some(unit) => {
                    unit.defines[file] += 1;
                    unit.is_exported |= value.is_live_out;
                }
                None => self.live_in[file] += 1,
            }
        }
    }

    pub fn len(&self) -> usize {
        self.units.len()
    }

    /// The registers that are live after each instruction of an order.
    pub fn profile(&self, order: impl Iterator<Item = InstIndex>) -> impl Iterator<Item = Pressure> {
        let mut left: Vec<u32> =
            self.values.iter().map(|it| it.users.len() as u32 + u32::from(it.is_live_out)).collect();
        order.scan(self.live_in, move |live, node| {
            let unit = &self.units[node];
            for &index in &unit.uses {
                left[index as usize] -= 1;
                if let (0, Some(file)) = (left[index as usize], self.values[index as usize].file) {
                    live[file] -= 1;
                }
            }
            *live = [VECTOR, SCALAR].map(|file| live[file] + unit.defines[file]);
            Some(*live)
        })
    }

    pub fn peak(&self, order: impl Iterator<Item = InstIndex>) -> Pressure {
        self.profile(order).fold(self.live_in, |a, b| [VECTOR, SCALAR].map(|file| a[file].max(b[file])))
    }
}

fn follow_accesses(order: Order, node: u32, objects: &mut Vec<Accesses>, before: &mut SmallVec<[(u32, u32); 4]>) {
    let (Order::Reads(mut bits) | Order::Writes(mut bits)) = order else { return };
    objects.resize(objects.len().max((u64::BITS - bits.leading_zeros()) as usize), Accesses::default());
    while bits != 0 {
        let accesses = &mut objects[bits.trailing_zeros() as usize];
        bits &= bits - 1;
        before.extend(accesses.write.map(|from| (from, 0)).filter(|edge| before.last() != Some(edge)));
        if matches!(order, Order::Writes(_)) {
            before.extend(accesses.reads.drain(..).map(|from| (from, 0)));
            accesses.write = Some(node);
        } else {
            accesses.reads.push(node);
        }
    }
}
