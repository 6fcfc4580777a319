//! Each fault of a stage, beside the code that mends it.

use super::*;

const EXPORT: &str = "exp mrt0 v0, v0, v0, v0 done";

impl Scene {
    /// With stages that work.
    fn working(name: &str) -> Option<Self> {
        let mut scene = Self::on(name)?;
        scene.compile_vertex(false);
        let valid = if scene.has_ring() { "" } else { "vm" };
        scene.code.insert("fragment", format!("{EXPORT} {valid}; s_endpgm"));
        Some(scene)
    }

    fn with(&self, symbol: &'static str, body: &str) -> Self {
        let mut scene = self.clone();
        scene.code.insert(symbol, format!("{body}; s_endpgm"));
        scene
    }

    fn fails(&self, problem: &str) {
        let fault = self.run().map(drop).expect_err(problem).to_string();
        assert!(fault.contains(problem), "{fault}");
    }

    /// In `body`, `{}` stands for `wrong` and then for `right`.
    fn mends(&self, symbol: &'static str, body: &str, [wrong, right]: [&str; 2], problem: &str) {
        self.with(symbol, &body.replace("{}", wrong)).fails(problem);
        self.with(symbol, &body.replace("{}", right)).run().unwrap_or_else(|fault| panic!("{body}: {fault}"));
    }
}

/// A primitive shader for the scene's one triangle, in its parts.
const ALLOCATE: &str = "s_mov_b32 m0, 0x1003; s_sendmsg sendmsg(MSG_GS_ALLOC_REQ)";
const PRIMITIVE: &str = "s_mov_b32 exec_lo, 1; exp prim v0, off, off, off done; s_waitcnt expcnt(0)";
const FETCH: &str = "s_mov_b32 exec_lo, 7; buffer_load_dwordx4 v[1:4], v5, s[8:11], 0 idxen; s_waitcnt vmcnt(0)";
const POSITION: &str = "exp pos0 v1, v2, v3, v4 done";

#[test]
fn the_last_export_of_each_kind_must_be_marked_done() {
    let Some(scene) = Scene::working("gfx1030") else { return };
    let problem = "no export that is marked `done`";
    scene.mends("fragment", "exp mrt0 v0, v0, v0, v0 {} vm", ["", "done"], problem);
    scene.mends("fragment", &format!("{EXPORT} {{}}"), ["", "vm"], "no export that has the valid mask");
    scene.mends(
        "vertex",
        &format!("{ALLOCATE}; {PRIMITIVE}; {FETCH}; exp pos0 v1, v2, v3, v4 {{}}"),
        ["", "done"],
        problem,
    );
    scene.mends("vertex", &format!("{ALLOCATE}; {{}}; {FETCH}; {POSITION}"), ["", PRIMITIVE], problem);
}

#[test]
fn nothing_is_exported_after_done() {
    let Some(scene) = Scene::working("gfx1100") else { return };
    scene.mends(
        "fragment",
        &format!("exp mrt0 v0, v0, v0, v0 {{}}; {EXPORT}"),
        ["done", ""],
        "after the export that was marked",
    );
}

#[test]
fn a_primitive_shader_allocates_what_its_group_has_before_it_exports() {
    let Some(mut scene) = Scene::working("gfx1030") else { return };
    let body = format!("{{}}; {PRIMITIVE}; {FETCH}; {POSITION}");
    scene.mends("vertex", &body, ["", ALLOCATE], "comes before the allocation message");
    scene.mends("vertex", &body, [&ALLOCATE.replace("0x1003", "0x3001"), ALLOCATE], "and the group has 0x1003");
    scene.registers[".vgt_shader_stages_en"][".primgen_passthru_no_msg"] = true.into();
    scene.fails("gfx1030 cannot do without the allocation message");
    scene.target = Target::named("gfx1100", None).unwrap();
    scene.with("fragment", EXPORT).mends("vertex", &body, [ALLOCATE, ""], "does not expect");
}

#[test]
fn the_registers_must_announce_each_export_and_the_wave_must_make_it() {
    let Some(scene) = Scene::working("gfx1030") else { return };
    for target in ["mrt1", "mrtz"] {
        scene.with("fragment", &format!("exp {target} v0, off, off, off; {EXPORT} vm")).fails("do not announce");
    }
    for target in ["pos1", "param2"] {
        scene
            .with("vertex", &format!("{ALLOCATE}; {PRIMITIVE}; {FETCH}; exp {target} v1, v1, v1, v1; {POSITION}"))
            .fails("do not announce");
    }
    scene.with("fragment", "exp pos0 v0, v0, v0, v0 done").fails("which this stage cannot");
    scene.with("fragment", "exp mrt0 v0, v0, v1, v1 done compr vm").fails("`compr` bit");
    let null = "{}; exp null off, off, off, off done vm";
    scene.with("fragment", &null.replace("{}", "")).fails("no export to mrt0");
    scene.with("fragment", &null.replace("{}", "s_mov_b32 exec_lo, 0")).fails("without kill_enable");
}

#[test]
fn an_export_holds_its_sources_and_exec_until_it_was_waited_for() {
    for (name, wait) in [("gfx1100", "s_waitcnt expcnt(0)"), ("gfx1201", "s_wait_expcnt 0")] {
        let Some(scene) = Scene::working(name) else { return };
        let export = if name == "gfx1201" { EXPORT.replace("exp", "export") } else { EXPORT.into() };
        for (write, register) in [("v_mov_b32 v0, 0", "v0"), ("s_mov_b32 exec_lo, 0", "exec_lo")] {
            scene.mends(
                "fragment",
                &format!("{export}; {{}}; {write}"),
                ["", wait],
                &format!("overwrites {register} before the export"),
            );
        }
    }
}

#[test]
fn a_parameter_load_is_waited_for_and_waits_for_the_vector_unit() {
    let Some(scene) = Scene::working("gfx1100") else { return };
    let loads = "s_mov_b32 m0, s16; lds_param_load v2, attr0.x; lds_param_load v3, attr0.y";
    let problem = "reads v2 before its parameter load";
    scene.mends(
        "fragment",
        &format!("{loads}; v_interp_p10_f32 v4, v2, v0, v2 wait_exp:{{}}; {EXPORT}"),
        ["2", "1"],
        problem,
    );
    scene.mends(
        "fragment",
        &format!("{loads}; {{}}; v_mov_b32 v4, v2; {EXPORT}"),
        ["", "s_waitcnt expcnt(1)"],
        problem,
    );
    let reuse =
        format!("s_mov_b32 m0, s16; v_mov_b32 v4, v2; v_nop; lds_param_load v2, attr0.x wait_vdst:{{}}; {EXPORT}");
    scene.mends("fragment", &reuse, ["2", "1"], "without waiting for the vector instruction");
}

#[test]
fn interpolation_needs_the_primitive_mask_and_an_attribute_that_exists() {
    let Some(scene) = Scene::working("gfx900") else { return };
    let body = |before: &str, attribute: &str| format!("{before}; v_interp_p1_f32 v2, v0, {attribute}; {EXPORT} vm");
    let right = "s_mov_b32 m0, s16; s_nop 0";
    scene.mends("fragment", &body("{}", "attr0.x"), ["", right], "needs the primitive mask");
    scene.mends("fragment", &body("{}", "attr0.x"), ["s_mov_b32 m0, s16", right], "reads m0 too soon");
    scene.mends("fragment", &body(right, "{}"), ["attr2.x", "attr1.x"], "the registers announce 2");
}

#[test]
fn a_derivative_needs_the_helper_lanes() {
    let Some(scene) = Scene::working("gfx1100") else { return };
    let whole = ["", "s_wqm_b32 exec_lo, exec_lo"];
    let exact = "s_mov_b32 exec_lo, s20";
    let sample = "image_sample v4, v[2:3], s[4:11], s[12:15] dmask:1 dim:SQ_RSRC_IMG_2D";
    let body = format!("s_mov_b32 s20, exec_lo; {{}}; v_mov_b32 v2, v0; v_mov_b32 v3, v1; {exact}; {sample}; {EXPORT}");
    scene.mends("fragment", &body, whole, "derivative from a dead lane");
    scene.mends(
        "fragment",
        &format!("{{}}; v_mov_b32 v2, v0 quad_perm:[1,1,3,3]; {EXPORT}"),
        whole,
        "derivative from a dead lane",
    );
}

#[test]
fn only_covered_pixels_write_and_the_registers_must_keep_hidden_ones() {
    let Some(mut scene) = Scene::working("gfx1100") else { return };
    let body = format!("{{}}; buffer_store_b32 v0, off, s[0:3], 0; {EXPORT}");
    scene.mends(
        "fragment",
        &body,
        ["s_wqm_b32 exec_lo, exec_lo", ""],
        "fragment stage, pixel (3, 0): buffer_store_b32",
    );
    scene.add_depth();
    let mut scene = scene.with("fragment", &body.replace("{}", ""));
    scene.fails("exec_on_hier_fail");
    scene.registers[".db_shader_control"] = json!({".exec_on_hier_fail": true});
    scene.run().unwrap();
}

#[test]
fn gfx11_waits_for_the_attribute_ring_before_the_last_position() {
    let Some(scene) = Scene::working("gfx1100") else { return };
    let store = "s_and_b32 s5, s5, 0x7fff; s_lshl_b32 s5, s5, 9; buffer_store_b128 v[1:4], v5, s[12:15], s5 idxen";
    let start = format!("{ALLOCATE}; {PRIMITIVE}; {FETCH}");
    scene.mends(
        "vertex",
        &format!("{start}; {store}; {{}}; {POSITION}"),
        ["", "s_waitcnt_vscnt null, 0"],
        "attribute ring were waited for",
    );
    scene.with("vertex", &format!("{start}; {POSITION}; {store}")).fails("after the last position");
}

#[test]
fn gfx900_shifts_the_vertex_inputs_of_a_hull_wave_with_no_control_points() {
    let Some(mut scene) = Scene::working("gfx900") else { return };
    scene.launch["pipeline"]["topology"] = "patch_list".into();
    scene.launch["pipeline"]["patch_points"] = 32.into();
    scene.launch["draw"]["vertices"] = 128.into();
    scene.registers[".vgt_shader_stages_en"][".hs_stage_en"] = true.into();
    scene.registers[".vgt_ls_hs_config"] = json!({".num_patches": 4, ".hs_num_input_cp": 32, ".hs_num_output_cp": 1});
    scene.registers[".vgt_tf_param"] = json!({".type": 1, ".topology": 2});
    scene.registers[".ls_vgpr_comp_cnt"] = 1.into();
    // Each vertex stores its id by its index in the group. The levels are left as NaNs, which discards the patches.
    let body =
        "s_mov_b64 exec, -1; s_and_b32 s0, s3, 0xff00; s_cbranch_scc1 .Lstore; v_mov_b32 v2, v0; v_mov_b32 v3, v1
        .Lstore: v_cvt_f32_u32 v2, v2; v_lshlrev_b32 v3, 2, v3; buffer_store_dword v2, v3, s[8:11], 0 offen";
    assert_eq!(floats(&scene.with("hull", body).run().unwrap(), 0), Vec::from_iter((0..128u8).map(f32::from)));
}

#[test]
fn a_code_object_draws_only_with_its_own_state() {
    let Some(mut scene) = Scene::working("gfx900") else { return };
    let object = scene.link();
    scene.add_depth();
    let fault = object.run(&parse_launches(&scene.launch.to_string()).unwrap()[0], &Options::default()).unwrap_err();
    assert!(fault.to_string().contains("compiled for another `pipeline`"), "{fault}");
}
