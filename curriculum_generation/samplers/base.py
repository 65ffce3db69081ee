"""The interface of a sampler, and what it is told after each update."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nmmo_sim.tasks.definition import Task


class TaskOutcomes(NamedTuple):
    """How the tasks went in the rollout of one update, for the learner's agents on all ranks."""

    # These have an entry for each life that ended.
    task: np.ndarray  # the index of its task
    length: np.ndarray  # in ticks
    total_reward: np.ndarray  # with any reward shaping
    completed: np.ndarray
    reward_ticks: np.ndarray  # the ticks on which its task gave a reward

    # These have an entry for each task.
    abs_advantage: np.ndarray  # the sum of the absolute advantages of its steps
    steps: np.ndarray  # how many steps were played on it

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
    """The base class of samplers. By itself it leaves the engine to draw tasks by weight, as nmmo does.

    A sampler knows a task by its index in `Curriculum.drawn`, the list that `make_sampler` is given. `sample` is called
    whenever a world begins an episode, and `learn` after each update. Each rank has a sampler of its own.
    """

    def sample(self, count: int) -> np.ndarray | None:
        """Return a task's index for each of a world's `count` agents, or None to let the engine draw.

        A team plays its leader's task, and a game that has a task of its own ignores them all.
        """
        return None

    def learn(self, outcomes: TaskOutcomes) -> dict[str, float]:
        """Take in how the tasks went in the latest rollout, and return metrics to log."""
        return {}

    def state_dict(self) -> dict[str, Any]:
        """Return all that the sampler needs in order to continue, as plain lists and numbers.

        Unless this is empty, it must have the random generator's state under "rng". A rank that is new to a run takes
        the rest from the leader's sampler, and keeps its own generator.
        """
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continue from what `state_dict` returned."""


def drawable_tasks(tasks: Sequence[Task]) -> np.ndarray:
    """Return the indices of the tasks whose weight is above 0. Samplers that learn make no other use of weights."""
    return np.flatnonzero([task.weight > 0 for task in tasks])
