//! Modules: functions, variables outside them, and what a host needs to launch a kernel.

use cranelift_entity::{PrimaryMap, entity_impl};
use strum::{EnumString, IntoStaticStr};

use super::*;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "function");

/// A variable outside any function.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Global(u32);
entity_impl!(Global, "global");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlobalData<'a> {
    pub name: &'a str,
    /// `Global`, `Constant`, `Local` or `Private`.
    pub space: Space,
    pub size: u32,
    pub align: u32,
    /// The first bytes of a global or constant variable; the rest are zero. Local and private ones start undefined.
    pub bytes: &'a [u8],
    pub pointers: Vec<Pointer>,
    /// Whether the code object has it under a symbol, used or not.
    pub exported: bool,
}

impl<'a> GlobalData<'a> {
    pub fn uninitialised(name: &'a str, space: Space, size: u32, align: u32) -> Self {
        Self { name, space, size, align, bytes: &[], pointers: Vec::new(), exported: false }
    }

    /// Whether it stands for the local memory that a launch adds, which starts after all other variables.
    pub fn is_dynamic(&self) -> bool {
        self.space == Space::Local && self.size == 0
    }
}

/// A 64-bit pointer in a variable's initial value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub at: u32,
    pub to: Global,
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    OpenCl,
    Vulkan,
}

/// Where a Vulkan host binds a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Binding {
    pub set: u32,
    pub binding: u32,
}

/// What an array of descriptors holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Descriptor {
    Buffer,
    Texels,
    Image,
    Sampler,
}

impl Descriptor {
    /// The argument that holds a single one.
    pub const fn at(self, binding: Binding) -> ArgumentKind {
        match self {
            Self::Buffer => ArgumentKind::Buffer(binding),
            Self::Texels => ArgumentKind::Texels(binding),
            Self::Image => ArgumentKind::Image(Some(binding)),
            Self::Sampler => ArgumentKind::Sampler(Some(binding)),
        }
    }

    pub const fn bytes(self) -> u32 {
        if matches!(self, Self::Image) { 32 } else { 16 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentKind {
    /// An OpenCL argument by value, or the push constants.
    Value,
    /// A pointer into `Global`, `Constant` or `Local` memory. One of 32 bits into any other counts as `Private`.
    Pointer(Space),
    /// The four words of a buffer descriptor.
    Buffer(Binding),
    /// In Vulkan, the eight words of an image descriptor. In OpenCL, which has no binding, a pointer into constant
    /// memory at those words, which the channel data type and the channel order follow, as HSA numbers them.
    Image(Option<Binding>),
    /// The four words of a sampler descriptor, or in OpenCL a pointer to them. A combined image sampler is two arguments.
    Sampler(Option<Binding>),
    /// The four words of a buffer descriptor that has a format, and whose third word counts texels.
    Texels(Binding),
    /// The 64-bit address of descriptors in constant memory, a word that counts them, and an unused word. A null
    /// descriptor follows the last.
    Array(Descriptor, Binding),
    /// Pointers to OpenCL's pipe and to its device queue, as [`device_queue`] lays them out.
    Pipe,
    Queue,
    Supplied(super::Supplied),
}

impl ArgumentKind {
    /// The bytes that every argument of this kind has.
    pub const fn size(self) -> Option<u32> {
        Some(match self {
            Self::Value => return None,
            Self::Pointer(space) => space.pointer().bytes(),
            Self::Image(None) | Self::Sampler(None) | Self::Pipe | Self::Queue => 8,
            Self::Buffer(_) | Self::Sampler(_) | Self::Texels(_) | Self::Array(..) => 16,
            Self::Image(_) => 32,
            Self::Supplied(it) => it.bytes(),
        })
    }

    pub const fn binding(self) -> Option<Binding> {
        match self {
            Self::Value | Self::Pointer(_) | Self::Pipe | Self::Queue | Self::Supplied(_) => None,
            Self::Buffer(binding) | Self::Texels(binding) | Self::Array(_, binding) => Some(binding),
            Self::Image(binding) | Self::Sampler(binding) => binding,
        }
    }
}

/// One explicit kernel argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub name: String,
    pub kind: ArgumentKind,
    pub offset: u32,
    pub size: u32,
    /// The alignment of what a pointer points to.
    pub align: u32,
    /// What the kernel reaches through it, it reaches in no other way.
    pub restrict: bool,
    /// The kernel does not write through it.
    pub read_only: bool,
}

/// What the HSA ABI's hidden arguments take.
pub const HIDDEN_BYTES: u32 = 256;

/// What a kernel asks of register allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// The fewest waves that must fit on a SIMD.
    pub waves: Option<u32>,
    /// The most registers. A target with AGPRs allows as many of those again.
    pub vgprs: Option<u32>,
    pub sgprs: Option<u32>,
}

/// All that is known of a kernel from outside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub name: String,
    pub api: Api,
    pub arguments: Vec<Argument>,
    /// The work-group's size, where the module fixes it.
    pub local_size: Option<[u32; 3]>,
    /// The most work-items that a group may have.
    pub max_local_size: u32,
    pub denormals: Denormals,
    /// Whether the last group in a dimension may be smaller than the others.
    pub partial_groups: bool,
    /// Whether the null pointer of local and private memory is zero. Otherwise it is all ones, as the hardware's ABI has it.
    pub null_is_zero: bool,
    /// Whether the size in a buffer's descriptor is not rounded up to whole words, as the kernel asks for it.
    pub exact_sizes: bool,
    pub limits: Limits,
    /// Whether other kernels enqueue it, through the exported variable that [`Self::handle`] names.
    pub is_enqueued: bool,
    /// A stage that draws has the first of these as it is read, and the second once it is linked.
    pub shader: Option<super::Shader>,
    pub start: Option<super::Start>,
}

impl Signature {
    /// With no arguments, and groups of at most 256.
    pub fn new(name: &str, api: Api) -> Self {
        Self {
            name: name.into(),
            api,
            arguments: Vec::new(),
            local_size: None,
            max_local_size: 256,
            denormals: Denormals::Keep,
            partial_groups: false,
            null_is_zero: false,
            exact_sizes: false,
            limits: Limits::default(),
            is_enqueued: false,
            shader: None,
            start: None,
        }
    }

    pub fn handle(&self) -> Option<String> {
        self.is_enqueued.then(|| [&self.name, device_queue::handle::SUFFIX].concat())
    }

    /// The bits of a space's null pointer.
    pub fn null(&self, space: Space) -> u64 {
        if matches!(space, Space::Local | Space::Private) && !self.null_is_zero { Width::B32.mask() } else { 0 }
    }

    /// Where the HSA ABI's hidden arguments start.
    pub fn hidden_offset(&self) -> u32 {
        self.arguments.iter().map(|argument| argument.offset + argument.size).max().unwrap_or(0).next_multiple_of(8)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    pub function: FunctionId,
    pub signature: Signature,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module<'a> {
    pub functions: PrimaryMap<FunctionId, Function<'a>>,
    pub globals: PrimaryMap<Global, GlobalData<'a>>,
    pub kernels: Vec<Kernel>,
    /// The names of the source files.
    pub files: Vec<&'a str>,
    /// Whether the output says which source line each instruction has.
    pub line_table: bool,
    /// One for each call of `printf`, as the metadata has it: `ID:COUNT:SIZE:...:FORMAT`.
    pub formats: Vec<String>,
    /// The instructions of inline assembly.
    pub assembly: PrimaryMap<AssemblyText, &'a str>,
    /// If its kernels are the hardware's stages.
    pub linked: Option<super::Linked>,
}
