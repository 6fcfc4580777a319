//! Pipelines from source. Their expected pixels are worked out here, by Vulkan's rules.

mod fragments;
mod objects;
mod tools;
mod vertices;

use std::collections::BTreeMap;
use std::process::Command;

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use serde_json::{Value, json};

use crate::tool::tool;
use crate::{Finished, Folder, finish, wavefold};

/// Each with a wave size.
const TARGETS: [(&str, &str); 5] =
    [("gfx900", "64"), ("gfx1030", "32"), ("gfx1100", "32"), ("gfx1100", "64"), ("gfx1201", "32")];

/// The attachments have so many rows and columns.
const SIDE: u32 = 4;

const PREAMBLE: &str = "#version 460
#extension GL_EXT_demote_to_helper_invocation : require
#define at(n) layout(location = n)
";

/// One triangle over the whole viewport, at the depth 0.5. `p` is the pixel's centre.
const COVER: &str = "at(0) out vec2 p;
    void main() { p = 8 * vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1); gl_Position = vec4(p / 2 - 1, 0.5, 1); }";

/// What a colour or a depth is before the draw.
const UNTOUCHED: f64 = 0.75;

/// The stages of a pipeline, as SPIR-V.
struct Stages {
    folder: Folder,
    arguments: Vec<String>,
}

impl Stages {
    /// Each is GLSL, with the extension that names its stage. `None` without glslc.
    fn new(stages: &[(&str, &str)]) -> Option<Self> {
        let (glslc, folder) = (tool("glslc")?, Folder::new());
        let mut arguments = Vec::new();
        for (stage, source) in stages {
            let source = folder.write(&format!("a.{stage}"), [PREAMBLE, source].concat());
            let module = source.clone() + ".spv";
            finish(Command::new(&glslc).args(["--target-env=vulkan1.3", &source, "-o", &module])).succeeded();
            arguments.push(match *stage {
                _ if arguments.is_empty() => module,
                "tesc" => format!("--tess-control={module}"),
                "tese" => format!("--tess-evaluation={module}"),
                _ => format!("--fragment={module}"),
            });
        }
        Some(Self { folder, arguments })
    }

    fn covering(fragment: &str) -> Option<Self> {
        Self::new(&[("vert", COVER), ("frag", fragment)])
    }

    fn with(&self, command: &[&str]) -> Finished {
        wavefold(command.iter().copied().chain(self.arguments.iter().map(String::as_str)))
    }

    /// The launch's expectations must hold in the interpreter and in each target's code. LLVM must make the same bytes
    /// of that code's text. Gives the text for each target.
    #[track_caller]
    fn draw(&self, launch: &Value) -> [String; TARGETS.len()] {
        let folder = &self.folder;
        let state = folder.write("a.pipeline.json", launch["pipeline"].to_string());
        let launch = folder.write("launches.json", launch.to_string());
        for way in ["--interpret", "-O0"] {
            assert!(self.with(&["run", "--launch", &launch, way]).succeeded().contains("as expected"), "{way}");
        }
        let [object, text] = ["a.elf", "a.s"].map(|name| folder.path(name));
        let assembler = tool("llvm-mc");
        TARGETS.map(|(target, wave)| {
            let compile = ["compile", "--pipeline", &state, "--validate", "--target", target, "--wave", wave];
            self.with(&[&compile[..], &["-o", &object]].concat()).succeeded();
            self.with(&[&compile[..], &["--emit", "asm", "-o", &text]].concat()).succeeded();
            folder.runs_as_expected(&object, &["--target", target]);
            if let Some(assembler) = &assembler {
                let theirs = folder.path("a.o");
                let machine = [format!("-mcpu={target}"), format!("-mattr=+wavefrontsize{wave}")];
                let common = ["-triple=amdgcn-amd-amdpal", "-filetype=obj", &text, "-o", &theirs];
                finish(Command::new(assembler).args(machine).args(common)).succeeded();
                assert_eq!(code_in(&object), code_in(&theirs), "{target}, {wave}");
            }
            std::fs::read_to_string(&text).unwrap()
        })
    }
}

/// Each function's bytes, by its name.
fn code_in(path: &str) -> BTreeMap<String, Vec<u8>> {
    let bytes = std::fs::read(path).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let text = file.section_by_name(".text").unwrap();
    let functions = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    let code = |symbol: &object::Symbol| text.data_range(symbol.address(), symbol.size()).unwrap().unwrap().to_vec();
    functions.map(|symbol| (symbol.name().unwrap().into(), code(&symbol))).collect()
}

/// The values of all pixels, row by row. `pixel` takes a column and a row.
fn pixels<const N: usize>(pixel: impl Fn(u32, u32) -> [f64; N]) -> Vec<f64> {
    (0..SIDE * SIDE).flat_map(|index| pixel(index % SIDE, index / SIDE)).collect()
}

fn centre(x: u32, y: u32) -> [f64; 2] {
    [x, y].map(|at| f64::from(at) + 0.5)
}

/// An image of the attachments' size, with what it must hold in the end.
fn image(format: &str, element: &str, fill: f64, expected: &[f64]) -> Value {
    let image = json!({"size": [SIDE, SIDE], "format": format});
    json!({"type": element, "count": expected.len(), "fill": fill, "expect": expected, "image": image})
}

fn with_fields(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

/// A draw of one triangle to an attachment of floats. `pixel` gives `None` where nothing may be written.
fn launch(pixel: impl Fn(u32, u32) -> Option<[f64; 4]>, others: &[Value]) -> Value {
    let expected = pixels(|x, y| pixel(x, y).unwrap_or([UNTOUCHED; 4]));
    let color = with_fields(image("rgba32f", "f32", UNTOUCHED, &expected), json!({"color": 0, "abs": 1e-4}));
    json!({"pipeline": {"colors": ["rgba32f"]}, "draw": {"vertices": 3}, "args": ([others, &[color]].concat())})
}
