"""The real nmmo.Env that `nmmo_env` gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nmmo_common.errors import UserError
from nmmo_lab.adapters.arena import NO_COPY, NOT_UNDER_WAY
from nmmo_sim.frame import Frame
from nmmo_sim.game import EntityColumn
from nmmo_sim.games.checks import engine_problems
from nmmo_sim.padded import Extras, Observation, game_observation
from nmmo_sim.reference.env import Env
from nmmo_sim.reference.worlds import NmmoWorld
from nmmo_sim.worlds import WorldConfig


class RealEnv(Env):
    def __init__(self, rules: WorldConfig, task_vectors: np.ndarray) -> None:
        super().__init__(rules, task_vectors)
        self._task_vectors, self._has_game_key = task_vectors, Extras.with_game(rules.env).game
        self._beyond_frames = next(engine_problems(rules.env, native=False), None)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.map_id:
            raise UserError(NO_COPY)
        return type(self), (self.rules, self._task_vectors)

    def with_game(self, observations: Mapping[int, Observation]) -> dict[int, Observation]:
        """The latest observations with the key `Game`, where `parallel_env` has it. A loaded policy reads it."""
        if self._beyond_frames:
            raise UserError(f"Our policies cannot play under these rules. {self._beyond_frames}")
        if not self.map_id:
            raise UserError(NOT_UNDER_WAY)
        if not self._has_game_key:
            return dict(observations)
        frame, players = Frame.zeros(len(observations), worlds=1), self.realm.players
        frame.worlds["level"], frame.agents["id"] = self.game.level, list(observations)
        for record, agent in zip(frame.agents, observations, strict=True):
            record["state"][[EntityColumn.ROW, EntityColumn.COL]] = players[agent].pos if agent in players else 0
            record["died"] = agent not in players
        NmmoWorld.read_game(self, frame.agents, frame.worlds[0])
        facts = game_observation(frame.agents)
        return {agent: {**view, "Game": facts[row]} for row, (agent, view) in enumerate(observations.items())}
