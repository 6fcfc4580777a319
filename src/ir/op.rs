//! Pure operations: the vocabulary that the IR and the rules share.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{EnumIter, EnumString, IntoStaticStr};

use crate::base::error::{Error, Result, refuse};
pub use crate::base::width::Width;

bitflags::bitflags! {
    /// What an operation lets the compiler assume or change.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
    pub struct Permissions: u16 {
        /// The result does not matter if the signed operation wraps, or if `zext` gets a negative operand.
        const NSW = 1;
        /// The result does not matter if the unsigned operation wraps, or if the operands of `or` share a bit.
        const NUW = 1 << 1;
        /// The result does not matter if it or an operand is a NaN.
        const NNAN = 1 << 2;
        /// The result does not matter if it or an operand is infinite.
        const NINF = 1 << 3;
        /// The sign of a zero does not matter.
        const NSZ = 1 << 4;
        /// A product may go into a sum without being rounded.
        const CONTRACT = 1 << 5;
        /// Sums and products may be regrouped as if they were exact.
        const REASSOC = 1 << 6;
        /// A division may be a product with the hardware's reciprocal, and a square root the hardware's own. A texel
        /// may be rounded to 16 bits by the texture unit, in either direction. An approximation of constants may be
        /// the true value.
        const APPROX = 1 << 7;
        /// A 32-bit division may be off by 2.5 ULP and a square root by 3, over the whole range.
        const INEXACT = 1 << 8;
    }
}

impl Permissions {
    pub const NO_WRAP: Self = Self::NSW.union(Self::NUW);
    /// All that a float operation can permit.
    pub const FAST: Self = Self::all().difference(Self::NO_WRAP);
}

/// The widths of an operation's operands and result. `w` is the operation's width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// This many operands of `w`, to `w`.
    Same(u8),
    /// Two of `w`, to a boolean.
    Compare,
    /// Three of `w`, to a boolean.
    Flag,
    /// `w` and 32 bits, to a boolean.
    Test,
    /// A boolean and two of `w`, to `w`.
    Select,
    /// One of the width `from`, to `w`. Spelled `NAME.TO.FROM`.
    Convert,
    /// Two of `w` and a boolean, to `w`.
    WithCarry,
    /// Two of `w` and a boolean, to a boolean.
    CarryOut,
    /// `w` and 32 bits, to `w`.
    Scale,
    /// `w`, to 32 bits.
    ToWord,
    /// Two of half of `w`, to `w`.
    Pair,
    /// Two of 32 bits, to `w`.
    OfWords,
}

const ANY: &[Width] = &Width::ALL;
const INT: &[Width] = &[Width::B8, Width::B16, Width::B32, Width::B64];
const FLOAT: &[Width] = &[Width::B16, Width::B32, Width::B64];
const SHORT_FLOAT: &[Width] = &[Width::B16, Width::B32];
const LONG_FLOAT: &[Width] = &[Width::B32, Width::B64];
const SHORT: &[Width] = &[Width::B16];
const WORD: &[Width] = &[Width::B32];
const HALF: &[Width] = &[Width::B16];
const WIDE: &[Width] = &[Width::B64];

const COMMUTES: u8 = 1;
const ARITHMETIC: u8 = 2;
const HARDWARE: u8 = 4 | ARITHMETIC;

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident: $shape:expr, $widths:expr, $traits:expr;)*) => {
        /// What a pure operation computes, at any width. None of them can fault.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, EnumIter, EnumString, IntoStaticStr, Serialize, Deserialize)]
        #[strum(serialize_all = "snake_case")]
        pub enum OpName { $($(#[$doc])* $name,)* }

        impl OpName {
            #[inline]
            const fn row(self) -> (Shape, &'static [Width], u8) {
                use Shape::*;
                const ROWS: &[(Shape, &[Width], u8)] = &[$(($shape, $widths, $traits),)*];
                ROWS[self as usize]
            }
        }
    };
}

operations! {
    Iadd: Same(2), INT, COMMUTES;
    Isub: Same(2), INT, 0;
    Imul: Same(2), INT, COMMUTES;
    /// The high half of the product.
    Umulhi: Same(2), INT, COMMUTES;
    Smulhi: Same(2), INT, COMMUTES;
    /// Division by zero, like signed overflow, gives an unspecified value.
    Udiv: Same(2), INT, 0;
    Sdiv: Same(2), INT, 0;
    Urem: Same(2), INT, 0;
    /// Has the sign of the dividend.
    Srem: Same(2), INT, 0;
    UaddSat: Same(2), INT, COMMUTES;
    SaddSat: Same(2), INT, COMMUTES;
    UsubSat: Same(2), INT, 0;
    SsubSat: Same(2), INT, 0;
    Umin: Same(2), INT, COMMUTES;
    Umax: Same(2), INT, COMMUTES;
    Smin: Same(2), INT, COMMUTES;
    Smax: Same(2), INT, COMMUTES;
    Iabs: Same(1), INT, 0;
    And: Same(2), ANY, COMMUTES;
    Or: Same(2), ANY, COMMUTES;
    Xor: Same(2), ANY, COMMUTES;
    Not: Same(1), ANY, 0;
    /// A count is as wide as the value, and is taken modulo the width.
    Shl: Same(2), INT, 0;
    Lshr: Same(2), INT, 0;
    Ashr: Same(2), INT, 0;
    /// `fshr(high, low, count)`: the low half of the pair, shifted right.
    Fshr: Same(3), INT, 0;
    /// `perm(high, low, selector)`: each byte of the selector picks one of the pair's eight. From 8 to 11 it spreads the
    /// sign of a half, 12 gives 0, and more gives 0xff.
    Perm: Same(3), WORD, 0;
    Popcount: Same(1), INT, 0;
    /// Counting zeros gives the width when no bit is set.
    Clz: Same(1), INT, 0;
    Ctz: Same(1), INT, 0;
    Brev: Same(1), INT, 0;
    Ieq: Compare, ANY, COMMUTES;
    Ine: Compare, ANY, COMMUTES;
    Ult: Compare, INT, 0;
    Ule: Compare, INT, 0;
    Slt: Compare, INT, 0;
    Sle: Compare, INT, 0;
    /// The second operand if the first is true, and otherwise the third.
    Select: Select, ANY, 0;
    Zext: Convert, INT, 0;
    Sext: Convert, INT, 0;
    Trunc: Convert, ANY, 0;
    Lo: ToWord, WIDE, 0;
    Hi: ToWord, WIDE, 0;
    /// `pack(low, high)`.
    Pack: Pair, WIDE, 0;
    /// `halves(low, high)`: a word from two values of 16 bits.
    Halves: Pair, WORD, 0;
    /// The sum of the four products of two words' bytes.
    Udot4: Same(2), WORD, COMMUTES;
    Sdot4: Same(2), WORD, COMMUTES;
    /// The same of their two halves, and of their eight nibbles.
    Udot2: Same(2), WORD, COMMUTES;
    Sdot2: Same(2), WORD, COMMUTES;
    Udot8: Same(2), WORD, COMMUTES;
    Sdot8: Same(2), WORD, COMMUTES;
    /// The sum of the absolute differences of two words' halves, or bytes. `msad4` skips the second word's zeros.
    Sad2: Same(2), WORD, COMMUTES;
    Sad4: Same(2), WORD, COMMUTES;
    Msad4: Same(2), WORD, 0;
    /// The mean of each two bytes, rounded up if that byte of the third word is odd.
    Lerp4: Same(3), WORD, COMMUTES;
    /// Whether the sum of two words wraps. For a difference, that is `ult`.
    Carry: Compare, WORD, COMMUTES;
    /// `x + y + carry`, and whether it wraps.
    Addc: WithCarry, WORD, COMMUTES;
    AddcCarry: CarryOut, WORD, COMMUTES;
    /// `x - y - borrow`, and whether it wraps.
    Subb: WithCarry, WORD, 0;
    SubbBorrow: CarryOut, WORD, 0;
    /// Float arithmetic rounds to the nearest even.
    Fadd: Same(2), FLOAT, COMMUTES | ARITHMETIC;
    Fsub: Same(2), FLOAT, ARITHMETIC;
    Fmul: Same(2), FLOAT, COMMUTES | ARITHMETIC;
    Fdiv: Same(2), FLOAT, ARITHMETIC;
    Fma: Same(3), FLOAT, COMMUTES | ARITHMETIC;
    Fsqrt: Same(1), FLOAT, ARITHMETIC;
    /// These two touch the sign bit alone.
    Fneg: Same(1), FLOAT, 0;
    Fabs: Same(1), FLOAT, 0;
    /// A NaN loses, and -0 is below +0.
    Fmin: Same(2), FLOAT, COMMUTES | ARITHMETIC;
    Fmax: Same(2), FLOAT, COMMUTES | ARITHMETIC;
    /// The median, or with a NaN among the three the minimum.
    Fmed3: Same(3), SHORT_FLOAT, ARITHMETIC;
    Ffloor: Same(1), FLOAT, ARITHMETIC;
    Fceil: Same(1), FLOAT, ARITHMETIC;
    Ftrunc: Same(1), FLOAT, ARITHMETIC;
    Frint: Same(1), FLOAT, ARITHMETIC;
    /// `x - floor(x)`, kept below 1. NaN for an infinity.
    Ffract: Same(1), FLOAT, ARITHMETIC;
    /// Scales by a signed 32-bit power of two.
    Ldexp: Scale, FLOAT, ARITHMETIC;
    /// The parts of C's `frexp`. An infinity or a NaN is its own mantissa, with the exponent 0.
    FrexpMant: Same(1), FLOAT, ARITHMETIC;
    FrexpExp: ToWord, FLOAT, ARITHMETIC;
    /// The hardware's approximations: 1 ULP, but 2^29 ULP at 64 bits. At 32 bits they flush denormals.
    HwRcp: Same(1), FLOAT, HARDWARE;
    HwRsq: Same(1), FLOAT, HARDWARE;
    HwSqrt: Same(1), FLOAT, HARDWARE;
    HwExp2: Same(1), SHORT_FLOAT, HARDWARE;
    HwLog2: Same(1), SHORT_FLOAT, HARDWARE;
    /// These two take an angle in turns, and follow the denormal mode.
    HwSin: Same(1), SHORT_FLOAT, HARDWARE;
    HwCos: Same(1), SHORT_FLOAT, HARDWARE;
    /// The hardware's steps of an exact division, with their instructions' operands. `div_scale_flag` says that the quotient
    /// is scaled, and `div_fmas` is the multiply-add that then undoes that.
    DivScale: Same(3), LONG_FLOAT, ARITHMETIC;
    DivScaleFlag: Flag, LONG_FLOAT, ARITHMETIC;
    DivFmas: Same(3), LONG_FLOAT, ARITHMETIC;
    DivFixup: Same(3), FLOAT, ARITHMETIC;
    /// The two multiply-adds of an interpolation. The first operand of each is a coefficient, and so is the third of the
    /// first. Only linking writes them.
    InterpP10: Same(3), WORD, ARITHMETIC;
    InterpP2: Same(3), WORD, ARITHMETIC;
    /// Of a direction: the number of the cube's face that it meets, twice its coordinate along that face's axis, and its
    /// two others as that face has them. Of equal lengths, z wins over y, and y over x.
    CubeFace: Same(3), WORD, ARITHMETIC;
    CubeMajor: Same(3), WORD, ARITHMETIC;
    CubeS: Same(3), WORD, ARITHMETIC;
    CubeT: Same(3), WORD, ARITHMETIC;
    /// A segment of 2/π, for reducing an angle.
    TrigPreop: Scale, WIDE, ARITHMETIC;
    /// Whether the mask has the bit of the float's class: signalling NaN, quiet NaN, then from -∞ over normals, denormals
    /// and zeros to +∞.
    Fclass: Test, FLOAT, 0;
    /// Comparisons are false when an operand is a NaN. Negate one for its unordered opposite.
    Feq: Compare, FLOAT, COMMUTES | ARITHMETIC;
    Flt: Compare, FLOAT, ARITHMETIC;
    Fle: Compare, FLOAT, ARITHMETIC;
    /// Less or greater.
    Flg: Compare, FLOAT, COMMUTES | ARITHMETIC;
    /// Neither operand is a NaN.
    Ford: Compare, FLOAT, COMMUTES | ARITHMETIC;
    /// From one float width to another, rounded once.
    Fconvert: Convert, FLOAT, ARITHMETIC;
    /// The same from 32 bits to 16, towards zero.
    FconvertRtz: Convert, SHORT, ARITHMETIC;
    /// From 32 bits, to the nearest normalised integer of 16: 1 becomes the greatest. They saturate, and a NaN gives 0.
    Fsnorm: Convert, SHORT, ARITHMETIC;
    Funorm: Convert, SHORT, ARITHMETIC;
    /// From a float of any width, towards zero. At 32 bits they saturate, and a NaN gives 0. At other widths, a value
    /// out of range gives an unspecified result.
    Ftos: Convert, INT, ARITHMETIC;
    Ftou: Convert, INT, ARITHMETIC;
    /// From an integer of 8 to 64 bits, rounded once.
    Stof: Convert, FLOAT, 0;
    Utof: Convert, FLOAT, 0;
    /// The rest are instructions that few targets have, on the bits of floats, in any denormal mode.
    /// The nearest `bfloat16` to a 32-bit float.
    ToBfloat: Convert, HALF, 0;
    /// A 32-bit float from one of 8 bits.
    FromFp8: Convert, WORD, 0;
    FromBf8: Convert, WORD, 0;
    FromFp8Fnuz: Convert, WORD, 0;
    FromBf8Fnuz: Convert, WORD, 0;
    /// The nearest 8-bit floats to two of 32 bits. One that overflows is infinite, or a NaN if the format is finite.
    ToFp8: OfWords, HALF, 0;
    ToBf8: OfWords, HALF, 0;
    ToFp8Fnuz: OfWords, HALF, 0;
    ToBf8Fnuz: OfWords, HALF, 0;
    /// One such float in a word's low byte, rounded stochastically by the high bits of the second operand.
    SrFp8: Same(2), WORD, 0;
    SrBf8: Same(2), WORD, 0;
    SrFp8Fnuz: Same(2), WORD, 0;
    SrBf8Fnuz: Same(2), WORD, 0;
    /// The products of two words' floats, fused in turn into a 32-bit float. The first has no denormals.
    Dot2Bf16: Same(3), WORD, COMMUTES;
    Dot4Fp8: Same(3), WORD, COMMUTES;
    Dot4Bf8: Same(3), WORD, COMMUTES;
    Dot4Fp8Bf8: Same(3), WORD, 0;
}

impl OpName {
    pub const fn shape(self) -> Shape {
        self.row().0
    }

    /// The widths at which the operation exists.
    pub const fn widths(self) -> &'static [Width] {
        self.row().1
    }

    /// The widths from which it reaches `to`. For all but conversions, that is `to` alone.
    pub fn source_widths(self, to: Width) -> impl Iterator<Item = Width> {
        Width::ALL.into_iter().filter(move |&from| match self {
            Self::Zext | Self::Sext => from < to,
            Self::Trunc => from > to,
            Self::Fconvert => from != to && FLOAT.contains(&from),
            Self::FconvertRtz | Self::Fsnorm | Self::Funorm => from == Width::B32,
            Self::Ftos | Self::Ftou => FLOAT.contains(&from),
            Self::Stof | Self::Utof => INT.contains(&from),
            Self::ToBfloat => from == Width::B32,
            Self::FromFp8 | Self::FromBf8 | Self::FromFp8Fnuz | Self::FromBf8Fnuz => from == Width::B8,
            _ => from == to,
        })
    }

    /// Whether the first two operands may change places.
    pub const fn commutes(self) -> bool {
        self.row().2 & COMMUTES != 0
    }

    /// Whether it reads floats as numbers, and so obeys the denormal mode and can carry float permissions.
    pub const fn is_float_arithmetic(self) -> bool {
        self.row().2 & ARITHMETIC != 0
    }

    /// Whether it reads that operand as a float.
    pub fn reads_float(self, operand: usize) -> bool {
        (self.is_float_arithmetic() || matches!(self, Self::Fneg | Self::Fabs | Self::Fclass))
            && (operand == 0 || !matches!(self.shape(), Shape::Scale | Shape::Test))
    }

    /// The width of the fields that it works on side by side, and whether they are signed.
    pub const fn fields(self) -> (u8, bool) {
        let bits = match self {
            Self::Udot2 | Self::Sdot2 | Self::Sad2 => 16,
            Self::Udot8 | Self::Sdot8 => 4,
            _ => 8,
        };
        (bits, matches!(self, Self::Sdot2 | Self::Sdot4 | Self::Sdot8))
    }

    /// Whether only the hardware knows the exact result.
    pub const fn is_approximate(self) -> bool {
        self.row().2 & HARDWARE == HARDWARE
    }

    /// Whether it has no 32-bit denormals in any mode.
    pub const fn always_flushes(self) -> bool {
        self.is_approximate() && !matches!(self, Self::HwSin | Self::HwCos)
    }
}

/// An operation at a width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Op {
    pub name: OpName,
    pub width: Width,
    /// The operand's width in a conversion, and otherwise the same as `width`.
    pub from: Width,
    pub permissions: Permissions,
}

impl Op {
    pub const fn new(name: OpName, width: Width) -> Self {
        Self::convert(name, width, width)
    }

    pub const fn convert(name: OpName, to: Width, from: Width) -> Self {
        Self { name, width: to, from, permissions: Permissions::empty() }
    }

    /// The extension or truncation between two widths, if they differ.
    pub fn resizing(to: Width, from: Width, signed: bool) -> Option<Self> {
        let extension = if signed { OpName::Sext } else { OpName::Zext };
        (to != from).then(|| Self::convert(if to < from { OpName::Trunc } else { extension }, to, from))
    }

    /// Whether it is the operation of a pattern, with at least the permissions that this asks for.
    pub fn satisfies(self, pattern: Self) -> bool {
        self.permitting(self.permissions & pattern.permissions) == pattern
    }

    pub const fn permitting(self, permissions: Permissions) -> Self {
        Self { permissions, ..self }
    }

    /// Whether the operation exists at its widths.
    pub fn is_valid(self) -> bool {
        self.name.widths().contains(&self.width) && self.name.source_widths(self.width).any(|from| from == self.from)
    }

    pub fn operands(self) -> impl ExactSizeIterator<Item = Width> {
        let w = self.width;
        let (widths, count) = match self.name.shape() {
            Shape::Same(count) => ([w; 3], count.into()),
            Shape::Compare => ([w; 3], 2),
            Shape::Flag => ([w; 3], 3),
            Shape::Select => ([Width::B1, w, w], 3),
            Shape::Convert | Shape::ToWord => ([self.from; 3], 1),
            Shape::WithCarry | Shape::CarryOut => ([w, w, Width::B1], 3),
            Shape::Scale | Shape::Test => ([w, Width::B32, w], 2),
            Shape::Pair => ([w.half(); 3], 2),
            Shape::OfWords => ([Width::B32; 3], 2),
        };
        widths.into_iter().take(count)
    }

    pub const fn result(self) -> Width {
        match self.name.shape() {
            Shape::Compare | Shape::Flag | Shape::Test | Shape::CarryOut => Width::B1,
            Shape::ToWord => Width::B32,
            _ => self.width,
        }
    }
}

/// `NAME.WIDTH`, then the source's width in a conversion, then each permission: `iadd.32.nsw`, `zext.64.32`.
impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", <&str>::from(self.name), self.width)?;
        if self.name.shape() == Shape::Convert {
            write!(f, ".{}", self.from)?;
        }
        if self.permissions == Permissions::FAST {
            return f.write_str(".fast");
        }
        self.permissions.iter_names().try_for_each(|(name, _)| write!(f, ".{}", name.to_lowercase()))
    }
}

/// The inverse of `Display`. An operation that has only one width may leave it out.
impl FromStr for Op {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split('.').peekable();
        let word = parts.next().unwrap_or_default();
        let Ok(name) = word.parse::<OpName>() else { refuse!("there is no operation `{word}`") };
        let mut widths = Vec::new();
        while let Some(part) = parts.next_if(|part| part.starts_with(|c: char| c.is_ascii_digit())) {
            let Some(width) = part.parse().ok().and_then(Width::from_bits) else {
                refuse!("`{part}` in `{text}` is no width: the widths are 1, 8, 16, 32 and 64")
            };
            widths.push(width);
        }
        let mut op = match (name.shape(), &widths[..], name.widths()) {
            (Shape::Convert, &[to, from], _) => Op::convert(name, to, from),
            (Shape::Convert, ..) => refuse!("`{word}` needs two widths: the result's, then the operand's"),
            (_, &[width], _) | (_, &[], &[width]) => Op::new(name, width),
            _ => refuse!("`{word}` needs one width, as in `{word}.32`"),
        };
        for part in parts {
            let named = Permissions::all().iter_names().find(|(name, _)| name.to_lowercase() == part);
            op.permissions |= match named {
                Some((_, permission)) => permission,
                None if part == "fast" => Permissions::FAST,
                None => refuse!("`{part}` in `{text}` is no permission"),
            };
        }
        if !op.is_valid() {
            refuse!("`{text}` does not exist at that width");
        }
        Ok(op)
    }
}

/// What a kernel does with denormals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Denormals {
    /// They are computed as IEEE 754 says.
    #[default]
    Keep,
    /// Any arithmetic operation may read or write a zero of the same sign in the place of one of 32 bits.
    Flush,
    /// The same for those of 16 and 64 bits too. Only a module can ask for this.
    FlushAll,
}

impl Denormals {
    /// Whether those of so many bits may be flushed.
    pub fn flushes(self, bits: u32) -> bool {
        self >= if bits == 32 { Self::Flush } else { Self::FlushAll }
    }
}
