"""Living-agent steps a second through each adapter, on our engine and on real nmmo.

    scripts/on_loopback.sh python benchmarks/adapters.py

Each route plays the first 20 ticks of some episodes, by when nobody has starved. Resets are timed.
"""

import runpy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import nmmo_lab
from nmmo_lab.adapters.puffer import emulated
from nmmo_sim.actions import OPTION_COUNTS, to_nmmo_action
from nmmo_sim.vector.ray_workers import start_local_ray

TICKS, AGENTS, SECONDS = 20, 128, 3
ACTIONS = np.random.default_rng(0).integers(OPTION_COUNTS, size=(TICKS, AGENTS, len(OPTION_COUNTS)))
Episode = Callable[[], int]  # plays one, and gives its steps


def _bare(engine: str) -> Any:
    """For nmmo, its own Env, without the cost of reading it into frames."""
    return nmmo_lab.parallel_env(num_maps=1) if engine == "native" else nmmo_lab.nmmo_env(num_maps=1)


def _playing(env: Any, actions: list[Any], worlds: int = 1) -> Episode:
    def episode() -> int:
        env.reset(seed=1)
        for tick in actions:
            env.step(tick.copy())
        return worlds * TICKS * AGENTS

    return episode


def pettingzoo(engine: str) -> Episode:
    return _playing(_bare(engine), [dict(enumerate(map(to_nmmo_action, tick), 1)) for tick in ACTIONS])


def padded_vector(engine: str) -> Episode:
    return _playing(nmmo_lab.vector_env(2, engine=engine, num_maps=1), [np.stack([tick] * 2) for tick in ACTIONS], 2)


def compact_vector(engine: str) -> Episode:
    env = nmmo_lab.vector_env(2, "compact", engine=engine, num_maps=1)

    def episode() -> int:
        frame, _ = env.reset(seed=1)
        for tick in ACTIONS:
            frame, *_ = env.step(tick[frame.agents["id"] - 1])
        return 2 * TICKS * AGENTS

    return episode


def teams(engine: str) -> Episode:
    env = nmmo_lab.team_env(8, engine=engine, num_maps=1)
    return _playing(env, [dict(zip(env.teams, tick.reshape(16, 8, -1), strict=True)) for tick in ACTIONS])


def pufferlib(engine: str) -> Episode:
    return _playing(emulated(_bare(engine)), [dict(enumerate(tick, 1)) for tick in ACTIONS])


def rllib_sampling(engine: str) -> Episode:
    config = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "rllib_train.py"))["configure"]("PPO")
    game = {"engine": engine, "num_agents": AGENTS, "num_npcs": 256, "task_size": 2048, "max_episode_length": TICKS}
    runner = config.environment(env_config=game).evaluation(evaluation_interval=None).build_algo().env_runner
    return lambda: sum(episode.agent_steps() for episode in runner.sample(num_episodes=1))


def speed(episode: Episode) -> float:
    episode()  # compiles, and makes the map
    began, steps = time.perf_counter(), 0
    while time.perf_counter() < began + SECONDS:
        steps += episode()
    return steps / (time.perf_counter() - began)


if __name__ == "__main__":
    for route in (pettingzoo, padded_vector, compact_vector, teams, pufferlib, rllib_sampling):
        if route is rllib_sampling:
            start_local_ray(num_cpus=1)
        ours, theirs = speed(route("native")), speed(route("nmmo"))
        print(f"{route.__name__:16}{ours:10,.0f}{theirs:8,.0f}{ours / theirs:7.1f} times", flush=True)
