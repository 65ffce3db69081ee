"""A sweep on Optuna. Its study is a file in its folder, so any number of workers can share it."""

import itertools
import json
import logging
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from nmmo_common.errors import UserError
from nmmo_common.files import write_text
from nmmo_common.imports import import_extra
from nmmo_common.locks import unlock_hint
from nmmo_lab.config.files import CONFIG_FILE, read_config
from nmmo_lab.config.flags import as_flags
from nmmo_lab.config.presets import SIZES, plain_preset
from nmmo_lab.config.request import TrainingRequest, preset_of_run
from nmmo_lab.config.settings import DEFAULT_SWEEP
from nmmo_lab.experiments.sweeps.conditions import changed_conditions, conditions_of, fixed_settings
from nmmo_lab.experiments.sweeps.space import SearchSpace, read_space
from nmmo_lab.experiments.sweeps.trials import check_metric, run_trial, trial_request
from nmmo_sim.worlds import derive_seed

log = logging.getLogger(__name__)

STUDY_FILE, STUDY_VERSION, BEST_FILE = "study.log", 1, "best_settings.json"
_MOST_MISFITS, _MOST_GRID_POINTS = 200, 100_000
_LOCK_SECONDS = 120  # a worker holds the study only to draw a trial or to enter a result


class Sweep:
    def __init__(self, request: TrainingRequest, space: SearchSpace, folder: Path, trials: int | None) -> None:
        self._request, self._space, self.folder = request, space, folder
        self._optuna = optuna = import_extra("optuna", "sweeps")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._states, self._wanted = optuna.trial.TrialState, trials or space.trials
        if space.method == "grid" and space.grid_points > _MOST_GRID_POINTS:
            raise UserError(f"The sweep's grid has more than {_MOST_GRID_POINTS:,} points. Use the method random.")
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(folder / ".study.lock")
        conditions = conditions_of(request, space.parameters)
        with self._holding_study():
            self._study = self._open_study()
            self._check_conditions(conditions)

    @contextmanager
    def _holding_study(self) -> Iterator[None]:
        while True:
            try:
                held = self._lock.acquire(timeout=_LOCK_SECONDS)
                break
            except Timeout:  # and go on waiting: this worker may have a result to enter
                log.warning("Waiting for another worker's turn to end.%s", unlock_hint(Path(self._lock.lock_file)))
        with held:
            yield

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
        parameters = {  # as older studies have them, which had no normal distributions
            name: parameter.model_dump(mode="json", exclude={"mu", "sigma"} - parameter.model_fields_set)
            for name, parameter in space.parameters.items()
        }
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
        if space.description and study.user_attrs.get("description") != space.description:
            study.set_user_attr("description", space.description)
        return study

    def _check_conditions(self, conditions: dict[str, Any]) -> None:
        stored, begun = self._study.user_attrs.get("conditions"), self._trials("RUNNING", "COMPLETE", "FAIL")
        if begun and (changes := changed_conditions(stored, conditions) if stored else self._changes_since(begun)):
            raise UserError(
                f"New trials could not be compared with those in {self.folder}: {'; '.join(changes)}. "
                "Put that back, or choose another -n."
            )
        if stored != (joined := {**(stored or {}), **conditions}):
            self._study.set_user_attr("conditions", joined)

    def _changes_since(self, trials: list[Any]) -> list[str]:
        """For an older study, which recorded no conditions: from the config file of one of its trials."""
        for trial in trials:
            if (path := self._run_of(trial.number) / CONFIG_FILE).is_file():
                log.info("This sweep did not record its tasks' goals, so only its settings can be checked.")
                now = trial_request(self._request, trial.user_attrs["settings"], path.parent)
                from_tasks = ["env.task_size"] * bool(now.load_tasks(now.settings.run.curriculum).width)
                return changed_conditions(
                    *(fixed_settings(s, from_tasks) for s in (read_config(path).general, now.settings.as_layer()))
                )
        log.info("This sweep did not record its fixed settings, so they cannot be checked.")
        return []

    def _trials(self, *states: str) -> list[Any]:
        return self._study.get_trials(deepcopy=False, states=[self._states[state] for state in states] or None)

    def _run_of(self, number: int) -> Path:
        return self.folder / f"trial_{number:04d}"

    def _lock_of(self, number: int) -> Path:
        return self.folder / f".trial_{number}.lock"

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
        with self._holding_study():
            for trial in itertools.chain(self._trials("RUNNING"), iter(self._ask, None)):
                if "settings" not in trial.user_attrs:  # its worker died while drawing it
                    self._study.tell(trial.number, state=self._states.PRUNED)
                    continue
                with suppress(Timeout):
                    claim.enter_context(FileLock(self._lock_of(trial.number), blocking=False))
                    return trial
        return None

    def _play(self, trial: Any) -> int:
        values, run, metric = trial.user_attrs["settings"], self._run_of(trial.number), self._space.metric.name
        log.info("Trial %d: %s", trial.number, shlex.join(as_flags(values)))
        stopped, value = run_trial(trial_request(self._request, values, run), run, metric, str(trial.number))
        if stopped:
            return stopped
        with self._holding_study():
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
        with self._holding_study():
            done, running, metric = self._trials("COMPLETE"), self._trials("RUNNING"), self._space.metric.name
            if not done and not running:
                raise UserError(f"No trial in {self.folder} gave a value for {metric}. See the lines above.")
            if running:
                log.info("Other workers are still on %d trials.", len(running))
            for trial in running:
                if way_out := unlock_hint(self._lock_of(trial.number)):
                    log.info("Trial %d is unfinished.%s", trial.number, way_out)
            if done:
                best = self._study.best_trial
                facts = {"version": STUDY_VERSION, "trial": best.number, "metric": metric, "value": best.value}
                write_text(
                    self.folder / BEST_FILE, json.dumps(facts | {"settings": best.user_attrs["settings"]}) + "\n"
                )
                print(f"The best of {len(done)} trials is {self._run_of(best.number)}, with {metric} {best.value:.4g}:")
                print(f"  {shlex.join(as_flags(best.user_attrs['settings']))}")
        return 0


def _in_sweeps_project(request: TrainingRequest, space: SearchSpace) -> TrainingRequest:
    """The section's `project` and `entity` are its trials' too, unless a flag says otherwise."""
    typed = request.flags.get("wandb", {})
    place = {key: value for key, value in space.wandb.items() if key not in typed}
    for key, value in place.items():
        if (other := getattr(request.settings.wandb, key)) not in (None, value):
            raise UserError(f"sweep.{key} is {value!r}, but wandb.{key} is {other!r}. Remove one.")
    settings = replace(request.settings, wandb=request.settings.wandb.model_copy(update=place))
    return replace(request, settings=settings, flags={**request.flags, "wandb": {**typed, **place}})


def _with_one_preset(request: TrainingRequest, space: SearchSpace, folder: Path) -> TrainingRequest:
    """Unless the user names a preset, it is that of earlier trials. To vary a size is to choose it."""
    agent, earlier = request.settings.agent, min(folder.glob(f"trial_*/{CONFIG_FILE}"), default=None)
    if earlier and "run.preset" not in space.parameters:
        preset = preset_of_run(read_config(earlier), agent)
    elif any(f"train.{key}" in space.parameters for key in (*SIZES, "total_timesteps")):
        preset = plain_preset(agent)
    else:
        return request
    return request if preset == request.settings.run.preset else request.resolved_again(request.flags, preset)


def run_sweep(request: TrainingRequest, trials: int | None, wandb_sweep: str | None) -> int:
    file, settings = request.file, request.settings
    content, origin = (
        (file.sweep, str(file.path)) if file and file.sweep is not None else (DEFAULT_SWEEP, "The default")
    )
    space = read_space(content, settings.agent, origin)
    request = _in_sweeps_project(request, space)
    check_metric(space.metric.name, settings)
    request.load_tasks(settings.run.curriculum)
    if request.stored:
        raise UserError(f"{request.stored.path.parent} is a run, not a sweep. Choose another -n.")
    name = request.options.exp_name or f"{Path(space.name).name}_{settings.agent.name}"
    folder = Path(settings.train.data_dir).expanduser() / name
    request = _with_one_preset(request, space, folder)
    if wandb_sweep:
        from nmmo_lab.experiments.sweeps.on_wandb import run_wandb_sweep

        return run_wandb_sweep(request, space, folder, trials, wandb_sweep)
    return Sweep(request, space, folder, trials).work()
