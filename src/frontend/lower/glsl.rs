//! The instruction set GLSL.std.450.

use smallvec::smallvec;
use spirv::GlslStd450Op as Std;

use super::composites::columns;
use super::*;
use crate::frontend::math::Function;
use crate::ir::OpName::*;

fn direct(op: Std) -> Option<OpName> {
    Some(match op {
        Std::Round | Std::RoundEven => Frint,
        Std::Trunc => Ftrunc,
        Std::Floor => Ffloor,
        Std::Ceil => Fceil,
        Std::Fract => Ffract,
        Std::FAbs => Fabs,
        Std::SAbs => Iabs,
        Std::Sqrt => Fsqrt,
        Std::FMin | Std::NMin => Fmin,
        Std::FMax | Std::NMax => Fmax,
        Std::UMin => Umin,
        Std::UMax => Umax,
        Std::SMin => Smin,
        Std::SMax => Smax,
        Std::Fma => Fma,
        _ => return None,
    })
}

fn library(op: Std) -> Option<Function> {
    Some(match op {
        Std::FSign => Function::Sign,
        Std::Radians => Function::Radians,
        Std::Degrees => Function::Degrees,
        Std::Sin => Function::Sin,
        Std::Cos => Function::Cos,
        Std::Tan => Function::Tan,
        Std::Asin => Function::Asin,
        Std::Acos => Function::Acos,
        Std::Atan => Function::Atan,
        Std::Sinh => Function::Sinh,
        Std::Cosh => Function::Cosh,
        Std::Tanh => Function::Tanh,
        Std::Asinh => Function::Asinh,
        Std::Acosh => Function::Acosh,
        Std::Atanh => Function::Atanh,
        Std::Atan2 => Function::Atan2,
        Std::Pow => Function::Powr,
        Std::Exp => Function::Exp,
        Std::Log => Function::Log,
        Std::Exp2 => Function::Exp2,
        Std::Log2 => Function::Log2,
        Std::InverseSqrt => Function::Rsqrt,
        Std::FClamp | Std::NClamp => Function::Clamp,
        Std::FMix => Function::Mix,
        Std::Step => Function::Step,
        Std::SmoothStep => Function::Smoothstep,
        _ => return None,
    })
}

/// The width of each field of a normalised packing, and whether it is signed.
fn normalised(op: Std) -> (Width, bool) {
    let bytes = matches!(op, Std::PackSnorm4x8 | Std::PackUnorm4x8 | Std::UnpackSnorm4x8 | Std::UnpackUnorm4x8);
    let signed = matches!(op, Std::PackSnorm4x8 | Std::PackSnorm2x16 | Std::UnpackSnorm4x8 | Std::UnpackSnorm2x16);
    (if bytes { Width::B8 } else { Width::B16 }, signed)
}

impl<'a> Lowering<'_, 'a> {
    pub fn glsl(&mut self, op: Std, ty: &'a Type<'a>, operands: &[Object<'a>]) -> Result<Parts> {
        if let Some(name) = direct(op) {
            return self.map_op(name, operands);
        }
        if let Some(function) = library(op) {
            return self.map_math(function, operands);
        }
        match (op, operands) {
            (Std::SSign, _) => self.map(operands, |t, [x]| {
                let [low, high] = [u64::MAX, 1].map(|bound| t.like(x, bound));
                t.clamp([Smin, Smax], x, low, high)
            }),
            (Std::UClamp, _) => self.map(operands, |t, [x, low, high]| t.clamp([Umin, Umax], x, low, high)),
            (Std::SClamp, _) => self.map(operands, |t, [x, low, high]| t.clamp([Smin, Smax], x, low, high)),
            (Std::Ldexp, _) => self.map(operands, |t, [x, exponent]| {
                let exponent = t.resize(exponent, Width::B32, true);
                t.op(Ldexp, &[x, exponent])
            }),
            (Std::FindILsb | Std::FindUMsb | Std::FindSMsb, _) => {
                let width = ty.width()?;
                self.map(operands, |t, [x]| t.find_bit(op, x, width))
            }
            (Std::Modf | Std::ModfStruct | Std::Frexp | Std::FrexpStruct, &[x, ref target @ ..]) => {
                let function = if matches!(op, Std::Modf | Std::ModfStruct) { Function::Modf } else { Function::Frexp };
                let [mut firsts, seconds] = self.map_math_pair(function, &[x])?;
                let second = match target {
                    [target] => target.ty.as_pointer()?.known_pointee()?,
                    _ => ty.member(1)?.ty,
                };
                let width = second.width()?;
                let mut seconds: Parts = seconds.into_iter().map(|value| self.resize(value, width, true)).collect();
                match *target {
                    [target] => self.store(target, &second.leaves()?, &seconds)?,
                    _ => firsts.append(&mut seconds),
                }
                Ok(firsts)
            }
            (Std::Length, &[x]) => self.length(x.parts, false),
            (Std::Distance, _) => {
                let difference = self.map_op(Fsub, operands)?;
                self.length(&difference, false)
            }
            (Std::Cross, &[x, y]) => self.cross(x, y),
            (Std::Normalize, &[x]) => self.normalize(x.parts),
            (Std::FaceForward, &[normal, incident, reference]) => {
                let dot = self.dot(reference.parts, incident.parts)?;
                let facing = self.op_with_float(Flt, dot, 0.0);
                self.map(&[normal], |t, [x]| {
                    let negated = t.op(Fneg, &[x]);
                    t.select(facing, x, negated)
                })
            }
            (Std::Reflect, &[incident, normal]) => {
                let dot = self.dot(normal.parts, incident.parts)?;
                let twice = self.op(Fadd, &[dot, dot]);
                self.map(operands, |t, [incident, normal]| {
                    let along = t.op(Fmul, &[twice, normal]);
                    t.op(Fsub, &[incident, along])
                })
            }
            (Std::Refract, &[incident, normal, ratio]) => self.refract(incident, normal, ratio.scalar()?),
            (Std::Determinant, &[matrix]) => Ok(smallvec![self.determinant(&square(matrix)?)]),
            (Std::MatrixInverse, &[matrix]) => self.inverse(&square(matrix)?),
            (_, &[x]) => self.packing(op, x),
            _ => refuse!("it is not supported with these operands"),
        }
    }

    /// The position of a bit, or -1 if there is none.
    fn find_bit(&mut self, op: Std, mut x: Value, width: Width) -> Value {
        let last = u64::from(self.b.width(x).bits() - 1);
        if op == Std::FindSMsb {
            let sign = self.op_with(Ashr, x, last);
            x = self.op(Xor, &[x, sign]);
        }
        let position = if op == Std::FindILsb {
            let zeros = self.op(Ctz, &[x]);
            let none = self.like(x, u64::MAX);
            let is_zero = self.op_with(Ieq, x, 0);
            self.select(is_zero, none, zeros)
        } else {
            let terms = [self.like(x, last), self.op(Clz, &[x])];
            self.op(Isub, &terms)
        };
        self.resize(position, width, true)
    }

    fn packing(&mut self, op: Std, x: Object) -> Result<Parts> {
        let (field, signed) = normalised(op);
        let one = (field.mask() >> u32::from(signed)) as f64;
        let fields = match op {
            Std::PackDouble2x32 => return Ok(self.recut(x.parts, Width::B64)),
            Std::UnpackDouble2x32 => return Ok(self.split(x.scalar()?, Width::B32)),
            Std::UnpackHalf2x16 => {
                return Ok(self
                    .split(x.scalar()?, field)
                    .into_iter()
                    .map(|half| self.float_to(half, Width::B32))
                    .collect());
            }
            Std::UnpackSnorm2x16 | Std::UnpackUnorm2x16 | Std::UnpackSnorm4x8 | Std::UnpackUnorm4x8 => {
                let fields = self.split(x.scalar()?, field);
                let unpack = |bits| {
                    let number =
                        self.pure(ir::Op::convert(if signed { Stof } else { Utof }, Width::B32, field), &[bits]);
                    let scaled = self.op_with_float(Fmul, number, 1.0 / one);
                    if signed { self.op_with_float(Fmax, scaled, -1.0) } else { scaled }
                };
                return Ok(fields.into_iter().map(unpack).collect());
            }
            Std::PackHalf2x16 => self.map(&[x], |t, [x]| t.float_to(x, field))?,
            Std::PackSnorm2x16 | Std::PackUnorm2x16 | Std::PackSnorm4x8 | Std::PackUnorm4x8 => {
                self.map(&[x], |t, [x]| {
                    let [low, high] = [if signed { -1.0 } else { 0.0 }, 1.0].map(|bound| t.float_like(x, bound));
                    let clamped = t.clamp([Fmin, Fmax], x, low, high);
                    let scaled = t.op_with_float(Fmul, clamped, one);
                    let rounded = t.op(Frint, &[scaled]);
                    let word = t.pure(ir::Op::new(if signed { Ftos } else { Ftou }, Width::B32), &[rounded]);
                    t.resize(word, field, false)
                })?
            }
            _ => refuse!("it is not supported with these operands"),
        };
        Ok(self.recut(&fields, Width::B32))
    }

    fn refract(&mut self, incident: Object, normal: Object, ratio: Value) -> Result<Parts> {
        let dot = self.dot(normal.parts, incident.parts)?;
        let ratio = self.float_to(ratio, self.b.width(dot));
        let one = self.float_like(dot, 1.0);
        let sine_squared = self.difference_of_products([one, one, dot, dot]);
        let ratio_squared = self.op(Fmul, &[ratio, ratio]);
        let k = self.difference_of_products([one, one, ratio_squared, sine_squared]);
        let terms = [self.op(Fmul, &[ratio, dot]), self.op(Fsqrt, &[k])];
        let along = self.op(Fadd, &terms);
        let reflected = self.op_with_float(Flt, k, 0.0);
        self.map(&[incident, normal], |t, [incident, normal]| {
            let bent = t.difference_of_products([ratio, incident, along, normal]);
            let zero = t.like(dot, 0);
            t.select(reflected, zero, bent)
        })
    }

    /// Expands along the first column. A matrix has four columns at most, which bounds the recursion.
    fn determinant(&mut self, matrix: &[Parts]) -> Value {
        let mut sum = matrix[0][0];
        for row in (0..matrix.len()).filter(|_| matrix.len() > 1) {
            let minor = self.minor(matrix, 0, row);
            let term = self.op(Fmul, &[matrix[0][row], minor]);
            sum = if row == 0 { term } else { self.op([Fadd, Fsub][row % 2], &[sum, term]) };
        }
        sum
    }

    fn minor(&mut self, matrix: &[Parts], column: usize, row: usize) -> Value {
        let mut rest = matrix.to_vec();
        rest.remove(column);
        for column in &mut rest {
            column.remove(row);
        }
        self.determinant(&rest)
    }

    fn inverse(&mut self, matrix: &[Parts]) -> Result<Parts> {
        let size = matrix.len();
        let cofactor = |index: usize| {
            let (column, row) = (index / size, index % size);
            let minor = self.minor(matrix, row, column);
            if (column + row) % 2 == 0 { minor } else { self.op(Fneg, &[minor]) }
        };
        let adjugate: Parts = (0..size * size).map(cofactor).collect();
        let first_row: Parts = adjugate.iter().copied().step_by(size).collect();
        let determinant = self.dot(&matrix[0], &first_row)?;
        let one = self.float_like(determinant, 1.0);
        let factor = self.op(Fdiv, &[one, determinant]);
        Ok(self.scale(&adjugate, factor))
    }
}

fn square(matrix: Object) -> Result<Vec<Parts>> {
    let columns = columns(matrix)?;
    if columns.len() == columns[0].len() { Ok(columns) } else { refuse!("a square matrix is needed") }
}
