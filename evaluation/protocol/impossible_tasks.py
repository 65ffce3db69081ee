"""Tasks that a map makes impossible: those that need an agent to stand on a tile to which no path leads."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace

import numpy as np
from scipy import ndimage

from nmmo_sim.actions import NUM_HEADS
from nmmo_sim.game import PASSABLE, Material
from nmmo_sim.settings import Engine
from nmmo_sim.tasks.definition import Goal, Predicate, Product
from nmmo_sim.vector.engines import camera_of, make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart, WorldConfig


def reachable(tiles: np.ndarray) -> np.ndarray:
    """The tiles to which an agent can walk from the edge of the map, where agents are born."""
    inside = tiles != Material.VOID
    edge = inside & ~ndimage.binary_erosion(inside)
    return ndimage.binary_propagation(edge, mask=PASSABLE[tiles] | edge)


def _tiles_needed(goal: Goal) -> set[tuple[float, float]]:
    if isinstance(goal, Product):
        return {tile for part in goal.parts for tile in _tiles_needed(part)}
    if isinstance(goal, Predicate) and goal.name == "OccupyTile":
        return {(goal.args["row"], goal.args["col"])}
    return set()


def impossible_tasks(rules: WorldConfig, maps: Iterable[int], engine: Engine = "native") -> dict[str, list[int]]:
    """By task name, those of `maps` on which it can make no progress."""
    found: dict[str, list[int]] = {}
    if not (tasks := [task for task in rules.tasks if task.weight > 0 and _tiles_needed(task.goal)]):
        return found
    with closing(make_worlds(replace(rules, tasks=tasks), 1, engine, "serial")) as worlds:
        actions = NO_ACTIONS
        for map_id in maps:
            frame = worlds.step(actions, {0: EpisodeStart(seed=0, map_id=map_id)})
            actions = np.zeros((len(frame), NUM_HEADS), NO_ACTIONS.dtype)  # never played: the next step is a reset
            open_tiles = set(zip(*np.nonzero(reachable(camera_of(worlds).overview().tiles)), strict=True))
            for name in {task.name for task in tasks if not _tiles_needed(task.goal) <= open_tiles}:
                found.setdefault(name, []).append(map_id)
    return dict(sorted(found.items()))
