"""Walking distances inside an agent's 15 by 15 view, and the first move of each shortest walk.

The view is kept as a flat grid of cells with a wall around it, so that a search needs no bounds checks. A set of
moves or of destinations is an integer with a bit for each.
"""

from enum import IntEnum

import numpy as np

from agent_zoo.core.inputs.frame_access import has_bit
from nmmo_common.compute.device_functions import Record, as_index, device_function
from nmmo_sim.game import COL_STEP, MAP_MIDDLE, PASSABLE, ROW_STEP, VIEW_SIDE, VISION, Direction, Material


class Destination(IntEnum):
    """A kind of tile on which an agent may want to stand."""

    FOOD = 0
    TREE = 1
    ORE = 2
    CRYSTAL = 3
    HERB = 4
    BY_FISH = 5
    BY_WATER = 6
    NEAR_PREY = 7  # Within reach of an NPC that it would beat.
    NEAR_BEST_PREY = 8  # Within reach of the one with the highest level among those.
    TOWARDS_MIDDLE = 9  # The tile on the rim of the view that best leads there. No cell is marked with this.


DESTINATIONS = len(Destination)
MARKED_DESTINATIONS = DESTINATIONS - 1
MOVES = len(Direction)
WALKING_MOVES = MOVES - 1  # All but STAY, which is the last.
MOVE_ROWS = np.array(ROW_STEP)  # These two are by Direction.
MOVE_COLS = np.array(COL_STEP)
FAR = 100  # The distance to what cannot be reached.

_SIDE = VIEW_SIDE + 2
_CELLS = _SIDE * _SIDE
HERE = _CELLS // 2  # The agent's own cell.
CELL_STEP = MOVE_ROWS * _SIDE + MOVE_COLS  # By Direction.

_OBSTACLE = -1
_UNREACHED = 3 * FAR
_MOVE_SETS = 1 << MOVES
_DETOUR_COST = 0.25  # The cost of a step walked, against that of a tile's distance from the middle.

_STEPS_BEFORE_SEARCH = np.where(PASSABLE, _UNREACHED, _OBSTACLE)  # By material.
# By material: the destinations that such a tile is, and those that it makes its neighbours.
_DESTINATIONS_ON = np.zeros(len(Material), np.int64)
_DESTINATIONS_ON[Material.FOILAGE] = 1 << Destination.FOOD
_DESTINATIONS_ON[Material.TREE] = 1 << Destination.TREE
_DESTINATIONS_ON[Material.ORE] = 1 << Destination.ORE
_DESTINATIONS_ON[Material.CRYSTAL] = 1 << Destination.CRYSTAL
_DESTINATIONS_ON[Material.HERB] = 1 << Destination.HERB
_DESTINATIONS_BESIDE = np.zeros(len(Material), np.int64)
_DESTINATIONS_BESIDE[Material.FISH] = 1 << Destination.BY_FISH
_DESTINATIONS_BESIDE[Material.WATER] = 1 << Destination.BY_WATER
# The destinations before water are harvested, and so used up, by standing there.
_NOT_HARVESTED = -1 << Destination.BY_WATER

# By cell: its offset from the agent, and whether it is on the rim of the view.
_CELL_ROW = np.arange(_CELLS) // _SIDE - _SIDE // 2
_CELL_COL = np.arange(_CELLS) % _SIDE - _SIDE // 2
_IS_ON_RIM = np.maximum(abs(_CELL_ROW), abs(_CELL_COL)) == VISION

# [set, member]: 1 or 0. It serves for sets of destinations, and for sets of moves, which are fewer.
_IS_IN_SET = ((np.arange(1 << MARKED_DESTINATIONS)[:, None] >> np.arange(MARKED_DESTINATIONS)) & 1).astype(np.float32)
_NEARNESS = (1 / (2 + np.arange(_CELLS))).astype(np.float32)  # What a cell counts for, by its steps away.

ROUTES = np.dtype(
    [
        # By cell
        ("destinations", "i2", (_CELLS,)),  # The set of destinations that it is.
        ("steps", "i2", (_CELLS,)),  # The length of a shortest walk there, or _UNREACHED, or _OBSTACLE.
        ("first_moves", "u1", (_CELLS,)),  # The set of moves that begin such a walk.
        ("queue", "u2", (_CELLS,)),  # The cells that were reached, nearest first.
        # The set of destinations that each cell makes its neighbours, with a row of zeros before and after.
        ("beside", "i2", (_CELLS + 2 * _SIDE,)),
        # By destination
        ("distance", "i4", (DESTINATIONS,)),  # To the nearest, or FAR.
        ("best_moves", "i4", (DESTINATIONS,)),  # The set of moves that begin a shortest walk to one.
        ("plenty", "f4", (DESTINATIONS,)),  # How many there are, the near counting more.
        # The food and the walkable cells that lie that way, the near counting more
        ("food_ahead", "f4", (MOVES,)),
        ("room_ahead", "f4", (MOVES,)),
        ("food_by_move_set", "f4", (_MOVE_SETS,)),
        ("room_by_move_set", "f4", (_MOVE_SETS,)),
    ],
    align=True,
)


@device_function
def cell_of_tile(row: int, col: int) -> int:
    """Return the cell of a tile, whose row and column count from the corner of the view."""
    return (row + 1) * _SIDE + col + 1


@device_function
def cell_at_offset(rows: int, cols: int) -> int:
    """Return the cell that is so many rows and columns from the agent."""
    return HERE + rows * _SIDE + cols


@device_function
def offsets_around(offset: int, radius: int) -> range:
    """Return the offsets along one axis that are within `radius` of `offset`, and in view."""
    return range(max(offset - radius, -VISION), min(offset + radius, VISION) + 1)


@device_function
def mark_terrain(routes: Record, tiles: np.ndarray) -> None:
    """Begin a `ROUTES` record with the obstacles and the resources in view."""
    beside = routes.beside  # It is shifted by a row, so that no index is negative, which allows vector code.
    for cell in range(len(beside)):
        beside[cell] = 0
    for cell in range(_CELLS):
        routes.destinations[cell] = 0
        routes.steps[cell] = _OBSTACLE
        routes.first_moves[cell] = 0
    for row in range(VIEW_SIDE):
        for col in range(VIEW_SIDE):
            material = tiles[row * VIEW_SIDE + col]
            cell = cell_of_tile(row, col)
            routes.steps[cell] = _STEPS_BEFORE_SEARCH[material]
            routes.destinations[cell] = _DESTINATIONS_ON[material]
            beside[cell + _SIDE] = _DESTINATIONS_BESIDE[material]
    for cell in range(_CELLS):
        above_or_below = beside[cell] | beside[cell + 2 * _SIDE]
        left_or_right = beside[cell + _SIDE - 1] | beside[cell + _SIDE + 1]
        routes.destinations[cell] |= above_or_below | left_or_right


@device_function
def mark_square(routes: Record, rows: int, cols: int, radius: int, destination: int) -> None:
    """Mark as a destination the square around the tile that is so many rows and columns from the agent."""
    for row in offsets_around(rows, radius):
        for col in offsets_around(cols, radius):
            routes.destinations[cell_at_offset(row, col)] |= 1 << destination


@device_function
def _search(routes: Record) -> int:
    """Fill in `steps`, `first_moves` and `queue` by breadth-first search. Return the number of cells reached."""
    routes.steps[HERE] = 0
    routes.first_moves[HERE] = 1 << Direction.STAY.value
    routes.queue[0] = HERE
    head = 0
    tail = 1
    while head < tail:
        cell = routes.queue[as_index(head)]
        steps = routes.steps[cell] + 1
        moves_to_cell = routes.first_moves[cell]
        for move in range(WALKING_MOVES):
            neighbour = as_index(cell + CELL_STEP[move])
            known_steps = routes.steps[neighbour]
            first_moves = moves_to_cell if head else 1 << move
            is_shortest = known_steps >= steps
            is_new = known_steps == _UNREACHED
            # The flags are used as 0 or 1, because the terrain would make branches unpredictable.
            routes.first_moves[neighbour] |= first_moves * is_shortest
            routes.steps[neighbour] = min(known_steps, steps)
            routes.queue[as_index(tail)] = neighbour
            tail += is_new
        head += 1
    return tail


@device_function
def _note_nearest(routes: Record, destinations: int, steps: int, first_moves: int) -> None:
    """Note a cell that is among the nearest of these destinations."""
    for destination in range(MARKED_DESTINATIONS):
        if has_bit(destinations, destination):
            routes.distance[destination] = steps
            routes.best_moves[destination] |= first_moves


@device_function
def _count_cells(routes: Record, num_reached: int) -> None:
    """Count each cell that was reached towards the destinations that it is, and towards its set of first moves."""
    found = 0  # The set of destinations that have been met so far.
    found_nearer = 0  # Those that were met fewer steps away than the present cell.
    earlier_steps = 0
    for index in range(num_reached):
        cell = routes.queue[index]
        steps = routes.steps[cell]
        first_moves = routes.first_moves[cell]
        # What is on the agent's own tile is harvested before it moves, so staying would not find it.
        destinations = routes.destinations[cell] & (-1 if index else _NOT_HARVESTED)

        found_nearer = found if steps > earlier_steps else found_nearer
        found |= destinations
        earlier_steps = steps
        nearest_of = destinations & ~found_nearer
        if nearest_of and steps <= FAR:
            _note_nearest(routes, nearest_of, steps, first_moves)

        nearness = _NEARNESS[as_index(steps)]
        is_destination = _IS_IN_SET[as_index(destinations)]
        for destination in range(MARKED_DESTINATIONS):
            routes.plenty[destination] += is_destination[destination] * nearness
        routes.food_by_move_set[first_moves] += is_destination[Destination.FOOD.value] * nearness
        routes.room_by_move_set[first_moves] += nearness


@device_function
def _cost_to_middle(rows: int, cols: int, steps: int) -> float:
    """Return the cost of heading for the middle by a cell so many rows and columns from it, and `steps` away."""
    if rows + cols == 0:
        return -1.0  # The middle itself beats every other cell.
    return max(rows, cols) + 0.5 * min(rows, cols) + _DETOUR_COST * steps


@device_function
def _find_way_to_middle(routes: Record, num_reached: int, own_row: int, own_col: int) -> None:
    """Choose the cell that best leads to the middle: one on the rim, or the middle itself. This uses up the queue."""
    rows_to_middle = MAP_MIDDLE - own_row
    cols_to_middle = MAP_MIDDLE - own_col
    sees_middle = max(abs(rows_to_middle), abs(cols_to_middle)) <= VISION
    middle = cell_at_offset(rows_to_middle, cols_to_middle) if sees_middle else -1

    num_candidates = 0
    for index in range(num_reached):
        cell = routes.queue[index]
        routes.queue[num_candidates] = cell
        num_candidates += _IS_ON_RIM[cell] | (cell == middle)  # This takes the place of a branch.

    min_cost = np.inf
    best = -1
    for index in range(num_candidates):
        cell = routes.queue[index]
        rows = abs(rows_to_middle - _CELL_ROW[cell])
        cols = abs(cols_to_middle - _CELL_COL[cell])
        cost = _cost_to_middle(rows, cols, routes.steps[cell])
        best = cell if cost < min_cost else best
        min_cost = min(cost, min_cost)
    if num_candidates:
        routes.distance[Destination.TOWARDS_MIDDLE.value] = routes.steps[best]
        routes.best_moves[Destination.TOWARDS_MIDDLE.value] = routes.first_moves[best]


@device_function
def _sum_by_move(routes: Record) -> None:
    """Give each move the food and the room of every set of first moves that it is in."""
    for move in range(MOVES):
        food = 0.0
        room = 0.0
        for move_set in range(_MOVE_SETS):
            food += routes.food_by_move_set[move_set] * _IS_IN_SET[move_set, move]
            room += routes.room_by_move_set[move_set] * _IS_IN_SET[move_set, move]
        routes.food_ahead[move] = food
        routes.room_ahead[move] = room


@device_function
def find_routes(routes: Record, own_row: int, own_col: int) -> None:
    """Complete a `ROUTES` record whose destinations have been marked."""
    for destination in range(DESTINATIONS):
        routes.distance[destination] = FAR
        routes.best_moves[destination] = 0
        routes.plenty[destination] = 0
    for move_set in range(_MOVE_SETS):
        routes.food_by_move_set[move_set] = 0
        routes.room_by_move_set[move_set] = 0

    num_reached = _search(routes)
    _count_cells(routes, num_reached)
    _find_way_to_middle(routes, num_reached, own_row, own_col)
    _sum_by_move(routes)
