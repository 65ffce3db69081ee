"""Turning what a user's player returned into rows of actions.

Whatever nmmo would play or ignore is played or ignored here, even if the masks forbid it. What is in no form that nmmo
could read raises `MalformedAction`.
"""

import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from agent_zoo.core.players.own.errors import MalformedAction
from nmmo_common.errors import suggest
from nmmo_sim.action_dicts import ACTION_COLUMNS, MAX_OPTION, as_integer, as_option, name_of_key
from nmmo_sim.actions import HEADS, LEFT_OUT, NUM_HEADS, PointerTarget

ROW_LENGTH = NUM_HEADS + 1  # The token follows the heads.

# The column of each argument, by nmmo's names for the action and then for the argument.
_COLUMNS_OF_ACTION = {
    action: {argument: column for (other, argument), column in ACTION_COLUMNS.items() if other == action}
    for action, _ in ACTION_COLUMNS
}
# For each head that points, the field of an agent's record that counts what it can point at.
_COUNT_FIELDS = {
    PointerTarget.ENTITIES: "seen_count",
    PointerTarget.INVENTORY: "inventory_count",
    PointerTarget.MARKET: "market_count",
}
_COUNT_FIELD_OF_COLUMN = {column: _COUNT_FIELDS[head.points_at] for column, head in enumerate(HEADS) if head.points_at}
_NO_ACTION = [LEFT_OUT] * ROW_LENGTH

Warn = Callable[[str], None]


def rows_from_dicts(actions: Any, agents: np.ndarray, warn: Warn) -> np.ndarray:
    """Return int32 [agents, ROW_LENGTH] from `{id: nmmo's action}`.

    Args:
        actions: What `act` returned.
        agents: The records of the agents whose observations it was given.
        warn: Is told of each part that nmmo would pass over in silence, and that is probably a slip.
    """
    if not isinstance(actions, Mapping):
        raise MalformedAction(f"{reprlib.repr(actions)}, and should return a dict like {{id: action}}.")
    for key in actions:
        if not isinstance(key, int | np.integer):
            warn(f"returned an action for a key of type {type(key).__name__}, which is no agent's id.")

    rows = []
    for row, agent_id in enumerate(agents["id"].tolist()):
        if agent_id not in actions:
            rows.append(_NO_ACTION)
            continue
        action = actions[agent_id]
        try:
            rows.append(_row_from_dict(action, agents, row, warn))
        except MalformedAction as reason:
            raise MalformedAction(f"{reprlib.repr(action)} for agent {agent_id}. {reason}") from None
    return np.array(rows, np.int32)


def _row_from_dict(action: Any, agents: np.ndarray, row: int, warn: Warn) -> list[int]:
    options = _NO_ACTION.copy()
    for name, arguments in _by_name(action).items():
        columns = _COLUMNS_OF_ACTION.get(name)
        if columns is None:
            warn(f"returned the action {name!r}, which does not exist. {suggest(name, _COLUMNS_OF_ACTION)}")
            continue
        values = _by_name(arguments)
        if values.keys() != columns.keys():
            raise MalformedAction(f"{name} takes exactly these arguments: {', '.join(columns)}.")
        for argument, value in values.items():
            column = columns[argument]
            try:
                options[column] = as_option(value)
            except (KeyError, ValueError):
                raise MalformedAction(f"{name}.{argument} should be a whole number.") from None
            if options[column] < 0 and column in _COUNT_FIELD_OF_COLUMN:
                # nmmo indexes a list with this number, and so counts a negative one from the end.
                count = int(agents[_COUNT_FIELD_OF_COLUMN[column]][row])
                options[column] = max(count + as_integer(value), LEFT_OUT)
    return options


def _by_name(given: Any) -> dict[str, Any]:
    """Return an action, or its arguments, with names in place of any of nmmo's classes among the keys."""
    try:
        return {name_of_key(key): value for key, value in given.items()}
    except AttributeError:
        raise MalformedAction("An action should be a dict like {'Move': {'Direction': 0}}.") from None


def rows_from_array(actions: Any, num_agents: int) -> np.ndarray:
    """Return int32 [agents, ROW_LENGTH] from what `act_frame` returned, which may lack the token's column."""
    expected = f"should return integers of shape ({num_agents}, {NUM_HEADS}), or {ROW_LENGTH} wide with tokens."
    try:
        array = np.asarray(actions)
    except (TypeError, ValueError, RuntimeError):
        raise MalformedAction(f"{reprlib.repr(actions)}, and {expected}") from None
    if array.dtype.kind not in "iu" or array.shape not in ((num_agents, NUM_HEADS), (num_agents, ROW_LENGTH)):
        returned = f"{array.dtype} of shape {array.shape}" if array.ndim else reprlib.repr(actions)
        raise MalformedAction(f"{returned}, and {expected}")

    rows = np.full((num_agents, ROW_LENGTH), LEFT_OUT, np.int32)
    rows[:, : array.shape[1]] = array.astype(np.int64).clip(LEFT_OUT, MAX_OPTION)
    return rows
