"""The interface of a sampler, and what it is told after each update."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nmmo_sim.tasks.definition import Task


class TaskOutcomes(NamedTuple):
    """How the tasks went in the rollout of one update."""

    # These have an entry for each life that ended.
    task: np.ndarray  # the index of its task
    length: np.ndarray  # in ticks
    total_reward: np.ndarray
    completed: np.ndarray
    reward_ticks: np.ndarray  # the ticks on which its task gave a reward

    # These have an entry for each task.
    abs_advantage: np.ndarray  # the sum of the absolute advantages of its steps
    steps: np.ndarray

    def of_first(self, tasks: int) -> "TaskOutcomes":
        """Return the outcomes of the first `tasks` tasks, and so leave out the games' own, which are never drawn."""
        kept = self.task < tasks
        return TaskOutcomes(
            task=self.task[kept],
            length=self.length[kept],
            total_reward=self.total_reward[kept],
            completed=self.completed[kept],
            reward_ticks=self.reward_ticks[kept],
            abs_advantage=self.abs_advantage[:tasks],
            steps=self.steps[:tasks],
        )


class Sampler:
    """The base class of samplers. By itself it leaves the engine to draw tasks by weight, as nmmo does."""

    def sample(self, count: int) -> np.ndarray | None:
        """Return the indices of `count` tasks for a world that begins an episode, or None to let the engine draw."""
        return None

    def learn(self, outcomes: TaskOutcomes) -> dict[str, float]:
        """Take in how the tasks went in the latest rollout, and return metrics to log."""
        return {}

    def state_dict(self) -> dict[str, Any]:
        """Return all that the sampler needs in order to continue, as plain lists and numbers."""
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continue from what `state_dict` returned."""


def drawable_tasks(tasks: Sequence[Task]) -> np.ndarray:
    """Return the indices of the tasks that an adaptive sampler may draw. It ignores weights, except that 0 is off."""
    return np.flatnonzero([task.weight > 0 for task in tasks])
