"""One trial: a run with some settings changed, and the figure by which it is judged."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nmmo_common.errors import UserError, suggest
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.config.settings import Settings
from nmmo_lab.workflows.training import run_training
from nmmo_sim.frame import Frame
from nmmo_sim.games import DEFAULT_GAME
from reinforcement_learning.collection.episode_statistics import EpisodeStatistics, game_statistics
from reinforcement_learning.runs.run_files import EVALUATIONS_FILE, METRICS_FILE, read_lines
from reinforcement_learning.trainer import LossNotFinite

log = logging.getLogger(__name__)

_JUDGED_SHARE = 0.2


def trial_request(base: TrainingRequest, values: Mapping[str, Any], run: Path) -> TrainingRequest:
    """Raises a UserError if the values do not fit together."""
    flags = {name: dict(section) for name, section in base.flags.items()}
    for name, value in {**values, "train.data_dir": str(run.parent)}.items():
        section, _, key = name.partition(".")
        flags.setdefault(section, {})[key] = value
    trial = base.resolved_again(flags, base.settings.run.preset)  # the same preset, whatever is varied
    options = replace(base.options, exp_name=run.name)
    return replace(trial, options=options, stored=None)


def check_metric(name: str, settings: Settings) -> None:
    agent = Frame.zeros(1)
    agent.agents["id"] = 1
    logged = [*EpisodeStatistics(1).report(agent), "SPS"]
    if settings.learner.losses is not None:
        logged += [f"losses/{loss}" for loss in settings.learner.losses]
    elif name.startswith("losses/"):  # A user's learner does not say beforehand what it logs.
        logged.append(name)
    logged += ["pool/length", "pool/max_progress", "pool/win_rate"] * any(settings.train.pool_kernel)
    games = [setup.game for setup in settings.env.setups]
    logged += [*game_statistics(Frame.zeros().worlds, games)] * (settings.env.game != DEFAULT_GAME)
    logged += [f"games/{game.name}/win_rate" for game in games if game.goal and any(settings.train.pool_kernel)]
    logged += ["eval/score", "eval/task_progress", "eval/length"] * bool(settings.train.eval_interval)
    if name not in logged:
        hint = "Set train.eval_interval." if name.startswith("eval/") else suggest(name, logged, "Try return.")
        raise UserError(f"sweep.metric.name is {name!r}, which these runs do not log. {hint}")


def judge(run: Path, metric: str) -> float | None:
    """The last evaluation's figure, or else the mean over the last fifth of the updates that have it."""
    if metric.startswith("eval/"):
        return next(
            (line[metric.removeprefix("eval/")] for line in list(read_lines(run / EVALUATIONS_FILE))[-1:]), None
        )
    lines = [line for line in read_lines(run / METRICS_FILE) if line.get(metric) is not None]
    lines = lines[-max(1, round(_JUDGED_SHARE * len(lines))) :]
    by_lives = metric in ("length", "return") or metric.startswith("stats/")
    weights = [line["agent_episodes"] if by_lives else 1 for line in lines]
    return float(np.average([line[metric] for line in lines], weights=weights)) if lines else None


def run_trial(request: TrainingRequest, run: Path, metric: str, label: str) -> tuple[int, float | None]:
    """The exit code if a signal stopped it, or else 0, and its figure if it gave one."""
    try:
        if stopped := run_training(request):
            return stopped, None
    except LossNotFinite:
        log.warning("Trial %s failed: its loss was not finite.", label)
        return 0, None
    if (value := judge(run, metric)) is None:
        log.warning("Trial %s logged no %s. Train for longer.", label, metric)
    return 0, value
