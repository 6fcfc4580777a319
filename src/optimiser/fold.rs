//! Makes pure values. It folds constants and undefined values, and applies the rules of `fold`, which let the passes see
//! constant conditions, offsets and trip counts.

use super::analysis::Known;
use super::body::Body;
use super::egraph::Phase;
use super::rewrite::Context;
use crate::ir::{Input, Kind, Op, OpName, Value, Width};

/// It knows of constants, and of nothing else.
struct Fold;

impl Context for Fold {
    const PHASE: Phase = Phase::Fold;

    fn known(&self, body: &Body, value: Value) -> Known {
        body.known_alone(value)
    }

    fn operand(&self, value: Value) -> Value {
        value
    }

    fn low_word(&self, body: &mut Body, value: Value) -> Value {
        body.op(OpName::Lo, &[value])
    }
}

impl Body<'_> {
    pub fn make(&mut self, kind: Kind, operands: &[Value], width: Width) -> Value {
        let size = |axis: u8| self.signature.local_size.map(|size| u64::from(size[usize::from(axis)]));
        let constant = match kind {
            Kind::Pure(op) => return self.pure(op, operands),
            Kind::Input(Input::WaveSize) => Some(self.target.wave_size.into()),
            Kind::Input(Input::LocalSize(axis)) => size(axis),
            Kind::Input(Input::LocalId(axis)) if size(axis) == Some(1) => Some(0),
            Kind::ToGeneric(space) if self.as_constant(operands[0]) == Some(self.signature.null(space)) => Some(0),
            Kind::FromGeneric(space) if self.kind(operands[0]) == Some(Kind::ToGeneric(space)) => {
                return self.operands(operands[0])[0];
            }
            _ => None,
        };
        match constant {
            Some(bits) => self.constant(width, bits),
            None => self.intern(kind, operands, width),
        }
    }

    /// What is known of a value without an analysis.
    pub fn known_alone(&self, value: Value) -> Known {
        let width = self.width(value);
        self.as_constant(value).map_or(Known::nothing(width), |bits| Known::exactly(width, bits))
    }

    pub fn pure(&mut self, op: Op, given: &[Value]) -> Value {
        let mut all = [given[0]; 3];
        all[..given.len()].copy_from_slice(given);
        match (op.name, all.map(|operand| self.is_undefined(operand))) {
            (_, [false, false, false]) => {}
            (OpName::Select, _) if let Some(truth) = self.as_constant(all[0]) => return all[2 - truth as usize],
            (OpName::Select, [true, _, _] | [_, _, true]) => return all[1],
            (OpName::Select, _) => return all[2],
            _ => all = all.map(|it| if self.is_undefined(it) { self.constant(self.width(it), 0) } else { it }),
        }
        if let [Some(x), Some(y), Some(z)] = all.map(|operand| self.as_constant(operand))
            && (!op.name.is_approximate() || op.permissions.contains(crate::ir::Permissions::APPROX))
        {
            let bits = op.evaluate(&[x, y, z][..given.len()], self.signature.denormals);
            return self.constant(op.result(), bits.unwrap_or(0));
        }
        let rank = |value| (self.as_constant(value).is_some(), value);
        if op.name.commutes() && rank(all[0]) > rank(all[1]) {
            all.swap(0, 1);
        }
        let operands = &all[..given.len()];
        self.rewrite(&Fold, op, operands).unwrap_or_else(|| self.intern(Kind::Pure(op), operands, op.result()))
    }

    /// The bytes of `value` from `offset` on, as a value of `width`.
    pub fn extract(&mut self, value: Value, offset: u32, width: Width) -> Value {
        if self.is_undefined(value) {
            return self.undefined(width);
        }
        if self.width(value) == Width::B64 && width < Width::B64 && offset % 4 + width.bytes() <= 4 {
            let half = self.op(if offset < 4 { OpName::Lo } else { OpName::Hi }, &[value]);
            return self.extract(half, offset % 4, width);
        }
        let shifted = self.op_with(OpName::Lshr, value, (8 * offset).into());
        self.resize(shifted, width, false)
    }

    /// A value of `width` from pieces that fill it, lowest first.
    pub fn concatenate(&mut self, pieces: &[Value], width: Width) -> Value {
        match *pieces {
            [whole] => return whole,
            [low, high] if self.width(low) == Width::B32 && width == Width::B64 => return self.pack(low, high),
            _ => {}
        }
        let mut result = self.constant(width, 0);
        let mut offset = 0;
        for &piece in pieces {
            let wide = self.resize(piece, width, false);
            let shifted = self.op_with(OpName::Shl, wide, offset);
            result = self.op(OpName::Or, &[result, shifted]);
            offset += u64::from(self.width(piece).bits());
        }
        result
    }

    /// `width` bits from the byte `offset` of values of one width that lie side by side.
    pub fn gather(&mut self, values: &[Value], offset: u32, width: Width) -> Value {
        let size = self.width(values[0]).bytes();
        let step = if offset % size + width.bytes() <= size {
            width.bytes()
        } else {
            1 << (offset | size | width.bytes()).trailing_zeros()
        };
        let piece = Width::from_bits(8 * step).expect("a power of two up to 8 bytes");
        let places = (offset..offset + width.bytes()).step_by(step as usize);
        let pieces: super::body::Values =
            places.map(|at| self.extract(values[(at / size) as usize], at % size, piece)).collect();
        self.concatenate(&pieces, width)
    }
}
