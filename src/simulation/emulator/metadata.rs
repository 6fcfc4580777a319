//! Reads what a code object's metadata says of its kernels.

use rmpv::Value;

use super::pal;
use crate::base::error::{Within, refuse};
use crate::ir::{Api, Argument, ArgumentKind, Binding, Descriptor, Linked, Signature, Space, Supplied};
use crate::{Error, Result};

/// The metadata nests five deep, and the decoder counts each level twice.
const MOST_DEPTH: usize = 32;
pub const MOST_ARGUMENT_BYTES: u32 = 1 << 20;
const MOST_WORK_ITEMS: u32 = 1024;

pub struct Metadata {
    pub signature: Signature,
    /// The name of the kernel's descriptor.
    pub symbol: String,
    /// That of the variable through which kernels enqueue it.
    pub handle: Option<String>,
    pub hidden: Vec<Hidden>,
    pub vgprs: u32,
    pub sgprs: u32,
    pub dynamic_stack: bool,
    /// If it is a stage of a pipeline. Its symbol is then that of its code.
    pub stage: Option<pal::Stage>,
}

/// An argument that the run-time system supplies.
pub struct Hidden {
    /// What follows `hidden_` in its kind.
    pub kind: String,
    pub offset: u32,
    pub size: u32,
}

/// The kernels or the stages, the formats of `printf`, and what the stages share.
pub fn parse(mut bytes: &[u8]) -> Result<(Vec<Metadata>, Vec<String>, Option<Linked>)> {
    let mut read = || -> Result<_> {
        let root = rmpv::decode::read_value_with_max_depth(&mut bytes, MOST_DEPTH).map_err(Error::new)?;
        if let Some(pipelines) = root["amdpal.pipelines"].as_array() {
            return pal::parse(pipelines).map(|(stages, linked)| (stages, Vec::new(), Some(linked)));
        }
        let kernels = list(&root["amdhsa.kernels"]).iter().map(kernel).collect::<Result<_>>()?;
        let formats = list(&root["amdhsa.printf"]).iter().filter_map(Value::as_slice);
        Ok((kernels, formats.map(|text| String::from_utf8_lossy(text).into()).collect(), None))
    };
    read().within("the code object's metadata")
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn as_number(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

pub fn number(map: &Value, key: &str) -> Result<u32> {
    as_number(&map[key]).ok_or_else(|| Error::new(format!("{key} is missing, or is no number")))
}

pub fn text<'a>(map: &'a Value, key: &str) -> Result<&'a str> {
    map[key].as_str().ok_or_else(|| Error::new(format!("{key} is missing, or is no text")))
}

pub fn flag(value: &Value) -> bool {
    value.as_bool().unwrap_or(value.as_u64() == Some(1))
}

pub fn arguments(api: Api, entries: &Value) -> Result<(Vec<Argument>, Vec<Hidden>)> {
    let mut arguments = Vec::new();
    let mut hidden = Vec::new();
    for entry in list(entries) {
        let kind = text(entry, ".value_kind")?;
        let offset = number(entry, ".offset")?;
        let size = number(entry, ".size")?;
        if offset.saturating_add(size) > MOST_ARGUMENT_BYTES {
            refuse!("a kernel's arguments may take at most {MOST_ARGUMENT_BYTES} bytes");
        }
        if let Some(kind) = kind.strip_prefix("hidden_") {
            hidden.push(Hidden { kind: kind.into(), offset, size });
            continue;
        }
        let name = entry[".name"].as_str().unwrap_or_default();
        arguments.push(Argument {
            name: name.into(),
            kind: argument_kind(api, kind, name)?,
            offset,
            size,
            align: as_number(&entry[".pointee_align"]).unwrap_or(1),
            restrict: false,
            read_only: false,
        });
    }
    Ok((arguments, hidden))
}

fn kernel(map: &Value) -> Result<Metadata> {
    let api = if map["wavefold.api"].as_str() == Some("Vulkan") { Api::Vulkan } else { Api::OpenCl };
    let (arguments, hidden) = arguments(api, &map[".args"])?;
    let required: Vec<u32> = list(&map[".reqd_workgroup_size"]).iter().filter_map(as_number).collect();
    let handle = map[".device_enqueue_symbol"].as_str().map(String::from);
    Ok(Metadata {
        signature: Signature {
            arguments,
            local_size: required.try_into().ok(),
            max_local_size: number(map, ".max_flat_workgroup_size")?.min(MOST_WORK_ITEMS),
            partial_groups: !flag(&map[".uniform_work_group_size"]),
            is_enqueued: handle.is_some(),
            exact_sizes: flag(&map["wavefold.exact_sizes"]),
            ..Signature::new(text(map, ".name")?, api)
        },
        symbol: text(map, ".symbol")?.into(),
        handle,
        hidden,
        vgprs: number(map, ".vgpr_count")?,
        sgprs: number(map, ".sgpr_count")?,
        dynamic_stack: flag(&map[".uses_dynamic_stack"]),
        stage: None,
    })
}

fn argument_kind(api: Api, kind: &str, name: &str) -> Result<ArgumentKind> {
    Ok(
        match (
            kind,
            resource(name).or(Supplied::named(name).map(ArgumentKind::Supplied)).filter(|_| api == Api::Vulkan),
        ) {
            ("by_value", Some(descriptors)) => descriptors,
            ("image", _) => ArgumentKind::Image(None),
            ("sampler", _) => ArgumentKind::Sampler(None),
            ("pipe", _) => ArgumentKind::Pipe,
            ("queue", _) => ArgumentKind::Queue,
            ("by_value", _) => ArgumentKind::Value,
            ("global_buffer", _) => ArgumentKind::Pointer(Space::Global),
            ("dynamic_shared_pointer", _) => ArgumentKind::Pointer(Space::Local),
            _ => refuse!("arguments of the kind {kind} are not supported"),
        },
    )
}

/// Reads the name of a Vulkan descriptor, `KIND.SET.BINDING`, or of an array of them, `KIND_array.SET.BINDING`.
fn resource(name: &str) -> Option<ArgumentKind> {
    let (kind, numbers) = name.split_once('.')?;
    let (set, binding) = numbers.split_once('.')?;
    let binding = Binding { set: set.parse().ok()?, binding: binding.parse().ok()? };
    Some(match kind.strip_suffix("_array") {
        Some(element) => ArgumentKind::Array(element.parse().ok()?, binding),
        None => kind.parse::<Descriptor>().ok()?.at(binding),
    })
}
