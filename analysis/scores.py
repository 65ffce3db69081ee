"""Upstream's weighted score, and its five tables."""

from pathlib import Path

import numpy as np
import polars as pl

from analysis.repeats import Repeat, read_repeats
from evaluation.results import LENGTH, TASK_PREFIX

_REPEAT = ["policy_name", "mode", "seed"]


def _read(repeats: list[Repeat]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each policy in each repeat, and a row for each of its tasks."""
    lives, tasks = [], []
    for played in repeats:
        for policy, record in played.results.items():
            repeat = {"policy_name": policy, "mode": played.mode, "seed": played.seed}
            lives.append(repeat | {"count": len(record[LENGTH]), "length": np.mean(record[LENGTH])})
            for name, progress in record.items():
                if name.startswith(TASK_PREFIX) and progress:
                    category, weight = played.weight_of(name.removeprefix(TASK_PREFIX))
                    task = {"category": category, "task_name": name, "weight": weight}
                    tasks.append(task | repeat | {"count": len(progress), "task_progress": np.mean(progress)})
    return pl.DataFrame(lives), pl.DataFrame(tasks)


def score_tables(repeats: list[Repeat]) -> dict[str, pl.DataFrame]:
    """By name. Means are over tasks and then over seeds, never pooled over lives."""
    lives, by_task_seed = _read(repeats)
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


def headline_figures(folder: Path) -> dict[str, float]:
    """Of the one policy in a folder that was evaluated once."""
    tables = score_tables(read_repeats(folder, "eval_"))
    [row], categories = tables["score_by_seed"].to_dicts(), tables["score_category_summary"]
    # Tasks that no category covers have no weight.
    score = row["weighted_score"] if (categories["category"] != "etc").any() else 100 * row["task_progress"]
    by_category = {f"category/{name}": value for name, value in categories["category", "task_progress"].iter_rows()}
    return {"score": score, "task_progress": row["task_progress"], "length": row["length"], **by_category}
