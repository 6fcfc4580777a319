//! File tests. Each file in `tests/files` is a module in the text IR, followed by checks in comments:
//!
//! - `;; run LAUNCH` runs a launch, whose expectations must hold at `-O0`, at `-O2` and on every target.
//! - `;; compile OPTIONS` is followed by the ALU instructions that it must give, each with its rule, or by its error.
//!
//! With `WAVEFOLD_BLESS` set, the test rewrites what `compile` must give.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use crate::{Folder, TARGETS, wavefold};

fn mnemonic(code: &str) -> String {
    ["dual_", "_e32", "_e64"].iter().fold(code.split(' ').next().unwrap().into(), |name, part| name.replace(part, ""))
}

/// Registers, encodings and order are left out, so that these files outlast changes to the allocator.
fn summary(path: &str, options: &str) -> Vec<String> {
    let arguments = ["compile", path, "--validate", "--emit", "asm", "-o", "-"];
    let finished = wavefold(arguments.into_iter().chain(options.split_whitespace()));
    if finished.status != 0 {
        return finished.refused().lines().map(str::to_string).collect();
    }
    let selected = finished.stdout.lines().filter_map(|line| line.trim().split_once(" ; "));
    let mut lines: Vec<String> = selected
        .flat_map(|(code, rules)| code.split(" :: ").zip(rules.split(" :: ")))
        .filter(|&(_, rule)| rule != "-")
        .map(|(code, rule)| format!("{:<20} {rule}", mnemonic(code)))
        .collect();
    lines.sort();
    lines
}

#[test]
fn files_compile_and_run_as_they_say() {
    let (root, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")), Folder::new());
    let mut outdated = String::new();
    for entry in fs::read_dir(root.join("tests/files")).unwrap() {
        let path = format!("tests/files/{}", entry.unwrap().file_name().display());
        let text = fs::read_to_string(root.join(&path)).unwrap().replace("\r\n", "\n");
        let (module, checks) = text.split_at(text.find("\n;; ").unwrap_or_else(|| panic!("{path} checks nothing")) + 1);
        let mut actual = module.to_string();
        for line in checks.lines().filter(|line| line.starts_with(";; ")) {
            writeln!(actual, "{line}").unwrap();
            if let Some(launch) = line.strip_prefix(";; run ") {
                let launch = folder.write("launch.json", launch);
                for option in TARGETS.into_iter().chain(["-O0"]) {
                    let printed = wavefold(["run", &path, "--validate", "--launch", &launch, option]).succeeded();
                    assert!(printed.contains("as expected"), "{path} with {option}: {printed}");
                }
            } else {
                let options = line.strip_prefix(";; compile").unwrap_or_else(|| panic!("{path}: {line}"));
                summary(&path, options).iter().for_each(|line| writeln!(actual, "; {}", line.trim_end()).unwrap());
            }
        }
        if actual != text && std::env::var_os("WAVEFOLD_BLESS").is_some() {
            fs::write(root.join(&path), actual).unwrap();
        } else if actual != text {
            write!(outdated, "\n{path} now gives:\n{}", &actual[module.len()..]).unwrap();
        }
    }
    assert!(outdated.is_empty(), "{outdated}\nIf that is right, run the test with WAVEFOLD_BLESS=1.");
}
