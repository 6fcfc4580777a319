//! Makes irreducible control flow reducible, as LLVM's FixIrreducible does: a cycle with several entries gets a single one,
//! which branches to where each edge wanted to go. No code is copied.

use cranelift_entity::EntitySet;

use super::simplify_cfg;
use crate::base::graph::{Dominators, Graph};
use crate::ir::{Block, Line, OpName, Width};
use crate::optimiser::analysis::{Cfg, Schedule};
use crate::optimiser::body::{Action, Body, Edge, Effect, Exit, Values};
use crate::optimiser::ssa;
use crate::{Error, Result};

/// Each costs a look at the whole graph.
pub const MOST_IRREDUCIBLE_CYCLES: usize = 1000;

pub fn make_reducible(body: &mut Body) -> Result<()> {
    let mut graph = body.graph();
    let too_many =
        || Error::new(format!("over {MOST_IRREDUCIBLE_CYCLES} cycles in the control flow have more than one entry"));
    match irreducible_headers(&graph).count() {
        0 => return Ok(()),
        1..=MOST_IRREDUCIBLE_CYCLES => {}
        _ => return Err(too_many()),
    }
    simplify_cfg::renumber(body, &graph.order);
    let cfg = Cfg::new(body);
    let schedule = Schedule::new(body, &cfg);
    ssa::demote(body, &cfg, &schedule, |home, user| home != user);
    graph = cfg.graph;
    for _ in 0..=MOST_IRREDUCIBLE_CYCLES {
        let Some(header) = irreducible_headers(&graph).next() else {
            ssa::construct(body, ssa::Reads::MayComeFirst);
            return Ok(());
        };
        join_entries(body, &graph, header);
        graph = body.graph();
    }
    Err(too_many())
}

/// The blocks that an edge leads back to from a block that they do not dominate.
fn irreducible_headers(graph: &Graph) -> impl Iterator<Item = Block> {
    let dominators = Dominators::new(graph);
    graph.order.iter().copied().filter(move |&block| {
        let mut back = graph.predecessors[block].iter().filter(|&&from| graph.position(from) > graph.position(block));
        back.any(|&from| !dominators.dominates(block, from))
    })
}

fn join_entries(body: &mut Body, graph: &Graph, header: Block) {
    let reach = |edges: &cranelift_entity::SecondaryMap<Block, smallvec::SmallVec<[Block; 2]>>| {
        let mut seen = EntitySet::new();
        let mut stack = vec![header];
        while let Some(block) = stack.pop() {
            if graph.position(block) >= graph.position(header) && seen.insert(block) {
                stack.extend(&edges[block]);
            }
        }
        seen
    };
    let (ahead, behind) = (reach(&graph.successors), reach(&graph.predecessors));
    let inside = |block| ahead.contains(block) && behind.contains(block);
    let is_entry = |&block: &Block| inside(block) && !graph.predecessors[block].iter().all(|&from| inside(from));
    let entries: Vec<Block> = graph.order.iter().copied().filter(is_entry).collect();

    let dispatch = body.new_block(Exit::Unreachable);
    let wanted = body.new_parameter(dispatch, Width::B32);
    let mut test = dispatch;
    for (number, &entry) in entries.iter().enumerate() {
        // The arguments wait in variables while the edge passes the dispatch.
        let parameters = body.blocks[entry].parameters.clone();
        let variables: Vec<_> = parameters.iter().map(|&value| body.variables.push(body.width(value))).collect();
        let arguments = body.pin_like(&parameters);
        let gets = variables.iter().zip(&arguments);
        let gets = gets.map(|(&variable, &value)| Effect::new(Action::Get(variable), &[], &[value], Line::default()));
        let landing = body.new_block(Exit::Jump(Edge { to: entry, arguments: arguments.clone() }));
        body.blocks[landing].effects = gets.collect();

        let label = body.constant(Width::B32, number as u64);
        for &from in graph.predecessors[entry].iter().filter(|&&from| entry == header || !inside(from)) {
            body.edit(from, |body, data| {
                for edge in data.exit.edges_mut().iter_mut().filter(|edge| edge.to == entry) {
                    let side =
                        body.new_block(Exit::Jump(Edge { to: dispatch, arguments: Values::from_elem(label, 1) }));
                    let sets = variables.iter().zip(std::mem::replace(edge, Edge::bare(side)).arguments);
                    body.blocks[side].effects = sets
                        .map(|(&variable, value)| Effect::new(Action::Set(variable), &[value], &[], Line::default()))
                        .collect();
                }
            });
        }
        let condition = body.op(OpName::Ieq, &[wanted, label]);
        let next = body.new_block(Exit::Unreachable);
        body.blocks[test].exit = Exit::Branch(condition, [Edge::bare(landing), Edge::bare(next)]);
        test = next;
    }
}
