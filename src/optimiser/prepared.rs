//! A kernel that is ready for the e-graph, with what the analyses found.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::base::collections::Map;
use crate::ir::{Block, Function, Signature, Value};

/// One function with no calls, no slots and no dead code, whose blocks are numbered in reverse postorder.
///
/// - The graph has the form that `machine::Selected` describes.
/// - Local and private variables have become constant addresses, `ToGeneric` and `FromGeneric` arithmetic, and
///   `WaveSize` a constant, like `LocalSize` and `LocalId` where the signature fixes them.
/// - A load or a store moves one value of 8 or 16 bits, or one to four of 32. A scalar load reads 1, 2, 4, 8 or 16 words.
/// - Where an address is a base plus a constant, it is computed by an `iadd` of the two, with one base for neighbours.
pub struct Prepared<'a> {
    pub function: Function<'a>,
    pub signature: Signature,
    /// The values that may differ between the lanes that compute them. A branch on one is divergent.
    pub divergent: EntitySet<Value>,
    /// The least and greatest unsigned value of each block parameter for which something is known.
    pub ranges: Map<Value, (u64, u64)>,
    /// What is known of each instruction that is not pure, in the order of its block.
    pub effects: SecondaryMap<Block, Vec<EffectFacts>>,
    pub local_bytes: u32,
    pub scratch_bytes: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EffectFacts {
    /// The sets of objects that it may touch, one a bit: accesses that share no bit are independent. 0 for a load of
    /// memory that nothing writes.
    pub objects: u64,
    /// A load that the scalar unit may do: its address is uniform and aligned, and nothing in the dispatch can have
    /// written there before.
    pub scalar: bool,
    /// A constant in a buffer's offset that can be added without wrapping, wherever the access is in range.
    pub offset: u32,
}
