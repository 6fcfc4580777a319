"""Numbers at which operations have special cases."""

import random

from pseudocode.values import rounded


def edge_bits(rng: random.Random, width: int, is_float: bool = False) -> int:
    if is_float and rng.random() < 0.9:
        size = rng.choice(
            (0, 0, 1, 1, 2, 4, 0.5, 3, 0.25, 255, 1e-7, 65504, float("inf"), rng.uniform(0, 4), rng.uniform(0, 999))
        )
        bits = rounded(size * rng.choice((1, 1, -1)), width).bits
        # A quiet NaN, or a denormal.
        return rng.choice((rounded(float("nan"), width).bits, rng.randrange(1, 999))) if rng.random() < 0.1 else bits
    shift = rng.randrange(width + 1)
    match rng.randrange(6):
        case 0:
            bits = rng.randrange(rng.choice((3, 66)))
        case 1:
            bits = rng.choice((-rng.randrange(1, 18), -1 << shift))
        case 2:
            bits = (1 << shift) - rng.randrange(2)
        case 3:
            bits = (1 << width - 1) - rng.randrange(2)
        case 4:
            bits = rng.choice((8, 16, 24, 31, 32, width, 0xFF, 0xFFFF, 0xFFFFFF, 0xFF00, 0xFF0000, 0xFF000000))
        case _:
            bits = rng.getrandbits(rng.choice((width, shift + 1)))
    return bits % (1 << width)
