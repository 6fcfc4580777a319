//! File tests. Each file under `tests/files` is a module in the text IR, followed by checks in comments:
//!
//! - `;; run LAUNCH` runs a launch, whose expectations must hold at `-O0`, at `-O2` and on every target.
//! - `;; dump NAME OPTIONS` is followed by the whole dump of a stage or a pass, as `--dump NAME` prints it.
//! - `;; compile OPTIONS` is followed by the ALU instructions that it must give, each with its rule, or by its error.
//!
//! With `WAVEFOLD_BLESS` set, the test rewrites what follows the checks. `WAVEFOLD_FILES` keeps to paths that contain it.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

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

fn dump(path: &str, options: &str) -> Vec<String> {
    let arguments = ["compile", path, "--validate", "--emit", "asm", "-o", "-", "--dump"];
    let finished = wavefold(arguments.into_iter().chain(options.split_whitespace()));
    assert!(finished.status == 0 && !finished.stderr.is_empty(), "{path}: dump {options}: {}", finished.stderr);
    finished.stderr.lines().map(|line| line.strip_prefix("; ").unwrap_or(line).to_string()).collect()
}

/// Each file's path from the root, and its text.
fn files() -> impl Iterator<Item = (String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let entries = WalkDir::new(root.join("tests/files")).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(move |entry| {
        let path = entry.path().strip_prefix(root).unwrap().display().to_string();
        (path, fs::read_to_string(entry.path()).unwrap().replace("\r\n", "\n"))
    })
}

/// The file with what its checks give now.
fn checked(path: &str, text: &str) -> String {
    let folder = Folder::new();
    let (module, checks) = text.split_at(text.find("\n;; ").unwrap_or_else(|| panic!("{path} checks nothing")) + 1);
    let mut actual = module.to_string();
    for line in checks.lines().filter_map(|line| line.strip_prefix(";; ")) {
        writeln!(actual, ";; {line}").unwrap();
        let given = match line.split_once(' ').unwrap_or((line, "")) {
            ("run", launch) => {
                let launch = folder.write("launch.json", launch);
                for option in TARGETS.into_iter().chain(["-O0"]) {
                    let printed = wavefold(["run", path, "--validate", "--launch", &launch, option]).succeeded();
                    assert!(printed.contains("as expected"), "{path} with {option}: {printed}");
                }
                continue;
            }
            ("dump", options) => dump(path, options),
            ("compile", options) => summary(path, options),
            _ => panic!("{path}: {line}"),
        };
        given.iter().for_each(|line| writeln!(actual, "{}", format!("; {line}").trim_end()).unwrap());
    }
    actual
}

#[test]
fn files_compile_and_run_as_they_say() {
    let wanted = std::env::var("WAVEFOLD_FILES").unwrap_or_default();
    let mut outdated = String::new();
    for (path, text) in files().filter(|(path, _)| path.contains(&wanted)) {
        let actual = checked(&path, &text);
        if actual != text && std::env::var_os("WAVEFOLD_BLESS").is_some() {
            fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join(&path), actual).unwrap();
        } else if actual != text {
            write!(outdated, "\n{path} now gives:{}", &actual[actual.find("\n;; ").unwrap()..]).unwrap();
        }
    }
    assert!(outdated.is_empty(), "{outdated}\nIf that is right, run the test with WAVEFOLD_BLESS=1.");
}

/// The stages' own dumps count as passes here.
#[test]
fn every_pass_has_a_file_test_in_which_it_changes_a_kernel() {
    let usage = wavefold(["compile", "-h"]).succeeded();
    let listed =
        usage.split("--dump").nth(1).and_then(|rest| rest.split("[possible values: ").nth(1)?.split(']').next());
    let names: Vec<_> = listed.unwrap().split(',').map(str::trim).collect();
    assert!(names.len() > 50, "{names:?}");
    let all: String = files().map(|(_, text)| text).collect();
    let untested: Vec<_> = names.into_iter().filter(|name| !all.contains(&format!(": {name}\n"))).collect();
    assert_eq!(untested, [""; 0]);
}
