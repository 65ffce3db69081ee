"""Which game each episode of a match plays, and who holds which team in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nmmo_sim.games.setups import Setup


def seat_numbers(seed: int, episode: int, num_agents: int) -> np.ndarray:
    """A match's lives are numbered from 0, and go round the players. These are an episode's, by seat, shuffled."""
    return np.random.default_rng([seed, episode]).permutation(episode * num_agents + np.arange(num_agents))


def rotation(seed: int, episode: int, num_players: int, num_teams: int) -> tuple[np.ndarray, np.ndarray]:
    """For each team: its player, and how many teams that player has held before.

    A cycle of `num_players` episodes begins with a shuffled deal, and in each of them every team passes to the next
    player. So in a cycle each player holds each team once, however unevenly the teams divide.
    """
    cycle, turn = divmod(episode, num_players)
    earlier_now, hand = np.divmod(np.random.default_rng([seed, cycle]).permutation(num_teams), num_players)
    players, hand_sizes = (hand + turn) % num_players, np.bincount(hand, minlength=num_players)
    earlier_in_cycle = hand_sizes[(players[:, None] - np.arange(turn)) % num_players].sum(axis=1)
    return players, cycle * num_teams + earlier_in_cycle + earlier_now


def game_order(weights: Sequence[float], episodes: int) -> np.ndarray:
    """The game of each episode: each comes up at even steps, by its weight. A longer order begins with a shorter."""
    turns = (np.arange(episodes)[:, None] + 0.5) / (np.array(weights) / sum(weights))
    return np.argsort(turns.round(9), axis=None, kind="stable")[:episodes] % len(weights)


def team_of_seats(setup: Setup) -> np.ndarray:
    return np.repeat(np.arange(setup.num_teams), [*map(len, setup.teams)])


class Lineup(NamedTuple):
    setup: int  # the game's place in the mix
    players: np.ndarray  # by seat
    earlier: np.ndarray  # by seat: the tasks that its player has had before in this game, a team's counting once


class Schedule:
    """With `against_last`, the last player is a fixed opponent, who sits only in the games that are played to win."""

    def __init__(
        self, setups: Sequence[Setup], episodes: int, num_players: int, seed: int, against_last: bool = False
    ) -> None:
        self.setups, self._seed = setups, seed
        self._games = game_order([setup.weight for setup in setups], episodes)
        self._players = [num_players - (against_last and not setup.game.goal) for setup in setups]

    def lineup(self, episode: int) -> Lineup:
        index = int(self._games[episode])
        setup, players = self.setups[index], self._players[index]
        number = int(np.count_nonzero(self._games[:episode] == index))  # each game rotates by its own episodes
        if setup.game.goal or setup.game.teams:
            owners, earlier = rotation(self._seed, number, players, setup.num_teams)
        else:
            earlier, owners = np.divmod(seat_numbers(self._seed, number, setup.num_teams), players)
        teams = team_of_seats(setup)
        return Lineup(index, owners[teams], earlier[teams])
