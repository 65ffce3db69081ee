"""Samplers: which task each agent gets at a reset, given how the last ones went."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from curriculum_generation.settings import SamplerName, SyllabusSettings
from nmmo_sim.tasks.definition import Task


class TaskOutcomes(NamedTuple):
    """Of one update. The first five have an entry for each life that ended, the last two for each task."""

    task: np.ndarray
    length: np.ndarray
    total_reward: np.ndarray
    completed: np.ndarray
    reward_ticks: np.ndarray
    abs_advantage: np.ndarray  # the summed size of its steps' advantages
    steps: np.ndarray

    def of_first(self, tasks: int) -> "TaskOutcomes":
        """Without the games' own tasks, which come last and are never drawn."""
        return TaskOutcomes(*(part[self.task < tasks] for part in self[:5]), *(part[:tasks] for part in self[5:]))


class Sampler:
    """As it stands, it leaves the engine to draw by weight, as nmmo does."""

    def sample(self, count: int) -> np.ndarray | None:
        return None

    def learn(self, outcomes: TaskOutcomes) -> dict[str, float]:
        """Returns figures to log."""
        return {}

    def state_dict(self) -> dict[str, Any]:
        """Plain lists and numbers only."""
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        pass


def drawable_tasks(tasks: Sequence[Task]) -> np.ndarray:
    """Adaptive samplers ignore weights, but for 0, which switches a task off."""
    return np.flatnonzero([task.weight > 0 for task in tasks])


class LearnableSampler(Sampler):
    """Upstream's: half of each sample is tasks that are neither mastered nor hopeless."""

    WINDOW, MASTERED, SOMETIMES, REWARDED = 50, 0.8, 0.05, 0.1

    def __init__(self, tasks: Sequence[Task], seed: int) -> None:
        self._drawable, self._rng = drawable_tasks(tasks), np.random.default_rng(seed)
        self._recent = np.zeros((len(tasks), self.WINDOW, 2), bool)  # completed; two or more reward ticks
        self._counts = np.zeros(len(tasks), int)

    def learnable(self) -> np.ndarray:
        completed, rewarded = (self._recent.sum(axis=1) / self._counts.clip(1, self.WINDOW)[:, None]).T
        return np.flatnonzero(
            (completed < self.MASTERED) & ((completed >= self.SOMETIMES) | (rewarded >= self.REWARDED))
        )

    def sample(self, count: int) -> np.ndarray:
        tasks = self._rng.choice(self._drawable, count)
        if len(learnable := self.learnable()):
            tasks[: count // 2] = self._rng.choice(learnable, count // 2)
        return self._rng.permutation(tasks)

    def learn(self, outcomes: TaskOutcomes) -> dict[str, float]:
        for task, completed, ticks in zip(outcomes.task, outcomes.completed, outcomes.reward_ticks, strict=True):
            self._recent[task, self._counts[task] % self.WINDOW] = completed, ticks >= 2
            self._counts[task] += 1
        return {"learnable_tasks": len(self.learnable())}

    def state_dict(self) -> dict[str, Any]:
        recent = np.packbits(self._recent).tolist()
        return {"rng": self._rng.bit_generator.state, "recent": recent, "counts": self._counts.tolist()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._rng.bit_generator.state, self._counts[:] = state["rng"], state["counts"]
        self._recent.ravel()[:] = np.unpackbits(np.array(state["recent"], np.uint8), count=self._recent.size)


def make_sampler(name: SamplerName, tasks: Sequence[Task], seed: int, settings: SyllabusSettings) -> Sampler:
    if name == "weight":
        return Sampler()
    if name == "learnable":
        return LearnableSampler(tasks, seed)
    from curriculum_generation.syllabus_samplers import SYLLABUS_SAMPLERS

    return SYLLABUS_SAMPLERS[name](tasks, seed, settings)
