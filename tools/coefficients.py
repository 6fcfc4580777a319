#!/usr/bin/env python3
"""Derives the polynomials and constants of the math library, and prints src/frontend/math/coefficients.rs.

Needs mpmath. Run `cargo fmt` afterwards.
"""

import struct
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeAlias

import mpmath as mp

mp.mp.prec = 200
Real: TypeAlias = mp.mpf
Curve = Callable[[Real], Real]
PRECISIONS = {"single": 24, "double": 53}
GRID = 200
MOST_COEFFICIENTS = 26


@dataclass
class Fit:
    """A polynomial P(v) for `target`, as short as its tolerance allows."""

    name: str
    meaning: str
    target: Curve
    # The error in P that makes a relative error of 1 in the function that uses it.
    scale: Curve
    # For each width: the interval, and the relative error that is tolerated, in units of 2^-precision.
    single: tuple[float, float, float] | None
    double: tuple[float, float, float] | None
    # How far the fit aims below the target at the interval's end, in the same units.
    sag: float = 0


def odd(f: Curve) -> Curve:
    return lambda z: f(mp.sqrt(z)) / mp.sqrt(z)


def odd_tail(name: str, spelled: str, f: Curve, top: float, single: float | None, double: float | None) -> Fit:
    """f(x) = x + x^3 P(x^2), for x up to `top`."""
    meaning = f"`{spelled} = x + x^3 P(x^2)` for `|x| <= {top:.4g}`"
    narrow, wide = ((0, top**2, tolerance) if tolerance else None for tolerance in (single, double))
    return Fit(name, meaning, lambda z: (odd(f)(z) - 1) / z, lambda z: odd(f)(z) / z, narrow, wide)


def scaled_erfc(q: Real) -> Real:
    x = 3 * (1 + q) / (1 - q)
    return mp.erfc(x) * mp.exp(x * x) * (1 + 2 * x)


def stirling_tail(z: Real) -> Real:
    x = 1 / mp.sqrt(z)
    return (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2) * x


def lgamma_slope(x: Real) -> Real:
    return mp.loggamma(2 + x) / x


ATANH_TOP = 0.1716**2
FITS = [
    Fit("EXP2", "`2^x = 1 + x P(x)` for `|x| <= 1/2`", lambda x: (2**x - 1) / x, lambda x: 2**x / abs(x),
        None, (-0.5001, 0.5001, 0.4)),
    Fit("EXPM1", "`e^x - 1 = x + x^2 P(x)` for `|x| <= ln(2)/2`", lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: abs(mp.expm1(x)) / x**2, (-0.3467, 0.3467, 0.3), (-0.3467, 0.3467, 0.3)),
    Fit("ATANH", "`atanh(x) = x + x^3 P(x^2)` for `|x| <= 0.1716`", lambda z: (odd(mp.atanh)(z) - 1) / z,
        lambda z: 1 / z, (0, ATANH_TOP, 0.02), (0, ATANH_TOP, 0.02)),
    Fit("ATANH_BEYOND_CUBE", "`atanh(x) = x + x^3/3 + x^5 P(x^2)` for `|x| <= 0.1716`",
        lambda z: (odd(mp.atanh)(z) - 1 - z / 3) / z**2, lambda z: 1 / z**2, None, (0, ATANH_TOP, 0.002)),
    # The sag keeps rounding errors from taking a 32-bit sine above 1. With more, cos(0) would fall below 1.
    replace(odd_tail("SIN_WIDE", "sin(x)", mp.sin, 1.575, 0.3, 0.3), sag=0.2),
    odd_tail("SIN", "sin(x)", mp.sin, 0.79, 0.3, 0.3),
    Fit("COS", "`cos(x) = 1 + x^2 P(x^2)` for `|x| <= 0.79`", lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: mp.cos(mp.sqrt(z)) / z, (0, 0.79**2, 0.3), (0, 0.79**2, 0.3)),
    odd_tail("TAN", "tan(x)", mp.tan, 0.79, 0.4, None),
    odd_tail("ASIN", "asin(x)", mp.asin, 0.5, 0.3, 0.3),
    odd_tail("ATAN", "atan(x)", mp.atan, 1, 2, 0.5),
    Fit("ATAN_RELAXED", "`atan(x) = x P(x^2)` for `|x| <= 1`", odd(mp.atan), odd(mp.atan), (0, 1, 100), None),
    odd_tail("SINH", "sinh(x)", mp.sinh, 1, 0.6, 0.6),
    odd_tail("TANH", "tanh(x)", mp.tanh, 0.55, 1, None),
    Fit("ERF", "`erf(x) = x P(x^2)` for `|x| <= 1`", odd(mp.erf), odd(mp.erf), (0, 1, 4), (0, 1, 1)),
    Fit("LOG2_ERFC", "`erfc(x) = 2^P(x)` for `1 <= x <= 4`", lambda x: mp.log(mp.erfc(x), 2),
        lambda x: mp.erf(x) / mp.erfc(x) / mp.log(2), (1, 4, 5), None),
    Fit("ERFC", "`erfc(x) e^(x^2) (1 + 2x) = P((x - 3) / (x + 3))` until `erfc` underflows", scaled_erfc, scaled_erfc,
        (-1, 0.55, 3), (-1, 0.81, 3)),
    Fit("RECIPROCAL_GAMMA", "`1 / gamma(1 + x) = 1 + x P(x)` for `|x| <= 1/2`", lambda x: (mp.rgamma(1 + x) - 1) / x,
        lambda x: mp.rgamma(1 + x) / abs(x), (-0.5, 0.5, 2), (-0.5, 0.5, 2)),
    Fit("LGAMMA", "`lgamma(2 + x) = x P(x)` for `|x| <= 1/2`", lgamma_slope, lgamma_slope,
        (-0.5, 0.5, 1), (-0.5, 0.5, 1)),
    Fit("STIRLING", "`lgamma(x) = (x - 1/2) ln(x) - x + ln(2 pi)/2 + P(1/x^2) / x` for `x >= 6`", stirling_tail,
        lambda z: mp.loggamma(1 / mp.sqrt(z)) / mp.sqrt(z), (0, 1 / 36, 0.3), (0, 1 / 36, 0.3)),
]  # fmt: skip

CONSTANTS = {
    "PI": mp.pi,
    "LN_2": mp.log(2),
    "LOG2_E": 1 / mp.log(2),
    "LOG2_10": mp.log(10, 2),
    "LOG10_E": 1 / mp.log(10),
    "LOG10_2": mp.log10(2),
}
TURN_WORDS = 38


def rounded(value: Real, precision: int, mode: str = "n") -> Real:
    return mp.fadd(value, 0, prec=precision, rounding=mode)


def minimax(points: list[Real], targets: list[Real], scales: list[Real], powers: range) -> tuple[list[Real], Real]:
    """Remez's exchange on a grid: the coefficients of these powers, and the worst scaled error."""
    size = len(powers) + 1
    chosen = [int((index + 0.5) * len(points) / size) for index in range(size)]
    for _ in range(20):
        rows = [[points[at] ** power for power in powers] + [(-1) ** i * scales[at]] for i, at in enumerate(chosen)]
        *coefficients, level = mp.lu_solve(mp.matrix(rows), mp.matrix([targets[at] for at in chosen]))
        errors = [
            (mp.polyval(coefficients[::-1], point) * point**powers.start - target) / scale
            for point, target, scale in zip(points, targets, scales)
        ]
        sizes = [abs(error) for error in errors]
        runs = groupby(range(len(points)), [error > 0 for error in errors].__getitem__)
        chosen = [max(run, key=sizes.__getitem__) for _, run in runs]
        while len(chosen) > size:
            chosen.pop(0 if sizes[chosen[0]] < sizes[chosen[-1]] else -1)
        if max(sizes) <= abs(level) * 1.01 or len(chosen) < size:
            break
    return coefficients, max(sizes)


def solve(fit: Fit, low: float, high: float, tolerance: float, precision: int) -> tuple[list[Real], Real]:
    """The shortest fit. Later coefficients make up for the rounding of the first ones."""
    points = [low + (high - low) * (1 - mp.cospi((index + Real(0.5)) / GRID)) / 2 for index in range(GRID)]
    targets = [fit.target(point) for point in points]
    scales = [mp.ldexp(fit.scale(point), -precision) for point in points]
    targets = [target - fit.sag * scale * (point / high) ** 2 for point, target, scale in zip(points, targets, scales)]
    lengths = range(MOST_COEFFICIENTS if precision > 24 else MOST_COEFFICIENTS // 2)
    length = bisect_left(lengths, True, 1, key=lambda n: minimax(points, targets, scales, range(n))[1] <= tolerance)
    coefficients = minimax(points, targets, scales, range(length))[0]
    for power in range(length):
        # Around zero, a polynomial without its lowest powers has no alternating error to find.
        if low >= 0 and 0 < power < 4:
            coefficients[power:] = minimax(points, targets, scales, range(power, length))[0]
        coefficients[power] = rounded(coefficients[power], precision)
        targets = [target - coefficients[power] * point**power for point, target in zip(points, targets)]
    return coefficients, max(abs(target / scale) for target, scale in zip(targets, scales))


def spell(values: list[Real], precision: int) -> str:
    """The shortest decimals that give these floats."""

    def single(value: float) -> float:
        tries = (float(f"{value:.{digits}e}") for digits in range(9))
        return next(short for short in tries if struct.pack("f", short) == struct.pack("f", value))

    return ", ".join(repr(single(float(value)) if precision == 24 else float(value)) for value in values)


def parts(value: Real, precision: int) -> Iterator[Real]:
    for _ in range(3):
        part = rounded(value, precision, "d")
        value -= part
        yield part


def main() -> None:
    print("//! Written by `tools/coefficients.py`. Errors are relative, in units of 2^-24 and 2^-53.")
    print("#![allow(clippy::approx_constant)]\n\nuse super::term::Table;\n")
    for fit in FITS:
        fields, errors = [], []
        for width, precision in PRECISIONS.items():
            coefficients: list[Real] = []
            if request := getattr(fit, width):
                low, high, tolerance = request
                coefficients, error = solve(fit, low, high, tolerance, precision)
                errors.append(f"{float(error):.2g} in {width} precision")
            fields.append(f"{width}: &[{spell(coefficients, precision)}]")
        print(f"/// {fit.meaning}.\n/// Its error is {' and '.join(errors)}.")
        print(f"pub const {fit.name}: Table = Table {{ {', '.join(fields)} }};\n")
    print("// A constant is the sum of three parts. All are positive, so their products agree in sign.")
    for name, value in CONSTANTS.items():
        fields = [f"{width}: &[{spell(list(parts(+value, bits)), bits)}]" for width, bits in PRECISIONS.items()]
        print(f"pub const {name}: Table = Table {{ {', '.join(fields)} }};")
    with mp.workprec(32 * TURN_WORDS + 64):
        turn = int(mp.ldexp(1 / (2 * mp.pi), 32 * TURN_WORDS))
    words = ", ".join(f"{turn >> 32 * index & 0xFFFFFFFF:#010x}" for index in reversed(range(TURN_WORDS)))
    print(
        f"\n/// The bits of `1 / (2 pi)` after the point.\npub const TURNS_PER_RADIAN: [u32; {TURN_WORDS}] = [{words}];"
    )


if __name__ == "__main__":
    main()
