"""Runs single instructions in the emulator. LLVM assembles them, so the decoder is on trial too."""

import re
import struct
import subprocess
from dataclasses import dataclass

from commands import launch_assembly, llvm

# A row is the three sources, the result's old value, and the bit in VCC and SCC. Afterwards it is the first source, the
# result, VCC, SCC and exec.
Row = tuple[int, int, int, int, int]
ROW = struct.Struct("<5Q24x")

KERNEL = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    s_lshl_b32 s6, {group}, 6
    {wait}
    s_load_dwordx16 s[16:31], s[4:5], s6
    {wait}
    {copies}
    v_mov_b32 v1, s6
    s_mov_b64 vcc, s[24:25]
    s_cmp_lg_u32 s24, 0
    s_nop 7
    {instruction}
    s_nop 7
    {settle}
    s_cselect_b32 s26, 1, 0
    s_mov_b64 s[24:25], vcc
    s_mov_b32 s28, exec_lo
    s_mov_b64 exec, 1
    {settle}
    {results}
"""


def register(file: str, slot: int, bits: int) -> str:
    """That of a row's source, or with slot 3, of its result."""
    first = 16 + 2 * slot
    return f"{file}[{first}:{first + 1}]" if bits > 32 else f"{file}{first}"


@dataclass(frozen=True)
class Machine:
    """A target in waves of 64, with the IEEE mode on or off."""

    target: str
    ieee: bool

    def accepted(self, lines: list[str]) -> set[str]:
        command = [llvm("llvm-mc"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={self.target}", "-mattr=+wavefrontsize64"]
        errors = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True).stderr
        refused = re.findall(r"<stdin>:(\d+):\d+: error", errors)
        return set(lines) - {lines[int(number) - 1] for number in refused}

    def kernel(self, instruction: str) -> str:
        is_newest = self.target == "gfx1201"
        file = "s" if re.match("s_|v_s_", instruction) else "v"
        words = [f"{file}{16 + at}" for at in (0, 1, 6, 7)] + ["s24", "0", "s26", "0", "s28", "0"]
        store = "v_mov_b32 v2, {}\nglobal_store_dword v1, v2, s[4:5] offset:{}"
        return KERNEL.format(
            instruction=instruction,
            group="ttmp9" if is_newest else "s2",
            wait="s_wait_kmcnt 0" if is_newest else "s_waitcnt 0",
            settle="" if self.target == "gfx942" else "s_waitcnt_depctr 0",
            copies="\n".join(f"v_mov_b32 v{number}, s{number}" for number in range(16, 24)),
            results="\n".join(store.format(word, 4 * at) for at, word in enumerate(words)),
        )

    def run(self, work: dict[str, list[Row]]) -> dict[str, list[Row] | str]:
        """For each instruction, the rows after it, or the emulator's fault."""
        settings = ["user_sgpr_count 2", "user_sgpr_kernarg_segment_ptr 1", "kernarg_size 8", "float_denorm_mode_32 3"]
        settings += ["next_free_vgpr 32", "next_free_sgpr 32"]
        settings += [] if self.target == "gfx1201" else [f"ieee_mode {int(self.ieee)}"]
        settings += ["accum_offset 32" if self.target == "gfx942" else "wavefront_size32 0"]
        kernels = {}
        for instruction, rows in work.items():
            buffer = {"type": "u8", "buffer": b"".join(ROW.pack(*row) for row in rows).hex()}
            kernels[self.kernel(instruction)] = {"global_size": [len(rows)], "local_size": [1], "args": [buffer]}
        outcomes = launch_assembly(kernels, settings, self.target, 64)
        return {
            instruction: outcome.get("fault") or list(ROW.iter_unpack(bytes.fromhex(outcome["buffers"]["0"])))
            for instruction, outcome in zip(work, outcomes, strict=True)
        }
