//! From instructions to words.

use super::layout::{Field, Layout, code};
use super::slot::{Slot, slots};
use super::*;
use crate::{Error, Result};

/// Appends the shortest encoding of what a wave issues at once. What is illegal is refused.
pub fn encode(issue: &Issue, target: &Target, words: &mut Vec<u32>) -> Result<()> {
    issue.insts().try_for_each(|inst| check(inst, target))?;
    let mut writer = Writer { bits: 0, extension: None, target };
    let dwords = match issue.partner.as_deref() {
        None => {
            let (layout, number) = issue.inst.layout(target).expect("the instruction was checked");
            writer.inst(&issue.inst.spread(target), layout, number);
            layout.dwords + usize::from(issue.inst.is_scattered() && !target.scatters_addresses())
        }
        Some(partner) => {
            check::judge_vopd(&issue.inst, partner, target.banks(), target).map_err(|complaint| {
                Error::internal(format!("{} and {} {complaint}", issue.inst.text(target), partner.text(target)))
            })?;
            let layouts = target.generation.layouts();
            for (inst, layout) in issue.insts().zip(&layouts.dual) {
                writer.inst(inst, layout, layouts.dual_number(inst.opcode).expect("the VOPD was checked"));
            }
            layouts.dual[0].dwords
        }
    };
    words.extend((0..dwords).map(|index| (writer.bits >> (32 * index)) as u32).chain(writer.extension));
    Ok(())
}

struct Writer<'a> {
    bits: u128,
    /// The literal, or the word of DPP or SDWA.
    extension: Option<u32>,
    target: &'a Target,
}

impl Writer<'_> {
    fn inst(&mut self, inst: &Inst, layout: &Layout, number: u32) {
        let info = inst.opcode.info();
        self.bits |= layout.tag | layout.put(Field::Number, number);
        self.modifiers(inst, layout);
        let [results, sources] = slots(inst.opcode, layout, self.target);
        for (index, (&result, slot)) in inst.results.iter().zip(results).enumerate() {
            self.operand(inst, layout, slot, result, inst.result_kind(index), 3);
        }
        for (index, (&source, slot)) in inst.sources.iter().zip(sources).enumerate() {
            self.operand(inst, layout, slot, source, inst.source_kind(index), index);
        }
        if let Some(sdwa) = inst.modifiers.sdwa {
            self.sdwa(inst, sdwa, layout);
        }
        // Some instructions have a register in the field of an operand that they lack.
        if info.unit == Unit::Hint {
            self.bits |= layout.put(Field::Result, self.null());
        } else if info.unit == Unit::Global && info.sources.is_empty() {
            self.bits |= layout.put(Field::Base, self.null());
        } else if info.unit == Unit::Export {
            let enabled = (0..4).filter(|&channel| inst.exported(channel) != Operand::Null);
            self.bits |= layout.put(Field::Enabled, enabled.map(|channel| 1 << channel).sum());
        } else if info.writes_exec && info.results.is_empty() {
            self.bits |= layout.put(Field::Result, self.special(Special::Exec));
        }
    }

    fn modifiers(&mut self, inst: &Inst, layout: &Layout) {
        let info = inst.opcode.info();
        let it = &inst.modifiers;
        // The bits of `op_sel_hi` that mean nothing are ones.
        let op_sel_hi = it.op_sel_hi | !if info.packed { info.op_sel } else { 0 };
        let returns = inst.is_atomic() && inst.result().is_some();
        let fields = [
            (Field::Neg, it.neg),
            (Field::Abs, it.abs),
            (Field::NegHi, it.neg_hi | it.abs),
            (Field::OpSel, it.op_sel & info.op_sel),
            (Field::OpSelHi, op_sel_hi),
            (Field::OpSelHi2, op_sel_hi >> 2),
            (Field::Clamp, it.clamp.into()),
            (Field::Omod, it.omod),
            (Field::Offset1, it.offset1),
            (Field::Glc, (it.glc || returns).into()),
            (Field::Slc, it.slc.into()),
            (Field::Dlc, it.dlc.into()),
            (Field::Scope, it.scope),
            (Field::Temporal, it.temporal | u8::from(returns)),
            (Field::HasIndex, it.indexed.into()),
            (Field::DataFormat, it.format),
            (Field::Scattered, inst.is_scattered().into()),
            (Field::Dimension, it.image.dimension as u8),
            (Field::Channels, it.image.channels),
            (Field::Unnormalized, it.image.unnormalized.into()),
            (Field::Halves, it.image.halves.into()),
            (Field::HalfAddress, it.image.half_address.into()),
            (Field::Layered, it.image.dimension.is_layered().into()),
            (Field::Done, it.export.done.into()),
            (Field::Valid, it.export.valid.into()),
            (Field::Compressed, it.export.compressed.into()),
            (Field::Wait, it.wait),
            (Field::SourceWait, it.wait / super::NO_SOURCE_WAIT),
            (Field::Cbsz, it.matrix.cbsz),
            (Field::Abid, it.matrix.abid),
            (Field::Blgp, it.matrix.blgp),
        ];
        for (field, value) in fields.into_iter().filter(|&(_, value)| value != 0) {
            self.bits |= layout.put(field, value.into());
        }
        self.bits |= layout.put(Field::Offset, it.offset as u32);
        if info.traits.contains(Traits::TABLE) {
            for (field, first) in [(Field::Neg, 0), (Field::Abs, 3), (Field::Omod, 6)] {
                self.bits |= layout.put(field, it.offset as u32 >> first);
            }
        }
    }

    fn special(&self, special: Special) -> u32 {
        self.target.generation.layouts().special(special).expect("the register was checked")
    }

    /// Without a null register, only an operand that has no field can be null.
    fn null(&self) -> u32 {
        self.target.generation.layouts().null.unwrap_or_default()
    }

    /// Moves the first source from its field into the word of SDWA, and writes the rest of that word.
    fn sdwa(&mut self, inst: &Inst, sdwa: Sdwa, layout: &Layout) {
        let it = &inst.modifiers;
        let first = layout.get(self.bits, Field::Source0);
        self.bits ^= layout.put(Field::Source0, first ^ code::SDWA);
        let source = |index: usize| {
            let Some(operand) = inst.sources.get(index) else { return 0 };
            let bit = |mask: u8| mask >> index & 1;
            let scalar = !matches!(operand, Operand::Vgpr { .. });
            sdwa.sources[index] as u8
                | bit(sdwa.signed) << 3
                | bit(it.neg) << 4
                | bit(it.abs) << 5
                | u8::from(scalar) << 7
        };
        let result = match inst.results.first() {
            _ if !inst.is_comparison() => {
                sdwa.result as u8 | (sdwa.rest as u8) << 3 | u8::from(it.clamp) << 5 | it.omod << 6
            }
            None | Some(Operand::Special(Special::Vcc)) => 0,
            Some(&mask) => 0x80 | self.scalar(mask) as u8,
        };
        self.extension = Some(u32::from_le_bytes([first as u8, result, source(0), source(1)]));
    }

    fn scalar(&self, register: Operand) -> u32 {
        match register {
            Operand::Sgpr { first, .. } => first.into(),
            Operand::Special(special) => self.special(special),
            _ => self.null(),
        }
    }

    /// `bit` is the operand's in `op_sel`.
    fn operand(&mut self, inst: &Inst, layout: &Layout, slot: Slot, operand: Operand, kind: Kind, bit: usize) {
        let it = &inst.modifiers;
        let code = match operand {
            Operand::Null if !kind.files.contains(Files::SGPR) => 0,
            Operand::Sgpr { .. } | Operand::Special(_) | Operand::Null => self.scalar(operand),
            Operand::Constant(_) if inst.has_no_field_for_constants(self.target) => self.null(),
            Operand::Agpr { first, .. } => {
                if let Slot::Field(field) = slot {
                    self.bits |= layout.run(field).map_or(0, |run| run.agpr());
                }
                code::FIRST_VGPR + u32::from(first)
            }
            Operand::Constant(bits) => match inst.literal_of(bit) {
                Some(literal) => {
                    self.extension = Some(literal);
                    code::LITERAL
                }
                None => kind.inline_code(bits).expect("a constant with no literal is inline"),
            },
            Operand::Vgpr { first, count } => {
                if slot == Slot::Field(Field::Address) && count > it.indexed.into() {
                    self.bits |= layout.put(Field::HasAddress, 1);
                }
                let high = layout.is_short_vector() && it.op_sel >> bit & 1 == 1;
                let number = u32::from(first) + if high { code::HIGH_HALF } else { 0 };
                match it.dpp {
                    Some(dpp) if bit == 0 => self.dpp(dpp, number, it, layout),
                    _ => code::FIRST_VGPR + number,
                }
            }
        };
        if let Slot::Field(field) = slot {
            self.bits |= layout.put(field, code);
        }
    }

    /// Writes the DPP word, and gives the code that stands for the first source.
    fn dpp(&mut self, dpp: Dpp, vgpr: u32, it: &Modifiers, layout: &Layout) -> u32 {
        let (word, code) = match dpp {
            Dpp::Eights { lanes, fetch_inactive: false } => (lanes << 8, code::DPP_EIGHTS),
            Dpp::Eights { lanes, fetch_inactive: true } => (lanes << 8, code::DPP_EIGHTS_INACTIVE),
            Dpp::Rows { control, row_mask, bank_mask, bound_control, fetch_inactive } => {
                let signs = it.neg & 1 | (it.abs & 1) << 1 | (it.neg & 2) << 1 | (it.abs & 2) << 2;
                let signs = if layout.is_short_vector() { signs } else { 0 };
                let flags = u8::from(fetch_inactive) << 2 | u8::from(bound_control) << 3 | signs << 4;
                (u32::from(control) << 8 | u32::from_le_bytes([0, 0, flags, row_mask << 4 | bank_mask]), code::DPP_ROWS)
            }
        };
        self.extension = Some(word | vgpr);
        code
    }
}
