//! Reads what PAL's metadata says of a pipeline.

use rmpv::Value;

use super::metadata::{self, Metadata, as_number, flag, list, number, text};
use super::object::Descriptor;
use crate::base::error::{Within, refuse};
use crate::ir::{Api, HardwareStage, Linked, Registers, Signature, State, UserData};
use crate::isa::{MOST_USER_SGPRS, Target};
use crate::{Error, Result};

/// What a stage has in place of a kernel's descriptor.
#[derive(Clone)]
pub struct Stage {
    pub hardware: HardwareStage,
    pub user_data: Vec<UserData>,
    pub wave_size: u32,
    /// Whether the hardware tells it where its patches lie.
    pub reads_patches: bool,
    local_bytes: u32,
    scratch_bytes: Option<u32>,
    float_mode: u32,
    ieee_mode: bool,
}

impl Stage {
    /// The program's resource registers, as a driver sets them.
    pub fn descriptor(&self, metadata: &Metadata, target: &Target) -> Descriptor {
        const DX10_CLAMP: u32 = 1 << 21;
        const RESERVED_SGPRS: u32 = 6;
        let vgprs = (metadata.vgprs.saturating_sub(1) / target.descriptor_granule).min(63);
        let sgprs = (metadata.sgprs.saturating_add(RESERVED_SGPRS - 1) / 8).min(15);
        Descriptor {
            group_segment_bytes: self.local_bytes,
            private_segment_bytes: self.scratch_bytes.unwrap_or(0),
            kernarg_bytes: 0,
            rsrc1: vgprs | sgprs << 6 | (self.float_mode & 0xff) << 12 | DX10_CLAMP | u32::from(self.ieee_mode) << 23,
            rsrc2: self.scratch_bytes.is_some().into(),
            rsrc3: 0,
            properties: 0,
        }
    }
}

pub fn parse(pipelines: &[Value]) -> Result<(Vec<Metadata>, Linked)> {
    let [pipeline] = pipelines else { refuse!("it has {} pipelines, and must have one", pipelines.len()) };
    let state = serde_json::from_str(text(pipeline, "wavefold.state")?).map_err(Error::new);
    let state = state.and_then(|state: State| state.check().map(|()| state)).within("wavefold.state")?;
    let mut registers = Registers::default();
    flatten(&pipeline[".graphics_registers"], "", &mut registers);
    let stages = entries(&pipeline[".hardware_stages"])
        .map(|(name, map)| stage(name, map).within(format_args!("stage .{name}")));
    Ok((stages.collect::<Result<_>>()?, Linked { state, registers }))
}

/// Their keys come without the dot.
fn entries(map: &Value) -> impl Iterator<Item = (&str, &Value)> {
    map.as_map().into_iter().flatten().filter_map(|(key, value)| Some((key.as_str()?.strip_prefix('.')?, value)))
}

fn flatten(value: &Value, path: &str, registers: &mut Registers) {
    let mut descend = |key: &str, value| flatten(value, format!("{path}.{key}").trim_start_matches('.'), registers);
    entries(value).for_each(|(key, value)| descend(key, value));
    list(value).iter().enumerate().for_each(|(index, value)| descend(&index.to_string(), value));
    match (value.as_bool(), as_number(value)) {
        (Some(set), _) => registers.set(path, set),
        (_, Some(number)) => registers.set(path, number),
        _ => {}
    }
}

fn stage(name: &str, map: &Value) -> Result<Metadata> {
    let Ok(hardware) = name.parse() else { refuse!("it is not supported") };
    let count = number(map, ".user_sgprs")? as usize;
    let user_data =
        Vec::from_iter(list(&map[".user_data_reg_map"]).iter().filter_map(as_number).take(count).map(UserData::coded));
    if count > user_data.len().min(MOST_USER_SGPRS) {
        refuse!("it has {count} user SGPRs, of which it maps {} and may have {MOST_USER_SGPRS}", user_data.len());
    }
    let stage = Stage {
        hardware,
        user_data,
        wave_size: number(map, ".wavefront_size")?,
        reads_patches: flag(&map[".offchip_lds_en"]),
        local_bytes: as_number(&map[".lds_size"]).unwrap_or(0),
        scratch_bytes: flag(&map[".scratch_en"]).then(|| number(map, ".scratch_memory_size")).transpose()?,
        float_mode: number(map, ".float_mode")?,
        ieee_mode: flag(&map[".ieee_mode"]),
    };
    let symbol = text(map, ".entry_point_symbol")?;
    let (arguments, hidden) = metadata::arguments(Api::Vulkan, &map["wavefold.args"])?;
    Ok(Metadata {
        signature: Signature {
            arguments,
            exact_sizes: flag(&map["wavefold.exact_sizes"]),
            ..Signature::new(symbol, Api::Vulkan)
        },
        symbol: symbol.into(),
        handle: None,
        hidden,
        vgprs: number(map, ".vgpr_count")?,
        sgprs: number(map, ".sgpr_count")?,
        dynamic_stack: false,
        stage: Some(stage),
    })
}
