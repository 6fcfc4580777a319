//! What a draw's launch can say, and what `run` and `launch-file` do with one.

use serde_json::{Value, json};

use crate::{Folder, wavefold};

/// Each instance is moved along x, and gives its number and that of its first vertex as the colour. WGSL's y goes up.
const SHADER: &str = "
struct Varyings { @builtin(position) position: vec4f, @location(0) @interpolate(flat) numbers: vec2u }

@vertex fn place(@location(0) corner: vec2f, @location(1) shift: vec2f, @builtin(vertex_index) index: u32,
                 @builtin(instance_index) instance: u32) -> Varyings {
    return Varyings(vec4f(corner.x + shift.x, -corner.y, shift.y, 1.0), vec2u(index, instance));
}

@fragment fn paint(given: Varyings) -> @location(0) vec4f {
    return vec4f(vec2f(given.numbers) / 255.0, 0.0, 1.0);
}";

/// Squares of two by two pixels in a row of four: at x = 0 and the depth 0.5, and at x = 1 and the depth 0.75.
fn launch() -> Value {
    json!({
        "pipeline": {
            "topology": "triangle_strip",
            "vertex_buffers": [{"stride": 8}, {"stride": 8, "per_instance": true}],
            "attributes": [
                {"location": 0, "buffer": 0, "format": "rg32f"},
                {"location": 1, "buffer": 1, "format": "rg32f"},
            ],
            "colors": ["rgba8"],
            "depth": {"compare": "less", "write": true},
        },
        "draw": {"vertices": 4, "instances": 2, "first_vertex": 1, "first_instance": 1, "viewport": [4, 2]},
        "args": [
            {"color": 0, "name": "picture", "type": "u8", "count": 16, "image": {"size": [4, 1], "format": "rgba8"},
             "expect": [4, 1, 0, 255, 3, 1, 0, 255, 3, 2, 0, 255, 0, 0, 0, 0]},
            {"depth": true, "type": "f32", "count": 4, "fill": 1, "image": {"size": [4, 1], "format": "d32f"},
             "expect": [0.5, 0.5, 0.75, 1]},
            {"indices": true, "type": "u32", "buffer": [3, 2, 1, 0]},
            {"vertex_buffer": 0, "type": "f32", "buffer": [9, 9, 0, 1, 0, -1, -1, 1, -1, -1]},
            {"vertex_buffer": 1, "type": "f32", "buffer": [9, 9, 0, 0.5, 0.5, 0.75]},
        ],
    })
}

/// The arguments of a command that runs the launch.
fn run(folder: &Folder, launch: &Value, options: &[&str]) -> Vec<String> {
    let files = [folder.write("s.wgsl", SHADER), "--launch".into(), folder.write("launches.json", launch.to_string())];
    ["run".into()].into_iter().chain(files).chain(options.iter().map(|&option| option.into())).collect()
}

#[test]
fn indices_instances_and_their_first_numbers_reach_the_vertices() {
    let folder = Folder::new();
    for how in
        ["--interpret", "--target=gfx900", "--target=gfx1030", "--target=gfx1100", "--target=gfx1201", "--wave=64"]
    {
        assert!(wavefold(run(&folder, &launch(), &[how])).succeeded().contains("as expected"), "{how}");
    }
}

#[test]
fn each_launch_is_compiled_for_its_own_pipeline() {
    let mut other = launch();
    other["pipeline"]["depth"]["compare"] = "always".into();
    other["args"][0]["expect"] = json!([4, 1, 0, 255, 4, 2, 0, 255, 3, 2, 0, 255, 0, 0, 0, 0]);
    other["args"][1]["expect"] = json!([0.5, 0.75, 0.75, 1]);
    let printed = wavefold(run(&Folder::new(), &json!([launch(), other]), &["--against", "interpreter"])).succeeded();
    assert_eq!(printed.matches("as expected").count(), 2, "{printed}");
}

#[test]
fn a_colour_attachment_is_saved_as_a_picture() {
    let folder = Folder::new();
    wavefold(run(&folder, &launch(), &["--save", &folder.path("saved")])).succeeded();
    let file = std::io::Cursor::new(std::fs::read(folder.path("saved/picture.png")).unwrap());
    let mut pixels = [9; 16];
    let frame = png::Decoder::new(file).read_info().unwrap().next_frame(&mut pixels).unwrap();
    assert_eq!((frame.width, frame.height, json!(pixels)), (4, 1, launch()["args"][0]["expect"].clone()));
}

#[test]
fn a_launch_that_does_not_fit_its_pipeline_is_refused_by_name() {
    let folder = Folder::new();
    let cases = [
        ("/draw/vertices", json!(5), "takes 5 indices, and argument 2 has 4"),
        ("/draw/viewport", json!([4, 0]), "the viewport's width and height"),
        ("/args/0/color", json!(1), "no argument gives colour attachment 0"),
        ("/args/0/image/format", json!("rg16f"), "has the format rg16f, and the pipeline says rgba8"),
        ("/args/1/image/size", json!([2, 2]), "differs in size"),
        ("/args/4/vertex_buffer", json!(2), "no argument gives vertex buffer 1"),
        ("/args/4/vertex_buffer", json!(0), "arguments 3 and 4 both give vertex buffer 0"),
    ];
    for (place, value, problem) in cases {
        let mut launch = launch();
        *launch.pointer_mut(place).unwrap() = value;
        for how in ["--interpret", "--validate"] {
            let message = wavefold(run(&folder, &launch, &[how])).refused();
            assert!(message.contains(problem), "{message}");
        }
    }
}

#[test]
fn draws_have_no_device_and_no_profile() {
    for (option, problem) in
        [("--device", "--device cannot run a draw"), ("--profile", "--profile is not supported for draws")]
    {
        let message = wavefold(run(&Folder::new(), &launch(), &[option])).refused();
        assert!(message.contains(problem), "{message}");
    }
}

#[test]
fn the_launch_file_of_a_pipeline_draws_from_its_source_and_from_its_object() {
    let folder = Folder::new();
    let [source, object, launches] = [folder.write("s.wgsl", SHADER), folder.path("s.elf"), folder.path("start.json")];
    let state = folder.write("state.json", launch()["pipeline"].to_string());
    wavefold(["compile", &source, "--pipeline", &state, "-o", &object]).succeeded();
    for input in [&source, &object] {
        wavefold(["launch-file", input, "--pipeline", &state, "-o", &launches]).succeeded();
        let printed = wavefold(["run", input, "--launch", &launches]).succeeded();
        assert!(printed.contains("argument 2 (u8)") && printed.contains("argument 3 (f32)"), "{printed}");
    }
}
