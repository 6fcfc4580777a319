//! Holds a prepared kernel to what the analyses say of it.

use super::lanes::Mask;
use super::memory::{Cell, Spaces};
use crate::ir::{Block, Value, Width};
use crate::optimiser::Prepared;
use crate::simulation::launch::lanes_of;

/// Checks a value that the active lanes have just computed.
pub fn check_value(prepared: &Prepared, value: Value, lanes: &[u64], active: Mask) -> Result<(), String> {
    let mut found = lanes_of(active).map(|lane| lanes[lane]);
    if let Some(known) = prepared.known.get(&value)
        && let Some(bits) = found.clone().find(|&bits| !known.allows(bits))
    {
        return Err(format!("{value} is {bits:#x}, against {known:x?}"));
    }
    let first = found.next();
    if !prepared.divergent.contains(value) && found.any(|bits| Some(bits) != first) {
        return Err(format!("{value} was found uniform, and differs between lanes"));
    }
    Ok(())
}

/// Checks one value of the load that is the block's effect of this number.
pub fn check_load(
    prepared: &Prepared,
    effect: (Block, usize),
    spaces: &Spaces,
    at: Cell,
    width: Width,
) -> Result<(), String> {
    let (Some(facts), Cell::Device(at)) = (prepared.effects[effect.0].get(effect.1), at) else { return Ok(()) };
    let written = || spaces.dispatch.memory.is_written(at, width.bytes() as usize);
    if (facts.scalar || facts.objects == 0) && written() {
        return Err("reads bytes that the dispatch wrote, which the analyses ruled out".into());
    }
    Ok(())
}
