//! The fields of an encoding. The encoder and the decoder both follow the tables in `layouts`.

use super::{Format, Opcode, Special};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Number,
    Result,
    /// A carry, or another second result.
    Carry,
    Source0,
    Source1,
    Source2,
    Address,
    /// The further operands of an image's address, and whether the word that holds them is there.
    MoreAddress(u8),
    Scattered,
    Data0,
    Data1,
    /// A scalar address or a descriptor.
    Base,
    /// Also an image's sampler.
    ScalarOffset,
    /// Whether `Address` is in use, as an offset or as an index.
    HasAddress,
    HasIndex,
    Offset,
    Offset1,
    Glc,
    Slc,
    Dlc,
    Scope,
    Temporal,
    Neg,
    NegHi,
    Abs,
    OpSel,
    /// The bits of `op_sel_hi` for the first two sources, and for the third.
    OpSelHi,
    OpSelHi2,
    Clamp,
    Omod,
    DataFormat,
    Dimension,
    Channels,
    Unnormalized,
    Halves,
    HalfAddress,
    Cbsz,
    Abid,
    Blgp,
    /// That of A, or of B.
    Scale(u8),
    /// Whether an image has layers, where no field names its dimension.
    Layered,
    /// An export's sources, and a bit for each channel that it has.
    Exported(u8),
    Enabled,
    Done,
    Valid,
    Compressed,
    Wait,
    SourceWait,
}

/// A field, its highest and lowest bits, and how many low bits of the value it leaves out.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    field: Field,
    high: u8,
    low: u8,
    dropped: u8,
    /// The bit that makes its register an AGPR, or 0 for none.
    agpr: u8,
}

pub(super) const fn at(field: Field, high: u8, low: u8) -> Run {
    Run { field, high, low, dropped: 0, agpr: 0 }
}

impl Run {
    pub const fn or_agpr(self, agpr: u8) -> Self {
        Self { agpr, ..self }
    }

    /// The bit that makes its register an AGPR, in its place.
    pub fn agpr(self) -> u128 {
        u128::from(self.agpr != 0) << self.agpr
    }

    pub const fn dropping(self, dropped: u8) -> Self {
        Self { dropped, ..self }
    }

    pub fn width(self) -> u32 {
        u32::from(self.high - self.low) + 1
    }

    pub fn get(self, bits: u128) -> u32 {
        ((bits >> self.low) as u32 & ((1 << self.width()) - 1)) << self.dropped
    }

    /// The value's bits in their place. Those that do not fit are lost.
    pub fn put(self, value: u32) -> u128 {
        u128::from(value >> self.dropped & ((1 << self.width()) - 1)) << self.low
    }
}

#[derive(Debug)]
pub(super) struct Layout {
    pub format: Format,
    /// Without a literal, DPP or a scattered address.
    pub dwords: usize,
    /// The bits that are the same in every instruction, and their values. They include options that we leave off.
    pub mask: u128,
    pub tag: u128,
    pub runs: &'static [Run],
}

impl Layout {
    pub fn run(&self, field: Field) -> Option<Run> {
        self.runs.iter().copied().find(|run| run.field == field)
    }

    /// Zero for a field that it lacks.
    pub fn get(&self, bits: u128, field: Field) -> u32 {
        self.run(field).map_or(0, |run| run.get(bits))
    }

    pub fn put(&self, field: Field, value: u32) -> u128 {
        self.run(field).map_or(0, |run| run.put(value))
    }

    pub fn holds(&self, field: Field, value: u8) -> bool {
        self.run(field).map_or(value == 0, |run| value >> run.width() == 0)
    }

    pub fn matches(&self, bits: u128) -> bool {
        bits & self.mask == self.tag
    }

    pub fn is_short_vector(&self) -> bool {
        matches!(self.format, Format::Vop1 | Format::Vop2 | Format::Vopc)
    }
}

/// All that a generation's encodings consist of, beside its column of the instruction table.
pub(super) struct Layouts {
    /// The decoder takes the first that matches the bits, and the encoder the first that holds the operands.
    pub single: &'static [&'static [Layout]],
    /// Whether each format has one layout, which holds all that the instruction table allows.
    pub regular: bool,
    /// Whether the short formats have [`code::HIGH_HALF`].
    pub high_halves: bool,
    /// Whether an LDS compare-and-store has the value to compare first.
    pub compares_first: bool,
    /// The names of `glc`, `slc` and `dlc` in a vector memory instruction.
    pub cache_bits: [&'static str; 3],
    /// What VOP3 adds to the numbers of the short formats, in descending order.
    pub long_numbers: [(Format, u16); 3],
    /// The two components of a VOPD.
    pub dual: [Layout; 2],
    /// The numbers of the instructions that VOPD has. One that does not fit the first component's field goes second.
    pub dual_numbers: &'static [(Opcode, u32)],
    pub specials: &'static [(Special, u32)],
    pub null: Option<u32>,
}

impl Layouts {
    pub fn all(&self) -> impl Iterator<Item = &'static Layout> + use<> {
        self.single.iter().copied().flatten()
    }

    /// Each special register with its code: the generation's own, and those that all have.
    pub fn specials(&self) -> impl Iterator<Item = (Special, u32)> {
        use Special::*;
        let masks = [(Vcc, 106), (VccHi, 107), (Exec, 126), (ExecHi, 127)];
        let values = [(Scc, 253), (SharedBase, 235), (PrivateBase, 237)];
        masks.into_iter().chain(values).chain(self.specials.iter().copied())
    }

    pub fn special(&self, special: Special) -> Option<u32> {
        self.specials().find(|row| row.0 == special).map(|row| row.1)
    }

    pub fn dual_number(&self, opcode: Opcode) -> Option<u32> {
        self.dual_numbers.iter().find(|row| row.0 == opcode).map(|row| row.1)
    }
}

/// The codes of a source operand that are the same in every generation.
pub(super) mod code {
    pub const DPP_EIGHTS: u32 = 233;
    pub const DPP_EIGHTS_INACTIVE: u32 = 234;
    pub const SDWA: u32 = 249;
    pub const DPP_ROWS: u32 = 250;
    pub const LITERAL: u32 = 255;
    pub const FIRST_VGPR: u32 = 256;
    /// In a short format, this bit of a 16-bit VGPR's number chooses the high half.
    pub const HIGH_HALF: u32 = 128;
}
