//! The vector unit's arithmetic on floats, with its modes and output modifiers.

use super::{Bits, Domain, Float, Lane, Opaque, Opcode as O, Primitive, Results, Rounding, Unit, compare, narrow};

impl<D: Domain> Bits<'_, D> {
    /// A float constant of the same width.
    pub fn float(self, value: f64) -> Self {
        self.constant(self.width, Float(self.width).nearest(value))
    }

    pub fn fneg(self) -> Self {
        self ^ self.sign_bit()
    }

    pub fn fabs(self) -> Self {
        self & !self.sign_bit()
    }

    pub fn is_nan(self) -> Self {
        !self.test(Primitive::Feq, self)
    }

    pub fn is_zero(self) -> Self {
        self.test(Primitive::Feq, 0)
    }

    pub fn flushed_if(self, flushing: bool) -> Self {
        if flushing { self.unary(Primitive::Flush) } else { self }
    }

    fn truncated(self, width: u8, signed: bool) -> Self {
        self.to(Primitive::ToInteger { signed }, width)
    }

    pub fn widened(self, width: u8) -> Self {
        self.to(Primitive::Convert(Rounding::Nearest), width)
    }
}

impl Lane<'_> {
    pub(super) fn flush_source<'d, D: Domain>(&self, x: Bits<'d, D>) -> Bits<'d, D> {
        let keeps = || {
            compare::is_class_test(self.opcode)
                || matches!(self.opcode, O::V_DIV_FMAS_F32 | O::V_DIV_FMAS_F64)
                || narrow::ignores_mode(self.opcode)
        };
        x.flushed_if(self.mode.flushes_sources(x.width) && !keeps())
    }

    /// Applies the denormal mode, then `omod`, then `clamp`.
    pub(super) fn finish<'d, D: Domain>(&self, x: Bits<'d, D>) -> Bits<'d, D> {
        let mut x = x.flushed_if(self.mode.flushes_results(x.width));
        if self.modifiers.omod != 0 && self.mode.scales_results(x.width) {
            let factor = x.float([1.0, 2.0, 4.0, 0.5][usize::from(self.modifiers.omod & 3)]);
            let scaled = x.binary(Primitive::Fmul(self.mode.rounding(x.width)), factor).unary(Primitive::Flush);
            x = scaled.is_zero().select(x.float(0.0), scaled);
        }
        if !self.modifiers.clamp || !self.mode.clamps_dots() && self.opcode.is_float_dot() {
            return x;
        }
        let capped = x.binary(Primitive::Fmin { signalling: false }, x.float(1.0));
        let clamped = x.float(0.0).test(Primitive::Flt, x).select(capped, 0);
        if self.mode.clamps_nans() { clamped } else { x.is_nan().select(x, clamped) }
    }

    /// Applies `FP16_OVFL`, which leaves an infinity alone if it comes from one, or from a pole.
    fn saturated<'d, D: Domain>(&self, x: Bits<'d, D>, operands: &[Bits<'d, D>]) -> Bits<'d, D> {
        if x.width != 16 || !self.mode.saturates_overflow() {
            return x;
        }
        let is_infinite = |x: Bits<'d, D>| x.fabs().eq(Float(x.width).infinity());
        let has_pole = self.info.unit == Unit::Transcendental || self.opcode == O::V_DIV_FIXUP_F16;
        let floats = operands.iter().zip(&self.info.sources).filter(|(_, kind)| kind.data.is_float());
        let causes = floats.map(|(&it, _)| if has_pole { is_infinite(it) | it.is_zero() } else { is_infinite(it) });
        causes.fold(is_infinite(x), |overflows, cause| overflows & !cause).select(x - 1, x)
    }

    pub(super) fn floats<'d, D: Domain>(&self, operands: [Bits<'d, D>; 4]) -> Option<Results<Bits<'d, D>>> {
        let [a, b, c, _] = operands;
        let result = self.info.results.first()?;
        if !result.data.is_float() {
            return Some((self.integer_of_floats(result.bits() as u8, operands)?, None));
        }
        let value = match self.opcode {
            O::V_PACK_B32_F16 => {
                let quieted = |x: Bits<'d, D>| x.is_nan().select(x | Float(16).quiet_bit(), x);
                let [low, high] = [a, b].map(|x| self.finish(if self.mode.quiets_nans() { quieted(x) } else { x }));
                low.join(high)
            }
            O::V_CVT_PK_RTZ_F16_F32 => {
                let [low, high] = [a, b].map(|x| self.finish(x.to(Primitive::Convert(Rounding::Zero), 16)));
                low.join(high)
            }
            O::V_CVT_PK_F16_F32 => {
                let convert = |x: Bits<'d, D>| x.to(Primitive::Convert(Rounding::Nearest), 16);
                let [low, high] = [a, b].map(|x| self.finish(self.saturated(convert(x), &[x])));
                low.join(high)
            }
            O::V_DIV_SCALE_F32 | O::V_DIV_SCALE_F64 => {
                let step = |function, width| a.ternary(Primitive::Opaque(function), width, b, c);
                return Some((self.finish(step(Opaque::DivScale, a.width)), Some(step(Opaque::DivScaleFlag, 1))));
            }
            _ => {
                let width = result.bits() as u8 / if result.data.is_packed() { 2 } else { 1 };
                self.finish(self.saturated(self.float_result(width, operands)?, &operands))
            }
        };
        Some((value, None))
    }

    fn float_result<'d, D: Domain>(&self, width: u8, [a, b, c, d]: [Bits<'d, D>; 4]) -> Option<Bits<'d, D>> {
        let rounding = self.mode.rounding(width);
        let signalling = self.mode.heeds_signalling_nans();
        let add = |x: Bits<'d, D>, y: Bits<'d, D>| x.binary(Primitive::Fadd(rounding), y);
        let mul = |x: Bits<'d, D>, y: Bits<'d, D>| x.binary(Primitive::Fmul(rounding), y);
        let fma = |x: Bits<'d, D>, y, z| x.ternary(Primitive::Fma(rounding), x.width, y, z);
        let min = |x: Bits<'d, D>, y: Bits<'d, D>| x.binary(Primitive::Fmin { signalling }, y);
        let max = |x: Bits<'d, D>, y: Bits<'d, D>| x.binary(Primitive::Fmax { signalling }, y);
        // It rounds twice, and has no denormals in any mode.
        let mad = |[x, y, z]: [Bits<'d, D>; 3]| add(mul(x, y).flushed_if(true), z).flushed_if(true);
        let unfused = || mad([a, b, c].map(|x| x.flushed_if(true)));
        // A NaN wins, and a sum passes it on.
        let propagating = |x: Bits<'d, D>, y: Bits<'d, D>, number| (x.is_nan() | y.is_nan()).select(add(x, y), number);
        let minimum = |x, y| propagating(x, y, min(x, y));
        let maximum = |x, y| propagating(x, y, max(x, y));
        let convert = |x: Bits<'d, D>| x.to(Primitive::Convert(rounding), width);
        let of_integer = |x: Bits<'d, D>| x.to(Primitive::FromInteger(rounding), width);
        let opaque = |function| a.ternary(Primitive::Opaque(function), width, b, c);
        // These have no f32 denormals in any mode.
        let approximate =
            |function| a.flushed_if(width == 32).unary(Primitive::Opaque(function)).flushed_if(width == 32);
        let dot = |addend| {
            let factor = |pair: Bits<'d, D>, high| pair.half(high).flushed_if(self.mode.flushes_dots()).widened(32);
            let term = |high, sum| fma(factor(a, high), factor(b, high), sum);
            term(true, term(false, addend))
        };
        Some(match self.opcode {
            O::V_ADD_F32 | O::V_ADD_F16 | O::V_ADD_F64 | O::V_PK_ADD_F16 | O::V_PK_ADD_F32 => add(a, b),
            O::V_SUB_F32 | O::V_SUB_F16 => add(a, b.fneg()),
            O::V_SUBREV_F32 | O::V_SUBREV_F16 => add(b, a.fneg()),
            O::V_MUL_F32 | O::V_MUL_F16 | O::V_MUL_F64 | O::V_PK_MUL_F16 | O::V_PK_MUL_F32 => mul(a, b),
            O::V_INTERP_P1_F32 | O::V_INTERP_P2_LDS_F32 | O::V_INTERP_P10_F32 | O::V_INTERP_P2_F32 => fma(a, b, c),
            O::V_FMA_F32 | O::V_FMAC_F32 | O::V_FMAMK_F32 | O::V_FMAAK_F32 | O::V_FMA_MIX_F32 => fma(a, b, c),
            O::V_FMA_F16 | O::V_FMAC_F16 | O::V_FMAMK_F16 | O::V_FMAAK_F16 | O::V_FMA_LEGACY_F16 => fma(a, b, c),
            O::V_FMA_F64 | O::V_FMAC_F64 | O::V_PK_FMA_F16 | O::V_PK_FMAC_F16 | O::V_PK_FMA_F32 => fma(a, b, c),
            O::V_MAD_F32 | O::V_MAC_F32 | O::V_MADMK_F32 | O::V_MADAK_F32 | O::V_MAD_MIX_F32 => unfused(),
            O::V_MAD_F16 | O::V_MAC_F16 | O::V_MADMK_F16 | O::V_MADAK_F16 | O::V_MAD_LEGACY_F16 => unfused(),
            O::V_MAD_MIXLO_F16 | O::V_MAD_MIXHI_F16 => convert(unfused()),
            O::V_FMA_MIXLO_F16 | O::V_FMA_MIXHI_F16 => convert(fma(a, b, c)),
            O::V_MUL_DX9_ZERO_F32 => (a.is_zero() | b.is_zero()).select(a.float(0.0), mul(a, b)),
            O::V_FMA_DX9_ZERO_F32 | O::V_FMAC_DX9_ZERO_F32 => (a.is_zero() | b.is_zero()).select(c, fma(a, b, c)),
            O::V_DOT2_F32_F16 | O::V_DOT2ACC_F32_F16 => dot(c.flushed_if(true)).flushed_if(true),
            O::V_DOT2_F16_F16 => convert(dot(c.widened(32))),

            O::V_MIN_F32 | O::V_MIN_F16 | O::V_MIN_F64 | O::V_PK_MIN_F16 => min(a, b),
            O::V_MAX_F32 | O::V_MAX_F16 | O::V_MAX_F64 | O::V_PK_MAX_F16 => max(a, b),
            O::V_MIN3_F32 | O::V_MIN3_F16 => min(min(a, b), c),
            O::V_MAX3_F32 | O::V_MAX3_F16 => max(max(a, b), c),
            O::V_MINIMUM_F32 | O::V_MINIMUM_F16 | O::V_MINIMUM_F64 | O::V_PK_MINIMUM_F16 => minimum(a, b),
            O::V_MAXIMUM_F32 | O::V_MAXIMUM_F16 | O::V_MAXIMUM_F64 | O::V_PK_MAXIMUM_F16 => maximum(a, b),
            O::V_MINIMUM3_F32 | O::V_MINIMUM3_F16 | O::V_PK_MINIMUM3_F16 => minimum(minimum(a, b), c),
            O::V_MAXIMUM3_F32 | O::V_MAXIMUM3_F16 | O::V_PK_MAXIMUM3_F16 => maximum(maximum(a, b), c),
            O::V_MAXMIN_F32 | O::V_MAXMIN_F16 => min(max(a, b), c),
            O::V_MINMAX_F32 | O::V_MINMAX_F16 => max(min(a, b), c),
            O::V_MED3_F32 | O::V_MED3_F16 => {
                let least = min(a, b);
                (a.is_nan() | b.is_nan() | c.is_nan()).select(min(least, c), max(least, min(max(a, b), c)))
            }

            O::V_TRUNC_F32 | O::V_TRUNC_F16 | O::V_TRUNC_F64 => a.unary(Primitive::Integral(Rounding::Zero)),
            O::V_CEIL_F32 | O::V_CEIL_F16 | O::V_CEIL_F64 => a.unary(Primitive::Integral(Rounding::Up)),
            O::V_FLOOR_F32 | O::V_FLOOR_F16 | O::V_FLOOR_F64 => a.unary(Primitive::Integral(Rounding::Down)),
            O::V_RNDNE_F32 | O::V_RNDNE_F16 | O::V_RNDNE_F64 => a.unary(Primitive::Integral(Rounding::Nearest)),
            O::V_FRACT_F32 | O::V_FRACT_F16 | O::V_FRACT_F64 => {
                let fraction = add(a, a.unary(Primitive::Integral(Rounding::Down)).fneg());
                fraction.eq(a.float(1.0)).select(a.float(1.0) - 1, fraction)
            }
            O::V_FREXP_MANT_F32 | O::V_FREXP_MANT_F16 | O::V_FREXP_MANT_F64 => a.unary(Primitive::Mantissa),
            O::V_LDEXP_F32 | O::V_LDEXP_F16 | O::V_LDEXP_F64 => {
                a.binary(Primitive::Ldexp(rounding), b.extend(32, true))
            }

            O::V_RCP_F32 | O::V_RCP_IFLAG_F32 | O::V_RCP_F16 | O::V_RCP_F64 => approximate(Opaque::Rcp),
            O::V_RSQ_F32 | O::V_RSQ_F16 | O::V_RSQ_F64 => approximate(Opaque::Rsq),
            O::V_SQRT_F32 | O::V_SQRT_F16 | O::V_SQRT_F64 => approximate(Opaque::Sqrt),
            O::V_EXP_F32 | O::V_EXP_F16 => approximate(Opaque::Exp2),
            O::V_LOG_F32 | O::V_LOG_F16 => approximate(Opaque::Log2),
            O::V_SIN_F32 | O::V_SIN_F16 => a.unary(Primitive::Opaque(Opaque::Sin)),
            O::V_COS_F32 | O::V_COS_F16 => a.unary(Primitive::Opaque(Opaque::Cos)),
            O::V_DIV_FMAS_F32 | O::V_DIV_FMAS_F64 => d.select(opaque(Opaque::DivFmas), fma(a, b, c)),
            O::V_DIV_FIXUP_F32 | O::V_DIV_FIXUP_F16 | O::V_DIV_FIXUP_F64 => opaque(Opaque::DivFixup),
            O::V_TRIG_PREOP_F64 => a.binary(Primitive::Opaque(Opaque::TrigPreop), b),

            O::V_CVT_F16_F32 | O::V_CVT_F32_F16 | O::V_CVT_F32_F64 | O::V_CVT_F64_F32 => convert(a),
            O::V_CVT_F32_I32 | O::V_CVT_F64_I32 | O::V_CVT_F16_I16 => of_integer(a),
            O::V_CVT_F32_U32 | O::V_CVT_F64_U32 | O::V_CVT_F16_U16 => of_integer(a.resize(64)),
            O::V_CVT_F32_UBYTE0 => of_integer(a & 0xff),
            O::V_CVT_F32_UBYTE1 => of_integer(a >> 8 & 0xff),
            O::V_CVT_F32_UBYTE2 => of_integer(a >> 16 & 0xff),
            O::V_CVT_F32_UBYTE3 => of_integer(a >> 24),
            O::V_CVT_OFF_F32_I4 => mul(of_integer(a.resize(4)), a.float(1.0 / 16.0)),

            O::V_CUBEID_F32 => on_cube_face([a, b, c], |axis, major| {
                below_zero(major).select(a.float(2.0 * axis as f64 + 1.0), a.float(2.0 * axis as f64))
            }),
            O::V_CUBEMA_F32 => on_cube_face([a, b, c], |_, major| add(major, major)),
            O::V_CUBESC_F32 => on_cube_face([a, b, c], |axis, major| match axis {
                0 => below_zero(major).select(c, c.fneg()),
                1 => a,
                _ => below_zero(major).select(a.fneg(), a),
            }),
            O::V_CUBETC_F32 => on_cube_face([a, b, c], |axis, major| match axis {
                1 => below_zero(major).select(c.fneg(), c),
                _ => b.fneg(),
            }),
            _ => return None,
        })
    }

    fn integer_of_floats<'d, D: Domain>(&self, width: u8, [a, b, c, _]: [Bits<'d, D>; 4]) -> Option<Bits<'d, D>> {
        let whole = |x: Bits<'d, D>, rounding| x.unary(Primitive::Integral(rounding));
        // The product is exact in f64.
        let normalised = |x: Bits<'d, D>, signed: bool| {
            let wide = x.widened(64);
            let most = if signed { 32767.0 } else { 65535.0 };
            let scaled = whole(wide.binary(Primitive::Fmul(Rounding::Nearest), wide.float(most)), Rounding::Nearest);
            let integer = scaled.truncated(16, signed);
            if signed { integer.max(0x8001, true) } else { integer }
        };
        Some(match self.opcode {
            O::V_CVT_I32_F32 | O::V_CVT_I32_F64 | O::V_CVT_I16_F16 => a.truncated(width, true),
            O::V_CVT_U32_F32 | O::V_CVT_U32_F64 | O::V_CVT_U16_F16 => a.truncated(width, false),
            O::V_CVT_FLOOR_I32_F32 => whole(a, Rounding::Down).truncated(32, true),
            O::V_CVT_NEAREST_I32_F32 => {
                let wide = a.widened(64);
                whole(wide.binary(Primitive::Fadd(Rounding::Nearest), wide.float(0.5)), Rounding::Down)
                    .truncated(32, true)
            }
            O::V_FREXP_EXP_I32_F32 | O::V_FREXP_EXP_I32_F64 | O::V_FREXP_EXP_I16_F16 => {
                a.to(Primitive::Exponent, width)
            }
            O::V_CVT_PK_I16_F32 => a.truncated(16, true).join(b.truncated(16, true)),
            O::V_CVT_PK_U16_F32 => a.truncated(16, false).join(b.truncated(16, false)),
            O::V_CVT_NORM_I16_F16 => normalised(a, true),
            O::V_CVT_NORM_U16_F16 => normalised(a, false),
            O::V_CVT_PK_NORM_I16_F32 | O::V_CVT_PK_NORM_I16_F16 => normalised(a, true).join(normalised(b, true)),
            O::V_CVT_PK_NORM_U16_F32 | O::V_CVT_PK_NORM_U16_F16 => normalised(a, false).join(normalised(b, false)),
            O::V_CVT_PK_U8_F32 => {
                let byte = whole(a, Rounding::Nearest).truncated(8, false).resize(32);
                let place = b << 3;
                c & !(c.constant(32, 0xff) << place) | byte << place
            }
            _ => return None,
        })
    }
}

fn below_zero<D: Domain>(x: Bits<D>) -> Bits<D> {
    x.test(Primitive::Flt, 0)
}

/// A function of the axis along which a direction is longest, and of its coordinate there. Ties go to the later axis.
fn on_cube_face<'d, D: Domain>(
    [x, y, z]: [Bits<'d, D>; 3],
    face: impl Fn(usize, Bits<'d, D>) -> Bits<'d, D>,
) -> Bits<'d, D> {
    let reaches = |p: Bits<'d, D>, q: Bits<'d, D>| {
        q.fabs().test(Primitive::Flt, p.fabs()) | q.fabs().test(Primitive::Feq, p.fabs())
    };
    (reaches(z, x) & reaches(z, y)).select(face(2, z), reaches(y, x).select(face(1, y), face(0, x)))
}
