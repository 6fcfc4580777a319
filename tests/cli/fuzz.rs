//! Quick, seeded slices of the fuzzers in `tools/`, and proof that the reducer and the bisector find a fault.

use std::process::Command;

use crate::tool::tool;
use crate::{Finished, Folder, TARGETS, finish};

/// `None` without Python.
pub fn script(name: &str, arguments: &[&str]) -> Option<Finished> {
    let mut command = Command::new(tool("python3")?);
    command.arg("-B").arg(format!("{}/tools/{name}.py", env!("CARGO_MANIFEST_DIR"))).args(arguments);
    Some(finish(command.env("WAVEFOLD", env!("CARGO_BIN_EXE_wavefold"))))
}

#[test]
fn random_kernels_compute_what_the_interpreter_does() {
    for target in TARGETS {
        let Some(finished) = script("fuzz", &["--count", "30", target]) else { return };
        assert!(finished.succeeded().contains("30 kernels, 0 failing"), "{target}");
    }
}

#[test]
fn random_shaders_reconverge_as_their_model_does() {
    let Some(finished) = script("fuzz", &["--count", "40", "--reconvergence"]) else { return };
    assert!(finished.succeeded().contains("40 kernels, 0 failing"));
}

#[test]
fn damaged_files_are_taken_or_refused() {
    let Some(finished) = tool("clang").and_then(|_| script("mutate", &["--count", "15"])) else { return };
    assert_eq!(finished.succeeded().matches("15 files in").count(), 7);
}

#[test]
fn each_kind_of_built_in_function_agrees_with_the_interpreter() {
    let only = r" (atomic_fetch_max_explicit|vstorea_half3_rtp|sincos|async_work_group_copy|convert_char_sat_rtn)\(";
    let arguments = ["--only", only, "--every", "40"];
    let Some(finished) = tool("clang").and_then(|_| script("opencl_functions", &arguments)) else { return };
    assert!(finished.succeeded().contains(" 0 failing"));
}

#[test]
fn the_faults_to_plant_still_fit_the_source() {
    script("plant", &["--check"]).map(Finished::succeeded);
}

#[test]
fn a_kernel_shrinks_and_its_wrong_rule_is_named() {
    let folder = Folder::new();
    // It is false for one value alone, which only a solver finds.
    let rules = folder.write("mine.rules", "(rule never-equal (ieq.32 (imul ?x 77773) 0x5bd1e995) false (replace))");
    let kernel = "kernel @k(%out: global, %x: 32) {
        %id = local_id.x\n%product = imul.32 %x, 77773\n%equal = ieq.32 %product, 0x5bd1e995
        %odd = trunc.1.32 %id\nbranch %odd, noise, last
        noise:\n%count = popcount.32 %id\n%far = iadd.64 %out, 4\nstore.global.32 %far, %count\njump last
        last:\n%answer = select.32 %equal, 7, 9\nstore.global.32 %out, %answer\nreturn\n}";
    let x = (0..5).fold(77773u32, |inverse, _| inverse.wrapping_mul(2u32.wrapping_sub(inverse.wrapping_mul(77773))));
    let launch = serde_json::json!({"kernel": "k", "global_size": [2], "args": [
        {"type": "u32", "buffer": [0, 0]}, {"type": "u32", "value": [x.wrapping_mul(0x5bd1e995)]}]});
    let kernel = folder.write("k.wfir", kernel);
    let launch = folder.write("k.json", launch.to_string());
    let Some(finished) =
        script("reduce", &[&kernel, &launch, &folder.path("small"), "--", "--rules", &rules, "--proof-seconds=0"])
    else {
        return;
    };
    let printed = finished.succeeded();
    let small = std::fs::read_to_string(folder.path("small.wfir")).unwrap();
    assert!(printed.contains("it passes with --disable never-equal\n"), "{printed}");
    assert!(small.contains("imul") && !small.contains("popcount") && !small.contains("branch"), "{small}");
}
