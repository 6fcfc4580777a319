//! Translates an entry point with all that it calls, and lays out its arguments.

use std::collections::BTreeMap;

use super::binary::Id;
use super::declarations::{Declarations, Entry};
use super::modes::{self, Widths};
use super::translate::Translator;
use super::variables::{Globals, Resource, Variable, VariableData};
use super::{limits, reconvergence, sizes};
use crate::Result;
use crate::base::collections::Set;
use crate::base::error::{Within, refuse};
use crate::frontend::Options;
use crate::frontend::lower::Lowering;
use crate::frontend::lower::kernel::{CallGraph, Kernel, Modes, Output};
use crate::ir::{
    self, Argument, ArgumentKind, Binding, Block, Builder, Denormals, Descriptor, Function, FunctionId, Global,
    GlobalData, Kind, Module, Signature, Space, Width,
};

/// Orders a Vulkan kernel's arguments: a binding, and what is bound there. A sampler comes after its image, and an
/// array after a single descriptor.
type ArgumentOrder = (Option<Binding>, Option<Descriptor>, bool, Option<u32>);

/// What a kernel that is being translated has reached so far.
pub struct Reached {
    pub calls: CallGraph<Id>,
    resources: BTreeMap<ArgumentOrder, Argument>,
    /// The instructions in entry blocks whose offsets count from a descriptor that has no place yet.
    descriptor_reads: Vec<(FunctionId, usize, ArgumentOrder)>,
    /// The local and private variables that the kernel must give their initial values.
    pub initialised: Vec<Variable>,
    is_initialised: Set<Variable>,
    /// The memory of the shared blocks, which all start at its first byte.
    shared_blocks: Option<Global>,
    /// The floats whose denormal results must be flushed.
    pub flushed: Widths,
    /// In an enqueued kernel, the size of its first argument until that has been read.
    pub block_bytes: Option<u64>,
    /// The inputs of a stage, and the variable with the slopes of its barycentric coordinates, if it needs those.
    pub inputs: Vec<super::interface::Interface>,
    pub slopes: Option<Global>,
}

/// A kernel that is made of a block's function, as another enqueues that.
#[derive(Clone, Copy)]
pub struct Child {
    pub function: Id,
    pub block_bytes: u64,
    pub handle: Global,
    /// Those of the first kernel that enqueues it.
    pub modes: Modes,
}

impl Child {
    pub fn name(index: usize) -> String {
        format!("__block.{index}")
    }
}

impl Reached {
    pub fn new(calls: CallGraph<Id>, flushed: Widths) -> Self {
        Self {
            calls,
            resources: BTreeMap::new(),
            descriptor_reads: Vec::new(),
            initialised: Vec::new(),
            is_initialised: Set::default(),
            shared_blocks: None,
            flushed,
            block_bytes: None,
            inputs: Vec::new(),
            slopes: None,
        }
    }

    /// Makes room for one more shared block.
    pub fn shared_blocks<'a>(&mut self, block: VariableData<'a>, module: &mut Module<'a>) -> Global {
        let empty = || module.globals.push(GlobalData::uninitialised(block.name, Space::Local, 0, 1));
        let global = *self.shared_blocks.get_or_insert_with(empty);
        let data = &mut module.globals[global];
        data.size = data.size.max(block.ty.size);
        data.align = data.align.max(block.align);
        global
    }

    pub fn initialise(&mut self, variable: Variable) {
        if self.is_initialised.insert(variable) {
            self.initialised.push(variable);
        }
    }

    /// Notes that the current function uses a resource, and reads its descriptor with these instructions of its entry.
    pub fn bind(&mut self, resource: &Resource, kind: ArgumentKind, reads: std::ops::Range<usize>) {
        let &Resource { name, size, read_only, restrict, .. } = resource;
        let array = if let ArgumentKind::Array(descriptor, _) = kind { Some(descriptor) } else { None };
        let place = (kind.binding(), array, matches!(kind, ArgumentKind::Sampler(_)), kind.size());
        let size = kind.size().unwrap_or(size);
        let fresh = Argument { name: name.into(), kind, offset: 0, size, align: 4, restrict, read_only };
        let argument = self.resources.entry(place).or_insert(fresh);
        argument.size = argument.size.max(size);
        argument.restrict &= restrict;
        argument.read_only &= read_only;
        let function = self.calls.current();
        self.descriptor_reads.extend(reads.map(|index| (function, index, place)));
    }

    /// The push constants come first, and then the descriptors in the order of their sets and bindings.
    fn place_resources(&mut self, module: &mut Module, signature: &mut Signature) {
        let mut arguments: Vec<_> = self.resources.values_mut().collect();
        for same in arguments.chunk_by_mut(|a, b| a.kind.binding() == b.kind.binding()) {
            // What is written through one view of a binding may be read through another.
            let is_memory = |it: &Argument| {
                !matches!(it.kind, ArgumentKind::Sampler(_) | ArgumentKind::Array(Descriptor::Sampler, _))
            };
            if same.iter().filter(|it| is_memory(it)).count() > 1 && same.iter().any(|it| !it.read_only) {
                same.iter_mut().for_each(|argument| argument.restrict = false);
            }
        }
        let mut end = 0u32;
        for argument in arguments {
            argument.offset = end.next_multiple_of(16);
            end = argument.offset + argument.size;
        }
        for &(function, index, place) in &self.descriptor_reads {
            if let Kind::Argument(offset) = &mut module.functions[function].blocks[Block::ENTRY].insts[index].kind {
                *offset += self.resources[&place].offset;
            }
        }
        signature.arguments.extend(self.resources.values().cloned());
    }
}

pub fn translate<'a>(
    declarations: &mut Declarations<'a>,
    output: &mut Output<'a>,
    globals: &mut Globals,
    entry: Entry<'a>,
    child: Option<Child>,
    options: &Options,
) -> Result<()> {
    let arena = declarations.arena;
    let first = output.module.functions.next_key();
    let modes = match child.filter(|_| !declarations.modes.contains_key(&entry.function)) {
        Some(child) => child.modes,
        None => Modes::of(declarations, entry, options)?,
    };
    let mut kernel = match child {
        Some(_) => Kernel::enqueued(entry.name, modes),
        None => Kernel::new(entry.name, declarations.api, modes, options.max_local_size),
    };
    kernel.signature.shader = modes::shader(declarations, entry)?;
    kernel.signature.null_is_zero = declarations.api == ir::Api::OpenCl || declarations.variable_pointers;
    let mut flushed = modes::flushed(declarations.modes.get(&entry.function).into_iter().flatten());
    flushed.retain(|width| *width != Width::B32 || options.denormals != Some(Denormals::Keep));
    let mut reached = Reached::new(CallGraph::new(entry.function, first), flushed);
    reached.block_bytes = child.map(|child| child.block_bytes);
    let mut structured = Vec::new();
    while let Some(id) = reached.calls.advance() {
        let is_entry = reached.calls.current() == first;
        let mut function = Function::new(if is_entry { entry.name } else { declarations.name(id) });
        let lowering = Lowering::new(output, &mut kernel, &mut function);
        let translated = Translator::new(declarations, globals, &mut reached, lowering).function(id, is_entry);
        let loops = if is_entry { translated } else { translated.within(format_args!("function {}", function.name)) }?;
        structured.push((output.module.functions.push(function), loops));
    }
    let mut outermost = first;
    if kernel.stage().is_some() {
        output.module.functions[first].name = declarations.name(entry.function);
        let mut function = Function::new(entry.name);
        let lowering = Lowering::new(output, &mut kernel, &mut function);
        Translator::new(declarations, globals, &mut reached, lowering).surround(first, entry.interface)?;
        outermost = output.module.functions.push(function);
    }
    if !reached.initialised.is_empty() {
        let mut function = Function::new("initialise");
        let lowering = Lowering::new(output, &mut kernel, &mut function);
        Translator::new(declarations, globals, &mut reached, lowering).initialise_variables()?;
        let call = Kind::Call(output.module.functions.push(function));
        Builder::new(arena, &mut output.module.functions[first], Block::ENTRY).inst(call, &[], &[]);
    }
    reconvergence::reconverge(&mut output.module, arena, &structured);
    reached.place_resources(&mut output.module, &mut kernel.signature);
    for &(id, _) in structured.iter().filter(|_| kernel.signature.exact_sizes) {
        sizes::round_up(&mut Builder::new(arena, &mut output.module.functions[id], Block::ENTRY));
    }
    if kernel.signature.hidden_offset() > limits::ARGUMENT_SIZE {
        refuse!("its arguments take more than the limit of {} bytes", limits::ARGUMENT_SIZE);
    }
    output.module.kernels.push(ir::Kernel { function: outermost, signature: kernel.signature });
    Ok(())
}
