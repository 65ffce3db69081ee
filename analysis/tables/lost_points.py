"""A table of where the points of the score were lost, task by task, and which of them a map put out of reach."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from analysis.figures.labels import distinct_labels, task_label
from analysis.render.text_tables import TextTable
from analysis.results.repeats import EvaluationRepeat
from analysis.tables.cells import MISSING
from evaluation.formats.provenance import abbreviate_names

MAX_ROWS = 150
_MAX_HEADING_LENGTH = 30
_MAX_MAPS_NAMED = 6


def lost_points_table(
    tasks: Sequence[str], weights: np.ndarray, progress: Mapping[str, np.ndarray], repeats: Sequence[EvaluationRepeat]
) -> TextTable:
    """Return a row for each of the MAX_ROWS tasks that lost most, with the greatest loss first.

    A task that is worth no points is left out, unless some map makes it impossible.

    Args:
        tasks: The tasks' names.
        weights: [tasks], the points that full progress on each gives.
        progress: The mean progress [tasks] of each policy or group of runs, with NaN where it is unknown.
        repeats: The results, which record the maps that make a task impossible.
    """
    lost = weights * (1 - np.array(list(progress.values())))  # [policies, tasks]
    # In the order of the rows, an unknown loss counts as the loss of all the task's points.
    mean_loss = np.where(np.isnan(lost), weights, lost).mean(axis=0)
    order = np.argsort(-mean_loss, kind="stable")

    rows = []
    for index in order[:MAX_ROWS]:
        impossible_on = _describe_impossible_maps(tasks[index], repeats)
        if weights[index] or impossible_on:
            losses = [MISSING if np.isnan(points) else f"{points:.2f}" for points in lost[:, index]]
            rows.append([task_label(tasks[index]), f"{weights[index]:.2f}", *losses, impossible_on])
    names = distinct_labels(list(progress), _MAX_HEADING_LENGTH)
    return TextTable(["task", "worth", *names, "impossible on"], rows)


def _describe_impossible_maps(task: str, repeats: Sequence[EvaluationRepeat]) -> str:
    """Return text such as "maps 2, 3: 50% of its lives", or nothing if no map makes the task impossible."""
    maps = sorted({map_id for repeat in repeats for map_id in (repeat.impossible or {}).get(task, ())})
    if not maps:
        return ""

    fractions = []
    for repeat in repeats:
        if repeat.rows is not None:
            maps_played = repeat.rows.filter(pl.col("task") == task)["map"].to_numpy()
            if len(maps_played):
                fractions.append(np.isin(maps_played, maps).mean())
    fraction = np.mean(fractions) if fractions else 0.0

    noun = "maps" if len(maps) > 1 else "map"
    listed = abbreviate_names([str(map_id) for map_id in maps], _MAX_MAPS_NAMED)
    return f"{noun} {listed}: {fraction:.0%} of its lives"
