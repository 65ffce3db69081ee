"""Intervals for a policy's score, and the confidence that one policy's score is higher than another's.

A score is a weighted sum of the tasks' mean progress. Its interval is for the luck of the evaluation alone, with the
policy and the set of tasks held fixed. For the luck of training, see seed_statistics.py.

A *round* is an episode, or a whole evaluation seed if the results do not tell episodes apart. The error of a score is
estimated in two ways, and each end of the interval takes the larger estimate:

- Between rounds, since the lives of one episode share a map and their opponents. This is the cluster-robust variance
  with the correction for leverage of [1], under Student's t with the degrees of freedom of [2]. Where rounds are
  episodes, it is widened further, by `_FREEDOM_FRACTION` and `_MARGIN`.
- Between lives, which still holds where rounds happen to agree, or a task was drawn once. Progress lies in 0..1, so
  an unseen outcome is allowed for by one imagined life. For one all-or-nothing task this gives the exact interval of
  [3]. For many tasks, the imagined life goes where it moves the sum most, as in [4].

`benchmarks/uncertainty.py` measures how often the intervals and the confidence are right.

[1] Bell and McCaffrey (2002), "Bias Reduction in Standard Errors for Linear Regression with Multi-Stage Samples".
[2] Satterthwaite (1946), "An Approximate Distribution of Estimates of Variance Components".
[3] Clopper and Pearson (1934), "The Use of Confidence or Fiducial Limits Illustrated in the Case of the Binomial".
[4] Fay and Feuer (1997), "Confidence Intervals for Directly Standardized Rates: A Method Based on the Gamma
    Distribution".
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from analysis.statistics.estimates import TAIL, Estimate
from analysis.statistics.iqm import MIN_LIVES_FOR_IQM, interquartile_mean

MIN_ROUNDS = 2  # One round cannot show how rounds vary.
_MAX_VARIANCE = 0.25  # No number in 0..1 can have a larger variance.

# A few episodes agree by chance more often than t allows for, as when all draw one of PvE's four maps. So t gets only
# a fraction of its degrees of freedom, and a margin is added that fades with them. Both were chosen in simulation:
# without them, intervals cover as little as 91% of the time where the map decides the score.
_FREEDOM_FRACTION = 0.75
_MARGIN = 2
# The margin is in units of the error between lives. Dealing the tasks (evaluation/protocol/dealing.py) halves that
# error and leaves the maps' luck as it is, so the margin must double.
_DEALT_MARGIN = 4

_MAX_RISK_OF_TOO_FEW_LIVES = 0.05
_MAX_EPISODES = 10**7


class Lives(NamedTuple):
    """One policy's lives in one evaluation seed. Each array has an entry for each life."""

    seed: int
    rounds: int  # How many rounds the seed has.
    round: np.ndarray  # The round in which the life was played, counted from 0.
    task: np.ndarray  # The index of its task.
    progress: np.ndarray


class Sample:
    """A policy's mean progress on each task, with what is needed to tell the error of any weighted sum of them.

    A task's mean is the mean over the seeds that drew it, so seeds count equally however many lives they have.

    Args:
        seeds: The policy's lives in each evaluation seed.
        num_tasks: How many tasks there are, including any that were never drawn.
        by_episode: Whether a round is an episode, and not a whole seed.
        dealt: Whether the tasks were dealt in proportion to their weights in the score, and not drawn at random.

    Attributes:
        counts: [tasks], the number of lives on each.
        sampled: [tasks], whether any seed drew it.
        in_every_seed: [tasks], whether every seed drew it.
        means: [tasks], the mean progress, which is 0 for a task that was not sampled.
        rounds: The number of rounds in all the seeds.
    """

    def __init__(self, seeds: Sequence[Lives], num_tasks: int, by_episode: bool = True, dealt: bool = False) -> None:
        self._by_episode = by_episode
        self._margin = _DEALT_MARGIN if dealt else _MARGIN

        counts = np.stack([np.bincount(lives.task, minlength=num_tasks) for lives in seeds])  # [seeds, tasks]
        self.counts = counts.sum(axis=0)
        self.sampled = counts.any(axis=0)
        self.in_every_seed = counts.min(axis=0) > 0

        # A life's weight in its task's mean is 1 / (the task's lives in that seed * the seeds that drew the task).
        is_drawn = counts > 0
        weight_by_seed = np.where(is_drawn, 1 / (counts * is_drawn.sum(axis=0)).clip(1), 0.0)  # [seeds, tasks]
        life_weight = np.concatenate([weight_by_seed[index, lives.task] for index, lives in enumerate(seeds)])

        task = np.concatenate([lives.task for lives in seeds])
        progress = np.concatenate([lives.progress for lives in seeds])
        self.means = np.bincount(task, life_weight * progress, num_tasks).clip(0, 1)
        residual = progress - self.means[task]

        # The error between lives needs each task's sum of squares, and the number of equally weighted lives that
        # would give as good a mean, which is 1 / sum(weight^2).
        self._sum_of_squares = np.bincount(task, residual**2, num_tasks)
        self._effective_counts = 1 / np.where(self.sampled, (counts * weight_by_seed**2).sum(axis=0), 1)

        # The error between rounds needs the weighted residual of each cell, which is one task in one round. A cell's
        # leverage is its share of the task's mean. A large share pulls the mean toward the cell and makes its residual
        # too small, so [1] divides by sqrt(1 - leverage).
        cells, cell_of_life = np.unique(_round_of_each_life(seeds) * num_tasks + task, return_inverse=True)
        leverage = np.bincount(cell_of_life, life_weight)
        self._cell_round, self._cell_task = np.divmod(cells, num_tasks)
        self._cell_error = np.bincount(cell_of_life, life_weight * residual) / np.sqrt((1 - leverage).clip(1e-9))

        self.rounds = int(sum(lives.rounds for lives in seeds))
        self._degrees_of_freedom = _degrees_of_freedom(seeds, by_episode)

    @property
    def means_or_nan(self) -> np.ndarray:
        """The mean progress on each task, with NaN for a task that was not sampled."""
        return np.where(self.sampled, self.means, np.nan)

    def estimate(self, weights: np.ndarray) -> Estimate:
        """Return the sum of the tasks' means under `weights` [tasks], with its 95% interval.

        The interval's high end also takes in all that the tasks which were not sampled could add.
        """
        known_weights = weights * self.sampled
        value = float(known_weights @ self.means)
        unknown = float(weights[~self.sampled].sum())
        if self.rounds < MIN_ROUNDS or not known_weights.any():
            return Estimate(value, unknown)

        below, above = self._half_widths(known_weights)
        low = max(value - below, 0.0)
        high = min(value + above, known_weights.sum()) + unknown
        return Estimate(value, unknown, low, high)

    def interquartile_mean(self) -> Estimate | None:
        """Return the IQM of the tasks' means in percent, with its interval, or None if a task has too few lives."""
        if self.counts.min() < MIN_LIVES_FOR_IQM:
            return None
        value = interquartile_mean(self.means)
        if self.rounds < MIN_ROUNDS:
            return Estimate(value)

        # A task may belong to the middle half if its mean is within two standard errors of that half.
        first_quartile = np.quantile(self.means, 0.25, method="lower")
        third_quartile = np.quantile(self.means, 0.75, method="higher")
        two_errors = 2 * np.sqrt(self._variances_of_means())
        may_count = (self.means + two_errors >= first_quartile) & (self.means - two_errors <= third_quartile)

        # Each such task moves the IQM by at most its weight there: 100 percent, divided among half of the tasks.
        task_weight = min(200 / len(self.means), 100)
        below, above = self._half_widths(may_count * task_weight)
        return Estimate(value, 0.0, max(value - below, 0.0), min(value + above, 100.0))

    def confidence_above(self, other: "Sample", weights: np.ndarray) -> float | None:
        """Return the confidence that this policy's true score is above the other's, or None if the data cannot say.

        Both samples must come from the same rounds. The confidence is 1 minus the two-sided p-value, and at least a
        half. The test is two-sided because the data chose which policy to name first, so one pair of equal policies in
        100 reaches 0.99. Tasks that were not sampled count against the lead, in full.
        """
        our_weights = weights * self.sampled
        their_weights = weights * other.sampled
        their_unknown = weights[~other.sampled].sum()
        lead = our_weights @ self.means - their_weights @ other.means - their_unknown
        has_unknown_points = weights[~(self.sampled & other.sampled)].any()
        if self.rounds < MIN_ROUNDS or (lead <= 0 and has_unknown_points):
            return None

        # Between lives, the two scores are independent, and the test is a z-test.
        our_variance = our_weights**2 @ self._variances_of_means()
        their_variance = their_weights**2 @ other._variances_of_means()
        p_by_lives = special.ndtr(-lead / np.sqrt(our_variance + their_variance))

        # Between rounds, the test is a paired t-test, in which the luck that both had in a round cancels.
        paired_error = np.linalg.norm(self._round_errors(our_weights) - other._round_errors(their_weights))
        p_by_rounds = special.stdtr(self._degrees_of_freedom, -lead / max(paired_error, 1e-12))

        one_sided_p = float(max(p_by_lives, p_by_rounds))
        return max(1 - 2 * one_sided_p, 0.5)

    def _half_widths(self, weights: np.ndarray) -> tuple[float, float]:
        """Return how far the interval goes below and above the weighted sum. Only sampled tasks may have weight."""
        if not weights.any():
            return 0.0, 0.0
        value = weights @ self.means
        low = self._bound_between_lives(weights, extreme=0)
        high = self._bound_between_lives(weights, extreme=1)
        by_lives = np.array([value - low, high - value])

        t_quantile = special.stdtrit(self._degrees_of_freedom, 1 - TAIL)
        by_rounds = t_quantile * np.linalg.norm(self._round_errors(weights))
        if self._by_episode:
            margin = by_lives * self._margin / self._degrees_of_freedom
            by_rounds = np.hypot(by_rounds, margin)

        below, above = np.maximum(by_rounds, by_lives)
        return float(below), float(above)

    def _round_errors(self, weights: np.ndarray) -> np.ndarray:
        """Return each round's part in the error of the weighted sum. Their norm is the cluster-robust error."""
        return np.bincount(self._cell_round, weights[self._cell_task] * self._cell_error, self.rounds)

    def _variances_of_means(self) -> np.ndarray:
        """Return the variance of each task's mean, judged between lives, or 0 if the task was not sampled."""
        # n lives give n - 1 degrees of freedom. One more is added at the largest possible variance, so that lives
        # which all agree never give a variance of 0.
        variance_of_a_life = (self._sum_of_squares + _MAX_VARIANCE) / self.counts.clip(1)
        return np.where(self.sampled, variance_of_a_life / self._effective_counts, 0.0)

    def _bound_between_lives(self, weights: np.ndarray, extreme: Literal[0, 1]) -> float:
        """Return one end of the interval between lives: the low end if `extreme` is 0, and the high end if it is 1."""
        # Imagine one more life whose progress is `extreme`, on the task where that moves the sum most.
        gaps = extreme - self.means
        task = np.argmax(weights * abs(gaps) / (self._effective_counts + 1))
        gap = gaps[task]
        n = self._effective_counts[task]

        # Update that task's mean and sum of squares for the extra life. With k successes in n lives, they give the
        # moments of Beta(k, n - k + 1) at the low end and of Beta(k + 1, n - k) at the high end, as in [3].
        means = self.means.copy()
        means[task] += gap / (n + 1)
        mean_square = self._sum_of_squares[task] / max(self.counts[task], 1)
        sum_of_squares = n * (mean_square + gap**2 / (n + 1))
        variances = self._variances_of_means()
        variances[task] = sum_of_squares / (n + 1) / (n + 2)

        # Scale the sum to 0..1, and take the quantile of the beta distribution that has its mean and variance.
        total = weights.sum()
        mean = weights @ means / total
        variance = weights**2 @ variances / total**2
        concentration = mean * (1 - mean) / variance - 1 if variance else 0  # This is alpha + beta.
        if concentration <= 0:
            return total * extreme
        alpha = mean * concentration
        beta = (1 - mean) * concentration
        level = 1 - TAIL if extreme == 1 else TAIL
        return total * float(special.betaincinv(alpha, beta, level))


def _round_of_each_life(seeds: Sequence[Lives]) -> np.ndarray:
    """Return each life's round, with the rounds of all the seeds numbered one after another."""
    rounds = []
    first_round = 0
    for lives in seeds:
        rounds.append(lives.round.astype(np.int64) + first_round)
        first_round += lives.rounds
    return np.concatenate(rounds)


def _degrees_of_freedom(seeds: Sequence[Lives], by_episode: bool) -> float:
    """Return the degrees of freedom of the error between rounds.

    Seeds count equally, so each of a seed's m rounds has the weight w = 1 / m. Satterthwaite's effective number of
    rounds is sum(w^2)^2 / sum(w^4) over all rounds, which is their plain number if the seeds are equally long.
    """
    sizes = np.array([lives.rounds for lives in seeds], float)
    effective_rounds = (1 / sizes).sum() ** 2 / (1 / sizes**3).sum()
    freedom = effective_rounds - 1
    if by_episode:
        freedom *= _FREEDOM_FRACTION
    return max(freedom, 1.0)


def episodes_needed(task_probs: np.ndarray, seats: Sequence[float], lives: int = 1) -> int:
    """Return the number of episodes after which, 19 times in 20, every policy has enough lives on every task.

    Args:
        task_probs: [tasks], the probability of each in one draw.
        seats: The number of seats that each policy holds in an episode.
        lives: How many lives are enough.
    """

    def is_enough(episodes: int) -> bool:
        draws = np.floor(episodes * np.array(seats)).astype(np.int64)[:, None]  # [policies, 1]
        # A task's lives are binomial, and bdtr(k, n, p) is the probability of at most k of them in n draws.
        prob_too_few = special.bdtr(lives - 1, draws.clip(lives), task_probs)  # [policies, tasks]
        prob_too_few = np.where(draws < lives, 1, prob_too_few)
        # The sum is an upper bound on the probability that any policy has too few on any task.
        return bool(prob_too_few.sum() <= _MAX_RISK_OF_TOO_FEW_LIVES)

    return MIN_ROUNDS + bisect_left(range(MIN_ROUNDS, _MAX_EPISODES), True, key=is_enough)
