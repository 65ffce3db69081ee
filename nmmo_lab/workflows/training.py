"""What `nmmo-lab train` does: open a run's folder, begin or continue the run, and train until it stops.

trainer_setup.py builds the trainer, or population_setup.py that of several populations, and
reinforcement_learning/runs/loop.py is the loop that drives it. continuing.py works out what the call adds to the run's
history, and run_record.py writes that and the run's settings.

A run may have several processes, which are its ranks. Rank 0, the *leader*, chooses and locks the folder and writes the
run's files. Under torchrun every rank calls `train_run`. Otherwise the leader starts the others, and they join in at
`_train_in_folder`.
"""

import functools
import hashlib
import logging
import shlex
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from agent_zoo.core.policies.policy_file import read_policy_bytes
from curriculum_generation.curriculum import Curriculum
from nmmo_common.errors import UserError
from nmmo_common.user_code.loader import one_version_of_code
from nmmo_lab.config.files import CONFIG_FILE, read_config
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.config.settings import Layer, Settings
from nmmo_lab.hints import flag_words
from nmmo_lab.processes.leader import on_all_cores
from nmmo_lab.workflows.background_evaluation import BackgroundEvaluator
from nmmo_lab.workflows.continuing import (
    Continuation,
    describe_unused_changes,
    plan_continuation,
    report_changes,
    require_own_files,
)
from nmmo_lab.workflows.population_setup import trainer_for
from nmmo_lab.workflows.run_record import RunRecord
from nmmo_lab.workflows.score_conditions import evaluation_measure, training_measure
from nmmo_lab.workflows.trainer_setup import check_shape, make_trainer
from nmmo_lab.workflows.training_facts import training_facts, with_task_size_of
from reinforcement_learning.hardware.devices import choose_device, own_torch_settings
from reinforcement_learning.hardware.ranks import Ranks, process_group
from reinforcement_learning.history.facts import parent_fact
from reinforcement_learning.history.record import TimedStop
from reinforcement_learning.populations.trainer import AnyTrainer
from reinforcement_learning.runs.best_policy import BestPolicy
from reinforcement_learning.runs.callbacks import Callbacks, import_callback
from reinforcement_learning.runs.checkpoints import PolicyFiles
from reinforcement_learning.runs.display import Display
from reinforcement_learning.runs.loop import policies_of, restore_run, train
from reinforcement_learning.runs.run_folder import RunFolder
from reinforcement_learning.runs.trackers import TensorBoard, WeightsAndBiases, wandb_is_set_up

__all__ = ["TrainingOutcome", "make_trainer", "run_training", "train_run"]

log = logging.getLogger(__name__)

_MAX_RUNS_PER_SECOND = 10_000


class TrainingOutcome(NamedTuple):
    """How a call to train ended."""

    path: Path  # the run's folder
    finished: bool  # whether the run has taken all its steps
    exit_code: int  # 0, or 128 plus the number of a signal that stopped it


@dataclass(frozen=True)
class _StartingPoint:
    """What a run starts from: its own saved state, another run's policy, or nothing."""

    init_from: Path | None = None  # the policy file, for a run that begins with --init-from
    parent_bytes: bytes | None = None  # that file's content
    parent: Any = None  # the record of that file which the run's config file keeps
    task_encoder: str | None = None  # that of a run that continues
    earlier_settings: Layer = field(default_factory=dict)  # those of a run that continues
    updates: int = 0  # those that its saved state has taken
    agent_steps: int = 0  # and likewise the steps


def run_training(request: TrainingRequest) -> int:
    """Train as `request` says, and return the exit code."""
    return train_run(request).exit_code


def train_run(request: TrainingRequest, quiet: bool = False) -> TrainingOutcome:
    """Begin or continue the run that `request` describes. Every rank calls this.

    `quiet` hides the progress display. Unlike `train.verbose`, it is not stored in the run's config file.
    """
    settings = request.settings
    with ExitStack() as stack:
        stack.enter_context(one_version_of_code())  # So the code that the history names is the code that trains.
        curriculum = request.load_tasks(settings.run.curriculum).for_games(settings.env)
        stack.enter_context(own_torch_settings())
        ranks = stack.enter_context(process_group(choose_device(settings.train.device)))
        run = RunFolder(ranks.run_on_leader(lambda: _choose_run_folder(request)))

        def lock_folder() -> None:
            stack.enter_context(run)

        ranks.run_on_leader(lock_folder)
        if not ranks.is_leader:  # The leader speaks for all ranks, so the others log only warnings.
            stack.callback(logging.disable, logging.root.manager.disable)
            logging.disable(max(logging.INFO, logging.root.manager.disable))

        childs_work = functools.partial(_train_as_child, run.path)
        ranks = stack.enter_context(on_all_cores(request, curriculum, childs_work, ranks, _earlier_processes(run)))
        return _train_in_folder(run, _with_processes(request, ranks), curriculum, ranks, quiet)


def _earlier_processes(run: RunFolder) -> int | None:
    """Return how many processes a run has had, not counting torchrun's, or None if it has not begun."""
    if not (run.path / CONFIG_FILE).is_file():
        return None
    stored = read_config(run.path / CONFIG_FILE).general.get("train", {}).get("processes")
    return stored if isinstance(stored, int) else 1


def _with_processes(request: TrainingRequest, ranks: Ranks) -> TrainingRequest:
    """Return the request with the number of processes that the run has got, which its config file records."""
    settings = request.settings
    if not ranks.are_local and settings.train.processes is None:
        return request
    train_settings = settings.train.model_copy(update={"processes": ranks.count if ranks.are_local else 1})
    populations = {name: _with_processes(member, ranks) for name, member in request.populations.items()}
    return replace(request, settings=replace(settings, train=train_settings), populations=populations)


def _train_as_child(folder: Path, request: TrainingRequest, curriculum: Curriculum, ranks: Ranks) -> None:
    _train_in_folder(RunFolder(folder), request, curriculum, ranks, quiet=True)


def _train_in_folder(
    run: RunFolder, request: TrainingRequest, curriculum: Curriculum, ranks: Ranks, quiet: bool
) -> TrainingOutcome:
    """Build the trainer, bring it to the folder's saved state, and train."""
    options = request.options
    settings = with_task_size_of(curriculum, request)
    if settings.env.task_size != request.settings.env.task_size:
        log.info("env.task_size is %d, the width of the vectors in %s.", curriculum.width, curriculum.source)
    user_callbacks = [import_callback(source) for source in options.callback] if ranks.is_leader else []
    state = _load_state(run, ranks)
    record = RunRecord(run, request, curriculum)
    start = _starting_point(run, state, record.settings, options.init_from)

    continuation = ranks.run_on_leader(lambda: _plan_continuation(run, request, curriculum, start, ranks))
    was_finished = start.agent_steps >= settings.train.total_timesteps
    if was_finished and continuation.declares_edit:
        ranks.run_on_leader(lambda: record.write_history(continuation.so_far))
    if was_finished and continuation.differences:
        return _leave_finished_run(record, continuation, ranks)
    require_own_files(continuation, request)

    with ExitStack() as stack:
        trainer = stack.enter_context(
            trainer_for(
                request,
                curriculum,
                init_from=start.init_from,
                task_encoder=start.task_encoder,
                ranks=ranks,
                parent_bytes=start.parent_bytes,
            )
        )
        policies = policies_of(trainer, run)
        evaluators = {
            name: stack.enter_context(closing(BackgroundEvaluator(request.members[name], own_trainer.policy)))
            for name, (own_trainer, _) in policies.items()
            if settings.train.eval_interval and ranks.is_leader
        }
        request.report()
        if was_finished:
            log.info("The run is finished, so nothing trains, and its record stays as it is.")
        elif ranks.is_leader:
            report_changes(continuation)
        _announce(run, request, trainer)
        restore_run(trainer, run, state)
        del state  # It can hold gigabytes of worlds and of replay buffer.

        followers = [*_trackers(request, trainer), *user_callbacks] if ranks.is_leader else []
        callbacks = Callbacks(followers, trainer.seed_of_update)
        policy_files = []
        for name, (own_trainer, folder) in policies.items():
            evaluator = evaluators.get(name)
            best = BestPolicy(folder, by_evaluation=bool(settings.train.eval_interval))
            if evaluator:
                best.compare_by(*evaluation_measure(settings, evaluator.curriculum, start.earlier_settings))
            elif ranks.is_leader:
                best.compare_by(*training_measure(settings, curriculum, start.earlier_settings))
            policy_files.append(PolicyFiles(own_trainer, folder, callbacks, evaluator, best, name))

        if not was_finished:
            ranks.run_on_leader(lambda: record.write(continuation.history, start.parent))
        if start.init_from:  # Once this state is saved, the run needs neither the flag nor the file.
            first_state = trainer.state_dict()
            ranks.run_on_leader(lambda: run.save_state(first_state))

        description = record.description()
        if start.parent:
            description["parent"] = start.parent
        stack.enter_context(callbacks.following(run.path, description, lambda: trainer.finished))
        display = Display(
            title=f"{_who_trains(request)}: {run.path.name}",
            total_steps=settings.train.total_timesteps,
            enabled=settings.train.verbose and ranks.is_leader and not quiet,
        )
        signal = train(trainer, run, display, callbacks, policy_files)
        if ranks.is_leader and settings.train.max_minutes and not signal and not trainer.finished:
            stop = TimedStop(began=start.updates, ended=trainer.updates, minutes=settings.train.max_minutes)
            record.write_history(continuation.history.with_timed_stop(stop))

    for folder in record.policy_folders:
        if folder.models():
            log.info("The latest policy is %s.", folder.models()[-1])
    if not trainer.finished and not options.is_trial:
        log.info("To continue, run the same command with %s", shlex.join(flag_words("-n", run.path.name)))
    return TrainingOutcome(run.path, trainer.finished, exit_code=128 + signal if signal else 0)


def _choose_run_folder(request: TrainingRequest) -> Path:
    """Return the folder of the named run, or else make a new one that is named for the agent and the time."""
    data_dir = Path(request.settings.train.data_dir).expanduser()
    if request.options.exp_name:
        return data_dir / request.options.exp_name

    who = "populations" if request.populations else request.settings.agent.name
    stem = f"{who}_{datetime.now():%Y%m%d_%H%M%S}"
    data_dir.mkdir(parents=True, exist_ok=True)
    for attempt in range(1, _MAX_RUNS_PER_SECOND):
        path = data_dir / (stem if attempt == 1 else f"{stem}_{attempt}")
        try:
            path.mkdir()
        except FileExistsError:  # Another run began in the same second.
            continue
        return path
    raise UserError(f"No free run name in {data_dir}. Give one with -n.")


def _plan_continuation(
    run: RunFolder, request: TrainingRequest, curriculum: Curriculum, start: _StartingPoint, ranks: Ranks
) -> Continuation:
    # Local ranks train what one process would. Those of torchrun multiply the batch.
    num_launched = 1 if ranks.are_local else ranks.count
    facts = training_facts(request, curriculum) | {"ranks": num_launched} | parent_fact(start.parent)
    return plan_continuation(run.path, request, facts, start.updates, start.agent_steps)


def _leave_finished_run(record: RunRecord, continuation: Continuation, ranks: Ranks) -> TrainingOutcome:
    """End a call that asks a finished run for changes. It writes nothing, since that would bear the new settings."""
    if not all(folder.model_path(continuation.stretch.update).exists() for folder in record.policy_folders):
        raise UserError(f"{describe_unused_changes(continuation)} To get its last policy file, leave the changes out.")
    if ranks.is_leader:
        log.warning("%s", describe_unused_changes(continuation))
    return TrainingOutcome(record.run.path, finished=True, exit_code=0)


def _load_state(run: RunFolder, ranks: Ranks) -> dict[str, Any] | None:
    """Return the run's saved state, if it has one.

    The leader goes first, since loading may repair the files. The state is too large to send, so the others map it.
    """
    state = None

    def load() -> bool:
        nonlocal state
        state = run.load_state()
        return bool(state)

    if not ranks.run_on_leader(load):
        return None
    return state if ranks.is_leader else run.map_state()


def _starting_point(
    run: RunFolder, state: dict[str, Any] | None, settings: Mapping[str | None, Settings], init_from: Path | None
) -> _StartingPoint:
    """Work out what the run starts from. Its own saved state wins over --init-from."""
    if not state:
        if not init_from:
            return _StartingPoint()
        content = read_policy_bytes(init_from)
        parent = {"file": str(init_from), "sha256": hashlib.sha256(content).hexdigest()}
        return _StartingPoint(init_from=init_from, parent_bytes=content, parent=parent)

    states = state.get("populations") or {None: state}
    if list(states) != list(settings):  # Its config file would have told, so that is missing or edited.
        raise UserError(f"The state in {run.path} is of other populations than these. Choose another -n.")
    for name, own_state in states.items():
        folder = run.of_population(name) if name else run
        check_shape(folder.path, own_state["policy"]["shape"], settings[name])
    updates, agent_steps, *_ = state["counters"]
    start = _StartingPoint(task_encoder=own_state["policy"]["task_encoder"], updates=updates, agent_steps=agent_steps)
    if (run.path / CONFIG_FILE).is_file():
        config = read_config(run.path / CONFIG_FILE)
        start = replace(start, parent=config.parent, earlier_settings=config.general)
    if init_from:
        log.info("The run has begun, so it goes on from its own weights and --init-from has no effect.")
    return start


def _who_trains(request: TrainingRequest) -> str:
    return ", ".join(request.populations) or request.settings.agent.name


def _announce(run: RunFolder, request: TrainingRequest, trainer: AnyTrainer) -> None:
    """Say what is trained, and on what hardware."""
    settings = request.settings
    ranks = trainer.ranks
    with_ranks = f", with {ranks.count} {'processes' if ranks.are_local else 'ranks'}" if ranks.count > 1 else ""
    log.info("Training %s on %s%s, in %s.", _who_trains(request), trainer.device, with_ranks, run.path)
    if trainer.device.type == "cuda":
        where = "GPU" if trainer.collector.worlds.takes_tensors else "CPU"
        log.info("The preset is %s, with %d worlds on the %s.", settings.run.preset, settings.train.num_envs, where)


def _trackers(request: TrainingRequest, trainer: AnyTrainer) -> list[object]:
    """Return the callbacks that send the metrics to TensorBoard and to W&B, as far as those are wanted and set up."""
    trackers: list[object] = []
    if request.settings.train.tensorboard:
        trackers.append(TensorBoard(trainer.agent_steps))
    if request.options.no_track:
        return trackers
    if wandb_is_set_up():
        trackers.append(WeightsAndBiases(**request.settings.wandb.model_dump()))
    else:
        log.info("W&B is not set up, so metrics stay in the run's folder. --no-track hides this line.")
    return trackers
