//! What sets the other targets apart from gfx1100.

use super::*;
use crate::simulation::launch::JUNK;

fn on(name: &str) -> Option<Bench> {
    Bench::on(name, None)
}

/// `{}` in the body needs so many wait states, and no fewer.
pub fn needs(bench: &Bench, states: u32, body: &str) {
    let nops = |count: u32| count.checked_sub(1).map_or(String::new(), |more| format!("s_nop {more}"));
    bench.check(&format!("{body}; s_waitcnt 0; s_nop 7"), &nops(states - 1), &nops(states), "too soon");
}

#[test]
fn gfx900_needs_its_wait_states() {
    let Some(bench) = on("gfx900") else { return };
    for (states, body) in [
        (5, "v_mov_b32 v3, s4; v_readfirstlane_b32 s4, v3; {}; global_load_dword v2, v1, s[4:5]"),
        (4, "v_readfirstlane_b32 s20, v0; {}; v_readlane_b32 s21, v0, s20"),
        (4, "v_cmp_eq_u32 vcc, 0, v0; {}; v_div_fmas_f32 v2, v0, v0, v0"),
        (2, "v_mov_b32 v3, v0; {}; v_mov_b32 v2, v3 row_shr:1"),
        (5, "v_cmp_le_u32 exec, 0, v0; {}; v_mov_b32 v2, v0 row_shr:1"),
        (2, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 0; {}; s_getreg_b32 s20, hwreg(HW_REG_MODE)"),
        (1, "s_mov_b32 m0, 0; {}; s_movrels_b32 s20, s4"),
        (1, "global_store_dwordx3 v1, v[4:6], s[4:5]; {}; v_mov_b32 v6, 0"),
    ] {
        needs(&bench, states, body);
    }
}

#[test]
fn gfx942_needs_more_wait_states() {
    let Some(bench) = on("gfx942") else { return };
    for (states, body) in [
        (2, "global_store_dwordx3 v1, v[4:6], s[4:5]; {}; v_mov_b32 v6, 0"),
        (2, "v_cmp_eq_u32 vcc, 0, v0; {}; v_cndmask_b32 v2, 0, v0, vcc"),
        (4, "v_cmp_le_u32 exec, 0, v0; {}; v_readlane_b32 s20, v0, 0"),
        (1, "v_mov_b32 v3, v0; {}; v_readfirstlane_b32 s20, v3"),
        (1, "v_rcp_f32 v3, v0; {}; v_mov_b32 v2, v3"),
        (1, "v_mov_b32_sdwa v3, v0 dst_sel:WORD_1; {}; v_mov_b32 v2, v3"),
        (3, "v_dot4_u32_u8 v3, v0, v0, v0; v_dot4_u32_u8 v3, v0, v0, v3; {}; v_mov_b32 v2, v3"),
        (3, "v_dot4_u32_u8 v3, v0, v0, v0; {}; v_dot4_u32_u8 v2, v3, v0, v0"),
    ] {
        needs(&bench, states, body);
    }
}

#[test]
fn a_clause_can_be_replayed() {
    let Some(bench) = on("gfx900") else { return };
    let after_load =
        |next: &str| format!("v_mov_b32 v3, v1; global_load_dword v4, v3, s[4:5]; {{}}; {next}; s_waitcnt 0");
    bench.check(&after_load("global_load_dword v3, v1, s[4:5]"), "", "s_nop 0", "both reads and loads v3");
    bench.check(&after_load("global_store_dword v1, v0, s[4:5]"), "", "s_nop 0", "stores right after a load");
}

#[test]
fn gfx900_counts_stores_among_loads_and_drains_them_before_a_barrier() {
    let Some(bench) = on("gfx900") else { return };
    let body = "global_load_dword v2, v1, s[4:5]; s_nop 0; global_store_dword v1, v0, s[4:5]; s_waitcnt vmcnt({})";
    bench.check(body, "2", "1", "reads v2 before");
    bench.check(&format!("{body}; s_barrier"), "1", "0", "before all accesses were waited for");
}

#[test]
fn gfx1030_keeps_a_change_of_mode_from_a_float_atomic() {
    let Some(bench) = on("gfx1030") else { return };
    needs(&bench, 3, "global_atomic_fmax v1, v0, s[4:5]; {}; s_denorm_mode 15");
}

#[test]
fn gfx1201_has_a_counter_for_each_kind_of_access() {
    let Some(bench) = on("gfx1201") else { return };
    bench.check("ds_load_b32 v2, v1; {}", "s_wait_kmcnt 0", "s_wait_dscnt 0", "reads v2 before");
    bench.check(
        "s_load_b32 s6, s[0:1], 0; {}; v_mov_b32 v2, s6",
        "s_wait_dscnt 0",
        "s_wait_kmcnt 0",
        "reads s6 before",
    );
    let load = "global_load_b32 v2, v1, s[4:5]";
    bench.check(&format!("{load}; global_inv; s_wait_loadcnt_dscnt {{}}"), "0x200", "0x100", "reads v2 before");
    bench.check(&format!("{load}; {{}}; {load}; s_wait_loadcnt 0"), "", "s_wait_loadcnt 0", "overwrites v2");
}

#[test]
fn a_split_barrier_publishes_what_was_waited_for_before_its_signal() {
    let Some(bench) = on("gfx1201") else { return };
    let body = "v_xor_b32 v3, 128, v1; ds_store_b32 v1, v0; {}; s_barrier_wait -1; ds_load_b32 v4, v3";
    let right = "s_wait_dscnt 0; s_barrier_signal -1";
    bench.check(body, "s_barrier_signal -1; s_wait_dscnt 0", right, "did not wait for before the barrier");
    bench.check(body, "s_wait_dscnt 0", right, "has not signalled");
}

#[test]
fn gfx1201_waits_for_an_sgpr_whose_pair_the_vector_unit_has_read() {
    let Some(bench) = on("gfx1201") else { return };
    let check =
        |body: &str, wrong, right, field| bench.check(&format!("v_mov_b32 v2, s6; {body}"), wrong, right, field);
    check("s_mov_b32 s{}, 0; s_add_co_u32 s9, s7, s8", "7", "8", "sa_sdst");
    check("s_mov_b32 s7, 0; {}; v_mov_b32 v2, s7", "s_wait_alu 0xf1ff", "s_wait_alu 0xfffe", "sa_sdst");
    check("v_readfirstlane_b32 s7, v0; {}; v_mov_b32 v2, s7", "", "s_mov_b32 s9, s7", "va_sdst");
    let select = "v_cndmask_b32 v2, 0, v0, vcc_lo";
    check(&format!("{select}; v_cmp_eq_u32 vcc_lo, 0, v0; s_wait_alu {{}}; {select}"), "0xf1ff", "0xfffd", "va_vcc");
}

#[test]
fn gfx1201_computes_floats_and_loads_bytes_in_scalar_registers() {
    let Some(bench) = on("gfx1201") else { return };
    let gives = |body: &str, value: u32| bench.gives(&format!("{body}; v_mov_b32 v2, s6"), |_| value);
    gives("s_mul_f32 s6, 4.0, 0.5; v_s_rcp_f32 s6, s6; s_wait_alu 0", 0.5f32.to_bits());
    gives("s_load_u16 s6, s[0:1], 8; s_wait_kmcnt 0", 32);
    gives("s_load_i8 s6, s[0:1], 13; s_wait_kmcnt 0", (JUNK >> 8) as i8 as u32);
    gives("s_mov_b32 s6, ttmp9", 0);
    gives("s_mov_b32 s6, s15", JUNK);
}

#[test]
fn scratch_memory_must_be_set_up() {
    for (name, set_up) in [
        ("gfx900", "s_mov_b64 flat_scratch, s[6:7]"),
        ("gfx1030", "s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s6; s_setreg_b32 hwreg(HW_REG_FLAT_SCR_HI), s7"),
    ] {
        let Some(bench) = on(name) else { return };
        let descriptor = "s_add_u32 s0, s0, s16; s_addc_u32 s1, s1, 0";
        let base = "s_add_u32 s6, s6, s16; s_addc_u32 s7, s7, 0";
        let store =
            format!("s_mov_b32 s20, {}; buffer_store_dword v0, off, s[0:3], s20 offset:4", 8 * bench.target.wave_size);
        let load = "v_mov_b32 v3, 12; scratch_load_dword v2, v3, off; s_waitcnt 0";
        bench.gives(&format!("{descriptor}; {base}; {set_up}; {store}; {load}"), |lane| lane);
        bench.check(&format!("{{}}; {store}"), "s_add_u32 s0, s0, s16", descriptor, "lead to no frame");
        bench.check(&format!("{{}}; {set_up}; {load}"), "", base, "flat_scratch does not point");
    }
}

#[test]
fn sdwa_selects_parts_of_sources_and_results() {
    let Some(bench) = on("gfx1030") else { return };
    for (selections, expected) in [
        ("0, v3 dst_sel:DWORD src1_sel:BYTE_2", 0x82),
        ("0, sext(v3) dst_sel:DWORD src1_sel:WORD_1", 0xffff_8382),
        ("1, v3 dst_sel:BYTE_1 dst_unused:UNUSED_PAD", 0x8100),
        ("1, v3 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", 0xffff_8100),
        ("1, v3 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE", 0x1111_8111),
    ] {
        let body = format!("v_mov_b32 v2, 0x11111111; v_mov_b32 v3, 0x83828180; v_add_nc_u32_sdwa v2, {selections}");
        bench.gives(&body, |_| expected);
    }
}

#[test]
fn the_other_half_of_a_16_bit_result_depends_on_the_target() {
    let sum = "v_add_f16 v2, 1.0, 1.0";
    let fused = "v_fma_f16 v2, 1.0, 1.0, 1.0";
    let load = "global_load_short_d16 v2, v1, s[4:5]";
    for (name, kept) in [("gfx900", [0, 1, 1]), ("gfx942", [0, 1, 0]), ("gfx1030", [1, 1, 1])] {
        let Some(bench) = on(name) else { return };
        for (body, kept) in [sum, fused, load].into_iter().zip(kept) {
            bench.gives(&format!("v_mov_b32 v2, -1; {body}; s_waitcnt 0; v_lshrrev_b32 v2, 31, v2"), |_| kept);
        }
    }
}

#[test]
fn data_crosses_a_whole_wave_of_64() {
    let Some(bench) = on("gfx900") else { return };
    let gives =
        |body: &str, expected: fn(u32) -> u32| bench.gives(&format!("v_mov_b32 v2, 99; {body}; s_waitcnt 0"), expected);
    gives("ds_bpermute_b32 v2, v1, v0 offset:4", |lane| (lane + 1) % 64);
    gives("v_mov_b32 v2, v0 wave_shr:1", |lane| lane.checked_sub(1).unwrap_or(99));
    gives("v_mov_b32 v2, v0 wave_rol:1", |lane| (lane + 1) % 64);
    gives("v_mov_b32 v2, v0 row_bcast:15 row_mask:10", |lane| [99, 15, 99, 47][lane as usize / 16]);
    gives("v_mov_b32 v2, v0 row_bcast:31 row_mask:12", |lane| if lane < 32 { 99 } else { 31 });
    gives("s_mov_b32 s6, 7; s_mov_b32 m0, 40; v_writelane_b32 v2, s6, m0", |lane| if lane == 40 { 7 } else { 99 });
    gives("s_set_gpr_idx_on 1, gpr_idx(SRC0); v_mov_b32 v2, v0; s_set_gpr_idx_off", |lane| 4 * lane);
}

#[test]
fn agprs_lie_behind_the_vgprs() {
    let Some(bench) = on("gfx942") else { return };
    bench.gives("global_load_dword a2, v1, s[4:5]; v_mov_b32 v2, 0; s_waitcnt 0; v_accvgpr_read_b32 v2, a2", |lane| {
        lane
    });
    bench.check("v_accvgpr_write_b32 a{}, v0", "4", "3", "names a4, and the kernel declares 4");
    bench.check("v_mov_b32 v{}, v0", "12", "11", "names v12, and the kernel declares 12");
}

#[test]
fn gfx900_leaves_the_scalar_offset_out_of_a_range_check() {
    let body =
        "s_mov_b64 s[8:9], s[4:5]; s_mov_b32 s10, 40; s_mov_b32 s11, WORD; buffer_load_dword v2, v1, s[8:11], 8 offen";
    for (name, in_range) in [("gfx900", 10), ("gfx1030", 8)] {
        let Some(bench) = on(name) else { return };
        let body = body.replace("WORD", &bench.target.raw_buffer_word.to_string());
        bench.gives(&format!("{body}; s_waitcnt 0"), |lane| if lane < in_range { lane + 2 } else { 0 });
    }
}

#[test]
fn each_target_numbers_its_formats_as_llvm_does() {
    for (name, format, expected) in [
        ("gfx900", "BUF_DATA_FORMAT_8_8_8_8, BUF_NUM_FORMAT_UNORM", (5.0f32 / 255.0).to_bits()),
        ("gfx900", "BUF_DATA_FORMAT_32_32, BUF_NUM_FORMAT_SINT", 5),
        ("gfx1030", "BUF_FMT_8_8_8_8_UNORM", (5.0f32 / 255.0).to_bits()),
        ("gfx1030", "BUF_FMT_10_11_11_FLOAT", (5.0 * 2f32.powi(-20)).to_bits()),
        ("gfx1030", "BUF_FMT_32_32_32_32_UINT", 5),
    ] {
        let Some(bench) = on(name) else { return };
        let descriptor = format!("{DESCRIPTOR}; s_mov_b32 s11, {}", bench.target.raw_buffer_word);
        bench.gives(
            &format!("{descriptor}; tbuffer_load_format_x v2, off, s[8:11], 20 format:[{format}]; s_waitcnt 0"),
            |_| expected,
        );
    }
}

#[test]
fn each_target_has_its_own_image_descriptors() {
    // The format `32_32_32_32_UINT`, and a width of 4, in the second word.
    for (name, wait, second) in [
        ("gfx1030", "s_waitcnt 0", 75 << 20 | 3 << 30),
        ("gfx1201", "s_wait_kmcnt 0; s_wait_samplecnt 0", 61 << 17 | 3 << 30),
    ] {
        let Some(bench) = on(name) else { return };
        let body = format!(
            "s_load_dwordx8 s[8:15], s[4:5], 0; s_mov_b64 s[16:17], 0x8092; s_mov_b64 s[18:19], 0; v_mov_b32 v4, 2.0
            v_mov_b32 v6, 0; {wait}; image_sample_lz v2, [v4, v4], s[8:15], s[16:19] dmask:2 dim:SQ_RSRC_IMG_2D; {wait}
            v_and_b32 v3, 0xffff0000, s9; image_store v[2:3], [v6, v6], s[8:15] dmask:3 dim:SQ_RSRC_IMG_2D{}; s_endpgm",
            if name == "gfx1030" { " unorm" } else { "" }
        );
        let outcome = run(&bench.link(&body, "image"), 1, r#", "image": {"size": [4, 8], "format": "rgba32ui"}"#);
        assert_eq!(words(&outcome.unwrap())[..2], [41, second], "{name}");
    }
}

#[test]
fn gfx1201_quiets_what_it_packs() {
    for (name, packed) in [("gfx1100", 0x0001_7c01), ("gfx1201", 0x0001_7e01)] {
        let Some(bench) = on(name) else { return };
        // The kernel starts with the IEEE mode on, where there is one.
        let mode = if name == "gfx1100" { "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 9, 1), 0" } else { "" };
        bench.gives(&format!("{mode}; s_mov_b32 s20, 0x7c01; v_pack_b32_f16 v2, s20, 1"), |_| packed);
    }
}

#[test]
fn a_dot_product_of_floats_ignores_its_clamp_from_gfx1100_on() {
    for (name, sum) in [("gfx1030", 1f32), ("gfx1100", 8.0), ("gfx1201", 8.0)] {
        let Some(bench) = on(name) else { return };
        bench.gives("v_mov_b32 v3, 0x40004000; v_dot2_f32_f16 v2, v3, v3, 0 clamp", |_| sum.to_bits());
    }
}
