//! Spilling by Belady's rule on SSA form, after Braun and Hack: the value whose next use is furthest away is evicted.
//!
//! A value is stored once, right after its definition. A reload defines a new name for it, which serves until that too
//! is given up, or until a join that another name also reaches. So no phis are added. Constants are rematerialised.

use std::cmp::Reverse;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::{Assignment, Code, Context, Home, Liveness, Point, Purpose, Step, Value};
use crate::base::graph::Block;

/// The registers that stay free for reloads in a loop whose invariants do not all fit.
const HEADROOM: u32 = 4;

pub fn spill(assignment: &mut Assignment, _: &mut Context) {
    let Some(limit) = assignment.plan.limit else { return };
    let original = &assignment.code;
    let liveness = &Liveness::new(original);
    let mut spiller = Spiller {
        original,
        liveness,
        limit,
        pressure: liveness.pressure(original),
        code: original.clone(),
        held: Vec::new(),
        names: SecondaryMap::with_capacity(original.values.len()),
        next_use: SecondaryMap::with_capacity(original.values.len()),
        locked_until: SecondaryMap::new(),
        backups: SecondaryMap::new(),
        at_exit: SecondaryMap::new(),
        invariants: SecondaryMap::new(),
    };
    spiller.find_invariants();
    original.blocks.keys().for_each(|block| spiller.choose_memory_phis(block));
    for block in original.blocks.keys().filter(|&block| original.graph.reaches(block)) {
        spiller.enter(block);
        spiller.run(block);
        spiller.leave(block);
    }
    assignment.code = spiller.finish();
}

struct Spiller<'a, 'b> {
    original: &'b Code<'a>,
    liveness: &'b Liveness,
    limit: u32,
    pressure: Vec<u32>,
    code: Code<'a>,
    /// The original values that are in registers, with the name of each and the point of its next use.
    held: Vec<Value>,
    names: SecondaryMap<Value, Option<Value>>,
    next_use: SecondaryMap<Value, Point>,
    /// A value that enters a loop in a register stays there until the loop's end, for the next round needs it.
    locked_until: SecondaryMap<Value, Point>,
    /// The slot or the constant that a value is reloaded from.
    backups: SecondaryMap<Value, Option<Value>>,
    /// The held values and their names at the end of each block, in order, while a later block than the next needs them.
    at_exit: SecondaryMap<Block, Vec<(Value, Value)>>,
    /// The values that are live into each loop header.
    invariants: SecondaryMap<Block, Vec<Value>>,
}

impl<'a> Spiller<'a, '_> {
    /// The last block of the loop that starts at `header`.
    fn latch(&self, header: Block) -> Option<Block> {
        self.original.graph.predecessors[header].iter().copied().max().filter(|&latch| latch >= header)
    }

    fn find_invariants(&mut self) {
        let headers = self.original.blocks.keys().filter(|&block| self.latch(block).is_some());
        let headers: Vec<(Point, Block)> = headers.map(|block| (self.liveness.block(block).start, block)).collect();
        for value in self.original.values.keys() {
            for range in self.liveness.ranges(value) {
                let later = &headers[headers.partition_point(|&(start, _)| start < range.from)..];
                for &(_, header) in later.iter().take_while(|&&(start, _)| start < range.to) {
                    self.invariants[header].push(value);
                }
            }
        }
    }

    /// The most registers that the values defined in a loop take at once.
    fn own_pressure(&self, header: Block, latch: Block) -> u32 {
        let points = self.liveness.block(header).start as usize..self.liveness.block(latch).end as usize;
        self.pressure[points].iter().max().unwrap_or(&0).saturating_sub(self.invariants[header].len() as u32)
    }

    fn next_use_from(&self, value: Value, point: Point) -> Point {
        self.liveness.reads_from(value, point).first().map_or(Point::MAX, |&(at, _)| at)
    }

    /// A phi that would be stored as soon as it is defined is better kept in a slot.
    fn choose_memory_phis(&mut self, block: Block) {
        let phis = &self.original.blocks[block].phis;
        let wanted = self.latch(block).map_or(phis.len() as u32, |latch| self.own_pressure(block, latch));
        let excess = if wanted > self.limit { wanted - self.limit + 1 } else { 0 };
        let start = self.liveness.block(block).start;
        let mut order: Vec<usize> = (0..phis.len()).collect();
        order.sort_by_cached_key(|&index| {
            let result = phis[index].result;
            (self.liveness.reads_from(result, start).len(), Reverse(self.next_use_from(result, start)))
        });
        for index in order.into_iter().take(excess as usize) {
            self.code.blocks[block].phis[index].result = self.backup(phis[index].result);
        }
    }

    fn backup(&mut self, value: Value) -> Value {
        let info = self.original.values[value];
        let home = if info.constant.is_some() { Home::Nowhere } else { Home::Slot };
        *self.backups[value].get_or_insert_with(|| self.code.twin(value, home))
    }

    fn hold(&mut self, value: Value, name: Value, point: Point) {
        self.held.push(value);
        self.names[value] = Some(name);
        self.next_use[value] = self.next_use_from(value, point);
    }

    /// `keep` gets each held value in turn, with its name.
    fn keep_only(&mut self, mut keep: impl FnMut(Value, Value) -> bool) {
        self.held.retain(|&value| {
            let name = &mut self.names[value];
            *name = name.filter(|&name| keep(value, name));
            name.is_some()
        });
    }

    fn release(&mut self, value: Value) {
        if self.names[value].take().is_some() {
            let index = self.held.iter().rposition(|&held| held == value).expect("a value with a name is held");
            self.held.swap_remove(index);
        }
    }

    /// Gives up values until `more` fit, as far as those that are locked or `needed` allow.
    fn make_room(&mut self, more: usize, point: Point, needed: &[Value]) {
        while self.held.len() + more > self.limit as usize {
            let distance = |&value: &Value| {
                let distance = u64::from(self.next_use[value].saturating_sub(point));
                match (self.original.values[value].constant, self.backups[value]) {
                    (Some(_), _) => 8 * distance,
                    (None, Some(_)) => 3 * distance,
                    (None, None) => 2 * distance,
                }
            };
            let free = |value: &Value| self.locked_until[*value] <= point && !needed.contains(value);
            let Some(victim) = self.held.iter().copied().filter(free).max_by_key(distance) else { return };
            self.release(victim);
        }
    }

    /// Reloads those of the values that are not held, in one step.
    fn reload(&mut self, values: &[Value], block: Block, at: u32, point: Point) {
        let mut copies = Vec::new();
        for &value in values {
            if self.names[value].is_none() {
                let name = self.code.twin(value, Home::Register);
                copies.push((name, self.backup(value)));
                self.hold(value, name, point);
            }
        }
        if !copies.is_empty() {
            self.code.blocks[block].steps.push(Step::copy(Purpose::Reload, at, copies));
        }
    }

    fn enter(&mut self, block: Block) {
        let original = self.original;
        let liveness = self.liveness;
        let start = liveness.block(block).start;
        let earlier: Vec<Block> = original.graph.predecessors[block].iter().copied().filter(|&it| it < block).collect();
        // What the block before this one held is still held.
        let is_just_before = |other: &Block| other.index() + 1 == block.index();
        let source = earlier.iter().copied().find(is_just_before).or(earlier.first().copied());
        if !source.as_ref().is_some_and(is_just_before) {
            self.keep_only(|_, _| false);
            for (value, name) in source.map_or(Vec::new(), |source| self.at_exit[source].clone()) {
                self.hold(value, name, start);
            }
        }
        for &other in &earlier {
            let theirs = std::mem::take(&mut self.at_exit[other]);
            if Some(other) != source {
                let mut theirs = theirs.iter().peekable();
                self.keep_only(|value, name| {
                    while theirs.next_if(|their| their.0 < value).is_some() {}
                    theirs.peek() == Some(&&(value, name))
                });
            }
            if original.graph.successors[other].iter().any(|&later| later > block) {
                self.at_exit[other] = theirs;
            }
        }
        self.keep_only(|value, _| liveness.covers(value, start));
        for index in 0..self.held.len() {
            let value = self.held[index];
            if self.next_use[value] < start {
                self.next_use[value] = self.next_use_from(value, start);
            }
        }
        if let Some(latch) = self.latch(block) {
            self.enter_loop(block, latch, &earlier);
        }
        let phis = original.blocks[block].phis.iter().map(|phi| phi.result);
        let phis: Vec<Value> = phis.filter(|&phi| self.backups[phi].is_none()).collect();
        self.make_room(phis.len(), start, &[]);
        for phi in phis.into_iter().filter(|&phi| liveness.covers(phi, start + 2)) {
            self.hold(phi, phi, start);
        }
    }

    /// Chooses the invariants that stay in registers all through a loop, and reloads them in front of it.
    fn enter_loop(&mut self, header: Block, latch: Block, earlier: &[Block]) {
        let start = self.liveness.block(header).start;
        let end = self.liveness.block(latch).end;
        let mut ranked: Vec<(bool, u64, Reverse<Point>, Value)> = Vec::new();
        for &value in &self.invariants[header] {
            let reads = self.liveness.reads_from(value, start).iter().take_while(|&&(point, _)| point < end);
            let gain: u64 = reads.map(|&(_, block)| u64::from(self.original.blocks[block].weight())).sum();
            let is_held = self.names[value].is_some();
            if is_held || gain > 0 && earlier.len() == 1 {
                let gain = if self.original.values[value].constant.is_some() { gain } else { 2 * gain };
                let is_locked = is_held && self.locked_until[value] > start;
                ranked.push((is_locked, gain, Reverse(self.next_use_from(value, start)), value));
            }
        }
        ranked.sort_unstable_by(|a, b| b.cmp(a));
        let mut room = self.limit.saturating_sub(self.own_pressure(header, latch)) as usize;
        if ranked.get(room).is_some_and(|&(_, gain, ..)| gain > 0) {
            room = room.saturating_sub(HEADROOM as usize);
            // A widest instruction must fit beside the locked values, even if none of its operands is among them.
            let steps =
                (header.index()..=latch.index()).flat_map(|index| &self.original.blocks[Block::new(index)].steps);
            let widest = steps.map(|step| step.uses.len() + step.defs.len()).max().unwrap_or(0);
            room = room.min((self.limit as usize).saturating_sub(widest));
        }
        let kept = room.max(ranked.iter().take_while(|(is_locked, ..)| *is_locked).count()).min(ranked.len());
        ranked[kept..].iter().for_each(|&(.., value)| self.release(value));
        let kept: Vec<Value> = ranked[..kept].iter().map(|&(.., value)| value).collect();
        self.reload(&kept, earlier[0], self.original.blocks[earlier[0]].end, start);
        kept.into_iter().for_each(|value| self.locked_until[value] = self.locked_until[value].max(end));
    }

    fn run(&mut self, block: Block) {
        let steps = &self.original.blocks[block].steps;
        let liveness = self.liveness;
        let mut places = liveness.steps(block).enumerate();
        let mut needed = Vec::new();
        // Steps under a changed exec have their sources reloaded before the change.
        for together in steps.chunk_by(|a, b| a.settled == b.settled && a.purpose == b.purpose) {
            needed.clear();
            let is_made_here = |value| together.iter().flat_map(|step| &step.defs).any(|def| def.value == value);
            for mention in together.iter().flat_map(|step| &step.uses) {
                let is_defined = self.original.values[mention.value].home == Home::Register;
                if is_defined && !needed.contains(&mention.value) && !is_made_here(mention.value) {
                    needed.push(mention.value);
                }
            }
            for (step, (index, point)) in together.iter().zip(&mut places) {
                let missing = needed.iter().filter(|&&value| self.names[value].is_none()).count();
                self.make_room(missing, point, &needed);
                self.reload(&needed, block, step.settled, point);
                for mention in &mut self.code.blocks[block].steps[index].uses {
                    mention.value = self.names[mention.value].unwrap_or(mention.value);
                }
                if step.early_clobber {
                    self.make_room(step.defs.len(), point, &needed);
                }
                let after = point + 1 + u32::from(step.reads_late());
                for mention in &step.uses {
                    self.next_use[mention.value] = self.next_use_from(mention.value, after);
                    if !liveness.covers(mention.value, after) {
                        self.release(mention.value);
                    }
                }
                needed.extend(step.defs.iter().map(|def| def.value));
                step.defs.iter().for_each(|def| self.hold(def.value, def.value, point));
                let later = &together[together.partition_point(|other| other.at <= step.at)..];
                needed.retain(|&value| {
                    step.defs.iter().any(|def| def.value == value)
                        || later.iter().flat_map(|step| &step.uses).any(|mention| mention.value == value)
                });
                self.make_room(0, point, &needed);
                for def in step.defs.iter().filter(|def| !liveness.covers(def.value, point + 2)) {
                    self.release(def.value);
                    needed.retain(|&value| value != def.value);
                }
            }
        }
    }

    fn leave(&mut self, block: Block) {
        let original = self.original;
        let mut inputs = Vec::new();
        let mut more = 0;
        for &successor in &original.graph.successors[block] {
            for (index, phi) in original.blocks[successor].phis.iter().enumerate() {
                let Some(edge) = phi.incoming.iter().position(|&(from, _)| from == block) else { continue };
                let input = phi.incoming[edge].1;
                let name = self.names[input].unwrap_or_else(|| self.backup(input));
                let phi = &mut self.code.blocks[successor].phis[index];
                phi.incoming[edge].1 = name;
                if self.names[input].is_some() && !inputs.contains(&input) {
                    inputs.push(input);
                } else if self.code.values[phi.result].home == Home::Register {
                    more += 1;
                }
            }
        }
        self.make_room(more, self.liveness.block(block).end - 2, &inputs);
        // They are nearly in order, which this sort makes use of.
        self.held.sort();
        if original.graph.successors[block].iter().any(|later| later.index() > block.index() + 1) {
            self.at_exit[block] = self.held.iter().filter_map(|&value| Some((value, self.names[value]?))).collect();
        }
    }

    fn finish(mut self) -> Code<'a> {
        for (block, data) in &self.original.blocks {
            let slot = |value| self.backups[value].filter(|&backup| self.code.values[backup].home == Home::Slot);
            let store = |at, values: &mut dyn Iterator<Item = Value>| {
                let step = Step::copy(Purpose::Store, at, values.filter_map(|value| Some((slot(value)?, value))));
                (!step.defs.is_empty()).then_some(step)
            };
            let phis =
                data.phis.iter().zip(&self.code.blocks[block].phis).filter(|(old, new)| old.result == new.result);
            let mut stores = Vec::from_iter(store(data.start, &mut phis.map(|(phi, _)| phi.result)));
            for step in &data.steps {
                stores.extend(store(step.after().max(data.start), &mut step.defs.iter().map(|def| def.value)));
            }
            self.code.blocks[block].steps.append(&mut stores);
            self.code.blocks[block].sort();
        }
        let mut read = SecondaryMap::with_capacity(self.code.values.len());
        self.code.steps().flat_map(|step| &step.uses).for_each(|mention| read[mention.value] = true);
        let phis = self.code.blocks.values().flat_map(|block| &block.phis);
        phis.flat_map(|phi| &phi.incoming).for_each(|&(_, input)| read[input] = true);
        self.code.drop_unread_constants(&read);
        self.code
    }
}
