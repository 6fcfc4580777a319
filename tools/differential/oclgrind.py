"""Runs OpenCL C in Oclgrind, which shares neither a front end for SPIR-V nor an emulator with wavefold."""

import re
import subprocess
import tempfile
from pathlib import Path

from .compare import SECONDS, Case, Outcome


def run(case: Case) -> Outcome:
    """For a launch of one group, whose arguments are all buffers of whole words."""
    size, buffers = case.launch["global_size"][0], [bytes.fromhex(each["buffer"]) for each in case.launch["args"]]
    lines = ["case.cl", case.launch["kernel"], f"{size} 1 1", f"{size} 1 1"]
    for data in buffers:
        words = (str(int.from_bytes(data[at : at + 4], "little")) for at in range(0, len(data), 4))
        lines.append(f"<size={len(data)} uint dump> {' '.join(words)}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.cl").write_text(case.text)
        Path(folder, "case.sim").write_text("\n".join([*lines, ""]))
        # On what its optimiser makes of vectors, Oclgrind stops or gives wrong answers.
        command = ["oclgrind-kernel", "--num-threads", "1", "--build-options", "-w -cl-opt-disable", "case.sim"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=SECONDS, check=False)
    dumps = done.stdout.split("Argument ")[1:]
    complaint = re.sub(r"\d+ warnings? generated\.", "", done.stderr).split()
    if complaint or len(dumps) != len(buffers):
        return " ".join(complaint)[:200] or f"Oclgrind ended with status {done.returncode}"
    return {
        str(position): "".join(int(word).to_bytes(4, "little").hex() for word in re.findall(r"\] = (\d+)", dump))
        for position, dump in enumerate(dumps)
    }
