//! Turns parallel copies into instructions.

use smallvec::SmallVec;

use super::code::Class;
use super::colour::Location;
use super::{Layout, Stats};
use crate::base::collections::Map;
use crate::codegen::machine::on_masks;
use crate::isa::{Data, Features, Inst, Kind, Opcode, Operand, Special, Target, is_inline_constant};

/// A destination and its source.
pub type Move = (Location, Location);

pub struct Mover<'a> {
    pub layout: &'a Layout,
    pub target: &'a Target,
    pub stats: &'a mut Stats,
    pub insts: Vec<Inst>,
    pub uses_temporaries: bool,
}

impl Mover<'_> {
    pub fn copy(&mut self, class: Class, mut moves: Vec<Move>) {
        moves.sort_unstable();
        // Copies of one value may share a destination.
        moves.dedup_by_key(|&mut (to, _)| to);
        if moves.is_empty() {
            return;
        }
        if class != Class::WholeWave {
            return self.in_order(class, moves);
        }
        let opcode = on_masks(Opcode::S_MOV_B32, self.target);
        let dwords = (self.target.wave_size / 32) as u8;
        let [saved, all] =
            [self.temporary(0), Location::Constant(u32::MAX)].map(|it| self.layout.operand(Class::Scalar, it, dwords));
        let exec = Operand::Special(Special::Exec);
        self.insts.push(Inst::new(opcode, [saved], [exec]));
        self.insts.push(Inst::new(opcode, [exec], [all]));
        self.in_order(class, moves);
        self.insts.push(Inst::new(opcode, [exec], [saved]));
    }

    /// Makes each move once nothing still needs what it overwrites, and then resolves the cycles that remain.
    fn in_order(&mut self, class: Class, moves: Vec<Move>) {
        let mut readers: Map<Location, u32> = Map::default();
        moves.iter().for_each(|&(_, from)| *readers.entry(from).or_default() += 1);
        let writer = |moves: &[Move], location| moves.binary_search_by_key(&location, |&(to, _)| to).ok();
        let mut done = vec![false; moves.len()];
        let mut ordered: Vec<Move> = Vec::new();
        for first in 0..moves.len() {
            let mut next = Some(first);
            while let Some(index) = next.filter(|&it| !done[it] && readers.get(&moves[it].0).is_none_or(|&n| n == 0)) {
                done[index] = true;
                ordered.push(moves[index]);
                readers.entry(moves[index].1).and_modify(|count| *count -= 1);
                next = writer(&moves, moves[index].1);
            }
        }
        self.in_runs(class, &ordered);
        for first in 0..moves.len() {
            let mut cycle: SmallVec<[Move; 4]> = SmallVec::new();
            let mut next = Some(first);
            while let Some(index) = next.filter(|&index| !done[index]) {
                done[index] = true;
                cycle.push(moves[index]);
                next = writer(&moves, moves[index].1);
            }
            self.rotate(class, &mut cycle);
        }
    }

    /// Each move of the cycle reads what the next one writes.
    fn rotate(&mut self, class: Class, cycle: &mut [Move]) {
        let Some(last) = cycle.len().checked_sub(1) else { return };
        if class == Class::Accumulator {
            let spare = self.layout.operand(Class::Vector, Location::Register(self.layout.spare_vgpr), 1);
            self.between_files(spare, self.layout.operand(class, cycle[0].0, 1));
            cycle[..last].iter().for_each(|&each| self.one(class, each, 1));
            return self.between_files(self.layout.operand(class, cycle[last].0, 1), spare);
        }
        if class != Class::Scalar && cycle.iter().all(|(to, _)| matches!(to, Location::Register(_))) {
            for &(to, from) in &cycle[..last] {
                let (a, b) = (self.layout.operand(class, to, 1), self.layout.operand(class, from, 1));
                self.insts.push(Inst::new(Opcode::V_SWAP_B32, [a, b], [b, a]));
                self.stats.copies += 1;
            }
            return;
        }
        let spare = if class == Class::Scalar { self.temporary(0) } else { Location::Slot(self.layout.spare_slot) };
        self.one(class, (spare, cycle[0].0), 1);
        cycle[last].1 = spare;
        cycle.iter().for_each(|&each| self.one(class, each, 1));
    }

    /// Moves neighbours together, where one instruction can.
    fn in_runs(&mut self, class: Class, mut moves: &[Move]) {
        while let Some(&(to, from)) = moves.first() {
            let is_even = |location| matches!(location, Location::Register(n) | Location::Vcc(n) if n % 2 == 0);
            let starts_tuple = |register: u16| register.is_multiple_of(class.most_alignment(self.target));
            let most = match (class, to, from) {
                _ if [to, from].into_iter().any(|it| self.layout.slot_agpr(class, it).is_some()) => 1,
                (Class::Vector, Location::Register(_), Location::Register(_)) if self.target.has(Opcode::V_MOV_B64) => {
                    1 + u16::from(is_even(to) && is_even(from))
                }
                (Class::Scalar, _, Location::Constant(0 | u32::MAX)) if is_even(to) => 2,
                (Class::Scalar, ..) if is_even(to) && is_even(from) => 2,
                (Class::Vector, Location::Slot(_), Location::Register(first)) if starts_tuple(first) => 4,
                (Class::Vector, Location::Register(first), Location::Slot(_)) if starts_tuple(first) => 4,
                _ => 1,
            };
            let run = moves.iter().zip(0..most).take_while(|&(&each, n)| each == (to.plus(n), from.plus(n))).count();
            self.one(class, (to, from), run as u8);
            moves = &moves[run..];
        }
    }

    fn one(&mut self, class: Class, (to, from): Move, dwords: u8) {
        let is_inline = |bits: u32| is_inline_constant(bits.into(), Kind::of(Data::I32));
        match (to, from) {
            (Location::Slot(_), Location::Slot(_)) => self.pass_through(class, (to, from)),
            (Location::Slot(_), Location::Constant(_))
                if class == Class::Vector || !self.target.features.contains(Features::VOP3_LITERAL) =>
            {
                self.pass_through(class, (to, from))
            }
            (_, Location::Constant(bits)) if class == Class::Accumulator && !is_inline(bits) => {
                let spare = Location::Register(self.layout.spare_vgpr);
                self.one(Class::Vector, (spare, from), 1);
                self.between_files(self.layout.operand(class, to, 1), self.layout.operand(Class::Vector, spare, 1));
            }
            _ if class == Class::Accumulator => {
                self.between_files(self.layout.operand(class, to, 1), self.layout.operand(class, from, 1))
            }
            (Location::Slot(slot), _) => {
                self.stats.spills += 1;
                let data = self.layout.operand(class, from, dwords);
                if let Some(agpr) = self.layout.slot_agpr(class, to) {
                    self.insts.push(Inst::new(Opcode::V_ACCVGPR_WRITE_B32, [agpr], [data]));
                } else if class == Class::Scalar {
                    let (register, lane) = self.lane(slot);
                    self.insts.push(Inst::new(Opcode::V_WRITELANE_B32, [register], [data, lane]));
                } else {
                    let opcode = STORES[usize::from(dwords) - 1];
                    let (base, offset) = self.scratch_address(slot, opcode);
                    self.insts.push(Inst::new(opcode, [], [Operand::Null, data, base]).with_offset(offset));
                }
            }
            (_, Location::Slot(slot)) => {
                self.stats.reloads += 1;
                let result = self.layout.operand(class, to, dwords);
                if let Some(agpr) = self.layout.slot_agpr(class, from) {
                    self.insts.push(Inst::new(Opcode::V_ACCVGPR_READ_B32, [result], [agpr]));
                } else if class == Class::Scalar {
                    let (register, lane) = self.lane(slot);
                    self.insts.push(Inst::new(Opcode::V_READLANE_B32, [result], [register, lane]));
                } else {
                    let opcode = LOADS[usize::from(dwords) - 1];
                    let (base, offset) = self.scratch_address(slot, opcode);
                    self.insts.push(Inst::new(opcode, [result], [Operand::Null, base]).with_offset(offset));
                }
            }
            _ => {
                self.stats.copies += 1;
                let opcode = match (class, dwords) {
                    (Class::Scalar, 1) => Opcode::S_MOV_B32,
                    (Class::Scalar, _) => Opcode::S_MOV_B64,
                    (_, 1) => Opcode::V_MOV_B32,
                    _ => Opcode::V_MOV_B64,
                };
                let (to, from) = (self.layout.operand(class, to, dwords), self.layout.operand(class, from, dwords));
                self.insts.push(Inst::new(opcode, [to], [from]));
            }
        }
    }

    /// A copy to an AGPR, or from one.
    fn between_files(&mut self, to: Operand, from: Operand) {
        self.stats.copies += 1;
        let opcode = match (to, from) {
            (Operand::Agpr { .. }, Operand::Agpr { .. }) => Opcode::V_ACCVGPR_MOV_B32,
            (Operand::Agpr { .. }, _) => Opcode::V_ACCVGPR_WRITE_B32,
            _ => Opcode::V_ACCVGPR_READ_B32,
        };
        self.insts.push(Inst::new(opcode, [to], [from]));
    }

    fn pass_through(&mut self, class: Class, (to, from): Move) {
        let through =
            if class == Class::Scalar { self.temporary(1) } else { Location::Register(self.layout.spare_vgpr) };
        self.one(class, (through, from), 1);
        self.one(class, (to, through), 1);
    }

    fn temporary(&mut self, index: u16) -> Location {
        self.uses_temporaries = true;
        Location::Register(self.layout.temporaries + index)
    }

    /// The VGPR and the lane of a scalar slot.
    fn lane(&self, slot: u32) -> (Operand, Operand) {
        let (register, lane) = (slot / self.target.wave_size, slot % self.target.wave_size);
        (Operand::Vgpr { first: self.layout.lanes + register as u16, count: 1 }, Operand::Constant(lane.into()))
    }

    /// The scalar base and the offset of a vector slot.
    fn scratch_address(&mut self, slot: u32, opcode: Opcode) -> (Operand, i32) {
        let address = self.layout.slots + 4 * (slot - self.layout.slot_agprs.len() as u32);
        if self.target.offsets(opcode).contains(&(address as i32))
            && self.target.features.contains(Features::BARE_SCRATCH)
        {
            return (Operand::Null, address as i32);
        }
        let base = self.layout.operand(Class::Scalar, self.temporary(0), 1);
        self.insts.push(Inst::new(Opcode::S_MOV_B32, [base], [Operand::Constant(address.into())]));
        (base, 0)
    }
}

pub const LOADS: [Opcode; 4] =
    [Opcode::SCRATCH_LOAD_B32, Opcode::SCRATCH_LOAD_B64, Opcode::SCRATCH_LOAD_B96, Opcode::SCRATCH_LOAD_B128];
pub const STORES: [Opcode; 4] =
    [Opcode::SCRATCH_STORE_B32, Opcode::SCRATCH_STORE_B64, Opcode::SCRATCH_STORE_B96, Opcode::SCRATCH_STORE_B128];
