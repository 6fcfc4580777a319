//! From allocated registers to final code: short encodings, dual issue, waits, hazards, hints and branch ranges.

mod assemble;
mod branches;
mod flow;
mod footprint;
mod hazards;
mod hints;
mod prologue;
mod registers;
mod scalar;
mod schedule;
mod shrink;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod traps;
mod validate;
mod vopd;
mod waits;

use cranelift_entity::PrimaryMap;

use crate::Result;
use crate::base::graph::Block;
use crate::base::passes::{Pass, PassInfo, PassManager};
use crate::codegen::machine::{Allocated, Emitted, Frame, Origin};
use crate::ir::Global;
use crate::isa::{Features, Inst, Issue, Opcode, Operand, Special, Target};

/// A kernel's final code.
#[derive(Clone, Debug)]
pub struct Finished {
    pub blocks: Blocks,
    pub words: Vec<u32>,
    /// One for each [`Link::Address`], in the same order.
    pub references: Vec<Reference>,
    pub frame: Frame,
    /// One more than the highest register in use. VCC does not count.
    pub vgprs: u32,
    pub sgprs: u32,
    pub agprs: u32,
    pub uses_vcc: bool,
}

/// They lie in the order of their numbers, and one that ends with no jump falls into the next.
pub type Blocks = PrimaryMap<Block, Vec<Statement>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    pub issue: Issue,
    pub link: Option<Link>,
    /// That of each instruction of the issue.
    pub origins: [Origin; 2],
}

/// What an instruction's immediate or literal stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Branch(Block),
    /// A half of the distance to a variable from the address that the last `s_getpc_b64` gave.
    Address {
        global: Global,
        high: bool,
    },
}

/// A literal to fill in when the variable has its place. Positions count words from the kernel's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    pub literal: u32,
    /// What the distance is measured from.
    pub base: u32,
    pub global: Global,
    pub high: bool,
}

impl Finished {
    /// What a lane takes of the vector file: its VGPRs, and any AGPRs behind them.
    pub fn vector_registers(&self) -> u32 {
        if self.agprs == 0 { self.vgprs } else { crate::isa::first_agpr(self.vgprs) + self.agprs }
    }

    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.blocks.values().flatten()
    }
}

impl Statement {
    fn new(inst: Inst, origin: Origin) -> Self {
        Self { issue: inst.into(), link: None, origins: [origin; 2] }
    }

    fn branch(opcode: Opcode, to: Block, origin: Origin) -> Self {
        let conditions = opcode.info().sources.iter().filter_map(|kind| kind.fixed.map(Operand::Special));
        Self { link: Some(Link::Branch(to)), ..Self::new(Inst::new(opcode, [], conditions), origin) }
    }

    fn opcode(&self) -> Opcode {
        self.issue.inst.opcode
    }

    pub fn destination(&self) -> Option<Block> {
        match self.link {
            Some(Link::Branch(to)) => Some(to),
            _ => None,
        }
    }

    /// Whether the wave never goes on to the next statement.
    fn leaves(&self) -> bool {
        matches!(self.opcode(), Opcode::S_BRANCH | Opcode::S_ENDPGM)
    }
}

type Run = fn(&mut Finished, &Target);

const PASSES: [Pass<Run>; 9] = [
    Pass::from_level(0, "fold-branches", "Removes needless branches", |code, _| branches::tidy(&mut code.blocks)),
    Pass::from_level(0, "scalar-peephole", "Removes needless scalar instructions", |code, target| {
        code.blocks.values_mut().for_each(|block| scalar::simplify(block, target))
    }),
    Pass::from_level(0, "vopd", "Joins vector instructions for dual issue", |code, target| {
        code.blocks.values_mut().for_each(|block| vopd::pair(block, target))
    }),
    Pass::from_level(0, "post-schedule", "Fills the stalls that allocation left", |code, target| {
        schedule::schedule(&mut code.blocks, target)
    }),
    Pass::required("prologue", "Sets up scratch memory", |code, target| {
        let (prologue, entry_sgprs) = prologue::prologue(&code.frame, target);
        code.blocks[Block::ENTRY].splice(..0, prologue.into_iter().map(|inst| Statement::new(inst, Origin::default())));
        code.sgprs = code.sgprs.max(entry_sgprs);
    }),
    Pass::required("traps", "Makes traps stop a privileged wave", |code, target| {
        traps::reinforce(&mut code.blocks, target)
    }),
    Pass::required("waits", "Inserts waits for memory", |code, target| waits::insert(&mut code.blocks, target)),
    Pass::required("hazards", "Works around errata", |code, target| hazards::remedy(&mut code.blocks, target)),
    Pass::from_level(0, "hints", "Inserts clauses and delay hints", |code, target| {
        hints::insert(&mut code.blocks, &code.frame, code.vgprs, target)
    }),
];

pub fn passes() -> impl Iterator<Item = PassInfo> {
    PASSES.iter().map(|pass| pass.info)
}

pub fn text(blocks: &Blocks, target: &Target) -> String {
    let line = |statement: &Statement| match statement.destination() {
        Some(to) => format!("  {} {to}\n", statement.opcode()),
        None => format!("  {}\n", statement.issue.text(target)),
    };
    blocks.iter().map(|(block, all)| format!("{block}:\n{}", String::from_iter(all.iter().map(line)))).collect()
}

/// Finishes a kernel, in time that is linear in its length. Every instruction is checked as it is encoded.
pub fn finish(allocated: Allocated, target: &Target, manager: &mut PassManager) -> Result<Finished> {
    let Allocated { blocks, frame, vgprs, sgprs, agprs } = allocated;
    let blocks = blocks.into_iter().map(|(_, items)| statements(items, target)).collect();
    let mut code =
        Finished { blocks, words: Vec::new(), references: Vec::new(), frame, vgprs, sgprs, agprs, uses_vcc: false };
    for pass in &PASSES {
        manager.run(pass, &mut code, |code| text(&code.blocks, target), |run, code| run(code, target));
    }
    let vcc = |operand: &Operand| matches!(operand, Operand::Special(Special::Vcc | Special::VccHi));
    let names_vcc = |inst: &Inst| inst.results.iter().chain(&inst.sources).any(vcc);
    let uses_vcc = code.statements().any(|statement| statement.issue.insts().any(names_vcc));
    code.uses_vcc = uses_vcc;
    assemble::assemble(&mut code, target)?;
    Ok(code)
}

fn statements(items: Vec<(Emitted, Origin)>, target: &Target) -> Vec<Statement> {
    let mut block = Vec::with_capacity(items.len());
    for (item, origin) in items {
        match item {
            Emitted::Inst(inst) => block.extend(shrink::shrink(inst, target).map(|inst| Statement::new(inst, origin))),
            Emitted::Branch { opcode, to } => block.push(Statement::branch(opcode, to, origin)),
            Emitted::Address { first, global } => {
                let insts = assemble::relative_address(first, assemble::ANY_DISTANCE);
                let links = [None, Some(false), Some(true)].map(|high| Some(Link::Address { global, high: high? }));
                let linked = |(inst, link)| Statement { link, ..Statement::new(inst, origin) };
                let start = block.len();
                block.extend(insts.into_iter().zip(links).map(linked));
                if target.features.contains(Features::NARROW_PC) {
                    let high = Operand::Sgpr { first: first + 1, count: 1 };
                    block.insert(start + 1, Statement::new(Inst::new(Opcode::S_SEXT_I32_I16, [high], [high]), origin));
                }
            }
        }
    }
    block
}
