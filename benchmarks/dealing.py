"""What dealing tasks saves against drawing them, and whether the intervals hold under it.

python -m benchmarks.dealing                              # simulated matches, whose true scores are known
python -m benchmarks.dealing DRAWN.parquet DEALT.parquet  # the first episodes of two real matches
"""

import argparse
import itertools
from pathlib import Path

import numpy as np

from analysis.statistics.intervals import Lives, Sample
from benchmarks.uncertainty import SEATS, simulations
from evaluation.formats.episode_files import read_episodes
from evaluation.protocol.dealing import Dealer
from evaluation.protocol.schedule import shuffle_seats

EPISODES = (2, 4, 8, 16, 24, 48, 96)
LUCK = {"maps matter most": 1.0}  # and 0.4 for the others, as in uncertainty.py


def simulated_match(
    chances: np.ndarray, weights: np.ndarray, luck: float, copies: int, episodes: int, seed: int, dealt: bool
) -> list[Sample]:
    rng = np.random.default_rng([seed, copies, episodes, 1])
    owners, lives_before = np.stack(
        [shuffle_seats(seed, episode, copies, SEATS) for episode in range(episodes)], axis=1
    )
    if dealt:
        tasks = Dealer(np.arange(len(weights)), weights, seed).tasks_of(lives_before)
    else:
        tasks = rng.integers(len(weights), size=owners.shape)
    shift = rng.uniform(-luck, luck, (episodes, 1)) * np.minimum(chances, 1 - chances)[tasks]
    progress = (rng.random(tasks.shape) < chances[tasks] + shift).astype(float)
    own = [np.nonzero(owners == copy) for copy in range(min(copies, 3))]
    return [Sample([Lives(seed, episodes, at[0], tasks[at], progress[at])], len(weights), dealt=dealt) for at in own]


def measure(name: str, copies: int, episodes: int, trials: int, dealt: bool = True) -> dict[str, float]:
    """How often the interval covers, how often equal policies are called different at 99%, and the mean width."""
    population = simulations()[name]
    weights = np.array([weight for _, weight in population.weights.values()])
    truth, covered, different, widths = weights @ population.means, [], [], []
    for seed in range(trials):
        samples = simulated_match(population.means, weights, LUCK.get(name, 0.4), copies, episodes, seed, dealt)
        for _, _, low, high in (sample.estimate(weights) for sample in samples[:2]):
            covered.append(low - 1e-9 <= truth <= high + 1e-9)
            widths.append(high - low)
        for a, b in itertools.combinations(samples, 2):
            different.append(max(a.confidence_above(b, weights) or 0, b.confidence_above(a, weights) or 0) >= 0.99)
    return {"covered": np.mean(covered), "different": np.mean(different or [0]), "width": np.mean(widths)}


def recorded(path: Path, episodes: int) -> dict[str, float]:
    """Means over the policies. A match's first episodes are a shorter match."""
    stored = read_episodes(path)
    dealt = bool(stored.provenance and (stored.provenance.game or {}).get("deal_tasks"))
    number = {task: index for index, task in enumerate(stored.weights)}
    weights, estimates = np.array([weight for _, weight in stored.weights.values()]), []
    for own in stored.rows.filter(stored.rows["episode"] < episodes).partition_by("policy"):
        tasks = np.array([number[task] for task in own["task"]])
        lives = Lives(0, episodes, own["episode"].to_numpy(), tasks, own["progress"].to_numpy())
        estimates.append(Sample([lives], len(weights), dealt=dealt).estimate(weights))
    score, unknown, low, high = np.mean(estimates, axis=0)
    return {"score": score, "unknown": unknown, "width": high - low}


def _show(*cells: object, figures: dict[str, float]) -> None:
    print(*cells, *(f"{name} {value:.3f}" for name, value in figures.items()), sep="\t", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--trials", type=int, default=1000)
    options = parser.parse_args()
    for path, episodes in itertools.product(options.files, EPISODES):
        _show(path, episodes, figures=recorded(path, episodes))
    for name, copies, episodes in itertools.product(() if options.files else simulations(), (1, 4), EPISODES):
        _show(name, f"{copies} copies", episodes, figures=measure(name, copies, episodes, options.trials))
