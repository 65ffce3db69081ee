"""One update of training: play until the batch is full, then learn from it."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from agent_zoo.actor import Actor
from agent_zoo.policy import Policy
from agent_zoo.policy_file import describe
from agent_zoo.seating import PlayerLoader
from curriculum_generation.curriculum import Curriculum
from nmmo_sim.errors import UserError
from nmmo_sim.frame import Frame
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.worlds import Worlds, derive_seed
from reinforcement_learning.devices import choose_device
from reinforcement_learning.play import play
from reinforcement_learning.pool import LEARNER, TrainingSeats
from reinforcement_learning.ppo import PPO
from reinforcement_learning.rollout import Experience, Rollout
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.statistics import EpisodeStatistics, TaskResults, mean_of_reports

log = logging.getLogger(__name__)

OnProgress = Callable[[str, float], None]  # the phase, and how much of it is done
_SAMPLING, _SHUFFLING = range(2)


def _unwatched(phase: str, done: float) -> None:
    pass


class Trainer:
    def __init__(
        self,
        policy: Policy,
        worlds: Worlds,
        num_agents: int,
        curriculum: Curriculum,
        settings: TrainSettings,
        agent_sources: Sequence[str] = (),
    ) -> None:
        self.policy, self.settings, self._worlds = policy, settings, worlds
        self.device = choose_device(settings.device, settings.torch_deterministic)
        num_seats = settings.num_envs * MAX_AGENTS
        self._vectors = vectors = curriculum.vectors(policy.task_encoder, policy.network.shape.task_width)
        seed = derive_seed(settings.seed, _SAMPLING)
        self.learner = Actor(policy, vectors, num_seats, seed, self.device, settings.bf16)
        if settings.compile:
            policy.network.compile_tiles(settings.compile_mode)
        load_opponent = PlayerLoader(curriculum, num_seats, self.device, agent_sources)
        self.seats = TrainingSeats(self.learner, settings, num_agents, load_opponent)
        self.seats.start_afresh(0)
        self.task_results = TaskResults([task.name for task in curriculum.tasks])
        self._ppo = PPO(self.learner, settings, derive_seed(settings.seed, _SHUFFLING))
        self._statistics = EpisodeStatistics(settings.num_envs)
        self._ticks = play(worlds, self.seats)
        self.updates = self.agent_steps = self.world_ticks = 0
        self.uptime = 0.0

    def update(self, on_progress: OnProgress = _unwatched) -> dict[str, Any]:
        """Returns the update's line of metrics."""
        settings, began = self.settings, time.perf_counter()
        remaining = 1 - self.agent_steps / settings.total_timesteps
        learning_rate = settings.learning_rate * (remaining if settings.anneal_lr else 1)

        experience, episode_means, seconds = self.collect(on_progress)
        collected = time.perf_counter()
        losses = self._ppo.update(experience, learning_rate, lambda done: on_progress("learning", done))
        if not all(map(math.isfinite, losses.values())):
            raise UserError(
                f"The loss is not finite in update {self.updates + 1}; the last checkpoint is untouched. "
                "Continue with a lower --train.learning-rate."
            )

        steps, finished = len(experience.frame), time.perf_counter()
        seconds |= {"bookkeeping": collected - began - sum(seconds.values()), "learning": finished - collected}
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
            **{f"losses/{name}": value for name, value in losses.items()},
            **{f"performance/{phase}_time": value for phase, value in seconds.items()},
        }

    def collect(self, on_progress: OnProgress = _unwatched) -> tuple[Experience, dict[str, float], dict[str, float]]:
        """A batch, the mean statistics of the agents that ended in it, and the seconds of each phase."""
        rollout = Rollout(self.learner, self.seats.owners.size, self.settings)
        reports: list[dict[str, np.ndarray]] = []
        seconds = {"engine": 0.0, "acting": 0.0}
        while not rollout.full:
            on_progress("playing", rollout.steps / self.settings.batch_size)
            tick = next(self._ticks)
            if LEARNER in tick.decisions:
                self._statistics.add_rewards(*rollout.add(tick.decisions[LEARNER], tick.frame))
            reports += self._observe(tick.frame)
            seconds["engine"] += tick.engine_seconds
            seconds["acting"] += tick.player_seconds
        waiting = tick.frame.select(self.seats.is_learner(tick.frame) & ~tick.frame.agents["died"])
        episodes = sum(len(report.get("length", ())) for report in reports)
        return rollout.close(waiting), {"agent_episodes": episodes, **mean_of_reports(reports)}, seconds

    def _observe(self, frame: Frame) -> list[dict[str, np.ndarray]]:
        self.world_ticks += int(np.count_nonzero(frame.worlds["tick"]))
        self._statistics.observe(frame)
        reports = [self.seats.report(frame)] if self.seats.num_opponents else []
        if len(ended := frame.select(frame.ended & self.seats.is_learner(frame))):
            self.task_results.add(ended)
            reports.append(self._statistics.report(ended))
            if self.policy.wrapper.settings.eval_mode:
                reports[-1]["return"] = ended.agents["max_progress"]
        return reports

    def state_dict(self) -> dict[str, Any]:
        """Between updates, all that the next one depends on. It shares memory with the trainer."""
        snapshot = self._worlds.snapshot()
        return {
            "policy": describe(self.policy),
            "counters": (self.updates, self.agent_steps, self.world_ticks, self.uptime),
            "weights": self.policy.network.state_dict(),
            "ppo": self._ppo.state_dict(),
            "learner": self.learner.state_dict(),
            "worlds": None if snapshot is None else torch.from_numpy(snapshot),
            "seats": self.seats.state_dict(),
            "statistics": self._statistics.state_dict(),
            "task_results": torch.from_numpy(self.task_results.sums),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """For a trainer that has not yet played."""
        self.updates, self.agent_steps, self.world_ticks, self.uptime = state["counters"]
        self.policy.agent_step = self.agent_steps
        self.policy.network.load_state_dict(state["weights"])
        self.learner.set_tasks(self._vectors)
        self._ppo.load_state_dict(state["ppo"])
        self.learner.load_state_dict(state["learner"])
        if not self.updates:  # its worlds had not begun
            return
        frame = None if state["worlds"] is None else self._worlds.restore(state["worlds"].numpy())
        if frame is not None and self.seats.restore(state["seats"]):
            self._statistics.load_state_dict(state["statistics"])
            self.task_results.sums = state["task_results"].numpy()
            self._ticks = play(self._worlds, self.seats, frame)
        else:
            log.warning(
                "The worlds start new episodes: only the native engine, with unchanged settings, can restore them."
            )
            self.seats.start_afresh(self.updates)
