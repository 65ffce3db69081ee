"""Learning curves, in which runs whose settings differ only in the seed share a line."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from analysis.figures.style import PAPER_WIDTH, Shades, add_legend, styled
from analysis.results.runs import CURVE_LABELS, RunCurves, group_by_settings

_NUM_BINS = 40
_MIN_POINTS_FOR_PLAIN_LINE = 12  # A line with fewer points gets a marker on each.
_SHOWN_IN_PERCENT = {"stats/task/max_progress"}


class Curve(NamedTuple):
    steps: np.ndarray
    values: np.ndarray


def group_into_lines(runs: list[RunCurves]) -> dict[str, list[RunCurves]]:
    """Return the runs of each line, by the line's name. A line of a single run has that run's name."""
    lines: dict[str, list[RunCurves]] = {}
    # Runs that trained alike may still measure their return or their scores in different ways.
    with_measurement = [replace(run, settings=run.settings | run.measurement) for run in runs]
    for settings, members in group_by_settings(with_measurement).items():
        name = f"{settings} ({len(members)} runs)" if len(members) > 1 else members[0].path.name
        if name in lines:
            name = str(members[0].path)
        lines[name] = members
    return lines


def binned(points: np.ndarray, edges: np.ndarray) -> Curve:
    """Return the mean step and value in each bin that has any of `points` [points, (step, value, weight)].

    The means are weighted, so an update counts by the lives that ended in it.
    """
    steps, values, weights = points.T

    def sum_in_bins(amounts: np.ndarray) -> np.ndarray:
        return np.histogram(steps, edges, weights=amounts)[0]

    total_weights = sum_in_bins(weights)
    is_filled = total_weights > 0
    mean_steps = sum_in_bins(weights * steps)[is_filled] / total_weights[is_filled]
    mean_values = sum_in_bins(weights * values)[is_filled] / total_weights[is_filled]
    return Curve(mean_steps, mean_values)


@styled
def learning_curves(lines: dict[str, list[RunCurves]], shades: Shades, width: float = PAPER_WIDTH) -> Figure:
    """Draw a panel for each metric that any run logged, with a line in it for each group of runs."""
    logged = {metric for runs in lines.values() for run in runs for metric in run.points}
    metrics = [metric for metric in CURVE_LABELS if metric in logged] or ["length"]
    figure = Figure((width, 0.4 + 1.4 * len(metrics)))
    panels = figure.subplots(len(metrics), squeeze=False, sharex=True)[:, 0]

    handles = {}
    for axes, metric in zip(panels, metrics, strict=True):
        for name, runs in lines.items():
            curves = _curves_of(runs, metric)
            if curves:
                handles[name] = _draw_line(axes, curves, shades[name])
        axes.set_ylabel(CURVE_LABELS[metric] + (" (%)" if metric in _SHOWN_IN_PERCENT else ""))

    figure.align_ylabels()
    panels[-1].set_xlabel("agent steps")
    panels[-1].xaxis.set_major_formatter(EngFormatter(sep=""))
    has_bands = any(len(runs) > 1 for runs in lines.values())
    add_legend(figure, list(handles.values()), list(handles), "bands: the range of the runs" if has_bands else None)
    return figure


def _curves_of(runs: list[RunCurves], metric: str) -> list[Curve]:
    """Return the binned curve of each run that has any values of a metric."""
    curves = []
    for run in runs:
        if metric in run.points:
            # Each run has its own bins, so that a short one keeps its shape beside a long one.
            edges = np.linspace(0, run.steps + 1, _NUM_BINS + 1)
            steps, values = binned(run.points[metric], edges)
            curves.append(Curve(steps, 100 * values if metric in _SHOWN_IN_PERCENT else values))
    return [curve for curve in curves if len(curve.steps)]


def _draw_line(axes: Axes, curves: list[Curve], shade: str) -> Line2D:
    """Draw the runs' mean and range where all of them have values, and elsewhere each run thinly.

    A mean over whichever runs have a value would jump where one of them ends.
    """
    start = max(curve.steps[0] for curve in curves)
    end = min(curve.steps[-1] for curve in curves)
    grid = np.unique(np.concatenate([curve.steps for curve in curves]))
    grid = grid[(grid >= start) & (grid <= end)]
    values = np.array([np.interp(grid, curve.steps, curve.values) for curve in curves])  # [runs, points]
    [line] = axes.plot(grid, values.mean(axis=0), color=shade, marker=_marker_for(grid), markersize=3)
    axes.fill_between(grid, values.min(axis=0), values.max(axis=0), color=shade, alpha=0.2, linewidth=0)

    for curve in curves:
        marker = _marker_for(curve.steps)
        for steps in _stretches_outside(curve.steps, start, end):
            own_values = np.interp(steps, curve.steps, curve.values)
            axes.plot(steps, own_values, color=shade, linewidth=0.7, marker=marker, markersize=1.5)
    return line


def _stretches_outside(steps: np.ndarray, start: float, end: float) -> list[np.ndarray]:
    """Return the steps up to `start`, and those from `end` on, where there are any."""
    if start > end:  # The runs have no stretch in common.
        return [steps]
    before = np.append(steps[steps < start], start)
    after = np.append(end, steps[steps > end])
    return [stretch for stretch in (before, after) if len(stretch) > 1]


def _marker_for(steps: np.ndarray) -> str:
    return "o" if len(steps) < _MIN_POINTS_FOR_PLAIN_LINE else ""
