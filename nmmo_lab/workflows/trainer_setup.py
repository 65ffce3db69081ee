"""Building a trainer from a run's settings: its policy, its worlds, its collector and its learner."""

import logging
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.seating import PlayerLoader
from agent_zoo.core.policies.policy import Policy
from agent_zoo.core.policies.policy_file import load_policy
from agent_zoo.network import Model
from curriculum_generation.curriculum import Curriculum, load_curriculum
from curriculum_generation.samplers import Sampler, make_sampler
from curriculum_generation.settings import is_custom_sampler
from nmmo_common.errors import UserError
from nmmo_common.global_generators import seeded_generators
from nmmo_lab.config.flags import as_flags
from nmmo_lab.config.settings import Settings
from nmmo_lab.hints import flag_words
from nmmo_lab.workflows.imitation import open_imitation_source
from nmmo_sim.settings import NON_RULE_SETTINGS
from nmmo_sim.worlds import WorldConfig, Worlds, derive_seed
from reinforcement_learning.algorithms.learners import import_learner
from reinforcement_learning.algorithms.spec import ImitationSource, LearnerContext, LearnerSpec
from reinforcement_learning.collection.collector import Collector
from reinforcement_learning.collection.global_state import GlobalState
from reinforcement_learning.collection.own_sampler import OwnSampler
from reinforcement_learning.collection.training_seats import TrainingSeats
from reinforcement_learning.hardware.devices import choose_device
from reinforcement_learning.hardware.memory import require_memory
from reinforcement_learning.hardware.placement import choose_placement, open_worlds
from reinforcement_learning.hardware.ranks import SINGLE_PROCESS, Ranks
from reinforcement_learning.learner import Learner
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trainer import Trainer, TrainingRun
from reinforcement_learning.training_modes import TrainingModes

log = logging.getLogger(__name__)

# The setting that gives each field of a network's `Shape`
_SETTING_OF_SHAPE = {
    "lstm_layers": "recurrent.num_layers",
    "width": "policy.input_size",
    "row_width": "policy.hidden_size",
    "task_width": "env.task_size",
    "lstm_width": "recurrent.hidden_size",
}
# In these modes, torch.compile captures CUDA graphs of its own, which cannot be captured inside ours.
_COMPILE_MODES_WITH_GRAPHS = ("reduce-overhead", "max-autotune")


class _RandomStream(IntEnum):
    """The independent streams of random numbers that are derived from a run's seed."""

    ACTIONS = 0
    LEARNER = 1
    TASKS = 2
    GLOBAL_GENERATORS = 3


class SharedParts(NamedTuple):
    """The parts that a run has once, however many populations it trains."""

    train: TrainSettings  # with this rank's share of the sizes
    curriculum: Curriculum
    sampler: Sampler
    ranks: Ranks
    device: torch.device
    sim_device: torch.device
    load_player: PlayerLoader
    open_worlds: Callable[[], Worlds]


class LearningParts(NamedTuple):
    """The parts that each policy that learns has for itself."""

    actor: Actor
    player: Actor  # what sits in its seats, which is usually the actor
    learner: Learner
    global_state: GlobalState | None
    run: TrainingRun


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
    """Build the trainer of a run, and close its worlds when the block ends.

    Args:
        settings: The run's settings.
        sources: Where the user said that agents' code is.
        init_from: A policy file whose network the run starts from.
        task_encoder: The task encoder of a run that continues.
        curriculum: The run's tasks, if they have been loaded already.
        ranks: The processes that train together.
        parent_bytes: The content of `init_from`, if it has been read already.
    """
    # Whatever can be refused is refused before the worlds take their memory.
    curriculum = (curriculum or load_curriculum(settings.run.curriculum)).for_games(settings.env)
    policy = make_policy(settings, curriculum, init_from, parent_bytes, sources, task_encoder)
    shared = make_shared_parts([(settings, policy)], curriculum, sources, ranks)
    imitation = open_imitation_source(settings, shared.load_player)

    with closing(shared.open_worlds()) as worlds:
        own = make_learner(settings, policy, shared, imitation)
        seats = TrainingSeats(own.player, shared.train, settings.env, shared.load_player, shared.sampler, ranks)
        seats.start_afresh(update=0)
        collector = Collector(worlds, seats, own.actor, shared.train, own.global_state)
        yield Trainer(collector, own.learner, own.run)


def make_policy(
    settings: Settings,
    curriculum: Curriculum,
    init_from: Path | None,
    parent_bytes: bytes | None,
    sources: Sequence[str],
    task_encoder: str | None,
) -> Policy:
    """Return the policy that is to learn, or refuse one that its learner or its settings cannot train."""
    policy = _initial_policy(settings, curriculum, init_from, parent_bytes, sources, task_encoder)
    policy.game = settings.env.model_dump(mode="json", exclude=NON_RULE_SETTINGS)
    _require_auxiliary_losses_supported(policy, import_learner(settings.run.learner))
    if settings.train.compile:
        _require_something_to_compile(policy.network)
    TrainingModes(policy).report()
    return policy


def make_shared_parts(
    learning: Sequence[tuple[Settings, Policy]], curriculum: Curriculum, sources: Sequence[str], ranks: Ranks
) -> SharedParts:
    """Return what a run has once, given each policy that learns in it with its settings. Refuse what cannot fit."""
    settings = _share_of_rank(learning[0][0], ranks)
    run, train, env = settings.run, settings.train, settings.env
    sampler = _make_sampler(settings, curriculum, _seed_of(_RandomStream.TASKS, train.seed, ranks))
    device = choose_device(train.device, train.torch_deterministic, any(own.train.bf16 for own, _ in learning))

    world_config = WorldConfig(curriculum.tasks, env, early_stop=settings.reward_wrapper.early_stop_agent_num)
    which_worlds = (world_config, train.num_envs, run.engine, run.vectorization)
    placement = choose_placement(*which_worlds, device, all(policy.is_compiled for _, policy in learning))
    replay_mb = sum(_replay_buffer_mb(own) for own, _ in learning)
    for own, policy in learning:  # Any one of them may come to fill nearly all of a batch.
        require_memory(policy.network, own.train, env.num_agents, placement, device, replay_mb)

    load_player = PlayerLoader(
        curriculum,
        train.num_envs * env.seats,
        device,
        sources,
        placement.sim_device,
        train.bf16,
        env=env,
        named_players=[*train.pool_yardsticks, *(own.imitation.teacher or "" for own, _ in learning)],
        must_be_saved=True,
    )
    return SharedParts(
        train=train,
        curriculum=curriculum,
        sampler=sampler,
        ranks=ranks,
        device=device,
        sim_device=placement.sim_device,
        load_player=load_player,
        open_worlds=partial(open_worlds, placement, *which_worlds, train.envs_per_worker, run.worker_timeout),
    )


def make_learner(
    settings: Settings, policy: Policy, shared: SharedParts, imitation: ImitationSource | None
) -> LearningParts:
    """Return a policy's actor and its learner."""
    ranks = shared.ranks
    settings = _share_of_rank(settings, ranks)
    train = settings.train
    spec = import_learner(settings.run.learner)

    task_vectors = shared.curriculum.vectors(policy.task_encoder, policy.network.shape.task_width)
    generators_seed = _seed_of(_RandomStream.GLOBAL_GENERATORS, train.seed, ranks)
    with seeded_generators(generators_seed):
        actor = _make_actor(settings, policy, task_vectors, ranks, shared.device, shared.sim_device)

    global_state = GlobalState(settings.env, train.num_envs) if spec.needs_teams else None
    context = LearnerContext(
        actor=actor,
        settings=train,
        seed=_seed_of(_RandomStream.LEARNER, train.seed, ranks),
        ranks=ranks,
        teams=global_state.shape if global_state else None,
        own_settings=settings.learner_settings.get(spec.section),
        imitation=imitation,
    )
    # This is a block of its own, because the actor may have been the first to use the GPU and its generator.
    with seeded_generators(derive_seed(generators_seed)):
        learner = spec.build(context)
        # The learner's optimizer has given every rank the leader's weights, on which the encoded tasks depend.
        actor.set_tasks(task_vectors)

    # A learner with a teacher brings a player of its own, which asks the teacher at every step.
    player = getattr(learner, "player", actor)
    run = TrainingRun(train, spec.name, shared.curriculum, task_vectors, shared.sampler, ranks, generators_seed)
    return LearningParts(actor, player, learner, global_state, run)


def _replay_buffer_mb(settings: Settings) -> float:
    spec = import_learner(settings.run.learner)
    return spec.replay_buffer_mb(settings.learner_settings.get(spec.section))


def check_shape(source: Path, shape: Mapping[str, Any], settings: Settings) -> None:
    """Refuse settings that give another network than the one stored in `source`, and name the flags that would fit."""
    switches = settings.policy.input_switches

    def by_setting(fields: Mapping[str, Any]) -> dict[str, Any]:
        sizes = {setting: fields[field] for field, setting in _SETTING_OF_SHAPE.items()}
        options = {f"policy.{key}": value for key, value in fields["options"].items() if key not in switches}
        return sizes | options

    stored = by_setting(shape)
    wanted = by_setting(settings.shape._asdict())
    if not stored["recurrent.num_layers"]:
        del stored["recurrent.hidden_size"]
    flags = as_flags({key: value for key, value in stored.items() if wanted.get(key) != value})
    if flags:
        raise UserError(f"The network in {source} has other sizes than these settings give. Pass {shlex.join(flags)}")


def _share_of_rank(settings: Settings, ranks: Ranks) -> Settings:
    """Return the settings with this rank's worlds and steps. `batch_rows` stays whole, for `minibatches` to divide."""
    shares = {name: ranks.share_of(getattr(settings.train, name)) for name in ("num_envs", "batch_size")}
    return replace(settings, train=settings.train.model_copy(update=shares))


def _seed_of(stream: _RandomStream, run_seed: int, ranks: Ranks) -> int:
    """Return this rank's seed for a stream. The leader's are those of a run with a single process."""
    if ranks.is_leader:
        return derive_seed(run_seed, stream.value)
    # The last key keeps this seed apart from the worlds', which are derived from the run's seed and two more keys.
    return derive_seed(run_seed, stream.value, ranks.rank, 0)


def _make_sampler(settings: Settings, curriculum: Curriculum, seed: int) -> Sampler:
    name = settings.run.sampler
    if is_custom_sampler(name):
        return OwnSampler(name, curriculum.drawn, seed, settings.env)
    return make_sampler(name, curriculum.drawn, seed, settings.syllabus)


def _initial_policy(
    settings: Settings,
    curriculum: Curriculum,
    init_from: Path | None,
    parent_bytes: bytes | None,
    sources: Sequence[str],
    task_encoder: str | None,
) -> Policy:
    """Return a new policy, with the network of `init_from` if there is one. A continued run loads its weights later."""
    agent = settings.agent
    policy = Policy.untrained(agent, settings.shape, settings.reward_wrapper, curriculum.encoder, settings.train.seed)
    if init_from:
        parent = load_policy(init_from, sources, parent_bytes)
        if type(parent.network) is not type(policy.network):
            flag = shlex.join(flag_words("-a", parent.agent.name))
            raise UserError(f"{init_from} has the network of {parent.agent.name}, not of {agent.name}. Pass {flag}")
        check_shape(init_from, parent.network.shape._asdict(), settings)
        _warn_of_changes(init_from, "reward", "reward_wrapper", _rewards_of(parent), _rewards_of(policy))
        _warn_of_changes(init_from, "input", "policy", _input_switches_of(parent), _input_switches_of(policy))
        parent.network.shape = parent.network.shape._replace(options=settings.shape.options)
        policy.network = parent.network
        policy.task_encoder = parent.task_encoder

    if task_encoder:
        policy.task_encoder = task_encoder
    elif not init_from:  # Only a new network is fitted to its tasks, since a trained one depends on its earlier fit.
        task_vectors = curriculum.vectors(policy.task_encoder, settings.env.task_size)
        with seeded_generators(derive_seed(settings.train.seed)):
            policy.network.meet_tasks(torch.tensor(task_vectors, dtype=torch.float32))
    curriculum.warn_of_unused_inputs(policy.task_encoder)
    return policy


def _rewards_of(policy: Policy) -> dict[str, Any]:
    return policy.wrapper.settings.model_dump(mode="json")


def _input_switches_of(policy: Policy) -> dict[str, Any]:
    section = policy.agent.policy_settings
    options = policy.network.shape.options
    return {key: options.get(key, section.model_fields[key].default) for key in sorted(section.input_switches)}


def _warn_of_changes(source: Path, kind: str, section: str, theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> None:
    """Say which of a section's settings differ in this run from those with which its parent was trained."""
    changed = [key for key in ours if key in theirs and theirs[key] != ours[key]]
    if changed:
        changes = ", ".join(f"{key} {theirs[key]} (here {ours[key]})" for key in changed)
        flags = shlex.join(as_flags({f"{section}.{key}": theirs[key] for key in changed}))
        log.warning("%s has other %s settings: %s. To keep its own, pass %s", source, kind, changes, flags)


def _require_auxiliary_losses_supported(policy: Policy, spec: LearnerSpec) -> None:
    if policy.network.has_auxiliary_losses and not spec.supports_auxiliary_losses:
        model = type(policy.network).__name__
        raise UserError(f"{model} has auxiliary losses, which the learner {spec.name} does not add. Use --learner ppo.")


def _require_something_to_compile(network: Model) -> None:
    has_tile_encoder = isinstance(getattr(network, "tiles", None), torch.nn.Module)
    compiles_itself = type(network).compile_tiles is not Model.compile_tiles
    if not has_tile_encoder and not compiles_itself:
        flag = shlex.join(as_flags({"train.compile": False}))
        raise UserError(
            f"train.compile compiles a network's tile encoder, which is its layer `tiles`, and "
            f"{type(network).__name__} has none. Pass {flag}"
        )


def _make_actor(
    settings: Settings,
    policy: Policy,
    task_vectors: np.ndarray,
    ranks: Ranks,
    device: torch.device,
    sim_device: torch.device,
) -> Actor:
    train = settings.train
    compiler_makes_graphs = train.compile and train.compile_mode in _COMPILE_MODES_WITH_GRAPHS
    actor = Actor(
        policy,
        task_vectors,
        num_seats=train.num_envs * settings.env.seats,
        seed=_seed_of(_RandomStream.ACTIONS, train.seed, ranks),
        device=device,
        bf16=train.bf16,
        sim_device=sim_device,
        graphs=not compiler_makes_graphs,
    )
    if train.compile:
        policy.network.compile_tiles(train.compile_mode)
    return actor
