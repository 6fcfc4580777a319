//! Keeps each operation across lanes in the loops that hold it when the kernel is read.
//!
//! A block is in a loop for as long as an edge leads on from it to the latch. If a pass finds that its lanes always
//! leave, it falls out, and runs once for the lanes of all iterations. An *anchor* prevents that: a branch back to the
//! header, whose condition is false but is hidden from the passes.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::Result;
use crate::base::graph::{Graph, Loop};
use crate::ir::{Block, Kind, Line, Unroll, Width};
use crate::optimiser::analysis::cfg::{Cfg, check_nesting};
use crate::optimiser::body::{Action, Body, Edge, Effect, Exit};

/// An anchor's condition is the result of an effect, so that it differs from every other's, in copies too.
const HIDDEN_FALSE: Action = Action::Inst(Kind::Constant(0));

/// The loops that hold an operation across lanes.
pub fn crossing_loops(body: &Body, cfg: &Cfg) -> EntitySet<Loop> {
    let mut crossing = EntitySet::new();
    for &block in cfg.graph.order.iter().filter(|&&block| crosses_lanes(body, block)) {
        cfg.loops.around(block).take_while(|&this| crossing.insert(this)).for_each(drop);
    }
    crossing
}

/// A quad that leaves a loop as one stays one, so what looks no further needs no anchor.
fn crosses_lanes(body: &Body, block: Block) -> bool {
    let leaves_quad = |kind: Kind| kind.crosses_lanes() && !matches!(kind, Kind::Stage(_) | Kind::Image(_));
    body.blocks[block].effects.iter().any(|effect| matches!(effect.action, Action::Inst(it) if leaves_quad(it)))
}

/// Anchors the blocks that could fall out of a loop. The graph must be reducible, and no branch folded yet.
pub fn drop_anchors(body: &mut Body) -> Result<()> {
    if !body.blocks.keys().any(|block| crosses_lanes(body, block)) {
        return Ok(());
    }
    let cfg = Cfg::new(body);
    // The graph without the edges that constants rule out.
    let live = Graph::new(|block| {
        let exit = &body.blocks[block].exit;
        let dead = exit.condition().and_then(|condition| body.as_constant(condition)).map(|truth| truth as usize);
        exit.edges().iter().enumerate().filter(move |&(index, _)| Some(index) != dead).map(|(_, edge)| edge.to)
    });
    let mut members: SecondaryMap<Loop, Vec<Block>> = SecondaryMap::new();
    // The blocks that must stay in each loop, and that no anchor within it holds yet.
    let mut loose: SecondaryMap<Loop, Vec<Block>> = SecondaryMap::new();
    for &block in &live.order {
        let Some(this) = cfg.loops.innermost(block) else { continue };
        check_nesting(cfg.loops.depth(block) as usize)?;
        members[this].push(block);
        loose[this].extend(crosses_lanes(body, block).then_some(block));
    }
    for this in cfg.loops.all() {
        let header = cfg.loops.header(this);
        let mut blocks = std::mem::take(&mut loose[this]);
        if !blocks.is_empty() {
            let exposed = exposed(&cfg, &live, this, &members[this]);
            let anchored: Vec<Block> = blocks.extract_if(.., |block| exposed.contains(*block)).collect();
            anchored.iter().for_each(|&block| anchor(body, block, header));
            if !anchored.is_empty() {
                // They stay wherever the header does, if the loop itself stays.
                body.blocks[header].unroll = Unroll::Never;
                blocks.extend((!blocks.contains(&header)).then_some(header));
            }
        }
        let inner = std::mem::take(&mut members[this]);
        if let Some(parent) = cfg.loops.parent(this) {
            loose[parent].extend(blocks);
            members[parent].extend(inner);
        }
    }
    Ok(())
}

/// The blocks from which lanes can leave a loop before they come to a block that every iteration runs. Such a block is
/// in the loop for as long as there is one, since jumps are not threaded there.
fn exposed(cfg: &Cfg, live: &Graph, this: Loop, members: &[Block]) -> EntitySet<Block> {
    let inside = |block: &Block| cfg.loops.contains(this, *block);
    let latches = cfg.graph.predecessors[cfg.loops.header(this)].iter().copied().filter(inside);
    let last = latches.reduce(|a, b| cfg.dominators.common(a, b)).expect("a loop has a latch");
    let always_runs = |block| cfg.loops.innermost(block) == Some(this) && cfg.dominators.dominates(block, last);
    let mut pending = members.to_vec();
    pending.retain(|&block| !live.successors[block].iter().all(inside));
    let mut exposed = EntitySet::new();
    while let Some(block) = pending.pop() {
        if !always_runs(block) && exposed.insert(block) {
            pending.extend(&cfg.graph.predecessors[block]);
        }
    }
    exposed
}

fn anchor(body: &mut Body, block: Block, header: Block) {
    let never = body.pin(Width::B1);
    body.blocks[block].effects.push(Effect::new(HIDDEN_FALSE, &[], &[never], Line::default()));
    let parameters = body.blocks[header].parameters.clone();
    let back = Edge { to: header, arguments: parameters.iter().map(|&it| body.undefined(body.width(it))).collect() };
    let exit = std::mem::take(&mut body.blocks[block].exit);
    let rest = body.new_block(exit);
    body.blocks[block].exit = Exit::Branch(never, [back, Edge::bare(rest)]);
}

/// Makes the conditions constants. It must come after the last CFG simplification. No later stage removes an edge.
pub fn reveal(body: &mut Body) {
    for block in body.blocks.keys() {
        let hidden: Vec<_> = body.blocks[block].effects.extract_if(.., |it| it.action == HIDDEN_FALSE).collect();
        for effect in hidden {
            let never = body.constant(Width::B1, 0);
            body.replace(effect.results[0], never);
        }
    }
    body.apply_replacements();
}
