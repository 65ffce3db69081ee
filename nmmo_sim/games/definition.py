"""A game as a value: all that sets one of nmmo's games apart from the others."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from nmmo_sim.game import System
from nmmo_sim.tasks.definition import Predicate, Task

# nmmo's classes. An agent's record says which it is in by its place here, so new ones go at the end.
NMMO_GAMES = (
    "AgentTraining",
    "DefaultGame",
    "TeamTraining",
    "TeamBattle",
    "ProtectTheKing",
    "RacetoCenter",
    "KingoftheHill",
    "Sandwich",
    "CommTogether",
    "RadioRaid",
)
WHOLE_EPISODE = "the horizon"  # as the value of a rule


class Teams(IntEnum):
    NONE = 0
    OF_CHOSEN_SIZE = 1  # by env.team_size
    EIGHT = 2  # the last takes those who are left over


class Spawn(IntEnum):
    EDGE = 0  # each agent on a tile of its own
    TEAMS_ON_EDGE = 1
    TEAMS_ON_RING = 2  # halfway to the middle


class Revival(IntEnum):
    NEVER = 0
    ON_EDGE = 1
    ANYWHERE = 2


class Npcs(IntEnum):
    SCATTERED = 0  # stronger towards the middle, and replaced as they die
    SOLDIERS = 1  # they march out from the middle and in from the edge
    WAVES = 2  # ten at a time, each wave more hostile


class Centre(IntEnum):
    PLAIN = 0
    MARKED = 1  # by a herb in a clearing
    HILL = 2  # marked, and whoever stands on it alone seizes it


class Winners(IntEnum):
    NONE = 0
    SURVIVORS = 1  # the last alive, the last to die, or all who reach the horizon
    LAST_TEAM = 2
    FIRST_DONE = 3
    HOLDERS = 4  # the first done; or those who hold the hill at the horizon, or as the last team


class Score(IntEnum):
    ZERO = 0
    ONE = 1
    SPEED = 2  # the share of the horizon that is left
    SPEED_AND_LIVES = 3  # the mean of that and the share of the winners who live


class Difficulty(NamedTuple):
    """A level that rises after a win, once `wins` of the last 100 episodes were won at that level."""

    of: str  # what it counts; the "map size" is put into the rules
    first: int
    step: int
    wins: int
    last: Callable[[Mapping[str, Any]], int]  # of the rules
    attribute: str  # of nmmo's class
    fixed: int | None = None  # with env.difficulty fixed, if that is not the first


class Draw(NamedTuple):
    """A rule whose value is drawn for each episode."""

    draw: Callable[[np.random.Generator], Any]
    fixed: Any  # with env.difficulty fixed


@dataclass(frozen=True)
class Game:
    name: str
    summary: str
    nmmo_class: str
    winners: Winners
    score: Score = Score.ONE
    goal: Predicate | None = None  # with none, tasks are drawn from the curriculum
    goal_vector: tuple[float, ...] = ()  # what nmmo shows as the task, before its zeros
    systems: frozenset[System] = frozenset(System)
    fixed_systems: bool = False  # rules cannot switch them
    rules: Mapping[str, Any] = field(default_factory=dict)  # those that nmmo's class sets itself
    changes: Mapping[str, Any] = field(default_factory=dict)  # those that a variant sets after that
    draws: Mapping[str, Draw] = field(default_factory=dict)  # in the order in which they are drawn
    difficulty: Difficulty | None = None
    teams: Teams = Teams.NONE
    spawn: Spawn = Spawn.EDGE
    npcs: Npcs = Npcs.SCATTERED
    centre: Centre = Centre.PLAIN
    revival: Revival = Revival.NEVER
    frozen_ticks: int = 0  # after a revival
    earliest_win: int = 0  # a tick
    kings: bool = False  # a team dies with its first member
    recons: bool = False  # four of each team watch the quadrants, and can only send tokens
    needs_messages: bool = False  # what an agent sees around it is not enough to play

    @property
    def reward_to(self) -> str:
        return "team" if self.teams else "agent"

    @property
    def task(self) -> Task | None:
        """A variant shares it with the game that it varies."""
        if self.goal is None:
            return None
        return Task(self.nmmo_class, {}, self.goal, 0, reward_to=self.reward_to, shown_as=self.goal_vector)


def minigame(*systems: System, **rules: Any) -> dict[str, Any]:
    """What nmmo's five minigames share, as arguments of `Game`: terrain, and one agent to a tile."""
    common = {"ALLOW_MOVE_INTO_OCCUPIED_TILE": False, "MAP_RESET_FROM_FRACTAL": True}
    return {"systems": frozenset({System.TERRAIN, *systems}), "fixed_systems": True, "rules": common | rules}
