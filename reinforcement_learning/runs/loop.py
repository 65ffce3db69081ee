"""A training run from start to stop: updates, metrics, checkpoints and interruptions."""

import functools
import logging
import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from nmmo_common.signals import defer_stop_signals
from reinforcement_learning.hardware.ranks import Ranks
from reinforcement_learning.populations.metrics import population_lines
from reinforcement_learning.populations.trainer import AnyTrainer, PopulationTrainer
from reinforcement_learning.runs.callbacks import Callbacks
from reinforcement_learning.runs.checkpoints import Checkpoints, PolicyFiles, checkpoint_is_due, explaining_write_errors
from reinforcement_learning.runs.display import Display
from reinforcement_learning.runs.run_files import METRICS_FILE
from reinforcement_learning.runs.run_folder import RunFolder
from reinforcement_learning.trainer import Trainer

log = logging.getLogger(__name__)

GRACE_SECONDS = 5  # How long a signal waits for the update under way before that is abandoned
_POLL_SECONDS = 0.2


class _UpdateAbandoned(Exception):
    """A signal has waited too long for an update to end."""


class _Triggers(NamedTuple):
    """The reasons, after an update, to stop or to save. They depend on clocks and signals, so ranks may disagree."""

    stop_signal: int  # 0 if there was none
    is_out_of_time: bool
    is_save_due: bool

    def on_any_rank(self, ranks: Ranks) -> "_Triggers":
        by_rank = ranks.all_gather(self)
        return _Triggers(*map(max, zip(*by_rank, strict=True)))


def train(
    trainer: AnyTrainer, run: RunFolder, display: Display, callbacks: Callbacks, policies: Sequence[PolicyFiles]
) -> int | None:
    """Train until the steps or the time are used up, and return the number of any signal that stopped it sooner.

    Every rank calls this.
    """
    settings = trainer.settings
    ranks = trainer.ranks
    checkpoints = Checkpoints(trainer, run, policies)
    for files in policies:
        files.evaluate_latest(is_last=trainer.finished)  # The run may have stopped before this evaluation ended.

    last_saved = time.monotonic()
    deadline = last_saved + 60 * (settings.max_minutes or math.inf)
    is_stopping = trainer.finished
    stop_signal = 0

    # torchrun's ranks can stop only together, between updates. The leader of local ranks ends the others when it stops.
    can_stop_midway = ranks.count == 1 or (ranks.are_local and ranks.is_leader)

    # `signals` holds the time at which each signal arrived, by its number.
    with defer_stop_signals() as signals, display:

        def on_progress(phase: str, done: float) -> None:
            if can_stop_midway and signals and time.monotonic() > min(signals.values()) + GRACE_SECONDS:
                raise _UpdateAbandoned
            display.show_phase(phase, done)

        while not is_stopping:
            _renew_opponents_if_due(trainer, checkpoints)
            try:
                metrics = trainer.update(on_progress)
            except _UpdateAbandoned:
                _export_last_saved(trainer, run)
                return next(iter(signals))
            ranks.run_on_leader(functools.partial(_log_update, trainer, run, metrics, callbacks))

            now = time.monotonic()
            triggers = _Triggers(
                stop_signal=next(iter(signals), 0),
                is_out_of_time=now >= deadline,
                is_save_due=now >= last_saved + settings.save_seconds,
            ).on_any_rank(ranks)
            stop_signal = triggers.stop_signal
            is_stopping = bool(stop_signal or triggers.is_out_of_time or trainer.finished)

            with_model = is_stopping or checkpoint_is_due(trainer)
            if with_model or triggers.is_save_due:
                checkpoints.save(with_model, is_last=is_stopping and not stop_signal)
                last_saved = now
            checkpoints.record_evaluations()
            display.show_update(metrics, deadline - now)

        # Wait for the evaluations that are still under way, unless a signal says to hurry.
        if any(files.evaluator for files in policies) and not stop_signal:
            display.show_phase("scoring", 0)
            while checkpoints.record_evaluations() and not signals:
                time.sleep(_POLL_SECONDS)
            stop_signal = next(iter(signals), 0)
            for files in policies:
                files.prune(trainer.seats.sources)
    return stop_signal or None


def policies_of(trainer: AnyTrainer, run: RunFolder) -> dict[str | None, tuple[Trainer, RunFolder]]:
    """Return the trainer and the folder of each of a run's populations, by name. A single policy has the name None."""
    if isinstance(trainer, PopulationTrainer):
        return {name: (population, run.of_population(name)) for name, population in trainer.populations.items()}
    return {None: (trainer, run)}


def restore_run(trainer: AnyTrainer, run: RunFolder, state: dict[str, Any] | None) -> None:
    """Bring the trainer and the folder to the saved state, if there is one. Every rank calls this."""
    trainer.seats.pool.run_folder = run.path
    for source in trainer.seats.pool.outsiders():  # So that a bad file is found now, and not hours in
        trainer.seats.load_opponent(source, 0)
    if state:
        trainer.load_state_dict(state)
        log.info("Continuing from update %d, at %s steps.", trainer.updates, f"{trainer.agent_steps:,}")

    def repair_folder() -> None:
        policies = policies_of(trainer, run).values()
        for folder in {run, *(folder for _, folder in policies)}:
            folder.path.mkdir(parents=True, exist_ok=True)
            folder.rewind(trainer.updates)
        # The run may have been killed between its state and its policy files, or one of those may be damaged.
        has_a_model = any(folder.model_path(trainer.updates).exists() for _, folder in policies)
        if state and (trainer.finished or checkpoint_is_due(trainer) or has_a_model):
            for own_trainer, folder in policies:
                folder.save_model(own_trainer.policy, trainer.updates)

    trainer.ranks.run_on_leader(repair_folder)


def _renew_opponents_if_due(trainer: AnyTrainer, checkpoints: Checkpoints) -> None:
    ranks = trainer.ranks
    if any(ranks.all_gather(trainer.seats.needs_opponents(trainer.updates))):
        members = ranks.run_on_leader(lambda: trainer.seats.pool.members(checkpoints.past_selves))
        trainer.seats.draw_opponents(members, trainer.updates)


def _log_update(trainer: AnyTrainer, run: RunFolder, metrics: dict[str, Any], callbacks: Callbacks) -> None:
    """Write an update's metrics to the run's folder, and tell the callbacks."""
    with explaining_write_errors(run):
        for population, line in population_lines(metrics).items():
            run.of_population(population).append(METRICS_FILE, line)
        run.append(METRICS_FILE, metrics)
    if callbacks.wanting("on_episode_end"):
        for life in trainer.ended_lives():
            callbacks.tell("on_episode_end", life)
    callbacks.tell("on_update", metrics)


def _export_last_saved(trainer: AnyTrainer, run: RunFolder) -> None:
    """Write the policy files of the last saved state, since the weights in memory are from the middle of an update."""
    state = run.load_state()
    if not state:
        return
    for population, (own_trainer, folder) in policies_of(trainer, run).items():
        own_state = state["populations"][population] if population else state
        update, agent_steps, *_ = own_state["counters"]
        own_trainer.policy.agent_step = agent_steps
        own_trainer.policy.network.load_state_dict(own_state["weights"])
        folder.save_model(own_trainer.policy, update)
