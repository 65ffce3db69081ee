"""What scripted players share: picking among legal options, and finding a way within the view.

A player steers by giving each tile in view an appeal, [agents, VIEW_SIDE, VIEW_SIDE]. An appeal is measured in steps:
a tile that appeals by 10 more than another is worth walking 10 steps further for.
"""

import numpy as np

from nmmo_common.compute.compile_cache import cached_njit
from nmmo_sim.actions import HEADS
from nmmo_sim.frame import Frame, expand_spans
from nmmo_sim.game import COL_STEP, PASSABLE, ROW_STEP, VIEW_SIDE, VISION, Direction, EntityColumn, Material, System

# An action in which every head that points chooses "do nothing". The others, Move among them, take their option 0.
DO_NOTHING = np.array([head.options - 1 if head.points_at else 0 for head in HEADS], np.int32)

_STAY = Direction.STAY.value  # The four directions that move come before it.
_APPEAL_PER_TILE_NEARER = 1.5  # It is above 1, so that a tile nearer the goal is worth the step.
_RANDOM_APPEAL = 2
_NEEDY_BELOW = 65  # the food or water below which an agent looks for more
_APPEAL_WHEN_EMPTY = 200  # of food or water, to an agent that has none


def has_system(frame: Frame, system: System) -> np.ndarray:
    """Return whether a system is on in each agent's game, [agents]."""
    return (frame.agents["systems"] >> system) & 1 == 1


def tiles_in_view(frame: Frame) -> np.ndarray:
    """Return the material of each tile in view, [agents, VIEW_SIDE, VIEW_SIDE]."""
    return frame.agents["tiles"].reshape(-1, VIEW_SIDE, VIEW_SIDE)


def carried_items(frame: Frame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return, for every item in an inventory, its owner's index, the option that points at it, and its row."""
    agent, option, index = expand_spans(frame.agents["inventory_start"], frame.agents["inventory_count"])
    return agent, option, frame.items[index]


def pick_at_random(allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a random allowed option from each row of [agents, options], or the last option where none is allowed."""
    # The noise is below 1, so any allowed option outranks all that are not.
    ranks = rng.random(allowed.shape, np.float32) + allowed
    last_option = allowed.shape[1] - 1
    return np.where(allowed.any(axis=1), ranks.argmax(axis=1), last_option)


def beside(marked: np.ndarray) -> np.ndarray:
    """Return which tiles in view share a side with one that is marked."""
    padded = np.pad(marked, ((0, 0), (1, 1), (1, 1)))
    north = padded[:, :-2, 1:-1]
    south = padded[:, 2:, 1:-1]
    west = padded[:, 1:-1, :-2]
    east = padded[:, 1:-1, 2:]
    return north | south | west | east


def pull_towards(frame: Frame, row: np.ndarray | int, col: np.ndarray | int) -> np.ndarray:
    """Return an appeal that falls with each tile's distance from a goal. The goal is one for all, or one for each."""
    state = frame.agents["state"]
    offsets = np.arange(VIEW_SIDE) - VISION
    rows_away = (state[:, EntityColumn.ROW] - row)[:, None, None] + offsets[:, None]
    cols_away = (state[:, EntityColumn.COL] - col)[:, None, None] + offsets
    return -_APPEAL_PER_TILE_NEARER * (abs(rows_away) + abs(cols_away))


@cached_njit
def step_towards(passable: np.ndarray, appeal: np.ndarray) -> np.ndarray:
    """Return each agent's first move towards the reachable tile whose appeal, less the steps to it, is highest."""
    moves = np.full(len(passable), _STAY)
    for agent in range(len(passable)):
        # This is a breadth-first search from the middle of the view. The queue grows while it is read.
        unvisited = passable[agent].copy()
        unvisited[VISION, VISION] = False
        queue = [(VISION, VISION, 0, _STAY)]
        best_worth = -np.inf
        for row, col, steps, first_move in queue:
            worth = appeal[agent, row, col] - steps
            if worth > best_worth:
                best_worth = worth
                moves[agent] = first_move
            for move in range(_STAY):
                next_row = row + ROW_STEP[move]
                next_col = col + COL_STEP[move]
                if 0 <= next_row < VIEW_SIDE and 0 <= next_col < VIEW_SIDE and unvisited[next_row, next_col]:
                    unvisited[next_row, next_col] = False
                    queue.append((next_row, next_col, steps + 1, first_move if steps else move))
    return moves


def forage(
    frame: Frame, appeal: np.ndarray | float, rng: np.random.Generator, free: np.ndarray | bool = True
) -> np.ndarray:
    """Return a move for each agent: to food or water if it needs any, and otherwise to what appeals.

    It walks only over passable tiles that are also `free`.
    """
    tiles = tiles_in_view(frame)
    appeal = appeal + _RANDOM_APPEAL * rng.random(tiles.shape)
    sources = {
        EntityColumn.FOOD: tiles == Material.FOILAGE,
        EntityColumn.WATER: beside(tiles == Material.WATER),
    }
    for column, is_source in sources.items():
        supply = frame.agents["state"][:, column]
        is_needy = (supply < _NEEDY_BELOW) & has_system(frame, System.RESOURCE)
        need = np.where(is_needy, _APPEAL_WHEN_EMPTY - supply, 0)
        appeal += need[:, None, None] * is_source
    return step_towards(PASSABLE[tiles] & free, appeal)
