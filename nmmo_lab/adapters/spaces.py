"""nmmo's observation and action spaces."""

from collections.abc import Callable

import numpy as np
from gymnasium import spaces

from nmmo_sim import game
from nmmo_sim.actions import HEADS, TOKENS, HeadSpec, PointerTarget
from nmmo_sim.frame import HEARD_COLUMNS
from nmmo_sim.padded import GAME_WIDTH, Extras

TOKEN_HEAD = HeadSpec("Comm", "Token", TOKENS, PointerTarget.NONE)


def heads_of(extras: Extras) -> tuple[HeadSpec, ...]:
    return (*HEADS, TOKEN_HEAD) if extras.communication else HEADS


def _by_head(extras: Extras, space_of: Callable[[int], spaces.Space]) -> spaces.Dict:
    heads = heads_of(extras)
    actions = dict.fromkeys(head.action for head in heads)
    return spaces.Dict(
        {name: spaces.Dict({h.argument: space_of(h.options) for h in heads if h.action == name}) for name in actions}
    )


def action_space(extras: Extras) -> spaces.Dict:
    return _by_head(extras, spaces.Discrete)


def flat_action_space(extras: Extras, *leading: int) -> spaces.MultiDiscrete:
    """The same choices as a row: the twelve in the order of `Head`, which is alphabetical, and then the token."""
    counts = [head.options for head in heads_of(extras)]
    return spaces.MultiDiscrete(np.broadcast_to(counts, (*leading, len(counts))))


def observation_space(num_agents: int, task_size: int, extras: Extras) -> spaces.Dict:
    def box(*shape: int, dtype: type = np.int16) -> spaces.Box:
        return spaces.Box(-(2**15), 2**15 - 1, shape, dtype)

    more: dict[str, spaces.Space] = {"Game": box(GAME_WIDTH)} if extras.game else {}
    if extras.communication:
        more["Communication"] = box(game.TEAMMATES_HEARD, len(HEARD_COLUMNS))
    return spaces.Dict(
        {
            **more,
            "CurrentTick": spaces.Discrete(2**15 - 1),
            "AgentId": spaces.Discrete(num_agents + 1),
            "Tile": box(game.VIEW_TILES, 3 + extras.fog),
            "Entity": box(game.ENTITIES_IN_VIEW, game.ENTITY_COLUMNS),
            "Inventory": box(game.INVENTORY_SIZE, game.ITEM_COLUMNS),
            "Market": box(game.MARKET_SIZE, game.ITEM_COLUMNS),
            "Task": box(task_size, dtype=np.float16),
            "ActionTargets": _by_head(extras, lambda options: spaces.Box(0, 1, (options,), np.int8)),
        }
    )
