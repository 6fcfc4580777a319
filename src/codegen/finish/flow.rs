//! Forward data-flow analysis along the paths that a wave follows, for passes that insert instructions.

use std::collections::BTreeSet;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use crate::base::graph::Block;
use crate::codegen::machine::{Blocks, Link, Statement};
use crate::isa::{Inst, Issue, Opcode, Target};

/// What becomes of one statement.
#[derive(Default)]
pub struct Edit {
    pub before: SmallVec<[Inst; 1]>,
    pub remove: bool,
    /// For an instruction that can wait by itself.
    pub wait: Option<u8>,
}

/// What may still be going on at some point of a program. At its entry, nothing is.
pub trait State: Clone + Default {
    /// Takes in what may be going on in `other`, and tells whether that added anything.
    fn join(&mut self, other: &Self) -> bool;

    /// Goes past one statement, as edited.
    fn step(&mut self, issue: &Issue, target: &Target) -> Edit;
}

pub fn rewrite<S: State>(blocks: &mut Blocks, target: &Target) {
    edits::<S>(blocks, target).into_iter().zip(blocks.values_mut()).for_each(|(edits, block)| apply(block, edits));
}

/// Finds the state at the start of each block, and gives each block's edits with the indices of their statements.
pub fn edits<S: State>(blocks: &Blocks, target: &Target) -> Vec<Vec<(usize, Edit)>> {
    let mut entries: SecondaryMap<Block, S> = SecondaryMap::new();
    let mut found: Vec<Vec<(usize, Edit)>> = Vec::new();
    found.resize_with(blocks.len(), Vec::new);
    // Lowest first, so that a loop settles before the code after it is looked at.
    let mut stale: BTreeSet<Block> = blocks.keys().collect();
    // Any return may lead to the block after any call.
    let ends_in_call = |block: &Block| blocks[*block].last().is_some_and(|last| last.opcode() == Opcode::S_CALL_B64);
    let continuations: Vec<Block> = blocks.keys().filter(ends_in_call).map(|it| Block::new(it.index() + 1)).collect();
    let mut returned = S::default();
    while let Some(block) = stale.pop_first() {
        let mut state = entries[block].clone();
        let mut reach = |to: Block, state: &S| {
            if entries[to].join(state) {
                stale.insert(to);
            }
        };
        let edits = &mut found[block.index()];
        edits.clear();
        for (index, statement) in blocks[block].iter().enumerate() {
            let edit = state.step(&statement.issue, target);
            if edit.remove || edit.wait.is_some() || !edit.before.is_empty() {
                edits.push((index, edit));
            }
            if let Some(to) = statement.destination() {
                reach(to, &state);
            } else if statement.link == Some(Link::Return) && returned.join(&state) {
                continuations.iter().for_each(|&to| reach(to, &returned));
            }
        }
        let next = Block::new(block.index() + 1);
        if blocks.is_valid(next) && !blocks[block].last().is_some_and(Statement::leaves) {
            reach(next, &state);
        }
    }
    found
}

/// Makes edits that are sorted by the index of their statement, one to a statement.
pub fn apply(block: &mut Vec<Statement>, edits: Vec<(usize, Edit)>) {
    if edits.is_empty() {
        return;
    }
    let old = std::mem::replace(block, Vec::with_capacity(block.len() + edits.len()));
    let mut edits = edits.into_iter().peekable();
    for (index, mut statement) in old.into_iter().enumerate() {
        if let Some((_, edit)) = edits.next_if(|edit| edit.0 == index) {
            block.extend(edit.before.into_iter().map(|inst| Statement::new(inst, Default::default())));
            edit.wait.inspect(|&wait| statement.issue.inst.modifiers.wait = wait);
            if edit.remove {
                continue;
            }
        }
        block.push(statement);
    }
}
