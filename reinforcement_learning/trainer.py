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

from agent_zoo.core.policies.policy_file import policy_metadata
from curriculum_generation.curriculum import Curriculum
from curriculum_generation.samplers import Sampler, TaskOutcomes
from nmmo_common.errors import UserError
from reinforcement_learning.collection.collector import LIFE_FACTS, Collector
from reinforcement_learning.collection.episode_statistics import TaskResults, join_reports, mean_of_reports
from reinforcement_learning.hardware.ranks import SINGLE_PROCESS, Ranks
from reinforcement_learning.learner import Learner
from reinforcement_learning.settings import TrainSettings

log = logging.getLogger(__name__)

OnProgress = Callable[[str, float], None]  # the phase, and how much of it is done


class LossNotFinite(UserError):
    pass


def _unwatched(phase: str, done: float) -> None:
    pass


@dataclass(frozen=True)
class TrainingRun:
    """What a run is, apart from how it collects and how it learns."""

    settings: TrainSettings
    learner_name: str
    curriculum: Curriculum
    task_vectors: np.ndarray  # the curriculum's tasks, as the policy's task encoder gives them
    sampler: Sampler  # the one from which the collector's seats draw their tasks
    ranks: Ranks = SINGLE_PROCESS


class Trainer:
    """Calls a collector and a learner in turn, reports each update's metrics, and holds the state of both."""

    def __init__(self, collector: Collector, learner: Learner, run: TrainingRun) -> None:
        self.collector = collector
        self.learner = learner
        self.settings = run.settings
        self.sampler = run.sampler
        self.ranks = run.ranks
        self.seats = collector.seats
        self.actor = collector.actor
        self.policy = collector.actor.policy
        self.device = collector.actor.device

        self._learner_name = run.learner_name
        self._vectors = run.task_vectors
        self._task_names = [task.name for task in run.curriculum.tasks]
        self._num_drawn = len(run.curriculum.drawn)
        what_it_draws = [
            type(run.sampler).__name__,
            *((t.name, t.weight > 0, t.category) for t in run.curriculum.tasks),
        ]
        self._sampler_key = hashlib.sha256(repr(what_it_draws).encode()).hexdigest()
        self.task_results = TaskResults(self._task_names)
        self._lives: dict[str, np.ndarray] = {}
        self.updates = self.agent_steps = self.world_ticks = 0
        self.uptime = 0.0

    @property
    def finished(self) -> bool:
        return self.agent_steps >= self.settings.total_timesteps

    def update(self, on_progress: OnProgress = _unwatched) -> dict[str, Any]:
        """Returns the update's line of metrics, which covers all the ranks."""
        settings, began = self.settings, time.perf_counter()
        remaining = 1 - self.agent_steps / settings.total_timesteps
        learning_rate = settings.learning_rate * (remaining if settings.anneal_lr else 1)

        trajectories = self.collector.collect(lambda done: on_progress("playing", done))
        collected = time.perf_counter()
        losses, abs_advantage = self.learner.update(
            trajectories, learning_rate, lambda done: on_progress("learning", done)
        )
        learning = time.perf_counter() - collected
        weights_sum = sum(parameter.detach().sum() for parameter in self.policy.network.parameters())
        if not all(map(math.isfinite, [*losses.values(), float(weights_sum)])):
            raise LossNotFinite(
                f"The loss is not finite in update {self.updates + 1}; the last checkpoint is untouched. "
                "Continue with a lower --train.learning-rate."
            )

        episode_means = self._note_lives()
        outcomes = self._outcomes(trajectories.agents("task").cpu().numpy(), abs_advantage.cpu().numpy())
        curriculum = self.sampler.learn(outcomes.of_first(self._num_drawn))
        steps, finished, seconds = int(outcomes.steps.sum()), time.perf_counter(), self.collector.played.seconds
        seconds = seconds | {"bookkeeping": finished - began - learning - sum(seconds.values()), "learning": learning}
        self.updates += 1
        self.agent_steps += steps
        self.policy.agent_step = self.agent_steps
        self.uptime += finished - began
        return {
            "update": self.updates,
            "agent_step": self.agent_steps,
            "world_tick": self.world_ticks,
            "uptime": self.uptime,
            "SPS": steps / (finished - began),
            "learning_rate": learning_rate,
            "length": None,  # unless some agent ended
            "return": None,
            **episode_means,
            **{f"curriculum/{name}": value for name, value in curriculum.items()},
            **{f"losses/{name}": value for name, value in losses.items()},
            **{f"performance/{phase}_time": value for phase, value in seconds.items()},
            "performance/memory_mb": psutil.Process().memory_info().rss / 1e6,
        }

    def _note_lives(self) -> dict[str, float]:
        """Returns the mean statistics of those that ended in the last rollout, on any rank."""
        played = self.ranks.all_gather(self.collector.played)
        self.world_ticks += sum(each.world_ticks for each in played)
        joined = join_reports([each.lives for each in played])
        self._lives = {name: values for name, values in joined.items() if not name.startswith(("pool/", "games/"))}
        means = mean_of_reports([{name: values for name, values in joined.items() if name not in LIFE_FACTS}])
        if self.policy.wrapper.settings.eval_mode and self._lives:
            means["return"] = means["stats/task/max_progress"]
        return {"agent_episodes": len(joined.get("length", ())), **means}

    def _outcomes(self, tasks: np.ndarray, abs_advantage: np.ndarray) -> TaskOutcomes:
        count = len(self._task_names)
        own = np.stack([np.bincount(tasks, abs_advantage, count), np.bincount(tasks, minlength=count)])
        abs_advantage, steps = np.sum(self.ranks.all_gather(own), axis=0)
        keys = ("task", "length", "return", "stats/task/completed", "reward_ticks", "stats/task/max_progress")
        task, length, reward, completed, ticks, progress = (self._lives.get(key, np.zeros(0, int)) for key in keys)
        self.task_results.add(task, progress, ticks)
        return TaskOutcomes(task, length, reward, completed, ticks, abs_advantage, steps)

    def ended_lives(self) -> Iterator[dict[str, Any]]:
        """Those of the last update."""
        for values in zip(*(array.tolist() for array in self._lives.values()), strict=True):
            life = dict(zip(self._lives, values, strict=True))
            yield life | {"task": self._task_names[life["task"]]}

    def _own_state(self) -> dict[str, Any]:
        sampler = self._sampler_key, self.sampler.state_dict()
        return {
            "collector": self.collector.state_dict(),
            "sampler": sampler,
            "learners_own": self.learner.rank_state_dict(),
        }

    def state_dict(self) -> dict[str, Any]:
        """Between updates, all that the next one depends on. Only the leader's is whole."""
        leaders, *others = self.ranks.gather_to_leader(self._own_state()) or [{}]
        return {
            "policy": policy_metadata(self.policy),
            "counters": (self.updates, self.agent_steps, self.world_ticks, self.uptime),
            "weights": self.policy.network.state_dict(),
            "learner_name": self._learner_name,
            "ppo": self.learner.state_dict(),  # whichever learner it is
            "task_results": torch.from_numpy(self.task_results.sums),
            "other_ranks": others,
            **leaders,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """For a trainer that has not yet played."""
        if (name := state.get("learner_name", "ppo")) != self._learner_name:
            raise UserError(
                f"The run's learner is {name}, not {self._learner_name}. To change it, start a new run with "
                "--init-from one of this one's policies."
            )
        self.updates, self.agent_steps, self.world_ticks, self.uptime = state["counters"]
        self.policy.agent_step = self.agent_steps
        self.policy.network.load_state_dict(state["weights"])
        self.actor.set_tasks(self._vectors)
        self.learner.load_state_dict(state["ppo"])
        if not self.updates:  # its worlds had not begun
            return
        by_rank = [state, *state.get("other_ranks", ())]
        if len(by_rank) != self.ranks.count:
            log.warning(
                "The run had %d ranks and now has %d, so it goes on differently.", len(by_rank), self.ranks.count
            )
        restored = self._load_own_state(by_rank[self.ranks.rank]) if self.ranks.rank < len(by_rank) else None
        if restored is None:
            self._load_sampler(state, keep_generator=True)
        if restored:
            self.task_results.sums = state["task_results"].numpy()
        else:
            log.warning(
                "The worlds start new episodes: only the native engine, with unchanged settings, can restore them."
            )
            self.seats.start_afresh(self.updates)

    def _load_sampler(self, state: dict[str, Any], keep_generator: bool = False) -> None:
        key, saved = state.get("sampler", (None, {}))
        if key == self._sampler_key:
            own = self.sampler.state_dict()
            self.sampler.load_state_dict(saved | ({"rng": own["rng"]} if keep_generator and own else {}))
        elif saved:
            log.warning("The sampler starts afresh, since it or the tasks have changed.")

    def _load_own_state(self, state: dict[str, Any]) -> bool:
        if "collector" not in state:
            state = _upgraded(state)
        self.learner.load_rank_state_dict(state.get("learners_own", state))  # release 0.1 did not nest it
        self._load_sampler(state)
        return self.collector.load_state_dict(state["collector"])


def _upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """One rank's part of a version 1 state."""
    collector = {"actor": state["learner"]} | {name: state[name] for name in ("worlds", "seats", "statistics")}
    return state | {"collector": collector, "shuffling": state.get("shuffling") or state["ppo"]["rng"]}
