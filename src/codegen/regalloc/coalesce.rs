//! Aggressive coalescing, with the value-based interference of Boissinot et al. (*Revisiting Out-of-SSA Translation*).
//!
//! It joins values into bundles that get their registers together: first as the constraints demand, then to remove
//! copies. A bundle is a row of columns, one for each of its neighbouring registers. Two values can share a column if
//! they are never live together, or are copies of the same value.

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_entity::{EntityRef, entity_impl};
use smallvec::{SmallVec, smallvec};

use super::{Assignment, Home, LiveRange, Liveness, Location, Purpose, RegisterMatrix, Value, ValueInfo, operands};

/// Removing copies makes no bundle wider than this, as a wide one is hard to place.
const WIDEST: i32 = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BundleId(u32);
entity_impl!(BundleId, "b");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pin {
    /// Its first column is register 0.
    Entry,
    Vcc,
}

/// Values that get their registers together.
pub struct Bundle {
    pub home: Home,
    pub width: u16,
    /// Its first register must leave the remainder `phase` on division by `alignment`.
    pub alignment: u16,
    pub phase: u16,
    pub pin: Option<Pin>,
    /// Each column's number with a range in which it is busy, in order.
    pub segments: SmallVec<[(u16, LiveRange); 2]>,
    /// That of its first column once it is coloured, and whether regalloc2 chose that.
    pub location: Option<Location>,
    pub is_by_regalloc2: bool,
}

impl Bundle {
    pub fn ranges(&self) -> impl Iterator<Item = LiveRange> {
        self.segments.iter().map(|&(_, range)| range)
    }

    /// From its first point to its last.
    pub fn hull(&self) -> LiveRange {
        self.ranges().reduce(LiveRange::cover).expect("a bundle takes room")
    }

    pub fn area(&self) -> u64 {
        self.ranges().map(|range| u64::from(range.to - range.from)).sum()
    }
}

/// Which copies to remove, from the fewest to the most. Each removal lengthens a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coalescing {
    /// Those of tied operands and of spill slots.
    Ties,
    /// Those too that widen no bundle.
    Narrow,
    Copies,
    /// Also puts results in their accumulators' registers, which allows short forms.
    Accumulators,
}

/// Two values that would do better in one register.
struct Affinity {
    values: (Value, Value),
    level: Coalescing,
    weight: u32,
    width: u8,
}

pub fn coalesce(assignment: &mut Assignment, level: Coalescing) {
    let code = &assignment.code;
    let liveness = &Liveness::new(code);
    assignment.matrix = RegisterMatrix::new(liveness.points());
    assignment.members.resize(code.values.len());
    let mut originals: Vec<Option<Value>> = vec![None; code.values.len()];
    for block in code.blocks.values() {
        block.phis.iter().for_each(|phi| originals[phi.result.index()] = Some(phi.result));
        for step in &block.steps {
            step.defs.iter().for_each(|def| originals[def.value.index()] = Some(def.value));
            step.copies().for_each(|(to, from)| originals[to.index()] = originals[from.index()].or(Some(to)));
        }
    }
    let mut webs = Coalescer { liveness, originals, members: vec![None; code.values.len()], webs: Vec::new() };
    let mut affinities = Vec::new();
    let mut in_vcc = None;
    for block in code.blocks.values() {
        for phi in &block.phis {
            phi.incoming.iter().for_each(|&(_, input)| webs.demand(phi.result, input, 0));
        }
        let affinity = |values, level, width| Affinity { values, level, weight: block.weight(), width };
        for step in &block.steps {
            match step.purpose {
                Purpose::Arrive => webs.pin_entry(step.defs.iter().map(|def| (def.value, def.operand.into()))),
                Purpose::Instruction => {
                    for tuple in operands(&step.defs).chain(operands(&step.uses)).filter(|tuple| tuple.len() > 1) {
                        tuple.iter().zip(0..).for_each(|(it, column)| webs.demand(tuple[0].value, it.value, column));
                        webs.align(tuple[0].value, code.alignment(tuple.len()));
                    }
                    let with_result = |operand: Option<u8>| Some((step.source(operand?)?, step.defs[0].value));
                    if let Some((source, result)) = with_result(step.tied) {
                        webs.demand(source, result, 0);
                    }
                    affinities.extend(
                        with_result(step.accumulator).map(|values| affinity(values, Coalescing::Accumulators, 1)),
                    );
                    if let Some(mask) = step.vcc.and_then(|operand| step.source(operand)) {
                        webs.demand(*in_vcc.get_or_insert(mask), mask, 0);
                        let (web, _) = webs.of(mask);
                        webs.webs[web].pin = Some(Pin::Vcc);
                    }
                }
                purpose => {
                    let width = if purpose == Purpose::Gather { step.defs.len() as u8 } else { u8::MAX };
                    for (to, from) in step.copies().filter(|&(a, b)| code.values[a].home == code.values[b].home) {
                        let is_free = width == 1 || code.values[to].home == Home::Slot;
                        affinities.push(affinity(
                            (from, to),
                            if is_free { Coalescing::Ties } else { Coalescing::Copies },
                            width,
                        ));
                    }
                }
            }
        }
    }
    affinities
        .sort_by_key(|it| (it.level == Coalescing::Accumulators, Reverse(it.weight), it.level, Reverse(it.width)));
    for affinity in affinities {
        match affinity.level {
            Coalescing::Accumulators if affinity.level <= level => webs.join(affinity.values, 0, Some(0)),
            _ if affinity.level <= level => webs.join(affinity.values, 0, Some(WIDEST)),
            Coalescing::Copies if level == Coalescing::Narrow => webs.join(affinity.values, 0, Some(0)),
            _ => false,
        };
    }
    webs.finish(assignment);
}

/// Spans in order, each with the value that its contents are a copy of, unless they are undefined.
type Column = SmallVec<[(LiveRange, Option<Value>); 2]>;

/// A bundle while it grows.
#[derive(Default)]
struct Growing {
    members: SmallVec<[Value; 4]>,
    /// The offset of the first column. Offsets stay as they are when columns are added in front.
    low: i32,
    columns: SmallVec<[Column; 1]>,
    /// The register at offset `anchor` must be a multiple of `alignment`.
    alignment: i32,
    anchor: i32,
    /// A pinned web's offsets count from the pin's register.
    pin: Option<Pin>,
}

impl Growing {
    fn offsets(&self) -> Range<i32> {
        self.low..self.low + self.columns.len() as i32
    }

    fn widen(&mut self, offsets: Range<i32>) {
        let in_front = (self.low - offsets.start) as usize;
        self.columns.insert_many(0, std::iter::repeat_n(Column::new(), in_front));
        self.columns.resize(offsets.len(), Column::new());
        self.low = offsets.start;
    }
}

fn overlapping(column: &Column, range: LiveRange) -> Range<usize> {
    let start = column.partition_point(|(other, _)| other.to <= range.from);
    start..start + column[start..].iter().take_while(|(other, _)| other.from < range.to).count()
}

/// Whether ranges that overlap can share a register. An undefined source can lie on anything but its own instruction's
/// early result.
fn agree(a: (LiveRange, Option<Value>), b: (LiveRange, Option<Value>)) -> bool {
    a.1 == b.1 || a.1.is_none() && b.0.from < a.0.from || b.1.is_none() && a.0.from < b.0.from
}

struct Coalescer<'a> {
    liveness: &'a Liveness,
    originals: Vec<Option<Value>>,
    /// Each value's web and offset. A value that nothing tried to join has none.
    members: Vec<Option<(u32, i32)>>,
    webs: Vec<Growing>,
}

impl Coalescer<'_> {
    fn of(&mut self, value: Value) -> (usize, i32) {
        let (web, offset) = *self.members[value.index()].get_or_insert_with(|| {
            let column =
                self.liveness.ranges(value).iter().map(|&range| (range, self.originals[value.index()])).collect();
            self.webs.push(Growing {
                members: smallvec![value],
                columns: smallvec![column],
                alignment: 1,
                ..Growing::default()
            });
            (self.webs.len() as u32 - 1, 0)
        });
        (web as usize, offset)
    }

    fn demand(&mut self, first: Value, second: Value, distance: i32) {
        let joined = self.join((first, second), distance, None);
        assert!(joined, "isolated constraints never conflict");
    }

    fn align(&mut self, value: Value, alignment: i32) {
        let (web, anchor) = self.of(value);
        let web = &mut self.webs[web];
        if alignment > web.alignment {
            (web.alignment, web.anchor) = (alignment, anchor);
        }
    }

    fn pin_entry(&mut self, arrivals: impl Iterator<Item = (Value, i32)>) {
        let entry = self.webs.len();
        self.webs.push(Growing { alignment: 4, pin: Some(Pin::Entry), ..Growing::default() });
        for (value, register) in arrivals {
            let (web, _) = self.of(value);
            self.absorb(entry, web, register);
        }
    }

    /// Tries to put the second value `distance` registers after the first. The result may be as wide as `widest`, or as
    /// the wider of the two.
    fn join(&mut self, (first, second): (Value, Value), distance: i32, widest: Option<i32>) -> bool {
        let (a, in_a) = self.of(first);
        let (b, in_b) = self.of(second);
        let shift = in_a + distance - in_b;
        if a == b {
            return shift == 0;
        }
        let standing = |web: usize| (self.webs[web].pin.is_some(), self.webs[web].members.len());
        let (kept, gone, shift) = if standing(a) >= standing(b) { (a, b, shift) } else { (b, a, -shift) };
        let fits = fits(&self.webs[kept], &self.webs[gone], shift, widest);
        if fits {
            self.absorb(kept, gone, shift);
        }
        fits
    }

    fn absorb(&mut self, kept: usize, gone: usize, shift: i32) {
        let gone = std::mem::take(&mut self.webs[gone]);
        for member in &gone.members {
            let place = &mut self.members[member.index()];
            *place = place.map(|(_, offset)| (kept as u32, offset + shift));
        }
        let web = &mut self.webs[kept];
        web.members.extend_from_slice(&gone.members);
        web.widen(both(web, &gone, shift));
        if gone.alignment > web.alignment {
            (web.alignment, web.anchor) = (gone.alignment, gone.anchor + shift);
        }
        let columns = web.columns[(gone.low + shift - web.low) as usize..].iter_mut();
        for (column, added) in columns.zip(gone.columns) {
            for (range, value) in added {
                let same = overlapping(column, range);
                if same.is_empty() {
                    column.insert(same.start, (range, value));
                } else {
                    column[same.start] =
                        column[same.clone()].iter().fold((range, value), |a, b| (a.0.cover(b.0), a.1.or(b.1)));
                    column.drain(same.start + 1..same.end);
                }
            }
        }
    }

    fn finish(self, Assignment { code, bundles, members, .. }: &mut Assignment) {
        for (value, &ValueInfo { home, .. }) in &code.values {
            let segments = SmallVec::new();
            let mut bundle = Bundle {
                home,
                width: 1,
                alignment: 1,
                phase: 0,
                pin: None,
                segments,
                location: None,
                is_by_regalloc2: false,
            };
            match self.members[value.index()].map(|(web, _)| &self.webs[web as usize]) {
                _ if members[value].is_some() => continue,
                None if self.liveness.ranges(value).is_empty() => continue,
                None => {
                    bundle.segments.extend(self.liveness.ranges(value).iter().map(|&range| (0, range)));
                    members[value] = Some((bundles.next_key(), 0));
                }
                Some(web) => {
                    bundle.width = web.columns.len() as u16;
                    bundle.alignment = web.alignment as u16;
                    bundle.phase = (web.low - web.anchor).rem_euclid(web.alignment) as u16;
                    bundle.pin = web.pin;
                    for (all, column) in web.columns.iter().zip(0..) {
                        let runs = all.chunk_by(|a, b| a.0.to == b.0.from);
                        bundle.segments.extend(runs.map(|run| (column, run[0].0.cover(run[run.len() - 1].0))));
                    }
                    for &member in &web.members {
                        members[member] =
                            self.members[member.index()].map(|(_, at)| (bundles.next_key(), (at - web.low) as u16));
                    }
                }
            }
            bundles.push(bundle);
        }
    }
}

/// The offsets of `kept` once it has taken in `gone`, whose offsets grow by `shift`.
fn both(kept: &Growing, gone: &Growing, shift: i32) -> Range<i32> {
    kept.low.min(gone.low + shift)..kept.offsets().end.max(gone.offsets().end + shift)
}

fn fits(kept: &Growing, gone: &Growing, shift: i32, widest: Option<i32>) -> bool {
    let offsets = both(kept, gone, shift);
    let wider = kept.columns.len().max(gone.columns.len()) as i32;
    let has_room = match kept.pin {
        Some(Pin::Vcc) => offsets == kept.offsets(),
        Some(Pin::Entry) if offsets.start < 0 => false,
        _ => widest.is_none_or(|widest| offsets.len() as i32 <= widest.max(wider)),
    };
    let is_aligned = (gone.anchor + shift - kept.anchor) % kept.alignment.min(gone.alignment) == 0;
    let is_free = |(added, offset): (&Column, i32)| {
        let Some(column) = kept.columns.get((offset + shift - kept.low) as usize) else { return true };
        added
            .iter()
            .all(|&(range, value)| column[overlapping(column, range)].iter().all(|&held| agree(held, (range, value))))
    };
    gone.pin.is_none() && has_room && is_aligned && gone.columns.iter().zip(gone.low..).all(is_free)
}
