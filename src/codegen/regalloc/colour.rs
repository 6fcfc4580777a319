//! Gives each group its registers: those that are pinned, VCC, the tuples, and then all the rest through regalloc2.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;

use super::coalesce::{GroupId, Groups, Pin};
use super::code::Home;
use super::liveness::{Point, depths};
use super::table::Table;
use super::window::{self, WINDOW};
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Location {
    Register(u16),
    /// The low or the high dword of VCC.
    Vcc(u16),
    Slot(u32),
    Constant(u32),
}

impl Location {
    pub fn plus(self, dwords: u16) -> Location {
        match self {
            Location::Register(first) => Location::Register(first + dwords),
            Location::Vcc(first) => Location::Vcc(first + dwords),
            Location::Slot(first) => Location::Slot(first + u32::from(dwords)),
            Location::Constant(_) => self,
        }
    }
}

pub struct Colouring {
    /// The location of each group's first column.
    pub locations: SecondaryMap<GroupId, Option<Location>>,
    pub by_regalloc2: SecondaryMap<GroupId, bool>,
    pub table: Table,
    /// How many registers and slots it takes.
    pub registers: u16,
    pub slots: u32,
}

/// `vcc_gains` says what each group saves by lying in VCC.
pub fn colour(
    groups: &Groups,
    points: Point,
    vcc_gains: &SecondaryMap<GroupId, u32>,
    context: &mut regalloc2::Ctx,
) -> Result<Colouring> {
    let locations = SecondaryMap::with_capacity(groups.groups.len());
    let mut this =
        Colouring { locations, by_regalloc2: SecondaryMap::new(), table: Table::new(points), registers: 0, slots: 0 };
    this.choose_slots(groups);
    this.choose_vcc(groups, points, vcc_gains);

    let waiting: Vec<GroupId> = groups.groups.keys().filter(|&group| this.locations[group].is_none()).collect();
    let spans = waiting.iter().flat_map(|&group| groups.pieces(group)).map(|piece| piece.span);
    let pressure = depths(points, spans).into_iter().max().unwrap_or(0) as u16;
    let (mut tuples, mut singles): (Vec<GroupId>, Vec<GroupId>) =
        waiting.into_iter().partition(|&group| groups.groups[group].width > 1 || groups.groups[group].pin.is_some());

    tuples.sort_by_cached_key(|&id| {
        let group = &groups.groups[id];
        (group.pin.is_none(), Reverse(group.width), Reverse(area(groups, id)))
    });
    for id in tuples {
        let group = &groups.groups[id];
        let mut candidates = (group.phase..).step_by(group.alignment.into());
        let first = candidates.find(|&first| this.table.is_free(first, groups.pieces(id)));
        this.put(groups, id, first.expect("the table has no end"));
    }

    let mut next = 0;
    while !singles.is_empty() {
        // Ion spreads values over its whole window, so a window has no register that is not sure to be needed.
        let window = next..next + pressure.max(this.registers).saturating_sub(next).clamp(1, WINDOW);
        next = window.end;
        let mut chosen = window::fill(window, &singles, groups, &this.table, context)?.into_iter();
        singles.retain(|&group| {
            let Some(register) = chosen.next().flatten() else { return true };
            this.put(groups, group, register);
            this.by_regalloc2[group] = true;
            false
        });
    }
    Ok(this)
}

fn area(groups: &Groups, group: GroupId) -> u64 {
    groups.pieces(group).iter().map(|piece| u64::from(piece.span.to - piece.span.from)).sum()
}

impl Colouring {
    pub fn put(&mut self, groups: &Groups, group: GroupId, first: u16) {
        self.table.take(first, groups.pieces(group));
        self.locations[group] = Some(Location::Register(first));
        self.registers = self.registers.max(first + groups.groups[group].width);
    }

    /// VCC goes first to the groups that gain most for the time that they hold it.
    fn choose_vcc(&mut self, groups: &Groups, points: Point, gains: &SecondaryMap<GroupId, u32>) {
        let wants = |&id: &GroupId| match groups.groups[id].pin {
            Some(pin) => pin == Pin::Vcc,
            None => gains[id] > 0,
        };
        let mut candidates: Vec<GroupId> = groups.groups.keys().filter(wants).collect();
        candidates.sort_by_cached_key(|&id| {
            (groups.groups[id].pin.is_none(), Reverse((u64::from(gains[id]) << 20) / area(groups, id)))
        });
        let mut vcc = Table::new(points);
        for group in candidates {
            if vcc.is_free(0, groups.pieces(group)) {
                vcc.take(0, groups.pieces(group));
                self.locations[group] = Some(Location::Vcc(0));
            }
        }
    }

    /// Slots have no limit, so one scan will do, in which a group holds its slot from its first point to its last.
    fn choose_slots(&mut self, groups: &Groups) {
        let hull = |group| Some((groups.pieces(group).first()?.span.from, groups.pieces(group).last()?.span.to, group));
        let spilled = groups.groups.iter().filter(|(_, group)| group.home == Home::Slot);
        let mut hulls: Vec<(Point, Point, GroupId)> = spilled.filter_map(|(group, _)| hull(group)).collect();
        hulls.sort_unstable();
        let mut held = BinaryHeap::new();
        let mut free = BinaryHeap::new();
        for (from, to, group) in hulls {
            while let Some(&Reverse((_, slot))) = held.peek().filter(|&&Reverse((until, _))| until <= from) {
                held.pop();
                free.push(Reverse(slot));
            }
            let Reverse(slot) = free.pop().unwrap_or(Reverse(self.slots));
            self.slots = self.slots.max(slot + 1);
            held.push(Reverse((to, slot)));
            self.locations[group] = Some(Location::Slot(slot));
        }
    }
}
