//! What the instruction table says of each instruction, on any target.

use bitflags::bitflags;
use smallvec::SmallVec;

use super::table::Group;
use super::{Access, Data, Direction, Files, Format, Kind, Opcode, Role, Special};

/// The part of the processor that runs an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    Salu,
    Valu,
    Transcendental,
    Smem,
    Lds,
    Global,
    Scratch,
    Flat,
    Buffer,
    Image,
    Export,
    /// Loads of a fragment's parameters into registers.
    Parameter,
    /// Branches, calls and the end of the program.
    Branch,
    Barrier,
    /// Waits and hints, which counts of instructions leave out.
    Hint,
}

impl Unit {
    pub fn is_valu(self) -> bool {
        matches!(self, Unit::Valu | Unit::Transcendental)
    }

    /// Whether it is vector memory, which LDS is not.
    pub fn is_vmem(self) -> bool {
        matches!(self, Unit::Global | Unit::Scratch | Unit::Flat | Unit::Buffer | Unit::Image)
    }

    pub fn is_memory(self) -> bool {
        self.is_vmem() || matches!(self, Unit::Smem | Unit::Lds)
    }
}

/// How fast a vector instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    Full,
    /// 64-bit shifts and compares.
    Half,
    Quarter,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clamp {
    /// It has no such modifier, or one that leaves the value alone.
    None,
    /// To the range from 0 to 1.
    Float,
    /// To the range of the result's type, by the sign in the instruction's name.
    Integer,
}

bitflags! {
    /// What an instruction's operands do not tell.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u32 {
        /// Its first two sources may change places.
        const COMMUTES = 1;
        /// It takes the integer clamp.
        const SATURATES = 1 << 1;
        /// Its first two sources take `neg`, although they are no floats.
        const SIGNS = 1 << 2;
        /// It takes no output modifier, although its result is a float.
        const PLAIN = 1 << 3;
        /// `op_sel_hi` makes a source an f16, whose half `op_sel` chooses.
        const MIXED = 1 << 4;
        /// It has no VOP3 form, and so no modifiers.
        const SHORT = 1 << 5;
        const NODPP = 1 << 6;
        /// Its result must not overlap a source.
        const APART = 1 << 7;
        /// It reads one scalar value at most, on any target.
        const ONESCALAR = 1 << 8;
        /// It writes exec, which is not among its results.
        const EXEC = 1 << 9;
        /// It adds M0 to a register's number.
        const RELATIVE = 1 << 10;
        /// It has an unsigned 16-bit immediate in `Modifiers::offset`.
        const IMMEDIATE = 1 << 11;
        /// It has a signed one.
        const SIGNED = 1 << 12;
        const QUARTER = 1 << 13;
        const TRANSCENDENTAL = 1 << 14;
        const BRANCH = 1 << 15;
        const BARRIER = 1 << 16;
        const HINT = 1 << 17;
        /// Bit 0 of `op_sel` lets it read inactive lanes, and bit 1 makes it read zero from them.
        const PERMUTES = 1 << 18;
        /// Its immediate is a message of 8 bits, whose answer is waited for like a scalar load.
        const ANSWERED = 1 << 19;
        /// It names the format of its data itself.
        const TYPED = 1 << 20;
        /// Its immediate has four bits.
        const NIBBLE = 1 << 21;
        /// It acts on the caches up to a scope.
        const SCOPED = 1 << 22;
        /// Its result must not overlap a source on a target with [`Features::WIDE_MAD_HAZARD`](super::Features).
        const FRAGILE = 1 << 23;
        /// Its operands are matrices that the lanes hold between them. It runs in all lanes, whatever exec holds. Where
        /// its result must lie apart, it may still take the very registers of the sum.
        const MATRIX = 1 << 24;
        /// It is a dot product.
        const DOT = 1 << 25;
        /// It reads one or two 8-bit floats of its source. SDWA chooses them, or `op_sel` where there is no SDWA.
        const UNPACKS = 1 << 26;
        /// It replaces the byte of its result that bits 2 and 3 of `op_sel` name.
        const INSERTS = 1 << 27;
        /// It has a truth table in `Modifiers::offset`, which takes the fields of `neg`, `abs` and `omod`.
        const TABLE = 1 << 28;
        /// Its immediate names a channel of a parameter, at four to each.
        const ATTRIBUTE = 1 << 29;
        /// It reads coefficients of interpolation, which are no values of its own lane.
        const INTERPOLATES = 1 << 30;
    }
}

#[derive(Clone, Debug)]
pub struct Info {
    pub unit: Unit,
    pub rate: Rate,
    pub traits: Traits,
    pub results: SmallVec<[Kind; 2]>,
    pub sources: SmallVec<[Kind; 4]>,
    /// The modifiers that it takes, with the bits of [`Modifiers`](super::Modifiers).
    pub neg: u8,
    pub abs: u8,
    pub neg_hi: u8,
    pub op_sel: u8,
    /// Whether it takes `op_sel_hi`.
    pub packed: bool,
    pub clamp: Clamp,
    pub omod: bool,
    pub dpp: bool,
    /// The instruction that gives the same results with the first two sources swapped.
    pub swapped: Option<Opcode>,
    /// The source that must start at the first result's register, where there is a result.
    pub tied: Option<usize>,
    pub writes_exec: bool,
    pub access: Option<Access>,
}

impl Info {
    pub(super) fn of_group(group: &'static Group) -> impl Iterator<Item = Info> {
        let shared = Info::of_shape(group.format, group.shape);
        group.rows.iter().map(move |row| {
            let access = shared.unit.is_memory().then(|| Access::of_row(row.opcode.name(), shared.unit)).flatten();
            let atomic = access.is_some_and(|access| access.direction == Direction::Atomic);
            // Buffers and images have one field for an atomic's data and its result.
            let in_place = atomic && matches!(shared.unit, Unit::Buffer | Unit::Image);
            let commutes = shared.traits.contains(Traits::COMMUTES);
            let info = Info {
                access,
                tied: if in_place { Some(0) } else { shared.tied },
                swapped: if commutes { Some(row.opcode) } else { row.opcode.swapped() },
                ..shared.clone()
            };
            if info.is_matrix() { info.on_matrices(row.opcode, group.format) } else { info }
        })
    }

    pub fn is_matrix(&self) -> bool {
        self.traits.contains(Traits::MATRIX)
    }

    fn on_matrices(mut self, opcode: Opcode, format: Format) -> Info {
        self.sources.iter_mut().zip(Role::ALL).for_each(|(kind, role)| kind.matrix = Some((opcode, role)));
        self.results[0].matrix = Some((opcode, Role::Sum));
        let fields = if format == Format::Vop3p { 0b111 } else { 0 };
        let neg = self.neg & fields;
        let neg_hi = if self.traits.contains(Traits::SIGNS) { 0 } else { neg };
        // `op_sel` and `op_sel_hi` give the low and the high bit of the byte that each scale is.
        let packed = format == Format::ScaledMfma;
        Info { neg, neg_hi, abs: 0, op_sel: if packed { 0b11 } else { fields }, packed, ..self }
    }

    fn of_shape(format: Format, shape: &str) -> Info {
        let (operands, words) = shape.split_once(';').unwrap_or((shape, ""));
        let (results, sources) = operands.split_once("<-").expect("a shape has an arrow");
        let named = |word: &str| Traits::from_name(&word.to_ascii_uppercase()).expect("a shape's traits exist");
        let traits: Traits = words.split_whitespace().map(named).collect();
        let unit = unit(format, traits);
        let (result_files, source_files) = match unit {
            Unit::Valu | Unit::Transcendental => (Files::VGPR, Files::all() - Files::ABSENT - Files::AGPR),
            Unit::Smem => (Files::SGPR, Files::SGPR),
            Unit::Export | Unit::Parameter => (Files::VGPR, Files::VGPR),
            _ if unit.is_memory() => (Files::VGPR, Files::VGPR),
            _ => (Files::SGPR, Files::SGPR | Files::INLINE | Files::LITERAL),
        };
        let sources = sources.replace("address", "words words? words? words? words?");
        let results: SmallVec<[Kind; 2]> = results.split_whitespace().map(|word| kind(word, result_files)).collect();
        let sources: SmallVec<[Kind; 4]> = sources.split_whitespace().map(|word| kind(word, source_files)).collect();

        let has = |wanted| traits.contains(wanted);
        let sources_where = |test: fn(&Kind) -> bool| {
            sources.iter().zip(0..).filter(|(kind, _)| !kind.implicit && test(kind)).map(|(_, i)| 1u8 << i).sum::<u8>()
        };
        let result = results.first().map(|kind| kind.data);
        let long = unit.is_valu() && !has(Traits::SHORT) && !has(Traits::ATTRIBUTE);
        let vop3p = format == Format::Vop3p;
        let signs = if has(Traits::SIGNS) { 0b11 } else { 0 };
        let neg = if long { sources_where(|kind| kind.data.is_float()) | signs } else { 0 };
        let packed = vop3p && (has(Traits::MIXED) || sources[0].data.is_packed());
        // The field of `abs` holds a second result where there is one, and `neg_hi` in packed arithmetic.
        let abs = if results.len() == 2 || has(Traits::INTERPOLATES) || vop3p && !has(Traits::MIXED) { 0 } else { neg };
        let op_sel = match () {
            _ if packed => sources_where(|_| true),
            _ if has(Traits::PERMUTES) || has(Traits::UNPACKS) && result == Some(Data::F32) => 0b11,
            _ if has(Traits::INSERTS) => 0b1100,
            _ if unit.is_valu() => {
                sources_where(|kind| kind.data.is_half()) | u8::from(result.is_some_and(Data::is_half)) << 3
            }
            _ => 0,
        };
        let float_output = long && result.is_some_and(Data::is_float) && !has(Traits::PLAIN);
        let wide = |data: Data| results.iter().chain(&sources).any(|kind| kind.data == data);
        let rate = match () {
            _ if !unit.is_valu() => Rate::Full,
            _ if has(Traits::QUARTER) => Rate::Quarter,
            _ if wide(Data::F64) => Rate::Double,
            _ if wide(Data::I64) || wide(Data::U64) => Rate::Half,
            _ => Rate::Full,
        };
        Info {
            unit,
            rate,
            traits,
            neg,
            abs,
            neg_hi: if packed && !has(Traits::MIXED) { neg } else { 0 },
            op_sel,
            packed,
            clamp: match () {
                _ if float_output => Clamp::Float,
                _ if has(Traits::SATURATES) => Clamp::Integer,
                _ => Clamp::None,
            },
            omod: float_output && !vop3p && !has(Traits::INTERPOLATES) && result != Some(Data::PackedF16),
            dpp: unit.is_valu() && rate == Rate::Full && !has(Traits::NODPP),
            swapped: None,
            tied: sources.iter().position(|kind| kind.implicit && kind.fixed.is_none()),
            writes_exec: has(Traits::EXEC),
            access: None,
            results,
            sources,
        }
    }
}

fn unit(format: Format, traits: Traits) -> Unit {
    match format {
        _ if traits.contains(Traits::TRANSCENDENTAL) => Unit::Transcendental,
        _ if traits.contains(Traits::BRANCH) => Unit::Branch,
        _ if traits.contains(Traits::BARRIER) => Unit::Barrier,
        _ if traits.contains(Traits::HINT) => Unit::Hint,
        Format::Sop1 | Format::Sop2 | Format::Sopc | Format::Sopk | Format::Sopp => Unit::Salu,
        Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vop3 | Format::Vop3p => Unit::Valu,
        Format::Mfma | Format::Smfmac | Format::ScaledMfma => Unit::Valu,
        Format::Smem => Unit::Smem,
        Format::Ds => Unit::Lds,
        Format::Global | Format::GlobalToLds => Unit::Global,
        Format::Scratch => Unit::Scratch,
        Format::Flat => Unit::Flat,
        Format::Buffer | Format::TypedBuffer | Format::BufferToLds => Unit::Buffer,
        Format::Image => Unit::Image,
        Format::Export => Unit::Export,
        Format::Vintrp | Format::VintrpMove | Format::Vinterp => Unit::Valu,
        Format::Ldsdir => Unit::Parameter,
    }
}

/// Reads one operand of a shape.
fn kind(word: &str, usual: Files) -> Kind {
    let implicit = word.starts_with('=');
    let absent = if word.ends_with('?') { Files::ABSENT } else { Files::empty() };
    let word = word.trim_matches(['=', '?']);
    let (prefix, name) = word.split_once(':').unwrap_or(("", word));
    let files = match prefix {
        "" if matches!(name, "mask" | "vcc" | "scc" | "m0") => Files::SGPR,
        "" => usual,
        "v" => Files::VGPR,
        "a" => Files::AGPR,
        "m" => Files::VGPR | Files::INLINE,
        "s" => Files::SGPR,
        "i" => Files::SGPR | Files::INLINE,
        "l" => Files::INLINE,
        "c" => Files::SGPR | Files::INLINE | Files::LITERAL,
        "n" => usual - Files::LITERAL,
        "k" => Files::LITERAL,
        _ => panic!("{word} has an unknown prefix"),
    };
    let (kind, fixed) = match name {
        "scc" => (Kind::of(Data::Scc), Some(Special::Scc)),
        "vcc" => (Kind::of(Data::Mask), Some(Special::Vcc)),
        "m0" => (Kind::of(Data::I32), Some(Special::M0)),
        "coefficient" => (Kind::of(Data::F32), Some(Special::M0)),
        "mask" => (Kind::of(Data::Mask), None),
        "b16" => (Kind::of(Data::I16), None),
        "b32" => (Kind::of(Data::I32), None),
        "b64" => (Kind::of(Data::U64), None),
        "i64" => (Kind::of(Data::I64), None),
        "f16" => (Kind::of(Data::F16), None),
        "bf16" => (Kind::of(Data::Bf16), None),
        "f32" => (Kind::of(Data::F32), None),
        "f64" => (Kind::of(Data::F64), None),
        "words" => (Kind::of(Data::Tuple), None),
        "pki16" => (Kind::of(Data::PackedI16), None),
        "pkf16" => (Kind::of(Data::PackedF16), None),
        "pkbf16" => (Kind::of(Data::PackedBf16), None),
        "pki32" => (Kind::of(Data::PackedI32), None),
        "pkf32" => (Kind::of(Data::PackedF32), None),
        _ => {
            let bits: u32 = name[1..].parse().expect("any other type is a number of bits");
            (Kind { dwords: (bits / 32) as u8, ..Kind::of(Data::Tuple) }, None)
        }
    };
    Kind { files: files | absent, fixed, implicit: implicit || fixed.is_some(), ..kind }
}
