"""Where the points of the score went, task by task, and which of them a map put out of reach."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from analysis.figures.style import labels
from analysis.render.text_tables import TextTable
from analysis.results.repeats import EvaluationRepeat
from evaluation.formats.provenance import abbreviate_names

MOST_ROWS = 150


def _on_impossible_maps(repeats: Sequence[EvaluationRepeat]) -> dict[str, tuple[list[int], float]]:
    """By task: the maps that make it impossible, and the share of its lives that were played on them."""
    found = {}
    for task in {task for repeat in repeats for task in repeat.impossible or ()}:
        maps = sorted({map_id for repeat in repeats for map_id in (repeat.impossible or {}).get(task, ())})
        played = [repeat.rows.filter(pl.col("task") == task)["map"] for repeat in repeats if repeat.rows is not None]
        shares = [np.isin(own.to_numpy(), maps).mean() for own in played if len(own)]
        found[task] = maps, float(np.mean(shares)) if shares else 0.0
    return found


def lost_points(
    tasks: Sequence[str], weights: np.ndarray, progress: Mapping[str, np.ndarray], repeats: Sequence[EvaluationRepeat]
) -> TextTable:
    """`progress` is each policy's or group's, by task, with NaN if it is unknown. The greatest loss comes first."""
    lost, impossible = weights * (1 - np.array(list(progress.values()))), _on_impossible_maps(repeats)
    rows = []
    for index in np.argsort(-np.where(np.isnan(lost), weights, lost).mean(axis=0), kind="stable")[:MOST_ROWS]:
        maps, share = impossible.get(tasks[index], ([], 0))
        mark = (
            f"map{'s' * (len(maps) > 1)} {abbreviate_names([*map(str, maps)], 6)}: {share:.0%} of its lives"
            if maps
            else ""
        )
        cells = ["-" if np.isnan(points) else f"{points:.2f}" for points in lost[:, index]]
        if weights[index] or maps:
            rows.append([re.sub("^Task_|_reward_to:agent$", "", tasks[index]), f"{weights[index]:.2f}", *cells, mark])
    return ["task", "worth", *labels(list(progress), 30), "impossible on"], rows
