//! Input past a limit, hostile names, explosive rules, and writes that fail.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::fuzz::script;
use crate::{Finished, Folder, command, finish, wavefold};

const STORE: &str = "(%out: global) {\nstore.global.32 %out, 7\nreturn\n}\n";

/// wavefold, after a shell has set some limit.
fn after(limit: &str, arguments: &[&str]) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{limit}; exec \"$0\" \"$@\""), env!("CARGO_BIN_EXE_wavefold")]).args(arguments);
    shell
}

fn limited(limit: &str, arguments: &[&str]) -> Finished {
    finish(&mut after(limit, arguments))
}

#[test]
fn input_past_each_limit_is_refused() {
    let Some(finished) = script("limits", &["--untimed"]) else { return };
    assert!(finished.succeeded().contains(" limits, 0 failing"));
}

#[test]
fn what_damage_has_broken_is_refused_in_one_line() {
    let huge = "var<private> f: array<f32, 500000000>;\n@compute @workgroup_size(1) fn main() { f[0] = 1.0; }";
    let stray = "kernel @k(%out: global) {\n%x = argument.32 65536\nstore.global.32 %out, %x\nreturn\n}";
    let folder = Folder::new();
    for (name, text, wanted) in
        [("huge.wgsl", huge, "huge.wgsl: "), ("stray.wfir", stray, "past the kernel's arguments")]
    {
        let message = limited("ulimit -d 1000000", &["compile", &folder.write(name, text), "-o", "-"]).refused();
        assert!(message.contains(wanted) && message.lines().count() == 1, "{message}");
    }
}

#[test]
fn a_hundred_thousand_instructions_compile_in_a_gigabyte() {
    let mut body = "%v0 = local_id.x\n%v1 = load.global.32 %out\n".to_string();
    for (n, name) in (2..100_002).zip(["iadd", "fshr", "imul", "xor", "isub"].iter().cycle()) {
        let count = if *name == "fshr" { ", 5" } else { "" };
        _ = writeln!(body, "%v{n} = {name}.32 %v{}, %v{}{count}", n - 1, (n - 2).max(2 + n % 9) - 2 - n % 9);
    }
    let folder = Folder::new();
    let module = format!("kernel @k(%out: global) {{\n{body}store.global.32 %out, %v100001\nreturn\n}}");
    let module = folder.write("k.wfir", module);
    let object = folder.path("k.hsaco");
    limited("ulimit -d 1000000", &["compile", &module, "-o", &object]).succeeded();
    assert!(fs::metadata(object).unwrap().len() > 400_000, "it was optimised away");
}

#[test]
fn a_loop_with_hundreds_of_breaks_spills_no_mask() {
    const BREAKS: u32 = 300;
    let step = |n| format!("x = x * 3u + i; if x % 701u == {n}u {{ o[lane + 64u] = {n}u + i; x ^= 1u; break; }}\n");
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> o: array<u32>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) lane: u32) {{
            var x = lane; for (var i = 1u; i < 4u; i++) {{ {} }} o[lane] = x; }}",
        String::from_iter((0..BREAKS).map(step))
    );
    let mut expect = vec![0; 128];
    for lane in 0..64 {
        let mut x = lane as u32;
        for (i, n) in (1..4).flat_map(|i| (0..BREAKS).map(move |n| (i, n))) {
            x = x.wrapping_mul(3).wrapping_add(i);
            if x % 701 == n {
                expect[lane + 64] = n + i;
                x ^= 1;
                break;
            }
        }
        expect[lane] = x;
    }
    let folder = Folder::new();
    let buffer = json!({"type": "u32", "set": 0, "binding": 0, "buffer": vec![0; 128], "expect": expect});
    let launch = folder.write("k.json", json!({"kernel": "main", "global_size": [64], "args": [buffer]}).to_string());
    let shader = folder.write("k.wgsl", source);
    for target in crate::TARGETS {
        assert!(
            wavefold(["run", &shader, "--launch", &launch, "--validate", target]).succeeded().contains("as expected")
        );
    }
    assert!(!wavefold(["compile", &shader, "--emit", "asm", "-o", "-"]).succeeded().contains("v_writelane"));
}

#[test]
fn more_conditions_than_registers_are_tested_again_far_away() {
    const CONDITIONS: usize = 150;
    let step = |n: usize| format!("if lane * 3u < {n}u {{ o[lane] = o[lane + 64u] * o[lane] + {n}u; }}\n");
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> o: array<u32>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) lane: u32) {{ {} }}",
        String::from_iter((0..CONDITIONS).map(step)).repeat(2)
    );
    let last = |lane: usize| (0..2 * CONDITIONS).map(|n| n % CONDITIONS).filter(|&n| lane * 3 < n).sum::<usize>() + 1;
    let expect = Vec::from_iter((0..64).map(last).chain([1; 64]));
    let folder = Folder::new();
    let buffer = json!({"type": "u32", "set": 0, "binding": 0, "buffer": vec![1; 128], "expect": expect});
    let launch = folder.write("k.json", json!({"kernel": "main", "global_size": [64], "args": [buffer]}).to_string());
    let shader = folder.write("k.wgsl", source);
    assert!(wavefold(["run", &shader, "--launch", &launch, "--validate"]).succeeded().contains("as expected"));
    assert!(!wavefold(["compile", &shader, "--emit", "asm", "-o", "-"]).succeeded().contains("v_writelane"));
}

#[test]
fn an_explosive_rule_ends_at_the_budget_with_right_code() {
    let folder = Folder::new();
    let rules = folder.write("mine.rules", "(rule regroup (iadd.32 (iadd ?x ?y) ?z) (iadd ?x (iadd ?y ?z)))");
    let values: Vec<String> = (0..40).map(|n| format!("%v{n}")).collect();
    let mut body = format!("{} = load.global.32 %out\n%s0 = constant.32 0\n", values.join(", "));
    (0..40).for_each(|n| _ = writeln!(body, "%s{} = iadd.32 %s{n}, %v{n}", n + 1));
    let module =
        folder.write("k.wfir", format!("kernel @k(%out: global) {{\n{body}store.global.32 %out, %s40\nreturn\n}}"));
    let numbers: Vec<u32> = (1..=40).collect();
    let expect = [&[40 * 41 / 2], &numbers[1..]].concat();
    let launch =
        json!({"kernel": "k", "global_size": [1], "args": [{"type": "u32", "buffer": numbers, "expect": expect}]});
    let finished =
        wavefold(["run", &module, "--launch", &folder.write("k.json", launch.to_string()), "--rules", &rules]);
    assert!(finished.stderr.contains("budget") && finished.stderr.contains("`regroup`"), "{}", finished.stderr);
    assert!(finished.succeeded().contains("as expected"));
}

#[test]
fn a_hostile_name_stays_text_and_makes_no_file() {
    for name in ["../../escaped", "a\"b'c\\", "</script><!--", "$(touch x); `y` %s", "a,\nb\r\n", "=1+1"] {
        let folder = Folder::new();
        let module = folder.write("k.wfir", format!("kernel @{name:?}{STORE}"));
        let run =
            |arguments: &str| finish(command().current_dir(folder.path("")).args(arguments.split(' '))).succeeded();
        let read = |name| fs::read_to_string(folder.path(name)).unwrap();
        let names = |path| fs::read_dir(folder.path(path)).unwrap().map(|entry| entry.unwrap().path()).collect();

        run("compile k.wfir -o k.hsaco --stats stats.json");
        assert_eq!(serde_json::from_str::<Value>(&read("stats.json")).unwrap()["kernels"][0]["name"], name);
        assert_eq!(run("compile k.wfir --emit ir -o -").matches(&format!("kernel @{name:?}(")).count(), 1);
        let launch =
            json!({"kernel": name, "global_size": [1], "args": [{"type": "u32", "buffer": [0], "expect": [7]}]});
        folder.write("k.json", launch.to_string());
        run("run k.hsaco --launch k.json");

        run("bench k.wfir -o results.json --csv results.csv");
        let rows = csv::Reader::from_path(folder.path("results.csv")).unwrap().into_records();
        let kernels: Vec<String> = rows.map(|row| row.unwrap()[2].to_string()).collect();
        assert_eq!(kernels, [name.replace('=', "'=")]);

        fs::create_dir_all(folder.path("a/b")).unwrap();
        wavefold(["page", &module, "-o", &folder.path("a/b")]).succeeded();
        let [all, pages]: [Vec<_>; 2] = ["", "a/b"].map(names);
        assert_eq!((all.len(), pages.len()), (7, 1));
        for page in [fs::read_to_string(&pages[0]).unwrap(), run("bench report results.json -o -")] {
            let (_, data) = page.split_once(r#"type="application/json">"#).unwrap();
            let (data, _) = data.split_once('<').unwrap();
            assert!(serde_json::from_str::<Value>(data).unwrap().to_string().contains(&json!(name).to_string()));
        }
    }
}

/// Each way to write a file, with IN for a module and RESULTS for those of a benchmark.
const WRITERS: [&str; 10] = [
    "compile IN -o OUT",
    "compile IN --emit asm -o OUT",
    "compile IN -o - --stats OUT",
    "page IN -o OUT",
    "egraph IN -o OUT",
    "bench IN -o OUT",
    "bench IN --csv OUT",
    "bench merge RESULTS -o OUT",
    "bench merge RESULTS --csv OUT",
    "bench report RESULTS -o OUT",
];

#[test]
fn a_failure_before_or_in_the_middle_of_a_write_leaves_the_old_file() {
    let inputs = Folder::new();
    let folder = Folder::new();
    // With so long a name, every output has more than one block.
    let module = inputs.write("k.wfir", format!("kernel @{}{STORE}", "k".repeat(2000)));
    let results = inputs.path("results.json");
    let bad = inputs.write("bad.wfir", "kernel");
    let output = folder.path("out");
    wavefold(["bench", &module, "-o", &results]).succeeded();
    for writer in WRITERS {
        let with = |module, results| {
            let fill = |word| match word {
                "IN" => module,
                "RESULTS" => results,
                "OUT" => output.as_str(),
                _ => word,
            };
            writer.split(' ').map(fill).collect::<Vec<&str>>()
        };
        let good = with(module.as_str(), results.as_str());
        folder.write("out", "old");
        // A benchmark's results record the modules that fail.
        if !writer.starts_with("bench IN") {
            wavefold(with(bad.as_str(), bad.as_str())).refused();
        }
        let before = fs::read_dir(folder.path("")).unwrap().count();
        let message = limited("trap '' XFSZ; ulimit -f 1", &good).refused();
        assert!(message.contains(&output), "{writer}: {message}");
        assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), before, "{writer}");
        let killed = after("ulimit -c 0; ulimit -f 1", &good).output().unwrap();
        assert_eq!(killed.status.code(), None, "{writer}");
        assert_eq!(fs::read_to_string(&output).unwrap(), "old", "{writer}");
    }
}

#[test]
fn a_replaced_file_keeps_its_permissions() {
    let folder = Folder::new();
    let module = folder.write("k.wfir", format!("kernel @k{STORE}"));
    let output = folder.write("k.hsaco", "old");
    fs::set_permissions(&output, fs::Permissions::from_mode(0o600)).unwrap();
    wavefold(["compile", &module, "-o", &output]).succeeded();
    assert!(fs::read(&output).unwrap().starts_with(b"\x7fELF"));
    assert_eq!(fs::metadata(output).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn an_interrupted_compile_leaves_the_old_file() {
    let folder = Folder::new();
    let output = folder.write("k.hsaco", "old");
    let mut child = command().args(["compile", "/dev/stdin", "-o", &output]).stdin(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so the compiler is at work once this returns.
    std::io::Write::write_all(child.stdin.as_mut().unwrap(), &vec![0; 1 << 21]).unwrap();
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().code(), None);
    assert_eq!(fs::read_to_string(output).unwrap(), "old");
}
