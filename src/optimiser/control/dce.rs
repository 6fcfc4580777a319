//! Dead code elimination, by marking from the needed effects: removes loads, wave operations and parameters.

use smallvec::SmallVec;

use crate::ir::{Block, Value};
use crate::optimiser::body::{Body, Edge, Values};

/// Where a pinned value comes from.
#[derive(Clone, Copy)]
enum Source {
    Nowhere,
    Parameter(Block, u32),
    Effect(Block, u32),
}

pub fn remove(body: &mut Body) {
    let mut sources = body.table(Source::Nowhere);
    let mut incoming: Vec<SmallVec<[&Edge; 2]>> = vec![SmallVec::new(); body.blocks.len()];
    let mut stack: Vec<Value> = Vec::new();
    for (block, data) in &body.blocks {
        data.parameters.iter().zip(0..).for_each(|(&value, index)| sources[value] = Source::Parameter(block, index));
        for (effect, index) in data.effects.iter().zip(0..) {
            match effect.is_needed() {
                true => stack.extend(&effect.operands),
                false => effect.results.iter().for_each(|&value| sources[value] = Source::Effect(block, index)),
            }
        }
        stack.extend(data.exit.condition());
        data.exit.edges().iter().for_each(|edge| incoming[edge.to.as_u32() as usize].push(edge));
    }
    let mut live = body.table(false);
    while let Some(value) = stack.pop() {
        if std::mem::replace(&mut live[value], true) {
            continue;
        }
        match sources[value] {
            Source::Nowhere => stack.extend(body.operands(value).iter().filter(|&&operand| !live[operand])),
            Source::Effect(block, index) => stack.extend(&body.blocks[block].effects[index as usize].operands),
            Source::Parameter(block, index) => {
                stack.extend(incoming[block.as_u32() as usize].iter().map(|edge| edge.arguments[index as usize]));
            }
        }
    }
    drop(incoming);
    for data in body.blocks.values_mut() {
        data.effects.retain(|effect| effect.is_needed() || effect.results.iter().any(|&value| live[value]));
    }
    retain_parameters(body, |value| live[value]);
}

/// Drops the other parameters, and their arguments.
pub fn retain_parameters(body: &mut Body, keep: impl Fn(Value) -> bool) {
    for block in body.blocks.keys() {
        for index in 0..body.blocks[block].exit.edges().len() {
            let edge = &body.blocks[block].exit.edges()[index];
            let parameters = &body.blocks[edge.to].parameters;
            if !parameters.iter().all(|&value| keep(value)) {
                let pairs = parameters.iter().zip(&edge.arguments);
                let kept: Values = pairs.filter(|&(&value, _)| keep(value)).map(|(_, &argument)| argument).collect();
                body.blocks[block].exit.edges_mut()[index].arguments = kept;
            }
        }
    }
    body.blocks.values_mut().for_each(|data| data.parameters.retain(|value| keep(*value)));
}
