//! All that a module says outside its function bodies.

use bumpalo::Bump;
use cranelift_entity::PrimaryMap;
use spirv::{AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryModel, Op};

use super::binary::{Generator, Id, Instruction, Operands};
use super::constants::Constant;
use super::decorations::{self, Decorations};
use super::modes::Widths;
use super::variables::{Resource, Variable, VariableData};
use crate::base::collections::{Map, Set};
use crate::base::error::{Within, refuse};
use crate::frontend::Options;
use crate::frontend::lower::limits::Expansion;
use crate::frontend::lower::types::Type;
use crate::ir::{Api, ArgumentKind};
use crate::isa::Target;
use crate::{Error, Result};

pub struct Declarations<'a> {
    pub arena: &'a Bump,
    pub api: Api,
    pub target: Target,
    pub generator: Generator,
    pub decorations: Decorations<'a>,
    pub entries: Vec<Entry<'a>>,
    pub modes: Map<Id, Vec<(ExecutionMode, Operands<'a>)>>,
    pub variables: PrimaryMap<Variable, VariableData<'a>>,
    /// The constant that overrides every entry point's local size.
    pub local_size: Option<Id>,
    /// Whether `FPFastMathMode` replaces the API's permissions, and does not add to them.
    pub float_controls: bool,
    /// Whether a Vulkan module may compare a pointer to shared memory with null.
    pub variable_pointers: bool,
    /// Whether the blocks in shared memory alias each other.
    pub shared_blocks: bool,
    /// Those of the float types that the module declares.
    pub float_widths: Widths,
    /// The user's values for specialisation constants that no constant has taken yet.
    pub unused_settings: Vec<(String, String)>,
    pub settings: Vec<(String, String)>,
    /// The private variables that only ever hold a constant.
    pub tables: Map<Id, Id>,
    /// The copy in constant memory of each of those constants.
    pub table_variables: Map<Id, Variable>,
    /// The array types whose elements are `Block`s, and not `BufferBlock`s.
    pub arrays_of_blocks: Set<Id>,
    /// The types of pipes and queues, which are otherwise integers.
    pub opaque_arguments: Map<Id, ArgumentKind>,
    /// The operands of each array type and each struct type.
    pub inner_types: Map<Id, &'a [Id]>,
    /// Whether it has the capability of clip distances, and that of cull distances.
    pub distances: [bool; 2],
    names: Map<Id, &'a str>,
    /// A declaration that is refused does no harm until an entry point needs it.
    definitions: Map<Id, Result<Definition<'a>, Box<Error>>>,
    pub expansion: &'a Expansion,
}

#[derive(Clone, Copy)]
pub enum Definition<'a> {
    Type(&'a Type<'a>),
    /// The address of a variable in memory is a constant too.
    Constant(&'a Type<'a>, Constant<'a>),
    Resource(&'a Resource<'a>),
    Interface(super::interface::Interface),
    /// From `OpFunction` up to `OpFunctionEnd`.
    Function(&'a [Instruction<'a>]),
    Instructions(InstructionSet<'a>),
    String(&'a str),
}

#[derive(Clone, Copy)]
pub enum InstructionSet<'a> {
    OpenCl,
    Glsl,
    ShaderDebugInfo,
    /// Its instructions mean nothing to the program.
    Ignored,
    Unknown(&'a str),
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub name: &'a str,
    pub model: ExecutionModel,
    pub function: Id,
    /// The variables that it names.
    pub interface: &'a [Id],
}

impl<'a> Declarations<'a> {
    pub fn read(bytes: &[u8], arena: &'a Bump, options: &Options) -> Result<Self> {
        let (generator, instructions) = super::binary::instructions(bytes, arena)?;
        let mut declarations = Self {
            arena,
            api: Api::OpenCl,
            target: options.target.clone(),
            generator,
            decorations: Decorations::default(),
            entries: Vec::new(),
            modes: Map::default(),
            variables: PrimaryMap::new(),
            local_size: None,
            float_controls: false,
            variable_pointers: false,
            shared_blocks: false,
            float_widths: Widths::new(),
            unused_settings: options.constants.clone(),
            settings: options.constants.clone(),
            tables: super::tables::private_tables(instructions),
            table_variables: Map::default(),
            arrays_of_blocks: Set::default(),
            opaque_arguments: Map::default(),
            inner_types: Map::default(),
            distances: [false; 2],
            names: Map::default(),
            definitions: Map::default(),
            expansion: arena.alloc(Expansion::default()),
        };
        let mut rest = instructions;
        while let Some(&instruction) = rest.first() {
            let length = match instruction.op {
                Op::Function => declarations.declare_function(rest),
                _ => declarations.declare(instruction).map(|()| 1),
            };
            rest = &rest[length.within(instruction)?..];
        }
        // A producer may make an entry point of a block's function, though no host could launch it.
        let blocks = instructions.iter().filter_map(|it| it.operands.0.get(2 + block_operand(it.op)?));
        let blocks: Set<Id> = blocks.copied().collect();
        // The Khronos translator's is a wrapper, with the function's name.
        let names: Set<&str> = blocks.iter().filter_map(|&block| declarations.given_name(block)).collect();
        declarations.entries.retain(|entry| !blocks.contains(&entry.function) && !names.contains(entry.name));
        Ok(declarations)
    }

    /// Gives the number of its instructions.
    fn declare_function(&mut self, from: &'a [Instruction<'a>]) -> Result<usize> {
        let [_, id] = { from[0].operands }.words()?;
        let Some(end) = from.iter().position(|instruction| instruction.op == Op::FunctionEnd) else {
            refuse!("the module is truncated: function {} has no end", self.name(id))
        };
        self.define(id, from[0], Ok(Definition::Function(&from[..end])))?;
        Ok(end + 1)
    }

    fn declare(&mut self, instruction: Instruction<'a>) -> Result<()> {
        let Instruction { op, mut operands, .. } = instruction;
        match op {
            Op::Nop | Op::Source | Op::SourceContinued | Op::SourceExtension | Op::MemberName | Op::Line => {}
            Op::NoLine | Op::Extension | Op::ModuleProcessed | Op::DecorationGroup | Op::TypeFunction => {}
            Op::ExtInstWithForwardRefsKHR => {}
            Op::AliasDomainDeclINTEL | Op::AliasScopeDeclINTEL | Op::AliasScopeListDeclINTEL => {}
            Op::Capability => match operands.enumerant(Capability::from_u32)? {
                Capability::FloatControls2 => self.float_controls = true,
                Capability::ClipDistance => self.distances[0] = true,
                Capability::CullDistance => self.distances[1] = true,
                Capability::VariablePointers => self.variable_pointers = true,
                Capability::WorkgroupMemoryExplicitLayoutKHR
                | Capability::WorkgroupMemoryExplicitLayout8BitAccessKHR
                | Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR => self.shared_blocks = true,
                // The others only permit instructions, types, modes and decorations, which are judged where they stand.
                _ => {}
            },
            Op::Name => {
                self.names.insert(operands.word()?, operands.string(self.arena)?);
            }
            _ if decorations::decorates(op) => self.decorations.add(instruction)?,
            Op::MemoryModel => {
                if operands.enumerant(AddressingModel::from_u32)? == AddressingModel::Physical32 {
                    refuse!("32-bit addressing is not supported: build the module for spir64 or spirv64");
                }
                let opencl = operands.enumerant(MemoryModel::from_u32)? == MemoryModel::OpenCL;
                self.api = if opencl { Api::OpenCl } else { Api::Vulkan };
            }
            Op::EntryPoint => {
                let model = operands.enumerant(ExecutionModel::from_u32)?;
                let function = operands.word()?;
                self.entries.push(Entry { name: operands.string(self.arena)?, model, function, interface: operands.0 });
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                let function = operands.word()?;
                let mode = operands.enumerant(ExecutionMode::from_u32)?;
                self.modes.entry(function).or_default().push((mode, operands));
            }
            Op::String => {
                let id = operands.word()?;
                let text = operands.string(self.arena)?;
                self.define(id, instruction, Ok(Definition::String(text)))?;
            }
            Op::ExtInstImport => {
                let id = operands.word()?;
                let set = match operands.string(self.arena)? {
                    "OpenCL.std" => InstructionSet::OpenCl,
                    "GLSL.std.450" => InstructionSet::Glsl,
                    "NonSemantic.Shader.DebugInfo.100" => InstructionSet::ShaderDebugInfo,
                    "OpenCL.DebugInfo.100" | "DebugInfo" | "SPIRV.debug" => InstructionSet::Ignored,
                    name if name.starts_with("NonSemantic.") => InstructionSet::Ignored,
                    name => InstructionSet::Unknown(name),
                };
                self.define(id, instruction, Ok(Definition::Instructions(set)))?;
            }
            // A `DebugSource` stands for the name of its file.
            Op::ExtInst => {
                if let &[_, id, set, number, file, ..] = operands.0
                    && let Ok(Definition::Instructions(InstructionSet::ShaderDebugInfo)) = self.definition(set)
                    && number == spirv::NonsemanticShaderDebuginfo100Op::DebugSource as u32
                {
                    self.define(id, instruction, self.definition(file))?;
                }
            }
            _ if declares_type(op) => {
                let id = operands.word()?;
                let ty = self.declare_type(op, id, operands).map(|ty| Definition::Type(self.arena.alloc(ty)));
                if op == Op::TypePointer {
                    self.definitions.remove(&id);
                }
                self.define(id, instruction, ty)?;
            }
            _ => {
                let [ty, id] = operands.words()?;
                let definition = self.ty(ty).and_then(|ty| match op {
                    Op::Variable => self.declare_variable(ty, id, operands),
                    _ => Ok(Definition::Constant(ty, self.declare_constant(instruction, ty, id, operands)?)),
                });
                let is_setting = matches!(op, Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse);
                let definition = if is_setting && self.setting(id).is_some() { Ok(definition?) } else { definition };
                self.define(id, instruction, definition)?;
            }
        }
        Ok(())
    }

    fn define(&mut self, id: Id, instruction: Instruction, definition: Result<Definition<'a>>) -> Result<()> {
        let place = |error: Error| if error.has_place() { error } else { error.within(instruction) };
        let definition = self.decorations.check(id).and(definition);
        match self.definitions.insert(id, definition.map_err(|error| Box::new(place(error)))) {
            None => Ok(()),
            Some(_) => refuse!("%{id} is defined twice"),
        }
    }

    pub fn definition(&self, id: Id) -> Result<Definition<'a>> {
        match self.definitions.get(&id) {
            Some(Ok(definition)) => Ok(*definition),
            Some(Err(error)) => Err(Error::clone(error)),
            None => refuse!("%{id} is not defined before its use"),
        }
    }

    pub fn definition_if_any(&self, id: Id) -> Option<Definition<'a>> {
        self.definitions.get(&id)?.as_ref().ok().copied()
    }

    /// The name by which other modules know an id, or else the one that it had in the source.
    pub fn given_name(&self, id: Id) -> Option<&'a str> {
        let linkage = self.decorations.of(id).operands(Decoration::LinkageAttributes);
        let linked = linkage.and_then(|mut operands| operands.string(self.arena).ok());
        linked.or_else(|| self.names.get(&id).copied()).filter(|name| !name.is_empty())
    }

    pub fn name(&self, id: Id) -> &'a str {
        self.given_name(id).unwrap_or_else(|| self.arena.alloc_str(&format!("%{id}")))
    }
}

/// Which operand, after the type and the result, is a block's function.
pub fn block_operand(op: Op) -> Option<usize> {
    use Op::*;
    match op {
        GetKernelWorkGroupSize | GetKernelPreferredWorkGroupSizeMultiple | GetKernelMaxNumSubgroups => Some(0),
        GetKernelNDrangeSubGroupCount | GetKernelNDrangeMaxSubGroupSize | GetKernelLocalSizeForSubgroupCount => Some(1),
        EnqueueKernel => Some(6),
        _ => None,
    }
}

fn declares_type(op: Op) -> bool {
    use Op::*;
    (TypeVoid..=TypeForwardPointer).contains(&op)
        || matches!(op, TypePipeStorage | TypeNamedBarrier | TypeUntypedPointerKHR | TypeCooperativeMatrixKHR)
        || matches!(op, TypeCooperativeMatrixNV | TypeRayQueryKHR | TypeAccelerationStructureKHR | TypeVectorIdEXT)
        || matches!(op, TypeTensorLayoutNV | TypeTensorViewNV)
}
