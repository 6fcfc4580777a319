//! Quick, seeded slices of the fuzzers, and proof that the fuzzer, the reducer and the bisector find a fault.

use std::process::Command;

use crate::tool::tool;
use crate::{Finished, Folder, TARGETS, finish, wavefold};

/// `None` without Python.
pub fn script(name: &str, arguments: &[&str]) -> Option<Finished> {
    let mut command = Command::new(tool("python3")?);
    command.arg("-B").arg(format!("{}/tools/{name}.py", env!("CARGO_MANIFEST_DIR"))).args(arguments);
    Some(finish(command.env("WAVEFOLD", env!("CARGO_BIN_EXE_wavefold"))))
}

#[test]
fn random_kernels_compute_what_the_interpreter_does() {
    for target in TARGETS {
        assert_eq!(wavefold(["fuzz", "--count", "50", target]).succeeded(), "50 kernels, 0 failing\n", "{target}");
    }
}

#[test]
fn random_fragment_shaders_draw_what_the_interpreter_does() {
    for (target, wave) in [("gfx900", "64"), ("gfx1030", "32"), ("gfx1100", "32"), ("gfx1100", "64"), ("gfx1201", "32")]
    {
        let arguments = ["fuzz", "--stage=fragment", "--count=40", "--one-level", "--target", target, "--wave", wave];
        assert_eq!(wavefold(arguments).succeeded(), "40 shaders, 0 failing\n", "{target}, {wave}");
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

/// It is false where `?x` has one value, which trials at load do not guess, and a solver finds.
const WRONG_RULE: &str = "(rule never-equal (ieq.32 (imul ?x 77773) 0x5bd1e995) false (replace))";

/// The kernel, its launch, and the options that add the wrong rule.
fn miscompiled(folder: &Folder) -> Vec<String> {
    let kernel =
        "file \"guard\"\nfunction @answer(%equal: 1) -> 32 {\n%answer = select.32 %equal, 7, 9\nreturn %answer\n}
        function @noise(%x: 32) -> 32 {\n%count = popcount.32 %x\nreturn %count\n}
        kernel @other() {\nreturn\n}
        kernel @k(%out: global, %x: 32) {
        slot $kept size 8 align 4\nslot $idle size 4 align 4\n%second = iadd.32 $kept, 4
        store.private.32 %second, %x\nstore.private.32 $idle, %x at 0:1\n%y = load.private.32 %second
        %id = local_id.x\n%product = imul.32 %y, 77773\n%equal = ieq.32 %product, 0x5bd1e995
        %is_first = ieq.32 %id, 1\nbranch %is_first, noise, last
        noise:\n%count = call @noise(%id)\n%far = iadd.64 %out, 4\nstore.global.32 %far, %count\njump last
        last:\n%answer = call @answer(%equal)\nstore.global.32 %out, %answer\nreturn\n}";
    let inverse = (0..5).fold(77773u32, |it, _| it.wrapping_mul(2u32.wrapping_sub(it.wrapping_mul(77773))));
    let launch = |x: u32| {
        serde_json::json!({"kernel": "k", "global_size": [64], "local_size": [16],
            "args": [{"type": "u32", "buffer": [0, 0]}, {"type": "u32", "value": [x]}]})
    };
    let launches = serde_json::json!([launch(1), launch(inverse.wrapping_mul(0x5bd1e995))]).to_string();
    let rules = format!("--rules={}", folder.write("mine.rules", WRONG_RULE));
    let launches = format!("--launch={}", folder.write("k.json", launches));
    vec![folder.write("k.wfir", kernel), launches, rules, "--proof-seconds=0".into()]
}

fn on(command: &[&str], arguments: &[String]) -> Finished {
    wavefold(command.iter().copied().chain(arguments.iter().map(String::as_str)))
}

#[test]
fn a_kernel_and_its_launch_shrink_and_still_fail() {
    let folder = Folder::new();
    let arguments = miscompiled(&folder);
    let printed = on(&["reduce", "-o", &folder.path("small.1")], &arguments).succeeded();
    assert!(printed.contains("wrong answer: word 0 of argument 0"), "{printed}");
    let paths = ["small.1.wfir", "small.1.json"].map(|name| folder.path(name));
    let [small, launch] = paths.each_ref().map(|path| std::fs::read_to_string(path).unwrap());
    assert!(
        small.contains("imul") && ["popcount", "noise", "other", "branch"].iter().all(|it| !small.contains(it)),
        "{small}"
    );
    assert_eq!(small.matches("store.private").count(), 1, "{small}");
    assert!(small.contains("address $0") && !small.contains("private.32 0"), "{small}");
    assert!(launch.contains(r#""global_size":[1]"#), "{launch}");
    let run = ["run", &paths[0], "--launch", &paths[1]];
    assert!(wavefold(run).succeeded().contains("as expected"));
    assert!(on(&run, &arguments[2..]).refused().contains("argument 0: element 0"));
}

#[test]
fn the_wrong_rule_and_its_group_are_named() {
    let folder = Folder::new();
    let printed = on(&["bisect"], &miscompiled(&folder)).succeeded();
    let remedies: Vec<_> = printed.lines().filter_map(|line| line.strip_prefix("it passes with ")).collect();
    assert_eq!(remedies, ["--disable mine", "--disable never-equal"], "{printed}");
}

#[test]
fn what_does_not_fail_is_not_reduced_and_no_input_is_replaced() {
    let folder = Folder::new();
    let arguments = miscompiled(&folder);
    assert!(on(&["reduce", "-o", &folder.path("small")], &arguments[..2]).refused().contains("no launch"));
    assert!(on(&["bisect"], &arguments[..2]).refused().contains("no launch"));
    assert!(on(&["reduce", "-o", &folder.path("k")], &arguments).refused().contains("would overwrite the input"));
    let undefined = "kernel @k(%out: global, %x: 32) {\n%q = udiv.32 %x, 0\nstore.global.32 %out, %q\nreturn\n}";
    let message = wavefold(["bisect", &folder.write("u.wfir", undefined), &arguments[1]]).refused();
    assert!(message.contains("depends on an unspecified value"), "{message}");
}

#[test]
fn the_fuzzer_checks_the_launches_of_a_given_module() {
    let folder = Folder::new();
    let finished = on(&["fuzz", "--seed", "10"], &miscompiled(&folder));
    assert!(finished.stdout.starts_with("seed 11, -O 2 --validate: wrong answer"), "{}", finished.stdout);
    assert!(finished.stdout.ends_with("2 kernels, 1 failing\n") && finished.status == 1);
}

#[test]
fn the_fuzzer_finds_a_wrong_rule_and_shrinks_its_kernel() {
    let folder = Folder::new();
    // It is false for one `#c`, which the fuzzer likes. Trials at load neither draw that nor undo the product.
    let hidden = 0xff_0000u32.wrapping_mul(0x9e37_79b1);
    let rule =
        format!("(rule wrong (iadd.32 (imul ?x 77773) #c) 7 (if (ieq (imul #c 0x9e3779b1) {hidden})) (replace))");
    let options = ["--rules".into(), folder.write("mine.rules", rule), "--proof-seconds=0".into()];
    let found = on(&["fuzz", "--count", "400", "--one-level", "--reduce", "--out", &folder.path("found")], &options);
    assert_eq!(found.status, 1, "{}", found.stderr);
    let seed = found.stdout.split([' ', ',']).nth(1).unwrap_or_else(|| panic!("{}", found.stderr));
    let [kernel, launch] = ["wfir", "json"].map(|extension| folder.path(&format!("found/{seed}.{extension}")));
    let small = std::fs::read_to_string(&kernel).unwrap();
    assert!(small.lines().count() < 30, "{small}");
    assert!(on(&["bisect", &kernel, "--launch", &launch], &options).succeeded().contains("--disable wrong\n"));
}

#[test]
fn shards_share_the_seeds_and_coverage_is_counted() {
    let folder = Folder::new();
    let arguments =
        ["fuzz", "--seed=4", "--count=5", "--shard=2/2", "--coverage", "--keep-all", "--out", &folder.path("")];
    let printed = wavefold(arguments).succeeded();
    let mut saved: Vec<_> = std::fs::read_dir(folder.path("")).unwrap().map(|it| it.unwrap().file_name()).collect();
    saved.sort();
    assert_eq!(saved, ["5.json", "5.wfir", "7.json", "7.wfir"]);
    let missed = printed.lines().find(|line| line.starts_with("never emitted: ")).unwrap();
    assert!(missed.contains(" v_sin_f32 ") && !missed.contains(" v_mov_b32 "), "{printed}");
}
