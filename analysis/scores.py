"""Upstream's weighted score, and its five tables."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from evaluation.results import LENGTH, TASK_PREFIX, read_results
from nmmo_sim.errors import UserError

# Each category's number of held-out tasks, and the words that put a task in it
CATEGORIES = {
    "survival": (1, ("TickGE",)),
    "combat": (3, ("PLAYER_KILL", "DefeatEntity")),
    "exploration": (2, ("GO_FARTHEST", "OccupyTile")),
    "skill": (8, ("AttainSkill",)),
    "item": (44, ("HarvestItem", "ConsumeItem", "EquipItem", "FullyArmed")),
    "market": (5, ("EARN_GOLD", "BUY_ITEM", "EarnGold", "HoardGold", "MakeProfit")),
}
_REPEAT = ["policy_name", "mode", "seed"]


def category_and_weight(task_name: str) -> tuple[str, float]:
    for category, (tasks, words) in CATEGORIES.items():
        if any(word in task_name for word in words):
            return category, 100 / len(CATEGORIES) / tasks
    return "etc", 0.0


def find_result_files(folder: Path, prefix: str) -> dict[tuple[str, int], Path]:
    """By mode and seed. The mode is the name without `eval_` and the seed, as in eval_pvp_1.json."""
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}.")
    files: dict[tuple[str, int], Path] = {}
    for path in sorted(folder.glob("*.json")):
        if not path.name.startswith(prefix) or path.name.startswith("."):
            continue
        if not (parts := re.fullmatch(r"(?:eval_)?(.+)_(\d{1,18})", path.stem)):
            raise UserError(f"{path} should be named <prefix>_<seed>.json. Rename it, or move it away.")
        if (repeat := (parts[1], int(parts[2]))) in files:
            raise UserError(f"{path} and {files[repeat]} have the same mode and seed. Move one away.")
        files[repeat] = path
    if not files:
        raise UserError(
            f"{folder} has no result files named {prefix}*.json. Evaluate first, or give their prefix with -p."
        )
    return files


def _read(files: dict[tuple[str, int], Path]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each policy in each repeat, and a row for each of its tasks."""
    lives, tasks = [], []
    for (mode, seed), path in files.items():
        for policy, record in read_results(path).items():
            repeat = {"policy_name": policy, "mode": mode, "seed": seed}
            lives.append(repeat | {"count": len(record[LENGTH]), "length": np.mean(record[LENGTH])})
            for name, progress in record.items():
                if name.startswith(TASK_PREFIX) and progress:
                    category, weight = category_and_weight(name)
                    task = {"category": category, "task_name": name, "weight": weight}
                    tasks.append(task | repeat | {"count": len(progress), "task_progress": np.mean(progress)})
    return pl.DataFrame(lives), pl.DataFrame(tasks)


def score_tables(files: dict[tuple[str, int], Path]) -> dict[str, pl.DataFrame]:
    """By name. Means are over tasks and then over seeds, never pooled over lives."""
    lives, by_task_seed = _read(files)
    progress = pl.col("task_progress")
    scores = by_task_seed.group_by(_REPEAT).agg(progress.mean(), weighted_score=(progress * pl.col("weight")).sum())
    by_seed = lives.join(scores, on=_REPEAT).sort(_REPEAT)

    def mean_by(table: pl.DataFrame, *keys: str) -> pl.DataFrame:
        return table.group_by(keys).agg(progress.mean()).sort(keys)

    by_task = mean_by(by_task_seed, "mode", "category", "task_name", "policy_name")
    summary = by_seed.group_by("policy_name", "mode").agg(progress.mean(), pl.col("weighted_score").mean())
    return {
        "score_summary": summary.sort("weighted_score", "policy_name", "mode", descending=[True, False, False]),
        "score_task_summary": by_task,
        "score_category_summary": mean_by(by_task, "mode", "category", "policy_name"),
        "score_by_seed": by_seed,
        "score_by_task_seed": by_task_seed.sort("category", "task_name", *_REPEAT),
    }
