"""Statistics over training seeds, as in Agarwal et al. 2021, "Deep RL at the Edge of the Statistical Precipice".

`scores` is [runs, tasks]: each run's mean progress on each task. The values are rliable's, but the intervals are not.
Its stratified bootstrap draws each task's runs apart, whereas here one run plays every task, and a lucky seed lifts
them all. So whole runs are left out in turn (the jackknife), under Student's t. For a mean, that is the t interval.

`benchmarks/seed_coverage.py` measures how often they are right.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from analysis.statistics.intervals import TAIL

SEEDS_FOR_INTERVAL = 3
SEEDS_FOR_IMPROVEMENT = 5  # of each group. Of two equal groups of 3, one has the three best runs 1 time in 10.
SEEDS_TO_TRUST = 10


class Interval(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None

    def within(self, least: float, most: float) -> "Interval":
        if self.low is None or self.high is None:
            return self
        return Interval(self.value, max(self.low, least), min(self.high, most))


def jackknife(statistic: Callable[..., float], *groups: np.ndarray) -> Interval:
    """A 95% interval for `statistic(*groups)`. Too few runs give none, and nor do runs that show no spread."""
    value, sizes = float(statistic(*groups)), np.array([len(group) for group in groups])
    if sizes.min() < SEEDS_FOR_INTERVAL:
        return Interval(value)
    variances = np.zeros(len(groups))
    for index, group in enumerate(groups):
        without_one = [
            statistic(*groups[:index], np.delete(group, run, axis=0), *groups[index + 1 :]) for run in range(len(group))
        ]
        variances[index] = (len(group) - 1) * np.var(without_one)
    if variances.sum() < 1e-20:
        return Interval(value)
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()  # Welch and Satterthwaite's
    reach = float(special.stdtrit(freedom, 1 - TAIL) * np.sqrt(variances.sum()))
    return Interval(value, value - reach, value + reach)


def mean(values: np.ndarray) -> Interval:
    """Of a number for each run."""
    return jackknife(np.mean, values)


def difference(ours: np.ndarray, theirs: np.ndarray) -> Interval:
    """Between the means of two groups, with Welch's interval."""
    return jackknife(lambda x, y: x.mean() - y.mean(), ours, theirs)


def interquartile_mean(scores: np.ndarray) -> Interval:
    """Of all runs and tasks together, in percent."""
    return jackknife(lambda x: 100 * stats.trim_mean(x, 0.25, axis=None), scores).within(0, 100)


def probability_of_improvement(ours: np.ndarray, theirs: np.ndarray) -> Interval:
    """That a run of ours beats a run of theirs on a task that is picked at random. A tie counts half."""
    wins = (1 + np.sign(np.round(ours[:, None] - theirs[None], 12))).mean(axis=2) / 2  # [our runs, their runs]
    value, fewest = float(wins.mean()), min(wins.shape)
    if fewest < SEEDS_FOR_IMPROVEMENT:
        return Interval(value)
    _, low, high = jackknife(lambda x, y: wins[np.ix_(x, y)].mean(), *map(np.arange, wins.shape))
    # Ranks show no spread once the groups lie apart, so allow for one more run that loses, or wins, every time.
    lowest, highest = value * fewest / (fewest + 1), (value * fewest + 1) / (fewest + 1)
    if low is not None and high is not None:
        # On the scale of log odds, since the spread is too small where the value happens to lie near 0 or 1.
        reach = (high - low) / 2 / (value * (1 - value))
        lowest = min(lowest, float(special.expit(special.logit(value) - reach)))
        highest = max(highest, float(special.expit(special.logit(value) + reach)))
    return Interval(value, lowest, highest)


def performance_profile(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """[runs, thresholds]: the share of a run's tasks whose score is above each. The profile is its mean over runs."""
    return (scores[:, :, None] > thresholds).mean(axis=1)
