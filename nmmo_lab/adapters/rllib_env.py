"""The game as RLlib's MultiAgentEnv, and a callback that logs our episode statistics."""

import secrets
from collections.abc import Mapping
from typing import Any

from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.env.env_context import EnvContext
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from nmmo_lab.adapters.arena import GameStatus
from nmmo_lab.adapters.checks import optional_integer
from nmmo_lab.adapters.one_world import ByAgent
from nmmo_lab.adapters.parallel import ParallelEnv
from nmmo_lab.adapters.spaces import flat_action_space
from nmmo_sim.games import GAMES
from nmmo_sim.games.definition import Winners
from nmmo_sim.worlds import derive_seed

_RLLIB_CHECK: tuple[int, Any] = (42, {})  # the seed and options with which RLlib tries an environment before any play


def _number_copy(context: EnvContext) -> tuple[int, int]:
    """The runner's number, and the environment's within it. A runner makes all of its own from one context."""
    made = vars(context).get("nmmo_copies", 0)
    context.nmmo_copies = made + 1
    return context.worker_index or 0, context.vector_index + made


class NmmoMultiAgentEnv(MultiAgentEnv):
    """`config` holds the arguments of `parallel_env`. An action is twelve integers, and a token if the game has any."""

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        options = dict(config or {})
        seed = optional_integer("seed", options.pop("seed", None))
        # RLlib gives every copy the same config, and neighbouring runners overlapping seeds.
        self._copy = _number_copy(config) if isinstance(config, EnvContext) else None
        self._own_seed = [] if seed is None else [seed]
        self._first_seed: int | None = (
            secrets.randbits(63) if seed is None else derive_seed(seed, *self._copy or (0, 0))
        )
        self._env = ParallelEnv(**options | {"statistics": True})
        self.possible_agents, self.agents = self._env.possible_agents, list(self._env.possible_agents)
        self.observation_spaces = dict.fromkeys(self.possible_agents, self._env.observation_space(1))
        self.action_spaces = dict.fromkeys(self.possible_agents, flat_action_space(self._env.extras))
        self.render_mode = self._env.render_mode

    @property
    def game(self) -> GameStatus:
        return self._env.game

    def _seed_for(self, seed: int | None, options: Any) -> int | None:
        """None goes on from the last episode's draws."""
        if self._copy and self._first_seed is not None and (seed, options) == _RLLIB_CHECK:
            return seed  # and the first real episode is still to come
        first, self._first_seed = self._first_seed, None
        if seed is None:
            return first
        return derive_seed(seed, *self._own_seed, *self._copy) if self._copy else seed

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        observations, infos = self._env.reset(self._seed_for(seed, options), options)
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


def _log_game(game: GameStatus, policies: Mapping[int, str], metrics_logger: Any) -> None:
    facts: dict[str, float] = {"length": game.tick} | ({"level": game.level} if game.level else {})
    if GAMES[game.name].winners != Winners.NONE:
        facts |= {"decided": bool(game.winners)} | ({"winning_score": game.winning_score} if game.winners else {})
        winning = {policies[agent] for agent in game.winners or ()}
        facts |= {f"won_by/{policy}": policy in winning for policy in policies.values()}
    for name, value in facts.items():
        metrics_logger.log_value(("nmmo_games", game.name, name), float(value), reduce="mean", window=100)


class EpisodeStatisticsCallback(RLlibCallback):
    """Logs each life under env_runners/nmmo/<policy>/, with the names that metrics.jsonl has.

    Games other than the default are logged under env_runners/nmmo_games/<game>/.
    """

    def on_episode_step(self, *, episode: Any, metrics_logger: Any = None, **others: Any) -> None:
        infos, kept = episode.get_infos(-1), episode.custom_data
        if "nmmo_policies" not in kept:  # RLlib cuts an episode into parts, and a later part may forget the dead
            kept["nmmo_policies"] = {agent: episode.module_for(agent) for agent in episode.agent_ids}
        if result := next((info["result"] for info in infos.values() if "result" in info), None):
            _log_game(GameStatus(**result), kept["nmmo_policies"], metrics_logger)
        for agent, info in infos.items():
            for name, value in info.get("episode", {}).items():
                metrics_logger.log_value(("nmmo", episode.module_for(agent), name), value, reduce="mean", window=1000)
            if "episode" in info:
                metrics_logger.log_value(("nmmo", episode.module_for(agent), "lives"), 1, reduce="lifetime_sum")
