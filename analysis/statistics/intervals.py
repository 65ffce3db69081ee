"""Intervals for a weighted sum of tasks' mean progress, and the confidence that one policy's sum is the higher.

Each rests on two estimates of the error, and takes the larger:

- Between rounds (episodes, or else seeds), since the lives of one episode share a map and their opponents. It is the
  cluster-robust variance with Bell and McCaffrey's correction for leverage, under Student's t.
- Between lives, which still holds where rounds happen to agree, or a task was drawn once. Progress lies in 0..1, so
  an unseen outcome is allowed for by one imagined life. For one all-or-nothing task this gives Clopper and Pearson's
  interval; for many, the imagined life goes where it moves the sum most, as in Fay and Feuer's.

`benchmarks/uncertainty.py` measures how often they are right.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

TAIL = 0.025  # of a 95% interval, on each side
IQM_LIVES = 5  # for each task. With fewer, noise in the tasks' means biases their interquartile mean.
_MOST_VARIANCE = 0.25  # of a number in 0..1
# A few episodes agree by chance more often than t allows for, as when all draw one of PvE's four maps. So t gets only
# a share of its degrees of freedom, and a margin is added that fades with them. Both were chosen in simulation:
# without them, intervals cover as little as 91% of the time where the map decides the score.
_SHARE_OF_FREEDOM, _MARGIN = 0.75, 2
# The margin is in units of the error between lives, which dealing halves while the maps' luck stays the same.
_DEALT_MARGIN = 4


class Lives(NamedTuple):
    """One policy's lives in one seed. The arrays have an entry for each life."""

    seed: int
    rounds: int
    round: np.ndarray  # from 0
    task: np.ndarray  # from 0
    progress: np.ndarray


class Estimate(NamedTuple):
    value: float  # from the tasks that were sampled
    unknown: float = 0.0  # the most that the others could add
    low: float | None = None
    high: float | None = None


class Sample:
    """A policy's mean progress on each task, which is the mean over the seeds that drew it, and the error of that."""

    def __init__(self, seeds: Sequence[Lives], num_tasks: int, by_episode: bool = True, dealt: bool = False) -> None:
        self._margin = _DEALT_MARGIN if dealt else _MARGIN
        counts = np.stack([np.bincount(lives.task, minlength=num_tasks) for lives in seeds])  # [seeds, tasks]
        self.counts, self.sampled = counts.sum(axis=0), counts.any(axis=0)
        self.in_every_seed = counts.all(axis=0)
        # The part that one life has in its task's mean.
        shares = (counts > 0) / (counts * (counts > 0).sum(axis=0)).clip(1)
        starts = np.cumsum([0, *(lives.rounds for lives in seeds)])
        round_ = np.concatenate(
            [lives.round.astype(np.int64) + start for lives, start in zip(seeds, starts, strict=False)]
        )
        task, progress = (np.concatenate([getattr(lives, name) for lives in seeds]) for name in ("task", "progress"))
        share = np.concatenate([own[lives.task] for lives, own in zip(seeds, shares, strict=True)])

        self.means = np.bincount(task, share * progress, num_tasks).clip(0, 1)  # 0 where not sampled
        residual = progress - self.means[task]
        self._squares = np.bincount(task, residual**2, num_tasks)
        # The number of equally weighted lives that would give as good a mean.
        self._effective = 1 / np.where(self.sampled, (counts * shares**2).sum(axis=0), 1)

        # A cell is one task in one round. One that holds most of its task's lives pulls the mean toward itself.
        cells, cell = np.unique(round_ * num_tasks + task, return_inverse=True)
        leverage = np.bincount(cell, share)
        self._cell_round, self._cell_task = np.divmod(cells, num_tasks)
        self._cell_error = np.bincount(cell, share * residual) / np.sqrt((1 - leverage).clip(1e-9))

        # Seeds count equally, so the rounds of a short one weigh more (Satterthwaite).
        self.rounds, sizes = int(starts[-1]), np.diff(starts).astype(float)
        freedom = (1 / sizes).sum() ** 2 / (1 / sizes**3).sum() - 1
        self._freedom, self._by_episode = max(freedom * (_SHARE_OF_FREEDOM if by_episode else 1), 1.0), by_episode

    def _round_errors(self, weights: np.ndarray) -> np.ndarray:
        """Each round's part in the error of the weighted sum."""
        return np.bincount(self._cell_round, weights[self._cell_task] * self._cell_error, self.rounds)

    def _variances(self) -> np.ndarray:
        """Of each task's mean. One degree of freedom is spent at the largest variance, so none is ever 0."""
        return self.sampled * (self._squares + _MOST_VARIANCE) / self.counts.clip(1) / self._effective

    def _bound(self, weights: np.ndarray, extreme: int) -> float:
        """The low (`extreme` 0) or high (1) end from the variance between lives. Only sampled tasks have weight."""
        size, gaps = self._effective, extreme - self.means
        task = np.argmax(weights * abs(gaps) / (size + 1))
        means, variances = self.means.copy(), self._variances()
        means[task] += gaps[task] / (size[task] + 1)
        squares = size[task] * (self._squares[task] / max(self.counts[task], 1) + gaps[task] ** 2 / (size[task] + 1))
        variances[task] = squares / (size[task] + 1) / (size[task] + 2)
        # The quantile of the beta distribution on 0..total that has this mean and variance.
        total = weights.sum()
        mean, variance = weights @ means / total, weights**2 @ variances / total**2
        if not variance or (strength := mean * (1 - mean) / variance - 1) <= 0:
            return total * extreme
        return total * float(special.betaincinv(mean * strength, (1 - mean) * strength, abs(extreme - TAIL)))

    def _reach(self, weights: np.ndarray) -> tuple[float, float]:
        """How far the interval goes below and above the weighted sum."""
        if not weights.any():
            return 0.0, 0.0
        value = weights @ self.means
        by_rounds = special.stdtrit(self._freedom, 1 - TAIL) * np.linalg.norm(self._round_errors(weights))
        by_lives = np.array([value - self._bound(weights, 0), self._bound(weights, 1) - value])
        if self._by_episode:
            by_rounds = np.hypot(by_rounds, by_lives * self._margin / self._freedom)
        below, above = np.maximum(by_rounds, by_lives)
        return float(below), float(above)

    def estimate(self, weights: np.ndarray) -> Estimate:
        """The weighted sum. Its interval takes in all that is unknown. One round cannot show how rounds vary."""
        known = weights * self.sampled
        value, unknown = float(known @ self.means), float(weights[~self.sampled].sum())
        if self.rounds < 2 or not known.any():
            return Estimate(value, unknown)
        below, above = self._reach(known)
        return Estimate(value, unknown, max(value - below, 0.0), min(value + above, known.sum()) + unknown)

    def interquartile_mean(self) -> Estimate | None:
        """Of the tasks' means, in percent."""
        if self.counts.min() < IQM_LIVES:
            return None
        value = interquartile_mean(self.means)
        if self.rounds < 2:
            return Estimate(value)
        # Each task that may lie in the middle half moves it by up to its share of that half.
        first, third = np.quantile(self.means, 0.25, method="lower"), np.quantile(self.means, 0.75, method="higher")
        margin = 2 * np.sqrt(self._variances())
        may_count = (self.means + margin >= first) & (self.means - margin <= third)
        below, above = self._reach(may_count * min(200 / len(self.means), 100))
        return Estimate(value, 0.0, max(value - below, 0.0), min(value + above, 100.0))

    def confidence_above(self, other: "Sample", weights: np.ndarray) -> float | None:
        """That its true sum is the higher, or None if the data cannot say. Both must be of the same rounds.

        It is 1 minus the two-sided p-value, since the data chose which of the two to name first: one pair of equal
        policies in 100 reaches 0.99. Tasks that were not sampled count against the lead, in full.
        """
        ours, theirs = weights * self.sampled, weights * other.sampled
        lead = ours @ self.means - theirs @ other.means - weights[~other.sampled].sum()
        if self.rounds < 2 or (lead <= 0 and (weights * ~(self.sampled & other.sampled)).any()):
            return None
        by_lives = np.sqrt(ours**2 @ self._variances() + theirs**2 @ other._variances())
        by_rounds = np.linalg.norm(self._round_errors(ours) - other._round_errors(theirs))
        tail = max(special.ndtr(-lead / by_lives), special.stdtr(self._freedom, -lead / max(by_rounds, 1e-12)))
        return max(1 - 2 * float(tail), 0.5)


def interquartile_mean(means: np.ndarray) -> float:
    """In percent: the mean of the middle half. A value on the edge counts in part."""
    place = np.arange(len(means))
    inside = (np.minimum(place + 1, 0.75 * len(means)) - np.maximum(place, 0.25 * len(means))).clip(0)
    return float(100 * np.average(np.sort(means), weights=inside))


def episodes_needed(chances: np.ndarray, seats: Sequence[float], lives: int = 1) -> int:
    """After which, 19 times in 20, every policy has so many lives on each task.

    `chances` are the tasks' chances in one draw, and `seats` each policy's seats in an episode.
    """

    def enough(episodes: int) -> bool:
        draws = np.floor(episodes * np.array(seats)).astype(np.int64)[:, None]
        return bool(np.where(draws < lives, 1, special.bdtr(lives - 1, draws.clip(lives), chances)).sum() <= 0.05)

    return 2 + bisect_left(range(2, 10**7), True, key=enough)
