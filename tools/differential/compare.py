"""Runs kernels in the interpreter and, compiled, in the emulator."""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

SECONDS = 120
MOST_INSTRUCTIONS = 5_000_000
# The kernels of a batch share a process and their options.
BATCH = 100
ENOUGH = {"--max-vgprs": "32", "--max-sgprs": "48"}


@dataclass(frozen=True)
class Case:
    """A module's source, and a launch of it."""

    text: str
    launch: dict[str, Any]
    extension: str = ".wfir"

    @cached_property
    def launch_text(self) -> str:
        return json.dumps(self.launch)

    def save(self, stem: Path) -> tuple[Path, Path]:
        module, launch = stem.with_name(f"{stem.name}{self.extension}"), stem.with_name(f"{stem.name}.json")
        module.write_text(self.text)
        launch.write_text(self.launch_text)
        return module, launch


# Each buffer's bytes in hex, by its position, or else why there are none.
Outcome = dict[str, str] | str


def wavefold() -> str:
    return os.environ.get("WAVEFOLD", str(Path(__file__).resolve().parents[2] / "target/release/wavefold"))


def configurations(batch: int, wave: int) -> list[list[str]]:
    """Every level, and one starved of e-graph nodes and registers."""
    rng = random.Random(batch)
    starved = ["-O", str(rng.randrange(1, 4)), "--node-budget", str(rng.randrange(3))]
    # A mask of 64 lanes takes two SGPRs.
    sgprs = rng.choice((20, 24, 32)) + (8 if wave == 64 else 0)
    starved += ["--max-vgprs", str(rng.choice((12, 16, 16, 24))), "--max-sgprs", str(sgprs)]
    return [["-O", "2"], starved, ["-O", "0"], ["-O", "1"], ["-O", "3"]]


def roomier(options: list[str], outcome: Outcome) -> list[str] | None:
    """For a kernel that was refused for want of registers, the same options with enough for any instruction."""
    if isinstance(outcome, str) and re.search("does not fit in|can have only", outcome):
        return [ENOUGH.get(flag, word) for flag, word in pairwise(["", *options])]
    return None


def wave_size(options: Sequence[str]) -> int:
    """That which the options choose. Ends the script with wavefold's message if it refuses them."""
    with tempfile.TemporaryDirectory() as folder:
        module = Path(folder, "empty.wfir")
        module.write_text("kernel @k() {\n  return\n}\n")
        command = [wavefold(), "compile", str(module), "-o", f"{folder}/empty.out", "--stats", "-", *options]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(done.returncode)
    return int(json.loads(done.stdout)["wave"])


def run(cases: Sequence[Case], options: Sequence[str], rival: Sequence[str] = ()) -> list[Outcome]:
    """All in one module, unless that fails as a whole. Their names must differ.

    `rival` is another compiler's command, whose code object or SPIR-V is run in place of the source.
    """
    with tempfile.TemporaryDirectory() as folder:
        module, launches = Path(folder, f"case{cases[0].extension}"), Path(folder, "case.json")
        module.write_text("".join(case.text for case in cases))
        launches.write_text(f"[{', '.join(case.launch_text for case in cases)}]")
        if rival:
            subprocess.run([*rival, module, "-o", module.with_suffix(".out")], capture_output=True, check=True)
            module = module.with_suffix(".out")
        command = [wavefold(), "run", str(module), "--launch", str(launches), "--json", *options]
        command += ["--max-instructions", str(MOST_INSTRUCTIONS)]
        try:
            done = subprocess.run(command, capture_output=True, timeout=SECONDS, check=False)
            lines, message = done.stdout.split(b"\n")[:-1], done.stderr.decode().replace(f"{folder}/", "")
        except subprocess.TimeoutExpired:
            lines, message = [], f"no answer within {SECONDS} seconds"
    if len(lines) == len(cases):
        return [line.get("buffers") or f"fault: {line.get('fault')}" for line in map(json.loads, lines)]
    if len(cases) > 1:
        return run(cases[: len(cases) // 2], options, rival) + run(cases[len(cases) // 2 :], options, rival)
    said = [line for line in message.splitlines() if line and not line.startswith("warning: ")]
    return [" ".join(said[:2]) or "wavefold ended without a message"]


def interpret(cases: Sequence[Case], options: Sequence[str], unspecified: int = 0) -> list[Outcome]:
    return run(cases, [*options, "--interpret", "--unspecified", str(unspecified)])


def printed(cases: Sequence[Case], command: Sequence[str]) -> str:
    """What a command prints of the cases' module. Nothing, if it refuses that."""
    with tempfile.TemporaryDirectory() as folder:
        module = Path(folder, f"case{cases[0].extension}")
        module.write_text("".join(case.text for case in cases))
        return subprocess.run([wavefold(), *command, module], capture_output=True, text=True, check=False).stdout


def rule_usage(cases: Sequence[Case], options: Sequence[str]) -> list[dict[str, Any]]:
    """A row for every rule, with its `rule`, `group`, `matches` and `uses`."""
    rows: list[dict[str, Any]] = json.loads(printed(cases, ["rules", "stats", "--json", *options]))["rules"]
    return rows


def difference(wanted: dict[str, str], found: Outcome) -> str | None:
    if isinstance(found, str):
        return found
    for position, data in wanted.items():
        if data != found[position]:
            at = next(at for at in range(0, len(data), 8) if data[at : at + 8] != found[position][at : at + 8])
            good, bad = (bytes.fromhex(side[at : at + 8])[::-1].hex() for side in (data, found[position]))
            return f"wrong answer: word {at // 8} of argument {position} is 0x{bad}, not 0x{good}"
    return None


def symptom(problem: str) -> str:
    """What stays of a problem's wording while its kernel shrinks."""
    if problem.startswith("wrong answer"):
        return "wrong answer"
    return re.sub(r"[%\w]*\d\w*|\(.*\)|`.*`|\[.*\]|[, ]+", "", problem)[:120]
