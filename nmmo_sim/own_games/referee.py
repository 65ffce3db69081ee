"""Deciding the winners of a game whose `winners` is a function. Both engines ask after each tick."""

from typing import NamedTuple

import numpy as np

from nmmo_sim.frame import Frame
from nmmo_sim.games.definition import Score
from nmmo_sim.games.setups import Setup
from nmmo_sim.own_games.calls import own_winners


class Verdict(NamedTuple):
    """Who has won an episode, and with what score."""

    winner_ids: list[int]  # A team's dead win with it.
    score: float


def is_due(setup: Setup, world_info: np.void) -> bool:
    """Return whether a game's function is to be asked on a world's present tick."""
    may_be_won = world_info["tick"] >= max(setup.game.earliest_win, 1)
    return callable(setup.game.winners) and may_be_won and not world_info["lost"]


def judge(setup: Setup, frame: Frame) -> Verdict | None:
    """Return the verdict on a world, or None if nobody has won. `frame` is a copy of that world's alone."""
    # These are read first, since the function may write to its frame.
    tick = int(frame.worlds["tick"][0])
    living_ids = frame.agents["id"][~frame.agents["died"]]
    winning_teams = own_winners(setup, frame)
    if not winning_teams:
        return None

    teams = setup.teams
    winner_ids = [agent for team in winning_teams for agent in teams[team]]
    horizon = setup.rules["HORIZON"]
    time_left = (horizon - tick) / horizon
    winners_alive = np.count_nonzero(np.isin(winner_ids, living_ids)) / len(winner_ids)
    scores = {
        Score.ZERO: 0.0,
        Score.ONE: 1.0,
        Score.SPEED: time_left,
        Score.SPEED_AND_LIVES: (time_left + winners_alive) / 2,
    }
    return Verdict(winner_ids, scores[setup.game.score])
