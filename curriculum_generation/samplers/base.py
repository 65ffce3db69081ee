"""The interface of a sampler, and what it is told after each update."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nmmo_sim.tasks.definition import Task

_NO_ENTRIES = np.zeros(0, int)


class MapOutcomes(NamedTuple):
    """How the maps went in the rollout of one update. Each array has an entry for each map that was played on.

    Attributes:
        map_id: The map, counted from 1, in rising order.
        steps: How many steps were played on it, which is at least 1.
        abs_advantage: The sum of the absolute advantages of those steps.
        lives: How many lives ended on it.
        total_reward: The sum of those lives' returns, with any reward shaping.
    """

    map_id: np.ndarray = _NO_ENTRIES
    steps: np.ndarray = _NO_ENTRIES
    abs_advantage: np.ndarray = _NO_ENTRIES
    lives: np.ndarray = _NO_ENTRIES
    total_reward: np.ndarray = _NO_ENTRIES


class TaskOutcomes(NamedTuple):
    """How the rollout of one update went, for the learner's agents on all ranks.

    Attributes:
        task: [lives] For each life that ended, the index of its task.
        length: [lives] Its length in ticks.
        total_reward: [lives] Its return, with any reward shaping.
        completed: [lives] Whether it completed its task.
        reward_ticks: [lives] The ticks on which its task gave a reward.
        abs_advantage: [tasks] For each task, the sum of the absolute advantages of its steps.
        steps: [tasks] How many steps were played on it.
        max_progress: [lives] The highest progress on its task, from 0 to 1.
        map_id: [lives] Its map, counted from 1. It is 0 for the built-in samplers, which are told of no maps.
        maps: The same play by map.
    """

    task: np.ndarray
    length: np.ndarray
    total_reward: np.ndarray
    completed: np.ndarray
    reward_ticks: np.ndarray
    abs_advantage: np.ndarray
    steps: np.ndarray
    max_progress: np.ndarray = _NO_ENTRIES
    map_id: np.ndarray = _NO_ENTRIES
    maps: MapOutcomes = MapOutcomes()

    def of_tasks(self, indices: np.ndarray) -> "TaskOutcomes":
        """Return the outcomes of the tasks with these rising indices, numbered from 0. `maps` stays whole."""
        kept = np.isin(self.task, indices)
        return TaskOutcomes(
            task=indices.searchsorted(self.task[kept]),
            length=self.length[kept],
            total_reward=self.total_reward[kept],
            completed=self.completed[kept],
            reward_ticks=self.reward_ticks[kept],
            abs_advantage=self.abs_advantage[indices],
            steps=self.steps[indices],
            max_progress=self.max_progress[kept],
            map_id=self.map_id[kept],
            maps=self.maps,
        )


class Sampler:
    """The base class of samplers, which choose the tasks and the map of each training episode.

    Define `sample`, `sample_map` or both, and `learn` to adapt them to the policy. Each rank has a sampler of its own,
    with a seed of its own, and all of them learn from the same outcomes.

    Args:
        tasks: The tasks to choose from. A sampler knows a task by its index here.
        seed: The seed of `rng`.

    Attributes:
        tasks: Those tasks. Each has a `name`, a `label`, `args`, a `weight`, a `category` and a `description`.
        rng: A NumPy generator, which is saved with the run.

    Example:
        ```python
        class Hardest(Sampler):
            def __init__(self, tasks, seed):
                super().__init__(tasks, seed)
                self.progress = np.zeros(len(tasks))

            def sample(self, count):
                weights = 1.1 - self.progress
                return self.rng.choice(len(self.tasks), count, p=weights / weights.sum())

            def learn(self, outcomes):
                self.progress[outcomes.task] = outcomes.max_progress
        ```
    """

    def __init__(self, tasks: Sequence[Task] = (), seed: int = 0) -> None:
        self.tasks = tasks
        self.rng = np.random.default_rng(seed)

    def sample(self, count: int) -> np.ndarray | None:
        """Return a task's index for each of the `count` agents of an episode, or None to draw them by weight.

        A team plays its leader's task, and a game that has a task of its own ignores them all.
        """
        return None

    def sample_map(self, num_maps: int) -> int | None:
        """Return an episode's map, from 1 to `num_maps`, or None to draw it uniformly. `sample` is called next."""
        return None

    def learn(self, outcomes: TaskOutcomes) -> dict[str, float] | None:
        """Take in how the latest rollout went, and return any metrics to log under `curriculum/`."""
        return None

    def state_dict(self) -> dict[str, Any]:
        """Return what is saved with a run: by default, every attribute but `tasks` and functions."""
        return {name: value for name, value in vars(self).items() if name != "tasks" and not inspect.isroutine(value)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continue from what `state_dict` returned."""
        vars(self).update(state)


class WeightSampler(Sampler):
    """The default sampler, which leaves the engine to draw tasks by weight, as nmmo does. It has nothing to save."""

    def state_dict(self) -> dict[str, Any]:
        return {}


def drawable_tasks(tasks: Sequence[Task]) -> np.ndarray:
    """Return the indices of the tasks whose weight is above 0. Samplers that learn make no other use of weights."""
    return np.flatnonzero([task.weight > 0 for task in tasks])
