"""The pseudocode's typed values, and the functions that it calls without defining them."""

import math
import operator
import struct
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

CODES = {16: "e", 32: "f", 64: "d"}
FRACTION_BITS = {16: 10, 32: 23, 64: 52}


@dataclass(frozen=True)
class Value:
    """`kind` is `i` for signed, `u` for unsigned and `f` for float."""

    kind: str
    width: int
    bits: int

    @property
    def number(self) -> int:
        return self.bits - (self.bits >> (self.width - 1) << self.width if self.kind == "i" else 0)

    @property
    def real(self) -> float:
        if self.kind != "f":
            return float(self.number)
        return float(struct.unpack(f"<{CODES[self.width]}", self.bits.to_bytes(self.width // 8, "little"))[0])

    @property
    def is_nan(self) -> bool:
        return self.kind == "f" and math.isnan(self.real)

    @property
    def is_denormal(self) -> bool:
        return self.kind == "f" and 0 < self.bits & ~self.sign_bit < 2 * self.quiet_bit

    @property
    def quiet_bit(self) -> int:
        return 1 << (FRACTION_BITS[self.width] - 1)

    @property
    def sign_bit(self) -> int:
        return 1 << (self.width - 1)

    def seen_as(self, kind: str, width: int) -> "Value":
        return integer(self.number, width, kind)

    def cast(self, kind: str, width: int) -> "Value":
        """As `32'F(x)`. An integer gives a float its bits, and a NaN keeps its payload."""
        if kind == "f" and self.is_nan:
            payload = self.bits % (2 * self.quiet_bit) << FRACTION_BITS[width] >> FRACTION_BITS[self.width]
            return Value("f", width, rounded(math.copysign(math.inf, self.real), width).bits | max(payload, 1))
        if kind == "f" and self.kind == "f":
            return rounded(self.real, width)
        return integer(self.number, width, kind)


def integer(number: int, width: int = 32, kind: str = "i") -> Value:
    return Value(kind, width, number % (1 << width))


def truth(holds: bool) -> Value:
    return Value("u", 1, int(holds))


def rounded(number: float | Fraction, width: int) -> Value:
    """To the nearest float, in one step."""
    if isinstance(number, Fraction):
        least = 2 - (1 << (width - FRACTION_BITS[width] - 2))
        exponent = number.numerator.bit_length() - number.denominator.bit_length()
        exponent -= abs(number) < Fraction(2) ** exponent
        place = Fraction(2) ** (max(exponent, least) - FRACTION_BITS[width])
        size = round(abs(number) / place) * place
        number = (float(size) if size < 2**1024 else math.inf) * (-1 if number < 0 else 1)
    try:
        data = struct.pack(f"<{CODES[width]}", number)
    except OverflowError:
        data = struct.pack(f"<{CODES[width]}", math.copysign(math.inf, number))
    return Value("f", width, int.from_bytes(data, "little"))


def divide(x: float, y: float) -> float:
    return x / y if y else x * math.copysign(math.inf, y)


def power(x: float, y: float) -> float:
    try:
        return math.pow(x, y)
    except OverflowError:
        return math.inf


COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<>": lambda x, y: x < y or x > y,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
ARITHMETIC: dict[str, Callable[..., Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
ON_FLOATS = ARITHMETIC | {"/": divide, "**": power}
ON_INTEGERS = ARITHMETIC | {"/": operator.floordiv, "%": operator.mod}
ON_INTEGERS |= {"&": operator.and_, "|": operator.or_, "^": operator.xor}


def binary(sign: str, x: Value, y: Value) -> Value:
    """As in C, integers of fewer than 32 bits are promoted. A shift loses no bit until its result is assigned."""
    is_float = "f" in (x.kind, y.kind)
    if sign in COMPARISONS:
        return truth(COMPARISONS[sign](x.real, y.real) if is_float else COMPARISONS[sign](x.number, y.number))
    if is_float:
        return rounded(ON_FLOATS[sign](x.real, y.real), max(it.width for it in (x, y) if it.kind == "f"))
    if sign == "<<":
        return integer(x.number << y.bits, max(x.width, 32) + y.bits, x.kind)
    if sign == ">>":
        return integer(x.number >> y.bits, x.width, x.kind)
    kind = "i" if "i" in (x.kind, y.kind) else "u"
    return integer(ON_INTEGERS[sign](x.number, y.number), max(x.width, y.width, 32), kind)


def unary(sign: str, x: Value) -> Value:
    if sign == "!":
        return truth(x.bits == 0)
    if x.kind == "f":
        return Value("f", x.width, x.bits ^ (x.sign_bit if sign == "-" else 0))
    return integer({"-": -x.number, "+": x.number, "~": ~x.number}[sign], x.width, x.kind)


def fma(x: Value, y: Value, z: Value) -> Value:
    if not all(math.isfinite(it.real) for it in (x, y, z)):
        is_finite = math.isfinite(x.real) and math.isfinite(y.real)
        return rounded(z.real if is_finite else x.real * y.real + z.real, x.width)
    exact = Fraction(x.real) * Fraction(y.real) + Fraction(z.real)
    return rounded(exact or x.real * y.real + z.real, x.width)


def ldexp(x: Value, count: Value) -> Value:
    if x.real == 0 or not math.isfinite(x.real):
        return x
    return rounded(Fraction(x.real) * Fraction(2) ** max(-4000, min(count.number, 4000)), x.width)


def whole(choose: Callable[[float], int]) -> Callable[[Value], Value]:
    return lambda x: rounded(math.copysign(choose(x.real), x.real), x.width) if math.isfinite(x.real) else x


def on_reals(function: Callable[[float], float]) -> Callable[[Value], Value]:
    def apply(x: Value) -> Value:
        try:
            return rounded(function(x.real), x.width)
        except ValueError:
            return rounded(math.nan, x.width)

    return apply


def convert(x: Value, kind: str, width: int, towards_zero: bool = False) -> Value:
    """The functions with names like `f32_to_i32`, which saturate."""
    if kind == "f":
        result = rounded(x.real, width)
        return Value("f", width, result.bits - (towards_zero and abs(result.real) > abs(x.real)))
    least = -(1 << (width - 1)) if kind == "i" else 0
    number = 0 if x.is_nan else x.real if x.kind == "f" else x.number
    return integer(int(max(least, min(number, least + (1 << width) - 1))), width, kind)


def normalised(kind: str, least: int, scale: int) -> Callable[[Value], Value]:
    return lambda x: integer(0 if x.is_nan else round(max(least, min(x.real, 1)) * scale), 16, kind)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "abs": lambda x: Value("f", x.width, x.bits & ~x.sign_bit) if x.kind == "f" else integer(abs(x.number)),
    "cos": on_reals(math.cos),
    "cvtToQuietNAN": lambda x: Value("f", x.width, x.bits | x.quiet_bit),
    "exponent": lambda x: integer((x.bits & ~x.sign_bit) >> FRACTION_BITS[x.width]),
    "floor": whole(math.floor),
    "fma": fma,
    "fract": on_reals(lambda x: x % 1),
    "isEven": lambda x: truth(x.real % 2 == 0),
    "isNAN": lambda x: truth(x.is_nan),
    "isQuietNAN": lambda x: truth(x.is_nan and x.bits & x.quiet_bit != 0),
    "isSignalNAN": lambda x: truth(x.is_nan and x.bits & x.quiet_bit == 0),
    "ldexp": ldexp,
    "log2": on_reals(lambda x: math.log2(x) if x else -math.inf),
    "mantissa": on_reals(lambda x: math.frexp(x)[0]),
    "pow": lambda x, y: binary("**", x, y),
    "sign": lambda x: truth(x.bits & x.sign_bit != 0),
    "signext": lambda x: integer(x.number, 64),
    "signext_from_bit": lambda x, count: integer(integer(x.number, count.bits).number if count.bits else 0, x.width),
    "sin": on_reals(math.sin),
    "sqrt": on_reals(math.sqrt),
    "trunc": whole(math.trunc),
    **dict.fromkeys(("f16_to_snorm", "f32_to_snorm"), normalised("i", -1, 32767)),
    **dict.fromkeys(("f16_to_unorm", "f32_to_unorm"), normalised("u", 0, 65535)),
    "v_cvt_i16_f32": lambda x: convert(x, "i", 16),
    "v_cvt_u16_f32": lambda x: convert(x, "u", 16),
}
