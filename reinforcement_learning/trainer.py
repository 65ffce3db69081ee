"""One update of training: play until the batch is full, then learn from it."""

import hashlib
import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor

from agent_zoo.core.policies.policy_file import policy_metadata
from curriculum_generation.curriculum import Curriculum
from curriculum_generation.samplers.base import MapOutcomes, Sampler, TaskOutcomes
from nmmo_common.errors import UserError
from nmmo_common.global_generators import seeded_generators
from nmmo_sim.worlds import derive_seed
from reinforcement_learning.collection.collector import LIFE_FACTS, Collector
from reinforcement_learning.collection.episode_statistics import Report, TaskResults, join_reports, mean_of_report
from reinforcement_learning.collection.own_sampler import OwnSampler
from reinforcement_learning.hardware.ranks import SINGLE_PROCESS, Ranks
from reinforcement_learning.league.episode_results import EpisodeResult
from reinforcement_learning.learner import Learner
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.training_modes import TrainingModes
from reinforcement_learning.trajectories import Trajectories

log = logging.getLogger(__name__)

OnProgress = Callable[[str, float], None]  # It is told the phase, and the fraction of that phase which is done.


class LossNotFinite(UserError):
    """Training has diverged: a loss or a weight is infinite or NaN."""


@dataclass(frozen=True)
class TrainingRun:
    """What a run is, apart from how it collects and how it learns."""

    settings: TrainSettings
    learner_name: str
    curriculum: Curriculum
    task_vectors: np.ndarray  # the curriculum's tasks, as the policy's task encoder gives them
    sampler: Sampler  # the one from which the collector's seats draw their tasks
    ranks: Ranks = SINGLE_PROCESS
    generators_seed: int = 0  # this rank's, for what a user's code draws from the global generators

    def teach_sampler(self, outcomes: TaskOutcomes) -> dict[str, float]:
        """Tell the task sampler how the lives went, and return its metrics."""
        # The games' own goals come last among the tasks, and it draws none of them.
        metrics = self.sampler.learn(outcomes.of_tasks(np.arange(len(self.curriculum.drawn)))) or {}
        return {f"curriculum/{name}": value for name, value in metrics.items()}


class Trainer:
    """Calls a collector and a learner in turn, reports each update's metrics, and holds the state of both.

    It knows no algorithm and writes no file. `nmmo_lab.workflows.trainer_setup.make_trainer` builds one from settings,
    and runs/loop.py drives it.

    Attributes:
        updates: The updates done so far.
        agent_steps: The steps that the learner's agents have taken so far, on all ranks.
        world_ticks: The ticks that all the worlds have played so far.
        uptime: The seconds spent in updates so far.
    """

    def __init__(self, collector: Collector, learner: Learner, run: TrainingRun) -> None:
        self.collector = collector
        self.learner = learner
        self.run = run

        self.settings = run.settings
        self.sampler = run.sampler
        self.ranks = run.ranks
        self.seats = collector.seats
        self.actor = collector.actor
        self.policy = collector.actor.policy
        self.device = collector.actor.device
        self._modes = TrainingModes(self.policy)
        self._modes.reset()

        self.updates = 0
        self.agent_steps = 0
        self.world_ticks = 0
        self.uptime = 0.0

        self._task_names = [task.name for task in run.curriculum.tasks]
        self._sampler_key = _sampler_key(run.sampler, run.curriculum)
        self._ended_lives: Report = {}  # those of the latest update, on all ranks
        self.task_results = TaskResults(self._task_names)

    @property
    def finished(self) -> bool:
        """Whether the run has taken all its steps."""
        return self.agent_steps >= self.settings.total_timesteps

    @property
    def position(self) -> dict[str, int]:
        """How far the run has come, as a line of its evaluations says it."""
        return {"update": self.updates, "agent_step": self.agent_steps}

    def seed_of_update(self) -> int:
        """Return a seed that depends only on the run's seed, on this rank, and on the number of updates done."""
        return derive_seed(self.run.generators_seed, self.updates)

    def update(self, on_progress: OnProgress = lambda phase, done: None) -> dict[str, Any]:
        """Collect one rollout and learn from it. Return the update's metrics, which cover all the ranks."""
        with seeded_generators(self.seed_of_update()):
            return self._update(on_progress)

    def _update(self, on_progress: OnProgress) -> dict[str, Any]:
        learning_rate = self._annealed_learning_rate()

        began = time.perf_counter()
        trajectories = self.collector.collect(lambda done: on_progress("playing", done))

        learning_began = time.perf_counter()
        losses, abs_advantage = self.learner.update(
            trajectories, learning_rate, lambda done: on_progress("learning", done)
        )
        self._modes.reset()  # A user's learner may have left the network in training mode.
        self._modes.renew_statistics(self.actor, trajectories, self.settings, self.ranks, self.seed_of_update())
        learning_seconds = time.perf_counter() - learning_began
        self._require_sound(losses)

        episode_means = self._gather_rollout_stats()
        outcomes = self._task_outcomes(trajectories, abs_advantage)
        sampler_metrics = self._teach_sampler(outcomes)

        num_steps = int(outcomes.steps.sum())
        seconds = time.perf_counter() - began
        self.updates += 1
        self.agent_steps += num_steps
        self.uptime += seconds
        self.policy.agent_step = self.agent_steps

        phase_seconds = dict(self.collector.rollout_stats.seconds)
        phase_seconds["bookkeeping"] = seconds - learning_seconds - sum(phase_seconds.values())
        phase_seconds["learning"] = learning_seconds
        return {
            "update": self.updates,
            "agent_step": self.agent_steps,
            "world_tick": self.world_ticks,
            "uptime": self.uptime,
            "SPS": num_steps / seconds,
            "learning_rate": learning_rate,
            "length": None,  # These two stay None if no life ended in this update.
            "return": None,
            **episode_means,
            **sampler_metrics,
            **{f"losses/{name}": value for name, value in losses.items()},
            **{f"performance/{phase}_time": value for phase, value in phase_seconds.items()},
            "performance/memory_mb": self._memory_mb(),
        }

    def ended_lives(self) -> Iterator[dict[str, Any]]:
        """Yield the task's name and the statistics of each life that ended in the latest update."""
        columns = [values.tolist() for values in self._ended_lives.values()]
        for row in zip(*columns, strict=True):
            life = dict(zip(self._ended_lives, row, strict=True))
            life["task"] = self._task_names[life["task"]]
            yield life

    def _annealed_learning_rate(self) -> float:
        settings = self.settings
        if not settings.anneal_lr:
            return settings.learning_rate
        return settings.learning_rate * (1 - self._fraction_done())

    def _fraction_done(self) -> float:
        return self.agent_steps / self.settings.total_timesteps

    def _teach_sampler(self, outcomes: TaskOutcomes) -> dict[str, float]:
        return self.run.teach_sampler(outcomes)

    def _memory_mb(self) -> float:
        """Return the resident memory of this process, together with that of any other local ranks."""
        own = psutil.Process().memory_info().rss / 1e6
        return sum(self.ranks.all_gather(own)) if self.ranks.are_local else own

    def _require_sound(self, losses: dict[str, float]) -> None:
        """Stop before a diverged network can be saved. The weights count too, since the last step follows its loss."""
        sum_of_weights = float(sum(parameter.detach().sum() for parameter in self.policy.network.parameters()))
        if not all(map(math.isfinite, [*losses.values(), sum_of_weights])):
            raise LossNotFinite(
                f"The loss is not finite in update {self.updates + 1}; the last checkpoint is untouched. "
                "Continue with a lower --train.learning-rate."
            )
        if self.ranks.are_local and len(set(self.ranks.all_gather(sum_of_weights))) > 1:
            raise UserError(
                f"The run's processes have different weights after update {self.updates + 1}. A learner must sum its "
                "gradients over the ranks, as `Optimizer` does. Otherwise, pass --train.processes 1."
            )

    def _gather_rollout_stats(self) -> dict[str, float]:
        """Take in every rank's statistics of the latest rollout, and return their means and the pool's ratings."""
        by_rank = self.ranks.all_gather(self.collector.rollout_stats)
        self.world_ticks += sum(stats.world_ticks for stats in by_rank)
        report = join_reports([stats.lives for stats in by_rank])

        # The pool's and the games' statistics do not have a row for each of the learner's lives.
        self._ended_lives = {
            name: values for name, values in report.items() if not name.startswith(("pool/", "games/"))
        }
        means = mean_of_report({name: values for name, values in report.items() if name not in LIFE_FACTS})
        # `eval_mode` asks for the highest task progress to be logged in place of the return.
        if self.policy.wrapper.settings.eval_mode and self._ended_lives:
            means["return"] = means["stats/task/max_progress"]

        episode_results = [result for stats in by_rank for result in stats.episode_results]
        return {"agent_episodes": len(report.get("length", ())), **means, **self._rate_players(episode_results)}

    def _rate_players(self, episode_results: list[EpisodeResult]) -> dict[str, float]:
        return self.seats.pool.record_update(self.updates + 1, episode_results)

    def _task_outcomes(self, trajectories: Trajectories, abs_advantage: Tensor) -> TaskOutcomes:
        """Return how each task went in the latest rollout on all ranks, and add that to `task_results`."""
        num_tasks = len(self._task_names)
        task_of_step = trajectories.agents("task").cpu().numpy()
        own_abs_advantage = np.bincount(task_of_step, weights=abs_advantage.cpu().numpy(), minlength=num_tasks)
        own_steps = np.bincount(task_of_step, minlength=num_tasks)
        by_rank = self.ranks.all_gather(np.stack([own_abs_advantage, own_steps]))
        abs_advantage_by_task, steps_by_task = np.sum(by_rank, axis=0)

        def of_lives(name: str) -> np.ndarray:
            return self._ended_lives.get(name, np.zeros(0, int))

        self.task_results.add(of_lives("task"), of_lives("stats/task/max_progress"), of_lives("reward_ticks"))
        map_of_life, maps = np.zeros_like(of_lives("task")), MapOutcomes()
        if self.collector.maps:
            returns = of_lives("return")
            map_of_life, maps = self.collector.maps.outcomes(trajectories, abs_advantage, returns, self.ranks)
        return TaskOutcomes(
            task=of_lives("task"),
            length=of_lives("length"),
            total_reward=of_lives("return"),
            completed=of_lives("stats/task/completed"),
            reward_ticks=of_lives("reward_ticks"),
            abs_advantage=abs_advantage_by_task,
            steps=steps_by_task,
            max_progress=of_lives("stats/task/max_progress"),
            map_id=map_of_life,
            maps=maps,
        )

    def state_dict(self) -> dict[str, Any]:
        """Return all that the next update depends on. Every rank calls this, and only the leader's result is whole."""
        own_state = {
            "collector": self.collector.state_dict(),
            "sampler": (self._sampler_key, self.sampler.state_dict()),
            "learners_own": self.learner.rank_state_dict(),
        }
        leaders_state, *other_states = self.ranks.gather_to_leader(own_state) or [{}]
        return {
            "policy": policy_metadata(self.policy),
            "counters": (self.updates, self.agent_steps, self.world_ticks, self.uptime),
            "weights": self.policy.network.state_dict(),
            "learner_name": self.run.learner_name,
            "ppo": self.learner.state_dict(),  # The key is the same for every learner.
            "task_results": torch.from_numpy(self.task_results.sums),
            "ratings": self.seats.pool.ratings.state_dict(),
            "other_ranks": other_states,
            **leaders_state,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore a saved state into a trainer that has not played yet.

        With the same settings and ranks, the run goes on exactly as if it had never stopped, provided that the engine
        is the native one and that any replay buffer was saved. Worlds, a sampler or a buffer that cannot be restored
        start afresh, with a warning.
        """
        saved_learner = state.get("learner_name", "ppo")  # Release 0.1 had no other.
        if saved_learner != self.run.learner_name:
            raise UserError(
                f"The run's learner is {saved_learner}, not {self.run.learner_name}. To change it, start a new run "
                "with --init-from one of this one's policies."
            )
        self.updates, self.agent_steps, self.world_ticks, self.uptime = state["counters"]
        self.policy.agent_step = self.agent_steps
        self.policy.network.load_state_dict(state["weights"])
        self.actor.set_tasks(self.run.task_vectors)  # The encoded tasks depend on the weights.
        self.learner.load_state_dict(state["ppo"])
        self.seats.pool.ratings.load_state_dict(state.get("ratings", {}))  # Versions 1 and 2 have none.
        if not self.updates:  # It was saved before its worlds had begun.
            return

        is_restored = self._load_rank_state(state)
        if all(self.ranks.all_gather(is_restored)):
            self.task_results.sums = state["task_results"].numpy()
        else:
            log.warning(
                "The worlds start new episodes. Those under way go on only if their tasks and settings are unchanged "
                "and the engine is native."
            )
        if not is_restored:
            self.seats.start_afresh(self.updates)

    def _load_rank_state(self, state: dict[str, Any]) -> bool:
        """Restore this rank's own part of a state. Return whether its worlds go on with their episodes."""
        by_rank = [state, *state.get("other_ranks", ())]
        if len(by_rank) != self.ranks.count:
            log.warning(
                "The run had %d ranks and now has %d, so it goes on differently.", len(by_rank), self.ranks.count
            )
        if self.ranks.rank >= len(by_rank):
            # A new rank takes what the leader's sampler has learned, but must not repeat its draws.
            self._load_sampler(state, keep_generator=True)
            return False

        own_state = by_rank[self.ranks.rank]
        if "collector" not in own_state:
            own_state = _upgrade_version_1(own_state)
        # Release 0.1 kept the learner's part at the top level.
        self.learner.load_rank_state_dict(own_state.get("learners_own", own_state))
        self._load_sampler(own_state)
        return self.collector.load_state_dict(own_state["collector"])

    def _load_sampler(self, state: dict[str, Any], keep_generator: bool = False) -> None:
        key, saved = state.get("sampler", (None, {}))
        if key != self._sampler_key:
            if saved:
                log.warning("The sampler starts afresh, since it or what it draws from has changed.")
            return
        own = self.sampler.state_dict()
        if keep_generator and own:
            saved = saved | {"rng": own["rng"]}
        self.sampler.load_state_dict(saved)


def _sampler_key(sampler: Sampler, curriculum: Curriculum) -> str:
    """Return a hash of the kind of sampler and of what it draws from. A saved state fits only the same hash."""
    tasks = [(task.name, task.weight > 0, task.category) for task in curriculum.tasks]
    kind = sampler.state_key if isinstance(sampler, OwnSampler) else type(sampler).__name__
    return hashlib.sha256(repr([kind, *tasks]).encode()).hexdigest()


def _upgrade_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """Return one rank's part of a version 1 trainer state, with the keys that later versions have."""
    collector = {
        "actor": state["learner"],
        "worlds": state["worlds"],
        "seats": state["seats"],
        "statistics": state["statistics"],
    }
    return state | {"collector": collector, "shuffling": state.get("shuffling") or state["ppo"]["rng"]}
