//! Tests that take sources all the way: to the IR interpreter, and through the compiler to the emulator.

mod declarations;
mod errors;
mod llvm;
mod opencl_c;
mod programs;
mod support;
mod waves;

use std::path::Path;

use bumpalo::Bump;
use serde_json::{Value as Json, json};

use super::{Language, Options, Report, read_bytes};
use crate::simulation::emulator::CodeObject;
use crate::simulation::interpreter;
use crate::simulation::launch::{Launch, parse_launches};
use crate::{Compiler, Emit, Result, Rules};

fn has_clang() -> bool {
    crate::testing::tool("clang").is_some()
}

/// OpenCL C through LLVM's SPIR-V back end.
fn as_spirv(source: &str) -> Vec<u8> {
    let extensions = "--spirv-ext=+SPV_KHR_subgroup_rotate,+SPV_KHR_integer_dot_product,+SPV_KHR_shader_clock,\
                      +SPV_INTEL_subgroups,+SPV_EXT_shader_atomic_float_add,+SPV_KHR_uniform_group_instructions";
    let file = tempfile::Builder::new().suffix(".cl").tempfile().unwrap();
    std::fs::write(&file, source).unwrap();
    let mut clang = std::process::Command::new(crate::testing::tool("clang").unwrap());
    clang.args(["-c", "-w", "-target", "spirv64", "-cl-std=CL3.0", "-O2", "-fno-vectorize", "-fno-slp-vectorize"]);
    let output = clang.args(["-mllvm", "-disable-lsr", "-mllvm", extensions, "-o", "-"]).arg(file.path()).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn compile(source: &[u8], name: &str, wave: u32) -> Result<CodeObject> {
    let options = crate::Options { wave: Some(wave), validate: true, ..crate::Options::default() };
    CodeObject::load(&Compiler::new(options, Rules::built_in())?.compile(source, Path::new(name), Emit::Object)?.bytes)
}

fn refusal(source: &[u8], name: &str, options: &Options) -> String {
    let language = Language::of(Path::new(name)).unwrap();
    read_bytes(source, language, Path::new(name), &Bump::new(), options, &mut Report::default())
        .expect_err("the input is refused")
        .to_string()
}

fn launch(kernel: &str, size: usize, args: Json) -> Launch {
    let launch = json!({"kernel": kernel, "global_size": [size], "local_size": [size], "args": args});
    parse_launches(&launch.to_string()).unwrap().remove(0)
}

fn emulate(object: &CodeObject, launches: &[Launch], whose: &str) {
    for launch in launches {
        let outcome = object.run(launch, &Default::default()).unwrap_or_else(|error| panic!("{whose}: {error}"));
        assert_eq!(outcome.misses(launch), [""; 0], "{whose}, kernel {}", launch.kernel);
    }
}

fn interpret(source: &[u8], name: &str, wave_size: u32, launches: &[Launch]) {
    let arena = Bump::new();
    let language = Language::of(Path::new(name)).unwrap();
    let target = crate::isa::Target::named("gfx1100", Some(wave_size)).unwrap();
    let module = read_bytes(
        source,
        language,
        Path::new(name),
        &arena,
        &Options { target, ..Options::default() },
        &mut Report::default(),
    );
    let module = module.unwrap_or_else(|error| panic!("{error}"));
    let options = interpreter::Options { wave_size, strict_wraps: true, ..Default::default() };
    for launch in launches {
        let outcome = interpreter::run(&module, launch, &options).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(outcome.misses(launch), [""; 0], "{name} in the interpreter, kernel {}", launch.kernel);
    }
}

/// The launches meet their expectations in the interpreter and in the emulator.
fn check(source: &[u8], name: &str, wave_size: u32, launches: &[Launch]) {
    interpret(source, name, wave_size, launches);
    emulate(&compile(source, name, wave_size).unwrap_or_else(|error| panic!("{error}")), launches, name);
}
