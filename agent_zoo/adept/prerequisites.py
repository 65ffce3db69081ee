"""What an agent still needs for its goal, by the game's default rules. Both its inputs and its shaping use this."""

import numpy as np

from agent_zoo.swift import rows as r
from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.game import (
    INVENTORY_SIZE,
    ITEM_GROUPS,
    ITEM_TYPES,
    MAX_LEVEL,
    SKILL_OF_ITEM,
    TOOL_OF_SKILL,
    EntityColumn,
    Item,
    Skill,
)
from nmmo_sim.games.rule_book import level_thresholds

_CROPS = {
    Skill.FISHING: [Item.RATION],
    Skill.HERBALISM: [Item.POTION],
    Skill.PROSPECTING: [Item.WHETSTONE, Item.WAND],
    Skill.CARVING: [Item.ARROW, Item.SPEAR],
    Skill.ALCHEMY: [Item.RUNES, Item.BOW],
}
_GATHERED_BY = np.zeros(ITEM_TYPES, np.int64)  # by item: a skill, or 0 for what NPCs drop
for _skill, _items in _CROPS.items():
    _GATHERED_BY[_items] = _skill
_USED_WITH = np.array([SKILL_OF_ITEM.get(kind, 0) for kind in range(ITEM_TYPES)])  # type: ignore[call-overload]
_TOOL = np.array([0, *TOOL_OF_SKILL.values()])  # by skill
_EXPERIENCE = np.array([0, *level_thresholds(MAX_LEVEL)])  # by level
_FIRST_GATHERING = int(Skill.FISHING)
# By combat skill: what FullyArmed asks for, the rarest first
_ARMS = np.array(
    [[0] * 5, *([w, a, *ITEM_GROUPS["armor"]] for w, a in zip(ITEM_GROUPS["weapon"], ITEM_GROUPS["ammo"], strict=True))]
)
PIECES = _ARMS.shape[1]

# The NPCs near the centre kill a novice in two blows. With level 6, a tool and some armor, a blow does its least.
_LEVEL_FOR_CENTRE, _LATEST_START = 6, 400
_TIME_ALIVE = int(EntityColumn.TIME_ALIVE)

NEEDS = np.dtype(
    [
        ("level", "i4"),  # of the items that count
        ("lacks", "i4"),  # the item to get next
        ("gathers", "i4"),  # the skill to practise now
        ("tool", "i4"),  # what must be in hand for that harvest to count, of `level` less 1
        ("prey_level", "i4"),  # of the NPCs that are worth killing
        ("trained", "f4"),  # these are shares: of the experience that the goal, or using its item, takes
        ("tool_trained", "f4"),
        ("tool_held", "f4"),
        ("tool_in_hand", "f4"),
        ("held", "f4"),  # of the goal's items
        ("worn", "f4"),
        ("room", "f4"),
    ],
    align=True,
)


@device_function
def is_wanted(goal: Record, needs: Record, item: np.ndarray) -> bool:
    wanted = item[r.KIND] == goal.item_kind
    for piece in range(PIECES if goal.arm else 0):
        wanted |= item[r.KIND] == _ARMS[min(as_int64(goal.skill), 3), piece]
    return wanted and item[r.LEVEL] >= needs.level


@device_function
def is_good_tool(needs: Record, item: np.ndarray) -> bool:
    return item[r.KIND] == needs.tool and item[r.LEVEL] >= needs.level - 1


@device_function
def _trained(own: np.ndarray, skill: int, level: int) -> float:
    """Skill 0 is the best of them all."""
    experience = 0
    for each in range(len(_TOOL) - 1):
        if skill == 0 or skill == each + 1:
            experience = max(experience, own[r.EXPS + 2 * each])
    return 1.0 if experience >= _EXPERIENCE[level] else experience / _EXPERIENCE[level]


@device_function
def fitness_for_centre(own: np.ndarray) -> float:
    """At 1 it should set out, since it has the levels or can wait no longer. It never falls."""
    return min(max(_trained(own, 0, _LEVEL_FOR_CENTRE), own[_TIME_ALIVE] / _LATEST_START), 1.0)


@device_function
def _look_for(inventory: np.ndarray, kind: int, level: int) -> tuple[bool, bool]:
    """Whether one is held, and whether one is equipped."""
    held = worn = False
    for place in range(len(inventory)):
        if inventory[place, r.KIND] == kind and inventory[place, r.LEVEL] >= level:
            held, worn = True, worn or inventory[place, r.EQUIPPED] > 0
    return held, worn


@device_function
def _check_items(goal: Record, inventory: np.ndarray, needs: Record) -> None:
    pieces = PIECES if goal.arm else 1 if goal.item_kind else 0
    for piece in range(pieces):
        kind = _ARMS[min(as_int64(goal.skill), 3), piece] if goal.arm else as_int64(goal.item_kind)
        held, worn = _look_for(inventory, kind, needs.level)
        needs.held, needs.worn = needs.held + held / pieces, needs.worn + worn / pieces
        if not needs.lacks and (not held or goal.harvest or goal.consume or goal.own):  # those take more than one
            needs.lacks = kind


@device_function
def find_needs(goal: Record, own: np.ndarray, inventory: np.ndarray, needs: Record) -> None:
    level, skill = max(as_int64(goal.level), 1), as_int64(goal.skill)
    needs.level, needs.lacks, needs.gathers, needs.tool, needs.prey_level = level, 0, 0, 0, 0
    needs.trained = needs.tool_trained = needs.tool_held = needs.tool_in_hand = needs.held = needs.worn = 0
    _check_items(goal, inventory, needs)
    if goal.go_deep:
        needs.trained = fitness_for_centre(own)
        needs.prey_level = needs.trained < 1  # for the tool and the armor
    elif goal.train:
        needs.trained = _trained(own, skill, level if goal.level else MAX_LEVEL)
    elif goal.equip or goal.consume or goal.arm:
        skill = skill if goal.arm else _USED_WITH[as_int64(goal.item_kind)]
        needs.trained = _trained(own, skill, level)
    if (goal.train or goal.equip) and skill >= _FIRST_GATHERING and (goal.train or needs.trained < 1):
        needs.gathers = skill

    if _GATHERED_BY[needs.lacks]:
        needs.gathers = _GATHERED_BY[needs.lacks]
        if level > 1:  # a harvest is one level above the tool in hand
            needs.tool, needs.tool_trained = _TOOL[needs.gathers], _trained(own, needs.gathers, level - 1)
            needs.tool_held, needs.tool_in_hand = _look_for(inventory, needs.tool, level - 1)
            needs.prey_level = 0 if needs.tool_held else level - 1
    elif needs.lacks or goal.kill:
        needs.prey_level = level
    needs.room = min(INVENTORY_SIZE - len(inventory), 2) / 2
