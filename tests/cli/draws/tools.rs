//! The benchmark, the reducer and the tools for rule authors, on pipelines.

use std::fs;

use super::*;

const SCALED: &str = "at(0) in vec2 p; at(0) out vec4 c; void main() { c = vec4(sqrt(p), dFdx(p.x), 1); }";

fn scaled() -> Value {
    launch(|x, y| Some([centre(x, y)[0].sqrt(), centre(x, y)[1].sqrt(), 1.0, 1.0]), &[])
}

fn read(path: &str) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn a_benchmark_has_a_row_for_each_stage_and_one_for_the_draws() {
    let Some(stages) = Stages::covering(SCALED) else { return };
    let (corpus, out) = (&stages.folder, Folder::new());
    let launch = corpus.write("a.launch.json", scaled().to_string());
    corpus.write("alone.frag", [PREAMBLE, SCALED].concat());
    wavefold(["bench", &corpus.path(""), "-o", &out.path("all.json")]).succeeded();
    let rows = read(&out.path("all.json"))["kernels"].as_array().unwrap().clone();
    let names = Vec::from_iter(rows.iter().map(|it| format!("{} {}", it["program"], it["kernel"]).replace('"', "")));
    assert_eq!(names, ["a draw", "a fragment", "a vertex", "alone fragment"]);

    let state = out.write("state.json", scaled()["pipeline"].to_string());
    let stats = out.path("stats.json");
    stages.with(&["compile", "--pipeline", &state, "-o", &out.path("a.elf"), "--stats", &stats]).succeeded();
    for (row, stats) in [&rows[2], &rows[1]].into_iter().zip(read(&stats)["kernels"].as_array().unwrap()) {
        for figure in ["instructions", "valu", "code_bytes", "vgprs", "occupancy"] {
            assert_eq!(row["figures"][figure], stats[figure], "{figure}");
        }
    }
    let ran: Value = serde_json::from_str(&stages.with(&["run", "--launch", &launch, "--json"]).succeeded()).unwrap();
    assert_eq!(rows[0]["figures"]["executed"], ran["executed"]["instructions"]);

    // A file of the state comes before a draw's.
    corpus.write("a.pipeline.json", r#"{"colors": ["rgba8"]}"#);
    let differing = wavefold(["bench", &corpus.path("a.frag")]);
    assert!(differing.status == 1 && differing.stdout.contains("failed: a/draw: launch 0: "), "{}", differing.stdout);
    let overwriting = wavefold(["bench", &corpus.path(""), "-o", &corpus.path("a.pipeline.json")]);
    assert!(overwriting.refused().contains("would overwrite the input"));
}

#[test]
fn the_tools_for_rule_authors_look_into_a_stage() {
    let Some(stages) = Stages::covering(SCALED) else { return };
    let overview = stages.with(&["explain"]).succeeded();
    assert!(overview.contains("exp pos0") && overview.contains("exp mrt0"), "{overview}");
    assert!(stages.with(&["explain", "--instruction=v_sqrt"]).refused().contains("choose with --stage"));
    assert!(stages.with(&["explain", "--stage=hull"]).refused().contains("no stage `hull`"));
    let answer = stages.with(&["explain", "--stage=fragment", "--instruction=v_sqrt"]).succeeded();
    assert!(answer.contains("alternatives"), "{answer}");
    assert!(stages.with(&["egraph", "--stage=fragment", "-o", "-"]).succeeded().contains("v_sqrt_f32"));

    let path = |name| stages.folder.path(name);
    let page = wavefold(["page", &path("a.vert"), "--fragment", &path("a.frag"), "--stage=fragment", "-o", "-"]);
    assert!(page.succeeded().contains("dFdx(p.x)"));
    let launch = stages.folder.write("a.json", scaled().to_string());
    assert!(stages.with(&["page", "--launch", &launch, "-o", "-"]).refused().contains("not supported for draws"));

    let rules =
        stages.folder.write("mine.rules", "(rule mine (fsqrt.32 (fmul ?x ?x)) (fsqrt (fmul (fabs ?x) (fabs ?x))))");
    let why_not = stages.with(&["rules", "why-not", "mine", "--stage=fragment", "--rules", &rules]).succeeded();
    assert!(why_not.contains("it wants"), "{why_not}");
    let usage = wavefold(["rules", "stats", &path("")]).succeeded();
    assert!(usage.contains("interp") && usage.contains("sqrt"), "{usage}");
}

#[test]
fn a_fragment_shader_that_a_wrong_rule_spoils_shrinks() {
    // The rule is false only for the product that the shader has, which trials at load do not guess.
    let fragment = "at(0) in vec2 p; at(0) out vec4 c;
        void main() {
            c = vec4(fwidth(p * p), 0, 1);
            if (p.y > 3) demote;
            c.z = (uint(p.x) ^ 0x12345678u) * 77773u == 0x1234567au * 77773u ? 7 : 9;
        }";
    let Some(stages) = Stages::covering(fragment) else { return };
    let folder = &stages.folder;
    let product = 0x1234_567a_u32.wrapping_mul(77773);
    let rules = folder.write("mine.rules", format!("(rule never (ieq.32 (imul ?x 77773) {product}) false (replace))"));
    let mut launch = launch(|_, _| None, &[]);
    launch["draw"]["vertices"] = 6.into();
    let launch = folder.write("a.json", launch.to_string());
    let options = ["--rules", &rules, "--proof-seconds=0"];
    stages.with(&[&["reduce", "--launch", &launch, "-o", &folder.path("small")], &options[..]].concat()).succeeded();
    let [small, launch] = ["small.wfir", "small.json"].map(|name| folder.path(name));
    let text = fs::read_to_string(&small).unwrap();
    assert!(text.contains("imul") && !text.contains("derivative") && !text.contains("demote"), "{text}");
    assert_eq!(read(&launch)["draw"]["vertices"], 3);
    let run = ["run", &small, "--launch", &launch];
    assert!(wavefold(run).succeeded().contains("as expected"));
    assert!(wavefold(run.iter().chain(&options)).refused().contains("argument 0: element"));
}
