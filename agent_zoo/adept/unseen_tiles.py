"""The tiles that a hunter has not seen yet, and the shortest way to the nearest of them.

An agent that always takes that way looks into every dead end of the map in turn. The middle of the map is left out,
because the NPCs there would kill it. Sets of tiles are bits, as in map_memory.py.
"""

import numpy as np

from agent_zoo.adept.map_memory import BITS_PER_WORD, WORDS_PER_ROW, clear_search, in_view, spread_to
from nmmo_common.compute.device_functions import Record, device_function
from nmmo_sim.game import MAP_MIDDLE, MAP_SIDE

SEEN_TILES = np.dtype([("bits", "i8", (WORDS_PER_ROW, MAP_SIDE))], align=True)


@device_function
def forget_seen(seen: Record) -> None:
    for word in range(WORDS_PER_ROW):
        for row in range(MAP_SIDE):
            seen.bits[word, row] = 0


@device_function
def mark_seen(seen: Record, own_row: int, own_col: int) -> None:
    """Add the tiles in an agent's view to those that it has seen."""
    for col in in_view(own_col):
        for row in in_view(own_row):
            seen.bits[col // BITS_PER_WORD, row] |= 1 << (col % BITS_PER_WORD)


@device_function
def _columns_within(radius: int, word: int) -> int:
    """Return the bits of one word of a row for the columns that are no further than this from the middle."""
    first = min(max(MAP_MIDDLE - radius - word * BITS_PER_WORD, 0), BITS_PER_WORD)
    end = min(max(MAP_MIDDLE + radius + 1 - word * BITS_PER_WORD, 0), BITS_PER_WORD)
    return (1 << end) - (1 << first)


@device_function
def _start_from_unseen(seen: Record, search: Record, half_map: int) -> None:
    """Make the unseen tiles between the map's edge and its dangerous middle the only ones that have been reached."""
    clear_search(search)
    danger_radius = half_map // 3
    for word in range(WORDS_PER_ROW):
        on_map = _columns_within(half_map, word)
        beside_danger = on_map & ~_columns_within(danger_radius, word)
        for row in range(MAP_MIDDLE - half_map, MAP_MIDDLE + half_map + 1):
            wanted = beside_danger if abs(row - MAP_MIDDLE) <= danger_radius else on_map
            search.reached[0, 1 + word, row] = wanted & ~seen.bits[word, row]


@device_function
def find_unseen(memory: Record, seen: Record, search: Record, row: int, col: int, half_map: int) -> int:
    """Return a bit for each move that begins a shortest way to an unseen tile. The agent's view must be marked.

    An agent that has seen all that it can reach forgets what it has seen, and so begins another round.
    """
    _start_from_unseen(seen, search, half_map)
    _, first_moves = spread_to(memory, search, row, col, half_map, half_map)
    if not first_moves:
        forget_seen(seen)
        mark_seen(seen, row, col)
        _start_from_unseen(seen, search, half_map)
        _, first_moves = spread_to(memory, search, row, col, half_map, half_map)
    return first_moves
