//! Plans the path of the wave, by Moll and Hack's partial control-flow linearisation (PLDI 2018).
//!
//! The wave visits blocks in their order. At each point some later blocks have lanes waiting, and the wave may not jump
//! past the first of those. So a uniform branch stays a branch unless both its targets lie beyond that block.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use super::layout::Layout;
use crate::base::graph::Block;
use crate::codegen::machine::{Edge, File, Inst, Order, SelectedExit};
use crate::isa::{Target, Unit};

/// The most work that runs with no lane enabled, rather than behind a branch. An instruction at the full rate is 1.
const WORK_WORTH_A_SKIP: u64 = 6;
/// The same for the rest of a loop that lanes leave: the branch costs in every iteration, and saves in the last alone.
const WORK_WORTH_A_SKIP_IN_LOOP: u64 = 24;
const WORK_OF_AN_ACCESS: u64 = 4;
/// The work of a block that must not run with no lane enabled.
const UNSAFE: u64 = 1 << 20;

/// Blocks at which lanes may be waiting, in their order. The end is never among them.
type Waiting = SmallVec<[Block; 4]>;

/// How exec comes to hold a block's lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arrival {
    /// No lane ever waits here, and each predecessor leaves exec right.
    Direct,
    /// They are all the lanes of its parent.
    Rejoin,
    /// They are its parent's lanes but for those in exec, which took the other way.
    Otherwise,
    /// Its predecessors collect them in a mask. With `and_exec`, those of the block just run are still in exec.
    Gather { and_exec: bool },
}

/// Where the wave goes after a block.
#[derive(Clone, Copy, Debug)]
pub(super) enum Departure {
    /// To one block, however the lanes part.
    Onward(Block),
    /// To one block for each edge of a uniform branch.
    Choice([Block; 2]),
    /// Round the loop while any lane does so, and then to this block.
    Repeat(Block),
}

pub(super) struct Route {
    pub arrival: Arrival,
    /// Where the wave goes instead if the block has no lanes.
    pub skip: Option<Block>,
    pub departure: Departure,
    pub waiting: Waiting,
    /// Blocks with the same `lanes` run with the same exec: that of the block so named.
    pub lanes: Block,
    /// Whether a later block's lanes are computed from its own.
    pub is_remembered: bool,
    /// Whether the wave comes to it only from the block before it, and goes nowhere else from there.
    pub follows: bool,
    has_lanes: bool,
}

/// A forward edge of the wave.
#[derive(Clone, Copy)]
struct WaveEdge {
    from: Block,
    /// The block whose lanes exec holds, if there is one.
    exec: Option<Block>,
    /// Whether every lane in exec is bound for the edge's target.
    delivers: bool,
    has_lanes: bool,
}

/// What the back edge of a loop brings to its header.
#[derive(Clone, Default, PartialEq)]
struct Carried {
    waiting: Waiting,
    loses_lanes: bool,
}

pub(super) fn plan(layout: &Layout, target: &Target) -> PrimaryMap<Block, Route> {
    let mut work = vec![0];
    layout.blocks.keys().for_each(|block| work.push(work[block.index()] + work_of(layout, block, target)));
    let mut carried = SecondaryMap::new();
    loop {
        let edges = SecondaryMap::new();
        let routes = PrimaryMap::new();
        let mut planner = Planner { layout, work: &work, carried: &mut carried, settled: true, edges, routes };
        layout.blocks.keys().for_each(|block| planner.visit(block));
        if planner.settled {
            return planner.routes;
        }
    }
}

fn work_of(layout: &Layout, block: Block, target: &Target) -> u64 {
    let data = &layout.blocks[block];
    let arguments = layout.frame.entry.arguments;
    let of_inst = |inst: &Inst| match inst.unit() {
        _ if inst.order == Order::Pinned => UNSAFE,
        // A matrix instruction writes every lane, whatever exec holds.
        _ if inst.info().is_matrix() => UNSAFE,
        Unit::Smem if arguments.is_some_and(|base| inst.uses().eq(base)) => WORK_OF_AN_ACCESS,
        Unit::Smem | Unit::Barrier => UNSAFE,
        Unit::Salu if inst.results.is_empty() => UNSAFE,
        Unit::Export => 1,
        unit if unit.is_memory() => WORK_OF_AN_ACCESS,
        _ => target.issue_slots(inst.opcode).max(1).into(),
    };
    // A scalar parameter takes its value from the last predecessor that ran.
    let sets_scalars = |edge: &Edge| {
        let is_join = edge.to > block && layout.positions[edge.to].predecessors.len() > 1;
        is_join && layout.blocks[edge.to].parameters.iter().any(|&parameter| layout.files[parameter] == File::Sgpr)
    };
    let enters_loop = |edge: &Edge| edge.to > block && layout.is_header(edge.to);
    let is_uniform_branch = data.exit.condition().is_some() && !is_divergent(layout, block);
    let is_unsafe = is_uniform_branch || data.exit.edges().iter().any(|edge| sets_scalars(edge) || enters_loop(edge));
    let of_exit = if is_unsafe { UNSAFE } else { data.exit.condition().map_or(0, |_| 1) };
    data.insts.iter().map(of_inst).sum::<u64>() + of_exit
}

fn is_divergent(layout: &Layout, block: Block) -> bool {
    matches!(layout.blocks[block].exit, SelectedExit::Branch(on, _) if layout.files[on] == File::Mask)
}

fn insert(waiting: &mut Waiting, block: Block) {
    if let Err(index) = waiting.binary_search(&block) {
        waiting.insert(index, block);
    }
}

/// Around a loop and along a path, the two are mostly the same.
fn merge(waiting: &mut Waiting, more: &Waiting) {
    if waiting.is_empty() {
        waiting.clone_from(more);
    } else if waiting != more {
        more.iter().for_each(|&block| insert(waiting, block));
    }
}

struct Planner<'a> {
    layout: &'a Layout,
    /// The work of all the blocks before each one.
    work: &'a [u64],
    carried: &'a mut SecondaryMap<Block, Carried>,
    /// Whether no back edge has brought anything new.
    settled: bool,
    /// The edges into each block so far, and the blocks at which lanes wait along them.
    edges: SecondaryMap<Block, (SmallVec<[WaveEdge; 2]>, Waiting)>,
    routes: PrimaryMap<Block, Route>,
}

impl Planner<'_> {
    fn visit(&mut self, block: Block) {
        let (links, mut waiting) = std::mem::take(&mut self.edges[block]);
        merge(&mut waiting, &self.carried[block].waiting);
        let is_awaited = waiting.first() == Some(&block);
        waiting.retain(|other| *other != block);

        let parent = self.layout.positions[block].parent;
        let arrival = if is_awaited { self.arrival(block, &links) } else { Arrival::Direct };
        let (lanes, has_lanes) = match arrival {
            Arrival::Direct => {
                let shared = links.iter().map(|link| link.exec).reduce(|a, b| a.filter(|_| a == b)).flatten();
                let lanes = shared.filter(|_| !self.carried[block].loses_lanes).unwrap_or(block);
                (lanes, links.iter().all(|link| link.has_lanes))
            }
            Arrival::Rejoin => (self.routes[parent].lanes, self.routes[parent].has_lanes),
            Arrival::Otherwise | Arrival::Gather { .. } => (block, false),
        };
        if matches!(arrival, Arrival::Rejoin | Arrival::Otherwise) {
            self.routes[parent].is_remembered = true;
        }
        let follows = matches!(links[..], [WaveEdge { from, .. }] if from.index() + 1 == block.index()
            && matches!(self.routes[from].departure, Departure::Onward(to) if to == block));

        let skip = Some(self.first(&waiting)).filter(|&to| !has_lanes && self.is_worth_skipping(block, to));
        if skip.is_some() {
            self.link(WaveEdge { from: block, exec: Some(lanes), delivers: true, has_lanes: false }, &waiting, None);
        }
        let has_lanes = has_lanes || skip.is_some();
        let departure = self.depart(WaveEdge { from: block, exec: Some(lanes), delivers: true, has_lanes }, &waiting);
        self.routes.push(Route { arrival, skip, departure, waiting, lanes, is_remembered: false, follows, has_lanes });
    }

    fn first(&self, waiting: &Waiting) -> Block {
        waiting.first().copied().unwrap_or(self.layout.end)
    }

    fn arrival(&self, block: Block, links: &[WaveEdge]) -> Arrival {
        let position = &self.layout.positions[block];
        let targets = |index| self.layout.blocks[Block::new(index)].exit.edges().iter().map(|edge| edge.to);
        if (position.parent.index()..block.index()).rev().flat_map(targets).all(|to| to <= block) {
            return Arrival::Rejoin;
        }
        if let Departure::Onward(other) = self.routes[position.parent].departure
            && position.predecessors == [position.parent]
            && other != block
            && self.layout.positions[other].predecessors == [position.parent]
            && links.iter().all(|link| link.exec == Some(other))
        {
            return Arrival::Otherwise;
        }
        Arrival::Gather { and_exec: links.iter().all(|link| link.delivers) }
    }

    fn is_worth_skipping(&self, block: Block, to: Block) -> bool {
        let work_until = |end: usize| self.work[end] - self.work[block.index()];
        let position = &self.layout.positions[block];
        let leaves_loop = position.header.is_some_and(|header| !self.layout.subtree_holds(header, to));
        let (work, worth) = match position.header {
            Some(header) if leaves_loop => {
                (work_until(self.layout.positions[header].last.index() + 1), WORK_WORTH_A_SKIP_IN_LOOP)
            }
            _ => (work_until(to.index()), WORK_WORTH_A_SKIP),
        };
        // In a chain of conditions, the skip after the next one goes to the same block.
        let edges = self.layout.blocks[block].exit.edges();
        let is_chained = is_divergent(self.layout, block) && edges.iter().any(|edge| edge.to >= to);
        work > worth && !(is_chained && work_until(block.index() + 1) <= WORK_WORTH_A_SKIP)
    }

    /// Sends the wave on, with the lanes of exec bound for `goal`, and gives the block that it comes to.
    fn link(&mut self, mut link: WaveEdge, waiting: &Waiting, goal: Option<Block>) -> Block {
        let to = self.first(waiting).min(goal.unwrap_or(self.layout.end));
        link.delivers &= goal.is_none_or(|goal| goal == to);
        self.edges[to].0.push(link);
        let deferred = goal.filter(|&goal| goal != to && goal != self.layout.end);
        merge(&mut self.edges[to].1, waiting);
        deferred.into_iter().for_each(|block| insert(&mut self.edges[to].1, block));
        to
    }

    /// Sends the wave along an edge that all of its lanes take.
    fn follow(&mut self, link: WaveEdge, waiting: &Waiting, to: Block) -> Block {
        if to > link.from {
            return self.link(link, waiting, Some(to));
        }
        let header_lanes = if to == link.from { link.exec } else { Some(self.routes[to].lanes) };
        let before = self.carried[to].clone();
        merge(&mut self.carried[to].waiting, waiting);
        self.carried[to].loses_lanes |= link.exec.is_none() || link.exec != header_lanes;
        self.settled &= before == self.carried[to];
        to
    }

    fn depart(&mut self, link: WaveEdge, waiting: &Waiting) -> Departure {
        let block = link.from;
        let narrowed = WaveEdge { exec: None, has_lanes: false, ..link };
        match *self.layout.blocks[block].exit.edges() {
            [] => Departure::Onward(block),
            [Edge { to, .. }] if to > block || link.has_lanes => Departure::Onward(self.follow(link, waiting, to)),
            [Edge { to, .. }] => {
                self.follow(link, waiting, to);
                Departure::Repeat(self.link(narrowed, waiting, None))
            }
            [Edge { to: a, .. }, Edge { to: b, .. }, ..] => {
                let (near, far) = (a.min(b), a.max(b));
                if !is_divergent(self.layout, block) && near < self.first(waiting) {
                    return Departure::Choice([a, b].map(|to| self.follow(link, waiting, to)));
                }
                let mut waiting = waiting.clone();
                if far != self.layout.end {
                    insert(&mut waiting, far);
                }
                let next = self.follow(narrowed, &waiting, near);
                if near > block {
                    Departure::Onward(next)
                } else {
                    Departure::Repeat(self.link(narrowed, &waiting, None))
                }
            }
        }
    }
}
