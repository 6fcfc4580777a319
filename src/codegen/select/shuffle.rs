//! What a shuffle needs to know of its lanes: whether DPP can do it, with no trip through the crossbar of local memory,
//! and whether it crosses between the halves of a wave.

use egg::Id;

use super::candidates::{Candidates, Form};
use super::entry::Given;
use super::skeleton::{Builder, Demand, Source};
use super::wave::{DppControl, HALF};
use crate::Result;
use crate::ir::{Input, Op, OpName, Width};
use crate::isa::Features;
use crate::optimiser::egraph::ENode;
use crate::rules::Head;

/// A quad's control has two bits for each of its lanes.
const EACH_OF_A_QUAD: u64 = 0b0101_0101;

impl Builder<'_, '_> {
    /// The address that `ds_bpermute` takes, and if that stays within halves, whether the lane lies in the other one.
    pub(super) fn shuffle_operands(&mut self, index: Id) -> Result<Vec<Demand>> {
        let mut operands = vec![(self.with_constant(OpName::Shl, index, 2), Form::Vector)];
        if self.target.wave_size > HALF && !self.target.features.contains(Features::WIDE_PERMUTE) {
            let lane = self.input(Input::Lane)?;
            let difference = self.op(Op::new(OpName::Xor, Width::B32), &[index, lane]);
            let half = self.with_constant(OpName::And, difference, HALF);
            operands.push((self.with_constant(OpName::Ine, half, 0), Form::Mask));
        }
        Ok(operands)
    }
}

impl Candidates<'_> {
    /// The control with which each lane reads the lane `index`: one in its row by an exclusive or, or one of its quad.
    pub(super) fn dpp_control(&self, index: Id) -> Option<u16> {
        let last = u64::from(self.target.wave_size - 1);
        let is_quad =
            |class| self.with_constant(class, OpName::And).any(|(x, mask)| self.is_lane(x) && !mask & last == 3);
        let mut crossed = self.with_constant(index, OpName::Xor).filter(|&(x, bits)| self.is_lane(x) && bits < 16);
        let mut in_quad = self.with_constant(index, OpName::Or).filter(|&(x, lane)| is_quad(x) && lane < 4);
        let broadcast = in_quad.next().map(|(_, lane)| lane).or(is_quad(index).then_some(0));
        match crossed.next() {
            Some((_, bits)) => DppControl::exclusive_or(bits as u16, self.target).map(|dpp| dpp.control),
            None => broadcast.map(|lane| (lane * EACH_OF_A_QUAD) as u16),
        }
    }

    fn is_lane(&self, class: Id) -> bool {
        let mut leaves = self.members(class).iter().filter_map(ENode::as_leaf);
        leaves.any(|leaf| matches!(self.skeleton.leaves[leaf].source, Source::Given(Given::Lane)))
    }

    /// The operands of each member that applies an operation to a value and a constant.
    fn with_constant(&self, class: Id, name: OpName) -> impl Iterator<Item = (Id, u64)> {
        let members = self.members(class).iter();
        let named = members.filter(move |node| matches!(node.head(), Some(Head::Op(op)) if op.name == name));
        named.filter_map(|node| Some((node.operands()[0], self.constant(node.operands()[1])?)))
    }
}
