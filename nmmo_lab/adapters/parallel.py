"""One world behind nmmo's own interface, which is PettingZoo's."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from nmmo_lab.adapters.arena import terminated_and_truncated
from nmmo_lab.adapters.checks import action_row, check_action_keys
from nmmo_lab.adapters.one_world import ByAgent, OneWorld, StepResult
from nmmo_lab.adapters.spaces import action_space, observation_space
from nmmo_sim import padded
from nmmo_sim.frame import Frame
from reinforcement_learning.collection.episode_statistics import EpisodeStatistics


class ParallelEnv(OneWorld):
    """A PettingZoo `ParallelEnv` with the spaces, observations and actions of `nmmo.Env`. Its agents are ids, from 1.

    Args:
        statistics: Whether an agent's last info has `episode`, which holds the figures that training logs.
        **options: The other keywords of `nmmo_lab.parallel_env`.

    Example:
        >>> env = nmmo_lab.parallel_env(num_maps=4)
        >>> observations, infos = env.reset(seed=1)
        >>> observations, rewards, terminated, truncated, infos = env.step({1: {"Move": {"Direction": 0}}})
    """

    def __init__(self, statistics: bool = False, **options: Any) -> None:
        super().__init__(**options)
        settings = self._settings
        self.possible_agents = list(range(1, settings.num_agents + 1))
        self._observation_space = observation_space(settings.num_agents, settings.task_size, self.extras)
        self._action_space = action_space(self.extras)
        self._statistics = EpisodeStatistics(1, settings.seats) if statistics else None

    def observation_space(self, agent: int) -> spaces.Dict:
        return self._observation_space

    def action_space(self, agent: int) -> spaces.Dict:
        return self._action_space

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None, map_id: int | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """Begin an episode, and return each agent's observation and an info with the name of its task.

        Args:
            seed: The episode's seed. Without it, the world's generator goes on from the last episode.
            options: May have `map_id`, and `game`, which chooses one game of a mix.
            map_id: The map to play on, counted from 1. Without it, a map is drawn.
        """
        frame = self._begin_episode(seed, options, map_id)
        observations = self._observe(frame)
        infos = {agent: {"task": self.task_names[task]} for agent, task in frame.agents[["id", "task"]].tolist()}
        return observations, infos

    def step(self, actions: Mapping[int, Any]) -> StepResult:
        """Play one tick, and return the observations, rewards, terminated, truncated and infos of all who acted.

        Args:
            actions: For each agent, nmmo's dict or a row of integers in the order of `Head`. An agent that is left out
                does nothing. Actions apply in the order of the agents' ids, whatever the order of the dict.
        """
        self._require_episode()
        check_action_keys(actions, self.possible_agents, "agent", only_warn=True)
        rows = [action_row(agent, actions.get(agent, {})) for agent in self.agents]
        frame, reward = self._arena.step(np.array(rows, np.int32), starts={})

        observations = self._observe(frame)
        infos = self._infos(frame)
        if self._statistics:
            self._statistics.add_rewards(frame.seats, reward)
            for agent, figures in _figures_of_ended_lives(self._statistics, frame).items():
                infos[agent]["episode"] = figures

        def by_agent(values: np.ndarray) -> ByAgent:
            return dict(zip(observations, values.tolist(), strict=True))

        terminated, truncated = terminated_and_truncated(frame)
        return observations, by_agent(reward), by_agent(terminated), by_agent(truncated), infos

    def numeric_infos(self) -> ByAgent:
        by_seat = self._numeric_infos_by_seat()
        return {
            agent: {name: values[agent - 1].item() for name, values in by_seat.items()}
            for agent in self.possible_agents
        }

    def _observe(self, frame: Frame) -> ByAgent:
        """Bring `agents` and the statistics up to date with a new frame, and return each agent's observation."""
        if self._statistics:
            self._statistics.observe(frame)
        self.agents = self._arena.acting.agents["id"].tolist()
        observations = padded.observations(frame, self._arena.task_vectors, self.extras)
        return dict(zip(frame.agents["id"].tolist(), observations, strict=True))

    def _infos(self, frame: Frame) -> ByAgent:
        """Return each agent's info: its task's progress in nmmo's form, and what the other games add."""
        result_info = self.result_info()
        infos: ByAgent = {}
        for agent, task, reward, progress in frame.agents[["id", "task", "task_reward", "progress"]].tolist():
            name = self.task_names[task]
            task_info = {"task_spec": name, "reward": reward, "progress": progress, "completed": progress >= 1}
            infos[agent] = {"task": {name: task_info}, **result_info}
        if self.extras.game:
            for agent, revived, outcome in frame.agents[["id", "revived", "outcome"]].tolist():
                infos[agent] |= {"revived": revived, "outcome": outcome}
        return infos


def _figures_of_ended_lives(statistics: EpisodeStatistics, frame: Frame) -> ByAgent:
    """Return the statistics of each life that ends on this frame, without the figures that it has no value for."""
    ended = frame.select(frame.ended)
    report = statistics.report(ended)
    figures = {}
    for row, agent in enumerate(ended.agents["id"].tolist()):
        figures[agent] = {name: float(values[row]) for name, values in report.items() if not np.isnan(values[row])}
    return figures
