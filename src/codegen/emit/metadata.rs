//! The metadata that tells a runtime how to launch each kernel.

use rmpv::Value;

use super::Kernel;
use crate::ir::hidden::{GRID, Hidden, PRINTF_BUFFER, SERVICES};
use crate::ir::{Api, Argument, ArgumentKind, Module, Space};
use crate::isa::{Features, Target};

pub type Fields = Vec<(&'static str, Value)>;

/// With its keys in order, as LLVM writes them.
pub fn map(mut fields: Fields) -> Value {
    fields.sort_by_key(|field| field.0);
    Value::Map(fields.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

pub fn numbers(values: impl IntoIterator<Item = u32>) -> Value {
    values.into_iter().collect()
}

pub fn triple(module: &Module, target: &Target) -> String {
    format!("amdgcn-amd-{}--{}", if module.linked.is_some() { "amdpal" } else { "amdhsa" }, target.id())
}

pub fn metadata(kernels: &[Kernel], module: &Module, target: &Target) -> Value {
    if let Some(linked) = &module.linked {
        return super::pal::metadata(kernels, linked, target);
    }
    let prints = !module.formats.is_empty();
    let mut fields = vec![
        ("amdhsa.kernels", kernels.iter().map(|it| kernel(it, prints, target)).collect()),
        ("amdhsa.target", triple(module, target).into()),
        ("amdhsa.version", numbers([1, 2])),
    ];
    fields.extend(prints.then(|| ("amdhsa.printf", module.formats.iter().map(String::as_str).collect())));
    map(fields)
}

fn kernel(kernel: &Kernel, prints: bool, target: &Target) -> Value {
    let signature = &kernel.signature;
    let frame = &kernel.code.frame;
    let is_read = |it: &Hidden| frame.hidden_words >> (it.offset / 4) & ((1 << (it.size / 4)) - 1) != 0;
    let hidden = GRID.into_iter().chain(prints.then_some(PRINTF_BUFFER)).chain(SERVICES.into_iter().filter(is_read));
    let hidden = hidden.filter(|_| frame.hidden_words != 0).flat_map(Hidden::fields);
    let hidden =
        hidden.map(|(kind, at, size)| map(slot(&format!("hidden_{kind}"), signature.hidden_offset() + at, size)));
    let values = signature.arguments.iter().filter(|argument| argument.kind == ArgumentKind::Value);
    let mut fields: Fields = vec![
        (".args", signature.arguments.iter().map(|it| argument(it, signature.api)).chain(hidden).collect()),
        (".group_segment_fixed_size", frame.local_bytes.into()),
        (".kernarg_segment_align", values.map(|argument| argument.align).fold(16, u32::max).into()),
        (".kernarg_segment_size", kernel.argument_bytes().into()),
        (".max_flat_workgroup_size", kernel.work_items().into()),
        (".name", signature.name.as_str().into()),
        (".private_segment_fixed_size", frame.scratch_bytes.into()),
        (".sgpr_count", kernel.sgprs(target).into()),
        (".symbol", kernel.descriptor_name().unwrap_or_default().into()),
        (".uses_dynamic_stack", frame.dynamic_stack.into()),
        (".vgpr_count", kernel.code.vector_registers().into()),
        (".wavefront_size", target.wave_size.into()),
    ];
    fields.extend((!signature.partial_groups).then(|| (".uniform_work_group_size", 1.into())));
    fields.extend((target.agprs > 0).then(|| (".agpr_count", kernel.code.agprs.into())));
    let pairs_units = target.features.contains(Features::GROUP_PROCESSORS);
    fields.extend(pairs_units.then(|| (".workgroup_processor_mode", 1.into())));
    fields.extend(signature.local_size.map(|size| (".reqd_workgroup_size", numbers(size))));
    fields.extend(signature.handle().map(|handle| (".device_enqueue_symbol", handle.into())));
    fields.extend(signature.exact_sizes.then(|| ("wavefold.exact_sizes", true.into())));
    // LLVM takes only a few names for a language, and Vulkan has none among them.
    match signature.api {
        Api::OpenCl => fields.extend([(".language", "OpenCL C".into()), (".language_version", numbers([2, 0]))]),
        Api::Vulkan => fields.push(("wavefold.api", "Vulkan".into())),
    }
    map(fields)
}

/// What every argument has.
fn slot(kind: &str, offset: u32, size: u32) -> Fields {
    vec![(".value_kind", kind.into()), (".offset", offset.into()), (".size", size.into())]
}

pub fn argument(argument: &Argument, api: Api) -> Value {
    let name = match (argument.kind, api) {
        (ArgumentKind::Buffer(place), _) => format!("buffer.{}.{}", place.set, place.binding),
        (ArgumentKind::Texels(place), _) => format!("texels.{}.{}", place.set, place.binding),
        (ArgumentKind::Image(Some(place)), _) => format!("image.{}.{}", place.set, place.binding),
        (ArgumentKind::Sampler(Some(place)), _) => format!("sampler.{}.{}", place.set, place.binding),
        (ArgumentKind::Array(of, place), _) => format!("{}_array.{}.{}", <&str>::from(of), place.set, place.binding),
        (ArgumentKind::Value, Api::Vulkan) => "push_constants".to_string(),
        _ => argument.name.clone(),
    };
    let kind = match argument.kind {
        ArgumentKind::Image(None) => "image",
        ArgumentKind::Sampler(None) => "sampler",
        ArgumentKind::Pointer(Space::Local) => "dynamic_shared_pointer",
        ArgumentKind::Pointer(_) => "global_buffer",
        ArgumentKind::Pipe => "pipe",
        ArgumentKind::Queue => "queue",
        _ => "by_value",
    };
    let mut fields = slot(kind, argument.offset, argument.size);
    fields.extend((!name.is_empty()).then(|| (".name", name.into())));
    if let ArgumentKind::Pointer(space) = argument.kind {
        fields.push((".address_space", <&str>::from(space).into()));
        if space == Space::Local {
            fields.push((".pointee_align", argument.align.max(1).into()));
        } else {
            fields.extend(argument.restrict.then(|| (".is_restrict", true.into())));
            fields.extend(argument.read_only.then(|| (".actual_access", "read_only".into())));
        }
    }
    map(fields)
}
