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

from differential import kernel
from differential.compare import BATCH, configurations, difference, interpret, roomier, run

ROOT = Path(__file__).resolve().parents[1]
COPY = ROOT / "target/planted"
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
TRIAL = Fault(
    "rules-untried", "src/driver/compiler.rs", "check_added(&rules, options.proof_seconds.into(), progress)?", "Vec::new()"
)


def build(faults: list[Fault], profile: str) -> None:
    shutil.rmtree(COPY, ignore_errors=True)
    for folder in ("src", "rules", "benches", "examples"):
        shutil.copytree(ROOT / folder, COPY / folder)
    for file in ("Cargo.lock", "README.md", "build.rs"):
        shutil.copy2(ROOT / file, COPY)
    # Under another name, the package can share the dependencies that are built already.
    manifest = (ROOT / "Cargo.toml").read_text().replace('name = "wavefold"', 'name = "planted"', 1) + MANIFEST_END
    (COPY / "Cargo.toml").write_text(manifest)
    (COPY / "src/lib.rs").write_text("#![allow(warnings)]\n" + (ROOT / "src/lib.rs").read_text() + SWITCH)
    TRIAL.edit(COPY, TRIAL.wrong)
    for fault in faults:
        if fault.file.endswith(".rs"):
            fault.edit(COPY, f'(if crate::planted("{fault.name}") {{ {fault.wrong} }} else {{ {fault.right} }})')
    command = ["cargo", "build", "--quiet", "--bin", "planted", "--profile", profile]
    subprocess.run([*command, "--target-dir", ROOT / "target"], cwd=COPY, check=True)
    shutil.copy(ROOT / "target" / ("debug" if profile == "dev" else profile) / "planted", COPY)


def hunt(faults: list[Fault], count: int) -> list[Fault]:
    """Gives the faults that no kernel shows. A kernel that fails with nothing planted does not count."""
    hidden = {fault: fault.options() for fault in faults}
    for batch in range(count // BATCH):
        cases = [kernel.generate(seed) for seed in range(batch * BATCH, (batch + 1) * BATCH)]
        wanted = interpret(cases, [])
        # Two of the fuzzer's configurations, -O 2 and the starved one, are enough and take less time than all.
        for options in configurations(batch, 32)[:2]:
            for fault in list(hidden):
                os.environ["PLANTED"] = fault.name
                outcomes = run(cases, [*options, *hidden[fault]])
                del os.environ["PLANTED"]
                for tried, (case, good, found) in enumerate(zip(cases, wanted, outcomes), batch * BATCH + 1):
                    if isinstance(good, dict) and (problem := difference(good, found)):
                        if ".rules" in problem:
                            sys.exit(f"{fault.name} spoils the rules: {problem}")
                        if not roomier(options, found) and not difference(good, run([case], options)[0]):
                            print(f"{fault.name}: found by kernel {tried}: {problem[:150]}", flush=True)
                            del hidden[fault]
                            break
        if not hidden:
            break
    return list(hidden)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=3000, help="give up on a fault after so many kernels")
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
    os.environ["WAVEFOLD"] = str(COPY / "planted")
    chosen = [fault for fault in faults if re.search(arguments.only, fault.name)]
    missed = hunt(chosen, arguments.count)
    for fault in missed:
        print(f"{fault.name}: not found in {arguments.count} kernels")
    print(f"{len(chosen)} faults planted, {len(chosen) - len(missed)} found")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
