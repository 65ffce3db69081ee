"""How NPCs find their way: A* with a small budget, and a memory of paths that lasts for the episode.

The search is from Hart, Nilsson and Raphael (1968), "A Formal Basis for the Heuristic Determination of Minimum Cost
Paths". The memory is not only for speed. A remembered step can differ from what a fresh search would find, so matching
nmmo means remembering just what it does.
"""

import numpy as np

from nmmo_common.compute.device_functions import Record, as_int64, device_function, lane_range
from nmmo_sim.game import MAP_SIDE, PASSABLE, Direction
from nmmo_sim.native.state.entities import TILE_STEP
from nmmo_sim.native.state.layout import MAP_TILES, PATH_CAPACITY, SEARCH_BUDGET

_SEARCH_ORDER = np.array([Direction.NORTH, Direction.WEST, Direction.SOUTH, Direction.EAST])
_MAX_PATHS = PATH_CAPACITY * 7 // 8  # A fuller hash table is slow to probe.
_INDEX_MASK = PATH_CAPACITY - 1
# Multiplicative hashing, with a prime near 2**32 divided by the golden ratio
_HASH_MULTIPLIER = 2654435761
_HASH_SHIFT = 20


@device_function
def forget_paths(paths: Record) -> None:
    """Empty the memory of paths. The lanes divide the work."""
    for index in lane_range(PATH_CAPACITY):
        paths.keys[index] = 0
    paths.count = 0
    paths.overflows = 0


@device_function
def _index_of(paths: Record, key: int) -> int:
    """Return where the hash table holds a key, or else the empty entry where it would go."""
    index = ((key * _HASH_MULTIPLIER) >> _HASH_SHIFT) & _INDEX_MASK
    while paths.keys[index] != 0 and paths.keys[index] != key:
        index = (index + 1) & _INDEX_MASK
    return index


@device_function
def _remember(paths: Record, start: int, goal: int, move: int) -> None:
    """Store the move to make from `start` towards `goal`, replacing any earlier one. A full table takes no new keys."""
    key = start * MAP_TILES + goal
    index = _index_of(paths, key)
    if paths.keys[index] == 0:
        if paths.count == _MAX_PATHS:
            paths.overflows += 1
            return
        paths.count += 1
    paths.keys[index] = key
    paths.moves[index] = move


@device_function
def _push(search: Record, entry: int) -> None:
    """Add an entry to the search's binary min-heap."""
    index = as_int64(search.heap_size)
    search.heap_size += 1
    while index > 0:
        parent = (index - 1) // 2
        if search.heap[parent] <= entry:
            break
        search.heap[index] = search.heap[parent]
        index = parent
    search.heap[index] = entry


@device_function
def _pop(search: Record) -> int:
    """Remove and return the heap's smallest entry."""
    smallest = search.heap[0]
    search.heap_size -= 1
    last_entry = search.heap[search.heap_size]
    index = 0
    while 2 * index + 1 < search.heap_size:
        child = 2 * index + 1
        if child + 1 < search.heap_size and search.heap[child + 1] < search.heap[child]:
            child += 1
        if search.heap[child] >= last_entry:
            break
        search.heap[index] = search.heap[child]
        index = child
    search.heap[index] = last_entry
    return smallest


@device_function
def _manhattan_distance(a: int, b: int) -> int:
    return abs(a // MAP_SIDE - b // MAP_SIDE) + abs(a % MAP_SIDE - b % MAP_SIDE)


@device_function
def _a_star(search: Record, tiles: np.ndarray, start: int, goal: int) -> tuple[int, int]:
    """Search for a path, and return the tile to head for and the number of entries in `search.touched`.

    That tile is the goal if it was reached. If the budget ran out, it is the reached tile nearest to the goal. If there
    is no way, it is `start`. `search.entered_by` leads back from it to `start`.
    """
    # The open set is a heap of `estimate * MAP_TILES + tile`, which sorts by estimate, then row, then column.
    search.heap_size = 0
    _push(search, start)
    search.cost[start] = 1
    search.touched[0] = start
    num_touched = 1

    best_tile = start
    best_remaining = _manhattan_distance(start, goal)
    best_estimate = best_remaining
    for _ in range(SEARCH_BUDGET):
        tile = _pop(search) % MAP_TILES
        if tile == goal:
            break
        # `cost` holds a tile's steps plus 1, which is the steps to each of its neighbours: g, in the paper's terms.
        steps = as_int64(search.cost[tile])
        for direction in _SEARCH_ORDER:
            neighbour = tile + TILE_STEP[direction]
            known_cost = as_int64(search.cost[neighbour])
            if not PASSABLE[tiles[neighbour]] or 0 < known_cost <= steps + 1:
                continue
            search.cost[neighbour] = steps + 1
            search.entered_by[neighbour] = direction
            search.touched[num_touched] = neighbour
            num_touched += 1

            remaining = _manhattan_distance(neighbour, goal)  # the heuristic, h
            estimate = steps + remaining  # f = g + h
            if remaining < best_remaining or (remaining == best_remaining and estimate < best_estimate):
                best_tile = neighbour
                best_remaining = remaining
                best_estimate = estimate
            _push(search, estimate * MAP_TILES + neighbour)
        if search.heap_size == 0:  # The start is walled in.
            return (goal if search.cost[goal] else start), num_touched
    return best_tile, num_touched


@device_function
def next_move(paths: Record, search: Record, tiles: np.ndarray, start: int, goal: int) -> int:
    """Return the Direction to take from the tile `start` towards the tile `goal`."""
    if start == goal:
        return Direction.STAY.value
    index = _index_of(paths, start * MAP_TILES + goal)
    if paths.keys[index]:
        return paths.moves[index]

    tile, num_touched = _a_star(search, tiles, start, goal)
    move = Direction.STAY.value
    if tile == start:
        _remember(paths, start, goal, move)
    # Walk the path backwards, remembering the move from each of its tiles. The last is the move from the start.
    while tile != start:
        move = as_int64(search.entered_by[tile])
        tile -= TILE_STEP[move]
        _remember(paths, tile, goal, move)

    for i in range(num_touched):
        search.cost[search.touched[i]] = 0
    return move
