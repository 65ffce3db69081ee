"""Reading training runs' settings and metrics, and finding the runs that differ only in their seed."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nmmo_common.errors import UserError
from nmmo_common.yaml_files import read_yaml
from reinforcement_learning.runs.run_files import EVALUATIONS_FILE, METRICS_FILE, read_best, read_lines

# These metrics have learning curves, under these labels.
CURVE_LABELS = {
    "length": "lifespan (ticks)",
    "return": "return",
    "stats/task/max_progress": "task progress",
    "score": "evaluation score",
}
# Runs that differ only in these keys, in whatever section, count as seeds of one setting.
_IGNORED_SETTINGS = {
    "preset",  # The values that it stands for are recorded too.
    "seed",
    "data_dir",
    "device",
    "verbose",
    "max_minutes",  # comparisons.py puts this back for a run that has a time limit and fell short of its steps.
    "vectorization",
    "tensorboard",
    "keep_checkpoints",
    "save_seconds",
    "worker_timeout",
}
_PARENT_HASH_LENGTH = 8
_MAX_CONFIG_KILOBYTES = 256


@dataclass(frozen=True)
class RunCurves:
    """A training run's settings and learning curves.

    Attributes:
        settings: The settings that matter to its results, under flat names such as "train.gamma".
        points: Each curve by its metric, as [points, (step, value, weight)]. A weight is the lives behind the value.
        steps: The agent steps that it has trained for.
        seconds: The time that it has trained for.
        updates: The steps and seconds after each update, by the update's number.
    """

    path: Path
    settings: dict[str, Any]
    points: dict[str, np.ndarray]
    steps: int
    seconds: float
    updates: dict[int, tuple[int, float]] = field(default_factory=dict)
    seed: int | None = None
    max_minutes: float | None = None


def read_run(path: Path) -> RunCurves:
    """Read the config file and the metrics in a run's folder."""
    config = _read_config(path)
    train = config["train"] if isinstance(config.get("train"), dict) else {}
    settings = {"agent": path.name} | _flat_settings(config)
    try:
        metrics = list(read_lines(path / METRICS_FILE))
        lines = metrics + _comparable_evaluations(path)
        return RunCurves(
            path=path,
            settings=settings,
            points=_curve_points(lines),
            steps=max([0] + [int(line["agent_step"]) for line in lines]),
            seconds=max([0.0] + [line.get("uptime", 0) for line in lines]),
            updates={line["update"]: (line["agent_step"], line.get("uptime", 0)) for line in metrics},
            seed=train.get("seed"),
            max_minutes=train.get("max_minutes"),
        )
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path / METRICS_FILE} is not a run's metrics ({error!r}). Leave that folder out.") from None


def _read_config(run: Path) -> dict[str, Any]:
    """Return the content of a run's config.yaml, or nothing if it has none."""
    path = run / "config.yaml"
    config = read_yaml(path, "config file", _MAX_CONFIG_KILOBYTES) if path.is_file() else None
    return config if isinstance(config, dict) else {}


def _flat_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that matter to a run's results, under names such as "train.gamma"."""
    settings = {}
    for name, section in config.items():
        if not isinstance(section, dict):
            settings[name] = section
        elif name == "parent":
            # This is the policy file that --init-from named. Its content sets a run apart, and its path does not.
            settings[name] = str(section.get("sha256"))[:_PARENT_HASH_LENGTH]
        elif name != "wandb":
            settings |= {f"{name}.{key}": value for key, value in section.items() if key not in _IGNORED_SETTINGS}
    return settings


def _comparable_evaluations(run: Path) -> list[dict[str, Any]]:
    """Return a run's evaluations since the last change in how they are measured, which alone lie on one curve."""
    best = read_best(run)
    # best.json counts the lines that were logged before that change.
    first = best.get("lines_passed_over", 0) if best.get("by") == "evaluation" else 0
    return list(read_lines(run / EVALUATIONS_FILE))[first:]


def _curve_points(lines: list[dict[str, Any]]) -> dict[str, np.ndarray]:
    """Return each metric's curve as [points, (step, value, weight)]."""
    points = defaultdict(list)
    for line in lines:
        # An evaluation's line has a lifespan too, which does not belong on the curve of the training lifespan.
        is_evaluation = "score" in line
        metrics = ["score"] if is_evaluation else [name for name in CURVE_LABELS if line.get(name) is not None]
        for metric in metrics:
            points[metric].append((line["agent_step"], line[metric], line.get("agent_episodes", 1)))
    return {metric: np.array(rows, float) for metric, rows in points.items()}


def group_by_settings(runs: list[RunCurves], other_runs: Sequence[RunCurves] = ()) -> dict[str, list[RunCurves]]:
    """Group the runs that differ only in their seed, under names such as "swift, gamma 0.99".

    Two runs share a group if their `settings` are equal, which leave out the seed and the rest of `_IGNORED_SETTINGS`.
    A name gives the agent, and the settings that set the group apart from that agent's other runs, among both `runs`
    and `other_runs`.
    """
    groups = defaultdict(list)
    for run in runs:
        groups[json.dumps(run.settings, sort_keys=True, default=str)].append(run)

    named: dict[str, list[RunCurves]] = {}
    for members in groups.values():
        name = _group_name(members[0], [*runs, *other_runs])
        if name in named:
            name = str(members[0].path)
        named[name] = members
    return named


def _group_name(run: RunCurves, all_runs: list[RunCurves]) -> str:
    agent = run.settings["agent"]
    same_agent = [other for other in all_runs if other.settings["agent"] == agent]
    parts = [str(agent)]
    for key, value in run.settings.items():
        if any(other.settings.get(key) != value for other in same_agent):
            without_section = key.rpartition(".")[2]
            parts.append(f"{without_section} {value}")
    return ", ".join(parts)
