"""What scripted players share: picking among legal options, and finding a way within the view."""

import numpy as np

from nmmo_common.compute.compile_cache import cached_njit
from nmmo_sim.actions import HEADS
from nmmo_sim.frame import Frame
from nmmo_sim.game import COL_STEP, PASSABLE, ROW_STEP, VIEW_SIDE, VISION, Direction, EntityColumn, Material, System

DO_NOTHING = np.array([head.options - 1 if head.points_at else 0 for head in HEADS], np.int32)
_STAY = Direction.STAY.value


def has_system(frame: Frame, system: System) -> np.ndarray:
    return frame.agents["systems"] >> system & 1 == 1


def pick(allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random allowed option in each row, or the last option if there is none."""
    choice = (rng.random(allowed.shape, np.float32) + allowed).argmax(axis=1)
    return np.where(allowed.any(axis=1), choice, allowed.shape[1] - 1)


@cached_njit
def step_towards(passable: np.ndarray, appeal: np.ndarray) -> np.ndarray:
    """For each view, the first step to the reachable tile whose appeal less its distance is highest."""
    moves = np.full(len(passable), _STAY)
    for agent in range(len(passable)):
        unvisited = passable[agent].copy()
        unvisited[VISION, VISION] = False
        queue = [(VISION, VISION, 0, _STAY)]
        best = -np.inf
        for row, col, steps, first_move in queue:
            if appeal[agent, row, col] - steps > best:
                best, moves[agent] = appeal[agent, row, col] - steps, first_move
            for move in range(_STAY):
                r, c = row + ROW_STEP[move], col + COL_STEP[move]
                if 0 <= r < VIEW_SIDE and 0 <= c < VIEW_SIDE and unvisited[r, c]:
                    unvisited[r, c] = False
                    queue.append((r, c, steps + 1, first_move if steps else move))
    return moves


def beside(tiles: np.ndarray) -> np.ndarray:
    wide = np.pad(tiles, ((0, 0), (1, 1), (1, 1)))
    return wide[:, :-2, 1:-1] | wide[:, 2:, 1:-1] | wide[:, 1:-1, :-2] | wide[:, 1:-1, 2:]


def views(frame: Frame) -> np.ndarray:
    return frame.agents["tiles"].reshape(-1, VIEW_SIDE, VIEW_SIDE)


def pull_towards(frame: Frame, row: np.ndarray | int, col: np.ndarray | int) -> np.ndarray:
    """An appeal for each tile in view. The goal is one for all, or one for each agent."""
    state, offsets = frame.agents["state"], np.arange(VIEW_SIDE) - VISION
    rows, cols = (
        (state[:, axis] - goal)[:, None, None] for axis, goal in ((EntityColumn.ROW, row), (EntityColumn.COL, col))
    )
    return -1.5 * (abs(rows + offsets[:, None]) + abs(cols + offsets))


def forage(
    frame: Frame, appeal: np.ndarray | float, rng: np.random.Generator, free: np.ndarray | bool = True
) -> np.ndarray:
    """Moves to food or water when in need, and otherwise to what appeals, over `free` tiles."""
    tiles = views(frame)
    appeal = appeal + 2 * rng.random(tiles.shape)
    for column, sources in (
        (EntityColumn.FOOD, tiles == Material.FOILAGE),
        (EntityColumn.WATER, beside(tiles == Material.WATER)),
    ):
        level = frame.agents["state"][:, column]
        appeal += (((level < 65) & has_system(frame, System.RESOURCE)) * (200 - level))[:, None, None] * sources
    return step_towards(PASSABLE[tiles] & free, appeal)
