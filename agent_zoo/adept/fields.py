"""The names of adept's inputs. In each array, swift's numbers come first.

All come from what nmmo shows the agent, from what it remembers of that, and from which game it is in.
Trained policies depend on these numbers. A change to them needs a new agent, or a setting that old files lack.
"""

import numpy as np

from agent_zoo.adept.goals import AIMS
from agent_zoo.swift import features as swift
from agent_zoo.swift.routes import MOVES
from agent_zoo.swift.rows import ROW_WIDTH as SWIFT_ROW_WIDTH
from agent_zoo.swift.rows import STYLES
from nmmo_sim.game import System

WORDS = 8  # the tokens that it sends. It hears any other as its remainder by this.
_GAMES = 16  # with room for games to come


def _floats_after(skipped: int, names: str, **arrays: int) -> np.dtype:
    fields = [(name, "f4") for name in names.split()] + [(name, "f4", (size,)) for name, size in arrays.items()]
    return np.dtype([("swift", "f4", (skipped,)), *fields], align=True)


def column_of(facts: np.dtype, name: str) -> int:
    return facts.fields[name][1] // 4  # type: ignore[index]


FACTS = _floats_after(
    swift.OWN_WIDTH,
    "level map_size depth on_centre frozen immortal is_king "
    "has_fog fog_damage fog_nearness "
    "hears team_alive team_distance team_spread team_gathered king_distance "
    "mates_near mates_hurt foes_near foes_in_reach nearest_foe weakest_foe odds foe_king_near npcs_near "
    "goal_level trained untrained lacks held worn needs_room wanted_on_sale tool_on_sale "
    "needs_tool tool_trained tool_held tool_in_hand gathers source_near source_plenty site_near "
    "hunts prey_near prey_in_reach too_shallow "
    "has_way way_length detour centre_shut",
    aims=len(AIMS),
    game=_GAMES,
    systems=len(System),
    mark=3,
    words_heard=WORDS,
    own_word=WORDS,
    for_critic=2,  # how much of the task is left, and whether any is. No choice depends on them.
)
# How much each move gains on these. `speakers` has one for each word, and is those who last said it.
MOVE_FACTS = _floats_after(
    swift.MOVE_WIDTH,
    "occupied centre fog team king mates foes weakest_foe foe_king npcs "
    "source onto_source sources site prey deeper way",
    speakers=WORDS,
)
STYLE_FACTS = _floats_after(swift.STYLE_WIDTH, "wanted")
# Of an item's row. An entity's are in columns that swift leaves free.
WANTED, GOOD_TOOL, USE_NOW, JUNK, ROW_WIDTH = range(SWIFT_ROW_WIDTH, SWIFT_ROW_WIDTH + 5)
TEAMMATE, KING, TEAM_ON_IT, ON_CENTRE, OWN_KING, PREY = range(19, 25)

OWN_WIDTH, MOVE_WIDTH, STYLE_WIDTH = (facts.itemsize // 4 for facts in (FACTS, MOVE_FACTS, STYLE_FACTS))
HEARS, FOR_CRITIC = column_of(FACTS, "hears"), column_of(FACTS, "for_critic")
_OFFSETS = np.cumsum([0, FACTS.itemsize, MOVES * MOVE_FACTS.itemsize]).tolist()
# As swift's STEP, whose three arrays the network reads. The named fields lie over them.
STEP = np.dtype(
    {
        "names": ["own", "moves", "styles", "facts", "move_facts", "style_facts"],
        "formats": [
            *(("f4", shape) for shape in ((OWN_WIDTH,), (MOVES, MOVE_WIDTH), (STYLES, STYLE_WIDTH))),
            *(FACTS, (MOVE_FACTS, MOVES), (STYLE_FACTS, STYLES)),
        ],
        "offsets": _OFFSETS * 2,
    },
    align=True,
)
