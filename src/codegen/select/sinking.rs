//! Sinking, hoisting and rematerialisation by block frequency: finds the blocks in which to compute each extracted item.
//!
//! A value stays where the source computes it, unless a block that runs clearly less often will do: one outside a
//! loop, or one under a branch. A value that only separate rare blocks use is computed in each.

use std::collections::{BTreeMap, BTreeSet};

use crate::isa::Traits;
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use smallvec::SmallVec;

use super::candidates::{Candidates, Form, Recipe};
use super::skeleton::{Demand, Effect, Source};
use crate::base::graph::{Block, Dominators, Loops, frequency};
use crate::codegen::extract::{Candidate, Choices, Item};
use crate::ir::Kind;
use crate::optimiser::egraph::Leaf;

/// A move must bring the frequency down to this share.
const WORTHWHILE: f64 = 0.7;
/// The most copies of one instruction, and how far down the dominator tree one sinks.
const MOST_COPIES: usize = 4;
const MOST_SINKING: usize = 32;
/// With more masks than this that each live over more than so many blocks, they would be spilled. A reload costs as much
/// as comparing again.
const MOST_FAR_MASKS: usize = 64;
const FAR: usize = 256;
/// The most VGPRs that the coordinates of samples may take across one branch.
const MOST_HOISTED: usize = 8;

pub struct Sinking<'p> {
    candidates: &'p Candidates<'p>,
    choices: &'p Choices,
    dominators: &'p Dominators,
    loops: &'p Loops,
    frequencies: SecondaryMap<Block, f64>,
    /// The nearest dominator of each block that is worth moving to.
    rarer: SecondaryMap<Block, Option<Block>>,
    pub used: EntitySet<Leaf>,
    /// The items in use, operands first.
    pub order: Vec<Item>,
    /// The first block that has all of an item's leaves.
    earliest: SecondaryMap<Item, Option<Block>>,
    compares_again: bool,
    /// In order. Until an item is placed, they are the blocks that use it.
    pub blocks: SecondaryMap<Item, SmallVec<[Block; 2]>>,
}

fn are_far_apart(blocks: &[Block]) -> bool {
    let ends = blocks.iter().min().zip(blocks.iter().max());
    ends.is_some_and(|(first, last)| last.index() - first.index() > FAR)
}

impl<'p> Sinking<'p> {
    pub fn new(candidates: &'p Candidates, choices: &'p Choices) -> Self {
        let timeline = &candidates.saturator.timeline;
        let is_uniform =
            |block| candidates.skeleton.blocks[block].condition.is_some_and(|it| candidates.facts(it.0).uniform);
        let mut this = Self {
            candidates,
            choices,
            dominators: &timeline.dominators,
            frequencies: frequency::of_blocks(&timeline.graph, &timeline.dominators, &timeline.loops, is_uniform),
            loops: &timeline.loops,
            rarer: SecondaryMap::new(),
            used: EntitySet::new(),
            order: Vec::new(),
            earliest: SecondaryMap::new(),
            compares_again: false,
            blocks: SecondaryMap::new(),
        };
        for (block, data) in &candidates.skeleton.blocks {
            if data.effects.first().is_some_and(|effect| effect.kind == Kind::Cold) {
                this.frequencies[block] *= frequency::COLD;
            }
        }
        // The nearest dominator of each block that runs less often at all.
        let mut lower: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        for block in candidates.skeleton.blocks.keys() {
            let mut above = this.dominators.parent(block);
            lower[block] = std::iter::successors(above, |&next| lower[next])
                .find(|&next| this.frequencies[next] < this.frequencies[block]);
            while let Some(next) =
                above.filter(|&above| !this.is_rarer(above, block) || !this.shares_loops(above, block))
            {
                let as_often = this.frequencies[next] <= this.frequencies[block] && this.shares_loops(next, block);
                above = match (as_often, this.is_rarer(next, block)) {
                    (true, _) => this.rarer[next],
                    (false, false) => lower[next],
                    (false, true) => this.dominators.parent(next),
                };
            }
            this.rarer[block] = above;
        }
        this.mark();
        this.hoist_coordinates();
        let is_condition = |item: Item| matches!(candidates.items[item].1, Form::Mask | Form::Branch);
        let far_masks = this.order.iter().filter(|&&item| is_condition(item) && are_far_apart(&this.blocks[item]));
        this.compares_again = far_masks.count() > MOST_FAR_MASKS;
        for index in (0..this.order.len()).rev() {
            this.place(this.order[index]);
        }
        this
    }

    pub fn pick(&self, item: Item) -> Candidate {
        self.choices[item].expect("every item in use has a pick")
    }

    pub fn operands(&self, item: Item) -> &'p [Item] {
        self.candidates.problem.operands(self.pick(item))
    }

    pub fn runs(&self, effect: &Effect) -> bool {
        effect.kind.is_needed() || effect.results.iter().any(|&leaf| self.used.contains(leaf))
    }

    fn mark(&mut self) {
        let candidates = self.candidates;
        let skeleton = self.candidates.skeleton;
        let mut demands: Vec<(Demand, Block)> = Vec::new();
        for (block, data) in &skeleton.blocks {
            let operands =
                data.effects.iter().filter(|effect| effect.kind.is_needed()).flat_map(|effect| &effect.operands);
            demands.extend(operands.chain(&data.condition).map(|&demand| (demand, block)));
        }
        let mut path = Vec::new();
        while let Some((demand, block)) = demands.pop() {
            self.blocks[candidates.root(demand)].push(block);
            path.push(candidates.root(demand));
            while let Some(&item) = path.last() {
                if self.earliest[item].is_some() {
                    path.pop();
                    continue;
                }
                let operands = self.operands(item);
                if let Some(&next) = operands.iter().find(|&&operand| self.earliest[operand].is_none()) {
                    path.push(next);
                    continue;
                }
                let mut earliest = operands.iter().filter_map(|&operand| self.earliest[operand]).max();
                if let Recipe::Leaf(leaf) = candidates.recipes[self.pick(item)] {
                    earliest = Some(self.use_leaf(leaf, &mut demands));
                }
                self.earliest[item] = earliest.or(Some(Block::ENTRY));
                self.order.push(item);
            }
        }
    }

    /// Demands what the leaf comes from, and gives its block.
    fn use_leaf(&mut self, leaf: Leaf, demands: &mut Vec<(Demand, Block)>) -> Block {
        let candidates = self.candidates;
        let skeleton = self.candidates.skeleton;
        let block = match skeleton.leaves[leaf].source {
            Source::Given(_) => Block::ENTRY,
            Source::Effect(block, index) => {
                let effect = &skeleton.blocks[block].effects[index];
                demands.extend(effect.operands.iter().filter(|_| !self.runs(effect)).map(|&demand| (demand, block)));
                block
            }
            Source::Parameter(block, index) => {
                for &before in &candidates.saturator.timeline.graph.predecessors[block] {
                    let edges = skeleton.blocks[before].edges.iter().filter(|edge| edge.to == block);
                    let arguments = edges.filter_map(|edge| edge.arguments[index]);
                    demands.extend(
                        arguments.filter(|&(class, _)| candidates.constant(class).is_none()).map(|it| (it, before)),
                    );
                }
                block
            }
        };
        self.used.insert(leaf);
        block
    }

    /// Vulkan leaves a derivative under a divergent branch undefined, but shaders take them. So a few operands of such
    /// are computed before the branch, for the lanes that pass it by too.
    fn hoist_coordinates(&mut self) {
        let candidates = self.candidates;
        let blocks = &candidates.skeleton.blocks;
        // For each block under such branches, the one before them. Lanes that only return are not missed.
        let mut whole: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        let mut reach = Block::ENTRY;
        let mut wanted: BTreeMap<Block, BTreeSet<Item>> = BTreeMap::new();
        for (block, data) in blocks {
            if let Some(above) = self.dominators.parent(block).filter(|_| reach > block) {
                let diverges = blocks[above].condition.is_some_and(|it| !candidates.facts(it.0).uniform);
                whole[block] = whole[above].or(diverges.then_some(above));
            }
            let goes_on = |to: &Block| !blocks[*to].edges.is_empty() || !blocks[*to].effects.is_empty();
            reach = data.edges.iter().map(|edge| edge.to).filter(goes_on).fold(reach, Block::max);
            let Some(before) = whole[block].filter(|&before| self.shares_loops(before, block)) else { continue };
            let is_ready = |item: &Item| self.earliest[*item].is_some_and(|it| self.dominators.dominates(it, before));
            for effect in data.effects.iter().filter(|effect| effect.kind.takes_derivatives() && self.runs(effect)) {
                let operands = effect.operands.iter().filter(|it| it.1 == Form::Vector).map(|&it| candidates.root(it));
                wanted.entry(before).or_default().extend(operands.filter(is_ready));
            }
        }
        for (before, items) in wanted.into_iter().filter(|(_, items)| items.len() <= MOST_HOISTED) {
            items.into_iter().for_each(|item| self.blocks[item].push(before));
        }
    }

    fn is_rarer(&self, block: Block, than: Block) -> bool {
        self.frequencies[block] < WORTHWHILE * self.frequencies[than]
    }

    /// Whether every loop around `block` holds `other` too.
    fn shares_loops(&self, block: Block, other: Block) -> bool {
        self.loops.innermost(block).is_none_or(|inner| self.loops.contains(inner, other))
    }

    /// Whether an item that is computed in `block` can be used in `user`. What does not vary in a loop never leaves it,
    /// since a mask from the last iteration says nothing of the lanes that left before.
    pub fn covers(&self, item: Item, block: Block, user: Block) -> bool {
        let varies = || self.earliest[item].is_some_and(|earliest| self.shares_loops(block, earliest));
        self.dominators.dominates(block, user) && (self.shares_loops(block, user) || varies())
    }

    /// The best block for one use.
    fn best(&self, item: Item, home: Option<Block>, user: Block) -> Block {
        let earliest = self.earliest[item].unwrap_or(Block::ENTRY);
        let mut best = user;
        if let Some(home) = home.filter(|&home| home != user && self.covers(item, home, user)) {
            let chain = std::iter::successors(Some(user), |&block| self.dominators.parent(block));
            let below: SmallVec<[Block; 8]> = chain.take_while(|&block| block != home).take(MOST_SINKING + 1).collect();
            best = home;
            for &block in below.iter().rev().filter(|_| below.len() <= MOST_SINKING) {
                if self.is_rarer(block, best) && self.shares_loops(block, user) {
                    best = block;
                }
            }
        }
        while let Some(above) = self.rarer[best].filter(|&above| self.dominators.dominates(earliest, above)) {
            best = above;
        }
        best
    }

    fn place(&mut self, item: Item) {
        let mut users = std::mem::take(&mut self.blocks[item]);
        users.sort_unstable();
        users.dedup();
        let (class, form) = self.candidates.items[item];
        let is_mask = |item: Item| self.candidates.items[item].1 == Form::Mask;
        let is_far_mask = self.compares_again
            && is_mask(item)
            && are_far_apart(&users)
            && !self.operands(item).iter().any(|&operand| is_mask(operand));
        let blocks = match self.candidates.recipes[self.pick(item)] {
            // A condition is as cheap to compute again as to keep.
            _ if form == Form::Scc => users,
            // It needs the lanes that its coefficients were read for.
            Recipe::Instruction(it) if it.machine.opcode.info().traits.contains(Traits::INTERPOLATES) => {
                self.earliest[item].into_iter().collect()
            }
            Recipe::Instruction(_) if is_far_mask => users,
            Recipe::Instruction(_) => {
                let home = self.candidates.saturator.timeline.block(self.candidates.facts(class).birth);
                let earliest = self.earliest[item].unwrap_or(Block::ENTRY);
                self.gather(item, Some(home).filter(|&home| self.dominators.dominates(earliest, home)), &users)
            }
            Recipe::Move | Recipe::Constant(_) => self.gather(item, None, &users),
            _ => users,
        };
        for &operand in self.operands(item) {
            self.blocks[operand].extend_from_slice(&blocks);
        }
        self.blocks[item] = blocks;
    }

    fn gather(&self, item: Item, home: Option<Block>, users: &[Block]) -> SmallVec<[Block; 2]> {
        let mut blocks = SmallVec::<[Block; 2]>::new();
        for &user in users {
            if blocks.len() <= MOST_COPIES && !blocks.iter().any(|&block| self.covers(item, block, user)) {
                let best = self.best(item, home, user);
                blocks.retain(|&mut block| !self.covers(item, best, block));
                blocks.push(best);
            }
        }
        if blocks.len() == 1 {
            return blocks;
        }
        let mut common = users.iter().copied().reduce(|a, b| self.dominators.common(a, b)).expect("an item has a user");
        while !users.iter().all(|&user| self.covers(item, common, user)) {
            common = self.dominators.parent(common).expect("the entry covers every block");
        }
        let common = self.best(item, home, common);
        let apart: f64 = blocks.iter().map(|&block| self.frequencies[block]).sum();
        if blocks.len() > MOST_COPIES || apart > WORTHWHILE * self.frequencies[common] {
            return smallvec::smallvec![common];
        }
        blocks.sort_unstable();
        blocks
    }
}
