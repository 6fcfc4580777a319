//! Builds composites, takes them apart, and multiplies vectors and matrices.

use super::*;

impl<'a> Lowering<'_, 'a> {
    pub fn composite(&mut self, op: Op, ty: &'a Type<'a>, operands: &[Object<'a>]) -> Result<Option<Parts>> {
        Ok(Some(match (op, operands) {
            (Op::CompositeConstruct, _) => {
                self.output.expansion.add(operands.iter().map(|operand| operand.parts.len()).sum())?;
                operands.iter().flat_map(|operand| operand.parts).copied().collect()
            }
            (Op::CompositeConstructReplicateEXT, [member]) => {
                member.parts.iter().copied().cycle().take(ty.leaves()?.len()).collect()
            }
            (Op::CopyObject | Op::CopyLogical | Op::ArithmeticFenceEXT | Op::ExpectKHR, [object, ..]) => {
                object.parts.into()
            }
            (Op::Bitcast, &[object]) => self.bit_cast(object, ty)?,
            (Op::VectorExtractDynamic, [vector, index]) => smallvec![self.pick(vector.parts, index.scalar()?)?],
            (Op::VectorInsertDynamic, [vector, component, index]) => {
                let [component, index] = [component.scalar()?, index.scalar()?];
                let replace = |(&old, position)| self.emit((Select, (Ieq, index, position), component, old));
                vector.parts.iter().zip(0u64..).map(replace).collect()
            }
            (Op::Dot, [x, y]) => smallvec![self.dot(x.parts, y.parts)?],
            (Op::Transpose, &[matrix]) => rows(matrix)?.into_iter().flatten().collect(),
            (Op::VectorTimesMatrix, &[vector, matrix]) => self.product(&[vector.parts.into()], &columns(matrix)?)?,
            (Op::MatrixTimesVector, &[matrix, vector]) => self.product(&rows(matrix)?, &[vector.parts.into()])?,
            (Op::MatrixTimesMatrix, &[left, right]) => self.product(&rows(left)?, &columns(right)?)?,
            (Op::OuterProduct, [left, right]) if left.parts.len() * right.parts.len() <= 16 => {
                let [rows, columns] =
                    [left, right].map(|vector| vector.parts.chunks(1).map(Parts::from).collect::<Vec<_>>());
                self.product(&rows, &columns)?
            }
            (Op::SDot | Op::UDot | Op::SUDot, &[x, y, ..]) => {
                smallvec![self.integer_dot(op, ty.width()?, [x, y], None)?]
            }
            (Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat, &[x, y, sum, ..]) => {
                smallvec![self.integer_dot(op, ty.width()?, [x, y], Some(sum.scalar()?))?]
            }
            _ => return Ok(None),
        }))
    }

    /// The value at an index. Out of range, it is the last.
    pub fn pick(&mut self, values: &[Value], index: Value) -> Result<Value> {
        let (&last, others) = values.split_last().ok_or_else(misfit)?;
        if let Some(index) = self.known[index] {
            return Ok(others.get(index as usize).copied().unwrap_or(last));
        }
        let choose = |otherwise, (&value, position)| self.emit((Select, (Ieq, index, position), value, otherwise));
        Ok(others.iter().zip(0u64..).fold(last, choose))
    }

    pub fn dot(&mut self, x: &[Value], y: &[Value]) -> Result<Value> {
        fits(x.len() == y.len())?;
        let (&first, &second) = x.first().zip(y.first()).ok_or_else(misfit)?;
        let mut sum = self.emit((Fmul, first, second));
        for (&x, &y) in x.iter().zip(y).skip(1) {
            // OpenCL's `dot` may be fused even in a kernel that forbids contraction.
            let fuses = self.api() == Api::OpenCl;
            sum = if fuses { self.emit((Fma, x, y, sum)) } else { self.emit((Fadd, sum, (Fmul, x, y))) };
        }
        Ok(sum)
    }

    fn product(&mut self, rows: &[Parts], columns: &[Parts]) -> Result<Parts> {
        let pairs = columns.iter().flat_map(|column| rows.iter().map(move |row| (row, column)));
        pairs.map(|(row, column)| self.dot(row, column)).collect()
    }

    /// A scalar operand holds four bytes.
    fn integer_dot(&mut self, op: Op, width: Width, [x, y]: [Object; 2], sum: Option<Value>) -> Result<Value> {
        let signed = [!matches!(op, Op::UDot | Op::UDotAccSat), matches!(op, Op::SDot | Op::SDotAccSat)];
        let is_word = |vector: Object| {
            matches!((vector.parts.len(), vector.ty.width()), (1, Ok(Width::B32)) | (4, Ok(Width::B8)))
        };
        let dot = if signed[0] == signed[1] && is_word(x) && is_word(y) {
            let words = [x, y].map(|vector| self.recut(vector.parts, Width::B32)[0]);
            let dot = self.op(if signed[0] { Sdot4 } else { Udot4 }, &words);
            self.resize(dot, width, signed[0])
        } else {
            let [x, y] = [(x, signed[0]), (y, signed[1])].map(|(vector, signed)| -> Parts {
                let components =
                    if let &[packed] = vector.parts { self.split(packed, Width::B8) } else { vector.parts.into() };
                components.into_iter().map(|component| self.resize(component, width, signed)).collect()
            });
            let products: Parts = x.iter().zip(&y).map(|(&x, &y)| self.emit((Imul, x, y))).collect();
            self.fold(Iadd, &products)?
        };
        Ok(sum.map_or(dot, |sum| self.emit((if signed[0] { SaddSat } else { UaddSat }, dot, sum))))
    }

    fn bit_cast(&mut self, object: Object, ty: &Type) -> Result<Parts> {
        if object.parts.is_empty() || ty.scalars == 0 {
            return self.undefined_parts(ty);
        }
        // To the module, every pointer has 64 bits.
        let parts = match object.ty.shape {
            Shape::Pointer(_) => smallvec![self.resize(object.scalar()?, Width::B64, false)],
            _ => Parts::from_slice(object.parts),
        };
        match ty.shape {
            Shape::Pointer(pointer) => {
                let [address] = exactly(&self.recut(&parts, Width::B64))?;
                Ok(smallvec![self.resize(address, pointer.memory.width(), false)])
            }
            _ => Ok(self.recut(&parts, ty.width()?)),
        }
    }

    /// The same bits in pieces of another width.
    pub fn recut(&mut self, parts: &[Value], width: Width) -> Parts {
        match parts.first().map(|&part| self.b.width(part)) {
            Some(from) if from < width => {
                parts.chunks((width.bits() / from.bits()) as usize).map(|pieces| self.join(pieces, width)).collect()
            }
            _ => parts.iter().flat_map(|&part| self.split(part, width)).collect(),
        }
    }

    /// The pieces of a value, from the lowest.
    pub fn split(&mut self, value: Value, width: Width) -> Parts {
        let whole = self.b.width(value);
        if whole <= width {
            return smallvec![value];
        }
        if whole == Width::B64 {
            let halves = [Lo, Hi].map(|half| self.emit((half, value)));
            return self.recut(&halves, width);
        }
        let piece = |at: u32| if at == 0 { self.emit((width, value)) } else { self.emit((width, (Lshr, value, at))) };
        (0..whole.bits()).step_by(width.bits() as usize).map(piece).collect()
    }

    /// The inverse of `split`.
    pub fn join(&mut self, pieces: &[Value], width: Width) -> Value {
        if width == Width::B64 && self.b.width(pieces[0]) < width {
            let halves = self.recut(pieces, Width::B32);
            return self.op(Pack, &halves);
        }
        let mut whole = self.resize(pieces[0], width, false);
        for (&piece, index) in pieces.iter().zip(0u32..).skip(1) {
            whole = self.emit((Or, whole, (Shl, (width, piece), index * self.b.width(piece).bits())));
        }
        whole
    }
}

pub fn columns(matrix: Object) -> Result<Vec<Parts>> {
    let Shape::Matrix(columns) = matrix.ty.shape else { refuse!("a matrix is needed") };
    Ok(matrix.parts.chunks(columns.ty.scalars as usize).map(Parts::from).collect())
}

fn rows(matrix: Object) -> Result<Vec<Parts>> {
    let columns = columns(matrix)?;
    Ok((0..columns[0].len()).map(|row| columns.iter().map(|column| column[row]).collect()).collect())
}
