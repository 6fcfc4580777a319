//! Uniformity (divergence) analysis: the values that may differ between the lanes of a wave, and the loops that lanes leave at
//! different times. Sync dependence is found by propagating labels from each divergent branch, as in LLVM.

use std::collections::{BTreeMap, BinaryHeap};

use cranelift_entity::{EntitySet, SecondaryMap};

use super::Cfg;
use crate::base::collections::{Buckets, Map};
use crate::base::graph::Loop;
use crate::ir::{Block, Kind, Scan, Space, Value, WaveOp};
use crate::optimiser::body::{Action, Body, Effect};

/// Exact only where values leave divergent loops through parameters. Before that it serves as a guess.
#[derive(Clone)]
pub struct Uniformity {
    divergent: SecondaryMap<Value, bool>,
    pub divergent_loops: EntitySet<Loop>,
}

impl Uniformity {
    pub fn new(body: &Body, cfg: &Cfg) -> Self {
        let mut pending = Vec::new();
        let mut uses = Vec::with_capacity(body.value_count());
        let mut branches: Map<Value, Vec<Block>> = Map::default();
        for value in body.live_nodes() {
            if matches!(body.kind(value), Some(Kind::Input(input)) if input.is_divergent()) {
                pending.push(value);
            }
            body.operands(value).iter().for_each(|&operand| uses.push((operand, value)));
        }
        for (block, data) in &body.blocks {
            for (effect, &result) in
                data.effects.iter().flat_map(|effect| vector_results(effect).iter().map(move |result| (effect, result)))
            {
                match deciding_operands(effect) {
                    Some(operands) => operands.iter().for_each(|&operand| uses.push((operand, result))),
                    None => pending.push(result),
                }
            }
            for edge in data.exit.edges() {
                let pairs = edge.arguments.iter().zip(&body.blocks[edge.to].parameters);
                pairs.for_each(|(&argument, &parameter)| uses.push((argument, parameter)));
            }
            data.exit.condition().into_iter().for_each(|condition| branches.entry(condition).or_default().push(block));
        }
        let dependents = Buckets::new(body.value_count(), &uses);
        let mut this = Self { divergent: body.table(false), divergent_loops: EntitySet::new() };
        let mut regions = regions(body, cfg);
        // The last branch comes first, so that the others can take its outcome.
        let mut divergent_branches = BinaryHeap::new();
        loop {
            while let Some(value) = pending.pop() {
                if !std::mem::replace(&mut this.divergent[value], true) {
                    pending.extend(dependents.of(value));
                    divergent_branches.extend(branches.get(&value).into_iter().flatten().copied());
                }
            }
            let Some(branch) = divergent_branches.pop() else { return this };
            this.follow_branch(body, cfg, &mut regions, branch, &mut pending);
        }
    }

    /// Reports each parameter at which lanes that a branch parted can meet again, with different arguments or from
    /// different iterations.
    fn follow_branch(
        &mut self,
        body: &Body,
        cfg: &Cfg,
        regions: &mut Regions,
        branch: Block,
        divergent: &mut Vec<Value>,
    ) {
        // The blocks that lanes are about to enter, each with the last place at which those lanes were all together.
        let mut front: BTreeMap<Block, Block> = cfg.graph.successors[branch].iter().map(|&to| (to, to)).collect();
        let mut scope = cfg.loops.innermost(branch);
        let mut taken = Vec::new();
        let mut joins = Vec::new();
        let mut dominates_all = true;
        while front.len() > 1
            && let Some((block, label)) = front.pop_first()
        {
            dominates_all &= cfg.dominators.dominates(branch, block);
            // Lanes that are alone in the loop meet no others on their way to its latch.
            let next = *front.first_key_value().expect("there were two").0;
            if let Some(this) = scope.filter(|&this| block <= cfg.latch(this) && cfg.latch(this) < next) {
                if !self.divergent_loops.insert(this) {
                    break;
                }
                front = cfg.exits(this).map(|(_, to)| (to, to)).collect();
                divergent.extend(front.keys().flat_map(|&exit| &body.blocks[exit].parameters));
                scope = cfg.loops.parent(this);
                continue;
            }
            // Within what one block dominates, these lanes meet no others. Skipping it keeps a nest's time linear.
            let Region { last, outlets, from, to, meeting } = regions[block];
            let is_in_scope = scope.is_none_or(|this| last < cfg.latch(this));
            let outlet = match meeting {
                _ if outlets == 0 && is_in_scope => continue,
                _ if outlets == 1 && is_in_scope => Some((Block::from_u32(from), Block::from_u32(to))),
                meeting => meeting,
            };
            let (from, onward) = match &outlet {
                Some((from, to)) => (*from, std::slice::from_ref(to)),
                None => (block, &cfg.graph.successors[block][..]),
            };
            for &to in onward.iter().filter(|&&to| to > block) {
                let known = front.entry(to).or_insert(label);
                taken.push((to, from));
                if *known != label && *known != to {
                    *known = to;
                    joins.push(to);
                }
            }
        }
        if let Some(&(join, from)) = taken.last()
            && dominates_all
            && front.keys().eq([&join])
            && joins.last() == Some(&join)
            && cfg.loops.innermost(branch).is_none_or(|this| cfg.holds(this, join))
        {
            regions[branch].meeting = Some((from, join));
        }
        // A join of a switch's cases is also that of a branch within one case, whose lanes bring the same value.
        taken.sort_unstable();
        for join in joins {
            let edges = taken[taken.partition_point(|&(to, _)| to < join)..].iter().take_while(|&&(to, _)| to == join);
            let arguments: Vec<&[Value]> = edges.map(|&(_, from)| body.arguments(from, join)).collect();
            let parameters = body.blocks[join].parameters.iter().enumerate();
            divergent.extend(
                parameters.filter(|&(at, _)| arguments.iter().any(|it| it[at] != arguments[0][at])).map(|it| it.1),
            );
        }
    }

    /// A value that was made after the analysis counts as uniform until [`Self::extend`] has seen it.
    pub fn is_divergent(&self, value: Value) -> bool {
        self.divergent[value]
    }

    /// Takes in the pure values that were made since the analysis.
    pub fn extend(&mut self, body: &Body) {
        for value in (self.divergent.keys().len()..body.value_count()).map(|index| Value::from_u32(index as u32)) {
            self.divergent[value] = body.operands(value).iter().any(|&operand| self.divergent[operand]);
        }
    }
}

/// The blocks that one block dominates.
#[derive(Clone, Copy)]
struct Region {
    last: Block,
    /// How many forward edges leave them.
    outlets: i32,
    /// The exclusive or of the numbers of those edges' blocks, which names the edge if there is only one.
    from: u32,
    to: u32,
    /// Once the block's own branch has been followed: the join at which all its lanes meet, if they meet no others
    /// before, after the source of one of their edges into it. Where their arguments differ, the parameters are divergent already.
    meeting: Option<(Block, Block)>,
}

type Regions = SecondaryMap<Block, Region>;

fn regions(body: &Body, cfg: &Cfg) -> Regions {
    let mut regions = Regions::with_default(Region { last: Block::ENTRY, outlets: 0, from: 0, to: 0, meeting: None });
    let add = |sum: &mut Region, more: Region| {
        sum.last = sum.last.max(more.last);
        sum.outlets += more.outlets;
        sum.from ^= more.from;
        sum.to ^= more.to;
    };
    for block in body.blocks.keys().rev() {
        regions[block].last = regions[block].last.max(block);
        // An edge leaves the regions from its source's up to, but not including, that of its target's dominator.
        for &to in cfg.graph.successors[block].iter().filter(|&&to| to > block) {
            let edge = Region { last: block, outlets: 1, from: block.as_u32(), to: to.as_u32(), meeting: None };
            add(&mut regions[block], edge);
            add(&mut regions[cfg.dominators.parent(to).unwrap_or(Block::ENTRY)], Region { outlets: -1, ..edge });
        }
        if let Some(parent) = cfg.dominators.parent(block) {
            let own = regions[block];
            add(&mut regions[parent], own);
        }
    }
    regions
}

/// All but those that inline assembly gives in scalar registers.
fn vector_results(effect: &Effect) -> &[Value] {
    let scalars = if let Action::Inst(Kind::Assembly(assembly)) = effect.action { assembly.scalars } else { 0 };
    &effect.results[..effect.results.len() - usize::from(scalars)]
}

/// The operands whose uniformity makes an effect's results uniform. `None` if nothing does.
fn deciding_operands(effect: &Effect) -> Option<&[Value]> {
    match effect.action {
        Action::Inst(Kind::Load(access)) if !matches!(access.space, Space::Private | Space::Generic) => {
            Some(&effect.operands)
        }
        Action::Inst(Kind::Image(_)) if !effect.writes() => Some(&effect.operands),
        Action::Inst(Kind::Wave(WaveOp::Shuffle)) => Some(&effect.operands[1..]),
        Action::Inst(
            Kind::Clock
            | Kind::Constant(_)
            | Kind::Wave(WaveOp::Ballot | WaveOp::First | WaveOp::Combine { scan: Scan::Reduce, cluster: 0, .. }),
        ) => Some(&[]),
        _ => None,
    }
}
