//! Joins values into groups that get their registers together: first as the constraints demand, then to remove copies.
//!
//! A group is a row of columns, one for each of its neighbouring registers. Two values can share a column if they are
//! never live together, or are copies of the same value.

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use smallvec::{SmallVec, smallvec};

use super::code::{Code, Home, Purpose, Value, operands};
use super::liveness::{Liveness, Span};

/// Removing copies makes no group wider than this, as a wide one is hard to place.
const WIDEST: i32 = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupId(u32);
entity_impl!(GroupId, "group");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pin {
    /// Its first column is register 0.
    Entry,
    Vcc,
}

pub struct Group {
    pub home: Home,
    pub width: u16,
    /// Its first register must leave the remainder `phase` on division by `alignment`.
    pub alignment: u16,
    pub phase: u16,
    pub pin: Option<Pin>,
    pieces: Range<u32>,
}

/// Where one of a group's columns is busy.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub column: u16,
    pub span: Span,
}

pub struct Groups {
    pub groups: PrimaryMap<GroupId, Group>,
    /// The group and column of each value that takes room.
    pub members: SecondaryMap<Value, Option<(GroupId, u16)>>,
    pieces: Vec<Piece>,
}

impl Groups {
    /// By column, and in order within a column.
    pub fn pieces(&self, group: GroupId) -> &[Piece] {
        let range = &self.groups[group].pieces;
        &self.pieces[range.start as usize..range.end as usize]
    }

    fn add(&mut self, mut group: Group, pieces: impl Iterator<Item = Piece>) -> GroupId {
        let start = self.pieces.len();
        for piece in pieces {
            match self.pieces[start..].last_mut() {
                Some(last) if last.column == piece.column && last.span.to == piece.span.from => {
                    last.span.to = piece.span.to;
                }
                _ => self.pieces.push(piece),
            }
        }
        group.pieces = start as u32..self.pieces.len() as u32;
        self.groups.push(group)
    }
}

/// Which copies to remove, from the fewest to the most. Each removal lengthens a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Zeal {
    /// Those of tied operands and of spill slots.
    Ties,
    /// Those too that widen no group.
    Narrow,
    Copies,
    /// Also puts results in their accumulators' registers, which allows short forms.
    Accumulators,
}

struct Wish {
    values: (Value, Value),
    zeal: Zeal,
    weight: u32,
    width: u8,
}

pub fn coalesce(code: &Code, liveness: &Liveness, zeal: Zeal) -> Groups {
    let mut originals: Vec<Option<Value>> = vec![None; code.values.len()];
    for block in code.blocks.values() {
        block.phis.iter().for_each(|phi| originals[phi.result.index()] = Some(phi.result));
        for step in &block.steps {
            step.defs.iter().for_each(|def| originals[def.value.index()] = Some(def.value));
            step.copies().for_each(|(to, from)| originals[to.index()] = originals[from.index()].or(Some(to)));
        }
    }
    let mut webs = Webs { liveness, originals, members: vec![None; code.values.len()], webs: Vec::new() };
    let mut wishes = Vec::new();
    let mut in_vcc = None;
    for block in code.blocks.values() {
        for phi in &block.phis {
            phi.incoming.iter().for_each(|&(_, input)| webs.demand(phi.result, input, 0));
        }
        let wish = |values, zeal, width| Wish { values, zeal, weight: block.weight(), width };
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
                    wishes.extend(with_result(step.accumulator).map(|values| wish(values, Zeal::Accumulators, 1)));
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
                        wishes.push(wish((from, to), if is_free { Zeal::Ties } else { Zeal::Copies }, width));
                    }
                }
            }
        }
    }
    wishes.sort_by_key(|it| (it.zeal == Zeal::Accumulators, Reverse(it.weight), it.zeal, Reverse(it.width)));
    for wish in wishes {
        match wish.zeal {
            Zeal::Accumulators if wish.zeal <= zeal => webs.join(wish.values, 0, Some(0)),
            _ if wish.zeal <= zeal => webs.join(wish.values, 0, Some(WIDEST)),
            Zeal::Copies if zeal == Zeal::Narrow => webs.join(wish.values, 0, Some(0)),
            _ => false,
        };
    }
    webs.into_groups(code)
}

/// Spans in order, each with the value that its contents are a copy of, unless they are undefined.
type Column = SmallVec<[(Span, Option<Value>); 2]>;

/// A group while it grows.
#[derive(Default)]
struct Web {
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

impl Web {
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

fn overlapping(column: &Column, span: Span) -> Range<usize> {
    let start = column.partition_point(|(other, _)| other.to <= span.from);
    start..start + column[start..].iter().take_while(|(other, _)| other.from < span.to).count()
}

/// Whether spans that overlap can share a register. An undefined source can lie on anything but its own instruction's
/// early result.
fn agree(a: (Span, Option<Value>), b: (Span, Option<Value>)) -> bool {
    a.1 == b.1 || a.1.is_none() && b.0.from < a.0.from || b.1.is_none() && a.0.from < b.0.from
}

struct Webs<'a> {
    liveness: &'a Liveness,
    originals: Vec<Option<Value>>,
    /// Each value's web and offset. A value that nothing tried to join has none.
    members: Vec<Option<(u32, i32)>>,
    webs: Vec<Web>,
}

impl Webs<'_> {
    fn of(&mut self, value: Value) -> (usize, i32) {
        let (web, offset) = *self.members[value.index()].get_or_insert_with(|| {
            let column = self.liveness.spans(value).iter().map(|&span| (span, self.originals[value.index()])).collect();
            self.webs.push(Web {
                members: smallvec![value],
                columns: smallvec![column],
                alignment: 1,
                ..Web::default()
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
        self.webs.push(Web { alignment: 4, pin: Some(Pin::Entry), ..Web::default() });
        for (value, register) in arrivals {
            let (web, _) = self.of(value);
            self.absorb(entry, web, register);
        }
    }

    /// Tries to put the second value `distance` registers after the first. The result may be as wide as `widest`, or as
    /// the wider of the two.
    fn join(&mut self, (first, second): (Value, Value), distance: i32, widest: Option<i32>) -> bool {
        let ((a, in_a), (b, in_b)) = (self.of(first), self.of(second));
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
            for (span, value) in added {
                let same = overlapping(column, span);
                let cover = |a: Span, (b, _): &(Span, _)| Span { from: a.from.min(b.from), to: a.to.max(b.to) };
                let span = column[same.clone()].iter().fold(span, cover);
                if same.is_empty() {
                    column.insert(same.start, (span, value));
                } else {
                    let value = column[same.clone()].iter().fold(value, |value, &(_, held)| value.or(held));
                    column[same.start] = (span, value);
                    column.drain(same.start + 1..same.end);
                }
            }
        }
    }

    fn into_groups(self, code: &Code) -> Groups {
        let members = SecondaryMap::with_capacity(code.values.len());
        let mut groups = Groups { groups: PrimaryMap::new(), members, pieces: Vec::new() };
        let single = |home| Group { home, width: 1, alignment: 1, phase: 0, pin: None, pieces: 0..0 };
        for (value, facts) in &code.values {
            let spans = self.liveness.spans(value);
            match self.members[value.index()].map(|(web, _)| &self.webs[web as usize]) {
                None if spans.is_empty() => {}
                None => {
                    let group = groups.add(single(facts.home), spans.iter().map(|&span| Piece { column: 0, span }));
                    groups.members[value] = Some((group, 0));
                }
                Some(_) if groups.members[value].is_some() => {}
                Some(web) => {
                    let group = Group {
                        width: web.columns.len() as u16,
                        alignment: web.alignment as u16,
                        phase: (web.low - web.anchor).rem_euclid(web.alignment) as u16,
                        pin: web.pin,
                        ..single(facts.home)
                    };
                    let columns = web.columns.iter().zip(0..);
                    let pieces =
                        columns.flat_map(|(all, column)| all.iter().map(move |&(span, _)| Piece { column, span }));
                    let group = groups.add(group, pieces);
                    for &member in &web.members {
                        let column = |(_, offset)| (group, (offset - web.low) as u16);
                        groups.members[member] = self.members[member.index()].map(column);
                    }
                }
            }
        }
        groups
    }
}

/// The offsets of `kept` once it has taken in `gone`, whose offsets grow by `shift`.
fn both(kept: &Web, gone: &Web, shift: i32) -> Range<i32> {
    kept.low.min(gone.low + shift)..kept.offsets().end.max(gone.offsets().end + shift)
}

fn fits(kept: &Web, gone: &Web, shift: i32, widest: Option<i32>) -> bool {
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
            .all(|&(span, value)| column[overlapping(column, span)].iter().all(|&held| agree(held, (span, value))))
    };
    gone.pin.is_none() && has_room && is_aligned && gone.columns.iter().zip(gone.low..).all(is_free)
}
