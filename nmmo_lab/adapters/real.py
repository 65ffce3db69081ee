"""The real `nmmo.Env` that `nmmo_lab.nmmo_env` returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nmmo_common.errors import UserError
from nmmo_lab.adapters.arena import NO_COPY_MESSAGE, NO_EPISODE_MESSAGE
from nmmo_lab.adapters.checks import warn_of_ignored_options
from nmmo_sim.frame import Frame
from nmmo_sim.game import EntityColumn
from nmmo_sim.games.checks import engine_problems
from nmmo_sim.padded import Extras, Observation, game_observation
from nmmo_sim.reference.env import Env
from nmmo_sim.reference.worlds import NmmoWorld
from nmmo_sim.vector.engines import require_own_games_fit_nmmo
from nmmo_sim.worlds import WorldConfig


class RealEnv(Env):
    """A real `nmmo.Env`, which can also complete its observations for a loaded policy."""

    def __init__(self, world_config: WorldConfig, task_vectors: np.ndarray) -> None:
        require_own_games_fit_nmmo(world_config)
        for setup in world_config.setups:
            if callable(setup.game.winners):
                raise UserError(
                    f"The winners of {setup.game.name} are decided from frames, and a bare nmmo.Env has none. "
                    "Use parallel_env(engine='nmmo')."
                )
        super().__init__(world_config, task_vectors)
        self._arguments = (world_config, task_vectors)
        self._needs_game_key = Extras.with_game(world_config.env).game
        # nmmo itself plays under any rules, but a policy reads frames, which cannot hold the result of every rule.
        self._why_unplayable = next(engine_problems(world_config.env, native=False), None)

    @property
    def _has_been_reset(self) -> bool:
        return bool(self.map_id)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy the environment by building it anew, which is right only until its first reset."""
        if self._has_been_reset:
            raise UserError(NO_COPY_MESSAGE)
        return type(self), self._arguments

    def reset(self, seed: int | None = None, options: Any = None, tasks: Any = None, **more: Any) -> Any:
        """Reset as nmmo does, with a warning of the options that it would pass over in silence."""
        warn_of_ignored_options(options or {}, obeyed=("map_id", "make_task_fn", "game"), map_id=more.get("map_id"))
        return super().reset(seed, options, tasks, **more)

    def with_game(self, observations: Mapping[int, Observation]) -> dict[int, Observation]:
        """Return the latest observations with the key `Game`, wherever `parallel_env` would have it.

        In games other than the default, a loaded policy learns its team and the game from that key.

        Args:
            observations: What the last `reset` or `step` returned, by agent id.

        Example:
            >>> actions = agent.act(env.with_game(observations))
        """
        if self._why_unplayable:
            raise UserError(f"Our policies cannot play under these rules. {self._why_unplayable}")
        if not self._has_been_reset:
            raise UserError(NO_EPISODE_MESSAGE)
        if not self._needs_game_key:
            return dict(observations)
        game_rows = self._game_observation(list(observations))
        return {
            agent: {**observation, "Game": game_row}
            for (agent, observation), game_row in zip(observations.items(), game_rows, strict=True)
        }

    def _game_observation(self, agent_ids: list[int]) -> np.ndarray:
        """Return the observation `Game` of each agent, by way of a frame that has only the fields which it needs."""
        frame = Frame.zeros(len(agent_ids), worlds=1)
        frame.worlds["level"] = self.game.level
        frame.agents["id"] = agent_ids
        living = self.realm.players
        for record, agent in zip(frame.agents, agent_ids, strict=True):
            if agent in living:
                record["state"][[EntityColumn.ROW, EntityColumn.COL]] = living[agent].pos
            else:
                record["died"] = True
        NmmoWorld.read_game(self, frame.agents, frame.worlds[0])
        return game_observation(frame.agents)
