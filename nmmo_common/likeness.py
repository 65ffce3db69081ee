"""The one comparison that says whether two runs or two results are alike, and how they differ.

What made a run or a result is given as *facts*: values that JSON can hold, under flat names such as "train.gamma".
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

Facts = Mapping[str, Any]


class Missing(Enum):
    """Why one side has no value for a fact."""

    ABSENT = "not set"
    UNKNOWN = "not recorded"

    def __str__(self) -> str:
        return self.value


# The value in a `Difference` of the side that lacks the fact, such as a rule that only the other side changes.
ABSENT = Missing.ABSENT
# The value of a fact that an old file could not record. It also stands for the names below its own that its side does
# not list, so {"code": UNKNOWN} covers "code.learner".
UNKNOWN = Missing.UNKNOWN


@dataclass(frozen=True)
class Difference:
    """A fact that has one value on our side and another on theirs. One of the two may be `ABSENT`."""

    name: str
    ours: Any
    theirs: Any

    def __str__(self) -> str:
        return f"{self.name} {self.ours} and {self.theirs}"


@dataclass(frozen=True)
class Likeness:
    """The outcome of a comparison.

    Attributes:
        differences: The facts that differ, in the order of our side and then of theirs.
        unknown: The names that either side marks as `UNKNOWN`. They set nothing apart, but users should hear of them.
    """

    differences: tuple[Difference, ...]
    unknown: tuple[str, ...]

    @property
    def alike(self) -> bool:
        """Whether nothing that both sides know differs.

        This is not transitive: a side that knows little can be like two others that differ from each other. So whatever
        joins a group must be like every member.
        """
        return not self.differences


def compare(ours: Facts, theirs: Facts) -> Likeness:
    """Return how two sets of facts differ. A fact that only one side has is a difference.

    Example:
        ```python
        likeness = compare({"gamma": 0.99, "code": UNKNOWN}, {"gamma": 0.5, "code.learner": "9f2c"})
        likeness.differences  # (Difference("gamma", 0.99, 0.5),)
        likeness.unknown  # ("code",)
        ```
    """
    differences = []
    unknown = []
    for name in {**ours, **theirs}:
        our_value = _value(ours, name)
        their_value = _value(theirs, name)
        if ours.get(name) is UNKNOWN or theirs.get(name) is UNKNOWN:
            unknown.append(name)
        elif our_value is not UNKNOWN and their_value is not UNKNOWN and our_value != their_value:
            differences.append(Difference(name, our_value, their_value))
    return Likeness(tuple(differences), tuple(unknown))


def _value(facts: Facts, name: str) -> Any:
    """Return a fact's value, or `UNKNOWN` if a name above it is, or else `ABSENT`."""
    if name in facts:
        return facts[name]
    while "." in name:
        name = name.rpartition(".")[0]
        if facts.get(name) is UNKNOWN:
            return UNKNOWN
    return ABSENT
