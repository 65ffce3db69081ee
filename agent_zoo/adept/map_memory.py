"""The obstacles that an agent has seen, and the shortest way to the centre that they leave.

The map is a maze: about 60% of it can be walked on, and the best step within the view often leads into a dead end.
Tiles that the agent has not seen count as free, so the way changes as it learns more.

A set of tiles is kept as bits. A row of the map is three words of 54 bits, so that the search takes a step from all of
a row's tiles at once. The search starts from the target, which is the centre or, if no way leads there, a square
around it.
"""

import numpy as np

from agent_zoo.core.inputs.frame_access import has_bit
from agent_zoo.swift.routes import MOVE_COLS, MOVE_ROWS, WALKING_MOVES
from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.game import MAP_MIDDLE, MAP_SIDE, PASSABLE, VIEW_SIDE, VISION, Direction

WORDS_PER_ROW = 3
BITS_PER_WORD = 54
_ALL_BITS = (1 << BITS_PER_WORD) - 1

MAP_MEMORY = np.dtype(
    [
        ("walls", "i8", (WORDS_PER_ROW, MAP_SIDE)),
        # The target is the square of tiles within this distance of the centre. It grows while no way leads there.
        ("margin", "i8"),
    ],
    align=True,
)
# The search's working space: the tiles within n steps of the target and those within n + 1, which swap at each step.
# Each row has a word of zeros on either side.
SEARCH = np.dtype([("reached", "i8", (2, WORDS_PER_ROW + 2, MAP_SIDE))], align=True)


@device_function
def forget(memory: Record) -> None:
    memory.margin = 0
    for word in range(WORDS_PER_ROW):
        for row in range(MAP_SIDE):
            memory.walls[word, row] = 0


@device_function
def in_view(own: int) -> range:
    """Return the rows or the columns of the map that are in view from this one."""
    return range(max(own - VISION, 0), min(own + VISION + 1, MAP_SIDE))


@device_function
def remember(memory: Record, tiles: np.ndarray, own_row: int, own_col: int) -> None:
    """Add the obstacles in an agent's view to its memory."""
    for col in in_view(own_col):
        word = col // BITS_PER_WORD
        bit = col % BITS_PER_WORD
        view_col = col - own_col + VISION
        for row in in_view(own_row):
            view_row = row - own_row + VISION
            is_wall = not PASSABLE[tiles[view_row * VIEW_SIDE + view_col]]
            memory.walls[word, row] |= as_int64(is_wall) << bit


@device_function
def _is_reached(reached: np.ndarray, row: int, col: int) -> bool:
    return has_bit(reached[1 + col // BITS_PER_WORD, row], col % BITS_PER_WORD) == 1


@device_function
def clear_search(search: Record) -> None:
    for word in range(WORDS_PER_ROW + 2):
        for row in range(MAP_SIDE):
            search.reached[0, word, row] = 0
            search.reached[1, word, row] = 0


@device_function
def _start_search(memory: Record, search: Record) -> None:
    """Make the free tiles of the target the only ones that have been reached."""
    clear_search(search)
    first = MAP_MIDDLE - memory.margin
    end = MAP_MIDDLE + memory.margin + 1
    for col in range(first, end):
        word = col // BITS_PER_WORD
        tile = 1 << (col % BITS_PER_WORD)
        for row in range(first, end):
            search.reached[0, 1 + word, row] |= tile & ~memory.walls[word, row]


@device_function
def _take_step(walls: np.ndarray, before: np.ndarray, after: np.ndarray, first_row: int, last_row: int) -> bool:
    """Write into `after` the tiles of these rows within a step of those in `before`. Return whether any is new."""
    new_tiles = 0
    for word in range(WORDS_PER_ROW):
        # These slices share one index from 0, because the compiler makes vector code only of indices that cannot be
        # negative.
        above = before[word + 1, first_row - 1 :]
        here = before[word + 1, first_row:]
        below = before[word + 1, first_row + 1 :]
        left = before[word, first_row:]
        right = before[word + 2, first_row:]
        wall = walls[word, first_row:]
        out = after[word + 1, first_row:]
        for i in range(last_row - first_row + 1):
            from_left = (here[i] << 1) | (left[i] >> (BITS_PER_WORD - 1))
            from_right = (here[i] >> 1) | ((right[i] & 1) << (BITS_PER_WORD - 1))
            reached = (here[i] | above[i] | below[i] | from_left | from_right) & ~wall[i] & _ALL_BITS
            new_tiles |= reached ^ here[i]
            out[i] = reached
    return new_tiles != 0


@device_function
def _moves_onto(reached: np.ndarray, row: int, col: int) -> int:
    """Return a bit for each move that leads from this tile onto one that has been reached."""
    moves = 0
    for move in range(WALKING_MOVES):
        if _is_reached(reached, row + MOVE_ROWS[move], col + MOVE_COLS[move]):
            moves |= 1 << move
    return moves


@device_function
def spread_to(memory: Record, search: Record, row: int, col: int, radius: int, half_map: int) -> tuple[int, int]:
    """Search breadth first from the tiles that have been reached, which are within `radius` rows of the middle.

    Returns:
        The length of the shortest known way from the agent's tile to one of them, and a bit for each move that begins
        such a way. Both are 0 if there is none.
    """
    steps = 0
    is_spreading = True
    while is_spreading:
        before = search.reached[steps % 2]
        after = search.reached[1 - steps % 2]
        steps += 1
        # It can have spread only so many rows from the middle, and need not leave the playable map.
        rows = min(radius + steps, max(half_map, abs(row - MAP_MIDDLE)))
        is_spreading = _take_step(memory.walls, before, after, MAP_MIDDLE - rows, MAP_MIDDLE + rows)
        if _is_reached(after, row, col):
            return steps, _moves_onto(before, row, col)
    return 0, 0


@device_function
def find_way(memory: Record, search: Record, row: int, col: int, half_map: int) -> tuple[int, int]:
    """Return the length of the shortest known way to the target, and a bit for each move that begins such a way.

    If no way leads there, the target is widened.
    """
    while max(abs(row - MAP_MIDDLE), abs(col - MAP_MIDDLE)) > memory.margin:
        _start_search(memory, search)
        steps, first_moves = spread_to(memory, search, row, col, memory.margin, half_map)
        if steps:
            return steps, first_moves
        memory.margin += 1
    return 0, 1 << Direction.STAY.value
