//! Chooses among the instructions that do the same, now that registers are known: the shortest, which can also pair.

use crate::isa::{self, Data, Inst, Modifiers, Opcode, Operand, Target, Unit};

/// A multiply-add, and its short forms: adding to its result, adding a literal, and multiplying by one.
const MULTIPLY_ADDS: [[Opcode; 4]; 2] = [
    [Opcode::V_FMA_F32, Opcode::V_FMAC_F32, Opcode::V_FMAAK_F32, Opcode::V_FMAMK_F32],
    [Opcode::V_FMA_F16, Opcode::V_FMAC_F16, Opcode::V_FMAAK_F16, Opcode::V_FMAMK_F16],
];

/// Negating the second source turns either of a row into the other.
const SUMS: [[Opcode; 2]; 2] = [[Opcode::V_ADD_F32, Opcode::V_SUB_F32], [Opcode::V_ADD_F16, Opcode::V_SUB_F16]];

/// Scalar instructions, each with one that has a 16-bit immediate in the place of its last source.
const IMMEDIATE_FORMS: &[(Opcode, Opcode)] = &[
    (Opcode::S_MOV_B32, Opcode::S_MOVK_I32),
    (Opcode::S_ADD_I32, Opcode::S_ADDK_I32),
    (Opcode::S_MUL_I32, Opcode::S_MULK_I32),
    (Opcode::S_CMP_EQ_I32, Opcode::S_CMPK_EQ_I32),
    (Opcode::S_CMP_LG_I32, Opcode::S_CMPK_LG_I32),
    (Opcode::S_CMP_GT_I32, Opcode::S_CMPK_GT_I32),
    (Opcode::S_CMP_GE_I32, Opcode::S_CMPK_GE_I32),
    (Opcode::S_CMP_LT_I32, Opcode::S_CMPK_LT_I32),
    (Opcode::S_CMP_LE_I32, Opcode::S_CMPK_LE_I32),
    (Opcode::S_CMP_EQ_U32, Opcode::S_CMPK_EQ_U32),
    (Opcode::S_CMP_LG_U32, Opcode::S_CMPK_LG_U32),
    (Opcode::S_CMP_GT_U32, Opcode::S_CMPK_GT_U32),
    (Opcode::S_CMP_GE_U32, Opcode::S_CMPK_GE_U32),
    (Opcode::S_CMP_LT_U32, Opcode::S_CMPK_LT_U32),
    (Opcode::S_CMP_LE_U32, Opcode::S_CMPK_LE_U32),
];

/// The best form of a legal instruction, or nothing for a move of a register to itself.
pub fn shrink(mut inst: Inst, target: &Target) -> Option<Inst> {
    let moves = matches!(inst.opcode, Opcode::V_MOV_B32 | Opcode::S_MOV_B32 | Opcode::S_MOV_B64);
    if moves && inst.results[0] == inst.sources[0] && inst.modifiers == Modifiers::default() {
        return None;
    }
    for index in 0..inst.sources.len() {
        // LLVM's assembler takes no modifier on the literal of an f64.
        if inst.source_kind(index).data == Data::F64 && inst.literal_of(index).is_some() {
            apply_signs(&mut inst, index);
        }
    }
    if let Some((index, mask)) = shift_count(inst.opcode)
        && let (Operand::Constant(count), 0) = (&mut inst.sources[index], inst.modifiers.op_sel)
    {
        *count &= mask;
    }
    let better = match inst.opcode.info().unit {
        Unit::Salu => with_immediate(&inst, target),
        Unit::Valu => short_vector(&inst, target),
        _ => None,
    };
    Some(better.unwrap_or(inst))
}

/// The source that is a shift count, and the bits of it that matter.
fn shift_count(opcode: Opcode) -> Option<(usize, u64)> {
    Some(match opcode {
        Opcode::V_LSHLREV_B16 | Opcode::V_LSHRREV_B16 | Opcode::V_ASHRREV_I16 => (0, 15),
        Opcode::V_LSHLREV_B32 | Opcode::V_LSHRREV_B32 | Opcode::V_ASHRREV_I32 => (0, 31),
        Opcode::V_LSHLREV_B64 | Opcode::V_LSHRREV_B64 | Opcode::V_ASHRREV_I64 => (0, 63),
        Opcode::S_LSHL_B32 | Opcode::S_LSHR_B32 | Opcode::S_ASHR_I32 => (1, 31),
        Opcode::S_LSHL_B64 | Opcode::S_LSHR_B64 | Opcode::S_ASHR_I64 => (1, 63),
        Opcode::V_LSHL_ADD_U32 | Opcode::V_LSHL_OR_B32 => (1, 31),
        Opcode::V_ADD_LSHL_U32 | Opcode::V_ALIGNBIT_B32 | Opcode::V_ALIGNBYTE_B32 => (2, 31),
        _ => return None,
    })
}

/// The same operation with its first two sources swapped.
pub fn swapped(inst: &Inst) -> Option<Inst> {
    let opcode = inst.opcode.info().swapped.filter(|_| inst.modifiers.dpp.is_none())?;
    let mut other = Inst { opcode, ..inst.clone() };
    other.sources.swap(0, 1);
    let Modifiers { neg, abs, neg_hi, op_sel, op_sel_hi, sdwa, .. } = &mut other.modifiers;
    let signed = sdwa.as_mut().map(|sdwa| {
        sdwa.sources.reverse();
        &mut sdwa.signed
    });
    for bits in [neg, abs, neg_hi, op_sel, op_sel_hi].into_iter().chain(signed) {
        *bits = *bits & !0b11 | *bits >> 1 & 1 | (*bits & 1) << 1;
    }
    Some(other)
}

fn both_orders(inst: Inst) -> impl Iterator<Item = Inst> {
    let other = swapped(&inst);
    std::iter::once(inst).chain(other)
}

fn with_immediate(inst: &Inst, target: &Target) -> Option<Inst> {
    (0..inst.sources.len()).find_map(|index| inst.literal_of(index))?;
    both_orders(inst.clone()).find_map(|mut form| {
        let &(_, opcode) = IMMEDIATE_FORMS.iter().find(|row| row.0 == form.opcode)?;
        let literal = form.literal_of(form.sources.len() - 1)?;
        form.sources.pop();
        Some(Inst { opcode, ..form }.with_offset(literal as i32)).filter(|form| isa::is_legal(form, target))
    })
}

fn short_vector(inst: &Inst, target: &Target) -> Option<Inst> {
    // The two forms read an inline constant differently.
    if inst.opcode == Opcode::V_DOT2_F32_F16
        && inst.modifiers == Modifiers::plain(inst.opcode)
        && !inst.sources.iter().any(|source| matches!(source, Operand::Constant(_)))
    {
        let form = Inst { opcode: Opcode::V_DOT2ACC_F32_F16, modifiers: Modifiers::default(), ..inst.clone() };
        return both_orders(form).find(|form| isa::is_legal(form, target));
    }
    if inst.modifiers.sdwa.is_some() {
        return None;
    }
    let multiply_add = MULTIPLY_ADDS.iter().find(|row| row[0] == inst.opcode);
    if !target.has_short_form(inst.opcode) && multiply_add.is_none() {
        return None;
    }
    let fits = |form: &Inst| form.is_short(target) && isa::is_legal(form, target);
    both_orders(with_added_constant(inst.clone())).map(without_negation).find_map(|form| {
        let Some(&[_, accumulate, add_literal, multiply_literal]) = multiply_add else {
            return both_orders(form).find(fits);
        };
        // A literal form is no gain where the constant is inline, but it can pair, and the long form cannot.
        [accumulate, add_literal, multiply_literal].into_iter().map(|opcode| Inst { opcode, ..form.clone() }).find(fits)
    })
}

/// Subtracting a constant is adding its negation, which can pair.
fn with_added_constant(mut inst: Inst) -> Inst {
    let subtrahend = match inst.opcode {
        Opcode::V_SUB_NC_U32 => 1,
        Opcode::V_SUBREV_NC_U32 => 0,
        _ => return inst,
    };
    if let (Operand::Constant(bits), false) = (inst.sources[subtrahend], inst.modifiers.clamp) {
        inst.opcode = Opcode::V_ADD_NC_U32;
        inst.sources[subtrahend] = Operand::Constant((bits as u32).wrapping_neg().into());
    }
    inst
}

/// Moves negation into the opcode or into a constant, where that is exact.
fn without_negation(mut inst: Inst) -> Inst {
    if inst.modifiers.neg == 0 || inst.modifiers.abs != 0 {
        return inst;
    }
    let product = matches!(inst.opcode, Opcode::V_MUL_F32 | Opcode::V_MUL_F16 | Opcode::V_FMA_F32 | Opcode::V_FMA_F16);
    if product && inst.modifiers.neg & 1 != 0 {
        inst.modifiers.neg ^= 0b11;
    }
    if let Some(row) = SUMS.iter().find(|row| row.contains(&inst.opcode) && inst.modifiers.neg & 0b10 != 0) {
        inst.opcode = row[usize::from(row[0] == inst.opcode)];
        inst.modifiers.neg ^= 0b10;
    }
    (0..inst.sources.len()).for_each(|index| apply_signs(&mut inst, index));
    inst
}

/// Applies a source's `abs` and `neg` now, if it is a constant.
fn apply_signs(inst: &mut Inst, index: usize) {
    let kind = inst.source_kind(index);
    let Modifiers { neg, abs, op_sel, .. } = &mut inst.modifiers;
    if let (Operand::Constant(bits), 0) = (&mut inst.sources[index], *op_sel >> index & 1) {
        let sign = |modifier: u8| u64::from(modifier >> index & 1) << (kind.bits() - 1);
        *bits = *bits & !sign(*abs) ^ sign(*neg);
        (*neg, *abs) = (*neg & !(1 << index), *abs & !(1 << index));
    }
}
