//! Branch folding: removes the branches that the final order of blocks makes needless.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::base::graph::{Block, Graph};
use crate::codegen::machine::{Blocks, Link, Physical, Statement};
use crate::isa::{Inst, Opcode, Target, Unit};

pub fn fold(Physical { blocks, .. }: &mut Physical, _: &Target) {
    thread(blocks);
    empty_unreachable(blocks);
    // The first block with code, at or after each one.
    let mut landings: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    let mut next = None;
    for (block, statements) in blocks.iter_mut().rev() {
        let falls_there =
            |statement: &Statement| statement.destination().is_some_and(|to| to > block && landings[to] == next);
        while statements.pop_if(|last| falls_there(last)).is_some() {}
        if let [.., conditional, jump] = &mut statements[..]
            && let (true, Some(to)) = (jump.leaves() && falls_there(conditional), jump.destination())
            && let Some(opposite) = conditional.opcode().opposite_branch()
        {
            *conditional = Statement::branch(opposite, to, conditional.origins[0]);
            statements.pop();
        }
        if !statements.is_empty() {
            next = Some(block);
        }
        landings[block] = next;
    }
    merge(blocks);
}

/// Appends each block that no branch leads to or comes before to its predecessor, so that later passes see them as one.
fn merge(blocks: &mut Blocks) {
    let mut entered: SecondaryMap<Block, bool> = SecondaryMap::new();
    blocks.values().flatten().filter_map(Statement::destination).for_each(|block| entered[block] = true);
    let mut open = Block::ENTRY;
    for block in blocks.keys().skip(1) {
        if entered[block] || blocks[open].last().is_some_and(|last| last.opcode().info().unit == Unit::Branch) {
            open = block;
        } else {
            let statements = std::mem::take(&mut blocks[block]);
            blocks[open].extend(statements);
        }
    }
}

/// Sends each branch past the blocks that only lead on, and ends the program in place of a jump to its end.
fn thread(blocks: &mut Blocks) {
    let mut ends: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    for (block, statements) in blocks.iter().rev() {
        let onward = match &statements[..] {
            [] => Some(Block::new(block.index() + 1)).filter(|&next| blocks.is_valid(next)),
            [only] if only.leaves() => only.destination(),
            _ => None,
        };
        ends[block] = onward.map(|to| ends[to].unwrap_or(to));
    }
    let exits: Vec<bool> =
        blocks.values().map(|block| block.first().is_some_and(|first| first.opcode() == Opcode::S_ENDPGM)).collect();
    for (block, statements) in blocks.iter_mut() {
        for statement in statements.iter_mut().rev() {
            let Some(to) = statement.destination() else { break };
            let end = ends[to].unwrap_or(to);
            statement.link = Some(Link::Branch(end));
            if statement.leaves() && exits[end.index()] && end.index() != block.index() + 1 {
                *statement = Statement::new(Inst::new(Opcode::S_ENDPGM, [], []), statement.origins[0]);
            }
        }
    }
}

pub fn empty_unreachable(blocks: &mut Blocks) {
    let graph = Graph::new(|block| {
        let next = Block::new(block.index() + 1);
        let falls = blocks.is_valid(next) && !blocks[block].last().is_some_and(Statement::leaves);
        blocks[block].iter().filter_map(Statement::destination).chain(falls.then_some(next))
    });
    blocks.iter_mut().filter(|(block, _)| !graph.reaches(*block)).for_each(|(_, statements)| statements.clear());
}
