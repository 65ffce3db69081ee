"""From settings and `Start`s to the records that worlds begin from, on either processor."""

import functools
from collections.abc import Sequence

import numpy as np

from nmmo_common.cores import thread_pool
from nmmo_common.errors import UserError
from nmmo_sim.game import MAP_SIDE
from nmmo_sim.map_cache import cached_map
from nmmo_sim.native import layout, rng
from nmmo_sim.native.kernels import DRAW_MAP
from nmmo_sim.native.maps import make_terrain
from nmmo_sim.worlds import Rules, Start

_MAPS_IN_MEMORY = 2048  # 25 KB each


def settings_of(rules: Rules) -> dict[str, int]:
    env = rules.env
    return {
        "num_agents": env.num_agents,
        "num_npcs": env.num_npcs,
        "num_maps": env.num_maps,
        "num_resilient": round(env.resilient_population * env.num_agents),
        "horizon": env.max_episode_length,
        "map_size": env.map_size,
        "border": (MAP_SIDE - env.map_size) // 2,
        "fog_onset": layout.NO_FOG if env.death_fog_tick is None else env.death_fog_tick,
        "spawn_immunity": env.spawn_immunity,
        "early_stop": rules.early_stop,
    }


def _load_terrain(rules: Rules, map_id: int) -> np.ndarray:
    make = functools.partial(make_terrain, map_id, rules.env.num_maps, rules.env.map_size, rules.evaluation_maps)
    return cached_map("native", rules, map_id, make)


class Starter:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._terrain = functools.lru_cache(_MAPS_IN_MEMORY)(functools.partial(_load_terrain, rules))

    def records(self, indices: Sequence[int], starts: Sequence[Start], generators: np.ndarray) -> np.ndarray:
        """A START record for each of some worlds, whose generators are given as they now stand."""
        records = np.zeros(len(starts), layout.START)
        records["index"], records["rng"] = indices, generators
        for record, start in zip(records, starts, strict=True):
            self._rules.check(start)
            if start.seed is not None or not record["rng"]["increment_low"]:
                generator = np.random.Generator(np.random.PCG64(start.seed))
                record["wander_ring"], record["seeded"] = generator.integers(0, 4, layout.WANDER_RING), True
                rng.load_state(record["rng"], generator)
            record["map_id"], record["tasks_given"] = start.map_id or 0, start.tasks is not None
            record["abandon_at"] = start.abandon_at
            if start.tasks is not None:
                record["tasks"][: len(start.tasks)] = start.tasks
        DRAW_MAP(len(records), records, self._rules.env.num_maps)
        map_ids = records["map_id"].tolist()
        if len(map_ids) > 1:  # making a new map takes far longer than a tick
            list(thread_pool().map(self._terrain, set(map_ids)))
        records["tiles"] = [self._terrain(map_id) for map_id in map_ids]
        return records

    def check_maps(self, records: np.ndarray, failed: np.ndarray) -> None:
        if failed.any():
            raise UserError(
                f"Map {records['map_id'][failed][0]} has too little room for its resources at env.map_size "
                f"{self._rules.env.map_size}. Use a larger size."
            )
