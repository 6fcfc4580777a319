//! Runs of consecutive blocks that a walk backwards may cross in one step.

use std::collections::BinaryHeap;
use std::ops::Range;

use cranelift_entity::EntityRef;

use super::*;

/// How many steps the search for one run may take, for each edge into its end.
const STEPS: usize = 8;

impl Graph {
    /// For each block, the start of a run of blocks that ends in it. Every block of the run leads to that end by forward
    /// edges, and only the start has predecessors outside the run. A block with no longer run starts its own.
    fn runs(&self, count: usize) -> Vec<Block> {
        let mut starts = Vec::<Block>::with_capacity(count);
        let mut waiting = BinaryHeap::new();
        for end in (0..count).map(Block::new) {
            waiting.clear();
            // The blocks from `covered` on lead to the end, and none but it has a predecessor before `lowest`.
            let mut covered = end;
            let mut lowest = end;
            let mut start = end;
            let mut steps = 0..STEPS * self.predecessors[end].len();
            loop {
                let entries = &self.predecessors[covered];
                if steps.nth(entries.len()).is_none() || entries.iter().any(|&from| from >= end) {
                    break;
                }
                waiting.extend(entries);
                lowest = entries.iter().copied().fold(lowest, Block::min);
                let next = std::iter::from_fn(|| waiting.pop()).find(|&from: &Block| from < covered);
                let Some(from) = next.filter(|from| from.index() + 1 == covered.index()) else { break };
                covered = starts[from.index()];
                if covered <= lowest {
                    start = covered;
                }
            }
            starts.push(start);
        }
        starts
    }
}

/// Follows values from their uses back to their definitions.
pub struct LiveWalk<'g> {
    graph: &'g Graph,
    /// Whatever is live into a block is live from the start of its run on, or from its definition in that.
    runs: Vec<Block>,
    /// The last walk that went on to each block's predecessors.
    followed: SecondaryMap<Block, u32>,
    walks: u32,
}

impl<'g> LiveWalk<'g> {
    pub fn new(graph: &'g Graph, blocks: usize) -> Self {
        Self { graph, runs: graph.runs(blocks), followed: SecondaryMap::new(), walks: 0 }
    }

    /// Empties `live_in`, the blocks that a value from `home` is live into, and reports the stretches of blocks that it
    /// is therefore live out of. They may overlap, and one that has `home` starts with it.
    pub fn trace(&mut self, home: Block, live_in: &mut Vec<Block>, mut live_out: impl FnMut(Range<Block>)) {
        self.walks += 1;
        while let Some(block) = live_in.pop() {
            let first = self.runs[block.index()];
            if (first..block).contains(&home) {
                live_out(home..block);
                continue;
            } else if first < block {
                live_out(first..block);
            }
            if std::mem::replace(&mut self.followed[first], self.walks) != self.walks {
                for &from in &self.graph.predecessors[first] {
                    live_out(from..Block::new(from.index() + 1));
                    live_in.extend((from != home).then_some(from));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_takes_in_branches_and_stops_at_a_loop() {
        let successors: [&[usize]; 8] = [&[1, 4], &[2, 3], &[3], &[5], &[5], &[6], &[7], &[6]];
        let graph = Graph::new(|block| successors[block.index()].iter().map(|&to| Block::new(to)));
        assert_eq!(graph.runs(8), [0, 0, 0, 0, 4, 0, 6, 6].map(Block::new));
    }

    #[test]
    fn a_run_takes_in_the_loops_that_lie_wholly_within_it() {
        let successors: [&[usize]; 6] = [&[1], &[2], &[3], &[2, 4], &[1, 5], &[]];
        let graph = Graph::new(|block| successors[block.index()].iter().map(|&to| Block::new(to)));
        assert_eq!(graph.runs(6), [0, 1, 2, 2, 1, 0].map(Block::new));
    }

    #[test]
    fn a_walk_finds_what_a_search_edge_by_edge_finds() {
        // Each of six blocks leads to the next, and to one of blocks 1 to 6.
        for code in (0..6usize.pow(6)).step_by(7) {
            let successors =
                |at: usize| [at + 1, 1 + code / 6usize.pow(at as u32) % 6].into_iter().filter(move |_| at < 6);
            let graph = Graph::new(|block| successors(block.index()).map(Block::new));
            let mut walk = LiveWalk::new(&graph, 7);
            let dominators = Dominators::new(&graph);
            let pairs = (1..7).flat_map(|used| (0..used).map(move |home| (Block::new(home), Block::new(used))));
            for (home, used) in pairs.filter(|&(home, used)| dominators.dominates(home, used)) {
                let mut found = [false; 7];
                let mut wanted = [false; 7];
                let mut waiting = vec![used];
                walk.trace(home, &mut vec![used], |blocks| found[blocks.start.index()..blocks.end.index()].fill(true));
                while let Some(block) = waiting.pop() {
                    let is_new = |from: &&Block| !std::mem::replace(&mut wanted[from.index()], true) && **from != home;
                    waiting.extend(graph.predecessors[block].iter().filter(is_new));
                }
                assert_eq!(found, wanted, "{code}: from {home} to {used}");
            }
        }
    }

    #[test]
    fn every_run_of_every_small_graph_is_closed_and_leads_to_its_end() {
        // Each of five blocks has two successors among blocks 1 to 5.
        for code in (0..25usize.pow(5)).step_by(1009) {
            let successor = |digit: usize| Block::new(1 + code / 5usize.pow(digit as u32) % 5);
            let graph = Graph::new(|block| (2 * block.index()..10).take(2).map(successor));
            for (end, start) in graph.runs(6).into_iter().enumerate().map(|(end, start)| (Block::new(end), start)) {
                for block in (start.index()..end.index()).map(Block::new) {
                    assert!(graph.successors[block].iter().any(|&to| block < to && to <= end), "{code}");
                    let next = Block::new(block.index() + 1);
                    assert!(graph.predecessors[next].iter().all(|from| (start..end).contains(from)), "{code}");
                }
            }
        }
    }
}
