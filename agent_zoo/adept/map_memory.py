"""The obstacles that an agent has seen, and the shortest way to the centre that they leave.

The map is a maze: about 60% of it can be walked on, and the best step within the view often leads into a dead end.
Tiles that the agent has not seen count as free, so the way changes as it learns more.
"""

import numpy as np

from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.game import COL_STEP, MAP_MIDDLE, MAP_SIDE, PASSABLE, ROW_STEP, VIEW_SIDE, VISION, Direction

# A row of the map is three words of 54 bits, so that a search takes a step from all of a row's tiles at once.
_WORDS, _BITS = 3, 54
_ALL_BITS = (1 << _BITS) - 1
_ROW_STEP, _COL_STEP = np.array(ROW_STEP), np.array(COL_STEP)

# `margin`: where the centre is shut off, the aim is the square of tiles so near it.
MAP_MEMORY = np.dtype([("walls", "i8", (_WORDS, MAP_SIDE)), ("margin", "i8")], align=True)
# The tiles within n steps of the aim and those within n + 1, in turn. A word of zeros stands on either side.
SEARCH = np.dtype([("reached", "i8", (2, _WORDS + 2, MAP_SIDE))], align=True)


@device_function
def forget(memory: Record) -> None:
    memory.margin = 0
    for word in range(_WORDS):
        for row in range(MAP_SIDE):
            memory.walls[word, row] = 0


@device_function
def remember(memory: Record, tiles: np.ndarray, own_row: int, own_col: int) -> None:
    for col in range(max(own_col - VISION, 0), min(own_col + VISION + 1, MAP_SIDE)):
        word, bit = col // _BITS, col % _BITS
        for row in range(max(own_row - VISION, 0), min(own_row + VISION + 1, MAP_SIDE)):
            material = tiles[(row - own_row + VISION) * VIEW_SIDE + col - own_col + VISION]
            memory.walls[word, row] |= as_int64(not PASSABLE[material]) << bit


@device_function
def _holds(tiles: np.ndarray, row: int, col: int) -> bool:
    return tiles[1 + col // _BITS, row] >> col % _BITS & 1 == 1


@device_function
def _spread(walls: np.ndarray, before: np.ndarray, after: np.ndarray, first: int, last: int) -> bool:
    """One step in every direction, over these rows. False if it reached nothing new."""
    new = 0
    for word in range(_WORDS):
        # Slices that start together, since the compiler makes vector code only of indices that cannot be negative
        above, here, below = before[word + 1, first - 1 :], before[word + 1, first:], before[word + 1, first + 1 :]
        left, right = before[word, first:], before[word + 2, first:]
        wall, out = walls[word, first:], after[word + 1, first:]
        for i in range(last - first + 1):
            sideways = here[i] << 1 | here[i] >> 1 | left[i] >> _BITS - 1 | (right[i] & 1) << _BITS - 1
            reached = (here[i] | above[i] | below[i] | sideways) & ~wall[i] & _ALL_BITS
            new |= reached ^ here[i]
            out[i] = reached
    return new != 0


@device_function
def _start(memory: Record, search: Record) -> None:
    for word in range(_WORDS + 2):
        for row in range(MAP_SIDE):
            search.reached[0, word, row] = search.reached[1, word, row] = 0
    for col in range(MAP_MIDDLE - memory.margin, MAP_MIDDLE + memory.margin + 1):
        word, bit = col // _BITS, col % _BITS
        for row in range(MAP_MIDDLE - memory.margin, MAP_MIDDLE + memory.margin + 1):
            search.reached[0, 1 + word, row] |= 1 << bit & ~memory.walls[word, row]


@device_function
def find_way(memory: Record, search: Record, row: int, col: int, half_map: int) -> tuple[int, int]:
    """Its length, and a bit for each Direction with which a shortest way begins. Breadth first, from the aim."""
    while max(abs(row - MAP_MIDDLE), abs(col - MAP_MIDDLE)) > memory.margin:
        _start(memory, search)
        steps, spreading = 0, True
        while spreading:
            before, after, steps = search.reached[steps & 1], search.reached[~steps & 1], steps + 1
            rows = min(memory.margin + steps, max(half_map, abs(row - MAP_MIDDLE)))
            spreading = _spread(memory.walls, before, after, MAP_MIDDLE - rows, MAP_MIDDLE + rows)
            if _holds(after, row, col):
                moves = 0
                for move in range(Direction.STAY.value):
                    moves |= _holds(before, row + _ROW_STEP[move], col + _COL_STEP[move]) << move
                return steps, moves
        memory.margin += 1
    return 0, 1 << Direction.STAY.value
