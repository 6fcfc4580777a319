//! The metadata that tells a driver how to set the hardware up for a pipeline, in version 3 of PAL's form.

use super::Kernel;
use super::descriptor::denormal_mode;
use super::metadata::{Fields, argument, map, numbers};
use crate::ir::{ArgumentKind, HardwareStage, Linked, Setting, Supplied, UserData};
use crate::isa::{Features, Target};
use rmpv::Value;

pub fn metadata(kernels: &[Kernel], linked: &Linked, target: &Target) -> Value {
    let stage = |kernel: &Kernel| {
        let stage = kernel.signature.start.as_ref()?.stage;
        Some((format!(".{}", <&str>::from(stage)), hardware_stage(kernel, stage, target)))
    };
    let mut stages = Vec::from_iter(kernels.iter().filter_map(stage));
    stages.sort_by(|a, b| a.0.cmp(&b.0));
    let settings = Vec::from_iter(linked.registers.0.iter().map(|(path, &setting)| (path.as_str(), setting)));
    let pipeline = map(vec![
        (".api", "Vulkan".into()),
        (".graphics_registers", tree(&settings)),
        (".hardware_stages", Value::Map(stages.into_iter().map(|(key, value)| (key.into(), value)).collect())),
        ("wavefold.state", serde_json::to_string(&linked.state).expect("numbers and names are JSON").into()),
    ]);
    map(vec![("amdpal.pipelines", Value::Array(vec![pipeline])), ("amdpal.version", numbers([3, 0]))])
}

/// Maps and arrays for sorted paths. An empty path is the setting itself.
fn tree(settings: &[(&str, Setting)]) -> Value {
    fn split(path: &str) -> (&str, &str) {
        path.split_once('.').unwrap_or((path, ""))
    }
    match *settings {
        [("", Setting::Flag(set))] => return set.into(),
        [("", Setting::Number(number))] => return number.into(),
        _ => {}
    }
    let branches = settings.chunk_by(|a, b| split(a.0).0 == split(b.0).0).map(|branch| {
        (split(branch[0].0).0, tree(&Vec::from_iter(branch.iter().map(|&(path, setting)| (split(path).1, setting)))))
    });
    let mut branches = Vec::from_iter(branches);
    if branches.iter().any(|(key, _)| key.parse::<u32>().is_ok()) {
        branches.sort_by_key(|&(key, _)| (key.len(), key));
        return branches.into_iter().map(|(_, value)| value).collect();
    }
    Value::Map(branches.into_iter().map(|(key, value)| (format!(".{key}").into(), value)).collect())
}

fn hardware_stage(kernel: &Kernel, stage: HardwareStage, target: &Target) -> Value {
    let Kernel { signature, code } = kernel;
    let frame = &code.frame;
    let has_ring = signature.arguments.iter().any(|it| it.kind == ArgumentKind::Supplied(Supplied::PatchRing));
    let mut fields: Fields = vec![
        (".entry_point_symbol", stage.symbol().into()),
        (".float_mode", Value::from(denormal_mode(kernel, 32) << 4 | denormal_mode(kernel, 64) << 6)),
        (".ieee_mode", false.into()),
        (".lds_size", frame.local_bytes.into()),
        (".offchip_lds_en", has_ring.into()),
        (".scratch_en", (frame.scratch_bytes > 0).into()),
        (".scratch_memory_size", frame.scratch_bytes.into()),
        (".sgpr_count", kernel.sgprs(target).into()),
        (".user_data_reg_map", numbers(frame.user_data(target).map(UserData::code))),
        (".user_sgprs", frame.user_data(target).count().into()),
        (".vgpr_count", code.vgprs.into()),
        (".wavefront_size", target.wave_size.into()),
        ("wavefold.args", signature.arguments.iter().map(|it| argument(it, signature.api)).collect()),
    ];
    fields.extend(target.features.contains(Features::GROUP_PROCESSORS).then(|| (".mem_ordered", true.into())));
    fields.extend(signature.exact_sizes.then(|| ("wavefold.exact_sizes", true.into())));
    map(fields)
}
