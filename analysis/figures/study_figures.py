"""Figures of groups of training seeds."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter

from analysis.figures.style import PAPER_WIDTH, PLOT_HEIGHT, Shades, add_legend, figure_with_rows, styled
from analysis.results.seed_groups import SeedGroup
from analysis.statistics import seed_statistics

_THRESHOLDS = np.linspace(0, 1, 101)[:-1]  # The threshold 1 is left out, since no progress is above it.
_KEY_GREY = "#777777"
_INTERVAL_OPACITY = 0.3


@styled
def aggregates(groups: Sequence[SeedGroup], table: pl.DataFrame, shades: Shades, width: float = PAPER_WIDTH) -> Figure:
    """Draw a panel for each aggregate in `table`, with each group's value and interval.

    The first panel, which is the score or the win rate, also has a dot for each run.
    """
    titles = {"score": _score_label(groups), "iqm": "IQM (%)", "win_rate": "win rate (%)"}
    columns = [column for column in titles if column in table and table[column].is_not_null().any()]
    scale = 100 if "win_rate" in columns else 1
    names = [group.name for group in groups]
    if width < PAPER_WIDTH:
        figure, panels = figure_with_rows(names, width, rows=len(columns))
    else:
        figure, panels = figure_with_rows(names, width, columns=len(columns))

    for row, group in enumerate(groups):
        rows = np.full(len(group.runs), row)
        panels[0].plot(scale * group.scores, rows, "o", color=shades[group.name], markersize=3, clip_on=False)
    for axes, column in zip(panels, columns, strict=True):
        intervals = scale * table[column, f"{column}_low", f"{column}_high"].to_numpy()
        for row, (name, (value, low, high)) in enumerate(zip(names, intervals, strict=True)):
            axes.hlines(row, low, high, color=shades[name], alpha=_INTERVAL_OPACITY, linewidth=9, zorder=1)
            axes.plot(value, row, "|", color="black", markersize=11, clip_on=False)
        axes.set(xlabel=titles[column], xlim=_within_range(axes.get_xlim()))

    keys: dict[str, Artist] = {
        "one run": Line2D([], [], color=_KEY_GREY, marker="o", markersize=3, linestyle=""),
        "all runs": Line2D([], [], color="black", marker="|", markersize=11, linestyle=""),
    }
    if table[f"{columns[0]}_low"].is_not_null().any():
        keys["95% interval over seeds"] = Patch(color=_KEY_GREY, alpha=_INTERVAL_OPACITY, linewidth=0)
    add_legend(figure, list(keys.values()), list(keys))
    return figure


@styled
def performance_profiles(groups: Sequence[SeedGroup], shades: Shades, width: float = PAPER_WIDTH) -> Figure:
    """Draw the percentage of each group's runs and tasks that lie above each level of progress."""
    figure = Figure((width, PLOT_HEIGHT))
    axes = figure.subplots()
    handles = {}
    for group in groups:
        if group.can_rank_tasks:
            percent_above = 100 * seed_statistics.performance_profile(group.progress, _THRESHOLDS)
            mean, low, high = _means_with_intervals(percent_above, max_value=100)
            axes.fill_between(100 * _THRESHOLDS, low, high, color=shades[group.name], alpha=0.15, linewidth=0)
            [handles[group.name]] = axes.plot(100 * _THRESHOLDS, mean, color=shades[group.name])
    axes.set(xlabel="task progress (%)", ylabel="runs and tasks above it (%)", xlim=(0, 100), ylim=(0, 101))
    add_legend(figure, list(handles.values()), list(handles), "bands: 95% intervals over seeds")
    return figure


@styled
def score_curves(
    groups: Sequence[SeedGroup], shades: Shades, by_time: bool, is_contest: bool = False, width: float = PAPER_WIDTH
) -> Figure:
    """Draw the checkpoints' scores or win rates against agent steps, or against minutes if `by_time`."""
    figure = Figure((width, PLOT_HEIGHT))
    axes = figure.subplots()
    for group in groups:
        _draw_group_curves(axes, group, by_time, shades[group.name], scale=100 if is_contest else 1)

    axes.set(xlabel="minutes of training" if by_time else "agent steps", xlim=(0, None))
    axes.set(ylabel="win rate (%)" if is_contest else _score_label(groups), ylim=_within_range(axes.get_ylim()))
    if not by_time:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    handles = [Line2D([], [], color=shades[group.name], marker="o", markersize=4) for group in groups]
    add_legend(figure, handles, [group.name for group in groups], "thin lines: runs; bars: 95% intervals over seeds")
    return figure


def _draw_group_curves(axes: Axes, group: SeedGroup, by_time: bool, shade: str, scale: float) -> None:
    """Draw each run thinly, and their mean with its interval at each checkpoint that all of them have.

    There is no band, since nothing was measured between the checkpoints.
    """
    all_x = [run.seconds / 60 if by_time else run.steps for run in group.runs]
    all_scores = [scale * group.score_of(run.progress) for run in group.runs]
    for x, scores in zip(all_x, all_scores, strict=True):
        is_scored = np.isfinite(scores)
        axes.plot(x[is_scored], scores[is_scored], "o-", color=shade, linewidth=0.4, markersize=1.5, alpha=0.5)

    shared = group.shared_checkpoints()  # [runs, points]
    mean_x = np.mean([x[indices] for x, indices in zip(all_x, shared, strict=True)], axis=0)
    values = np.array([scores[indices] for scores, indices in zip(all_scores, shared, strict=True)])
    mean, low, high = _means_with_intervals(values, max_value=scale * group.weights.sum())
    axes.vlines(mean_x, low, high, color=shade, alpha=_INTERVAL_OPACITY, linewidth=4)
    axes.plot(mean_x, mean, "o-", color=shade, markersize=4, clip_on=False)


def _means_with_intervals(values: np.ndarray, max_value: float) -> np.ndarray:
    """Return the mean of `values` [runs, points] and the ends of its interval, as [3, points]."""
    intervals = [seed_statistics.mean(at_point).clipped(0, max_value) for at_point in values.T]
    return np.array(intervals, float).T  # None becomes NaN, which draws nothing.


def _within_range(limits: tuple[float, float]) -> tuple[float, float]:
    """Return an axis's limits without what lies outside 0 to 100, where no score or percentage can be."""
    low, high = limits
    return max(low, 0), min(high, 100)


def _score_label(groups: Sequence[SeedGroup]) -> str:
    return "points on drawn tasks" if any(group.unknown_points for group in groups) else "score"
