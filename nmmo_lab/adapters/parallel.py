"""One world behind nmmo's own interface, which is PettingZoo's."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from nmmo_lab.adapters.arena import endings
from nmmo_lab.adapters.checks import action_row, check_keys
from nmmo_lab.adapters.one_world import ByAgent, OneWorld, Step
from nmmo_lab.adapters.spaces import action_space, observation_space
from nmmo_sim.frame import Frame
from nmmo_sim.padded import observations
from reinforcement_learning.collection.episode_statistics import EpisodeStatistics


class ParallelEnv(OneWorld):
    """Actions apply in the order of the agents' ids, whatever the order of the dict."""

    def __init__(self, statistics: bool = False, **options: Any) -> None:
        super().__init__(**options)
        env = self._settings
        self._observation_space = observation_space(env.num_agents, env.task_size, self.extras)
        self._action_space = action_space(self.extras)
        self._statistics = EpisodeStatistics(1, env.seats) if statistics else None
        self.possible_agents = list(range(1, env.num_agents + 1))

    def observation_space(self, agent: int) -> spaces.Dict:
        return self._observation_space

    def action_space(self, agent: int) -> spaces.Dict:
        return self._action_space

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None, map_id: int | None = None
    ) -> tuple[ByAgent, ByAgent]:
        frame = self._begin(seed, options, map_id)
        tasks = frame.agents[["id", "task"]].tolist()
        return self._observe(frame), {agent: {"task": self.task_names[task]} for agent, task in tasks}

    def step(self, actions: Mapping[int, Any]) -> Step:
        self._check_under_way()
        check_keys(actions, self.possible_agents, "agent", only_warn=True)
        rows = [action_row(agent, actions.get(agent, {})) for agent in self.agents]
        frame, reward = self._arena.step(np.array(rows, np.int32), {})
        views, infos = self._observe(frame), self._infos(frame)
        if self._statistics:
            self._statistics.add_rewards(frame.seats, reward)
            report = self._statistics.report(ended := frame.select(frame.ended))
            for row, agent in enumerate(ended.agents["id"].tolist()):
                infos[agent]["episode"] = {name: float(v[row]) for name, v in report.items() if not np.isnan(v[row])}
        rewards, terminated, truncated = (
            dict(zip(views, values.tolist(), strict=True)) for values in (reward, *endings(frame))
        )
        return views, rewards, terminated, truncated, infos

    def numeric_infos(self) -> ByAgent:
        facts = self._facts_by_seat()
        return {agent: {name: v[agent - 1].item() for name, v in facts.items()} for agent in self.possible_agents}

    def _infos(self, frame: Frame) -> ByAgent:
        infos, result = dict[int, Any](), self.result()
        for agent, task, change, progress in frame.agents[["id", "task", "task_reward", "progress"]].tolist():
            name = self.task_names[task]
            task_info = {"task_spec": name, "reward": change, "progress": progress, "completed": progress >= 1}
            infos[agent] = {"task": {name: task_info}, **result}
        if self.extras.game:
            for agent, revived, outcome in frame.agents[["id", "revived", "outcome"]].tolist():
                infos[agent] |= {"revived": revived, "outcome": outcome}
        return infos

    def _observe(self, frame: Frame) -> ByAgent:
        if self._statistics:
            self._statistics.observe(frame)
        self.agents = self._arena.acting.agents["id"].tolist()
        views = observations(frame, self._arena.task_vectors, self.extras)
        return dict(zip(frame.agents["id"].tolist(), views, strict=True))
