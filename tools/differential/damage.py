"""Random damage to files, of the kinds that get past a reader's first checks."""

import functools
import random
import re
import struct
from collections import defaultdict

TOKEN = re.compile(rb'"[^"\n]*"|[%@$?#]?[A-Za-z_]\w*|-?\d[\w.]*|\s+|.', re.DOTALL)
NUMBERS = [0, 1, 2, 3, 4, 5, 8, 16, 31, 32, 33, 64, 255, 256, 1024, 65535, 65536, 1 << 20, 1 << 24, 1 << 28]
NUMBERS += [(1 << 31) - 1, 1 << 31, (1 << 32) - 1]
ODD = [b"", b"-1", b"1e999", b"4294967296", b"18446744073709551615", b"9" * 40, b"\0", b"\xff", "é\u2028".encode()]
SPIRV_HEADER_BYTES = 20


def rearrange(rng: random.Random, parts: list[bytes]) -> None:
    at, other = rng.randrange(len(parts)), rng.randrange(len(parts))
    match rng.randrange(4):
        case 0:
            parts[at] = b""
        case 1:
            parts[at] = parts[other]
        case 2:
            parts[at] += parts[rng.choice((at, other))]
        case 3:
            parts[at], parts[other] = parts[other], parts[at]


def kind(token: bytes) -> bytes:
    return b"0" if token[:1].isdigit() else b"a" if token[:1].isalpha() else token[:1]


@functools.lru_cache(maxsize=256)
class Tokens:
    """A text, with the places of its tokens that are not blank."""

    def __init__(self, data: bytes) -> None:
        self.tokens: list[bytes] = TOKEN.findall(data) or [b"0"]
        self.solid = [at for at, token in enumerate(self.tokens) if not token.isspace()] or [0]
        kinds = [b"", *(kind(self.tokens[at]) for at in self.solid), b""]
        # What lies around each token. One that stands in the same setting elsewhere can mostly take its place.
        self.settings = {at: tuple(kinds[index : index + 3]) for index, at in enumerate(self.solid)}
        self.by_setting = defaultdict[tuple[bytes, ...], list[int]](list)
        self.by_kind = defaultdict[bytes, list[int]](list)
        for at, setting in self.settings.items():
            self.by_setting[setting].append(at)
            self.by_kind[setting[1]].append(at)


def text(rng: random.Random, data: bytes, other: bytes, times: int) -> bytes:
    """Tokens and lines are changed, moved, or taken from the `other` file."""
    own, foreign = Tokens(data), Tokens(other)
    tokens, lines_to_change = own.tokens.copy(), 0
    weights = {"near": 7, "foreign": 4, "number": 6, "alike": 1, "odd": 1, "order": 1, "line": 4, "repeat": 0.4}
    for how in rng.choices([*weights, "cut"], [*weights.values(), 0.2], k=times):
        at = rng.choice(own.solid)
        match how:
            case "near":
                fitting = own.by_setting[own.settings[at]]
                tokens[at] = own.tokens[fitting[max(fitting.index(at) - rng.randrange(1, 12), 0)]]
            case "foreign":
                tokens[at] = foreign.tokens[rng.choice(foreign.by_setting.get(own.settings[at], foreign.solid))]
            case "number":
                number = b"%d" % rng.choice(NUMBERS) if rng.random() < 0.85 else rng.choice(ODD)
                tokens[rng.choice(own.by_kind.get(b"0", own.solid))] = number
            case "alike":
                tokens[at] = own.tokens[rng.choice(own.by_kind[kind(own.tokens[at])])]
            case "odd":
                tokens[at] = rng.choice(ODD)
            case "order":
                rearrange(rng, tokens)
            case "line":
                lines_to_change += 1
            case "repeat":
                tokens[at] += b"".join(tokens[at : at + rng.randrange(1, 6)])[:40] * rng.choice((100, 20_000))
            case "cut":
                tokens[at:] = [b""] * (len(tokens) - at)
    lines = b"".join(tokens).splitlines(keepends=True) or [b""]
    for _ in range(lines_to_change):
        if rng.random() < 0.8:
            rearrange(rng, lines)
        else:
            lines.insert(rng.randrange(len(lines)), rng.choice(other.splitlines(keepends=True) or [b""]))
    return b"".join(lines)


def binary(rng: random.Random, data: bytes) -> bytes:
    if len(data) < 8 or rng.random() < 0.02:
        return data[: rng.randrange(len(data) + 1)]
    at = rng.randrange(len(data) - 4)
    # Most of a code object is padding.
    for _ in range(8):
        at = at if any(data[at : at + 4]) else rng.randrange(len(data) - 4)
    if rng.random() < 0.5:
        word = rng.choice((struct.pack("<I", rng.choice(NUMBERS)), data[rng.randrange(len(data) - 4) & -4 :][:4]))
        return data[: at & -4] + word + data[(at & -4) + 4 :]
    return data[:at] + bytes([rng.choice((data[at] ^ 1 << rng.randrange(8), rng.randrange(256)))]) + data[at + 1 :]


def code_object(rng: random.Random, data: bytes, _: bytes, times: int) -> bytes:
    return functools.reduce(lambda data, _: binary(rng, data), range(times), data)


@functools.lru_cache(maxsize=4096)
def instructions(module: bytes) -> list[bytes]:
    found, at = [], SPIRV_HEADER_BYTES
    while at + 4 <= len(module):
        found.append(module[at : at + 4 * max(int.from_bytes(module[at + 2 : at + 4], "little"), 1)])
        at += len(found[-1])
    return found


def words(instruction: bytes) -> list[int]:
    return list(struct.unpack_from(f"<{len(instruction) // 4}I", instruction))


def spirv(rng: random.Random, data: bytes, other: bytes, times: int) -> bytes:
    """Mostly keeps the framing, and changes an opcode, an operand or the order of instructions."""
    own, foreign = instructions(data), instructions(other)
    if not own or not foreign or rng.random() < 0.05:
        return code_object(rng, data, other, times)
    parts = own.copy()
    for how in rng.choices(("opcode", "alike", "near", "number", "length", "order"), (3, 4, 2, 4, 1, 2), k=times):
        at = rng.randrange(len(own))
        victim = words(own[at])
        place = rng.randrange(min(1, len(victim) - 1), len(victim))
        match how:
            case "opcode":
                donors = [each for each in rng.choice((own, foreign)) if len(each) == len(own[at])] or foreign
                victim[0] = rng.choice((words(rng.choice(donors))[0], victim[0] + rng.randrange(-4, 5)))
            case "alike":
                victim[place] = words(rng.choice([each for each in own if each[:4] == own[at][:4]]))[place]
            case "near":
                victim[place] = rng.choice(words(own[at - rng.randrange(min(8, len(own)))]))
            case "number":
                victim[place] = rng.choice((rng.choice(NUMBERS), victim[place] + rng.randrange(-3, 4))) % (1 << 32)
            case "length":
                victim = victim[: max(place, 1)] if rng.random() < 0.5 else victim + victim[place:]
        victim[0] = victim[0] & 0xFFFF | len(victim) % (1 << 16) << 16
        parts[at] = struct.pack(f"<{len(victim)}I", *victim)
        if how == "order":
            rearrange(rng, parts)
    return data[:SPIRV_HEADER_BYTES] + b"".join(parts)
