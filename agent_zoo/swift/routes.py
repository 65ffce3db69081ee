"""Walking distances inside the 15 x 15 view, and which first move each shortest walk begins with."""

from enum import IntEnum

import numpy as np

from nmmo_common.compute.device_functions import Record, device_function
from nmmo_sim.game import MAP_MIDDLE, PASSABLE, VIEW_SIDE, VISION, Direction, Material


class Destination(IntEnum):
    """Somewhere that an agent may want to stand."""

    FOOD = 0
    TREE = 1
    ORE = 2
    CRYSTAL = 3
    HERB = 4
    BY_FISH = 5
    BY_WATER = 6
    NEAR_PREY = 7  # within reach of an NPC that it would beat
    NEAR_BEST_PREY = 8  # of the highest such level
    TOWARDS_MIDDLE = 9


PLACES, MOVES = len(Destination), len(Direction)
SIDE = VIEW_SIDE + 2  # with a wall around the view
CELLS = SIDE * SIDE
HERE = CELLS // 2
STEPS = np.array([-SIDE, SIDE, 1, -1, 0])  # by Direction
FAR = 100

_PLACE_OF_MATERIAL = np.zeros(len(Material), np.int64)
_PLACE_OF_MATERIAL[[Material.FOILAGE, Material.TREE, Material.ORE, Material.CRYSTAL, Material.HERB]] = 1 << np.arange(5)
_SHORE_OF_MATERIAL = np.zeros(len(Material), np.int64)
_SHORE_OF_MATERIAL[[Material.FISH, Material.WATER]] = 1 << Destination.BY_FISH, 1 << Destination.BY_WATER
_ROW, _COL = np.array(np.divmod(np.arange(CELLS), SIDE)) - SIDE // 2
_ON_RIM = np.maximum(abs(_ROW), abs(_COL)) == VISION
_FIRST_MOVES = (np.arange(1 << MOVES)[:, None] >> np.arange(MOVES) & 1).astype(np.float32)
_NEARNESS = (1 / (2 + np.arange(CELLS))).astype(np.float32)
_DETOUR_COST = 0.25  # of a step walked, against a tile's distance from the middle

ROUTES = np.dtype(
    [
        ("places", "i2", (CELLS,)),  # a bit for each Place
        ("steps", "i2", (CELLS,)),  # from here; FAR * 3 when not yet reached, -1 for an obstacle
        ("first_moves", "u1", (CELLS,)),  # a bit for each Direction
        ("queue", "i2", (CELLS,)),
        ("distance", "i4", (PLACES,)),  # to the nearest; FAR if there is no way
        ("best_moves", "i4", (PLACES,)),
        ("plenty", "f4", (PLACES,)),  # how many there are, the near counting more
        ("food_ahead", "f4", (MOVES,)),
        ("room_ahead", "f4", (MOVES,)),
        ("by_first_moves", "f4", (2, 1 << MOVES)),
    ],
    align=True,
)
_UNREACHED = 3 * FAR


@device_function
def mark_terrain(routes: Record, tiles: np.ndarray) -> None:
    for cell in range(CELLS):
        routes.places[cell], routes.steps[cell], routes.first_moves[cell] = 0, -1, 0
    for row in range(VIEW_SIDE):
        for col in range(VIEW_SIDE):
            material, cell = tiles[row * VIEW_SIDE + col], (row + 1) * SIDE + col + 1
            routes.steps[cell] = _UNREACHED if PASSABLE[material] else -1
            routes.places[cell] |= _PLACE_OF_MATERIAL[material]
            shore = _SHORE_OF_MATERIAL[material]
            if shore:
                for direction in range(4):
                    routes.places[cell + STEPS[direction]] |= shore


@device_function
def mark_square(routes: Record, row: int, col: int, radius: int, place: int) -> None:
    """`row` and `col` are relative to the agent."""
    for r in range(max(row - radius, -VISION), min(row + radius, VISION) + 1):
        for c in range(max(col - radius, -VISION), min(col + radius, VISION) + 1):
            routes.places[HERE + r * SIDE + c] |= 1 << place


@device_function
def _flood(routes: Record) -> int:
    """Breadth first. Returns how many cells are in the queue, nearest first."""
    routes.steps[HERE], routes.first_moves[HERE], routes.queue[0] = 0, 1 << Direction.STAY.value, HERE
    head, tail = 0, 1
    while head < tail:
        cell = routes.queue[head]
        steps = routes.steps[cell] + 1
        for direction in range(4):
            # Without branches, which the terrain would make unpredictable
            neighbour = cell + STEPS[direction]
            known = routes.steps[neighbour]
            moves = routes.first_moves[cell] if head else 1 << direction
            routes.first_moves[neighbour] |= moves * (known >= steps)
            routes.steps[neighbour] = min(known, steps)
            routes.queue[tail] = neighbour
            tail += known == _UNREACHED
        head += 1
    return tail


@device_function
def _note_places(routes: Record, places: int, steps: int, moves: int) -> None:
    for place in range(PLACES - 1):
        present = places >> place & 1
        nearest = present & (steps <= routes.distance[place])
        routes.distance[place] = steps if nearest else routes.distance[place]
        routes.best_moves[place] |= moves * nearest
        routes.plenty[place] += present * _NEARNESS[steps]


@device_function
def find_routes(routes: Record, own_row: int, own_col: int) -> None:
    for place in range(PLACES):
        routes.distance[place], routes.best_moves[place], routes.plenty[place] = FAR, 0, 0
    for moves in range(1 << MOVES):
        routes.by_first_moves[0, moves] = routes.by_first_moves[1, moves] = 0
    least_cost = np.inf
    for index in range(_flood(routes)):
        cell = routes.queue[index]
        places, steps, moves = routes.places[cell], routes.steps[cell], routes.first_moves[cell]
        if not index:  # what is here is gathered before the agent moves, and only water stays
            places &= -1 << Destination.BY_WATER.value
        if places:
            _note_places(routes, places, steps, moves)
        routes.by_first_moves[0, moves] += (places & 1) * _NEARNESS[steps]
        routes.by_first_moves[1, moves] += _NEARNESS[steps]

        rows, cols = abs(own_row + _ROW[cell] - MAP_MIDDLE), abs(own_col + _COL[cell] - MAP_MIDDLE)
        if _ON_RIM[cell] or rows + cols == 0:
            cost = max(rows, cols) + 0.5 * min(rows, cols) + _DETOUR_COST * steps if rows + cols else -1.0
            if cost < least_cost:
                least_cost = cost
                routes.distance[Destination.TOWARDS_MIDDLE.value] = steps
                routes.best_moves[Destination.TOWARDS_MIDDLE.value] = moves
    for move in range(MOVES):
        food = room = 0.0
        for moves in range(1 << MOVES):
            food += routes.by_first_moves[0, moves] * _FIRST_MOVES[moves, move]
            room += routes.by_first_moves[1, moves] * _FIRST_MOVES[moves, move]
        routes.food_ahead[move], routes.room_ahead[move] = food, room
