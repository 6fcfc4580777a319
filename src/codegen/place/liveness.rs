//! Liveness analysis for the scheduler: which registers are live at the end of each block's body.

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::base::graph::{Block, LiveWalk};
use crate::codegen::machine::{File, Linear, Reg};

/// The registers that each block's tail or a later block reads. Conditions are not among them.
pub(super) struct LiveOut {
    /// The blocks for each register, in order, with gaps between them.
    stretches: Vec<(Reg, Range<Block>)>,
    is_ever_live: SecondaryMap<Reg, bool>,
    /// For each block, how many are VGPRs and how many SGPRs.
    counts: Vec<[i32; 2]>,
}

impl LiveOut {
    pub fn new(linear: &Linear) -> Self {
        let stretches = stretches(linear);
        let mut is_ever_live = SecondaryMap::new();
        let mut counts = vec![[0; 2]; linear.blocks.len() + 1];
        for (reg, blocks) in &stretches {
            let file = usize::from(!linear.files[*reg].is_vector());
            is_ever_live[*reg] = true;
            counts[blocks.start.index()][file] += 1;
            counts[blocks.end.index()][file] -= 1;
        }
        for index in 1..counts.len() {
            counts[index] = [0, 1].map(|file| counts[index - 1][file] + counts[index][file]);
        }
        Self { stretches, is_ever_live, counts }
    }

    pub fn has(&self, block: Block, reg: Reg) -> bool {
        let before = || self.stretches.partition_point(|(other, blocks)| (*other, blocks.end) <= (reg, block));
        self.is_ever_live[reg] && self.stretches.get(before()).is_some_and(|it| it.0 == reg && it.1.start <= block)
    }

    pub fn counts(&self, block: Block) -> [i32; 2] {
        self.counts[block.index()]
    }

    /// It takes time for every register of the kernel.
    pub fn all(&self, block: Block) -> impl Iterator<Item = Reg> {
        self.stretches.iter().filter(move |(_, blocks)| blocks.contains(&block)).map(|&(reg, _)| reg)
    }
}

fn stretches(linear: &Linear) -> Vec<(Reg, Range<Block>)> {
    let mut homes: SecondaryMap<Reg, Option<Block>> = SecondaryMap::with_capacity(linear.files.len());
    let entry = &linear.frame.entry;
    let given = entry.user_values().chain(entry.group_ids.into_iter().chain(entry.local_ids).flatten());
    given.chain(entry.parameters.iter().map(|it| it.0)).for_each(|reg| homes[reg] = Some(Block::ENTRY));
    // A register, a block, and whether the use is after that block's body.
    let mut uses: Vec<(Reg, Block, bool)> = Vec::new();
    for (block, data) in &linear.blocks {
        for phi in &data.phis {
            homes[phi.result] = Some(block);
            uses.extend(phi.incoming.iter().filter_map(|&(from, value)| Some((value.reg()?, from, true))));
        }
        for inst in data.head.iter().chain(&data.body) {
            uses.extend(inst.uses().filter(|&reg| homes[reg] != Some(block)).map(|reg| (reg, block, false)));
            inst.defs().for_each(|reg| homes[reg] = Some(block));
        }
        for inst in &data.tail {
            uses.extend(inst.uses().map(|reg| (reg, block, true)));
            inst.defs().for_each(|reg| homes[reg] = Some(block));
        }
    }
    uses.retain(|&(reg, ..)| linear.files[reg] != File::Scc);
    uses.sort_unstable();

    let graphs = [linear.linear_graph(), linear.logical_graph()];
    let mut walks = graphs.each_ref().map(|graph| LiveWalk::new(graph, linear.blocks.len()));
    let mut stretches = Vec::new();
    let mut live_in = Vec::new();
    for uses in uses.chunk_by(|a, b| a.0 == b.0) {
        let reg = uses[0].0;
        let first = stretches.len();
        let Some(home) = homes[reg] else { continue };
        for &(_, block, is_late) in uses {
            stretches.extend(is_late.then(|| (reg, block..Block::new(block.index() + 1))));
            live_in.extend((!is_late || block != home).then_some(block));
        }
        let walk = &mut walks[usize::from(linear.files[reg] == File::Vgpr)];
        walk.trace(home, &mut live_in, |blocks| stretches.push((reg, blocks)));
        // They come in long runs, which this sort makes use of.
        stretches[first..].sort_by_key(|(_, blocks)| blocks.start);
    }
    stretches.dedup_by(|(reg, next), (same, kept)| {
        let touches = reg == same && next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    stretches
}
