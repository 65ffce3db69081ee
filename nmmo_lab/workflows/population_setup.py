"""Building the trainer of several populations, from the same parts as trainer_setup.py builds that of one policy."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from curriculum_generation.curriculum import Curriculum
from nmmo_common.errors import UserError
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.config.settings import Settings
from nmmo_lab.workflows import trainer_setup
from nmmo_lab.workflows.imitation import open_imitation_source
from nmmo_lab.workflows.training_facts import with_task_size_of
from nmmo_sim.worlds import derive_seed
from reinforcement_learning.hardware.ranks import SINGLE_PROCESS, Ranks
from reinforcement_learning.populations.collector import PopulationCollector
from reinforcement_learning.populations.seats import PopulationSeats
from reinforcement_learning.populations.trainer import AnyTrainer, Population, PopulationTrainer


def trainer_for(
    request: TrainingRequest, curriculum: Curriculum, **arguments: Any
) -> AbstractContextManager[AnyTrainer]:
    """Build the trainer of a request's one policy, or of its populations. The arguments are those of `make_trainer`."""
    arguments["sources"] = request.agent_sources
    if not request.populations:
        return trainer_setup.make_trainer(with_task_size_of(curriculum, request), curriculum=curriculum, **arguments)
    settings = {name: with_task_size_of(curriculum, member) for name, member in request.populations.items()}
    return make_population_trainer(settings, curriculum, **arguments)


@contextmanager
def make_population_trainer(
    all_settings: Mapping[str, Settings],
    curriculum: Curriculum,
    sources: Sequence[str] = (),
    init_from: Path | None = None,
    task_encoder: str | None = None,
    ranks: Ranks = SINGLE_PROCESS,
    parent_bytes: bytes | None = None,
) -> Iterator[PopulationTrainer]:
    """Build the trainer of some populations, whose settings are given by name, and close its worlds at the end."""
    all_settings = {name: _with_own_seed(settings, key) for key, (name, settings) in enumerate(all_settings.items())}
    policies = {}
    for name, settings in all_settings.items():
        try:
            policies[name] = trainer_setup.make_policy(
                settings, curriculum, init_from, parent_bytes, sources, task_encoder
            )
        except UserError as error:
            raise UserError(f"Population {name}: {error}") from None

    pairs = [(all_settings[name], policy) for name, policy in policies.items()]
    shared = trainer_setup.make_shared_parts(pairs, curriculum, sources, ranks)
    imitations = {name: open_imitation_source(settings, shared.load_player) for name, settings in all_settings.items()}

    with closing(shared.open_worlds()) as worlds:
        parts = {
            name: trainer_setup.make_learner(all_settings[name], policy, shared, imitations[name])
            for name, policy in policies.items()
        }
        players = {name: own.player for name, own in parts.items()}
        env = next(iter(all_settings.values())).env
        seats = PopulationSeats(players, shared.train, env, shared.load_player, shared.sampler, ranks)
        seats.start_afresh(update=0)

        populations = {}
        first = None
        for key, (name, own) in enumerate(parts.items()):
            collector = PopulationCollector(worlds, seats, own.actor, own.run.settings, own.global_state, first, key)
            first = first or collector
            populations[name] = Population(collector, own.learner, own.run)
        yield PopulationTrainer(populations)


def _with_own_seed(settings: Settings, key: int) -> Settings:
    """Return a population's settings with a seed for its weights and its draws. The first has the run's own."""
    if key == 0:
        return settings
    seed = derive_seed(settings.train.seed, key, 0, 1)  # The last keys keep it apart from the ranks' seeds.
    return replace(settings, train=settings.train.model_copy(update={"seed": seed}))
