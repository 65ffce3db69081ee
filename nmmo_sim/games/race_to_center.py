"""A race from the edge of the map to its centre, with no teams and no combat.

The first agent to reach the centre wins, and the sooner it does, the more it scores. An agent that dies of hunger or
thirst starts again on the edge, frozen for 10 ticks. The level is the size of the map, which grows with each win, up to
env.map_size.
"""

from collections.abc import Mapping
from typing import Any

from nmmo_sim.game import System
from nmmo_sim.games.definition import MAP_SIZE_LEVEL, MINIGAME_RULES, Centre, Difficulty, Game, Revival, Score, Winners
from nmmo_sim.tasks.definition import Predicate

# nmmo shows this goal as a hash of the source of its predicate, ProgressTowardCenter.
_GOAL_VECTOR = (
    "0.9497 0.1412 -1.277 -2.107 0.9277 -1.17 -0.3994 0.2081 0.7666 0.3003 -1.287 0.9395 -0.07684 0.538 -0.192 1.739"
)

_FIRST_MAP_SIZE = 40
_MAP_GROWTH = 8


def _largest_map(rules: Mapping[str, Any]) -> int:
    """Return the largest size to which the map can grow, in whole steps, without passing env.map_size."""
    limit = rules["MAP_CENTER"]
    if limit < _FIRST_MAP_SIZE:
        return limit
    return limit // _MAP_GROWTH * _MAP_GROWTH


GAME = Game(
    name="race_to_center",
    summary="Be the first to reach the centre; the dead start again",
    nmmo_class="RacetoCenter",
    winners=Winners.FIRST_DONE,
    score=Score.SPEED,
    goal=Predicate("ProgressTowardCenter", {}),
    goal_vector=tuple(float(number) for number in _GOAL_VECTOR.split()),
    difficulty=Difficulty(
        of=MAP_SIZE_LEVEL, first=_FIRST_MAP_SIZE, step=_MAP_GROWTH, wins=1, last=_largest_map, attribute="_map_size"
    ),
    centre=Centre.MARKED,
    revival=Revival.ON_EDGE,
    frozen_ticks=10,
    systems=frozenset({System.TERRAIN, System.RESOURCE}),
    fixed_systems=True,
    rules={
        **MINIGAME_RULES,
        "TERRAIN_WATER": 0.05,
        "TERRAIN_FOILAGE": 0.95,
        "TERRAIN_SCATTER_EXTRA_RESOURCES": True,
        "DEATH_FOG_ONSET": None,
    },
)
