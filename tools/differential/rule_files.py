"""Reads the left sides of rules, and finds the widths at which they exist. `rules/README.md` describes the language."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TypeAlias

BUILT_IN = Path(__file__).resolve().parents[2] / "rules"
FORMS = ("rule", "lower", "define", "for", "format")
Sexp: TypeAlias = "str | list[Sexp]"

ANY, INT, FLOAT = (1, 8, 16, 32, 64), (8, 16, 32, 64), (16, 32, 64)
# For the exact operations: the result and the operands, then the choices for `w`. A capital letter is a float, and `f`
# is the width that a conversion starts from.
SIGNATURES: dict[str, tuple[list[str], tuple[int, ...]]] = {
    name: (places.split(), widths)
    for names, places, widths in (
        ("iadd isub imul umulhi smulhi udiv sdiv urem srem shl lshr ashr", "w w w", INT),
        ("uadd_sat sadd_sat usub_sat ssub_sat umin umax smin smax", "w w w", INT),
        ("iabs popcount clz ctz brev", "w w", INT),
        ("and or xor", "w w w", ANY),
        ("not", "w w", ANY),
        ("fshr", "w w w w", INT),
        ("perm", "w w w w", (32,)),
        ("udot4 sdot4", "w w w", (32,)),
        ("ieq ine", "1 w w", ANY),
        ("ult ule slt sle", "1 w w", INT),
        ("select", "w 1 w w", ANY),
        ("zext sext trunc", "w f", ANY),
        ("lo hi", "32 w", (64,)),
        ("pack", "w 32 32", (64,)),
        ("halves", "w 16 16", (32,)),
        ("carry", "1 w w", (32,)),
        ("addc subb", "w w w 1", (32,)),
        ("addc_carry subb_borrow", "1 w w 1", (32,)),
        ("fadd fsub fmul fdiv fmin fmax", "W W W", FLOAT),
        ("fma", "W W W W", FLOAT),
        ("fsqrt fneg fabs ffloor fceil ftrunc frint ffract frexp_mant", "W W", FLOAT),
        ("ldexp", "W W 32", FLOAT),
        ("frexp_exp", "32 W", FLOAT),
        ("feq flt fle flg ford", "1 W W", FLOAT),
        ("fconvert", "W F", FLOAT),
        ("ftos ftou", "w F", INT),
        ("stof utof", "W f", FLOAT),
    )
    for name in names.split()
}


@dataclass(eq=False)
class Term:
    """An operation, a `?variable`, a `#constant` or a number."""

    name: str
    operands: list["Term"] = field(default_factory=list)
    # What follows the name's dots: an operation's own widths, and its permissions.
    widths: list[str] = field(default_factory=list)
    permissions: list[str] = field(default_factory=list)
    # The widths that `?x.32` or `(as.32 X)` give its result.
    results: list[str] = field(default_factory=list)

    def walk(self) -> Iterator["Term"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()


@dataclass
class Shape:
    """A rule's left side, and the text of its conditions."""

    root: Term
    conditions: str

    @cached_property
    def terms(self) -> list[Term]:
        return list(dict.fromkeys(self.root.walk()))

    @cached_property
    def widths(self) -> list[dict[Term, int]]:
        """Each way to give every term the width of its result."""
        parents: dict[object, object] = {}
        limits: list[tuple[object, tuple[int, ...]]] = []

        def find(key: object) -> object:
            return find(parents[key]) if key in parents else key

        def bind(key: object, other: object) -> None:
            if isinstance(other, str) and other[0].isdigit():
                limits.append((key, tuple(map(int, other.split("|")))))
            elif find(key) != find(other):
                parents[find(key)] = find(other)

        for term in self.terms:
            for width in term.results:
                bind(term, width)
            if term.operands:
                places, choices = SIGNATURES[term.name]
                limits.append(((term, "w"), choices))
                for letter, width in zip("wf", term.widths):
                    bind((term, letter), width)
                for member, place in zip((term, *term.operands), places):
                    bind(member, place if place.isdigit() else (term, place.lower()))
        allowed = {find(term): set(ANY) for term in self.terms}
        for key, choices in limits:
            allowed[find(key)] &= set(choices)
        every = (dict(zip(allowed, choice)) for choice in itertools.product(*map(sorted, allowed.values())))
        found = ({term: choice[find(term)] for term in self.terms} for choice in every)
        return [widths for widths in found if all(converts(term, widths) for term in self.terms)]


def converts(term: Term, widths: dict[Term, int]) -> bool:
    """False for a conversion between widths that it does not have."""
    to, source = widths[term], widths[(term.operands or [term])[0]]
    match term.name:
        case "zext" | "sext":
            return source < to
        case "trunc":
            return source > to
        case "fconvert":
            return source != to and source in FLOAT
        case "ftos" | "ftou":
            return source in FLOAT
    return source in INT or term.name not in ("stof", "utof")


def parse(text: str) -> list[Sexp]:
    stack: list[list[Sexp]] = [[]]
    for token in re.findall(r';.*|"[^"]*"|[()]|[^\s();]+', text):
        if token == "(":
            stack.append([])
        elif token == ")":
            stack[-2].append(stack.pop())
        elif token[0] != ";":
            stack[-1].append(token)
    return stack[0]


def listed(item: Sexp) -> list[Sexp]:
    return item if isinstance(item, list) else [item]


def substitute(item: Sexp, row: dict[str, Sexp]) -> Sexp:
    if isinstance(item, list):
        return [substitute(each, row) for each in item]
    if "{" not in item:
        return item
    return row.get(item) or re.sub(r"{[^}]*}", lambda name: str(row.get(name[0], name[0])), item)


def written_out(forms: list[Sexp]) -> Iterator[list[Sexp]]:
    """With no `for` left."""
    for form in map(listed, forms):
        if form[0] != "for":
            yield form
            continue
        names = [f"{{{name}}}" for name in listed(form[1])]
        rows = list(itertools.takewhile(lambda item: isinstance(item, str) or item[0] not in FORMS, form[2:]))
        for row in rows:
            values = dict(zip(names, [row] if len(names) == 1 else listed(row)))
            yield from written_out([substitute(each, values) for each in form[2 + len(rows) :]])


@dataclass
class Scope:
    definitions: dict[str, list[Sexp]]
    lets: dict[str, Sexp]
    known: dict[str, Term] = field(default_factory=dict)

    def term(self, item: Sexp) -> Term:
        head, *rest = listed(item)
        if re.match(r"-?\d", str(head)):
            return Term(str(head).replace("_", ""))
        name, *suffixes = str(head).split(".")
        widths = [suffix for suffix in suffixes if len(suffix) == 1 or suffix[0].isdigit()]
        permissions, operands = [each for each in suffixes if each not in widths], [self.term(each) for each in rest]
        if name in self.definitions:
            header, *lets, body = self.definitions[name]
            given = dict(zip(map(str, listed(header)[1:]), operands))
            term = Scope(self.definitions, named(lets), given).term(body)
        elif operands:
            return Term(name, operands, widths, permissions)
        else:
            if name not in self.known:
                self.known[name] = self.term(self.lets[name]) if name in self.lets else Term(name)
            term = self.known[name]
        term.results += widths
        return term


def named(clauses: list[Sexp]) -> dict[str, Sexp]:
    return {str(clause[1]): clause[2] for clause in clauses if clause[0] == "let"}


@cache
def shapes_in(path: Path) -> list[Shape]:
    """Of a file or a folder, the rules whose left sides have exact operations alone."""
    if path.is_dir():
        return [shape for file in sorted(path.rglob("*.rules")) for shape in shapes_in(file)]
    forms = list(written_out(parse((BUILT_IN / "prelude.rules").read_text() + path.read_text(encoding="utf-8-sig"))))
    definitions = {str(form[1][0]): form[1:] for form in forms if form[0] == "define"}
    shapes = []
    for _, _, left, _, *clauses in (form for form in forms if form[0] in ("rule", "lower")):
        conditions = " ".join(str(clause) for clause in clauses if clause[0] == "if")
        shape = Shape(Scope(definitions, named(clauses)).term(left), conditions)
        if all(term.name in SIGNATURES for term in shape.terms if term.operands):
            shapes.append(shape)
    return shapes
