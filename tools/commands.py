"""Runs wavefold and other programs. Every script takes the binary that $WAVEFOLD names, or else the release build."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
WAVEFOLD = os.environ.get("WAVEFOLD", str(ROOT / "target/release/wavefold"))


class Failure(SystemExit):
    """A program is missing, or ended badly. Unless it is caught, the script ends with its message."""


def llvm(name: str) -> str:
    return shutil.which(f"{name}-22") or name


def output(*words: object, text: str | None = None, folder: Path | None = None, allowed: int = 0) -> str:
    """What a command prints, given `text` as its input. A status of `allowed` is a success if it prints anything."""
    command = [str(word) for word in words]
    try:
        ended = subprocess.run(command, input=text or "", cwd=folder, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
    if ended.returncode and not (ended.returncode == allowed and ended.stdout):
        raise Failure(f"{Path(command[0]).name} failed: {ended.stderr.strip()[:400]}")
    return ended.stdout


def launch(module: Path, launches: list[Any], *options: object) -> list[dict[str, Any]]:
    """What `wavefold run --json` says of each launch."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_text(json.dumps(launches))
        printed = output(WAVEFOLD, "run", module, "--launch", file.name, "--json", *options, allowed=1)
    return [json.loads(line) for line in printed.splitlines()]


def launch_assembly(kernels: dict[str, Any], descriptor: list[str], target: str, wave: int) -> list[dict[str, Any]]:
    """Has LLVM assemble and link kernels, and runs each with its launch, which has at most one buffer."""
    text = ".amdhsa_code_object_version 5\n"
    metadata = ".amdgpu_metadata\namdhsa.version: [1, 2]\namdhsa.kernels:\n"
    directives = "".join(f".amdhsa_{setting}\n" for setting in descriptor)
    launches = [each | {"kernel": f"k{index}"} for index, each in enumerate(kernels.values())]
    for code, each in zip(kernels, launches):
        name = each["kernel"]
        count = len(each.get("args", []))
        text += f".text\n.globl {name}\n.type {name},@function\n.p2align 8\n{name}:\n{code}\ns_endpgm\n"
        text += f".rodata\n.p2align 6\n.amdhsa_kernel {name}\n{directives}.end_amdhsa_kernel\n"
        metadata += f"  - {{.name: {name}, .symbol: {name}.kd, .wavefront_size: {wave}, .sgpr_count: 108,"
        metadata += " .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .vgpr_count: 256,"
        metadata += f" .kernarg_segment_size: {8 * count}, .kernarg_segment_align: 8, .max_flat_workgroup_size: {wave},"
        metadata += f" .args: [{'{.offset: 0, .size: 8, .value_kind: global_buffer}' * count}]}}\n"
    text += f"{metadata}.end_amdgpu_metadata\n"
    with tempfile.TemporaryDirectory() as folder:
        machine = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", f"-mattr=+wavefrontsize{wave}"]
        output(llvm("llvm-mc"), *machine, "-filetype=obj", "-o", f"{folder}/k.o", text=text)
        output(llvm("ld.lld"), "-shared", f"{folder}/k.o", "-o", f"{folder}/k.hsaco")
        return launch(Path(folder, "k.hsaco"), launches)


def bench(folder: Path, result: Path, *options: object) -> None:
    """Measures a folder. Kernels that fail are part of the result, so only a missing result is a failure."""
    result.unlink(missing_ok=True)
    subprocess.run([str(word) for word in (WAVEFOLD, "bench", folder, "-o", result, *options)], stdout=2)
    if not result.exists():
        raise Failure(f"`wavefold bench` wrote no {result}")


def print_row(*cells: object) -> None:
    """Of a table in Markdown."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)
