"""What agents and NPCs have in common: a table row, a place, skills and gold."""

import numpy as np

from nmmo_common.compute.device_functions import device_function
from nmmo_sim.game import MAP_MIDDLE, MAP_SIDE, MAX_AGENTS, Event, Skill
from nmmo_sim.native.state.events import log
from nmmo_sim.native.state.layout import INT16_MAX, NONE, STYLES
from nmmo_sim.native.state.records import Entity, World
from nmmo_sim.native.state.table_rows import release_row

TILE_STEP = np.array([-MAP_SIDE, MAP_SIDE, 1, -1, 0])  # by Direction
NEIGHBOURS = (-MAP_SIDE, MAP_SIDE, -1, 1)  # in the order in which nmmo fishes
_SKILLS = len(Skill)


@device_function
def place_entity(w: World, slot: int, table_row: int, entity_id: int, tile: int) -> Entity:
    entity = w.entities[slot]
    for column in range(len(entity.columns)):
        entity.columns[column] = 0
    entity.id, entity.table_row = entity_id, table_row
    entity.row, entity.col = divmod(tile, MAP_SIDE)
    restore(w, entity)
    entity.quarry = NONE
    w.slot_in_row[table_row] = slot
    return entity


@device_function
def restore(w: World, entity: Entity) -> None:
    entity.health = w.rules.PLAYER_BASE_HEALTH
    entity.food = entity.water = w.rules.RESOURCE_BASE * w.rules.RESOURCE_SYSTEM_ENABLED


@device_function
def heal(w: World, entity: Entity, amount: int) -> None:
    entity.health = min(entity.health + amount, w.rules.PLAYER_BASE_HEALTH)


@device_function
def can_act(entity: Entity) -> bool:
    return entity.health > 0 and entity.freeze == 0


@device_function
def is_immortal(w: World, slot: int) -> bool:
    return 0 <= slot < MAX_AGENTS and w.players[slot].immortal


@device_function
def remove_entity(w: World, entity: Entity) -> None:
    w.slot_in_row[entity.table_row] = NONE
    release_row(w.entity_rows, entity.table_row)


@device_function
def age(w: World, entity: Entity, item_level: int) -> None:
    """The first thing in a tick, so `attacker_id` and `item_level` show a tick late."""
    if entity.damage == 0:
        entity.attacker_id = 0
    entity.item_level = item_level * w.rules.EQUIPMENT_SYSTEM_ENABLED
    entity.freeze -= entity.freeze > 0
    entity.damage = 0
    entity.time_alive += 1


@device_function
def tile_of(entity: Entity) -> int:
    return entity.row * MAP_SIDE + entity.col


@device_function
def distance(a: Entity, b: Entity) -> int:
    return max(abs(a.row - b.row), abs(a.col - b.col))


@device_function
def distance_to_middle(entity: Entity) -> int:
    return max(abs(entity.row - MAP_MIDDLE), abs(entity.col - MAP_MIDDLE))


@device_function
def in_combat(w: World, entity: Entity) -> bool:
    return entity.latest_combat_tick > 0 and w.tick - entity.latest_combat_tick < w.rules.COMBAT_STATUS_DURATION


@device_function
def _highest_level(entity: Entity, skills: int) -> int:
    level = 0
    for skill in range(skills):
        level = max(level, entity.skills[skill].level)
    return level


@device_function
def top_level(entity: Entity) -> int:
    return _highest_level(entity, _SKILLS)


@device_function
def combat_level(entity: Entity) -> int:
    return _highest_level(entity, STYLES)


@device_function
def level_at(w: World, experience: int) -> int:
    level = 0
    while level < w.rules.PROGRESSION_LEVEL_MAX and experience >= w.rules.PROGRESSION_EXP_THRESHOLD[level]:
        level += 1
    return level


@device_function
def gain_experience(w: World, entity: Entity, skill_id: int, amount: int) -> None:
    if not w.rules.PROGRESSION_SYSTEM_ENABLED:
        return
    skill = entity.skills[skill_id - 1]
    skill.exp = min(skill.exp + amount, INT16_MAX)
    level = level_at(w, skill.exp)
    if level > skill.level:
        skill.level = level
        event = log(w, entity, Event.LEVEL_UP)
        event.type, event.level = skill_id, skill.level


@device_function
def pay(giver: Entity, taker: Entity, amount: int) -> None:
    giver.gold -= amount
    taker.gold = min(taker.gold + amount, INT16_MAX)
