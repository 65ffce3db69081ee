"""A sweep whose trials W&B's server chooses."""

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
from nmmo_lab.experiments.sweeps.space import SearchSpace
from nmmo_lab.experiments.sweeps.trials import run_trial, trial_request
from reinforcement_learning.runs.trackers import wandb_is_set_up

log = logging.getLogger(__name__)


def _for_wandb(space: SearchSpace, trials: int | None) -> dict[str, Any]:
    """Nothing is left to W&B's defaults, which are not ours."""
    parameters = {
        name: parameter.model_dump(mode="json", exclude_unset=True) for name, parameter in space.spelled_out().items()
    }
    sweep = {"name": space.name, "method": space.method, "metric": space.metric.model_dump(), "parameters": parameters}
    return (
        sweep | {"run_cap": trials or space.trials} | ({"description": space.description} if space.description else {})
    )


def _drawn_values() -> dict[str, Any]:
    """From the file that W&B's agent writes. Starting a run to read them would count one that does not fit."""
    content = yaml.safe_load(Path(os.environ["WANDB_SWEEP_PARAM_PATH"]).read_text())
    return {name: entry["value"] for name, entry in content.items() if isinstance(entry, dict)}


class _Worker:
    """W&B's agent calls `trial` on a thread of its own, where no signal arrives, and hides what it raises."""

    def __init__(self, request: TrainingRequest, space: SearchSpace, folder: Path) -> None:
        self._request, self._space, self._folder = request, space, folder
        self._playing = threading.Lock()
        self._error: BaseException | None = None
        self._signals: dict[int, float] = {}
        self.values: list[float | None] = []  # one for each trial that has ended

    def _play(self) -> None:
        name = os.environ["WANDB_RUN_ID"]
        values = {key: value for key, value in _drawn_values().items() if key in self._space.parameters}
        try:
            own = trial_request(self._request, values, run := self._folder / f"trial_{name}")
        except UserError as error:
            log.info("Not starting this trial: %s", error)
            self.values.append(None)
            return
        self.values.append(run_trial(own, run, self._space.metric.name, name)[1])

    @property
    def _is_stopping(self) -> bool:
        return bool(self._signals or self._error)

    def trial(self) -> None:
        with self._playing:
            try:
                if not self._is_stopping:
                    self._play()
            except Exception as error:
                if type(error) is Exception:  # how the agent ends a run that was stopped on W&B's page
                    raise
                self._error = error
        if self._is_stopping:
            threading.Event().wait()  # or the agent would take another trial from the server as the process ends

    def work(self, agent: Callable[[], None]) -> int:
        """The main thread only waits, and notes the signals for the trial."""

        def run_agent() -> None:
            try:
                agent()
            except Exception as error:
                self._error = error

        with defer_stop_signals() as self._signals:
            (thread := threading.Thread(target=run_agent, daemon=True)).start()
            while thread.is_alive() and (self._playing.locked() or not self._is_stopping):
                thread.join(0.1)
        if self._error:
            raise self._error
        return 128 + next(iter(self._signals)) if self._signals else 0


def run_wandb_sweep(request: TrainingRequest, space: SearchSpace, folder: Path, trials: int | None, given: str) -> int:
    if request.options.no_track or not wandb_is_set_up():
        raise UserError("--wandb-sweep needs W&B. Run `wandb login` and leave out --no-track, or sweep without it.")
    wandb, place = import_extra("wandb", "tracking"), request.settings.wandb
    where = {"entity": place.entity, "project": place.project or os.environ.get("WANDB_PROJECT", "nmmo-lab")}
    folder.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("WANDB_DIR", str(folder.resolve()))
    worker = _Worker(request, space, folder)
    try:
        sweep = wandb.sweep(_for_wandb(space, trials), **where) if given == "new" else given
        log.info("More workers can join with --wandb-sweep %s", sweep)
        stopped = worker.work(lambda: wandb.agent(sweep, worker.trial, count=trials or space.trials, **where))
    except wandb.errors.Error as error:
        raise UserError(f"W&B refused the sweep: {' '.join(str(error).split())[:200]}") from error
    if stopped:
        log.info("To continue the sweep, run the same command with --wandb-sweep %s", sweep)
    elif worker.values and all(value is None for value in worker.values):
        raise UserError(f"No trial in {folder} gave a value for {space.metric.name}. See the lines above.")
    return stopped
