//! Turns values into variables, so that blocks can be copied and edges moved, and variables back into values.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::body::{Action, Body, Effect, Variable};
use super::flow::Flow;
use super::schedule::Schedule;
use crate::collections::Map;
use crate::graph::Dominators;
use crate::ir::{Block, Line, Value};

/// Sends a value through a variable wherever `crosses(definition, use)` holds of its blocks. Gives each new variable
/// with the block that sets it. The schedule is out of date afterwards.
pub fn demote(
    body: &mut Body,
    flow: &Flow,
    schedule: &Schedule,
    crosses: impl Fn(Block, Block) -> bool,
) -> Vec<(Variable, Block)> {
    let mut renamed: SecondaryMap<Value, Option<Value>> = body.table(None);
    let mut variables: Map<Value, Variable> = Map::default();
    let mut reads: Map<(Variable, Block), Value> = Map::default();
    let mut gets: SecondaryMap<Block, Vec<Effect>> = SecondaryMap::new();
    let mut sets = Vec::new();
    let mut read = |body: &mut Body, value: Value, current: Value, block: Block| {
        let (home, earliest) = (schedule.home[value], schedule.earliest[value]);
        if home == block || earliest == Block::ENTRY || !crosses(home, block) || !crosses(earliest, block) {
            return current;
        }
        let variable = *variables.entry(value).or_insert_with(|| {
            let variable = body.variables.push(body.width(value));
            sets.push((variable, home, current));
            variable
        });
        *reads.entry((variable, block)).or_insert_with(|| {
            let result = body.pin(body.width(value));
            gets[block].push(Effect::new(Action::Get(variable), &[], &[result], Line::default()));
            result
        })
    };
    for &value in &schedule.nodes {
        let block = schedule.home[value];
        let new = body.rebuild(value, |body, operand| read(body, operand, renamed[operand].unwrap_or(operand), block));
        renamed[value] = Some(new);
    }
    for &block in &flow.graph.order {
        body.edit(block, |body, data| data.map_uses(|value| read(body, value, renamed[value].unwrap_or(value), block)));
    }
    for (block, gets) in gets.iter_mut() {
        body.blocks[block].effects.splice(0..0, gets.drain(..));
    }
    for &(variable, block, value) in &sets {
        body.blocks[block].effects.push(Effect::new(Action::Set(variable), &[value], &[], Line::default()));
    }
    sets.into_iter().map(|(variable, block, _)| (variable, block)).collect()
}

/// Removes every variable, by the method of Cytron and others. Each pair in `forced` gets a parameter even where one
/// value arrives. It leaves replacements to be carried out, and dead parameters.
pub fn construct(body: &mut Body, forced: &[(Variable, Block)]) {
    if body.variables.is_empty() {
        return;
    }
    let graph = body.graph();
    let dominators = Dominators::new(&graph);
    let mut frontiers: SecondaryMap<Block, SmallVec<[Block; 2]>> = SecondaryMap::new();
    let mut setters: SecondaryMap<Variable, SmallVec<[Block; 2]>> = SecondaryMap::new();
    let mut read_on_entry: SecondaryMap<Variable, bool> = SecondaryMap::new();
    for &block in &graph.order {
        for &from in &graph.predecessors[block] {
            let mut runner = Some(from);
            while let Some(at) =
                runner.filter(|&at| runner != dominators.parent(block) && frontiers[at].last() != Some(&block))
            {
                frontiers[at].push(block);
                runner = dominators.parent(at);
            }
        }
        for effect in &body.blocks[block].effects {
            match effect.action {
                Action::Get(variable) if setters[variable].last() != Some(&block) => read_on_entry[variable] = true,
                Action::Set(variable) if setters[variable].last() != Some(&block) => setters[variable].push(block),
                _ => {}
            }
        }
    }

    let mut joins: SecondaryMap<Block, Vec<(Variable, Value)>> = SecondaryMap::new();
    let mut wanted: SecondaryMap<Variable, Vec<Block>> = SecondaryMap::new();
    forced.iter().for_each(|&(variable, block)| wanted[variable].push(block));
    for variable in body.variables.keys().filter(|&variable| read_on_entry[variable]) {
        let mut pending = std::mem::take(&mut wanted[variable]);
        pending.extend(setters[variable].iter().flat_map(|&block| &frontiers[block]));
        while let Some(block) = pending.pop() {
            if joins[block].last().is_none_or(|&(last, _)| last != variable) {
                joins[block].push((variable, body.new_parameter(block, body.variables[variable])));
                pending.extend(&frontiers[block]);
            }
        }
    }

    let widths = std::mem::take(&mut body.variables);
    let mut current: Vec<Value> = widths.values().map(|&width| body.undefined(width)).collect();
    let mut undo: Vec<(Variable, Value)> = Vec::new();
    // Each block, with the length that `undo` had at the end of its dominator.
    let mut stack = vec![(Block::ENTRY, 0)];
    while let Some((block, mark)) = stack.pop() {
        undo.drain(mark..).rev().for_each(|(variable, value)| current[variable.index()] = value);
        let mut set = |current: &mut [Value], variable: Variable, value| {
            undo.push((variable, std::mem::replace(&mut current[variable.index()], value)));
        };
        joins[block].iter().for_each(|&(variable, parameter)| set(&mut current, variable, parameter));
        body.edit(block, |body, data| {
            data.effects.retain(|effect| {
                match effect.action {
                    Action::Get(variable) => body.replace(effect.results[0], current[variable.index()]),
                    Action::Set(variable) => set(&mut current, variable, effect.operands[0]),
                    _ => return true,
                }
                false
            });
            for edge in data.exit.edges_mut() {
                edge.arguments.extend(joins[edge.to].iter().map(|(variable, _)| current[variable.index()]));
            }
        });
        stack.extend(dominators.children[block].iter().map(|&child| (child, undo.len())));
    }
}

/// Makes values leave loops only as arguments of exit edges.
pub fn close_loops(body: &mut Body, flow: &Flow, schedule: &Schedule) {
    let leaves = |home, user| flow.loops.innermost(home).is_some_and(|this| !flow.holds(this, user));
    let mut forced = Vec::new();
    for (variable, home) in demote(body, flow, schedule, leaves) {
        let targets = flow.loops.around(home).flat_map(|this| flow.exits(this)).map(|(_, to)| to);
        forced.extend(targets.filter(|&to| flow.dominators.dominates(home, to)).map(|to| (variable, to)));
    }
    construct(body, &forced);
    body.apply_replacements();
    super::dead::remove(body);
}
