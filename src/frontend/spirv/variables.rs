//! Variables outside functions: those in memory, built-in ones, and the resources that a Vulkan host binds.

use super::interface::Interface;
use cranelift_entity::entity_impl;
use spirv::{BuiltIn, Decoration, LinkageType, StorageClass};

use super::binary::{Id, Operands};
use super::constants::{Constant, Scalar};
use super::declarations::{Declarations, Definition};
use super::translate::descriptors_of;
use super::types::{NESTED_ARRAYS, array_of_descriptors};
use crate::Result;
use crate::base::collections::Map;
use crate::base::error::{Within, refuse};
use crate::frontend::lower::evaluate::Initialiser;
use crate::frontend::lower::kernel::Output;
use crate::frontend::lower::types::{Memory, Pointee, Pointer, Shape, Type};
use crate::ir::{Api, ArgumentKind, Binding, Descriptor, Global, GlobalData, Module, Space};

/// A variable in memory. It becomes a [`Global`] if an entry point reaches it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Variable(u32);
entity_impl!(Variable, "variable");

#[derive(Clone, Copy)]
pub struct VariableData<'a> {
    pub name: &'a str,
    pub space: Space,
    pub ty: &'a Type<'a>,
    pub align: u32,
    pub initializer: Option<Id>,
    /// The blocks in a kernel's shared memory all start at one address.
    pub is_shared_block: bool,
}

/// What a Vulkan kernel finds in its arguments.
pub struct Resource<'a> {
    pub name: &'a str,
    /// The arguments that hold it. A combined image sampler has two.
    pub kinds: &'a [ArgumentKind],
    /// The variable's type.
    pub ty: &'a Type<'a>,
    /// The bytes of the push constants.
    pub size: u32,
    pub read_only: bool,
    pub restrict: bool,
}

/// Local memory is aligned for the widest access, if the variable has room for one.
const WIDEST_ACCESS: u32 = 16;

impl<'a> Declarations<'a> {
    pub fn declare_variable(&mut self, ty: &'a Type<'a>, id: Id, mut operands: Operands<'a>) -> Result<Definition<'a>> {
        let class = operands.enumerant(StorageClass::from_u32)?;
        let initializer = operands.optional();
        let decorated = self.decorations.of(id);
        let name = self.name(id);
        let (element, is_array) =
            if let Shape::Descriptors(element) = ty.shape { (element, true) } else { (ty, false) };
        if let Shape::Handle(mut handle) = element.shape {
            handle.image.iter_mut().for_each(|image| image.volatile = decorated.is_volatile());
            let read_only = decorated.has(Decoration::NonWritable) || handle.image.is_none_or(|image| image.read_only);
            let resource = self.bound(id, self.arena.alloc(handle.ty()), is_array, read_only)?;
            return Ok(Definition::Resource(self.arena.alloc(resource)));
        }
        let pointer = Pointer { volatile: decorated.is_volatile(), ..ty.as_pointer()? };
        let pointee = self.pointee(pointer)?;
        if self.api == Api::Vulkan && Interface::takes(class, decorated) {
            let Pointee::Declared(declared) = pointer.pointee else { refuse!("{name} has no declared type") };
            let (space, align) = (Space::Private, pointee.align);
            let variable = self.variables.push(VariableData {
                name,
                space,
                ty: pointee,
                align,
                initializer,
                is_shared_block: false,
            });
            return Ok(Definition::Interface(Interface {
                id,
                declared,
                variable,
                is_output: class == StorageClass::Output,
            }));
        }
        if let Some(mut operands) = decorated.operands(Decoration::BuiltIn) {
            let memory = Memory::BuiltIn(operands.enumerant(BuiltIn::from_u32)?);
            return Ok(self.constant_pointer(Pointer { memory, ..pointer }, Constant::Null));
        }
        let linkage = decorated.operands(Decoration::LinkageAttributes);
        if linkage.is_some_and(|operands| operands.0.last() == Some(&(LinkageType::Import as u32))) {
            refuse!("the variable {name} is declared and not defined");
        }
        let space = match pointer.memory {
            _ if class == StorageClass::Input => refuse!("the input {name} is not a built-in variable"),
            Memory::Space(Space::Generic) => refuse!("the variable {name} has no storage class of its own"),
            Memory::Space(Space::Constant) if self.api == Api::OpenCl => Space::Constant,
            Memory::Space(space @ (Space::Global | Space::Local | Space::Private)) => space,
            _ => return Ok(Definition::Resource(self.arena.alloc(self.resource(id, class, pointer)?))),
        };
        if let Some(&constant) = self.tables.get(&id).filter(|&&constant| self.is_table(pointee, constant)) {
            let (ty, address) = self.table(name, pointee, constant);
            return Ok(Definition::Constant(ty, Constant::Scalar(address)));
        }
        let mut align = pointee.align.max(decorated.alignment());
        if space == Space::Local && self.api == Api::Vulkan && pointee.size.is_multiple_of(WIDEST_ACCESS) {
            align = align.max(WIDEST_ACCESS);
        }
        // OpenCL's local variables have no initial value, though producers write one.
        let initializer = initializer.filter(|_| space != Space::Local || self.api == Api::Vulkan);
        let is_shared_block = space == Space::Local && self.shared_blocks && self.is_block(pointer);
        if is_shared_block && !matches!(pointee.shape, Shape::Struct(_)) {
            refuse!("{name}: arrays of shared blocks are not supported");
        }
        let data = VariableData { name, space, ty: pointee, align, initializer, is_shared_block };
        let variable = self.variables.push(data);
        let address = Scalar::Address { variable, addend: 0, generic: false };
        Ok(self.constant_pointer(Pointer { align, ..pointer }, Constant::Scalar(address)))
    }

    fn constant_pointer(&self, pointer: Pointer<'a>, constant: Constant<'a>) -> Definition<'a> {
        Definition::Constant(self.arena.alloc(Type::pointer(pointer)), constant)
    }

    /// Whether it points to a `Block`, or to an array of them.
    fn is_block(&self, pointer: Pointer) -> bool {
        let Pointee::Declared(id) = pointer.pointee else { return false };
        self.decorations.of(id).has(Decoration::Block) || self.arrays_of_blocks.contains(&id)
    }

    fn resource(&self, id: Id, class: StorageClass, pointer: Pointer<'a>) -> Result<Resource<'a>> {
        let decorated = self.decorations.of(id);
        let name = self.name(id);
        let pointee = self.pointee(pointer)?;
        let (block, is_array) = match pointee.shape {
            Shape::Array(elements) if class != StorageClass::PushConstant => (elements.ty, true),
            _ => (pointee, false),
        };
        let members = match block.shape {
            Shape::Struct(members) => members,
            Shape::Array(_) if is_array => refuse!("{name}: {NESTED_ARRAYS}"),
            _ => refuse!("{name} is not a block"),
        };
        let to_block =
            if is_array { Pointer { pointee: Pointee::Known(block), stride: None, ..pointer } } else { pointer };
        let ty = self.arena.alloc(Type::pointer(Pointer { align: WIDEST_ACCESS, ..to_block }));
        if class == StorageClass::PushConstant {
            let kinds = &[ArgumentKind::Value];
            return Ok(Resource { name, kinds, ty, size: pointee.size, read_only: false, restrict: false });
        }
        let read_only = (class == StorageClass::Uniform && self.is_block(pointer))
            || decorated.has(Decoration::NonWritable)
            || members.iter().all(|member| member.read_only);
        self.bound(id, ty, is_array, read_only)
    }

    /// The resource whose descriptors give one `element`, or an array of them.
    fn bound(&self, id: Id, element: &'a Type<'a>, is_array: bool, read_only: bool) -> Result<Resource<'a>> {
        let binding = self.binding(id)?;
        let kind = |of: Descriptor| if is_array { ArgumentKind::Array(of, binding) } else { of.at(binding) };
        Ok(Resource {
            name: self.name(id),
            kinds: self.arena.alloc_slice_fill_iter(descriptors_of(element).into_iter().map(kind)),
            ty: if is_array { self.arena.alloc(array_of_descriptors(element)) } else { element },
            size: 0,
            read_only,
            restrict: self.decorations.of(id).is_restrict(read_only),
        })
    }

    fn binding(&self, id: Id) -> Result<Binding> {
        let decorated = self.decorations.of(id);
        let Some(binding) = decorated.number(Decoration::Binding) else { refuse!("{} has no binding", self.name(id)) };
        Ok(Binding { set: decorated.number(Decoration::DescriptorSet).unwrap_or(0), binding })
    }

    /// The bytes of a constant array of them, from `start` on.
    pub fn bytes_from(&mut self, variable: Variable, start: i64) -> Result<Option<Vec<u8>>> {
        let VariableData { space: Space::Constant, initializer: Some(initializer), ty, .. } = self.variables[variable]
        else {
            return Ok(None);
        };
        let byte = |(_, scalar)| if let Scalar::Bits(bits) = scalar { u8::try_from(bits).ok() } else { None };
        Ok(Some(self.scalars(initializer, ty, false)?.into_iter().skip(start as usize).map_while(byte).collect()))
    }

    /// Whether a private variable that only ever holds `constant` is better kept in constant memory.
    pub fn is_table(&self, ty: &Type, constant: Id) -> bool {
        ty.size > WIDEST_ACCESS && matches!(ty.shape, Shape::Array(_)) && self.constant(constant).is_ok()
    }

    /// A pointer to a copy of `constant` in constant memory.
    pub fn table(&mut self, name: &'a str, ty: &'a Type<'a>, constant: Id) -> (&'a Type<'a>, Scalar) {
        let space = Space::Constant;
        let align = ty.align.max(WIDEST_ACCESS);
        let data = VariableData { name, space, ty, align, initializer: Some(constant), is_shared_block: false };
        let variable = *self.table_variables.entry(constant).or_insert_with(|| self.variables.push(data));
        let pointer = Pointer::to(self.variables[variable].ty, Memory::Space(space), align);
        (self.arena.alloc(Type::pointer(pointer)), Scalar::Address { variable, addend: 0, generic: false })
    }
}

/// The variables that the entry points reach.
#[derive(Default)]
pub struct Globals {
    /// The kernels that have been enqueued, each with its handle.
    pub children: Vec<super::kernel::Child>,
    variables: Vec<(Global, Variable)>,
    numbers: Map<Variable, Global>,
}

impl Globals {
    /// The variable gets its initial value later.
    pub fn reach<'a>(&mut self, variable: Variable, data: VariableData<'a>, module: &mut Module<'a>) -> Global {
        *self.numbers.entry(variable).or_insert_with(|| {
            let global =
                module.globals.push(GlobalData::uninitialised(data.name, data.space, data.ty.size, data.align));
            self.variables.push((global, variable));
            global
        })
    }

    pub fn variable(&self, global: Global) -> Variable {
        self.variables[self.variables.partition_point(|&(other, _)| other < global)].1
    }

    /// Lays out the initial values, whose pointers may reach further variables.
    pub fn lay_out_all<'a>(mut self, declarations: &mut Declarations<'a>, output: &mut Output<'a>) -> Result<()> {
        let mut done = 0;
        while let Some(&(global, variable)) = self.variables.get(done) {
            let data = declarations.variables[variable];
            self.lay_out(declarations, data, output)
                .within(format_args!("variable {}", data.name))?
                .give_to(global, output);
            done += 1;
        }
        Ok(())
    }

    fn lay_out<'a>(
        &mut self,
        module: &mut Declarations<'a>,
        data: VariableData<'a>,
        output: &mut Output<'a>,
    ) -> Result<Initialiser> {
        let mut value = Initialiser::default();
        let (Space::Global | Space::Constant, Some(initializer)) = (data.space, data.initializer) else {
            return Ok(value);
        };
        for (leaf, scalar) in module.scalars(initializer, data.ty, true)? {
            if u64::from(leaf.offset) + u64::from(leaf.stored.bytes()) > data.ty.size.into() {
                refuse!("its initial value does not fit it");
            }
            if scalar != Scalar::Bits(0) {
                let scalar =
                    scalar.renamed(|variable| self.reach(variable, module.variables[variable], &mut output.module));
                value.put(0, leaf, scalar, output)?;
            }
        }
        Ok(value)
    }
}
