//! Translates function bodies. Each SPIR-V value becomes a list of scalars.

mod arguments;
mod arithmetic;
mod atomics;
mod composites;
mod control;
mod cooperative;
mod glsl;
mod groups;
mod images;
mod instruction;
mod memory;
mod named;
mod opencl;
mod pointers;
mod printf;
mod specialise;
mod vectors;
mod work_items;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

pub use self::specialise::evaluate;
use super::binary::Id;
use super::constants::Scalar;
use super::declarations::{Declarations, Definition};
use super::kernel::{Kernel, Output};
use super::types::{Shape, Type};
use super::variables::Variable;
use crate::collections::{Map, Set};
use crate::error::refuse;
use crate::ir::{self, Block, Builder, Kind, Line, OpName, Permissions, Space, Value, Width};
use crate::math::{self, Conversion};
use crate::{Error, Result};

/// A SPIR-V value.
#[derive(Clone, Copy)]
struct Object<'a> {
    ty: &'a Type<'a>,
    parts: &'a [Value],
}

type Parts = SmallVec<[Value; 4]>;
type Objects<'a> = SmallVec<[Object<'a>; 6]>;

const WORD: &Type = &Type::int(Width::B32);

impl Object<'_> {
    fn scalar(self) -> Result<Value> {
        match *self.parts {
            [value] => Ok(value),
            _ => refuse!("a scalar is needed"),
        }
    }
}

fn misfit() -> Error {
    Error::new("its operands and its result do not fit it")
}

fn exactly<T: Copy, const N: usize>(operands: &[T]) -> Result<[T; N]> {
    operands.try_into().map_err(|_| misfit())
}

/// Translates one function.
///
/// The entry block is a prologue that holds constants and descriptors, as it dominates all their uses.
pub struct Translator<'t, 'a> {
    declarations: &'t mut Declarations<'a>,
    output: &'t mut Output<'a>,
    kernel: &'t mut Kernel,
    b: Builder<'t, 'a>,
    objects: Map<Id, Object<'a>>,
    constants: Map<(Width, u64), Value>,
    known: SecondaryMap<Value, Option<u64>>,
    /// The variable and the offset that each constant pointer leads to.
    addresses: Map<Value, (Variable, i64)>,
    /// The function's variables that lie in constant memory, as they only ever hold one constant.
    tables: Set<Id>,
    /// Conditions that are taken to be false.
    never: Set<Id>,
    /// Whether the current instruction has asked for an operation that does not exist at its operands' widths.
    ill_typed: bool,
}

impl<'t, 'a> Translator<'t, 'a> {
    pub fn new(
        declarations: &'t mut Declarations<'a>,
        output: &'t mut Output<'a>,
        kernel: &'t mut Kernel,
        b: Builder<'t, 'a>,
    ) -> Self {
        let (objects, constants, known, addresses, tables, never) = Default::default();
        Self { declarations, output, kernel, b, objects, constants, known, addresses, tables, never, ill_typed: false }
    }

    fn get(&mut self, id: Id) -> Result<Object<'a>> {
        if let Some(&object) = self.objects.get(&id) {
            return Ok(object);
        }
        let object = match self.declarations.definition(id)? {
            Definition::Constant(ty, _) => {
                let scalars = self.declarations.scalars(id, ty, false)?;
                let parts: Parts = scalars.iter().map(|&(leaf, scalar)| self.materialise(leaf.width, scalar)).collect();
                self.object(ty, &parts)
            }
            Definition::Resource(resource) => self.resource(resource),
            _ => refuse!("%{id} is not a value"),
        };
        self.objects.insert(id, object);
        Ok(object)
    }

    fn get_all(&mut self, ids: &[Id]) -> Result<Objects<'a>> {
        ids.iter().map(|&id| self.get(id)).collect()
    }

    /// A value that must pass for one of type `ty`, where what more is known of a pointer is lost.
    fn get_as(&mut self, id: Id, ty: &Type) -> Result<&'a [Value]> {
        let object = self.get(id)?;
        if let (Shape::Pointer(have), Shape::Pointer(want)) = (object.ty.shape, ty.shape)
            && have.memory != want.memory
        {
            refuse!("the pointer %{id} does not lead into the memory that its use needs");
        }
        self.check(ty, object.parts)?;
        Ok(object.parts)
    }

    fn object(&self, ty: &'a Type<'a>, parts: &[Value]) -> Object<'a> {
        Object { ty, parts: self.b.arena.alloc_slice_copy(parts) }
    }

    /// An operand that the instruction gives as a number, in the form that the others have.
    fn literal(&mut self, number: u32) -> Object<'a> {
        let value = self.word(number);
        self.object(WORD, &[value])
    }

    fn check(&mut self, ty: &Type, parts: &[Value]) -> Result<()> {
        self.declarations.expand(parts.len())?;
        let fits = parts.len() == ty.scalars as usize
            && match ty.component().shape {
                Shape::Bool => parts.iter().all(|&part| self.b.width(part) == Width::B1),
                Shape::Int { width, .. } | Shape::Float(width) => parts.iter().all(|&part| self.b.width(part) == width),
                _ => ty.leaves()?.iter().zip(parts).all(|(leaf, &part)| self.b.width(part) == leaf.width),
            };
        if fits { Ok(()) } else { Err(misfit()) }
    }

    fn define(&mut self, id: Id, object: Object<'a>) -> Result<()> {
        self.check(object.ty, object.parts)?;
        match self.objects.insert(id, object) {
            None => Ok(()),
            Some(_) => refuse!("%{id} is defined twice"),
        }
    }

    fn in_prologue<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let place = (self.b.block, self.b.line);
        (self.b.block, self.b.line) = (Block::ENTRY, Line::default());
        let built = build(self);
        (self.b.block, self.b.line) = place;
        built
    }

    fn materialise(&mut self, width: Width, scalar: Scalar) -> Value {
        match scalar {
            Scalar::Bits(bits) => self.constant(width, bits),
            Scalar::Undefined => self.undefined(width),
            Scalar::Address { variable, addend, generic } => self.in_prologue(|t| {
                let start = t.address_of(variable);
                let mut address = if addend == 0 { start } else { t.op_with(OpName::Iadd, start, addend as u64) };
                if let (true, space @ (Space::Local | Space::Private)) =
                    (generic, t.declarations.variables[variable].space)
                {
                    address = t.b.value(Kind::ToGeneric(space), &[address], Width::B64);
                }
                t.addresses.insert(address, (variable, addend));
                t.resize(address, width, false)
            }),
        }
    }

    fn address_of(&mut self, variable: Variable) -> Value {
        let data = self.declarations.variables[variable];
        if matches!(data.space, Space::Local | Space::Private) && data.initializer.is_some() {
            self.kernel.initialise(variable);
        }
        self.b.value(Kind::GlobalAddress(self.output.globals.reach(variable)), &[], data.space.pointer())
    }

    fn undefined(&mut self, width: Width) -> Value {
        self.in_prologue(|t| t.b.value(Kind::Undefined, &[], width))
    }

    fn constant(&mut self, width: Width, bits: u64) -> Value {
        let bits = bits & width.mask();
        if let Some(&value) = self.constants.get(&(width, bits)) {
            return value;
        }
        let value = self.in_prologue(|t| t.b.constant(width, bits));
        self.constants.insert((width, bits), value);
        self.known[value] = Some(bits);
        value
    }

    fn word(&mut self, number: u32) -> Value {
        self.constant(Width::B32, number.into())
    }

    /// A constant as wide as `model`.
    fn like(&mut self, model: Value, bits: u64) -> Value {
        self.constant(self.b.width(model), bits)
    }

    fn float_like(&mut self, model: Value, number: f64) -> Value {
        self.like(model, self.b.width(model).float(number))
    }

    /// The value of an operand that is a constant scalar.
    fn number(&self, object: Object) -> Option<u64> {
        self.known[object.scalar().ok()?]
    }

    fn pure(&mut self, op: ir::Op, operands: &[Value]) -> Value {
        self.ill_typed |= !op.is_valid() || !op.operands().eq(operands.iter().map(|&value| self.b.width(value)));
        self.b.pure(if op.name.is_float_arithmetic() { op.permitting(self.b.permissions) } else { op }, operands)
    }

    fn op(&mut self, name: OpName, operands: &[Value]) -> Value {
        self.op_permitting(name, Permissions::empty(), operands)
    }

    fn op_permitting(&mut self, name: OpName, no_wrap: Permissions, operands: &[Value]) -> Value {
        let width = match name {
            OpName::Pack => Width::B64,
            _ => self.b.width(operands[usize::from(name == OpName::Select)]),
        };
        self.pure(ir::Op::new(name, width).permitting(no_wrap), operands)
    }

    fn op_with(&mut self, name: OpName, value: Value, bits: u64) -> Value {
        let constant = self.like(value, bits);
        self.op(name, &[value, constant])
    }

    fn op_with_float(&mut self, name: OpName, value: Value, number: f64) -> Value {
        let constant = self.float_like(value, number);
        self.op(name, &[value, constant])
    }

    fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.op(OpName::Select, &[condition, if_true, if_false])
    }

    /// Combines values from the left. There must be one at least.
    fn fold(&mut self, name: OpName, values: &[Value]) -> Result<Value> {
        values.iter().copied().reduce(|sum, value| self.op(name, &[sum, value])).ok_or_else(misfit)
    }

    fn resize(&mut self, value: Value, to: Width, signed: bool) -> Value {
        match self.known[value] {
            Some(bits) if signed => self.constant(to, self.b.width(value).signed(bits) as u64),
            Some(bits) => self.constant(to, bits),
            None => self.b.resize(value, to, signed),
        }
    }

    fn convert(&mut self, value: Value, conversion: Conversion) -> Value {
        let least = |number| if number == math::Number::Float { Width::B16 } else { Width::B8 };
        if self.b.width(value) < least(conversion.from) || conversion.width < least(conversion.to) {
            self.ill_typed = true;
            return value;
        }
        math::convert(&mut self.b, value, conversion)
    }

    fn float_to(&mut self, value: Value, width: Width) -> Value {
        if self.b.width(value) == width {
            return value;
        }
        self.pure(ir::Op::convert(OpName::Fconvert, width, self.b.width(value)), &[value])
    }

    /// A function of the math library, with as many results as it has.
    fn math(&mut self, function: math::Function, arguments: &[Value]) -> SmallVec<[Value; 2]> {
        let width = self.b.width(arguments[0]);
        let widths = arguments.iter().map(|&argument| self.b.width(argument));
        if width < Width::B16 || !widths.eq(function.parameters(width)) {
            self.ill_typed = true;
            return smallvec::smallvec![arguments[0]; 2];
        }
        math::call(&mut self.b, function, arguments, self.kernel.modes.denormals)
    }

    /// Applies `scalar` to each component. A scalar operand among vectors stands for all components.
    fn map_any(&mut self, operands: &[Object], mut scalar: impl FnMut(&mut Self, &[Value]) -> Value) -> Result<Parts> {
        let count = operands.iter().map(|operand| operand.parts.len()).max().unwrap_or(0);
        if count == 0 || operands.iter().any(|operand| ![1, count].contains(&operand.parts.len())) {
            return Err(misfit());
        }
        let components = (0..count).map(|index| {
            let values: Parts =
                operands.iter().map(|operand| operand.parts[index.min(operand.parts.len() - 1)]).collect();
            scalar(self, &values)
        });
        Ok(components.collect())
    }

    fn map<const N: usize>(
        &mut self,
        operands: &[Object],
        mut scalar: impl FnMut(&mut Self, [Value; N]) -> Value,
    ) -> Result<Parts> {
        let operands: [Object; N] = exactly(operands)?;
        self.map_any(&operands, |t, values| scalar(t, std::array::from_fn(|index| values[index])))
    }

    /// One IR operation on each component.
    fn map_op(&mut self, name: OpName, operands: &[Object]) -> Result<Parts> {
        if operands.len() != ir::Op::new(name, Width::B32).operands().len() {
            return Err(misfit());
        }
        self.map_any(operands, |t, values| t.op(name, values))
    }

    fn map_math(&mut self, function: math::Function, operands: &[Object]) -> Result<Parts> {
        self.map_any(operands, |t, values| t.math(function, values)[0])
    }

    /// Both results of a function that has two, each for all components.
    fn map_math_pair(&mut self, function: math::Function, operands: &[Object]) -> Result<[Parts; 2]> {
        let mut seconds = Parts::new();
        let firsts = self.map_any(operands, |t, values| {
            let results = t.math(function, values);
            seconds.push(results[1]);
            results[0]
        })?;
        Ok([firsts, seconds])
    }
}
