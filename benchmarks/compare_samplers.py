"""Train swift with each sampler and three seeds, and score each run on the held-out tasks.

    python benchmarks/compare_samplers.py [FLAGS OF train.py ...]

It continues where it stopped, and several copies can share the work.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import stats

from analysis.statistics.scores import headline_figures
from nmmo_lab.cli import main

FOLDER, SEEDS = Path("runs/samplers"), (1, 2, 3)
SAMPLERS = ("weight", "learnable", "learning-progress", "level-replay", "staged")


def score(sampler: str, seed: int) -> float:
    run = FOLDER / f"{sampler}_{seed}"
    if not (run / "eval_pve_1.json").exists():
        # The stages are shortened to fit the budget, in which about 2,500 lives end.
        flags = [
            "--syllabus.stage-episodes",
            "300",
            "--syllabus.stage-window",
            "200",
            "--syllabus.progress-episodes",
            "256",
        ]
        flags += [
            "--sampler",
            sampler,
            "-c",
            "staged" if sampler == "staged" else "training",
            "--train.seed",
            str(seed),
        ]
        flags += ["--train.total-timesteps", "1e6", "--train.num-envs", "4", "--no-track", "--train.no-verbose"]
        failed = main(["train", "-a", "swift", "-n", run.name, "--train.data-dir", str(FOLDER), *flags, *sys.argv[1:]])
        if failed or main(["evaluate", str(run), "pve", "-n", "4"]):
            return np.nan
    return headline_figures(run)["score"]


if __name__ == "__main__":
    scores = np.array([[score(sampler, seed) for sampler in SAMPLERS] for seed in SEEDS]).T
    for sampler, own in zip(SAMPLERS, scores, strict=True):
        low, high = stats.ttest_ind(own, scores[0], equal_var=False).confidence_interval()
        lead = f"{own.mean() - scores[0].mean():+.1f} ({low:+.1f} to {high:+.1f})"
        print(f"{sampler:18}", *(f"{value:5.1f}" for value in own), f"  mean {own.mean():.1f}, against weight {lead}")
