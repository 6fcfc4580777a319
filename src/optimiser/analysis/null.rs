//! Finds whether a kernel whose null pointer is zero could tell that a variable lies there.

use super::Analyses;
use crate::ir::{Kind, OpName, Space};
use crate::optimiser::body::Body;

/// For local memory, and for private memory: whether an address in it serves for anything but accesses.
pub fn tells_from_null(body: &Body, analyses: &Analyses) -> [bool; 2] {
    if !body.signature.null_is_zero {
        return [false; 2];
    }
    let schedule = analyses.schedule(body);
    let origins = analyses.origins(body);
    let makes_address = |value| matches!(body.kind(value), Some(Kind::Pure(op)) if matches!(op.name, OpName::Iadd | OpName::Isub | OpName::Select));
    let operands =
        schedule.nodes.iter().filter(|&&value| !makes_address(value)).flat_map(|&value| body.operands(value));
    let data = body.effects().flat_map(|effect| &effect.operands[usize::from(effect.access().is_some())..]);
    let read = operands.chain(data).copied().collect::<Vec<_>>();
    [Space::Local, Space::Private].map(|space| read.iter().any(|&value| origins.is_made_from(value, space)))
}
