//! Tests that drive the `wavefold` binary, as a user would.

mod authoring;
mod bench;
mod browser;
mod calls;
mod commands;
mod cores;
#[cfg(target_os = "linux")]
mod device;
mod draw_launches;
mod draws;
mod enqueue;
mod errata;
mod files;
mod finder;
mod fuzz;
mod glsl;
mod hip;
mod intrinsics;
mod launches;
mod layers;
mod matrices;
mod narrow_floats;
mod opencl;
#[cfg(unix)]
mod outputs;
mod prepare_rules;
mod profile;
mod prove;
mod reassociation;
mod research;
#[cfg(unix)]
mod robustness;
mod rule_coverage;
mod rule_kinds;
mod shaders;
mod targets;
#[path = "../common/tool.rs"]
mod tool;
mod tutorial;

use std::ffi::OsStr;
use std::process::Command;

/// The option for one GPU of each family, and for the default one's other wave size. `targets` tests the others.
const TARGETS: [&str; 6] =
    ["--target=gfx900", "--target=gfx942", "--target=gfx1030", "--target=gfx1100", "--target=gfx1201", "--wave=64"];

/// How a command ended.
struct Finished {
    status: i32,
    stdout: String,
    stderr: String,
}

/// Runs `wavefold` in the root of the checkout. A signal fails the test.
fn wavefold<A: AsRef<OsStr>>(arguments: impl IntoIterator<Item = A>) -> Finished {
    finish(command().args(arguments))
}

fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavefold"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Finished { status: output.status.code().unwrap_or_else(|| panic!("a signal ended it: {stderr}")), stdout, stderr }
}

impl Finished {
    /// What a command that must succeed printed.
    #[track_caller]
    fn succeeded(self) -> String {
        assert_eq!(self.status, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// The message of a command that must refuse its input.
    #[track_caller]
    fn refused(self) -> String {
        assert_eq!(self.status, 1, "{}{}", self.stdout, self.stderr);
        self.stderr
    }
}

/// A folder for a test's files, which goes when it is dropped.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_string()
    }

    /// Gives the new file's path.
    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    /// The path of the code object that `llc` makes of a module, if it is installed.
    fn built_by_llc(&self, module: &str, (target, wave): (&str, u32)) -> Option<String> {
        let [compiler, linker] = [tool::tool("llc")?, tool::tool("ld.lld")?];
        let [object, linked] = ["llc.o", "llc.hsaco"].map(|name| self.path(name));
        let machine = [format!("-mcpu={target}"), format!("-mattr=+wavefrontsize{wave}")];
        let common = ["-mtriple=amdgcn-amd-amdhsa", "-filetype=obj", module, "-o", &object];
        finish(Command::new(compiler).args(machine).args(common)).succeeded();
        finish(Command::new(linker).args(["-shared", &object, "-o", &linked])).succeeded();
        Some(linked)
    }

    /// The expectations of some launches must hold in the interpreter and in our code.
    #[track_caller]
    fn meets(&self, source: &str, launches: &serde_json::Value, (name, wave): (&str, u32)) {
        let module = self.write("k.ll", format!("target triple = \"amdgcn-amd-amdhsa\"\n{source}"));
        self.write("launches.json", launches.to_string());
        for how in ["--interpret", "--validate"] {
            self.runs_as_expected(&module, &["--target", name, "--wave", &wave.to_string(), how]);
        }
    }

    /// They must hold in `llc`'s code too.
    #[track_caller]
    fn agrees_with_llc(&self, source: &str, launches: &serde_json::Value, target: (&str, u32)) {
        self.meets(source, launches, target);
        if let Some(object) = self.built_by_llc(&self.path("k.ll"), target) {
            self.runs_as_expected(&object, &[]);
        }
    }

    #[track_caller]
    fn runs_as_expected(&self, file: &str, options: &[&str]) {
        let printed = wavefold(["run", file, "--launch", &self.path("launches.json")].iter().chain(options));
        assert_eq!(printed.status, 0, "{file} {options:?}: {}{}", printed.stdout, printed.stderr);
        assert!(printed.stdout.contains("as expected"), "{}", printed.stdout);
    }
}
