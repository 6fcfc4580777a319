//! Register bank selection: chooses the file of block parameters, which extraction takes as given.

use cranelift_entity::EntitySet;

use crate::ir::{Kind, OpName, Value};
use crate::optimiser::Prepared;

/// The values that the vector unit holds: divergent ones, and uniform ones that only it can compute. A loop's parameter
/// follows what the loop computes, so that a value crosses between the units outside it.
pub fn vector_values(prepared: &Prepared) -> EntitySet<Value> {
    let blocks = &prepared.function.blocks;
    let mut headers = EntitySet::new();
    for (block, data) in blocks {
        headers.extend(data.terminator.edges().iter().map(|edge| edge.to).filter(|&to| to <= block));
    }
    let mut vector = prepared.divergent.clone();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (block, data) in blocks {
            let mut effects = prepared.effects[block].iter();
            for inst in &data.insts {
                let scalar = !inst.kind.is_pure() && effects.next().is_some_and(|facts| facts.scalar);
                let is_vector = match inst.kind {
                    Kind::Pure(op)
                        if op.name.is_float_arithmetic() || matches!(op.name, OpName::Stof | OpName::Utof) =>
                    {
                        true
                    }
                    Kind::Pure(_) => inst.operands.iter().any(|&operand| vector.contains(operand)),
                    Kind::Load(_) | Kind::Atomic(..) | Kind::Image(_) | Kind::Matrix(_) | Kind::Stage(_) => !scalar,
                    _ => false,
                };
                if is_vector {
                    vector.extend(inst.results.iter().copied());
                }
            }
            for edge in data.terminator.edges().iter().filter(|edge| edge.to <= block || !headers.contains(edge.to)) {
                for (&parameter, &argument) in blocks[edge.to].parameters.iter().zip(edge.arguments) {
                    changed |= vector.contains(argument) && vector.insert(parameter) && edge.to <= block;
                }
            }
        }
    }
    vector
}
