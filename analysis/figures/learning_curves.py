"""Learning curves. Runs whose settings differ only in the seed share a line."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from analysis.figures.style import add_legend, colour, styled
from nmmo_common.errors import UserError
from nmmo_common.yaml_files import read_yaml
from reinforcement_learning.runs.run_files import EVALUATIONS_FILE, METRICS_FILE, read_best, read_lines

_PANELS = {
    "length": "lifespan (ticks)",
    "return": "return",
    "stats/task/max_progress": "task progress",
    "score": "evaluation score",
}
_IMMATERIAL = {
    "preset",  # its values are recorded too
    "seed",
    "data_dir",
    "device",
    "verbose",
    "max_minutes",
    "vectorization",
    "tensorboard",
    "keep_checkpoints",
    "save_seconds",
    "worker_timeout",
}
_BINS = 40


@dataclass(frozen=True)
class RunCurves:
    path: Path
    settings: dict[str, Any]  # flat
    points: dict[str, np.ndarray]  # by panel: [points, (step, value, weight)]
    steps: int
    seconds: float
    updates: dict[int, tuple[int, float]] = field(default_factory=dict)  # the steps and seconds after each
    seed: int | None = None
    max_minutes: float | None = None


def read_run(path: Path) -> RunCurves:
    config = read_yaml(path / "config.yaml", "config file", 256) if (path / "config.yaml").is_file() else None
    settings: dict[str, Any] = {"agent": path.name}
    train = config["train"] if isinstance(config, dict) and isinstance(config.get("train"), dict) else {}
    for name, section in config.items() if isinstance(config, dict) else ():
        if not isinstance(section, dict):
            settings[name] = section
        elif name == "parent":
            settings[name] = str(section.get("sha256"))[:8]
        elif name != "wandb":
            settings |= {f"{name}.{key}": value for key, value in section.items() if key not in _IMMATERIAL}
    points, steps, seconds = defaultdict(list), 0, 0.0
    try:
        updates = {
            line["update"]: (line["agent_step"], line.get("uptime", 0)) for line in read_lines(path / METRICS_FILE)
        }
        # Scores from before a change in how they are measured are not on one curve with the later ones.
        first = best.get("lines_passed_over", 0) if (best := read_best(path)).get("by") == "evaluation" else 0
        for line in (*read_lines(path / METRICS_FILE), *list(read_lines(path / EVALUATIONS_FILE))[first:]):
            steps, seconds = max(steps, int(line["agent_step"])), max(seconds, line.get("uptime", 0))
            for key in ["score"] if "score" in line else [key for key in _PANELS if line.get(key) is not None]:
                points[key].append((line["agent_step"], line[key], line.get("agent_episodes", 1)))
        curves = {key: np.array(rows, float) for key, rows in points.items()}
        return RunCurves(path, settings, curves, steps, seconds, updates, train.get("seed"), train.get("max_minutes"))
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path / METRICS_FILE} is not a run's metrics ({error!r}). Leave that folder out.") from None


def by_settings(runs: list[RunCurves], besides: Sequence[RunCurves] = ()) -> dict[str, list[RunCurves]]:
    """Runs that differ only in their seed, named by the agent and what sets them apart from its other runs."""
    groups = defaultdict(list)
    for run in runs:
        groups[json.dumps(run.settings, sort_keys=True, default=str)].append(run)
    named: dict[str, list[RunCurves]] = {}
    for first, *others in groups.values():
        kin = [run for run in (*runs, *besides) if run.settings["agent"] == first.settings["agent"]]
        apart = [
            f"{key.rpartition('.')[2]} {value}"
            for key, value in first.settings.items()
            if any(run.settings.get(key) != value for run in kin)
        ]
        name = ", ".join([str(first.settings["agent"]), *apart])
        named[name if name not in named else str(first.path)] = [first, *others]
    return named


def group_runs(runs: list[RunCurves]) -> dict[str, list[RunCurves]]:
    """The lines of the learning curves. One of a single run has that run's name."""
    named: dict[str, list[RunCurves]] = {}
    for settings, own in by_settings(runs).items():
        name = f"{settings} ({len(own)} runs)" if len(own) > 1 else own[0].path.name
        named[name if name not in named else str(own[0].path)] = own
    return named


def binned(points: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean step and value in each bin that has any. Updates count by the lives that ended in them."""
    weights, steps, values = (
        np.histogram(points[:, 0], edges, weights=points[:, 2] * factor)[0]
        for factor in (1, points[:, 0], points[:, 1])
    )
    return steps[weights > 0] / weights[weights > 0], values[weights > 0] / weights[weights > 0]


def _draw_group(axes: Axes, curves: list[tuple[np.ndarray, np.ndarray]], shade: str) -> Line2D:
    """The mean and range where every run has a value, so that the line does not jump. Elsewhere, each run thinly."""
    start, end = max(steps[0] for steps, _ in curves), min(steps[-1] for steps, _ in curves)
    grid = np.unique(np.concatenate([steps for steps, _ in curves]))
    grid = grid[(grid >= start) & (grid <= end)]
    values = np.array([np.interp(grid, *curve) for curve in curves])
    [line] = axes.plot(grid, values.mean(axis=0), color=shade, marker="o" * (len(grid) < 12), markersize=3)
    axes.fill_between(grid, values.min(axis=0), values.max(axis=0), color=shade, alpha=0.2, linewidth=0)
    for steps, own in curves:
        parts = [np.append(steps[steps < start], start), np.append(end, steps[steps > end])]
        for part in [part for part in parts if len(part) > 1] if start <= end else [steps]:
            marker = "o" * (len(steps) < 12)
            axes.plot(part, np.interp(part, steps, own), color=shade, linewidth=0.7, marker=marker, markersize=1.5)
    return line


@styled
def learning_curves(groups: dict[str, list[RunCurves]]) -> Figure:
    keys = [key for key in _PANELS if any(key in run.points for runs in groups.values() for run in runs)] or ["length"]
    figure, handles = Figure((9, 0.5 + 2.1 * len(keys))), {}
    for axes, key in zip(figure.subplots(len(keys), squeeze=False, sharex=True)[:, 0], keys, strict=True):
        for index, (name, runs) in enumerate(groups.items()):
            # Each run has its own bins, so that a short one keeps its shape beside a long one.
            curves = [
                binned(run.points[key], np.linspace(0, run.steps + 1, _BINS + 1)) for run in runs if key in run.points
            ]
            if curves := [curve for curve in curves if len(curve[0])]:
                handles[name] = _draw_group(axes, curves, colour(index))
        axes.set_ylabel(_PANELS[key])
    axes.set_xlabel("agent steps")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    add_legend(figure, list(handles.values()), list(handles))
    return figure
