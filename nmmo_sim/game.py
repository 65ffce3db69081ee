"""The game's vocabulary. Numbers and column orders are nmmo's."""

from enum import IntEnum

import numpy as np

MAP_SIDE = 160  # with the void border; the `map_size` setting is the playable middle
MAP_MIDDLE = MAP_SIDE // 2
VISION = 7
VIEW_SIDE = 2 * VISION + 1
VIEW_TILES = VIEW_SIDE**2
ENTITIES_IN_VIEW = 100
INVENTORY_SIZE = 12
MARKET_SIZE = 384
PRICES = 99
TEAMMATES_HEARD = 32
MAX_LEVEL = 10  # these two unless rules change them
FULL = 100  # health, food and water

# The native engine's capacities
MAX_AGENTS = 128
MAX_NPCS = 512
MAX_HORIZON = 8192
LEVEL_CAPACITY = 15
AGENT_CAPACITY = 512  # on the nmmo engine: the edge of the largest map has little more room


class System(IntEnum):
    """In the order of nmmo's `system_states`."""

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
        """Its rule's name."""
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
    """The centre of a race or a hill, to an agent that has it in view."""

    NONE = 0
    FREE = 1
    OURS = 2
    THEIRS = 3


class Material(IntEnum):
    """A harvested material turns into the one numbered just below it."""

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
PASSABLE = ~np.isin(np.arange(len(Material)), _IMPASSABLE)  # by material


class Item(IntEnum):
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


ITEM_TYPES = max(Item) + 1
ITEM_GROUPS = {
    "armor": (Item.HAT, Item.TOP, Item.BOTTOM),
    "weapon": (Item.SPEAR, Item.BOW, Item.WAND),
    "tool": (Item.ROD, Item.GLOVES, Item.PICKAXE, Item.AXE, Item.CHISEL),
    "ammo": (Item.WHETSTONE, Item.ARROW, Item.RUNES),
    "consumable": (Item.RATION, Item.POTION),
}


class Skill(IntEnum):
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
# Armor and consumables are absent: any skill counts for them.
SKILL_OF_ITEM = {item: skill for skill, item in TOOL_OF_SKILL.items()} | dict(
    zip(ITEM_GROUPS["ammo"], COMBAT_SKILLS, strict=True)
)


class Event(IntEnum):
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


# The codes have gaps. This numbers them from 0, for tables.
EVENT_INDEX = np.searchsorted(list(Event), np.arange(max(Event) + 1))


class NpcType(IntEnum):
    IMMORTAL = -1  # a recon, or an agent just revived
    PLAYER = 0
    PASSIVE = 1
    NEUTRAL = 2
    AGGRESSIVE = 3


class Direction(IntEnum):
    NORTH = 0
    SOUTH = 1
    EAST = 2
    WEST = 3
    STAY = 4


ROW_STEP = (-1, 1, 0, 0, 0)
COL_STEP = (0, 0, 1, -1, 0)


class EntityColumn(IntEnum):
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
