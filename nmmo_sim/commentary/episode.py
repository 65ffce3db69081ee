"""What has happened in one episode so far. A frame forgets the dead and who seized the hill, so this remembers them."""

import numpy as np

from nmmo_sim.commentary.words import goal_at_level
from nmmo_sim.frame import Frame, winners_of
from nmmo_sim.game import EntityColumn, Event
from nmmo_sim.games.setups import Setup


class Episode:
    """One world's episode, which must be shown each of its frames in order, beginning with that of tick 0.

    Attributes:
        frame: The latest frame.
        goal: The game's goal at this episode's level, or None if tasks are drawn.
        teams: The ids of each team's members. Without teams, each agent is a team of one.
        living: The entity row of each living agent, in the order of their ids, int16 [agents, EntityColumn].
        team_of_living: The team of each of those, [agents].
        num_alive: How many of each team live, [teams].
        out_since: The tick on which each team lost its last member, or 0 while it has any, [teams].
        progress: Each team's progress on its task, from 0 to 1, [teams].
        had_finished: Whether each team had completed its task by the tick before, [teams].
        holder: The team that last seized the hill, or None.
        held_since: The tick on which it did.
        winner_ids: The ids of the agents that have won.
        winning_teams: The teams that those belong to.
    """

    def __init__(self, setup: Setup, first_frame: Frame) -> None:
        self.setup = setup
        self.game = setup.game
        self.level = int(first_frame.worlds["level"][0])
        self.goal = goal_at_level(setup.game, self.level)
        self.teams = setup.teams
        self._team_of_seat = np.repeat(np.arange(setup.num_teams), [len(ids) for ids in self.teams])

        self.out_since = np.zeros(setup.num_teams, int)
        self.progress = np.zeros(setup.num_teams)
        self.holder: int | None = None
        self.held_since = 0
        self.observe(first_frame)

    def observe(self, frame: Frame) -> None:
        """Take in the next frame."""
        agents = frame.agents
        world = frame.worlds[0]
        self.frame = frame
        self.tick = int(world["tick"])

        is_alive = ~agents["died"]
        self.living = agents["state"][is_alive]
        self.team_of_living = agents["team"][is_alive]
        self.num_alive = np.bincount(self.team_of_living, minlength=len(self.teams))
        self.out_since[(self.num_alive == 0) & (self.out_since == 0)] = self.tick

        # Winners are judged before tasks, so they were judged by the progress of the tick before.
        self.had_finished = self.progress >= 1
        self.progress[agents["team"]] = agents["progress"]

        for agent in frame.events["entity"][frame.events["event"] == Event.SEIZE_TILE].tolist():
            self.holder = int(self._team_of_seat[agent - 1])
            self.held_since = self.tick

        self.winner_ids: list[int] = []
        self.winning_teams: list[int] = []
        if world["over"]:
            winning_seats = np.flatnonzero(winners_of(world))
            self.winner_ids = (winning_seats + 1).tolist()
            self.winning_teams = np.unique(self._team_of_seat[winning_seats]).tolist()

    @property
    def horizon(self) -> int:
        return self.setup.rules["HORIZON"]

    def lowest(self, values: np.ndarray) -> np.ndarray:
        """Return each team's lowest of some values of the living agents. It is infinite for a team that is out."""
        lowest = np.full(len(self.teams), np.inf)
        np.minimum.at(lowest, self.team_of_living, values)
        return lowest

    def is_alive(self, agent: int) -> bool:
        return agent in self.living[:, EntityColumn.ID]
