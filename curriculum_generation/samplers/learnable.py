"""Upstream's sampler, which favours the tasks that are neither mastered nor hopeless."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from curriculum_generation.samplers.base import Sampler, TaskOutcomes, drawable_tasks
from nmmo_sim.tasks.definition import Task

_WINDOW = 50  # A task is judged by this many of its latest lives.
_MASTERED_RATE = 0.8
_MIN_COMPLETED_RATE = 0.05
_MIN_REWARDED_RATE = 0.1
_MIN_REWARD_TICKS = 2  # for a life to count as rewarded


class LearnableSampler(Sampler):
    """A sampler that draws half of its tasks from the learnable ones, and the other half from all.

    A task is learnable if it is not yet mastered, but is sometimes completed or at least rewarded. Both halves are
    drawn uniformly, and while no task is learnable, both are drawn from all.
    """

    def __init__(self, tasks: Sequence[Task], seed: int) -> None:
        self._drawable = drawable_tasks(tasks)
        self._rng = np.random.default_rng(seed)
        # For each task, a ring buffer of whether each recent life completed it, and whether it was rewarded.
        self._recent = np.zeros((len(tasks), _WINDOW, 2), bool)
        self._num_lives = np.zeros(len(tasks), int)

    def learnable(self) -> np.ndarray:
        """Return the indices of the tasks that are learnable now."""
        num_recent = self._num_lives.clip(1, _WINDOW)
        completed_rate, rewarded_rate = (self._recent.sum(axis=1) / num_recent[:, None]).T
        is_mastered = completed_rate >= _MASTERED_RATE
        is_within_reach = (completed_rate >= _MIN_COMPLETED_RATE) | (rewarded_rate >= _MIN_REWARDED_RATE)
        return np.flatnonzero(is_within_reach & ~is_mastered)

    def sample(self, count: int) -> np.ndarray:
        tasks = self._rng.choice(self._drawable, count)
        learnable = self.learnable()
        if len(learnable) > 0:
            half = count // 2
            tasks[:half] = self._rng.choice(learnable, half)
        return self._rng.permutation(tasks)

    def learn(self, outcomes: TaskOutcomes) -> dict[str, float]:
        for task, completed, reward_ticks in zip(outcomes.task, outcomes.completed, outcomes.reward_ticks, strict=True):
            slot = self._num_lives[task] % _WINDOW
            self._recent[task, slot] = (completed, reward_ticks >= _MIN_REWARD_TICKS)
            self._num_lives[task] += 1
        return {"learnable_tasks": len(self.learnable())}

    def state_dict(self) -> dict[str, Any]:
        return {
            "rng": self._rng.bit_generator.state,
            "recent": np.packbits(self._recent).tolist(),
            "counts": self._num_lives.tolist(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
        self._num_lives[:] = state["counts"]
        recent = np.unpackbits(np.array(state["recent"], np.uint8), count=self._recent.size)
        self._recent[:] = recent.reshape(self._recent.shape)
