#!/usr/bin/env python3
"""Compares the emulator's cycles with llvm-mca's, on the straight-line arithmetic in results of `wavefold bench`."""

import argparse
import itertools
import json
import re
import statistics
from pathlib import Path

from commands import Failure, launch_assembly, llvm, output, print_row

# Neither model reads these.
HINT = re.compile(r"s_delay_alu|s_nop|s_clause")
ARITHMETIC = re.compile(
    r"(v_|s_(add|sub|mul|mov|and|or|xor|nand|nor|xnor|not|lshl|lshr|ashr|bf|cmp|cselect|min|max|abs|sext|pack|bit))"
    r"(?!.*(exec|cmpx|movrel|m0|nop))"
)
# It waits for the last vector result, which llvm-mca's total includes.
DRAIN = "s_waitcnt_depctr 0xfff"
DESCRIPTOR = ["next_free_vgpr 256", "next_free_sgpr 106", "wavefront_size32 1", "user_sgpr_count 15"]

Block = tuple[str, ...]


def blocks_of(result: Path, least: int) -> tuple[str, str, list[Block]]:
    """The compiler, the target, and each distinct run of arithmetic that is long enough."""
    measured = json.loads(result.read_text(encoding="utf-8-sig"))
    found: dict[Block, None] = {}
    for kernel in measured["kernels"]:
        lines = [line for line in kernel.get("assembly", []) if not HINT.match(line)]
        runs = (tuple(run) for wanted, run in itertools.groupby(lines, lambda it: bool(ARITHMETIC.match(it))) if wanted)
        found |= dict.fromkeys(run for run in runs if len(run) >= least)
    return measured["compiler"], measured["target"], list(found)


def emulated(blocks: list[Block], target: str) -> list[int | None]:
    """Each block runs as a kernel of one wave, on whatever its registers hold. A block that faults has no figure."""
    kernels = {"\n".join([*block, DRAIN]): {"global_size": [32], "local_size": [32]} for block in [(), *blocks]}
    runs = launch_assembly(kernels, DESCRIPTOR, target, 32)
    empty, *cycles = (run.get("executed", {}).get("cycles") for run in runs)
    if empty is None:
        raise Failure("the emulator did not run the empty kernel")
    return [count and count - empty for count in cycles]


def analysed(blocks: list[Block], target: str) -> list[int]:
    # The assembler sees a comment twice if it lies within its look-ahead from an instruction.
    text = "".join("\n".join(["; LLVM-MCA-BEGIN", *block, ".text", ".text", "; LLVM-MCA-END\n"]) for block in blocks)
    views = ["-iterations=1", "-instruction-info=false", "-resource-pressure=false"]
    report = output(llvm("llvm-mca"), "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}", *views, text=text)
    return [int(count) for count in re.findall(r"Total Cycles: +(\d+)", report)]


def compare(result: Path, least: int) -> None:
    compiler, target, blocks = blocks_of(result, least)
    if len(blocks) < 2:
        raise Failure(f"{result} has too few blocks: it needs assembly, which `--no-assembly` leaves out")
    pairs = zip(emulated(blocks, target), analysed(blocks, target), strict=True)
    ratios = [cycles / theirs for cycles, theirs in pairs if cycles]
    deciles = statistics.quantiles(ratios, n=10)
    difference = statistics.median(abs(ratio - 1) for ratio in ratios)
    figures = (f"{it:.2f}" for it in (statistics.median(ratios), deciles[0], deciles[8]))
    print_row(compiler, len(ratios), len(blocks) - len(ratios), f"{difference:.1%}", *figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="what `wavefold bench` wrote, for any compiler")
    parser.add_argument("--least", type=int, default=16, metavar="N", help="the fewest instructions in a block")
    options = parser.parse_args()
    print("| Code from | blocks | faulted | median difference | median ratio | 1st decile | 9th decile |")
    print("|---|" + "---:|" * 6)
    try:
        for result in options.results:
            compare(result, options.least)
    except (OSError, ValueError) as error:
        raise Failure(error) from error


if __name__ == "__main__":
    main()
