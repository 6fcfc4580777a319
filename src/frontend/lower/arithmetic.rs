//! Arithmetic, comparisons, bit operations and conversions.

use spirv::FPRoundingMode;

use super::*;
use crate::frontend::math::{Function, Number, Rounding};
use crate::ir::OpName::*;

/// What the source asks of an operation, beyond float permissions.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    pub no_wrap: Permissions,
    pub rounding: Option<Rounding>,
    pub saturate: bool,
}

pub fn rounding(mode: u32) -> Result<Rounding> {
    Ok(match FPRoundingMode::from_u32(mode).ok_or_else(|| Error::new(format!("{mode} is no rounding mode")))? {
        FPRoundingMode::RTE => Rounding::NearestEven,
        FPRoundingMode::RTZ => Rounding::TowardZero,
        FPRoundingMode::RTP => Rounding::Up,
        FPRoundingMode::RTN => Rounding::Down,
    })
}

/// The instructions that are one IR operation.
fn direct(op: Op) -> Option<OpName> {
    Some(match op {
        Op::IAdd => Iadd,
        Op::ISub => Isub,
        Op::IMul => Imul,
        Op::UDiv => Udiv,
        Op::SDiv => Sdiv,
        Op::UMod => Urem,
        Op::SRem => Srem,
        Op::FAdd => Fadd,
        Op::FSub => Fsub,
        Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => Fmul,
        Op::FDiv => Fdiv,
        Op::FNegate => Fneg,
        Op::FmaKHR => Fma,
        Op::BitwiseAnd | Op::LogicalAnd => And,
        Op::BitwiseOr | Op::LogicalOr => Or,
        Op::BitwiseXor | Op::LogicalNotEqual => Xor,
        Op::Not | Op::LogicalNot => Not,
        Op::BitReverse => Brev,
        Op::Select => Select,
        _ => return None,
    })
}

/// A comparison as an IR operation, whether its operands change places, and whether its result is negated.
fn comparison(op: Op) -> Option<(OpName, bool, bool)> {
    Some(match op {
        Op::IEqual | Op::LogicalEqual => (Ieq, false, false),
        Op::INotEqual => (Ine, false, false),
        Op::ULessThan => (Ult, false, false),
        Op::ULessThanEqual => (Ule, false, false),
        Op::UGreaterThan => (Ult, true, false),
        Op::UGreaterThanEqual => (Ule, true, false),
        Op::SLessThan => (Slt, false, false),
        Op::SLessThanEqual => (Sle, false, false),
        Op::SGreaterThan => (Slt, true, false),
        Op::SGreaterThanEqual => (Sle, true, false),
        Op::FOrdEqual => (Feq, false, false),
        Op::FOrdNotEqual | Op::LessOrGreater => (Flg, false, false),
        Op::FOrdLessThan => (Flt, false, false),
        Op::FOrdLessThanEqual => (Fle, false, false),
        Op::FOrdGreaterThan => (Flt, true, false),
        Op::FOrdGreaterThanEqual => (Fle, true, false),
        Op::Ordered => (Ford, false, false),
        Op::FUnordEqual => (Flg, false, true),
        Op::FUnordNotEqual => (Feq, false, true),
        Op::FUnordLessThan => (Fle, true, true),
        Op::FUnordLessThanEqual => (Flt, true, true),
        Op::FUnordGreaterThan => (Fle, false, true),
        Op::FUnordGreaterThanEqual => (Flt, false, true),
        Op::Unordered => (Ford, false, true),
        _ => return None,
    })
}

fn conversion(op: Op) -> Option<(Number, Number)> {
    use Number::*;
    Some(match op {
        Op::ConvertFToU => (Float, Unsigned),
        Op::ConvertFToS => (Float, Signed),
        Op::ConvertSToF => (Signed, Float),
        Op::ConvertUToF => (Unsigned, Float),
        Op::UConvert => (Unsigned, Unsigned),
        Op::SConvert => (Signed, Signed),
        Op::FConvert => (Float, Float),
        Op::SatConvertSToU => (Signed, Unsigned),
        Op::SatConvertUToS => (Unsigned, Signed),
        _ => return None,
    })
}

fn library(op: Op) -> Option<Function> {
    Some(match op {
        Op::FRem => Function::Fmod,
        Op::FMod => Function::FloorMod,
        Op::IsNan => Function::Isnan,
        Op::IsInf => Function::Isinf,
        Op::IsFinite => Function::Isfinite,
        Op::IsNormal => Function::Isnormal,
        Op::SignBitSet => Function::Signbit,
        _ => return None,
    })
}

impl<'a> Lowering<'_, 'a> {
    pub fn arithmetic(&mut self, op: Op, ty: &Type, operands: &[Object], marks: Marks) -> Result<Option<Parts>> {
        let no_wrap = marks.no_wrap;
        if let Some(name) = direct(op) {
            return match name {
                Iadd | Isub | Imul => self.map::<2>(operands, |t, pair| t.op_permitting(name, no_wrap, &pair)),
                // Where LLVM 22's back end masks a component to narrow and widen it, it leaves out the change of width.
                And if operands.len() == 2 => {
                    let width = ty.width()?;
                    self.map(operands, |t, [x, mask]| {
                        let is_masked = t.known[mask].is_some() && t.b.width(mask) == width && width != Width::B1;
                        let x = if is_masked { t.resize(x, width, false) } else { x };
                        t.op(And, &[x, mask])
                    })
                }
                _ => self.map_op(name, operands),
            }
            .map(Some);
        }
        if let Some((name, swap, negate)) = comparison(op) {
            let compared = self.map(operands, |t, [x, y]| {
                let result = t.op(name, &if swap { [y, x] } else { [x, y] });
                if negate { t.op(Not, &[result]) } else { result }
            });
            return compared.map(Some);
        }
        if let Some((from, to)) = conversion(op) {
            let saturate = marks.saturate || matches!(op, Op::SatConvertSToU | Op::SatConvertUToS);
            if marks.rounding.is_some() || self.kernel.modes.nearest_halves {
                self.b.permissions -= Permissions::APPROX;
            }
            let conversion = Conversion { from, to, width: ty.width()?, rounding: marks.rounding, saturate };
            return self.map(operands, |t, [x]| t.convert(x, conversion)).map(Some);
        }
        if let Some(function) = library(op) {
            return self.map_math(function, operands).map(Some);
        }
        Ok(Some(match op {
            Op::SNegate => self.map(operands, |t, [x]| {
                let zero = t.like(x, 0);
                t.op_permitting(Isub, no_wrap, &[zero, x])
            })?,
            Op::SMod => self.map(operands, |t, [x, y]| t.floor_remainder(x, y))?,
            Op::ShiftLeftLogical => self.map(operands, |t, [x, count]| t.shift(Shl, no_wrap, x, count))?,
            Op::ShiftRightLogical | Op::ShiftRightArithmetic => {
                let name = if op == Op::ShiftRightLogical { Lshr } else { Ashr };
                self.map(operands, |t, [x, count]| t.shift(name, Permissions::empty(), x, count))?
            }
            Op::BitCount => {
                let width = ty.width()?;
                self.map(operands, |t, [x]| {
                    let count = t.op(Popcount, &[x]);
                    t.resize(count, width, false)
                })?
            }
            Op::BitFieldInsert => self.map(operands, |t, [base, field, at, count]| t.insert(base, field, at, count))?,
            Op::BitFieldUExtract | Op::BitFieldSExtract => {
                self.map(operands, |t, [base, at, count]| t.extract(base, at, count, op == Op::BitFieldSExtract))?
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => self.with_overflow(op, operands)?,
            Op::QuantizeToF16 => self.map(operands, |t, [x]| t.quantize(x))?,
            Op::Any | Op::All => {
                // Of integers, OpenCL C tests the signs, and LLVM's back end passes them on as they are.
                let truths =
                    self.map(operands, |t, [x]| if t.b.width(x) == Width::B1 { x } else { t.op_with(Slt, x, 0) })?;
                smallvec::smallvec![self.fold(if op == Op::Any { Or } else { And }, &truths)?]
            }
            _ => return Ok(None),
        }))
    }

    fn shift(&mut self, name: OpName, no_wrap: Permissions, value: Value, count: Value) -> Value {
        let count = self.resize(count, self.b.width(value), false);
        self.op_permitting(name, no_wrap, &[value, count])
    }

    /// The remainder with the sign of the divisor.
    fn floor_remainder(&mut self, x: Value, y: Value) -> Value {
        let remainder = self.op(Srem, &[x, y]);
        let signs = self.op(Xor, &[remainder, y]);
        let tests = [self.op_with(Slt, signs, 0), self.op_with(Ine, remainder, 0)];
        let wrong_side = self.op(And, &tests);
        let moved = self.op(Iadd, &[remainder, y]);
        self.select(wrong_side, moved, remainder)
    }

    /// A value as wide as `model` with its low `count` bits set, where `count` may be the whole width.
    fn low_bits(&mut self, model: Value, count: Value) -> Value {
        let width = self.b.width(model);
        if let Some(count) = self.known[count] {
            return self.constant(width, if count >= 64 { u64::MAX } else { (1 << count) - 1 });
        }
        let ones = self.constant(width, u64::MAX);
        let whole = self.op_with(Ieq, count, width.bits().into());
        let high = self.shift(Shl, Permissions::empty(), ones, count);
        let low = self.op(Not, &[high]);
        self.select(whole, ones, low)
    }

    fn insert(&mut self, base: Value, field: Value, at: Value, count: Value) -> Value {
        let low = self.low_bits(base, count);
        let [mask, field] = [low, field].map(|value| self.shift(Shl, Permissions::empty(), value, at));
        self.blend(mask, field, base)
    }

    /// The bits of `ones` where the mask is set, and elsewhere those of `zeros`.
    pub fn blend(&mut self, mask: Value, ones: Value, zeros: Value) -> Value {
        let inverse = self.op(Not, &[mask]);
        let halves = [self.op(And, &[mask, ones]), self.op(And, &[inverse, zeros])];
        self.op(Or, &halves)
    }

    pub fn extract(&mut self, base: Value, at: Value, count: Value, signed: bool) -> Value {
        let width = self.b.width(base);
        let [at, count] = [at, count].map(|value| self.resize(value, width, false));
        if !signed {
            let moved = self.op(Lshr, &[base, at]);
            let mask = self.low_bits(base, count);
            return self.op(And, &[moved, mask]);
        }
        let bits = self.constant(width, width.bits().into());
        let zero = self.constant(width, 0);
        let spare = self.op(Isub, &[bits, count]);
        let above = self.op(Isub, &[spare, at]);
        let top = self.op(Shl, &[base, above]);
        let field = self.op(Ashr, &[top, spare]);
        let empty = self.op(Ieq, &[count, zero]);
        self.select(empty, zero, field)
    }

    /// The low parts of all components, then the high parts.
    fn with_overflow(&mut self, op: Op, operands: &[Object]) -> Result<Parts> {
        let name = match op {
            Op::IAddCarry => Iadd,
            Op::ISubBorrow => Isub,
            _ => Imul,
        };
        let mut highs = Parts::new();
        let mut parts = self.map(operands, |t, [x, y]| {
            let low = t.op(name, &[x, y]);
            let high = match op {
                Op::UMulExtended => t.op(Umulhi, &[x, y]),
                Op::SMulExtended => t.op(Smulhi, &[x, y]),
                Op::ISubBorrow => t.op(Ult, &[x, y]),
                _ if t.b.width(x) == Width::B32 => t.op(Carry, &[x, y]),
                _ => t.op(Ult, &[low, x]),
            };
            highs.push(t.resize(high, t.b.width(x), false));
            low
        })?;
        parts.append(&mut highs);
        Ok(parts)
    }

    /// What would be a denormal of 16 bits becomes zero.
    fn quantize(&mut self, x: Value) -> Value {
        let half = self.float_to(x, Width::B16);
        let rounded = self.float_to(half, self.b.width(x));
        let size = self.op(Fabs, &[x]);
        let tiny = self.op_with_float(Flt, size, half::f16::MIN_POSITIVE.into());
        let zero = self.op_with(And, x, self.b.width(x).sign_bit());
        self.select(tiny, zero, rounded)
    }
}
