"""Measure what dealing tasks saves against drawing them, and whether the intervals still hold under it.

python -m benchmarks.dealing                              # simulated matches, whose true scores are known
python -m benchmarks.dealing DRAWN.parquet DEALT.parquet  # the first episodes of two real matches
"""

import argparse
import itertools
from pathlib import Path

import numpy as np

from analysis.statistics.intervals import Lives, Sample
from benchmarks.uncertainty import SEATS, SimulatedPopulation, are_called_different, covers, simulations
from evaluation.formats.episode_files import read_episodes
from evaluation.protocol.dealing import Dealer
from evaluation.protocol.schedule import shuffle_seats

EPISODE_COUNTS = (2, 4, 8, 16, 24, 48, 96)
MAX_COPIES_COMPARED = 3


def simulated_match(
    population: SimulatedPopulation, copies: int, episodes: int, seed: int, dealt: bool
) -> list[Sample]:
    """Simulate a match between copies of one policy, seated as in a real one. Return the first copies' samples."""
    rng = np.random.default_rng([seed, copies, episodes, 1])
    num_tasks = len(population.weights)
    seatings = [shuffle_seats(seed, episode, copies, SEATS) for episode in range(episodes)]
    owners, num_earlier_lives = np.stack(seatings, axis=1)  # each [episodes, SEATS]
    if dealt:
        tasks = Dealer(np.arange(num_tasks), population.weights, seed).tasks_of(num_earlier_lives)
    else:
        tasks = rng.integers(num_tasks, size=owners.shape)
    progress = population.progress_on(tasks, rng)

    samples = []
    for copy in range(min(copies, MAX_COPIES_COMPARED)):
        episode, seat = np.nonzero(owners == copy)
        lives = Lives(seed, episodes, episode, tasks[episode, seat], progress[episode, seat])
        samples.append(Sample([lives], num_tasks, dealt=dealt))
    return samples


def measure(name: str, copies: int, episodes: int, trials: int, dealt: bool = True) -> dict[str, float]:
    """Simulate many matches of the population `name`, and return three figures.

    They are how often the interval `covered` the true score, how often two copies were called `different`, and the
    interval's mean `width`.
    """
    population = simulations()[name]
    weights = population.weights
    true_score = weights @ population.means
    covered = []
    different = []
    widths = []
    for seed in range(trials):
        samples = simulated_match(population, copies, episodes, seed, dealt)
        for sample in samples[:2]:
            estimate = sample.estimate(weights)
            covered.append(covers(estimate, true_score))
            widths.append(estimate.high - estimate.low)
        for first, second in itertools.combinations(samples, 2):
            different.append(are_called_different(first, second, weights))
    return {
        "covered": np.mean(covered),
        "different": np.mean(different) if different else 0.0,
        "width": np.mean(widths),
    }


def measure_recorded(path: Path, episodes: int) -> dict[str, float]:
    """Return the score, the unknown points and the interval's width in a real match, as means over its policies.

    Only its first `episodes` are used, which are the same as a shorter match.
    """
    stored = read_episodes(path)
    game = stored.provenance.game if stored.provenance else None
    dealt = bool(game and game.get("deal_tasks"))
    index_of_task = {task: index for index, task in enumerate(stored.weights)}
    weights = np.array([weight for _, weight in stored.weights.values()])

    estimates = []
    for rows in stored.rows.filter(stored.rows["episode"] < episodes).partition_by("policy"):
        tasks = np.array([index_of_task[task] for task in rows["task"]])
        lives = Lives(0, episodes, rows["episode"].to_numpy(), tasks, rows["progress"].to_numpy())
        estimates.append(Sample([lives], len(weights), dealt=dealt).estimate(weights))
    score, unknown, low, high = np.mean(estimates, axis=0)
    return {"score": score, "unknown": unknown, "width": high - low}


def print_row(*labels: object, figures: dict[str, float]) -> None:
    cells = [f"{name} {value:.3f}" for name, value in figures.items()]
    print(*labels, *cells, sep="\t", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="*", help="Parquet result files")
    parser.add_argument("--trials", type=int, default=1000, help="simulated matches for each row")
    options = parser.parse_args()

    if options.files:
        for path, episodes in itertools.product(options.files, EPISODE_COUNTS):
            print_row(path, episodes, figures=measure_recorded(path, episodes))
    else:
        for name, copies, episodes in itertools.product(simulations(), (1, 4), EPISODE_COUNTS):
            print_row(name, f"{copies} copies", episodes, figures=measure(name, copies, episodes, options.trials))


if __name__ == "__main__":
    main()
