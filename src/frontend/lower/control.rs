//! Branches, loops and switches that an operation expands to.

use std::ops::DerefMut;

use super::*;
use crate::ir::Edge;

/// A switch with more targets than this is searched by halves.
const LONGEST_CHAIN: usize = 6;

/// Lowers a switch to a binary search, and then a chain of tests. The reader's `edge` gives each its phis' arguments.
pub fn switch<'t, 'a: 't, R: DerefMut<Target = Lowering<'t, 'a>>, T: Copy + Ord>(
    reader: &mut R,
    selector: Value,
    cases: Vec<(u64, T)>,
    default: T,
    mut edge: impl FnMut(&mut R, T) -> Result<Edge<'a>>,
) -> Result<()> {
    for (block, target, unless) in reader.tests(selector, cases, default)? {
        reader.b.block = block;
        let edge = edge(reader, target)?;
        let branch = |(taken, to)| Terminator::Branch(taken, [edge, Edge { to, arguments: &[] }]);
        reader.b.terminate(unless.map_or(Terminator::Jump(edge), branch));
    }
    Ok(())
}

/// A block of a switch that is left to end: its target, the condition of that jump, and the block with the next test.
type Case<T> = (Block, T, Option<(Value, Block)>);

impl Lowering<'_, '_> {
    /// Ends the prologue, and goes on in the block after it.
    pub fn start_body(&mut self) {
        let (first, _) = self.b.new_block(&[]);
        self.b.jump(first, &[]);
        self.b.block = first;
    }

    pub fn add_parameters(&mut self, block: Block, widths: impl Iterator<Item = Width>) -> Parts {
        let parts: Parts = widths.map(|width| self.b.function.widths.push(width)).collect();
        self.b.function.blocks[block].parameters.extend(&parts);
        parts
    }

    /// Names the current line of the user's source, if it is known.
    pub fn at_source_line(&self, error: Error) -> Error {
        match (self.output.module.files.get(self.b.line.file as usize), self.b.line.number) {
            (Some(file), number @ 1..) => error.within(format_args!("{file}:{number}")),
            _ => error,
        }
    }

    fn tests<T: Copy + Ord>(&mut self, selector: Value, mut cases: Vec<(u64, T)>, default: T) -> Result<Vec<Case<T>>> {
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
                let below = self.emit((Ult, selector, high[0].0));
                ranges.extend(self.fork(below).into_iter().zip([low, high]));
                continue;
            }
            for group in groups {
                let runs = group.chunk_by(|a, b| a.0.wrapping_add(1) == b.0);
                let tests: Parts = runs.map(|run| self.is_within(selector, run[0].0, run.len() as u64)).collect();
                let taken = self.fold(Or, &tests)?;
                let (next, _) = self.b.new_block(&[]);
                jumps.push((self.b.block, group[0].1, Some((taken, next))));
                self.b.block = next;
            }
            jumps.push((self.b.block, default, None));
        }
        Ok(jumps)
    }

    fn is_within(&mut self, value: Value, first: u64, count: u64) -> Value {
        if count == 1 { self.emit((Ieq, value, first)) } else { self.emit((Ule, (Isub, value, first), count - 1)) }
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
        let more = self.emit((Ult, index, end));
        let [inside, after] = self.fork(more);
        self.b.block = inside;
        let mut next = Parts::from_slice(&body(self, index, carried)?);
        next.push(self.op_permitting(Iadd, Permissions::NUW, &[index, step]));
        self.b.jump(header, &next);
        self.b.block = after;
        Ok(carried)
    }
}
