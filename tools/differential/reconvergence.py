"""Random structured WGSL with ballots, and a model of maximal reconvergence that says which lanes each one sees.

The model walks the statements with a set of lanes, and so shares nothing with the compiler's graphs.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce

from .compare import Case

Lanes = frozenset[int]
NOBODY: Lanes = frozenset()
WORD = 2**32
DEEPEST = 4


@dataclass
class State:
    hashes: list[int]
    # The lanes in which each flag is set, and each loop's counter, which all its lanes share.
    flags: dict[str, Lanes] = field(default_factory=dict)
    counters: dict[str, int] = field(default_factory=dict)
    # The lanes that wait after a `break`, a `continue` or a `return`.
    waiting: dict[str, Lanes] = field(default_factory=dict)


@dataclass
class Piece:
    """A statement, and the lanes that go on after it. Or a condition, and the lanes in which it holds."""

    text: str
    run: Callable[[State, Lanes], Lanes]


@dataclass(frozen=True)
class Scope:
    flag: str
    depth: int = 0
    counters: tuple[str, ...] = ()
    jumps: tuple[str, ...] = ("return",)


def rejoining(jump: str, body: Piece) -> Callable[[State, Lanes], Lanes]:
    """Runs a construct at whose end the lanes that took `jump` meet the others."""

    def run(state: State, lanes: Lanes) -> Lanes:
        outer = state.waiting.pop(jump, NOBODY)
        lanes = body.run(state, lanes) | state.waiting.get(jump, NOBODY)
        state.waiting[jump] = outer
        return lanes

    return run


@dataclass
class Writer:
    rng: random.Random
    name: str
    functions: list[str] = field(default_factory=list)
    names: int = 0

    def fresh(self, prefix: str) -> str:
        self.names += 1
        return f"{self.name}_{prefix}{self.names}"

    def condition(self, scope: Scope) -> Piece:
        bits, number = self.rng.getrandbits(32), self.rng.randrange(3)
        counter = self.rng.choice(scope.counters or ("0u",))
        match self.rng.choices(("lanes", "counter", "flag", "constant", "first"), (4, 2, 2, 1, 2))[0]:
            case "lanes":
                return Piece(
                    f"(({bits}u >> (({self.name}_lane + 7u * {counter}) & 31u)) & 1u) != 0u",
                    lambda state, lanes: frozenset(
                        lane for lane in lanes if bits >> (lane + 7 * state.counters.get(counter, 0)) % 32 & 1
                    ),
                )
            case "counter":
                return Piece(
                    f"{counter} == {number}u",
                    lambda state, lanes: lanes if state.counters.get(counter, 0) == number else NOBODY,
                )
            case "flag":
                return Piece(scope.flag, lambda state, lanes: lanes & state.flags[scope.flag])
            case "constant":
                return Piece("true" if number else "false", lambda _, lanes: lanes if number else NOBODY)
        own = f"{self.name}_lane % {number + 2}u"
        return Piece(
            f"subgroupBroadcastFirst({own}) == {own}",
            lambda _, lanes: frozenset(lane for lane in lanes if (lane - min(lanes)) % (number + 2) == 0),
        )

    def ballot(self) -> Piece:
        def run(state: State, lanes: Lanes) -> Lanes:
            for lane in lanes:
                state.hashes[lane] = (state.hashes[lane] * 31 + sum(1 << other for other in lanes)) % WORD
            return lanes

        return Piece(f"{self.name}_hash = {self.name}_hash * 31u + subgroupBallot(true).x;\n", run)

    def block(self, scope: Scope, may_jump: bool = False) -> Piece:
        inner = Scope(scope.flag, scope.depth + 1, scope.counters, scope.jumps)
        pieces = [self.statement(inner) for _ in range(self.rng.randrange(1, 4))]
        if may_jump and self.rng.random() < 0.6:
            pieces.append(self.jump(self.rng.choice(scope.jumps + scope.jumps[1:] * 2)))
        text = "".join(piece.text for piece in pieces)
        return Piece(text, lambda state, lanes: reduce(lambda lanes, piece: piece.run(state, lanes), pieces, lanes))

    def jump(self, kind: str) -> Piece:
        def run(state: State, lanes: Lanes) -> Lanes:
            state.waiting[kind] = state.waiting.get(kind, NOBODY) | lanes
            return NOBODY

        return Piece(f"{kind};\n", run)

    def set_flag(self, scope: Scope) -> Piece:
        def run(state: State, lanes: Lanes) -> Lanes:
            state.flags[scope.flag] |= lanes
            return lanes

        return Piece(f"{scope.flag} = true;\n", run)

    def statement(self, scope: Scope) -> Piece:
        nests = max(DEEPEST - scope.depth, 0)
        weights = (3, 1, 1.5 * nests, nests, 0.2 * nests, 0.2 * nests)
        kinds = (lambda _: self.ballot(), self.set_flag, self.branch, self.loop, self.switch, self.call)
        return self.rng.choices(kinds, weights)[0](scope)

    def branch(self, scope: Scope) -> Piece:
        test, yes = self.condition(scope), self.block(scope, True)
        no = self.block(scope, True) if self.rng.random() < 0.3 else Piece("", lambda _, lanes: lanes)

        def run(state: State, lanes: Lanes) -> Lanes:
            taken = test.run(state, lanes)
            return yes.run(state, taken) | no.run(state, lanes - taken)

        return Piece(f"if {test.text} {{\n{yes.text}}} else {{\n{no.text}}}\n", run)

    def loop(self, scope: Scope) -> Piece:
        counter, trips = self.fresh("i"), self.rng.randrange(1, 5)
        inside = Scope(scope.flag, scope.depth, (*scope.counters, counter), ("return", "break", "continue"))
        body, test = self.block(inside, self.rng.random() < 0.1), self.condition(inside)
        tail = self.ballot() if self.rng.random() < 0.3 else Piece("", lambda _, lanes: lanes)
        # The compiler can count the iterations of some loops only.
        bound = f"{trips}u" + f" + {self.name}_zero" * (self.rng.random() < 0.5)
        ends_early = self.rng.random() < 0.4

        def run(state: State, lanes: Lanes) -> Lanes:
            done = NOBODY
            for trip in range(trips):
                state.counters[counter] = trip
                lanes = tail.run(state, rejoining("continue", body)(state, lanes))
                state.counters[counter] = trip + 1
                leaving = test.run(state, lanes) if ends_early else NOBODY
                done |= leaving
                lanes -= leaving
            return done | lanes

        last = f"break if {test.text};\n" * ends_early
        text = f"var {counter} = 0u;\nloop {{\nif {counter} >= {bound} {{ break; }}\n{{\n{body.text}}}\n"
        text += f"continuing {{\n{tail.text}{counter}++;\n{last}}}\n}}\n"
        return Piece(text, rejoining("break", Piece("", run)))

    def switch(self, scope: Scope) -> Piece:
        """Each case has one value, as lanes with different ones need not run together."""
        jumps = tuple(dict.fromkeys((*scope.jumps, "break")))
        cases = [self.block(Scope(scope.flag, scope.depth + 1, scope.counters, jumps), True) for _ in range(3)]

        def run(state: State, lanes: Lanes) -> Lanes:
            parts = [frozenset(lane for lane in lanes if lane % 3 == value) for value in range(3)]
            return NOBODY.union(*(case.run(state, part) for case, part in zip(cases, parts)))

        arms = "".join(f"{label} {{\n{case.text}}}\n" for label, case in zip(("case 0u", "case 1u", "default"), cases))
        return Piece(f"switch {self.name}_lane % 3u {{\n{arms}}}\n", rejoining("break", Piece("", run)))

    def call(self, scope: Scope) -> Piece:
        function, flag = self.fresh("f"), self.fresh("flag")
        body = self.block(Scope(flag, scope.depth))
        self.functions.append(f"fn {function}() {{\nvar {flag} = false;\n{body.text}}}\n")

        def run(state: State, lanes: Lanes) -> Lanes:
            state.flags[flag] = NOBODY
            return rejoining("return", body)(state, lanes)

        return Piece(f"{function}();\n", run)


def generate(seed: int) -> tuple[Case, dict[str, str]]:
    """A shader of one wave, and what its buffer must hold afterwards."""
    rng, name = random.Random(seed), f"k{seed}x"
    writer, size = Writer(rng, name), rng.choice((5, 12, 32))
    main = writer.call(Scope("", -1))
    state = State([1] * size)
    main.run(state, frozenset(range(size)))
    text = f"@group(0) @binding(0) var<storage, read_write> {name}_out: array<u32>;\n"
    text += "".join(f"var<private> {name}_{variable}: u32;\n" for variable in ("lane", "hash", "zero"))
    text += "".join(writer.functions)
    text += f"@compute @workgroup_size({size}) fn {name}(@builtin(local_invocation_index) lane: u32) {{\n"
    text += f"{name}_lane = lane;\n{name}_hash = 1u;\n{name}_zero = {name}_out[{size}];\n"
    text += f"{main.text}{name}_out[lane] = {name}_hash;\n}}\n"
    arguments = [{"binding": 0, "type": "u32", "buffer": [0] * (size + 1)}]
    wanted = b"".join(word.to_bytes(4, "little") for word in [*state.hashes, 0])
    return Case(text, {"kernel": name, "global_size": [size], "args": arguments}, ".wgsl"), {"0": wanted.hex()}
