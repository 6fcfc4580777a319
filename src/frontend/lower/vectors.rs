//! The geometric functions that OpenCL and GLSL share.

use smallvec::smallvec;

use super::*;
use crate::frontend::math::Function;
use crate::ir::OpName::*;

impl Lowering<'_, '_> {
    /// A fourth component is zero.
    pub fn cross(&mut self, x: Object, y: Object) -> Result<Parts> {
        let (&[x0, x1, x2, ref rest @ ..], &[y0, y1, y2, ..]) = (x.parts, y.parts) else { return Err(misfit()) };
        let rows = [[x1, y2, x2, y1], [x2, y0, x0, y2], [x0, y1, x1, y0]];
        let mut parts: Parts = rows.into_iter().map(|row| self.difference_of_products(row)).collect();
        parts.extend(rest.iter().map(|&fourth| self.like(fourth, 0)));
        Ok(parts)
    }

    pub fn difference_of_products(&mut self, [a, b, c, d]: [Value; 4]) -> Value {
        let products = [self.op(Fmul, &[a, b]), self.op(Fmul, &[c, d])];
        self.op(Fsub, &products)
    }

    pub fn scale(&mut self, vector: &[Value], factor: Value) -> Parts {
        vector.iter().map(|&x| self.op(Fmul, &[x, factor])).collect()
    }

    /// Whether squares must be kept from overflow and underflow.
    fn needs_range(&self, exact: bool) -> bool {
        exact && !self.b.permissions.contains(Permissions::APPROX | Permissions::NINF)
    }

    /// The vector over the power of two that brings its largest component just below 1, and that power's exponent.
    fn rescale(&mut self, vector: &[Value]) -> Result<(Parts, Value)> {
        let sizes: Parts = vector.iter().map(|&x| self.op(Fabs, &[x])).collect();
        let largest = self.fold(Fmax, &sizes)?;
        let exponent = self.op(FrexpExp, &[largest]);
        let zero = self.word(0);
        let down = self.op(Isub, &[zero, exponent]);
        Ok((vector.iter().map(|&x| self.op(Ldexp, &[x, down])).collect(), exponent))
    }

    pub fn length(&mut self, vector: &[Value], exact: bool) -> Result<Parts> {
        if let &[x] = vector {
            return Ok(smallvec![self.op(Fabs, &[x])]);
        }
        if !self.needs_range(exact) {
            let square = self.dot(vector, vector)?;
            if self.api() == ir::Api::OpenCl {
                self.b.permissions |= Permissions::APPROX;
            }
            return Ok(smallvec![self.op(Fsqrt, &[square])]);
        }
        let (scaled, exponent) = self.rescale(vector)?;
        let square = self.dot(&scaled, &scaled)?;
        let root = self.op(Fsqrt, &[square]);
        Ok(smallvec![self.op(Ldexp, &[root, exponent])])
    }

    pub fn normalize(&mut self, vector: &[Value]) -> Result<Parts> {
        let square = self.dot(vector, vector)?;
        let factor = self.math(Function::Rsqrt, &[square])[0];
        Ok(self.scale(vector, factor))
    }

    /// OpenCL's form: zero stays zero, and infinite components count as 1 while the others count as 0.
    pub fn normalize_or_zero(&mut self, vector: &[Value], exact: bool) -> Result<Parts> {
        let mut vector = Parts::from_slice(vector);
        if self.needs_range(exact) {
            let infinite: Parts = vector.iter().map(|&x| self.math(Function::Isinf, &[x])[0]).collect();
            let any_infinite = self.fold(Or, &infinite)?;
            for (x, &is_infinite) in vector.iter_mut().zip(&infinite) {
                let one = self.float_like(*x, 1.0);
                let unit = self.math(Function::Copysign, &[one, *x])[0];
                let zero = self.op_with_float(Fmul, *x, 0.0);
                let limit = self.select(is_infinite, unit, zero);
                *x = self.select(any_infinite, limit, *x);
            }
            vector = self.rescale(&vector)?.0;
        }
        let square = self.dot(&vector, &vector)?;
        let is_zero = self.op_with_float(Feq, square, 0.0);
        let one = self.float_like(square, 1.0);
        let square = self.select(is_zero, one, square);
        let factor = self.math(Function::Rsqrt, &[square])[0];
        Ok(self.scale(&vector, factor))
    }
}
