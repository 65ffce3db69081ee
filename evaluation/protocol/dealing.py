"""Dealing tasks to seats, instead of drawing them, so that a score is complete and precise in fewer episodes.

Every policy goes through the same order of tasks: first each task once, the heaviest first, and then each as often
as its share. A task of weight w, played n times, adds w² s² / n to the score's variance, where s² is the variance of
its progress. The sum is least with n in proportion to w s (Neyman's allocation). s is taken to be the same for all
tasks: estimating it from the match would make the deal depend on the results, and bias them.
"""

import math

import numpy as np


def _shares(weights: np.ndarray) -> np.ndarray:
    """A task with no weight in the score is still reported, so it is played as often as the lightest."""
    shares = weights.clip(weights[weights > 0].min()) if weights.any() else np.ones(len(weights))
    return shares / shares.sum()


def task_order(weights: np.ndarray, seed: int, lives: int) -> np.ndarray:
    """The task of each of a policy's first lives. A longer order begins with the shorter one."""
    shares, horizon = _shares(weights), lives + len(weights)
    # A task comes up every 1/share lives. Random phases spread tasks of equal weight evenly over the episodes.
    phases = np.random.default_rng(seed).random(len(weights))
    turns = [(np.arange(1, horizon * share) + phase) / share for share, phase in zip(shares, phases, strict=True)]
    tasks = np.repeat(np.arange(len(weights)), [len(own) for own in turns])
    return np.concatenate([np.lexsort((phases, -weights)), tasks[np.concatenate(turns).argsort()]])[:lives]


def lives_needed(weights: np.ndarray, wanted: np.ndarray, each: int) -> int:
    """After which a policy has had every `wanted` task `each` times, whatever the seed."""
    if each == 1:
        return int(np.count_nonzero(weights >= weights[wanted].min()))
    shares = _shares(weights)
    return sum(math.ceil(each * share / shares[wanted].min() - 1e-9) for share in shares)


class Dealer:
    """`tasks` are the indices of the tasks that can be played, and `weights` their weights in the score."""

    def __init__(self, tasks: np.ndarray, weights: np.ndarray, seed: int) -> None:
        self._tasks, self._weights, self._seed = tasks, weights, seed
        self._order = np.zeros(0, int)

    def tasks_of(self, lives: np.ndarray) -> np.ndarray:
        """`lives` says, for each seat, how many lives its policy has been dealt before."""
        if lives.max() >= len(self._order):
            self._order = task_order(self._weights, self._seed, 2 * int(lives.max()) + 1)
        return self._tasks[self._order[lives]]
