//! From bytes to instructions.

use super::layout::{Field, Layout, code};
use super::slot::{Slot, slots};
use super::*;
use crate::{Error, Result};

type Outcome<T> = Result<T, &'static str>;

/// The instruction at the start of `bytes`, and how many bytes it takes. Illegal operands and modifiers are refused.
pub fn decode(bytes: &[u8], target: &Target) -> Result<(Issue, usize)> {
    let mut padded = [0; 16];
    let available = bytes.len().min(padded.len());
    padded[..available].copy_from_slice(&bytes[..available]);
    let mut reader = Reader { bits: u128::from_le_bytes(padded), target, extended: false };
    let complaint = match reader.issue() {
        Ok((issue, dwords)) if 4 * dwords <= available => return Ok((issue, 4 * dwords)),
        Ok(_) => "is cut short",
        Err(complaint) => complaint,
    };
    let low = reader.bits as u32;
    let high = (reader.bits >> 32) as u32;
    Err(Error::new(format!("the instruction that starts with {low:08x} {high:08x} {complaint}")))
}

struct Reader<'a> {
    bits: u128,
    target: &'a Target,
    /// Whether a literal, a word of DPP or SDWA, or one of addresses follows the layout's own words.
    extended: bool,
}

impl Reader<'_> {
    fn issue(&mut self) -> Outcome<(Issue, usize)> {
        const UNKNOWN: &str = "is unknown or not supported";
        let layouts = self.target.generation.layouts();
        let (issue, layout) = if !layouts.dual_numbers.is_empty() && layouts.dual[0].matches(self.bits) {
            let [first, second] = layouts.dual.each_ref().map(|layout| {
                let number = layout.get(self.bits, Field::Number);
                let row = layouts.dual_numbers.iter().find(|row| row.1 == number);
                self.inst(row.ok_or(UNKNOWN)?.0, layout)
            });
            let first = first?;
            let mut second = second?;
            // The second result is odd where the first is even.
            if let (Operand::Vgpr { first: other, .. }, Operand::Vgpr { first, .. }) =
                (first.results[0], &mut second.results[0])
            {
                *first |= !other & 1;
            }
            if let Some(tied) = second.opcode.info().tied {
                second.sources[tied] = second.results[0];
            }
            check::judge_vopd(&first, &second, check::BANKS, self.target)?;
            (Issue { inst: first, partner: Some(Box::new(second)) }, &layouts.dual[0])
        } else {
            let mut matching = layouts.all().filter(|layout| layout.matches(self.bits));
            let (opcode, layout) = matching.find_map(|layout| Some((self.opcode(layout)?, layout))).ok_or(UNKNOWN)?;
            (self.inst(opcode, layout)?.into(), layout)
        };
        issue.insts().try_for_each(|inst| check::judge(inst, self.target))?;
        Ok((issue, layout.dwords + usize::from(self.extended)))
    }

    fn opcode(&self, layout: &Layout) -> Option<Opcode> {
        let generation = self.target.generation;
        let number = layout.get(self.bits, Field::Number);
        generation.column().opcode(layout.format, number).or_else(|| {
            let mut bases = generation.layouts().long_numbers.into_iter().filter(|_| layout.format == Format::Vop3);
            let (format, first) = bases.find(|&(_, first)| number >= first.into())?;
            let opcode = generation.column().opcode(format, number - u32::from(first))?;
            (!opcode.info().traits.contains(Traits::SHORT)).then_some(opcode)
        })
    }

    fn extension(&mut self, layout: &Layout) -> u32 {
        self.extended = true;
        (self.bits >> (32 * layout.dwords)) as u32
    }

    fn inst(&mut self, opcode: Opcode, layout: &Layout) -> Outcome<Inst> {
        let info = opcode.info();
        let [result_slots, source_slots] = slots(opcode, layout, self.target);
        let [results, sources] = [&result_slots, &source_slots].map(|slots| slots.iter().map(|_| Operand::Null));
        let mut inst = Inst { modifiers: self.modifiers(opcode, layout), ..Inst::new(opcode, results, sources) };
        for (index, &slot) in result_slots.iter().enumerate() {
            inst.results[index] = self.operand(layout, slot, inst.result_kind(index), 3, &mut inst.modifiers)?;
        }
        if layout.is_short_vector() && layout.get(self.bits, Field::Source0) == code::SDWA {
            self.sdwa(&mut inst, layout)?;
        }
        // Backwards, as the operands after an address decide how wide it is.
        for (index, &slot) in source_slots.iter().enumerate().rev() {
            inst.sources[index] = match slot {
                Slot::Tied => inst.results[0],
                _ => self.operand(layout, slot, inst.source_kind(index), index, &mut inst.modifiers)?,
            };
        }
        // The fourth field of an address holds the rest of it, where there is no fifth.
        if inst.takes_sampler()
            && self.target.scatters_addresses()
            && layout.run(Field::MoreAddress(4)).is_none()
            && let (Operand::Vgpr { first, .. }, count @ 1..) = (inst.sources[3], inst.image_source_dwords(4))
        {
            inst.sources[4] = Operand::Vgpr { first: first + 1, count };
        }
        if result_slots.get(1) == Some(&Slot::Tied) {
            inst.results[1] = inst.sources[0];
        }
        inst.modifiers.op_sel |= inst.tied_half();
        if info.unit.is_vmem() && inst.is_atomic() {
            if !std::mem::take(&mut inst.modifiers.glc) && inst.modifiers.temporal & 1 == 0 {
                inst.results.clear();
            }
            inst.modifiers.temporal &= !1;
        }
        if inst.has_no_field_for_constants(self.target)
            && let Some(offset @ Operand::Null) = inst.sources.last_mut()
        {
            *offset = Operand::Constant(0);
        }
        // A counter's limit is the immediate plus this register.
        let null = self.target.generation.layouts().null;
        if info.unit == Unit::Hint && layout.run(Field::Result).is_some_and(|run| Some(run.get(self.bits)) != null) {
            return Err("waits by a register, which is not supported");
        }
        Ok(inst)
    }

    /// Reads the word of SDWA, which has the modifiers, the first source's number and a comparison's result.
    fn sdwa(&mut self, inst: &mut Inst, layout: &Layout) -> Outcome<()> {
        const UNKNOWN: &str = "has an unknown SDWA selection";
        let [_, result, first, second] = self.extension(layout).to_le_bytes();
        let second = if inst.sources.len() < 2 { Part::Dword as u8 } else { second };
        let part = |byte: u8| Part::from_repr(byte & 7).ok_or(UNKNOWN);
        let both = |bit: u8| first >> bit & 1 | (second >> bit & 1) << 1;
        let mut sdwa = Sdwa { sources: [part(first)?, part(second)?], signed: both(3), ..Sdwa::default() };
        (inst.modifiers.neg, inst.modifiers.abs) = (both(4), both(5));
        if !inst.is_comparison() {
            sdwa.result = part(result)?;
            sdwa.rest = Rest::from_repr(result >> 3 & 3).ok_or(UNKNOWN)?;
            inst.modifiers.clamp = result >> 5 & 1 == 1;
            inst.modifiers.omod = result >> 6;
        } else if result >> 7 == 1 && !inst.results.is_empty() {
            inst.results[0] = self.scalar(layout, u32::from(result & 0x7f), inst.result_kind(0))?;
        }
        inst.modifiers.sdwa = Some(sdwa);
        Ok(())
    }

    fn modifiers(&self, opcode: Opcode, layout: &Layout) -> Modifiers {
        let info = opcode.info();
        let get = |field| layout.get(self.bits, field) as u8;
        let mut it = Modifiers {
            neg: get(Field::Neg),
            clamp: get(Field::Clamp) != 0,
            omod: get(Field::Omod),
            glc: get(Field::Glc) != 0,
            slc: get(Field::Slc) != 0,
            dlc: get(Field::Dlc) != 0,
            scope: get(Field::Scope),
            temporal: get(Field::Temporal),
            indexed: get(Field::HasIndex) != 0,
            format: get(Field::DataFormat),
            image: ImageModifiers {
                dimension: match get(Field::Layered) {
                    0 => Dimension::from_repr(get(Field::Dimension)).expect("every code is a dimension"),
                    _ => Dimension::Lines,
                },
                channels: get(Field::Channels),
                unnormalized: get(Field::Unnormalized) != 0
                    || info.unit == Unit::Image && layout.run(Field::Unnormalized).is_none(),
                halves: get(Field::Halves) != 0,
                half_address: get(Field::HalfAddress) != 0,
            },
            matrix: MatrixModifiers { cbsz: get(Field::Cbsz), abid: get(Field::Abid), blgp: get(Field::Blgp) },
            export: super::ExportModifiers {
                done: get(Field::Done) != 0,
                valid: get(Field::Valid) != 0,
                compressed: get(Field::Compressed) != 0,
            },
            wait: get(Field::Wait) + get(Field::SourceWait) * super::NO_SOURCE_WAIT,
            ..Modifiers::default()
        };
        if layout.format == Format::VintrpMove {
            it.offset1 = get(Field::Offset1);
        }
        // A second result takes the place of these.
        if info.results.len() < 2 {
            it.abs = get(Field::Abs);
            it.op_sel = get(Field::OpSel);
        }
        if info.traits.contains(Traits::TABLE) {
            let [low, middle, high] = [&mut it.neg, &mut it.abs, &mut it.omod].map(std::mem::take);
            it.offset = (low | middle << 3 | high << 6).into();
        }
        if info.packed {
            it.op_sel_hi = (get(Field::OpSelHi) | get(Field::OpSelHi2) << 2) & info.op_sel;
        }
        *(if info.traits.contains(Traits::MIXED) { &mut it.abs } else { &mut it.neg_hi }) = get(Field::NegHi);
        let offsets = self.target.offsets(opcode);
        if let Some(run) = layout.run(Field::Offset).filter(|_| *offsets.end() > 0) {
            let raw = run.get(self.bits) as i32;
            let spare = 32 - run.width();
            it.offset = if *offsets.start() < 0 { raw << spare >> spare } else { raw };
        }
        if info.access.is_some_and(|access| access.offset_unit.is_some()) {
            (it.offset, it.offset1) = (it.offset & 0xff, get(Field::Offset1));
        }
        it
    }

    /// `bit` is the operand's in `op_sel`.
    fn operand(&mut self, layout: &Layout, slot: Slot, kind: Kind, bit: usize, it: &mut Modifiers) -> Outcome<Operand> {
        let field = match slot {
            Slot::Field(field) => field,
            Slot::Fixed(special) => return Ok(Operand::Special(special)),
            Slot::Tied => return Ok(Operand::Null),
            Slot::Literal => return Ok(Operand::Constant(kind.literal_value(self.extension(layout)))),
        };
        let Some(run) = layout.run(field) else { return Ok(Operand::Null) };
        let mut code = run.get(self.bits);
        let mut count = kind.dwords_on(self.target);
        if field == Field::Address && kind.files.contains(Files::ABSENT) && layout.run(Field::HasAddress).is_some() {
            count = (layout.get(self.bits, Field::HasAddress) + layout.get(self.bits, Field::HasIndex)) as u8;
            if count == 0 {
                return Ok(Operand::Null);
            }
        }
        if let Field::Exported(index) = field {
            let channels = if it.export.compressed { 0b11 << (2 * index) } else { 1 << index };
            if layout.get(self.bits, Field::Enabled) & channels == 0 {
                return Ok(Operand::Null);
            }
        }
        if let Field::MoreAddress(_) = field {
            self.extended = layout.get(self.bits, Field::Scattered) == 1;
            if !self.extended && !self.target.scatters_addresses() || count == 0 {
                return Ok(Operand::Null);
            }
        }
        if it.sdwa.is_some() && bit < 2 {
            let word = self.extension(layout);
            let scalar = word >> (23 + 8 * bit) & 1 == 1;
            code = if bit == 0 { word & 0xff } else { code } + if scalar { 0 } else { code::FIRST_VGPR };
        } else if run.width() < 9 && kind.files.intersects(Files::VGPR | Files::AGPR) {
            code += code::FIRST_VGPR;
        } else if bit == 0 && matches!(code, code::DPP_ROWS | code::DPP_EIGHTS | code::DPP_EIGHTS_INACTIVE) {
            let word = self.extension(layout);
            read_dpp(code, word, layout.is_short_vector(), it);
            code = code::FIRST_VGPR + (word & 0xff);
        }
        if code >= code::FIRST_VGPR {
            if kind.files == Files::AGPR || self.bits & run.agpr() != 0 {
                return Ok(Operand::Agpr { first: (code - code::FIRST_VGPR) as u16, count });
            }
            let halves = self.target.generation.layouts().high_halves && layout.is_short_vector();
            if kind.data.is_half() && halves && code & code::HIGH_HALF != 0 {
                code -= code::HIGH_HALF;
                it.op_sel |= 1 << bit;
            }
            return Ok(Operand::Vgpr { first: (code - code::FIRST_VGPR) as u16, count });
        }
        self.scalar(layout, code, kind)
    }

    fn scalar(&mut self, layout: &Layout, code: u32, kind: Kind) -> Outcome<Operand> {
        let layouts = self.target.generation.layouts();
        let count = kind.dwords_on(self.target);
        Ok(match layouts.specials().find(|row| row.1 == code) {
            Some(row) => Operand::Special(row.0),
            None if code < self.target.sgprs => Operand::Sgpr { first: code as u16, count },
            None if Some(code) == layouts.null => Operand::Null,
            None if code == code::LITERAL => Operand::Constant(kind.literal_value(self.extension(layout))),
            None => Operand::Constant(kind.inline_value(code).ok_or("has an operand that is not supported")?),
        })
    }
}

fn read_dpp(code: u32, word: u32, short: bool, it: &mut Modifiers) {
    let bit = |index: u32| (word >> index & 1) as u8;
    if code != code::DPP_ROWS {
        it.dpp = Some(Dpp::Eights { lanes: word >> 8, fetch_inactive: code == code::DPP_EIGHTS_INACTIVE });
        return;
    }
    it.dpp = Some(Dpp::Rows {
        control: (word >> 8 & 0x1ff) as u16,
        row_mask: (word >> 28) as u8,
        bank_mask: (word >> 24 & 15) as u8,
        bound_control: bit(19) == 1,
        fetch_inactive: bit(18) == 1,
    });
    if short {
        (it.neg, it.abs) = (bit(20) | bit(22) << 1, bit(21) | bit(23) << 1);
    }
}
