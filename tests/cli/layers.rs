//! The folders of `src` form layers, in the order in which `lib.rs` declares them.

use std::path::Path;

use walkdir::WalkDir;

const CODEGEN: [&str; 7] = ["machine", "extract", "select", "place", "regalloc", "finish", "emit"];

/// The files of `layers`, tests aside, that name a later layer.
fn backward_imports(parent: &str, layers: &[&str]) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(parent.replace("::", "/"));
    let mut found = Vec::new();
    for (index, layer) in layers.iter().enumerate() {
        for entry in WalkDir::new(root.join(layer)).into_iter().filter_entry(|entry| !is_test(entry.path())) {
            let path = entry.unwrap().into_path();
            if path.extension().is_none_or(|extension| extension != "rs") {
                continue;
            }
            let text = std::fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            for import in code.split(&format!("crate::{parent}")).skip(1) {
                let named = match import.strip_prefix('{') {
                    Some(list) => list.split(';').next().unwrap(),
                    None => import.split(|c: char| !c.is_alphanumeric()).next().unwrap(),
                };
                let words = named.split(|c: char| !c.is_alphanumeric());
                let later = words.filter(|word| layers[index + 1..].contains(word));
                found.extend(later.map(|word| format!("{} imports {word}", path.display())));
            }
        }
    }
    found
}

fn is_test(path: &Path) -> bool {
    path.file_stem().is_some_and(|name| name == "tests" || name == "testing")
}

#[test]
fn no_import_runs_against_the_pipeline() {
    let declared =
        include_str!("../../src/lib.rs").lines().filter_map(|line| line.split_once("mod ")?.1.strip_suffix(';'));
    let layers: Vec<_> = declared.filter(|&name| name != "testing").collect();
    assert!(layers.len() > 10);
    assert_eq!(backward_imports("", &layers), [""; 0]);
    assert_eq!(backward_imports("codegen::", &CODEGEN), [""; 0]);
    assert!(!backward_imports("", &["ir", "isa"]).is_empty(), "the check can fail");
}
