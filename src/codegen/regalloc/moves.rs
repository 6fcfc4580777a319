//! Sequentialises parallel copies, and chooses the instructions for moves, spills and reloads.

use smallvec::SmallVec;

use super::{File, Location, RegisterLayout, Stats};
use crate::base::collections::Map;
use crate::isa::{
    Access, Data, Direction, Features, Inst, Kind, Opcode, Operand, Special, Target, Unit, is_inline_constant,
};

/// A destination and its source.
pub type Move = (Location, Location);

pub struct Mover<'a> {
    pub layout: &'a RegisterLayout,
    pub target: &'a Target,
    pub stats: Stats,
    pub insts: Vec<Inst>,
    pub uses_temporaries: bool,
}

impl Mover<'_> {
    pub fn copy(&mut self, class: File, mut moves: Vec<Move>) {
        moves.sort_unstable();
        // Copies of one value may share a destination.
        moves.dedup_by_key(|&mut (to, _)| to);
        if moves.is_empty() {
            return;
        }
        if class != File::WholeWave {
            return self.in_order(class, moves);
        }
        let opcode = self.target.on_masks(Opcode::S_MOV_B32);
        let dwords = (self.target.wave_size / 32) as u8;
        let [saved, all] =
            [self.temporary(0), Location::Constant(u32::MAX)].map(|it| self.layout.operand(File::Sgpr, it, dwords));
        let exec = Operand::Special(Special::Exec);
        self.insts.push(Inst::new(opcode, [saved], [exec]));
        self.insts.push(Inst::new(opcode, [exec], [all]));
        self.in_order(class, moves);
        self.insts.push(Inst::new(opcode, [exec], [saved]));
    }

    /// Makes each move once nothing still needs what it overwrites, and then resolves the cycles that remain.
    fn in_order(&mut self, class: File, moves: Vec<Move>) {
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
    fn rotate(&mut self, class: File, cycle: &mut [Move]) {
        let Some(last) = cycle.len().checked_sub(1) else { return };
        if class == File::Agpr {
            let spare = self.layout.operand(File::Vgpr, Location::Register(self.layout.spare_vgpr), 1);
            self.mov(spare, self.layout.operand(class, cycle[0].0, 1), 1);
            cycle[..last].iter().for_each(|&each| self.one(class, each, 1));
            return self.mov(self.layout.operand(class, cycle[last].0, 1), spare, 1);
        }
        if class != File::Sgpr && cycle.iter().all(|(to, _)| matches!(to, Location::Register(_))) {
            for &(to, from) in &cycle[..last] {
                let [a, b] = [to, from].map(|it| self.layout.operand(class, it, 1));
                self.insts.push(Inst::new(Opcode::V_SWAP_B32, [a, b], [b, a]));
                self.stats.copies += 1;
            }
            return;
        }
        let spare = if class == File::Sgpr { self.temporary(0) } else { Location::Slot(self.layout.spare_slot) };
        self.one(class, (spare, cycle[0].0), 1);
        cycle[last].1 = spare;
        cycle.iter().for_each(|&each| self.one(class, each, 1));
    }

    /// Moves neighbours together, where one instruction can.
    fn in_runs(&mut self, class: File, mut moves: &[Move]) {
        while let Some(&(to, from)) = moves.first() {
            let is_even = |location| matches!(location, Location::Register(n) | Location::Vcc(n) if n % 2 == 0);
            let starts_tuple = |register: u16| register.is_multiple_of(class.most_alignment(self.target));
            let most = match (class, to, from) {
                _ if [to, from].into_iter().any(|it| self.layout.is_agpr_slot(class, it)) => 1,
                (File::Vgpr, Location::Register(_), Location::Register(_)) if self.target.has(Opcode::V_MOV_B64) => {
                    1 + u16::from(is_even(to) && is_even(from))
                }
                (File::Sgpr, _, Location::Constant(0 | u32::MAX)) if is_even(to) => 2,
                (File::Sgpr, ..) if is_even(to) && is_even(from) => 2,
                (File::Vgpr, Location::Slot(_), Location::Register(first)) if starts_tuple(first) => 4,
                (File::Vgpr, Location::Register(first), Location::Slot(_)) if starts_tuple(first) => 4,
                _ => 1,
            };
            let run = moves.iter().zip(0..most).take_while(|&(&each, n)| each == (to.plus(n), from.plus(n))).count();
            self.one(class, (to, from), run as u8);
            moves = &moves[run..];
        }
    }

    fn one(&mut self, class: File, (to, from): Move, dwords: u8) {
        let is_inline = |bits: u32| is_inline_constant(bits.into(), Kind::of(Data::I32));
        let layout = self.layout;
        let operand = |location| layout.operand(class, location, dwords);
        let takes_constant = class == File::Sgpr && self.target.features.contains(Features::VOP3_LITERAL);
        let (counter, slot) = match (to, from) {
            (Location::Slot(_), Location::Slot(_)) => return self.pass_through(class, (to, from)),
            (Location::Slot(_), Location::Constant(_)) if !takes_constant => {
                return self.pass_through(class, (to, from));
            }
            (_, Location::Constant(bits)) if class == File::Agpr && !is_inline(bits) => {
                let spare = Operand::Vgpr { first: layout.spare_vgpr, count: 1 };
                self.mov(spare, operand(from), 1);
                return self.mov(operand(to), spare, 1);
            }
            (Location::Slot(slot), _) => (&mut self.stats.spills, slot),
            (_, Location::Slot(slot)) => (&mut self.stats.reloads, slot),
            _ => return self.mov(operand(to), operand(from), dwords),
        };
        *counter += 1;
        let is_store = to == Location::Slot(slot);
        let inst = if layout.is_agpr_slot(class, Location::Slot(slot)) {
            plain_move(operand(to), operand(from), 1)
        } else if class == File::Sgpr {
            let register = Operand::Vgpr { first: layout.lanes + (slot / self.target.wave_size) as u16, count: 1 };
            let lane = Operand::Constant((slot % self.target.wave_size).into());
            match is_store {
                true => Inst::new(Opcode::V_WRITELANE_B32, [register], [operand(from), lane]),
                false => Inst::new(Opcode::V_READLANE_B32, [operand(to)], [register, lane]),
            }
        } else {
            let direction = if is_store { Direction::Store } else { Direction::Load };
            let opcode = Access::new(direction, 4 * u32::from(dwords)).opcode(Unit::Scratch, |_| true);
            let (base, offset) = self.scratch_address(slot, opcode);
            match is_store {
                true => Inst::new(opcode, [], [Operand::Null, operand(from), base]).with_offset(offset),
                false => Inst::new(opcode, [operand(to)], [Operand::Null, base]).with_offset(offset),
            }
        };
        self.insts.push(inst);
    }

    fn mov(&mut self, to: Operand, from: Operand, dwords: u8) {
        self.stats.copies += 1;
        self.insts.push(plain_move(to, from, dwords));
    }

    fn pass_through(&mut self, class: File, (to, from): Move) {
        let through = if class == File::Sgpr { self.temporary(1) } else { Location::Register(self.layout.spare_vgpr) };
        self.one(class, (through, from), 1);
        self.one(class, (to, through), 1);
    }

    fn temporary(&mut self, index: u16) -> Location {
        self.uses_temporaries = true;
        Location::Register(self.layout.temporaries + index)
    }

    /// The scalar base and the offset of a vector slot.
    fn scratch_address(&mut self, slot: u32, opcode: Opcode) -> (Operand, i32) {
        let address = self.layout.slots + 4 * (slot - self.layout.slot_agprs.len() as u32);
        if self.target.offsets(opcode).contains(&(address as i32))
            && self.target.features.contains(Features::BARE_SCRATCH)
        {
            return (Operand::Null, address as i32);
        }
        let base = self.layout.operand(File::Sgpr, self.temporary(0), 1);
        self.insts.push(Inst::new(Opcode::S_MOV_B32, [base], [Operand::Constant(address.into())]));
        (base, 0)
    }
}

fn plain_move(to: Operand, from: Operand, dwords: u8) -> Inst {
    let opcode = match (to, from, dwords) {
        (Operand::Agpr { .. }, Operand::Agpr { .. }, _) => Opcode::V_ACCVGPR_MOV_B32,
        (Operand::Agpr { .. }, ..) => Opcode::V_ACCVGPR_WRITE_B32,
        (_, Operand::Agpr { .. }, _) => Opcode::V_ACCVGPR_READ_B32,
        (Operand::Vgpr { .. }, _, 1) => Opcode::V_MOV_B32,
        (Operand::Vgpr { .. }, ..) => Opcode::V_MOV_B64,
        (.., 1) => Opcode::S_MOV_B32,
        _ => Opcode::S_MOV_B64,
    };
    Inst::new(opcode, [to], [from])
}
