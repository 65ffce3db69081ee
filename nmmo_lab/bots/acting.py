"""Parts of nmmo's action: a step towards something, an attack on somebody, and the use of an item."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from nmmo_common.errors import UserError, suggest
from nmmo_lab.bots.reading import game_facts, items_in, legal_options, me, others, require_observation
from nmmo_sim.game import COMBAT_SKILLS, PASSABLE, VIEW_SIDE, VISION, Direction, EntityColumn, Item, Material
from nmmo_sim.games.definition import NMMO_GAMES
from nmmo_sim.padded import TILE_MATERIAL, Observation
from nmmo_sim.scripted import steering

Action = dict[str, dict[str, int]]

_MATERIALS = {material.name.lower(): material for material in Material} | {"foliage": Material.FOILAGE}
_ITEMS = {item.name.lower(): item for item in Item}
_STYLES = {skill.name.lower(): option for option, skill in enumerate(COMBAT_SKILLS)}

_GOAL_APPEAL = float(VIEW_SIDE**2)  # No way within the view has so many steps, so the goal is always worth them.
# In this game and those after it in NMMO_GAMES, no agent can step onto an occupied tile.
_FIRST_MINIGAME = NMMO_GAMES.index("RacetoCenter")


def step_towards(observation: Observation, goal: tuple[int, int] | str | Material) -> Action:
    """Return the first move of the shortest way to a tile or to a material. The way keeps within the view.

    Args:
        observation: One agent's observation, in nmmo's format.
        goal: A tile as (row, column), or a material such as "water" or "foliage". An agent goes beside a material that
            it cannot stand on, which is how it drinks and fishes. For a tile that is out of view or cannot be reached,
            it goes to the nearest one that can.

    Returns:
        `{"Move": {"Direction": direction}}`, which is to stay if the agent is there. It is `{}` if no such material
            can be reached, or if no step leads nearer to the tile.

    Example:
        ```python
        action = step_towards(observation, "foliage") or step_towards(observation, (80, 80))
        ```
    """
    own = me(observation)
    materials = _materials_in_view(observation)
    if isinstance(goal, str | Material):
        material = _look_up("material", goal, _MATERIALS)
        is_goal = materials == material
        if not PASSABLE[material]:
            is_goal = steering.beside(is_goal[None])[0]
        appeal = _GOAL_APPEAL * is_goal
    else:
        row, col = _tile(goal)
        offsets = np.arange(VIEW_SIDE) - VISION
        distances = abs(own.row + offsets - row)[:, None] + abs(own.col + offsets - col)
        is_goal = distances == 0
        appeal = -_GOAL_APPEAL * distances

    is_free = PASSABLE[materials]
    if game_facts(observation).get("game", 0) >= _FIRST_MINIGAME:
        for other in others(observation):
            is_free[other.row - own.row + VISION, other.col - own.col + VISION] = False

    [direction] = steering.step_towards(is_free[None], appeal[None]).tolist()
    if direction == Direction.STAY and not is_goal[VISION, VISION]:
        return {}
    return {"Move": {"Direction": direction}}


def attack(observation: Observation, target_id: int, style: str = "melee") -> Action:
    """Return an attack on an agent or an NPC, or `{}` if it is out of reach or cannot be attacked.

    Args:
        observation: One agent's observation, in nmmo's format.
        target_id: The id of the agent or the NPC. nmmo's action instead takes its row in the observation.
        style: "melee", "range" or "mage".

    Example:
        ```python
        action = attack(observation, prey.id, "mage") or step_towards(observation, (prey.row, prey.col))
        ```
    """
    require_observation(observation)
    style_option = _look_up("style", style, _STYLES)
    if not isinstance(target_id, int | np.integer):
        raise UserError(f"target_id is {target_id!r}, and should be the id of an agent or an NPC.")
    for option in legal_options(observation, "Attack", "Target"):
        if observation["Entity"][option, EntityColumn.ID] == target_id:
            return {"Attack": {"Style": style_option, "Target": option}}
    return {}


def use(observation: Observation, item: str | Item) -> Action:
    """Return the action that consumes or equips the agent's best usable item of a type, or `{}` if there is none.

    It is also `{}` if the best is equipped already, since using it again would take it off.

    Args:
        observation: One agent's observation, in nmmo's format.
        item: A type of item, such as "ration" or "hat".

    Example:
        ```python
        action = use(observation, "potion") if me(observation).health < 50 else {}
        ```
    """
    require_observation(observation)
    item_type = _look_up("item", item, _ITEMS)
    inventory = items_in(observation, "Inventory")
    usable = legal_options(observation, "Use", "InventoryItem")
    options = [option for option in usable if inventory[option].type_id == item_type]
    if not options:
        return {}
    best = max(options, key=lambda option: (inventory[option].level, inventory[option].equipped))
    return {} if inventory[best].equipped else {"Use": {"InventoryItem": best}}


def _materials_in_view(observation: Observation) -> np.ndarray:
    """Return [VIEW_SIDE, VIEW_SIDE]. A smaller view than usual is framed in void."""
    materials = observation["Tile"][:, TILE_MATERIAL]
    side = math.isqrt(len(materials))
    square = materials.reshape(side, side)
    return square if side == VIEW_SIDE else np.pad(square, (VIEW_SIDE - side) // 2)


def _look_up(kind: str, given: Any, by_name: Mapping[str, Any]) -> Any:
    """Return what a name or a member of an enum stands for."""
    name = str(getattr(given, "name", given)).lower()
    if name not in by_name:
        raise UserError(f"There is no {kind} {given!r}. {suggest(name, by_name)}")
    return by_name[name]


def _tile(goal: Any) -> tuple[int, int]:
    try:
        row, col = goal
        return int(row), int(col)
    except (TypeError, ValueError):
        raise UserError(f"The goal is {goal!r}, and should be a tile as (row, column), or a material's name.") from None
