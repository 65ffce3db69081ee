"""nmmo's observation and action spaces."""

from collections.abc import Callable

import numpy as np
from gymnasium import spaces

from nmmo_sim import game
from nmmo_sim.actions import HEADS, OPTION_COUNTS


def _by_head(space_of: Callable[[int], spaces.Space]) -> spaces.Dict:
    actions = dict.fromkeys(head.action for head in HEADS)
    return spaces.Dict(
        {name: spaces.Dict({h.argument: space_of(h.options) for h in HEADS if h.action == name}) for name in actions}
    )


def action_space() -> spaces.Dict:
    return _by_head(spaces.Discrete)


def flat_action_space(*leading: int) -> spaces.MultiDiscrete:
    """The same twelve choices as a row, in the order of `Head`, which is alphabetical."""
    return spaces.MultiDiscrete(np.broadcast_to(OPTION_COUNTS, (*leading, len(HEADS))))


def observation_space(num_agents: int, task_size: int) -> spaces.Dict:
    def box(*shape: int, dtype: type = np.int16) -> spaces.Box:
        return spaces.Box(-(2**15), 2**15 - 1, shape, dtype)

    return spaces.Dict(
        {
            "CurrentTick": spaces.Discrete(2**15 - 1),
            "AgentId": spaces.Discrete(num_agents + 1),
            "Tile": box(game.VIEW_TILES, 3),
            "Entity": box(game.ENTITIES_IN_VIEW, game.ENTITY_COLUMNS),
            "Inventory": box(game.INVENTORY_SIZE, game.ITEM_COLUMNS),
            "Market": box(game.MARKET_SIZE, game.ITEM_COLUMNS),
            "Task": box(task_size, dtype=np.float16),
            "ActionTargets": _by_head(lambda options: spaces.Box(0, 1, (options,), np.int8)),
        }
    )
