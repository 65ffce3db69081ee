"""Checking what callers pass to an environment."""

import reprlib
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from nmmo_common.errors import UserError, suggest
from nmmo_sim.actions import HEADS, LEFT_OUT, NUM_HEADS, TOKEN
from nmmo_sim.game import Direction

_COLUMNS = {"Comm": {"Token": TOKEN}} | {
    name: {head.argument: column for column, head in enumerate(HEADS) if head.action == name} for name, *_ in HEADS
}
_USUAL_INTEGERS = frozenset({int, np.int64, np.int32})
_NAMED_OPTIONS = {way.name: way.value for way in Direction} | {"MELEE": 0, "RANGE": 1, "MAGE": 2}
_LARGEST_OPTION = 2**15 - 1  # all that are past a head's last mean the same


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise UserError(f"There is no {name} {value!r}. {suggest(str(value), choices)}")


def as_integer(value: Any) -> int:
    """Unlike `int`, it raises ValueError for all but a whole number."""
    try:
        if (number := int(value)) == value:
            return number
    except (TypeError, OverflowError):
        pass
    raise ValueError(value)


def optional_integer(name: str, value: Any) -> int | None:
    try:
        return None if value is None else as_integer(value)
    except ValueError:
        raise UserError(f"{name} is {value!r}, and should be a whole number.") from None


def integer_array(values: Any, shape: tuple[int, ...], whose: str) -> np.ndarray:
    """Actions of this shape. The last axis has twelve heads, or a token after them."""
    try:
        array = np.asarray(values)
    except ValueError:  # its rows differ in length
        array = np.asarray(values, object)
    if array.shape not in ((*shape[:-1], NUM_HEADS), (*shape[:-1], NUM_HEADS + 1)) or array.dtype.kind not in "iu":
        raise UserError(f"{whose} are {array.dtype} {array.shape}, and should be integers {shape}.")
    return array.astype(np.int64)


def check_keys(actions: Any, known: Collection[Any], kind: str, only_warn: bool = False) -> None:
    """Those who have ended may still be given actions, which are ignored."""
    example = next(iter(known))
    if not isinstance(actions, Mapping):
        raise UserError(f"The actions are a {type(actions).__name__}, and should be a dict like {{{example!r}: ...}}.")
    if unknown := actions.keys() - known:
        message = f"There is no {kind} {min(unknown, key=repr)!r}. Use env.possible_agents, such as {example!r}."
        if not only_warn:
            raise UserError(message)
        warnings.warn(f"{message} Its action is ignored.", stacklevel=3)


def _name(key: Any) -> str:
    return key if isinstance(key, str) else key.__name__


def _option(value: Any) -> int:
    if type(value) in _USUAL_INTEGERS and 0 <= (option := int(value)) <= _LARGEST_OPTION:
        return option
    if isinstance(value, type):  # nmmo's own: North, Melee, or a price or token, whose `val` counts from 1
        return value.val - 1 if hasattr(value, "val") else _NAMED_OPTIONS[value.__name__.upper()]
    return max(LEFT_OUT, min(as_integer(value), _LARGEST_OPTION))


def action_row(agent: int, action: Any) -> list[int]:
    """The twelve heads and the token, from a row or from nmmo's dict, whose keys are names or nmmo's classes."""
    row = [LEFT_OUT] * (NUM_HEADS + 1)
    try:
        if isinstance(action, Mapping):
            for name, arguments in action.items():
                columns = _COLUMNS.get(_name(name), {})
                for argument, value in arguments.items():
                    if (column := columns.get(_name(argument))) is not None:
                        row[column] = _option(value)
                    else:  # nmmo ignores it too, and programs rely on that
                        warnings.warn(
                            f"There is no action {_name(name)}.{_name(argument)}. It is ignored.", stacklevel=2
                        )
            return row
        options = [_option(value) for value in (action.tolist() if isinstance(action, np.ndarray) else action)]
        if len(options) in (NUM_HEADS, NUM_HEADS + 1):
            return options + row[len(options) :]
    except (AttributeError, KeyError, TypeError, ValueError):
        pass
    raise UserError(
        f"Agent {agent}'s action should be like {{'Move': {{'Direction': 0}}}}, with the names of its action space, "
        f"or {NUM_HEADS} integers and perhaps a token. It is {reprlib.repr(action)}."
    )
