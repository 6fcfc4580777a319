//! What `compile` takes for a pipeline, what it writes, and what it refuses.

use std::fs;

use super::*;

const SHOW: &str = "at(0) in vec2 p; at(0) out vec4 c; void main() { c = vec4(p, dFdx(p.x), 1); }";

fn shown() -> Value {
    launch(|x, y| Some([centre(x, y)[0], centre(x, y)[1], 1.0, 1.0]), &[])
}

fn functions_in(path: &str) -> Vec<String> {
    code_in(path).into_keys().collect()
}

#[test]
fn glsl_spirv_and_the_printed_ir_give_the_same_code() {
    let Some(stages) = Stages::covering(SHOW) else { return };
    let path = |name| stages.folder.path(name);
    stages.with(&["compile", "-o", &path("spirv.elf")]).succeeded();
    stages.with(&["compile", "--emit", "ir", "-o", &path("a.wfir")]).succeeded();
    wavefold(["compile", &path("a.wfir"), "-o", &path("ir.elf")]).succeeded();
    wavefold(["compile", &path("a.vert"), "--fragment", &path("a.frag"), "-o", &path("glsl.elf")]).succeeded();
    assert_eq!(functions_in(&path("spirv.elf")), ["fragment", "vertex"]);
    assert!(["ir.elf", "glsl.elf"].iter().all(|name| code_in(&path(name)) == code_in(&path("spirv.elf"))));
    Stages { arguments: vec![path("a.wfir")], folder: stages.folder }.draw(&shown());
}

#[test]
fn one_file_of_wgsl_has_both_stages() {
    let source = "struct Corner { @builtin(position) position: vec4f, @location(0) p: vec2f }
        @vertex fn cover(@builtin(vertex_index) index: u32) -> Corner {
            let p = 8 * vec2f(vec2(index & 1, index >> 1));
            // In WebGPU, y points up.
            return Corner(vec4(p.x / 2 - 1, 1 - p.y / 2, 0.5, 1), p);
        }
        @fragment fn show(corner: Corner) -> @location(0) vec4f { return vec4(corner.p, dpdx(corner.p.x), 1); }";
    let folder = Folder::new();
    Stages { arguments: vec![folder.write("a.wgsl", source)], folder }.draw(&shown());
}

#[test]
fn a_stage_alone_has_the_default_state() {
    let vertex = "at(2) in vec3 corner; at(0) out vec3 p; void main() { p = corner; gl_Position = corner.xyzz; }";
    let control = "layout(vertices = 4) out; void main() { gl_TessLevelOuter[gl_InvocationID] = 3; }";
    let evaluation = "layout(triangles) in; void main() { gl_Position = gl_TessCoord.xyzz; }";
    for (stage, source, symbol, state) in [
        ("vert", vertex, "vertex", r#"{"location":2,"buffer":0,"offset":0,"format":"rgb32f"}"#),
        ("tesc", control, "hull", r#""patch_points":4"#),
        ("tese", evaluation, "vertex", r#""patch_points":3"#),
        ("frag", SHOW, "fragment", r#""colors":["rgba8"]"#),
    ] {
        let Some(stages) = Stages::new(&[(stage, source)]) else { return };
        let object = stages.folder.path("a.elf");
        for (target, wave) in TARGETS {
            stages.with(&["compile", "--validate", "--target", target, "--wave", wave, "-o", &object]).succeeded();
            assert_eq!(functions_in(&object), [symbol], "{stage}");
            assert!(String::from_utf8_lossy(&fs::read(&object).unwrap()).contains(state), "{stage}");
        }
    }
}

#[test]
fn llvm_prints_the_registers_that_a_driver_must_set() {
    let (Some(reader), Some(stages)) = (tool("llvm-readelf"), Stages::covering(SHOW)) else { return };
    let object = stages.folder.path("a.elf");
    for (target, stage) in [("gfx900", ".vs:"), ("gfx1100", ".gs:")] {
        stages.with(&["compile", "--target", target, "-o", &object]).succeeded();
        let notes = finish(Command::new(&reader).args(["--notes", &object])).succeeded();
        let notes = Vec::from_iter(notes.split_whitespace()).join(" ");
        for wanted in ["amdpal.pipelines:", stage, ".ps:", ".persp_center_ena: true", ".num_interps: 1"] {
            assert!(notes.contains(wanted), "{wanted} in {notes}");
        }
    }
}

#[track_caller]
fn assert_refused(stages: &Stages, options: &[&str], wanted: &str) {
    let message = stages.with(&[&["compile", "-o", &stages.folder.path("a.elf")], options].concat()).refused();
    assert!(message.contains(wanted), "{message}");
}

#[test]
fn other_stages_are_refused_by_name() {
    let geometry = "layout(points) in; layout(points, max_vertices = 1) out; void main() { EmitVertex(); }";
    let mesh = "#extension GL_EXT_mesh_shader : require
        layout(triangles, max_vertices = 3, max_primitives = 1) out; void main() { SetMeshOutputsEXT(0, 0); }";
    let rays = "#extension GL_EXT_ray_tracing : require\nvoid main() {}";
    for (stage, source, wanted) in [("geom", geometry, "geometry"), ("mesh", mesh, "mesh"), ("rgen", rays, "ray")] {
        let Some(stages) = Stages::new(&[(stage, source)]) else { return };
        let message = stages.with(&["compile", "-o", "-"]).refused();
        assert!(message.rsplit_once(".spv").unwrap().1.contains(wanted), "{message}");
    }
}

#[test]
fn stages_that_do_not_fit_together_are_refused() {
    for (input, wanted) in [
        ("at(1) in float x;", "reads location 1, component 0, which the vertex stage does not have"),
        ("at(0) flat in int x;", "as a signed number, and the vertex stage gives a float one"),
    ] {
        let fragment = format!("{input} at(0) out vec4 c; void main() {{ c = vec4(x); }}");
        let Some(stages) = Stages::covering(&fragment) else { return };
        assert_refused(&stages, &[], wanted);
    }
    let Some(stages) = Stages::new(&[("vert", COVER), ("vert", COVER)]) else { return };
    assert_refused(&stages, &[], "a fragment stage is needed here");
}

#[test]
fn a_bad_state_and_a_target_that_cannot_draw_are_refused() {
    let Some(stages) = Stages::covering(SHOW) else { return };
    for (state, wanted) in [
        ("{", "state.json: EOF"),
        (r#"{"blend": true}"#, "unknown field `blend`"),
        (r#"{"colors": ["rgba9"]}"#, "rgba9"),
        (r#"{"colors": ["rgba8ui"]}"#, "gives float numbers at location 0, whose format is rgba8ui"),
        (r#"{"attributes": [{"location": 0, "buffer": 1, "format": "r32f"}]}"#, "there is no vertex buffer 1"),
        (r#"{"topology": "patch_list", "patch_points": 3}"#, "the stages of tessellation need each other"),
    ] {
        assert_refused(&stages, &["--pipeline", &stages.folder.write("state.json", state)], wanted);
    }
    assert_refused(&stages, &["--target", "gfx942"], "not supported on gfx942");
}

#[test]
fn a_state_may_have_a_byte_order_mark_and_crlf() {
    let Some(stages) = Stages::covering(SHOW) else { return };
    let [clean, saved] =
        ["{\"colors\": [\"rgba32f\"]}", "\u{feff}{\r\n\t\"colors\": [\"rgba32f\"]\r\n}"].map(|state| {
            let state = stages.folder.write("state.json", state);
            stages.with(&["compile", "--pipeline", &state, "--emit", "asm", "-o", "-"]).succeeded()
        });
    assert_eq!(clean, saved);
}

#[test]
fn no_output_replaces_a_stage_or_the_state() {
    let Some(stages) = Stages::covering(SHOW) else { return };
    let state = stages.folder.write("state.json", "{}");
    for (input, emit) in [(&stages.folder.path("a.frag.spv"), "object"), (&state, "object"), (&state, "ir")] {
        let before = fs::read(input).unwrap();
        let message = stages.with(&["compile", "--pipeline", &state, "--emit", emit, "-o", input]).refused();
        assert!(message.contains("would overwrite the input") && fs::read(input).unwrap() == before, "{message}");
    }
}

#[test]
fn the_example_is_a_picture_of_three_rings() {
    let Some(_) = tool("glslc") else { return };
    let folder = Folder::new();
    let scene = "run examples/scene.vert --fragment examples/scene.frag --launch examples/scene.json --save";
    wavefold(scene.split(' ').chain([&folder.path("")[..]])).succeeded();
    assert!(fs::read(folder.path("scene.png")).unwrap().starts_with(b"\x89PNG"));
    let saved = fs::read(folder.path("scene.npy")).unwrap();
    let pixels = saved[saved.len() - 4 * 320 * 200..].as_chunks::<4>().0;
    // The mean column of the bright pixels that have a ring's tint.
    let column = |has_tint: fn([u32; 4]) -> bool| {
        let tinted = pixels.iter().enumerate().filter(|(_, pixel)| has_tint(pixel.map(u32::from)));
        let columns = Vec::from_iter(tinted.map(|(index, _)| index % 320));
        assert!(columns.len() > 1000, "{} pixels", columns.len());
        columns.iter().sum::<usize>() / columns.len()
    };
    let red = column(|[r, g, ..]| r > 80 && 2 * r > 3 * g);
    let yellow = column(|[r, g, b, _]| g > 80 && r >= g && 2 * g > 3 * b);
    let blue = column(|[r, _, b, _]| b > 80 && b > 2 * r);
    assert!(red < 130 && (130..190).contains(&yellow) && blue > 190, "{red}, {yellow}, {blue}");
    assert_eq!(pixels[0], [0x18, 0x1c, 0x28, 0xff]);
}
