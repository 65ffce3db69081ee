"""Teams, each seen as one agent: the game's own, or groups of agents in a game that has none."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from nmmo_common.errors import UserError
from nmmo_lab.adapters.checks import as_integer, check_keys, integer_array
from nmmo_lab.adapters.one_world import ByAgent, OneWorld, Step
from nmmo_lab.adapters.spaces import flat_action_space, observation_space
from nmmo_sim.actions import LEFT_OUT, NUM_HEADS
from nmmo_sim.frame import Frame
from nmmo_sim.padded import padded_arrays
from nmmo_sim.settings import EnvSettings

Teams = int | Mapping[Any, Sequence[int]]


def _named(teams: Sequence[Sequence[int]]) -> dict[Any, list[int]]:
    return {f"team_{number}": list(ids) for number, ids in enumerate(teams)}


def _given_teams(teams: Teams, num_agents: int) -> dict[Any, list[int]]:
    if isinstance(teams, int | np.integer):
        if teams < 1 or num_agents % teams:
            raise UserError(f"{num_agents} agents do not make whole teams of {teams}. Change that, or num_agents.")
        return _named(np.arange(1, num_agents + 1).reshape(-1, teams).tolist())
    try:
        members = {team: list(map(as_integer, ids)) for team, ids in teams.items()}
    except (AttributeError, TypeError, ValueError):
        raise UserError("The teams should be a whole size, or a dict of ids like {'red': [1, 2], ...}.") from None
    everyone = sorted(agent for ids in members.values() for agent in ids)
    if everyone != list(range(1, num_agents + 1)) or not all(members.values()):
        raise UserError(f"The teams should hold each agent id from 1 to {num_agents} once, and none should be empty.")
    return members


def _members(teams: Teams | None, env: EnvSettings) -> dict[Any, list[int]]:
    """Each team's ids. They stay the same through a mix, so its games must agree on them."""
    real = {tuple(setup.teams) for setup in env.setups if setup.game.teams}
    if len(real) > 1:
        raise UserError(
            f"The games of {env.game} make different teams, since some always have eight. "
            "Set team_size to an eighth of num_agents, or use parallel_env."
        )
    if not real:
        if teams is None:
            raise UserError(f"{env.game} has no teams. Pass a size, as in team_env(8), or a game that has teams.")
        return _given_teams(teams, env.num_agents)
    own = _named(real.pop())
    members = own if teams is None else _given_teams(teams, env.num_agents)
    if sorted(map(sorted, members.values())) != list(own.values()):
        raise UserError(
            f"{env.game} has {len(own)} teams of its own, the first of which is {own['team_0']}, and these teams "
            "differ. Leave them out, and choose the size with team_size."
        )
    return members


def _rows(arrays: Any, seats: np.ndarray) -> Any:
    return {key: _rows(value, seats) for key, value in arrays.items()} if isinstance(arrays, dict) else arrays[seats]


class TeamEnv(OneWorld):
    """Every array has a row for each member. A team is terminated when its last member dies, or a game is decided."""

    def __init__(self, teams: Teams | None = None, **options: Any) -> None:
        super().__init__(**options)
        try:
            self.teams = _members(teams, self._settings)
        except UserError:
            self.close()
            raise
        self._seats = {team: np.array(ids) - 1 for team, ids in self.teams.items()}
        one = observation_space(self._settings.num_agents, self._settings.task_size, self.extras)
        self.possible_agents, sizes = list(self.teams), set(map(len, self.teams.values()))
        self._observation_spaces = {
            size: spaces.Dict({**batch_space(one, size).spaces, "Alive": spaces.MultiBinary(size)})  # type: ignore[attr-defined]
            for size in sizes
        }
        self._action_spaces = {size: flat_action_space(self.extras, size) for size in sizes}

    def observation_space(self, team: Any) -> spaces.Dict:
        return self._observation_spaces[len(self.teams[team])]

    def action_space(self, team: Any) -> spaces.MultiDiscrete:
        return self._action_spaces[len(self.teams[team])]

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        frame, self.agents = self._begin(seed, options, None), list(self.teams)
        tasks = np.array(self.task_names, object)[frame.agents["task"]]
        return self._observe(frame), {team: {"tasks": tasks[seats].tolist()} for team, seats in self._seats.items()}

    def step(self, actions: Mapping[Any, Any]) -> Step:
        self._check_under_way()
        check_keys(actions, self.possible_agents, "team")
        chosen = np.full((self._settings.num_agents, NUM_HEADS + 1), LEFT_OUT)
        for team in actions.keys() & set(self.agents):
            whose = f"The actions of {team}, which need a row for the dead too,"
            rows = integer_array(actions[team], self.action_space(team).shape, whose)
            chosen[self._seats[team], : rows.shape[1]] = rows
        frame, reward = self._arena.step(chosen[self._arena.acting.agents["id"] - 1], {})
        views, over, decided = self._observe(frame), bool(frame.worlds["over"][0]), bool(frame.agents["decided"].any())
        terminated = {team: decided or not view["Alive"].any() for team, view in views.items()}
        truncated = {team: over and not terminated[team] for team in views}
        self.agents = [team for team in views if not terminated[team] and not over]
        names = ("progress", "revived", "outcome") if self.extras.game else ()
        parts = self._by_seat(frame, {"rewards": reward} | {name: frame.agents[name] for name in names})
        infos = {team: _rows(parts, self._seats[team]) | self.result() for team in views}
        return views, {team: float(info["rewards"].sum()) for team, info in infos.items()}, terminated, truncated, infos

    def numeric_infos(self) -> ByAgent:
        facts = self._facts_by_seat()
        return {team: _rows(facts, seats) for team, seats in self._seats.items()}

    def _observe(self, frame: Frame) -> ByAgent:
        arrays = padded_arrays(frame, self._arena.task_vectors, self.extras)
        arrays = self._by_seat(frame, arrays | {"Alive": (~frame.agents["died"]).astype(np.int8)})
        return {team: _rows(arrays, self._seats[team]) for team in self.agents}
