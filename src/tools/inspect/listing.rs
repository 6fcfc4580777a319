//! A kernel's final code, line by line.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::Subject;
use crate::base::graph::Block;
use crate::codegen::machine::{Origin, Statement};
use crate::isa::{Opcode, Operand};

/// One instruction, or a dual-issue pair.
pub struct Row {
    /// Where a branch leads here.
    pub label: Option<String>,
    pub text: String,
    pub origins: Vec<Origin>,
    /// The VGPRs and the SGPRs that hold a value as it starts or ends.
    pub live: [u32; 2],
}

/// A bit for each VGPR, in two words, and for each SGPR.
type Live = [u128; 3];

fn registers(operands: &[Operand], set: &mut Live) {
    for &operand in operands {
        let (first, count) = match operand {
            Operand::Vgpr { first, count } => (first, count),
            Operand::Sgpr { first, count } => (256 + first, count),
            _ => continue,
        };
        (first..first + u16::from(count)).for_each(|bit| set[usize::from(bit / 128)] |= 1 << (bit % 128));
    }
}

/// Walks a block backwards, tells `visit` what is live before and after each statement, and gives what is at its start.
fn walk(subject: &Subject, block: Block, starts: &SecondaryMap<Block, Live>, mut visit: impl FnMut([Live; 2])) -> Live {
    let mut live = starts[Block::new(block.index() + 1)];
    for statement in subject.stages.compiled.kernel.code.blocks[block].iter().rev() {
        let leaves = matches!(statement.issue.inst.opcode, Opcode::S_BRANCH | Opcode::S_ENDPGM);
        let elsewhere = statement.destination().map(|to| starts[to]).unwrap_or_default();
        let mut reads = Live::default();
        let mut writes = Live::default();
        for inst in statement.issue.insts() {
            registers(&inst.sources, &mut reads);
            registers(&inst.results, &mut writes);
        }
        let after: Live = std::array::from_fn(|at| elsewhere[at] | writes[at] | if leaves { 0 } else { live[at] });
        live = std::array::from_fn(|at| after[at] & !writes[at] | reads[at]);
        visit([live, after]);
    }
    live
}

pub fn rows(subject: &Subject) -> Vec<Row> {
    let code = &subject.stages.compiled.kernel.code;
    let target = &subject.compiler.target;
    let mut starts = SecondaryMap::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in code.blocks.keys().rev() {
            let live = walk(subject, block, &starts, |_| ());
            changed |= std::mem::replace(&mut starts[block], live) != live;
        }
    }
    let mut labelled = SecondaryMap::new();
    code.statements().filter_map(Statement::destination).for_each(|block| labelled[block] = true);
    let mut rows = Vec::new();
    let mut label = None::<String>;
    for (block, statements) in &code.blocks {
        let mut pressures = Vec::new();
        walk(subject, block, &starts, |sets| {
            let [before, after] = sets.map(|set| [set[0].count_ones() + set[1].count_ones(), set[2].count_ones()]);
            pressures.push([0, 1].map(|file| before[file].max(after[file])));
        });
        if labelled[block] {
            label = Some(label.map_or(String::new(), |earlier| earlier + " ") + &format!("L{}:", block.index()));
        }
        for (statement, live) in statements.iter().zip(pressures.into_iter().rev()) {
            let text = match statement.destination() {
                Some(to) => format!("{} L{}", statement.issue.inst.opcode, to.index()),
                None => statement.issue.text(target).to_string(),
            };
            let origins = statement.origins[..statement.issue.insts().count()].to_vec();
            rows.push(Row { label: label.take(), text, origins, live });
        }
    }
    rows
}
