"""A world is one NumPy record of fixed size, so many worlds are one array, on a CPU or on a GPU."""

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

# nmmo's tables start at 100 rows and double.
FIRST_ROWS = 100
ENTITY_ROWS = 800
ITEM_ROWS = 1600
# An agent's slot is its id - 1, and keeps its values after death. An NPC's is MAX_AGENTS + its row.
SLOTS = MAX_AGENTS + ENTITY_ROWS
MAP_TILES = MAP_SIDE**2
EVENTS_PER_TICK = 36 * MAX_AGENTS  # 33 by an agent that does everything at once, 2 by its killer
PATH_SLOTS = 2**17
SEARCH_BUDGET = 99
WANDER_RING = 1024
EQUIPMENT_SLOTS = 5
STYLES = 3
NONE = -1
GHOST = -2  # in place of the slot of a dead NPC, which may be used again
NO_FOG = 2**30
FOG_RINGS = MAP_SIDE // 2
INT16_MAX = 2**15 - 1


def _record(*fields: Any) -> np.dtype:
    return np.dtype(list(fields), align=True)


def _with_columns(record: np.dtype, count: int) -> np.dtype:
    """Lay the field `columns` over the first `count` numbers, which are a row of nmmo's table."""
    fields: Any = record.fields
    return np.dtype(
        {
            "names": [*fields, "columns"],
            "formats": [field[0] for field in fields.values()] + [("i2", (count,))],
            "offsets": [field[1] for field in fields.values()] + [0],
            "itemsize": record.itemsize,
        },
        align=True,
    )


ENTITY = _with_columns(
    _record(
        *[(column.name.lower(), "i2") for column in EntityColumn if column < EntityColumn.MELEE_LEVEL],
        ("skills", _record(("level", "i2"), ("exp", "i2")), (len(Skill),)),  # by skill - 1
        ("table_row", "i2"),
        ("shown_as", "i2"),  # its index among the frame's entities, or NONE
        # What it does on this tick
        ("move", "i2"),
        ("style", "i2"),
        ("victim", "i2"),  # a slot
        # NPCs only
        ("quarry", "i2"),  # the slot of the one that it chases
        ("attacking_npc", "i2"),  # the slot of `attacker_id`, where that is an NPC's
        ("ghost_tile", "i2"),  # where that NPC died
        ("rally", "i2"),  # the tile that a soldier marches to, or 0
        ("is_soldier", "?"),
        ("offense", "i4"),
        ("defense", "i4"),
        ("gear_level", "i2"),
        ("drops", "i2", (2,)),  # kinds of item, or 0
        ("depth", "i2"),  # tiles from the edge at which it spawned
    ),
    len(EntityColumn),
)

ITEM = _with_columns(
    _record(
        *[(column.name.lower(), "i2") for column in ItemColumn if column < ItemColumn.MELEE_ATTACK],
        ("attack", "i2", (STYLES,)),
        ("defense", "i2", (STYLES,)),
        *[(column.name.lower(), "i2") for column in ItemColumn if column > ItemColumn.MAGE_DEFENSE],
        ("serial", "i4"),  # tells apart the items that share a row over time; 0 once destroyed
        ("listed_tick", "i4"),
    ),
    len(ItemColumn),
)

# An action's choice of item, bound before the tick
CHOSEN_ITEM = _record(("row", "i4"), ("serial", "i4"))

PLAYER = _record(
    ("progress", "f8"),
    ("max_progress", "f8"),
    ("task_reward", "f8"),
    ("tallies", "i4", (MAX_TERMS,)),  # a running count for each term of the task
    ("task", "i4"),
    ("reward_ticks", "i4"),
    ("damage_inflicted", "i4"),
    ("action", "i4", (NUM_HEADS,)),
    ("chosen", CHOSEN_ITEM, (NUM_HEADS,)),
    ("give_to", "i2"),
    ("pay_to", "i2"),
    ("health_restore", "i2"),
    ("exploration", "i2"),
    ("spawn_row", "i2"),
    ("spawn_col", "i2"),
    ("new_events", "i2"),
    ("events_had", "u2", (len(Event), ITEM_TYPES)),  # a bit for each level
    ("carried", "i2", (INVENTORY_SIZE,)),  # item rows, oldest first
    ("num_carried", "i2"),
    ("equipment", "i2", (EQUIPMENT_SLOTS,)),  # item rows; 0 is empty
    # Its latest view, which actions index and tasks read. Death does not refresh it.
    ("seen", "i2", (ENTITIES_IN_VIEW,)),  # slots
    ("num_seen", "i2"),
    ("shown_items", "i2", (INVENTORY_SIZE,)),  # item rows, ascending
    ("num_shown_items", "i2"),
    ("tiles", "u1", (VIEW_TILES,)),
    ("heard_first", "i2"),  # its team's span of the world's `heard`
    ("heard_count", "i2"),
    ("resilient", "?"),
    ("immortal", "?"),
    ("is_recon", "?"),
    ("won", "?"),
    ("mortal_at", "i4"),  # a tick, or 0
    # On this tick
    ("token", "i2"),
    ("killer", "i2"),
    ("cause", "u1"),
    ("revived", "?"),
    ("moved", "?"),
)

GENERATOR = _record(
    *[(name, "u8") for name in ("state_high", "state_low", "increment_high", "increment_low")],
    ("spare", "u8"),  # the unused half of the last word
    ("has_spare", "u8"),
)

ROW_QUEUE = _record(("rows", "i2", (ITEM_ROWS,)), ("head", "i4"), ("count", "i4"), ("table_size", "i4"))

PATHS = _record(
    ("keys", "u4", (PATH_SLOTS,)),  # 0 is empty
    ("moves", "i1", (PATH_SLOTS,)),
    ("count", "i4"),
    ("overflows", "i4"),
)

# One search's working space
SEARCH = _record(
    ("heap", "i4", (4 * SEARCH_BUDGET + 1,)),
    ("heap_size", "i4"),
    ("touched", "i4", (4 * SEARCH_BUDGET + 1,)),
    ("cost", "u1", (MAP_TILES,)),  # steps from the start, plus 1; 0 is not reached
    ("entered_by", "u1", (MAP_TILES,)),
)

# An episode's rules, under nmmo's names. No fog is NO_FOG, and a damage formula is its place among them.
_RULE_TYPES = {bool: ("?",), float: ("f8",), list: ("i4", (LEVEL_CAPACITY,))}
EPISODE_RULES = _record(*[(name, *_RULE_TYPES.get(type(rule.default), ("i4",))) for name, rule in RULES.items()])

# These are as `Game` has them.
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
GAME = _record(
    ("fog_speed", "f8"),  # as float16 holds it
    ("regrowth", "f8", (len(Material),)),  # the chance each tick, by harvested material
    *[(name, "i4") for name in (*GAME_TRAITS, "setup", "number", "level", "systems", "border", "num_resilient")],
    ("team_size", "i4"),
    ("num_teams", "i4"),
    ("task", "i4"),  # NONE where tasks are drawn
    ("for_teams", "i4"),  # the row of the task table's weights to draw by
    ("fewest_living", "i4"),  # with this many or fewer, it is over
    ("heard_order", "i2", (MAX_AGENTS,)),  # slots, team by team
)

# How long each array of a frame is, and then that of the next actions; or where a world's part of each starts
FRAME_PARTS = ("agents", "entities", "seen", "items", "events", "worlds", "actions")
FRAME_SIZES = _record(*[(name, "i8") for name in FRAME_PARTS])

# What is stored, by name. A field that is added needs an entry in DEFAULTS, so that stored worlds still open.
STATE: list[Any] = [
    ("rng", GENERATOR),
    ("frame_sizes", FRAME_SIZES),
    ("rules", EPISODE_RULES),
    ("game", GAME),
    ("number", "i4"),
    ("tick", "i4"),
    ("map_id", "i4"),
    ("abandon_at", "i4"),
    ("starting", "?"),
    ("tasks_given", "?"),
    ("running", "?"),
    ("map_failed", "?"),
    # The game's own
    ("decided", "?"),
    ("winning_score", "f8"),
    ("holder", "i4"),  # the id of the agent that last seized the hill, or 0
    ("held_since", "i4"),
    ("wave_danger", "f8"),
    ("last_wave", "i4"),
    ("fog", "f8", (FOG_RINGS,)),  # by distance from the array's edge
    ("fog_shown", "i2", (FOG_RINGS + VISION,)),  # rounded, and 0 where all is safe
    # Entities
    ("entities", ENTITY, (SLOTS,)),
    ("players", PLAYER, (MAX_AGENTS,)),
    ("entity_rows", ROW_QUEUE),
    ("slot_in_row", "i2", (ENTITY_ROWS,)),
    ("living", "i2", (MAX_AGENTS,)),  # slots, ascending
    ("num_living", "i4"),
    ("seniority", "i2", (MAX_AGENTS,)),  # the same, but the revived go last
    ("heard", "i2", (MAX_AGENTS,)),  # the same, in the order of the Communication observation
    ("present", "i2", (MAX_AGENTS,)),  # the living and those that died on this tick
    ("num_present", "i4"),
    ("npcs", "i2", (MAX_NPCS,)),  # slots, oldest first
    ("num_npcs", "i4"),
    ("next_npc_id", "i4"),
    ("vacancies", "i2", (MAX_NPCS,)),  # the depths of dead NPCs, as a ring
    ("first_vacancy", "i4"),
    ("num_vacancies", "i4"),
    ("wander_ring", "u1", (WANDER_RING,)),
    ("wander_cursor", "i4"),
    # Items
    ("items", ITEM, (ITEM_ROWS,)),
    ("item_rows", ROW_QUEUE),
    ("last_serial", "i4"),
    ("market", "i2", (MARKET_SIZE,)),  # item rows, ascending
    ("num_listed", "i4"),
    # The map. A tile is row * MAP_SIDE + col.
    ("tiles", "u1", (MAP_TILES,)),
    ("regrowing", "i2", (MAP_TILES,)),  # tiles, in the order in which they were harvested
    ("num_regrowing", "i4"),
    ("is_regrowing", "u1", (MAP_TILES,)),
    ("paths", PATHS),
    ("events", EVENT_DTYPE, (EVENTS_PER_TICK,)),
    ("num_events", "i4"),
    ("ordered_slots", "i2", (ENTITY_ROWS,)),  # the entities that someone sees, in the order of the frame
]
_ADDED = {
    "": "abandon_at decided winning_score holder held_since wave_danger last_wave heard",
    "entities.": "attacking_npc ghost_tile rally is_soldier",
    "players.": "heard_first heard_count immortal is_recon won mortal_at token killer cause revived moved",
}
# By name. Those that depend on other fields are in snapshots.py.
DEFAULTS: dict[str, Any] = {record + name: 0 for record, names in _ADDED.items() for name in names.split()}

# Working space, which holds nothing from one tick to the next
_SCRATCH = [
    ("search", SEARCH),
    ("map_rng", GENERATOR),  # for a map that always has the same resources
    ("deck", "i2", (MAP_TILES,)),
    ("occupants", "i2", (MAP_TILES,)),  # all 0 between ticks
    ("at_or_above", "u8", ((ENTITY_ROWS + 63) // 64, MAP_SIDE)),
    ("at_or_left_of", "u8", ((ENTITY_ROWS + 63) // 64, MAP_SIDE)),
    ("num_indexed", "i4"),
    ("stacks", "f8", (MAX_LANES, MAX_TERMS)),
]

BLOW = _record(*[(name, "i2") for name in ("attacker", "victim", "style", "damage", "fatal")])  # ids; the fog's is 0
# What the last tick leaves for replays
_REPLAY = [
    ("blows", BLOW, (2 * MAX_AGENTS + MAX_NPCS,)),
    ("num_blows", "i4"),
    ("fallen", "i2", (MAX_NPCS, len(EntityColumn))),  # NPCs, whose rows may be used again at once
    ("num_fallen", "i4"),
    # By agents that died with nobody to loot them
    ("left_behind", "i2", (MAX_AGENTS, INVENTORY_SIZE, len(ItemColumn))),
    ("num_left_behind", "i2", (MAX_AGENTS,)),
]

WORLD_STATE_DTYPE = _record(*STATE, *_SCRATCH, *_REPLAY)

# How one world is to begin its next episode
START = _record(
    ("rng", GENERATOR),
    ("map_rng", GENERATOR),
    ("rules", EPISODE_RULES),
    ("game", GAME),
    ("index", "i4"),
    ("map_id", "i4"),
    ("abandon_at", "i4"),
    ("tasks", "i4", (MAX_AGENTS,)),
    ("tiles", "u1", (MAP_TILES,)),
    ("wander_ring", "u1", (WANDER_RING,)),
    ("seeded", "?"),  # only then does the ring count
    ("tasks_given", "?"),
    ("blank_player", PLAYER),
)
