"""Which rules and instructions some kernels reach."""

import json
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from .compare import Case, printed, rule_usage, wavefold


@dataclass
class Coverage:
    kernels: int = 0
    rules: list[str] = field(default_factory=list)
    fired: list[str] = field(default_factory=list)
    used: list[str] = field(default_factory=list)
    instructions: list[str] = field(default_factory=list)

    @staticmethod
    def of(cases: Sequence[Case], options: Sequence[str]) -> "Coverage":
        rows = rule_usage(cases, options)
        fired, used = ([row["rule"] for row in rows if row[column]] for column in ("matches", "uses"))
        assembly = printed(cases, ["compile", "--emit", "asm", "-o", "-", *options])
        names = set(re.findall(r"(?:^\t|:: )([a-z]+_\w+)", re.sub(";.*", "", assembly), re.MULTILINE))
        instructions = sorted({re.sub(r"_dual|_e32|_e64|_dpp|_sdwa", "", name) for name in names})
        return Coverage(len(cases), [row["rule"] for row in rows], fired, used, instructions)

    def add(self, other: "Coverage") -> None:
        self.kernels += other.kernels
        for name, names in vars(other).items():
            if isinstance(names, list) and names:
                setattr(self, name, sorted({*getattr(self, name), *names}))

    def report(self, options: Sequence[str]) -> str:
        arithmetic = arithmetic_of(options)
        return (
            f"never fired: {' '.join(sorted({*self.rules} - {*self.fired}))}\n"
            f"never emitted: {' '.join(sorted({*arithmetic} - {*self.instructions}))}\n"
            f"in {self.kernels} kernels at -O 2, {share(self.fired, self.rules)} rules fired, "
            f"and the code rests on {share(self.used, self.rules)}\n"
            f"that code has {len(self.instructions)} different instructions, "
            f"with {share(self.instructions, arithmetic)} arithmetic ones"
        )


def arithmetic_of(options: Sequence[str]) -> list[str]:
    """The target's arithmetic instructions, those that the compiler has no use for included."""
    chosen = [word for pair in pairwise(options) if pair[0] in ("--target", "--wave") for word in pair]
    table = subprocess.run([wavefold(), "costs", *chosen], stdout=subprocess.PIPE, check=True)
    return list(json.loads(table.stdout)["costs"])


def share(part: list[str], whole: list[str]) -> str:
    count = len({*part} & {*whole})
    return f"{count} of {len(whole)} ({count / max(len(whole), 1):.0%})"
