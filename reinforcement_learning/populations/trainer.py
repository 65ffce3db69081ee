"""One update of several populations: play one rollout with all of them, then let each learn from its own steps."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from curriculum_generation.samplers.base import MapOutcomes, TaskOutcomes
from nmmo_common.errors import UserError
from nmmo_common.global_generators import seeded_generators
from nmmo_sim.worlds import derive_seed
from reinforcement_learning.league.episode_results import EpisodeResult
from reinforcement_learning.learner import Learner
from reinforcement_learning.populations.collector import PopulationCollector
from reinforcement_learning.populations.metrics import of_population
from reinforcement_learning.trainer import LossNotFinite, OnProgress, Trainer, TrainingRun

# These metrics of a trainer are about the whole run, so a population has none of its own.
_METRICS_OF_RUN = ("update", "world_tick", "uptime", "SPS", "performance/")


class Population(Trainer):
    """The trainer of one population. It leaves the sampler and the ratings to the `PopulationTrainer`.

    Attributes:
        agent_steps: The steps of this population's own agents.
        run_steps: Those of all the populations in the updates that are over, by which the learning rate is annealed.
        outcomes: How its lives went in the latest update.
        episode_results: The results of the episodes that ended in that update, which are the same for all populations.
    """

    collector: PopulationCollector
    outcomes: TaskOutcomes
    episode_results: list[EpisodeResult]

    def __init__(self, collector: PopulationCollector, learner: Learner, run: TrainingRun) -> None:
        super().__init__(collector, learner, run)
        self.run_steps = 0

    @property
    def position(self) -> dict[str, int]:
        return super().position | {"run_step": self.run_steps}

    def _fraction_done(self) -> float:
        return self.run_steps / self.settings.total_timesteps

    def _teach_sampler(self, outcomes: TaskOutcomes) -> dict[str, float]:
        self.outcomes = outcomes
        return {}

    def _rate_players(self, episode_results: list[EpisodeResult]) -> dict[str, float]:
        self.episode_results = episode_results
        return {}


class PopulationTrainer:
    """Trains several populations in the same worlds. runs/loop.py drives it as it does a `Trainer`.

    Attributes:
        populations: The populations, by name.
        settings: The first population's `train` section, of which only the shared settings concern the run.
        uptime: The seconds spent in updates so far.
    """

    def __init__(self, populations: Mapping[str, Population]) -> None:
        self.populations = populations
        self._first = next(iter(populations.values()))
        self.settings = self._first.settings
        self.ranks = self._first.ranks
        self.seats = self._first.seats
        self.device = self._first.device
        self.collector = self._first.collector
        self.uptime = 0.0

    @property
    def updates(self) -> int:
        return self._first.updates

    @property
    def agent_steps(self) -> int:
        """The steps that all the populations have taken together, on all ranks."""
        return sum(population.agent_steps for population in self.populations.values())

    @property
    def finished(self) -> bool:
        return self.agent_steps >= self.settings.total_timesteps

    def seed_of_update(self) -> int:
        """Return a seed for what the populations share. Each learns with a seed of its own."""
        return derive_seed(self._first.seed_of_update())

    def update(self, on_progress: OnProgress = lambda phase, done: None) -> dict[str, Any]:
        """Play one rollout and let each population learn from it. Return the metrics, as metrics.py lays them out."""
        with seeded_generators(self.seed_of_update()):
            return self._update(on_progress)

    def _update(self, on_progress: OnProgress) -> dict[str, Any]:
        began = time.perf_counter()
        steps_before = {name: population.agent_steps for name, population in self.populations.items()}
        run_steps_before = self.agent_steps

        collectors = [population.collector for population in self.populations.values()]
        PopulationCollector.play_for_all(
            collectors, self.settings.batch_size, lambda done: on_progress("playing", done)
        )
        lines = {name: self._let_learn(name, on_progress) for name in self.populations}
        self._share_step_count()

        # The sampler and the ratings learn once, from all the populations.
        outcomes = _joined_outcomes([population.outcomes for population in self.populations.values()])
        sampler_metrics = self._first.run.teach_sampler(outcomes)
        episode_results = self._first.episode_results
        self.seats.pool.rate(self.updates, episode_results)

        seconds = time.perf_counter() - began
        self.uptime += seconds
        metrics = {
            "update": self.updates,
            "agent_step": self.agent_steps,
            "world_tick": self._first.world_ticks,
            "uptime": self.uptime,
            "SPS": (self.agent_steps - run_steps_before) / seconds,
            **sampler_metrics,
            **self._performance(list(lines.values()), seconds),
        }
        for (name, line), rated_as in zip(lines.items(), self.seats.pool.learners, strict=True):
            own = {key: value for key, value in line.items() if not key.startswith(_METRICS_OF_RUN)}
            own["SPS"] = (line["agent_step"] - steps_before[name]) / seconds
            metrics |= of_population(name, own | self.seats.pool.metrics_of(rated_as, episode_results))
        return metrics

    def _let_learn(self, name: str, on_progress: OnProgress) -> dict[str, Any]:
        """Have one population learn from its part of the rollout, and return its metrics."""
        population = self.populations[name]
        position = list(self.populations).index(name)
        try:
            return population.update(lambda phase, done: on_progress(phase, (position + done) / len(self.populations)))
        except LossNotFinite as error:
            raise LossNotFinite(f"Population {name}: {error}") from None

    def _share_step_count(self) -> None:
        for population in self.populations.values():
            population.run_steps = self.agent_steps

    def _performance(self, lines: Sequence[dict[str, Any]], seconds: float) -> dict[str, float]:
        """Return how an update's seconds divide among the phases, and the memory, from the populations' metrics."""
        phase_seconds = dict(self.collector.rollout_stats.seconds)
        learning_seconds = sum(line["performance/learning_time"] for line in lines)
        phase_seconds["bookkeeping"] = seconds - learning_seconds - sum(phase_seconds.values())
        phase_seconds["learning"] = learning_seconds
        times = {f"performance/{phase}_time": value for phase, value in phase_seconds.items()}
        return times | {"performance/memory_mb": lines[-1]["performance/memory_mb"]}

    def ended_lives(self) -> Iterator[dict[str, Any]]:
        """Yield each life that ended in the latest update, with the name of its population."""
        for name, population in self.populations.items():
            for life in population.ended_lives():
                yield {"population": name, **life}

    def state_dict(self) -> dict[str, Any]:
        """Return all that the next update depends on. Every rank calls this, and only the leader's result is whole."""
        return {
            "counters": (self.updates, self.agent_steps, self._first.world_ticks, self.uptime),
            "populations": {name: population.state_dict() for name, population in self.populations.items()},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore a saved state into a trainer that has not played yet, as `Trainer.load_state_dict` does."""
        *_, self.uptime = state["counters"]
        for name, population in self.populations.items():
            try:
                population.load_state_dict(state["populations"][name])
            except UserError as error:
                raise UserError(f"Population {name}: {error}") from None
        self._share_step_count()


AnyTrainer = Trainer | PopulationTrainer


def _joined_outcomes(parts: Sequence[TaskOutcomes]) -> TaskOutcomes:
    """Return the outcomes of several populations in one rollout as those of one."""
    by_task = ("abs_advantage", "steps")
    by_life = [field for field in TaskOutcomes._fields if field not in (*by_task, "maps")]
    sums = {field: np.sum([getattr(part, field) for part in parts], axis=0) for field in by_task}
    # A population in which no life ended has empty arrays of integers, which must not change the others' types.
    with_lives = [part for part in parts if len(part.task)] or parts
    lives = {field: np.concatenate([getattr(part, field) for part in with_lives]) for field in by_life}
    return TaskOutcomes(**lives, **sums, maps=_joined_maps([part.maps for part in parts]))


def _joined_maps(parts: Sequence[MapOutcomes]) -> MapOutcomes:
    all_ids, *columns = map(np.concatenate, zip(*parts, strict=True))
    map_id, row = np.unique(all_ids, return_inverse=True)
    return MapOutcomes(map_id, *(np.bincount(row, column, len(map_id)).astype(column.dtype) for column in columns))
