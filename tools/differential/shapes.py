"""Expressions in the shapes of rules' left sides, which chance alone seldom makes.

A rule's conditions only steer the choice of operands, so they hold in some expressions and just fail in others.
"""

from dataclasses import dataclass, field

from .arithmetic import at_an_edge, divide, expression, to_integer
from .code import Code, Type, Value, edge_bits, float_bits
from .rule_files import SIGNATURES, Shape, Term

# With these, small integers could give a result that is rounded, or is no number.
WILD = {"fdiv", "fsqrt", "ldexp"}
SHIFTS = ("shl", "lshr", "ashr", "fshr")


def gives_float(term: Term) -> bool:
    return bool(term.operands) and SIGNATURES[term.name][0][0] == "W"


def shaped(code: Code, shapes: list[Shape]) -> list[Value]:
    """Nothing, if the chosen shape does not suit the kernel."""
    shape = code.rng.choice(shapes)
    if code.flushes and code.chance(0.5):
        shape = code.rng.choice([each for each in shapes if "flushing" in each.conditions] or shapes)
    is_wild = any(term.name in WILD for term in shape.terms)
    if not shape.widths or is_wild and code.flushes:
        return []
    # `halves` reads the bits of floats, and a guard against NaNs in between would spoil the shape.
    gains = any(term.permissions or term.name == "halves" for term in shape.terms)
    tame = code.flushes or gains and not is_wild and code.chance(0.5)
    floats = {
        operand
        for term in shape.terms
        if term.operands
        for operand, place in zip(term.operands, SIGNATURES[term.name][0][1:])
        if place.isupper()
    }
    value = Writer(code, shape, code.rng.choice(shape.widths), floats, tame).value(shape.root)
    if tame and any("nsz" in term.permissions for term in shape.terms) and value.type.is_float:
        value = code.op("fadd", value, "0.0", guard=True)
    return [value]


@dataclass
class Writer:
    code: Code
    shape: Shape
    widths: dict[Term, int]
    # The terms that are read as floats.
    floats: set[Term]
    # Every float is a small number on which arithmetic is exact, so that no permission but `nsz` can change a result.
    tame: bool
    written: dict[Term, Value] = field(default_factory=dict)

    def value(self, term: Term, is_count: bool = False) -> Value:
        if term not in self.written:
            self.written[term] = self.operation(term) if term.operands else self.leaf(term, is_count)
        return self.written[term]

    def leaf(self, term: Term, is_count: bool) -> Value:
        code, kind = self.code, Type(self.widths[term], term in self.floats)
        if term.name[0] == "#":
            return self.constant(term, kind, is_count)
        if term.name[0] != "?":
            is_float = "." in term.name or term.name.endswith("inf")
            number = {"true": "1", "false": "0", "w": str(kind.width)}.get(term.name, term.name)
            return Value(hex(float_bits(float(number), kind.width)) if is_float else number, kind)
        preferred = code.prefer_uniform
        code.prefer_uniform |= f"'uniform', '{term.name}'" in self.shape.conditions and code.chance(0.8)
        value = code.small_float(kind) if self.tame and kind.is_float else self.variable(term, kind)
        code.prefer_uniform = preferred
        return value

    def variable(self, term: Term, kind: Type) -> Value:
        """One that differs from the others, and of which some bits are known if a condition asks about it."""
        code = self.code
        value = code.pick(kind)
        if any(value.text == other.text for other in self.written.values()) or code.chance(0.15):
            value = expression(code, kind, 1)
        if code.chance(0.4 if kind.is_float else 0.1):
            value = at_an_edge(code, value, list(self.written.values()))
        if kind.is_float or kind.width == 1 or not code.chance(0.8 if term.name in self.shape.conditions else 0.1):
            return value
        name = code.rng.choice(("and", "and", "or", "lshr", "lshr", "ashr", "shl"))
        if name in SHIFTS:
            return code.op(name, value, code.rng.choice((kind.width // 2, code.rng.randrange(kind.width))))
        return code.op(name, value, code.constant(kind))

    def constant(self, term: Term, kind: Type, is_count: bool) -> Value:
        code, rng = self.code, self.code.rng
        if kind.is_float and self.tame:
            bits = float_bits(rng.randrange(-8, 9) / 2, kind.width)
        elif is_count and code.chance(0.9):
            bits = rng.choice((rng.randrange(kind.width + 1), rng.randrange(0, kind.width + 1, 8)))
        elif "'picks'" in self.shape.conditions and term.name in ("#s", "#t", "#u") and code.chance(0.9):
            bits = int.from_bytes(bytes(rng.choices((*range(8), 12), k=4)))
        else:
            bits = edge_bits(rng, kind)
        return Value(hex(bits), kind)

    def operation(self, term: Term) -> Value:
        code, name, places = self.code, term.name, SIGNATURES[term.name][0]
        if name == "select" and term in self.floats:
            self.floats.update(term.operands[1:])
        last = len(term.operands) - 1
        operands = [self.value(each, name in SHIFTS and at == last) for at, each in enumerate(term.operands)]
        is_float = gives_float(term) or name == "select" and any(each.type.is_float for each in operands)
        kind = Type(self.widths[term], is_float)
        for at, (operand, place) in enumerate(zip(operands, places[1:])):
            if place.isupper():
                operands[at] = operand._replace(type=Type(operand.width, True))
            elif name != "select" and not self.tame:
                operands[at] = code.bits(operand)
        if name in ("udiv", "sdiv", "urem", "srem"):
            return divide(code, name, *operands)
        if name in ("ftos", "ftou") and kind.width != 32:
            return to_integer(code, name, kind, operands[0])
        widths = dict(zip((place.lower() for place in places), (kind.width, *(each.width for each in operands))))
        suffixes = [str(widths[letter]) for letter in "wf" if letter in widths]
        return code.emit(".".join([name, *suffixes, *self.permissions(term)]), kind, *operands)

    def permissions(self, term: Term) -> list[str]:
        """Those that leave one possible result. The sign of a zero is settled afterwards, if the result is a float."""
        root = self.shape.root
        is_settled = gives_float(root) or root.name == "select" and root.operands[1] in self.floats
        harmless = ("nnan", "ninf", "contract", "reassoc", *["nsz"] * is_settled)
        return [name for name in term.permissions if self.tame and name in harmless]
