"""swift's routes through random views, against shortest paths that SciPy finds."""

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path

from agent_zoo.swift.routes import FAR, MOVE_COLS, MOVE_ROWS, ROUTES, Destination, find_routes, mark_terrain
from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.game import MAP_MIDDLE, PASSABLE, VIEW_SIDE, VIEW_TILES, VISION, Material

ROWS, COLS = np.array(np.divmod(np.arange(VIEW_TILES), VIEW_SIDE)) - VISION
HERE = VIEW_TILES // 2
ARE_NEIGHBOURS = abs(ROWS[:, None] - ROWS) + abs(COLS[:, None] - COLS) == 1
MATERIALS = [Material.GRASS, Material.STONE, Material.WATER, Material.FOILAGE, Material.TREE]


@device_function
def route(index, routes, tiles, row, col):
    mark_terrain(routes[index], tiles)
    find_routes(routes[index], row, col)


ROUTE = Kernel(route)


@pytest.mark.parametrize("seed", range(60))
def test_routes_follow_shortest_walks(seed):
    rng = np.random.default_rng(seed)
    tiles = rng.choice(MATERIALS, VIEW_TILES, p=rng.dirichlet([6, 1.5, 0.3, 0.3, 0.2])).astype(np.uint8)
    tiles[HERE] = Material.GRASS
    row, col = (MAP_MIDDLE + rng.integers(-11, 12, size=2)).tolist()
    routes = np.zeros(1, ROUTES)
    routes.view(np.uint8)[:] = 0x55  # Working space comes with arbitrary bytes.
    ROUTE(1, routes, tiles, row, col)
    distance, best_moves, plenty = (routes[0][name] for name in ("distance", "best_moves", "plenty"))

    is_open = np.asarray(PASSABLE, bool)[tiles]
    between = shortest_path(ARE_NEIGHBOURS & is_open & is_open[:, None], unweighted=True)
    steps = between[HERE]
    is_reached = np.isfinite(steps)

    def first_moves(targets):
        """Return the set of moves that begin a shortest walk to any of these tiles."""
        after_move = between[HERE + MOVE_ROWS * VIEW_SIDE + MOVE_COLS][:, targets]
        is_best = (after_move == np.maximum(steps[targets] - 1, 0)).any(axis=1)
        return sum(1 << move for move in np.flatnonzero(is_best))

    for destination, is_there in {
        Destination.FOOD: tiles == Material.FOILAGE,
        Destination.TREE: tiles == Material.TREE,
        Destination.BY_WATER: ARE_NEIGHBOURS[:, tiles == Material.WATER].any(axis=1),
    }.items():
        found = is_there & is_reached
        assert distance[destination] == steps[found].min(initial=FAR)
        assert best_moves[destination] == first_moves(found & (steps == distance[destination]))
        assert plenty[destination] == pytest.approx((1 / (2 + steps[found])).sum(), rel=1e-5)

    gaps = np.abs([row + ROWS - MAP_MIDDLE, col + COLS - MAP_MIDDLE])
    is_middle = ~gaps.any(axis=0)
    is_on_rim = np.maximum(abs(ROWS), abs(COLS)) == VISION
    cost = np.where(is_middle, -1, gaps.max(axis=0) + gaps.min(axis=0) / 2 + steps / 4)
    candidates = is_reached & (is_on_rim | is_middle)
    cheapest = np.flatnonzero(candidates & (cost == cost[candidates].min(initial=np.inf)))
    allowed = [(steps[tile], first_moves([tile])) for tile in cheapest] or [(FAR, 0)]
    assert (distance[Destination.TOWARDS_MIDDLE], best_moves[Destination.TOWARDS_MIDDLE]) in allowed
