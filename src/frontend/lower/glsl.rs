//! The instruction set GLSL.std.450.

use spirv::GlslStd450Op as Std;

use super::composites::columns;
use super::*;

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
        Std::Pow => Function::Powr,
        Std::InverseSqrt => Function::Rsqrt,
        Std::FClamp | Std::NClamp => Function::Clamp,
        Std::FMix => Function::Mix,
        // These have the names that OpenCL has.
        _ if (Std::Radians..=Std::Log2).contains(&op) || matches!(op, Std::Step | Std::SmoothStep) => {
            format!("{op:?}").to_lowercase().parse().ok()?
        }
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
            (Std::SSign, _) => self.map(operands, |t, [x]| t.emit((Smin, (Smax, x, -1), 1))),
            (Std::UClamp, _) => self.map(operands, |t, [x, low, high]| t.emit((Umin, (Umax, x, low), high))),
            (Std::SClamp, _) => self.map(operands, |t, [x, low, high]| t.emit((Smin, (Smax, x, low), high))),
            (Std::Ldexp, _) => self.map(operands, |t, [x, exponent]| {
                let exponent = t.resize(exponent, Width::B32, true);
                t.emit((Ldexp, x, exponent))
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
            (Std::Distance, _) => self.distance(operands, false),
            (Std::Cross, &[x, y]) => self.cross(x, y),
            (Std::Normalize, &[x]) => self.normalize(x.parts),
            (Std::FaceForward, &[normal, incident, reference]) => {
                let dot = self.dot(reference.parts, incident.parts)?;
                let facing = self.emit((Flt, dot, 0.0));
                self.map(&[normal], |t, [x]| t.emit((Select, facing, x, (Fneg, x))))
            }
            (Std::Reflect, &[incident, normal]) => {
                let dot = self.dot(normal.parts, incident.parts)?;
                let twice = self.emit((Fadd, dot, dot));
                self.map(operands, |t, [incident, normal]| t.emit((Fsub, incident, (Fmul, twice, normal))))
            }
            (Std::Refract, &[incident, normal, ratio]) => self.refract(incident, normal, ratio.scalar()?),
            (Std::Determinant, &[matrix]) => Ok(smallvec![self.determinant(&square(matrix)?)]),
            (Std::MatrixInverse, &[matrix]) => self.inverse(&square(matrix)?),
            (_, &[x]) => self.packing(op, x),
            _ => refuse!("it is not supported with these operands"),
        }
    }

    /// The position of a bit, or -1 if there is none.
    fn find_bit(&mut self, op: Std, x: Value, width: Width) -> Value {
        let last = self.b.width(x).bits() - 1;
        let position = match op {
            Std::FindILsb => self.emit((Select, (Ieq, x, 0), -1, (Ctz, x))),
            Std::FindSMsb => self.emit((Isub, last, (Clz, (Xor, x, (Ashr, x, last))))),
            _ => self.emit((Isub, last, (Clz, x))),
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
                let halves = self.split(x.scalar()?, field);
                return Ok(halves.into_iter().map(|half| self.float_to(half, Width::B32)).collect());
            }
            Std::UnpackSnorm2x16 | Std::UnpackUnorm2x16 | Std::UnpackSnorm4x8 | Std::UnpackUnorm4x8 => {
                let fields = self.split(x.scalar()?, field);
                let unpack = |bits| {
                    let number = self.op_to(if signed { Stof } else { Utof }, Width::B32, bits);
                    let scaled = self.emit((Fmul, number, 1.0 / one));
                    if signed { self.emit((Fmax, scaled, -1.0)) } else { scaled }
                };
                return Ok(fields.into_iter().map(unpack).collect());
            }
            Std::PackHalf2x16 => self.map(&[x], |t, [x]| t.float_to(x, field))?,
            Std::PackSnorm2x16 | Std::PackUnorm2x16 | Std::PackSnorm4x8 | Std::PackUnorm4x8 => {
                self.map(&[x], |t, [x]| {
                    let clamped = (Fmin, (Fmax, x, if signed { -1.0 } else { 0.0 }), 1.0);
                    let rounded = t.emit((Frint, (Fmul, clamped, one)));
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
        let sine_squared = self.emit((Fsub, 1.0, (Fmul, dot, dot)));
        let k = self.emit((Fsub, 1.0, (Fmul, (Fmul, ratio, ratio), sine_squared)));
        let along = self.emit((Fadd, (Fmul, ratio, dot), (Fsqrt, k)));
        let reflected = self.emit((Flt, k, 0.0));
        self.map(&[incident, normal], |t, [incident, normal]| {
            t.emit((Select, reflected, 0, (Fsub, (Fmul, ratio, incident), (Fmul, along, normal))))
        })
    }

    /// Laplace expansion along the first column. A matrix has four columns at most, which bounds the recursion.
    fn determinant(&mut self, matrix: &[Parts]) -> Value {
        let mut sum = matrix[0][0];
        for row in (0..matrix.len()).filter(|_| matrix.len() > 1) {
            let minor = self.minor(matrix, 0, row);
            let term = self.emit((Fmul, matrix[0][row], minor));
            sum = if row == 0 { term } else { self.emit(([Fadd, Fsub][row % 2], sum, term)) };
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
            if (column + row) % 2 == 0 { minor } else { self.emit((Fneg, minor)) }
        };
        let adjugate: Parts = (0..size * size).map(cofactor).collect();
        let first_row: Parts = adjugate.iter().copied().step_by(size).collect();
        let determinant = self.dot(&matrix[0], &first_row)?;
        let factor = self.emit((Fdiv, 1.0, determinant));
        Ok(self.scale(&adjugate, factor))
    }
}

fn square(matrix: Object) -> Result<Vec<Parts>> {
    let columns = columns(matrix)?;
    if columns.len() == columns[0].len() { Ok(columns) } else { refuse!("a square matrix is needed") }
}
