"""Seize the centre of a small map and hold it, as the fog closes in.

A team seizes the hill when one of its members stands alone on the centre tile. It keeps the hill after that member
leaves or dies, until a foe stands there alone. The first team to hold it for long enough wins, and the level is how
many ticks that takes. A team also wins if it holds the hill at the horizon, or when it is the last team alive.
"""

from nmmo_sim.game import System
from nmmo_sim.games.definition import MINIGAME_RULES, Centre, Difficulty, Game, Score, Spawn, Teams, Winners
from nmmo_sim.tasks.definition import Predicate

GAME = Game(
    name="king_of_the_hill",
    summary="Seize the centre and hold it, as the fog closes in",
    nmmo_class="KingoftheHill",
    winners=Winners.HOLDERS,
    score=Score.SPEED_AND_LIVES,
    goal=Predicate("SeizeCenter", {"num_ticks": 10}),  # The level takes the place of this 10.
    difficulty=Difficulty(
        of="ticks to hold", first=10, step=10, wins=2, last=lambda rules: 200, attribute="_seize_duration"
    ),
    teams=Teams.OF_CHOSEN_SIZE,
    spawn=Spawn.TEAMS_ON_EDGE,
    centre=Centre.HILL,
    systems=frozenset({System.TERRAIN, System.RESOURCE, System.COMBAT, System.COMMUNICATION}),
    fixed_systems=True,
    rules={
        **MINIGAME_RULES,
        "MAP_CENTER": 40,
        "TERRAIN_WATER": 0.05,
        "TERRAIN_FOILAGE": 0.95,
        "TERRAIN_SCATTER_EXTRA_RESOURCES": True,
        "DEATH_FOG_ONSET": 32,
        "DEATH_FOG_SPEED": 1 / 16,
        "DEATH_FOG_FINAL_SIZE": 5,
    },
)
