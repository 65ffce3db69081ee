"""The `Game`: a value that holds all that sets one of nmmo's games apart from the others."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from nmmo_sim.frame import Frame
from nmmo_sim.game import System
from nmmo_sim.tasks.definition import Predicate, Task

# nmmo's game classes. An agent's record names its game by an index of this tuple, so new ones go at the end.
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
WHOLE_EPISODE = "the horizon"  # the value of a rule that is to equal env.max_episode_length
MAP_SIZE_LEVEL = "map size"  # the `Difficulty.of` of a game whose level becomes the rule MAP_CENTER


class Teams(IntEnum):
    """How the agents are split into teams."""

    NONE = 0
    OF_CHOSEN_SIZE = 1  # by env.team_size
    EIGHT = 2  # eight teams, of which the last also takes the agents that are left over


class Spawn(IntEnum):
    """Where the agents start."""

    EDGE = 0  # each agent on a tile of its own
    TEAMS_ON_EDGE = 1
    TEAMS_ON_RING = 2  # halfway to the middle


class Revival(IntEnum):
    """Where an agent comes back after it dies, if it does."""

    NEVER = 0
    ON_EDGE = 1
    ANYWHERE = 2


class Npcs(IntEnum):
    """How NPCs come into the world."""

    SCATTERED = 0  # stronger towards the middle, and replaced as they die
    SOLDIERS = 1  # marching out from the middle, and in from the edge
    WAVES = 2  # ten at a time, each wave more hostile than the last


class Centre(IntEnum):
    """What the tile in the middle of the map is."""

    PLAIN = 0
    MARKED = 1  # a herb in a clearing
    HILL = 2  # marked in the same way, and seized by whoever stands on it alone


class Winners(IntEnum):
    """Who wins an episode."""

    NONE = 0
    SURVIVORS = 1  # the last agent alive, the last to die, or all who reach the horizon
    LAST_TEAM = 2  # the last team alive, or else any that completes the game's goal
    FIRST_DONE = 3  # the first team to complete the game's goal
    HOLDERS = 4  # as FIRST_DONE, or else the team that holds the hill at the horizon or as the last alive


class Score(IntEnum):
    """What the winners score."""

    ZERO = 0
    ONE = 1
    SPEED = 2  # the fraction of the horizon that is left
    SPEED_AND_LIVES = 3  # the mean of that, and of the fraction of the winners who are alive


class Difficulty(NamedTuple):
    """A game's level of difficulty, which can rise as the game is won.

    Attributes:
        of: What the level counts, such as "kills".
        first: The level of the first episode.
        step: How much the level rises at a time.
        wins: The level rises after a win, once this many of the last 100 episodes were won at that level.
        last: A function from the rules to the highest level.
        attribute: The attribute in which nmmo's class keeps the level.
        fixed: The level when `env.difficulty` is fixed, if that is not `first`.
    """

    of: str
    first: int
    step: int
    wins: int
    last: Callable[[Mapping[str, Any]], int]
    attribute: str
    fixed: int | None = None


class Draw(NamedTuple):
    """A rule's value that is drawn anew for each episode.

    Attributes:
        draw: A function from the world's generator to the value.
        fixed: The value that takes the place of a draw when `env.difficulty` is fixed.

    Example:
            draws = {"DEATH_FOG_ONSET": Draw(lambda rng: int(rng.integers(1, 64)), fixed=32)}
    """

    draw: Callable[[np.random.Generator], Any]
    fixed: Any


@dataclass(frozen=True)
class Game:
    """A game: its systems, rules and teams, how they start, and who wins.

    Attributes:
        name: What `--game` calls it.
        summary: A line for `nmmo-lab games`.
        nmmo_class: The class that plays it on the nmmo engine, which is one of `NMMO_GAMES`.
        winners: Who wins: one of `Winners`, or a function that decides it. That is given the frame of one world after
            each tick, and returns the numbers of the teams that have won, or None while nobody has.
        score: What the winners score.
        goal: The task of every agent or team. With None, tasks are drawn from the curriculum. The level takes the place
            of the kills in DefeatEntity, and of the ticks in SeizeCenter and its like.
        goal_vector: The numbers with which nmmo's vector for that goal starts. The rest are zeros.
        systems: The systems that are on.
        fixed_systems: Whether rules are forbidden to switch systems on or off.
        rules: A copy, for the native engine, of the rules that nmmo's class sets itself. The nmmo engine is not given
            these, so a rule that the class does not set belongs in `changes`.
        changes: The rules that a variant sets after those, on both engines.
        draws: The rules that are drawn for each episode, in the order in which they are drawn.
        difficulty: Its levels, if it has any.
        teams: How the agents are split into teams.
        spawn: Where the agents start.
        npcs: How NPCs come into the world.
        centre: What the tile in the middle is.
        revival: Where the dead come back, if they do.
        frozen_ticks: For how long an agent is frozen after it comes back.
        earliest_win: The first tick on which the game can be won.
        kings: Whether a team dies with its first member.
        recons: Whether four members of each team watch the quadrants, and can only send tokens.
        needs_messages: Whether an agent must hear its teammates, because what it sees is not enough to play.
        how_won: A sentence that says how the game is won, in which {level} and {horizon} stand for those numbers.
        standings: A function from the frame of one world to the standing of each team in it, by the team's number. A
            standing is the fraction of the way to the goal, and a few words such as "3 of 5 kills".
        reason: A function from the last frame of an episode and its winning teams to a sentence on why it ended so.

    The last three are what the viewer, the report and the terminal say of the game. Where one is left out, the words
    follow from `winners` and `goal`, as they do for all the built-in games.

    Example:
        A variant of a game is a copy with some changes:

            GAME = dataclasses.replace(king_of_the_hill.GAME, name="large_hill", changes={"MAP_CENTER": 56})
    """

    name: str
    summary: str
    nmmo_class: str
    winners: Winners | Callable[[Frame], Iterable[int] | None]
    score: Score = Score.ONE
    goal: Predicate | None = None
    goal_vector: tuple[float, ...] = ()
    systems: frozenset[System] = frozenset(System)
    fixed_systems: bool = False
    rules: Mapping[str, Any] = field(default_factory=dict)
    changes: Mapping[str, Any] = field(default_factory=dict)
    draws: Mapping[str, Draw] = field(default_factory=dict)
    difficulty: Difficulty | None = None
    teams: Teams = Teams.NONE
    spawn: Spawn = Spawn.EDGE
    npcs: Npcs = Npcs.SCATTERED
    centre: Centre = Centre.PLAIN
    revival: Revival = Revival.NEVER
    frozen_ticks: int = 0
    earliest_win: int = 0
    kings: bool = False
    recons: bool = False
    needs_messages: bool = False
    how_won: str = ""
    standings: Callable[[Frame], Mapping[int, tuple[float, str]]] | None = None
    reason: Callable[[Frame, list[int]], str] | None = None

    @property
    def reward_to(self) -> str:
        """Whom the game's tasks are for: "team" or "agent"."""
        return "team" if self.teams else "agent"

    @property
    def task(self) -> Task | None:
        """The game's own goal as a task, or None if it draws its tasks. A variant has the same task as its game."""
        if self.goal is None:
            return None
        return Task(
            label=self.nmmo_class,
            args={},
            goal=self.goal,
            weight=0,
            reward_to=self.reward_to,
            shown_as=self.goal_vector,
        )


# The rules that all five of nmmo's minigames set: one agent to a tile, and resources strewn anew for each episode.
MINIGAME_RULES = {"ALLOW_MOVE_INTO_OCCUPIED_TILE": False, "MAP_RESET_FROM_FRACTAL": True}
