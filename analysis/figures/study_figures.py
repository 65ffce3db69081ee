"""Figures of groups of training seeds. A group has the same colour in all of them."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from analysis.figures.labels import distinct_labels
from analysis.figures.style import add_legend, colour, styled
from analysis.results.seed_groups import SeedGroup
from analysis.statistics import seed_statistics

_THRESHOLDS = np.linspace(0, 1, 101)[:-1]  # The threshold 1 is left out, since no progress is above it.
_NUM_CURVE_POINTS = 40


@styled
def aggregates(groups: Sequence[SeedGroup], table: pl.DataFrame) -> Figure:
    """Draw a panel for each aggregate in `table`, with each group's value and interval.

    The first panel, which is the score or the win rate, also has a dot for each run.
    """
    titles = {"score": _score_label("mean score", groups), "iqm": "IQM (%)", "win_rate": "win rate"}
    columns = [column for column in titles if column in table and table[column].is_not_null().any()]
    figure = Figure((9, 1 + 0.4 * len(groups)))
    panels = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]

    for row, group in enumerate(groups):
        panels[0].plot(group.scores, np.full(len(group.runs), row), "o", color=colour(row), markersize=4)
    for axes, column in zip(panels, columns, strict=True):
        intervals = table[column, f"{column}_low", f"{column}_high"].to_numpy()
        for row, (value, low, high) in enumerate(intervals):
            axes.plot([low, high], [row, row], color=colour(row), alpha=0.4, linewidth=11, solid_capstyle="butt")
            axes.plot(value, row, "|", color="black", markersize=14)
        left, _ = axes.get_xlim()
        axes.set(xlabel=titles[column], xlim=(max(left, 0), None))

    panels[0].set_yticks(range(len(groups)), distinct_labels([group.name for group in groups]))
    panels[0].set_ylim(len(groups) - 0.5, -0.5)  # The first group is at the top.
    return figure


@styled
def performance_profiles(groups: Sequence[SeedGroup]) -> Figure:
    """Draw the percentage of each group's runs and tasks that lie above each level of progress."""
    figure = Figure((9, 3.4))
    axes = figure.subplots()
    handles = {}
    for index, group in enumerate(groups):
        if group.can_rank_tasks:
            percent_above = 100 * seed_statistics.performance_profile(group.progress, _THRESHOLDS)
            handles[group.name] = _draw_mean(axes, 100 * _THRESHOLDS, percent_above, colour(index), max_value=100)
    axes.set(xlabel="task progress (%)", ylabel="runs and tasks above it (%)", xlim=(0, 100), ylim=(0, 101))
    add_legend(figure, list(handles.values()), list(handles))
    return figure


@styled
def score_curves(groups: Sequence[SeedGroup], by_time: bool, measure: str = "score") -> Figure:
    """Draw the checkpoints' scores against agent steps, or against minutes if `by_time`."""
    figure = Figure((9, 3.4))
    axes = figure.subplots()
    for index, group in enumerate(groups):
        _draw_group_curves(axes, group, by_time, colour(index))

    axes.set(xlabel="minutes of training" if by_time else "agent steps", xlim=(0, None))
    axes.set_ylabel(_score_label(measure, groups))
    if not by_time:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    handles = [Line2D([], [], color=colour(index), linewidth=2) for index in range(len(groups))]
    add_legend(figure, handles, [group.name for group in groups])
    return figure


def _draw_group_curves(axes: Axes, group: SeedGroup, by_time: bool, shade: str) -> None:
    """Draw each run thinly, to its own end, and their mean over the stretch in which all of them were scored."""
    curves = []
    for run in group.runs:
        scores = group.score_of(run.progress)
        is_scored = np.isfinite(scores)
        x = run.seconds / 60 if by_time else run.steps
        curve = (x[is_scored], scores[is_scored])
        axes.plot(*curve, "o-", color=shade, linewidth=0.5, markersize=2.5, alpha=0.7)
        curves.append(curve)

    start = max(x[0] for x, _ in curves)
    end = min(x[-1] for x, _ in curves)
    if start < end:
        grid = np.linspace(start, end, _NUM_CURVE_POINTS)
        values = np.array([np.interp(grid, x, scores) for x, scores in curves])
        _draw_mean(axes, grid, values, shade, max_value=group.weights.sum())


def _draw_mean(axes: Axes, x: np.ndarray, values: np.ndarray, shade: str, max_value: float) -> Line2D:
    """Draw the mean of `values` [runs, points] as a line, with a band wherever it has an interval."""
    intervals = [seed_statistics.mean(at_point).clipped(0, max_value) for at_point in values.T]
    mean, low, high = np.array(intervals, float).T  # None becomes NaN, which draws nothing.
    axes.fill_between(x, low, high, color=shade, alpha=0.15, linewidth=0)
    [line] = axes.plot(x, mean, color=shade, linewidth=2)
    return line


def _score_label(measure: str, groups: Sequence[SeedGroup]) -> str:
    if any(group.unknown_points for group in groups):
        return f"{measure} on the tasks that were drawn"
    return measure
