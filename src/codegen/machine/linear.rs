//! Machine instructions in their final order, with exec masks, on two graphs over the same blocks: the logical one that
//! a lane follows, and the linear one that the wave follows.

use cranelift_entity::PrimaryMap;
use smallvec::SmallVec;

use super::*;
use crate::base::graph::{Block, Graph};
use crate::isa::Opcode;

/// Blocks are numbered in the order of the final code, in which a loop's blocks are neighbours and only a loop's back
/// edge leads backwards. `Vgpr` values are in SSA form on the logical graph, and all others on the linear one. Either
/// graph may have critical edges.
#[derive(Clone, Debug)]
pub struct Linear {
    pub blocks: PrimaryMap<Block, LinearBlock>,
    pub files: PrimaryMap<Reg, File>,
    pub frame: Frame,
}

#[derive(Clone, Debug, Default)]
pub struct LinearBlock {
    /// A `Vgpr` phi has a value for each logical predecessor, and any other for each linear one.
    pub phis: Vec<Phi>,
    /// Scalar instructions that set exec to the block's lanes.
    pub head: Vec<Inst>,
    /// Runs with the block's lanes enabled, so copies for a successor's `Vgpr` phis belong at its end. It is empty in
    /// a block outside the logical graph.
    pub body: Vec<Inst>,
    /// Scalar instructions that may change exec, and `v_cmpx`s that narrow it, which read `Vgpr` values after the
    /// body's copies. Copies for a successor's scalar phis belong at its end.
    pub tail: Vec<Inst>,
    pub logical_successors: SmallVec<[Block; 2]>,
    pub exit: LinearExit,
    pub loop_depth: u32,
}

impl LinearBlock {
    pub fn insts(&self) -> impl DoubleEndedIterator<Item = &Inst> {
        self.head.iter().chain(&self.body).chain(&self.tail)
    }

    pub fn insts_mut(&mut self) -> impl Iterator<Item = &mut Inst> {
        self.head.iter_mut().chain(&mut self.body).chain(&mut self.tail)
    }
}

#[derive(Clone, Debug)]
pub struct Phi {
    pub result: Reg,
    pub incoming: Vec<(Block, Incoming)>,
}

impl Phi {
    pub fn uses(&self) -> impl Iterator<Item = Reg> {
        self.incoming.iter().filter_map(|(_, value)| value.reg())
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub enum LinearExit {
    Jump(Block),
    /// A conditional branch on exec, or on the `Scc` value `condition`, which the body or the tail defines.
    Branch {
        opcode: Opcode,
        condition: Option<Reg>,
        taken: Block,
        otherwise: Block,
    },
    #[default]
    End,
}

impl LinearExit {
    pub fn condition(self) -> Option<Reg> {
        match self {
            Self::Branch { condition, .. } => condition,
            Self::Jump(_) | Self::End => None,
        }
    }

    pub fn successors(self) -> SmallVec<[Block; 2]> {
        match self {
            Self::Jump(to) => smallvec::smallvec![to],
            Self::Branch { taken, otherwise, .. } => smallvec::smallvec![otherwise, taken],
            Self::End => SmallVec::new(),
        }
    }
}

impl Linear {
    pub fn phis(&self) -> impl Iterator<Item = &Phi> {
        self.blocks.values().flat_map(|block| &block.phis)
    }

    pub fn logical_graph(&self) -> Graph {
        Graph::new(|block| self.blocks[block].logical_successors.iter().copied())
    }

    pub fn linear_graph(&self) -> Graph {
        Graph::new(|block| self.blocks[block].exit.successors())
    }
}
