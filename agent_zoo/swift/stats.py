"""What an agent can work out from nmmo's rows: its own strength and gear, and how a fight would go.

The estimates follow nmmo's default rules of combat.
"""

import math

import numpy as np

from nmmo_common.compute.device_functions import Record, device_function
from nmmo_sim.game import COMBAT_SKILLS, FULL, ITEM_TYPES, EntityColumn, ItemColumn, NpcType, Skill

DEFAULT_HORIZON = 1024  # The ticks of a default episode, by which time is scaled in every game.
REACH = 3  # An attack reaches so many tiles.
STYLES = len(COMBAT_SKILLS)
SKILLS = len(Skill)
MELEE, RANGE, MAGE = range(STYLES)
SAFE_HEALTH_LEFT = 0.25  # A fight is worth it if it leaves this fraction of full health.

# The columns of an entity's row as plain numbers, which compiled code can index with.
ID = int(EntityColumn.ID)  # It is positive for an agent, and negative for an NPC.
NPC_TYPE = int(EntityColumn.NPC_TYPE)
ROW = int(EntityColumn.ROW)
COL = int(EntityColumn.COL)
DAMAGE = int(EntityColumn.DAMAGE)
GEAR_LEVEL = int(EntityColumn.ITEM_LEVEL)
ATTACKER = int(EntityColumn.ATTACKER_ID)
LAST_FIGHT = int(EntityColumn.LATEST_COMBAT_TICK)
GOLD = int(EntityColumn.GOLD)
HEALTH = int(EntityColumn.HEALTH)
FOOD = int(EntityColumn.FOOD)
WATER = int(EntityColumn.WATER)

# Those of an item's row.
ITEM_TYPE = int(ItemColumn.TYPE_ID)
ITEM_LEVEL = int(ItemColumn.LEVEL)
QUANTITY = int(ItemColumn.QUANTITY)
EQUIPPED = int(ItemColumn.EQUIPPED)
PRICE = int(ItemColumn.LISTED_PRICE)

# The equipment slot of each item type: hat, top, bottom, hand or ammunition, or else NOT_WORN.
NOT_WORN = 5
SLOT_OF_ITEM = np.array([NOT_WORN, NOT_WORN, 0, 1, 2, 3, 3, 3, 3, 3, 3, 3, 3, 4, 4, 4, NOT_WORN, NOT_WORN])

_LOG_SCALE = (np.log1p(np.arange(1024)) / np.log(100)).astype(np.float32)

# What the agent works out about itself before it looks at anything else.
STATS = np.dtype(
    [
        ("offense", "f4", (STYLES,)),
        ("gear_offense", "f4", (STYLES,)),
        ("defense", "f4"),
        ("top_level", "i4"),
        ("worn_level", "i4", (NOT_WORN + 1,)),  # By equipment slot.
        ("num_held", "i4", (ITEM_TYPES,)),  # By item type.
        ("best_held", "i4", (ITEM_TYPES,)),  # The highest level, by item type.
        ("num_carried", "i4"),
    ],
    align=True,
)


@device_function
def log_scale(count: int) -> float:
    """Return log(1 + count) / log(100), from a table, so that a CPU and a GPU agree to the last bit."""
    return _LOG_SCALE[min(max(count, 0), len(_LOG_SCALE) - 1)]


@device_function
def skill_level(entity: np.ndarray, skill: int) -> int:
    """Return an entity's level in a skill. Skills count from 0 here, so the first three are the attack styles."""
    return entity[EntityColumn.MELEE_LEVEL.value + 2 * skill]


@device_function
def skill_experience(entity: np.ndarray, skill: int) -> int:
    """Return an entity's experience in a skill, which counts from 0."""
    return entity[EntityColumn.MELEE_EXP.value + 2 * skill]


@device_function
def best_level(entity: np.ndarray, num_skills: int) -> int:
    """Return an entity's highest level among the first `num_skills` skills."""
    level = 0
    for skill in range(num_skills):
        level = max(level, skill_level(entity, skill))
    return level


@device_function
def distance(own: np.ndarray, other: np.ndarray) -> int:
    """Return the distance between two entities as attacks measure it: the larger of rows and columns."""
    return max(abs(other[ROW] - own[ROW]), abs(other[COL] - own[COL]))


@device_function
def compute_stats(stats: Record, own: np.ndarray, inventory: np.ndarray) -> None:
    """Fill in a `STATS` record from an agent's own row and its inventory."""
    stats.top_level = best_level(own, SKILLS)
    stats.num_carried = len(inventory)
    stats.defense = 5 * stats.top_level
    for item_type in range(ITEM_TYPES):
        stats.num_held[item_type] = 0
        stats.best_held[item_type] = 0
        stats.worn_level[SLOT_OF_ITEM[item_type]] = 0
    for style in range(STYLES):
        stats.gear_offense[style] = 0

    for position in range(len(inventory)):
        item = inventory[position]
        item_type = item[ITEM_TYPE]
        stats.num_held[item_type] += 1
        stats.best_held[item_type] = max(stats.best_held[item_type], item[ITEM_LEVEL])
        if item[EQUIPPED]:
            stats.worn_level[SLOT_OF_ITEM[item_type]] = item[ITEM_LEVEL]
            stats.defense += item[ItemColumn.MELEE_DEFENSE.value]  # It is the same against every style.
            for style in range(STYLES):
                stats.gear_offense[style] += item[ItemColumn.MELEE_ATTACK.value + style]

    for style in range(STYLES):
        stats.offense[style] = 10 + 5 * skill_level(own, style) + stats.gear_offense[style]


@device_function
def _npc_strength(npc: np.ndarray) -> float:
    """Estimate an NPC's offense, which is also its defense. Its gear level gives that away from its second tick on."""
    if npc[GEAR_LEVEL]:
        return 1.6 * npc[GEAR_LEVEL] + 0.5
    return 8.0 * best_level(npc, STYLES) - 6


@device_function
def _weakness(entity: np.ndarray) -> int:
    """Return the style that beats the one in which an entity has most experience, or -1 if all three are level."""
    melee = skill_experience(entity, MELEE)
    ranged = skill_experience(entity, RANGE)
    mage = skill_experience(entity, MAGE)
    if melee == ranged == mage:
        return -1
    if melee >= max(ranged, mage):
        return MAGE
    return MELEE if ranged >= mage else RANGE


@device_function
def damage_to(stats: Record, other: np.ndarray, style: int) -> float:
    """Estimate the damage of the agent's hit on another entity. A quarter of the offense always gets through."""
    is_npc = other[ID] < 0
    defense = _npc_strength(other) if is_npc else 5.0 * best_level(other, SKILLS) + 3 * other[GEAR_LEVEL]
    offense = stats.offense[style]
    multiplier = 1.5 if style == _weakness(other) else 1.0
    return max(offense * multiplier - defense, 0.25 * offense)


@device_function
def damage_from(stats: Record, other: np.ndarray) -> float:
    """Estimate the damage of another entity's hit on the agent, if it fought back."""
    if other[NPC_TYPE] == NpcType.PASSIVE.value:
        return 0.0
    is_npc = other[ID] < 0
    offense = _npc_strength(other) if is_npc else 10.0 + 5 * best_level(other, STYLES) + 2 * other[GEAR_LEVEL]
    multiplier = 1.25  # It may or may not choose the agent's weakness.
    return max(multiplier * offense - stats.defense, 0.25 * offense)


@device_function
def hits_to_kill(stats: Record, other: np.ndarray) -> float:
    """Estimate how many hits in the agent's best style would kill another entity."""
    damage = max(damage_to(stats, other, MELEE), damage_to(stats, other, RANGE), damage_to(stats, other, MAGE))
    return 1.0 * math.ceil(other[HEALTH] / damage)


@device_function
def health_left(stats: Record, own: np.ndarray, other: np.ndarray, hits: float) -> float:
    """Estimate the agent's health after trading so many hits, as a fraction of full health that may be negative."""
    is_healing = own[FOOD] > FULL // 2 and own[WATER] > FULL // 2
    healing = 5.0 if is_healing else 0.0
    loss_per_hit = max(damage_from(stats, other) - healing, 0.0)
    return max(own[HEALTH] - hits * loss_per_hit, -FULL) / FULL
