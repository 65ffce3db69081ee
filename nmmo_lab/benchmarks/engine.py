"""The speed of the native engine and of nmmo on the same actions, with resets and observations included."""

import logging
import time
from contextlib import closing
from typing import Any, NamedTuple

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

_MANY_WORLDS = 64
_LEAST_SECONDS = 2  # The native engine plays the episodes again and again for at least this long.
_EARLY_STOP_AGENTS = 8  # An episode stops once no more than this many agents live, which is the default of training.


class _RecordedTick(NamedTuple):
    agent_ids: list[int]
    actions: np.ndarray


# An episode's seed is its index in the list of episodes.
Episode = list[_RecordedTick]


def bench_engine(driver: str, min_steps: int, env: EnvSettings) -> dict[str, Any]:
    """Return the agent steps a second of each engine, by name. Those of nmmo are None if it is not installed.

    Args:
        driver: The scripted player whose actions are played. Choosing them is not timed.
        min_steps: Whole episodes are recorded until they have this many agent steps.
        env: The game.
    """
    if env.difficulty == "adaptive":  # The episodes must be at the same level each time that they are played.
        env = env.model_copy(update={"difficulty": "fixed"})
    tasks = load_curriculum("training").for_games(env).tasks
    world_config = WorldConfig(tasks, env, early_stop=_EARLY_STOP_AGENTS)
    require_playable(world_config, "native")
    episodes = _record(world_config, driver, min_steps)
    steps = sum(len(tick.agent_ids) for episode in episodes for tick in episode)

    native_seconds = _native_seconds(world_config, episodes, num_worlds=1, threads=1)
    nmmo_seconds = _nmmo_seconds(world_config, episodes)
    many_worlds_seconds = _native_seconds(world_config, episodes, num_worlds=_MANY_WORLDS, threads=1)
    threaded_seconds = _native_seconds(world_config, episodes, num_worlds=_MANY_WORLDS, threads=usable_cores())
    return {
        "game": env.game,
        "native": steps / native_seconds,
        "nmmo": steps / nmmo_seconds if nmmo_seconds else None,
        "times_nmmo": nmmo_seconds / native_seconds if nmmo_seconds else None,
        "native_64_worlds": steps / many_worlds_seconds,
        "native_64_worlds_threaded": steps / threaded_seconds,
        "threads": usable_cores(),
        "agent_steps": steps,
        "episodes": len(episodes),
    }


def _record(world_config: WorldConfig, driver: str, min_steps: int) -> list[Episode]:
    """Return a driver's actions in as many whole episodes as it takes to reach `min_steps`."""
    rng = np.random.default_rng(0)
    episodes: list[Episode] = []
    steps = 0
    with closing(NativeWorlds(world_config, range(1))) as worlds:
        while steps < min_steps:
            frame = worlds.step(NO_ACTIONS, {0: EpisodeStart(seed=len(episodes))})
            episode = []
            while not frame.worlds["over"][0]:
                acting = frame.select(~frame.ended)
                actions = DRIVERS[driver](acting, rng)
                episode.append(_RecordedTick(acting.agents["id"].tolist(), actions))
                frame = worlds.step(actions, {})
                steps += len(acting)
            episodes.append(episode)
    return episodes


def _native_seconds(world_config: WorldConfig, episodes: list[Episode], num_worlds: int, threads: int) -> float:
    """Return the seconds for each world, when `num_worlds` worlds all play the episodes together."""
    step_arguments: list[tuple[np.ndarray, dict[int, EpisodeStart]]] = []
    for seed, episode in enumerate(episodes):
        step_arguments.append((NO_ACTIONS, dict.fromkeys(range(num_worlds), EpisodeStart(seed))))
        step_arguments += [(np.tile(tick.actions, (num_worlds, 1)), {}) for tick in episode]

    with closing(NativeWorlds(world_config, range(num_worlds), threads)) as worlds:

        def time_one_pass() -> float:
            began = time.perf_counter()
            for actions, starts in step_arguments:
                worlds.step(actions, starts)
            return time.perf_counter() - began

        time_one_pass()  # The first pass loads the maps, and so does not count.
        pass_seconds: list[float] = []
        while sum(pass_seconds) < _LEAST_SECONDS:
            pass_seconds.append(time_one_pass())
    return float(np.mean(pass_seconds)) / num_worlds


def _nmmo_seconds(world_config: WorldConfig, episodes: list[Episode]) -> float | None:
    """Return the seconds that `nmmo.Env` alone takes, without being read into frames. Without nmmo, return None."""
    try:
        from nmmo_sim.reference.env import Env
    except UserError as error:
        log.warning("There is no baseline. %s", error)
        return None

    env = Env(world_config)
    seconds = 0.0
    for seed, episode in enumerate(episodes):
        nmmo_actions = [dict(zip(tick.agent_ids, map(to_nmmo_action, tick.actions), strict=True)) for tick in episode]
        env.begin(EpisodeStart(seed))  # The first reset makes the map, and so does not count.
        began = time.perf_counter()
        env.begin(EpisodeStart(seed))
        for actions in nmmo_actions:
            env.step(actions)
        seconds += time.perf_counter() - began
    return seconds
