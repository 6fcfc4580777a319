//! Which layout an instruction takes, and which of its fields holds each operand.

use smallvec::SmallVec;

use super::layout::{Field, Layout, code};
use super::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    Field(Field),
    /// No bits say which register it is.
    Fixed(Special),
    /// It is the first operand on the other side.
    Tied,
    Literal,
}

const DESCRIBED: &[Field] = &[
    Field::Data0,
    Field::Address,
    Field::MoreAddress(1),
    Field::MoreAddress(2),
    Field::MoreAddress(3),
    Field::MoreAddress(4),
];

/// Whether the encoding and the text have the last two sources the other way round.
pub(super) fn compares_first(opcode: Opcode, target: &Target) -> bool {
    let info = opcode.info();
    let compares = info.unit == Unit::Lds && info.access.is_some_and(|it| it.update == Some(Update::CompareSwap));
    compares && target.generation.layouts().compares_first
}

/// The slots of an instruction's results, and of its sources.
pub(super) fn slots(opcode: Opcode, layout: &Layout, target: &Target) -> [SmallVec<[Slot; 4]>; 2] {
    let info = opcode.info();
    let unnamed = |kind: &Kind| match kind.fixed {
        Some(special) => Some(Slot::Fixed(special)),
        None if kind.implicit => Some(Slot::Tied),
        None if kind.data == Data::Mask && layout.is_short_vector() => Some(Slot::Fixed(Special::Vcc)),
        None => (kind.files == Files::LITERAL).then_some(Slot::Literal),
    };
    let next = |fields: &mut std::slice::Iter<Field>| Slot::Field(*fields.next().expect("a format has enough fields"));

    let mut fields = [Field::Result, Field::Carry].iter();
    let results = info.results.iter().map(|kind| unnamed(kind).unwrap_or_else(|| next(&mut fields))).collect();

    let mut arithmetic = [Field::Source0, Field::Source1, Field::Source2, Field::Scale(0), Field::Scale(1)].iter();
    let mut exported = [Field::Exported(0), Field::Exported(1), Field::Exported(2), Field::Exported(3)].iter();
    let mut scalar = [Field::Base, Field::ScalarOffset].iter();
    // The text of a store through a descriptor has its data before its address.
    let mut vector = match (info.unit, info.access.map(|access| access.direction)) {
        (Unit::Buffer | Unit::Image, Some(Direction::Load)) => DESCRIBED[1..].iter(),
        (Unit::Buffer | Unit::Image, _) => DESCRIBED.iter(),
        (Unit::Lds, _) if compares_first(opcode, target) => [Field::Address, Field::Data1, Field::Data0].iter(),
        _ => [Field::Address, Field::Data0, Field::Data1].iter(),
    };
    let sources = info.sources.iter().map(|kind| {
        unnamed(kind).unwrap_or_else(|| match () {
            _ if info.unit == Unit::Export => next(&mut exported),
            _ if !info.unit.is_memory() => next(&mut arithmetic),
            _ if kind.files.contains(Files::VGPR) => next(&mut vector),
            _ => next(&mut scalar),
        })
    });
    [results, sources.collect()]
}

impl Inst {
    /// What a source is read as. The table says so, unless a modifier or another operand changes it.
    pub fn source_kind(&self, index: usize) -> Kind {
        let info = self.opcode.info();
        let kind = info.sources[index];
        match info.unit {
            Unit::Valu if info.traits.contains(Traits::MIXED) && self.modifiers.op_sel_hi >> index & 1 == 1 => {
                Kind { data: Data::F16, ..kind }
            }
            Unit::Valu if index < 2 && self.opcode.chooses_formats() => {
                // Each lane has 32 elements.
                let format = Element::FORMATS.get(usize::from(self.modifiers.matrix.formats()[index]));
                Kind { dwords: format.map_or(8, |it| it.bits() as u8), matrix: None, ..kind }
            }
            // Beside a scalar base, the address is an offset.
            Unit::Global if index == 0 && self.sources.last() != Some(&Operand::Null) => Kind { dwords: 1, ..kind },
            Unit::Image => Kind { dwords: self.image_source_dwords(index), ..kind },
            _ => kind,
        }
    }

    pub fn result_kind(&self, index: usize) -> Kind {
        let info = self.opcode.info();
        let kind = info.results[index];
        if info.unit == Unit::Image { Kind { dwords: self.texel_dwords(), ..kind } } else { kind }
    }

    /// The literal that a source needs, if it is a constant with no inline code.
    pub fn literal_of(&self, index: usize) -> Option<u32> {
        let Operand::Constant(bits) = self.sources[index] else { return None };
        let kind = self.source_kind(index);
        (!is_inline_constant(bits, kind)).then(|| kind.literal(bits).unwrap_or(bits as u32))
    }

    /// Whether it is a buffer access whose scalar offset can only be a register. The null register then stands for 0.
    pub(super) fn has_no_field_for_constants(&self, target: &Target) -> bool {
        self.unit() == Unit::Buffer && target.features.contains(Features::SCOPES)
    }

    /// Whether a vector instruction fits VOP1, VOP2 or VOPC as it stands.
    pub fn is_short(&self, target: &Target) -> bool {
        let info = self.opcode.info();
        let modifiers = &self.modifiers;
        if modifiers.sdwa.is_some() {
            let masks = self.results.iter().zip(&info.results).skip(1).chain(self.sources.iter().zip(&info.sources));
            return masks
                .filter(|(_, kind)| kind.data == Data::Mask)
                .all(|(&it, _)| it == Operand::Special(Special::Vcc));
        }
        let high_halves = target.generation.layouts().high_halves;
        let signs = modifiers.neg | modifiers.abs != 0 && !matches!(modifiers.dpp, Some(Dpp::Rows { .. }));
        let selects = modifiers.op_sel != 0 && info.traits.contains(Traits::UNPACKS);
        if !target.has_short_form(self.opcode) || signs || selects || modifiers.clamp || modifiers.omod != 0 {
            return false;
        }
        let fits = |operand: &Operand, kind: &Kind, bit: usize| match *operand {
            _ if kind.data == Data::Mask => *operand == Operand::Special(Special::Vcc),
            Operand::Agpr { .. } => true,
            Operand::Vgpr { first, .. } => !kind.data.is_half() || !high_halves || u32::from(first) < code::HIGH_HALF,
            _ => modifiers.op_sel >> bit & 1 == 0 && (bit == 0 || bit == 3 || kind.files == Files::LITERAL),
        };
        self.results.iter().zip(&info.results).all(|(operand, kind)| fits(operand, kind, 3))
            && self.sources.iter().zip(&info.sources).zip(0..).all(|((operand, kind), bit)| fits(operand, kind, bit))
    }

    /// Its shortest layout and its number there, if the target has it and one holds its operands.
    pub(super) fn layout(&self, target: &Target) -> Option<(&'static Layout, u32)> {
        let layouts = target.generation.layouts();
        let Encoding { format, number } = target.encoding(self.opcode)?;
        let (format, number) = match layouts.long_numbers.iter().find(|row| row.0 == format) {
            Some(&(_, first)) if !self.is_short(target) => (Format::Vop3, first + number),
            _ => (format, number),
        };
        let mut candidates = layouts.all().filter(|layout| layout.format == format);
        Some((candidates.find(|layout| layouts.regular || self.fits(layout, target))?, number.into()))
    }

    fn fits(&self, layout: &Layout, target: &Target) -> bool {
        let info = self.opcode.info();
        let has = |field| layout.run(field).is_some();
        let [results, sources] = slots(self.opcode, layout, target);
        let results = self.results.iter().zip(&info.results).zip(results);
        let no_null = !target.features.contains(Features::NULL_REGISTER);
        // The bits that choose AGPRs, as some operands need them set and others clear.
        let mut set = 0;
        let mut clear = 0;
        for ((operand, kind), slot) in results.chain(self.sources.iter().zip(&info.sources).zip(sources)) {
            let Slot::Field(field) = slot else { continue };
            match (operand, layout.run(field)) {
                (Operand::Null, None) => {}
                (_, None) if field == Field::MoreAddress(4) && self.joined_tail(target).is_some() => {}
                (_, None) => return false,
                (Operand::Null, _) if field == Field::Address && !has(Field::HasAddress) => return false,
                (Operand::Null, _) if kind.files.contains(Files::SGPR) && no_null => return false,
                (Operand::Agpr { .. }, _) if kind.files == Files::AGPR => {}
                (Operand::Agpr { .. }, Some(run)) if run.agpr() == 0 => return false,
                (Operand::Agpr { .. }, Some(run)) => set |= run.agpr(),
                (Operand::Vgpr { .. }, Some(run)) => clear |= run.agpr(),
                _ => {}
            }
        }
        set & clear == 0 && (self.modifiers.offset == 0 || has(Field::Offset) || info.traits.contains(Traits::TABLE))
    }
}
