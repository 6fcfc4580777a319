#!/usr/bin/env python3
"""Compiles each OpenCL math function, runs it in the emulator, and prints its worst error against mpmath as a table.

Needs mpmath and clang. Exits with 1 if an error is above OpenCL's bound.
"""

import argparse
import math
import random
import re
import struct
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import mpmath as mp

from commands import launch, print_row

mp.mp.prec = 128
Real: TypeAlias = mp.mpf


@dataclass(frozen=True)
class Format:
    name: str
    code: str
    precision: int
    top: int

    def pack(self, values: list[float]) -> bytes:
        return struct.pack(f"<{len(values)}{self.code}", *values)

    def unpack(self, data: bytes) -> list[float]:
        return [value for (value,) in struct.iter_unpack(f"<{self.code}", data)]


FORMATS = (Format("half", "e", 11, 15), Format("float", "f", 24, 127), Format("double", "d", 53, 1023))


@dataclass(frozen=True)
class Function:
    name: str
    reference: Callable[..., Real]
    # OpenCL's bound in ULP for float and double, and for half.
    bound: float
    half_bound: float = 2
    arity: int = 1
    # The sizes of arguments beyond which the result is not worth computing.
    largest: float = math.inf

    @property
    def call(self) -> str:
        if self.name == "divide":
            return "x[i] / y[i]"
        second = ", (int)y[i]" if self.name in ("pown", "rootn") else ", y[i]"
        return f"{self.name}(x[i]{second * (self.arity - 1)})"


FUNCTIONS = [
    *(
        Function(name, getattr(mp, name), 4)
        for name in ("acos", "acosh", "asin", "asinh", "cos", "cospi", "sin", "sinpi")
    ),
    *(Function(name, getattr(mp, name), 5) for name in ("atan", "atanh", "tan")),
    *(Function(name, getattr(mp, name), 3, largest=800) for name in ("exp", "expm1")),
    *(Function(name, getattr(mp, name), 4, largest=800) for name in ("cosh", "sinh")),
    *(Function(name, getattr(mp, name), 16, 4, largest=30) for name in ("erf", "erfc")),
    *(Function(name, getattr(mp, name), 3) for name in ("log", "log10")),
    Function("acospi", lambda x: mp.acos(x) / mp.pi, 5),
    Function("asinpi", lambda x: mp.asin(x) / mp.pi, 5),
    Function("atanpi", lambda x: mp.atan(x) / mp.pi, 5),
    Function("atan2", mp.atan2, 6, arity=2),
    Function("atan2pi", lambda y, x: mp.atan2(y, x) / mp.pi, 6, arity=2),
    Function("cbrt", lambda x: mp.sign(x) * mp.cbrt(abs(x)), 2),
    Function("exp2", lambda x: 2**x, 3, largest=1100),
    Function("exp10", lambda x: 10**x, 3, largest=330),
    Function("fmod", lambda x, y: Real(math.fmod(x, y)), 0, 0, arity=2),
    Function("hypot", mp.hypot, 4, arity=2),
    Function("lgamma", lambda x: mp.loggamma(x) if x > 0 else mp.nan, math.inf, math.inf),
    Function("log1p", mp.log1p, 2),
    Function("log2", lambda x: mp.log(x, 2), 3),
    Function("pow", mp.power, 16, 4, arity=2),
    Function("remainder", lambda x, y: Real(math.remainder(x, y)), 0, 0, arity=2),
    Function("rsqrt", lambda x: 1 / mp.sqrt(x), 2, 1),
    Function("tanh", mp.tanh, 5, largest=50),
    Function("tanpi", lambda x: mp.sinpi(x) / mp.cospi(x), 6),
    Function("tgamma", mp.gamma, 16, 4, largest=190),
    Function("divide", lambda x, y: x / y, 2.5, 1, arity=2),
    Function("pown", mp.power, 16, 4, arity=2),
    Function("powr", mp.power, 16, 4, arity=2),
    Function("rootn", lambda x, y: x ** (1 / y), 16, 4, arity=2),
    Function("sqrt", mp.sqrt, 3, 1),
]
LOOSE = ("cos", "divide", "exp", "exp2", "exp10", "log", "log2", "log10", "powr", "rsqrt", "sin", "sqrt", "tan")
FUNCTIONS += [replace(each, name=f"half_{each.name}", bound=8192) for each in FUNCTIONS if each.name in LOOSE]

APPROXIMATIONS = ("nearest", "low", "high", "mixed")


def number(rng: random.Random, kind: Format) -> float:
    """Any bits, moderate sizes, and the neighbours of 1 and of the multiples of 1/2 and pi/2."""
    unit = rng.uniform(-1, 1)
    nudge = 1 + unit * 2 ** -rng.uniform(0, kind.precision)
    moderate = (unit, 4 * unit, unit * 2 ** rng.uniform(-12, 12), nudge, nudge * round(unit * 40) / 2)
    turns = round(unit * 2 ** rng.uniform(0, min(34, kind.top - 1))) * math.pi / 2
    anything = [value for value in kind.unpack(rng.randbytes(2 * struct.calcsize(kind.code))) if math.isfinite(value)]
    return kind.unpack(kind.pack([rng.choice((*moderate, turns, *anything))]))[0]


def samples(function: Function, kind: Format, count: int) -> list[tuple[float, float, Real]]:
    """Arguments whose true result is a finite number of the format, with that result."""
    rng, rows = random.Random(0), list[tuple[float, float, Real]]()
    while len(rows) < count:
        x, y = number(rng, kind), number(rng, kind)
        try:
            if "pow" in function.name:
                # A power's error grows with the size of its result.
                y = kind.unpack(kind.pack([rng.uniform(-kind.top, kind.top) / math.log2(x)]))[0]
            if function.name in ("pown", "rootn"):
                y = float(round(y)) if function.name == "pown" and abs(y) < 2**31 else rng.randrange(-9, 10)
            wanted = (
                function.reference(*map(Real, (x, y)[: function.arity])) if 0 < abs(x) < function.largest else mp.nan
            )
        except (ValueError, ArithmeticError):
            continue
        # The half_ functions may flush denormals.
        flushes = function.name.startswith("half_") and min(abs(x), abs(y), abs(wanted)) < 2.0 ** (1 - kind.top)
        if isinstance(wanted, mp.mpf) and abs(wanted) < mp.ldexp(1.99, kind.top) and not flushes:
            rows.append((x, y, wanted))
    return rows


def ulps(found: float, wanted: Real, kind: Format) -> float:
    place = max(mp.frexp(wanted)[1] - 1 if wanted else -kind.top, 1 - kind.top) + 1 - kind.precision
    return float(mp.ldexp(abs(found - wanted), -place)) if math.isfinite(found) else math.inf


def worst_errors(function: Function, count: int, folder: Path) -> dict[Format, float]:
    source, launches = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n", []
    formats = FORMATS[1:2] if function.name.startswith("half_") else FORMATS
    rows = {kind: samples(function, kind, count) for kind in formats}
    for kind in rows:
        source += f"kernel void of_{kind.name}(global {kind.name} *x, global {kind.name} *y) {{\n"
        source += f"  size_t i = get_global_id(0);\n  x[i] = {function.call};\n}}\n"
        buffers = [{"type": "u8", "buffer": kind.pack([row[at] for row in rows[kind]]).hex()} for at in (0, 1)]
        launches.append({"kernel": f"of_{kind.name}", "global_size": [count], "args": buffers})
    (folder / "math.cl").write_text(source)
    results = {kind: set[tuple[int, float]]() for kind in rows}
    for mode in APPROXIMATIONS:
        for kind, run in zip(rows, launch(folder / "math.cl", launches, "--approximations", mode), strict=True):
            results[kind].update(enumerate(kind.unpack(bytes.fromhex(run["buffers"]["0"]))))
    return {kind: max(ulps(found, rows[kind][at][2], kind) for at, found in results[kind]) for kind in rows}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=4096, help="how many arguments, for each function and width")
    parser.add_argument("--only", default="", metavar="REGEX", help="choose functions by name")
    arguments = parser.parse_args()
    print("| Function | half | float | double | OpenCL's bound (half) |\n|---|---|---|---|---|")
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        for function in sorted(FUNCTIONS, key=lambda function: function.name):
            if re.search(arguments.only, function.name):
                errors = worst_errors(function, arguments.count, Path(folder))
                limits = dict(zip(FORMATS, (function.half_bound, function.bound, function.bound)))
                failed |= any(error > limits[kind] for kind, error in errors.items())
                cells = (f"{errors[kind]:.2f}" if kind in errors else "" for kind in FORMATS)
                bounds = f"{function.bound}" + f" ({function.half_bound})" * (FORMATS[0] in errors)
                print_row(f"`{function.name}`", *cells, bounds if function.bound < math.inf else "none")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
