"""Neural MMO's constants: sizes, materials, items, skills, events, and the columns of its tables.

The numbers and the orders of the columns are nmmo's.
"""

from enum import IntEnum

import numpy as np

MAP_SIDE = 160  # in tiles, with the border of void; the setting `map_size` is the playable square in the middle
MAP_MIDDLE = MAP_SIDE // 2

# The sizes of an observation.
VISION = 7  # how many tiles an agent sees in each direction
VIEW_SIDE = 2 * VISION + 1
VIEW_TILES = VIEW_SIDE**2
ENTITIES_IN_VIEW = 100
INVENTORY_SIZE = 12
MARKET_SIZE = 384
PRICES = 99
TEAMMATES_HEARD = 32

# These two are defaults, which rules can change.
MAX_LEVEL = 10
FULL = 100  # full health, food and water

# The native engine's capacities.
MAX_AGENTS = 128
MAX_NPCS = 512
MAX_HORIZON = 8192
LEVEL_CAPACITY = 15

# The most agents in a world of the nmmo engine. The edge of the largest map has room for few more.
AGENT_CAPACITY = 512


class System(IntEnum):
    """A part of the game that can be switched off, in the order of nmmo's `system_states`."""

    TERRAIN = 0
    RESOURCE = 1
    COMBAT = 2
    NPC = 3
    PROGRESSION = 4
    ITEM = 5
    EQUIPMENT = 6
    PROFESSION = 7
    EXCHANGE = 8
    COMMUNICATION = 9

    @property
    def switch(self) -> str:
        """The name of the rule that switches this system on or off."""
        return f"{self.name}_SYSTEM_ENABLED"


class DeathCause(IntEnum):
    """What took an agent's last health."""

    NONE = 0
    AGENT = 1
    NPC = 2
    FOG = 3
    HUNGER = 4
    THIRST = 5
    HUNGER_AND_THIRST = 6
    KING_DIED = 7


class CentreMark(IntEnum):
    """Who holds the centre tile of a race or a hill, as it is shown to an agent that has the tile in view."""

    NONE = 0
    FREE = 1
    OURS = 2
    THEIRS = 3


class Material(IntEnum):
    """What a tile is made of. A harvested material turns into the one that is numbered just below it."""

    VOID = 0
    WATER = 1
    GRASS = 2
    SCRUB = 3
    FOILAGE = 4  # nmmo's spelling, which task names carry
    STONE = 5
    SLAG = 6
    ORE = 7
    STUMP = 8
    TREE = 9
    FRAGMENT = 10
    CRYSTAL = 11
    WEEDS = 12
    HERB = 13
    OCEAN = 14
    FISH = 15


_IMPASSABLE = (Material.VOID, Material.WATER, Material.STONE, Material.OCEAN, Material.FISH)
PASSABLE = ~np.isin(np.arange(len(Material)), _IMPASSABLE)  # whether an entity can stand on each material


class Item(IntEnum):
    """A type of item, as it appears in the column `ItemColumn.TYPE_ID`."""

    HAT = 2
    TOP = 3
    BOTTOM = 4
    SPEAR = 5
    BOW = 6
    WAND = 7
    ROD = 8
    GLOVES = 9
    PICKAXE = 10
    AXE = 11
    CHISEL = 12
    WHETSTONE = 13
    ARROW = 14
    RUNES = 15
    RATION = 16
    POTION = 17


ITEM_TYPES = max(Item) + 1  # the length of a table that is indexed by Item
ITEM_GROUPS = {
    "armor": (Item.HAT, Item.TOP, Item.BOTTOM),
    "weapon": (Item.SPEAR, Item.BOW, Item.WAND),
    "tool": (Item.ROD, Item.GLOVES, Item.PICKAXE, Item.AXE, Item.CHISEL),
    "ammo": (Item.WHETSTONE, Item.ARROW, Item.RUNES),
    "consumable": (Item.RATION, Item.POTION),
}


class Skill(IntEnum):
    """A skill in which an agent gains experience and levels: three styles of combat, then five professions."""

    MELEE = 1
    RANGE = 2
    MAGE = 3
    FISHING = 4
    HERBALISM = 5
    PROSPECTING = 6
    CARVING = 7
    ALCHEMY = 8


COMBAT_SKILLS = (Skill.MELEE, Skill.RANGE, Skill.MAGE)
TOOL_OF_SKILL = dict(zip(Skill, ITEM_GROUPS["weapon"] + ITEM_GROUPS["tool"], strict=True))
_SKILL_OF_TOOL = {tool: skill for skill, tool in TOOL_OF_SKILL.items()}
_SKILL_OF_AMMO = dict(zip(ITEM_GROUPS["ammo"], COMBAT_SKILLS, strict=True))
# The skill whose level an item requires. Armor and consumables are absent, because any skill counts for them.
SKILL_OF_ITEM = _SKILL_OF_TOOL | _SKILL_OF_AMMO


class Event(IntEnum):
    """A kind of event, by its code in nmmo's event log."""

    EAT_FOOD = 1
    DRINK_WATER = 2
    GO_FARTHEST = 3
    SEIZE_TILE = 4  # only in king_of_the_hill
    SCORE_HIT = 11
    PLAYER_KILL = 12
    FIRE_AMMO = 13
    CONSUME_ITEM = 21
    GIVE_ITEM = 22
    DESTROY_ITEM = 23
    HARVEST_ITEM = 24
    EQUIP_ITEM = 25
    LOOT_ITEM = 26
    GIVE_GOLD = 31
    LIST_ITEM = 32
    EARN_GOLD = 33
    BUY_ITEM = 34
    LOOT_GOLD = 35
    LEVEL_UP = 41
    AGENT_CULLED = 91


# The codes have gaps, so tables of events are indexed by EVENT_INDEX[code], which counts from 0 without any.
EVENT_INDEX = np.searchsorted(list(Event), np.arange(max(Event) + 1))


class NpcType(IntEnum):
    """What kind of entity a row describes, as it appears in the column `EntityColumn.NPC_TYPE`."""

    IMMORTAL = -1  # a recon of radio_raid, or an agent that has just been revived
    PLAYER = 0
    PASSIVE = 1
    NEUTRAL = 2
    AGGRESSIVE = 3


class Direction(IntEnum):
    """An option of the head `Head.MOVE`."""

    NORTH = 0
    SOUTH = 1
    EAST = 2
    WEST = 3
    STAY = 4


# How a step in each Direction changes the row and the column.
ROW_STEP = (-1, 1, 0, 0, 0)
COL_STEP = (0, 0, 1, -1, 0)


class EntityColumn(IntEnum):
    """A column of an entity's row. Agents have ids from 1 up, and NPCs have negative ids."""

    ID = 0
    NPC_TYPE = 1
    ROW = 2
    COL = 3
    DAMAGE = 4
    TIME_ALIVE = 5
    FREEZE = 6
    ITEM_LEVEL = 7
    ATTACKER_ID = 8
    LATEST_COMBAT_TICK = 9
    MESSAGE = 10
    GOLD = 11
    HEALTH = 12
    FOOD = 13
    WATER = 14
    MELEE_LEVEL = 15
    MELEE_EXP = 16
    RANGE_LEVEL = 17
    RANGE_EXP = 18
    MAGE_LEVEL = 19
    MAGE_EXP = 20
    FISHING_LEVEL = 21
    FISHING_EXP = 22
    HERBALISM_LEVEL = 23
    HERBALISM_EXP = 24
    PROSPECTING_LEVEL = 25
    PROSPECTING_EXP = 26
    CARVING_LEVEL = 27
    CARVING_EXP = 28
    ALCHEMY_LEVEL = 29
    ALCHEMY_EXP = 30


ENTITY_COLUMNS = len(EntityColumn)
LEVEL_COLUMN = {skill: EntityColumn[f"{skill.name}_LEVEL"] for skill in Skill}
EXP_COLUMN = {skill: EntityColumn[f"{skill.name}_EXP"] for skill in Skill}


class ItemColumn(IntEnum):
    """A column of an item's row, in an inventory or on the market."""

    ID = 0
    TYPE_ID = 1
    OWNER_ID = 2
    LEVEL = 3
    CAPACITY = 4
    QUANTITY = 5
    MELEE_ATTACK = 6
    RANGE_ATTACK = 7
    MAGE_ATTACK = 8
    MELEE_DEFENSE = 9
    RANGE_DEFENSE = 10
    MAGE_DEFENSE = 11
    HEALTH_RESTORE = 12
    RESOURCE_RESTORE = 13
    EQUIPPED = 14
    LISTED_PRICE = 15


ITEM_COLUMNS = len(ItemColumn)
