//! Demotes values to variables, so that blocks can be copied and edges moved, and constructs SSA form again (mem2reg), by
//! the dominance frontiers of Cytron and others (1991).

use std::cmp::Reverse;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::analysis::{Cfg, Schedule};
use super::body::{Action, Body, Effect, Variable};
use crate::base::collections::Map;
use crate::base::graph::{Dominators, Graph};
use crate::ir::{Block, Line, Value};

/// Sends a value through a variable wherever `crosses(definition, use)` holds of its blocks. Gives each new variable
/// with the block that sets it. The schedule is out of date afterwards.
pub fn demote(
    body: &mut Body,
    cfg: &Cfg,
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
    for &block in &cfg.graph.order {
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

/// What is known of the paths from the entry to each read of a variable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reads {
    /// Each sets it. So it is for what [`demote`] made, for as long as blocks are only copied.
    FollowSets,
    MayComeFirst,
}

/// Removes every variable. It leaves replacements to be carried out, and dead parameters.
pub fn construct(body: &mut Body, reads: Reads) {
    construct_with(body, reads, SecondaryMap::new());
}

/// The blocks that read and set a variable.
#[derive(Clone, Default)]
struct Occurrences {
    setters: SmallVec<[Block; 2]>,
    /// The deepest block that dominates them all.
    root: Option<Block>,
    /// The first block that reads it before it sets it.
    first_reader: Option<Block>,
}

impl Occurrences {
    fn of(body: &Body, graph: &Graph, dominators: &Dominators) -> SecondaryMap<Variable, Self> {
        let mut all: SecondaryMap<Variable, Self> = SecondaryMap::new();
        for &block in &graph.order {
            for effect in &body.blocks[block].effects {
                let (Action::Get(variable) | Action::Set(variable)) = effect.action else { continue };
                let this = &mut all[variable];
                this.root = Some(this.root.map_or(block, |root| dominators.common(root, block)));
                match effect.action {
                    _ if this.setters.last() == Some(&block) => {}
                    Action::Set(_) => this.setters.push(block),
                    _ => this.first_reader = this.first_reader.or(Some(block)),
                }
            }
        }
        all
    }

    /// The depth in the dominator tree down to which the variable needs no parameter, if anything reads it. One that is
    /// dead on the way into its root is dead outside what that dominates. Else it would get a parameter at each loop
    /// around it, which for all the values of a nest makes the cube of its depth.
    fn dead_depth(&self, dominators: &Dominators, reads: Reads) -> Option<u32> {
        let (root, first_reader) = self.root.zip(self.first_reader)?;
        let is_dead = first_reader != root && (reads == Reads::FollowSets || self.setters.first() == Some(&root));
        Some(if is_dead { dominators.depth(root) } else { 0 })
    }
}

/// Each block's dominance frontier, from the deepest in the dominator tree upwards.
fn frontiers(graph: &Graph, dominators: &Dominators) -> SecondaryMap<Block, SmallVec<[Block; 2]>> {
    let mut frontiers: SecondaryMap<Block, SmallVec<[Block; 2]>> = SecondaryMap::new();
    let mut joins: Vec<Block> = graph.order.iter().copied().filter(|&it| graph.predecessors[it].len() > 1).collect();
    joins.sort_by_key(|&join| Reverse(dominators.depth(join)));
    for join in joins {
        for &from in &graph.predecessors[join] {
            let mut runner = Some(from);
            while let Some(at) =
                runner.filter(|&at| runner != dominators.parent(join) && frontiers[at].last() != Some(&join))
            {
                frontiers[at].push(join);
                runner = dominators.parent(at);
            }
        }
    }
    frontiers
}

/// A variable gets a parameter at each of its `forced` blocks, even if only one value arrives there.
pub fn construct_with(body: &mut Body, reads: Reads, mut forced: SecondaryMap<Variable, Vec<Block>>) {
    if body.variables.is_empty() {
        return;
    }
    let graph = body.graph();
    let dominators = Dominators::new(&graph);
    let frontiers = frontiers(&graph, &dominators);
    let mut joins: SecondaryMap<Block, Vec<(Variable, Value)>> = SecondaryMap::new();
    for (variable, occurrences) in Occurrences::of(body, &graph, &dominators).iter() {
        let Some(dead_depth) = occurrences.dead_depth(&dominators, reads) else { continue };
        let frontier = |block: Block| frontiers[block].iter().take_while(|&&join| dominators.depth(join) > dead_depth);
        let mut pending = std::mem::take(&mut forced[variable]);
        pending.extend(occurrences.setters.iter().flat_map(|&block| frontier(block)));
        while let Some(block) = pending.pop() {
            if joins[block].last().is_none_or(|&(last, _)| last != variable) {
                joins[block].push((variable, body.new_parameter(block, body.variables[variable])));
                pending.extend(frontier(block));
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
