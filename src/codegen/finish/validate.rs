//! Checks final code for the errata that no single instruction shows. The encoder has refused the others.

use super::hazards;
use crate::codegen::machine::{Physical, Statement};
use crate::isa::{Direction, Opcode, Target, Unit};
use crate::{Error, Result};

impl Physical {
    pub fn validate(&self, target: &Target) -> Result<()> {
        for (block, statements) in &self.blocks {
            for (index, statement) in statements.iter().enumerate() {
                let inst = &statement.issue.inst;
                let problem = match inst.opcode {
                    Opcode::S_CLAUSE if !is_clause(&statements[index + 1..], inst.modifiers.offset as usize + 1) => {
                        "is not followed by so many accesses of one type"
                    }
                    _ if target.misreads_count(inst, self.vgprs) => "has its count in the last VGPR",
                    _ => continue,
                };
                return Err(Error::internal(format!("final code, {block}: `{}` {problem}", inst.text(target))));
            }
        }
        match hazards::first_victim(&self.blocks, target) {
            Some((block, index)) => {
                let text = self.blocks[block][index].issue.text(target);
                Err(Error::internal(format!("final code, {block}: `{text}` is the victim of a hazard")))
            }
            None => Ok(()),
        }
    }
}

/// The types are those of the manuals' sections on clauses.
fn is_clause(following: &[Statement], length: usize) -> bool {
    let kind = |statement: &Statement| -> Option<(Unit, Direction, bool)> {
        let info = statement.opcode().info();
        let unit = if matches!(info.unit, Unit::Buffer | Unit::Scratch) { Unit::Global } else { info.unit };
        Some((unit, info.access?.direction, statement.issue.inst.takes_sampler()))
    };
    following
        .get(..length)
        .is_some_and(|members| members.iter().all(|it| kind(it).is_some() && kind(it) == kind(&members[0])))
}
