"""Turning an `EpisodeStart` into the record that a world begins an episode from, on a CPU or a GPU.

The map, the game and the game's random rules are drawn here, in nmmo's order, with a NumPy generator. Its state is
then handed to the world, whose device functions draw everything else.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nmmo_common.compute.cores import thread_pool
from nmmo_sim.native.episodes.difficulty import DifficultyLevels
from nmmo_sim.native.episodes.map_cache import cached_map
from nmmo_sim.native.episodes.maps import make_heights, terrain_of
from nmmo_sim.native.episodes.rule_records import episode_record
from nmmo_sim.native.state import layout, rng
from nmmo_sim.worlds import EpisodeStart, WorldConfig, no_spawn_room_error

# The fields that are read from a world to make the record of its next episode
CARRIED_OVER = ("rng", "decided", "game.setup")

HeightLimits = tuple[float, ...]  # the heights up to which a tile is water, grass and foliage
TerrainKey = tuple[int, HeightLimits]  # with a map's id first

_ALL_GRASS: HeightLimits = (-1.0, 2.0, 2.0)  # Heights run from 0 to 1.
_MAX_CACHED_TERRAINS = 2048  # of 25 KB each
_MAX_CACHED_EPISODES = 256
_NUM_WANDER_DIRECTIONS = 4


def _load_terrain(world_config: WorldConfig, map_id: int, limits: HeightLimits) -> np.ndarray:
    heights = cached_map("native", world_config, map_id, lambda: make_heights(map_id, world_config.config))
    return terrain_of(heights, limits)


def _height_limits(rules: np.ndarray) -> HeightLimits:
    is_reset_to_grass = rules["TERRAIN_RESET_TO_GRASS"] and rules["MAP_RESET_FROM_FRACTAL"]
    if is_reset_to_grass or not rules["TERRAIN_SYSTEM_ENABLED"]:
        return _ALL_GRASS
    return float(rules["TERRAIN_WATER"]), float(rules["TERRAIN_GRASS"]), float(rules["TERRAIN_FOILAGE"])


def _episode_generator(record: np.void, start: EpisodeStart, last_rng: np.void) -> np.random.Generator:
    """Return the world's own generator, or a new one if there is a seed or the world has never played.

    A new one first draws the ring of directions for wandering NPCs, which is written to `record`.
    """
    has_played = last_rng["increment_low"] != 0  # The increment of a PCG64 is always odd.
    if start.seed is None and has_played:
        return rng.generator_of(last_rng)
    generator = np.random.Generator(np.random.PCG64(start.seed))
    record["wander_ring"] = generator.integers(0, _NUM_WANDER_DIRECTIONS, layout.WANDER_RING_SIZE)
    record["seeded"] = True
    return generator


class EpisodeStarter:
    """The maker of `layout.START_DTYPE` records for one engine's worlds. It also keeps their levels of difficulty."""

    def __init__(self, world_config: WorldConfig, num_worlds: int) -> None:
        self._world_config = world_config
        self._setups = world_config.env.setups
        self.difficulty = DifficultyLevels(self._setups, num_worlds)

        weights = np.array([setup.weight for setup in self._setups])
        cumulative = np.cumsum(weights / weights.sum())
        self._cumulative_probs = cumulative / cumulative[-1]  # NumPy's `choice` normalizes a second time too.

        self._terrain = functools.lru_cache(_MAX_CACHED_TERRAINS)(functools.partial(_load_terrain, world_config))
        self._episode: Callable[..., Any] = functools.lru_cache(_MAX_CACHED_EPISODES)(self._make_episode)

    def _make_episode(self, setup_index: int, level: int, **drawn: Any) -> tuple[np.ndarray, HeightLimits]:
        episode = episode_record(self._world_config, setup_index, self._setups[setup_index], level, drawn)
        return episode, _height_limits(episode["rules"])

    def _fill_record(self, record: np.void, index: int, start: EpisodeStart, last_rng: np.void) -> TerrainKey:
        """Fill in all of one world's record but its tiles, and return which terrain those are to be."""
        generator = _episode_generator(record, start, last_rng)
        map_id = start.map_id or int(generator.integers(self._world_config.env.num_maps)) + 1
        setup_index = start.setup
        if setup_index is None:  # nmmo draws the game even if there is only one.
            setup_index = int(self._cumulative_probs.searchsorted(generator.random(), "right"))
        drawn_rules = self._setups[setup_index].draw(generator)
        rng.load_state(record["rng"], generator)

        episode, limits = self._episode(setup_index, self.difficulty.level(index, setup_index), **drawn_rules)
        if not episode["rules"]["MAP_RESET_FROM_FRACTAL"]:  # Such a map has the same resources in every episode.
            rng.load_state(record["map_rng"], np.random.default_rng(map_id))
        record["rules"] = episode["rules"]
        record["game"] = episode["game"]
        record["index"] = index
        record["map_id"] = map_id
        record["abandon_at"] = start.abandon_at
        if start.tasks is not None:
            record["tasks"][: len(start.tasks)] = start.tasks
            record["tasks_given"] = True
        return map_id, limits

    def make_records(
        self, indices: Sequence[int], starts: Sequence[EpisodeStart], carried_over: Sequence[np.ndarray]
    ) -> np.ndarray:
        """Return a record for each of some worlds to begin from, after counting how its last episode ended.

        Args:
            indices: The worlds' positions in the engine's array.
            starts: How each is to begin.
            carried_over: For each field of `CARRIED_OVER`, its value in each of those worlds.
        """
        for start in starts:
            self._world_config.check(start)
        records = np.zeros(len(starts), layout.START_DTYPE)
        terrain_keys = []
        for record, index, start, *last_episode in zip(records, indices, starts, *carried_over, strict=True):
            last_rng, was_decided, last_setup_index = last_episode
            self.difficulty.record_episode(index, last_setup_index, won=was_decided)
            terrain_keys.append(self._fill_record(record, index, start, last_rng))

        if len(terrain_keys) > 1:  # Making a new map takes far longer than a tick, so several are made at once.
            list(thread_pool().map(lambda key: self._terrain(*key), set(terrain_keys)))
        records["tiles"] = [self._terrain(*key) for key in terrain_keys]
        return records


def require_maps_fit(records: np.ndarray, map_failed: np.ndarray) -> None:
    """Raise a `UserError` if any world that began from one of `records` had no room for its resources."""
    if map_failed.any():
        first_failure = records[map_failed][0]
        raise no_spawn_room_error(first_failure["map_id"], first_failure["rules"]["MAP_CENTER"])
