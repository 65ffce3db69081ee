"""Starting a sweep, and running it on Optuna.

Optuna's record of the trials, which it calls a study, is a file in the sweep's folder. So any number of workers can
share a sweep, each started by the same command.

A worker trains its trials in its own process. Ctrl-C saves the trial under way and leaves it unfinished in the record,
and the next worker that looks for a trial continues that one before it draws another.
"""

import itertools
import json
import logging
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from nmmo_common.errors import UserError
from nmmo_common.files import write_text
from nmmo_common.imports import import_extra
from nmmo_common.locks import unlock_hint
from nmmo_common.partial_files import naming_full_disk
from nmmo_lab.config.files import CONFIG_FILE, read_config
from nmmo_lab.config.flags import as_flags
from nmmo_lab.config.presets import SIZES, plain_preset
from nmmo_lab.config.request import TrainingRequest, preset_of_run
from nmmo_lab.config.settings import DEFAULT_SWEEP
from nmmo_lab.experiments.runner import RunQueue, work_through
from nmmo_lab.experiments.sweeps.conditions import SWEEP_VERSION, SweepConditions
from nmmo_lab.experiments.sweeps.space import SearchSpace, read_space
from nmmo_lab.experiments.sweeps.trials import (
    check_metric,
    has_begun,
    no_value_error,
    run_trial,
    trial_folder,
    trial_request,
)
from nmmo_sim.worlds import derive_seed
from reinforcement_learning.hardware.memory import TooLargeForMemory

log = logging.getLogger(__name__)

JOURNAL_FILE = "study.log"
BEST_SETTINGS_FILE = "best_settings.json"

_MAX_GRID_POINTS = 100_000
_MAX_DRAWS_PER_TRIAL = 200  # A draw whose settings do not fit together is made again.
_MAX_TOO_LARGE_IN_A_ROW = 20  # A draw is found too large for the memory only once its network has been built.
_LOCK_SECONDS = 120  # A worker holds the lock only to draw a trial or enter a result, so a longer wait is reported.

Trial = Any  # This is Optuna's FrozenTrial. Optuna is optional, and so is imported only when a sweep runs.


def run_sweep(request: TrainingRequest, trials: int | None, wandb_sweep: str | None) -> int:
    """Begin, join or continue the sweep that the config file's `sweep` section describes.

    Args:
        request: What holds for all trials.
        trials: How many trials the sweep has, over all its workers. Without it, the section decides.
        wandb_sweep: The W&B sweep that chooses the trials, or "new" to create one. Without it, Optuna chooses.

    Returns:
        0, or the exit code of a signal that stopped this worker.
    """
    settings = request.settings
    space = _search_space_of(request)
    request = _with_wandb_settings_of(space, request)
    check_metric(space.metric.name, settings)
    request.load_tasks(settings.run.curriculum)  # Bad tasks are refused before anything is written.
    if request.stored:
        raise UserError(f"{request.stored.path.parent} is a run, not a sweep. Choose another -n.")

    name = request.options.exp_name or f"{Path(space.name).name}_{settings.agent.name}"
    folder = Path(settings.train.data_dir).expanduser() / name
    request = _with_one_preset(request, space, folder)
    num_trials = trials or space.num_trials
    if wandb_sweep and request.options.harmless_edit:
        raise UserError("--harmless-edit does not work with --wandb-sweep. Join the sweep by its id instead.")
    if wandb_sweep:
        from nmmo_lab.experiments.sweeps.on_wandb import run_wandb_sweep

        return run_wandb_sweep(request, space, folder, num_trials, wandb_sweep)

    sweep = _OptunaSweep(request, space, folder, num_trials)
    exit_code = work_through(sweep)
    if exit_code:
        log.info("The same command continues the sweep.")
    else:
        sweep.report()
    return exit_code


def _search_space_of(request: TrainingRequest) -> SearchSpace:
    file = request.file
    settings = request.settings
    if file and file.sweep is not None:
        return read_space(file.sweep, settings.agent, str(file.path), settings.own_learner_section)
    return read_space(DEFAULT_SWEEP, settings.agent, origin="The default")


def _with_wandb_settings_of(space: SearchSpace, request: TrainingRequest) -> TrainingRequest:
    """Return the request with the `project` and `entity` of the `sweep` section, unless a flag says otherwise."""
    from_flags = request.flags.get("wandb", {})
    from_section = {key: value for key, value in space.wandb.items() if key not in from_flags}
    for key, value in from_section.items():
        configured = getattr(request.settings.wandb, key)
        if configured not in (None, value):
            raise UserError(f"sweep.{key} is {value!r}, but wandb.{key} is {configured!r}. Remove one.")

    settings = replace(request.settings, wandb=request.settings.wandb.model_copy(update=from_section))
    flags = {**request.flags, "wandb": {**from_flags, **from_section}}
    return replace(request, settings=settings, flags=flags)


def _with_one_preset(request: TrainingRequest, space: SearchSpace, folder: Path) -> TrainingRequest:
    """Return the request with the preset and the precision that all of the sweep's trials share, on any hardware.

    A preset that the user names still wins. Otherwise it is that of the earlier trials. A new sweep that varies a size
    takes the plain preset, as a run does whose user chooses a size.
    """
    agent = request.settings.agent
    first_trial_config = min(folder.glob(f"trial_*/{CONFIG_FILE}"), default=None)
    varies_a_size = any(f"train.{key}" in space.parameters for key in (*SIZES, "total_timesteps"))
    request = replace(request, options=replace(request.options, sibling_config=first_trial_config))
    if first_trial_config and "run.preset" not in space.parameters:
        preset = preset_of_run(read_config(first_trial_config), agent)
    elif varies_a_size:
        preset = plain_preset(agent)
    else:
        preset = str(request.settings.run.preset)
    return request.resolved_again(request.flags, preset)


def _drop_unfinished_line(journal: Path) -> None:
    """Cut off a last line that a full disk has left unfinished. Optuna would write on from there, and then fail."""
    if not journal.exists() or journal.stat().st_size == 0:
        return
    with journal.open("r+b") as file:
        file.seek(-1, os.SEEK_END)
        if file.read() != b"\n":
            file.seek(0)
            file.truncate(file.read().rfind(b"\n") + 1)


class _OptunaSweep(RunQueue[Trial]):
    """The trials of a sweep: first those that were interrupted, and then new ones that Optuna draws.

    In Optuna's terms, a trial is RUNNING until it has ended, whether or not its worker lives. It is then COMPLETE, or
    FAIL if it gave no value. A draw that never started is PRUNED, and does not count as one of the sweep's trials.
    """

    def __init__(self, request: TrainingRequest, space: SearchSpace, folder: Path, num_trials: int) -> None:
        self._request = request
        self._space = space
        self._folder = folder
        self._num_trials = num_trials
        self._num_too_large_in_a_row = 0
        self._left_for_larger_machine: set[int] = set()  # the numbers of trials that have begun elsewhere
        self._optuna = import_extra("optuna", "sweeps")
        self._optuna.logging.set_verbosity(self._optuna.logging.ERROR)
        self._states = self._optuna.trial.TrialState
        if space.method == "grid" and space.num_grid_points > _MAX_GRID_POINTS:
            raise UserError(f"The sweep's grid has more than {_MAX_GRID_POINTS:,} points. Use the method random.")

        folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(folder / ".study.lock")
        self._conditions = SweepConditions(request, space, folder)
        with self.exclusive_access():
            self._study = self._open_study()
            self._conditions.record_in(self._study, self._started_trials())

    @contextmanager
    def exclusive_access(self) -> Iterator[None]:
        """Hold the lock on Optuna's study. It waits for as long as that takes, since it may have a result to enter."""
        while True:
            try:
                held_lock = self._lock.acquire(timeout=_LOCK_SECONDS)
                break
            except Timeout:
                log.warning("Waiting for another worker's turn to end.%s", unlock_hint(Path(self._lock.lock_file)))
        journal = self._folder / JOURNAL_FILE
        with held_lock, naming_full_disk(journal):
            _drop_unfinished_line(journal)
            yield

    def candidates(self) -> Iterator[Trial]:
        for trial in self._trials_in(self._states.RUNNING):
            if trial.number in self._left_for_larger_machine:
                continue
            if "settings" in trial.user_attrs:
                yield trial
            else:  # Its worker died while drawing it.
                self._study.tell(trial.number, state=self._states.PRUNED)
        while (trial := self._new_trial()) is not None:
            yield trial

    def lock_path(self, trial: Trial) -> Path:
        return self._folder / f".trial_{trial.number}.lock"

    def train(self, trial: Trial) -> int:
        values = trial.user_attrs["settings"]
        run = trial_folder(self._folder, trial.number)
        log.info("Trial %d: %s", trial.number, shlex.join(as_flags(values)))
        request = trial_request(self._conditions.request_for_next_trial(), values, run)
        try:
            exit_code, metric_value = run_trial(request, run, self._space.metric.name, str(trial.number))
        except TooLargeForMemory as problem:
            self._pass_over(trial, problem)
            return 0
        self._num_too_large_in_a_row = 0
        if exit_code:
            return exit_code  # The trial stays RUNNING, so the next worker continues it.

        with self.exclusive_access():
            if metric_value is None:
                self._study.tell(trial.number, state=self._states.FAIL)
            else:
                self._study.tell(trial.number, metric_value)
        return 0

    def _pass_over(self, trial: Trial, problem: TooLargeForMemory) -> None:
        """Go on without a trial that is too large for this worker's memory. One that never began does not count."""
        if has_begun(trial_folder(self._folder, trial.number)):
            log.warning("Not continuing trial %d here: %s", trial.number, problem)
            self._left_for_larger_machine.add(trial.number)
            return

        log.warning("Not starting trial %d: %s", trial.number, problem)
        with self.exclusive_access():
            self._study.tell(trial.number, state=self._states.PRUNED)
        self._num_too_large_in_a_row += 1
        if self._space.method != "grid" and self._num_too_large_in_a_row >= _MAX_TOO_LARGE_IN_A_ROW:
            raise UserError(f"{_MAX_TOO_LARGE_IN_A_ROW} trials in a row did not fit in memory. The last: {problem}")

    def report(self) -> None:
        """Say which trials other workers still have, and write and print the best trial so far."""
        with self.exclusive_access():
            complete = self._trials_in(self._states.COMPLETE)
            running = self._trials_in(self._states.RUNNING)
            if not complete and not running:
                raise no_value_error(self._folder, self._space.metric.name)
            left = [trial.number for trial in running if trial.number in self._left_for_larger_machine]
            running = [trial for trial in running if trial.number not in left]
            if running:
                log.info("Other workers are still on %d trials.", len(running))
            for trial in running:
                hint = unlock_hint(self.lock_path(trial))
                if hint:
                    log.info("Trial %d is unfinished.%s", trial.number, hint)
            if complete:
                self._report_best(len(complete))
        if left:
            raise UserError(f"Trial {left[0]} is unfinished. Run the same command on a machine with more memory.")

    def _report_best(self, num_complete: int) -> None:
        best = self._study.best_trial
        metric = self._space.metric.name
        values = best.user_attrs["settings"]
        content = {
            "version": SWEEP_VERSION,
            "trial": best.number,
            "metric": metric,
            "value": best.value,
            "settings": values,
        }
        write_text(self._folder / BEST_SETTINGS_FILE, json.dumps(content) + "\n")
        run = trial_folder(self._folder, best.number)
        print(f"The best of {num_complete} trials is {run}, with {metric} {best.value:.4g}:")
        print(f"  {shlex.join(as_flags(values))}")

    def _open_study(self) -> Any:
        journal = self._optuna.storages.journal
        # Optuna is given our lock, which a killed worker gives up at once. Its own would linger.
        backend = journal.JournalFileBackend(str(self._folder / JOURNAL_FILE), lock_obj=self._lock)
        return self._optuna.create_study(
            study_name="sweep",
            storage=journal.JournalStorage(backend),
            direction=self._space.metric.goal,
            load_if_exists=True,
        )

    def _trials_in(self, *states: Any) -> list[Trial]:
        return self._study.get_trials(deepcopy=False, states=states)

    def _started_trials(self) -> list[Trial]:
        return self._trials_in(self._states.RUNNING, self._states.COMPLETE, self._states.FAIL)

    def _all_draws(self) -> list[Trial]:
        return self._study.get_trials(deepcopy=False)

    def _new_trial(self) -> Trial | None:
        """Draw a trial whose settings fit together. Return None if the sweep has enough, or its grid is used up."""
        last_problem = None
        for _ in range(_MAX_DRAWS_PER_TRIAL):
            if len(self._started_trials()) >= self._num_trials:
                return None
            trial = self._ask_optuna()
            if trial is None:
                break
            values = self._space.draw(trial)
            trial.set_user_attr("settings", values)
            try:
                trial_request(self._request, values, trial_folder(self._folder, trial.number))
            except UserError as problem:
                log.info("Not starting %s: %s", shlex.join(as_flags(values)), problem)
                self._study.tell(trial, state=self._states.PRUNED)
                last_problem = problem
            else:
                return self._all_draws()[trial.number]

        # A grid may well end in points that do not fit, as long as some earlier ones did.
        if last_problem and (self._space.method != "grid" or not self._started_trials()):
            raise UserError(f"None of the sweep's settings fit together. The last: {last_problem}")
        return None

    def _ask_optuna(self) -> Any | None:
        """Return a new Optuna trial to draw values with, or None after a grid's last point."""
        # Each draw has a sampler with a seed of its own, so that workers do not repeat each other's draws.
        draw_number = len(self._all_draws())
        seed = derive_seed(self._request.settings.train.seed, draw_number) % 2**32
        samplers = self._optuna.samplers
        sampler_class = samplers.TPESampler if self._space.method == "bayes" else samplers.RandomSampler
        self._study.sampler = sampler_class(seed=seed)

        if self._space.method == "grid":
            point = next(itertools.islice(self._space.grid_points(), draw_number, None), None)
            if point is None:
                return None
            self._study.enqueue_trial(point)
        return self._study.ask()
