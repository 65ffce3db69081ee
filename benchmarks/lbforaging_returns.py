"""Measure the returns of the team learners on level-based foraging, beside the published ones.

    pip install '.[benchmarks]'
    python -O -m benchmarks.lbforaging_returns --learners qmix --steps 2e6

Python's -O skips lbforaging's check of each observation. Results are added to a file, and those that it already has are
not run again.

The published returns are EPyMARL's: Papoudakis et al., 2021, "Benchmarking Multi-Agent Deep Reinforcement Learning
Algorithms in Cooperative Tasks".
"""

import argparse
import itertools
import json
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from pettingzoo import ParallelEnv

from nmmo_sim.settings import parse_count
from reinforcement_learning.algorithms.learners import find_learner
from reinforcement_learning.algorithms.spec import LearnerContext
from reinforcement_learning.hardware.ranks import SINGLE_PROCESS
from reinforcement_learning.settings import TrainSettings
from tests.support.parallel_collector import ParallelCollector

GYMNASIUM_IDS = {"8x8-2p-2f-2s-coop": "Foraging-2s-8x8-2p-2f-coop-v3", "10x10-3p-3f-2s": "Foraging-2s-10x10-3p-3f-v3"}
PUBLISHED_STEPS = {"qmix": "2M", "mappo": "20M"}
PUBLISHED_RETURNS = {
    "qmix": {"8x8-2p-2f-2s-coop": 1.00, "10x10-3p-3f-2s": 0.90},
    "mappo": {"8x8-2p-2f-2s-coop": 0.85, "10x10-3p-3f-2s": 0.72},
}

NUM_ENVS = 32
MAX_TICKS_PER_EPISODE = 51  # An episode has up to 50 steps, and the collector spends a tick on the reset.
TEST_EPISODES_PER_ENV = 16
CURVE_POINTS = 10
EPSILON_ENV_STEPS = 200_000  # Exploration falls for this long.
REWARD_SCALE = 10  # This takes the place of EPyMARL's running standardization.
ONE_HOT = np.eye(8, dtype=np.float32)  # In an observation, coordinates are from -1 to 4, and levels go up to 6.


class Recipe(NamedTuple):
    """How a learner is trained: the ticks of a rollout, its `train` settings, and those of its own section."""

    ticks_per_rollout: int
    train: dict[str, Any]
    own: dict[str, Any]


Q_LEARNING = Recipe(
    ticks_per_rollout=100,
    train={
        # In short runs on the second task, with one seed, greedy play returned 0.7 with Muon and 0.4 with Adam.
        "optimizer": "muon",
        "learning_rate": 3e-3,
        "weight_decay": 0.1,
        "gamma": 0.9,
        "update_epochs": 4,
        "batch_rows": 48,
        "bptt_horizon": 25,
        "max_grad_norm": 10,
    },
    own={"advantage_scale": 1, "target_rate": 0.05, "burn_in": 0, "replay_mb": 500, "epsilon_end": 0.05},
)
MAPPO = Recipe(
    ticks_per_rollout=20,
    train={
        "learning_rate": 2e-3,
        "gamma": 0.95,
        "gae_lambda": 0.8,
        "update_epochs": 2,
        "batch_rows": 96,
        "bptt_horizon": 10,
        "clip_coef": 0.2,
    },
    own={"critic_steps": 4},
)
RECIPES = {"qmix": Q_LEARNING, "vdn": Q_LEARNING, "mappo": MAPPO}


class Foraging(ParallelEnv):
    """A task of lbforaging as a PettingZoo environment, with one-hot observations and scaled rewards.

    The published results are from lbforaging 1, in which only the coop tasks have food that needs every player. A
    `food_version` of 1 lowers the food's levels to match.
    """

    def __init__(self, task: str, food_version: int) -> None:
        # The prefix has Gymnasium import lbforaging, which registers its tasks.
        env = gymnasium.make(f"lbforaging:{GYMNASIUM_IDS[task]}", disable_env_checker=True).unwrapped
        self._env = env
        self.possible_agents = [f"player_{number}" for number in range(env.n_agents)]
        width = env.observation_space[0].shape[0]
        self._observation_space = gymnasium.spaces.Box(0, 1, (width, len(ONE_HOT)))
        self.state_space = gymnasium.spaces.Box(-1, 2, (env.n_agents * width,))
        if food_version == 1 and not env.force_coop:
            spawn_food = env.spawn_food
            env.spawn_food = lambda count, min_levels, max_levels: spawn_food(count, min_levels, max_levels - 1)

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self._observation_space

    def action_space(self, agent: str) -> gymnasium.Space:
        return self._env.action_space[0]

    def state(self) -> np.ndarray:
        """Return all the players' raw observations, scaled to about 1."""
        return self._raw_observations.ravel() / 4

    def reset(self, seed: int | None = None, options: None = None) -> tuple[dict[str, Any], ...]:
        self.agents = self.possible_agents
        raw_observations, _ = self._env.reset(seed=seed)
        return self._observe(raw_observations), {}

    def step(self, actions: dict[str, int]) -> tuple[dict[str, Any], ...]:
        raw_observations, raw_rewards, is_over, _, _ = self._env.step(list(actions.values()))
        if is_over:
            self.agents = []
        # lbforaging does not say whether the food or the time ran out.
        is_all_eaten = is_over and not self._env.field.any()
        terminations = dict.fromkeys(self.possible_agents, is_all_eaten)
        truncations = dict.fromkeys(self.possible_agents, is_over and not is_all_eaten)
        rewards = self._by_agent([REWARD_SCALE * reward for reward in raw_rewards])
        return self._observe(raw_observations), rewards, terminations, truncations, {}

    def _observe(self, raw_observations: Any) -> dict[str, Any]:
        """Return the observations with each number one-hot, which takes fewer steps to learn from."""
        self._raw_observations = np.array(raw_observations)
        return self._by_agent(ONE_HOT[self._raw_observations.astype(int)])

    def _by_agent(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))


def make_collector(task: str, food_version: int, seed: int) -> ParallelCollector:
    return ParallelCollector([Foraging(task, food_version) for _ in range(NUM_ENVS)], seed)


def mean_test_return(trained: ParallelCollector, task: str, food_version: int, seed: int) -> float:
    """Return a trained policy's mean return in new episodes.

    Every environment gives the same number of episodes, since taking the first to end would favour short ones.
    """
    tester = make_collector(task, food_version, seed + 10**6)
    tester.actor.network.load_state_dict(trained.actor.network.state_dict())
    tester.actor.policy.greedy = trained.actor.policy.greedy
    tester.collect(TEST_EPISODES_PER_ENV * MAX_TICKS_PER_EPISODE, horizon=MAX_TICKS_PER_EPISODE)

    returns_by_env: list[list[float]] = [[] for _ in range(NUM_ENVS)]
    for env_index, scaled_return in tester.episodes:
        returns_by_env[env_index].append(scaled_return / REWARD_SCALE)
    return float(np.mean([returns[:TEST_EPISODES_PER_ENV] for returns in returns_by_env]))


def train_and_test(learner_name: str, task: str, food_version: int, steps: int, seed: int) -> dict[str, Any]:
    """Train one learner for some steps of the environments, and return its test return, its time and its curve."""
    began = time.process_time()
    collector = make_collector(task, food_version, seed)
    ticks_per_rollout, train_values, own_values = RECIPES[learner_name]
    if learner_name != "mappo":
        own_values = own_values | {"epsilon_steps": EPSILON_ENV_STEPS * collector.teams.size}
    settings = TrainSettings(**train_values)
    spec = find_learner(learner_name)
    assert spec.settings is not None
    own_settings = spec.settings(**own_values)
    learner = spec.build(LearnerContext(collector.actor, settings, seed, SINGLE_PROCESS, collector.teams, own_settings))

    curve: list[float] = []  # the mean return in each tenth of training
    while collector.env_steps < steps:
        learning_rate = settings.learning_rate * (1 - collector.env_steps / steps)
        trajectories = collector.collect(ticks_per_rollout, settings.bptt_horizon)
        learner.update(trajectories, learning_rate, lambda fraction_done: None)

        if collector.env_steps * CURVE_POINTS // steps > len(curve):
            scaled_returns = [scaled_return for _, scaled_return in collector.episodes]
            collector.episodes.clear()
            curve.append(round(float(np.mean(scaled_returns)) / REWARD_SCALE, 3))
            progress = f"{curve[-1]} in training, at {collector.env_steps:,} steps"
            print(f"{learner_name} {task} seed {seed}: {progress}", flush=True)

    seconds = time.process_time() - began
    return {"return": mean_test_return(collector, task, food_version, seed), "cpu_seconds": seconds, "curve": curve}


def stored_or_new_result(learner: str, task: str, seed: int, options: argparse.Namespace) -> dict[str, Any]:
    """Return one seed's result from the file of results. If it is not there, train and add it."""
    conditions = {
        "learner": learner,
        "task": task,
        "food": options.food,
        "steps": options.steps,
        "settings": list(RECIPES[learner]),
        "seed": seed,
    }
    lines = options.out.read_text().splitlines() if options.out.exists() else []
    for line in lines:
        stored = json.loads(line)
        if stored.items() >= conditions.items():
            return stored

    result = conditions | train_and_test(learner, task, options.food, options.steps, seed)
    with options.out.open("a") as file:
        print(json.dumps(result), file=file)
    return result


def describe(learner: str, task: str, steps: int, results: list[dict[str, Any]]) -> str:
    returns = [result["return"] for result in results]
    by_seed = ", ".join(f"{value:.2f}" for value in returns)
    in_training = np.mean([result["curve"][-1] for result in results])
    seconds = np.mean([result["cpu_seconds"] for result in results])
    line = (
        f"{learner} {task}: {np.mean(returns):.2f} ({by_seed}), and {in_training:.2f} in the last tenth of training,"
        f" after {steps:,} steps and {seconds:.0f} s"
    )
    if learner in PUBLISHED_RETURNS:
        line += f"; published {PUBLISHED_RETURNS[learner][task]:.2f} after {PUBLISHED_STEPS[learner]}"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--learners", nargs="+", choices=list(RECIPES), default=list(PUBLISHED_RETURNS))
    parser.add_argument("--tasks", nargs="+", choices=list(GYMNASIUM_IDS), default=list(GYMNASIUM_IDS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--steps", type=lambda text: int(parse_count(text)), default=500_000, help="of environments")
    parser.add_argument("--food", type=int, choices=(1, 2), default=1, help="the version whose food levels to use")
    parser.add_argument("--out", type=Path, default=Path("lbforaging.jsonl"), help="the file of results")
    options = parser.parse_args()
    torch.set_num_threads(1)

    print(f"lbforaging {version('lbforaging')}, with the food levels of version {options.food}")
    for learner, task in itertools.product(options.learners, options.tasks):
        results = [stored_or_new_result(learner, task, seed, options) for seed in options.seeds]
        print(describe(learner, task, options.steps, results), flush=True)


if __name__ == "__main__":
    main()
