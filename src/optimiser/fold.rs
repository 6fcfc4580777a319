//! Makes pure values, folding just enough for the passes to see constant conditions, offsets and trip counts.
//!
//! All other simplification is left to the rules.

use super::body::Body;
use crate::ir::{Input, Kind, Op, OpName, Permissions, Shape, Value, Width};

impl Body<'_> {
    pub fn make(&mut self, kind: Kind, operands: &[Value], width: Width) -> Value {
        let size = |axis: u8| self.signature.local_size.map(|size| u64::from(size[usize::from(axis)]));
        let constant = match kind {
            Kind::Pure(op) => return self.pure(op, operands),
            Kind::Input(Input::WaveSize) => Some(self.wave_size.into()),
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

    pub fn pure(&mut self, op: Op, given: &[Value]) -> Value {
        let mut all = [given[0]; 3];
        all[..given.len()].copy_from_slice(given);
        if op.name == OpName::Select {
            return self.fold_select(all).unwrap_or_else(|| self.intern(Kind::Pure(op), given, op.result()));
        }
        for operand in &mut all {
            if self.is_undefined(*operand) {
                *operand = self.constant(self.width(*operand), 0);
            }
        }
        if let [Some(x), Some(y), Some(z)] = all.map(|operand| self.as_constant(operand))
            && !op.name.is_approximate()
        {
            let bits = op.evaluate(&[x, y, z][..given.len()], self.signature.denormals);
            return self.constant(op.result(), bits.unwrap_or(0));
        }
        let rank = |value| (self.as_constant(value).is_some(), value);
        if op.name.commutes() && rank(all[0]) > rank(all[1]) {
            all.swap(0, 1);
        }
        let folded = match given.len() {
            1 => self.fold_unary(op, all[0]),
            2 => self.fold_binary(op, all[0], all[1]),
            _ => None,
        };
        folded.unwrap_or_else(|| self.intern(Kind::Pure(op), &all[..given.len()], op.result()))
    }

    fn fold_select(&mut self, [condition, yes, no]: [Value; 3]) -> Option<Value> {
        if let Some(bits) = self.as_constant(condition) {
            return Some(if bits != 0 { yes } else { no });
        }
        if yes == no || self.is_undefined(no) || self.is_undefined(condition) {
            return Some(yes);
        }
        if self.is_undefined(yes) {
            return Some(no);
        }
        if let Some([opposite, ..]) = self.as_named(condition, OpName::Not) {
            return Some(self.select(opposite, no, yes));
        }
        if self.width(yes) != Width::B1 {
            return None;
        }
        let (name, negate, other) = match (self.as_constant(yes), self.as_constant(no)) {
            (_, Some(0)) => (OpName::And, false, yes),
            (Some(1), _) => (OpName::Or, false, no),
            (Some(_), _) => (OpName::And, true, no),
            (_, Some(_)) => (OpName::Or, true, yes),
            _ => return None,
        };
        let condition = if negate { self.op(OpName::Not, &[condition]) } else { condition };
        Some(self.op(name, &[condition, other]))
    }

    fn fold_unary(&mut self, op: Op, operand: Value) -> Option<Value> {
        use OpName::*;
        let (inner, [x, y, _]) = self.as_op(operand)?;
        match (op.name, inner.name) {
            (Not, Not) | (Lo, Pack) => Some(x),
            (Hi, Pack) => Some(y),
            (Trunc, Pack) => Some(self.resize(x, op.width, false)),
            (Trunc | Lo, Zext | Sext | Trunc) | (Zext | Sext, Zext) | (Sext, Sext) => {
                Some(self.resize(x, op.result(), inner.name == Sext))
            }
            _ => None,
        }
    }

    fn fold_binary(&mut self, op: Op, x: Value, y: Value) -> Option<Value> {
        use OpName::*;
        let width = op.width;
        let Some(bits) = self.as_constant(y) else {
            return match op.name {
                And | Or if x == y => Some(x),
                Isub | Xor | Ine | Ult | Slt if x == y => Some(self.constant(op.result(), 0)),
                Ieq | Ule | Sle if x == y => Some(self.constant(Width::B1, 1)),
                Pack => self.as_named(x, Lo).zip(self.as_named(y, Hi)).filter(|(a, b)| a[0] == b[0]).map(|(a, _)| a[0]),
                _ => None,
            };
        };
        match (op.name, bits) {
            (Iadd | Isub | Or | Xor | Shl | Lshr | Ashr, 0) | (Imul | Udiv | Sdiv, 1) => Some(x),
            (Imul | And, 0) => Some(y),
            (And, _) if bits == width.mask() => Some(x),
            (Or, _) if bits == width.mask() => Some(y),
            (Xor, 1) | (Ieq, 0) | (Ine, 1) if width == Width::B1 => Some(self.op(Not, &[x])),
            (Ieq | Ine, _) if width == Width::B1 => Some(x),
            (Isub, _) if bits != width.sign_bit() => {
                let negated = self.constant(width, bits.wrapping_neg());
                Some(self.pure(Op::new(Iadd, width).permitting(op.permissions & Permissions::NSW), &[x, negated]))
            }
            (Iadd, _) => self.add_to_sum(op, x, bits),
            _ if op.name.shape() == Shape::Compare => self.compare_choice(op, x, y),
            _ => None,
        }
    }

    /// `(x + a) + b`, which keeps a promise not to wrap if both sums made it and `a + b` keeps it too.
    fn add_to_sum(&mut self, op: Op, sum: Value, b: u64) -> Option<Value> {
        let (inner, [x, a, _]) = self.as_op(sum).filter(|(inner, _)| inner.name == OpName::Iadd)?;
        let a = self.as_constant(a)?;
        let width = op.width;
        let total = a.wrapping_add(b) & width.mask();
        let mut kept = Permissions::empty();
        kept.set(Permissions::NUW, total >= a);
        kept.set(Permissions::NSW, width.signed(a).checked_add(width.signed(b)) == Some(width.signed(total)));
        let total = self.constant(width, total);
        Some(self.pure(op.permitting(op.permissions & inner.permissions & kept), &[x, total]))
    }

    /// Compares a choice between two constants with a third, as unoptimised code does to read a stored boolean.
    fn compare_choice(&mut self, op: Op, choice: Value, constant: Value) -> Option<Value> {
        let (condition, yes, no) = match self.as_op(choice)? {
            (Op { name: OpName::Select, .. }, [condition, yes, no]) => {
                (condition, self.as_constant(yes)?, self.as_constant(no)?)
            }
            (Op { name: OpName::Zext, from: Width::B1, .. }, [condition, ..]) => (condition, 1, 0),
            _ => return None,
        };
        let [yes, no] = [yes, no].map(|bits| {
            let arm = self.constant(op.width, bits);
            self.pure(op, &[arm, constant])
        });
        Some(self.select(condition, yes, no))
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
