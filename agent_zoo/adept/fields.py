"""The names of adept's features, and where each is in the network's input. In each array, swift's come first.

All but `for_critic` come from what nmmo shows the agent, from what it remembers of that, and from which game it is in.
Trained policies depend on these numbers. A change to them needs a new agent, or a setting that old files lack.
"""

import numpy as np

from agent_zoo.adept.goals import AIMS
from agent_zoo.swift import fields as swift
from agent_zoo.swift.routes import MOVES
from agent_zoo.swift.stats import STYLES
from nmmo_sim.game import System

# A word is one of the tokens that adept sends. nmmo has more tokens, and adept hears those as the words over again.
WORDS = 8

_MAX_GAMES = 16  # This leaves room for games to come.
_FLOAT_BYTES = 4


def _floats(*fields: str | tuple[str, int]) -> np.dtype:
    """Return the dtype of a record of float32 fields. Each is a name, or a name and the length of an array."""
    return np.dtype(
        [(field, "f4") if isinstance(field, str) else (field[0], "f4", (field[1],)) for field in fields], align=True
    )


def column_of(facts: np.dtype, name: str) -> int:
    """Return the index of a field, when the record is seen as an array of floats."""
    offset = facts.fields[name][1]  # type: ignore[index]
    return offset // _FLOAT_BYTES


# The features of the agent.
FACTS = _floats(
    ("swift", swift.OWN_WIDTH),
    # Its game
    "level",  # The level of difficulty.
    "map_size",
    "depth",
    "on_centre",
    "frozen",
    "immortal",
    "is_king",
    # The fog
    "has_fog",
    "fog_damage",
    "fog_nearness",
    # The teammates that it hears
    "hears",
    "team_alive",
    "team_distance",
    "team_spread",
    "team_gathered",
    "king_distance",
    # The entities in view
    "mates_near",
    "mates_hurt",
    "foes_near",
    "foes_in_reach",
    "nearest_foe",
    "weakest_foe",
    "odds",  # It is above 0 where teammates outweigh foes.
    "foe_king_near",
    "npcs_near",
    # What its goal still needs: see NEEDS in prerequisites.py
    "goal_level",
    "trained",
    "untrained",
    "lacks",
    "held",
    "worn",
    "needs_room",
    "wanted_on_sale",
    "tool_on_sale",
    "needs_tool",
    "tool_trained",
    "tool_held",
    "tool_in_hand",
    # The resource that it should harvest. A site is a harvested tile where that will grow back.
    "gathers",
    "source_near",
    "source_plenty",
    "site_near",
    # The NPCs that it should kill
    "hunts",
    "prey_near",
    "prey_in_reach",
    "too_shallow",  # NPCs of the level that it needs live nearer the centre.
    # Its way to the centre
    "has_way",
    "way_length",
    "detour",
    "centre_shut",
    # Arrays
    ("aims", len(AIMS)),  # 1 for each aim of its goal.
    ("game", _MAX_GAMES),  # 1 for the game that it is in.
    ("systems", len(System)),  # 1 for each that is off.
    ("mark", 3),  # A CentreMark other than NONE.
    ("words_heard", WORDS),
    ("own_word", WORDS),
    ("for_critic", 2),  # The task's progress. The value reads it, and no choice depends on it.
)
# The two entries of `for_critic`.
PROGRESS_LEFT = 0
IS_UNFINISHED = 1

# The features of each move. Most say how much it gains on the thing that they are named for.
MOVE_FACTS = _floats(
    ("swift", swift.MOVE_WIDTH),
    "occupied",  # Another entity stands where it leads.
    "centre",  # It ends on the centre.
    "fog",  # It leads out of the fog.
    "team",
    "king",
    "mates",
    "foes",
    "weakest_foe",
    "foe_king",
    "npcs",
    "source",
    "onto_source",
    "sources",
    "site",
    "prey",
    "deeper",
    "way",
    ("speakers", WORDS),  # For each word, the teammates who last said it.
)
STYLE_FACTS = _floats(("swift", swift.STYLE_WIDTH), "wanted")

# The columns that it adds to an item's row.
WANTED = swift.ROW_WIDTH
GOOD_TOOL = swift.ROW_WIDTH + 1
USE_NOW = swift.ROW_WIDTH + 2
JUNK = swift.ROW_WIDTH + 3
ROW_WIDTH = swift.ROW_WIDTH + 4

# Those that it adds to an entity's row, where swift leaves room.
TEAMMATE = 19
KING = 20
ATTACKED_BY_TEAMMATE = 21
ON_CENTRE = 22
OWN_KING = 23
PREY = 24
IS_AGGRESSOR = 25  # This and the rest are 0 without `policy.remembers_aggressors`. See aggressors.py.
BLAME = 26
TRUST = 27
FIGHTS_AGENTS = 28  # It was seen to hit some agent in the last few ticks.
HAS_HIT_ME = 29  # This is swift's ATTACKS_ME for agents alone, so that NPCs can be answered differently.

# That setting also fills these spare columns among swift's features of the agent.
AGGRESSORS = swift.INVENTORY_IS_FULL + 1  # How many are in view. The next three are about the one that matters most.
AGGRESSOR_IN_REACH = AGGRESSORS + 1
HEALTH_AFTER_DUEL = AGGRESSORS + 2
HELPERS = AGGRESSORS + 3
# And it fills these among swift's features of a move.
TO_AGGRESSOR = 30  # A shortest walk to within reach of that aggressor begins with this move.
NEARS_AGGRESSORS = 31

OWN_WIDTH = FACTS.itemsize // _FLOAT_BYTES
MOVE_WIDTH = MOVE_FACTS.itemsize // _FLOAT_BYTES
STYLE_WIDTH = STYLE_FACTS.itemsize // _FLOAT_BYTES
HEARS = column_of(FACTS, "hears")
FOR_CRITIC = column_of(FACTS, "for_critic")

_MOVES_OFFSET = FACTS.itemsize
_STYLES_OFFSET = _MOVES_OFFSET + MOVES * MOVE_FACTS.itemsize
# The network reads the same three arrays as in swift's STEP. The records with named fields lie over the same bytes.
STEP = np.dtype(
    {
        "names": ["own", "moves", "styles", "facts", "move_facts", "style_facts"],
        "formats": [
            ("f4", (OWN_WIDTH,)),
            ("f4", (MOVES, MOVE_WIDTH)),
            ("f4", (STYLES, STYLE_WIDTH)),
            FACTS,
            (MOVE_FACTS, MOVES),
            (STYLE_FACTS, STYLES),
        ],
        "offsets": [0, _MOVES_OFFSET, _STYLES_OFFSET, 0, _MOVES_OFFSET, _STYLES_OFFSET],
    },
    align=True,
)
