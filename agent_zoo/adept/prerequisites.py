"""What an agent still needs for its goal, by the game's default rules. Both its features and its shaping use this.

Skills here are numbered as `Skill` numbers them, from 1, and 0 means none or any.
"""

import numpy as np

from agent_zoo.swift.stats import EQUIPPED, ITEM_LEVEL, ITEM_TYPE, SKILLS, skill_experience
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

# By item type: the skill whose harvests yield it, or 0 for what NPCs drop.
_GATHERED_BY = np.zeros(ITEM_TYPES, np.int64)
_GATHERED_BY[Item.RATION] = Skill.FISHING
_GATHERED_BY[Item.POTION] = Skill.HERBALISM
_GATHERED_BY[[Item.WHETSTONE, Item.WAND]] = Skill.PROSPECTING
_GATHERED_BY[[Item.ARROW, Item.SPEAR]] = Skill.CARVING
_GATHERED_BY[[Item.RUNES, Item.BOW]] = Skill.ALCHEMY

# By item type: the skill that using it takes, or 0 if any will do.
_USED_WITH = np.zeros(ITEM_TYPES, np.int64)
_USED_WITH[list(SKILL_OF_ITEM)] = list(SKILL_OF_ITEM.values())

_TOOL = np.array([0, *TOOL_OF_SKILL.values()])  # By skill.
_EXPERIENCE = np.array([0, *level_thresholds(MAX_LEVEL)])  # By level.
_ANY_SKILL = 0

# By combat skill: the pieces that FullyArmed asks for, the rarest first.
_ARMS = np.array(
    [
        [0, 0, 0, 0, 0],
        [Item.SPEAR, Item.WHETSTONE, *ITEM_GROUPS["armor"]],
        [Item.BOW, Item.ARROW, *ITEM_GROUPS["armor"]],
        [Item.WAND, Item.RUNES, *ITEM_GROUPS["armor"]],
    ]
)
PIECES = _ARMS.shape[1]

# The NPCs near the centre kill a novice in two blows. With level 6, a tool and some armor, a blow does its least.
_LEVEL_FOR_CENTRE = 6
_LATEST_START = 400  # By this tick an agent sets out for the centre, ready or not.
_ENOUGH_ROOM = 2  # Free places in the inventory.

NEEDS = np.dtype(
    [
        ("level", "i4"),  # The lowest level of item that counts.
        ("lacks", "i4"),  # The type of item to get next, or 0.
        ("gathers", "i4"),  # The gathering skill to practise now, or 0.
        ("tool", "i4"),  # What must be in hand for that harvest to count, at `level` less 1, or 0.
        ("prey_level", "i4"),  # The lowest level of NPC that is worth killing, or 0 if none is.
        # The rest are fractions.
        ("trained", "f4"),  # Of the experience that the goal, or using its item, takes.
        ("tool_trained", "f4"),  # Of the experience that holding the tool takes.
        ("tool_held", "f4"),
        ("tool_in_hand", "f4"),
        ("held", "f4"),  # Of the goal's items.
        ("worn", "f4"),
        ("room", "f4"),  # Of _ENOUGH_ROOM.
    ],
    align=True,
)


@device_function
def _piece_of_arms(goal: Record, piece: int) -> int:
    """Return the item type of one of the pieces that a goal of being fully armed asks for."""
    return _ARMS[min(as_int64(goal.skill), Skill.MAGE.value), piece]


@device_function
def is_wanted(goal: Record, needs: Record, item: np.ndarray) -> bool:
    """Return whether an item counts for the goal."""
    has_right_type = item[ITEM_TYPE] == goal.item_kind
    if goal.arm:
        for piece in range(PIECES):
            has_right_type |= item[ITEM_TYPE] == _piece_of_arms(goal, piece)
    return has_right_type and item[ITEM_LEVEL] >= needs.level


@device_function
def is_good_tool(needs: Record, item: np.ndarray) -> bool:
    """Return whether harvesting with this item in hand would yield what the goal lacks."""
    return item[ITEM_TYPE] == needs.tool and item[ITEM_LEVEL] >= needs.level - 1


@device_function
def _fraction_trained(own: np.ndarray, skill: int, level: int) -> float:
    """Return the fraction that the agent has of the experience for a level in a skill, or in its best skill."""
    experience = 0
    for index in range(SKILLS):
        if skill == _ANY_SKILL or skill == index + 1:
            experience = max(experience, skill_experience(own, index))
    return 1.0 if experience >= _EXPERIENCE[level] else experience / _EXPERIENCE[level]


@device_function
def fitness_for_centre(own: np.ndarray) -> float:
    """Return a fraction that never falls. At 1 the agent should set out: it has the levels, or can wait no longer."""
    trained = _fraction_trained(own, _ANY_SKILL, _LEVEL_FOR_CENTRE)
    waited = own[EntityColumn.TIME_ALIVE.value] / _LATEST_START
    return min(max(trained, waited), 1.0)


@device_function
def _look_for(inventory: np.ndarray, item_type: int, min_level: int) -> tuple[bool, bool]:
    """Return whether such an item is held, and whether one is equipped."""
    is_held = False
    is_worn = False
    for position in range(len(inventory)):
        if inventory[position, ITEM_TYPE] == item_type and inventory[position, ITEM_LEVEL] >= min_level:
            is_held = True
            is_worn = is_worn or inventory[position, EQUIPPED] > 0
    return is_held, is_worn


@device_function
def _check_items(goal: Record, inventory: np.ndarray, needs: Record) -> None:
    """Fill in which of the goal's items are `held` and `worn`, and the first that the agent `lacks`."""
    needs.held = 0
    needs.worn = 0
    needs.lacks = 0
    if not (goal.arm or goal.item_kind):
        return

    num_pieces = PIECES if goal.arm else 1
    takes_many = goal.harvest or goal.consume or goal.own
    for piece in range(num_pieces):
        item_type = _piece_of_arms(goal, piece) if goal.arm else as_int64(goal.item_kind)
        is_held, is_worn = _look_for(inventory, item_type, needs.level)
        if is_held:
            needs.held += 1 / num_pieces
        if is_worn:
            needs.worn += 1 / num_pieces
        if not needs.lacks and (takes_many or not is_held):
            needs.lacks = item_type


@device_function
def _check_training(goal: Record, own: np.ndarray, needs: Record) -> None:
    """Fill in how far the agent has `trained`, and what it should gather or hunt for the sake of that."""
    needs.trained = 0
    needs.gathers = 0
    needs.prey_level = 0
    skill = as_int64(goal.skill)
    if goal.go_deep:
        needs.trained = fitness_for_centre(own)
        if needs.trained < 1:
            needs.prey_level = 1  # NPCs drop the tool and the armor that it will need.
    elif goal.train:
        needs.trained = _fraction_trained(own, skill, needs.level if goal.level else MAX_LEVEL)
    elif goal.equip or goal.consume or goal.arm:
        if not goal.arm:
            skill = _USED_WITH[as_int64(goal.item_kind)]
        needs.trained = _fraction_trained(own, skill, needs.level)

    should_practise = goal.train > 0 or (goal.equip > 0 and needs.trained < 1)
    if should_practise and skill >= Skill.FISHING.value:
        needs.gathers = skill


@device_function
def _check_source(goal: Record, own: np.ndarray, inventory: np.ndarray, needs: Record) -> None:
    """Fill in how to get what the agent lacks: by a harvest, for which it may need a tool, or from NPCs."""
    needs.tool = 0
    needs.tool_trained = 0
    needs.tool_held = 0
    needs.tool_in_hand = 0
    if _GATHERED_BY[needs.lacks]:
        needs.gathers = _GATHERED_BY[needs.lacks]
        # A harvest is one level above the tool in hand, and NPCs drop tools of their own level.
        tool_level = needs.level - 1
        if tool_level > 0:
            needs.tool = _TOOL[needs.gathers]
            needs.tool_trained = _fraction_trained(own, needs.gathers, tool_level)
            needs.tool_held, needs.tool_in_hand = _look_for(inventory, needs.tool, tool_level)
            needs.prey_level = 0 if needs.tool_held else tool_level
    elif needs.lacks or goal.kill:
        needs.prey_level = needs.level


@device_function
def find_needs(goal: Record, own: np.ndarray, inventory: np.ndarray, needs: Record) -> None:
    """Fill in a `NEEDS` record from an agent's goal, its own row and its inventory."""
    needs.level = max(as_int64(goal.level), 1)
    needs.room = min(INVENTORY_SIZE - len(inventory), _ENOUGH_ROOM) / _ENOUGH_ROOM
    _check_items(goal, inventory, needs)
    _check_training(goal, own, needs)
    _check_source(goal, own, inventory, needs)
