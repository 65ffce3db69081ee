"""One update of training: play until the batch is full, then learn from it."""

import hashlib
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import psutil
import torch

from agent_zoo.actor import Actor
from agent_zoo.policy import Policy
from agent_zoo.policy_file import describe
from agent_zoo.seating import PlayerLoader
from curriculum_generation.curriculum import Curriculum
from curriculum_generation.samplers import Outcomes, Sampler
from nmmo_common.errors import UserError
from nmmo_sim.frame import Frame
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.worlds import Worlds, derive_seed
from reinforcement_learning.devices import choose_device
from reinforcement_learning.play import play
from reinforcement_learning.pool import LEARNER, TrainingSeats
from reinforcement_learning.ppo import PPO
from reinforcement_learning.ranks import ALONE, Ranks
from reinforcement_learning.rollout import Experience, Rollout
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.statistics import EpisodeStatistics, TaskResults, join_reports, mean_of_reports

log = logging.getLogger(__name__)

OnProgress = Callable[[str, float], None]  # the phase, and how much of it is done
_SAMPLING, _SHUFFLING, _TASKS = range(3)
_LIFE_FACTS = ("task", "reward_ticks")  # reported with a life's statistics, but not averaged


class LossNotFinite(UserError):
    pass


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
        make_sampler: Callable[[int], Sampler] = lambda seed: Sampler(),
        ranks: Ranks = ALONE,
    ) -> None:
        def seed(purpose: int) -> int:
            return derive_seed(settings.seed, purpose, *([ranks.rank, 0] if ranks.rank else []))

        self.policy, self.settings, self._worlds, self.ranks = policy, settings, worlds, ranks
        self.device = choose_device(settings.device, settings.torch_deterministic)
        num_seats, self._task_names = settings.num_envs * MAX_AGENTS, [task.name for task in curriculum.tasks]
        self._vectors = curriculum.vectors(policy.task_encoder, policy.network.shape.task_width)
        self.learner = Actor(policy, self._vectors, num_seats, seed(_SAMPLING), self.device, settings.bf16)
        if settings.compile:
            policy.network.compile_tiles(settings.compile_mode)
        self._ppo = PPO(self.learner, settings, seed(_SHUFFLING), ranks)
        self.learner.set_tasks(self._vectors)  # now with the leader's weights

        self.sampler = make_sampler(seed(_TASKS))
        what_it_draws = [type(self.sampler).__name__, *((t.name, t.weight > 0, t.category) for t in curriculum.tasks)]
        self._sampler_key = hashlib.sha256(repr(what_it_draws).encode()).hexdigest()
        load_opponent = PlayerLoader(curriculum, num_seats, self.device, agent_sources)
        self.seats = TrainingSeats(self.learner, settings, num_agents, load_opponent, self.sampler, ranks.rank)
        self.seats.start_afresh(0)
        self.task_results = TaskResults(self._task_names)
        self._statistics = EpisodeStatistics(settings.num_envs)
        self._ticks = play(worlds, self.seats)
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

        experience, episode_means, seconds = self.collect(on_progress)
        outcomes = self._outcomes(experience)
        curriculum = self.sampler.learn(outcomes)
        collected = time.perf_counter()
        losses = self._ppo.update(experience, learning_rate, lambda done: on_progress("learning", done))
        weights_sum = sum(parameter.detach().sum() for parameter in self.policy.network.parameters())
        if not all(map(math.isfinite, [*losses.values(), float(weights_sum)])):
            raise LossNotFinite(
                f"The loss is not finite in update {self.updates + 1}; the last checkpoint is untouched. "
                "Continue with a lower --train.learning-rate."
            )

        steps, finished = int(outcomes.steps.sum()), time.perf_counter()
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
            **{f"curriculum/{name}": value for name, value in curriculum.items()},
            **{f"losses/{name}": value for name, value in losses.items()},
            **{f"performance/{phase}_time": value for phase, value in seconds.items()},
            "performance/memory_mb": psutil.Process().memory_info().rss / 1e6,
        }

    def collect(self, on_progress: OnProgress = _unwatched) -> tuple[Experience, dict[str, float], dict[str, float]]:
        """A batch, the mean statistics of the agents that ended in it, and the seconds of each phase."""
        rollout = Rollout(self.learner, self.seats.owners.size, self.settings)
        reports: list[dict[str, np.ndarray]] = []
        seconds, world_ticks = {"engine": 0.0, "acting": 0.0}, 0
        while not rollout.full:
            on_progress("playing", rollout.steps / self.settings.batch_size)
            tick = next(self._ticks)
            if LEARNER in tick.decisions:
                self._statistics.add_rewards(*rollout.add(tick.decisions[LEARNER], tick.frame))
            reports += self._observe(tick.frame)
            world_ticks += int(np.count_nonzero(tick.frame.worlds["tick"]))
            seconds["engine"] += tick.engine_seconds
            seconds["acting"] += tick.player_seconds
        waiting = tick.frame.select(self.seats.is_learner(tick.frame) & ~tick.frame.agents["died"])

        all_ticks, all_reports = zip(*self.ranks.from_all((world_ticks, join_reports(reports))), strict=True)
        self.world_ticks += sum(all_ticks)
        joined = join_reports(list(all_reports))
        self._lives = {name: values for name, values in joined.items() if not name.startswith("pool/")}
        means = mean_of_reports([{name: values for name, values in joined.items() if name not in _LIFE_FACTS}])
        if self.policy.wrapper.settings.eval_mode and self._lives:
            means["return"] = means["stats/task/max_progress"]
        return rollout.close(waiting), {"agent_episodes": len(joined.get("length", ())), **means}, seconds

    def _observe(self, frame: Frame) -> list[dict[str, np.ndarray]]:
        self._statistics.observe(frame)
        reports = [self.seats.report(frame)] if self.seats.num_opponents else []
        if len(ended := frame.select(frame.finished & self.seats.is_learner(frame))):
            reports.append(self._statistics.report(ended) | {name: ended.agents[name] for name in _LIFE_FACTS})
        return reports

    def _outcomes(self, experience: Experience) -> Outcomes:
        tasks, count = experience.frame.agents["task"], len(self._task_names)
        own = np.stack([np.bincount(tasks, abs(experience.advantage), count), np.bincount(tasks, minlength=count)])
        surprise, steps = np.sum(self.ranks.from_all(own), axis=0)
        keys = ("task", "length", "return", "stats/task/completed", "reward_ticks", "stats/task/max_progress")
        task, length, reward, completed, ticks, progress = (self._lives.get(key, np.zeros(0, int)) for key in keys)
        self.task_results.add(task, progress, ticks)
        return Outcomes(task, length, reward, completed, ticks, surprise, steps)

    def ended_lives(self) -> Iterator[dict[str, Any]]:
        """Those of the last update."""
        for values in zip(*(array.tolist() for array in self._lives.values()), strict=True):
            life = dict(zip(self._lives, values, strict=True))
            yield life | {"task": self._task_names[life["task"]]}

    def _own_state(self) -> dict[str, Any]:
        snapshot = self._worlds.snapshot()
        return {
            "learner": self.learner.state_dict(),
            "worlds": None if snapshot is None else torch.from_numpy(snapshot),
            "seats": self.seats.state_dict(),
            "statistics": self._statistics.state_dict(),
            "sampler": (self._sampler_key, self.sampler.state_dict()),
            "shuffling": self._ppo.rng.bit_generator.state,
        }

    def state_dict(self) -> dict[str, Any]:
        """Between updates, all that the next one depends on. Only the leader's is whole."""
        leaders, *others = self.ranks.to_leader(self._own_state()) or [{}]
        return {
            "policy": describe(self.policy),
            "counters": (self.updates, self.agent_steps, self.world_ticks, self.uptime),
            "weights": self.policy.network.state_dict(),
            "ppo": self._ppo.state_dict(),
            "task_results": torch.from_numpy(self.task_results.sums),
            "other_ranks": others,
            **leaders,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """For a trainer that has not yet played."""
        self.updates, self.agent_steps, self.world_ticks, self.uptime = state["counters"]
        self.policy.agent_step = self.agent_steps
        self.policy.network.load_state_dict(state["weights"])
        self.learner.set_tasks(self._vectors)
        self._ppo.load_state_dict(state["ppo"])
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
        self.learner.load_state_dict(state["learner"])
        self._ppo.rng.bit_generator.state = state.get("shuffling") or state["ppo"]["rng"]
        self._load_sampler(state)
        frame = None if state["worlds"] is None else self._worlds.restore(state["worlds"].numpy())
        restored = frame is not None and self.seats.restore(state["seats"])
        if restored:
            self._statistics.load_state_dict(state["statistics"])
        # Restored worlds wait for their agents' actions, even when they are to start again.
        self._ticks = play(self._worlds, self.seats, frame, restart=not restored)
        return restored
