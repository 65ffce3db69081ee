"""From settings and `EpisodeStart`s to the records that worlds begin from, on either processor.

The map, the game and a variant's values are drawn here, in nmmo's order. The engine draws all that follows.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nmmo_common.compute.cores import thread_pool
from nmmo_sim.native.episodes.difficulty import Levels
from nmmo_sim.native.episodes.map_cache import cached_map
from nmmo_sim.native.episodes.maps import make_heights, terrain_of
from nmmo_sim.native.episodes.rule_records import episode_record
from nmmo_sim.native.state import layout, rng
from nmmo_sim.worlds import EpisodeStart, WorldConfig, no_spawn_room_error

_MAPS_IN_MEMORY = 2048  # 25 KB each
_ALL_GRASS = (-1.0, 2.0, 2.0)
PAST = ("rng", "decided", "game.setup")  # the fields of a world on which its next episode depends


def _load_terrain(rules: WorldConfig, map_id: int, limits: tuple[float, ...]) -> np.ndarray:
    return terrain_of(cached_map("native", rules, map_id, lambda: make_heights(map_id, rules.config)), limits)


def _height_limits(rules: np.ndarray) -> tuple[float, ...]:
    if not rules["TERRAIN_SYSTEM_ENABLED"] or (rules["TERRAIN_RESET_TO_GRASS"] and rules["MAP_RESET_FROM_FRACTAL"]):
        return _ALL_GRASS
    return tuple(float(rules[f"TERRAIN_{name}"]) for name in ("WATER", "GRASS", "FOILAGE"))


class Starter:
    def __init__(self, rules: WorldConfig, count: int) -> None:
        self._rules, self._setups = rules, rules.env.setups
        weights = np.array([setup.weight for setup in self._setups])
        cumulative = np.cumsum(weights / weights.sum())  # normalized twice, as NumPy's `choice` does
        self._cumulative, self.levels = cumulative / cumulative[-1], Levels(self._setups, count)
        self._terrain = functools.lru_cache(_MAPS_IN_MEMORY)(functools.partial(_load_terrain, rules))
        self._episode: Callable[..., Any] = functools.lru_cache(256)(self._make_episode)

    def _make_episode(self, place: int, level: int, **drawn: Any) -> tuple[np.ndarray, tuple[float, ...]]:
        episode = episode_record(self._rules, place, self._setups[place], level, drawn)
        return episode, _height_limits(episode["rules"])

    def _generator(self, record: np.void, start: EpisodeStart, old: np.void) -> np.random.Generator:
        if start.seed is None and old["increment_low"]:
            return rng.generator_of(old)
        generator = np.random.Generator(np.random.PCG64(start.seed))
        record["wander_ring"], record["seeded"] = generator.integers(0, 4, layout.WANDER_RING), True
        return generator

    def records(self, indices: Sequence[int], starts: Sequence[EpisodeStart], past: Sequence[np.ndarray]) -> np.ndarray:
        """A START record for each of some worlds. `past` has each field of PAST, for those worlds."""
        for start in starts:
            self._rules.check(start)
        records, maps = np.zeros(len(starts), layout.START), []
        for record, index, start, old, decided, played in zip(records, indices, starts, *past, strict=True):
            self.levels.note(index, played, decided)
            generator = self._generator(record, start, old)
            map_id = start.map_id or int(generator.integers(self._rules.env.num_maps)) + 1
            place = start.setup
            if place is None:  # nmmo draws even if there is only one
                place = int(self._cumulative.searchsorted(generator.random(), "right"))
            drawn = self._setups[place].draw(generator)
            episode, limits = self._episode(place, int(self.levels.levels[index, place]), **drawn)
            rng.load_state(record["rng"], generator)
            if not episode["rules"]["MAP_RESET_FROM_FRACTAL"]:
                rng.load_state(record["map_rng"], np.random.default_rng(map_id))
            record["index"], record["map_id"], record["abandon_at"] = index, map_id, start.abandon_at
            record["rules"], record["game"] = episode["rules"], episode["game"]
            if start.tasks is not None:
                record["tasks"][: len(start.tasks)], record["tasks_given"] = start.tasks, True
            maps.append((map_id, limits))
        if len(maps) > 1:  # making a new map takes far longer than a tick
            list(thread_pool().map(lambda key: self._terrain(*key), set(maps)))
        records["tiles"] = [self._terrain(*key) for key in maps]
        return records

    def check_maps(self, records: np.ndarray, failed: np.ndarray) -> None:
        if failed.any():
            raise no_spawn_room_error(records["map_id"][failed][0], records["rules"]["MAP_CENTER"][failed][0])
