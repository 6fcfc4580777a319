"""Runs wavefold under limits, and measures it."""

import os
import resource
import select
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from commands import WAVEFOLD

MOST_BYTES = 2 << 30
# A process that waits for ever uses no processor time. A busy machine may be this much slower than an idle one.
PATIENCE = 60


@dataclass(frozen=True)
class Measured:
    # Negative for a signal.
    status: int
    message: str
    # Of the processor, so a busy machine does not change it much.
    seconds: float


def measure(arguments: Sequence[str | Path], most_seconds: int, under: Sequence[str] = ()) -> Measured:
    """Runs wavefold, `under` another command if one is given."""
    # The child inherits these. Setting them in the child would take a fork, which costs more than most runs.
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with tempfile.TemporaryFile() as errors:
        nothing = subprocess.DEVNULL
        child = subprocess.Popen([*under, WAVEFOLD, *arguments], stdin=nothing, stdout=nothing, stderr=errors)
        resource.prlimit(child.pid, resource.RLIMIT_CPU, (most_seconds, most_seconds))
        ending = os.pidfd_open(child.pid)
        if not select.select([ending], [], [], PATIENCE * most_seconds)[0]:
            child.kill()
        os.close(ending)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        message = errors.read(1 << 16).decode(errors="replace").strip()
    return Measured(child.returncode, message, usage.ru_utime + usage.ru_stime)


def weigh(arguments: Sequence[str | Path], most_seconds: int) -> tuple[Measured, float]:
    """Also gives the peak of memory in MB. That needs GNU time, as Linux counts a parent's peak as its child's too."""
    with tempfile.NamedTemporaryFile("r") as peak:
        under = ["prlimit", f"--cpu={most_seconds}", "time", "--quiet", "-f", "%M", "-o", peak.name]
        return measure(arguments, most_seconds, under), int(peak.read()) / 1024
