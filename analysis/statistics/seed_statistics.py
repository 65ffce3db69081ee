"""Statistics over training seeds: means, the IQM, the probability of improvement and performance profiles.

They are those of Agarwal et al. (2021), "Deep Reinforcement Learning at the Edge of the Statistical Precipice".
Throughout, `scores` is [runs, tasks], and holds each run's mean progress on each task.

The values are those of the paper's library, rliable, but the intervals are not. Its stratified bootstrap draws each
task's runs apart, whereas here one run plays every task, and a lucky seed lifts them all. So whole runs are left out in
turn (the jackknife), under Student's t. For a mean, that is the usual t interval.

`benchmarks/seed_coverage.py` measures how often the intervals are right.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from analysis.statistics.estimates import TAIL, Interval
from analysis.statistics.iqm import interquartile_mean

MIN_SEEDS_FOR_INTERVAL = 3
# An interval on the probability of improvement needs this many in each group. With two equally good groups of 3,
# either one has all three of the best runs 1 time in 10.
MIN_SEEDS_FOR_IMPROVEMENT = 5
MIN_SEEDS_TO_TRUST = 10  # An interval from fewer seeds comes with a warning.

_NO_VARIANCE = 1e-20  # Below this, a variance is only rounding.
_TIE_DECIMALS = 12  # Scores that agree to this many decimals are tied.


def jackknife(statistic: Callable[..., float], *groups: np.ndarray) -> Interval:
    """Return `statistic(*groups)` with a 95% interval. Too few runs give no interval, and nor do runs that all agree.

    The first axis of each group is its runs. The variance is that of Tukey (1958), "Bias and Confidence in Not-Quite
    Large Samples". Groups are independent, and are combined as in Welch (1947), "The Generalization of 'Student's'
    Problem when Several Different Population Variances are Involved".
    """
    value = float(statistic(*groups))
    sizes = np.array([len(group) for group in groups])
    if sizes.min() < MIN_SEEDS_FOR_INTERVAL:
        return Interval(value)

    # A group of n runs adds (n - 1) times the variance of the n values that leave out one of its runs.
    variances = np.zeros(len(groups))
    for index, group in enumerate(groups):
        leave_one_out = []
        for run in range(len(group)):
            remaining = list(groups)
            remaining[index] = np.delete(group, run, axis=0)
            leave_one_out.append(statistic(*remaining))
        variances[index] = (len(group) - 1) * np.var(leave_one_out)

    variance = variances.sum()
    if variance < _NO_VARIANCE:
        return Interval(value)
    degrees_of_freedom = variance**2 / (variances**2 / (sizes - 1)).sum()  # This is the Welch-Satterthwaite equation.
    half_width = float(special.stdtrit(degrees_of_freedom, 1 - TAIL) * np.sqrt(variance))
    return Interval(value, value - half_width, value + half_width)


def mean(values: np.ndarray) -> Interval:
    """Return the mean of `values` [runs], with Student's interval."""
    return jackknife(np.mean, values)


def difference(ours: np.ndarray, theirs: np.ndarray) -> Interval:
    """Return the mean of `ours` [runs] minus the mean of `theirs` [runs], with Welch's interval."""
    return jackknife(lambda first, second: first.mean() - second.mean(), ours, theirs)


def pooled_iqm(scores: np.ndarray) -> Interval:
    """Return the interquartile mean of all pairs of a run and a task, in percent, with its interval."""
    return jackknife(partial(interquartile_mean, trim="whole_values"), scores).clipped(0, 100)


def probability_of_improvement(ours: np.ndarray, theirs: np.ndarray) -> Interval:
    """Return the probability that a run of ours beats a run of theirs on a task that is picked at random.

    A tie counts half. This is the mean over tasks of the statistic U / (our runs * their runs) of Mann and Whitney
    (1947), "On a Test of Whether One of Two Random Variables is Stochastically Larger than the Other".
    """
    leads = np.round(ours[:, None] - theirs[None], _TIE_DECIMALS)  # [our runs, their runs, tasks]
    win_rates = (1 + np.sign(leads)).mean(axis=2) / 2  # [our runs, their runs]
    value = float(win_rates.mean())
    num_runs = min(len(ours), len(theirs))
    if num_runs < MIN_SEEDS_FOR_IMPROVEMENT:
        return Interval(value)

    # Ranks show no spread once the groups lie apart. So the interval is at least wide enough to allow for one more run
    # that loses every time, or wins every time.
    low = value * num_runs / (num_runs + 1)
    high = (value * num_runs + 1) / (num_runs + 1)

    def mean_win_rate(our_runs: np.ndarray, their_runs: np.ndarray) -> float:
        return win_rates[np.ix_(our_runs, their_runs)].mean()

    plain = jackknife(mean_win_rate, np.arange(len(ours)), np.arange(len(theirs)))
    if plain.low is not None and plain.high is not None:
        # The jackknife's spread is too small where the value happens to lie near 0 or 1. So it is moved to the scale of
        # log odds by the delta method: the derivative of logit(p) is 1 / (p * (1 - p)).
        half_width = (plain.high - plain.low) / 2 / (value * (1 - value))
        log_odds = special.logit(value)
        low = min(low, float(special.expit(log_odds - half_width)))
        high = max(high, float(special.expit(log_odds + half_width)))
    return Interval(value, low, high)


def performance_profile(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return the fraction of each run's tasks whose score is above each threshold, as [runs, thresholds].

    The paper's run-score distribution is the mean of this over the runs.
    """
    return (scores[:, :, None] > thresholds).mean(axis=1)
