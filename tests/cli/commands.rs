//! `compile` and `run`: their outputs, their statuses and their messages.

use std::fs;

use crate::tool::tool;
use crate::{Folder, command, finish, wavefold};

const SAXPY: &str = "examples/saxpy.wgsl";
const LAUNCH: &str = "examples/saxpy.json";

#[test]
fn the_readme_shows_what_its_first_command_prints() {
    let readme = include_str!("../../README.md");
    let line = readme.lines().find_map(|line| line.strip_prefix("cargo run --release -- ")).unwrap();
    let printed = wavefold(line.split_whitespace()).succeeded();
    assert!(printed.contains("[3.0, 5.0, 7.0, 9.0]"), "{printed}");
    assert!(printed.lines().skip(1).all(|line| readme.contains(line)), "{printed}");
}

#[test]
fn a_code_object_runs_as_its_source_does() {
    let folder = Folder::new();
    let object = folder.path("saxpy.hsaco");
    wavefold(["compile", SAXPY, "-o", &object]).succeeded();
    let [from_object, from_source] =
        [&object, SAXPY].map(|input| wavefold(["run", input, "--launch", LAUNCH, "--json"]).succeeded());
    assert_eq!(from_object, from_source);
    assert!(from_object.contains(r#""2":"000040400000a0400000e04000001041""#), "{from_object}");
}

#[test]
fn the_printed_ir_compiles_to_the_same_code() {
    let folder = Folder::new();
    let ir = folder.path("saxpy.wfir");
    wavefold(["compile", SAXPY, "--emit", "ir", "-o", &ir]).succeeded();
    let [from_ir, from_source] = [&ir, SAXPY].map(|input| wavefold(["compile", input, "-o", "-"]).succeeded());
    assert_eq!(from_ir, from_source);
}

#[test]
fn opencl_c_runs_at_every_level() {
    let Some(_) = tool("clang") else { return };
    for level in ["-O0", "-O1", "-O2", "-O3"] {
        let printed = wavefold(["run", "examples/add128.cl", "--launch", "examples/add128.json", level]).succeeded();
        assert!(printed.contains("[0, 0, 8, 3]"), "{printed}");
    }
}

#[test]
fn a_missing_clang_is_named_with_what_to_install() {
    let arguments = ["compile", "examples/add128.cl", "-o", "-"];
    let message = finish(command().args(arguments).env("PATH", "").env_remove("WAVEFOLD_CLANG")).refused();
    assert!(message.contains("apt install clang"), "{message}");
}

#[test]
fn a_missed_expectation_fails_the_run() {
    let folder = Folder::new();
    let launch = folder.write("launch.json", include_str!("../../examples/saxpy.json").replace("7, 9", "7, 10"));
    let message = wavefold(["run", SAXPY, "--launch", &launch]).refused();
    assert!(message.contains("argument 2") && message.contains("10"), "{message}");
}

#[test]
fn an_endless_kernel_stops_at_the_limit() {
    let folder = Folder::new();
    let body = "  jump again\nagain:\n  store.global.32 %out, 1 volatile\n  jump again\n";
    let kernel = folder.write("spin.wfir", format!("kernel @spin(%out: global) {{\n{body}}}\n"));
    let launch = r#"{"kernel": "spin", "global_size": [1], "args": [{"type": "u32", "buffer": [0]}]}"#;
    let launch = folder.write("spin.json", launch);
    let message = wavefold(["run", &kernel, "--launch", &launch, "--max-instructions", "1000"]).refused();
    assert!(message.contains("1000"), "{message}");
}

#[test]
fn a_refused_module_leaves_the_old_output() {
    let folder = Folder::new();
    let output = folder.write("out.hsaco", "old");
    let truncated = folder.write("cut.spv", [3, 2, 0x23, 7, 0, 0, 1, 0]);
    let message = wavefold(["compile", &truncated, "-o", &output]).refused();
    assert!(message.contains("cut.spv") && message.lines().count() == 1, "{message}");
    assert_eq!(fs::read_to_string(output).unwrap(), "old");
}

#[test]
fn wrong_usage_has_its_own_status() {
    assert_eq!(wavefold(["compile", SAXPY]).status, 2);
    assert_eq!(wavefold(["compile", SAXPY, "-o", "-", "-O4"]).status, 2);
}

#[test]
fn stats_describe_each_kernel() {
    let folder = Folder::new();
    let path = folder.path("stats.json");
    wavefold(["compile", SAXPY, "-o", &folder.path("saxpy.hsaco"), "--stats", &path]).succeeded();
    let stats: serde_json::Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let kernel = &stats["kernels"][0];
    assert_eq!((&stats["format"], &kernel["name"]), (&1.into(), &"saxpy".into()));
    assert_eq!(kernel["occupancy"], 16);
    for field in ["/code_bytes", "/vgprs", "/sgprs", "/egraph/nodes", "/registers/values", "/seconds/saturate"] {
        assert!(kernel.pointer(field).and_then(|value| value.as_f64()).is_some_and(|value| value > 0.0), "{field}");
    }
}

#[test]
fn output_does_not_depend_on_the_thread_count() {
    let folder = Folder::new();
    let kernel =
        |n| format!("kernel @k{n}(%p: global, %x: 32) {{\n%y = udiv.32 %x, {n}\nstore.global.32 %p, %y\nreturn\n}}\n");
    let module = folder.write("many.wfir", (3..20).map(kernel).collect::<String>());
    for emit in ["object", "asm"] {
        let [one, others @ ..] = ["1", "1", "4", "16"].map(|threads| {
            let arguments = ["compile", &module, "--emit", emit, "-o", &folder.path("out")];
            finish(command().args(arguments).env("RAYON_NUM_THREADS", threads)).succeeded();
            std::fs::read(folder.path("out")).unwrap()
        });
        assert!(others.iter().all(|other| *other == one), "{emit}");
    }
}
