"""The game as RLlib's MultiAgentEnv, and a callback that logs our episode statistics."""

from collections.abc import Mapping
from typing import Any

from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from nmmo_lab.adapters.parallel import ByAgent, ParallelEnv
from nmmo_lab.adapters.spaces import flat_action_space
from nmmo_sim.worlds import derive_seed


class NmmoMultiAgentEnv(MultiAgentEnv):
    """`config` holds the arguments of `parallel_env`. An action is twelve integers."""

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        options = dict(config or {})
        if options.get("seed") is not None:  # or every copy would play the same game
            copy = (getattr(config, name, 0) for name in ("worker_index", "vector_index"))
            options["seed"] = derive_seed(options["seed"], *copy)
        self._env = ParallelEnv(**options | {"statistics": True})
        self.possible_agents, self.agents = self._env.possible_agents, list(self._env.possible_agents)
        self.observation_spaces = dict.fromkeys(self.possible_agents, self._env.observation_space(1))
        self.action_spaces = dict.fromkeys(self.possible_agents, flat_action_space())
        self.render_mode = self._env.render_mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        observations, infos = self._env.reset(seed, options)
        self.agents = list(observations)
        return observations, infos

    def step(self, actions: Mapping[int, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        observations, rewards, terminated, truncated, infos = self._env.step(actions)
        self.agents, cut_off = list(observations), any(truncated.values())  # RLlib wants those that just ended too
        terminated["__all__"], truncated["__all__"] = not self._env.agents and not cut_off, cut_off
        return observations, rewards, terminated, truncated, infos

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()


class EpisodeStatisticsCallback(RLlibCallback):
    """Logs each life under env_runners/nmmo/<policy>/, with the names that metrics.jsonl has."""

    def on_episode_step(self, *, episode: Any, metrics_logger: Any = None, **others: Any) -> None:
        for agent, info in episode.get_infos(-1).items():
            for name, value in info.get("episode", {}).items():
                metrics_logger.log_value(("nmmo", episode.module_for(agent), name), value, reduce="mean", window=1000)
            if "episode" in info:
                metrics_logger.log_value(("nmmo", episode.module_for(agent), "lives"), 1, reduce="lifetime_sum")
