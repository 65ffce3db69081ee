"""Finding an agent, its neighbours and its legal options in nmmo's observation."""

import reprlib
from collections.abc import Mapping
from types import SimpleNamespace

import numpy as np

from nmmo_common.errors import UserError
from nmmo_sim.game import EntityColumn, ItemColumn
from nmmo_sim.padded import GAME_FACTS, Observation, used_rows

_ENTITY_FIELDS = [column.name.lower() for column in EntityColumn]
_ITEM_FIELDS = [column.name.lower() for column in ItemColumn]


def me(observation: Observation) -> SimpleNamespace:
    """Return the agent's own entity row, with an attribute for each `EntityColumn`. A dead agent's are all 0.

    Args:
        observation: One agent's observation, in nmmo's format.

    Example:
        ```python
        is_thirsty = me(observation).water < 50
        ```
    """
    require_observation(observation)
    entities = observation["Entity"]
    own_row = np.argmax(entities[:, EntityColumn.ID] == observation["AgentId"])
    return _named(_ENTITY_FIELDS, entities[own_row].tolist())


def others(observation: Observation) -> list[SimpleNamespace]:
    """Return the other agents and the NPCs in view, nearest first, each as `me` has it. An NPC's id is negative.

    Args:
        observation: One agent's observation, in nmmo's format.

    Example:
        ```python
        npcs = [other for other in others(observation) if other.id < 0]
        ```
    """
    own = me(observation)
    entities = [_named(_ENTITY_FIELDS, row) for row in used_rows(observation["Entity"]).tolist()]
    # Reach is a square, so the larger of the two offsets is the distance.
    return sorted(
        (entity for entity in entities if entity.id != own.id),
        key=lambda entity: max(abs(entity.row - own.row), abs(entity.col - own.col)),
    )


def items_in(observation: Observation, table: str) -> list[SimpleNamespace]:
    """Return the items of "Inventory" or "Market", in the order of their options. A game without items has none."""
    if table not in observation:
        return []
    return [_named(_ITEM_FIELDS, row) for row in used_rows(observation[table]).tolist()]


def legal_options(observation: Observation, action: str, argument: str) -> list[int]:
    """Return the options of a head that its mask allows, but for the last, which is to stay or to do nothing."""
    mask = observation["ActionTargets"].get(action, {}).get(argument)
    return [] if mask is None else np.flatnonzero(mask[:-1]).tolist()


def game_facts(observation: Observation) -> dict[str, int]:
    """Return the `GAME_FACTS` of the observation `Game`, or nothing in the default game, which lacks it."""
    return dict(zip(GAME_FACTS, observation["Game"].tolist(), strict=False)) if "Game" in observation else {}


def require_observation(observation: object) -> None:
    """Refuse anything but one agent's observation, such as the dict of all agents' or a batch."""
    if not isinstance(observation, Mapping) or np.ndim(observation.get("Entity", ())) != 2:
        raise UserError(
            f"This takes one agent's observation, as in observations[agent_id], and got {reprlib.repr(observation)}."
        )


def _named(fields: list[str], row: list[int]) -> SimpleNamespace:
    return SimpleNamespace(**dict(zip(fields, row, strict=True)))
