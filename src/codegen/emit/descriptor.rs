//! Kernel descriptors, from which the hardware starts a kernel's waves.

use super::Kernel;
use crate::isa::{AGPR_ALIGNMENT, Features, Fetch, Target, first_agpr};

pub const BYTES: usize = 64;

/// Where the distance from the descriptor to the kernel's entry lies.
const ENTRY_OFFSET: usize = 16;

/// One setting: the assembler's directive after `.amdhsa_`, and its value.
pub struct Setting {
    pub name: &'static str,
    pub value: u32,
    /// The number of its lowest bit in the descriptor, unless the assembler derives other bits from it.
    bit: Option<usize>,
}

/// The bytes at which the words of the descriptor start.
const RESOURCES_3: usize = 44;
const RESOURCES_1: usize = 48;
const RESOURCES_2: usize = 52;
const PROPERTIES: usize = 56;

/// The multiple in which it counts SGPRs.
const SGPR_GRANULE: u32 = 8;

/// The mode register's field for floats of so many bits.
pub fn denormal_mode(kernel: &Kernel, bits: u32) -> u32 {
    const KEEP_DENORMALS: u32 = 3;
    if kernel.signature.denormals.flushes(bits) { 0 } else { KEEP_DENORMALS }
}

/// Those that the target has.
pub fn settings(kernel: &Kernel, target: &Target) -> Vec<Setting> {
    let code = &kernel.code;
    let frame = &kernel.code.frame;
    let entry = &kernel.code.frame.entry;
    let has = |feature| target.features.contains(feature);
    let at = |name, byte: usize, bit: usize, value: u32| Setting { name, value, bit: Some(8 * byte + bit) };
    let derived = |name, value| Setting { name, value, bit: None };
    let group_id = |axis: usize| entry.group_ids[axis].is_some().into();
    let scratch = (frame.scratch_bytes > 0).into();
    let is_ready = has(Features::ARCHITECTED_SCRATCH);
    let has_modes = !has(Features::FIXED_FLOAT_MODES);
    let is_paired = has(Features::GROUP_PROCESSORS);
    let Fetch { line_bytes, lines_at_start, .. } = target.fetch;
    let lines = (4 * code.words.len()).div_ceil(line_bytes).min(lines_at_start);
    let rows = [
        (true, at("group_segment_fixed_size", 0, 0, frame.local_bytes)),
        (true, at("private_segment_fixed_size", 4, 0, frame.scratch_bytes)),
        (true, at("kernarg_size", 8, 0, kernel.argument_bytes())),
        (true, at("user_sgpr_count", RESOURCES_2, 1, frame.user_sgprs(target).into())),
        (true, at("user_sgpr_dispatch_ptr", PROPERTIES, 1, entry.packet.is_some().into())),
        (true, at("user_sgpr_queue_ptr", PROPERTIES, 2, entry.queue.is_some().into())),
        (true, at("user_sgpr_kernarg_segment_ptr", PROPERTIES, 3, entry.arguments.is_some().into())),
        (true, at("user_sgpr_dispatch_id", PROPERTIES, 4, entry.dispatch_id.is_some().into())),
        (!is_ready, at("user_sgpr_flat_scratch_init", PROPERTIES, 5, scratch)),
        (is_paired, at("wavefront_size32", PROPERTIES, 10, (target.wave_size == 32).into())),
        (true, at("uses_dynamic_stack", PROPERTIES, 11, frame.dynamic_stack.into())),
        (is_ready, at("enable_private_segment", RESOURCES_2, 0, scratch)),
        (!is_ready, at("system_sgpr_private_segment_wavefront_offset", RESOURCES_2, 0, scratch)),
        (true, at("system_sgpr_workgroup_id_x", RESOURCES_2, 7, group_id(0))),
        (true, at("system_sgpr_workgroup_id_y", RESOURCES_2, 8, group_id(1))),
        (true, at("system_sgpr_workgroup_id_z", RESOURCES_2, 9, group_id(2))),
        (true, at("system_vgpr_workitem_id", RESOURCES_2, 11, entry.last_axis.into())),
        (true, derived("next_free_vgpr", code.vector_registers())),
        (true, derived("next_free_sgpr", code.sgprs)),
        (target.agprs > 0, derived("accum_offset", first_agpr(code.vgprs))),
        (true, derived("reserve_vcc", code.uses_vcc.into())),
        (!is_ready, derived("reserve_flat_scratch", scratch)),
        (true, at("float_denorm_mode_32", RESOURCES_1, 16, denormal_mode(kernel, 32))),
        (true, at("float_denorm_mode_16_64", RESOURCES_1, 18, denormal_mode(kernel, 64))),
        (has_modes, at("dx10_clamp", RESOURCES_1, 21, 1)),
        (has_modes, at("ieee_mode", RESOURCES_1, 23, 0)),
        (is_paired, at("workgroup_processor_mode", RESOURCES_1, 29, 1)),
        (is_paired, at("memory_ordered", RESOURCES_1, 30, 1)),
        (is_paired, at("forward_progress", RESOURCES_1, 31, 1)),
        (lines_at_start > 0, at("inst_pref_size", RESOURCES_3, 4, lines as u32)),
    ];
    rows.into_iter().filter_map(|(exists, setting)| exists.then_some(setting)).collect()
}

/// `entry` is the kernel's address less the descriptor's.
pub fn bytes(kernel: &Kernel, entry: i64, target: &Target) -> Vec<u8> {
    let mut words = [0u32; BYTES / 4];
    for Setting { value, bit, .. } in settings(kernel, target) {
        if let Some(bit) = bit {
            words[bit / 32] |= value << (bit % 32);
        }
    }
    words[RESOURCES_1 / 4] |= kernel.code.vector_registers().max(1).div_ceil(target.descriptor_granule) - 1;
    if target.sgpr_file.is_some() {
        words[RESOURCES_1 / 4] |= (kernel.sgprs(target).max(1).div_ceil(SGPR_GRANULE) - 1) << 6;
    }
    if target.agprs > 0 {
        words[RESOURCES_3 / 4] |= first_agpr(kernel.code.vgprs) / AGPR_ALIGNMENT - 1;
    }
    let mut bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
    bytes[ENTRY_OFFSET..][..8].copy_from_slice(&entry.to_le_bytes());
    bytes
}
