//! What outlasts one function: a kernel's modes and signature, the functions that it reaches, and the module.

use std::hash::Hash;

use bumpalo::Bump;
use cranelift_entity::EntityRef;

use super::limits::{ARGUMENT_SIZE, Expansion};
use crate::Result;
use crate::base::collections::Map;
use crate::base::error::{Within, refuse};
use crate::frontend::Options;
use crate::ir::device_queue::{MOST_WORK_ITEMS, handle};
use crate::ir::{
    Api, Argument, ArgumentKind, Denormals, FunctionId, Global, GlobalData, Module, Permissions, Signature, Space,
};
use crate::isa::Target;

/// What the runtime gives to a kernel's arguments, and to the local memory that one points to.
pub const RUNTIME_ALIGNMENT: u32 = 16;

/// What all kernels add to.
pub struct Output<'a> {
    pub arena: &'a Bump,
    pub module: Module<'a>,
    pub expansion: &'a Expansion,
    pub target: Target,
    files: Map<&'a str, u32>,
}

impl<'a> Output<'a> {
    pub fn new(arena: &'a Bump, expansion: &'a Expansion, target: &Target) -> Self {
        Self { arena, module: Module::default(), expansion, target: target.clone(), files: Map::default() }
    }

    /// Instructions are checked as they are read. This finds what is left, such as a use that no definition dominates.
    pub fn validated(self) -> Result<Module<'a>> {
        crate::ir::validate(&self.module).within("the module is invalid").map(|()| self.module)
    }

    pub fn file(&mut self, name: &'a str) -> u32 {
        *self.files.entry(name).or_insert_with(|| {
            self.module.files.push(name);
            self.module.files.len() as u32 - 1
        })
    }
}

/// What a kernel says of its work-groups and its floats.
#[derive(Clone, Copy)]
pub struct Modes {
    pub local_size: Option<[u32; 3]>,
    /// The size of a sub-group, if that is less than a wave.
    pub narrow_group: Option<u32>,
    pub denormals: Denormals,
    /// Those of a float operation without decorations.
    pub permissions: Permissions,
    /// Those that no decoration takes away.
    pub granted: Permissions,
    /// Whether conversions to 16 bits must round to the nearest even.
    pub nearest_halves: bool,
    /// Whether each four lanes are a quad, across which derivatives are taken.
    pub has_quads: bool,
}

impl Modes {
    pub const STRICT: Self = Self {
        local_size: None,
        narrow_group: None,
        denormals: Denormals::Keep,
        permissions: Permissions::empty(),
        granted: Permissions::empty(),
        nearest_halves: false,
        has_quads: false,
    };

    pub fn require_sub_groups(&mut self, size: u32, wave_size: u32) -> Result<()> {
        if size > wave_size || !size.is_power_of_two() {
            refuse!("it needs sub-groups of {size}, and the wave size is {wave_size}");
        }
        self.narrow_group = (size < wave_size).then_some(size);
        Ok(())
    }

    /// The options have the last word.
    pub fn overridden(mut self, options: &Options) -> Self {
        self.denormals = options.denormals.unwrap_or(self.denormals);
        if options.exact_division {
            self.granted -= Permissions::INEXACT | Permissions::APPROX;
        }
        self.granted |= options.granted();
        self
    }
}

/// A kernel that is being translated.
pub struct Kernel {
    pub modes: Modes,
    pub signature: Signature,
    /// Where the waves of a group meet.
    pub(super) exchange: Option<Global>,
}

impl Kernel {
    pub fn new(name: &str, api: Api, modes: Modes, max_local_size: u32) -> Self {
        let Modes { local_size, denormals, .. } = modes;
        let max_local_size = local_size.map_or(max_local_size, |size| size.iter().product());
        let signature = Signature { local_size, max_local_size, denormals, ..Signature::new(name, api) };
        Self { modes, signature, exchange: None }
    }

    /// One that other kernels enqueue. Their range may end in a smaller group.
    pub fn enqueued(name: &str, modes: Modes) -> Self {
        let modes = Modes { local_size: None, narrow_group: None, ..modes };
        let mut kernel = Self::new(name, Api::OpenCl, modes, MOST_WORK_ITEMS);
        kernel.signature.is_enqueued = true;
        kernel.signature.partial_groups = true;
        kernel
    }

    pub fn stage(&self) -> Option<crate::ir::Stage> {
        self.signature.shader.as_ref().map(|shader| shader.stage)
    }

    /// For the built-in functions, which know of a smaller last group only in an enqueued kernel.
    pub fn assume_whole_groups(&mut self) {
        self.signature.partial_groups &= self.signature.is_enqueued;
    }

    /// The next explicit argument, as a value of this size and alignment.
    pub fn next_argument(&self, name: Option<&str>, size: u64, align: u32) -> Result<Argument> {
        let arguments = &self.signature.arguments;
        let offset = arguments.last().map_or(0, |last| last.offset + last.size).next_multiple_of(align);
        if u64::from(offset) + size > ARGUMENT_SIZE.into() {
            refuse!("the arguments take more than the limit of {ARGUMENT_SIZE} bytes");
        }
        let name = name.map_or_else(|| format!("arg{}", arguments.len()), String::from);
        let kind = ArgumentKind::Value;
        Ok(Argument { name, kind, offset, size: size as u32, align, restrict: false, read_only: false })
    }
}

/// The variable through which the kernel of this name is enqueued.
pub fn handle_of<'a>(kernel: &str, arena: &'a Bump) -> GlobalData<'a> {
    let name = arena.alloc_str(&[kernel, handle::SUFFIX].concat());
    GlobalData { exported: true, ..GlobalData::uninitialised(name, Space::Global, handle::BYTES, 8) }
}

/// The functions that a kernel reaches, by its reader's names for them. Each kernel has its own copy of a function, as
/// modes and arguments are a kernel's.
pub struct CallGraph<F> {
    /// The IR function of `functions[0]`. The others follow it.
    first: FunctionId,
    functions: Vec<F>,
    numbers: Map<F, usize>,
    /// How many have been begun. The last of those is being translated.
    begun: usize,
}

impl<F: Copy + Eq + Hash> CallGraph<F> {
    pub fn new(entry: F, first: FunctionId) -> Self {
        Self { first, functions: vec![entry], numbers: [(entry, 0)].into_iter().collect(), begun: 0 }
    }

    /// The function to translate next.
    pub fn advance(&mut self) -> Option<F> {
        let function = *self.functions.get(self.begun)?;
        self.begun += 1;
        Some(function)
    }

    pub fn current(&self) -> FunctionId {
        FunctionId::new(self.first.index() + self.begun.saturating_sub(1))
    }

    /// A function that the current one calls. It is translated later.
    pub fn callee(&mut self, function: F) -> FunctionId {
        let index = *self.numbers.entry(function).or_insert_with(|| {
            self.functions.push(function);
            self.functions.len() - 1
        });
        FunctionId::new(self.first.index() + index)
    }
}
