//! The modifiers that follow an instruction's operands.

use super::cursor::Cursor;
use super::print::{DIMENSIONS, PARTS, RESTS};
use super::*;

/// The names of gfx12's hints on reuse, by their codes.
const HINTS: [&str; 8] = ["RT", "NT", "HT", "BYPASS", "NT_RT", "RT_NT", "NT_HT", "NT_WB"];
const ATOMIC_HINTS: [&str; 4] = ["RT", "RETURN", "NT", "NT_RETURN"];

/// The numbers in square brackets, as fields of so many bits from the lowest on.
fn fields(cursor: &mut Cursor, bits: u32, counts: std::ops::RangeInclusive<usize>) -> Result<u32> {
    let numbers = cursor.list(|it| it.below(1 << bits))?;
    if !counts.contains(&numbers.len()) {
        refuse!("a list has the wrong length");
    }
    Ok(numbers.iter().rev().fold(0, |all, number| all << bits | number))
}

impl Reader<'_> {
    pub(super) fn modifier(&mut self) -> Result<()> {
        let before = self.cursor;
        let name = self.cursor.word();
        let is_known = match self.cursor.eat(":") {
            true => self.vector_option(name)? || self.memory_option(name)? || self.dpp_option(name)?,
            false => self.flag(name),
        };
        if is_known { Ok(()) } else { Err(before.unexpected("a modifier that is supported")) }
    }

    pub(super) fn export_target(&mut self) -> Result<()> {
        let before = self.cursor;
        let target =
            crate::isa::ExportTarget::named(self.cursor.word()).ok_or_else(|| before.unexpected("a target"))?;
        self.inst.modifiers.offset = target.code();
        Ok(())
    }

    /// With the coefficient of a move.
    pub(super) fn attribute(&mut self) -> Result<()> {
        let (cursor, it) = (&mut self.cursor, &mut self.inst.modifiers);
        if self.inst.opcode == crate::isa::Opcode::V_INTERP_MOV_F32 {
            cursor.expect(",")?;
            it.offset1 = cursor.one_of(&["P10", "P20", "P0"], "")? as u8;
        }
        cursor.expect(",")?;
        let before = *cursor;
        let parts = cursor.word().strip_prefix("attr").and_then(|rest| rest.split_once('.'));
        let channel = |name| ["x", "y", "z", "w"].iter().position(|&it| it == name);
        let word =
            parts.and_then(|(number, name)| Some(4 * i32::from(number.parse::<u8>().ok()?) + channel(name)? as i32));
        it.offset = word.ok_or_else(|| before.unexpected("an attribute, as in `attr0.x`"))?;
        Ok(())
    }

    fn flag(&mut self, name: &str) -> bool {
        let [glc, slc, dlc] = self.target.generation.layouts().cache_bits;
        let is_scalar = self.inst.unit() == Unit::Smem;
        let is_atomic = self.inst.is_atomic();
        let it = &mut self.inst.modifiers;
        *match name {
            "row_mirror" | "row_half_mirror" => return self.control(name),
            // The count of address registers says so.
            "offen" => return self.inst.unit() == Unit::Buffer,
            "lds" => return has_lds_bit(self.inst.opcode, self.target),
            "da" => {
                it.image.dimension = Dimension::Lines;
                return !self.target.names_dimensions();
            }
            "done" => &mut it.export.done,
            "vm" => &mut it.export.valid,
            "compr" => &mut it.export.compressed,
            "idxen" => &mut it.indexed,
            "clamp" => &mut it.clamp,
            "unorm" => &mut it.image.unnormalized,
            "a16" => &mut it.image.half_address,
            "d16" => &mut it.image.halves,
            _ if name == glc && is_atomic => &mut self.returns,
            _ if name == if is_scalar { "glc" } else { glc } => &mut it.glc,
            _ if name == slc => &mut it.slc,
            _ if name == dlc => &mut it.dlc,
            _ => return false,
        } = true;
        true
    }

    fn vector_option(&mut self, name: &str) -> Result<bool> {
        let opcode = self.inst.opcode;
        let info = opcode.info();
        let count = info.sources.len();
        let is_vop3p = self.target.encoding(self.inst.opcode).is_some_and(|it| it.format == Format::Vop3p);
        let cursor = &mut self.cursor;
        let it = &mut self.inst.modifiers;
        let mut mask = || fields(cursor, 1, 1..=4).map(|bits| bits as u8);
        match name {
            "op_sel" if is_vop3p || info.traits.contains(Traits::PERMUTES) => it.op_sel = mask()?,
            "op_sel" => it.op_sel = mask().map(|bits| bits & ((1 << count) - 1) | (bits >> count & 1) << 3)?,
            "op_sel_hi" => it.op_sel_hi = mask()?,
            "neg_lo" => it.neg = mask()?,
            "neg" if self.target.product(opcode).is_some_and(Product::negates_by_blgp) => it.matrix.blgp = mask()?,
            "wait_exp" | "wait_vdst" | "wait_va_vdst" => it.wait |= cursor.below(16)? as u8,
            "wait_vm_vsrc" => it.wait |= cursor.below(2)? as u8 * crate::isa::NO_SOURCE_WAIT,
            "cbsz" => it.matrix.cbsz = cursor.number()?,
            "abid" => it.matrix.abid = cursor.number()?,
            "blgp" => it.matrix.blgp = cursor.number()?,
            "index_key" if info.is_matrix() => it.op_sel = cursor.number()?,
            "bitop3" if info.traits.contains(Traits::TABLE) => it.offset = cursor.number()?,
            "byte_sel" if info.traits.contains(Traits::INSERTS) => it.op_sel = (cursor.below(4)? as u8) << 2,
            "byte_sel" if info.traits.contains(Traits::UNPACKS) => {
                it.op_sel = (cursor.below(4)? as u8).reverse_bits() >> 6
            }
            "neg_hi" => it.neg_hi = mask()?,
            "mul" => it.omod = cursor.one_of(&["1", "2", "4"], "")? as u8,
            "div" => it.omod = 3 * cursor.one_of(&["1", "2"], "")? as u8,
            "dst_unused" => self.sdwa().rest = Rest::from_repr(cursor.one_of(&RESTS, "")? as u8).unwrap_or_default(),
            "dst_sel" | "src0_sel" | "src1_sel" => {
                let part = Part::from_repr(cursor.one_of(&PARTS, "")? as u8).unwrap_or_default();
                match name {
                    "dst_sel" => self.sdwa().result = part,
                    _ => self.sdwa().sources[usize::from(name == "src1_sel")] = part,
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn memory_option(&mut self, name: &str) -> Result<bool> {
        if !self.inst.unit().is_memory() {
            return Ok(false);
        }
        let is_atomic = self.inst.is_atomic();
        let cursor = &mut self.cursor;
        let it = &mut self.inst.modifiers;
        match name {
            "offset" if cursor.eat("swizzle") => it.offset = cursor.in_brackets(immediates::swizzle)?,
            "offset" | "offset0" => it.offset = cursor.number()?,
            "offset1" => it.offset1 = cursor.number()?,
            "format" => it.format = cursor.number()?,
            "dmask" => it.image.channels = cursor.below(16)? as u8,
            "dim" => {
                it.image.dimension =
                    Dimension::from_repr(cursor.one_of(&DIMENSIONS, "sq_rsrc_img_")? as u8).unwrap_or_default()
            }
            "scope" => it.scope = cursor.one_of(&["CU", "SE", "DEV", "SYS"], "scope_")? as u8,
            "th" if is_atomic => {
                let hint = cursor.one_of(&ATOMIC_HINTS, "th_atomic_")? as u8;
                self.returns = hint & 1 == 1;
                it.temporal = hint & !1;
            }
            "th" => {
                _ = cursor.eat("th_load_") || cursor.eat("th_store_");
                // Below the system's scope, the third has another name.
                it.temporal = if cursor.eat("lu") || cursor.eat("wb") { 3 } else { cursor.one_of(&HINTS, "")? as u8 };
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn dpp_option(&mut self, name: &str) -> Result<bool> {
        let cursor = &mut self.cursor;
        match (name, &mut self.inst.modifiers.dpp) {
            ("dpp8", dpp) => *dpp = Some(Dpp::Eights { lanes: fields(cursor, 3, 8..=8)?, fetch_inactive: false }),
            ("quad_perm", dpp) => *dpp = Some(rows(fields(cursor, 2, 4..=4)? as u16)),
            ("row_mask", Some(Dpp::Rows { row_mask, .. })) => *row_mask = cursor.below(16)? as u8,
            ("bank_mask", Some(Dpp::Rows { bank_mask, .. })) => *bank_mask = cursor.below(16)? as u8,
            // Before gfx11 the assembler sets the bit for a 0 too.
            ("bound_ctrl", Some(Dpp::Rows { bound_control, .. })) => {
                *bound_control = cursor.below(2)? == 1 || !self.target.features.contains(Features::VOP3_DPP)
            }
            ("fi", Some(Dpp::Rows { fetch_inactive, .. } | Dpp::Eights { fetch_inactive, .. })) => {
                *fetch_inactive = cursor.below(2)? == 1;
            }
            _ if name.starts_with("row_") || name.starts_with("wave_") => {
                let count: u8 = cursor.number()?;
                return Ok(self.control(&format!("{name}:{count}")));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Sets the DPP control with this text, if the target has it.
    fn control(&mut self, text: &str) -> bool {
        let found = (0x100..0x200).find(|&control| dpp_control(control, self.target).as_deref() == Some(text));
        self.inst.modifiers.dpp = found.map(rows);
        found.is_some()
    }
}

fn rows(control: u16) -> Dpp {
    Dpp::Rows { control, row_mask: 15, bank_mask: 15, bound_control: false, fetch_inactive: false }
}
