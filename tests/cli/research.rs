//! Extractors, costs and the export of the e-graph.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;
use wavefold::plugin::Problem;
use wavefold::{Compiler, Emit, Options, Rules};

use crate::authoring::kernel;
use crate::{Folder, wavefold};

const SAXPY: &str = "examples/saxpy.wgsl";
const AVERAGE: [&str; 4] = ["run", "examples/average.wgsl", "--launch", "examples/average.json"];

fn extraction(path: &str, extractor: &str) -> Value {
    let folder = Folder::new();
    let printed = wavefold(["compile", path, "--extractor", extractor, "-o", &folder.path("k"), "--stats", "-"]);
    serde_json::from_str::<Value>(&printed.succeeded()).unwrap()["kernels"][0]["extraction"].take()
}

/// Fusing the product into each sum looks cheaper to a tree, though the product is needed anyway.
const SHARED: &str = "%m = shl.32 %x, %y; %s = iadd.32 %m, %x; %t = imul.32 %m, %s; %r = udiv.32 %t, 3";

#[test]
fn every_way_to_choose_gives_right_code() {
    let ilp = cfg!(feature = "ilp").then_some("--extractor=ilp");
    for option in ["--extractor=tree", "--greedy"].into_iter().chain(ilp) {
        assert!(wavefold(AVERAGE.into_iter().chain([option, "--validate"])).succeeded().contains("as expected"));
    }
}

#[test]
fn the_search_beats_the_tree_where_a_value_is_shared() {
    let folder = Folder::new();
    let path = kernel(&folder, SHARED);
    assert!(extraction(&path, "search")["cost"].as_f64() < extraction(&path, "tree")["cost"].as_f64());
}

#[test]
fn the_integer_program_proves_its_answer_or_is_named_as_missing() {
    let folder = Folder::new();
    let path = kernel(&folder, SHARED);
    if cfg!(feature = "ilp") {
        let exact = extraction(&path, "ilp");
        assert!(exact["optimal"] == true && exact["cost"].as_f64() <= extraction(&path, "search")["cost"].as_f64());
    } else {
        assert!(wavefold(["compile", &path, "--extractor", "ilp", "-o", "-"]).refused().contains("--features ilp"));
    }
}

#[test]
fn a_cost_table_changes_the_choice() {
    let folder = Folder::new();
    let assembly = |table: &str| {
        wavefold(["compile", SAXPY, "--emit", "asm", "-o", "-", "--costs", &folder.write("costs.json", table)])
    };
    assert!(assembly(&wavefold(["costs"]).succeeded()).succeeded().contains("v_fma"));
    assert!(!assembly("\u{feff}{\"costs\":\r\n\t{\"v_fma_f32\": 9}}").succeeded().contains("v_fma"));
    for (table, expected) in [
        (r#"{"costs": {"v_fma_f33": 9}}"#, "did you mean `v_fma_f32`?"),
        (r#"{"costs": {"v_fma_f32": -1}}"#, "between 0 and"),
        (r#"{"format": 2, "costs": {}}"#, "of format 1"),
        (r#"{"costs": {"v_fma_f32": "9"}}"#, "line 1 column"),
    ] {
        let message = assembly(table).refused();
        assert!(message.contains("costs.json") && message.contains(expected), "{message}");
    }
}

#[test]
fn a_plugged_in_extractor_is_checked() {
    let source = include_bytes!("../../examples/saxpy.wgsl");
    let mut compiler = Compiler::new(Options::default(), Rules::built_in()).unwrap();
    let mut complaint = |extractor: fn(&Problem) -> Vec<Option<usize>>| {
        compiler.set_extractor(extractor);
        compiler.compile(source, Path::new(SAXPY), Emit::Object).unwrap_err().to_string()
    };
    assert!(complaint(|_| Vec::new()).contains("picked none"));
    assert!(complaint(|problem| vec![Some(99); problem.items.len()]).contains("picked none"));
    // The last candidate of a uniform value is a move from its other form.
    assert!(
        complaint(|problem| problem.items.iter().map(|it| it.len().checked_sub(1)).collect()).contains("the extractor")
    );
    assert!(compiler.set_costs(|_, _| f32::NAN).is_err());
}

/// The cheapest tree for each class, from the JSON alone.
fn tree_costs(graph: &Value) -> BTreeMap<&str, f64> {
    let nodes = graph["nodes"].as_object().unwrap();
    let mut costs = BTreeMap::new();
    for node in nodes.values().cycle().take(nodes.len() * 20) {
        let classes =
            node["children"].as_array().unwrap().iter().map(|child| &nodes[child.as_str().unwrap()]["eclass"]);
        let below: f64 = classes.map(|class| costs.get(class.as_str().unwrap()).unwrap_or(&f64::INFINITY)).sum();
        let cost = costs.entry(node["eclass"].as_str().unwrap()).or_insert(f64::INFINITY);
        *cost = cost.min(below + node["cost"].as_f64().unwrap());
    }
    costs
}

#[test]
fn an_exported_egraph_can_be_extracted_from_elsewhere() {
    let folder = Folder::new();
    let path = kernel(&folder, "%s = iadd.32 %x, %y; %r = iadd.32 %s, %u");
    let export =
        |view| serde_json::from_str(&wavefold(["egraph", &path, "--view", view, "-o", "-"]).succeeded()).unwrap();
    let [problem, saturated]: [Value; 2] = ["extraction", "saturated"].map(export);
    let total = |graph: &Value| {
        let costs = tree_costs(graph);
        graph["root_eclasses"].as_array().unwrap().iter().map(|root| costs[root.as_str().unwrap()]).sum::<f64>()
    };
    // Nothing is shared here, so the cheapest trees are the cheapest program.
    assert!((total(&problem) - extraction(&path, "search")["cost"].as_f64().unwrap()).abs() < 1e-6);
    assert!(total(&saturated).is_finite());
    assert!(
        ["iadd.32", "v_add3_u32"].iter().all(|op| saturated["nodes"]
            .as_object()
            .unwrap()
            .values()
            .any(|it| it["op"] == *op))
    );
}
