"""Another entity, or an item, described from where the agent stands. Every number is near -1..1."""

import math

import numpy as np

from nmmo_common.compute.device_functions import Record, device_function
from nmmo_sim.game import FULL, INVENTORY_SIZE, ITEM_TYPES, MAX_LEVEL, VISION, EntityColumn, Item, ItemColumn, NpcType

ROW_WIDTH = 32
REACH, STYLES = 3, 3
KINDS = ITEM_TYPES - Item.HAT

# Plain numbers, which compiled code can index with
ID, NPC_TYPE, ROW, COL, DAMAGE, _, _, GEAR, ATTACKER, LAST_FIGHT, _, GOLD, HEALTH, FOOD, WATER, LEVELS, EXPS = map(
    int, list(EntityColumn)[: EntityColumn.MELEE_EXP + 1]
)
_, KIND, _, LEVEL, _, QUANTITY, ATTACK, _, _, DEFENSE, _, _, HEALS, FEEDS, EQUIPPED, PRICE = map(int, ItemColumn)

_SLOT_OF = np.array([5, 5, 0, 1, 2, 3, 3, 3, 3, 3, 3, 3, 3, 4, 4, 4, 5, 5])  # by item; 5 is for what is not worn
_SKILL_OF = np.array([-1, -1, -1, -1, -1, 0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, -1, -1])
LOG_SCALE = (np.log1p(np.arange(1024)) / np.log(100)).astype(np.float32)

# What the agent works out about itself before it looks at anything else
SELF = np.dtype(
    [
        ("offense", "f4", (STYLES,)),
        ("gear_offense", "f4", (STYLES,)),
        ("defense", "f4"),
        ("top_level", "i4"),
        ("worn_level", "i4", (6,)),
        ("held", "i4", (ITEM_TYPES,)),
        ("best_held", "i4", (ITEM_TYPES,)),
        ("carried", "i4"),
    ],
    align=True,
)


@device_function
def log_scale(count: int) -> float:
    return LOG_SCALE[min(max(count, 0), len(LOG_SCALE) - 1)]


@device_function
def best_level(entity: np.ndarray, skills: int) -> int:
    level = 0
    for skill in range(skills):
        level = max(level, entity[LEVELS + 2 * skill])
    return level


@device_function
def take_stock(me: Record, own: np.ndarray, inventory: np.ndarray) -> None:
    me.top_level, me.carried = best_level(own, 8), len(inventory)
    me.defense = 5 * me.top_level
    for kind in range(ITEM_TYPES):
        me.held[kind] = me.best_held[kind] = me.worn_level[_SLOT_OF[kind]] = 0
    for style in range(STYLES):
        me.gear_offense[style] = 0
    for place in range(len(inventory)):
        item = inventory[place]
        kind = item[KIND]
        me.held[kind] += 1
        me.best_held[kind] = max(me.best_held[kind], item[LEVEL])
        if item[EQUIPPED]:
            me.worn_level[_SLOT_OF[kind]] = item[LEVEL]
            me.defense += item[DEFENSE]
            for style in range(STYLES):
                me.gear_offense[style] += item[ATTACK + style]
    for style in range(STYLES):
        me.offense[style] = 10 + 5 * own[LEVELS + 2 * style] + me.gear_offense[style]


@device_function
def _npc_strength(npc: np.ndarray) -> float:
    """Its offense and defense, which its gear level gives away from its second tick on."""
    return 1.6 * npc[GEAR] + 0.5 if npc[GEAR] else 8.0 * best_level(npc, STYLES) - 6


@device_function
def _weakness(entity: np.ndarray) -> int:
    """The style that hurts it most, or -1."""
    melee, ranged, mage = entity[EXPS], entity[EXPS + 2], entity[EXPS + 4]
    if melee == ranged == mage:
        return -1
    return 2 if melee >= max(ranged, mage) else 0 if ranged >= mage else 1


@device_function
def damage_to(me: Record, other: np.ndarray, style: int) -> float:
    defense = _npc_strength(other) if other[ID] < 0 else 5.0 * best_level(other, 8) + 3 * other[GEAR]
    offense = me.offense[style]
    return max(offense * (1.5 if style == _weakness(other) else 1.0) - defense, 0.25 * offense)


@device_function
def damage_from(me: Record, other: np.ndarray) -> float:
    """An estimate, if it fought back."""
    if other[NPC_TYPE] == NpcType.PASSIVE.value:
        return 0.0
    offense = _npc_strength(other) if other[ID] < 0 else 10.0 + 5 * best_level(other, STYLES) + 2 * other[GEAR]
    return max(1.25 * offense - me.defense, 0.25 * offense)


@device_function
def distance(own: np.ndarray, other: np.ndarray) -> int:
    return max(abs(other[ROW] - own[ROW]), abs(other[COL] - own[COL]))


@device_function
def hits_to_kill(me: Record, other: np.ndarray) -> float:
    best = max(damage_to(me, other, 0), damage_to(me, other, 1), damage_to(me, other, 2))
    return 1.0 * math.ceil(other[HEALTH] / best)


@device_function
def health_left(me: Record, own: np.ndarray, other: np.ndarray, hits: float) -> float:
    """After a fight to the death, as a share of full health, if the agent heals meanwhile."""
    healing = 5.0 * (own[FOOD] > FULL // 2 and own[WATER] > FULL // 2)
    return max(own[HEALTH] - hits * max(damage_from(me, other) - healing, 0.0), -FULL) / FULL


SUMMARY_WIDTH = 10  # the first of an entity's numbers also go to the trunk


@device_function
def describe_entity(me: Record, own: np.ndarray, other: np.ndarray, out: np.ndarray) -> None:
    hits = hits_to_kill(me, other)
    left, level = health_left(me, own, other, hits), best_level(other, STYLES)
    out[0] = 1
    out[1] = 1 - distance(own, other) / VISION
    out[2] = distance(own, other) <= REACH
    out[3] = 1 - other[HEALTH] / FULL
    out[4] = 2 * level / MAX_LEVEL
    out[5] = min(damage_from(me, other) / 25, 2.0)
    out[6] = min(hits / 10, 2.0)
    out[7] = left
    out[8] = own[ATTACKER] == other[ID]
    out[9] = other[ATTACKER] == own[ID]
    if len(out) > SUMMARY_WIDTH:
        out[10 + other[NPC_TYPE]] = 1
        out[14] = hits <= 1
        out[15] = left > 0.25
        out[16] = log_scale(other[GOLD])
        out[17] = log_scale(other[GEAR])
        out[18] = other[ATTACKER] != 0 and other[ATTACKER] != own[ID]


@device_function
def describe_item(me: Record, own: np.ndarray, item: np.ndarray, mine: bool, out: np.ndarray) -> None:
    kind, level = item[KIND], item[LEVEL]
    slot, skill = _SLOT_OF[kind], _SKILL_OF[kind]
    wearable = slot < 5
    out[0] = 1
    out[1] = item[EQUIPPED]
    out[2] = 2 * level / MAX_LEVEL
    out[3] = log_scale(item[QUANTITY] - 1)
    out[4] = wearable and me.worn_level[slot] == 0
    out[5] = wearable and level > me.worn_level[slot]
    out[6] = wearable and level < me.worn_level[slot]
    out[7] = level <= (own[LEVELS + 2 * skill] if skill >= 0 else me.top_level)
    out[8] = min(me.held[kind] - mine, 3) / 2
    out[9] = level < me.best_held[kind]
    out[10] = level > me.best_held[kind]
    out[11] = (item[HEALS] > 0) * (1 - own[HEALTH] / FULL) + (item[FEEDS] > 0) * (1 - min(own[FOOD], own[WATER]) / FULL)
    out[12] = 2 * log_scale(item[PRICE] - 1)
    out[13] = min(item[PRICE] / max(own[GOLD], 1), 1.0)
    out[14] = 2 * own[LEVELS + 2 * skill] / MAX_LEVEL if skill >= 0 else 0.0
    out[15] = me.carried == INVENTORY_SIZE
    out[ROW_WIDTH - KINDS + kind - Item.HAT.value] = 1
