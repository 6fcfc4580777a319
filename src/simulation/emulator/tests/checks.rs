//! Each strict check, on a kernel that fails it and on the same kernel put right.

use super::*;

fn check(body: &str, wrong: &str, right: &str, problem: &str) {
    if let Some(bench) = Bench::new() {
        bench.check(body, wrong, right, problem);
    }
}

#[test]
fn a_fault_names_the_kernel_the_work_item_the_instruction_and_the_argument() {
    let problem = "kernel k, work-item 63: global_load_b32 at 0x10 reads past the end of argument 0";
    check("global_load_b32 v2, v1, s[4:5] offset:{}; s_waitcnt vmcnt(0)", "257", "256", problem);
}

#[test]
fn loads_must_be_waited_for_in_their_order() {
    let two = "global_load_b32 v3, v1, s[4:5]; global_load_b32 v4, v1, s[4:5]; s_waitcnt vmcnt(1); v_mov_b32 v2, {}";
    check(two, "v4", "v3", "reads v4 before its load was waited for");
    check("ds_load_b32 v2, v1; s_waitcnt {}", "vmcnt(0)", "lgkmcnt(0)", "reads v2 before");
    check("ds_bpermute_b32 v2, v1, v0; s_waitcnt lgkmcnt({})", "1", "0", "reads v2 before");
}

#[test]
fn scalar_loads_finish_in_any_order() {
    let body = "s_load_b32 s6, s[0:1]; s_load_b32 s7, s[0:1]; s_waitcnt lgkmcnt({}); v_mov_b32 v2, s6";
    check(body, "1", "0", "reads s6 before");
}

#[test]
fn a_store_does_not_count_among_loads() {
    check("global_load_b32 v2, v1, s[4:5]; global_store_b32 v1, v0, s[4:5]; s_waitcnt vmcnt({})", "1", "0", "reads v2");
}

#[test]
fn only_a_load_of_the_same_queue_may_overwrite_a_pending_register() {
    let body = "global_load_b32 v3, v1, s[4:5]; {}";
    for wrong in ["v_mov_b32 v3, 0", "ds_load_b32 v3, v1"] {
        check(body, wrong, "global_load_b32 v3, v1, s[4:5]", "overwrites v3 while a load into it is pending");
    }
}

#[test]
fn a_transcendental_result_is_not_read_too_soon() {
    let body = "v_rcp_f32 v3, v0; {}; v_mov_b32 v2, v3";
    let moves = |count| "v_mov_b32 v4, 0;".repeat(count);
    check(body, &moves(5), &moves(6), "reads v3 too soon");
    check(body, "v_rcp_f32 v4, v0", "v_rcp_f32 v4, v0; v_rcp_f32 v5, v0", "reads v3 too soon");
    check(body, "s_nop 7", "s_waitcnt_depctr 0xfff", "reads v3 too soon");
    for early in ["v_exp_f16 v2.h, v3.l", "v_mov_b32 v2, v3"] {
        check("v_exp_f16 v3.l, v0.l; {}", early, "v_exp_f16 v3.h, v3.h", "reads v3 too soon");
    }
}

#[test]
fn a_permlane_does_not_follow_a_cmpx() {
    check("v_cmpx_le_u32 0, v0; {}; v_permlanex16_b32 v2, v0, 0, 0", "v_nop", "v_mov_b32 v3, v3", "follows a v_cmpx");
}

#[test]
fn registers_lie_within_the_declared_counts() {
    check("v_lshlrev_b64 v[{}], 1, v[0:1]", "11:12", "10:11", "names v12, and the kernel declares 12");
    check("s_mov_b32 s{}, 0", "32", "31", "names s32, and the kernel declares 32");
    check("s_mov_b32 m0, {}; v_movreld_b32 v2, v0", "10", "9", "writes beyond the declared registers");
}

#[test]
fn local_and_private_accesses_lie_within_their_segments() {
    check("ds_store_b32 v1, v0 offset:{}", "1", "0", "writes address 0xfd of local memory, which has 256 bytes");
    check("scratch_store_b32 off, v0, off offset:{}", "16", "12", "of private memory, which has 16 bytes");
}

#[test]
fn a_dropped_carry_leaves_the_buffer() {
    let body = "v_add_co_u32 v4, vcc_lo, s4, 400; v_mov_b32 v5, s5; {}; global_store_b32 v[4:5], v0, off";
    check(body, "", "v_add_co_ci_u32 v5, vcc_lo, 0, v5, vcc_lo", "which is in no buffer");
}

#[test]
fn the_arguments_are_read_only() {
    check("v_mov_b32 v3, 0; global_store_b32 v3, v0, s[{}]", "0:1", "4:5", "read-only bytes of the kernel's arguments");
}

#[test]
fn a_scalar_load_may_cover_written_bytes_but_not_use_them() {
    let body = "v_mov_b32 v3, 260; global_store_b32 v3, v0, s[4:5]; s_waitcnt_vscnt null, 0
        s_load_b64 s[6:7], s[4:5], 256; s_waitcnt lgkmcnt(0); v_mov_b32 v2, {}";
    check(body, "s7", "s6", "uses s7, which a scalar load took from bytes that this dispatch wrote");
}

#[test]
fn a_scalar_load_overruns_only_to_the_end_of_an_aligned_block() {
    check("s_load_b128 s[8:11], s[0:1], {}", "12", "16", "reads past the end of the kernel's arguments");
}

#[test]
fn stores_are_waited_for_before_the_barrier_that_publishes_them() {
    let problem = "stored, and did not wait for before the barrier";
    let local = "v_xor_b32 v3, 128, v1; ds_store_b32 v1, v0; {}; s_barrier; ds_load_b32 v4, v3";
    check(local, "s_waitcnt_vscnt null, 0", "s_waitcnt lgkmcnt(0)", problem);
    let global =
        "v_xor_b32 v3, 128, v1; global_store_b32 v1, v0, s[4:5]; {}; s_barrier; global_load_b32 v4, v3, s[4:5]";
    check(global, "s_waitcnt vmcnt(0) lgkmcnt(0)", "s_waitcnt_vscnt null, 0", problem);
    check("v_xor_b32 v3, {}, v1; ds_store_b32 v1, v0; s_barrier; ds_load_b32 v4, v3", "128", "64", problem);
}

#[test]
fn atomics_are_aligned() {
    check("global_atomic_add_u32 v1, v0, s[4:5] offset:{}", "2", "4", "no multiple of 4");
}

#[test]
fn a_scratch_address_does_not_carry_out_of_bit_1() {
    check("v_mov_b32 v3, {}; s_mov_b32 s6, 3; scratch_store_b8 v3, v0, s6", "1", "4", "carries out of bit 1");
}

#[test]
fn a_buffer_descriptor_has_a_format() {
    check(&format!("{DESCRIPTOR}; {{}}; buffer_store_b32 v0, off, s[8:11], 0"), "s_mov_b32 s11, 0", "", "unbound");
}

#[test]
fn an_endless_kernel_stops_at_the_limit() {
    check("again: s_cmp_eq_u32 0, {}; s_cbranch_scc1 again", "0", "1", "passes the limit of 50000 instructions");
}

#[test]
fn a_wave_stays_in_its_code() {
    check("{}", "s_setpc_b64 s[4:5]", "", "the wave has left the code");
    check("{}", "s_trap 2", "", "s_trap at 0x10 traps");
    check("{}", ".long 0xffffffff", "", "at 0x10, the instruction that starts with ffffffff");
}
