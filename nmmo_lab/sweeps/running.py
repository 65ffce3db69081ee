"""A sweep on Optuna. Its study is a file in its folder, so any number of workers can share it."""

import itertools
import json
import logging
import math
import shlex
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from nmmo_common.errors import UserError
from nmmo_common.files import write_text
from nmmo_common.imports import import_extra
from nmmo_lab.config.request import Request
from nmmo_lab.config.settings import DEFAULT_SWEEP
from nmmo_lab.sweeps.space import Space, read_space
from nmmo_lab.sweeps.trials import as_flags, check_metric, judge, trial_request
from nmmo_lab.training import run_training
from nmmo_sim.worlds import derive_seed
from reinforcement_learning.trainer import LossNotFinite

log = logging.getLogger(__name__)

STUDY_FILE, STUDY_VERSION, BEST_FILE = "study.log", 1, "best_settings.json"
_MOST_MISFITS, _MOST_GRID_POINTS = 200, 100_000


class Sweep:
    def __init__(self, request: Request, space: Space, folder: Path) -> None:
        self._request, self._space, self.folder = request, space, folder
        self._optuna = optuna = import_extra("optuna", "sweeps")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._states, self._wanted = optuna.trial.TrialState, request.options.trials or space.trials
        if (
            space.method == "grid"
            and math.prod(len(p.choices or ()) for p in space.parameters.values()) > _MOST_GRID_POINTS
        ):
            raise UserError(f"The sweep's grid has more than {_MOST_GRID_POINTS:,} points. Use the method random.")
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(folder / ".study.lock")
        with self._lock:
            self._study = self._open_study()

    def _open_study(self) -> Any:
        journal, space = self._optuna.storages.journal, self._space
        # All writing is under our lock, which a killed worker gives up at once. Optuna's own would linger.
        backend = journal.JournalFileBackend(str(self.folder / STUDY_FILE), lock_obj=self._lock)
        study = self._optuna.create_study(
            study_name="sweep",
            storage=journal.JournalStorage(backend),
            direction=space.metric.goal,
            load_if_exists=True,
        )
        parameters = {name: parameter.model_dump(mode="json") for name, parameter in space.parameters.items()}
        what = {
            "version": STUDY_VERSION,
            "agent": self._request.settings.agent.name,
            "metric": space.metric.model_dump(),
        }
        for key, value in (what | {"parameters": parameters}).items():
            if key not in study.user_attrs:
                study.set_user_attr(key, value)
            elif study.user_attrs[key] != value:
                raise UserError(f"The sweep in {self.folder} has another `{key}`. Put that back, or choose another -n.")
        return study

    def _trials(self, *states: str) -> list[Any]:
        return self._study.get_trials(deepcopy=False, states=[self._states[state] for state in states] or None)

    def _run_of(self, number: int) -> Path:
        return self.folder / f"trial_{number:04d}"

    def _ask(self) -> Any | None:
        """A new trial whose sizes fit together, unless there are enough."""
        samplers, space, problem = self._optuna.samplers, self._space, None
        for _ in range(_MOST_MISFITS):
            if len(self._trials("RUNNING", "COMPLETE", "FAIL")) >= self._wanted:
                return None
            drawn, kind = (
                len(self._trials()),
                samplers.TPESampler if space.method == "bayes" else samplers.RandomSampler,
            )
            self._study.sampler, fixed = kind(seed=derive_seed(self._request.settings.train.seed, drawn) % 2**32), {}
            if space.method == "grid":
                grid = itertools.product(*(range(len(p.choices or ())) for p in space.parameters.values()))
                if (point := next(itertools.islice(grid, drawn, None), None)) is None:
                    break
                fixed = dict(zip(space.parameters, point, strict=True))
                self._study.enqueue_trial(fixed)
            trial = self._study.ask()
            trial.set_user_attr("settings", values := space.draw(trial))
            try:
                trial_request(self._request, values, self._run_of(trial.number))
                return self._trials()[trial.number]
            except UserError as error:
                log.info("Not starting %s: %s", shlex.join(as_flags(values)), problem := error)
                self._study.tell(trial, state=self._states.PRUNED)
        if problem and (space.method != "grid" or not self._trials("RUNNING", "COMPLETE", "FAIL")):
            raise UserError(f"None of the sweep's settings fit together. The last: {problem}")
        return None

    def _take_trial(self, claim: ExitStack) -> Any | None:
        """One that was interrupted, or else a new one. It is this worker's until `claim` closes or the worker dies."""
        with self._lock:
            for trial in itertools.chain(self._trials("RUNNING"), iter(self._ask, None)):
                if "settings" not in trial.user_attrs:  # its worker died while drawing it
                    self._study.tell(trial.number, state=self._states.PRUNED)
                    continue
                with suppress(Timeout):
                    claim.enter_context(FileLock(self.folder / f".trial_{trial.number}.lock", blocking=False))
                    return trial
        return None

    def _play(self, trial: Any) -> int:
        values, run, metric = trial.user_attrs["settings"], self._run_of(trial.number), self._space.metric.name
        log.info("Trial %d: %s", trial.number, shlex.join(as_flags(values)))
        try:
            if stopped := run_training(trial_request(self._request, values, run)):
                return stopped
            if (value := judge(run, metric)) is None:
                log.warning("Trial %d logged no %s. Train for longer.", trial.number, metric)
        except LossNotFinite:
            log.warning("Trial %d failed: its loss was not finite.", trial.number)
            value = None
        with self._lock:
            self._study.tell(trial.number, value, self._states.FAIL if value is None else None)
        return 0

    def work(self) -> int:
        while True:
            with ExitStack() as claim:
                if (trial := self._take_trial(claim)) is None:
                    return self._report()
                if stopped := self._play(trial):
                    log.info("The same command continues the sweep.")
                    return stopped

    def _report(self) -> int:
        with self._lock:
            done, running, metric = self._trials("COMPLETE"), len(self._trials("RUNNING")), self._space.metric.name
            if not done and not running:
                raise UserError(f"No trial in {self.folder} gave a value for {metric}. See the lines above.")
            if running:
                log.info("Other workers are still on %d trials.", running)
            if done:
                best = self._study.best_trial
                facts = {"version": STUDY_VERSION, "trial": best.number, "metric": metric, "value": best.value}
                write_text(
                    self.folder / BEST_FILE, json.dumps(facts | {"settings": best.user_attrs["settings"]}) + "\n"
                )
                print(f"The best of {len(done)} trials is {self._run_of(best.number)}, with {metric} {best.value:.4g}:")
                print(f"  {shlex.join(as_flags(best.user_attrs['settings']))}")
        return 0


def run_sweep(request: Request) -> int:
    file, settings = request.file, request.settings
    content, origin = (
        (file.sweep, str(file.path)) if file and file.sweep is not None else (DEFAULT_SWEEP, "The default")
    )
    space = read_space(content, settings.agent, origin)
    check_metric(space.metric.name, settings)
    request.load_tasks(settings.run.curriculum)
    if request.stored:
        raise UserError(f"{request.stored.path.parent} is a run, not a sweep. Choose another -n.")
    name = request.options.exp_name or f"{Path(space.name).name}_{settings.agent.name}"
    folder = Path(settings.train.data_dir).expanduser() / name
    if request.options.wandb_sweep:
        from nmmo_lab.sweeps.on_wandb import run_wandb_sweep

        return run_wandb_sweep(request, space, folder)
    return Sweep(request, space, folder).work()
