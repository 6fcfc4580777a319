"""A kernel and a launch for each declaration of a built-in function, with arguments for which it is defined."""

import math
import random
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from .compare import Case, Outcome
from .values import edge_bits

ITEMS = 64
CODES = dict(zip("char uchar short ushort int uint long ulong half float double".split(), "bBhHiIqQefd"))
ALIASES = {"size_t": "ulong", "uintptr_t": "ulong", "intptr_t": "long", "ptrdiff_t": "long", "bool": "int"}
ALIASES |= {"flag": "int", "void": "int", "cl_mem_fence_flags": "uint"}
EPSILONS = {"e": 2.0**-10, "f": 2.0**-23, "d": 2.0**-52}
LEAST_NORMALS = {"e": 2.0**-14, "f": 2.0**-126, "d": 2.0**-1022}

# Images have tests of their own, a clock has no right answer, and the rest is refused or is a vendor's.
LEFT_OUT = re.compile(
    r"image|clock_|printf|wait_group|atomic_half|reserve_id|clk_event_t|queue_t|ndrange|\b(amd|arm)_|intel_convert"
    r"|_avc_|_ime_|block_prefetch"
)
# Their floats are small multiples of 1/4, on which no order of rounding makes a difference.
CANCELLING = re.compile(r"mad|mix|dot|cross|distance|smoothstep|clamp|max|min|.*group_.*|atomic_fetch_.*")
LOOSE = re.compile(r"(native|half|fast)_.*")
EXACT = re.compile(r"(convert|vload|vstore|shuffle|select|bitselect|is|atom|async|f[^a]|rint|round|ceil|trunc|ldexp).*")

# What some parameters get in place of data, by their function and their text.
FIXED = (
    (".*", "memory_order", "memory_order_relaxed"),
    ("sub_group_barrier", "memory_scope", "memory_scope_sub_group"),
    (".*", "memory_scope", "memory_scope_device"),
    (".*", "cl_mem_fence_flags", "CLK_GLOBAL_MEM_FENCE"),
    (".*", "event_t", "0"),
    (".*", "uint clustersize", "8"),
    (".*broadcast", "uint (index|sub_group_local_id)|size_t local_id", "5"),
    ("work_group_broadcast", "size_t", "0"),
    (".*", "uint (index|mask|sub_group_local_id)", "(uint)(i * 7 % 32)"),
    (".*", "uint delta", "3u"),
    ("get_.*", "uint", "i % 4"),
    ("v(load|store).*|prefetch", "size_t", "i % 2"),
    ("async.*", "size_t", "3"),
)
# The same, by the place of the parameter.
PLACED = (
    ("bitfield_.*", (-2, -1), "(uint)({} % 5)"),
    ("intel_sub_group_shuffle.*|sub_group_(clustered_)?rotate", (-1,), "3"),
    ("sub_group_clustered_rotate", (1,), "3"),
    ("sub_group_clustered_rotate", (2,), "8"),
    ("intel_sub_group_broadcast|sub_group_broadcast", (1,), "5"),
    ("m(ul|ad)24", (0, 1), "({} >> 8)"),
)
# The work-items whose result is defined, where not all are.
DEFINED = {"sub_group_shuffle_up": "i % 32 >= 3", "sub_group_shuffle_down": "i % 32 < 29"}


@dataclass(frozen=True)
class Data:
    """A scalar or a vector."""

    scalar: str
    length: int

    @staticmethod
    def within(text: str) -> "Data":
        word = next(word for word in re.findall(r"\w+", text) if not re.match("const|volatile|__", word))
        scalar, length = re.split(r"(?=\d)|$", word.removeprefix("atomic_"), maxsplit=1)
        return Data(ALIASES.get(scalar, scalar), int(length or 1))

    def __str__(self) -> str:
        return f"{self.scalar}{self.length if self.length > 1 else ''}"

    @property
    def code(self) -> str:
        return CODES[self.scalar]

    @property
    def slots(self) -> int:
        return 4 if self.length == 3 else self.length


@dataclass(frozen=True)
class Declaration:
    result: str
    name: str
    parameters: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.result} {self.name}({', '.join(self.parameters)})"


def declarations(header: str) -> Iterator[Declaration]:
    plain = re.sub(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)", "", header)
    for result, name, listed in re.findall(r"(\w+)\s+(\w+)\s*\(([^()]*)\)\s*;", plain):
        parameters = (" ".join(each.split()) for each in listed.split(","))
        declaration = Declaration(result, name, tuple(each for each in parameters if each not in ("", "void")))
        if not LEFT_OUT.search(str(declaration)):
            yield declaration


class Call:
    def __init__(self, declaration: Declaration, number: int) -> None:
        self.declaration, self.name, self.rng = declaration, declaration.name, random.Random(str(declaration))
        self.buffers: list[tuple[Data, list[float]]] = []
        self.constants: set[str] = set()
        self.before: list[str] = []
        self.after: list[str] = []
        call = f"{self.name}({', '.join(self.argument(at) for at in range(len(declaration.parameters)))})"
        if declaration.result == "event_t":
            call = f"event_t event = {call}; wait_group_events(1, &event)"
        elif declaration.result != "void":
            # Of a scalar predicate, OpenCL says only whether it is zero.
            truth = " != 0" * bool(re.search("group_.*((?<=_)all(?!ot)|any|logical|elect|inverse|extract)", self.name))
            result, defined = self.buffer(Data.within(declaration.result), 1), DEFINED.get(self.name, "true")
            call = f"{declaration.result} r = {call}; if ({defined}) {result}[i] = r{truth}"
        self.buffer(Data("int", 1), 1)
        parameters = ", ".join(
            f"{'constant' if f'a{at}' in self.constants else 'global'} {data} *a{at}"
            for at, (data, _) in enumerate(self.buffers)
        )
        body = "\n".join(["uint i = get_local_id(0);", *self.before, f"{call};", *self.after])
        # Clang knows the others without its header, which is slow to read.
        text = "#include <opencl-c.h>\n" * ("intel" in self.name) + "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
        text += f"kernel void k{number}({parameters}) {{\n{body}\n}}\n"
        self.keep_defined()
        packed = (struct.pack(f"<{len(values)}{data.code}", *values) for data, values in self.buffers)
        arguments = [{"type": "u8", "buffer": each.hex()} for each in packed]
        launch = {"kernel": f"k{number}", "global_size": [ITEMS], "local_size": [ITEMS], "args": arguments}
        self.case = Case(text, launch, ".cl")

    def number(self, data: Data) -> float:
        rng, size = self.rng, struct.calcsize(data.code)
        if data.code in EPSILONS:
            if "_mul" in self.name and "group" in self.name:
                return rng.choice((1, 1, -1, -1, 1, 2, 0.5))
            if CANCELLING.fullmatch(self.name):
                return rng.randrange(-12, 13) / 4
            if LOOSE.fullmatch(self.name):
                return rng.uniform(0.125, 1.5)
            if target := re.fullmatch(r"convert_(u?)(char|short|int|long)\d*(_rt.)?", self.name):
                return rng.randrange(0 if target[1] else -400, 400) / 4
            if rng.random() < 0.3:
                return rng.uniform(-2, 2)
        bits = edge_bits(rng, 8 * size, data.code in EPSILONS and rng.random() < 0.7)
        value: float = struct.unpack(f"<{data.code}", bits.to_bytes(size, "little"))[0]
        return math.nan if math.isnan(value) else value

    def buffer(self, data: Data, count: int) -> str:
        """A new argument of the kernel, with so many elements for each work-item."""
        pattern = [self.number(data) for _ in range(min(ITEMS * count * data.slots, 251))]
        self.buffers.append((data, [pattern[at % 251] for at in range(ITEMS * count * data.slots)]))
        return f"a{len(self.buffers) - 1}"

    def argument(self, at: int) -> str:
        parameters = self.declaration.parameters
        text = parameters[at]
        if "*" in text:
            return self.pointer(text)
        places = (at, at - len(parameters))
        placed = [form for name, where, form in PLACED if re.fullmatch(name, self.name) and set(where) & set(places)]
        fixed = [form for name, kind, form in FIXED if re.fullmatch(name, self.name) and re.fullmatch(kind, text)]
        if fixed and not placed:
            return f"({text.split()[0]})({fixed[0]})" if text != "event_t" else fixed[0]
        return f"({text.split()[0]})({(placed or ['{}'])[-1].format(self.buffer(Data.within(text), 1) + '[i]')})"

    def pointer(self, text: str) -> str:
        """Memory of the parameter's space, filled from a buffer and copied back to it."""
        data, together = Data.within(text), re.search("async|block_", self.name)
        count = 32 if re.match("vload|vstore", self.name) else 16 if "block_" in self.name else 1
        buffer, cast = self.buffer(data, count), f"({text[: text.index('*')]}*)"
        start = f"i / 32 * {32 * count}" if "block_" in self.name else "0" if together else f"i * {count}"
        loop, own = f"for (uint j = 0; j < {count}; j++)", f"[i * {count} + j]"
        if "__constant" in text:
            self.constants.add(buffer)
        if "__global" in text or "__constant" in text:
            return f"{cast}({buffer} + {start})"
        aligned = "__attribute__((aligned(32)))"
        if "__local" in text or "volatile" in text:
            fence = "barrier(CLK_LOCAL_MEM_FENCE);"
            self.before += [f"local {data} l{buffer}[{ITEMS * count}] {aligned};"]
            self.before += [f"{loop} l{buffer}{own} = {buffer}{own}; {fence}"]
            self.after.append(f"{fence} {loop} {buffer}{own} = l{buffer}{own};")
            return f"{cast}(l{buffer} + {start})"
        self.before.append(f"{data} p{buffer}[{count}] {aligned}; {loop} p{buffer}[j] = {buffer}{own};")
        self.after.append(f"{loop} {buffer}{own} = p{buffer}[j];")
        return f"{cast}p{buffer}"

    def keep_defined(self) -> None:
        """Orders bounds, and makes half of the exchanges succeed."""
        values = [each for _, each in self.buffers]
        if self.name in ("clamp", "smoothstep"):
            low, high = values[1:3] if self.name == "clamp" else values[:2]
            for at, pair in enumerate(zip(low, high)):
                low[at], high[at] = min(pair), max(pair) + (self.name == "smoothstep")
        if re.search("cmpxchg|compare_exchange", self.name):
            values[1][::2] = values[0][::2]

    def agree(self, code: str, good: float, found: float) -> bool:
        if self.name == "remquo" and code == "i":
            return abs(good) % 8 == abs(found) % 8 and good * found >= 0
        if code not in EPSILONS or not math.isfinite(good):
            return str(good) == str(found)
        if LOOSE.fullmatch(self.name):
            return abs(found - good) <= 2.0**-9 * max(abs(good), 1)
        ulps = 0 if EXACT.fullmatch(self.name) else 4 if code == "e" else 20
        least = 4 if self.name.startswith("lgamma") else LEAST_NORMALS[code]
        return abs(found - good) <= ulps * EPSILONS[code] * max(abs(good), least)

    def difference(self, wanted: Outcome, found: Outcome) -> str | None:
        if isinstance(wanted, str) or isinstance(found, str):
            return found if isinstance(found, str) else f"the reference: {wanted}"
        for position, (data, _) in enumerate(self.buffers):
            if wanted[str(position)] == found[str(position)]:
                continue
            sides = (
                struct.iter_unpack(f"<{data.code}", bytes.fromhex(side[str(position)])) for side in (wanted, found)
            )
            for at, ((good,), (bad,)) in enumerate(zip(*sides)):
                if at % data.slots < data.length and not self.agree(data.code, good, bad):
                    given = [values[at] for _, values in self.buffers[:position] if len(values) > at]
                    return f"element {at} of argument {position} is {bad}, not {good}, after {given}"
        return None
