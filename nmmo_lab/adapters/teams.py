"""One world whose PettingZoo agents are teams: the game's own, or groups of agents in a game that has none."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from nmmo_common.errors import UserError
from nmmo_lab.adapters.checks import NUM_COLUMNS_WITH_TOKEN, action_array, check_action_keys
from nmmo_lab.adapters.one_world import ByAgent, OneWorld, StepResult
from nmmo_lab.adapters.spaces import flat_action_space, observation_space
from nmmo_sim.action_dicts import as_integer
from nmmo_sim.actions import LEFT_OUT
from nmmo_sim.frame import Frame
from nmmo_sim.padded import padded_arrays
from nmmo_sim.settings import EnvSettings

# Teams as a user gives them: their size, or each one's agent ids by its name.
Teams = int | Mapping[Any, Sequence[int]]
# Each team's agent ids, by its name.
Members = dict[Any, list[int]]

_GAME_INFO_FIELDS = ("progress", "revived", "outcome")


class TeamEnv(OneWorld):
    """A PettingZoo `ParallelEnv` whose agents are teams.

    A team's observation has nmmo's keys and `Alive`, each with a row for every member, and the rows of the dead are
    zero. Its action is an array `[members, heads]`, and its reward is the sum of its members'. It is terminated when
    its last member dies, or when the game is decided.

    Args:
        teams: A team's size, or `{name: agent ids}`. A game that has teams needs neither.
        **options: The other keywords of `nmmo_lab.team_env`.

    Attributes:
        teams: Each team's agent ids, by its name.

    Example:
        >>> env = nmmo_lab.team_env(game="team_battle", team_size=4)
        >>> observations, infos = env.reset(seed=1)
        >>> actions = {team: env.action_space(team).sample() for team in env.agents}
        >>> observations, rewards, terminated, truncated, infos = env.step(actions)
    """

    def __init__(self, teams: Teams | None = None, **options: Any) -> None:
        super().__init__(**options)
        try:
            self.teams = _resolve_teams(teams, self._settings)
        except UserError:
            self.close()
            raise
        self.possible_agents = list(self.teams)
        self._seats = {team: np.array(ids) - 1 for team, ids in self.teams.items()}

        # Teams of one size share their spaces.
        member_space = observation_space(self._settings.num_agents, self._settings.task_size, self.extras)
        sizes = {len(ids) for ids in self.teams.values()}
        self._observation_spaces = {size: _team_observation_space(member_space, size) for size in sizes}
        self._action_spaces = {size: flat_action_space(self.extras, size) for size in sizes}

    def observation_space(self, team: Any) -> spaces.Dict:
        return self._observation_spaces[len(self.teams[team])]

    def action_space(self, team: Any) -> spaces.MultiDiscrete:
        return self._action_spaces[len(self.teams[team])]

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        """Begin an episode, and return each team's observation and an info with the names of its members' tasks.

        Args:
            seed: The episode's seed. Without it, the world's generator goes on from the last episode.
            options: May have `map_id`, and `game`, which chooses one game of a mix.
        """
        frame = self._begin_episode(seed, options)
        self.agents = list(self.teams)
        task_by_seat = np.array(self.task_names, object)[frame.agents["task"]]
        infos = {team: {"tasks": task_by_seat[seats].tolist()} for team, seats in self._seats.items()}
        return self._observe(frame), infos

    def step(self, actions: Mapping[Any, Any]) -> StepResult:
        """Play one tick, and return the observations, rewards, terminated, truncated and infos of the teams in play.

        Args:
            actions: For each team, integers `[members, 12]`, or 13 with tokens. The dead need their rows too.
        """
        self._require_episode()
        check_action_keys(actions, self.possible_agents, "team")
        acting_seats = self._arena.acting.agents["id"] - 1
        frame, reward = self._arena.step(self._actions_by_seat(actions)[acting_seats], starts={})

        observations = self._observe(frame)
        infos = self._infos(frame, reward)
        rewards = {team: float(infos[team]["rewards"].sum()) for team in self.agents}

        is_over = bool(frame.worlds["over"][0])
        is_decided = bool(frame.agents["decided"].any())
        terminated = {team: is_decided or not observations[team]["Alive"].any() for team in self.agents}
        truncated = {team: is_over and not terminated[team] for team in self.agents}
        self.agents = [team for team in self.agents if not terminated[team] and not truncated[team]]
        return observations, rewards, terminated, truncated, infos

    def numeric_infos(self) -> ByAgent:
        by_seat = self._numeric_infos_by_seat()
        return {team: _take_rows(by_seat, seats) for team, seats in self._seats.items()}

    def _actions_by_seat(self, actions: Mapping[Any, Any]) -> np.ndarray:
        """Return a row of actions for every seat. The members of a team that was given none do nothing."""
        by_seat = np.full((self._settings.num_agents, NUM_COLUMNS_WITH_TOKEN), LEFT_OUT)
        for team in actions.keys() & set(self.agents):
            subject = f"The actions of {team}, which need a row for the dead too,"
            rows = action_array(actions[team], self.action_space(team).shape, subject)
            by_seat[self._seats[team], : rows.shape[1]] = rows
        return by_seat

    def _observe(self, frame: Frame) -> ByAgent:
        arrays = padded_arrays(frame, self._arena.task_vectors, self.extras)
        arrays["Alive"] = (~frame.agents["died"]).astype(np.int8)
        by_seat = self._by_seat(frame, arrays)
        return {team: _take_rows(by_seat, self._seats[team]) for team in self.agents}

    def _infos(self, frame: Frame, reward: np.ndarray) -> ByAgent:
        """Return each team's info: its members' rewards, and what the other games add."""
        arrays = {"rewards": reward}
        if self.extras.game:
            arrays |= {name: frame.agents[name] for name in _GAME_INFO_FIELDS}
        by_seat = self._by_seat(frame, arrays)
        return {team: _take_rows(by_seat, self._seats[team]) | self.result_info() for team in self.agents}


def _take_rows(arrays: Any, rows: np.ndarray) -> Any:
    """Return some rows of an array, or of each array in a nested dict."""
    if isinstance(arrays, dict):
        return {key: _take_rows(value, rows) for key, value in arrays.items()}
    return arrays[rows]


def _team_observation_space(member_space: spaces.Dict, size: int) -> spaces.Dict:
    stacked = batch_space(member_space, size)
    assert isinstance(stacked, spaces.Dict)
    return spaces.Dict({**stacked.spaces, "Alive": spaces.MultiBinary(size)})


def _resolve_teams(given: Teams | None, env: EnvSettings) -> Members:
    """Return the teams to play with: the game's own, under the user's names if it gave any, or else the user's groups.

    An environment's agents stay the same through a mix, so all the games that have teams must agree on them.
    """
    groupings = {tuple(setup.teams) for setup in env.setups if setup.game.teams}
    if len(groupings) > 1:
        raise UserError(
            f"The games of {env.game} make different teams, since some always have eight. "
            "Set team_size to an eighth of num_agents, or use parallel_env."
        )
    if not groupings:
        if given is None:
            raise UserError(f"{env.game} has no teams. Pass a size, as in team_env(8), or a game that has teams.")
        return _read_teams(given, env.num_agents)

    game_teams = _with_default_names(groupings.pop())
    members = game_teams if given is None else _read_teams(given, env.num_agents)
    if sorted(sorted(ids) for ids in members.values()) != list(game_teams.values()):
        raise UserError(
            f"{env.game} has {len(game_teams)} teams of its own, the first of which is {game_teams['team_0']}, and "
            "these teams differ. Leave them out, and choose the size with team_size."
        )
    return members


def _read_teams(given: Teams, num_agents: int) -> Members:
    """Return the members of the teams that a user gave, which must hold every agent once."""
    all_ids = list(range(1, num_agents + 1))
    if isinstance(given, int | np.integer):
        if given < 1 or num_agents % given != 0:
            raise UserError(f"{num_agents} agents do not make whole teams of {given}. Change that, or num_agents.")
        return _with_default_names(np.reshape(all_ids, (-1, given)).tolist())

    try:
        members = {team: [as_integer(agent) for agent in ids] for team, ids in given.items()}
    except (AttributeError, TypeError, ValueError):
        raise UserError("The teams should be a whole size, or a dict of ids like {'red': [1, 2], ...}.") from None
    given_ids = sorted(agent for ids in members.values() for agent in ids)
    if given_ids != all_ids or not all(members.values()):
        raise UserError(f"The teams should hold each agent id from 1 to {num_agents} once, and none should be empty.")
    return members


def _with_default_names(teams: Sequence[Sequence[int]]) -> Members:
    return {f"team_{number}": list(ids) for number, ids in enumerate(teams)}
