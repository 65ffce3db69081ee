"""Checking what callers pass to an environment, and turning their actions into rows of integers."""

import reprlib
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from curriculum_generation.builtin import BUILTIN_SETS
from nmmo_common.errors import UserError, suggest
from nmmo_lab.config.settings import without_effect
from nmmo_sim.action_dicts import ACTION_COLUMNS, as_integer, as_option, name_of_key
from nmmo_sim.actions import LEFT_OUT, NUM_HEADS
from nmmo_sim.games.setups import drawn_task_kinds
from nmmo_sim.in_effect import settings_without_effect
from nmmo_sim.settings import EnvSettings

# A row of actions has an option for each head, and may have a token after them.
NUM_COLUMNS_WITH_TOKEN = NUM_HEADS + 1
_ROW_LENGTHS = (NUM_HEADS, NUM_COLUMNS_WITH_TOKEN)

_OPTION_OF_API_TEST = "options"  # PettingZoo's test of an environment passes this to `reset`, and means nothing by it.


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Refuse a value that is not one of the choices, and suggest the nearest."""
    if not isinstance(value, str) or value not in choices:
        raise UserError(f"There is no {name} {value!r}. {suggest(str(value), choices)}")


def warn_of_ignored_options(options: Mapping[Any, Any], obeyed: Collection[str], map_id: Any) -> None:
    """Warn of the options of `reset` that are not obeyed, and of an argument `map_id` that one of them overrides."""
    for key in options:
        if key not in obeyed and key != _OPTION_OF_API_TEST:
            message = f"reset() ignores the option {key!r}. It takes {', '.join(obeyed)}."
            if "task" in str(key):
                message += " Tasks are drawn from the environment's `curriculum`, which may be a file of one task."
            warnings.warn(message, stacklevel=2)
    if map_id and options.get("map_id") and options["map_id"] != map_id:
        warnings.warn(f"reset() ignores map_id={map_id}, since its options have a map_id too.", stacklevel=2)


def warn_of_unused_keywords(curriculum: object, env: EnvSettings, reward_settings: Collection[str]) -> None:
    """Warn of the keywords that an environment accepts and does not obey."""
    unused = [key for key in without_effect(EnvSettings) if key in env.model_fields_set]
    for name, reason in settings_without_effect(env).items():
        key = name.removeprefix("env.")
        if key in env.model_fields_set:
            unused.append(f"{key} in {env.game}, since {reason}")
    if "eval_mode" in reward_settings:  # It changes only what nmmo-lab's own trainer logs.
        unused.append("reward_settings' eval_mode")
    is_set_for_agents = curriculum in BUILTIN_SETS and curriculum not in ("training", "team")
    if is_set_for_agents and drawn_task_kinds(env.setups) == {"team"}:
        unused.append(f"the curriculum {curriculum}, since {env.game} draws from the set team")
    if unused:
        warnings.warn(f"These have no effect on an environment: {'; '.join(unused)}.", stacklevel=2)


def optional_integer(name: str, value: Any) -> int | None:
    """Return an argument that must be a whole number or None."""
    if value is None:
        return None
    try:
        return as_integer(value)
    except ValueError:
        raise UserError(f"{name} is {value!r}, and should be a whole number.") from None


def action_array(actions: Any, shape: tuple[int, ...], subject: str) -> np.ndarray:
    """Return rows of actions as an array of int64.

    Args:
        actions: What the caller gave.
        shape: The shape of the action space. Whether or not that has tokens, the rows may have them or not.
        subject: How an error's message begins, as in "The actions".
    """
    try:
        array = np.asarray(actions)
    except ValueError:  # Its rows differ in length.
        array = np.asarray(actions, object)
    allowed_shapes = [(*shape[:-1], length) for length in _ROW_LENGTHS]
    is_integer = array.dtype.kind in "iu"
    if array.shape not in allowed_shapes or not is_integer:
        raise UserError(f"{subject} are {array.dtype} {array.shape}, and should be integers {shape}.")
    return array.astype(np.int64)


def check_action_keys(actions: Any, possible_agents: Collection[Any], kind: str, only_warn: bool = False) -> None:
    """Refuse actions that are not a dict by agent. An agent that has ended may still be given one, which is ignored.

    Args:
        actions: What the caller gave.
        possible_agents: All the keys that the dict may have.
        kind: The word for a key in messages: "agent" or "team".
        only_warn: Whether an unknown key gets a warning instead of an error.
    """
    example = next(iter(possible_agents))
    if not isinstance(actions, Mapping):
        raise UserError(f"The actions are a {type(actions).__name__}, and should be a dict like {{{example!r}: ...}}.")
    unknown = actions.keys() - possible_agents
    if unknown:
        message = f"There is no {kind} {min(unknown, key=repr)!r}. Use env.possible_agents, such as {example!r}."
        if not only_warn:
            raise UserError(message)
        warnings.warn(f"{message} Its action is ignored.", stacklevel=3)


def action_row(agent: int, action: Any) -> list[int]:
    """Return one agent's action as a row of twelve options and a token.

    The action is such a row already, perhaps without the token, or it is nmmo's dict, whose keys are names or nmmo's
    classes. Whatever it does not give is `LEFT_OUT`.
    """
    try:
        return _row_from_dict(action) if isinstance(action, Mapping) else _row_from_sequence(action)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise UserError(
            f"Agent {agent}'s action should be like {{'Move': {{'Direction': 0}}}}, with the names of its action "
            f"space, or {NUM_HEADS} integers and perhaps a token. It is {reprlib.repr(action)}."
        ) from None


def _row_from_dict(action: Mapping[Any, Any]) -> list[int]:
    row = [LEFT_OUT] * NUM_COLUMNS_WITH_TOKEN
    for action_key, arguments in action.items():
        action_name = name_of_key(action_key)
        for argument_key, value in arguments.items():
            argument_name = name_of_key(argument_key)
            column = ACTION_COLUMNS.get((action_name, argument_name))
            if column is None:  # nmmo ignores an unknown name too, and programs rely on that.
                warnings.warn(f"There is no action {action_name}.{argument_name}. It is ignored.", stacklevel=3)
            else:
                row[column] = as_option(value)
    return row


def _row_from_sequence(action: Any) -> list[int]:
    values = action.tolist() if isinstance(action, np.ndarray) else action
    row = [as_option(value) for value in values]
    if len(row) not in _ROW_LENGTHS:
        raise ValueError(action)
    if len(row) == NUM_HEADS:
        row.append(LEFT_OUT)
    return row
