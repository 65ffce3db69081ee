"""Wiring a training run together from its settings."""

import functools
import hashlib
import logging
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import torch

from agent_zoo.core.players.seating import PlayerLoader
from agent_zoo.core.policies.policy import Policy
from agent_zoo.core.policies.policy_file import load_policy, read_policy_bytes
from curriculum_generation.curriculum import Curriculum, load_curriculum
from curriculum_generation.samplers import make_sampler
from nmmo_common.errors import UserError
from nmmo_common.files import write_text
from nmmo_lab.cli.arguments import flag_words
from nmmo_lab.config.files import CONFIG_FILE, read_config, resolved_config
from nmmo_lab.config.flags import as_flags
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.config.settings import Settings
from nmmo_lab.workflows.background_evaluation import BackgroundEvaluator
from nmmo_lab.workflows.imitation import with_teacher
from nmmo_lab.workflows.score_conditions import evaluation_measure, training_measure
from nmmo_sim.settings import EnvSettings
from nmmo_sim.worlds import WorldConfig
from reinforcement_learning.algorithms.learners import learner_class
from reinforcement_learning.algorithms.ppo import require_auxiliary_losses_taken
from reinforcement_learning.hardware.devices import choose_device, own_torch_settings
from reinforcement_learning.hardware.memory import require_memory
from reinforcement_learning.hardware.placement import choose_placement, open_worlds
from reinforcement_learning.hardware.ranks import SINGLE_PROCESS, Ranks, process_group
from reinforcement_learning.runs.best_policy import BestPolicy
from reinforcement_learning.runs.callbacks import Callbacks, import_callback
from reinforcement_learning.runs.display import Display
from reinforcement_learning.runs.loop import restore_run, train
from reinforcement_learning.runs.run_folder import RunFolder
from reinforcement_learning.runs.trackers import TensorBoard, WeightsAndBiases, wandb_is_set_up
from reinforcement_learning.trainer import Trainer

log = logging.getLogger(__name__)

_SETTING_OF_SHAPE = {
    "lstm_layers": "recurrent.num_layers",
    "width": "policy.input_size",
    "row_width": "policy.hidden_size",
    "task_width": "env.task_size",
    "lstm_width": "recurrent.hidden_size",
}


class TrainingOutcome(NamedTuple):
    path: Path  # the run's folder
    finished: bool  # it has taken all its steps
    exit_code: int  # 0, or 128 plus the number of a signal that stopped it


def _check_shape(source: Path, shape: Mapping[str, Any], settings: Settings) -> None:
    def by_setting(values: Mapping[str, Any]) -> dict[str, Any]:
        options = {f"policy.{key}": value for key, value in values["options"].items()}
        return {setting: values[field] for field, setting in _SETTING_OF_SHAPE.items()} | options

    stored, wanted = by_setting(shape), by_setting(settings.shape._asdict())
    if not stored["recurrent.num_layers"]:
        del stored["recurrent.hidden_size"]
    if flags := as_flags({key: value for key, value in stored.items() if wanted.get(key) != value}):
        raise UserError(f"The network in {source} has other sizes than these settings give. Pass {shlex.join(flags)}")


def _note_reward_changes(source: Path, parent: Policy, settings: Settings) -> None:
    theirs, ours = parent.wrapper.settings.model_dump(mode="json"), settings.reward_wrapper.model_dump(mode="json")
    if keys := [key for key in ours if theirs.get(key, ours[key]) != ours[key]]:
        changes = ", ".join(f"{key} {theirs[key]} (here {ours[key]})" for key in keys)
        flags = shlex.join(as_flags({f"reward_wrapper.{key}": theirs[key] for key in keys}))
        log.warning("%s has other reward settings: %s. To keep its own, pass %s", source, changes, flags)


def _first_policy(
    settings: Settings, curriculum: Curriculum, init_from: Path | None, raw: bytes | None, sources: Sequence[str]
) -> Policy:
    agent = settings.agent
    policy = Policy.untrained(agent, settings.shape, settings.reward_wrapper, curriculum.encoder, settings.train.seed)
    if init_from:
        parent = load_policy(init_from, sources, raw)
        if type(parent.network) is not type(policy.network):
            flag = shlex.join(flag_words("-a", parent.agent.name))
            raise UserError(f"{init_from} has the network of {parent.agent.name}, not of {agent.name}. Pass {flag}")
        _check_shape(init_from, parent.network.shape._asdict(), settings)
        _note_reward_changes(init_from, parent, settings)
        policy.network, policy.task_encoder = parent.network, parent.task_encoder
    return policy


@contextmanager
def make_trainer(
    settings: Settings,
    sources: Sequence[str] = (),
    init_from: Path | None = None,
    task_encoder: str | None = None,
    curriculum: Curriculum | None = None,
    ranks: Ranks = SINGLE_PROCESS,
    parent_bytes: bytes | None = None,
) -> Iterator[Trainer]:
    """`sources` are where the user said that agents' code is. `task_encoder` is that of a run that continues.

    `parent_bytes` are those of `init_from`, if they have been read already.
    """
    run, train = settings.run, settings.train
    curriculum = (curriculum or load_curriculum(run.curriculum)).for_games(settings.env)
    policy = _first_policy(settings, curriculum, init_from, parent_bytes, sources)
    policy.task_encoder = task_encoder or policy.task_encoder
    if not init_from and not task_encoder:
        vectors = curriculum.vectors(policy.task_encoder, settings.env.task_size)
        policy.network.meet_tasks(torch.tensor(vectors, dtype=torch.float32))
    rules = WorldConfig(curriculum.tasks, settings.env, early_stop=settings.reward_wrapper.early_stop_agent_num)
    sampler = functools.partial(make_sampler, run.sampler, curriculum.drawn, settings=settings.syllabus)
    learner = learner_class(run.learner)
    uses_teams, own = getattr(learner, "uses_teams", False), settings.of_learner
    learner = functools.partial(learner, own=own) if own else learner
    device, which_worlds = choose_device(train.device), (rules, train.num_envs, run.engine, run.vectorization)
    placement = choose_placement(*which_worlds, device, policy.is_compiled)
    require_memory(policy.network, train, settings.env.num_agents, placement, device, getattr(own, "replay_mb", 0))
    seats = train.num_envs * settings.env.seats
    load_teacher = PlayerLoader(curriculum, seats, device, sources, placement.sim_device, train.bf16)
    require_auxiliary_losses_taken(policy.network, run.learner)
    learner = with_teacher(learner, settings, load_teacher)
    worlds = open_worlds(placement, *which_worlds, train.envs_per_worker, run.worker_timeout)
    with closing(worlds):
        yield Trainer(
            policy,
            worlds,
            settings.env,
            curriculum,
            train,
            sources,
            sampler,
            ranks,
            placement.sim_device,
            learner,
            run.learner,
            uses_teams,
        )


def _new_run_folder(data_dir: Path, agent: str) -> Path:
    stem = f"{agent}_{datetime.now():%Y%m%d_%H%M%S}"
    data_dir.mkdir(parents=True, exist_ok=True)
    for attempt in range(1, 10_000):
        try:
            (path := data_dir / (stem if attempt == 1 else f"{stem}_{attempt}")).mkdir()
            return path
        except FileExistsError:  # another run began in the same second
            continue
    raise UserError(f"No free run name in {data_dir}. Give one with -n.")


def _with_width_of(curriculum: Curriculum, request: TrainingRequest) -> Settings:
    """Unless the user chose a task_size, it is that of the task file's vectors."""
    settings = request.settings
    listed = request.file and request.file.is_listing and "task_size" not in request.flags.get("env", {})
    chosen = settings.env.task_size != EnvSettings().task_size or ("env.task_size" in request.written and not listed)
    if chosen or not curriculum.width or request.stored or request.options.init_from:
        return settings
    if curriculum.width != settings.env.task_size:
        log.info("env.task_size is %d, the width of the vectors in %s.", curriculum.width, curriculum.source)
    return replace(settings, env=settings.env.model_copy(update={"task_size": curriculum.width})).checked()


def _trackers(request: TrainingRequest, trainer: Trainer) -> list[object]:
    settings, trackers = request.settings, list[object]()
    if settings.train.tensorboard:
        trackers.append(TensorBoard(trainer.agent_steps))
    if request.options.no_track:
        return trackers
    if wandb_is_set_up():
        return [*trackers, WeightsAndBiases(**settings.wandb.model_dump())]
    log.info("W&B is not set up, so metrics stay in the run's folder. --no-track hides this line.")
    return trackers


def _load_state(run: RunFolder, ranks: Ranks) -> dict[str, Any] | None:
    loaded: list[Any] = []

    def load() -> bool:
        loaded.append(run.load_state())
        return bool(loaded[0])

    if not ranks.run_on_leader(load):
        return None
    return loaded[0] if ranks.is_leader else run.map_state()


def _train_in(
    run: RunFolder, request: TrainingRequest, curriculum: Curriculum, ranks: Ranks, quiet: bool
) -> TrainingOutcome:
    settings, options, path = _with_width_of(curriculum, request), request.options, run.path
    own_callbacks = [import_callback(source) for source in options.callback if ranks.is_leader]
    if state := _load_state(run, ranks):
        _check_shape(path, state["policy"]["shape"], settings)
    sources = [options.agent] if options.agent else []
    init_from, encoder = (None, state["policy"]["task_encoder"]) if state else (options.init_from, None)
    before = read_config(path / CONFIG_FILE) if state and (path / CONFIG_FILE).is_file() else None
    parent, raw = before and before.parent, read_policy_bytes(init_from) if init_from else None
    if raw is not None:
        parent = {"file": str(init_from), "sha256": hashlib.sha256(raw).hexdigest()}
    elif options.init_from:
        log.info("The run has begun, so it goes on from its own weights and --init-from has no effect.")

    with make_trainer(settings, sources, init_from, encoder, curriculum, ranks, raw) as trainer, ExitStack() as stack:
        evaluator = None
        if settings.train.eval_interval and ranks.is_leader:
            evaluator = stack.enter_context(closing(BackgroundEvaluator(request, trainer.policy)))
        request.report()
        across = f", with {ranks.count} ranks" * (ranks.count > 1)
        log.info("Training %s on %s%s, in %s.", settings.agent.name, trainer.device, across, path)
        if trainer.device.type == "cuda":
            where = "GPU" if trainer.collector.worlds.takes_tensors else "CPU"
            log.info("The preset is %s, with %d worlds on the %s.", settings.run.preset, settings.train.num_envs, where)
        restore_run(trainer, run, state)
        del state
        best, earlier = BestPolicy(run, bool(settings.train.eval_interval)), before.general if before else {}
        if evaluator:
            best.compare_by(*evaluation_measure(settings, evaluator.curriculum, earlier))
        elif ranks.is_leader:
            best.compare_by(*training_measure(settings, curriculum, earlier))
        callbacks = Callbacks([*_trackers(request, trainer), *own_callbacks] if ranks.is_leader else [])
        ranks.run_on_leader(lambda: write_text(path / CONFIG_FILE, resolved_config(settings, parent)))
        if init_from:  # from here on the run needs neither the flag nor the file
            first_state = trainer.state_dict()
            ranks.run_on_leader(lambda: run.save_state(first_state))

        described = {"agent": settings.agent.name, **settings.as_layer()} | ({"parent": parent} if parent else {})
        stack.enter_context(callbacks.following(path, described, lambda: trainer.finished))
        verbose = settings.train.verbose and ranks.is_leader and not quiet
        display = Display(f"{settings.agent.name}: {path.name}", settings.train.total_timesteps, verbose)
        signal = train(trainer, run, display, callbacks, evaluator, best)
    if models := run.models():
        log.info("The latest policy is %s.", models[-1])
    if not trainer.finished:
        log.info("To continue, run the same command with %s", shlex.join(flag_words("-n", path.name)))
    return TrainingOutcome(path, trainer.finished, 128 + signal if signal else 0)


def train_run(request: TrainingRequest, quiet: bool = False) -> TrainingOutcome:
    """`quiet` hides the progress, and leaves the run's settings as they are."""
    settings, name = request.settings, request.options.exp_name
    data_dir, curriculum = Path(settings.train.data_dir).expanduser(), request.load_tasks(settings.run.curriculum)
    curriculum = curriculum.for_games(settings.env)
    with own_torch_settings(), process_group(choose_device(settings.train.device)) as ranks, ExitStack() as stack:
        run = RunFolder(
            ranks.run_on_leader(lambda: data_dir / name if name else _new_run_folder(data_dir, settings.agent.name))
        )

        def hold_folder() -> None:
            stack.enter_context(run)

        ranks.run_on_leader(hold_folder)
        if not ranks.is_leader:  # the leader speaks for all
            stack.callback(logging.disable, logging.root.manager.disable)
            logging.disable(max(logging.INFO, logging.root.manager.disable))
        return _train_in(run, request, curriculum, ranks, quiet)


def run_training(request: TrainingRequest) -> int:
    return train_run(request).exit_code
