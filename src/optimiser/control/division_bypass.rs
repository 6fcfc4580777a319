//! Bypasses slow division: each of 64 bits by a variable gets a shortcut for operands that fit in 32, as most do at run time.

use crate::ir::{Block, OpName, Value, Width};
use crate::optimiser::analysis::Analyses;
use crate::optimiser::body::{BlockData, Body, Edge, Exit, Values};

/// It leaves replacements to be carried out.
pub fn bypass_divisions(body: &mut Body, analyses: &Analyses) -> bool {
    if !body.live_nodes().iter().any(|&value| is_slow(body, value)) {
        return false;
    }
    let schedule = analyses.schedule(body);
    // For each pure value, how many of its block's effects come before its first use.
    let mut first_use = body.table(usize::MAX);
    for block in body.blocks.keys() {
        let effects = &body.blocks[block].effects;
        let nodes = schedule.nodes_in(block);
        let is_here = |value: &&Value| schedule.home[**value] == block;
        for (index, effect) in effects.iter().enumerate().rev() {
            effect.operands.iter().filter(is_here).for_each(|&value| first_use[value] = index);
        }
        for &value in nodes.iter().rev() {
            let index = first_use[value].min(effects.len());
            first_use[value] = index;
            for &operand in body.operands(value).iter().filter(is_here) {
                first_use[operand] = first_use[operand].min(index);
            }
        }
        let mut slow: Vec<Value> = nodes.iter().copied().filter(|&value| is_slow(body, value)).collect();
        slow.sort_by_key(|&value| first_use[value]);
        // A quotient and its remainder share a test. The block is split from its end, so that the indices hold.
        let mut groups: Vec<Values> = Vec::new();
        for value in slow {
            match groups.iter_mut().rev().take(8).find(|group| body.operands(group[0]) == body.operands(value)) {
                Some(group) => group.push(value),
                None => groups.push([value][..].into()),
            }
        }
        groups.iter().rev().for_each(|group| bypass(body, block, first_use[group[0]], group));
    }
    true
}

fn is_slow(body: &Body, value: Value) -> bool {
    use OpName::*;
    body.as_op(value).is_some_and(|(op, [_, divisor, _])| {
        matches!(op.name, Udiv | Urem | Sdiv | Srem) && op.width == Width::B64 && body.as_constant(divisor).is_none()
    })
}

/// Splits a block before an effect, and computes there some divisions that have the same operands.
fn bypass(body: &mut Body, block: Block, effect: usize, divisions: &[Value]) {
    use OpName::*;
    body.line = body.line_of(divisions[0]);
    let operands: Values = body.operands(divisions[0]).into();
    let [lows, highs]: [Values; 2] = [Lo, Hi].map(|half| operands.iter().map(|&it| body.op(half, &[it])).collect());
    let mut short = Values::new();
    let mut long = Values::new();
    for &division in divisions {
        let name = body.as_op(division).expect("a division is an operation").0.name;
        let word = body.op(if matches!(name, Udiv | Sdiv) { Udiv } else { Urem }, &lows);
        short.push(body.resize(word, Width::B64, false));
        // Equal values are one, so the long way needs a stand-in for its divisor until the replacements are made.
        let divisor = body.pin(Width::B64);
        body.replace(divisor, operands[1]);
        long.push(body.op(name, &[operands[0], divisor]));
    }
    let parameters = body.pin_like(divisions);
    divisions.iter().zip(&parameters).for_each(|(&division, &parameter)| body.replace(division, parameter));
    let data = &mut body.blocks[block];
    let effects = data.effects.split_off(effect);
    let exit = std::mem::take(&mut data.exit);
    let join = body.blocks.push(BlockData { parameters, effects, exit, ..BlockData::default() });
    let arms = [short, long].map(|arguments| Edge::bare(body.new_block(Exit::Jump(Edge { to: join, arguments }))));
    let either = body.op(Or, &highs);
    body.blocks[block].exit = Exit::Branch(body.op_with(Ieq, either, 0), arms);
}
