//! Rematerialisation: computes cheap values again where they are used, if holding them until then would cost waves.
//!
//! Sharing a value between blocks, or taking it out of a loop, saves an instruction and takes a VGPR for a long time.
//! Selection does both freely, as it cannot see the registers.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use crate::base::collections::{Map, Set};
use crate::base::graph::Block;
use crate::base::graph::frequency::loop_weight;
use crate::codegen::machine::{File, Inst, Linear, Operand, Order, Reg};
use crate::codegen::place::liveness::LiveOut;
use crate::isa::{Opcode, Unit};

/// The most instructions that one value is computed again with.
const LONGEST_CHAIN: usize = 3;
/// A value that so many instructions read is worth a register of its own.
const SHARED: u32 = 4;
/// A plan looks at each live value of a block, so it heeds only a sample of the blocks that are over the limit.
const MOST_BLOCKS: usize = 128;

type Regs = SmallVec<[Reg; 4]>;

#[derive(Clone, Default)]
struct RegInfo {
    is_defined: bool,
    /// Its instruction, if that can be copied.
    recipe: Option<(Block, usize)>,
    /// The other blocks that read it.
    users: SmallVec<[Block; 2]>,
    readers: u32,
    /// Some use is in a place where no copy can go.
    is_fixed: bool,
}

pub(super) struct Rematerialiser<'r> {
    linear: &'r Linear,
    live: &'r LiveOut,
    info: SecondaryMap<Reg, RegInfo>,
}

/// The values to compute again, and the instructions that this adds, as a share of all that run.
pub(super) struct Plan {
    copied: Set<Reg>,
    pub cost: f64,
}

fn is_cheap(inst: &Inst, linear: &Linear) -> bool {
    (inst.origin.rule.is_some() || inst.opcode == Opcode::V_MOV_B32)
        && (inst.unit(), inst.order, inst.merges_into, inst.modifiers.dpp) == (Unit::Valu, Order::Free, None, None)
        && !inst.info().traits.contains(crate::isa::Traits::INTERPOLATES)
        && inst.defs().all(|reg| linear.files[reg] == File::Vgpr)
        && inst.uses().all(|reg| matches!(linear.files[reg], File::Vgpr | File::Sgpr))
}

impl<'r> Rematerialiser<'r> {
    pub fn new(linear: &'r Linear, live: &'r LiveOut) -> Self {
        let mut info: SecondaryMap<Reg, RegInfo> = SecondaryMap::with_capacity(linear.files.len());
        let entry = &linear.frame.entry;
        entry
            .local_ids
            .into_iter()
            .flatten()
            .chain(entry.parameters.iter().map(|it| it.0))
            .for_each(|reg| info[reg].is_defined = true);
        // For each depth of loops, the last block that lies at less.
        let mut outside: Vec<Block> = Vec::new();
        for (block, data) in &linear.blocks {
            outside.truncate(data.loop_depth as usize + 1);
            outside.resize(data.loop_depth as usize + 1, block);
            for phi in &data.phis {
                info[phi.result].is_defined = true;
                phi.uses().for_each(|reg| info[reg].is_fixed = true);
            }
            let changes_exec = data.body.iter().any(|inst| inst.order == Order::Pinned);
            for (index, inst) in data.body.iter().chain(&data.tail).enumerate() {
                for reg in inst.uses() {
                    let of = &mut info[reg];
                    of.readers += 1;
                    if let Some((home, _)) = of.recipe.filter(|&(home, _)| home != block) {
                        let entered = outside.get(linear.blocks[home].loop_depth as usize);
                        of.is_fixed |= changes_exec || entered.is_none_or(|&entered| entered > home);
                        of.users.extend(Some(block).filter(|_| of.users.last() != Some(&block)));
                    }
                }
                let recipe = (index < data.body.len() && is_cheap(inst, linear)).then_some((block, index));
                inst.defs()
                    .for_each(|reg| info[reg] = RegInfo { is_defined: true, recipe, ..std::mem::take(&mut info[reg]) });
            }
        }
        Self { linear, live, info }
    }

    fn recipe(&self, reg: Reg) -> Option<&'r Inst> {
        self.info[reg].recipe.map(|(block, index)| &self.linear.blocks[block].body[index])
    }

    fn weight(&self, block: Block) -> f64 {
        loop_weight(self.linear.blocks[block].loop_depth)
    }

    /// The values to copy for `reg`, itself first, and the VGPRs that they read.
    fn chain(&self, reg: Reg, is_held: impl Fn(Reg) -> bool) -> Option<(Regs, Regs)> {
        let mut chain: Regs = smallvec::smallvec![reg];
        let mut anchors = Regs::new();
        let mut next = 0;
        while let Some(&link) = chain.get(next) {
            let is_vector = |&reg: &Reg| self.linear.files[reg] == File::Vgpr && self.info[reg].is_defined;
            for operand in self.recipe(link).filter(|_| next < LONGEST_CHAIN)?.uses().filter(is_vector) {
                if is_held(operand) { &mut anchors } else { &mut chain }.push(operand);
            }
            next += 1;
        }
        Some((chain, anchors))
    }

    /// Chooses the cheapest values that bring each block's peak of VGPRs down to the limit, if there are enough.
    /// The caller must measure what that gains.
    pub fn plan(&self, peaks: &[i32], limit: i32) -> Option<Plan> {
        let mut excess: Vec<i32> = peaks.iter().map(|peak| peak - limit).collect();
        let stride = excess.iter().filter(|&&excess| excess > 0).count().div_ceil(MOST_BLOCKS);
        let over = excess.iter_mut().filter(|excess| **excess > 0).enumerate();
        over.filter(|(index, _)| index % stride != 0).for_each(|(_, excess)| *excess = 0);
        // For each value, the blocks over the limit that it is live in.
        let mut burdens: Map<Reg, Vec<usize>> = Map::default();
        for (block, data) in self.linear.blocks.iter().filter(|(block, _)| excess[block.index()] > 0) {
            let foreign =
                data.insts().flat_map(Inst::uses).filter(|&reg| self.info[reg].recipe.is_none_or(|it| it.0 != block));
            for reg in self.live.all(block).chain(foreign) {
                if self.linear.files[reg] == File::Vgpr {
                    let blocks = burdens.entry(reg).or_default();
                    blocks.extend(Some(block.index()).filter(|_| blocks.last() != Some(&block.index())));
                }
            }
        }
        let frequency = |reg: Reg| self.info[reg].users.iter().map(|&block| self.weight(block)).sum::<f64>();
        let movable = burdens.keys().filter(|&&reg| self.info[reg].recipe.is_some() && !self.info[reg].is_fixed);
        let mut candidates: Vec<(f64, Reg)> = movable.map(|&reg| (frequency(reg), reg)).collect();
        candidates.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let mut copied = Set::default();
        let mut held = Set::default();
        let mut added = 0.0;
        for (frequency, reg) in candidates {
            let blocks = burdens[&reg].clone();
            if held.contains(&reg) || blocks.iter().all(|&block| excess[block] <= 0) {
                continue;
            }
            let is_live =
                |other: Reg, block: &usize| burdens.get(&other).is_some_and(|it| it.binary_search(block).is_ok());
            let is_held = |other: Reg| {
                !copied.contains(&other)
                    && (self.info[other].readers >= SHARED || blocks.iter().all(|block| is_live(other, block)))
            };
            let Some((chain, anchors)) = self.chain(reg, is_held) else { continue };
            if chain[1..].iter().any(|link| held.contains(link) || self.info[*link].is_fixed) {
                continue;
            }
            blocks.iter().for_each(|&block| excess[block] -= 1);
            for &anchor in &anchors {
                let known = burdens.entry(anchor).or_default();
                for &block in &blocks {
                    if let Err(at) = known.binary_search(&block) {
                        known.insert(at, block);
                        excess[block] += 1;
                    }
                }
            }
            added += frequency * chain.len() as f64;
            held.extend(anchors);
            copied.extend(chain);
        }
        let all: f64 =
            self.linear.blocks.iter().map(|(block, data)| self.weight(block) * data.insts().count() as f64).sum();
        excess.iter().all(|&excess| excess <= 0).then_some(Plan { copied, cost: added / all })
    }

    /// The code with a copy of each value before its first use in each other block. Originals may be left dead.
    pub fn apply(&self, plan: &Plan) -> Linear {
        let mut linear = self.linear.clone();
        let Linear { blocks, files, .. } = &mut linear;
        for (block, data) in blocks.iter_mut() {
            let mut body = Vec::with_capacity(data.body.len());
            let mut copies = Map::<Reg, Reg>::default();
            let is_foreign =
                |reg: Reg| plan.copied.contains(&reg) && self.info[reg].recipe.is_some_and(|it| it.0 != block);
            let mut provide = |inst: &mut Inst, body: &mut Vec<Inst>| {
                let mut waiting: SmallVec<[Reg; 8]> = inst.uses().filter(|&reg| is_foreign(reg)).collect();
                while let Some(&reg) = waiting.last() {
                    let original = self.recipe(reg).expect("a copied value has a recipe");
                    if copies.contains_key(&reg) {
                        waiting.pop();
                    } else if let Some(first) = original.uses().find(|it| is_foreign(*it) && !copies.contains_key(it)) {
                        waiting.push(first);
                    } else {
                        let mut copy = original.clone();
                        copy.rename_uses(|reg| copies.get(&reg).copied().unwrap_or(reg));
                        copies.extend(original.defs().map(|reg| (reg, files.push(File::Vgpr))));
                        copy.results[0] = Operand::Regs(original.defs().map(|reg| copies[&reg]).collect());
                        body.push(copy);
                    }
                }
                inst.rename_uses(|reg| copies.get(&reg).copied().unwrap_or(reg));
            };
            for mut inst in std::mem::take(&mut data.body) {
                provide(&mut inst, &mut body);
                body.push(inst);
            }
            data.tail.iter_mut().for_each(|inst| provide(inst, &mut body));
            data.body = body;
        }
        linear
    }
}
