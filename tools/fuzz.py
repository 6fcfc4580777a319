#!/usr/bin/env python3
"""Compares the IR interpreter with other judges on random source code, and has `wavefold fuzz` check the compiled code.

Options after `--` go to wavefold. Exits with 1 if anything differs.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from commands import WAVEFOLD
from differential import oclgrind, opencl, reconvergence
from differential.compare import Case, Outcome, difference, run, save

# The kernels of a batch share a module.
BATCH = 100


def generate(seeds: range, arguments: argparse.Namespace) -> tuple[list[Case], dict[str, list[Outcome]]]:
    """The kernels, and what the judges say of them."""
    if arguments.reconvergence:
        shaders = [reconvergence.generate(seed) for seed in seeds]
        return [case for case, _ in shaders], {"the model": [wanted for _, wanted in shaders]}
    cases, judges = [opencl.generate(seed) for seed in seeds], {}
    if arguments.opencl:
        try:
            judges["the rival's code"] = run(cases, [], arguments.opencl)
        except subprocess.CalledProcessError as error:
            sys.exit(f"the command of --opencl failed:\n{error.stderr.decode()[-2000:]}")
    if arguments.oclgrind:
        judges["Oclgrind"] = [oclgrind.run(case) for case in cases]
    return cases, judges


def check(seeds: range, arguments: argparse.Namespace, scratch: Path) -> list[str]:
    """A line for each problem."""
    cases, judges = generate(seeds, arguments)
    problems = []
    for at, wanted in enumerate(run(cases, [*arguments.options, "--interpret", "--unspecified", "0"])):
        said = [(name, difference(wanted, found[at])) for name, found in judges.items() if isinstance(wanted, dict)]
        problems += [f"seed {seeds[at]}: the interpreter, against {name}: {text}" for name, text in said if text]
    module, launches = save(cases, scratch / "batch")
    command = [WAVEFOLD, "fuzz", str(module), f"--launch={launches}", f"--seed={seeds.start}", *arguments.options]
    command += ["--one-level"] * arguments.one_level + ["--reduce"] * arguments.reduce
    done = subprocess.run(command + [f"--out={arguments.out}"] * bool(arguments.out), capture_output=True, text=True)
    if not done.stdout:
        sys.exit(f"seeds {seeds.start} to {seeds[-1]}: {done.stderr}")
    problems += [line for line in done.stdout.splitlines() if line.startswith("seed ")]
    for seed, case in zip(seeds, cases):
        if arguments.out and any(line.startswith((f"seed {seed}:", f"seed {seed},")) for line in problems):
            save([case], arguments.out / f"{seed}-source")
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    rival = "generate OpenCL C, and compare with the code object that `COMMAND FILE -o OBJECT` makes of it"
    parser.add_argument("--opencl", type=shlex.split, metavar="COMMAND", help=rival)
    parser.add_argument("--oclgrind", action="store_true", help="generate OpenCL C, and compare with Oclgrind")
    parser.add_argument("--reconvergence", action="store_true", help="generate WGSL, and compare with a model")
    parser.add_argument("--seed", type=int, default=0, help="that of the first kernel; the others follow it")
    parser.add_argument("--count", type=int, default=1000, help="how many kernels")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="save each failing kernel and its launch here")
    parser.add_argument("--reduce", action="store_true", help="shrink the IR that is saved")
    parser.add_argument("--one-level", action="store_true", help="compile each kernel in only one way, in turn")
    parser.add_argument("options", nargs="*")
    arguments = parser.parse_args()
    if bool(arguments.opencl or arguments.oclgrind) == arguments.reconvergence:
        parser.error("choose --reconvergence or judges of OpenCL C; `wavefold fuzz` generates kernels in the IR")
    seeds, failures = range(arguments.seed, arguments.seed + arguments.count), 0
    with tempfile.TemporaryDirectory() as scratch:
        for start in range(0, len(seeds), BATCH):
            for problem in check(seeds[start : start + BATCH], arguments, Path(scratch)):
                print(problem, flush=True)
                failures += 1
    print(f"{len(seeds)} kernels, {failures} failing")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
