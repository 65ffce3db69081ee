"""Every field of a world. A world is one NumPy record of fixed size, so many worlds are one array on any device.

The engine refers to things by these numbers:

- A **tile** is `row * MAP_SIDE + col`.
- A **table row** is a row of nmmo's table of entities or of items. Observations list things in the order of their
  rows. Row 0 is never used, so an item row of 0 means "no item". An item's id is its row.
- A **slot** is an index of `world.entities`. An agent's slot is its id - 1, which also indexes `world.players`, and
  it keeps its values after death. An NPC's slot is `MAX_AGENTS` + its table row.
- An **id** is positive for an agent and negative for an NPC.

An **entity** is an agent or an NPC. A **player**, in this engine as in nmmo, is an agent: `world.players` holds what an
agent has and an NPC has not. It is not the player that chooses the agent's actions.

A list is an array of fixed size and a count, such as `living` and `num_living`. The names of the fields in
`STORED_FIELDS`, and of the records within them, are part of the format of stored worlds.
"""

from typing import Any

import numpy as np

from nmmo_common.compute.device_functions import MAX_LANES
from nmmo_sim.actions import NUM_HEADS
from nmmo_sim.frame import EVENT_DTYPE
from nmmo_sim.game import (
    ENTITIES_IN_VIEW,
    INVENTORY_SIZE,
    ITEM_TYPES,
    LEVEL_CAPACITY,
    MAP_SIDE,
    MARKET_SIZE,
    MAX_AGENTS,
    MAX_NPCS,
    VIEW_TILES,
    VISION,
    EntityColumn,
    Event,
    ItemColumn,
    Material,
    Skill,
)
from nmmo_sim.games.rule_book import RULES
from nmmo_sim.tasks.definition import MAX_TERMS

NONE = -1  # in place of a slot, a team, a tile or an option
GHOST = -2  # in place of the slot of a dead NPC, since that slot may be used again
NO_FOG = 2**30  # the onset of the fog in a game that has none
INT16_MAX = 2**15 - 1

NUM_STYLES = 3  # of combat: melee, range and mage
NUM_EQUIPMENT_SLOTS = 5  # hat, top, bottom, hand and quiver
MAP_TILES = MAP_SIDE**2
FOG_RINGS = MAP_SIDE // 2
WANDER_RING_SIZE = 1024  # nmmo draws this many directions when it is seeded, and wandering NPCs cycle through them.
SEARCH_BUDGET = 99  # the most tiles that one path search expands

# nmmo's tables start at 100 rows, and double whenever they run out.
INITIAL_TABLE_SIZE = 100
ENTITY_ROW_CAPACITY = 800
ITEM_ROW_CAPACITY = 1600
SLOT_CAPACITY = MAX_AGENTS + ENTITY_ROW_CAPACITY
EVENT_CAPACITY = 36 * MAX_AGENTS  # An agent that does everything at once logs 33 in a tick, and its killer 2 more.
PATH_CAPACITY = 2**17

BITS_PER_WORD = 64
_ENTITY_SET_WORDS = (ENTITY_ROW_CAPACITY + BITS_PER_WORD - 1) // BITS_PER_WORD


def _record(*fields: Any) -> np.dtype:
    return np.dtype(list(fields), align=True)


def _with_columns(record: np.dtype, num_columns: int) -> np.dtype:
    """Add the field `columns`, which lies over the record's first numbers and shows them as a row of nmmo's table."""
    fields: Any = record.fields
    return np.dtype(
        {
            "names": [*fields, "columns"],
            "formats": [dtype for dtype, _ in fields.values()] + [("i2", (num_columns,))],
            "offsets": [offset for _, offset in fields.values()] + [0],
            "itemsize": record.itemsize,
        },
        align=True,
    )


ENTITY_DTYPE = _with_columns(
    _record(
        # nmmo's columns: id, npc_type, row, col, health and so on
        *[(column.name.lower(), "i2") for column in EntityColumn if column < EntityColumn.MELEE_LEVEL],
        ("skills", _record(("level", "i2"), ("exp", "i2")), (len(Skill),)),  # by Skill - 1, which is also by style
        ("table_row", "i2"),
        ("shown_as", "i2"),  # its index among the frame's entities, or NONE if nobody sees it
        # What it does on this tick
        ("move", "i2"),  # a Direction, or NONE
        ("style", "i2"),
        ("victim", "i2"),  # the slot that it attacks, or NONE
        # NPCs only
        ("quarry", "i2"),  # the slot that it chases, or NONE or GHOST
        ("attacking_npc", "i2"),  # the slot of `attacker_id`, where that is an NPC's
        ("ghost_tile", "i2"),  # where that NPC died
        ("rally", "i2"),  # the tile that a soldier marches to, or 0
        ("is_soldier", "?"),
        ("offense", "i4"),
        ("defense", "i4"),
        ("gear_level", "i2"),
        ("drops", "i2", (2,)),  # the types of armor and of tool that it drops, or 0
        ("depth", "i2"),  # how many tiles from the edge it spawned
    ),
    len(EntityColumn),
)

ITEM_DTYPE = _with_columns(
    _record(
        # nmmo's columns, with those of attack and defense as arrays by style
        *[(column.name.lower(), "i2") for column in ItemColumn if column < ItemColumn.MELEE_ATTACK],
        ("attack", "i2", (NUM_STYLES,)),
        ("defense", "i2", (NUM_STYLES,)),
        *[(column.name.lower(), "i2") for column in ItemColumn if column > ItemColumn.MAGE_DEFENSE],
        ("serial", "i4"),  # tells apart the items that share a row over time; 0 once destroyed
        ("listed_tick", "i4"),
    ),
    len(ItemColumn),
)

# The item that an action's head points at, as it was before the tick
_CHOSEN_ITEM_DTYPE = _record(("row", "i4"), ("serial", "i4"))

PLAYER_DTYPE = _record(
    # Its task
    ("progress", "f8"),
    ("max_progress", "f8"),
    ("task_reward", "f8"),
    ("tallies", "i4", (MAX_TERMS,)),  # a running count for each term of the task, kept by the team's leader
    ("task", "i4"),
    ("reward_ticks", "i4"),
    ("damage_inflicted", "i4"),
    # Its action
    ("action", "i4", (NUM_HEADS,)),
    ("chosen", _CHOSEN_ITEM_DTYPE, (NUM_HEADS,)),
    ("give_to", "i2"),  # a slot, or NONE
    ("pay_to", "i2"),  # a slot, or NONE
    # Its history
    ("health_restore", "i2"),
    ("exploration", "i2"),
    ("spawn_row", "i2"),
    ("spawn_col", "i2"),
    ("new_events", "i2"),
    ("events_had", "u2", (len(Event), ITEM_TYPES)),  # by EVENT_INDEX and the event's type: a bit for each level
    # Its items
    ("carried", "i2", (INVENTORY_SIZE,)),  # item rows, oldest first
    ("num_carried", "i2"),
    ("equipment", "i2", (NUM_EQUIPMENT_SLOTS,)),  # item rows; 0 is empty
    # Its latest view, which actions point into and tasks read. Death does not refresh it.
    ("seen", "i2", (ENTITIES_IN_VIEW,)),  # slots
    ("num_seen", "i2"),
    ("shown_items", "i2", (INVENTORY_SIZE,)),  # item rows, ascending
    ("num_shown_items", "i2"),
    ("tiles", "u1", (VIEW_TILES,)),
    ("heard_first", "i2"),  # its team's span of the world's `heard`
    ("heard_count", "i2"),
    # Its part in the game
    ("resilient", "?"),  # it takes less damage from hunger and thirst
    ("immortal", "?"),
    ("is_recon", "?"),  # it is fixed in a quadrant, and can only watch and send tokens
    ("won", "?"),
    ("mortal_at", "i4"),  # the tick at which it stops being immortal, or 0
    # On this tick
    ("token", "i2"),
    ("killer", "i2"),  # an id
    ("cause", "u1"),  # a DeathCause
    ("revived", "?"),
    ("moved", "?"),
)

# NumPy's PCG64, whose state and increment have 128 bits each
GENERATOR_DTYPE = _record(
    ("state_high", "u8"),
    ("state_low", "u8"),
    ("increment_high", "u8"),
    ("increment_low", "u8"),
    ("spare", "u8"),  # the unused half of the last word
    ("has_spare", "u8"),
)

# The free rows of a table, as a ring
_ROW_QUEUE_DTYPE = _record(("rows", "i2", (ITEM_ROW_CAPACITY,)), ("head", "i4"), ("count", "i4"), ("table_size", "i4"))

# A hash table from a start and a goal to the move that an NPC makes
PATHS_DTYPE = _record(
    ("keys", "u4", (PATH_CAPACITY,)),  # 0 is empty
    ("moves", "i1", (PATH_CAPACITY,)),
    ("count", "i4"),
    ("overflows", "i4"),  # how often a move was not kept, because the table was full
)

# The working space of one path search. Each tile that it expands reaches at most four more.
_SEARCH_CAPACITY = 4 * SEARCH_BUDGET + 1
SEARCH_DTYPE = _record(
    ("heap", "i4", (_SEARCH_CAPACITY,)),
    ("heap_size", "i4"),
    ("touched", "i4", (_SEARCH_CAPACITY,)),  # the tiles whose `cost` is to be cleared afterwards
    ("cost", "u1", (MAP_TILES,)),  # steps from the start, plus 1; 0 is not reached
    ("entered_by", "u1", (MAP_TILES,)),  # a Direction
)


def _rule_field(name: str, default: Any) -> tuple[Any, ...]:
    if isinstance(default, bool):
        return name, "?"
    if isinstance(default, float):
        return name, "f8"
    if isinstance(default, list):
        return name, "i4", (LEVEL_CAPACITY,)
    return name, "i4"


# An episode's rules, under nmmo's names. No fog is NO_FOG, and a damage formula is its index in DAMAGE_FORMULAS.
RULES_DTYPE = _record(*[_rule_field(name, rule.default) for name, rule in RULES.items()])

# The attributes of a `Game` that are copied into the world as they are
GAME_TRAITS = (
    "spawn",
    "npcs",
    "centre",
    "revival",
    "frozen_ticks",
    "earliest_win",
    "kings",
    "recons",
    "winners",
    "score",
)
GAME_DTYPE = _record(
    ("fog_speed", "f8"),  # rounded to float16, in which nmmo keeps the fog
    ("regrowth", "f8", (len(Material),)),  # the probability on each tick, by harvested material
    *[(name, "i4") for name in GAME_TRAITS],
    ("setup", "i4"),  # its index in the mix of games
    ("number", "i4"),  # its index in NMMO_GAMES
    ("level", "i4"),  # of difficulty
    ("systems", "i4"),  # a bit for each System that is on
    ("border", "i4"),  # the width of the void around the playable map
    ("num_resilient", "i4"),
    ("team_size", "i4"),
    ("num_teams", "i4"),
    ("task", "i4"),  # the game's own, or NONE where tasks are drawn
    ("for_teams", "i4"),  # the row of the task table's weights to draw by
    ("fewest_living", "i4"),  # with this many agents or fewer, the episode is over
    ("heard_order", "i2", (MAX_AGENTS,)),  # slots, team by team
)

# A number for each array of a frame, and one for the next actions. These are either the lengths of a world's parts of
# those arrays, or the offsets at which its parts begin.
FRAME_PARTS = ("agents", "entities", "seen", "items", "events", "worlds", "actions")
FRAME_SIZES_DTYPE = _record(*[(name, "i8") for name in FRAME_PARTS])

# The fields that a snapshot holds. A new one needs an entry in DEFAULTS, so that stored worlds still open.
STORED_FIELDS: list[Any] = [
    ("rng", GENERATOR_DTYPE),
    ("frame_sizes", FRAME_SIZES_DTYPE),
    ("rules", RULES_DTYPE),
    ("game", GAME_DTYPE),
    ("number", "i4"),  # the world's own, as frames give it
    ("tick", "i4"),
    ("map_id", "i4"),
    ("abandon_at", "i4"),
    ("starting", "?"),  # its next step begins an episode
    ("tasks_given", "?"),
    ("running", "?"),
    ("map_failed", "?"),  # the map had no room for its resources
    # The state of the game
    ("decided", "?"),
    ("winning_score", "f8"),
    ("holder", "i4"),  # the id of the agent that last seized the hill, or 0
    ("held_since", "i4"),  # the tick on which it did
    ("wave_danger", "f8"),  # how hostile the next wave of NPCs is: see systems/npc_spawning.py
    ("last_wave", "i4"),  # a tick
    ("fog", "f8", (FOG_RINGS,)),  # by distance from the outer edge of the border
    ("fog_shown", "i2", (FOG_RINGS + VISION,)),  # the same rounded, and 0 in the safe square
    # Entities
    ("entities", ENTITY_DTYPE, (SLOT_CAPACITY,)),
    ("players", PLAYER_DTYPE, (MAX_AGENTS,)),
    ("entity_rows", _ROW_QUEUE_DTYPE),
    ("slot_in_row", "i2", (ENTITY_ROW_CAPACITY,)),
    ("living", "i2", (MAX_AGENTS,)),  # the slots of the living agents, ascending
    ("num_living", "i4"),
    ("seniority", "i2", (MAX_AGENTS,)),  # the same in the order of upkeep, where a revived agent goes to the end
    ("heard", "i2", (MAX_AGENTS,)),  # the same, in the order of the Communication observation
    ("present", "i2", (MAX_AGENTS,)),  # the living and those that died on this tick
    ("num_present", "i4"),
    ("npcs", "i2", (MAX_NPCS,)),  # slots, oldest first
    ("num_npcs", "i4"),
    ("next_npc_id", "i4"),
    ("vacancies", "i2", (MAX_NPCS,)),  # the depths of dead NPCs that are yet to be replaced, as a ring
    ("first_vacancy", "i4"),
    ("num_vacancies", "i4"),
    ("wander_ring", "u1", (WANDER_RING_SIZE,)),
    ("wander_cursor", "i4"),
    # Items
    ("items", ITEM_DTYPE, (ITEM_ROW_CAPACITY,)),
    ("item_rows", _ROW_QUEUE_DTYPE),
    ("last_serial", "i4"),
    ("market", "i2", (MARKET_SIZE,)),  # item rows, ascending
    ("num_listed", "i4"),
    # The map
    ("tiles", "u1", (MAP_TILES,)),  # a Material for each tile
    ("regrowing", "i2", (MAP_TILES,)),  # tiles, in the order in which they were harvested
    ("num_regrowing", "i4"),
    ("is_regrowing", "u1", (MAP_TILES,)),
    ("paths", PATHS_DTYPE),
    # This tick's output
    ("events", EVENT_DTYPE, (EVENT_CAPACITY,)),
    ("num_events", "i4"),
    ("ordered_slots", "i2", (ENTITY_ROW_CAPACITY,)),  # the entities that someone sees, in the order of the frame
]

_ADDED_SINCE_VERSION_1 = {
    "": "abandon_at decided winning_score holder held_since wave_danger last_wave heard",
    "entities.": "attacking_npc ghost_tile rally is_soldier",
    "players.": "heard_first heard_count immortal is_recon won mortal_at token killer cause revived moved",
}
# The value that a field takes in a stored world that lacks it. Those that depend on other fields are in snapshots.py.
DEFAULTS: dict[str, Any] = {
    prefix + name: 0 for prefix, names in _ADDED_SINCE_VERSION_1.items() for name in names.split()
}

# Working space, which holds nothing from one tick to the next
_SCRATCH_FIELDS = [
    ("search", SEARCH_DTYPE),
    ("map_rng", GENERATOR_DTYPE),  # for a map that always has the same resources
    ("deck", "i2", (MAP_TILES,)),  # any short-lived list, such as one to shuffle and deal from
    ("occupants", "i2", (MAP_TILES,)),  # how many entities stand on each tile; all 0 between ticks
    # Bit sets of entities, for each row and each column of the map: see output/vision.py.
    ("at_or_above", "u8", (_ENTITY_SET_WORDS, MAP_SIDE)),
    ("at_or_left_of", "u8", (_ENTITY_SET_WORDS, MAP_SIDE)),
    ("num_indexed", "i4"),
    ("stacks", "f8", (MAX_LANES, MAX_TERMS)),  # one for each lane to evaluate tasks on
]

# An attack or the fog's damage. The attacker and the victim are ids, and the fog's id is 0.
_BLOW_DTYPE = _record(*[(name, "i2") for name in ("attacker", "victim", "style", "damage", "fatal")])

# What the last tick leaves for replays
_REPLAY_FIELDS = [
    ("blows", _BLOW_DTYPE, (2 * MAX_AGENTS + MAX_NPCS,)),
    ("num_blows", "i4"),
    ("fallen", "i2", (MAX_NPCS, len(EntityColumn))),  # copies of dead NPCs, whose slots may be used again at once
    ("num_fallen", "i4"),
    ("left_behind", "i2", (MAX_AGENTS, INVENTORY_SIZE, len(ItemColumn))),  # by agents that nobody looted
    ("num_left_behind", "i2", (MAX_AGENTS,)),
]

WORLD_STATE_DTYPE = _record(*STORED_FIELDS, *_SCRATCH_FIELDS, *_REPLAY_FIELDS)

# How one world is to begin its next episode
START_DTYPE = _record(
    ("rng", GENERATOR_DTYPE),
    ("map_rng", GENERATOR_DTYPE),
    ("rules", RULES_DTYPE),
    ("game", GAME_DTYPE),
    ("index", "i4"),  # of the world, in its array
    ("map_id", "i4"),
    ("abandon_at", "i4"),
    ("tasks", "i4", (MAX_AGENTS,)),
    ("tiles", "u1", (MAP_TILES,)),  # the bare terrain
    ("wander_ring", "u1", (WANDER_RING_SIZE,)),
    ("seeded", "?"),  # without a new seed, the world keeps its own `wander_ring`
    ("tasks_given", "?"),
    ("blank_player", PLAYER_DTYPE),  # all zero: a device function clears a record by copying this over it
)
