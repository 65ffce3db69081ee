"""Dealing tasks to seats instead of drawing them, so that a score is complete and precise after fewer episodes.

Every policy goes through the same order of tasks. It first gets each task once, beginning with those that weigh most in
the score. After that it gets each task in proportion to its weight.

That is Neyman's allocation (Neyman, 1934, "On the Two Different Aspects of the Representative Method"). A task of
weight w that is played n times adds w² s² / n to the variance of the score, where s² is the variance of its progress.
The sum is least when n is in proportion to w s. Here s is taken to be the same for all tasks, because estimating it
from the match would make the deal depend on the results, and so bias them.
"""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from evaluation.protocol.scoring import scoring_weights
from nmmo_sim.tasks.definition import Task

_ROUNDING_MARGIN = 1e-9  # It keeps `ceil` from going up on a whole number that was computed slightly too high.


class Dealer:
    """A dealer that gives every policy the same tasks in the same order.

    Args:
        tasks: [tasks], the indices of the tasks that can be played.
        weights: [tasks], their weights in the score.
        seed: Decides the order among tasks of equal weight.
    """

    def __init__(self, tasks: np.ndarray, weights: np.ndarray, seed: int) -> None:
        self._tasks = tasks
        self._weights = weights
        self._seed = seed
        self._order = np.zeros(0, int)  # It is made longer as needed.

    @classmethod
    def for_tasks(cls, tasks: Sequence[Task], seed: int) -> Self:
        """Return a dealer of all the tasks whose sampling weight is above 0."""
        weight_of = {name: weight for name, (_, weight) in scoring_weights(tasks).items()}
        played = [index for index, task in enumerate(tasks) if task.weight > 0]
        weights = [weight_of[tasks[index].name] for index in played]
        return cls(np.array(played), np.array(weights), seed)

    def tasks_of(self, num_earlier_tasks: np.ndarray) -> np.ndarray:
        """Return each seat's task, given for each seat how many tasks its policy has been dealt before."""
        furthest = int(num_earlier_tasks.max())
        if furthest >= len(self._order):
            self._order = task_order(self._weights, self._seed, 2 * furthest + 1)
        return self._tasks[self._order[num_earlier_tasks]]


def task_order(weights: np.ndarray, seed: int, num_lives: int) -> np.ndarray:
    """Return the task of each of a policy's first lives, as indices of `weights`.

    A longer order begins with the shorter one.
    """
    num_tasks = len(weights)
    # Random phases break the ties between tasks of equal weight, and so spread those evenly over the episodes.
    phases = np.random.default_rng(seed).random(num_tasks)
    heaviest_first = np.lexsort((phases, -weights))

    # After that first round, a task that is to get the fraction f of the lives is due once in every 1 / f lives.
    horizon = num_lives + num_tasks
    due_times = [
        (np.arange(1, horizon * fraction) + phase) / fraction
        for fraction, phase in zip(_fractions_of_lives(weights), phases, strict=True)
    ]
    due_tasks = np.repeat(np.arange(num_tasks), [len(times) for times in due_times])
    by_due_time = due_tasks[np.concatenate(due_times).argsort()]
    return np.concatenate([heaviest_first, by_due_time])[:num_lives]


def lives_needed(weights: np.ndarray, wanted: np.ndarray, each: int) -> int:
    """Return a number of lives after which, whatever the seed, a policy has had every `wanted` task `each` times.

    `wanted` is a mask over the tasks.
    """
    if each == 1:
        # The first round deals the heaviest tasks first.
        return int(np.count_nonzero(weights >= weights[wanted].min()))
    # Count the turns that all tasks can have had by the time that the rarest wanted one has had its own.
    fractions = _fractions_of_lives(weights)
    rarest = fractions[wanted].min()
    return sum(math.ceil(each * fraction / rarest - _ROUNDING_MARGIN) for fraction in fractions)


def _fractions_of_lives(weights: np.ndarray) -> np.ndarray:
    """Return the fraction of all lives that each task is to get.

    A task with no weight in the score is still reported, so it is played as often as the lightest one that has some.
    """
    if not weights.any():
        weights = np.ones(len(weights))
    lightest = weights[weights > 0].min()
    raised = weights.clip(lightest)
    return raised / raised.sum()
