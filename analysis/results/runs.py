"""Reading training runs' histories and metrics, and finding the runs that differ only in their seed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from evaluation.formats.provenance import abbreviate_names
from nmmo_common.errors import UserError
from nmmo_common.likeness import UNKNOWN
from reinforcement_learning.history.facts import HASH, HASH_LENGTH, compare_trainings, values_by_full_name
from reinforcement_learning.history.grouping import GroupNames, group_alike
from reinforcement_learning.history.record import History, read_history, read_run_config
from reinforcement_learning.history.wording import NOT_KNOWN, describe_edit, label_of
from reinforcement_learning.runs.run_files import EVALUATIONS_FILE, METRICS_FILE, read_best, read_lines

# These metrics have learning curves, under these labels.
CURVE_LABELS = {
    "length": "lifespan (ticks)",
    "return": "return",
    "stats/task/max_progress": "task progress",
    "score": "evaluation score",
}


@dataclass(frozen=True)
class RunCurves:
    """A training run's history and learning curves.

    Attributes:
        settings: The facts of its history but for the seed, under flat names such as "train.gamma".
        points: Each curve by its metric, as [points, (step, value, weight)]. A weight is the lives behind the value.
        steps: The agent steps that it has trained for.
        seconds: The time that it has trained for.
        updates: The steps and seconds after each update, by the update's number.
        run_steps: For a population, the steps of all its run's populations after each update. Those count towards
            `train.total_timesteps`.
        history: What those updates were trained with.
        max_minutes: The time limit in its config file.
        game_flag: Its games as `--game` takes them. Its history knows a user's own game only by a name and a hash.
        measurement: Facts about how the figures on its curves are measured.
    """

    path: Path
    settings: dict[str, Any]
    points: dict[str, np.ndarray]
    steps: int
    seconds: float
    updates: dict[int, tuple[int, float]] = field(default_factory=dict)
    run_steps: dict[int, int] = field(default_factory=dict)
    history: History = field(default_factory=History)
    seed: int | None = None
    max_minutes: float | None = None
    game_flag: str | None = None
    measurement: dict[str, Any] = field(default_factory=dict)

    def with_history(self, history: History) -> Self:
        """Return the run as another history describes it, such as the part of its own that led to a checkpoint."""
        settings = {name: value for name, value in history.facts().items() if name != "train.seed"}
        return replace(self, history=history, settings=settings)


def read_runs(paths: Sequence[Path]) -> list[RunCurves]:
    """Read some runs that are to be compared. An edit that one of them declares harmless is so for all of them."""
    runs = [read_run(path) for path in paths]
    edits = list(dict.fromkeys(edit for run in runs for edit in run.history.harmless_edits))
    return [run.with_history(run.history.with_edits(edits)) for run in runs] if edits else runs


def read_run(path: Path) -> RunCurves:
    """Read the history, the config file and the metrics in a run's folder."""
    history = read_history(path)
    config = read_run_config(path)
    train = config["train"] if isinstance(config.get("train"), dict) else {}
    try:
        metrics = list(read_lines(path / METRICS_FILE))
        lines = metrics + _comparable_evaluations(path)
        run = RunCurves(
            path=path,
            settings={},
            points=_curve_points(lines),
            steps=max([0] + [int(line["agent_step"]) for line in lines]),
            seconds=max([0.0] + [line.get("uptime", 0) for line in lines]),
            updates={line["update"]: (line["agent_step"], line.get("uptime", 0)) for line in metrics},
            run_steps={line["update"]: line["run_step"] for line in metrics if "run_step" in line},
            seed=history.stretches[0].facts.get("train.seed") if "seed" in train else None,
            max_minutes=train.get("max_minutes"),
            game_flag=str(values_by_full_name(config)["env.game"]),
            measurement=_measurement(path, config),
        )
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path / METRICS_FILE} is not a run's metrics ({error!r}). Leave that folder out.") from None
    return run.with_history(history.up_to(max(run.updates, default=0)))


def _measurement(run: Path, config: dict[str, Any]) -> dict[str, Any]:
    """Return facts about how a run's return and scores are measured. A run without scores has no say in the latter."""
    values = values_by_full_name(config)
    best = read_best(run)
    is_scored = best.get("by") == "evaluation"
    return {
        "reward_wrapper.eval_mode": values["reward_wrapper.eval_mode"],
        "train.eval_episodes": values["train.eval_episodes"] if is_scored else UNKNOWN,
        "train.eval_tasks": values["train.eval_tasks"] if is_scored else UNKNOWN,
        f"{HASH}train.eval_tasks": str(best["measure"])[:HASH_LENGTH] if is_scored and best.get("measure") else UNKNOWN,
    }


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

    Two runs share a group if `compare_trainings` finds their `settings` alike. A name gives the agent, and what sets
    the group apart from that agent's other runs, among both `runs` and `other_runs`.
    """
    names = GroupNames([run.settings for run in (*runs, *other_runs)])
    named: dict[str, list[RunCurves]] = {}
    for indices in group_alike([run.settings for run in runs]):
        members = [runs[index] for index in indices]
        best_known = min(members, key=lambda run: list(run.settings.values()).count(UNKNOWN))
        name = names.of(best_known.settings)
        if name in named:
            name = f"{name}, as in {members[0].path}"
        named[name] = members
    return named


def notes_on_histories(groups: Mapping[str, Sequence[RunCurves]]) -> list[str]:
    """Return sentences on what cannot be known of some groups' runs, and on what their members do not share."""
    runs = [run for members in groups.values() for run in members]
    notes = []
    without_history = [run.path.name for run in runs if not run.history.is_complete]
    if without_history:
        notes.append(f"Of {abbreviate_names(without_history)}, which began before runs kept a history, {NOT_KNOWN}.")

    with_unknown = defaultdict(list)
    for run in runs:
        if run.history.is_complete:
            for name in compare_trainings(run.settings, run.settings).unknown:
                with_unknown[label_of(name)].append(run.path.name)
    for label, names in with_unknown.items():
        notes.append(f"For {abbreviate_names(names)}, {label} is not known, so an edit would not set them apart.")

    for name, members in groups.items():
        versions = sorted(
            {stretch.nmmo_lab for run in members for stretch in run.history.stretches if stretch.nmmo_lab}
        )
        if len(versions) > 1:
            notes.append(
                f"{name} was trained by nmmo-lab {' and '.join(versions)}, with no correction between them that "
                "concerns it."
            )
    edits = dict.fromkeys(edit for run in runs for edit in run.history.harmless_edits)
    return notes + [f"Runs count as alike although {describe_edit(edit)}" for edit in edits]
