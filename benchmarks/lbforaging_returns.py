"""Train team learners on level-based foraging, and print their returns beside the published ones.

pip install '.[benchmarks]'
python -O -m benchmarks.lbforaging_returns --learners qmix --steps 1e6

-O skips lbforaging's check of each observation. Results are added to a file, and those that it has are not run again.
"""

import argparse
import itertools
import json
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import gymnasium
import lbforaging  # noqa: F401  (it registers the tasks)
import numpy as np
import torch
from pettingzoo import ParallelEnv

from nmmo_sim.settings import parse_count
from reinforcement_learning.algorithms.learners import find_learner
from reinforcement_learning.algorithms.spec import LearnerContext
from reinforcement_learning.hardware.ranks import SINGLE_PROCESS
from reinforcement_learning.settings import TrainSettings
from tests.support.parallel_collector import ParallelCollector

TASKS = {"8x8-2p-2f-2s-coop": "Foraging-2s-8x8-2p-2f-coop-v3", "10x10-3p-3f-2s": "Foraging-2s-10x10-3p-3f-v3"}
PUBLISHED = {"qmix": ("2M", 1.00, 0.90), "mappo": ("20M", 0.85, 0.72)}  # EPyMARL's steps, and a return for each task
REWARD_SCALE = 10  # in place of EPyMARL's running standardization
VALUES = np.eye(8, dtype=np.float32)  # in sight, coordinates are from -1 to 4, and levels up to 6
ENVS, TICKS, TEST_EPISODES = 32, 20, 4  # the last is for each environment

_Q_TRAIN = {"learning_rate": 2e-3, "gamma": 0.95, "update_epochs": 4, "batch_rows": 96, "max_grad_norm": 10}
_Q_OWN = {"advantage_scale": 1, "target_rate": 0.05, "burn_in": 2, "replay_mb": 200, "epsilon_end": 0.1}
_PPO_TRAIN = {
    "learning_rate": 2e-3,
    "gamma": 0.95,
    "gae_lambda": 0.8,
    "update_epochs": 2,
    "batch_rows": 96,
    "clip_coef": 0.2,
}
SETTINGS = {"qmix": (_Q_TRAIN, _Q_OWN), "vdn": (_Q_TRAIN, _Q_OWN), "mappo": (_PPO_TRAIN, {"critic_steps": 4})}


class Foraging(ParallelEnv):
    """In lbforaging 1, the published results' version, only the coop tasks have food that needs every player."""

    def __init__(self, task: str, food: int) -> None:
        self._env = env = gymnasium.make(TASKS[task], disable_env_checker=True).unwrapped
        self.possible_agents = [f"player_{number}" for number in range(env.n_agents)]
        self._seen = gymnasium.spaces.Box(0, 1, (width := env.observation_space[0].shape[0], len(VALUES)))
        self.state_space = gymnasium.spaces.Box(-1, 2, (env.n_agents * width,))
        if food == 1 and not env.force_coop:
            spawn = env.spawn_food
            env.spawn_food = lambda count, min_levels, max_levels: spawn(count, min_levels, max_levels - 1)

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self._seen

    def state(self) -> np.ndarray:
        return self._views.ravel() / 4

    def _observed(self, views: Any) -> dict[str, Any]:
        """Each number is given one-hot, which takes fewer steps to learn from."""
        self._views = np.array(views)
        return self._each(VALUES[self._views.astype(int)])

    def action_space(self, agent: str) -> gymnasium.Space:
        return self._env.action_space[0]

    def _each(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=False))

    def reset(self, seed: int | None = None, options: None = None) -> tuple[dict[str, Any], ...]:
        self.agents = self.possible_agents
        return self._observed(self._env.reset(seed=seed)[0]), {}

    def step(self, actions: dict[str, int]) -> tuple[dict[str, Any], ...]:
        observations, rewards, over, _, _ = self._env.step(list(actions.values()))
        self.agents, eaten = [] if over else self.agents, over and not self._env.field.any()
        endings = (self._each(itertools.repeat(flag)) for flag in (eaten, over and not eaten))
        return self._observed(observations), self._each(REWARD_SCALE * reward for reward in rewards), *endings, {}


def test_return(trained: ParallelCollector, task: str, food: int, seed: int) -> float:
    """Each environment gives as many episodes, since counting the first to end would favour short ones."""
    tester = ParallelCollector([Foraging(task, food) for _ in range(ENVS)], seed + 10**6)
    tester.actor.network.load_state_dict(trained.actor.network.state_dict())
    tester.actor.policy.greedy = trained.actor.policy.greedy
    tester.collect(TEST_EPISODES * 51, TICKS)
    by_env = [[value / REWARD_SCALE for env, value in tester.episodes if env == index] for index in range(ENVS)]
    return float(np.mean([returns[:TEST_EPISODES] for returns in by_env]))


def run(learner: str, task: str, food: int, steps: int, seed: int) -> dict[str, Any]:
    began, collector = time.process_time(), ParallelCollector([Foraging(task, food) for _ in range(ENVS)], seed)
    train, own = SETTINGS[learner]
    own = own | ({} if learner == "mappo" else {"epsilon_steps": 60_000 * collector.teams.size})
    settings = TrainSettings(bptt_horizon=TICKS // 2, **train)
    spec = find_learner(learner)
    assert spec.settings is not None
    algorithm = spec.build(
        LearnerContext(collector.actor, settings, seed, SINGLE_PROCESS, collector.teams, spec.settings(**own))
    )
    curve: list[float] = []
    while (done := collector.env_steps / steps) < 1:
        trajectories = collector.collect(TICKS, settings.bptt_horizon)
        algorithm.update(trajectories, settings.learning_rate * (1 - done), lambda done: None)
        if collector.env_steps * 10 // steps > len(curve):
            curve.append(round(float(np.mean([value for _, value in collector.episodes])) / REWARD_SCALE, 3))
            print(
                f"{learner} {task} seed {seed}: {curve[-1]} in training, at {collector.env_steps:,} steps", flush=True
            )
            collector.episodes.clear()
    seconds = time.process_time() - began
    return {"return": test_return(collector, task, food, seed), "cpu_seconds": seconds, "curve": curve}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--learners", nargs="+", choices=list(SETTINGS), default=list(PUBLISHED))
    parser.add_argument("--tasks", nargs="+", choices=list(TASKS), default=list(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--steps", type=lambda text: int(parse_count(text)), default=500_000, help="of environments")
    parser.add_argument("--food", type=int, choices=(1, 2), default=1, help="the version whose food levels to use")
    parser.add_argument("--out", type=Path, default=Path("lbforaging.jsonl"))
    options = parser.parse_args()
    torch.set_num_threads(1)

    results = [json.loads(line) for line in options.out.read_text().splitlines()] if options.out.exists() else []
    print(f"lbforaging {version('lbforaging')}, with the food levels of version {options.food}")
    for learner, task in itertools.product(options.learners, options.tasks):
        row = {"learner": learner, "task": task, "food": options.food, "steps": options.steps}
        described, own = row | {"settings": list(SETTINGS[learner])}, []
        for seed in options.seeds:
            wanted = described | {"seed": seed}
            if not (result := next((each for each in results if each.items() >= wanted.items()), None)):
                result = wanted | run(**row, seed=seed)
                with options.out.open("a") as file:
                    print(json.dumps(result), file=file)
            own.append(result)
        returns, seconds = ([each[name] for each in own] for name in ("return", "cpu_seconds"))
        line = f"{learner} {task}: {np.mean(returns):.2f} ({', '.join(f'{value:.2f}' for value in returns)})"
        line += f", and {np.mean([each['curve'][-1] for each in own]):.2f} in the last tenth of training,"
        line += f" after {options.steps:,} steps and {np.mean(seconds):.0f} s"
        if learner in PUBLISHED:
            line += f"; published {PUBLISHED[learner][1 + list(TASKS).index(task)]:.2f} after {PUBLISHED[learner][0]}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
