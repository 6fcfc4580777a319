//! Liveness analysis: the live ranges of each value, over program points in the order of the code.
//!
//! Each step has two points: it reads at the first and writes at the second. Each block has one more step at its start,
//! which writes its phis, and one at its end, which reads for its successors' phis.

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::{Code, Home, Value};
use crate::base::graph::{Block, LiveWalk};

pub type Point = u32;

/// The points from `from` up to but not including `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LiveRange {
    pub from: Point,
    pub to: Point,
}

impl LiveRange {
    /// The shortest that holds both.
    pub fn cover(self, other: LiveRange) -> LiveRange {
        LiveRange { from: self.from.min(other.from), to: self.to.max(other.to) }
    }
}

pub struct Liveness {
    /// The first point of each block, and then the count of points.
    starts: Vec<Point>,
    ranges: Vec<LiveRange>,
    first_range: Vec<u32>,
    reads: Vec<(Point, Block)>,
    first_read: Vec<u32>,
}

impl Liveness {
    pub fn new(code: &Code) -> Self {
        let mut starts = vec![0];
        for block in code.blocks.values() {
            starts.push(starts[starts.len() - 1] + 2 * (block.steps.len() as Point + 2));
        }
        let mut this =
            Self { starts, ranges: Vec::new(), first_range: vec![0], reads: Vec::new(), first_read: Vec::new() };
        this.list_reads(code);

        let mut writes: Vec<Option<(Block, LiveRange)>> = vec![None; code.values.len()];
        for (block, data) in &code.blocks {
            let start = this.block(block).start;
            for phi in &data.phis {
                writes[phi.result.index()] = Some((block, LiveRange { from: start + 1, to: start + 2 }));
            }
            for (step, point) in data.steps.iter().zip(this.steps(block)) {
                for def in &step.defs {
                    let from = point
                        + u32::from(!step.early_clobber || step.reads_late() || def.operand != step.defs[0].operand);
                    writes[def.value.index()] = Some((block, LiveRange { from, to: point + 2 }));
                }
            }
        }
        let mut walk =
            Walk { blocks: LiveWalk::new(code.graph, code.blocks.len()), live_in: Vec::new(), ranges: Vec::new() };
        for (value, write) in code.values.keys().zip(writes) {
            if let Some((home, written)) = write {
                walk.trace(value, home, written, &this);
                this.ranges.append(&mut walk.ranges);
            } else if code.values[value].home == Home::Register {
                // An undefined operand needs a register only while it is read.
                let reads = this.reads_from(value, 0).chunk_by(|a, b| a == b);
                walk.ranges.extend(reads.map(|same| LiveRange { from: same[0].0, to: same[0].0 + 1 }));
                this.ranges.append(&mut walk.ranges);
            }
            this.first_range.push(this.ranges.len() as u32);
        }
        this
    }

    /// Sorts the reads by value, and those of a value by point.
    fn list_reads(&mut self, code: &Code) {
        let mut phi_inputs: SecondaryMap<Block, Vec<Value>> = SecondaryMap::new();
        for &(from, value) in code.blocks.values().flat_map(|block| &block.phis).flat_map(|phi| &phi.incoming) {
            phi_inputs[from].push(value);
        }
        let mut all = Vec::new();
        for (block, data) in &code.blocks {
            for (step, point) in data.steps.iter().zip(self.steps(block)) {
                let start = all.len();
                let is_late = |operand: u8| step.reads_late() && step.tied != Some(operand);
                all.extend(step.uses.iter().map(|it| (it.value, point + u32::from(is_late(it.operand)), block)));
                if step.reads_late() {
                    all[start..].sort_by_key(|&(_, point, _)| point);
                }
            }
            all.extend(phi_inputs[block].iter().map(|&value| (value, self.block(block).end - 2, block)));
        }
        let mut ends = vec![0; code.values.len() + 1];
        all.iter().for_each(|(value, ..)| ends[value.index()] += 1);
        for index in 1..ends.len() {
            ends[index] += ends[index - 1];
        }
        self.reads = vec![(0, Block::ENTRY); all.len()];
        for &(value, point, block) in all.iter().rev() {
            ends[value.index()] -= 1;
            self.reads[ends[value.index()] as usize] = (point, block);
        }
        self.first_read = ends;
    }

    pub fn points(&self) -> Point {
        self.starts[self.starts.len() - 1]
    }

    pub fn block(&self, block: Block) -> Range<Point> {
        self.starts[block.index()]..self.starts[block.index() + 1]
    }

    /// The point at which each of a block's steps reads.
    pub fn steps(&self, block: Block) -> impl Iterator<Item = Point> + use<> {
        (self.block(block).start + 2..).step_by(2)
    }

    /// In order, with gaps between them.
    pub fn ranges(&self, value: Value) -> &[LiveRange] {
        &self.ranges[self.first_range[value.index()] as usize..self.first_range[value.index() + 1] as usize]
    }

    /// The reads of a value from a point on.
    pub fn reads_from(&self, value: Value, point: Point) -> &[(Point, Block)] {
        let reads = &self.reads[self.first_read[value.index()] as usize..self.first_read[value.index() + 1] as usize];
        &reads[reads.partition_point(|&(at, _)| at < point)..]
    }

    pub fn covers(&self, value: Value, point: Point) -> bool {
        let ranges = self.ranges(value);
        ranges.get(ranges.partition_point(|range| range.to <= point)).is_some_and(|range| range.from <= point)
    }

    /// How many registers are live at each point.
    pub fn pressure(&self, code: &Code) -> Vec<u32> {
        let in_registers = code.values.iter().filter(|(_, info)| info.home == Home::Register);
        depths(self.points(), in_registers.flat_map(|(value, _)| self.ranges(value)).copied())
    }
}

/// How many of the ranges cover each point.
pub fn depths(points: Point, ranges: impl Iterator<Item = LiveRange>) -> Vec<u32> {
    let mut depths = vec![0u32; points as usize + 1];
    for range in ranges {
        depths[range.from as usize] = depths[range.from as usize].wrapping_add(1);
        depths[range.to as usize] = depths[range.to as usize].wrapping_sub(1);
    }
    for index in 1..depths.len() {
        depths[index] = depths[index].wrapping_add(depths[index - 1]);
    }
    depths
}

/// Follows a value from its reads back to its definition.
struct Walk<'g> {
    blocks: LiveWalk<'g>,
    live_in: Vec<Block>,
    ranges: Vec<LiveRange>,
}

impl Walk<'_> {
    fn trace(&mut self, value: Value, home: Block, mut written: LiveRange, liveness: &Liveness) {
        for reads in liveness.reads_from(value, 0).chunk_by(|a, b| a.1 == b.1) {
            let (last, block) = reads[reads.len() - 1];
            if block == home {
                written.to = written.to.max(last + 1);
            } else {
                self.ranges.push(LiveRange { from: liveness.block(block).start, to: last + 1 });
                self.live_in.push(block);
            }
        }
        self.blocks.trace(home, &mut self.live_in, |blocks| {
            let [from, to] = [blocks.start, blocks.end].map(|block| liveness.starts[block.index()]);
            if blocks.start == home {
                written.to = written.to.max(to)
            } else {
                self.ranges.push(LiveRange { from, to })
            }
        });
        self.ranges.push(written);
        // They come in long runs, which this sort makes use of.
        self.ranges.sort();
        self.ranges.dedup_by(|next, kept| {
            let touches = next.from <= kept.to;
            if touches {
                kept.to = kept.to.max(next.to);
            }
            touches
        });
    }
}
