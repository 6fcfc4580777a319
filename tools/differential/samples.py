"""Good files for each reader, for mutate.py to damage."""

import itertools
import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from commands import ROOT, WAVEFOLD, llvm

from . import opencl
from .compare import save

GENERATED = 12
RULES_IN_A_SAMPLE = 3
RUN = ["--json", "--max-instructions", "200000"]
# What becomes of a module that has no launch.
COMPILES = [["--validate"], ["--validate", "-O0"], ["--emit", "asm", "-O3", "--fast-math"], ["--max-vgprs", "24"]]
SHADERS = (".wgsl", ".comp", ".glsl")
MODULES = (".spv", ".wfir", ".ll", ".hsaco", *SHADERS)


@dataclass(frozen=True)
class Sample:
    suffix: str
    data: bytes
    # Each is wavefold's arguments, among which FILE stands for the damaged copy.
    commands: list[list[str]]


@dataclass(frozen=True)
class Case:
    """A module or a code object, and launches of it."""

    path: Path
    launches: Sequence[Path] = ()

    def sample(self, options: list[str]) -> Sample:
        data, is_object = self.path.read_bytes(), self.path.suffix == ".hsaco"
        if self.path.suffix in (*SHADERS, ".wfir", ".ll"):
            data = re.sub(rb"(?m)^(//|;).*\n", b"", data)
        ways = [[]] if is_object else [["--validate", *options], ["--interpret"]]
        runs = [["run", "FILE", "--launch", str(launch), *way, *RUN] for launch in self.launches for way in ways]
        compiles = [["compile", "FILE", "-o", "-", *way, *options] for way in COMPILES if not is_object]
        return Sample(self.path.suffix, data, runs * 2 + compiles)


def shipped(*suffixes: str) -> list[Path]:
    paths = (path for folder in ("examples", "tests") for path in (ROOT / folder).rglob("*"))
    return sorted(path for path in paths if path.suffix in suffixes)


def with_launches(path: Path, folder: Path) -> Case:
    """A launch lies beside its module, or in the module's comments as in the tests."""
    if path.with_suffix(".json").exists():
        return Case(path, [path.with_suffix(".json")])
    comments = "\n".join(re.findall(r"(?m)^(?://|;+) (.*)", path.read_bytes().decode(errors="replace")))
    launches = []
    for at, start in enumerate(re.finditer(r"(?m)^@?run (?=[\[{])", comments)):
        launches.append(folder / f"{path.name}{at}.json")
        launches[-1].write_text(json.dumps(json.JSONDecoder().raw_decode(comments, start.end())[0]))
    return Case(path, launches)


def made(command: Sequence[str | Path], case: Case, output: Path) -> Iterator[Case]:
    """Gives nothing for a file that the tool refuses, as some tests are meant to be."""
    if subprocess.run([*command, case.path, "-o", output], capture_output=True).returncode == 0:
        yield Case(output, case.launches)


def cases(folder: Path, more: list[Path], options: list[str]) -> list[Case]:
    """Generated kernels, the project's examples and tests, and those as SPIR-V, LLVM IR, code objects and text IR."""
    keeping = ["--out", str(folder / "generated"), "--keep-all", "--one-level"]
    subprocess.run([WAVEFOLD, "fuzz", "--count", str(4 * GENERATED), *keeping], stdout=subprocess.PIPE, check=True)
    paths = sorted((folder / "generated").glob("*.wfir"), key=lambda path: (path.stat().st_size, path))[:GENERATED]
    paths += [save([opencl.generate(seed)], folder / f"generated{seed}")[0] for seed in range(GENERATED // 3)]
    found = [with_launches(path, folder) for path in paths + shipped(".wfir", ".cl", ".spvasm", *SHADERS)]
    clang = [llvm("clang"), "-c", "-w", "-target", "spirv64", "-fno-slp-vectorize"]
    producers = {
        ".cl": [[*clang, "-O0"], [*clang, "-O2"]],
        ".comp": [["glslc", "--target-env=vulkan1.3"]],
        ".spvasm": [["spirv-as", "--target-env", "vulkan1.0"]],
    }
    for case in found.copy():
        for command in producers.get(case.path.suffix, []):
            found += made(command, case, folder / f"{len(found)}.spv")
    for case in found.copy():
        if case.launches and case.path.suffix not in (".cl", ".comp", ".spvasm"):
            found += made([WAVEFOLD, "compile", *options], case, folder / f"{len(found)}.hsaco")
    amdgcn = [clang[0], "-S", "-emit-llvm", "-w", "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib"]
    for case, level in itertools.product(found.copy(), ("-O1", "-O3")):
        if case.path.suffix == ".cl":
            found += made([*amdgcn, level], case, folder / f"{len(found)}.ll")
    found += [with_launches(path, folder) for path in more]
    for case in found.copy():
        if case.path.suffix in (".spv", ".wgsl"):
            found += made([WAVEFOLD, "compile", "--emit", "ir", *options], case, folder / f"{len(found)}.wfir")
    return found


def launches(found: list[Case]) -> Iterator[Sample]:
    for case in found:
        if case.path.suffix in (".hsaco", ".spv", ".wfir"):
            way = [] if case.path.suffix == ".hsaco" else ["--interpret"]
            command = ["run", str(case.path), "--launch", "FILE", *way, *RUN]
            for launch in case.launches:
                # A field to a line, so that damage to lines moves whole fields.
                text = json.dumps(json.loads(launch.read_text())).replace(', "', ',\n"')
                yield Sample(".json", text.encode(), [command])


def rules(found: list[Case], options: list[str]) -> Iterator[Sample]:
    """A few built-in rules at a time, under other names, with the definitions that they use."""
    modules = itertools.cycle(str(case.path) for case in found if case.path.suffix == ".wfir")
    for path in sorted((ROOT / "rules").rglob("*.rules")):
        text = re.sub(r"\((rule|lower) ", r"(rule my-", re.sub(r";.*", "", path.read_text()))
        forms = [form.rstrip() + "\n" for form in re.split(r"(?m)^(?=\()", text)[1:]]
        own = [form for form in forms if not form.startswith("(define")]
        for at in range(0, len(own), RULES_IN_A_SAMPLE):
            chosen = "".join(own[at : at + RULES_IN_A_SAMPLE])
            for form in reversed(forms):
                if (name := re.match(r"\(define \(?([^\s)]+)", form)) and name[1] in chosen:
                    chosen = form + chosen
            compiles = [["compile", next(modules), "--rules", "FILE", "-o", "-", *options] for _ in range(8)]
            commands = [*compiles, ["rules", "test", "FILE"], ["rules", "lint", "FILE"]]
            # A slow proof would look like a hang.
            yield Sample(".rules", chosen.encode(), [[*command, "--proof-seconds=0"] for command in commands])


def gather(folder: Path, more: list[Path], options: list[str]) -> list[Sample]:
    found = cases(folder, more, options)
    modules = (case.sample(options) for case in found if case.path.suffix in MODULES)
    return [*(sample for sample in modules if sample.commands), *rules(found, options), *launches(found)]
