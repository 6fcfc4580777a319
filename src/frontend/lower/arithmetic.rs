//! Arithmetic, comparisons, bit operations and conversions.

use super::expression::Expression;
use super::*;
use crate::frontend::math::Rounding;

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

/// A comparison of integers as an IR operation, and whether its operands change places.
fn integer_comparison(op: Op) -> Option<(OpName, bool)> {
    let name = match op {
        Op::IEqual | Op::LogicalEqual => Ieq,
        Op::INotEqual => Ine,
        Op::ULessThan | Op::UGreaterThan => Ult,
        Op::ULessThanEqual | Op::UGreaterThanEqual => Ule,
        Op::SLessThan | Op::SGreaterThan => Slt,
        Op::SLessThanEqual | Op::SGreaterThanEqual => Sle,
        _ => return None,
    };
    Some((name, (Op::UGreaterThan..=Op::SGreaterThanEqual).contains(&op)))
}

/// A comparison of floats is the set of relations for which it holds, in the bits that LLVM's `fcmp` has for them.
const EQUAL: u64 = 1;
const GREATER: u64 = 2;
const LESS: u64 = 4;
const UNORDERED: u64 = 8;

fn float_comparison(op: Op) -> Option<u64> {
    const RELATIONS: [u64; 6] = [EQUAL, LESS | GREATER, LESS, GREATER, LESS | EQUAL, GREATER | EQUAL];
    Some(match (op, (op as usize).wrapping_sub(Op::FOrdEqual as usize)) {
        (Op::LessOrGreater, _) => LESS | GREATER,
        (Op::Ordered, _) => LESS | EQUAL | GREATER,
        (Op::Unordered, _) => UNORDERED,
        // SPIR-V numbers each ordered comparison just before its unordered one.
        (_, index) => RELATIONS.get(index / 2)? | [0, UNORDERED][index % 2],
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
                        t.emit((And, x, mask))
                    })
                }
                _ => self.map_op(name, operands),
            }
            .map(Some);
        }
        if let Some((name, swap)) = integer_comparison(op) {
            return self.map(operands, |t, [x, y]| t.op(name, &if swap { [y, x] } else { [x, y] })).map(Some);
        }
        if let Some(relations) = float_comparison(op) {
            return self.map(operands, |t, [x, y]| t.compare_floats(relations, x, y)).map(Some);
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
            Op::BitCount => ty.width().and_then(|width| self.map(operands, |t, [x]| t.emit((width, (Popcount, x)))))?,
            Op::BitFieldInsert => self.map(operands, |t, [base, field, at, count]| t.insert(base, field, at, count))?,
            Op::BitFieldUExtract | Op::BitFieldSExtract => {
                self.map(operands, |t, [base, at, count]| t.extract(base, at, count, op == Op::BitFieldSExtract))?
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => self.with_overflow(op, operands)?,
            Op::QuantizeToF16 => self.map(operands, |t, [x]| t.quantize(x))?,
            Op::Any | Op::All => {
                // Of integers, OpenCL C tests the signs, and LLVM's back end passes them on as they are.
                let truths =
                    self.map(operands, |t, [x]| if t.b.width(x) == Width::B1 { x } else { t.emit((Slt, x, 0)) })?;
                smallvec![self.fold(if op == Op::Any { Or } else { And }, &truths)?]
            }
            _ => return Ok(None),
        }))
    }

    pub fn compare_floats(&mut self, relations: u64, x: Value, y: Value) -> Value {
        let is_unordered = relations & UNORDERED != 0;
        let ordered = if is_unordered { !relations } else { relations };
        let holds = match (ordered & (LESS | GREATER), ordered & EQUAL != 0) {
            (0, false) => return self.constant(Width::B1, is_unordered.into()),
            (0, true) => (Feq, x, y),
            (LESS, or_equal) => (if or_equal { Fle } else { Flt }, x, y),
            (GREATER, or_equal) => (if or_equal { Fle } else { Flt }, y, x),
            (_, or_equal) => (if or_equal { Ford } else { Flg }, x, y),
        };
        if is_unordered { self.emit((Not, holds)) } else { self.emit(holds) }
    }

    fn shift(&mut self, name: OpName, no_wrap: Permissions, value: Value, count: Value) -> Value {
        let count = self.resize(count, self.b.width(value), false);
        self.op_permitting(name, no_wrap, &[value, count])
    }

    /// The remainder with the sign of the divisor.
    fn floor_remainder(&mut self, x: Value, y: Value) -> Value {
        let remainder = self.emit((Srem, x, y));
        let wrong_side = (And, (Slt, (Xor, remainder, y), 0), (Ine, remainder, 0));
        self.emit((Select, wrong_side, (Iadd, remainder, y), remainder))
    }

    /// A value as wide as `model` with its low `count` bits set, where `count` may be the whole width.
    fn low_bits(&mut self, model: Value, count: Value) -> Value {
        let width = self.b.width(model);
        if let Some(count) = self.known[count] {
            return self.constant(width, if count >= 64 { u64::MAX } else { (1 << count) - 1 });
        }
        self.emit((Select, (Ieq, count, width.bits()), u64::MAX, (Not, (Shl, u64::MAX, (width, count)))))
    }

    fn insert(&mut self, base: Value, field: Value, at: Value, count: Value) -> Value {
        let low = self.low_bits(base, count);
        let [mask, field] = [low, field].map(|value| self.shift(Shl, Permissions::empty(), value, at));
        self.blend(mask, field, base)
    }

    /// The bits of `ones` where the mask is set, and elsewhere those of `zeros`.
    pub fn blend(&mut self, mask: impl Expression, ones: impl Expression, zeros: impl Expression) -> Value {
        let [mask, ones, zeros] = [self.emit(mask), self.emit(ones), self.emit(zeros)];
        let inverse = self.emit((Not, mask));
        self.emit((Or, (And, mask, ones), (And, inverse, zeros)))
    }

    pub fn extract(&mut self, base: Value, at: Value, count: Value, signed: bool) -> Value {
        let width = self.b.width(base);
        let [at, count] = [at, count].map(|value| self.resize(value, width, false));
        if !signed {
            let moved = self.emit((Lshr, base, at));
            let mask = self.low_bits(base, count);
            return self.emit((And, moved, mask));
        }
        let spare = self.emit((Isub, width.bits(), count));
        let field = self.emit((Ashr, (Shl, base, (Isub, spare, at)), spare));
        self.emit((Select, (Ieq, count, 0), 0, field))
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
            let low = t.emit((name, x, y));
            let high = match op {
                Op::UMulExtended => t.emit((Umulhi, x, y)),
                Op::SMulExtended => t.emit((Smulhi, x, y)),
                Op::ISubBorrow => t.emit((Ult, x, y)),
                _ if t.b.width(x) == Width::B32 => t.emit((Carry, x, y)),
                _ => t.emit((Ult, low, x)),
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
        self.flush_below(x, Width::B16, rounded)
    }

    /// `otherwise`, but a zero with the sign of `x` where `x` would be a denormal of `width`.
    pub fn flush_below(&mut self, x: Value, width: Width, otherwise: Value) -> Value {
        let least_normal = width.to_f64(1 << (width.precision() - 1));
        self.emit((Select, (Flt, (Fabs, x), least_normal), (And, x, self.b.width(x).sign_bit()), otherwise))
    }
}
