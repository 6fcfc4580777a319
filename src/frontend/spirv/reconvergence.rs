//! Maximal reconvergence, as SPV_KHR_maximal_reconvergence defines it.
//!
//! The code before a `break` or a `return` belongs to its loop in the source, and runs with the lanes of one iteration.
//! No edge leads from it back to the header, so the IR would have it wait for all lanes to leave the loop. Where that
//! can be told, it gets such an edge, which is never taken.

use bumpalo::Bump;
use cranelift_entity::{EntitySet, SecondaryMap};

use crate::base::collections::Map;
use crate::base::graph::{Dominators, Loops};
use crate::ir::{Block, Builder, Function, FunctionId, Inst, Kind, Module, Terminator, Value, Width};

/// What an `OpLoopMerge` says.
#[derive(Clone, Copy)]
pub struct LoopConstruct {
    pub header: Block,
    /// None if no edge leads to it.
    pub merge: Option<Block>,
}

/// `functions` are all those of one kernel, each with its loops.
pub fn reconverge<'a>(module: &mut Module<'a>, arena: &'a Bump, functions: &[(FunctionId, Vec<LoopConstruct>)]) {
    let crossing = crossing_functions(module, functions.iter().map(|function| function.0));
    let crosses = |inst: &Inst| match inst.kind {
        Kind::Call(callee) => crossing.contains(callee),
        kind => kind.crosses_lanes(),
    };
    for (id, constructs) in functions.iter().filter(|(id, loops)| crossing.contains(*id) && !loops.is_empty()) {
        let function = &mut module.functions[*id];
        for (block, header) in strays(function, constructs, crosses) {
            add_back_edge(&mut Builder::new(arena, function, Block::ENTRY), block, header);
        }
    }
}

/// The functions that work across lanes, themselves or through their callees.
fn crossing_functions(module: &Module, functions: impl Iterator<Item = FunctionId>) -> EntitySet<FunctionId> {
    let mut callers: Map<FunctionId, Vec<FunctionId>> = Map::default();
    let mut pending = Vec::new();
    for id in functions {
        for inst in module.functions[id].blocks.values().flat_map(|data| &data.insts) {
            match inst.kind {
                Kind::Call(callee) => callers.entry(callee).or_default().push(id),
                kind => pending.extend(kind.crosses_lanes().then_some(id)),
            }
        }
    }
    let mut crossing = EntitySet::new();
    while let Some(id) = pending.pop() {
        crossing.insert(id);
        pending.extend(callers.remove(&id).into_iter().flatten());
    }
    crossing
}

/// Each block that works across lanes, or heads a loop that does, and lies in a loop construct but outside its natural
/// loop. It comes with that construct's header.
fn strays(function: &Function, constructs: &[LoopConstruct], crosses: impl Fn(&Inst) -> bool) -> Vec<(Block, Block)> {
    let graph = function.graph();
    let dominators = Dominators::new(&graph);
    let loops = Loops::new(&graph, &dominators);
    let mut headers = EntitySet::new();
    let mut ended: Map<Block, Block> = Map::default();
    for &LoopConstruct { header, merge } in constructs {
        // A loop with no way back has one iteration.
        if loops.innermost(header).is_some_and(|this| loops.header(this) == header) {
            headers.insert(header);
            ended.extend(merge.filter(|&merge| dominators.dominates(header, merge)).map(|merge| (merge, header)));
        }
    }
    // The header of the innermost construct around each block. A header's is that of the next one out.
    let mut around: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    for &block in &graph.order {
        around[block] = match (ended.get(&block), dominators.parent(block)) {
            (Some(&header), _) => around[header],
            (None, Some(parent)) if headers.contains(parent) => Some(parent),
            (None, parent) => parent.and_then(|parent| around[parent]),
        };
    }
    let mut crossing_loops = EntitySet::new();
    let mut strays = Vec::new();
    for &block in graph.order.iter().rev() {
        let Some(header) = around[block] else { continue };
        if crossing_loops.contains(block) || function.blocks[block].insts.iter().any(&crosses) {
            crossing_loops.insert(header);
            let is_inside = loops.innermost(header).is_some_and(|this| loops.contains(this, block));
            strays.extend((!is_inside).then_some((block, header)));
        }
    }
    strays
}

/// The builder stands in the entry block. An edge to a dominator changes no block's dominators.
fn add_back_edge(b: &mut Builder, block: Block, header: Block) {
    let never = b.constant(Width::B1, 0);
    let parameters = b.function.blocks[header].parameters.clone();
    let arguments: Vec<Value> = parameters.iter().map(|&value| b.value(Kind::Undefined, &[], b.width(value))).collect();
    let (rest, _) = b.new_block(&[]);
    let branch = Terminator::Branch(never, [b.edge(header, &arguments), b.edge(rest, &[])]);
    b.function.blocks[rest].terminator = std::mem::replace(&mut b.function.blocks[block].terminator, branch);
}
