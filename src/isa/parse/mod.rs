//! From the text that LLVM's assembler reads to instructions: the inverse of the printer.

mod cursor;
mod immediates;
mod modifiers;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use smallvec::SmallVec;

use self::cursor::{Cursor, Term, Written};
use super::*;
use crate::base::collections::Map;
use crate::base::error::refuse;
use crate::base::width::Width;
use crate::{Error, Result};

/// The instructions that any target spells so.
static SPELLINGS: LazyLock<Map<&str, SmallVec<[Opcode; 1]>>> = LazyLock::new(|| {
    let mut spellings: Map<_, SmallVec<_>> = Map::default();
    for target in Target::all() {
        for opcode in Opcode::all().filter(|&opcode| target.has(opcode)) {
            let known = spellings.entry(target.mnemonic(opcode)).or_default();
            known.extend((!known.contains(&opcode)).then_some(opcode));
        }
    }
    spellings
});

/// The instructions of a text, one to a line, without the comments.
pub fn lines(text: &str) -> Vec<String> {
    let mut lines = vec![String::new()];
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        let length = match next {
            _ if rest.starts_with("/*") => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
            _ if next == ';' || rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            _ => {
                match next {
                    '\n' => lines.push(String::new()),
                    _ => lines.last_mut().into_iter().for_each(|line| line.push(next)),
                }
                next.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    lines.iter().map(|line| line.trim().to_string()).filter(|line| !line.is_empty()).collect()
}

/// Reads one instruction. Whether its operands and modifiers suit it is for [`legal`] to say.
pub fn instruction(text: &str, target: &Target) -> Result<Inst> {
    let text = text.to_ascii_lowercase();
    let mut cursor = Cursor::new(&text);
    let name = cursor.word();
    if cursor.is(":") {
        refuse!("labels are not supported");
    } else if name.starts_with('.') {
        refuse!("directives are not supported");
    } else if name.starts_with("v_dual_") {
        refuse!("VOPD is not supported: write the two instructions, and they are paired where they can be");
    }
    let to_lds = |&opcode: &Opcode| has_lds_bit(opcode, target) && target.mnemonic(opcode).replace("_lds", "") == name;
    let to_lds = text.split_whitespace().any(|word| word == "lds").then(|| Opcode::all().find(to_lds));
    let opcode = to_lds.flatten().map_or_else(|| opcode(name, target), Ok)?;
    let mut reader = Reader { cursor, target, inst: Inst::new(opcode, [], []), returns: false };
    if name.ends_with("_sdwa") {
        reader.sdwa();
    }
    reader.read()?;
    Ok(reader.inst)
}

/// Checks an instruction that a user wrote.
pub fn legal(inst: &Inst, target: &Target) -> Result<()> {
    check::judge_strictly(inst, target).map_err(|complaint| Error::new(format!("on {} it {complaint}", target.name)))
}

/// A register as an instruction names it.
pub fn register(text: &str) -> Option<Operand> {
    let mut cursor = Cursor::new(text);
    cursor.register().filter(|_| cursor.is_at_end())
}

/// Like the assembler, it takes another generation's name for an instruction, where the operands have the same order.
fn opcode(name: &str, target: &Target) -> Result<Opcode> {
    let bare = ["_dpp", "_sdwa", "_e32", "_e64"].iter().fold(name, |name, end| name.strip_suffix(end).unwrap_or(name));
    let bare = if matches!(bare, "v_accvgpr_read" | "v_accvgpr_write") { &format!("{bare}_b32") } else { bare };
    let Some(spelt) = SPELLINGS.get(name).or(SPELLINGS.get(bare)) else {
        refuse!("the instruction `{}` is not known", name.escape_debug())
    };
    let mut present = spelt.iter().copied().filter(|&opcode| target.has(opcode));
    let own = present.clone().find(|&opcode| [name, bare].contains(&target.mnemonic(opcode)));
    let alias = present.find(|opcode| !opcode.name().starts_with("ds_cmpstore"));
    own.or(alias).ok_or_else(|| Error::new(format!("{} has no instruction `{bare}`", target.name)))
}

/// Whether it is written as a plain load with the modifier `lds`.
fn has_lds_bit(opcode: Opcode, target: &Target) -> bool {
    target.encoding(opcode).is_some_and(|it| matches!(it.format, Format::GlobalToLds | Format::BufferToLds))
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    target: &'a Target,
    inst: Inst,
    /// Whether the cache policy asks an atomic for its old value.
    returns: bool,
}

/// A result or a source, by its index.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Result(usize),
    Source(usize),
}

impl Reader<'_> {
    fn read(&mut self) -> Result<()> {
        let opcode = self.inst.opcode;
        let info = opcode.info();
        let has_immediate = info.traits.intersects(Traits::IMMEDIATE | Traits::SIGNED);
        let is_immediate_first = matches!(opcode, Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32);
        if is_immediate_first {
            self.immediate()?;
            self.cursor.expect(",")?;
        }
        if info.unit == Unit::Export {
            self.export_target()?;
        }
        let mut places = self.places();
        let mut written = Vec::new();
        while written.len() < places.len() && !self.cursor.is_at_end() {
            if !written.is_empty() && !self.cursor.eat(",") {
                break;
            }
            written.push(self.cursor.operand()?);
        }
        if has_immediate && !is_immediate_first {
            if !places.is_empty() {
                self.cursor.expect(",")?;
            }
            self.immediate()?;
        }
        if info.traits.contains(Traits::ATTRIBUTE) {
            self.attribute()?;
        }
        while !self.cursor.is_at_end() {
            self.cursor.eat(",");
            self.modifier()?;
        }

        // What may be left out: an atomic's result, the VCC of a short form, and a scalar load's offset.
        let has_result = !self.inst.is_atomic() || info.unit == Unit::Lds || self.returns;
        let all = places.len();
        places.retain(|&place| match place {
            Place::Result(_) if !has_result => false,
            Place::Source(1) if info.unit == Unit::Smem => written.len() == all,
            _ => written.len() == all || self.kind(place).data != Data::Mask,
        });
        if written.len() != places.len() {
            refuse!("it takes {} operands", if self.inst.is_atomic() { places.len() } else { all });
        }
        let unnamed = |kind: &Kind| match (kind.fixed, kind.data) {
            (Some(special), _) => Operand::Special(special),
            (_, Data::Mask) => Operand::Special(Special::Vcc),
            _ => Operand::Null,
        };
        self.inst.results = info.results.iter().filter(|_| has_result).map(unnamed).collect();
        self.inst.sources = info.sources.iter().map(unnamed).collect();
        places.into_iter().zip(written).try_for_each(|(place, operand)| self.put(place, operand))?;
        self.tie();
        if self.inst.modifiers.export.compressed && info.unit == Unit::Export {
            let [first, second] = [0, 2].map(|channel| self.inst.sources[channel]);
            self.inst.sources.copy_from_slice(&[first, second, Operand::Null, Operand::Null]);
        }
        // Where only a sample has the bit, the text leaves it out.
        self.inst.modifiers.image.unnormalized |=
            info.unit == Unit::Image && self.target.scatters_addresses() && !self.inst.takes_sampler();
        Ok(())
    }

    fn kind(&self, place: Place) -> Kind {
        match place {
            Place::Result(index) => self.inst.opcode.info().results[index],
            Place::Source(index) => self.inst.opcode.info().sources[index],
        }
    }

    /// The operands that the text names, in its order.
    fn places(&self) -> Vec<Place> {
        let info = self.inst.opcode.info();
        // An atomic that works in place names its register once.
        let results = (0..info.results.len()).filter(|_| !self.inst.is_atomic() || info.tied.is_none());
        let swapped = slot::compares_first(self.inst.opcode, self.target);
        let sources = (0..info.sources.len()).map(|index| if swapped { [0, 2, 1][index] } else { index });
        // All of an image's address is one operand.
        let sources = sources.filter(|&it| info.unit != Unit::Image || !info.sources[it].files.contains(Files::ABSENT));
        results.map(Place::Result).chain(sources.map(Place::Source)).filter(|&it| !self.kind(it).implicit).collect()
    }

    fn put(&mut self, place: Place, written: Written) -> Result<()> {
        let Written { term, neg, abs, sext, high } = written;
        let index = match (place, &term) {
            (Place::Source(index), _) => index,
            (Place::Result(index), &Term::Register(register)) if !(neg || abs || sext) => {
                self.inst.results[index] = register;
                self.inst.modifiers.op_sel |= u8::from(high) << 3;
                return Ok(());
            }
            _ => refuse!("a result must be a plain register"),
        };
        let it = &mut self.inst.modifiers;
        it.neg |= u8::from(neg) << index;
        it.abs |= u8::from(abs) << index;
        it.op_sel |= u8::from(high) << index;
        if sext {
            self.sdwa().signed |= 1 << index;
        }
        let kind = self.inst.source_kind(index);
        let is_offset = self.inst.unit() == Unit::Buffer && !kind.files.intersects(Files::VGPR | Files::ABSENT);
        self.inst.sources[index] = match term {
            Term::Register(Operand::Null) if is_offset && self.inst.has_no_field_for_constants(self.target) => {
                Operand::Constant(0)
            }
            Term::Register(register) => register,
            Term::List(registers) => return self.scatter(index, &registers),
            Term::Integer(offset) if self.inst.unit() == Unit::Smem && index == 1 => {
                self.inst.modifiers.offset = cursor::narrowed(offset)?;
                Operand::Null
            }
            Term::Integer(value) => Operand::Constant(integer(value, kind)?),
            Term::Float(value) => Operand::Constant(float(value, kind)),
            Term::Literal(bits) => Operand::Constant(kind.literal_value(bits)),
        };
        Ok(())
    }

    /// An image's address. Where the encoding joins its last two operands, the text does too.
    fn scatter(&mut self, index: usize, registers: &[Operand]) -> Result<()> {
        if self.inst.unit() != Unit::Image || index != self.inst.first_address() || registers.len() > ADDRESS_OPERANDS {
            refuse!("a list of registers does not fit here");
        }
        self.inst.sources[index..][..registers.len()].copy_from_slice(registers);
        if let [_, _, _, Operand::Vgpr { first, count: count @ 2.. }] = *registers {
            self.inst.sources[index + 3] = Operand::Vgpr { first, count: 1 };
            self.inst.sources[index + 4] = Operand::Vgpr { first: first + 1, count: count - 1 };
        }
        Ok(())
    }

    /// Fills in the operands that lie where others do.
    fn tie(&mut self) {
        let info = self.inst.opcode.info();
        match (info.tied, self.inst.results.is_empty()) {
            (Some(tied), false) if self.inst.is_atomic() => {
                self.inst.results[0] = self.inst.sources[tied].with_count(self.inst.result_kind(0).dwords);
            }
            (Some(tied), false) => self.inst.sources[tied] = self.inst.results[0],
            _ => {}
        }
        if info.results.get(1).is_some_and(|kind| kind.implicit && kind.fixed.is_none()) {
            self.inst.results[1] = self.inst.sources[0];
        }
        self.inst.modifiers.op_sel |= self.inst.tied_half();
    }

    /// By default it keeps the rest of the result's register.
    fn sdwa(&mut self) -> &mut Sdwa {
        let is_whole = self.inst.is_comparison() || self.inst.opcode.info().traits.contains(Traits::UNPACKS);
        let rest = if is_whole { Rest::default() } else { Rest::Kept };
        self.inst.modifiers.sdwa.get_or_insert(Sdwa { rest, ..Sdwa::default() })
    }
}

/// The bits that a number gives an operand. One that is no inline constant is the literal, which an f64 has as its high half.
fn integer(value: i64, kind: Kind) -> Result<u64> {
    let bits = kind.bits().min(64);
    let is_inline = (-16..=64).contains(&value) && kind.files != Files::LITERAL;
    let fits = |bits: u32| (-(1 << (bits - 1))..1 << bits).contains(&value);
    match kind.data {
        Data::F64 | Data::PackedI32 | Data::PackedF32 if !is_inline && fits(32) => Ok(kind.literal_value(value as u32)),
        _ if bits == 64 || fits(bits) => Ok(value as u64 & u64::MAX >> (64 - bits)),
        _ => refuse!("{value:#x} does not fit in {bits} bits"),
    }
}

fn float(value: f64, kind: Kind) -> u64 {
    match kind.data {
        Data::F16 | Data::PackedF16 | Data::I16 => Width::B16.float(value),
        // The inline 1/2π is cut short, and not rounded.
        Data::Bf16 | Data::PackedBf16 if is_inline_constant(Width::B32.float(value), Kind::of(Data::F32)) => {
            Width::B32.float(value) >> 16
        }
        Data::Bf16 | Data::PackedBf16 => half::bf16::from_f64(value).to_bits().into(),
        _ if kind.dwords == 2 && !kind.data.is_packed() => value.to_bits(),
        _ => Width::B32.float(value),
    }
}
