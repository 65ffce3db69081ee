"""A training run from start to stop: updates, metrics, checkpoints and interruptions."""

import logging
import time
from pathlib import Path
from typing import Any

from agent_zoo.core.policies.policy_file import policy_files
from nmmo_common.errors import UserError
from nmmo_common.signals import defer_stop_signals
from reinforcement_learning.runs.best_policy import BestPolicy
from reinforcement_learning.runs.callbacks import Callbacks
from reinforcement_learning.runs.checkpoints import Checkpoints, Evaluator, cannot_write, checkpoint_is_due
from reinforcement_learning.runs.display import Display
from reinforcement_learning.runs.run_files import METRICS_FILE
from reinforcement_learning.runs.run_folder import RunFolder
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trainer import Trainer

log = logging.getLogger(__name__)

GRACE_SECONDS = 5  # how long a signal waits for the update under way


class _UpdateAbandoned(Exception):
    pass


def _given_opponents(settings: TrainSettings) -> list[str]:
    files = [] if settings.pool_dir is None else policy_files(Path(settings.pool_dir).expanduser())
    if settings.pool_dir is not None and not files:
        raise UserError(f"train.pool_dir, {settings.pool_dir}, holds no policy files (*.pt).")
    return [*map(str, files), *settings.pool_yardsticks]


def restore_run(trainer: Trainer, run: RunFolder, state: dict[str, Any] | None) -> None:
    """Bring the trainer and the folder to the saved state, if there is one."""
    settings, trainer.seats.run_folder = trainer.settings, run.path
    for source in _given_opponents(settings):  # a bad file is found now, not hours in
        trainer.seats.load_opponent(source, 0)
    if state:
        trainer.load_state_dict(state)
        log.info("Continuing from update %d, at %s steps.", trainer.updates, f"{trainer.agent_steps:,}")

    def tidy() -> None:
        run.rewind(trainer.updates)
        due = trainer.finished or checkpoint_is_due(trainer)
        if state and (due or run.model_path(trainer.updates).exists()):
            run.save_model(trainer.policy, trainer.updates)  # in case it was killed just before, or is damaged

    trainer.ranks.run_on_leader(tidy)


def _export_last_saved(trainer: Trainer, run: RunFolder) -> None:
    if state := run.load_state():
        update, trainer.policy.agent_step, *_ = state["counters"]
        trainer.policy.network.load_state_dict(state["weights"])
        run.save_model(trainer.policy, update)


def _report(trainer: Trainer, run: RunFolder, metrics: dict[str, Any], callbacks: Callbacks) -> None:
    try:
        run.append(METRICS_FILE, metrics)
    except OSError as error:
        raise UserError(cannot_write(run, error)) from error
    if callbacks.wanting("on_episode_end"):
        for episode in trainer.ended_lives():
            callbacks.tell("on_episode_end", episode)
    callbacks.tell("on_update", metrics)


def train(
    trainer: Trainer,
    run: RunFolder,
    display: Display,
    callbacks: Callbacks,
    evaluator: Evaluator | None = None,
    best: BestPolicy | None = None,
) -> int | None:
    """Train until the steps or the time are used up. Returns the number of a signal that stopped it sooner."""
    settings, ranks = trainer.settings, trainer.ranks
    checkpoints = Checkpoints(trainer, run, callbacks, evaluator, best)
    checkpoints.evaluate_latest(last=trainer.finished)
    began = saved = time.monotonic()
    deadline = began + 60 * (settings.max_minutes or float("inf"))
    stopping, stop_signal = trainer.finished, None

    with defer_stop_signals() as signals, display:

        def on_progress(phase: str, done: float) -> None:
            # Several ranks can stop only together, between updates.
            if ranks.count == 1 and signals and time.monotonic() > min(signals.values()) + GRACE_SECONDS:
                raise _UpdateAbandoned
            display.show_phase(phase, done)

        while not stopping:
            if any(ranks.all_gather(trainer.seats.needs_opponents(trainer.updates))):
                candidates = ranks.run_on_leader(lambda: _given_opponents(settings) or checkpoints.past_selves())
                trainer.seats.draw_opponents(candidates, trainer.updates)
            try:
                metrics = trainer.update(on_progress)
            except _UpdateAbandoned:
                _export_last_saved(trainer, run)
                return next(iter(signals))
            ranks.run_on_leader(lambda: _report(trainer, run, metrics, callbacks))  # noqa: B023

            now = time.monotonic()
            wishes = ranks.all_gather((next(iter(signals), 0), now >= deadline, now >= saved + settings.save_seconds))
            stop_signal, out_of_time, save_due = map(max, zip(*wishes, strict=True))
            stopping = bool(stop_signal or out_of_time or trainer.finished)
            if stopping or save_due or checkpoint_is_due(trainer):
                checkpoints.save(with_model=stopping or checkpoint_is_due(trainer), last=stopping and not stop_signal)
                saved = now
            checkpoints.note_evaluations()
            display.show_update(metrics, deadline - now)

        if evaluator and not stop_signal:
            display.show_phase("scoring", 0)
            while checkpoints.note_evaluations() and not signals:
                time.sleep(0.2)
            stop_signal = next(iter(signals), None)
            checkpoints.tidy(trainer.seats.sources)
    return stop_signal or None
