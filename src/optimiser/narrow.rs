//! Uses what ranges tell and the rules cannot see, for it comes from branches, loops and promises not to wrap: it
//! decides conditions, drops signs, and computes in 32 bits what fits there.

use cranelift_entity::SecondaryMap;

use super::analysis::cfg::Flow;
use super::analysis::code_motion::Schedule;
use super::analysis::range::{Range, no_wrap};
use super::analysis::ranges::Ranges;
use super::body::{Body, Exit};
use crate::ir::{Op, OpName, Permissions, Value, Width};

pub fn narrow(body: &mut Body, flow: &Flow) -> bool {
    let schedule = Schedule::new(body, flow);
    let ranges = Ranges::new(body, flow, &schedule);
    let mut narrower = Narrower { ranges: &ranges, new: body.table(None), low: body.table(None) };
    let mut parameters = Vec::new();
    for block in body.blocks.keys() {
        for (index, old) in body.blocks[block].parameters.clone().into_iter().enumerate() {
            let range = ranges.of(body, old);
            if let Some(bits) = range.as_constant() {
                narrower.new[old] = Some(body.constant(range.width, bits));
            } else if let Some(signed) = word_reading(&[range]) {
                let low = body.new_parameter(block, Width::B32);
                (narrower.low[old], narrower.new[old]) = (Some(low), Some(body.resize(low, Width::B64, signed)));
                parameters.push((block, index));
            }
        }
    }
    for &value in &schedule.nodes {
        body.line = body.line_of(value);
        narrower.visit(body, value);
    }
    let mut changed = !parameters.is_empty() || !ranges.decided.is_empty();
    for (block, index) in parameters {
        for &from in &flow.graph.predecessors[block] {
            let argument = narrower.low(body, body.arguments(from, block)[index]);
            body.pass(from, block, argument);
        }
    }
    for data in body.blocks.values_mut() {
        data.map_uses(|value| {
            changed |= narrower.latest(value) != value;
            narrower.latest(value)
        });
    }
    for &(block, truth) in &ranges.decided {
        body.blocks[block].exit = Exit::Jump(body.blocks[block].exit.edges()[usize::from(!truth)].clone());
    }
    changed
}

/// Whether 64-bit values all fit in a word, and if so whether as signed ones.
fn word_reading(ranges: &[Range]) -> Option<bool> {
    let fit = |signed| ranges.iter().all(|range| range.width == Width::B64 && range.fits(Width::B32, signed));
    [false, true].into_iter().find(|&signed| fit(signed))
}

struct Narrower<'r> {
    ranges: &'r Ranges,
    /// What each old value becomes.
    new: SecondaryMap<Value, Option<Value>>,
    /// The low word of a 64-bit value, where that can be computed without the high one.
    low: SecondaryMap<Value, Option<Value>>,
}

impl Narrower<'_> {
    fn latest(&self, value: Value) -> Value {
        self.new[value].unwrap_or(value)
    }

    fn low(&self, body: &mut Body, value: Value) -> Value {
        self.low[value].unwrap_or_else(|| body.resize(self.latest(value), Width::B32, false))
    }

    fn visit(&mut self, body: &mut Body, value: Value) {
        let range = self.ranges.of(body, value);
        let Some((op, operands)) = body.as_op(value) else { return };
        let better = match range.as_constant() {
            Some(bits) => Some(body.constant(range.width, bits)),
            None if op.name.is_float_arithmetic() => None,
            None => {
                self.low[value] = self.low_word(body, value, op, operands);
                match (self.low[value], word_reading(&[range])) {
                    (Some(low), Some(signed)) => Some(body.resize(low, Width::B64, signed)),
                    _ => self.improve(body, value, op, operands),
                }
            }
        };
        self.new[value] = Some(better.unwrap_or_else(|| body.rebuild(value, |_, operand| self.latest(operand))));
    }

    fn low_word(&self, body: &mut Body, value: Value, op: Op, [x, y, z]: [Value; 3]) -> Option<Value> {
        use OpName::*;
        if op.result() != Width::B64 {
            return None;
        }
        let range = |value| self.ranges.of(body, value);
        let a = range(x);
        let b = range(y);
        let result = range(value);
        let short_shift = b.bounds(false).1 < 32;
        let name = match op.name {
            Select => {
                let [yes, no] = [y, z].map(|arm| self.low(body, arm));
                return Some(body.select(self.latest(x), yes, no));
            }
            // How LLVM writes the sign extension of a low word.
            Ashr | Lshr if b.as_constant() == Some(32) => {
                let [inner, count, _] = body.as_named(x, Shl)?;
                return (count == y).then(|| self.low(body, inner));
            }
            Iadd | Isub | Imul | And | Or | Xor => op.name,
            Shl if short_shift => Shl,
            Lshr | Ashr if short_shift && a.fits(Width::B32, false) => Lshr,
            Ashr if short_shift && a.fits(Width::B32, true) => Ashr,
            Udiv | Urem | Umin | Umax | Sdiv | Srem | Smin | Smax if word_reading(&[a, b]) == Some(false) => {
                unsigned(op.name)
            }
            Sdiv | Srem | Smin | Smax
                if word_reading(&[a, b, result]) == Some(true)
                    && (op.name == Smin
                        || op.name == Smax
                        || b.is_non_negative()
                        || a.bounds(true).0 > i32::MIN.into()) =>
            {
                op.name
            }
            _ => return None,
        };
        let mut kept = Permissions::empty();
        for signed in [false, true] {
            let fits = [a, b, result].iter().all(|range| range.fits(Width::B32, signed));
            kept.set(no_wrap(signed), fits && self.ranges.is_exact(body, value, signed));
        }
        let operands = [x, y].map(|operand| self.low(body, operand));
        Some(body.pure(Op::new(name, Width::B32).permitting(kept), &operands))
    }

    fn improve(&self, body: &mut Body, value: Value, op: Op, [x, y, _]: [Value; 3]) -> Option<Value> {
        use OpName::*;
        let is_binary = body.operands(value).len() == 2;
        let a = self.ranges.of(body, x);
        let b = self.ranges.of(body, if is_binary { y } else { x });
        let signed = matches!(op.name, Smin | Smax | Slt | Sle | Srem);
        let (left, right) = (a.bounds(signed), b.bounds(signed));
        match op.name {
            Trunc | Lo => self.low[x].map(|low| body.resize(low, op.result(), false)),
            Sext if a.is_non_negative() => Some(body.resize(self.latest(x), op.width, false)),
            Iabs if a.is_non_negative() => Some(self.latest(x)),
            Urem | Srem if left.0 >= 0 && left.1 < right.0 => Some(self.latest(x)),
            Ashr | Sdiv | Srem if a.is_non_negative() && b.is_non_negative() => {
                Some(body.op(unsigned(op.name), &[self.latest(x), self.latest(y)]))
            }
            Umin | Smin | Umax | Smax if left.1 <= right.0 || right.1 <= left.0 => {
                Some(self.latest(if (left.1 <= right.0) == matches!(op.name, Umin | Smin) { x } else { y }))
            }
            And if b.as_constant().is_some_and(|mask| a.bits & !mask == 0) => Some(self.latest(x)),
            Ieq | Ine | Ult | Ule | Slt | Sle => {
                let name = if word_reading(&[a, b])? { op.name } else { unsigned(op.name) };
                let operands = [x, y].map(|operand| self.low(body, operand));
                Some(body.op(name, &operands))
            }
            Stof | Utof => {
                let name = if word_reading(&[a])? { Some(Stof).filter(|&name| name == op.name)? } else { Utof };
                let low = self.low(body, x);
                Some(body.pure(Op::convert(name, op.width, Width::B32), &[low]))
            }
            _ => None,
        }
    }
}

/// The operation that does the same to operands that are not negative.
fn unsigned(name: OpName) -> OpName {
    use OpName::*;
    match name {
        Ashr => Lshr,
        Sdiv => Udiv,
        Srem => Urem,
        Smin => Umin,
        Smax => Umax,
        Slt => Ult,
        Sle => Ule,
        other => other,
    }
}
