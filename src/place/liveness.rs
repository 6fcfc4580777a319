//! Which registers are live at the end of each block's body.

use cranelift_entity::SecondaryMap;

use crate::graph::Block;
use crate::machine::{File, Linear, Reg};

/// For each block, the registers that its tail or a later block reads. Conditions are not among them.
pub(super) fn after_bodies(linear: &Linear) -> SecondaryMap<Block, Vec<Reg>> {
    let mut homes: SecondaryMap<Reg, Option<Block>> = SecondaryMap::with_capacity(linear.files.len());
    let entry = &linear.frame.entry;
    let arguments = entry.arguments.into_iter().flatten();
    let given = arguments.chain(entry.group_ids.into_iter().chain(entry.local_ids).flatten());
    given.for_each(|reg| homes[reg] = Some(Block::ENTRY));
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
    uses.retain(|&(reg, ..)| homes[reg].is_some() && linear.files[reg] != File::Scc);
    uses.sort_unstable();

    let graphs = [linear.linear_graph(), linear.logical_graph()];
    let mut live: SecondaryMap<Block, Vec<Reg>> = SecondaryMap::new();
    let mut stack = Vec::new();
    for (reg, block, is_late) in uses {
        let predecessors = &graphs[usize::from(linear.files[reg] == File::Vgpr)].predecessors;
        if is_late {
            stack.push(block);
        } else {
            stack.extend(&predecessors[block]);
        }
        while let Some(block) = stack.pop() {
            if live[block].last() != Some(&reg) {
                live[block].push(reg);
                stack.extend(predecessors[block].iter().filter(|_| homes[reg] != Some(block)));
            }
        }
    }
    live
}
