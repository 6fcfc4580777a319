//! What a launch file asks for.

use crate::base::error::refuse;
use crate::ir::{Compare, State};
use serde::Deserialize;

use super::{Element, Expectation, Named, Source};
use crate::Result;
use crate::base::error::Within;
use crate::ir::Binding;

#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub kernel: String,
    /// In work-items, with one to three dimensions.
    pub global_size: Vec<u32>,
    pub local_size: Option<Vec<u32>>,
    pub global_offset: Option<Vec<u64>>,
    /// Local memory beyond the kernel's own variables, where an array of no length lies.
    pub dynamic_local_bytes: u32,
    pub args: Vec<Arg>,
    /// With one, it names no kernel and has a grid of one work-item.
    pub draw: Option<Draw>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a draw")]
pub struct Draw {
    /// The launch's `pipeline`.
    #[serde(skip)]
    pub state: State,
    /// With indices, it counts those.
    pub vertices: u32,
    #[serde(default = "one")]
    pub instances: u32,
    /// It is added to each index too.
    #[serde(default)]
    pub first_vertex: u32,
    #[serde(default)]
    pub first_instance: u32,
    pub viewport: Option<[u32; 2]>,
}

fn one() -> u32 {
    1
}

/// What an argument of a draw is for, if no shader binds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    VertexBuffer(u8),
    Indices,
    Color(u8),
    Depth,
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::VertexBuffer(index) => write!(f, "vertex buffer {index}"),
            Self::Indices => f.write_str("the indices"),
            Self::Color(index) => write!(f, "colour attachment {index}"),
            Self::Depth => f.write_str("the depth attachment"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Arg {
    pub content: Content,
    pub binding: Option<Binding>,
    /// Its index in an array of descriptors.
    pub element: u32,
    pub pointers: Vec<Pointer>,
    pub role: Option<Role>,
}

/// The eight bytes `at` an offset in a value or a buffer, to which the address of another argument's buffer is added.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a pointer")]
pub struct Pointer {
    pub at: usize,
    pub to: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Value(Vec<u8>),
    Buffer(Buffer),
    /// So many bytes of local memory.
    Local(u32),
    Null,
    /// With a sampler, it is a combined image sampler.
    Image(Buffer, Image, Option<Sampler>),
    Sampler(Sampler),
    /// OpenCL's default device queue.
    Queue,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    pub element: Element,
    /// In bytes.
    pub length: usize,
    /// Its elements, as a NumPy file has them.
    pub shape: Vec<u64>,
    pub source: Source,
    /// Whether it holds one of OpenCL's pipes, which only kernels read and write.
    pub is_pipe: bool,
    pub named: Option<Named>,
    pub expect: Option<Expectation>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Image {
    pub size: Vec<u32>,
    pub format: String,
    pub layers: Option<u32>,
    /// Its buffer holds level 0 of every layer, then level 1, and so on.
    #[serde(default = "one")]
    pub levels: u32,
    /// Each layer is six faces.
    #[serde(default)]
    pub cube: bool,
    /// Whether it is OpenCL's `image1d_buffer_t`, which a kernel's metadata does not tell from other images.
    #[serde(default)]
    pub texel_buffer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sampler {
    pub normalized: bool,
    pub address: AddressMode,
    pub filter: Filter,
    pub min_filter: Option<Filter>,
    #[serde(default)]
    pub mipmap: Mipmap,
    pub compare: Option<Compare>,
}

/// In the order of a descriptor's codes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mipmap {
    #[default]
    None,
    Nearest,
    Linear,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AddressMode {
    None,
    ClampToEdge,
    ClampToBorder,
    Repeat,
    MirroredRepeat,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Filter {
    Nearest,
    Linear,
}

impl Content {
    pub fn buffer(&self) -> Option<&Buffer> {
        match self {
            Self::Buffer(buffer) | Self::Image(buffer, ..) => Some(buffer),
            _ => None,
        }
    }
}

impl Buffer {
    pub fn take_bytes(&self) -> Result<Vec<u8>> {
        self.source.take(self.element, self.length)
    }
}

impl Launch {
    /// What a report calls it.
    pub fn name(&self) -> &str {
        if self.draw.is_some() { "draw" } else { &self.kernel }
    }

    pub fn buffers(&self) -> impl Iterator<Item = (usize, &Buffer)> {
        self.args.iter().enumerate().filter_map(|(position, arg)| Some((position, arg.content.buffer()?)))
    }

    /// The position of the argument that has a role.
    pub fn playing(&self, role: Role) -> Result<Option<usize>> {
        let mut found = self.args.iter().enumerate().filter(|(_, arg)| arg.role == Some(role)).map(|it| it.0);
        match (found.next(), found.next()) {
            (Some(first), Some(second)) => refuse!("arguments {first} and {second} both give {role}"),
            (first, _) => Ok(first),
        }
    }

    /// The first argument that is the same buffer as this one.
    pub fn first_use(&self, position: usize) -> usize {
        let named = |position: usize| self.args[position].content.buffer()?.named.as_ref();
        named(position).and_then(|own| (0..position).find(|&earlier| named(earlier) == Some(own))).unwrap_or(position)
    }

    /// A copy that can run any number of times, as it has what earlier launches left for its own.
    pub fn repeatable(&self) -> Result<Self> {
        let mut copy = self.clone();
        for (position, buffer) in self.buffers().filter(|(_, buffer)| matches!(buffer.source, Source::Earlier(_))) {
            let source = match copy.args[self.first_use(position)].content.buffer().map(|first| &first.source) {
                Some(Source::Earlier(_)) | None => {
                    Source::Bytes(buffer.take_bytes().within(format_args!("argument {position}"))?.into())
                }
                Some(made) => made.clone(),
            };
            if let Content::Buffer(buffer) | Content::Image(buffer, ..) = &mut copy.args[position].content {
                buffer.source = source;
            }
        }
        Ok(copy)
    }

    /// After a fault, no later launch gets this one's buffers.
    pub fn abandon(&self) {
        self.buffers().filter_map(|(_, buffer)| buffer.named.as_ref()).for_each(|named| _ = named.take());
    }

    /// Leaves the final bytes of the named buffers to later launches.
    pub fn hand_on(&self, buffers: impl IntoIterator<Item = (usize, Vec<u8>)>) {
        for (position, bytes) in buffers {
            if let Some(named) = self.args[position].content.buffer().and_then(|buffer| buffer.named.as_ref()) {
                named.keep(bytes);
            }
        }
    }
}
