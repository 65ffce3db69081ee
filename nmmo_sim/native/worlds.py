"""Many native worlds, stepped on threads."""

import functools
import hashlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np

from nmmo_common.errors import UserError
from nmmo_sim.actions import NUM_HEADS
from nmmo_sim.frame import Frame
from nmmo_sim.game import MAP_SIDE
from nmmo_sim.map_cache import cached_map
from nmmo_sim.native import layout, rng
from nmmo_sim.native.kernels import load_kernels
from nmmo_sim.native.maps import make_terrain
from nmmo_sim.native.reporting import FrameArrays
from nmmo_sim.native.task_table import compile_tasks
from nmmo_sim.worlds import Rules, Start

_MAPS_IN_MEMORY = 2048  # 25 KB each
_WORLDS_PER_THREAD = 4  # with fewer, waking a thread costs more than it saves


class NativeWorlds:
    def __init__(self, rules: Rules, numbers: range, threads: int = 1) -> None:
        self._rules, self._numbers = rules, numbers
        self._kernels = load_kernels()
        self._tasks = compile_tasks(rules)
        self._terrain = functools.lru_cache(_MAPS_IN_MEMORY)(functools.partial(_load_terrain, rules))
        self.state = np.zeros(len(numbers), layout.WORLD)
        self.state["number"] = numbers
        for name, value in _settings(rules).items():
            self.state["settings"][name] = value
        self._bytes = self.state.view(np.uint8).reshape(len(numbers), -1)[:, : layout.SAVED_WORLD.itemsize]
        self._fingerprint = self._make_fingerprint()
        # Looking a field up in so large a record is slow, so these views are made once.
        self._running, self._num_living = self.state["running"], self.state["num_living"]
        self._sizes = self._field_bytes("frame_sizes").view(np.int64)
        self._players = self._field_bytes("players")
        # Running totals over the worlds, after a first row of zeros
        self._first_actions, parts = (
            np.zeros(len(numbers) + 1, np.int64),
            np.zeros((len(numbers) + 1, len(layout.FRAME_PARTS)), np.int64),
        )
        self._action_ends, self._part_ends = self._first_actions[1:], parts[1:]
        self._first_parts = parts.view(layout.FRAME_SIZES).ravel()

        threads = max(1, min(threads, len(numbers) // _WORLDS_PER_THREAD))
        bounds = np.linspace(0, len(numbers), threads + 1).astype(int)
        self._shares = [slice(low, high) for low, high in pairwise(bounds)]
        self._pool = ThreadPoolExecutor(max(1, threads - 1), "worlds")

    def step(self, actions: np.ndarray, starts: Mapping[int, Start]) -> Frame:
        # With one world a tick takes about as long as twenty calls of NumPy, so this makes few.
        first_actions = self._first_actions
        np.add.accumulate(self._num_living * self._running, out=self._action_ends)
        if actions.shape != (expected := (first_actions.item(-1), NUM_HEADS)):
            raise ValueError(f"Expected actions of shape {expected}, not {actions.shape}")
        if actions.dtype != np.int32:
            actions = actions.clip(-1, layout.INT16_MAX).astype(np.int32)
        for number, start in starts.items():
            self._prepare(self._numbers.index(number), start)
        self._on_threads(self._kernels.advance, first_actions, np.ascontiguousarray(actions), self._tasks)
        for number in starts:
            self._check_map(self.state[self._numbers.index(number)])
        return self._frame()

    def snapshot(self) -> np.ndarray:
        return np.hstack([np.tile(self._fingerprint, (len(self.state), 1)), self._bytes])

    def restore(self, snapshot: np.ndarray) -> Frame | None:
        fingerprints, worlds = np.hsplit(snapshot, [len(self._fingerprint)])
        if worlds.shape != self._bytes.shape or (fingerprints != self._fingerprint).any():
            return None
        self._bytes[:] = worlds
        return self._frame()

    def close(self) -> None:
        self._pool.shutdown()

    def _field_bytes(self, name: str) -> np.ndarray:
        fields: Any = layout.WORLD.fields
        dtype, offset = fields[name]
        return self._bytes[:, offset : offset + dtype.itemsize]

    def _make_fingerprint(self) -> np.ndarray:
        """A snapshot fits only the same layout, settings and tasks."""
        digest = hashlib.sha256(f"{layout.SAVED_WORLD} {_settings(self._rules)} {self._rules.evaluation_maps}".encode())
        for array in self._tasks:
            digest.update(array.tobytes())
        return np.frombuffer(digest.digest(), np.uint8)

    def _prepare(self, index: int, start: Start) -> None:
        self._rules.check(start)
        world = self.state[index]
        if start.seed is not None or not world["rng"]["increment_low"]:
            generator = np.random.Generator(np.random.PCG64(start.seed))
            world["wander_ring"], world["wander_cursor"] = generator.integers(0, 4, layout.WANDER_RING), 0
            rng.load_state(world["rng"], generator)
        map_id = start.map_id or self._kernels.draw_map(self.state, index)
        world["map_id"], world["tiles"] = map_id, self._terrain(map_id)
        self._players[index] = 0
        if start.tasks is not None:
            world["players"]["task"][: len(start.tasks)] = start.tasks
        world["starting"], world["tasks_given"] = True, start.tasks is not None

    def _check_map(self, world: np.void) -> None:
        if world["map_failed"]:
            raise UserError(
                f"Map {world['map_id']} has too little room for its resources at env.map_size "
                f"{self._rules.env.map_size}. Use a larger size."
            )

    def _frame(self) -> Frame:
        np.add.accumulate(self._sizes, out=self._part_ends)
        frame = Frame.zeros(*self._part_ends[-1].tolist())
        self._on_threads(self._kernels.fill_frame, self._first_parts, FrameArrays._make(vars(frame).values()))
        return frame

    def _on_threads(self, kernel: Callable[..., None], by_world: np.ndarray, *shared: Any) -> None:
        own, *others = self._shares
        if not others:
            return kernel(self.state, by_world, *shared)
        pending = [self._pool.submit(kernel, self.state[share], by_world[share], *shared) for share in others]
        kernel(self.state[own], by_world[own], *shared)
        for future in pending:
            future.result()


def _load_terrain(rules: Rules, map_id: int) -> np.ndarray:
    make = functools.partial(make_terrain, map_id, rules.env.num_maps, rules.env.map_size, rules.evaluation_maps)
    return cached_map("native", rules, map_id, make)


def _settings(rules: Rules) -> dict[str, int]:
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
