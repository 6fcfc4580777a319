//! The names and types of the math functions.

use smallvec::SmallVec;
use strum::{EnumIter, EnumString, IntoStaticStr};

use crate::ir::Width;

/// A width in a signature. `FLOAT` stands for that of the first argument.
const FLOAT: Option<Width> = None;
const INT: Option<Width> = Some(Width::B32);
const BOOL: Option<Width> = Some(Width::B1);

macro_rules! functions {
    ($($parameters:tt -> $results:tt: $($(#[$doc:meta])* $name:ident),*;)*) => {
        /// A scalar function of floats, spelled and defined as in OpenCL C. What OpenCL writes through a pointer is a
        /// second result.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumIter, EnumString, IntoStaticStr)]
        #[strum(serialize_all = "snake_case")]
        pub enum Function { $($($(#[$doc])* $name,)*)* }

        impl Function {
            /// The widths of its parameters and of its results.
            fn signature(self) -> [&'static [Option<Width>]; 2] {
                match self { $($(Self::$name)|* => [&$parameters, &$results],)* }
            }
        }
    };
}

functions! {
    [FLOAT] -> [FLOAT]:
        Sin, Cos, Tan, Sinpi, Cospi, Tanpi, Asin, Acos, Atan, Asinpi, Acospi, Atanpi,
        Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
        Exp, Exp2, Exp10, Expm1, Log, Log2, Log10, Log1p, Logb, Cbrt, Rsqrt,
        Erf, Erfc, Lgamma, Tgamma, Degrees, Radians, Sign,
        HalfSin, HalfCos, HalfTan, HalfExp, HalfExp2, HalfExp10, HalfLog, HalfLog2, HalfLog10,
        NativeSin, NativeCos, NativeTan, NativeExp, NativeExp2, NativeExp10, NativeLog, NativeLog2, NativeLog10,
        HalfRecip, HalfRsqrt, HalfSqrt, NativeRecip, NativeRsqrt, NativeSqrt,
        /// Its argument is an integer as wide as its result.
        Nan,
        /// Halves go away from zero. GLSL's `round` may be the operation `frint`.
        Round;
    [FLOAT, FLOAT] -> [FLOAT]:
        Atan2, Atan2pi, Copysign, Fdim, Hypot, Maxmag, Minmag, Nextafter, Pow, Remainder, Step,
        HalfDivide, HalfPowr, NativeDivide, NativePowr,
        /// The remainder with the sign of the dividend: SPIR-V's `OpFRem` too.
        Fmod,
        /// The remainder with the sign of the divisor: SPIR-V's `OpFMod`.
        FloorMod,
        /// GLSL's `pow` too.
        Powr;
    [FLOAT, FLOAT, FLOAT] -> [FLOAT]: Mad, Clamp, Mix, Smoothstep;
    [FLOAT, INT] -> [FLOAT]: Pown, Rootn;
    [FLOAT] -> [FLOAT, FLOAT]:
        Modf,
        /// Also gives the floor. GLSL's `fract` is the operation `ffract`.
        Fract,
        /// Gives the sine, then the cosine.
        Sincos;
    [FLOAT] -> [FLOAT, INT]: Frexp, LgammaR;
    [FLOAT, FLOAT] -> [FLOAT, INT]: Remquo;
    [FLOAT] -> [INT]: Ilogb;
    [FLOAT] -> [BOOL]: Isfinite, Isinf, Isnan, Isnormal, Signbit;
}

impl Function {
    /// The function that a `half_` or `native_` one stands for, and whether its relaxed formula will do.
    pub(super) fn plain(self) -> Option<(Self, bool)> {
        let name: &str = self.into();
        let plain = name.strip_prefix("half_").or(name.strip_prefix("native_"))?.parse().ok()?;
        // The hardware's sine has an absolute error, and these have a relative bound.
        Some((plain, !matches!(self, Self::HalfSin | Self::HalfCos | Self::HalfTan)))
    }

    /// The widths of the arguments, when the first is a float of `width`.
    pub fn parameters(self, width: Width) -> SmallVec<[Width; 3]> {
        self.signature()[0].iter().map(|it| it.unwrap_or(width)).collect()
    }

    /// The widths of the results, when the first argument is a float of `width`.
    pub fn results(self, width: Width) -> SmallVec<[Width; 2]> {
        self.signature()[1].iter().map(|it| it.unwrap_or(width)).collect()
    }
}
