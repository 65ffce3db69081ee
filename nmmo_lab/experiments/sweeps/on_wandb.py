"""A sweep whose trials W&B's server chooses. W&B's own agent takes the place of the loop in `runner.py`."""

import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from nmmo_common.errors import UserError
from nmmo_common.imports import import_extra
from nmmo_common.signals import defer_stop_signals
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.experiments.runner import exit_code_after
from nmmo_lab.experiments.sweeps.space import SearchSpace
from nmmo_lab.experiments.sweeps.trials import no_value_error, run_trial, trial_request
from reinforcement_learning.runs.trackers import wandb_is_set_up

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_MAX_REASON_LENGTH = 200


def run_wandb_sweep(request: TrainingRequest, space: SearchSpace, folder: Path, num_trials: int, sweep_id: str) -> int:
    """Train the trials that W&B's server hands out, and return 0 or the exit code of a signal.

    Args:
        request: What holds for all trials.
        space: What is searched.
        folder: Where the trials' runs go.
        num_trials: The most trials that this worker takes, and that a new sweep has.
        sweep_id: The sweep to join, or "new" to create one.
    """
    if request.options.no_track or not wandb_is_set_up():
        raise UserError("--wandb-sweep needs W&B. Run `wandb login` and leave out --no-track, or sweep without it.")
    wandb = import_extra("wandb", "tracking")
    entity = request.settings.wandb.entity
    project = request.settings.wandb.project or os.environ.get("WANDB_PROJECT", "nmmo-lab")
    folder.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("WANDB_DIR", str(folder.resolve()))

    worker = _WandbWorker(request, space, folder)
    try:
        if sweep_id == "new":
            sweep_id = wandb.sweep(wandb_sweep_config(space, num_trials), entity=entity, project=project)
        log.info("More workers can join with --wandb-sweep %s", sweep_id)
        exit_code = worker.run(
            lambda: wandb.agent(sweep_id, worker.on_trial, entity=entity, project=project, count=num_trials)
        )
    except wandb.errors.Error as error:
        reason = " ".join(str(error).split())[:_MAX_REASON_LENGTH]
        raise UserError(f"W&B refused the sweep: {reason}") from error

    if exit_code:
        log.info("To continue the sweep, run the same command with --wandb-sweep %s", sweep_id)
    elif worker.metric_values and all(value is None for value in worker.metric_values):
        raise no_value_error(folder, space.metric.name)
    return exit_code


def wandb_sweep_config(space: SearchSpace, num_trials: int) -> dict[str, Any]:
    """Return the sweep as W&B's server is told it. Nothing is left to W&B's defaults, which differ from ours."""
    parameters = {
        name: parameter.model_dump(mode="json", exclude_unset=True)
        for name, parameter in space.explicit_parameters().items()
    }
    config = {
        "name": space.name,
        "method": space.method,
        "metric": space.metric.model_dump(),
        "parameters": parameters,
        "run_cap": num_trials,
    }
    if space.description:
        config["description"] = space.description
    return config


class _WandbWorker:
    """Trains the trials of W&B's agent, and brings their errors and the process's signals to the main thread.

    The agent calls `on_trial` on a thread of its own, where no signal arrives, and it hides whatever that raises.

    Attributes:
        metric_values: The metric of each trial that has ended, or None for one that gave no value.
    """

    def __init__(self, request: TrainingRequest, space: SearchSpace, folder: Path) -> None:
        self._request = request
        self._space = space
        self._folder = folder
        self._trial_in_progress = threading.Lock()
        self._error: BaseException | None = None
        self._signals: dict[int, float] = {}
        self.metric_values: list[float | None] = []

    def run(self, wandb_agent: Callable[[], None]) -> int:
        """Run W&B's agent until it ends or the worker must stop, and return 0 or the exit code of a signal.

        The main thread only waits, and receives the signals on behalf of the trial, which then saves itself.
        """

        def run_agent() -> None:
            try:
                wandb_agent()
            except Exception as error:
                self._error = error

        with defer_stop_signals() as signals:
            self._signals = signals
            agent_thread = threading.Thread(target=run_agent, daemon=True)
            agent_thread.start()
            while agent_thread.is_alive() and (self._trial_in_progress.locked() or not self._is_stopping):
                agent_thread.join(_POLL_SECONDS)
        if self._error:
            raise self._error
        return exit_code_after(self._signals)

    def on_trial(self) -> None:
        """Train the trial that W&B's agent has just been given."""
        with self._trial_in_progress:
            try:
                if not self._is_stopping:
                    self.metric_values.append(self._train_trial())
            except Exception as error:
                # With a bare Exception, the agent ends a run that was stopped on W&B's page. The sweep goes on.
                if type(error) is Exception:
                    raise
                self._error = error
        if self._is_stopping:
            # This never returns, or the agent would take another trial from the server while the process ends.
            threading.Event().wait()

    @property
    def _is_stopping(self) -> bool:
        return bool(self._signals or self._error)

    def _train_trial(self) -> float | None:
        """Train the agent's current trial, and return its metric if it gave one."""
        run_id = os.environ["WANDB_RUN_ID"]
        run = self._folder / f"trial_{run_id}"
        values = {name: value for name, value in _values_from_agent().items() if name in self._space.parameters}
        try:
            request = trial_request(self._request, values, run)
        except UserError as error:
            log.info("Not starting this trial: %s", error)
            return None
        _, metric_value = run_trial(request, run, self._space.metric.name, run_id)
        return metric_value


def _values_from_agent() -> dict[str, Any]:
    """Return the values that W&B drew for the current trial, from the file that its agent writes.

    They could also be read from a W&B run, but starting one would count a trial whose values do not fit together.
    """
    content = yaml.safe_load(Path(os.environ["WANDB_SWEEP_PARAM_PATH"]).read_text())
    return {name: entry["value"] for name, entry in content.items() if isinstance(entry, dict)}
