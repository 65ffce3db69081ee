"""Wrappers that fit `parallel_env` and `team_env` to TorchRL and to SuperSuit. They import neither library."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo.utils import BaseParallelWrapper

from nmmo_common.errors import UserError
from nmmo_lab.adapters.checks import check_action_keys
from nmmo_lab.adapters.one_world import ByAgent, StepResult
from nmmo_lab.adapters.spaces import float32_box


class ForTorchRL(BaseParallelWrapper):
    """A wrapper that fits an environment to TorchRL's `PettingZooWrapper`, which needs names and numeric infos.

    Agent 1 is called `"agent_1"`, and teams keep their names. On every tick, an info holds the numbers `task`,
    `progress`, `revived` and `outcome`.

    Args:
        env: A `parallel_env` or a `team_env`.

    Example:
        >>> env = PettingZooWrapper(ForTorchRL(nmmo_lab.parallel_env()), use_mask=True, done_on_any=False)
    """

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._name_of = {agent: agent if isinstance(agent, str) else f"agent_{agent}" for agent in env.possible_agents}
        self._agent_of = {name: agent for agent, name in self._name_of.items()}
        self.possible_agents = list(self._agent_of)

    @property
    def agents(self) -> list[str]:
        return [self._name_of[agent] for agent in self.env.agents]

    def observation_space(self, agent: str) -> spaces.Space:
        return self.env.observation_space(self._agent_of[agent])

    def action_space(self, agent: str) -> spaces.Space:
        return self.env.action_space(self._agent_of[agent])

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        observations, _ = self.env.reset(seed=seed, options=options)
        return self._by_name(observations), self._numeric_infos_of(observations)

    def step(self, actions: Mapping[str, Any]) -> StepResult:
        check_action_keys(actions, self.possible_agents, "agent")
        actions_by_agent = {self._agent_of[name]: action for name, action in actions.items()}
        observations, rewards, terminated, truncated, _ = self.env.step(actions_by_agent)
        return (
            self._by_name(observations),
            self._by_name(rewards),
            self._by_name(terminated),
            self._by_name(truncated),
            self._numeric_infos_of(observations),
        )

    def _by_name(self, by_agent: ByAgent) -> ByAgent:
        return {self._name_of[agent]: value for agent, value in by_agent.items()}

    def _numeric_infos_of(self, observations: ByAgent) -> ByAgent:
        """Return, by name, the numeric info of each agent that has an observation."""
        infos = self.env.numeric_infos()
        return {self._name_of[agent]: infos[agent] for agent in observations}


class ForSuperSuit(BaseParallelWrapper):
    """A wrapper that fits an environment to SuperSuit's vectorizer, which needs every agent on every tick.

    Until the episode ends, an agent that has died is shown its last observation again, is paid 0 and stays terminated.
    Its info then has `acted` false, so learn only from steps where that is true. `Task` becomes float32, because
    Gymnasium cannot share float16 between processes.

    Args:
        env: A `parallel_env`, or a `team_env` whose teams have one size. Put any frame skip inside this wrapper, so
            that `acted` covers all the skipped ticks.

    Example:
        >>> one_world = supersuit.pettingzoo_env_to_vec_env_v1(ForSuperSuit(nmmo_lab.parallel_env()))
        >>> envs = supersuit.concat_vec_envs_v1(one_world, 4)
    """

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        space = env.observation_space(env.possible_agents[0])
        if any(env.observation_space(agent) != space for agent in env.possible_agents):
            raise UserError("SuperSuit's vectorizer needs teams of one size. Change the teams, or num_agents.")
        self._observation_space = spaces.Dict({**space.spaces, "Task": float32_box(space["Task"].shape)})
        self._last_observations: ByAgent = {}

    @property
    def agents(self) -> list[Any]:
        return list(self.possible_agents) if self.env.agents else []

    def observation_space(self, agent: Any) -> spaces.Space:
        return self._observation_space

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        observations, infos = self.env.reset(seed=seed, options=options)
        return self._observe_everyone(observations), infos

    def step(self, actions: Mapping[Any, Any]) -> StepResult:
        observations, rewards, terminated, truncated, infos = self.env.step(actions)
        everyone = self.possible_agents
        info_of_the_dead = self.env.result_info()
        return (
            self._observe_everyone(observations),
            dict.fromkeys(everyone, 0.0) | rewards,
            dict.fromkeys(everyone, True) | terminated,
            dict.fromkeys(everyone, False) | truncated,
            {agent: infos.get(agent, info_of_the_dead) | {"acted": agent in observations} for agent in everyone},
        )

    def _observe_everyone(self, new_observations: ByAgent) -> ByAgent:
        """Store the new observations, and return the last one of every agent."""
        for agent, observation in new_observations.items():
            self._last_observations[agent] = observation | {"Task": observation["Task"].astype(np.float32)}
        return dict(self._last_observations)
