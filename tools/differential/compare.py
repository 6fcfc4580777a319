"""Runs kernels in the interpreter and, compiled, in the emulator."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from commands import WAVEFOLD

SECONDS = 120
MOST_INSTRUCTIONS = 5_000_000


@dataclass(frozen=True)
class Case:
    """A module's source, and a launch of it."""

    text: str
    launch: dict[str, Any]
    extension: str


def save(cases: Sequence[Case], stem: Path) -> tuple[Path, Path]:
    """As one module and one launch file. The kernels' names must differ."""
    module, launches = Path(f"{stem}{cases[0].extension}"), Path(f"{stem}.json")
    module.write_text("".join(case.text for case in cases))
    launches.write_text(json.dumps([case.launch for case in cases]))
    return module, launches


# Each buffer's bytes in hex, by its position, or else why there are none.
Outcome = dict[str, str] | str


def run(cases: Sequence[Case], options: Sequence[str], rival: Sequence[str] = ()) -> list[Outcome]:
    """All in one module, unless that fails as a whole.

    `rival` is another compiler's command, whose code object or SPIR-V is run in place of the source.
    """
    with tempfile.TemporaryDirectory() as folder:
        module, launches = save(cases, Path(folder, "case"))
        if rival:
            subprocess.run([*rival, module, "-o", module.with_suffix(".out")], capture_output=True, check=True)
            module = module.with_suffix(".out")
        command = [WAVEFOLD, "run", str(module), "--launch", str(launches), "--json", *options]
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


def difference(wanted: dict[str, str], found: Outcome) -> str | None:
    if isinstance(found, str):
        return found
    for position, data in wanted.items():
        if data != found[position]:
            at = next(at for at in range(0, len(data), 8) if data[at : at + 8] != found[position][at : at + 8])
            good, bad = (bytes.fromhex(side[at : at + 8])[::-1].hex() for side in (data, found[position]))
            return f"wrong answer: word {at // 8} of argument {position} is 0x{bad}, not 0x{good}"
    return None
