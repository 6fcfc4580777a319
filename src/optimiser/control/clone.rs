//! Copies blocks. Whatever leaves them must have gone into variables first.

use crate::base::collections::Map;
use crate::ir::{Block, Value};
use crate::optimiser::analysis::Schedule;
use crate::optimiser::body::{BlockData, Body, Edge, Exit};

/// Copies those of `blocks` that the first can reach, with `arguments` for its parameters, and gives each one's copy.
/// Edges that lead to the first, or to none of them, keep their targets.
pub fn copy_blocks(
    body: &mut Body,
    schedule: &Schedule,
    blocks: std::ops::RangeInclusive<Block>,
    arguments: &[Value],
) -> Map<Block, Block> {
    let (first, last) = blocks.into_inner();
    let mut values: Map<Value, Value> =
        body.blocks[first].parameters.iter().copied().zip(arguments.iter().copied()).collect();
    let mut copies: Map<Block, Block> = [(first, body.new_block(Exit::Unreachable))].into_iter().collect();
    for block in (first.as_u32()..=last.as_u32()).map(Block::from_u32) {
        let Some(&copy) = copies.get(&block) else { continue };
        let BlockData { mut effects, mut exit, .. } = body.blocks[block].clone();
        for result in effects.iter_mut().flat_map(|effect| &mut effect.results) {
            let new = body.pin(body.width(*result));
            values.insert(std::mem::replace(result, new), new);
        }
        for &value in schedule.nodes_in(block).iter().filter(|&&value| schedule.earliest[value] >= first) {
            let new = body.rebuild(value, |_, operand| values.get(&operand).copied().unwrap_or(operand));
            values.insert(value, new);
        }
        let rename = |value| values.get(&value).copied().unwrap_or(value);
        effects.iter_mut().flat_map(|effect| &mut effect.operands).for_each(|value| *value = rename(*value));
        exit.map_operands(rename);
        if let Some(truth) = exit.condition().and_then(|condition| body.as_constant(condition)) {
            exit = Exit::Jump(exit.edges()[usize::from(truth == 0)].clone());
        }
        for Edge { to, .. } in exit.edges_mut().iter_mut().filter(|edge| first < edge.to && edge.to <= last) {
            let old = *to;
            *to = *copies.entry(old).or_insert_with(|| {
                let new = body.new_block(Exit::Unreachable);
                let parameters = body.blocks[old].parameters.clone();
                body.blocks[new].parameters = body.pin_like(&parameters);
                body.blocks[new].unroll = body.blocks[old].unroll;
                values.extend(parameters.into_iter().zip(body.blocks[new].parameters.clone()));
                new
            });
        }
        (body.blocks[copy].effects, body.blocks[copy].exit) = (effects, exit);
    }
    copies
}

/// Copies `blocks` for the jump at the end of `from`, which leads to the first of them.
pub fn copy_after(
    body: &mut Body,
    schedule: &Schedule,
    blocks: std::ops::RangeInclusive<Block>,
    from: Block,
) -> Map<Block, Block> {
    let first = *blocks.start();
    let arguments = body.arguments(from, first).to_vec();
    let copies = copy_blocks(body, schedule, blocks, &arguments);
    body.blocks[from].exit = Exit::Jump(Edge::bare(copies[&first]));
    copies
}
