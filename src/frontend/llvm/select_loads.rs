//! Turns a `select` of two long loads into a load from a `select` of addresses, which spares a load and a `select` for
//! each word.

use cranelift_entity::SecondaryMap;

use super::syntax::{Flags, Function, Instruction, Local, Opcode, Operand};
use crate::base::collections::Map;

/// Up to this many bytes are one load, which may be a scalar one though the choice differs among lanes.
const SHORT: u64 = 16;

/// The loads that wait for their `select`, by their results, each as its pointer and alignment.
pub fn deferred_loads<'a>(function: &Function<'a>) -> Map<Local, (Operand<'a>, u32)> {
    let mut deferred = Map::default();
    let is_choice = |it: &Instruction| {
        matches!(it.opcode, Opcode::Select) && it.ty.size > SHORT && it.operands[0].ty.count().is_none()
    };
    if !function.instructions().any(is_choice) {
        return deferred;
    }
    let mut uses = SecondaryMap::<Local, u32>::new();
    function.instructions().flat_map(|it| it.operands).filter_map(|it| it.local()).for_each(|it| uses[it] += 1);
    // A run ends where memory may change.
    let may_write = |it: &Instruction| match it.opcode {
        Opcode::Load(access) => access.ordering.is_some() || it.flags.contains(Flags::VOLATILE),
        Opcode::Store(_) | Opcode::Update(..) | Opcode::CompareExchange(_) | Opcode::Fence(_) => true,
        opcode => matches!(opcode, Opcode::Call(_) | Opcode::VariadicArgument),
    };
    for run in function.blocks.iter().flat_map(|(_, code)| code.split(may_write)) {
        let mut loads = Map::default();
        for instruction in run {
            match (instruction.opcode, instruction.result, instruction.operands) {
                (Opcode::Load(access), Some(result), &[pointer]) if uses[result] == 1 => {
                    loads.insert(result, (pointer, access.align));
                }
                (_, _, [_, yes, no]) if is_choice(instruction) => {
                    let load = |operand: &Operand| operand.local().and_then(|local| loads.remove_entry(&local));
                    if let [Some(yes), Some(no)] = [yes, no].map(load)
                        && yes.1.0.ty == no.1.0.ty
                    {
                        deferred.extend([yes, no]);
                    }
                }
                _ => {}
            }
        }
    }
    deferred
}
