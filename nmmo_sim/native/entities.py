"""What agents and NPCs have in common: a table row, a place, skills and gold."""

import numpy as np

from nmmo_common.rules import rule
from nmmo_sim.game import FULL, MAP_MIDDLE, MAP_SIDE, MAX_LEVEL, Event, Skill
from nmmo_sim.native.events import log
from nmmo_sim.native.layout import INT16_MAX, NONE, STYLES
from nmmo_sim.native.records import Entity, World
from nmmo_sim.native.rows import release_row

TILE_STEP = np.array([-MAP_SIDE, MAP_SIDE, 1, -1, 0])  # by Direction
NEIGHBOURS = (-MAP_SIDE, MAP_SIDE, -1, 1)  # in the order in which nmmo fishes
COMBAT_TICKS = 3
_SKILLS = len(Skill)
# The experience at which each level is left behind
_LEVEL_UP_AT = np.cumsum([0] + [round(90 * level**0.5) for level in range(1, MAX_LEVEL)])


@rule
def place_entity(w: World, slot: int, table_row: int, entity_id: int, tile: int) -> Entity:
    entity = w.entities[slot]
    for column in range(len(entity.columns)):
        entity.columns[column] = 0
    entity.id, entity.table_row = entity_id, table_row
    entity.row, entity.col = divmod(tile, MAP_SIDE)
    entity.health = entity.food = entity.water = FULL
    entity.quarry = NONE
    w.slot_in_row[table_row] = slot
    return entity


@rule
def remove_entity(w: World, entity: Entity) -> None:
    w.slot_in_row[entity.table_row] = NONE
    release_row(w.entity_rows, entity.table_row)


@rule
def age(entity: Entity, item_level: int) -> None:
    """The first thing in a tick, so `attacker_id` and `item_level` show a tick late."""
    if entity.damage == 0:
        entity.attacker_id = 0
    entity.item_level = item_level
    entity.damage = 0
    entity.time_alive += 1


@rule
def tile_of(entity: Entity) -> int:
    return entity.row * MAP_SIDE + entity.col


@rule
def distance(a: Entity, b: Entity) -> int:
    return max(abs(a.row - b.row), abs(a.col - b.col))


@rule
def distance_to_middle(entity: Entity) -> int:
    return max(abs(entity.row - MAP_MIDDLE), abs(entity.col - MAP_MIDDLE))


@rule
def in_combat(w: World, entity: Entity) -> bool:
    return entity.latest_combat_tick > 0 and w.tick - entity.latest_combat_tick < COMBAT_TICKS


@rule
def _highest_level(entity: Entity, skills: int) -> int:
    level = 0
    for skill in range(skills):
        level = max(level, entity.skills[skill].level)
    return level


@rule
def top_level(entity: Entity) -> int:
    return _highest_level(entity, _SKILLS)


@rule
def combat_level(entity: Entity) -> int:
    return _highest_level(entity, STYLES)


@rule
def gain_experience(w: World, entity: Entity, skill_id: int, amount: int) -> None:
    skill = entity.skills[skill_id - 1]
    skill.exp = min(skill.exp + amount, INT16_MAX)
    # No single gain spans two levels.
    if skill.level < MAX_LEVEL and skill.exp >= _LEVEL_UP_AT[skill.level]:
        skill.level += 1
        event = log(w, entity, Event.LEVEL_UP)
        event.type, event.level = skill_id, skill.level


@rule
def pay(giver: Entity, taker: Entity, amount: int) -> None:
    giver.gold -= amount
    taker.gold = min(taker.gold + amount, INT16_MAX)
