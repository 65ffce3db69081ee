"""Telling whether one copy of a run continues another, or the two have diverged.

Each update has a *mark*, which is a hash of its line in `metrics.jsonl`. That line holds timings, so two folders share
a mark only if one was copied from the other. Playing the same update again, even with the same seed, gives a new mark.
"""

import hashlib
import json
import zipfile
from dataclasses import dataclass
from typing import IO, Any, NamedTuple, Self

import torch

from reinforcement_learning.runs.run_files import parse_lines

_MARK_LENGTH = 16


class MarkedUpdate(NamedTuple):
    """A point in a run's lineage: the number of an update, and its mark if it was logged."""

    update: int
    mark: str | None


def read_saved_update(state_file: IO[bytes]) -> int | None:
    """Return the update after which a trainer's state was saved, or None if the file is damaged."""
    try:
        with zipfile.ZipFile(state_file) as archive:
            if archive.testzip():  # This names the first member whose checksum is wrong.
                return None
        state_file.seek(0)
        state = torch.load(state_file, map_location="meta", weights_only=True)
        return int(state["counters"][0])  # The trainer's first counter is its number of updates.
    except Exception:  # A damaged archive can raise nearly anything.
        return None


def _mark_of(metrics_line: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(metrics_line).encode()).hexdigest()[:_MARK_LENGTH]


@dataclass(frozen=True)
class Lineage:
    """The updates that one copy of a run has been through.

    Attributes:
        marks: The mark of each logged update, by the update's number.
        saved_update: The update after which the trainer's state was saved, or None without a readable state.
            Updates that were logged after it do not count, because a run that is continued plays them again.
    """

    marks: dict[int, str]
    saved_update: int | None

    @classmethod
    def read(cls, metrics_file: IO[bytes], saved_update: int | None) -> Self:
        """Return the lineage that a run's `metrics.jsonl` tells."""
        metrics_file.seek(0)
        marks = {line["update"]: _mark_of(line) for line in parse_lines(metrics_file)}
        return cls(marks, saved_update)

    @property
    def latest(self) -> MarkedUpdate:
        """The last update that counts: the saved one, or without a state the last that was logged."""
        update = max(self.marks, default=0) if self.saved_update is None else self.saved_update
        return MarkedUpdate(update, self.marks.get(update))

    @property
    def run_id(self) -> str | None:
        """The mark of the first update, which all copies of a run share. It is None until an update counts."""
        if self.latest.update == 0:
            return None
        return next(iter(self.marks.values()), None)

    def includes(self, point: MarkedUpdate) -> bool:
        """Return whether this copy has been through the given update, as it was played in the other copy."""
        return point.update <= self.latest.update and self.marks.get(point.update) == point.mark
