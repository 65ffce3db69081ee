"""Measure the agent steps a second through each adapter, on the native engine and on nmmo.

    scripts/on_loopback.sh python benchmarks/adapters.py

Each adapter plays the first 20 ticks of some episodes, with random actions. Nobody has starved by then, so every agent
takes every step. The time of the resets is included.
"""

import argparse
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

NUM_TICKS = 20
NUM_AGENTS = 128
NUM_VECTOR_WORLDS = 2
TEAM_SIZE = 8
SECONDS_PER_MEASUREMENT = 3
ACTIONS = np.random.default_rng(0).integers(OPTION_COUNTS, size=(NUM_TICKS, NUM_AGENTS, len(OPTION_COUNTS)))

PlayEpisode = Callable[[], int]  # It plays one episode, and returns the number of agent steps.


def bare_env(engine: str) -> Any:
    """Return a PettingZoo environment. For nmmo it is nmmo's own, without the cost of reading it into frames."""
    return nmmo_lab.parallel_env(num_maps=1) if engine == "native" else nmmo_lab.nmmo_env(num_maps=1)


def with_fixed_actions(env: Any, actions_of_ticks: list[Any], num_worlds: int = 1) -> PlayEpisode:
    def play_episode() -> int:
        env.reset(seed=1)
        for actions in actions_of_ticks:
            env.step(actions.copy())
        return num_worlds * NUM_TICKS * NUM_AGENTS

    return play_episode


def pettingzoo(engine: str) -> PlayEpisode:
    by_agent = [{agent: to_nmmo_action(action) for agent, action in enumerate(actions, 1)} for actions in ACTIONS]
    return with_fixed_actions(bare_env(engine), by_agent)


def padded_vector(engine: str) -> PlayEpisode:
    env = nmmo_lab.vector_env(NUM_VECTOR_WORLDS, engine=engine, num_maps=1)
    by_world = [np.stack([actions] * NUM_VECTOR_WORLDS) for actions in ACTIONS]
    return with_fixed_actions(env, by_world, NUM_VECTOR_WORLDS)


def compact_vector(engine: str) -> PlayEpisode:
    env = nmmo_lab.vector_env(NUM_VECTOR_WORLDS, "compact", engine=engine, num_maps=1)

    def play_episode() -> int:
        frame, _ = env.reset(seed=1)
        for actions in ACTIONS:
            frame, *_ = env.step(actions[frame.agents["id"] - 1])
        return NUM_VECTOR_WORLDS * NUM_TICKS * NUM_AGENTS

    return play_episode


def teams(engine: str) -> PlayEpisode:
    env = nmmo_lab.team_env(TEAM_SIZE, engine=engine, num_maps=1)
    grouped = ACTIONS.reshape(NUM_TICKS, NUM_AGENTS // TEAM_SIZE, TEAM_SIZE, -1)
    by_team = [dict(zip(env.teams, actions, strict=True)) for actions in grouped]
    return with_fixed_actions(env, by_team)


def pufferlib(engine: str) -> PlayEpisode:
    by_agent = [dict(enumerate(actions, 1)) for actions in ACTIONS]
    return with_fixed_actions(emulated(bare_env(engine)), by_agent)


def rllib_sampling(engine: str) -> PlayEpisode:
    """Sample with the network of examples/rllib_train.py, which chooses its own actions."""
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "rllib_train.py"))
    env_config = {
        "engine": engine,
        "num_agents": NUM_AGENTS,
        "num_npcs": 256,
        "task_size": 2048,
        "max_episode_length": NUM_TICKS,
    }
    config = example["configure"]("PPO").environment(env_config=env_config).evaluation(evaluation_interval=None)
    runner = config.build_algo().env_runner
    return lambda: sum(episode.agent_steps() for episode in runner.sample(num_episodes=1))


def steps_per_second(play_episode: PlayEpisode) -> float:
    play_episode()  # The first episode compiles the kernels and makes the map.
    num_steps = 0
    began = time.perf_counter()
    while time.perf_counter() < began + SECONDS_PER_MEASUREMENT:
        num_steps += play_episode()
    return num_steps / (time.perf_counter() - began)


def main() -> None:
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter).parse_args()
    for adapter in (pettingzoo, padded_vector, compact_vector, teams, pufferlib, rllib_sampling):
        if adapter is rllib_sampling:
            start_local_ray(num_cpus=1)
        native = steps_per_second(adapter("native"))
        nmmo = steps_per_second(adapter("nmmo"))
        print(f"{adapter.__name__:16}{native:10,.0f}{nmmo:8,.0f}{native / nmmo:7.1f} times", flush=True)


if __name__ == "__main__":
    main()
