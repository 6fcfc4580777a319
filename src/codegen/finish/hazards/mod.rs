//! The hazard recogniser, which works around hardware errata. [`errata`] lists them, and this follows them along the wave's paths.

mod errata;
#[cfg(test)]
mod tests;

use smallvec::SmallVec;

use self::errata::HAZARDS;
pub use self::errata::awaits_vector_results;
use super::flow::{self, Edit, State};
use super::registers::{self, Registers};
use crate::base::graph::Block;
use crate::codegen::machine::{Blocks, Physical};
use crate::isa::{Features, Inst, Issue, Opcode, Operand, Target};

/// A chain of instructions that goes wrong if one register is involved in them all.
struct Hazard {
    /// The targets that have all of these.
    erratum: Features,
    causes: &'static [Cause],
    victim: Involves,
    /// Whether an instruction may take the result of one with the same opcode as its third source.
    /// A matrix must be the whole result.
    accumulates: bool,
    /// How much of its first spacer a cause needs, where that depends on the instruction. The cause gives the most.
    distance: Option<fn(&Seen) -> u8>,
    remedy: Remedy,
}

/// The registers by which an instruction takes a part in a hazard: none, if it takes no such part.
type Involves = fn(&Seen) -> Registers;

struct Cause {
    involves: Involves,
    /// So much of any one of these after it makes it harmless.
    spacers: &'static [(Spacer, u8)],
}

/// How much an instruction counts for.
type Spacer = fn(&Inst) -> u8;

/// What goes before the victim.
#[derive(Clone, Copy)]
enum Remedy {
    /// As many wait states as the last cause's first spacer still lacks.
    Idle,
    /// An `s_waitcnt_depctr` that waits until the field with these bits is zero.
    Await(i32),
    /// It must be a spacer that is enough by itself.
    Insert(fn(&Inst) -> Inst),
}

/// An instruction, or the first of a VOPD, with the registers that the whole issue names.
struct Seen<'a> {
    inst: &'a Inst,
    target: &'a Target,
    reads: Registers,
    writes: Registers,
}

impl<'a> Seen<'a> {
    fn new(issue: &'a Issue, target: &'a Target) -> Self {
        let reads = issue.insts().flat_map(|inst| registers::sources(inst, target)).collect();
        let mut writes = Registers::default();
        issue.insts().for_each(|inst| writes |= Registers::written_by(inst, target));
        Self { inst: &issue.inst, target, reads, writes }
    }

    fn named(&self) -> Registers {
        self.reads.union(self.writes)
    }

    /// The registers of the sources at some indices.
    fn sources(&self, is_wanted: impl Fn(usize) -> bool) -> Registers {
        let indices = (0..self.inst.sources.len()).filter(|&index| is_wanted(index));
        indices.flat_map(|index| registers::source(self.inst, index, self.target)).collect()
    }
}

const MOST_SPACERS: usize = 3;
const ACCUMULATOR: usize = 2;
/// The immediate of an `s_waitcnt_depctr` that waits for nothing.
const NO_DEPENDENCES: i32 = 0xffff;
/// The wait states that one `s_nop` gives on any target.
const LONGEST_NOP: i32 = 8;

pub fn remedy(code: &mut Physical, target: &Target) {
    flow::rewrite::<Threats>(&mut code.blocks, target);
}

/// A statement that still needs a remedy, by its block and its index.
pub fn first_victim(blocks: &Blocks, target: &Target) -> Option<(Block, usize)> {
    blocks.keys().zip(flow::edits::<Threats>(blocks, target)).find_map(|(block, edits)| Some((block, edits.first()?.0)))
}

/// What must follow each scalar instruction of a sequence that is added after [`remedy`] has run.
pub fn scalar_guard(target: &Target) -> Option<Inst> {
    let is_needed = |hazard: &Hazard| matches!(hazard.remedy, Remedy::Await(errata::SCALAR_RESULTS));
    hazards_of(target).any(|(_, hazard)| is_needed(hazard)).then(|| awaiting(errata::SCALAR_RESULTS))
}

/// Waits until every access has read its registers.
pub fn awaiting_sources() -> Inst {
    awaiting(0x001c)
}

fn awaiting(field: i32) -> Inst {
    Inst::immediate(Opcode::S_WAITCNT_DEPCTR, NO_DEPENDENCES & !field)
}

fn hazards_of(target: &Target) -> impl Iterator<Item = (usize, &'static Hazard)> {
    HAZARDS.iter().enumerate().filter(|(_, hazard)| target.features.contains(hazard.erratum))
}

/// How far a hazard has come.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Progress {
    hazard: usize,
    /// The index of the last cause so far, and its opcode if the hazard cares. So too its result, if that is a matrix.
    cause: usize,
    opcode: Option<Opcode>,
    matrix: Option<Operand>,
    /// How much of each of its spacers has followed it.
    spacers: [u8; MOST_SPACERS],
}

#[derive(Clone, Default)]
struct Threats(Vec<(Progress, Registers)>);

impl State for Threats {
    fn join(&mut self, other: &Self) -> bool {
        other.0.iter().fold(false, |grew, &(progress, registers)| self.add(progress, registers) | grew)
    }

    fn step(&mut self, issue: &Issue, target: &Target) -> Edit {
        let mut edit = Edit::default();
        let seen = Seen::new(issue, target);
        while let Some(remedy) = self.remedy(&seen) {
            self.pass(&Seen::new(&remedy.clone().into(), target));
            let offset = remedy.modifiers.offset;
            match edit.before.last_mut().filter(|last| last.opcode == remedy.opcode) {
                Some(last) if last.opcode == Opcode::S_WAITCNT_DEPCTR => last.modifiers.offset &= offset,
                Some(last) if last.opcode == Opcode::S_NOP && last.modifiers.offset + offset + 1 < LONGEST_NOP => {
                    last.modifiers.offset += offset + 1;
                }
                _ => edit.before.push(remedy),
            }
        }
        self.pass(&seen);
        edit
    }
}

impl Threats {
    /// Tells whether that added anything.
    fn add(&mut self, progress: Progress, mut registers: Registers) -> bool {
        match self.0.iter_mut().find(|known| known.0 == progress) {
            Some((_, known)) => {
                registers = registers.without(*known);
                *known |= registers;
            }
            None if registers == Registers::default() => {}
            None => self.0.push((progress, registers)),
        }
        registers != Registers::default()
    }

    fn remedy(&self, seen: &Seen) -> Option<Inst> {
        self.0.iter().find_map(|(progress, registers)| {
            let hazard = &HAZARDS[progress.hazard];
            if progress.cause + 1 < hazard.causes.len() {
                return None;
            }
            let mut involved = (hazard.victim)(seen);
            if progress.opcode == Some(seen.inst.opcode)
                && progress.matrix.is_none_or(|result| result == seen.inst.sources[ACCUMULATOR])
            {
                involved = involved.intersection(seen.sources(|index| index != ACCUMULATOR));
            }
            involved.meets(registers).then(|| match hazard.remedy {
                Remedy::Idle => {
                    let lacking = hazard.causes[progress.cause].spacers[0].1 - progress.spacers[0];
                    Inst::immediate(Opcode::S_NOP, i32::from(lacking).min(LONGEST_NOP) - 1)
                }
                Remedy::Await(field) => awaiting(field),
                Remedy::Insert(make) => make(seen.inst),
            })
        })
    }

    fn pass(&mut self, seen: &Seen) {
        let advance = |hazard: usize, cause: usize, registers: Registers| {
            let registers = registers.intersection((HAZARDS[hazard].causes.get(cause)?.involves)(seen));
            let opcode = HAZARDS[hazard].accumulates.then_some(seen.inst.opcode);
            let matrix = opcode.filter(|opcode| opcode.info().is_matrix()).and(seen.inst.result());
            let mut progress = Progress { hazard, cause, opcode, matrix, spacers: [0; MOST_SPACERS] };
            if let Some(distance) = HAZARDS[hazard].distance {
                progress.spacers[0] = HAZARDS[hazard].causes[cause].spacers[0].1.saturating_sub(distance(seen));
            }
            (registers != Registers::default()).then_some((progress, registers))
        };
        let begun = hazards_of(seen.target).filter_map(|(hazard, _)| advance(hazard, 0, Registers::ALL));
        let mut advanced: SmallVec<[_; 4]> = begun.collect();
        // An instruction reads before it writes, so it can be the first two causes.
        let continued = self.0.iter().chain(&advanced).filter_map(|&(it, set)| advance(it.hazard, it.cause + 1, set));
        advanced.extend(continued.collect::<SmallVec<[_; 4]>>());
        self.0.retain_mut(|(progress, _)| {
            let spacers = HAZARDS[progress.hazard].causes[progress.cause].spacers;
            spacers.iter().zip(&mut progress.spacers).all(|(&(worth, enough), so_far)| {
                *so_far = so_far.saturating_add(worth(seen.inst));
                *so_far < enough
            })
        });
        advanced.into_iter().for_each(|(progress, registers)| _ = self.add(progress, registers));
    }
}
