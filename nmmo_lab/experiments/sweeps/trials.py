"""One trial of a sweep: a run with some settings changed, and the figure by which it is judged."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from agent_zoo.network import Model
from nmmo_common.errors import UserError, suggest
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.config.settings import Settings
from nmmo_lab.experiments.setting_names import with_values
from nmmo_lab.notices import is_out_of_memory
from nmmo_lab.workflows.training import run_training
from nmmo_sim.frame import Frame
from nmmo_sim.games import DEFAULT_GAME
from reinforcement_learning.collection.episode_statistics import EpisodeStatistics, game_statistics
from reinforcement_learning.runs.run_files import EVALUATIONS_FILE, METRICS_FILE, STATE_FILE, read_lines
from reinforcement_learning.trainer import LossNotFinite

log = logging.getLogger(__name__)

_JUDGED_FRACTION = 0.2  # A trial is judged by this last part of its updates.


def trial_folder(sweep_folder: Path, number: int) -> Path:
    """Return the run's folder of one of Optuna's trials."""
    return sweep_folder / f"trial_{number:04d}"


def trial_request(base: TrainingRequest, values: Mapping[str, Any], run: Path) -> TrainingRequest:
    """Return the request of a trial, or raise a `UserError` if its settings do not fit together.

    Args:
        base: What holds for all trials. They keep its preset, whatever is varied.
        values: The value of each varied setting, by its full name.
        run: The trial's folder.
    """
    flags = with_values(base.flags, {**values, "train.data_dir": str(run.parent)})
    request = base.resolved_again(flags, base.settings.run.preset)
    return replace(request, options=replace(base.options, exp_name=run.name, is_trial=True), stored=None)


def run_trial(request: TrainingRequest, run: Path, metric: str, label: str) -> tuple[int, float | None]:
    """Train a trial and judge it. One that diverges or runs out of memory gives no value. Other errors are raised.

    Returns:
        0, or the exit code of a signal that stopped it; and its value of the metric, or None if it gave none.
    """
    try:
        exit_code = run_training(request)
    except LossNotFinite:
        log.warning("Trial %s failed: its loss was not finite.", label)
        return 0, None
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        log.warning("Trial %s failed: it ran out of memory.", label)
        return 0, None
    if exit_code:
        return exit_code, None
    value = judge(run, metric)
    if value is None:
        log.warning("Trial %s logged no %s. Train for longer.", label, metric)
    return 0, value


def has_begun(run: Path) -> bool:
    """Return whether a trial has saved any training, which would be lost if it were given up."""
    return (run / STATE_FILE).exists()


def judge(run: Path, metric: str) -> float | None:
    """Return a run's value of a metric, or None if it logged none.

    For `eval/...` that is the last evaluation's. For any other, it is the mean over the last fifth of the updates that
    logged it.
    """
    if metric.startswith("eval/"):
        evaluations = list(read_lines(run / EVALUATIONS_FILE))
        return evaluations[-1][metric.removeprefix("eval/")] if evaluations else None

    lines = [line for line in read_lines(run / METRICS_FILE) if line.get(metric) is not None]
    if not lines:
        return None
    num_judged = max(1, round(_JUDGED_FRACTION * len(lines)))
    judged = lines[-num_judged:]
    # These are means over the lives that ended in an update, so each update counts for as many lives as it had.
    is_mean_over_lives = metric in ("length", "return") or metric.startswith("stats/")
    weights = [line["agent_episodes"] if is_mean_over_lives else 1 for line in judged]
    return float(np.average([line[metric] for line in judged], weights=weights))


def no_value_error(sweep_folder: Path, metric: str) -> UserError:
    """Return the error of a sweep whose trials all failed."""
    return UserError(f"No trial in {sweep_folder} gave a value for {metric}. See the lines above.")


def check_metric(name: str, settings: Settings) -> None:
    """Refuse a metric that runs with these settings never log, before any time is spent on them."""
    if settings.learner.losses is None and name.startswith("losses/"):
        return  # A user's learner does not say beforehand what it logs.
    if name.startswith("losses/auxiliary/") and _has_auxiliary_losses(settings):
        return  # Nor does a network.
    logged = _logged_metrics(settings)
    if name not in logged:
        hint = "Set train.eval_interval." if name.startswith("eval/") else suggest(name, logged, "Try return.")
        raise UserError(f"sweep.metric.name is {name!r}, which these runs do not log. {hint}")


def _has_auxiliary_losses(settings: Settings) -> bool:
    return settings.agent.network_class().auxiliary_losses is not Model.auxiliary_losses


def _logged_metrics(settings: Settings) -> list[str]:
    """Return the names of the metrics that a run with these settings can be judged by."""
    # The statistics give their own names when they report on an empty frame.
    one_agent = Frame.zeros(1)
    one_agent.agents["id"] = 1
    names = [*EpisodeStatistics(1).report(one_agent), "SPS"]
    names += [f"losses/{loss}" for loss in settings.learner.losses or ()]
    for source, losses in settings.learner.imitation_losses.items():
        if getattr(settings.imitation, source):
            names += [f"losses/{loss}" for loss in losses]

    games = [setup.game for setup in settings.env.setups]
    if settings.env.game != DEFAULT_GAME:
        names += game_statistics(Frame.zeros().worlds, games)
    has_opponent_pool = any(settings.train.pool_kernel)
    if has_opponent_pool:
        names += ["pool/length", "pool/max_progress", "pool/win_rate"]
        names += [f"games/{game.name}/win_rate" for game in games if game.goal]
    if settings.train.eval_interval:
        names += ["eval/score", "eval/task_progress", "eval/length"]
    return names
