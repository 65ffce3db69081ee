"""Fixed teams, each seen as one agent. The game itself does not know of them: teammates can still fight."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from nmmo_common.errors import UserError
from nmmo_lab.adapters.parallel import ByAgent, OneWorld
from nmmo_lab.adapters.spaces import flat_action_space, observation_space
from nmmo_sim.actions import LEFT_OUT, NUM_HEADS
from nmmo_sim.frame import Frame
from nmmo_sim.game import ENTITY_COLUMNS
from nmmo_sim.padded import by_seat, padded_arrays

Teams = int | Mapping[Any, Sequence[int]]


def _members(teams: Teams, num_agents: int) -> dict[Any, np.ndarray]:
    """Each team's seats, from 0."""
    if isinstance(teams, int | np.integer):
        if teams < 1 or num_agents % teams:
            raise UserError(f"{num_agents} agents do not make whole teams of {teams}. Change that, or num_agents.")
        return {f"team_{number}": seats for number, seats in enumerate(np.arange(num_agents).reshape(-1, teams))}
    everyone = sorted(agent for ids in teams.values() for agent in ids)
    if everyone != list(range(1, num_agents + 1)) or not all(map(len, teams.values())):
        raise UserError(f"The teams should hold each agent id from 1 to {num_agents} once, and none should be empty.")
    return {team: np.array(ids) - 1 for team, ids in teams.items()}


def _rows(arrays: Any, seats: np.ndarray) -> Any:
    return {key: _rows(value, seats) for key, value in arrays.items()} if isinstance(arrays, dict) else arrays[seats]


class TeamEnv(OneWorld):
    """Every array has a row for each member. A team is terminated when its last member dies."""

    def __init__(self, teams: Teams, **options: Any) -> None:
        super().__init__(**options)
        count = self._settings.num_agents
        self._seats, one = _members(teams, count), observation_space(count, self._settings.task_size)
        self.teams = {team: (seats + 1).tolist() for team, seats in self._seats.items()}
        self.possible_agents, sizes = list(self.teams), set(map(len, self.teams.values()))
        self._observation_spaces = {
            size: spaces.Dict({**batch_space(one, size).spaces, "Alive": spaces.MultiBinary(size)})  # type: ignore[attr-defined]
            for size in sizes
        }
        self._action_spaces = {size: flat_action_space(size) for size in sizes}
        self.state_space = spaces.Box(-(2**15), 2**15, (count, ENTITY_COLUMNS + 2), np.float32)
        self._state = np.zeros((count, ENTITY_COLUMNS + 2), np.float32)

    def observation_space(self, team: Any) -> spaces.Dict:
        return self._observation_spaces[len(self.teams[team])]

    def action_space(self, team: Any) -> spaces.MultiDiscrete:
        return self._action_spaces[len(self.teams[team])]

    def state(self) -> np.ndarray:
        """For every agent in the world: its entity row, its task progress, and 1. All zero for the dead."""
        return self._state.copy()

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        frame, self.agents = self._begin(seed, options, None), list(self.teams)
        tasks = np.array(self._arena.task_names, object)[frame.agents["task"]]
        return self._observe(frame), {team: {"tasks": tasks[seats].tolist()} for team, seats in self._seats.items()}

    def step(self, actions: Mapping[Any, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        self._check_under_way()
        chosen = np.full((self._settings.num_agents, NUM_HEADS), LEFT_OUT)
        for team in actions.keys() & set(self.agents):
            if np.shape(actions[team]) != (shape := (len(self.teams[team]), NUM_HEADS)):
                raise UserError(f"The action of {team} should be integers {shape}, with a row for the dead too.")
            chosen[self._seats[team]] = actions[team]
        frame, reward = self._arena.step(chosen[self._arena.acting.agents["id"] - 1], {})
        views, over, reward = self._observe(frame), bool(frame.worlds["over"][0]), self._by_seat(frame, reward)
        terminated = {team: not view["Alive"].any() for team, view in views.items()}
        truncated = {team: over and not terminated[team] for team in views}
        self.agents = [team for team in views if not terminated[team] and not over]
        infos = {team: {"rewards": reward[self._seats[team]]} for team in views}
        return views, {team: float(info["rewards"].sum()) for team, info in infos.items()}, terminated, truncated, infos

    def _by_seat(self, frame: Frame, arrays: Any) -> Any:
        return by_seat(arrays, (frame.agents["id"] - 1,), (self._settings.num_agents,))

    def _observe(self, frame: Frame) -> ByAgent:
        living = frame.select(~frame.agents["died"])
        columns = [living.agents["state"], living.agents["progress"], np.ones(len(living))]
        self._state = self._by_seat(living, np.column_stack(columns).astype(np.float32))
        arrays = self._by_seat(frame, padded_arrays(frame, self._arena.task_vectors))
        arrays["Alive"] = self._state[:, -1].astype(np.int8)
        return {team: _rows(arrays, self._seats[team]) for team in self.agents}
