//! Reads launch files.

use std::fmt;
use std::path::Path;

use serde::Deserialize;
use serde::de::{self, DeserializeOwned, Deserializer, SeqAccess, Visitor};
use serde_json::Value;

use super::{Element, Expectation, Number};
use crate::base::error::{Within, refuse};
use crate::base::files;
use crate::ir::Binding;
use crate::{Error, Result};

const MOST_FILE_BYTES: u64 = 256 << 20;
/// While it is read, a number takes up to 16 times the room of its text.
const MOST_ITEMS: usize = 1 << 24;
const MOST_DESCRIPTORS: u32 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a launch")]
pub struct Launch {
    pub kernel: String,
    /// In work-items, with one to three dimensions.
    #[serde(deserialize_with = "whole")]
    pub global_size: Vec<u32>,
    #[serde(default, deserialize_with = "whole")]
    pub local_size: Option<Vec<u32>>,
    #[serde(default, deserialize_with = "whole")]
    pub global_offset: Option<Vec<u64>>,
    /// Local memory beyond the kernel's own variables, where an array of no length lies.
    #[serde(default, deserialize_with = "whole")]
    pub dynamic_local_bytes: u32,
    #[serde(default)]
    pub args: Vec<Arg>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "WrittenArg")]
pub struct Arg {
    pub content: Content,
    pub binding: Option<Binding>,
    /// Its index in an array of descriptors.
    pub element: u32,
    pub pointers: Vec<Pointer>,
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
}

#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    pub element: Element,
    pub bytes: Vec<u8>,
    pub expect: Option<Expectation>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Image {
    pub size: Vec<u32>,
    pub format: String,
    pub layers: Option<u32>,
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

pub fn read_launches(path: &Path) -> Result<Vec<Launch>> {
    parse_launches(&files::read_text(path, MOST_FILE_BYTES)?).within(path.display())
}

/// Parses one launch, or an array of them.
pub fn parse_launches(text: &str) -> Result<Vec<Launch>> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if text.matches(',').nth(MOST_ITEMS - 1).is_some() {
        refuse!("it has more numbers and fields than the limit of {MOST_ITEMS}: give large buffers as bytes in hex");
    }
    let launches = match text.trim_start().starts_with('[') {
        true => serde_json::from_str(text),
        false => serde_json::from_str(text).map(|launch| vec![launch]),
    };
    launches.map_err(|error| explain(&error, text))
}

/// serde_json does not say what it found in place of a value.
fn explain(error: &serde_json::Error, text: &str) -> Error {
    let line = text.split('\n').nth(error.line().saturating_sub(1)).filter(|_| error.is_syntax());
    let found = line.and_then(|line| line.get(error.column().saturating_sub(1)..)).unwrap_or_default();
    let starts = |words: &[&str]| words.iter().any(|word| found.starts_with(word));
    Error::new(if starts(&["NaN", "Infinity"]) {
        format!(r#"{error}: JSON has no such number, so write "nan", "inf" or "-inf""#)
    } else if starts(&["/", "#", "`"]) {
        format!("{error}: JSON has no comments or markup")
    } else {
        error.to_string()
    })
}

/// Reads a field whose numbers are all integers, which scripts often write as `64.0`.
fn whole<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
    fn drop_points(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(drop_points),
            Value::Object(fields) => fields.values_mut().for_each(drop_points),
            _ => {
                if let Some(Number::Integer(integer)) = value.as_f64().map(|float| Number::Float(float).whole()) {
                    *value = (integer as i64).into();
                }
            }
        }
    }
    let mut value = Value::deserialize(deserializer)?;
    drop_points(&mut value);
    T::deserialize(value).map_err(de::Error::custom)
}

/// An argument as the file has it, before its fields are checked against each other.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an argument")]
struct WrittenArg {
    #[serde(rename = "type")]
    element: Option<Element>,
    value: Option<Data>,
    buffer: Option<Data>,
    #[serde(default, deserialize_with = "whole")]
    local_bytes: Option<u32>,
    #[serde(default)]
    null: bool,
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
    expect: Option<Data>,
    ulp: Option<f64>,
    abs: Option<f64>,
}

impl TryFrom<WrittenArg> for Arg {
    type Error = String;

    fn try_from(mut arg: WrittenArg) -> Result<Self, String> {
        let binding = match (arg.set, arg.binding) {
            (Some(_), None) => return Err("`set` needs a `binding`".into()),
            (set, binding) => binding.map(|binding| Binding { set: set.unwrap_or(0), binding }),
        };
        let element = match arg.index {
            Some(_) if binding.is_none() => return Err("`element` needs a `binding`".into()),
            Some(MOST_DESCRIPTORS..) => return Err(format!("`element` must be below the limit of {MOST_DESCRIPTORS}")),
            index => index.unwrap_or(0),
        };
        Ok(Self { binding, element, pointers: std::mem::take(&mut arg.pointers), content: arg.content()? })
    }
}

impl WrittenArg {
    fn content(mut self) -> Result<Content, String> {
        let buffer = self.take_buffer()?;
        let value = self.value.take().map(|data| data.bytes(self.element()?)).transpose()?;
        match (value, buffer, self.local_bytes, self.null, self.image, self.sampler) {
            (Some(bytes), None, None, false, None, None) => Ok(Content::Value(bytes)),
            (None, Some(buffer), None, false, None, None) => Ok(Content::Buffer(buffer)),
            (None, Some(buffer), None, false, Some(image), sampler) => Ok(Content::Image(buffer, image, sampler)),
            (None, None, Some(bytes), false, None, None) => Ok(Content::Local(bytes)),
            (None, None, None, true, None, None) => Ok(Content::Null),
            (None, None, None, false, None, Some(sampler)) => Ok(Content::Sampler(sampler)),
            _ => Err("an argument needs exactly one of `value`, `buffer`, `local_bytes`, `null` and `sampler`, \
                      and an `image` needs a `buffer`"
                .into()),
        }
    }

    fn element(&self) -> Result<Element, String> {
        self.element.ok_or_else(|| "a `value` or a `buffer` needs a `type`".into())
    }

    fn take_buffer(&mut self) -> Result<Option<Buffer>, String> {
        if self.expect.is_none() && (self.ulp.is_some() || self.abs.is_some()) {
            return Err("`ulp` and `abs` need an `expect`".into());
        }
        let Some(data) = self.buffer.take() else {
            return if self.expect.is_some() { Err("`expect` needs a `buffer`".into()) } else { Ok(None) };
        };
        let element = self.element()?;
        let bytes = data.bytes(element)?;
        let expect =
            self.expect.take().map(|data| self.expectation(data, bytes.len() / element.bytes())).transpose()?;
        Ok(Some(Buffer { element, bytes, expect }))
    }

    fn expectation(&self, mut data: Data, length: usize) -> Result<Expectation, String> {
        let element = self.element()?;
        let skipped = data.take_nulls();
        let bytes = data.bytes(element)?;
        let count = bytes.len() / element.bytes();
        if count != length {
            return Err(format!("`expect` has {count} elements, and the buffer has {length}"));
        }
        let [ulp, abs] = [self.ulp, self.abs].map(Option::unwrap_or_default);
        if ulp < 0.0 || abs < 0.0 {
            return Err("`ulp` and `abs` cannot be negative".into());
        }
        Ok(Expectation { bytes, skipped, ulp, abs })
    }
}

enum Data {
    Bytes(Vec<u8>),
    Numbers(Vec<Option<Number>>),
}

impl Data {
    fn bytes(self, element: Element) -> Result<Vec<u8>, String> {
        match self {
            Self::Bytes(bytes) if bytes.len() % element.bytes() == 0 => Ok(bytes),
            Self::Bytes(bytes) => Err(format!("{} bytes are no whole number of {element} elements", bytes.len())),
            Self::Numbers(numbers) => {
                let mut bytes = Vec::with_capacity(numbers.len() * element.bytes());
                for (index, number) in numbers.into_iter().enumerate() {
                    let number = number.ok_or_else(|| format!("element {index}: only `expect` may hold null"))?;
                    let bits = element.encode(number).map_err(|problem| format!("element {index}: {problem}"))?;
                    bytes.extend(&bits.to_le_bytes()[..element.bytes()]);
                }
                Ok(bytes)
            }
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
}
