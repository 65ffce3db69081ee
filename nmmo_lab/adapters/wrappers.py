"""`parallel_env` and `team_env` as TorchRL and SuperSuit need them. Neither library is imported."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo.utils import BaseParallelWrapper

from nmmo_common.errors import UserError
from nmmo_lab.adapters.checks import check_keys
from nmmo_lab.adapters.one_world import ByAgent, Step


class ForTorchRL(BaseParallelWrapper):
    """For TorchRL's PettingZooWrapper: agent 1 is "agent_1", and infos hold the same numbers on every tick."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._names = {agent: agent if isinstance(agent, str) else f"agent_{agent}" for agent in env.possible_agents}
        self._ids = {name: agent for agent, name in self._names.items()}
        self.possible_agents = list(self._ids)

    @property
    def agents(self) -> list[str]:
        return [self._names[agent] for agent in self.env.agents]

    def observation_space(self, agent: str) -> spaces.Space:
        return self.env.observation_space(self._ids[agent])

    def action_space(self, agent: str) -> spaces.Space:
        return self.env.action_space(self._ids[agent])

    def _renamed(self, views: ByAgent, *others: ByAgent) -> Any:
        parts = views, *others, self.env.numeric_infos()
        return tuple({self._names[agent]: part[agent] for agent in views} for part in parts)

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        return self._renamed(self.env.reset(seed=seed, options=options)[0])

    def step(self, actions: Mapping[str, Any]) -> Step:
        check_keys(actions, self.possible_agents, "agent")
        return self._renamed(*self.env.step({self._ids[name]: action for name, action in actions.items()})[:4])


class ForSuperSuit(BaseParallelWrapper):
    """For SuperSuit's vectorizer, which needs every agent on every tick.

    Until the episode ends, one that has died is shown its last observation again, is paid 0 and is terminated, and
    its info has `acted` false. `Task` is float32, since Gymnasium cannot share float16 between processes.
    """

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._views: ByAgent = {}
        task = (space := env.observation_space(env.possible_agents[0]))["Task"]
        self._space = spaces.Dict({**space.spaces, "Task": spaces.Box(-(2**15), 2**15, task.shape, np.float32)})
        if any(env.observation_space(agent) != space for agent in env.possible_agents):
            raise UserError("SuperSuit's vectorizer needs teams of one size. Change the teams, or num_agents.")

    @property
    def agents(self) -> list[Any]:
        return list(self.possible_agents) if self.env.agents else []

    def observation_space(self, agent: Any) -> spaces.Space:
        return self._space

    def _observe(self, views: ByAgent) -> ByAgent:
        self._views |= {agent: view | {"Task": view["Task"].astype(np.float32)} for agent, view in views.items()}
        return dict(self._views)

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        views, infos = self.env.reset(seed=seed, options=options)
        return self._observe(views), infos

    def step(self, actions: Mapping[Any, Any]) -> Step:
        views, rewards, terminated, truncated, infos = self.env.step(actions)
        everyone, result = self.possible_agents, self.env.result()
        return (
            self._observe(views),
            dict.fromkeys(everyone, 0.0) | rewards,
            dict.fromkeys(everyone, True) | terminated,
            dict.fromkeys(everyone, False) | truncated,
            {agent: infos.get(agent, result) | {"acted": agent in views} for agent in everyone},
        )
