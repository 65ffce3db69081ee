"""A table of where the points of the score were lost, task by task, and which of them a map put out of reach."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from analysis.figures.labels import distinct_labels, task_labels
from analysis.results.repeats import EvaluationRepeat
from analysis.tables.table import Cell, Column, Table, text_column
from evaluation.formats.provenance import abbreviate_names

_MAX_ROWS = 150
_MAX_HEADING_LENGTH = 40
_MAX_MAPS_NAMED = 6


def lost_points_table(
    tasks: Sequence[str], weights: np.ndarray, progress: Mapping[str, np.ndarray], repeats: Sequence[EvaluationRepeat]
) -> Table:
    """Return a row for each of the _MAX_ROWS tasks that lost most, with the greatest loss first.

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

    impossible_on = {index: _describe_impossible_maps(tasks[index], repeats) for index in order[:_MAX_ROWS]}
    shown = [index for index, maps in impossible_on.items() if weights[index] or maps]

    labels = task_labels(tasks)
    columns = [text_column("task", [labels[index] for index in shown])]
    for name, losses in zip(distinct_labels(list(progress), _MAX_HEADING_LENGTH), lost, strict=True):
        columns.append(Column(name, [Cell("?" if np.isnan(points) else f"{points:.2f}") for points in losses[shown]]))
    worth = [Cell(f"{weight:.2f}") for weight in weights[shown]]
    columns.append(Column("worth", worth, "The points that full progress on the task gives."))
    if any(impossible_on.values()):
        meaning = (
            "Maps on which no path leads to the task's tile, and the share of its lives that were played there. "
            "No policy can win that share of its points. Other obstacles are not looked for."
        )
        columns.append(text_column("impossible on", [impossible_on[index] for index in shown], meaning))

    notes = ["A level is the least that counts."]
    if np.isnan(lost[:, shown]).any():
        notes.append("A question mark is a task that was never drawn, whose loss is unknown.")
    if any(repeat.impossible is None for repeat in repeats):
        notes.append("Some of these results do not record which tasks their maps make impossible.")
    if len(tasks) > _MAX_ROWS:
        notes.append(f"These are the {_MAX_ROWS} greatest losses, of {len(tasks)} tasks.")
    return Table("Points lost on each task", columns, notes=notes)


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
