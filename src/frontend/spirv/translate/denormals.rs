//! Obeys `DenormFlushToZero`.
//!
//! The IR's flushing is a permission: a negation is a change of sign, and a product with 1 may be left out. The
//! execution mode is a demand, so the results that Vulkan names are flushed by operations of their own.

use super::*;
use crate::ir::Denormals;

/// Sums and products, which the hardware does in the kernel's mode.
fn is_sum_or_product(op: Op) -> bool {
    use Op::*;
    matches!(op, FAdd | FSub | FMul | FmaKHR | Dot | OuterProduct | VectorTimesScalar | VectorTimesMatrix)
        || matches!(op, MatrixTimesScalar | MatrixTimesVector | MatrixTimesMatrix)
}

impl<'a> Translator<'_, 'a> {
    /// The result of an instruction, as the execution modes want it.
    pub(super) fn flushed(&mut self, op: Op, id: Id, operands: Operands, result: Object<'a>) -> Result<Object<'a>> {
        use Op::*;
        let component = result.ty.cooperative().map_or(result.ty.component(), |matrix| matrix.component);
        let Shape::Float(width) = component.shape else { return Ok(result) };
        let is_named = is_sum_or_product(op) || matches!(op, FConvert | FNegate | FDiv | FRem | FMod | ExtInst);
        if self.reached.flushed.is_empty() || !is_named {
            return Ok(result);
        }
        let unpacks_halves = matches!(*operands.0, [set, number, ..] if op == ExtInst
            && number == GlslStd450Op::UnpackHalf2x16 as u32
            && matches!(self.declarations.definition(set), Ok(Definition::Instructions(InstructionSet::Glsl))));
        let judged = if unpacks_halves { Width::B16 } else { width };
        if !self.reached.flushed.contains(&judged) {
            return Ok(result);
        }
        if result.parts.iter().any(|&part| self.b.width(part) != width) {
            refuse!("the execution mode DenormFlushToZero is not supported for these floats of {width} bits");
        }
        if judged == Width::B32 && self.kernel.modes.denormals == Denormals::Flush {
            self.ids.unflushed.insert(id, result);
        }
        self.b.permissions = Permissions::empty();
        let parts: Parts = result.parts.iter().map(|&x| self.flush_below(x, judged, x)).collect();
        Ok(self.object(result.ty, &parts))
    }

    /// An operand of the current instruction. Within a formula that may be regrouped, only the last result needs a
    /// flush of its own.
    pub(super) fn operand(&mut self, op: Op, id: Id) -> Result<Object<'a>> {
        match self.ids.unflushed.get(&id) {
            Some(&object) if is_sum_or_product(op) && self.b.permissions.contains(Permissions::REASSOC) => Ok(object),
            _ => self.get(id),
        }
    }
}
