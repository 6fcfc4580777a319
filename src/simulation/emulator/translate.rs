//! Translates a vector instruction into loops over lanes, by partial evaluation of its meaning.

use std::cell::RefCell;

use super::lanes::{self, Body, DwordRows, Pass};
use super::wave::{EXEC, fixed_value, register};
use crate::isa::meaning::{self, Approximations, Bits, Domain, Mode, Operation, Primitive};
use crate::isa::{Data, Inst, Issue, Kind, Opcode, Operand, Target, Traits};
use crate::simulation::launch::JUNK;

/// Behind a wave's VGPRs lie a row of zeros, two for the first source after DPP or for the coefficients of an
/// interpolation, and the temporaries.
pub const DPP_ROW: u16 = 1;
const FIRST_TEMPORARY: u16 = 3;

pub struct Translation {
    /// It holds for this mode alone.
    pub mode: Mode,
    pub passes: Box<[Pass]>,
    /// How many rows it needs, with the VGPRs.
    pub rows: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    Constant(u64),
    Rows(DwordRows),
    /// The low or the high half of a row, which is not taken out unless a loop needs it so.
    Half {
        row: u16,
        high: bool,
    },
}

struct Recorder<'a> {
    target: &'a Target,
    approximations: Approximations,
    /// The row of zeros.
    zeros: u16,
    /// The results of pass `i` are temporaries `2 * i` and `2 * i + 1`.
    passes: RefCell<Vec<Pass>>,
}

/// One of an instruction's last loops, which change registers once every source has been read.
struct Write {
    pass: Pass,
    /// It copies a temporary to a VGPR.
    copies: bool,
}

const fn on_dwords(primitive: Primitive) -> Operation {
    Operation { primitive, from: 32, width: 32 }
}

pub fn translate(issue: &Issue, mode: Mode, approximations: Approximations, rows: u16, target: &Target) -> Translation {
    let recorder = Recorder { target, approximations, zeros: rows, passes: RefCell::default() };
    let writes: Vec<Write> = issue.insts().flat_map(|inst| recorder.instruction(inst, mode)).collect();
    let rows = usize::from(recorder.next_result()[0]);
    let mut passes = recorder.passes.take();

    let mut live = vec![false; rows];
    let read = |live: &mut [bool], pass: &Pass| {
        pass.operands.as_flattened().iter().for_each(|&row| live[usize::from(row)] = true)
    };
    writes.iter().for_each(|write| read(&mut live, &write.pass));
    passes.reverse();
    passes.retain(|pass| {
        let needed = pass.result.iter().any(|&row| live[usize::from(row)]);
        if needed {
            read(&mut live, pass);
        }
        needed
    });
    passes.reverse();

    // The last loop can write its VGPR itself.
    let last = passes.len().checked_sub(1);
    for Write { pass: write, copies } in writes {
        let computes =
            |last: usize| Some((last, passes[last].result.iter().position(|&row| row == write.operands[0][0])?));
        match last.filter(|_| copies).and_then(computes) {
            Some((last, dword)) => {
                passes[last].result[dword] = write.result[0];
                passes[last].masked = true;
            }
            None => passes.push(write),
        }
    }
    Translation { mode, passes: passes.into(), rows }
}

impl Recorder<'_> {
    fn instruction(&self, inst: &Inst, mode: Mode) -> Vec<Write> {
        let info = inst.opcode.info();
        let mut sources = [Value::Constant(0); 4];
        for ((value, &source), &kind) in sources.iter_mut().zip(&inst.sources).zip(&info.sources) {
            *value = self.source(source, kind);
        }
        if inst.modifiers.dpp.is_some() {
            let row = self.zeros + DPP_ROW;
            sources[0] = if info.sources[0].dwords == 2 { Value::Rows([row, row + 1]) } else { self.narrow(row) };
        }
        if info.traits.contains(Traits::INTERPOLATES) {
            sources[0] = self.narrow(self.zeros + DPP_ROW);
        }
        if matches!(inst.opcode, Opcode::V_INTERP_P1_F32 | Opcode::V_INTERP_P10_F32) {
            sources[2] = self.narrow(self.zeros + DPP_ROW + 1);
        }
        let (first, second) = match inst.opcode {
            Opcode::V_INTERP_MOV_F32 => (sources[0], None),
            Opcode::V_MBCNT_LO_U32_B32 | Opcode::V_MBCNT_HI_U32_B32 => {
                let dword = (inst.opcode == Opcode::V_MBCNT_HI_U32_B32).into();
                let below = self.narrow(self.record(self.pass(lanes::lower_lanes, self.zeros, dword))[0]);
                let ones = self.apply(on_dwords(Primitive::And), [sources[0], below, below]);
                let count = self.apply(on_dwords(Primitive::Popcount), [ones; 3]);
                (self.apply(on_dwords(Primitive::Add), [count, sources[1], sources[1]]), None)
            }
            opcode => {
                meaning::evaluate(self, opcode, &inst.modifiers, mode, &sources).expect("arithmetic has a meaning")
            }
        };
        let gather = |value, register: u16| Write {
            pass: self.pass(lanes::gather, self.temporary(value, 0), register.into()),
            copies: false,
        };
        let to_vgpr =
            |vgpr, body, from, shift| Pass { result: [vgpr; 2], masked: true, ..self.pass(body, from, shift) };
        if info.writes_exec {
            return vec![gather(first, EXEC)];
        }
        let mut writes = Vec::new();
        // A swap's second result goes to the half that its first source names.
        let high = [meaning::writes_high_half(inst.opcode, &inst.modifiers), inst.modifiers.op_sel & 1 != 0];
        let values = [first].into_iter().chain(second).zip(high);
        for (((value, high), &result), kind) in values.zip(&inst.results).zip(&info.results) {
            let Operand::Vgpr { first: vgpr, count } = result else {
                writes.extend(register(result).map(|register| gather(value, register)));
                continue;
            };
            let dword = |value| Bits { domain: self, value, width: 32 };
            let placed = inst.modifiers.sdwa.map(|sdwa| sdwa.place(dword(value), dword(self.narrow(vgpr))).value);
            let from = self.temporary(placed.unwrap_or(value), 0);
            if kind.data.is_half() && placed.is_none() && !self.target.clears_high_half(inst.opcode) {
                let shift = if high { 16 } else { 0 };
                writes.push(Write { pass: to_vgpr(vgpr, lanes::write_half, from, shift), copies: false });
            } else {
                writes.push(Write { pass: to_vgpr(vgpr, lanes::copy, from, 0), copies: true });
            }
            if count == 2 {
                let spoiled = self.target.keeps_apart(inst.opcode) && inst.spoils_high_dword();
                let value = if spoiled { Value::Constant(u64::from(JUNK) << 32) } else { value };
                writes.push(Write { pass: to_vgpr(vgpr + 1, lanes::copy, self.temporary(value, 1), 0), copies: true });
            }
        }
        writes
    }

    fn source(&self, source: Operand, kind: Kind) -> Value {
        let from_scalar = |body, register: u16| self.record(self.pass(body, self.zeros, register.into()))[0];
        match (source, register(source)) {
            (Operand::Vgpr { first, count: 1 }, _) => self.narrow(first),
            (Operand::Vgpr { first, .. }, _) => Value::Rows([first, first + 1]),
            (_, Some(register)) if kind.data == Data::Mask => self.narrow(from_scalar(lanes::spread, register)),
            (_, Some(register)) if kind.dwords == 1 => self.narrow(from_scalar(lanes::scalar, register)),
            (_, Some(register)) => {
                Value::Rows([register, register + 1].map(|register| from_scalar(lanes::scalar, register)))
            }
            (Operand::Constant(mask), _) if kind.data == Data::Mask => {
                let operands = [self.rows(Value::Constant(mask)); 3];
                self.narrow(self.record(Pass { operands, ..self.pass(lanes::spread_value, self.zeros, 0) })[0])
            }
            (_, None) => Value::Constant(fixed_value(source, kind.dwords)),
        }
    }

    fn narrow(&self, row: u16) -> Value {
        Value::Rows([row, self.zeros])
    }

    fn next_result(&self) -> DwordRows {
        let low = self.zeros + FIRST_TEMPORARY + 2 * self.passes.borrow().len() as u16;
        [low, low + 1]
    }

    fn pass(&self, body: Body, operand: u16, immediate: u32) -> Pass {
        let operands = [[operand, self.zeros]; 3];
        let operation = on_dwords(Primitive::Resize);
        Pass { body, operation, result: [self.zeros; 2], operands, immediate, masked: false }
    }

    fn record(&self, pass: Pass) -> DwordRows {
        let result = self.next_result();
        self.passes.borrow_mut().push(Pass { result, ..pass });
        result
    }

    fn rows(&self, value: Value) -> DwordRows {
        let splat =
            |word| if word == 0 { self.zeros } else { self.record(self.pass(lanes::constant, self.zeros, word))[0] };
        match value {
            Value::Rows(rows) => rows,
            Value::Half { row, high } => {
                let (primitive, bits) = if high { (Primitive::Lshr, 16) } else { (Primitive::And, 0xffff) };
                let bits = Value::Constant(bits);
                self.rows(self.apply(on_dwords(primitive), [self.narrow(row), bits, bits]))
            }
            Value::Constant(bits) => [splat(bits as u32), splat((bits >> 32) as u32)],
        }
    }

    /// One dword of a value, in a row that no write can change.
    fn temporary(&self, value: Value, dword: usize) -> u16 {
        match self.rows(value)[dword] {
            row if row < self.zeros + FIRST_TEMPORARY => self.record(self.pass(lanes::copy, row, 0))[0],
            row => row,
        }
    }

    /// Operations that only take values apart or put them together, and those that have a cheaper equal.
    fn shortcut(&self, operation: Operation, [x, y, z]: [Value; 3]) -> Option<Value> {
        use Primitive::*;
        let Operation { primitive, from, width } = operation;
        let with_constant = |primitive, value, bits| {
            self.apply(on_dwords(primitive), [value, Value::Constant(bits), Value::Constant(bits)])
        };
        let cut = |value| with_constant(And, value, (1 << width) - 1);
        Some(match primitive {
            Add | Shl if matches!(y, Value::Constant(0)) => x,
            Resize if width > from => x,
            Resize if width == 32 => self.narrow(self.rows(x)[0]),
            Resize | High if width == 16 => Value::Half { row: self.rows(x)[0], high: primitive == High },
            Resize => cut(self.narrow(self.rows(x)[0])),
            High if from == 64 => self.narrow(self.rows(x)[1]),
            Join if from == 32 => Value::Rows([x, y].map(|half| self.rows(half)[0])),
            High => with_constant(Lshr, x, width.into()),
            _ if from >= 32 || width > 32 => return None,
            And | Or | Xor | Select => self.apply(on_dwords(primitive), [x, y, z]),
            Eq | Ult => self.apply(Operation { from: 32, ..operation }, [x, y, z]),
            Add | Sub | Mul => cut(self.apply(on_dwords(primitive), [x, y, z])),
            _ => return None,
        })
    }
}

impl Domain for Recorder<'_> {
    type Value = Value;

    fn constant(&self, _: u8, bits: u64) -> Value {
        Value::Constant(bits)
    }

    #[inline(never)]
    fn apply(&self, operation: Operation, operands: [Value; 3]) -> Value {
        if let [Value::Constant(x), Value::Constant(y), Value::Constant(z)] = operands {
            return Value::Constant(self.approximations.apply(operation, [x, y, z]));
        }
        if let Some(value) = self.shortcut(operation, operands) {
            return value;
        }
        let [x, y, z] = operands;
        let pass = match (lanes::constant_shift(operation), z) {
            _ if self.approximations.affect(operation) => {
                let pass = self.pass(lanes::approximate, self.zeros, self.approximations as u32);
                Pass { operands: [self.rows(x); 3], ..pass }
            }
            (Some(body), Value::Constant(count)) => {
                let below = if operation.primitive == Primitive::Funnel { self.rows(y) } else { [self.zeros; 2] };
                Pass { operands: [self.rows(x), below, below], ..self.pass(body, self.zeros, count as u32) }
            }
            _ if lanes::takes_halves(operation) => {
                let is_high = |index: &usize| matches!(operands[*index], Value::Half { high: true, .. });
                let highs = (0..3).filter(is_high).map(|index| 1 << index).sum();
                let rows =
                    |value| if let Value::Half { row, .. } = value { [row, self.zeros] } else { self.rows(value) };
                let second = rows(y);
                let operands = [rows(x), second, if y == z { second } else { rows(z) }];
                Pass { operands, ..self.pass(lanes::body(operation), self.zeros, highs) }
            }
            _ => {
                let second = self.rows(y);
                let third = if y == z { second } else { self.rows(z) };
                Pass { operands: [self.rows(x), second, third], ..self.pass(lanes::body(operation), self.zeros, 0) }
            }
        };
        let result = self.record(Pass { operation, ..pass });
        if operation.width > 32 { Value::Rows(result) } else { self.narrow(result[0]) }
    }
}
