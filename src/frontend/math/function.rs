//! The names and types of the math functions.

use smallvec::{SmallVec, smallvec};
use strum::{EnumIter, EnumString, IntoStaticStr};

use crate::ir::Width;

/// A scalar function of floats, spelled and defined as in OpenCL C. What OpenCL writes through a pointer is a second
/// result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Function {
    Acos,
    Acosh,
    Acospi,
    Asin,
    Asinh,
    Asinpi,
    Atan,
    Atan2,
    Atan2pi,
    Atanh,
    Atanpi,
    Cbrt,
    Copysign,
    Cos,
    Cosh,
    Cospi,
    Erf,
    Erfc,
    Exp,
    Exp10,
    Exp2,
    Expm1,
    Fdim,
    /// The remainder with the sign of the dividend: SPIR-V's `OpFRem` too.
    Fmod,
    /// The remainder with the sign of the divisor: SPIR-V's `OpFMod`.
    FloorMod,
    /// Also gives the floor. GLSL's `fract` is the operation `ffract`.
    Fract,
    Frexp,
    Hypot,
    Ilogb,
    Lgamma,
    LgammaR,
    Log,
    Log10,
    Log1p,
    Log2,
    Logb,
    Mad,
    Maxmag,
    Minmag,
    Modf,
    /// Its argument is an integer as wide as its result.
    Nan,
    Nextafter,
    Pow,
    Pown,
    /// GLSL's `pow` too.
    Powr,
    Remainder,
    Remquo,
    Rootn,
    /// Halves go away from zero. GLSL's `round` may be the operation `frint`.
    Round,
    Rsqrt,
    Sin,
    /// Gives the sine, then the cosine.
    Sincos,
    Sinh,
    Sinpi,
    Tan,
    Tanh,
    Tanpi,
    Tgamma,

    Clamp,
    Degrees,
    Mix,
    Radians,
    Sign,
    Smoothstep,
    Step,

    Isfinite,
    Isinf,
    Isnan,
    Isnormal,
    Signbit,

    HalfCos,
    HalfDivide,
    HalfExp,
    HalfExp10,
    HalfExp2,
    HalfLog,
    HalfLog10,
    HalfLog2,
    HalfPowr,
    HalfRecip,
    HalfRsqrt,
    HalfSin,
    HalfSqrt,
    HalfTan,

    NativeCos,
    NativeDivide,
    NativeExp,
    NativeExp10,
    NativeExp2,
    NativeLog,
    NativeLog10,
    NativeLog2,
    NativePowr,
    NativeRecip,
    NativeRsqrt,
    NativeSin,
    NativeSqrt,
    NativeTan,
}

impl Function {
    /// The function that a `half_` or `native_` one stands for, and whether its relaxed formula will do.
    pub(super) fn plain(self) -> Option<(Self, bool)> {
        use Function::*;
        Some(match self {
            // The hardware's sine has an absolute error, and these have a relative bound.
            HalfCos => (Cos, false),
            HalfSin => (Sin, false),
            HalfTan => (Tan, false),
            NativeCos => (Cos, true),
            NativeSin => (Sin, true),
            NativeTan => (Tan, true),
            HalfExp | NativeExp => (Exp, true),
            HalfExp2 | NativeExp2 => (Exp2, true),
            HalfExp10 | NativeExp10 => (Exp10, true),
            HalfLog | NativeLog => (Log, true),
            HalfLog2 | NativeLog2 => (Log2, true),
            HalfLog10 | NativeLog10 => (Log10, true),
            HalfPowr | NativePowr => (Powr, true),
            HalfRsqrt | NativeRsqrt => (Rsqrt, true),
            _ => return None,
        })
    }

    /// The widths of the arguments, when the first is a float of `width`.
    pub fn parameters(self, width: Width) -> SmallVec<[Width; 3]> {
        use Function::*;
        match self {
            Pown | Rootn => smallvec![width, Width::B32],
            Atan2 | Atan2pi | Copysign | Fdim | Fmod | FloorMod | Hypot | Maxmag | Minmag | Nextafter | Pow | Powr
            | Remainder | Remquo | Step | HalfDivide | HalfPowr | NativeDivide | NativePowr => smallvec![width; 2],
            Mad | Clamp | Mix | Smoothstep => smallvec![width; 3],
            _ => smallvec![width],
        }
    }

    /// The widths of the results, when the first argument is a float of `width`.
    pub fn results(self, width: Width) -> SmallVec<[Width; 2]> {
        use Function::*;
        match self {
            Fract | Modf | Sincos => smallvec![width; 2],
            Frexp | LgammaR | Remquo => smallvec![width, Width::B32],
            Ilogb => smallvec![Width::B32],
            Isfinite | Isinf | Isnan | Isnormal | Signbit => smallvec![Width::B1],
            _ => smallvec![width],
        }
    }
}
