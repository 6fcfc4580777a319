//! Waves of 64.

use super::*;

#[test]
fn masks_have_64_bits() {
    let Some(bench) = Bench::wide() else { return };
    bench.gives("v_cmp_lt_u32 s[6:7], 40, v0; v_cndmask_b32 v2, 1, 2, s[6:7]", |lane| 1 + u32::from(lane > 40));
    bench.gives("v_mov_b32 v2, 0; v_cmpx_eq_u32 33, v0; s_cbranch_execz end; v_mov_b32 v2, 1; end:", |lane| {
        (lane == 33).into()
    });
    bench.gives("v_mov_b32 v2, 0; v_cmp_eq_u32 vcc, 33, v0; s_cbranch_vccz end; v_mov_b32 v2, 1; end:", |_| 1);
    bench.gives("v_mbcnt_lo_u32_b32 v2, -1, 0; v_mbcnt_hi_u32_b32 v2, 5, v2", |lane| {
        lane.min(32) + u32::from(lane > 32) + u32::from(lane > 34)
    });
}

#[test]
fn only_some_instructions_cross_the_halves() {
    let Some(bench) = Bench::wide() else { return };
    bench.gives("v_permlane64_b32 v2, v0", |lane| lane ^ 32);
    bench.gives("v_readlane_b32 s6, v0, 45; v_mov_b32 v2, s6", |_| 45);
    bench.gives("ds_bpermute_b32 v2, v1, v0 offset:4; s_waitcnt 0", |lane| lane & 32 | ((lane + 1) % 32));
    bench.gives("ds_swizzle_b32 v2, v0 offset:swizzle(SWAP,16); s_waitcnt 0", |lane| lane ^ 16);
    bench.gives("v_permlanex16_b32 v2, v0, 0, 0", |lane| lane & 48 ^ 16);
    bench.gives("v_mov_b32 v2, 99; v_mov_b32 v2, v0 row_share:1 row_mask:8", |lane| if lane < 48 { 99 } else { 49 });
}

#[test]
fn every_lane_has_its_private_memory() {
    let Some(bench) = Bench::wide() else { return };
    bench.gives("scratch_store_b32 off, v0, off; scratch_load_b32 v2, off, off; s_waitcnt 0", |lane| lane);
}

#[test]
fn a_rewritten_mask_is_waited_for() {
    let Some(bench) = Bench::wide() else { return };
    let check = |write: &str, wrong: &str, right: &str| {
        let body = format!("v_cndmask_b32 v2, 0, 1, s[6:7]; {write}; s_waitcnt_depctr {{}}; v_mov_b32 v2, s7");
        bench.check(&body, wrong, right, "reads s7, which was rewritten");
    };
    check("s_mov_b32 s7, 0", "depctr_va_sdst(0)", "depctr_sa_sdst(0)");
    check("v_cmp_eq_u32 s[6:7], 0, v0", "depctr_sa_sdst(0)", "depctr_va_sdst(0)");
    bench.check(
        "{}; s_mov_b64 vcc, 0; s_mov_b32 s6, vcc_hi",
        "v_cndmask_b32 v2, 0, v0, vcc",
        "v_mov_b32 v2, vcc_hi",
        "sa_sdst",
    );
}

#[test]
fn results_from_either_side_of_a_change_of_exec_are_not_read_together_too_soon() {
    let Some(bench) = Bench::wide() else { return };
    let moves = |count| "v_mov_b32 v5, 0;".repeat(count);
    let problem = "from before a change of exec";
    let between = "v_mov_b32 v3, 0; s_mov_b64 exec, -1; {}; v_mov_b32 v4, 0; v_or_b32 v2, v3, v4";
    bench.check(between, &moves(2), &moves(3), problem);
    let after = "v_mov_b32 v3, 0; s_mov_b64 exec, -1; v_mov_b32 v4, 0; {}; v_or_b32 v2, v3, v4";
    bench.check(after, &moves(4), &moves(5), problem);
    bench.check(after, "s_nop 7", "s_waitcnt_depctr depctr_va_vdst(0)", problem);
}
