"""Measure how often the 95% intervals hold the truth, and how often equal policies are called different at 99%.

    python benchmarks/uncertainty.py                     # simulated matches, whose true scores are known
    python benchmarks/uncertainty.py eval_pvp_1.parquet  # real matches, in which every seat had the same policy

Seats are shuffled in every episode, so handing a real episode's lives at random to several names gives a match between
copies. A trial draws its episodes from the file with replacement, which makes the score of the whole file the truth.
"""

import argparse
import itertools
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
import polars as pl

from analysis.statistics.intervals import Estimate, Lives, Sample, interquartile_mean
from curriculum_generation.builtin import heldout
from evaluation.formats.episode_files import EpisodeTable, read_episodes
from evaluation.protocol.scoring import TaskWeights, scoring_weights

SEATS = 128
CONFIDENCE_OF_DIFFERENCE = 0.99
ROUNDING_MARGIN = 1e-9

# The sizes of evaluation to try: the episodes of each seed, and whether there are Parquet files to tell episodes apart.
SIZES = {str(episodes): ([episodes], True) for episodes in (1, 2, 4, 8, 32, 100)} | {
    "4 seeds of 1": ([1, 1, 1, 1], True),
    "3 seeds of 8, JSON": ([8, 8, 8], False),
}


class Population(ABC):
    """All the episodes that one policy might play, of which a match is a sample."""

    def __init__(self, task_weights: TaskWeights, means: np.ndarray) -> None:
        self.categories = np.array([category for category, _ in task_weights.values()])
        self.weights = np.array([weight for _, weight in task_weights.values()])
        self.means = means  # the true mean progress on each task

    @abstractmethod
    def play(self, rng: np.random.Generator, episodes: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the task and the progress of each life in some episodes, both with the shape [episodes, SEATS]."""


class SimulatedPopulation(Population):
    """A policy whose progress is all or nothing, which is the hardest case for an interval.

    Each episode has a luck that touches all of its agents, as a map does. With a `max_luck` of 1, that can move the
    probability of success all the way to 0 or 1, whichever is nearer.
    """

    def __init__(self, task_weights: TaskWeights, success_probs: np.ndarray, max_luck: float = 0.4) -> None:
        super().__init__(task_weights, success_probs)
        self._max_luck = max_luck

    def play(self, rng: np.random.Generator, episodes: int) -> tuple[np.ndarray, np.ndarray]:
        tasks = rng.integers(len(self.means), size=(episodes, SEATS))
        return tasks, self.progress_on(tasks, rng)

    def progress_on(self, tasks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the progress of lives that have the given tasks, both with the shape [episodes, SEATS]."""
        luck = rng.uniform(-self._max_luck, self._max_luck, (len(tasks), 1))
        room = np.minimum(self.means, 1 - self.means)
        success_probs = self.means[tasks] + luck * room[tasks]
        return (rng.random(tasks.shape) < success_probs).astype(float)


class RecordedPopulation(Population):
    """The episodes of a real match, drawn with replacement."""

    def __init__(self, episodes: EpisodeTable) -> None:
        rows = episodes.rows.sort("episode")
        tasks = rows["task"].cast(pl.Enum(list(episodes.weights))).to_physical().to_numpy().astype(int)
        progress = rows["progress"].to_numpy()
        super().__init__(episodes.weights, means=np.bincount(tasks, progress) / np.bincount(tasks))
        self._tasks = tasks.reshape(-1, SEATS)
        self._progress = progress.reshape(-1, SEATS)

    def play(self, rng: np.random.Generator, episodes: int) -> tuple[np.ndarray, np.ndarray]:
        chosen = rng.integers(len(self._tasks), size=episodes)
        return self._tasks[chosen], self._progress[chosen]


def simulations() -> dict[str, SimulatedPopulation]:
    """Return five simulated policies, by name."""
    weights = scoring_weights(list(heldout()))
    num_tasks = len(weights)
    rng = np.random.default_rng(0)
    return {
        "mixed": SimulatedPopulation(weights, rng.uniform(0, 1, num_tasks)),
        "rare successes": SimulatedPopulation(weights, rng.uniform(0, 0.06, num_tasks)),
        "rare failures": SimulatedPopulation(weights, rng.uniform(0.85, 1, num_tasks)),
        "maps matter most": SimulatedPopulation(weights, rng.uniform(0.3, 0.7, num_tasks), max_luck=1),
        "one task": SimulatedPopulation({"task": ("own", 100.0)}, np.array([0.03])),
    }


def read_population(path: Path) -> RecordedPopulation:
    episodes = read_episodes(path)
    if episodes.rows["policy_hash"].n_unique() > 1:
        raise SystemExit(f"{path} has several policies. Evaluate a folder of copies of one.")
    return RecordedPopulation(episodes)


def match(
    population: Population, rng: np.random.Generator, copies: int, seeds: list[int], by_episode: bool, kept: int = SEATS
) -> list[Sample]:
    """Play an evaluation between copies of one policy, and return the samples of the first `kept` copies.

    `seeds` has the number of episodes of each seed. Without `by_episode`, each seed counts as one round, as it does
    when there are only JSON files.
    """
    lives_of_copies: list[list[Lives]] = [[] for _ in range(min(copies, kept))]
    for seed, episodes in enumerate(seeds):
        tasks, progress = population.play(rng, episodes)
        in_turn = np.arange(tasks.size).reshape(tasks.shape) % copies
        owners = rng.permuted(in_turn, axis=1)
        for copy, lives in enumerate(lives_of_copies):
            episode, seat = np.nonzero(owners == copy)
            num_rounds = episodes if by_episode else 1
            round_of_life = episode if by_episode else np.zeros_like(episode)
            lives.append(Lives(seed, num_rounds, round_of_life, tasks[episode, seat], progress[episode, seat]))
    return [Sample(lives, len(population.means), by_episode) for lives in lives_of_copies]


def covers(estimate: Estimate, truth: float) -> bool:
    return estimate.low - ROUNDING_MARGIN <= truth <= estimate.high + ROUNDING_MARGIN


def are_called_different(first: Sample, second: Sample, weights: np.ndarray) -> bool:
    confidence = max(first.confidence_above(second, weights) or 0, second.confidence_above(first, weights) or 0)
    return confidence >= CONFIDENCE_OF_DIFFERENCE


def measure(
    population: Population, copies: int, seeds: list[int], trials: int, by_episode: bool = True
) -> dict[str, list[bool]]:
    """Play many evaluations, and return the outcome of each figure that a summary would have printed.

    Under "score", "category" and "iqm" is whether an interval held the truth. Under "different" is whether a pair of
    copies was called different.
    """
    rng = np.random.default_rng([copies, *seeds])
    weights = population.weights
    outcomes: dict[str, list[bool]] = {"score": [], "category": [], "iqm": [], "different": []}

    def record_coverage(figure: str, estimate: Estimate | None, truth: float) -> None:
        if estimate and estimate.low is not None and estimate.high is not None:
            outcomes[figure].append(covers(estimate, truth))

    for _ in range(trials):
        samples = match(population, rng, copies, seeds, by_episode, kept=3)
        for sample in samples[:2]:
            record_coverage("score", sample.estimate(weights), weights @ population.means)

        category = rng.choice(np.unique(population.categories))
        category_weights = np.where(population.categories == category, weights, 0)
        record_coverage("category", samples[0].estimate(category_weights), category_weights @ population.means)
        record_coverage("iqm", samples[0].interquartile_mean(), interquartile_mean(population.means))

        for first, second in itertools.combinations(samples, 2):
            outcomes["different"].append(are_called_different(first, second, weights))
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="*", help="Parquet result files")
    parser.add_argument("--trials", type=int, default=1000, help="evaluations for each row")
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 4], help="that share the seats; 1 is as in PvE")
    options = parser.parse_args()

    populations = {str(path): read_population(path) for path in options.files} or simulations()
    print("population", "copies", "episodes", "score", "category", "iqm", "different", sep="\t")
    for name, copies, size in itertools.product(populations, options.copies, SIZES):
        seeds, by_episode = SIZES[size]
        outcomes = measure(populations[name], copies, seeds, options.trials, by_episode)
        cells = [f"{np.mean(values):.1%} of {len(values)}" if values else "-" for values in outcomes.values()]
        print(name, copies, size, *cells, sep="\t", flush=True)


if __name__ == "__main__":
    main()
