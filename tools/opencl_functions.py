#!/usr/bin/env python3
"""Calls each built-in function that clang's opencl-c.h declares, at each of its types, and checks what it gives.

The right answers are those of --reference, or of the IR interpreter where that lacks the function. Needs clang. Exits
with 1 if a function is refused or differs.
"""

import argparse
import itertools
import re
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence

from commands import llvm, output
from differential.calls import Call, Declaration, declarations
from differential.compare import Outcome, run

BATCH = 80


def batches(chosen: list[Declaration], every: int) -> Iterator[list[list[Call]]]:
    """Each function's overloads stay together, as a producer that lacks one mostly lacks all."""
    functions: dict[str, list[Declaration]] = {}
    for declaration in chosen:
        functions.setdefault(declaration.name, []).append(declaration)
    batch, numbers = list[list[Call]](), itertools.count()
    for turn, overloads in enumerate(functions.values()):
        batch.append([Call(each, next(numbers)) for each in overloads[turn % min(every, len(overloads)) :: every]])
        if sum(map(len, batch)) >= BATCH:
            yield batch
            batch = []
    yield from [batch] if batch else []


def produced(functions: Sequence[list[Call]], producer: list[str]) -> list[Outcome | None]:
    """None for the calls of a function that the producer cannot compile."""
    calls = [call for overloads in functions for call in overloads]
    try:
        return [*run([call.case for call in calls], [], producer)]
    except subprocess.CalledProcessError:
        if len(functions) == 1:
            return [None] * len(calls)
        half = len(functions) // 2
        return produced(functions[:half], producer) + produced(functions[half:], producer)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="choose among the declarations")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth overload of each function")
    writes = "`COMMAND FILE -o OUT` writes"
    parser.add_argument("--reference", type=shlex.split, metavar="COMMAND", help=f"{writes} a code object")
    producer = f"also try the SPIR-V that {writes}; may repeat"
    parser.add_argument("--spirv", type=shlex.split, action="append", default=[], metavar="COMMAND", help=producer)
    arguments = parser.parse_args()
    preprocess = ["-x", "cl", "-target", "spirv64", "-cl-std=CL3.0", "-E", "-P", "-"]
    header = output(llvm("clang"), *preprocess, text="#include <opencl-c.h>")
    chosen = [each for each in declarations(header) if re.search(arguments.only, str(each))]
    counts = Counter[str]()
    for functions in batches(chosen, arguments.every):
        calls = [call for overloads in functions for call in overloads]
        wanted: list[Outcome | None] = [None] * len(calls)
        if arguments.reference:
            wanted = produced(functions, arguments.reference)
        counts.update(declarations=len(calls), referenced=sum(each is not None for each in wanted))
        if lacking := [call.case for call, each in zip(calls, wanted) if each is None]:
            interpreted = iter(run(lacking, ["--interpret"]))
            wanted = [each or next(interpreted) for each in wanted]
        routes = {f"SPIR-V {at}": produced(functions, each) for at, each in enumerate(arguments.spirv, 1)}
        routes["by name"] = [*run([call.case for call in calls], ["--validate"])]
        for route, outcomes in routes.items():
            for call, good, found in zip(calls, wanted, outcomes):
                counts["runs"] += found is not None
                if good and found and (problem := call.difference(good, found)):
                    print(f"{call.declaration}, {route}: {problem}", flush=True)
                    counts["failing"] += 1
    print(
        f"{counts['declarations']} declarations, {counts['referenced']} with a reference, {counts['runs']} runs,",
        f"{counts['failing']} failing",
    )
    return int(counts["failing"] > 0 or counts["runs"] == 0)


if __name__ == "__main__":
    sys.exit(main())
