"""nmmo's observation and action spaces, as Gymnasium spaces."""

from collections.abc import Callable

import numpy as np
from gymnasium import spaces

from nmmo_sim import game
from nmmo_sim.actions import HEADS, TOKENS, HeadSpec, PointerTarget
from nmmo_sim.frame import HEARD_COLUMNS
from nmmo_sim.padded import GAME_WIDTH, Extras

_TOKEN_HEAD = HeadSpec("Comm", "Token", TOKENS, PointerTarget.NONE)
_INT16_MIN = -(2**15)
_INT16_MAX = 2**15 - 1


def heads_of(extras: Extras) -> tuple[HeadSpec, ...]:
    """Return the twelve heads of an action, followed by the token's in a game with messages."""
    return (*HEADS, _TOKEN_HEAD) if extras.communication else HEADS


def action_space(extras: Extras) -> spaces.Dict:
    """Return nmmo's action space, whose actions are like `{"Move": {"Direction": 0}}`."""
    return _space_by_head(extras, spaces.Discrete)


def flat_action_space(extras: Extras, *leading_shape: int) -> spaces.MultiDiscrete:
    """Return the space of actions as rows: the twelve heads in the order of `Head`, and then any token."""
    options_per_head = [head.options for head in heads_of(extras)]
    return spaces.MultiDiscrete(np.broadcast_to(options_per_head, (*leading_shape, len(options_per_head))))


def observation_space(num_agents: int, task_size: int, extras: Extras) -> spaces.Dict:
    """Return the space of one agent's padded observation."""
    tile_columns = 4 if extras.fog else 3  # They are the row, the column, the material and the fog.
    by_key: dict[str, spaces.Space] = {}
    if extras.game:
        by_key["Game"] = _nmmo_box(GAME_WIDTH)
    if extras.communication:
        by_key["Communication"] = _nmmo_box(game.TEAMMATES_HEARD, len(HEARD_COLUMNS))
    by_key |= {
        "CurrentTick": spaces.Discrete(_INT16_MAX),
        "AgentId": spaces.Discrete(num_agents + 1),
        "Tile": _nmmo_box(game.VIEW_TILES, tile_columns),
        "Entity": _nmmo_box(game.ENTITIES_IN_VIEW, game.ENTITY_COLUMNS),
        "Inventory": _nmmo_box(game.INVENTORY_SIZE, game.ITEM_COLUMNS),
        "Market": _nmmo_box(game.MARKET_SIZE, game.ITEM_COLUMNS),
        "Task": _nmmo_box(task_size, dtype=np.float16),
        "ActionTargets": _space_by_head(extras, _mask_box),
    }
    return spaces.Dict(by_key)


def float32_box(shape: tuple[int, ...]) -> spaces.Box:
    """Return a box of float32 that holds any value of nmmo's arrays, even one that float16 has rounded up."""
    return spaces.Box(_INT16_MIN, _INT16_MAX + 1, shape, np.float32)


def _nmmo_box(*shape: int, dtype: type = np.int16) -> spaces.Box:
    """Return a box with the bounds that nmmo gives all its arrays."""
    return spaces.Box(_INT16_MIN, _INT16_MAX, shape, dtype)


def _mask_box(num_options: int) -> spaces.Box:
    return spaces.Box(0, 1, (num_options,), np.int8)


def _space_by_head(extras: Extras, make_space: Callable[[int], spaces.Space]) -> spaces.Dict:
    """Return a space that is nested by action and argument, with `make_space(num_options)` for each head."""
    by_action: dict[str, dict[str, spaces.Space]] = {}
    for head in heads_of(extras):
        by_action.setdefault(head.action, {})[head.argument] = make_space(head.options)
    return spaces.Dict({action: spaces.Dict(by_argument) for action, by_argument in by_action.items()})
