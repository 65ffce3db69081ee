"""A number with its 95% interval, and the columns that hold one in a table."""

from typing import NamedTuple

TAIL = 0.025  # The probability that a 95% interval leaves out on each side.


class Interval(NamedTuple):
    """A value with its 95% interval, whose ends are None if the data cannot support one."""

    value: float
    low: float | None = None
    high: float | None = None

    def clipped(self, lowest: float, highest: float) -> "Interval":
        """Return the interval without the parts that lie outside the value's possible range."""
        if self.low is None or self.high is None:
            return self
        return Interval(self.value, max(self.low, lowest), min(self.high, highest))


class Estimate(NamedTuple):
    """A score with its 95% interval, from an evaluation that may not have drawn every task."""

    value: float  # The points won on the tasks that were sampled.
    unknown: float = 0.0  # The most that the other tasks could add.
    low: float | None = None
    high: float | None = None


def interval_columns(name: str, interval: Interval | Estimate | None) -> dict[str, float | None]:
    """Return the cells `name`, `name_low` and `name_high` of a table's row, which are empty without an interval."""
    if interval is None:
        return {name: None, f"{name}_low": None, f"{name}_high": None}
    return {name: interval.value, f"{name}_low": interval.low, f"{name}_high": interval.high}


def interval_schema(name: str) -> dict[str, type]:
    """Return the types of the columns that `interval_columns` fills."""
    return dict.fromkeys(interval_columns(name, None), float)
