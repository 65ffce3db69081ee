"""Finding the tasks that a map makes impossible: those that need an agent to stand on a tile to which no path leads."""

from collections import defaultdict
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


def impossible_tasks(world_config: WorldConfig, maps: Iterable[int], engine: Engine = "native") -> dict[str, list[int]]:
    """Return, by task name, those of `maps` on which the task can make no progress. Other tasks are left out."""
    tasks = [task for task in world_config.tasks if task.weight > 0 and _tiles_needed(task.goal)]
    if not tasks:
        return {}

    maps_of_task = defaultdict(list)
    with closing(make_worlds(replace(world_config, tasks=tasks), 1, engine, "serial")) as worlds:
        actions = NO_ACTIONS
        for map_id in maps:
            # A map is seen by starting an episode on it.
            frame = worlds.step(actions, {0: EpisodeStart(seed=0, map_id=map_id)})
            # The next step wants actions for these agents. They are never played, since it starts another episode.
            actions = np.zeros((len(frame), NUM_HEADS), NO_ACTIONS.dtype)

            rows, cols = np.nonzero(reachable(camera_of(worlds).overview().tiles))
            reachable_tiles = set(zip(rows, cols, strict=True))
            impossible = {task.name for task in tasks if not _tiles_needed(task.goal) <= reachable_tiles}
            for name in impossible:
                maps_of_task[name].append(map_id)
    return dict(sorted(maps_of_task.items()))


def reachable(tiles: np.ndarray) -> np.ndarray:
    """Return a mask of the tiles to which an agent can walk from the edge of the map, where agents are born."""
    inside = tiles != Material.VOID
    edge = inside & ~ndimage.binary_erosion(inside)
    # This is a flood fill in four directions, as agents move.
    return ndimage.binary_propagation(edge, mask=PASSABLE[tiles] | edge)


def _tiles_needed(goal: Goal) -> set[tuple[float, float]]:
    """Return the (row, col) of each tile without which a goal makes no progress: `OccupyTile`, alone or as a factor."""
    if isinstance(goal, Product):
        return {tile for part in goal.parts for tile in _tiles_needed(part)}
    if isinstance(goal, Predicate) and goal.name == "OccupyTile":
        return {(goal.args["row"], goal.args["col"])}
    return set()
