"""Figures of groups of training seeds. A group has the same colour in all of them."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from analysis.figures.style import add_legend, colour, labels, styled
from analysis.results.study import SeedGroup
from analysis.statistics import seed_statistics as statistics

_THRESHOLDS = np.linspace(0, 1, 101)[:-1]  # no progress is above 1
_CURVE_POINTS = 40


def _draw_mean(axes: Axes, x: np.ndarray, values: np.ndarray, shade: str, most: float) -> Line2D:
    """`values` is [runs, points]. Where there is no interval, there is no band."""
    middle, low, high = np.array([statistics.mean(column).within(0, most) for column in values.T], float).T
    axes.fill_between(x, low, high, color=shade, alpha=0.15, linewidth=0)
    return axes.plot(x, middle, color=shade, linewidth=2)[0]


@styled
def aggregates(groups: Sequence[SeedGroup], table: pl.DataFrame) -> Figure:
    drawn = " on the tasks that were drawn" * any(group.unknown for group in groups)
    panels = {"score": f"mean score{drawn}", "iqm": "IQM (%)", "win_rate": "win rate"}
    panels = {name: title for name, title in panels.items() if name in table and table[name].is_not_null().any()}
    figure = Figure((9, 1 + 0.4 * len(groups)))
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for place, group in enumerate(groups):
        all_axes[0].plot(group.scores, np.full(len(group.runs), place), "o", color=colour(place), markersize=4)
    for axes, (name, title) in zip(all_axes, panels.items(), strict=True):
        for place, (value, low, high) in enumerate(table[name, f"{name}_low", f"{name}_high"].to_numpy()):
            axes.plot([low, high], [place, place], color=colour(place), alpha=0.4, linewidth=11, solid_capstyle="butt")
            axes.plot(value, place, "|", color="black", markersize=14)
        axes.set(xlabel=title, xlim=(max(axes.get_xlim()[0], 0), None))
    all_axes[0].set_yticks(range(len(groups)), labels([group.name for group in groups]))
    all_axes[0].set_ylim(len(groups) - 0.5, -0.5)
    return figure


@styled
def performance_profiles(groups: Sequence[SeedGroup]) -> Figure:
    figure, handles = Figure((9, 3.4)), {}
    axes = figure.subplots()
    for index, group in enumerate(groups):
        if group.can_rank_tasks:
            shares = 100 * statistics.performance_profile(group.progress, _THRESHOLDS)
            handles[group.name] = _draw_mean(axes, 100 * _THRESHOLDS, shares, colour(index), 100)
    axes.set(xlabel="task progress (%)", ylabel="runs and tasks above it (%)", xlim=(0, 100), ylim=(0, 101))
    add_legend(figure, list(handles.values()), list(handles))
    return figure


@styled
def score_curves(groups: Sequence[SeedGroup], by_time: bool, measure: str = "score") -> Figure:
    """Each run thinly, to its own end, and their mean over the stretch in which all of them were scored."""
    figure = Figure((9, 3.4))
    axes = figure.subplots()
    for index, group in enumerate(groups):
        curves = []
        for run in group.runs:
            x, scores = run.seconds / 60 if by_time else run.steps, group.score_of(run.progress)
            curves.append((x[np.isfinite(scores)], scores[np.isfinite(scores)]))
            axes.plot(*curves[-1], "o-", color=colour(index), linewidth=0.5, markersize=2.5, alpha=0.7)
        start, end = max(x[0] for x, _ in curves), min(x[-1] for x, _ in curves)
        if start < end:
            grid = np.linspace(start, end, _CURVE_POINTS)
            _draw_mean(
                axes, grid, np.array([np.interp(grid, *curve) for curve in curves]), colour(index), group.weights.sum()
            )
    axes.set(xlabel="minutes of training" if by_time else "agent steps", xlim=(0, None))
    axes.set_ylabel(measure + " on the tasks that were drawn" * any(group.unknown for group in groups))
    if not by_time:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    handles = [Line2D([], [], color=colour(index), linewidth=2) for index in range(len(groups))]
    add_legend(figure, handles, [group.name for group in groups])
    return figure
