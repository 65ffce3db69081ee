"""Bootstrap intervals for any statistic of a policy's mean progress by seed and task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

DRAWS = 2000
Statistic = Callable[[np.ndarray], np.ndarray]  # of [..., seeds, tasks], where NaN is a task without samples


class Tallies(NamedTuple):
    """One policy's lives in one seed, as [episodes, tasks]. Without episodes there is a single row."""

    seed: int
    sums: np.ndarray
    counts: np.ndarray


class Estimate(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None


def _means(sums: np.ndarray, counts: np.ndarray, otherwise: np.ndarray | float = np.nan) -> np.ndarray:
    return np.where(counts > 0, sums / np.maximum(counts, 1), otherwise)


@dataclass(frozen=True)
class Resamples:
    """Episodes are resampled within each seed, or else the seeds are. Policies that met get the same draws."""

    means: np.ndarray  # [seeds, tasks]
    draws: np.ndarray | None  # [DRAWS, seeds, tasks]
    unit: str
    size: int  # of each group that is resampled
    freedom: int

    @classmethod
    def of(cls, tallies: Sequence[Tallies]) -> "Resamples":
        means = np.stack([_means(t.sums.sum(0), t.counts.sum(0)) for t in tallies])
        sizes, seeds = [len(t.sums) for t in tallies], len(tallies)
        if min(sizes) > 1:
            draws = np.empty((DRAWS, *means.shape), np.float32)
            for index, (tally, size) in enumerate(zip(tallies, sizes, strict=True)):
                times = (
                    np.random.default_rng(tally.seed).multinomial(size, np.full(size, 1 / size), DRAWS).astype(float)
                )
                draws[:, index] = _means(times @ tally.sums, times @ tally.counts, means[index])
            return cls(means, draws, "episodes", min(sizes), sum(sizes) - seeds)
        if seeds > 1:
            return cls(
                means, means[np.random.default_rng(0).integers(seeds, size=(DRAWS, seeds))], "seeds", seeds, seeds - 1
            )
        return cls(means, None, "none", 1, 0)

    def _error(self, values: np.ndarray) -> float:
        # A bootstrap's spread is too small by this factor, which matters with few samples.
        return float(values.std() * (self.size / (self.size - 1)) ** 0.5)

    def estimate(self, statistic: Statistic, most: float = 100) -> Estimate:
        """95%, from the bootstrap's standard error and Student's t. Percentiles would cover 75% with three seeds."""
        value = float(statistic(self.means))
        if self.draws is None:
            return Estimate(value)
        reach = float(special.stdtrit(self.freedom, 0.975)) * self._error(statistic(self.draws))
        return Estimate(value, max(value - reach, 0.0), min(value + reach, max(most, value)))

    def chance_above(self, other: "Resamples", statistic: Statistic) -> float | None:
        """That its true value is the higher. Both must be of the same seeds."""
        if self.draws is None or other.draws is None:
            return None
        lead = float(statistic(self.means) - statistic(other.means))
        error = self._error(statistic(self.draws) - statistic(other.draws))
        return float(special.stdtr(self.freedom, lead / error)) if error else (np.sign(lead) + 1) / 2


def weighted_sum(weights: np.ndarray) -> Statistic:
    return lambda means: (np.nan_to_num(means) @ weights).mean(axis=-1)


def interquartile_mean(means: np.ndarray) -> np.ndarray:
    """In percent: the mean of the middle half of all seeds' and tasks' values. A value on the edge counts in part."""
    ordered = np.sort(means.reshape(*means.shape[:-2], -1), axis=-1)  # NaN goes last
    count, place = np.count_nonzero(~np.isnan(ordered), axis=-1)[..., None], np.arange(ordered.shape[-1])
    inside = (np.minimum(place + 1, 0.75 * count) - np.maximum(place, 0.25 * count)).clip(0)
    return 100 * (np.nan_to_num(ordered) * inside).sum(axis=-1) / inside.sum(axis=-1)
