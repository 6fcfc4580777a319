//! Branches, loops and switches that an operation expands to.

use super::*;
use crate::ir::OpName::*;
use crate::ir::{Edge, Terminator};

/// A switch with more targets than this is searched by halves.
const LONGEST_CHAIN: usize = 6;

/// How a block of a switch ends. Its reader makes the edge to the target, with the arguments that it needs.
#[derive(Clone, Copy)]
pub struct Case<T> {
    pub target: T,
    /// The condition of the jump, and the block with the next test.
    unless: Option<(Value, Block)>,
}

impl<T> Case<T> {
    pub fn terminator(self, edge: Edge<'_>) -> Terminator<'_> {
        match self.unless {
            Some((taken, to)) => Terminator::Branch(taken, [edge, Edge { to, arguments: &[] }]),
            None => Terminator::Jump(edge),
        }
    }
}

impl<'a> Lowering<'_, 'a> {
    /// Gives the blocks that are left to end.
    pub fn switch<T: Copy + Ord>(
        &mut self,
        selector: Value,
        mut cases: Vec<(u64, T)>,
        default: T,
    ) -> Result<Vec<(Block, Case<T>)>> {
        cases.retain(|&(_, target)| target != default);
        cases.sort_unstable();
        let mut jumps = Vec::new();
        let mut ranges = vec![(self.b.block, &cases[..])];
        while let Some((block, cases)) = ranges.pop() {
            self.b.block = block;
            let mut by_target = cases.to_vec();
            by_target.sort_by_key(|&(_, target)| target);
            let groups: Vec<_> = by_target.chunk_by(|a, b| a.1 == b.1).collect();
            if groups.len() > LONGEST_CHAIN {
                let (low, high) = cases.split_at(cases.len() / 2);
                let below = self.op_with(Ult, selector, high[0].0);
                ranges.extend(self.fork(below).into_iter().zip([low, high]));
                continue;
            }
            for group in groups {
                let runs = group.chunk_by(|a, b| a.0.wrapping_add(1) == b.0);
                let tests: Parts = runs.map(|run| self.is_within(selector, run[0].0, run.len() as u64)).collect();
                let taken = self.fold(Or, &tests)?;
                let (next, _) = self.b.new_block(&[]);
                jumps.push((self.b.block, Case { target: group[0].1, unless: Some((taken, next)) }));
                self.b.block = next;
            }
            jumps.push((self.b.block, Case { target: default, unless: None }));
        }
        Ok(jumps)
    }

    fn is_within(&mut self, value: Value, first: u64, count: u64) -> Value {
        if count == 1 {
            return self.op_with(Ieq, value, first);
        }
        let distance = self.op_with(Isub, value, first);
        self.op_with(Ule, distance, count - 1)
    }

    /// Branches to two new blocks.
    pub fn fork(&mut self, condition: Value) -> [Block; 2] {
        let blocks = [(); 2].map(|()| self.b.new_block(&[]).0);
        self.b.terminate(Terminator::Branch(condition, blocks.map(|block| self.b.edge(block, &[]))));
        blocks
    }

    pub fn when(&mut self, condition: Value, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let [then, after] = self.fork(condition);
        self.b.block = then;
        body(self)?;
        self.b.jump(after, &[]);
        self.b.block = after;
        Ok(())
    }

    /// Runs `body` for each index from `start` to below `end`. It takes the carried values and gives the next ones.
    pub fn repeat<const N: usize>(
        &mut self,
        [start, end, step]: [Value; 3],
        carried: [Value; N],
        body: impl FnOnce(&mut Self, Value, [Value; N]) -> Result<[Value; N]>,
    ) -> Result<[Value; N]> {
        let first: Parts = carried.into_iter().chain([start]).collect();
        let widths: SmallVec<[Width; 4]> = first.iter().map(|&value| self.b.width(value)).collect();
        let (header, parameters) = self.b.new_block(&widths);
        let index = parameters[N];
        let carried = exactly(&parameters[..N])?;
        self.b.jump(header, &first);
        self.b.block = header;
        let more = self.op(Ult, &[index, end]);
        let [inside, after] = self.fork(more);
        self.b.block = inside;
        let mut next = Parts::from_slice(&body(self, index, carried)?);
        next.push(self.op_permitting(Iadd, Permissions::NUW, &[index, step]));
        self.b.jump(header, &next);
        self.b.block = after;
        Ok(carried)
    }
}
