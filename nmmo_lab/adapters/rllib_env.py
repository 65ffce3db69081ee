"""The game as RLlib's `MultiAgentEnv`, and a callback that logs its episode statistics."""

import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.env.env_context import EnvContext
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from nmmo_lab.adapters.arena import GameStatus
from nmmo_lab.adapters.checks import optional_integer
from nmmo_lab.adapters.one_world import ByAgent, StepResult
from nmmo_lab.adapters.parallel import ParallelEnv
from nmmo_lab.adapters.spaces import flat_action_space
from nmmo_sim.games import GAMES
from nmmo_sim.games.definition import Winners
from nmmo_sim.worlds import derive_seed

# RLlib tries every environment out with this seed and empty options, before any real episode.
_RLLIB_CHECK_SEED = 42

# The logged means are over this many of the latest lives, and of the latest episodes.
_LIVES_WINDOW = 1000
_EPISODES_WINDOW = 100


class _CopyId(NamedTuple):
    """Which of RLlib's copies an environment is: the number of its runner, and its own number in that runner."""

    runner: int
    env_index: int


def _next_copy_id(context: EnvContext) -> _CopyId:
    """Return the id of a new environment. A runner makes all of its own from one context, so they are counted there."""
    num_made = vars(context).get("nmmo_copies", 0)
    context.nmmo_copies = num_made + 1
    return _CopyId(context.worker_index or 0, context.vector_index + num_made)


class NmmoMultiAgentEnv(MultiAgentEnv):
    """`nmmo_lab.parallel_env` as RLlib's `MultiAgentEnv`.

    An action is a row of twelve integers in the order of `Head`, followed by a token if the game has messages.

    RLlib gives every copy of an environment the same config, and gives neighbouring runners overlapping seeds. So each
    copy mixes its own number into any seed, and no two play the same game.

    Args:
        config: RLlib's `env_config`, which holds the keywords of `nmmo_lab.parallel_env`.

    Example:
        >>> config = PPOConfig().environment(NmmoMultiAgentEnv, env_config={"num_agents": 8, "num_maps": 2})
    """

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        options = dict(config or {})
        self._config_seed = optional_integer("seed", options.pop("seed", None))
        self._copy_id = _next_copy_id(config) if isinstance(config, EnvContext) else None
        self._first_seed = self._default_first_seed()
        self._has_played = False

        options.setdefault("statistics", True)
        self._env = ParallelEnv(**options)
        self.possible_agents = self._env.possible_agents
        self.agents = list(self.possible_agents)
        self.observation_spaces = dict.fromkeys(self.possible_agents, self._env.observation_space(1))
        self.action_spaces = dict.fromkeys(self.possible_agents, flat_action_space(self._env.extras))
        self.render_mode = self._env.render_mode

    @property
    def game(self) -> GameStatus:
        """The episode's game: its name, level and tick, whether it is over, and who won."""
        return self._env.game

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        observations, infos = self._env.reset(self._episode_seed(seed, options), options)
        self.agents = list(observations)
        return observations, infos

    def step(self, actions: Mapping[int, Any]) -> StepResult:
        observations, rewards, terminated, truncated, infos = self._env.step(actions)
        # Unlike PettingZoo, RLlib wants `agents` to include those that have just ended.
        self.agents = list(observations)
        is_cut_off = any(truncated.values())
        terminated["__all__"] = not self._env.agents and not is_cut_off
        truncated["__all__"] = is_cut_off
        return observations, rewards, terminated, truncated, infos

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()

    def _default_first_seed(self) -> int:
        """Return the seed of the first episode, if RLlib gives none.

        Without one, every copy's generator would go on from the seed of RLlib's check, and all would play alike.
        """
        if self._config_seed is None:
            return secrets.randbits(63)
        return derive_seed(self._config_seed, *(self._copy_id or _CopyId(0, 0)))

    def _episode_seed(self, seed: int | None, options: Any) -> int | None:
        """Return the seed for a reset that was given these arguments, or None to go on from the last episode."""
        is_first = not self._has_played
        if self._copy_id and is_first and seed == _RLLIB_CHECK_SEED and options == {}:
            return seed  # This is RLlib's check, and the first real episode is still to come.
        self._has_played = True

        if seed is None:
            return self._first_seed if is_first else None
        if self._copy_id is None:
            return seed
        if self._config_seed is None:
            return derive_seed(seed, *self._copy_id)
        return derive_seed(seed, self._config_seed, *self._copy_id)


class EpisodeStatisticsCallback(RLlibCallback):
    """An RLlib callback that logs the statistics of `NmmoMultiAgentEnv`'s lives and games.

    Each life is logged under `env_runners/nmmo/<policy>/`, with the names that `metrics.jsonl` has. Each episode of a
    game other than the default is logged under `env_runners/nmmo_games/<game>/`.

    Example:
        >>> config = config.callbacks(EpisodeStatisticsCallback)
    """

    def on_episode_step(self, *, episode: Any, metrics_logger: Any = None, **others: Any) -> None:
        # RLlib cuts an episode into parts, and a later part may forget the dead. So their policies are recorded first.
        if "nmmo_policies" not in episode.custom_data:
            episode.custom_data["nmmo_policies"] = {agent: episode.module_for(agent) for agent in episode.agent_ids}

        infos = episode.get_infos(-1)
        result = next((info["result"] for info in infos.values() if "result" in info), None)
        if result:
            _log_game(GameStatus(**result), episode.custom_data["nmmo_policies"], metrics_logger)
        for agent, info in infos.items():
            if "episode" in info:
                _log_life(info["episode"], episode.module_for(agent), metrics_logger)


def _log_life(figures: Mapping[str, float], policy: str, metrics_logger: Any) -> None:
    for name, value in figures.items():
        metrics_logger.log_value(("nmmo", policy, name), value, reduce="mean", window=_LIVES_WINDOW)
    metrics_logger.log_value(("nmmo", policy, "lives"), 1, reduce="lifetime_sum")


def _log_game(game: GameStatus, policy_of_agent: Mapping[int, str], metrics_logger: Any) -> None:
    """Log an episode's length and level, and in a game that can be won, which policies won it."""
    figures: dict[str, float] = {"length": game.tick}
    if game.level:
        figures["level"] = game.level
    is_own_game = game.name not in GAMES
    if is_own_game or GAMES[game.name].winners != Winners.NONE:
        figures["decided"] = bool(game.winners)
        if game.winners:
            figures["winning_score"] = game.winning_score
        winning_policies = {policy_of_agent[agent] for agent in game.winners or ()}
        for policy in policy_of_agent.values():
            figures[f"won_by/{policy}"] = policy in winning_policies

    for name, value in figures.items():
        metrics_logger.log_value(("nmmo_games", game.name, name), float(value), reduce="mean", window=_EPISODES_WINDOW)
