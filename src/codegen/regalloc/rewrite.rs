//! Writes the program out with its registers, copies and branches.

use std::iter::Peekable;
use std::slice;

use cranelift_entity::{EntityRef, PrimaryMap};

use super::assign::Assignment;
use super::code::{Class, Mention, Purpose, Step};
use super::moves::Mover;
use super::{Layout, Stats};
use crate::base::graph::Block;
use crate::codegen::machine::{Action, Emitted, Inst, Linear, LinearExit, Operand, Origin};
use crate::isa::{self, Data, Opcode, Special, Target};

/// For each item of each block, the index of the instruction that it stands for, unless it was added.
pub type Provenance = PrimaryMap<Block, Vec<Option<u32>>>;

pub struct Rewritten {
    pub blocks: PrimaryMap<Block, Vec<(Emitted, Origin)>>,
    pub provenance: Provenance,
    pub uses_temporaries: bool,
}

pub fn rewrite(
    linear: &Linear,
    assignments: &[Assignment],
    layout: &Layout,
    target: &Target,
    stats: &mut Stats,
) -> Rewritten {
    let mut blocks = PrimaryMap::new();
    let mut provenance = Provenance::new();
    let mut mover = Mover { layout, target, stats, insts: Vec::new(), uses_temporaries: false };
    for (block, data) in &linear.blocks {
        let mut cursors: Vec<Cursor> = assignments.iter().map(|assignment| Cursor::new(assignment, block)).collect();
        let count = data.head.len() + data.body.len() + data.tail.len();
        let mut items = Vec::with_capacity(count + 2);
        let mut indices = Vec::with_capacity(count + 2);
        let mut origin = Origin::default();
        for (inst, at) in data.insts().map(Some).chain([None]).zip(0..) {
            origin = inst.map_or(origin, |inst| Origin { line: inst.origin.line, ..Origin::default() });
            cursors.iter_mut().for_each(|cursor| cursor.advance(at, &mut mover));
            items.extend(mover.insts.drain(..).map(|inst| (Emitted::Inst(inst), origin)));
            indices.resize(items.len(), None);
            if let Some((item, origin)) = inst.and_then(|it| Some((item(it, linear, &cursors, layout)?, it.origin))) {
                items.push((item, origin));
                indices.push(Some(at));
            }
        }
        items.extend(exit(data.exit, Block::new(block.index() + 1)).map(|item| (item, origin)));
        indices.resize(items.len(), None);
        blocks.push(items);
        provenance.push(indices);
    }
    Rewritten { blocks, provenance, uses_temporaries: mover.uses_temporaries }
}

/// Follows one class's steps through a block.
struct Cursor<'a> {
    assignment: &'a Assignment<'a>,
    steps: Peekable<slice::Iter<'a, Step>>,
    current: Option<&'a Step>,
}

impl<'a> Cursor<'a> {
    fn new(assignment: &'a Assignment, block: Block) -> Self {
        Self { assignment, steps: assignment.code.blocks[block].steps.iter().peekable(), current: None }
    }

    /// Makes the copies in front of the instruction `at`.
    fn advance(&mut self, at: u32, mover: &mut Mover) {
        let assignment = self.assignment;
        self.current = None;
        while let Some(step) = self.steps.next_if(|step| step.at <= at) {
            let moves = step.copies().map(|(to, from)| (assignment.locations[to], assignment.source(to, from)));
            if step.purpose == Purpose::Instruction {
                self.current = Some(step);
            } else {
                mover.copy(assignment.code.class, moves.collect());
            }
        }
    }
}

/// Nothing, for a constant that was dropped.
fn item(inst: &Inst, linear: &Linear, cursors: &[Cursor], layout: &Layout) -> Option<Emitted> {
    let place = |operand: &Operand, index: usize, side: fn(&Step) -> &[Mention]| match operand {
        Operand::Fixed(fixed) => Some(*fixed),
        Operand::Regs(regs) => {
            let Some(class) = Class::of(linear.files[regs[0]]) else {
                return Some(isa::Operand::Special(Special::Scc));
            };
            let cursor = cursors.iter().find(|cursor| cursor.assignment.code.class == class)?;
            let first = side(cursor.current?).iter().find(|mention| usize::from(mention.operand) == index)?;
            Some(layout.operand(class, cursor.assignment.locations[first.value], regs.len() as u8))
        }
    };
    let results = inst.results.iter().enumerate().map(|(index, result)| place(result, index, |step| &step.defs));
    let sources = inst.sources.iter().enumerate().map(|(index, source)| place(source, index, |step| &step.uses));
    match inst.action {
        Action::Real(opcode) => {
            let (results, sources) = (results.collect::<Option<_>>()?, sources.collect::<Option<_>>()?);
            let mut inst = isa::Inst { opcode, results, sources, modifiers: inst.modifiers };
            for (result, _) in inst.results.iter_mut().zip(&opcode.info().results).filter(|it| it.1.data == Data::Scc) {
                *result = isa::Operand::Special(Special::Scc);
            }
            Some(Emitted::Inst(inst))
        }
        Action::Address(global) => match results.flatten().next() {
            Some(isa::Operand::Sgpr { first, .. }) => Some(Emitted::Address { first, global }),
            _ => unreachable!("an address is a pair of SGPRs"),
        },
    }
}

fn exit(exit: LinearExit, next: Block) -> impl Iterator<Item = Emitted> {
    const OPPOSITES: [(Opcode, Opcode); 2] =
        [(Opcode::S_CBRANCH_SCC0, Opcode::S_CBRANCH_SCC1), (Opcode::S_CBRANCH_EXECZ, Opcode::S_CBRANCH_EXECNZ)];
    let jump = |to| (to != next).then_some(Emitted::Branch { opcode: Opcode::S_BRANCH, to });
    let items = match exit {
        LinearExit::End => [Some(Emitted::Inst(isa::Inst::new(Opcode::S_ENDPGM, [], []))), None],
        LinearExit::Jump(to) => [jump(to), None],
        LinearExit::Branch { opcode, taken, otherwise, .. } => {
            match OPPOSITES.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|&(this, _)| this == opcode) {
                Some((_, opcode)) if taken == next => [Some(Emitted::Branch { opcode, to: otherwise }), None],
                _ => [Some(Emitted::Branch { opcode, to: taken }), jump(otherwise)],
            }
        }
    };
    items.into_iter().flatten()
}
