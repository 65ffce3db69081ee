"""The features of what a head can point at: another entity or an item, as it matters to the agent."""

import numpy as np

from agent_zoo.swift.fields import EntityRow, ItemRow
from agent_zoo.swift.stats import (
    ATTACKER,
    EQUIPPED,
    FOOD,
    GEAR_LEVEL,
    GOLD,
    HEALTH,
    ID,
    ITEM_LEVEL,
    ITEM_TYPE,
    NOT_WORN,
    NPC_TYPE,
    PRICE,
    QUANTITY,
    REACH,
    SAFE_HEALTH_LEFT,
    SLOT_OF_ITEM,
    STYLES,
    WATER,
    best_level,
    damage_from,
    distance,
    health_left,
    hits_to_kill,
    log_scale,
    skill_level,
)
from nmmo_common.compute.device_functions import Record, device_function
from nmmo_sim.game import FULL, INVENTORY_SIZE, ITEM_TYPES, MAX_LEVEL, SKILL_OF_ITEM, VISION, Item, ItemColumn

# By item type: the skill that using it takes, counted from 0, or -1 if any skill will do.
_SKILL_OF_ITEM = np.full(ITEM_TYPES, -1)
for _item, _skill in SKILL_OF_ITEM.items():
    _SKILL_OF_ITEM[_item] = _skill - 1


@device_function
def danger_of(stats: Record, other: np.ndarray) -> float:
    """Return the damage of another entity's hit on the agent, scaled to the range from 0 to 2."""
    return min(damage_from(stats, other) / 25, 2.0)


@device_function
def summarize_entity(stats: Record, own: np.ndarray, other: np.ndarray, out: np.ndarray) -> tuple[float, float]:
    """Write the summary part of an `EntityRow`. Return the hits that a kill would take, and the health left after."""
    gap = distance(own, other)
    hits = hits_to_kill(stats, other)
    health = health_left(stats, own, other, hits)
    out[EntityRow.ONE.value] = 1
    out[EntityRow.NEARNESS.value] = 1 - gap / VISION
    out[EntityRow.IS_IN_REACH.value] = gap <= REACH
    out[EntityRow.WOUNDS.value] = 1 - other[HEALTH] / FULL
    out[EntityRow.LEVEL.value] = 2 * best_level(other, STYLES) / MAX_LEVEL
    out[EntityRow.DAMAGE_FROM.value] = danger_of(stats, other)
    out[EntityRow.HITS_TO_KILL.value] = min(hits / 10, 2.0)
    out[EntityRow.HEALTH_LEFT.value] = health
    out[EntityRow.ATTACKS_ME.value] = own[ATTACKER] == other[ID]
    out[EntityRow.ATTACKED_BY_ME.value] = other[ATTACKER] == own[ID]
    return hits, health


@device_function
def describe_entity(stats: Record, own: np.ndarray, other: np.ndarray, out: np.ndarray) -> None:
    """Write a whole `EntityRow`."""
    hits, health = summarize_entity(stats, own, other, out)
    out[EntityRow.NPC_TYPE.value + other[NPC_TYPE]] = 1
    out[EntityRow.DIES_IN_ONE_HIT.value] = hits <= 1
    out[EntityRow.IS_BEATABLE.value] = health > SAFE_HEALTH_LEFT
    out[EntityRow.GOLD.value] = log_scale(other[GOLD])
    out[EntityRow.GEAR.value] = log_scale(other[GEAR_LEVEL])
    out[EntityRow.ATTACKED_BY_ANOTHER.value] = other[ATTACKER] != 0 and other[ATTACKER] != own[ID]


@device_function
def _relief(own: np.ndarray, item: np.ndarray) -> float:
    """Return how much the agent lacks what an item restores."""
    relief = 0.0
    if item[ItemColumn.HEALTH_RESTORE.value] > 0:
        relief += 1 - own[HEALTH] / FULL
    if item[ItemColumn.RESOURCE_RESTORE.value] > 0:
        relief += 1 - min(own[FOOD], own[WATER]) / FULL
    return relief


@device_function
def describe_item(stats: Record, own: np.ndarray, item: np.ndarray, is_carried: bool, out: np.ndarray) -> None:
    """Write an `ItemRow`."""
    item_type = item[ITEM_TYPE]
    level = item[ITEM_LEVEL]
    out[ItemRow.ONE.value] = 1
    out[ItemRow.KIND.value + item_type - Item.HAT.value] = 1
    out[ItemRow.IS_EQUIPPED.value] = item[EQUIPPED]
    out[ItemRow.LEVEL.value] = 2 * level / MAX_LEVEL
    out[ItemRow.QUANTITY.value] = log_scale(item[QUANTITY] - 1)
    out[ItemRow.RELIEF.value] = _relief(own, item)
    out[ItemRow.PRICE.value] = 2 * log_scale(item[PRICE] - 1)
    out[ItemRow.FRACTION_OF_GOLD.value] = min(item[PRICE] / max(own[GOLD], 1), 1.0)

    # How it compares with what the agent wears and holds.
    slot = SLOT_OF_ITEM[item_type]
    if slot != NOT_WORN:
        out[ItemRow.FILLS_EMPTY_SLOT.value] = stats.worn_level[slot] == 0
        out[ItemRow.BETTER_THAN_WORN.value] = level > stats.worn_level[slot]
        out[ItemRow.WORSE_THAN_WORN.value] = level < stats.worn_level[slot]
    others_held = stats.num_held[item_type] - (1 if is_carried else 0)
    out[ItemRow.OTHERS_HELD.value] = min(others_held, 3) / 2
    out[ItemRow.WORSE_THAN_HELD.value] = level < stats.best_held[item_type]
    out[ItemRow.BETTER_THAN_HELD.value] = level > stats.best_held[item_type]
    out[ItemRow.INVENTORY_IS_FULL.value] = stats.num_carried == INVENTORY_SIZE

    # Whether the agent has the skill for it.
    skill = _SKILL_OF_ITEM[item_type]
    if skill >= 0:
        out[ItemRow.IS_USABLE.value] = level <= skill_level(own, skill)
        out[ItemRow.SKILL_LEVEL.value] = 2 * skill_level(own, skill) / MAX_LEVEL
    else:
        out[ItemRow.IS_USABLE.value] = level <= stats.top_level
