"""Random, well-defined OpenCL C, which puts the front end on trial: vectors, structs, switches, calls and built-ins."""

import random
from dataclasses import dataclass, field, replace

from . import idioms
from .compare import Case
from .values import edge_bits

BITS = {"char": 8, "short": 16, "int": 32, "long": 64}
ITEMS, INPUT_WORDS, OUTPUT_WORDS = 64, 256, 16


@dataclass(frozen=True)
class Integer:
    base: str
    signed: bool
    length: int

    def __str__(self) -> str:
        return f"{'' if self.signed else 'u'}{self.base}{self.suffix}"

    @property
    def suffix(self) -> str:
        return str(self.length) if self.length > 1 else ""

    @property
    def scalar(self) -> "Integer":
        return Integer(self.base, self.signed, 1)


UINT = Integer("int", False, 1)
PARAMETERS = "(global const uint *in, global ulong *out, global uint *work)"


@dataclass
class Writer:
    rng: random.Random
    name: str
    places: list[tuple[str, Integer]] = field(default_factory=list)
    functions: list[tuple[str, Integer]] = field(default_factory=list)
    loops: int = 0
    # The share of statements that are idioms. Only a kernel has their arrays.
    idiomatic: float = 0

    def any_type(self) -> Integer:
        return Integer(self.rng.choice(("int", *BITS)), self.rng.random() < 0.5, self.rng.choice((1, 1, 1, 2, 3, 4, 8)))

    def place(self, scalar: bool = False) -> tuple[str, Integer]:
        """A variable, a member, an element or a component."""
        text, kind = self.rng.choice(self.places)
        if kind.length > 1 and (scalar or self.rng.random() < 0.3):
            return f"{text}.s{self.rng.randrange(kind.length)}", kind.scalar
        return text, kind

    def leaf(self, kind: Integer) -> str:
        if self.rng.random() < 0.2:
            return f"({kind})(({kind.scalar}){self.rng.choice((0, 1, 7, 31, 255, -1, -128, self.rng.getrandbits(31)))})"
        text, found = self.place(scalar=kind.length == 1)
        if found.length == 1:
            return f"({kind})(({kind.scalar}){text})"
        swizzle = "".join(str(self.rng.randrange(found.length)) for _ in range(kind.length))
        return f"convert_{kind}({text}.s{swizzle})"

    def value(self, kind: Integer, depth: int) -> str:
        if depth == 0:
            return self.leaf(kind)
        rng, other = self.rng, Integer(self.rng.choice(list(BITS)), self.rng.random() < 0.5, kind.length)

        def of(wanted: Integer = kind) -> str:
            return self.value(wanted, rng.randrange(depth))

        def wrapping(operator: str) -> str:
            # Narrow scalars are promoted to a signed int, whose overflow is undefined.
            wide = UINT if kind.length == 1 and kind.base != "long" else replace(kind, signed=False)
            return f"convert_{kind}(convert_{wide}({of()}) {operator} convert_{wide}({of()}))"

        rounding = rng.choice(("", "_rte", "_rtz", "_rtp", "_rtn"))
        match rng.randrange(13):
            case 0 | 1 | 2:
                return wrapping(rng.choice(("+", "-", "*", "<<", "&", "|", "^")))
            case 3:
                return f"convert_{kind}({of()} >> {of()})"
            case 4:
                divisor = f"(({of()} & ({kind})(62)) | ({kind})(1))"
                return f"convert_{kind}({of()} {rng.choice('/%')} {divisor})"
            case 5:
                name = rng.choice(("min", "max", "add_sat", "sub_sat", "hadd", "rhadd", "mul_hi", "rotate"))
                return f"{name}({of()}, {of()})"
            case 6:
                name = rng.choice(("clz", "popcount", "abs", "~"))
                return f"convert_{kind}({name}({of()}))"
            case 7:
                # Oclgrind gets `mad_sat` of 64 bits wrong.
                name = rng.choice(("bitselect", "select", "select" if kind.base == "long" else "mad_sat"))
                return f"{name}({of()}, {of()}, {of()})"
            case 8:
                # It gets `&&` of vectors wrong too.
                operator = rng.choice(("<", "<=", "==", "!=", *(("&&", "||") if kind.length == 1 else ())))
                return f"convert_{kind}({of(other)} {operator} {of(other)})"
            case 9:
                return f"convert_{kind}({of(other)})"
            case 10:
                real = f"{rng.choice(('float', 'double'))}{kind.suffix}"
                return f"convert_{kind}_sat{rounding}(convert_{real}({of(other)}) * 0.375f)"
            case 11 if kind.length > 1:
                return f"({kind})({', '.join(self.value(kind.scalar, 0) for _ in range(kind.length))})"
            case 12 if self.functions:
                name, parameter = rng.choice(self.functions)
                return f"({kind})(({kind.scalar}){name}(s, {of(parameter)}))"
        return f"({kind})({self.value(UINT, 0)} & 1 ? {of()} : {of()})"

    def idioms(self) -> idioms.Idioms:
        return idioms.Idioms(self.rng, lambda: self.value(UINT, self.rng.randrange(2)))

    def block(self, depth: int, in_loop: bool) -> str:
        statements = (self.statement(depth, in_loop) for _ in range(self.rng.randrange(1, 5)))
        return "{\n" + "".join(statements) + "}\n"

    def statement(self, depth: int, in_loop: bool) -> str:
        rng, word = self.rng, self.value(UINT, 1)
        if rng.random() < self.idiomatic:
            return self.idioms().statement()
        match rng.randrange(12) if depth else -1:
            case 0:
                return f"if ({word} & 3) {self.block(depth - 1, in_loop)} else {self.block(depth - 1, in_loop)}"
            case 1:
                self.loops += 1
                i = f"i{self.loops}"
                return f"for (uint {i} = {word} & 3; {i} < 4; {i}++) {self.block(depth - 1, True)}"
            case 2:
                labels = [*(f"case {label}" for label in rng.sample(range(8), 3)), "default"]
                cases = (f"{label}: {self.block(depth - 1, in_loop)}{rng.choice(('', 'break;'))}\n" for label in labels)
                return f"switch ({word} & 7) {{\n{''.join(cases)}}}\n"
            case 3 if in_loop:
                return f"if ({word} & 2) {rng.choice(('break', 'continue'))};\n"
            case 4:
                return f"s.array[{word} % 5] += s.array[{self.value(UINT, 0)} % 5] + {self.name}_table[{word} & 3];\n"
        text, kind = self.place()
        return f"{text} {rng.choice(('=', '^=', '^='))} {self.value(kind, rng.randrange(1, 4))};\n"


def launched(rng: random.Random, name: str, text: str) -> Case:
    sizes = INPUT_WORDS, 2 * idioms.WORDS * ITEMS
    source, work = ("".join(edge_bits(rng, 32).to_bytes(4, "little").hex() for _ in range(size)) for size in sizes)
    arguments = [{"type": "u8", "buffer": data} for data in (source, "00" * 8 * ITEMS * OUTPUT_WORDS, work)]
    return Case(text, {"kernel": name, "global_size": [ITEMS], "local_size": [ITEMS], "args": arguments}, ".cl")


def generate(seed: int) -> Case:
    """Most kernels are a few idioms alone, which compile several times faster."""
    rng, name = random.Random(seed), f"k{seed}"
    return launched(rng, name, mixture(rng, name) if seed % 20 == 0 else few_idioms(rng, name))


def few_idioms(rng: random.Random, name: str) -> str:
    writer = idioms.Idioms(rng, lambda: f"in[{rng.choice(('', 'id + ', 'id + '))}{rng.randrange(64)}]")
    body = "".join(writer.statement() for _ in range(rng.randrange(1, 4)))
    body += writer.exchange(ITEMS) if rng.random() < 0.1 else ""
    return f"kernel void {name}{PARAMETERS} {{\n{writer.around(body, ITEMS)}out[id] = total;\n}}\n"


def mixture(rng: random.Random, name: str) -> str:
    writer = Writer(rng, name)
    members = [(f"m{index}", writer.any_type()) for index in range(rng.randrange(2, 6))]
    text = (
        f"typedef struct {{ {' '.join(f'{kind} {member};' for member, kind in members)} uint array[5]; }} {name}_t;\n"
    )
    text += f"constant uint {name}_table[4] = {{{', '.join(str(rng.getrandbits(32)) for _ in range(4))}}};\n"
    fields = [(f"s.{member}", kind) for member, kind in members] + [(f"s.array[{at}]", UINT) for at in range(5)]
    for index in range(rng.randrange(3)):
        function, parameter = f"{name}_f{index}", writer.any_type()
        writer.places = [*fields, ("p", parameter)]
        text += f"static uint {function}({name}_t s, {parameter} p) {{\n{writer.block(1, False)}"
        text += f"return {writer.value(UINT, 2)};\n}}\n"
        writer.functions.append((function, parameter))
    writer.places = fields
    writer.idiomatic = rng.choice((0, 0.2, 0.5))
    text += f"kernel void {name}{PARAMETERS} {{\n{name}_t s;\n"
    for index, (place, kind) in enumerate(fields):
        loaded = f"(global const {kind.scalar} *)in + get_global_id(0) * {rng.randrange(2)} + {index}"
        text += f"{place} = {f'vload{kind.length}(0, {loaded})' if kind.length > 1 else f'*({loaded})'};\n"
    text += writer.idioms().around(writer.block(3, False) + writer.block(2, False), ITEMS)
    for index, (place, kind) in enumerate([*fields, ("total", UINT)]):
        parts = [f"{place}.s{at}" for at in range(kind.length)] if kind.length > 1 else [place]
        total = " + ".join(f"(ulong){part} * {2 * at + 1}" for at, part in enumerate(parts))
        text += f"out[get_global_id(0) * {OUTPUT_WORDS} + {index}] = {total};\n"
    return text + "}\n"
