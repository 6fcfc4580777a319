#!/usr/bin/env python3
"""Gives each reader damaged files, all of which must be taken or refused with a message.

A panic, a signal, an internal error, 2 GB of memory or 20 seconds of processor time is a failure, and makes the exit
status 1. The readers run side by side. The SPIR-V samples need clang, glslc and spirv-as.
"""

import argparse
import itertools
import random
import shlex
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from differential import damage, samples
from differential.measure import Measured, measure
from differential.samples import Sample

MOST_SECONDS = 20
# The suffixes of each reader's files, and the kind of damage that they get.
READERS: dict[str, tuple[tuple[str, ...], Callable[..., bytes]]] = {
    "spirv": ((".spv",), damage.spirv),
    "ir": ((".wfir",), damage.text),
    "llvm": ((".ll",), damage.text),
    "shaders": (samples.SHADERS, damage.text),
    "rules": ((".rules",), damage.text),
    "launch": ((".json",), damage.text),
    "object": ((".hsaco",), damage.code_object),
}


def outcome(arguments: list[str], done: Measured) -> str:
    """A launch that faults, or gives other results than it expects, counts as refused."""
    if "internal error" in done.message or "panicked" in done.message:
        return "failing"
    # The tools for rules print their findings on standard output.
    explained = done.message or arguments[0] == "rules"
    return "taken" if done.status == 0 else "refused" if done.status == 1 and explained else "failing"


def fuzz(name: str, every: list[Sample], folder: Path, first: int, count: int | None, minutes: float) -> int:
    """Gives the number of failures, whose files stay in the folder."""
    suffixes, spoil = READERS[name]
    good = [sample for sample in every if sample.suffix in suffixes]
    counts, seconds, start = Counter[str](), 0.0, time.monotonic()
    for seed in itertools.count(first):
        if counts.total() == count or (count is None and time.monotonic() - start > 60 * minutes):
            break
        rng = random.Random(seed)
        sample, other, times = rng.choice(good), rng.choice(good), rng.choice((1, 1, 1, 1, 2, 2, 3, 6))
        copy = folder / f"damaged-{name}{seed}{sample.suffix}"
        copy.write_bytes(spoil(rng, sample.data, other.data, times))
        arguments = [str(copy) if argument == "FILE" else argument for argument in rng.choice(sample.commands)]
        done = measure(arguments, MOST_SECONDS)
        seconds += done.seconds
        counts[result := outcome(arguments, done)] += 1
        if result == "failing":
            said = " ".join(line for line in done.message.splitlines() if not line.startswith("warning"))
            print(f"{shlex.join(arguments)}: status {done.status}: {said[:300]}", flush=True)
        else:
            copy.unlink()
    print(
        f"{name}: {counts.total()} files in {(time.monotonic() - start) / 60:.1f} minutes",
        f"and {seconds:.0f} s of processor time, from {len(good)} samples:",
        ", ".join(f"{counts[each]} {each}" for each in ("taken", "refused", "failing")),
        flush=True,
    )
    return counts["failing"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reader", choices=READERS, action="append", help="may repeat; all by default")
    parser.add_argument("--seed", type=int, default=0, help="that of the first file; the others follow it")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--count", type=int, default=1000, help="how many files for each reader")
    length.add_argument("--minutes", type=float, default=0, help="go on for so long instead")
    more = "more modules or code objects to damage; a .json file of the same name is a launch of one"
    parser.add_argument("--samples", type=Path, nargs="+", default=[], metavar="FILE", help=more)
    parser.add_argument("--options", type=shlex.split, default=[], help="for every compile: --options='--wave 64'")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="keep the samples and the failing files here")
    arguments = parser.parse_args()
    names, count = arguments.reader or list(READERS), None if arguments.minutes else arguments.count
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(len(names)) as pool:
        folder = Path(arguments.out or scratch)
        folder.mkdir(parents=True, exist_ok=True)
        good = samples.gather(folder, arguments.samples, arguments.options)
        runs = [pool.submit(fuzz, name, good, folder, arguments.seed, count, arguments.minutes) for name in names]
        return int(sum(run.result() for run in runs) > 0)


if __name__ == "__main__":
    sys.exit(main())
