"""Upstream's weighted score with its five tables, and the headline figures that a training run logs."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from analysis.results.groups import ResultGroup, group_repeats
from analysis.results.repeats import DEFAULT_PREFIX, read_repeats
from analysis.statistics.wins import WinStandings
from evaluation.formats.result_files import LENGTH_KEY, TASK_PREFIX
from evaluation.protocol.scoring import TaskWeights, upstream_weight

_REPEAT_KEYS = ["policy_name", "mode", "seed"]
_MAX_TOTAL_WEIGHT = 100.001  # This is 100, with room for rounding.


def table_weights(group: ResultGroup) -> TaskWeights:
    """Return the tasks' categories and weights in upstream's tables.

    JSON files with no Parquet file may be upstream's own. So they get the weights that upstream derives from the tasks'
    names, unless those would score them out of more than 100.
    """
    if all(repeat.rows is None for repeat in group.repeats):
        upstream_weights = {task: upstream_weight(task) for task in group.weights}
        if sum(weight for _, weight in upstream_weights.values()) < _MAX_TOTAL_WEIGHT:
            return upstream_weights
    return group.weights


def _means_by_repeat(groups: list[ResultGroup]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return each policy's mean lifespan in each repeat, and its mean progress on each task of each repeat."""
    lifespan_rows = []
    task_rows = []
    for group in groups:
        weights = table_weights(group)
        for repeat in group.repeats:
            for policy, record in repeat.results.items():
                keys = {"policy_name": policy, "mode": group.name, "seed": repeat.seed}
                lifespans = record[LENGTH_KEY]
                lifespan_rows.append({**keys, "count": len(lifespans), "length": np.mean(lifespans)})
                for name, progress in record.items():
                    if name.startswith(TASK_PREFIX):
                        category, weight = weights[name.removeprefix(TASK_PREFIX)]
                        task = {"category": category, "task_name": name, "weight": weight}
                        task_rows.append({**task, **keys, "count": len(progress), "task_progress": np.mean(progress)})
    return pl.DataFrame(lifespan_rows), pl.DataFrame(task_rows)


def _mean_progress_by(table: pl.DataFrame, *keys: str) -> pl.DataFrame:
    return table.group_by(keys).agg(pl.col("task_progress").mean()).sort(keys)


def score_tables(groups: list[ResultGroup]) -> dict[str, pl.DataFrame]:
    """Return upstream's five tables by name. Means are over tasks and then over seeds, and never pooled over lives."""
    lifespans, by_task_seed = _means_by_repeat(groups)
    progress = pl.col("task_progress")
    weighted_score = (progress * pl.col("weight")).sum()
    scores = by_task_seed.group_by(_REPEAT_KEYS).agg(progress.mean(), weighted_score=weighted_score)
    by_seed = lifespans.join(scores, on=_REPEAT_KEYS).sort(_REPEAT_KEYS)
    by_task = _mean_progress_by(by_task_seed, "mode", "category", "task_name", "policy_name")
    summary = by_seed.group_by("policy_name", "mode").agg(progress.mean(), pl.col("weighted_score").mean())

    # Upstream sorts all modes together, and they are block 0. Each group that is shown apart gets a block of its own.
    block_of_mode = {group.name: index if group.number else 0 for index, group in enumerate(groups, start=1)}
    block = pl.col("mode").replace_strict(block_of_mode)
    return {
        "score_summary": summary.sort(block, -pl.col("weighted_score"), "policy_name", "mode"),
        "score_task_summary": by_task,
        "score_category_summary": _mean_progress_by(by_task, "mode", "category", "policy_name"),
        "score_by_seed": by_seed,
        "score_by_task_seed": by_task_seed.sort("category", "task_name", *_REPEAT_KEYS),
    }


def headline_figures(folder: Path) -> dict[str, float]:
    """Return the score and the main means of a folder that holds one evaluation of one policy.

    `score_unknown` is the most that the tasks which were never drawn could add to `score`.
    """
    [group] = group_repeats(read_repeats(folder, DEFAULT_PREFIX))
    tables = score_tables([group])
    weights = table_weights(group)
    [means] = tables["score_by_seed"].to_dicts()
    drawn = {name.removeprefix(TASK_PREFIX) for name in tables["score_task_summary"]["task_name"]}

    if any(weight for _, weight in weights.values()):
        score = means["weighted_score"]
        unknown = sum(weight for task, (_, weight) in weights.items() if task not in drawn)
    else:
        # If no task has a weight, all count the same.
        fraction_drawn = len(drawn) / len(weights)
        score = 100 * fraction_drawn * means["task_progress"]
        unknown = 100 * (1 - fraction_drawn)

    figures = {
        "score": score,
        "score_unknown": float(unknown),
        "task_progress": means["task_progress"],
        "length": means["length"],
    }
    for category, progress in tables["score_category_summary"]["category", "task_progress"].iter_rows():
        figures[f"category/{category}"] = progress
    return figures


def headline_wins(folder: Path, weights: Mapping[str, float]) -> dict[str, float]:
    """Return the main figures of a folder that holds one policy's results in games that are played to win.

    Means over the games use `weights`, which are by the games' names. `score` is the win rate in percent.
    """
    groups = group_repeats(read_repeats(folder, DEFAULT_PREFIX))
    board = pl.concat(WinStandings(group).leaderboard() for group in groups)
    repeats = [repeat for group in groups for repeat in group.repeats]
    progress = pl.Series([repeat.rows["progress"].mean() for repeat in repeats if repeat.rows is not None])
    game_weights = [weights[game] for game in board["game"]]

    def mean_over_games(values: pl.Series) -> float:
        return float(np.average(values.to_numpy(), weights=game_weights))

    win_rate = mean_over_games(board["win_rate"])
    figures = {
        "score": 100 * win_rate,
        "win_rate": win_rate,
        "task_progress": mean_over_games(progress),
        "length": mean_over_games(board["lifespan"]),
    }
    for row in board.to_dicts():
        for column in ("win_rate", "chance", "episodes", "undecided"):
            figures[f"games/{row['game']}/{column}"] = row[column]
    return figures
