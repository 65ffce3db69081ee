"""Writing result files and runs with chosen contents, and reading the tables that are made of them."""

import json
from pathlib import Path

import numpy as np
import polars as pl

from evaluation.formats.episode_files import EpisodeTable, episode_rows
from evaluation.formats.life_records import CAUSES, LIFE
from evaluation.formats.provenance import Provenance
from evaluation.formats.result_files import write_results
from evaluation.protocol.scoring import scoring_weights
from evaluation.settings import evaluation_env
from tests.helpers import HELDOUT

STEPS_PER_UPDATE = 100
SECONDS_PER_UPDATE = 60


def table(name):
    """Read the table `name`.tsv."""
    return pl.read_csv(f"{name}.tsv", separator="\t")


def around(mean):
    """Return a policy for `match_episodes` whose progress is uniform within 0.1 of `mean`."""
    return lambda rng, shape: rng.uniform(mean - 0.1, mean + 0.1, shape)


def exactly(progress):
    """Return a policy for `match_episodes` whose progress is always this: one number, or one for each task."""
    return lambda rng, shape: progress


def match_episodes(
    progress_of, seed=1, episodes=12, tasks=HELDOUT.tasks, mode="pvp", hashes=None, env=None, never=(), **rules
):
    """Return the lives of a made-up evaluation, in which each policy has each task once in every episode.

    Args:
        progress_of: For each policy's name, a function from a generator and the shape [episodes, tasks] to progress.
        hashes: The hashes of the policies' files, for those that should have one.
        env: Settings of the game that differ from the mode's own.
        never: Pairs of a policy and the index of a task that it never draws.
        rules: More of the provenance, such as `wrong_tasks=True`.
    """
    rng = np.random.default_rng(seed)
    policies = dict.fromkeys(progress_of, "") | (hashes or {})

    lives = np.zeros((episodes, len(policies), len(tasks)), LIFE)
    lives["episode"], lives["player"], lives["task"] = np.indices(lives.shape)
    for index, draw_progress in enumerate(progress_of.values()):
        lives["progress"][:, index] = draw_progress(rng, (episodes, len(tasks)))
    lives["lifespan"] = 1 + 1023 * lives["progress"]
    lives["cause"] = rng.integers(len(CAUSES), size=lives.shape)

    is_drawn = np.ones(lives.shape, bool)
    for policy, task in never:
        is_drawn[:, list(policies).index(policy), task] = False

    rows = episode_rows(lives[is_drawn], seed, policies, [task.name for task in tasks], CAUSES)
    game = evaluation_env(mode).model_copy(update=env)
    provenance = Provenance.of(mode, policies, tasks, game, **rules)
    return EpisodeTable(rows, scoring_weights(tasks), {}, provenance)


def write_match(progress_of, seed=1, folder=".", **options):
    """Write the JSON and Parquet files of `match_episodes`."""
    episodes = match_episodes(progress_of, seed, **options)
    write_results(Path(folder, f"eval_{episodes.provenance.mode}_{seed}.json"), episodes)


def write_run(path, seed, progress, gamma=0.9, updates=(2, 4), total=400, minutes=None, episodes=5, **options):
    """Write a made-up run of swift, with PvE results for its checkpoints. An update takes 100 steps and a minute.

    Args:
        progress: The last checkpoint's progress on every task. An earlier one's is in proportion to its updates.
        updates: The updates after which a checkpoint was evaluated. The run stops after the last.
        total: The steps that the run was meant to take.
        minutes: Its time limit.
        options: More arguments of `match_episodes`.
    """
    folder = Path(path)
    folder.mkdir(parents=True, exist_ok=True)
    train = {"seed": seed, "gamma": gamma, "total_timesteps": total, "max_minutes": minutes}
    (folder / "config.yaml").write_text(json.dumps({"agent": "swift", "train": train}))

    last_update = updates[-1]
    metrics = [
        {"update": n, "agent_step": STEPS_PER_UPDATE * n, "uptime": SECONDS_PER_UPDATE * n, "length": n}
        for n in range(1, last_update + 1)
    ]
    (folder / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in metrics))

    checkpoints = {f"model_{update:06d}": exactly(progress * update / last_update) for update in updates}
    name = "eval_pve-wrong-tasks_1.json" if options.get("wrong_tasks") else "eval_pve_1.json"
    write_results(folder / name, match_episodes(checkpoints, episodes=episodes, mode="pve", **options))
