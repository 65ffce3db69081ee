"""A team keeps the hill after its holder leaves or dies, until a foe stands there alone."""

from nmmo_sim.game import System
from nmmo_sim.games.definition import Centre, Difficulty, Game, Score, Spawn, Teams, Winners, minigame
from nmmo_sim.tasks.definition import Predicate

GAME = Game(
    "king_of_the_hill",
    "Seize the centre and hold it, as the fog closes in",
    "KingoftheHill",
    Winners.HOLDERS,
    Score.SPEED_AND_LIVES,
    goal=Predicate("SeizeCenter", {"num_ticks": 10}),
    difficulty=Difficulty("ticks to hold", 10, 10, 2, lambda rules: 200, "_seize_duration"),
    teams=Teams.OF_CHOSEN_SIZE,
    spawn=Spawn.TEAMS_ON_EDGE,
    centre=Centre.HILL,
    **minigame(
        System.RESOURCE,
        System.COMBAT,
        System.COMMUNICATION,
        MAP_CENTER=40,
        TERRAIN_WATER=0.05,
        TERRAIN_FOILAGE=0.95,
        TERRAIN_SCATTER_EXTRA_RESOURCES=True,
        DEATH_FOG_ONSET=32,
        DEATH_FOG_SPEED=1 / 16,
        DEATH_FOG_FINAL_SIZE=5,
    ),
)
