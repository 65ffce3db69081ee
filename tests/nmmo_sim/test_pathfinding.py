from types import SimpleNamespace

import numba
import numpy as np
import pytest

from nmmo_sim.game import COL_STEP, MAP_SIDE, ROW_STEP, Direction, Material
from nmmo_sim.native.state.layout import PATH_SLOTS, PATHS, SEARCH
from nmmo_sim.native.systems.pathfinding import next_move
from nmmo_sim.reference.package import astar

STEPS = list(zip(ROW_STEP, COL_STEP, strict=True))


@numba.njit
def _next_move(paths, search, tiles, start, goal):
    return next_move(paths[0], search[0], tiles, start, goal)


@pytest.mark.parametrize("walls", [0.1, 0.3, 0.45])
def test_moves_and_memory_equal_nmmos_in_mazes(walls):
    """Dense walls shut regions off and use up the budget, and a small maze makes paths overlap."""
    rng, paths, search = np.random.default_rng(0), np.zeros(1, PATHS), np.zeros(1, SEARCH)
    open_tiles = np.zeros((MAP_SIDE, MAP_SIDE), bool)
    open_tiles[20:44, 20:44] = rng.random((24, 24)) > walls
    tiles = np.where(open_tiles, Material.GRASS, Material.STONE).astype(np.uint8).ravel()
    theirs = SimpleNamespace(tiles=open_tiles, habitable_tiles=open_tiles, pathfinding_cache={})
    for start, goal in rng.choice(np.flatnonzero(open_tiles), (6000, 2)).tolist():
        step = astar.aStar(theirs, divmod(start, MAP_SIDE), divmod(goal, MAP_SIDE))
        assert _next_move(paths, search, tiles, start, goal) == (STEPS.index(step) if step in STEPS else Direction.STAY)
    assert paths["count"][0] == len(theirs.pathfinding_cache)


def test_a_full_memory_counts_overflows_and_still_finds_the_way():
    paths, search, tiles = np.zeros(1, PATHS), np.zeros(1, SEARCH), np.full(MAP_SIDE**2, Material.GRASS, np.uint8)
    for start in range(20 * MAP_SIDE, 140 * MAP_SIDE):
        for offset, direction in ((5, Direction.EAST), (-5 * MAP_SIDE, Direction.NORTH)):
            if 20 < start % MAP_SIDE < 140:
                assert _next_move(paths, search, tiles, start, start + offset) == direction
    assert paths["overflows"][0] > 0
    assert paths["count"][0] < PATH_SLOTS
