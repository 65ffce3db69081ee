"""Measure how often the 95% intervals over training seeds hold the true value, in simulated studies.

    python -m benchmarks.seed_coverage [STUDIES]

For comparison it also tries the stratified bootstrap of Agarwal et al., 2021, "Deep Reinforcement Learning at the Edge
of the Statistical Precipice", which takes the runs on each task to be independent.
"""

import argparse
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from analysis.statistics import seed_statistics

NUM_TASKS = 63
RUNS_FOR_THE_TRUTH = 40_000
BOOTSTRAP_RESAMPLES = 200

# A run's progress on a task is the logistic function of a sum. These are its terms, and `Luck` gives the random ones.
EASE_OF_TASKS = np.linspace(-2, 2, NUM_TASKS)
LEAD_OF_BETTER_METHOD = 0.5
COST_OF_FAILING = 3


class Luck(NamedTuple):
    """How the runs of one method differ from seed to seed."""

    run_std: float  # of the luck that a run has on all tasks alike
    task_std: float  # of the luck that it has on each task
    failure_prob: float  # that it fails to learn


CASES = {
    "luck on each task": Luck(run_std=0, task_std=1, failure_prob=0),
    "luck of the whole run": Luck(run_std=0.5, task_std=0.3, failure_prob=0),
    "1 seed in 5 fails": Luck(run_std=0.2, task_std=0.3, failure_prob=0.2),
}


def simulate_runs(rng: np.random.Generator, luck: Luck, num_runs: int, lead: float = 0) -> np.ndarray:
    """Return each run's progress on each task, with the shape [runs, tasks]."""
    run_luck = rng.normal(lead, luck.run_std, (num_runs, 1))
    has_failed = rng.random((num_runs, 1)) < luck.failure_prob
    run_luck[has_failed] -= COST_OF_FAILING
    task_luck = rng.normal(0, luck.task_std, (num_runs, NUM_TASKS))
    return special.expit(EASE_OF_TASKS + run_luck + task_luck)


def stratified_bootstrap(progress: np.ndarray, rng: np.random.Generator) -> tuple[float, float, float]:
    """Return the mean and its 95% interval, from resampling the runs separately for each task."""
    num_runs = len(progress)
    chosen_runs = rng.integers(num_runs, size=(BOOTSTRAP_RESAMPLES, num_runs, NUM_TASKS))
    resampled_means = progress[chosen_runs, np.arange(NUM_TASKS)].mean(axis=(1, 2))
    low, high = np.quantile(resampled_means, [0.025, 0.975])
    return progress.mean(), low, high


def coverage(case: str, runs: int, studies: int) -> dict[str, float]:
    """Return, for each statistic, the fraction of studies whose interval held the truth, or NaN if any gave none.

    Each study compares two methods, with `runs` seeds of each.
    """
    rng = np.random.default_rng(runs)
    luck = CASES[case]
    all_worse = simulate_runs(rng, luck, RUNS_FOR_THE_TRUTH)
    all_better = simulate_runs(rng, luck, RUNS_FOR_THE_TRUTH, LEAD_OF_BETTER_METHOD)
    truths = {
        "mean": all_worse.mean(),
        "IQM": 100 * stats.trim_mean(all_worse, 0.25, axis=None),
        "difference": all_better.mean() - all_worse.mean(),
        "improvement": (all_better > all_worse).mean(),
        "stratified bootstrap": all_worse.mean(),
    }

    outcomes: dict[str, list[float]] = {statistic: [] for statistic in truths}
    for _ in range(studies):
        better = simulate_runs(rng, luck, runs, LEAD_OF_BETTER_METHOD)
        worse = simulate_runs(rng, luck, runs)
        intervals = {
            "mean": seed_statistics.mean(worse.mean(axis=1)),
            "IQM": seed_statistics.pooled_iqm(worse),
            "difference": seed_statistics.difference(better.mean(axis=1), worse.mean(axis=1)),
            "improvement": seed_statistics.probability_of_improvement(better, worse),
            "stratified bootstrap": stratified_bootstrap(worse, rng),
        }
        for statistic, (_, low, high) in intervals.items():
            outcomes[statistic].append(np.nan if low is None else low <= truths[statistic] <= high)
    return {statistic: np.mean(held) for statistic, held in outcomes.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("studies", type=int, nargs="?", default=1000, help="for each row")
    options = parser.parse_args()
    for case in CASES:
        for num_seeds in (3, 5, 10):
            fractions = coverage(case, num_seeds, options.studies)
            cells = ", ".join(f"{statistic} {fraction:.0%}" for statistic, fraction in fractions.items())
            print(f"{case}, {num_seeds} seeds: {cells}")


if __name__ == "__main__":
    main()
