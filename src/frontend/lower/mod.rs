//! What the readers share: the lowering of operations, accesses and built-in functions to scalar IR.
//!
//! An operation goes by the name that SPIR-V has for it, whichever reader asks.

pub mod addresses;
pub mod arithmetic;
pub mod atomics;
mod composites;
pub mod control;
pub mod copies;
mod enqueue;
pub mod evaluate;
mod events;
pub mod expression;
mod glsl;
pub mod groups;
pub mod handles;
pub mod images;
pub mod kernel;
pub mod limits;
pub mod memory;
pub mod named;
mod narrow_groups;
mod opencl;
mod pipes;
mod printf;
mod records;
pub mod samples;
mod stages;
pub mod types;
mod vectors;
mod work_items;
pub mod worklist;

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};
use spirv::{BuiltIn, FPRoundingMode, Op};
use std::sync::LazyLock;

use self::addresses::align_after;
use self::arithmetic::Marks;
use self::kernel::{Kernel, Output};
use self::memory::adjacent;
use self::types::{Leaf, Leaves, Memory, Pointer, Shape, Type};
use crate::base::collections::Map;
use crate::base::error::refuse;
use crate::frontend::math::{self, Conversion, Function, Number};
use crate::ir::OpName::*;
use crate::ir::{
    self, Access, Api, Block, Builder, Global, ImageAction, Input, Kind, OpName, Permissions, Scan, Scope, Space,
    Terminator, Value, Width,
};
use crate::{Error, Result};

/// A value of the source, as the scalars that it is made of.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub ty: &'a Type<'a>,
    pub parts: &'a [Value],
}

pub type Parts = SmallVec<[Value; 4]>;
pub type Objects<'a> = SmallVec<[Object<'a>; 6]>;

pub const WORD: &Type = &Type::int(Width::B32);
pub const LONG: &Type = &Type::int(Width::B64);

impl Object<'_> {
    pub fn scalar(self) -> Result<Value> {
        if let [value] = *self.parts { Ok(value) } else { refuse!("a scalar is needed") }
    }
}

pub fn misfit() -> Error {
    Error::new("its operands and its result do not fit it")
}

/// Refuses an operation unless its operands and its result have the shapes that it needs.
pub fn fits(condition: bool) -> Result<()> {
    if condition { Ok(()) } else { Err(misfit()) }
}

pub fn exactly<T: Copy, const N: usize>(operands: &[T]) -> Result<[T; N]> {
    operands.try_into().map_err(|_| misfit())
}

/// Why an instruction is refused, by the name of its feature where it has one.
pub fn unsupported(op: Op) -> Error {
    let name = format!("{op:?}");
    let among = |words: &[&str]| words.iter().any(|word| name.contains(word));
    Error::new(if among(&["PipeStorage"]) {
        "pipes at program scope are not supported"
    } else if among(&["Sparse"]) {
        "sparse images are not supported"
    } else if among(&["Image", "Sampler"]) {
        "this use of images is not supported"
    } else if among(&["CooperativeMatrix"]) {
        "cooperative matrices are supported only as SPV_KHR_cooperative_matrix has them"
    } else {
        "this instruction is not supported here"
    })
}

/// Appends to one function of a kernel.
///
/// The entry block is a prologue that holds constants and descriptors, as it dominates all their uses.
pub struct Lowering<'t, 'a> {
    pub output: &'t mut Output<'a>,
    pub kernel: &'t mut Kernel,
    pub b: Builder<'t, 'a>,
    constants: Map<(Width, u64), Value>,
    pub known: SecondaryMap<Value, Option<u64>>,
    /// Whether the current instruction has asked for an operation that does not exist at its operands' widths.
    pub ill_typed: bool,
}

impl<'t, 'a> Lowering<'t, 'a> {
    pub fn new(output: &'t mut Output<'a>, kernel: &'t mut Kernel, function: &'t mut ir::Function<'a>) -> Self {
        let b = Builder::new(output.arena, function, Block::ENTRY);
        Self { output, kernel, b, constants: Map::default(), known: SecondaryMap::new(), ill_typed: false }
    }

    pub fn api(&self) -> Api {
        self.kernel.signature.api
    }

    /// An operation on values, whether an instruction or the name of a built-in function has asked for it.
    pub fn apply(&mut self, op: Op, ty: &'a Type<'a>, operands: &[Object<'a>], marks: Marks) -> Result<Parts> {
        if let Some(parts) = self.arithmetic(op, ty, operands, marks)? {
            return Ok(parts);
        }
        let is_opencl = self.api() == Api::OpenCl;
        let common = [
            Self::composite,
            Self::on_generic_pointer,
            Self::synchronisation,
            Self::group,
            Self::image,
            Self::derivative,
        ];
        let queues = [Self::on_pipe, Self::on_event, Self::on_queue].into_iter().filter(|_| is_opencl);
        for family in common.into_iter().chain(queues) {
            if let Some(parts) = family(self, op, ty, operands)? {
                return Ok(parts);
            }
        }
        Err(unsupported(op))
    }

    pub fn object(&self, ty: &'a Type<'a>, parts: &[Value]) -> Object<'a> {
        Object { ty, parts: self.b.arena.alloc_slice_copy(parts) }
    }

    /// An operand that the instruction gives as a number, in the form that the others have.
    pub fn literal(&mut self, number: u32) -> Object<'a> {
        let value = self.word(number);
        self.object(WORD, &[value])
    }

    pub fn in_prologue<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let block = std::mem::replace(&mut self.b.block, Block::ENTRY);
        let line = std::mem::take(&mut self.b.line);
        let built = build(self);
        self.b.block = block;
        self.b.line = line;
        built
    }

    pub fn undefined(&mut self, width: Width) -> Value {
        self.in_prologue(|t| t.b.value(Kind::Undefined, &[], width))
    }

    pub fn undefined_parts(&mut self, ty: &Type) -> Result<Parts> {
        Ok(ty.leaves()?.iter().map(|leaf| self.undefined(leaf.width)).collect())
    }

    pub fn constant(&mut self, width: Width, bits: u64) -> Value {
        let bits = bits & width.mask();
        if let Some(&value) = self.constants.get(&(width, bits)) {
            return value;
        }
        let value = self.in_prologue(|t| t.b.constant(width, bits));
        self.constants.insert((width, bits), value);
        self.known[value] = Some(bits);
        value
    }

    pub fn word(&mut self, number: u32) -> Value {
        self.constant(Width::B32, number.into())
    }

    /// A constant as wide as `model`.
    pub fn like(&mut self, model: Value, bits: u64) -> Value {
        self.constant(self.b.width(model), bits)
    }

    /// The value of an operand that is a constant scalar.
    pub fn number(&self, object: Object) -> Option<u64> {
        self.known[object.scalar().ok()?]
    }

    pub fn pure(&mut self, op: ir::Op, operands: &[Value]) -> Value {
        self.ill_typed |= !op.is_valid() || !op.operands().eq(operands.iter().map(|&value| self.b.width(value)));
        self.b.pure(if op.name.is_float_arithmetic() { op.permitting(self.b.permissions) } else { op }, operands)
    }

    pub fn op(&mut self, name: OpName, operands: &[Value]) -> Value {
        self.op_permitting(name, Permissions::empty(), operands)
    }

    pub fn op_permitting(&mut self, name: OpName, no_wrap: Permissions, operands: &[Value]) -> Value {
        let width = match name.shape() {
            ir::Shape::Pair | ir::Shape::OfWords => name.widths()[0],
            _ => self.b.width(operands[usize::from(name == Select)]),
        };
        self.pure(ir::Op::new(name, width).permitting(no_wrap), operands)
    }

    /// One of the IR's conversions.
    pub fn op_to(&mut self, name: OpName, to: Width, value: Value) -> Value {
        self.pure(ir::Op::convert(name, to, self.b.width(value)), &[value])
    }

    /// Combines values from the left. There must be one at least.
    pub fn fold(&mut self, name: OpName, values: &[Value]) -> Result<Value> {
        values.iter().copied().reduce(|sum, value| self.emit((name, sum, value))).ok_or_else(misfit)
    }

    pub fn resize(&mut self, value: Value, to: Width, signed: bool) -> Value {
        match self.known[value] {
            Some(bits) if signed => self.constant(to, self.b.width(value).signed(bits) as u64),
            Some(bits) => self.constant(to, bits),
            None => self.b.resize(value, to, signed),
        }
    }

    pub fn convert(&mut self, value: Value, conversion: Conversion) -> Value {
        let least = |number| if number == math::Number::Float { Width::B16 } else { Width::B8 };
        if self.b.width(value) < least(conversion.from) || conversion.width < least(conversion.to) {
            self.ill_typed = true;
            return value;
        }
        math::convert(&mut self.b, value, conversion)
    }

    pub fn float_to(&mut self, value: Value, width: Width) -> Value {
        if self.b.width(value) == width { value } else { self.op_to(Fconvert, width, value) }
    }

    /// A function of the math library, with as many results as it has.
    pub fn math(&mut self, function: math::Function, arguments: &[Value]) -> SmallVec<[Value; 2]> {
        let width = self.b.width(arguments[0]);
        let widths = arguments.iter().map(|&argument| self.b.width(argument));
        if width < Width::B16 || !widths.eq(function.parameters(width)) {
            self.ill_typed = true;
            return smallvec![arguments[0]; 2];
        }
        math::call(&mut self.b, function, arguments, self.kernel.modes.denormals)
    }

    /// Applies `scalar` to each component. A scalar operand among vectors stands for all components.
    pub fn map_any(
        &mut self,
        operands: &[Object],
        mut scalar: impl FnMut(&mut Self, &[Value]) -> Value,
    ) -> Result<Parts> {
        let count = operands.iter().map(|operand| operand.parts.len()).max().unwrap_or(0);
        fits(count > 0 && operands.iter().all(|operand| [1, count].contains(&operand.parts.len())))?;
        let components = (0..count).map(|index| {
            let values: Parts =
                operands.iter().map(|operand| operand.parts[index.min(operand.parts.len() - 1)]).collect();
            scalar(self, &values)
        });
        Ok(components.collect())
    }

    pub fn map<const N: usize>(
        &mut self,
        operands: &[Object],
        mut scalar: impl FnMut(&mut Self, [Value; N]) -> Value,
    ) -> Result<Parts> {
        let operands: [Object; N] = exactly(operands)?;
        self.map_any(&operands, |t, values| scalar(t, std::array::from_fn(|index| values[index])))
    }

    /// One IR operation on each component.
    pub fn map_op(&mut self, name: OpName, operands: &[Object]) -> Result<Parts> {
        fits(operands.len() == ir::Op::new(name, Width::B32).operands().len())?;
        self.map_any(operands, |t, values| t.op(name, values))
    }

    pub fn map_math(&mut self, function: math::Function, operands: &[Object]) -> Result<Parts> {
        self.map_any(operands, |t, values| t.math(function, values)[0])
    }

    /// Both results of a function that has two, each for all components.
    pub fn map_math_pair(&mut self, function: math::Function, operands: &[Object]) -> Result<[Parts; 2]> {
        let mut seconds = Parts::new();
        let firsts = self.map_any(operands, |t, values| {
            let results = t.math(function, values);
            seconds.push(results[1]);
            results[0]
        })?;
        Ok([firsts, seconds])
    }
}
