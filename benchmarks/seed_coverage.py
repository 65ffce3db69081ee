"""How often the intervals over training seeds hold the truth: python -m benchmarks.seed_coverage [STUDIES]"""

import sys

import numpy as np
from scipy import special, stats

from analysis.statistics import seed_statistics

TASKS = 63
_DIFFICULTY = np.linspace(-2, 2, TASKS)
# The spread of a seed's luck on all tasks, that on each task, and the share of seeds that fail to learn
CASES = {"luck on each task": (0, 1, 0), "luck of the whole run": (0.5, 0.3, 0), "1 seed in 5 fails": (0.2, 0.3, 0.2)}


def simulated(rng: np.random.Generator, case: str, runs: int, lead: float = 0) -> np.ndarray:
    shared, own, failing = CASES[case]
    luck = rng.normal(lead, shared, (runs, 1)) - 3 * (rng.random((runs, 1)) < failing)
    return special.expit(_DIFFICULTY + luck + rng.normal(0, own, (runs, TASKS)))


def coverage(case: str, runs: int, studies: int) -> dict[str, float]:
    """The share of the intervals that hold the true value. One that is not given counts as NaN."""
    rng = np.random.default_rng(runs)
    many, better = simulated(rng, case, 40_000), simulated(rng, case, 40_000, 0.5)
    truths = {
        "mean": many.mean(),
        "IQM": 100 * stats.trim_mean(many, 0.25, axis=None),
        "difference": better.mean() - many.mean(),
        "improvement": (better > many).mean(),
        "stratified bootstrap": many.mean(),
    }
    held = []
    for _ in range(studies):
        ours, theirs = simulated(rng, case, runs, 0.5), simulated(rng, case, runs)
        resampled = theirs[rng.integers(runs, size=(200, runs, TASKS)), np.arange(TASKS)].mean(axis=(1, 2))
        intervals = (
            seed_statistics.mean(theirs.mean(axis=1)),
            seed_statistics.pooled_iqm(theirs),
            seed_statistics.difference(ours.mean(axis=1), theirs.mean(axis=1)),
            seed_statistics.probability_of_improvement(ours, theirs),
            (theirs.mean(), *np.quantile(resampled, [0.025, 0.975])),
        )
        pairs = zip(intervals, truths.values(), strict=True)
        held.append([np.nan if low is None else low <= truth <= high for (_, low, high), truth in pairs])
    return dict(zip(truths, np.mean(held, axis=0), strict=True))


if __name__ == "__main__":
    for name in CASES:
        for seeds in (3, 5, 10):
            shares = coverage(name, seeds, int(sys.argv[1]) if sys.argv[1:] else 1000)
            print(f"{name}, {seeds} seeds: " + ", ".join(f"{key} {share:.0%}" for key, share in shares.items()))
