"""A* with a small budget, and a memory of paths that lasts for the episode.

The memory is part of the rules: a remembered step can differ from what a fresh search would find.
"""

import numpy as np

from nmmo_common.compute.device_functions import Record, as_int64, device_function, lane_range
from nmmo_sim.game import MAP_SIDE, PASSABLE, Direction
from nmmo_sim.native.state.entities import TILE_STEP
from nmmo_sim.native.state.layout import MAP_TILES, PATH_SLOTS, SEARCH_BUDGET

_SEARCH_ORDER = np.array([Direction.NORTH, Direction.WEST, Direction.SOUTH, Direction.EAST])
_MOST_PATHS = PATH_SLOTS * 7 // 8  # a fuller table is slow to probe


@device_function
def forget_paths(paths: Record) -> None:
    for slot in lane_range(PATH_SLOTS):
        paths.keys[slot] = 0
    paths.count = paths.overflows = 0


@device_function
def _slot_for(paths: Record, key: int) -> int:
    slot = (key * 2654435761 >> 20) & (PATH_SLOTS - 1)
    while paths.keys[slot] != 0 and paths.keys[slot] != key:
        slot = (slot + 1) & (PATH_SLOTS - 1)
    return slot


@device_function
def _remember(paths: Record, start: int, goal: int, move: int) -> None:
    key = start * MAP_TILES + goal
    slot = _slot_for(paths, key)
    if paths.keys[slot] == 0:
        if paths.count == _MOST_PATHS:
            paths.overflows += 1
            return
        paths.count += 1
    paths.keys[slot], paths.moves[slot] = key, move


@device_function
def _push(search: Record, entry: int) -> None:
    place = as_int64(search.heap_size)
    search.heap_size += 1
    while place > 0 and search.heap[(place - 1) // 2] > entry:
        search.heap[place] = search.heap[(place - 1) // 2]
        place = (place - 1) // 2
    search.heap[place] = entry


@device_function
def _pop(search: Record) -> int:
    least = search.heap[0]
    search.heap_size -= 1
    entry, place = search.heap[search.heap_size], 0
    while 2 * place + 1 < search.heap_size:
        child = 2 * place + 1
        if child + 1 < search.heap_size and search.heap[child + 1] < search.heap[child]:
            child += 1
        if search.heap[child] >= entry:
            break
        search.heap[place] = search.heap[child]
        place = child
    search.heap[place] = entry
    return least


@device_function
def _walking_distance(a: int, b: int) -> int:
    return abs(a // MAP_SIDE - b // MAP_SIDE) + abs(a % MAP_SIDE - b % MAP_SIDE)


@device_function
def _search(search: Record, tiles: np.ndarray, start: int, goal: int) -> tuple[int, int]:
    """The tile to head for (`start` if there is no way), and how many tiles were reached."""
    search.heap_size = 0
    _push(search, start)  # entries sort by estimated length, then by row, then by column
    search.cost[start], search.touched[0], reached = 1, start, 1
    nearest = start
    nearest_left = nearest_estimate = _walking_distance(start, goal)
    for _ in range(SEARCH_BUDGET):
        tile = _pop(search) % MAP_TILES
        if tile == goal:
            break
        steps = as_int64(search.cost[tile])
        for direction in _SEARCH_ORDER:
            neighbour = tile + TILE_STEP[direction]
            known = as_int64(search.cost[neighbour])
            if not PASSABLE[tiles[neighbour]] or 0 < known <= steps + 1:
                continue
            search.cost[neighbour], search.entered_by[neighbour] = steps + 1, direction
            search.touched[reached] = neighbour
            reached += 1
            left = _walking_distance(neighbour, goal)
            if left < nearest_left or (left == nearest_left and steps + left < nearest_estimate):
                nearest, nearest_left, nearest_estimate = neighbour, left, steps + left
            _push(search, (steps + left) * MAP_TILES + neighbour)
        if search.heap_size == 0:  # walled in
            return (goal if search.cost[goal] else start), reached
    return nearest, reached


@device_function
def next_move(paths: Record, search: Record, tiles: np.ndarray, start: int, goal: int) -> int:
    """The direction to take from `start` towards `goal`."""
    if start == goal:
        return Direction.STAY.value
    slot = _slot_for(paths, start * MAP_TILES + goal)
    if paths.keys[slot]:
        return paths.moves[slot]
    tile, reached = _search(search, tiles, start, goal)
    move = Direction.STAY.value
    if tile == start:
        _remember(paths, start, goal, move)
    while tile != start:
        move = as_int64(search.entered_by[tile])
        tile -= TILE_STEP[move]
        _remember(paths, tile, goal, move)
    for i in range(reached):
        search.cost[search.touched[i]] = 0
    return move
