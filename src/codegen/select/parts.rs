//! Results that go to a byte or a half of their register, by `op_sel` or by SDWA.

use egg::Id;
use smallvec::SmallVec;

use super::candidates::{Candidates, Form, Output};
use crate::codegen::machine::{Inst, Reg};
use crate::isa::{Data, Opcode, Part, Rest, Target};
use crate::optimiser::egraph::ENode;
use crate::rules::{Head, Machine, Pseudo};

/// Writing a high half needs a copy of the low one, if that is used afterwards.
pub(super) const MERGE_COST: f32 = 0.2;

/// The bit of `op_sel` that stands for the result.
const RESULT: u8 = 8;

/// Whether an instruction can have SDWA wherever its operands come to lie. A carry or a condition would have to be VCC.
pub(super) fn takes_parts(opcode: Opcode, target: &Target) -> bool {
    let info = opcode.info();
    target.takes_sdwa(opcode) && info.results.len() == 1 && info.sources.iter().all(|kind| kind.data != Data::Mask)
}

/// The form of an instruction that writes a high half with no SDWA, and its bit of `op_sel`.
fn into_high(opcode: Opcode, target: &Target) -> Option<(Opcode, u8)> {
    match opcode {
        Opcode::V_FMA_MIXLO_F16 => Some((Opcode::V_FMA_MIXHI_F16, 0)),
        _ => (target.op_sel(opcode) & RESULT != 0).then_some((opcode, RESULT)),
    }
}

/// Sends a result to a part of its register, and leaves `low` below it if that is given.
pub(super) fn write_part(inst: &mut Inst, part: Option<Part>, low: Option<Reg>, target: &Target) {
    inst.merges_into = low;
    if let Some(part) = part {
        let sdwa = inst.modifiers.sdwa.get_or_insert_default();
        (sdwa.result, sdwa.rest) = (part, if low.is_some() { Rest::Kept } else { Rest::Zeros });
    } else if let Some((opcode, bit)) = low.and_then(|_| into_high(inst.opcode, target)) {
        inst.opcode = opcode;
        inst.modifiers.op_sel |= bit;
    }
}

impl<'m> Candidates<'m> {
    /// The instructions that give a class, or a value that its permissions allow, or a word whose low bits it is.
    fn producers(&self, class: Id) -> SmallVec<[(&'m ENode, Machine); 4]> {
        let direct = self.members(class);
        let wider = |member: &ENode| {
            member.pseudo() == Some(Pseudo::Low) && self.facts(member.operands()[0]).known.width.bits() <= 32
        };
        let inner = direct.iter().filter(|member| member.pseudo() == Some(Pseudo::Relaxed) || wider(member));
        let all = direct.iter().chain(inner.flat_map(|member| self.members(member.operands()[0])));
        all.filter_map(|node| if let Some(Head::Machine(it)) = node.head() { Some((node, it)) } else { None }).collect()
    }

    /// Offers each instruction that gives the second operand of an `into_high`, and can write it to a high half.
    pub(super) fn high_halves(&mut self, node: &ENode) {
        let &[low, high] = node.operands() else { unreachable!("`into_high` has two operands") };
        for (member, machine) in self.producers(high) {
            let part = into_high(machine.opcode, self.target).is_none().then_some(Part::Word1);
            if part.is_none() || takes_parts(machine.opcode, self.target) {
                self.instructions(*member, Output { above: Some(low), part, ..Output::default() }, Form::Vector);
            }
        }
    }

    /// Offers each instruction that gives the node's operand, and can write its low bits to a part of a cleared register.
    pub(super) fn placed_parts(&mut self, node: &ENode, part: Part) {
        for (member, machine) in self.producers(node.operands()[0]) {
            if takes_parts(machine.opcode, self.target) && machine.opcode.info().results[0].data != Data::F32 {
                let member = member.selected_by(node.rule().expect("a rule selected it"));
                self.instructions(member, Output { part: Some(part), ..Output::default() }, Form::Vector);
            }
        }
    }
}
