"""What agents and NPCs have in common: a table row, a position, health, skills and gold."""

import numpy as np

from nmmo_common.compute.device_functions import device_function
from nmmo_sim.game import MAP_MIDDLE, MAP_SIDE, MAX_AGENTS, Event, Skill
from nmmo_sim.native.state.events import log_event
from nmmo_sim.native.state.layout import INT16_MAX, NONE, NUM_STYLES
from nmmo_sim.native.state.records import Entity, World
from nmmo_sim.native.state.table_rows import release_row

# What to add to a tile to reach the next one, by Direction
TILE_STEP = np.array([-MAP_SIDE, MAP_SIDE, 1, -1, 0])
# The same for a tile's four neighbours, in the order in which nmmo fishes them
NEIGHBOUR_STEPS = (-MAP_SIDE, MAP_SIDE, -1, 1)
_NUM_SKILLS = len(Skill)


@device_function
def create_entity(world: World, slot: int, table_row: int, entity_id: int, tile: int) -> Entity:
    """Put a new entity on a tile, with full health, food and water and with every other column zero."""
    entity = world.entities[slot]
    for column in range(len(entity.columns)):
        entity.columns[column] = 0
    entity.id = entity_id
    entity.table_row = table_row
    entity.row, entity.col = divmod(tile, MAP_SIDE)
    entity.quarry = NONE
    refill_vitals(world, entity)
    world.slot_in_row[table_row] = slot
    return entity


@device_function
def remove_entity(world: World, entity: Entity) -> None:
    """Give up an entity's table row. Its slot keeps its values."""
    world.slot_in_row[entity.table_row] = NONE
    release_row(world.entity_rows, entity.table_row)


@device_function
def refill_vitals(world: World, entity: Entity) -> None:
    """Set health, food and water to their full values."""
    rules = world.rules
    full = rules.RESOURCE_BASE if rules.RESOURCE_SYSTEM_ENABLED else 0
    entity.health = rules.PLAYER_BASE_HEALTH
    entity.food = full
    entity.water = full


@device_function
def heal(world: World, entity: Entity, amount: int) -> None:
    entity.health = min(entity.health + amount, world.rules.PLAYER_BASE_HEALTH)


@device_function
def can_act(entity: Entity) -> bool:
    return entity.health > 0 and entity.freeze == 0


@device_function
def is_immortal(world: World, slot: int) -> bool:
    """Return whether a slot holds an agent that cannot be hurt. Any other number, such as NONE, gives False."""
    return 0 <= slot < MAX_AGENTS and world.players[slot].immortal


@device_function
def in_combat(world: World, entity: Entity) -> bool:
    """Return whether an entity has lately attacked or been attacked."""
    ticks_since_combat = world.tick - entity.latest_combat_tick
    return entity.latest_combat_tick > 0 and ticks_since_combat < world.rules.COMBAT_STATUS_DURATION


@device_function
def age_by_a_tick(world: World, entity: Entity, item_level: int) -> None:
    """Update an entity's counters, and forget the last tick's damage.

    As in nmmo, this comes first in a tick, so `attacker_id` and `item_level` show their changes a tick late.
    """
    if entity.damage == 0:
        entity.attacker_id = 0
    entity.item_level = item_level if world.rules.EQUIPMENT_SYSTEM_ENABLED else 0
    if entity.freeze > 0:
        entity.freeze -= 1
    entity.damage = 0
    entity.time_alive += 1


@device_function
def tile_of(entity: Entity) -> int:
    return entity.row * MAP_SIDE + entity.col


@device_function
def distance(a: Entity, b: Entity) -> int:
    """Return the Chebyshev distance between two entities, by which the game measures sight and reach."""
    return max(abs(a.row - b.row), abs(a.col - b.col))


@device_function
def distance_to_middle(entity: Entity) -> int:
    return max(abs(entity.row - MAP_MIDDLE), abs(entity.col - MAP_MIDDLE))


@device_function
def _highest_level(entity: Entity, num_skills: int) -> int:
    level = 0
    for skill in range(num_skills):
        level = max(level, entity.skills[skill].level)
    return level


@device_function
def top_level(entity: Entity) -> int:
    """Return an entity's highest level in any skill."""
    return _highest_level(entity, _NUM_SKILLS)


@device_function
def combat_level(entity: Entity) -> int:
    """Return an entity's highest level in melee, range or mage."""
    return _highest_level(entity, NUM_STYLES)


@device_function
def level_at(world: World, experience: int) -> int:
    """Return the level that an amount of experience earns."""
    rules = world.rules
    level = 0
    while level < rules.PROGRESSION_LEVEL_MAX and experience >= rules.PROGRESSION_EXP_THRESHOLD[level]:
        level += 1
    return level


@device_function
def gain_experience(world: World, entity: Entity, skill_id: int, amount: int) -> None:
    """Add experience to a Skill, and raise its level if that is enough."""
    if not world.rules.PROGRESSION_SYSTEM_ENABLED:
        return
    skill = entity.skills[skill_id - 1]
    skill.exp = min(skill.exp + amount, INT16_MAX)
    level = level_at(world, skill.exp)
    if level > skill.level:
        skill.level = level
        event = log_event(world, entity, Event.LEVEL_UP)
        event.type = skill_id
        event.level = skill.level


@device_function
def pay(payer: Entity, payee: Entity, amount: int) -> None:
    payer.gold -= amount
    payee.gold = min(payee.gold + amount, INT16_MAX)
