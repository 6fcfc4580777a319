"""Reads an instruction's pseudocode into closures, and runs them."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache

from .values import FUNCTIONS, Value, binary, convert, integer, rounded, truth, unary

NUMBER = r"0x[0-9a-fA-F]+[UL]*|\d+\.\d+(?:e-?\d+)?F?|\d+[UL]*"
TOKEN = re.compile(rf"\d+'(?:[BFIU]\b|-?(?:{NUMBER}))|{NUMBER}|[A-Za-z_]\w*|\*\*|<<|>>|<>|&&|\|\||\+:|[-+<>=!]=|\S")
TYPE = re.compile(r"[bfiu]\d+")
# From the loosest to the tightest.
LEVELS = ("||", "&&", "|", "^", "&", "== != <>", "< <= > >=", "<< >>", "+ -", "* / %", "**")
KINDS = {"b": "u", "u": "u", "i": "i", "f": "f"}
CONSTANTS = {"INF": math.inf, "NAN": math.nan, "PI": math.pi}
ZERO = Value("u", 64, 0)


class Unsupported(Exception):
    """The pseudocode needs more than one lane's operands, or something that it does not define."""


class Leave(Exception):
    """A `break`, or a `return` with its value."""


@dataclass
class State:
    """`library` has the pseudocode of other instructions, which some call."""

    library: Mapping[str, str]
    variables: dict[str, Value]
    arrays: dict[str, list[Value]] = field(default_factory=dict)
    functions: dict[str, Callable[..., Value]] = field(default_factory=dict)
    # The type with which each variable was last written, if whole.
    written: dict[str, tuple[str, int]] = field(default_factory=dict)

    def call(self, name: str, arguments: list[Value]) -> Value:
        if function := self.functions.get(name) or FUNCTIONS.get(name):
            return function(*arguments)
        if match := re.fullmatch(r"[fiu]\d+_to_([fiu])(\d+)", name):
            return convert(arguments[0], match[1], int(match[2]), self.variables["ROUND_MODE"].bits != 0)
        if name.upper() not in self.library:
            raise Unsupported(name)
        inner = State(self.library, self.variables | {f"S{at}": value for at, value in enumerate(arguments)})
        program(self.library[name.upper()])(inner)
        return inner.variables["D0"].seen_as(*inner.written["D0"])


Statement = Callable[[State], None]


def refuse_assignment(state: State, value: Value) -> None:
    raise Unsupported("an assignment to a value")


@dataclass
class Expression:
    get: Callable[[State], Value]
    put: Callable[[State, Value], None] = refuse_assignment
    name: str = ""


def literal(token: str) -> Value:
    width, _, text = token.rpartition("'")
    if "." in text:
        return rounded(float(text.rstrip("F")), int(width or (32 if text.endswith("F") else 64)))
    number = int(text.rstrip("UL"), 0)
    kind = "u" if "U" in text or (text.startswith("0x") and "L" not in text) else "i"
    return integer(number, int(width or (64 if "L" in text else 32)), kind)


def variable(name: str) -> Expression:
    def get(state: State) -> Value:
        if name in CONSTANTS:
            return rounded(CONSTANTS[name], 64)
        if name not in state.variables:
            raise Unsupported(name)
        return state.variables[name]

    return Expression(get, lambda state, value: state.variables.update({name: value}), name)


def replace_bits(whole: Expression, state: State, low: int, width: int, bits: int) -> None:
    old = state.variables.get(whole.name, ZERO) if whole.name else whole.get(state)
    mask = ((1 << width) - 1) << low
    whole.put(state, Value(old.kind, max(old.width, low + width), old.bits & ~mask | bits << low & mask))


def typed(whole: Expression, kind: str, width: int) -> Expression:
    def get(state: State) -> Value:
        return whole.get(state).cast(kind, width) if whole.name in CONSTANTS else whole.get(state).seen_as(kind, width)

    def put(state: State, value: Value) -> None:
        state.written[whole.name] = (kind, width)
        replace_bits(whole, state, 0, width, value.cast(kind, width).bits)

    return Expression(get, put)


def part(whole: Expression, bounds: Callable[[State], tuple[int, int]]) -> Expression:
    """Bits of a value, or an element of an array. `bounds` gives the lowest and how many, negated to reverse them."""

    def get(state: State) -> Value:
        low, width = bounds(state)
        if whole.name in state.arrays:
            return state.arrays[whole.name][low]
        bits = integer(whole.get(state).bits >> low, abs(width), "u")
        return bits if width > 0 else integer(int(f"{bits.bits:0{-width}b}"[::-1], 2), -width, "u")

    def put(state: State, value: Value) -> None:
        low, width = bounds(state)
        if whole.name in state.arrays:
            state.arrays[whole.name][low] = value
        else:
            replace_bits(whole, state, low, width, value.bits if value.kind == "f" else value.number)

    return Expression(get, put)


def joined(parts: list[Expression]) -> Expression:
    def get(state: State) -> Value:
        total = Value("u", 0, 0)
        for value in (each.get(state) for each in parts):
            total = Value("u", total.width + value.width, total.bits << value.width | value.bits)
        return total

    def put(state: State, value: Value) -> None:
        bits = value.bits
        for each in reversed(parts):
            old = each.get(state)
            each.put(state, integer(bits, old.width, old.kind))
            bits >>= old.width

    return Expression(get, put)


def operation(sign: str, x: Expression, y: Expression) -> Expression:
    if sign == "==" and y.name == "DENORM":
        return Expression(lambda state: truth(x.get(state).is_denormal))
    if combine := {"&&": all, "||": any}.get(sign):
        return Expression(lambda state: truth(combine(side.get(state).bits for side in (x, y))))
    return Expression(lambda state: binary(sign, x.get(state), y.get(state)))


class Parser:
    def __init__(self, text: str) -> None:
        self.tokens = ["", *reversed(TOKEN.findall(re.sub(r"//.*", "", text)))]

    def next(self) -> str:
        if len(self.tokens) == 1:
            raise Unsupported("text that ends early")
        return self.tokens.pop()

    def takes(self, *tokens: str) -> str:
        return self.next() if self.tokens[-1] in tokens else ""

    def expect(self, token: str) -> None:
        if not self.takes(token):
            raise Unsupported(f"`{self.tokens[-1]}` in place of `{token}`")

    def listed(self, end: str) -> list[Expression]:
        items = []
        while not self.takes(end):
            items.append(self.expression())
            self.takes(",")
        return items

    def expression(self) -> Expression:
        condition = self.level(0)
        if not self.takes("?"):
            return condition
        then = self.expression()
        self.expect(":")
        otherwise = self.expression()
        return Expression(lambda state: (then if condition.get(state).bits else otherwise).get(state))

    def level(self, depth: int) -> Expression:
        if depth == len(LEVELS):
            return self.prefixed()
        left = self.level(depth + 1)
        while sign := self.takes(*LEVELS[depth].split()):
            left = operation(sign, left, self.level(depth + 1))
        return left

    def prefixed(self) -> Expression:
        if sign := self.takes("-", "+", "~", "!"):
            operand = self.prefixed()
            return Expression(lambda state: unary(sign, operand.get(state)))
        whole = self.primary()
        while mark := self.takes(".", "["):
            if mark == "[":
                whole = self.indexed(whole)
            elif not TYPE.fullmatch(name := self.next()):
                whole = variable(f"{whole.name}.{name}")
            elif whole.name != "DENORM":
                whole = typed(whole, KINDS[name[0]], int(name[1:]))
        return whole

    def indexed(self, whole: Expression) -> Expression:
        first = self.expression()
        mark = self.takes(":", "+:")
        second = self.expression() if mark else first
        self.expect("]")

        def bounds(state: State) -> tuple[int, int]:
            a, b = first.get(state).number, second.get(state).number
            return (a, b) if mark == "+:" else (b, a - b + 1) if a >= b else (a, a - b - 1)

        return part(whole, bounds)

    def primary(self) -> Expression:
        token = self.next()
        if token == "{":
            return joined(self.listed("}"))
        if token == "(":
            return self.listed(")")[0]
        if cast := re.fullmatch(r"(\d+)'([BFIU])", token):
            self.expect("(")
            operand = self.listed(")")[0]
            return Expression(lambda state: operand.get(state).cast(KINDS[cast[2].lower()], int(cast[1])))
        if token[0].isdigit():
            value = literal(token)
            return Expression(lambda _: value)
        if not token.isidentifier():
            raise Unsupported(f"`{token}`")
        if not self.takes("("):
            return variable(token)
        arguments = self.listed(")")
        return Expression(lambda state: state.call(token, [each.get(state) for each in arguments]))

    def block(self, *ends: str) -> Statement:
        statements = []
        while self.tokens[-1] not in ends:
            if not self.takes(";"):
                statements.append(self.statement())

        def run(state: State) -> None:
            for statement in statements:
                statement(state)

        return run

    def statement(self) -> Statement:
        readers = {"if": self.choice, "for": self.loop, "declare": self.declaration}
        if word := self.takes(*readers):
            return readers[word]()
        if word := self.takes("break", "return"):
            return self.leaving([self.expression()] if word == "return" else [])
        target = self.expression()
        if not (sign := self.takes("=", "+=", "-=")):
            return self.leaving([target])
        if self.takes("lambda"):
            return self.function(target.name)
        value = self.expression() if sign == "=" else operation(sign[0], target, self.expression())
        return lambda state: target.put(state, value.get(state))

    @staticmethod
    def leaving(values: list[Expression]) -> Statement:
        def run(state: State) -> None:
            raise Leave(*(value.get(state) for value in values))

        return run

    def choice(self) -> Statement:
        condition = self.expression()
        self.expect("then")
        then = self.block("elsif", "else", "endif")
        if self.takes("elsif"):
            otherwise = self.choice()
        else:
            self.takes("else")
            otherwise = self.block("endif")
            self.next()
        return lambda state: (then if condition.get(state).bits else otherwise)(state)

    def loop(self) -> Statement:
        name = self.next()
        self.expect("in")
        first = self.expression()
        self.expect(":")
        last = self.expression()
        self.expect("do")
        body = self.block("endfor")
        self.next()

        def run(state: State) -> None:
            try:
                for index in range(first.get(state).number, last.get(state).number + 1):
                    state.variables[name] = integer(index)
                    body(state)
            except Leave as leaving:
                if leaving.args:
                    raise

        return run

    def declaration(self) -> Statement:
        name = self.next()
        self.expect(":")
        self.next()
        length = self.listed("]")[0] if self.takes("[") else None

        def run(state: State) -> None:
            # The array `S` stands for the sources.
            if length:
                state.arrays[name] = [state.variables.get(f"{name}{at}", ZERO) for at in range(length.get(state).bits)]

        return run

    def function(self, name: str) -> Statement:
        self.expect("(")
        parameters = [parameter.name for parameter in self.listed(")")]
        self.expect("(")
        body = self.block(")")
        self.next()

        def define(state: State) -> None:
            def call(*arguments: Value) -> Value:
                try:
                    body(State(state.library, state.variables | dict(zip(parameters, arguments))))
                except Leave as leaving:
                    result: Value = leaving.args[0]
                    return result
                raise Unsupported(f"{name} with no result")

            state.functions[name] = call

        return define


@cache
def program(text: str) -> Statement:
    return Parser(text).block("")
