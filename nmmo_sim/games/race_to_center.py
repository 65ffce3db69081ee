"""The map grows with each win, up to env.map_size."""

from nmmo_sim.game import System
from nmmo_sim.games.definition import Centre, Difficulty, Game, Revival, Score, Winners, minigame
from nmmo_sim.tasks.definition import Predicate

# nmmo's hash of the source of ProgressTowardCenter
_HASH = (
    "0.9497 0.1412 -1.277 -2.107 0.9277 -1.17 -0.3994 0.2081 0.7666 0.3003 -1.287 0.9395 -0.07684 0.538 -0.192 1.739"
)


def _largest(map_size: int) -> int:
    return map_size if map_size < 40 else map_size // 8 * 8


GAME = Game(
    "race_to_center",
    "Be the first to reach the centre; the dead start again",
    "RacetoCenter",
    Winners.FIRST_DONE,
    Score.SPEED,
    goal=Predicate("ProgressTowardCenter", {}),
    goal_vector=tuple(map(float, _HASH.split())),
    difficulty=Difficulty("map size", 40, 8, 1, lambda rules: _largest(rules["MAP_CENTER"]), "_map_size"),
    centre=Centre.MARKED,
    revival=Revival.ON_EDGE,
    frozen_ticks=10,
    **minigame(
        System.RESOURCE,
        TERRAIN_WATER=0.05,
        TERRAIN_FOILAGE=0.95,
        TERRAIN_SCATTER_EXTRA_RESOURCES=True,
        DEATH_FOG_ONSET=None,
    ),
)
