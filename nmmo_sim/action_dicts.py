"""Reading the keys and the values of an action in nmmo's form, such as `{"Move": {"Direction": 0}}`."""

from contextlib import suppress
from typing import Any

import numpy as np

from nmmo_sim.actions import HEADS, LEFT_OUT, TOKEN
from nmmo_sim.game import Direction

# The column of a row, by nmmo's names for an action and its argument, as in ("Move", "Direction").
ACTION_COLUMNS = {(head.action, head.argument): column for column, head in enumerate(HEADS)}
ACTION_COLUMNS["Comm", "Token"] = TOKEN

# The options that nmmo has a class for, by the class's name in capitals.
_NAMED_OPTIONS = {direction.name: direction.value for direction in Direction} | {"MELEE": 0, "RANGE": 1, "MAGE": 2}

_COMMON_INTEGER_TYPES = frozenset({int, np.int64, np.int32})
MAX_OPTION = 2**15 - 1  # All options past a head's last mean the same, so larger ones are clipped to this.


def as_integer(value: Any) -> int:
    """Return a whole number as an `int`. Unlike `int`, this raises ValueError for all else, such as 1.5 or "1"."""
    with suppress(TypeError, OverflowError):
        number = int(value)
        if number == value:
            return number
    raise ValueError(value)


def name_of_key(key: str | type) -> str:
    """Return the name of an action or an argument, which is given as that name or as nmmo's class."""
    return key if isinstance(key, str) else key.__name__


def as_option(value: Any) -> int:
    """Return an option's number, from a whole number or from one of nmmo's classes, such as `North` or `Melee`."""
    # This runs for every head of every agent, so the common case comes first.
    if type(value) in _COMMON_INTEGER_TYPES:
        option = int(value)
        if 0 <= option <= MAX_OPTION:
            return option
    if isinstance(value, type):
        if hasattr(value, "val"):  # It is a price or a token, which count from 1.
            return value.val - 1
        return _NAMED_OPTIONS[value.__name__.upper()]
    return max(LEFT_OUT, min(as_integer(value), MAX_OPTION))
