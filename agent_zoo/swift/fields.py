"""The names of swift's features, and where each is in the network's input. Every one is near the range -1 to 1.

Trained policies depend on these numbers. A change to them needs a new agent, or a setting that old files lack.
"""

from enum import IntEnum

import numpy as np

from agent_zoo.swift.routes import DESTINATIONS, MOVES
from agent_zoo.swift.stats import STYLES
from nmmo_sim.game import ITEM_TYPES, Item

ITEM_KINDS = ITEM_TYPES - Item.HAT  # The items' type numbers start at that of the hat.


class Need(IntEnum):
    """The features of each of health, food and water."""

    LACK = 0
    IS_HALF_GONE = 1
    URGENCY = 2  # It rises from 0 once less than 30 is left.
    CONCERN = 3  # It rises from 0 once less than 70 is left.


NEED_WIDTH = len(Need)


class Own(IntEnum):
    """The features of the agent itself. Those of its three needs come first."""

    ROW = 12  # Its offset from the middle of the map.
    COL = 13
    DEPTH = 14
    NEAR_MIDDLE = 15
    TIME = 16
    IS_EARLY = 17
    DAMAGE_TAKEN = 18
    ATTACKED_BY_AGENT = 19
    ATTACKED_BY_NPC = 20
    IN_COMBAT = 21
    GOLD = 22
    HAS_NO_GOLD = 23
    DEFENSE = 24
    TOP_LEVEL = 25
    OFFENSE = 26  # One for each attack style.
    LEVELS = 29  # One for each skill.


class Route(IntEnum):
    """The features of each `Destination`."""

    IS_REACHABLE = 0
    NEARNESS = 1
    PLENTY = 2
    IS_HERE = 3


class Crowd(IntEnum):
    """The features of all the entities in view together."""

    AGENTS = 0
    PREY = 1
    DANGER = 2
    BEST_PREY_LEVEL = 3


class Move(IntEnum):
    """The features of each move."""

    LEADS_TO = 0  # One for each Destination: a shortest walk there begins with this move.
    ARRIVES_AT = 10  # One for each Destination but the last.
    STAYS = 19
    FOOD_AHEAD = 20
    ROOM_AHEAD = 21
    GAINS_DEPTH = 22
    NEARS_MIDDLE = 23
    CIRCLES_MIDDLE = 24  # One way or the other: a direction to keep when nothing is in sight.
    NEARS_ATTACKER = 25
    NEARS_AGENTS = 26
    NEARS_STRONG_AGENTS = 27
    NEARS_THREATS = 28
    NEARS_PREY = 29


class Style(IntEnum):
    """The features of each attack style."""

    DAMAGE = 0  # To the entity that it is most likely to attack.
    LEVEL = 1
    GEAR_OFFENSE = 2
    IS_MASTERED = 3


class EntityRow(IntEnum):
    """The features of another entity. Those before NPC_TYPE are its summary, which the trunk can be given too."""

    ONE = 0
    NEARNESS = 1
    IS_IN_REACH = 2
    WOUNDS = 3
    LEVEL = 4
    DAMAGE_FROM = 5
    HITS_TO_KILL = 6
    HEALTH_LEFT = 7  # The agent's own, after killing it.
    ATTACKS_ME = 8
    ATTACKED_BY_ME = 9
    NPC_TYPE = 10  # One for each type, from NpcType.PLAYER on.
    DIES_IN_ONE_HIT = 14
    IS_BEATABLE = 15
    GOLD = 16
    GEAR = 17
    ATTACKED_BY_ANOTHER = 18


class ItemRow(IntEnum):
    """The features of an item, carried or on sale."""

    ONE = 0
    IS_EQUIPPED = 1
    LEVEL = 2
    QUANTITY = 3
    FILLS_EMPTY_SLOT = 4
    BETTER_THAN_WORN = 5
    WORSE_THAN_WORN = 6
    IS_USABLE = 7
    OTHERS_HELD = 8
    WORSE_THAN_HELD = 9
    BETTER_THAN_HELD = 10
    RELIEF = 11  # How much the agent lacks what the item restores.
    PRICE = 12
    FRACTION_OF_GOLD = 13
    SKILL_LEVEL = 14
    INVENTORY_IS_FULL = 15
    KIND = 16  # One for each kind of item.


ROUTE_WIDTH = len(Route)
SUMMARY_WIDTH = int(EntityRow.NPC_TYPE)
# Some widths are rounded up, and the spare columns stay zero.
MOVE_WIDTH = 32
STYLE_WIDTH = len(Style)
ROW_WIDTH = 32

# Where each part of the trunk's input starts. `Own` is at 0.
ROUTES_START = 40
NEAREST_AGENT_START = ROUTES_START + DESTINATIONS * ROUTE_WIDTH
NEAREST_PREY_START = NEAREST_AGENT_START + SUMMARY_WIDTH
NEAREST_THREAT_START = NEAREST_PREY_START + SUMMARY_WIDTH
CROWD_START = NEAREST_THREAT_START + SUMMARY_WIDTH
HELD_START = CROWD_START + len(Crowd)  # These three have a number for each kind of item.
WORN_START = HELD_START + ITEM_KINDS
ON_SALE_START = WORN_START + ITEM_KINDS
INVENTORY_FILL = ON_SALE_START + ITEM_KINDS
INVENTORY_IS_FULL = INVENTORY_FILL + 1
OWN_WIDTH = INVENTORY_FILL + 6

# What the network reads of each agent, beside the rows that it can point at.
STEP = np.dtype(
    [("own", "f4", (OWN_WIDTH,)), ("moves", "f4", (MOVES, MOVE_WIDTH)), ("styles", "f4", (STYLES, STYLE_WIDTH))],
    align=True,
)
