"""Upstream's weighted score, and its five tables."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from analysis.results.groups import ResultGroup, group_repeats
from analysis.results.repeats import read_repeats
from analysis.statistics.wins import WinStandings
from evaluation.formats.result_files import LENGTH_KEY, TASK_PREFIX
from evaluation.protocol.scoring import TaskWeights, upstream_weight

_REPEAT = ["policy_name", "mode", "seed"]


def table_weights(group: ResultGroup) -> TaskWeights:
    """JSON files alone may be upstream's, so they get its rule, unless that would score them out of more than 100."""
    if all(repeat.rows is None for repeat in group.repeats):
        upstreams = {task: upstream_weight(task) for task in group.weights}
        if sum(weight for _, weight in upstreams.values()) < 100.001:
            return upstreams
    return group.weights


def _read(groups: list[ResultGroup]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each policy in each repeat, and a row for each of its tasks."""
    lives, tasks = [], []
    weights = {group.name: table_weights(group) for group in groups}
    for mode, played in [(group.name, played) for group in groups for played in group.repeats]:
        for policy, record in played.results.items():
            repeat = {"policy_name": policy, "mode": mode, "seed": played.seed}
            lives.append(repeat | {"count": len(record[LENGTH_KEY]), "length": np.mean(record[LENGTH_KEY])})
            for name, progress in record.items():
                if name.startswith(TASK_PREFIX):
                    category, weight = weights[mode][name.removeprefix(TASK_PREFIX)]
                    task = {"category": category, "task_name": name, "weight": weight}
                    tasks.append(task | repeat | {"count": len(progress), "task_progress": np.mean(progress)})
    return pl.DataFrame(lives), pl.DataFrame(tasks)


def score_tables(groups: list[ResultGroup]) -> dict[str, pl.DataFrame]:
    """By name. Means are over tasks and then over seeds, never pooled over lives."""
    lives, by_task_seed = _read(groups)
    progress = pl.col("task_progress")
    scores = by_task_seed.group_by(_REPEAT).agg(progress.mean(), weighted_score=(progress * pl.col("weight")).sum())
    by_seed = lives.join(scores, on=_REPEAT).sort(_REPEAT)

    def mean_by(table: pl.DataFrame, *keys: str) -> pl.DataFrame:
        return table.group_by(keys).agg(progress.mean()).sort(keys)

    by_task = mean_by(by_task_seed, "mode", "category", "task_name", "policy_name")
    summary = by_seed.group_by("policy_name", "mode").agg(progress.mean(), pl.col("weighted_score").mean())
    # Upstream sorts all modes together. Groups that are shown apart each get a block of rows.
    block = pl.col("mode").replace_strict({group.name: i + 1 if group.number else 0 for i, group in enumerate(groups)})
    return {
        "score_summary": summary.sort(block, -pl.col("weighted_score"), "policy_name", "mode"),
        "score_task_summary": by_task,
        "score_category_summary": mean_by(by_task, "mode", "category", "policy_name"),
        "score_by_seed": by_seed,
        "score_by_task_seed": by_task_seed.sort("category", "task_name", *_REPEAT),
    }


def headline_wins(folder: Path, weights: Mapping[str, float]) -> dict[str, float]:
    """Of the one policy in a folder, in games with these weights. `score` is the win rate in percent."""
    groups = group_repeats(read_repeats(folder, "eval_"))
    board = pl.concat(WinStandings(group).leaderboard() for group in groups)
    progress = [
        repeat.rows["progress"].mean() for group in groups for repeat in group.repeats if repeat.rows is not None
    ]
    means = {"win_rate": board["win_rate"], "task_progress": pl.Series(progress), "length": board["lifespan"]}
    shares = [weights[game] for game in board["game"]]
    figures = {name: float(np.average(values.to_numpy(), weights=shares)) for name, values in means.items()}
    for row in board.to_dicts():
        figures |= {
            f"games/{row['game']}/{name}": row[name] for name in ("win_rate", "chance", "episodes", "undecided")
        }
    return {"score": 100 * figures["win_rate"]} | figures


def headline_figures(folder: Path) -> dict[str, float]:
    """Of the one policy in a folder that was evaluated once. `score_unknown` is what undrawn tasks could add."""
    [group] = group_repeats(read_repeats(folder, "eval_"))
    tables, weights = score_tables([group]), table_weights(group)
    [row], categories = tables["score_by_seed"].to_dicts(), tables["score_category_summary"]
    drawn = {name.removeprefix(TASK_PREFIX) for name in tables["score_task_summary"]["task_name"]}
    if any(weight for _, weight in weights.values()):
        score, unknown = row["weighted_score"], sum(weights[task][1] for task in weights if task not in drawn)
    else:  # every task counts the same
        share = len(drawn) / len(weights)
        score, unknown = 100 * share * row["task_progress"], 100 * (1 - share)
    figures = {"score": score, "score_unknown": float(unknown), "task_progress": row["task_progress"]}
    by_category = {f"category/{name}": value for name, value in categories["category", "task_progress"].iter_rows()}
    return figures | {"length": row["length"]} | by_category
