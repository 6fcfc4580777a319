//! Guesses how many instructions code will take, before any have been selected.

use super::Schedule;
use crate::ir::{Block, OpName, Value, Width};
use crate::optimiser::body::Body;

pub fn of_value(body: &Body, value: Value) -> u32 {
    use OpName::*;
    let Some((op, [_, y, _])) = body.as_op(value) else { return 0 };
    let words = if op.width == Width::B64 { 2 } else { 1 };
    let constant = || body.as_constant(y);
    match op.name {
        Trunc | Lo | Hi | Pack | Fneg | Fabs => 0,
        Zext if op.from == Width::B32 => 0,
        Not if op.width == Width::B1 => 0,
        Udiv | Urem | Imul if constant().is_some_and(u64::is_power_of_two) => 1,
        Udiv | Urem | Sdiv | Srem if constant().is_some() => 4 * words * words,
        Udiv | Urem | Sdiv | Srem => 25 * words * words,
        Fdiv | Fsqrt if op.permissions.contains(crate::ir::Permissions::APPROX) => 2 * words * words,
        Fdiv | Fsqrt => 8 * words,
        Imul | Umulhi | Smulhi => words * words,
        Shl | Lshr | Ashr | Sext | Ieq | Ine | Ult | Ule | Slt | Sle => 1,
        name if name.is_float_arithmetic() => 1,
        _ => words,
    }
}

/// A block's pure values alone.
pub fn of_values(body: &Body, schedule: &Schedule, block: Block) -> u32 {
    schedule.nodes_in(block).iter().map(|&value| of_value(body, value)).sum()
}

pub fn of_block(body: &Body, schedule: &Schedule, block: Block) -> u32 {
    let data = &body.blocks[block];
    of_values(body, schedule, block) + data.effects.len() as u32 + 2 * u32::from(data.exit.condition().is_some())
}
