"""A file of the batches that have passed, so that a long run can be stopped, shared out, and taken up again."""

import json
from collections.abc import Sequence
from pathlib import Path

from .coverage import Coverage


class Journal:
    """A line of JSON for each batch. Several processes may add to one file. Without a path, nothing is kept."""

    def __init__(self, path: Path | None, settings: Sequence[str]) -> None:
        self.path, self.settings = path, list(settings)
        lines = path.read_text().splitlines() if path and path.exists() else []
        entries = [entry for entry in map(json.loads, lines) if entry["settings"] == self.settings]
        self.passed = {range(*entry["seeds"]): entry["coverage"] for entry in entries}

    def find(self, seeds: range) -> Coverage | None:
        """What the batch reached, if it has passed."""
        return Coverage(**self.passed[seeds]) if seeds in self.passed else None

    def add(self, seeds: range, coverage: Coverage) -> None:
        if self.path:
            entry = {"settings": self.settings, "seeds": [seeds.start, seeds.stop], "coverage": vars(coverage)}
            with self.path.open("ab", buffering=0) as file:
                file.write(f"{json.dumps(entry)}\n".encode())
