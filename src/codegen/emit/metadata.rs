//! The metadata that tells a runtime how to launch each kernel.

use rmpv::Value;

use super::Kernel;
use crate::ir::{Api, Argument, ArgumentKind, Module, Space};
use crate::isa::{Features, Target};

/// The hidden arguments that describe the grid: each one's kind after `hidden_`, offset and size.
const HIDDEN: [(&str, u32, u32); 13] = [
    ("block_count_x", 0, 4),
    ("block_count_y", 4, 4),
    ("block_count_z", 8, 4),
    ("group_size_x", 12, 2),
    ("group_size_y", 14, 2),
    ("group_size_z", 16, 2),
    ("remainder_x", 18, 2),
    ("remainder_y", 20, 2),
    ("remainder_z", 22, 2),
    ("global_offset_x", 40, 8),
    ("global_offset_y", 48, 8),
    ("global_offset_z", 56, 8),
    ("grid_dims", 64, 2),
];

const PRINTF_BUFFER: (&str, u32, u32) = ("printf_buffer", 72, 8);

/// Those for which the runtime sets something up, and which are declared only if they are read.
const SERVICES: [(&str, u32, u32); 6] = [
    ("hostcall_buffer", 80, 8),
    ("multigrid_sync_arg", 88, 8),
    ("heap_v1", 96, 8),
    ("default_queue", 104, 8),
    ("completion_action", 112, 8),
    ("dynamic_lds_size", 120, 4),
];

type Fields = Vec<(&'static str, Value)>;

/// With its keys in order, as LLVM writes them.
fn map(mut fields: Fields) -> Value {
    fields.sort_by_key(|field| field.0);
    Value::Map(fields.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

fn numbers(values: impl IntoIterator<Item = u32>) -> Value {
    values.into_iter().collect()
}

pub fn triple(target: &Target) -> String {
    format!("amdgcn-amd-amdhsa--{}", target.name)
}

pub fn metadata(kernels: &[Kernel], module: &Module, target: &Target) -> Value {
    let prints = !module.formats.is_empty();
    let mut fields = vec![
        ("amdhsa.kernels", kernels.iter().map(|it| kernel(it, prints, target)).collect()),
        ("amdhsa.target", triple(target).into()),
        ("amdhsa.version", numbers([1, 2])),
    ];
    fields.extend(prints.then(|| ("amdhsa.printf", module.formats.iter().map(String::as_str).collect())));
    map(fields)
}

fn kernel(kernel: &Kernel, prints: bool, target: &Target) -> Value {
    let signature = &kernel.signature;
    let frame = &kernel.code.frame;
    let services =
        SERVICES.iter().filter(|&&(_, offset, size)| frame.hidden_words >> (offset / 4) & ((1 << (size / 4)) - 1) != 0);
    let values = signature.arguments.iter().filter(|argument| argument.kind == ArgumentKind::Value);
    let hidden =
        HIDDEN.iter().chain(prints.then_some(&PRINTF_BUFFER)).chain(services).filter(|_| frame.hidden_words != 0).map(
            |&(kind, offset, size)| {
                let offset = signature.hidden_offset() + offset;
                map(vec![
                    (".offset", offset.into()),
                    (".size", size.into()),
                    (".value_kind", format!("hidden_{kind}").into()),
                ])
            },
        );
    let mut fields: Fields = vec![
        (".args", signature.arguments.iter().map(|it| argument(it, signature.api)).chain(hidden).collect()),
        (".group_segment_fixed_size", frame.local_bytes.into()),
        (".kernarg_segment_align", values.map(|argument| argument.align).fold(16, u32::max).into()),
        (".kernarg_segment_size", kernel.argument_bytes().into()),
        (".max_flat_workgroup_size", kernel.work_items().into()),
        (".name", signature.name.as_str().into()),
        (".private_segment_fixed_size", frame.scratch_bytes.into()),
        (".sgpr_count", kernel.sgprs(target).into()),
        (".symbol", kernel.descriptor_name().into()),
        (".uses_dynamic_stack", false.into()),
        (".vgpr_count", kernel.code.vector_registers().into()),
        (".wavefront_size", target.wave_size.into()),
    ];
    fields.extend((!signature.partial_groups).then(|| (".uniform_work_group_size", 1.into())));
    fields.extend((target.agprs > 0).then(|| (".agpr_count", kernel.code.agprs.into())));
    let pairs_units = target.features.contains(Features::GROUP_PROCESSORS);
    fields.extend(pairs_units.then(|| (".workgroup_processor_mode", 1.into())));
    fields.extend(signature.local_size.map(|size| (".reqd_workgroup_size", numbers(size))));
    fields.extend(signature.exact_sizes.then(|| ("wavefold.exact_sizes", true.into())));
    // LLVM takes only a few names for a language, and Vulkan has none among them.
    match signature.api {
        Api::OpenCl => fields.extend([(".language", "OpenCL C".into()), (".language_version", numbers([2, 0]))]),
        Api::Vulkan => fields.push(("wavefold.api", "Vulkan".into())),
    }
    map(fields)
}

fn argument(argument: &Argument, api: Api) -> Value {
    let name = match (argument.kind, api) {
        (ArgumentKind::Buffer(place), _) => format!("buffer.{}.{}", place.set, place.binding),
        (ArgumentKind::Texels(place), _) => format!("texels.{}.{}", place.set, place.binding),
        (ArgumentKind::Image(Some(place)), _) => format!("image.{}.{}", place.set, place.binding),
        (ArgumentKind::Sampler(Some(place)), _) => format!("sampler.{}.{}", place.set, place.binding),
        (ArgumentKind::Array(of, place), _) => format!("{}_array.{}.{}", <&str>::from(of), place.set, place.binding),
        (ArgumentKind::Value, Api::Vulkan) => "push_constants".to_string(),
        _ => argument.name.clone(),
    };
    let mut fields: Fields = vec![(".offset", argument.offset.into()), (".size", argument.size.into())];
    fields.extend((!name.is_empty()).then(|| (".name", name.into())));
    match argument.kind {
        ArgumentKind::Image(None) => fields.push((".value_kind", "image".into())),
        ArgumentKind::Sampler(None) => fields.push((".value_kind", "sampler".into())),
        ArgumentKind::Value
        | ArgumentKind::Array(..)
        | ArgumentKind::Buffer(_)
        | ArgumentKind::Image(_)
        | ArgumentKind::Sampler(_)
        | ArgumentKind::Texels(_) => fields.push((".value_kind", "by_value".into())),
        ArgumentKind::Pointer(Space::Local) => fields.extend([
            (".value_kind", "dynamic_shared_pointer".into()),
            (".address_space", "local".into()),
            (".pointee_align", argument.align.max(1).into()),
        ]),
        ArgumentKind::Pointer(space) => {
            fields.extend([(".value_kind", "global_buffer".into()), (".address_space", <&str>::from(space).into())]);
            fields.extend(argument.restrict.then(|| (".is_restrict", true.into())));
            fields.extend(argument.read_only.then(|| (".actual_access", "read_only".into())));
        }
    }
    map(fields)
}
