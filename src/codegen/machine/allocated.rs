//! Machine instructions with physical registers.

use cranelift_entity::PrimaryMap;

use super::*;
use crate::base::graph::Block;
use crate::ir::Global;
use crate::isa::{self, Opcode};

/// Blocks lie in the order of their numbers, and one that ends with no jump falls into the next.
#[derive(Clone, Debug)]
pub struct Allocated {
    pub blocks: PrimaryMap<Block, Vec<(Emitted, Origin)>>,
    /// Its scratch size includes the spill slots.
    pub frame: Frame,
    /// One more than the highest register in use or set at entry. VCC does not count.
    pub vgprs: u32,
    pub sgprs: u32,
    pub agprs: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Emitted {
    /// Anything but a branch; `s_endpgm` is one of these.
    Inst(isa::Inst),
    /// `s_branch` or a conditional branch, at any distance. Only other branches follow it in its block.
    Branch { opcode: Opcode, to: Block },
    /// A variable's address, into the SGPR pair from `first` on. It clobbers SCC.
    Address { first: u16, global: Global },
}
