//! From instructions to the text that LLVM's assembler reads.

use std::fmt::{self, Display, Formatter};

use super::kind::FIRST_FLOAT_CODE;
use super::*;

/// The assembler's names for each [`Dimension`], [`Part`] and [`Rest`], by its code.
pub(super) const DIMENSIONS: [&str; 8] = ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];
pub(super) const PARTS: [&str; 7] = ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
pub(super) const RESTS: [&str; 3] = ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"];

impl Inst {
    /// Its assembly text. It must have as many operands as the table gives it.
    pub fn text<'a>(&'a self, target: &'a Target) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            let mut inst = self.spread(target);
            if let Some(tail) = inst.joined_tail(target) {
                inst.to_mut().sources[3..5].copy_from_slice(&[tail, Operand::Null]);
            }
            Printer { inst: &inst, target, dual: false }.fmt(f)
        })
    }
}

impl Issue {
    pub fn text<'a>(&'a self, target: &'a Target) -> impl Display + 'a {
        let half = move |inst| Printer { inst, target, dual: true };
        fmt::from_fn(move |f| match &self.partner {
            None => self.inst.text(target).fmt(f),
            Some(partner) => write!(f, "{} :: {}", half(&self.inst), half(partner)),
        })
    }
}

struct Printer<'a> {
    inst: &'a Inst,
    target: &'a Target,
    dual: bool,
}

impl Display for Printer<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.mnemonic(f)?;
        let inst = self.inst;
        let info = self.inst.opcode.info();
        if info.unit == Unit::Export {
            return self.export(f);
        }
        let mut separators = std::iter::once(" ").chain(std::iter::repeat(", "));
        let mut separate = |f: &mut Formatter<'_>| f.write_str(separators.next().expect("the list is endless"));
        let immediate = info.traits.intersects(Traits::IMMEDIATE | Traits::SIGNED);
        let immediate_first = matches!(inst.opcode, Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32);
        if immediate_first {
            separate(f)?;
            self.immediate(f)?;
        }
        // An atomic that works in place names its register once.
        let shown = if inst.is_atomic() && (info.tied.is_some() || inst.result().is_none()) { 0 } else { usize::MAX };
        for (&result, &kind) in inst.results.iter().zip(&info.results).take(shown).filter(|(_, kind)| !kind.implicit) {
            separate(f)?;
            self.operand(f, result, kind, 3)?;
        }
        let named = |kind: Kind| !(kind.implicit || self.dual && kind.data == Data::Mask);
        let swapped = slot::compares_first(inst.opcode, self.target);
        let order = (0..inst.sources.len()).map(|index| if swapped { [0, 2, 1][index] } else { index });
        for index in order.filter(|&index| named(info.sources[index])) {
            let absent = info.sources[index].files.contains(Files::ABSENT);
            if info.unit == Unit::Image && absent && inst.sources[index] == Operand::Null {
                continue;
            }
            separate(f)?;
            // The operands of a scattered address stand in brackets.
            let continues = |index: usize| {
                let more = info.sources.get(index).is_some_and(|kind| kind.files.contains(Files::ABSENT));
                info.unit == Unit::Image && more && inst.sources[index] != Operand::Null
            };
            f.write_str(if !continues(index) && continues(index + 1) { "[" } else { "" })?;
            self.source(f, index)?;
            f.write_str(if continues(index) && !continues(index + 1) { "]" } else { "" })?;
        }
        if immediate && !immediate_first {
            separate(f)?;
            self.immediate(f)?;
        }
        if info.traits.contains(Traits::ATTRIBUTE) {
            return self.attribute(f);
        }
        if info.unit.is_memory() { self.memory_modifiers(f) } else { self.vector_modifiers(f) }
    }
}

impl Printer<'_> {
    fn mnemonic(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let inst = self.inst;
        let name = self.target.mnemonic(self.inst.opcode);
        if self.dual {
            return write!(f, "v_dual_{}", &name["v_".len()..]);
        }
        if self.has_lds_bit() {
            return f.write_str(&name.replace("_lds", ""));
        }
        let has_short = self.target.has_short_form(inst.opcode);
        let traits = inst.opcode.info().traits;
        let suffix = match (inst.is_short(self.target), inst.modifiers.dpp) {
            _ if inst.modifiers.sdwa.is_some() => "_sdwa",
            (true, Some(_)) => "_dpp",
            (false, Some(_)) => "_e64_dpp",
            (true, None) if !traits.contains(Traits::SHORT) => "_e32",
            (false, None) if has_short => "_e64",
            _ => "",
        };
        write!(f, "{name}{suffix}")
    }

    fn source(&self, f: &mut Formatter<'_>, index: usize) -> fmt::Result {
        let source = self.inst.sources[index];
        let it = &self.inst.modifiers;
        if self.inst.unit() == Unit::Smem && index == 1 && source == Operand::Null {
            return write!(f, "{}", hex(it.offset));
        }
        if source == Operand::Constant(0) && self.inst.has_no_field_for_constants(self.target) {
            return f.write_str("null");
        }
        let neg = it.neg >> index & 1 == 1 && !self.lists_signs();
        let (open, close) = match (neg, it.abs >> index & 1 == 1) {
            _ if it.sdwa.is_some_and(|sdwa| sdwa.signed >> index & 1 == 1) => ("sext(", ")"),
            (false, false) => ("", ""),
            (false, true) => ("|", "|"),
            (true, true) => ("-|", "|"),
            // A minus sign would become part of the constant.
            (true, false) if matches!(source, Operand::Constant(_)) => ("neg(", ")"),
            (true, false) => ("-", ""),
        };
        f.write_str(open)?;
        self.operand(f, source, self.inst.source_kind(index), index)?;
        f.write_str(close)
    }

    fn export(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let inst = self.inst;
        write!(f, " {}", inst.export_target().map_or("invalid".into(), |target| target.to_string()))?;
        for channel in 0..4 {
            f.write_str(if channel == 0 { " " } else { ", " })?;
            self.operand(f, inst.exported(channel), inst.source_kind(channel), channel)?;
        }
        let it = inst.modifiers.export;
        [(it.done, "done"), (it.compressed, "compr"), (it.valid, "vm")]
            .into_iter()
            .try_for_each(|(set, name)| flag(f, set, name))
    }

    fn attribute(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let it = &self.inst.modifiers;
        if self.inst.opcode == Opcode::V_INTERP_MOV_F32 {
            write!(f, ", {}", super::Coefficient::CODED[usize::from(it.offset1) % 3])?;
        }
        write!(f, ", attr{}.{}", it.offset / 4, ['x', 'y', 'z', 'w'][it.offset as usize % 4])?;
        let (vector, sources) = (it.wait % super::NO_SOURCE_WAIT, it.wait / super::NO_SOURCE_WAIT);
        match self.inst.unit() {
            Unit::Parameter if self.target.has_source_wait() => {
                write!(f, " wait_va_vdst:{vector} wait_vm_vsrc:{sources}")
            }
            Unit::Parameter => write!(f, " wait_vdst:{vector}"),
            _ => Ok(()),
        }
    }

    fn has_lds_bit(&self) -> bool {
        let encoding = self.target.encoding(self.inst.opcode);
        encoding.is_some_and(|it| matches!(it.format, Format::GlobalToLds | Format::BufferToLds))
    }

    fn is_vop3p(&self) -> bool {
        self.target.encoding(self.inst.opcode).is_some_and(|encoding| encoding.format == Format::Vop3p)
    }

    /// Whether negation is written after the operands.
    fn lists_signs(&self) -> bool {
        self.is_vop3p() && !self.inst.opcode.info().traits.contains(Traits::MIXED)
    }

    /// `bit` is the operand's in `op_sel`.
    fn operand(&self, f: &mut Formatter<'_>, operand: Operand, kind: Kind, bit: usize) -> fmt::Result {
        let mut registers = |file: char, first: u16, count: u8| match count {
            1 => write!(f, "{file}{first}"),
            _ => write!(f, "{file}[{first}:{}]", i32::from(first) + i32::from(count) - 1),
        };
        let wide = kind.dwords_on(self.target) == 2;
        match operand {
            Operand::Sgpr { first, count } => registers('s', first, count),
            Operand::Agpr { first, count } => registers('a', first, count),
            Operand::Vgpr { first, count } => {
                registers('v', first, count)?;
                let halves = kind.data.is_half() && self.target.features.contains(Features::TRUE16) && !self.is_vop3p();
                let high = self.inst.modifiers.op_sel >> bit & 1 == 1;
                if halves { f.write_str(if high { ".h" } else { ".l" }) } else { Ok(()) }
            }
            Operand::Special(it @ (Special::Vcc | Special::Exec | Special::FlatScratch)) if !wide => {
                write!(f, "{it}_lo")
            }
            Operand::Special(it @ (Special::Scc | Special::SharedBase | Special::PrivateBase)) => write!(f, "src_{it}"),
            Operand::Special(special) => special.fmt(f),
            Operand::Null => f.write_str(if kind.files.contains(Files::ABSENT) { "off" } else { "null" }),
            Operand::Constant(bits) => constant(f, bits, kind),
        }
    }

    fn immediate(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let opcode = self.inst.opcode;
        let value = self.inst.modifiers.offset;
        let (vector, local) = self.target.waitcnt_fields(value);
        let exports = self.target.expcnt(value);
        match opcode {
            Opcode::S_WAITCNT
                if self.target.with_expcnt(self.target.waitcnt(vector, local), exports) == value
                    && vector.or(local).or(exports).is_some() =>
            {
                let each = [("vmcnt", vector), ("expcnt", exports), ("lgkmcnt", local)];
                let each = each.map(|(name, left)| Some(format!("{name}({})", left?)));
                f.write_str(&each.into_iter().flatten().collect::<Vec<_>>().join(" "))
            }
            Opcode::S_SENDMSG if value == super::ALLOCATION_MESSAGE => f.write_str("sendmsg(MSG_GS_ALLOC_REQ)"),
            Opcode::S_WAITCNT_VSCNT => write!(f, "null, {value}"),
            Opcode::S_SENDMSG_RTN_B64 if value == REALTIME_MESSAGE => f.write_str("sendmsg(MSG_RTN_GET_REALTIME)"),
            Opcode::S_DELAY_ALU => delay(f, value),
            Opcode::S_SENDMSG
                if value == DEALLOC_VGPRS_MESSAGE && self.target.features.contains(Features::DEALLOC_VGPRS) =>
            {
                f.write_str("sendmsg(MSG_DEALLOC_VGPRS)")
            }
            _ if opcode.info().unit == Unit::Branch || (-16..=64).contains(&value) => write!(f, "{value}"),
            _ => write!(f, "{}", hex(value)),
        }
    }

    fn memory_modifiers(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let inst = self.inst;
        let info = self.inst.opcode.info();
        let it = &self.inst.modifiers;
        let address = inst.sources.iter().zip(&info.sources).find(|(_, kind)| kind.files.contains(Files::ABSENT));
        flag(f, info.traits.contains(Traits::TYPED), format_args!("format:{}", it.format))?;
        if info.unit == Unit::Image {
            write!(f, " dmask:{:#x}", it.image.channels)?;
            let dimension = DIMENSIONS[it.image.dimension as usize];
            flag(f, self.target.names_dimensions(), format_args!("dim:SQ_RSRC_IMG_{dimension}"))?;
            flag(f, it.image.unnormalized && (inst.takes_sampler() || !self.target.scatters_addresses()), "unorm")?;
        }
        if let (Unit::Buffer, Some((&Operand::Vgpr { count, .. }, _))) = (info.unit, address) {
            flag(f, it.indexed, "idxen")?;
            flag(f, count > it.indexed.into(), "offen")?;
        }
        if info.access.is_some_and(|access| access.offset_unit.is_some()) {
            flag(f, it.offset != 0, format_args!("offset0:{}", it.offset))?;
            flag(f, it.offset1 != 0, format_args!("offset1:{}", it.offset1))?;
        } else if info.unit != Unit::Smem || inst.sources.get(1) != Some(&Operand::Null) {
            flag(f, it.offset != 0, format_args!("offset:{}", it.offset))?;
        }
        self.cache_policy(f)?;
        flag(f, self.has_lds_bit(), "lds")?;
        flag(f, it.image.half_address, "a16")?;
        flag(f, it.image.dimension.is_layered() && !self.target.names_dimensions(), "da")?;
        flag(f, it.image.halves, "d16")
    }

    fn cache_policy(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let info = self.inst.opcode.info();
        let it = &self.inst.modifiers;
        let returns = info.unit.is_vmem() && self.inst.is_atomic() && self.inst.result().is_some();
        if !self.target.features.contains(Features::SCOPES) {
            let [glc, slc, dlc] = self.target.generation.layouts().cache_bits;
            flag(f, it.glc || returns, if info.unit == Unit::Smem { "glc" } else { glc })?;
            flag(f, it.slc, slc)?;
            return flag(f, it.dlc, dlc);
        }
        let hint = usize::from(it.temporal & 7) | usize::from(returns);
        let third = |usual| if it.scope == 3 { "BYPASS" } else { usual };
        let name = |third| ["RT", "NT", "HT", third, "NT_RT", "RT_NT", "NT_HT", "NT_WB"][hint];
        let (kind, name) = match info.access.map(|access| access.direction) {
            Some(Direction::Atomic) => ("ATOMIC", ["RT", "RETURN", "NT", "NT_RETURN"][hint & 3]),
            Some(Direction::Store) => ("STORE", name(third("WB"))),
            _ => ("LOAD", name(third("LU"))),
        };
        flag(f, hint != 0, format_args!("th:TH_{kind}_{name}"))?;
        flag(f, it.scope != 0, format_args!("scope:SCOPE_{}", ["CU", "SE", "DEV", "SYS"][usize::from(it.scope & 3)]))
    }

    fn vector_modifiers(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let inst = self.inst;
        let info = self.inst.opcode.info();
        let it = &self.inst.modifiers;
        let list = |bits: u8, length: usize| numbers((0..length).map(move |index| u32::from(bits) >> index & 1));
        let count = info.sources.len().min(if info.is_matrix() { 3 } else { usize::MAX });
        let product = self.target.product(inst.opcode);
        let is_scaled = product.is_some_and(|product| product.scaled);
        if is_scaled {
            flag(f, it.op_sel != 0, format_args!("op_sel:{}", list(it.op_sel, count)))?;
            write!(f, " op_sel_hi:{}", list(it.op_sel_hi, count))?;
        }
        let MatrixModifiers { cbsz, abid, blgp } = it.matrix;
        flag(f, cbsz != 0, format_args!("cbsz:{cbsz}"))?;
        flag(f, abid != 0, format_args!("abid:{abid}"))?;
        if product.is_some_and(Product::negates_by_blgp) {
            flag(f, blgp != 0, format_args!("neg:{}", list(blgp, count)))?;
        } else {
            flag(f, blgp != 0, format_args!("blgp:{blgp}"))?;
        }
        flag(f, info.traits.contains(Traits::TABLE) && it.offset != 0, format_args!("bitop3:{:#x}", it.offset))?;
        if let Some(byte) = inst.opcode.selected_byte(it).filter(|_| !self.target.features.contains(Features::SDWA)) {
            flag(f, byte != 0, format_args!("byte_sel:{byte}"))?;
        } else if self.is_vop3p() {
            if product.is_some_and(|product| product.sparse) {
                flag(f, it.op_sel != 0, format_args!("index_key:{}", it.op_sel))?;
            } else {
                flag(f, it.op_sel != 0, format_args!("op_sel:{}", list(it.op_sel, count)))?;
            }
            let usual = Modifiers::plain(inst.opcode).op_sel_hi;
            flag(f, it.op_sel_hi != usual, format_args!("op_sel_hi:{}", list(it.op_sel_hi, count)))?;
            flag(f, self.lists_signs() && it.neg != 0, format_args!("neg_lo:{}", list(it.neg, count)))?;
            flag(f, it.neg_hi != 0, format_args!("neg_hi:{}", list(it.neg_hi, count)))?;
        } else if info.traits.contains(Traits::PERMUTES) {
            flag(f, it.op_sel != 0, format_args!("op_sel:{}", list(it.op_sel, 2)))?;
        } else if !is_scaled {
            // With true 16-bit operands, the name of a VGPR says which half is meant, and that of a scalar does not.
            let unsaid = |(index, source): (u8, &Operand)| {
                it.op_sel >> index & 1 == 1 && !matches!(source, Operand::Vgpr { .. })
            };
            let named = self.target.features.contains(Features::TRUE16);
            let listed = if named { (0..).zip(&inst.sources).any(unsaid) } else { it.op_sel != 0 };
            let bits = it.op_sel & 7 | (it.op_sel >> 3) << count;
            flag(f, listed, format_args!("op_sel:{}", list(bits, count + 1)))?;
        }
        flag(f, it.clamp, "clamp")?;
        flag(f, info.traits.contains(Traits::INTERPOLATES), format_args!("wait_exp:{}", it.wait))?;
        flag(f, it.omod != 0, ["", "mul:2", "mul:4", "div:2"][usize::from(it.omod & 3)])?;
        if let Some(sdwa) = it.sdwa {
            let part = PARTS[sdwa.result as usize];
            let rest = RESTS[sdwa.rest as usize];
            let has_part = !inst.is_comparison() && !info.traits.contains(Traits::UNPACKS);
            flag(f, has_part, format_args!("dst_sel:{part} dst_unused:{rest}"))?;
            for (index, part) in sdwa.sources.into_iter().take(count).enumerate() {
                write!(f, " src{index}_sel:{}", PARTS[part as usize])?;
            }
        }
        match it.dpp {
            None => Ok(()),
            Some(Dpp::Eights { lanes, fetch_inactive }) => {
                write!(f, " dpp8:{}", numbers((0..8).map(|lane| lanes >> (3 * lane) & 7)))?;
                flag(f, fetch_inactive, "fi:1")
            }
            Some(Dpp::Rows { control, row_mask, bank_mask, bound_control, fetch_inactive }) => {
                let control = dpp_control(control, self.target).unwrap_or_default();
                write!(f, " {control} row_mask:{row_mask:#x} bank_mask:{bank_mask:#x}")?;
                flag(f, bound_control, "bound_ctrl:1")?;
                flag(f, fetch_inactive, "fi:1")
            }
        }
    }
}

fn flag(f: &mut Formatter<'_>, set: bool, text: impl Display) -> fmt::Result {
    if set { write!(f, " {text}") } else { Ok(()) }
}

fn numbers(values: impl Iterator<Item = u32> + Clone) -> impl Display {
    fmt::from_fn(move |f| write!(f, "[{}]", values.clone().map(|it| it.to_string()).collect::<Vec<_>>().join(",")))
}

fn hex(value: i32) -> impl Display {
    fmt::from_fn(move |f| write!(f, "{}{:#x}", if value < 0 { "-" } else { "" }, value.unsigned_abs()))
}

fn constant(f: &mut Formatter<'_>, bits: u64, kind: Kind) -> fmt::Result {
    const FLOATS: [&str; 9] = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
    if kind.files == Files::LITERAL {
        return write!(f, "{:#x}", kind.literal(bits).unwrap_or_default());
    }
    let spare = 64u32.saturating_sub(kind.bits());
    match kind.inline_code(bits).map(|code| code.checked_sub(FIRST_FLOAT_CODE)) {
        Some(Some(8)) if kind.dwords == 2 && !kind.data.is_packed() || kind.matrix.is_some() => {
            f.write_str("0.15915494309189532")
        }
        Some(Some(float)) => f.write_str(FLOATS[float as usize]),
        Some(None) => write!(f, "{}", (bits << spare) as i64 >> spare),
        None => {
            // The assembler would take some literals for inline constants of another type.
            let literal = kind.literal(bits).unwrap_or(bits as u32);
            let alike = Kind::of(if kind.dwords == 2 { Data::I32 } else { Data::PackedF16 });
            let doubtful = !matches!(kind.data, Data::I32 | Data::F32) && alike.inline_code(literal.into()).is_some();
            if doubtful { write!(f, "lit({literal:#x})") } else { write!(f, "{literal:#x}") }
        }
    }
}

fn delay(f: &mut Formatter<'_>, value: i32) -> fmt::Result {
    let cause = |id: i32| match id {
        1..=4 => Some(format!("VALU_DEP_{id}")),
        5..=7 => Some(format!("TRANS32_DEP_{}", id - 4)),
        9..=11 => Some(format!("SALU_CYCLE_{}", id - 8)),
        _ => None,
    };
    match (cause(value & 15), value >> 4 & 7, cause(value >> 7)) {
        (Some(first), ..) if value < 16 => write!(f, "instid0({first})"),
        (Some(first), 0, Some(second)) => write!(f, "instid0({first}) | instid1({second})"),
        (Some(first), 1, Some(second)) => write!(f, "instid0({first}) | instskip(NEXT) | instid1({second})"),
        (Some(first), skip @ 2..=5, Some(second)) => {
            write!(f, "instid0({first}) | instskip(SKIP_{}) | instid1({second})", skip - 1)
        }
        _ => write!(f, "{value:#x}"),
    }
}
