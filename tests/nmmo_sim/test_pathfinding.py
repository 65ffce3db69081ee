"""NPCs' path finding, tested directly, since play seldom meets a case where a remembered path matters."""

from types import SimpleNamespace

import numpy as np
import pytest

from nmmo_common.compute.compile_cache import cached_njit
from nmmo_sim.game import COL_STEP, MAP_SIDE, ROW_STEP, Direction, Material
from nmmo_sim.native.state.layout import PATH_CAPACITY, PATHS_DTYPE, SEARCH_DTYPE
from nmmo_sim.native.systems.pathfinding import next_move
from nmmo_sim.reference.package import astar

DIRECTION_OF_STEP = dict(zip(zip(ROW_STEP, COL_STEP, strict=True), Direction, strict=True))


@cached_njit
def _next_move(paths, search, tiles, start, goal):
    return next_move(paths[0], search[0], tiles, start, goal)


@pytest.mark.parametrize(
    "wall_fraction", [pytest.param(0.1, marks=pytest.mark.slow), 0.3, pytest.param(0.45, marks=pytest.mark.slow)]
)
def test_moves_and_remembered_paths_equal_nmmos_in_mazes(wall_fraction):
    """Dense walls shut regions off and use up the search's budget, and a small maze makes paths overlap."""
    rng = np.random.default_rng(0)
    is_open = np.zeros((MAP_SIDE, MAP_SIDE), bool)
    is_open[20:44, 20:44] = rng.random((24, 24)) > wall_fraction
    tiles = np.where(is_open, Material.GRASS, Material.STONE).astype(np.uint8).ravel()
    paths = np.zeros(1, PATHS_DTYPE)
    search = np.zeros(1, SEARCH_DTYPE)
    nmmo_map = SimpleNamespace(tiles=is_open, habitable_tiles=is_open, pathfinding_cache={})

    for start, goal in rng.choice(np.flatnonzero(is_open), (6000, 2)).tolist():
        nmmo_step = astar.aStar(nmmo_map, divmod(start, MAP_SIDE), divmod(goal, MAP_SIDE))
        assert _next_move(paths, search, tiles, start, goal) == DIRECTION_OF_STEP.get(nmmo_step, Direction.STAY)
    assert paths["count"][0] == len(nmmo_map.pathfinding_cache)


def test_a_full_memory_counts_overflows_and_still_finds_the_way():
    tiles = np.full(MAP_SIDE**2, Material.GRASS, np.uint8)
    paths = np.zeros(1, PATHS_DTYPE)
    search = np.zeros(1, SEARCH_DTYPE)
    for row in range(20, 140):
        for col in range(21, 140):
            start = row * MAP_SIDE + col
            assert _next_move(paths, search, tiles, start, start + 5) == Direction.EAST
            assert _next_move(paths, search, tiles, start, start - 5 * MAP_SIDE) == Direction.NORTH
    assert paths["overflows"][0] > 0
    assert paths["count"][0] < PATH_CAPACITY
