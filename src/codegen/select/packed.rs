//! Constants for both halves of a packed source.

use super::candidates::Modifiers;
use crate::ir::Width;
use crate::isa::{Data, Kind, Opcode, Traits, is_inline_constant};

/// An inline constant and the modifier with which it gives `bits`, where `bits` is none itself.
pub(super) fn inline_with_modifier(bits: u64, opcode: Opcode, kind: Kind) -> Option<(u64, Modifiers)> {
    // These take no literal.
    if opcode.info().traits.contains(Traits::MIXED) {
        return (bits == Width::B32.sign_bit()).then_some((0, Modifiers::NEG));
    }
    let is_packed = opcode.info().packed && opcode.info().results[0].data.is_packed();
    let half = kind.bits() / 2;
    let low = bits & ((1 << half) - 1);
    let constant = if kind.data == Data::PackedI16 { Width::B16.signed(low) as u64 & Width::B32.mask() } else { low };
    (is_packed && bits >> half == low && !is_inline_constant(bits, kind) && is_inline_constant(constant, kind))
        .then_some((constant, Modifiers::LOW_FOR_HIGH))
}
