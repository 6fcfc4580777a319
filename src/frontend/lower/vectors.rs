//! The geometric functions that OpenCL and GLSL share.

use super::*;

impl Lowering<'_, '_> {
    /// A fourth component is zero.
    pub fn cross(&mut self, x: Object, y: Object) -> Result<Parts> {
        let (&[x0, x1, x2, ref rest @ ..], &[y0, y1, y2, ..]) = (x.parts, y.parts) else { return Err(misfit()) };
        let rows = [[x1, y2, x2, y1], [x2, y0, x0, y2], [x0, y1, x1, y0]];
        let mut parts: Parts =
            rows.into_iter().map(|[a, b, c, d]| self.emit((Fsub, (Fmul, a, b), (Fmul, c, d)))).collect();
        parts.extend(rest.iter().map(|&fourth| self.like(fourth, 0)));
        Ok(parts)
    }

    pub fn scale(&mut self, vector: &[Value], factor: Value) -> Parts {
        vector.iter().map(|&x| self.emit((Fmul, x, factor))).collect()
    }

    /// Whether squares must be kept from overflow and underflow.
    fn needs_range(&self, exact: bool) -> bool {
        exact && !self.b.permissions.contains(Permissions::APPROX | Permissions::NINF)
    }

    /// The vector over the power of two that brings its largest component just below 1, and that power's exponent.
    fn rescale(&mut self, vector: &[Value]) -> Result<(Parts, Value)> {
        let sizes: Parts = vector.iter().map(|&x| self.emit((Fabs, x))).collect();
        let largest = self.fold(Fmax, &sizes)?;
        let exponent = self.emit((FrexpExp, largest));
        let down = self.emit((Isub, 0, exponent));
        Ok((vector.iter().map(|&x| self.emit((Ldexp, x, down))).collect(), exponent))
    }

    pub fn length(&mut self, vector: &[Value], exact: bool) -> Result<Parts> {
        if let &[x] = vector {
            return Ok(smallvec![self.emit((Fabs, x))]);
        }
        if !self.needs_range(exact) {
            let square = self.dot(vector, vector)?;
            if self.api() == ir::Api::OpenCl {
                self.b.permissions |= Permissions::APPROX;
            }
            return Ok(smallvec![self.emit((Fsqrt, square))]);
        }
        let (scaled, exponent) = self.rescale(vector)?;
        let square = self.dot(&scaled, &scaled)?;
        Ok(smallvec![self.emit((Ldexp, (Fsqrt, square), exponent))])
    }

    pub fn distance(&mut self, points: &[Object], exact: bool) -> Result<Parts> {
        let difference = self.map_op(Fsub, points)?;
        self.length(&difference, exact)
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
                let one = self.emit((self.b.width(*x), 1.0));
                let unit = self.math(Function::Copysign, &[one, *x])[0];
                *x = self.emit((Select, any_infinite, (Select, is_infinite, unit, (Fmul, *x, 0.0)), *x));
            }
            vector = self.rescale(&vector)?.0;
        }
        let square = self.dot(&vector, &vector)?;
        let square = self.emit((Select, (Feq, square, 0.0), 1.0, square));
        let factor = self.math(Function::Rsqrt, &[square])[0];
        Ok(self.scale(&vector, factor))
    }
}
