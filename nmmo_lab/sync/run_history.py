"""Telling whether one copy of a run continues another, or has gone its own way."""

import hashlib
import json
import zipfile
from dataclasses import dataclass
from typing import IO, Self

import torch

from reinforcement_learning.runs.run_files import parse_lines


def saved_update(state: IO[bytes]) -> int | None:
    """The update after which a trainer's state was saved, or None if the file is damaged."""
    try:
        with zipfile.ZipFile(state) as archive:
            if archive.testzip():
                return None
        state.seek(0)
        return int(torch.load(state, map_location="meta", weights_only=True)["counters"][0])
    except Exception:  # a damaged archive can raise nearly anything
        return None


@dataclass(frozen=True)
class History:
    """An update's mark is a hash of its line of metrics. That has timings, so only copies of the same play share it."""

    marks: dict[int, str]
    saved: int | None  # later updates do not count: a run that is continued plays them again

    @classmethod
    def of(cls, metrics: IO[bytes], saved: int | None) -> Self:
        metrics.seek(0)
        lines = parse_lines(metrics)
        return cls(
            {line["update"]: hashlib.sha256(json.dumps(line).encode()).hexdigest()[:16] for line in lines}, saved
        )

    @property
    def update(self) -> int:
        return max(self.marks, default=0) if self.saved is None else self.saved

    @property
    def mark(self) -> str | None:
        return self.marks.get(self.update)

    @property
    def run(self) -> str | None:
        return next(iter(self.marks.values()), None) if self.update else None

    def includes(self, update: int, mark: str | None) -> bool:
        return update <= self.update and self.marks.get(update) == mark
