//! An escape analysis that finds the private variables which never change, and so need no private memory.
//!
//! GLSL and WGSL index a constant array by storing all of it to a variable first, and OpenCL passes a struct to a
//! kernel as a pointer to a private copy.

use spirv::{Op, StorageClass};

use super::binary::{Id, Instruction};
use crate::base::collections::Map;

/// Each variable of the class `Private` that only ever holds one value, with that value.
pub fn private_tables(module: &[Instruction]) -> Map<Id, Id> {
    let variables = module.iter().take_while(|instruction| instruction.op != Op::Function).filter_map(|instruction| {
        match (instruction.op, instruction.operands.0) {
            (Op::Variable, &[_, id, class, value]) if class == StorageClass::Private as u32 => Some((id, Some(value))),
            _ => None,
        }
    });
    let variables = variables.collect();
    let functions = module.iter().position(|instruction| instruction.op == Op::Function).unwrap_or(module.len());
    unchanged(&module[functions..], variables).into_iter().filter_map(|(id, value)| Some((id, value?))).collect()
}

/// Of the `variables`, with their initial values, keeps those that are only read or are stored one value as a whole.
/// Each comes back with that value.
pub fn unchanged(code: &[Instruction], mut variables: Map<Id, Option<Id>>) -> Map<Id, Option<Id>> {
    if variables.is_empty() {
        return variables;
    }
    let derives = |op| {
        use Op::*;
        matches!(op, AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain | Bitcast)
    };
    let mut roots: Map<Id, Id> = variables.keys().map(|&id| (id, id)).collect();
    for instruction in code.iter().filter(|instruction| derives(instruction.op)) {
        if let &[_, id, base, ..] = instruction.operands.0
            && let Some(&root) = roots.get(&base)
        {
            roots.insert(id, root);
        }
    }
    for instruction in code {
        let escaping = match (instruction.op, instruction.operands.0) {
            (Op::Store, operands @ &[pointer, value, ..]) => match variables.get_mut(&pointer) {
                Some(held) if held.is_none_or(|held| held == value) => {
                    *held = Some(value);
                    &operands[1..2]
                }
                _ => &operands[..2],
            },
            (Op::CopyMemory | Op::CopyMemorySized, [target, ..]) => std::slice::from_ref(target),
            (Op::Variable | Op::ExtInst, operands) => {
                operands.get(3 + usize::from(instruction.op == Op::ExtInst)..).unwrap_or_default()
            }
            (Op::Load | Op::FunctionParameter | Op::LifetimeStart | Op::LifetimeStop | Op::Line, _) => &[],
            (Op::CompositeExtract | Op::VectorShuffle | Op::Switch | Op::LoopMerge | Op::Function, _) => &[],
            (op, _) if derives(op) => &[],
            // A literal that looks like one of the pointers costs only the chance.
            (_, operands) => operands,
        };
        for root in escaping.iter().filter_map(|id| roots.get(id)) {
            variables.remove(root);
        }
    }
    variables
}
