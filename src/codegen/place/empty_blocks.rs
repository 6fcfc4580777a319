//! Takes edges past empty blocks, each of which would cost a write of exec or a jump.

use crate::base::graph::{Dominators, Loops};
use crate::codegen::machine::{Edge, File, Incoming, Selected, SelectedBlock, SelectedExit};

/// Makes every return a jump to one new, empty block, which is the last.
pub(super) fn unify_returns(selected: &mut Selected) {
    let end = selected.blocks.next_key();
    for data in selected.blocks.values_mut().filter(|data| matches!(data.exit, SelectedExit::Return)) {
        data.exit = SelectedExit::Jump(Edge { to: end, arguments: Vec::new() });
    }
    selected.blocks.push(SelectedBlock::default());
}

/// Loops keep their preheader and their one latch, but an exit may gain predecessors outside its loop.
pub(super) fn bypass(selected: &mut Selected) {
    let end = selected.blocks.last().map(|(block, _)| block);
    let graph = selected.graph();
    let dominators = Dominators::new(&graph);
    let loops = Loops::new(&graph, &dominators);
    for &block in graph.order.iter().rev() {
        let mut exit = std::mem::take(&mut selected.blocks[block].exit);
        let is_divergent = matches!(exit, SelectedExit::Branch(on, _) if selected.files[on] == File::Mask);
        for index in 0..exit.edges().len() {
            let via = exit.edges()[index].to;
            let Some(edge) = onward(&exit.edges()[index], &selected.blocks[via]) else { continue };
            let stays = loops.innermost(block) == loops.innermost(via);
            // A block that dominates its successor is a preheader, or has parameters that are used beyond it.
            let is_needed = Some(edge.to) != end && dominators.parent(edge.to) == Some(via);
            let adds_latch = dominators.dominates(edge.to, via) && !(stays && graph.predecessors[via].len() == 1);
            // The copies for an exit edge run in every iteration.
            let costs = |argument: &Incoming| !is_divergent || matches!(argument, Incoming::Constant(_));
            let copies_in_loop = loops.depth(block) > loops.depth(via) && edge.arguments.iter().any(costs);
            let twin = exit.edges().iter().find(|other| other.to == edge.to);
            if is_needed || adds_latch || copies_in_loop || twin.is_some_and(|twin| twin.arguments != edge.arguments) {
                continue;
            }
            if twin.is_some() {
                exit = SelectedExit::Jump(edge);
                break;
            }
            exit.edges_mut()[index] = edge;
        }
        selected.blocks[block].exit = exit;
    }
}

/// The edge that does the work of `edge` and of its target, if that only jumps on.
fn onward(edge: &Edge, via: &SelectedBlock) -> Option<Edge> {
    let (SelectedExit::Jump(next), []) = (&via.exit, via.insts.as_slice()) else { return None };
    let passed = |&argument: &Incoming| {
        let index = via.parameters.iter().position(|&parameter| argument == Incoming::Reg(parameter));
        index.map_or(argument, |index| edge.arguments[index])
    };
    Some(Edge { to: next.to, arguments: next.arguments.iter().map(passed).collect() })
}
