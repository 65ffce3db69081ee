"""How often the 95% intervals cover the truth, and how often equal policies are called different at 99%.

python benchmarks/uncertainty.py                     # simulated matches, whose true scores are known
python benchmarks/uncertainty.py eval_pvp_1.parquet  # real matches, in which every seat had the same policy

Seats are shuffled in every episode, so dealing a real episode's lives at random to several names is a match among
copies. A trial draws its episodes from the file with replacement, which makes the whole file's score the truth.
"""

import argparse
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from analysis.statistics.intervals import Estimate, Lives, Sample, interquartile_mean
from curriculum_generation.builtin import heldout
from evaluation.formats.episode_files import read_episodes
from evaluation.protocol.scoring import TaskWeights, scoring_weights

SEATS = 128
EPISODES = (1, 2, 4, 8, 32, 100)


@dataclass(frozen=True)
class Population:
    weights: TaskWeights
    means: np.ndarray  # the true mean progress of each task
    play: Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray]]  # tasks and progress, [episodes, SEATS]


def simulated(weights: TaskWeights, chances: np.ndarray, luck: float) -> Population:
    """Progress is all or nothing, the hardest case. An episode's luck touches all its agents, as a map does."""

    def play(rng: np.random.Generator, episodes: int) -> tuple[np.ndarray, np.ndarray]:
        tasks = rng.integers(len(chances), size=(episodes, SEATS))
        shift = rng.uniform(-luck, luck, (episodes, 1)) * np.minimum(chances, 1 - chances)[tasks]
        return tasks, (rng.random(tasks.shape) < chances[tasks] + shift).astype(float)

    return Population(weights, chances, play)


def simulations() -> dict[str, Population]:
    weights, rng = scoring_weights(list(heldout())), np.random.default_rng(0)
    return {
        "mixed": simulated(weights, rng.uniform(0, 1, 63), 0.4),
        "rare successes": simulated(weights, rng.uniform(0, 0.06, 63), 0.4),
        "rare failures": simulated(weights, rng.uniform(0.85, 1, 63), 0.4),
        "maps matter most": simulated(weights, rng.uniform(0.3, 0.7, 63), 1),
        "one task": simulated({"task": ("own", 100.0)}, np.array([0.03]), 0.4),
    }


def recorded(path: Path) -> Population:
    episodes = read_episodes(path)
    if episodes.rows["policy_hash"].n_unique() > 1:
        raise SystemExit(f"{path} has several policies. Evaluate a folder of copies of one.")
    rows, names = episodes.rows.sort("episode"), list(episodes.weights)
    tasks = rows["task"].cast(pl.Enum(names)).to_physical().to_numpy().astype(int).reshape(-1, SEATS)
    progress = rows["progress"].to_numpy().reshape(-1, SEATS)

    def play(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        chosen = rng.integers(len(tasks), size=count)
        return tasks[chosen], progress[chosen]

    return Population(episodes.weights, np.bincount(tasks.ravel(), progress.ravel()) / np.bincount(tasks.ravel()), play)


def match(
    population: Population, rng: np.random.Generator, copies: int, seeds: list[int], by_episode: bool, kept: int = SEATS
) -> list[Sample]:
    """The first `kept` copies. `seeds` has each seed's episodes, which JSON files alone (not `by_episode`) hide."""
    lives: list[list[Lives]] = [[] for _ in range(min(copies, kept))]
    for seed, episodes in enumerate(seeds):
        tasks, progress = population.play(rng, episodes)
        owners = rng.permuted(np.arange(tasks.size).reshape(tasks.shape) % copies, axis=1)
        for copy, own in enumerate(lives):
            episode, seat = np.nonzero(owners == copy)
            rounds = (episodes, episode) if by_episode else (1, np.zeros_like(episode))
            own.append(Lives(seed, *rounds, tasks[episode, seat], progress[episode, seat]))
    return [Sample(own, len(population.means), by_episode) for own in lives]


def measure(
    population: Population, copies: int, seeds: list[int], trials: int, by_episode: bool = True
) -> dict[str, list[bool]]:
    """For each figure that would be printed: whether an interval covers, or whether a pair is called different."""
    rng = np.random.default_rng([copies, *seeds])
    categories, weights = (np.array(column) for column in zip(*population.weights.values(), strict=True))
    outcomes: dict[str, list[bool]] = {"score": [], "category": [], "iqm": [], "different": []}

    def note(name: str, estimate: Estimate | None, truth: float) -> None:
        if estimate and estimate.low is not None and estimate.high is not None:
            outcomes[name].append(estimate.low - 1e-9 <= truth <= estimate.high + 1e-9)

    for _ in range(trials):
        samples = match(population, rng, copies, seeds, by_episode, kept=3)
        for sample in samples[:2]:
            note("score", sample.estimate(weights), weights @ population.means)
        category = weights * (categories == rng.choice(np.unique(categories)))
        note("category", samples[0].estimate(category), category @ population.means)
        note("iqm", samples[0].interquartile_mean(), interquartile_mean(population.means))
        for a, b in itertools.combinations(samples, 2):
            sure = max(a.confidence_above(b, weights) or 0, b.confidence_above(a, weights) or 0)
            outcomes["different"].append(sure >= 0.99)
    return outcomes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 4], help="that share the seats; 1 is as in PvE")
    options = parser.parse_args()
    populations = {str(path): recorded(path) for path in options.files} or simulations()
    print("population\tcopies\tepisodes\tscore\tcategory\tiqm\tdifferent")
    sizes = {str(episodes): ([episodes], True) for episodes in EPISODES}
    sizes |= {"4 seeds of 1": ([1] * 4, True), "3 seeds of 8, JSON": ([8] * 3, False)}
    for name, copies, size in itertools.product(populations, options.copies, sizes):
        seeds, by_episode = sizes[size]
        outcomes = measure(populations[name], copies, seeds, options.trials, by_episode)
        shares = [f"{np.mean(own):.1%} of {len(own)}" if own else "-" for own in outcomes.values()]
        print(name, copies, size, *shares, sep="\t", flush=True)
