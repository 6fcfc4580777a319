"""The text of a function under construction, and the values that it may use next."""

import random
import struct
from dataclasses import dataclass, field
from typing import NamedTuple

INTEGERS = (8, 16, 32, 32, 32, 32, 64, 64)
FLOATS = (16, 32, 32, 32, 64)
FORMATS = {16: "<e", 32: "<f", 64: "<d"}
# The reducer leaves a value of this name alone, as it keeps the kernel well defined.
GUARD = "%guard"


class Type(NamedTuple):
    """A float may be any NaN, so its bits are read only after `Code.bits`."""

    width: int
    is_float: bool = False


BOOL, WORD, LONG = Type(1), Type(32), Type(64)


class Value(NamedTuple):
    text: str
    type: Type
    # A hint that steers the generator towards the scalar unit. Nothing depends on its truth.
    uniform: bool = True

    @property
    def width(self) -> int:
        return self.type.width

    def __str__(self) -> str:
        return self.text


def float_bits(value: float, width: int) -> int:
    return int.from_bytes(struct.pack(FORMATS[width], value), "little")


def edge_bits(rng: random.Random, kind: Type) -> int:
    """Bits at which operations have special cases, or that select special instructions."""
    width = kind.width
    if kind.is_float and rng.random() < 0.9:
        size = rng.choice(
            (0, 0, 1, 1, 2, 4, 0.5, 3, 0.25, 255, 1e-7, 65504, float("inf"), rng.uniform(0, 4), rng.uniform(0, 999))
        )
        bits = float_bits(size * rng.choice((1, 1, -1)), width)
        # A quiet NaN, or a denormal.
        return rng.choice((float_bits(float("nan"), width), rng.randrange(1, 999))) if rng.random() < 0.1 else bits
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


@dataclass
class Code:
    rng: random.Random
    lines: list[str] = field(default_factory=list)
    # What dominates the end of the text.
    values: list[Value] = field(default_factory=list)
    prefer_uniform: bool = False
    # The kernel may flush denormals, so its only floats are those of `shapes`, which have none.
    flushes: bool = False
    names: int = 0

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def name(self, prefix: str = "%v") -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def line(self, text: str) -> None:
        self.lines.append(f"  {text}")

    def emit(self, opcode: str, kind: Type, *operands: Value | int | str, guard: bool = False) -> Value:
        uniform = all([operand.uniform for operand in operands if isinstance(operand, Value)])
        name = self.name(GUARD if guard else "%v")
        self.lines.append(f"  {name} = {opcode} {', '.join(map(str, operands))}".rstrip())
        return Value(name, kind, uniform)

    def op(self, name: str, first: Value, *others: Value | int | str, guard: bool = False) -> Value:
        """An operation whose result has the type of its first operand."""
        return self.emit(f"{name}.{first.width}", first.type, first, *others, guard=guard)

    def test(self, name: str, first: Value, second: Value | int | str, guard: bool = False) -> Value:
        return self.emit(f"{name}.{first.width}", BOOL, first, second, guard=guard)

    def select(self, condition: Value, chosen: Value, other: Value | int | str, guard: bool = False) -> Value:
        return self.emit(f"select.{chosen.width}", chosen.type, condition, chosen, other, guard=guard)

    def resize(self, value: Value, width: int, extension: str = "zext", guard: bool = False) -> Value:
        if width == value.width:
            return value
        name = extension if width > value.width else "trunc"
        return self.emit(f"{name}.{width}.{value.width}", Type(width), value, guard=guard)

    def bits(self, value: Value) -> Value:
        """The value as an integer, with the same bits for every NaN."""
        if value.type.is_float:
            is_number = self.test("ford", value, value, guard=True)
            if self.chance(0.5):
                value = self.select(is_number, value, "1.5", guard=True)
            else:
                # A choice can take a negation as a modifier, which hides the other ways to compute one.
                most = self.select(is_number, Value("-1", Type(value.width)), 0, guard=True)
                value = self.op("umin", value, most, guard=True)
        return Value(value.text, Type(value.width), value.uniform)

    def constant(self, kind: Type) -> Value:
        return Value(hex(edge_bits(self.rng, kind)), kind)

    def small_float(self, kind: Type) -> Value:
        """An integer from -4 to 3."""
        small = self.op("ashr", self.op("shl", self.pick(WORD), self.rng.randrange(16, 30)), 29, guard=True)
        return self.emit(f"stof.{kind.width}.32", kind, small, guard=True)

    def any_type(self) -> Type:
        if self.chance(0.3) and not self.flushes:
            return Type(self.rng.choice(FLOATS), True)
        return BOOL if self.chance(0.12) else Type(self.rng.choice(INTEGERS))

    def pick(self, kind: Type) -> Value:
        """A value that exists, recent ones more often, or one made from a value of another type."""
        pool = [value for value in self.values if value.uniform] if self.prefer_uniform else self.values
        if fitting := [value for value in pool if value.type == kind]:
            return self.rng.choice(fitting[-3:] if self.chance(0.4) else fitting)
        source = self.bits(self.rng.choice(pool or self.values))
        if kind.is_float and self.chance(0.7):
            return self.emit(f"stof.{kind.width}.8", kind, self.resize(source, 8))
        resized = self.resize(source, kind.width, self.rng.choice(("zext", "sext")))
        return Value(resized.text, kind, resized.uniform)
