"""Both engines on the same recorded actions, with resets and observations included."""

import logging
import time
from contextlib import closing
from typing import Any

import numpy as np

from curriculum_generation.curriculum import load_curriculum
from nmmo_common.compute.cores import usable_cores
from nmmo_common.errors import UserError
from nmmo_sim.actions import to_nmmo_action
from nmmo_sim.native.worlds import NativeWorlds
from nmmo_sim.scripted.drivers import DRIVERS
from nmmo_sim.settings import EnvSettings
from nmmo_sim.vector.engines import require_playable
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart, WorldConfig

log = logging.getLogger(__name__)

Episode = list[tuple[list[int], np.ndarray]]  # for each tick, the agents' ids and their actions

_MANY_WORLDS = 64
_LEAST_SECONDS = 2


def _record(rules: WorldConfig, driver: str, steps: int) -> list[Episode]:
    episodes: list[Episode] = []
    rng = np.random.default_rng(0)
    with closing(NativeWorlds(rules, range(1))) as worlds:
        while steps > 0:
            frame = worlds.step(NO_ACTIONS, {0: EpisodeStart(len(episodes))})
            episodes.append([])
            while not frame.worlds["over"][0]:
                acting = frame.select(~frame.ended)
                episodes[-1].append((acting.agents["id"].tolist(), DRIVERS[driver](acting, rng)))
                frame = worlds.step(episodes[-1][-1][1], {})
                steps -= len(acting)
    return episodes


def _native_seconds(rules: WorldConfig, episodes: list[Episode], count: int, threads: int) -> float:
    """For one world's share, when `count` worlds all play the recording."""
    calls: list[tuple[np.ndarray, dict[int, EpisodeStart]]] = []
    for seed, episode in enumerate(episodes):
        calls.append((NO_ACTIONS, dict.fromkeys(range(count), EpisodeStart(seed))))
        calls += [(np.tile(actions, (count, 1)), {}) for _, actions in episode]
    passes: list[float] = []
    with closing(NativeWorlds(rules, range(count), threads)) as worlds:
        while sum(passes[1:]) < _LEAST_SECONDS:  # the first pass loads the maps
            began = time.perf_counter()
            for call in calls:
                worlds.step(*call)
            passes.append(time.perf_counter() - began)
    return float(np.mean(passes[1:])) / count


def _nmmo_seconds(rules: WorldConfig, episodes: list[Episode]) -> float | None:
    """nmmo.Env alone, without the cost of reading it into frames."""
    try:
        from nmmo_sim.reference.env import Env
    except UserError as error:
        log.warning("There is no baseline. %s", error)
        return None
    env, seconds = Env(rules), 0.0
    for seed, episode in enumerate(episodes):
        ticks = [dict(zip(ids, map(to_nmmo_action, actions), strict=True)) for ids, actions in episode]
        env.begin(EpisodeStart(seed))  # makes the map
        began = time.perf_counter()
        env.begin(EpisodeStart(seed))
        for actions in ticks:
            env.step(actions)
        seconds += time.perf_counter() - began
    return seconds


def bench_engine(driver: str, least_steps: int, env: EnvSettings) -> dict[str, Any]:
    if env.difficulty == "adaptive":  # or the recording would be played again at other levels
        env = env.model_copy(update={"difficulty": "fixed"})
    rules = WorldConfig(load_curriculum("training").for_games(env).tasks, env, early_stop=8)
    require_playable(rules, "native")
    episodes = _record(rules, driver, least_steps)
    steps = sum(len(ids) for episode in episodes for ids, _ in episode)
    native, nmmo = _native_seconds(rules, episodes, 1, 1), _nmmo_seconds(rules, episodes)
    return {
        "game": env.game,
        "native": steps / native,
        "nmmo": nmmo and steps / nmmo,
        "times_nmmo": nmmo and nmmo / native,
        "native_64_worlds": steps / _native_seconds(rules, episodes, _MANY_WORLDS, 1),
        "native_64_worlds_threaded": steps / _native_seconds(rules, episodes, _MANY_WORLDS, usable_cores()),
        "threads": usable_cores(),
        "agent_steps": steps,
        "episodes": len(episodes),
    }
