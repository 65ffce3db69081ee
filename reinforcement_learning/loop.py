"""A training run from start to stop: updates, metrics, checkpoints and interruptions."""

import logging
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agent_zoo.policy_file import policy_files
from nmmo_sim.errors import UserError
from reinforcement_learning.display import Display
from reinforcement_learning.run_folder import METRICS_FILE, TASK_METRICS_FILE, RunFolder
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trainer import Trainer

log = logging.getLogger(__name__)

SAVE_SECONDS = 60  # the most finished work that a kill can cost
GRACE_SECONDS = 5  # how long a signal waits for the update under way


class _UpdateAbandoned(Exception):
    pass


@contextmanager
def _noting_signals() -> Iterator[dict[int, float]]:
    """Ctrl-C and SIGTERM are noted, with their time, instead of ending the process. A second Ctrl-C does end it."""
    received: dict[int, float] = {}

    def note(number: int, _frame: object) -> None:
        # Launchers pass a terminal's Ctrl-C on, so one press can arrive twice at once.
        if time.monotonic() - received.setdefault(number, time.monotonic()) > 0.5 and number == signal.SIGINT:
            raise KeyboardInterrupt

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _given_opponents(settings: TrainSettings) -> list[str]:
    files = [] if settings.pool_dir is None else policy_files(Path(settings.pool_dir).expanduser())
    if settings.pool_dir is not None and not files:
        raise UserError(f"train.pool_dir, {settings.pool_dir}, holds no policy files (*.pt).")
    return [*map(str, files), *settings.pool_yardsticks]


def _past_selves(trainer: Trainer, run: RunFolder) -> list[str]:
    """The regular checkpoints. Those written on stopping would make a continued run differ."""
    if not run.models():  # the first opponent is the learner as it starts
        run.save_model(trainer.policy, trainer.updates)
    regular = map(run.model_path, range(0, trainer.updates + 1, trainer.settings.checkpoint_interval))
    return [str(path) for path in [path for path in regular if path.exists()] or run.models()]


def _checkpoint(trainer: Trainer, run: RunFolder, with_model: bool) -> None:
    if with_model and (results := trainer.task_results.drain()):
        run.append(TASK_METRICS_FILE, {"update": trainer.updates, **results})
    # The state goes first: a policy file is never ahead of what can be continued.
    run.save_state(trainer.state_dict())
    if with_model:
        run.save_model(trainer.policy, trainer.updates)


def prepare(trainer: Trainer, run: RunFolder, state: dict[str, Any] | None) -> None:
    """Bring the trainer and the folder to the saved state, if there is one."""
    for source in _given_opponents(trainer.settings):  # a bad file is found now, not hours in
        trainer.seats.load_opponent(source, 0)
    if state:
        trainer.load_state_dict(state)
        log.info("Continuing from update %d, at %s steps.", trainer.updates, f"{trainer.agent_steps:,}")
        finished = trainer.agent_steps >= trainer.settings.total_timesteps
        if finished or trainer.updates % trainer.settings.checkpoint_interval == 0:
            run.save_model(trainer.policy, trainer.updates)  # in case it was killed just before
    run.rewind(trainer.updates)


def _export_last_saved(trainer: Trainer, run: RunFolder) -> None:
    if state := run.load_state():
        update, trainer.policy.agent_step, *_ = state["counters"]
        trainer.policy.network.load_state_dict(state["weights"])
        run.save_model(trainer.policy, update)


def train(trainer: Trainer, run: RunFolder, display: Display) -> int | None:
    """Train until the steps or the time are used up. Returns the number of a signal that stopped it sooner."""
    settings = trainer.settings
    began = saved = time.monotonic()
    deadline = began + 60 * (settings.max_minutes or float("inf"))
    stopping = trainer.agent_steps >= settings.total_timesteps

    with _noting_signals() as signals, display:

        def on_progress(phase: str, done: float) -> None:
            if signals and time.monotonic() > min(signals.values()) + GRACE_SECONDS:
                raise _UpdateAbandoned
            display.show_phase(phase, done)

        while not stopping:
            if trainer.seats.needs_opponents(trainer.updates):
                trainer.seats.draw_opponents(_given_opponents(settings) or _past_selves(trainer, run), trainer.updates)
            try:
                metrics = trainer.update(on_progress)
            except _UpdateAbandoned:
                _export_last_saved(trainer, run)
                break
            run.append(METRICS_FILE, metrics)
            now = time.monotonic()
            stopping = bool(signals) or now >= deadline or trainer.agent_steps >= settings.total_timesteps
            with_model = stopping or trainer.updates % settings.checkpoint_interval == 0
            if with_model or now >= saved + SAVE_SECONDS:
                _checkpoint(trainer, run, with_model)
                saved = now
            display.show_update(metrics, deadline - now)
    return next(iter(signals), None)
