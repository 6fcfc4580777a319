//! An argument as a launch file has it, and the checks of its fields against each other.

use super::Role;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};

use super::array_file::ArrayFile;
use super::read::whole;
use super::*;
use crate::base::collections::{Map, Set};
use crate::base::error::{Within, refuse};
use crate::ir::Binding;
use crate::ir::device_queue::pipe;
use crate::{Error, Result};

const MOST_DESCRIPTORS: u32 = 1 << 20;
/// Named buffers are held to the end of the file.
const MOST_NAMED_BYTES: usize = 4 * MOST_MEMORY_BYTES;
/// As in NumPy.
const MOST_DIMENSIONS: usize = 64;

/// What the arguments before one have set up.
pub struct Context<'p> {
    folder: &'p Path,
    named: Map<String, Buffer>,
    named_bytes: usize,
    /// The names that this launch has given or used.
    in_launch: Set<String>,
}

impl<'p> Context<'p> {
    pub fn new(folder: &'p Path) -> Self {
        Self { folder, named: Map::default(), named_bytes: 0, in_launch: Set::default() }
    }

    pub fn start_launch(&mut self) {
        self.in_launch.clear();
    }

    fn name(&mut self, name: String, buffer: &mut Buffer) -> Result<()> {
        if !self.in_launch.insert(name.clone()) {
            refuse!("another buffer of this launch has the name `{name}`");
        }
        self.named_bytes += buffer.length;
        if self.named_bytes > MOST_NAMED_BYTES {
            refuse!("the named buffers of a file may take at most {} MiB", MOST_NAMED_BYTES >> 20);
        }
        let named = Named::new(name.clone());
        buffer.named = Some(named.clone());
        self.named.insert(name, Buffer { source: Source::Earlier(named), ..buffer.clone() });
        Ok(())
    }

    fn earlier(&mut self, name: &str) -> Result<Buffer> {
        self.in_launch.insert(name.into());
        self.named.get(name).cloned().ok_or_else(|| {
            let nearest = self.named.keys().min_by_key(|known| (strsim::levenshtein(known, name), *known));
            let advice = nearest.map(|nearest| format!("; the nearest is `{nearest}`")).unwrap_or_default();
            Error::new(format!("no earlier buffer has the name `{name}`{advice}"))
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an argument")]
pub struct WrittenArg {
    #[serde(rename = "type")]
    element: Option<Element>,
    value: Option<Data>,
    buffer: Option<Data>,
    #[serde(default, deserialize_with = "whole")]
    count: Option<u64>,
    #[serde(default, deserialize_with = "whole")]
    shape: Option<Vec<u64>>,
    fill: Option<Number>,
    random: Option<WrittenRandom>,
    file: Option<PathBuf>,
    name: Option<String>,
    #[serde(rename = "use")]
    earlier: Option<String>,
    #[serde(default, deserialize_with = "whole")]
    local_bytes: Option<u32>,
    #[serde(default)]
    null: bool,
    #[serde(default)]
    queue: bool,
    #[serde(default, deserialize_with = "whole")]
    pipe: Option<WrittenPipe>,
    #[serde(default, deserialize_with = "whole")]
    image: Option<Image>,
    sampler: Option<Sampler>,
    #[serde(default, deserialize_with = "whole")]
    set: Option<u32>,
    #[serde(default, deserialize_with = "whole")]
    binding: Option<u32>,
    #[serde(rename = "element", default, deserialize_with = "whole")]
    index: Option<u32>,
    #[serde(default, deserialize_with = "whole")]
    pointers: Vec<Pointer>,
    #[serde(default, deserialize_with = "whole")]
    vertex_buffer: Option<u8>,
    #[serde(default)]
    indices: bool,
    #[serde(default, deserialize_with = "whole")]
    color: Option<u8>,
    #[serde(default)]
    depth: bool,
    expect: Option<Data>,
    ulp: Option<f64>,
    abs: Option<f64>,
    #[serde(rename = "comment")]
    _comment: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a `seed`")]
struct WrittenRandom {
    #[serde(deserialize_with = "whole")]
    seed: u64,
    min: Option<Number>,
    max: Option<Number>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `packets` and `packet_bytes`")]
struct WrittenPipe {
    packets: u32,
    packet_bytes: u32,
}

impl WrittenPipe {
    /// An empty pipe.
    fn buffer(self) -> Result<Buffer> {
        let length = u64::from(self.packets) * u64::from(self.packet_bytes);
        if !(1..MOST_MEMORY_BYTES as u64).contains(&length) {
            refuse!("a pipe's packets must take from 1 byte to {} MiB", MOST_MEMORY_BYTES >> 20);
        }
        let length = length as usize + pipe::PACKETS as usize;
        let source = Source::Pipe(self.packets);
        Ok(Buffer {
            element: Element::U8,
            length,
            shape: vec![length as u64],
            source,
            is_pipe: true,
            named: None,
            expect: None,
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenFile {
    file: PathBuf,
}

impl WrittenArg {
    pub fn check(mut self, context: &mut Context) -> Result<Arg> {
        let binding = match (self.set, self.binding) {
            (Some(_), None) => refuse!("`set` needs a `binding`"),
            (set, binding) => binding.map(|binding| Binding { set: set.unwrap_or(0), binding }),
        };
        let element = match self.index {
            Some(_) if binding.is_none() => refuse!("`element` needs a `binding`"),
            Some(MOST_DESCRIPTORS..) => refuse!("`element` must be below the limit of {MOST_DESCRIPTORS}"),
            index => index.unwrap_or(0),
        };
        let role = match (self.vertex_buffer, self.indices, self.color, self.depth) {
            (None, false, None, false) => None,
            (Some(index), false, None, false) => Some(Role::VertexBuffer(index)),
            (None, true, None, false) => Some(Role::Indices),
            (None, false, Some(index), false) => Some(Role::Color(index)),
            (None, false, None, true) => Some(Role::Depth),
            _ => refuse!("an argument takes only one of `vertex_buffer`, `indices`, `color` and `depth`"),
        };
        let (pointers, content) = (std::mem::take(&mut self.pointers), self.content(context)?);
        match (role, &content) {
            (Some(Role::Color(_) | Role::Depth), Content::Image(..)) | (None, _) => {}
            (Some(Role::VertexBuffer(_) | Role::Indices), Content::Buffer(_)) => {}
            (Some(role @ (Role::Color(_) | Role::Depth)), _) => refuse!("{role} must be an `image`"),
            (Some(role), _) => refuse!("{role} must be a `buffer`"),
        }
        Ok(Arg { binding, element, pointers, content, role })
    }

    fn content(mut self, context: &mut Context) -> Result<Content> {
        let buffer = self.take_buffer(context)?;
        let value = self.value.take().map(|data| data.bytes(self.element()?)).transpose()?;
        Ok(match (value, buffer, self.local_bytes, self.null, self.image, self.sampler) {
            (None, None, None, false, None, None) if self.queue => Content::Queue,
            _ if self.queue => refuse!("a `queue` is nothing else"),
            (Some(bytes), None, None, false, None, None) => Content::Value(bytes),
            (None, Some(buffer), None, false, None, None) => Content::Buffer(buffer),
            (None, Some(buffer), None, false, Some(image), sampler) => Content::Image(buffer, image, sampler),
            (None, None, Some(bytes), false, None, None) => Content::Local(bytes),
            (None, None, None, true, None, None) => Content::Null,
            (None, None, None, false, None, Some(sampler)) => Content::Sampler(sampler),
            _ => refuse!(
                "an argument needs exactly one of `value`, `buffer`, `count`, `shape`, `file`, `use`, `local_bytes`, \
                 `null`, `sampler`, `pipe` and `queue`, and an `image` needs a buffer"
            ),
        })
    }

    fn element(&self) -> Result<Element> {
        self.element.ok_or_else(|| Error::new("a `value` or a buffer needs a `type`"))
    }

    fn take_buffer(&mut self, context: &mut Context) -> Result<Option<Buffer>> {
        if self.expect.is_none() && (self.ulp.is_some() || self.abs.is_some()) {
            refuse!("`ulp` and `abs` need an `expect`");
        }
        let buffer = match (self.initial_buffer(context)?, self.pipe) {
            (Some(_), Some(_)) => refuse!("a `pipe` starts empty, and takes no data"),
            (None, Some(pipe)) => Some(pipe.buffer()?),
            (buffer, None) => buffer,
        };
        let Some(mut buffer) = buffer else {
            if self.expect.is_some() || self.name.is_some() {
                refuse!("`{}` needs a `buffer`", if self.name.is_some() { "name" } else { "expect" });
            }
            return Ok(None);
        };
        if buffer.is_pipe && (self.expect.is_some() || self.image.is_some()) {
            refuse!("only a kernel can read a pipe, so it takes no `expect` or `image`");
        }
        match self.name.take() {
            Some(_) if self.earlier.is_some() => refuse!("a buffer that is used keeps its `name`"),
            Some(name) => context.name(name, &mut buffer)?,
            None => {}
        }
        buffer.expect = self.expect.take().map(|data| self.expectation(data, &buffer, context)).transpose()?;
        Ok(Some(buffer))
    }

    /// With no expectation yet.
    fn initial_buffer(&mut self, context: &mut Context) -> Result<Option<Buffer>> {
        let stated = self.shape.clone().or(self.count.map(|count| vec![count]));
        let generated = |source| match &stated {
            Some(shape) => Ok((source, shape.clone())),
            None => refuse!("`fill` and `random` need a `count` or a `shape`"),
        };
        let (mut named, mut is_pipe) = (None, false);
        let (source, shape) = match (self.buffer.take(), &self.file, &self.earlier, self.fill, &self.random) {
            (None, None, None, None, None) if stated.is_none() => return Ok(None),
            (None, None, None, fill, None) => {
                let bits = self.element()?.encode(fill.unwrap_or(Number::Integer(0)));
                generated(Source::Fill(bits.map_err(Error::new).within("`fill`")?))?
            }
            (None, None, None, None, Some(random)) => {
                let uniform = Uniform::new(self.element()?, random.seed, random.min, random.max);
                generated(Source::Random(uniform.within("`random`")?))?
            }
            (Some(data), None, None, None, None) => {
                let bytes = data.bytes(self.element()?)?;
                let count = self.element()?.count_in(bytes.len() as u64)?;
                (Source::Bytes(bytes.into()), vec![count])
            }
            (None, Some(path), None, None, None) => {
                let file = ArrayFile::open(&context.folder.join(path), self.element)?;
                self.element = Some(file.element);
                (file.source, file.shape.unwrap_or(vec![file.count]))
            }
            (None, None, Some(name), None, None) => {
                let earlier = context.earlier(name)?;
                if let Some(other) = self.element.replace(earlier.element).filter(|&it| it != earlier.element) {
                    refuse!("the buffer `{name}` holds {}, and the `type` is {other}", earlier.element);
                }
                (named, is_pipe) = (earlier.named, earlier.is_pipe);
                (earlier.source, earlier.shape)
            }
            _ => refuse!("a buffer takes only one of `buffer`, `file`, `use`, `fill` and `random`"),
        };
        let count = count_of(&shape);
        if let Some(stated) = self.count.filter(|&stated| stated != count) {
            refuse!("`count` is {stated}, and the buffer has {count} elements");
        }
        if let Some(stated) = self.shape.as_ref().filter(|stated| !agree(stated, &shape)) {
            refuse!("`shape` is {stated:?}, and the buffer has the shape {shape:?}");
        }
        let element = self.element()?;
        let length = count.saturating_mul(element.bytes() as u64);
        let shape = self.shape.take().unwrap_or(shape);
        if length > MOST_MEMORY_BYTES as u64 || shape.len() > MOST_DIMENSIONS {
            refuse!("a buffer may have at most {} MiB, in {MOST_DIMENSIONS} dimensions", MOST_MEMORY_BYTES >> 20);
        }
        Ok(Some(Buffer { element, length: length as usize, shape, source, is_pipe, named, expect: None }))
    }

    fn expectation(&self, mut data: Data, buffer: &Buffer, context: &Context) -> Result<Expectation> {
        let skipped = data.take_nulls();
        let (source, shape) = if let Data::File(path) = data {
            let file = ArrayFile::open(&context.folder.join(path), Some(buffer.element)).within("`expect`")?;
            (file.source, file.shape.unwrap_or(vec![file.count]))
        } else {
            let bytes = data.bytes(buffer.element)?;
            let count = buffer.element.count_in(bytes.len() as u64)?;
            (Source::Bytes(bytes.into()), vec![count])
        };
        let [count, length] = [&shape, &buffer.shape].map(|shape| count_of(shape));
        if count != length {
            refuse!("`expect` has {count} elements, and the buffer has {length}");
        }
        if !agree(&shape, &buffer.shape) {
            refuse!("`expect` has the shape {shape:?}, and the buffer has {:?}", buffer.shape);
        }
        let [ulp, abs] = [self.ulp, self.abs].map(Option::unwrap_or_default);
        if ulp < 0.0 || abs < 0.0 {
            refuse!("`ulp` and `abs` cannot be negative");
        }
        Ok(Expectation { source, skipped, tolerance: Tolerance { ulp, abs } })
    }
}

fn count_of(shape: &[u64]) -> u64 {
    shape.iter().fold(1, |count, &size| count.saturating_mul(size))
}

/// A flat array fits any shape of its size.
fn agree(one: &[u64], other: &[u64]) -> bool {
    one == other || one.len().min(other.len()) <= 1 && count_of(one) == count_of(other)
}

enum Data {
    Bytes(Vec<u8>),
    Numbers(Vec<Option<Number>>),
    File(PathBuf),
}

impl Data {
    fn bytes(self, element: Element) -> Result<Vec<u8>> {
        match self {
            Self::Bytes(bytes) => element.count_in(bytes.len() as u64).map(|_| bytes),
            Self::Numbers(numbers) => {
                let mut bytes = Vec::with_capacity(numbers.len() * element.bytes());
                for (index, number) in numbers.into_iter().enumerate() {
                    let bits = number.map_or(Err("only `expect` may hold null".into()), |it| element.encode(it));
                    let bits = bits.map_err(Error::new).within(format_args!("element {index}"))?;
                    bytes.extend(&bits.to_le_bytes()[..element.bytes()]);
                }
                Ok(bytes)
            }
            Self::File(_) => refuse!("only `expect` may be an object: give a buffer's `file` beside its `type`"),
        }
    }

    /// Puts a zero in place of each `null`, and gives their indices.
    fn take_nulls(&mut self) -> Vec<usize> {
        let Self::Numbers(numbers) = self else { return Vec::new() };
        let nulls = numbers.iter_mut().enumerate().filter(|(_, number)| number.is_none());
        let fill = |(index, number): (usize, &mut Option<Number>)| {
            *number = Some(Number::Integer(0));
            index
        };
        nulls.map(fill).collect()
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DataVisitor)
    }
}

struct DataVisitor;

impl<'de> Visitor<'de> for DataVisitor {
    type Value = Data;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of numbers, or a string of bytes in hex")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Data, E> {
        hex::decode(text).map(Data::Bytes).map_err(|error| E::custom(format!("not bytes in hex: {error}")))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, elements: A) -> Result<Data, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(elements)).map(Data::Numbers)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Data, A::Error> {
        WrittenFile::deserialize(de::value::MapAccessDeserializer::new(fields)).map(|it| Data::File(it.file))
    }
}
