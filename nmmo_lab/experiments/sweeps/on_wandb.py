"""A sweep whose trials W&B's server chooses. W&B's own agent takes the place of the loop in `runner.py`.

A worker first continues the sweep's stopped trials that the folder has recorded, and then asks the server for more.
"""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import yaml

from nmmo_common.errors import UserError
from nmmo_common.imports import import_extra
from nmmo_common.signals import defer_stop_signals
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.experiments.conditions import conditions_of
from nmmo_lab.experiments.runner import exit_code_after, try_to_claim
from nmmo_lab.experiments.sweeps.space import SearchSpace
from nmmo_lab.experiments.sweeps.trials import has_begun, no_value_error, run_trial, trial_request
from nmmo_lab.experiments.sweeps.wandb_record import WandbRecord, WandbTrial
from reinforcement_learning.hardware.memory import TooLargeForMemory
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
        sweep_id: The sweep to join, or "new" for the one that this command creates when it is first run.
    """
    if request.options.no_track or not wandb_is_set_up():
        raise UserError("--wandb-sweep needs W&B. Run `wandb login` and leave out --no-track, or sweep without it.")
    wandb = import_extra("wandb", "tracking")
    entity = request.settings.wandb.entity
    project = request.settings.wandb.project or os.environ.get("WANDB_PROJECT", "nmmo-lab")
    folder.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("WANDB_DIR", str(folder.resolve()))

    record = WandbRecord(folder, conditions_of(request, varied=space.parameters))
    worker = _WandbWorker(request, space, folder, record)

    def work() -> None:
        worker.continue_stopped_trials(wandb)
        # In a sweep of this command's own, the trials of its earlier attempts count too.
        num_wanted = num_trials - len(record.trials()) if sweep_id == "new" else num_trials
        while num_wanted > 0 and not worker.is_stopping:
            worker.num_repeats = 0
            wandb.agent(record.sweep_id, worker.on_trial, entity=entity, project=project, count=num_wanted)
            num_wanted = worker.num_repeats

    try:
        if sweep_id == "new":
            config = wandb_sweep_config(space, num_trials)
            search = {"config": config, "entity": entity, "project": project}
            record.begin(search, create=lambda: wandb.sweep(config, entity=entity, project=project))
        else:
            record.join(sweep_id)
        log.info("More workers can join with --wandb-sweep %s", record.sweep_id)
        exit_code = worker.run(work)
    except wandb.errors.Error as error:
        reason = " ".join(str(error).split())[:_MAX_REASON_LENGTH]
        raise UserError(f"W&B refused the sweep: {reason}") from error

    if exit_code:
        log.info("The same command continues the sweep %s, and its stopped trial.", record.sweep_id)
        return exit_code
    trials = record.trials().values()
    if trials and all(trial.has_ended and trial.metric_value is None for trial in trials):
        raise no_value_error(folder, space.metric.name)
    return 0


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
        num_repeats: How many of the agent's trials were known already. The server hands a stopped trial out again.
    """

    def __init__(self, request: TrainingRequest, space: SearchSpace, folder: Path, record: WandbRecord) -> None:
        self._request = request
        self._space = space
        self._folder = folder
        self._record = record
        self._trial_in_progress = threading.Lock()
        self._error: BaseException | None = None
        self._signals: dict[int, float] = {}
        self.num_repeats = 0

    def run(self, work: Callable[[], None]) -> int:
        """Run `work` on a thread until it ends or the worker must stop, and return 0 or the exit code of a signal.

        The main thread only waits, and receives the signals on behalf of the trial, which then saves itself.
        """

        def run_work() -> None:
            try:
                work()
            except Exception as error:
                self._error = error

        with defer_stop_signals() as signals:
            self._signals = signals
            agent_thread = threading.Thread(target=run_work, daemon=True)
            agent_thread.start()
            while agent_thread.is_alive() and (self._trial_in_progress.locked() or not self.is_stopping):
                agent_thread.join(_POLL_SECONDS)
        if self._error:
            raise self._error
        return exit_code_after(self._signals)

    def continue_stopped_trials(self, wandb: Any) -> None:
        """Train the recorded trials that have not ended. After a kill, the server would never hand them out again."""
        for trial in self._record.trials().values():
            with self._trial_in_progress:
                if not trial.has_ended and not self.is_stopping:
                    with _environment_of(trial, wandb):
                        self._train_trial(trial, unless_ended=True)

    def on_trial(self) -> None:
        """Train the trial that W&B's agent has just been given."""
        with self._trial_in_progress:
            try:
                self._train_trial(self._trial_from_agent(), unless_ended=False)
            except Exception as error:
                # With a bare Exception, the agent ends a run that was stopped on W&B's page. The sweep goes on.
                if type(error) is Exception:
                    raise
                self._error = error
        if self.is_stopping:
            # This never returns, or the agent would take another trial from the server while the process ends.
            threading.Event().wait()

    @property
    def is_stopping(self) -> bool:
        return bool(self._signals or self._error)

    def _trial_from_agent(self) -> WandbTrial:
        """Return the agent's current trial. It is recorded at once, so that it is not lost if the worker stops."""
        known = self._record.trials().get(os.environ["WANDB_RUN_ID"])
        if known:
            self.num_repeats += 1
            return known
        trial = WandbTrial(
            run_id=os.environ["WANDB_RUN_ID"],
            sweep=os.environ["WANDB_SWEEP_ID"],
            entity=os.environ.get("WANDB_ENTITY"),
            project=os.environ.get("WANDB_PROJECT"),
            values={name: value for name, value in _values_from_agent().items() if name in self._space.parameters},
        )
        self._record.enter(trial)
        return trial

    def _train_trial(self, trial: WandbTrial, unless_ended: bool) -> None:
        """Train a trial and record how it ended, unless another worker has claimed it.

        One that has ended trains no further, but opening it tells the server once more that it is finished.
        """
        with ExitStack() as claim:
            if self.is_stopping or not try_to_claim(self._folder / f".trial_{trial.run_id}.lock", claim):
                return
            if unless_ended and self._record.trials()[trial.run_id].has_ended:
                return
            try:
                has_ended, metric_value = self._outcome_of(trial)
            except Exception as error:
                if type(error) is Exception:  # It was stopped on W&B's page, and so must not be continued.
                    self._record.enter(trial.model_copy(update={"has_ended": True}))
                raise
            if has_ended:
                self._record.enter(trial.model_copy(update={"has_ended": True, "metric_value": metric_value}))

    def _outcome_of(self, trial: WandbTrial) -> tuple[bool, float | None]:
        """Train a trial. Return whether it has ended, and its metric if it gave one."""
        run = self._folder / f"trial_{trial.run_id}"
        try:
            request = trial_request(self._request, trial.values, run)
        except UserError as problem:
            log.info("Not starting this trial: %s", problem)
            return True, None
        try:
            exit_code, metric_value = run_trial(request, run, self._space.metric.name, trial.run_id)
        except TooLargeForMemory as problem:
            log.warning("Not training trial %s here: %s", trial.run_id, problem)
            return not has_begun(run), None
        return exit_code == 0, metric_value


@contextmanager
def _environment_of(trial: WandbTrial, wandb: Any) -> Iterator[None]:
    """Set the variables by which W&B's agent would tell the client which run of which sweep it is to log to."""
    variables = {
        "WANDB_RUN_ID": trial.run_id,
        "WANDB_SWEEP_ID": trial.sweep,
        "WANDB_ENTITY": trial.entity,
        "WANDB_PROJECT": trial.project,
    }
    with ExitStack() as stack:
        for name, value in variables.items():
            if value is None:
                continue
            if name in os.environ:
                stack.callback(os.environ.update, {name: os.environ[name]})
            else:
                stack.callback(os.environ.pop, name, None)
            os.environ[name] = value
        wandb.teardown()  # The client reads its environment only when it is set up.
        yield


def _values_from_agent() -> dict[str, Any]:
    """Return the values that W&B drew for the current trial, from the file that its agent writes.

    They could also be read from a W&B run, but starting one would count a trial whose values do not fit together.
    """
    content = yaml.safe_load(Path(os.environ["WANDB_SWEEP_PARAM_PATH"]).read_text())
    return {name: entry["value"] for name, entry in content.items() if isinstance(entry, dict)}
