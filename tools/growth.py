#!/usr/bin/env python3
"""Grows a kernel tenfold in each of several ways, and prints how the time and the memory to compile it grow.

What an empty kernel takes is subtracted first. Exits with 1 if either grows over 15 times, or if a kernel needs 1 GB.
"""

import argparse
import random
import re
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from commands import print_row
from differential.measure import weigh

MOST_GROWTH, MOST_MEGABYTES, MOST_SECONDS = 15, 1000, 300
# Smaller figures are noise, and count as these.
LEAST_SECONDS, LEAST_MEGABYTES = 0.02, 2
NESTS = 200
OPERATIONS = ("iadd", "xor", "imul", "isub")
START = """kernel @k(%out: global) {
slot $variables size 4096 align 4
%id = local_id.x
%wide = zext.64.32 %id
%offset = shl.64 %wide, 2
%p = iadd.64 %out, %offset
%v0 = load.global.32 %p
"""


def length(size: int) -> Iterator[str]:
    """One chain, whose operations also read recent values."""
    rng = random.Random(0)
    for n in range(size):
        name, other = rng.choice(OPERATIONS), f"%v{max(n - rng.randrange(1, 12), 0)}"
        if n % 4 == 0:
            yield f"%v{n + 1} = fshr.32 %v{n}, {other}, {rng.randrange(1, 32)}"
        else:
            yield f"%v{n + 1} = {name}.32 %v{n}, {rng.getrandbits(20) | 1 if name == 'imul' else other}"
    yield f"store.global.32 %p, %v{size}"


def blocks(size: int) -> Iterator[str]:
    """Divergent branches in a row, of two blocks each."""
    for n in range(size // 2):
        yield f"%c{n} = ult.32 %v{n}, {n * 977 + 5}\nbranch %c{n}, then{n}, join{n}(%v{n})\nthen{n}:"
        yield f"%w{n} = imul.32 %v{n}, %id\nstore.global.32 %p, %w{n}\njump join{n}(%w{n})\njoin{n}(%v{n + 1}: 32):"


def repeated(lines: list[str], shares: bool) -> Iterator[str]:
    """A nest of a real depth takes too little time to measure, so there are many in a row.

    If they start from one value, what the first computes is live through all the others.
    """
    for copy in range(NESTS):
        for line in lines if shares else ["%v0 = load.global.32 %p volatile", *lines]:
            yield re.sub(r"\b(?!v0)([a-z]+\d+)\b" if shares else r"\b([a-z]+\d+)\b", rf"\1_{copy}", line)


def branches(size: int) -> Iterator[str]:
    for n in range(size):
        yield f"%v{n + 1} = imul.32 %v{n}, %id\nstore.global.32 %p, %v{n + 1}\n%c{n} = ult.32 %v{n + 1}, {n * 977 + 5}"
        yield f"branch %c{n}, then{n}, join{n}\nthen{n}:"
    for n in reversed(range(size)):
        yield f"jump join{n}\njoin{n}:\nstore.global.32 %p, %id"


def loops(size: int) -> Iterator[str]:
    for n in range(size):
        yield f"jump loop{n}(%v{n})\nloop{n}(%a{n}: 32):\n%v{n + 1} = imul.32 %a{n}, %id"
    for n in reversed(range(size)):
        yield f"%b{n} = atomic.add.global.32.device %p, %a{n}\n%c{n} = ult.32 %b{n}, {n * 977 + 5}"
        yield f"branch %c{n}, loop{n}(%b{n}), after{n}\nafter{n}:"


def counted_nest(depth: int, variables: int) -> Iterator[str]:
    """Loops with their tests at the top, as a front end writes them. The innermost changes every variable."""
    for n in range(variables):
        yield f"%q{n} = iadd.64 %p, {n * 256}\n%w{n} = load.global.32 %q{n}\n%x{n} = iadd.32 $variables, {4 * n}"
        yield f"store.private.32 %x{n}, %w{n}"
    for n in range(depth):
        yield f"jump loop{n}(0)\nloop{n}(%i{n}: 32):\n%r{n} = iadd.64 %p, {n * 256 + 4}\n%n{n} = load.global.32 %r{n}"
        yield f"%c{n} = ult.32 %i{n}, %n{n}\nbranch %c{n}, body{n}, after{n}\nbody{n}:"
    for n in range(variables):
        yield f"%a{n} = load.private.32 %x{n}\n%b{n} = load.private.32 %x{(n + 1) % variables}"
        yield f"%m{n} = imul.32 %a{n}, %b{n}\nstore.private.32 %x{n}, %m{n}"
    for n in reversed(range(depth)):
        yield f"%d{n} = load.private.32 %x{n % variables}\n%e{n} = xor.32 %d{n}, %i{n}"
        yield f"store.private.32 %x{n % variables}, %e{n}\n%j{n} = iadd.32 %i{n}, 1\njump loop{n}(%j{n})\nafter{n}:"
    for n in range(variables):
        yield f"%f{n} = load.private.32 %x{n}\nstore.global.32 %q{n}, %f{n}"


def ladder(size: int, stores: bool) -> Iterator[str]:
    """From %v1 on, with divergent jumps to `done`."""
    for n in range(1, size + 1):
        yield f"%w{n} = load.global.32 %p volatile\n%v{n + 1} = {OPERATIONS[n % 4]}.32 %v{n}, %w{n}"
        yield f"%c{n} = ieq.32 %v{n + 1}, {n * 977 + 5}\nbranch %c{n}, out{n}, on{n}\nout{n}:"
        if stores:
            yield f"store.global.32 %p, {n}"
        yield f"jump done(%v{n + 1})\non{n}:"


def loop_with_exits(size: int, stores: bool) -> Iterator[str]:
    yield "jump loop(%v0)\nloop(%v1: 32):"
    yield from ladder(size, stores)
    yield f"jump loop(%v{size + 1})\ndone(%last: 32):\nstore.global.32 %p, %last"


def early_returns(size: int) -> Iterator[str]:
    """Those of a function that has been inlined."""
    yield "%v1 = imul.32 %v0, %id"
    yield from ladder(size, stores=True)
    yield f"jump done(%v{size + 1})\ndone(%last: 32):\nstore.global.32 %p, %last"


def live_values(size: int) -> Iterator[str]:
    """Loads that are all live at one store."""
    for n in range(size):
        yield f"%q{n} = iadd.64 %p, {n * 256}\n%w{n} = load.global.32 %q{n}"
    yield "store.global.32 %out, 0\n%s0 = load.global.32 %p volatile"
    for n in range(size):
        yield f"%s{n + 1} = {OPERATIONS[n % 3]}.32 %s{n}, %w{size - 1 - n}"
    yield f"store.global.32 %p, %s{size}"


def rules(size: int) -> Iterator[str]:
    """True rules, rooted at the operations that the kernel has."""
    for n in range(size):
        name = OPERATIONS[n % 4]
        yield f"(rule mine-{n} ({name}.32 (xor (xor ?x {n + 1}) {n + 1}) ?y) ({name} ?x ?y))"


def llvm_functions(size: int) -> Iterator[str]:
    """Each has a local variable, a type and a branch of its own. One kernel calls them all."""
    for n in range(size):
        yield f"%t{n} = type {{i8, i32}}\n@g{n} = addrspace(3) global %t{n} poison"
        yield f"define i32 @f{n}(i32 %x) {{\nentry:\n%c = icmp ult i32 %x, {n * 977 + 5}\nbr i1 %c, label %a, label %b"
        yield f"a:\n%p = getelementptr %t{n}, ptr addrspace(3) @g{n}, i32 0, i32 1"
        yield "store volatile i32 %x, ptr addrspace(3) %p"
        yield "br label %b\nb:\n%y = phi i32 [%x, %entry], [7, %a]\n%z = mul i32 %y, %x\nret i32 %z\n}"
    yield "define amdgpu_kernel void @k(ptr addrspace(1) %out) {\n%v0 = load volatile i32, ptr addrspace(1) %out"
    yield from (f"%v{n + 1} = call i32 @f{n}(i32 %v{n})" for n in range(size))
    yield f"store i32 %v{size}, ptr addrspace(1) %out\nret void\n}}"


def llvm_switch(size: int) -> Iterator[str]:
    """All cases meet at one phi."""
    yield "define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %x) {\nentry:\nswitch i32 %x, label %end ["
    yield from (f"i32 {n * 3}, label %c{n}" for n in range(size))
    yield "]"
    yield from (f"c{n}:\n%v{n} = load volatile i32, ptr addrspace(1) %out\nbr label %end" for n in range(size))
    yield "end:\n%v = phi i32 [0, %entry]" + "".join(f", [%v{n}, %c{n}]" for n in range(size))
    yield "store i32 %v, ptr addrspace(1) %out\nret void\n}"


# Each shape, with its smaller size.
SHAPES: dict[str, tuple[Callable[[int], Iterator[str]], int]] = {
    "Length": (length, 10_000),
    "Blocks": (blocks, 1000),
    "Nested branches": (lambda size: repeated([*branches(size)], shares=False), 10),
    "Nested loops": (lambda size: repeated([*loops(size)], shares=False), 10),
    "Nested branches that share": (lambda size: repeated([*branches(size)], shares=True), 10),
    "Nested loops that share": (lambda size: repeated([*loops(size)], shares=True), 10),
    "Loops around variables": (lambda size: counted_nest(size, 100), 50),
    "Variables in a nest": (lambda size: counted_nest(100, size), 50),
    "Breaks": (lambda size: loop_with_exits(size, stores=False), 200),
    "Breaks with code": (lambda size: loop_with_exits(size, stores=True), 200),
    "Early returns": (early_returns, 200),
    "Live values": (live_values, 500),
    "Rules": (rules, 500),
    "LLVM functions": (llvm_functions, 500),
    "LLVM switch": (llvm_switch, 500),
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Kernel:
    """A shape at one size, written to files."""

    def __init__(self, name: str, size: int, folder: Path) -> None:
        shape, _ = SHAPES[name]
        is_llvm = name.startswith("LLVM")
        self.size = size
        self.path = folder / f"{name.lower().replace(' ', '_')}-{size}.{'ll' if is_llvm else 'wfir'}"
        body, added = (length(5000), rules(size)) if shape is rules else (shape(size), rules(0))
        text = "\n".join(body)
        self.path.write_text(text if is_llvm else f"{START}{text}\nreturn\n}}\n")
        self.path.with_suffix(".rules").write_text("\n".join(added))

    def compile(self) -> Cost:
        output, added = self.path.with_suffix(".hsaco"), self.path.with_suffix(".rules")
        run, megabytes = weigh(["compile", self.path, "-o", output, "--rules", added], MOST_SECONDS)
        if run.status != 0:
            sys.exit(f"{self.path.name}: status {run.status}: {run.message}")
        if output.stat().st_size < 2 * self.size:
            sys.exit(f"{self.path.name}: the kernel was optimised away")
        return Cost(run.seconds, megabytes)


def compile_in_turn(empty: Kernel, small: Kernel, large: Kernel, repeats: int) -> list[Cost]:
    """The mean cost of each kernel.

    A shared machine changes speed from one second to the next. So the sizes take turns, and the small kernel runs for
    about as long as the large one. The quickest run would be unfair, as only a short run fits in a quick spell.
    """
    costs: dict[Kernel, list[Cost]] = {empty: [], small: [], large: []}
    for kernel in ([empty, small] * 5 + [large] + [empty, small] * 5) * repeats:
        if kernel is large:
            # A virtual machine gives idle pages to its host, and is slow to get them back. A small run never waits so.
            kernel.compile()
        costs[kernel].append(kernel.compile())
    return [Cost(*map(statistics.fmean, zip(*each, strict=True))) for each in costs.values()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="choose shapes by name")
    parser.add_argument("--repeats", type=int, default=5, help="time each large kernel so many times")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the kernels here")
    arguments = parser.parse_args()
    print("| What grows | From, to | Seconds | Growth | MB | Growth |\n|---|---|---|---|---|---|")
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(arguments.keep or scratch)
        for name, (_, size) in SHAPES.items():
            if not re.search(arguments.only, name.lower().replace(" ", "_")):
                continue
            kernels = Kernel("Length", 0, folder), Kernel(name, size, folder), Kernel(name, 10 * size, folder)
            empty, small, large = compile_in_turn(*kernels, arguments.repeats)
            time = (large.seconds - empty.seconds) / max(small.seconds - empty.seconds, LEAST_SECONDS)
            memory = (large.megabytes - empty.megabytes) / max(small.megabytes - empty.megabytes, LEAST_MEGABYTES)
            failed |= max(time, memory) > MOST_GROWTH or large.megabytes > MOST_MEGABYTES
            times = f"{small.seconds:.2f}, {large.seconds:.2f}", f"{time:.1f}"
            sizes = f"{small.megabytes:.0f}, {large.megabytes:.0f}", f"{memory:.1f}"
            print_row(name, f"{size:,}, {10 * size:,}", *times, *sizes)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
