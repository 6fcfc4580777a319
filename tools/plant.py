#!/usr/bin/env python3
"""Plants each fault of faults.toml in the compiler, one at a time, and reports how soon the fuzzer finds it.

One copy of the compiler is built under target/, with every fault behind a switch. The validators stay off, so that a
fault counts only once it changes what a kernel does. Exits with 1 if a fault is not found.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from commands import ROOT

COPY = ROOT / "target/planted"
BATCH = 50
SWITCH = """
fn planted(name: &str) -> bool {
    static CHOSEN: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    CHOSEN.get_or_init(|| std::env::var("PLANTED").unwrap_or_default()) == name
}
"""
MANIFEST_END = """
[lib]
name = "wavefold"

[profile.dev.package.planted]
debug-assertions = false
overflow-checks = false
"""


@dataclass(frozen=True)
class Fault:
    name: str
    file: str
    right: str
    wrong: str

    def edit(self, root: Path, replacement: str) -> None:
        path = root / self.file
        path.write_text(path.read_text().replace(self.right, replacement))

    def options(self) -> list[str]:
        """A wrong rule needs no build, but a copy of the rules of its own."""
        if self.file.endswith(".rs"):
            return []
        shutil.copytree(COPY / "rules", COPY / self.name / "rules", dirs_exist_ok=True)
        self.edit(COPY / self.name, self.wrong)
        return ["--no-built-in-rules", "--rules", str(COPY / self.name / "rules")]


# The compiler would refuse a wrong rule before the fuzzer met it.
CHECK = "check_added(&rules, options.proof_seconds.into(), progress)?"
TRIAL = Fault("rules-untried", "src/driver/compiler.rs", CHECK, "Vec::new()")


def build(faults: list[Fault], profile: str) -> None:
    shutil.rmtree(COPY, ignore_errors=True)
    for folder in ("src", "rules", "benches", "examples"):
        shutil.copytree(ROOT / folder, COPY / folder)
    for file in ("Cargo.lock", "README.md"):
        shutil.copy2(ROOT / file, COPY)
    # Under another name, the package can share the dependencies that are built already.
    manifest = (ROOT / "Cargo.toml").read_text().replace('name = "wavefold"', 'name = "planted"', 1) + MANIFEST_END
    (COPY / "Cargo.toml").write_text(manifest)
    for file in ("src/lib.rs", "build.rs"):
        (COPY / file).write_text("#![allow(warnings)]\n" + (ROOT / file).read_text() + SWITCH)
    TRIAL.edit(COPY, TRIAL.wrong)
    for fault in faults:
        if fault.file.endswith(".rs"):
            fault.edit(COPY, f'(if crate::planted("{fault.name}") {{ {fault.wrong} }} else {{ {fault.right} }})')
    command = ["cargo", "build", "--quiet", "--bin", "planted", "--profile", profile]
    subprocess.run([*command, "--target-dir", ROOT / "target"], cwd=COPY, check=True)
    shutil.copy(ROOT / "target" / ("debug" if profile == "dev" else profile) / "planted", COPY)


def failures(first: int, count: int, options: list[str], planted: str = "") -> dict[int, str]:
    """What `wavefold fuzz` says of each seed that fails."""
    command = [str(COPY / "planted"), "fuzz", "--no-validate", "--seed", str(first), "--count", str(count), *options]
    done = subprocess.run(command, env=os.environ | {"PLANTED": planted}, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(f"{planted}: {done.stderr}")
    return {int(seed): said for seed, said in re.findall(r"(?m)^seed (\d+)[,:] (.*)", done.stdout)}


def hunt(fault: Fault, count: int) -> bool:
    """Whether a kernel shows the fault. One that fails with nothing planted does not count."""
    options = fault.options()
    for first in range(0, count, BATCH):
        for seed, said in failures(first, BATCH, options, fault.name).items():
            if not failures(seed, 1, []):
                print(f"{fault.name}: found by kernel {seed + 1}: {said[:200]}", flush=True)
                return True
    print(f"{fault.name}: not found in {count} kernels", flush=True)
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=6000, help="give up on a fault after so many kernels")
    parser.add_argument("--only", default="", metavar="REGEX", help="choose faults by name")
    parser.add_argument("--profile", default="dev", help="cargo's profile for the copy")
    parser.add_argument("--reuse", action="store_true", help="take the last run's copy, to try a changed fuzzer")
    parser.add_argument("--check", action="store_true", help="only check that each fault still fits the source")
    arguments = parser.parse_args()
    listed = tomllib.loads((ROOT / "tools/faults.toml").read_text())
    faults = [Fault(name, **fields) for name, fields in listed.items()]
    if stale := [fault for fault in [*faults, TRIAL] if (ROOT / fault.file).read_text().count(fault.right) != 1]:
        sys.exit("\n".join(f"faults.toml: {each.name}: {each.file} must have `{each.right}` once" for each in stale))
    if arguments.check:
        return 0
    if not arguments.reuse:
        build(faults, arguments.profile)
    chosen = [fault for fault in faults if re.search(arguments.only, fault.name)]
    missed = [fault for fault in chosen if not hunt(fault, arguments.count)]
    print(f"{len(chosen)} faults planted, {len(chosen) - len(missed)} found")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
