"""Measure the held-out score of swift after training with each task sampler, over three seeds.

    python benchmarks/compare_samplers.py [FLAGS OF train.py ...]

The same command continues where it stopped, and several copies of it can share the work.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import stats

from analysis.statistics.scores import headline_figures
from nmmo_lab import cli

FOLDER = Path("runs/samplers")
SEEDS = (1, 2, 3)
SAMPLERS = ("weight", "learnable", "learning-progress", "level-replay", "staged")
BASELINE = "weight"

TRAINING_FLAGS = "-a swift --train.total-timesteps 1e6 --train.num-envs 4 --no-track --train.no-verbose"
# About 2,500 lives end in such a run, so the samplers' stages and windows are shortened to fit.
SAMPLER_FLAGS = "--syllabus.stage-episodes 300 --syllabus.stage-window 200 --syllabus.progress-episodes 256"


def held_out_score(sampler: str, seed: int, extra_flags: list[str]) -> float:
    """Train and evaluate a run unless that has been done. Return its score, or NaN if either command fails."""
    run = FOLDER / f"{sampler}_{seed}"
    if not (run / "eval_pve_1.json").exists():
        tasks = "staged" if sampler == "staged" else "training"
        train = f"train -n {run.name} --train.data-dir {FOLDER} {TRAINING_FLAGS} {SAMPLER_FLAGS}"
        train += f" --sampler {sampler} -c {tasks} --train.seed {seed}"
        if cli.main([*train.split(), *extra_flags]) != 0:
            return np.nan
        if cli.main(["evaluate", str(run), "pve", "-n", "4"]) != 0:
            return np.nan
    return headline_figures(run)["score"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    _, extra_flags = parser.parse_known_args()

    scores: dict[str, list[float]] = {sampler: [] for sampler in SAMPLERS}
    for seed in SEEDS:
        for sampler in SAMPLERS:
            scores[sampler].append(held_out_score(sampler, seed, extra_flags))

    for sampler in SAMPLERS:
        by_seed = " ".join(f"{score:5.1f}" for score in scores[sampler])
        mean = np.mean(scores[sampler])
        lead = mean - np.mean(scores[BASELINE])
        # This is Welch's 95% interval.
        low, high = stats.ttest_ind(scores[sampler], scores[BASELINE], equal_var=False).confidence_interval()
        print(f"{sampler:18} {by_seed}   mean {mean:.1f}, against {BASELINE} {lead:+.1f} ({low:+.1f} to {high:+.1f})")


if __name__ == "__main__":
    main()
