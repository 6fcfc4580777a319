//! LLVM's code for small stages, so that the emulator and the compiler share no misreading.

use super::*;
use crate::ir::PIXEL_INPUTS;

/// It exports the colour as the second parameter, and half of x as a clip distance if there is a second position.
const VERTEX: &str = "
    %position = call <4 x float> @llvm.amdgcn.struct.buffer.load.v4f32(<4 x i32> %buffer, i32 %id, i32 0, i32 0, i32 0)
    %color = call <4 x float> @llvm.amdgcn.struct.tbuffer.load.v4f32(<4 x i32> %buffer, i32 %id, i32 16, i32 0, i32 FORMAT, i32 0)
    SPLIT PARAMETER POSITIONS";

const PRIMITIVE_SHADER: &str = "
define amdgpu_gs void @main(i32 inreg %s0, i32 inreg %s1, i32 inreg %group, i32 inreg %info, i32 inreg %s4, i32 inreg %s5,
        i32 inreg %s6, i32 inreg %s7, <4 x i32> inreg %buffer, <4 x i32> inreg %ring, float %primitive, UNUSED, i32 %id) {
    call void @llvm.amdgcn.init.exec(i64 -1)
    %lane = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
    %all.vertices = call i32 @llvm.amdgcn.ubfe.i32(i32 %group, i32 12, i32 9)
    %all.primitives = call i32 @llvm.amdgcn.ubfe.i32(i32 %group, i32 22, i32 9)
    %high = shl i32 %all.primitives, 12
    %counts = or i32 %high, %all.vertices
    call void @llvm.amdgcn.s.sendmsg(i32 9, i32 %counts)
    %primitives = call i32 @llvm.amdgcn.ubfe.i32(i32 %info, i32 8, i32 8)
    %has.primitive = icmp ult i32 %lane, %primitives
    br i1 %has.primitive, label %pass, label %next
pass:
    call void @llvm.amdgcn.exp.f32(i32 20, i32 1, float %primitive, float poison, float poison, float poison, i1 true, i1 false)
    br label %next
next:
    %vertices = and i32 %info, 255
    %has.vertex = icmp ult i32 %lane, %vertices
    br i1 %has.vertex, label %vertex, label %end
vertex:
    BODY
    br label %end
end:
    ret void
}";

const RING_STORE: &str = r#"
    %units = and i32 %s5, 32767
    %offset = shl i32 %units, 9
    call void @llvm.amdgcn.struct.buffer.store.v4f32(<4 x float> %color, <4 x i32> %ring, i32 %lane, i32 16, i32 %offset, i32 SWIZZLED)
    fence syncscope("agent") release"#;

/// LLVM enables those that the body uses.
const FRAGMENT: &str = "
define amdgpu_ps void @main(<4 x i32> inreg %buffer, <8 x i32> inreg %image, <4 x i32> inreg %sampler, i32 inreg %mask,
        <2 x float> %sample, <2 x float> %center, <2 x float> %centroid, <3 x float> %pull, <2 x float> %linear.sample,
        <2 x float> %linear, <2 x float> %linear.centroid, float %stipple, float %x, float %y, float %z, float %w,
        float %face, i32 %ancillary, i32 %coverage, i32 %fixed) {
    BODY
    ret void
}";

/// Gives `%NAME0` and on.
fn split(name: &str, count: usize) -> String {
    (0..count).map(|at| format!("%{name}{at} = extractelement <{count} x float> %{name}, i32 {at}\n")).collect()
}

fn export(target: u32, words: [&str; 4], is_last: bool, is_valid: bool) -> String {
    let enabled: u32 = words.iter().zip([1, 2, 4, 8]).filter(|it| *it.0 != "poison").map(|it| it.1).sum();
    let words = words.join(", float ");
    format!("call void @llvm.amdgcn.exp.f32(i32 {target}, i32 {enabled}, float {words}, i1 {is_last}, i1 {is_valid})\n")
}

const VALUES: [&str; 4] = ["%v0", "%v1", "%v2", "%v3"];

impl Scene {
    /// Its instructions, and all that llc wrote.
    fn compile(&self, symbol: &str, module: &str) -> (String, String) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, module).unwrap();
        // The decoder knows no scattered address of more than five words on gfx1030.
        let flags =
            ["-mtriple=amdgcn--amdpal", "-amdgpu-nsa-threshold=7", &format!("-mcpu={}", self.target.name), "-o", "-"];
        let output = Command::new(&self.tools[0]).args(flags).arg(file.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8(output.stdout).unwrap();
        let lines = text.lines().skip_while(|line| !line.starts_with("main:")).skip(1);
        let lines = lines.take_while(|line| !line.starts_with(".Lfunc_end")).filter_map(|line| line.split(';').next());
        (Vec::from_iter(lines).join("\n").replace(".LBB", &format!(".L{symbol}")), text)
    }

    pub(super) fn compile_vertex(&mut self, clips: bool) {
        let (format, unused, swizzled) = match self.target.name {
            "gfx900" => (10, 0, 0),
            "gfx1030" => (56, 4, 0),
            "gfx1100" => (42, 4, 8),
            _ => (42, 2, 64),
        };
        let parameter = match self.has_ring() {
            true => RING_STORE.replace("SWIZZLED", &swizzled.to_string()),
            false => export(33, ["%color0", "%color1", "%color2", "%color3"], false, false),
        };
        let mut positions = export(12, ["%position0", "%position1", "%position2", "%position3"], !clips, false);
        if clips {
            positions += "%edge = fmul float %position3, -0.5\n %distance = fsub float %position0, %edge\n";
            positions += &export(13, ["poison", "%distance", "poison", "poison"], true, false);
        }
        let body = VERTEX
            .replace("FORMAT", &format.to_string())
            .replace("SPLIT", &(split("position", 4) + &split("color", 4)));
        let body = body.replace("PARAMETER", &format!("{parameter}\n")).replace("POSITIONS", &positions);
        let module = match unused {
            0 => format!(
                "define amdgpu_vs void @main(<4 x i32> inreg %buffer, <4 x i32> inreg %ring, i32 %id) {{ {body} ret void }}"
            ),
            _ => PRIMITIVE_SHADER.replace("UNUSED", &vec!["i32"; unused].join(", ")).replace("BODY", &body),
        };
        self.code.insert("vertex", self.compile("vertex", &module).0);
    }

    fn compile_fragment(&mut self, body: &str) {
        let (code, text) = self.compile("fragment", &FRAGMENT.replace("BODY", body));
        for register in ["SPI_PS_INPUT_ENA", "SPI_PS_INPUT_ADDR"] {
            let value = text.lines().find(|line| line.contains(register)).unwrap().rsplit("0x").next().unwrap();
            let bits = u32::from_str_radix(value, 16).unwrap();
            let fields =
                PIXEL_INPUTS.iter().zip(0..).map(|((field, _), bit)| (format!(".{field}"), bits >> bit & 1 != 0));
            self.registers[format!(".{}", register.to_lowercase())] = fields.collect();
        }
        self.code.insert("fragment", code);
    }

    /// Gives the colour at two weights as `%v0` to `%v3`.
    fn interpolate(&self, i: &str, j: &str) -> String {
        let channel = |at: usize| match self.has_ring() {
            true => format!(
                "%p{at} = call float @llvm.amdgcn.lds.param.load(i32 {at}, i32 0, i32 %mask)
                 %t{at} = call float @llvm.amdgcn.interp.inreg.p10(float %p{at}, float {i}, float %p{at})
                 %v{at} = call float @llvm.amdgcn.interp.inreg.p2(float %p{at}, float {j}, float %t{at})\n"
            ),
            false => format!(
                "%t{at} = call float @llvm.amdgcn.interp.p1(float {i}, i32 {at}, i32 0, i32 %mask)
                 %v{at} = call float @llvm.amdgcn.interp.p2(float %t{at}, float {j}, i32 {at}, i32 0, i32 %mask)\n"
            ),
        };
        (0..4).map(channel).collect()
    }

    fn interpolate_at(&self, input: &str) -> String {
        split(input, 2) + &self.interpolate(&format!("%{input}0"), &format!("%{input}1"))
    }

    /// Compares an attachment with what each pixel that the triangle covers should hold. `None` leaves it as it was.
    fn check<const N: usize>(
        &self,
        position: usize,
        tolerance: f32,
        wanted: impl Fn(usize, usize) -> Option<[f32; N]>,
    ) {
        let outcome = self.run().unwrap_or_else(|fault| panic!("{}: {fault}\n{:#?}", self.target.name, self.code));
        for (at, found) in floats(&outcome, position).chunks(N).enumerate() {
            let (x, y) = (at % SIZE, at / SIZE);
            let wanted = wanted(x, y).filter(|_| is_covered(x, y)).unwrap_or([CLEAR; N]);
            let is_near = found.iter().zip(wanted).all(|(found, wanted)| (found - wanted).abs() <= tolerance);
            assert!(is_near, "{}, pixel {x} {y}: {found:?} for {wanted:?}", self.target.name);
        }
    }
}

/// With the vertex stage compiled.
fn scenes() -> impl Iterator<Item = Scene> {
    TARGETS.into_iter().filter_map(Scene::on).map(|mut scene| {
        scene.compile_vertex(false);
        scene
    })
}

/// Each vertex's share of a pixel on the screen, over its w.
fn shares(x: usize, y: usize, ws: [f32; 3]) -> [f32; 3] {
    let [i, j] = [x, y].map(|at| (at as f32 + 0.5) / SIZE as f32);
    [(1.0 - i - j) / ws[0], i / ws[1], j / ws[2]]
}

fn color(x: usize, y: usize, ws: [f32; 3]) -> [f32; 4] {
    let shares = shares(x, y, ws);
    let channel =
        |at: usize| shares.iter().zip(COLORS).map(|(share, color)| share * f32::from(color[at]) / 255.0).sum::<f32>();
    [0, 1, 2, 3].map(|at| channel(at) / shares.iter().sum::<f32>())
}

#[test]
fn parameters_are_interpolated_with_and_without_perspective() {
    for mut scene in scenes() {
        for (input, ws) in
            [("center", WS), ("centroid", WS), ("sample", WS), ("linear", [1.0; 3]), ("linear.centroid", [1.0; 3])]
        {
            scene.compile_fragment(&(scene.interpolate_at(input) + &export(0, VALUES, true, true)));
            scene.check(3, 1e-6, |x, y| Some(color(x, y, ws)));
        }
    }
}

#[test]
fn the_pull_model_gives_the_weights_over_w() {
    for mut scene in scenes() {
        let weights = split("pull", 3) + "%i = fdiv float %pull0, %pull2\n %j = fdiv float %pull1, %pull2\n";
        scene.compile_fragment(&(weights + &scene.interpolate("%i", "%j") + &export(0, VALUES, true, true)));
        scene.check(3, 1e-6, |x, y| Some(color(x, y, WS)));
    }
}

#[test]
fn a_flat_parameter_is_that_of_the_first_vertex() {
    for mut scene in scenes() {
        let channel = |at: usize| {
            match scene.has_ring() {
            true => format!(
                "%p{at} = call float @llvm.amdgcn.lds.param.load(i32 {at}, i32 1, i32 %mask)
                 %t{at} = call float @llvm.amdgcn.update.dpp.f32(float poison, float %p{at}, i32 0, i32 15, i32 15, i1 true)
                 %v{at} = call float @llvm.amdgcn.wqm.f32(float %t{at})\n"
            ),
            false => format!("%v{at} = call float @llvm.amdgcn.interp.mov(i32 2, i32 {at}, i32 1, i32 %mask)\n"),
        }
        };
        scene.compile_fragment(&((0..4).map(channel).collect::<String>() + &export(0, VALUES, true, true)));
        scene.check(3, 0.0, |_, _| Some([1.0, 0.0, 0.0, 0.2]));
    }
}

#[test]
fn the_position_and_the_face_arrive_where_llvm_expects_them() {
    for mut scene in scenes() {
        scene.compile_fragment(
            &("%signed = fmul float %z, %face\n".to_string() + &export(0, ["%x", "%y", "%signed", "%w"], true, true)),
        );
        scene.check(3, 1e-6, |x, y| {
            Some([x as f32 + 0.5, y as f32 + 0.5, -0.25, 1.0 / shares(x, y, WS).iter().sum::<f32>()])
        });
    }
}

#[test]
fn compressed_exports_hold_two_channels_in_a_word() {
    for mut scene in scenes() {
        for (format, intrinsic, kind, tolerance) in
            [(4, "pkrtz", "half", 1e-3), (5, "pknorm.u16", "i16", 1e-5), (6, "pknorm.i16", "i16", 2e-5)]
        {
            let pack = |at: usize| {
                format!(
                    "%pair{at} = call <2 x {kind}> @llvm.amdgcn.cvt.{intrinsic}(float %v{at}, float %v{})
                     %word{at} = bitcast <2 x {kind}> %pair{at} to float\n",
                    at + 1
                )
            };
            let last = match scene.has_ring() {
                true => export(0, ["%word0", "%word2", "poison", "poison"], true, true),
                false => format!(
                    "call void @llvm.amdgcn.exp.compr(i32 0, i32 15, <2 x {kind}> %pair0, <2 x {kind}> %pair2, i1 true, i1 true)"
                ),
            };
            scene.registers[".spi_shader_col_format"][".col_0_export_format"] = format.into();
            scene.compile_fragment(&(scene.interpolate_at("center") + &pack(0) + &pack(2) + &last));
            scene.check(3, tolerance, |x, y| Some(color(x, y, WS)));
        }
    }
}

#[test]
fn a_depth_and_a_compacted_colour_reach_their_attachments() {
    for mut scene in scenes() {
        scene.launch["pipeline"]["colors"] = json!(["rgba32f", "rg32f"]);
        scene.launch["args"].as_array_mut().unwrap().push(attachment("color", 1.into(), "rg32f", 2));
        scene.add_depth();
        scene.registers[".cb_shader_mask"] = json!({".output1_enable": 2});
        scene.registers[".spi_shader_col_format"][".col_0_export_format"] = 2.into();
        scene.registers[".spi_shader_z_format"] = 1.into();
        scene.registers[".db_shader_control"] = json!({".z_export_enable": true});
        let exports = export(8, ["%v3", "poison", "poison", "poison"], false, false)
            + &export(0, ["%v0", "%v1", "poison", "poison"], true, true);
        scene.compile_fragment(&(scene.interpolate_at("center") + &exports));
        scene.check::<4>(3, 0.0, |_, _| None);
        scene.check(4, 1e-6, |x, y| Some([CLEAR, color(x, y, WS)[1]]));
        scene.check(5, 1e-6, |x, y| Some([color(x, y, WS)[3]]));
    }
}

#[test]
fn a_clip_distance_comes_with_the_second_position() {
    for mut scene in scenes() {
        scene.registers[".spi_shader_pos_format"] = json!([4, 4]);
        scene.registers[".pa_cl_vs_out_cntl"] = json!({".clip_dist_ena_1": true, ".vs_out_cc_dist0_vec_ena": true});
        scene.compile_vertex(true);
        scene.compile_fragment(&(scene.interpolate_at("center") + &export(0, VALUES, true, true)));
        scene.check(3, 1e-6, |x, y| (x >= 1).then(|| color(x, y, WS)));
    }
}

#[test]
fn a_kill_drops_some_pixels_or_ends_the_wave_with_a_null_export() {
    for mut scene in scenes() {
        scene.registers[".db_shader_control"] = json!({".kill_enable": true});
        for least in [1, 8] {
            let kill = format!("%stays = fcmp ogt float %x, {least}.0\n call void @llvm.amdgcn.kill(i1 %stays)\n");
            scene.compile_fragment(&(kill + &export(0, ["%x"; 4], true, true)));
            scene.check(3, 0.0, |x, _| (x >= least).then_some([x as f32 + 0.5; 4]));
        }
    }
}

#[test]
fn helpers_and_demoted_lanes_feed_derivatives_and_store_nothing() {
    let body = "
        %stays = fcmp ogt float %x, 1.0
        call void @llvm.amdgcn.wqm.demote(i1 %stays)
        %area = fmul float %x, %y
        %left = call float @llvm.amdgcn.update.dpp.f32(float poison, float %area, i32 160, i32 15, i32 15, i1 true)
        %right = call float @llvm.amdgcn.update.dpp.f32(float poison, float %area, i32 245, i32 15, i32 15, i1 true)
        %difference = fsub float %right, %left
        %slope = call float @llvm.amdgcn.wqm.f32(float %difference)
        %row = lshr i32 %fixed, 12
        %column = and i32 %fixed, 3
        %within = shl i32 %column, 2
        %offset = add i32 %row, %within
        call void @llvm.amdgcn.raw.buffer.store.f32(float %slope, <4 x i32> %buffer, i32 %offset, i32 0, i32 0)\n";
    for mut scene in scenes() {
        scene.registers[".db_shader_control"] = json!({".kill_enable": true});
        scene.launch["args"][0] = json!({"binding": 0, "type": "f32", "count": SIZE * SIZE, "fill": CLEAR});
        scene.compile_fragment(&(body.to_string() + &export(0, ["%slope"; 4], true, true)));
        scene.check(0, 0.0, |x, y| (x >= 1).then_some([y as f32 + 0.5]));
        scene.check(3, 0.0, |x, y| (x >= 1).then_some([y as f32 + 0.5; 4]));
    }
}

#[test]
fn samples_take_their_level_from_the_quad_a_bias_or_gradients() {
    // The coordinates move by two of the image's texels from one pixel to the next.
    let sample = |name: &str, form: &str, address: &str| {
        format!(
            "{name} = call float @llvm.amdgcn.image.sample.{form}(i32 1, float {address}, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)\n"
        )
    };
    let body = [
        "%s = fmul float %x, 0.25\n %t = fmul float %y, 0.25\n".into(),
        sample("%v0", "2d", "%s, float %t"),
        sample("%v1", "b.2d", "1.0, float %s, float %t"),
        sample("%v2", "d.2d", "0.0, float 0.0, float 0.0, float 1.0, float %s, float %t"),
        sample("%v3", "l.2d", "%s, float %t, float 2.0"),
        export(0, VALUES, true, true),
    ];
    for mut scene in scenes() {
        scene.compile_fragment(&body.concat());
        scene.check(3, 0.0, |_, _| Some([10.0, 20.0, 30.0, 20.0]));
    }
}
