//! The checks on matrix instructions. `tests/cli/matrices` covers what they compute.

use super::targets::needs;
use super::*;

#[test]
fn gfx942_keeps_its_distances_around_a_product() {
    let Some(bench) = Bench::on("gfx942", None) else { return };
    for (states, body) in [
        (2, "v_mov_b32 v4, 0; {}; HALVES a[0:3], v[4:5], v[4:5], 0"),
        (7, "HALVES a[0:3], v[4:5], v[4:5], 0; HALVES a[0:3], v[4:5], v[4:5], a[0:3]; {}; v_accvgpr_read_b32 v2, a3"),
        (7, "HALVES v[4:7], v[2:3], v[2:3], 0; {}; HALVES a[0:3], v[6:7], v[2:3], 0"),
        (5, "HALVES v[4:7], v[2:3], v[2:3], 0; {}; HALVES v[8:11], v[2:3], v[2:3], v[6:9]"),
        (3, "HALVES v[4:7], v[2:3], v[2:3], v[8:11]; {}; v_mov_b32 v9, 0"),
        (10, "v_mfma_f32_16x16x4_f32 v[4:7], v2, v2, 0; {}; v_mov_b32 v7, 0"),
        (11, "v_mfma_f64_16x16x4_f64 v[4:11], v[2:3], v[2:3], 0; {}; v_mov_b32 v2, v11"),
        (10, "v_mfma_f64_16x16x4_f64 v[4:11], v[2:3], v[2:3], 0; s_nop 7; {}; ds_write_b32 v1, v11"),
    ] {
        needs(&bench, states, &body.replace("HALVES", "v_mfma_f32_16x16x16_f16"));
    }
}

#[test]
fn a_result_is_not_the_next_product_s_factor() {
    let Some(bench) = Bench::on("gfx1201", None) else { return };
    let body = "WMMA v[4:7], v[0:3], v[0:3], 0; {}; WMMA v[8:11], v[0:3], v[4:7], 0";
    bench.check(&body.replace("WMMA", "v_wmma_f16_16x16x16_f16"), "s_nop 7", "v_nop", "uses v4 too soon");
}

#[test]
fn gfx1100_needs_the_same_factors_in_every_16_lanes() {
    let Some(bench) = Bench::new() else { return };
    let body = "v_and_b32 v0, {}, v0; v_mov_b32 v1, 0; v_wmma_i32_16x16x16_iu8 v[4:11], v[0:3], v[0:3], 0";
    bench.check(body, "31", "15", "lanes 0 and 16");
}

#[test]
fn a_product_ignores_exec() {
    let Some(bench) = Bench::on("gfx942", None) else { return };
    let body = "v_mov_b32 v3, 1.0; s_mov_b64 exec, 0; s_nop 0; v_mfma_f32_16x16x4_f32 v[4:7], v3, v3, 2.0
        s_mov_b64 exec, -1; s_nop 9; v_mov_b32 v2, v7";
    bench.gives(body, |_| 6f32.to_bits());
}
