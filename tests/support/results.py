"""Result files with chosen contents, and the tables that are made of them."""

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


def table(name):
    return pl.read_csv(f"{name}.tsv", separator="\t")


def around(mean):
    return lambda rng, shape: rng.uniform(mean - 0.1, mean + 0.1, shape)


def match_episodes(
    progress_of, seed=1, episodes=12, tasks=HELDOUT.tasks, mode="pvp", hashes=None, env=None, never=(), **rules
):
    """Each policy has each task once in every episode, but for the (policy, task number) pairs in `never`."""
    policies, rng = dict.fromkeys(progress_of, "") | (hashes or {}), np.random.default_rng(seed)
    lives = np.zeros((episodes, len(policies), len(tasks)), LIFE)
    lives["episode"], lives["player"], lives["task"] = np.indices(lives.shape)
    for index, progress in enumerate(progress_of.values()):
        lives["progress"][:, index] = progress(rng, lives[:, index].shape)
    lives["lifespan"], lives["cause"] = 1 + 1023 * lives["progress"], rng.integers(len(CAUSES), size=lives.shape)
    drawn = np.ones(lives.shape, bool)
    for policy, task in never:
        drawn[:, list(policies).index(policy), task] = False
    rows = episode_rows(lives[drawn], seed, policies, [task.name for task in tasks], CAUSES)
    provenance = Provenance.of(mode, policies, tasks, evaluation_env(mode).model_copy(update=env), **rules)
    return EpisodeTable(rows, scoring_weights(tasks), {}, provenance)


def write_match(progress_of, seed=1, folder=".", **options):
    episodes = match_episodes(progress_of, seed, **options)
    write_results(Path(folder, f"eval_{episodes.provenance.mode}_{seed}.json"), episodes)


def write_run(path, seed, progress, gamma=0.9, updates=(2, 4), total=400, minutes=None, episodes=5, **options):
    """A run of 100 steps and a minute for each update, in which a checkpoint has its share of the final `progress`."""
    Path(path).mkdir(parents=True, exist_ok=True)
    train = {"seed": seed, "gamma": gamma, "total_timesteps": total, "max_minutes": minutes}
    Path(path, "config.yaml").write_text(json.dumps({"agent": "swift", "train": train}))
    lines = [{"update": n, "agent_step": 100 * n, "uptime": 60 * n, "length": n} for n in range(1, updates[-1] + 1)]
    Path(path, "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    policies = {f"model_{n:06d}": lambda rng, shape, n=n: progress * n / updates[-1] for n in updates}
    name = "eval_pve" + "-wrong-tasks" * options.get("wrong_tasks", False)
    write_results(Path(path, f"{name}_1.json"), match_episodes(policies, episodes=episodes, mode="pve", **options))
