"""The schedule of a match: which game each episode plays, and which player holds each seat in it.

Agents with lower ids act first, so a fixed seating would favour some players. The seats are therefore shuffled, and
those that are left over when they do not divide evenly go to each player in turn.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nmmo_sim.games.setups import Setup


class Lineup(NamedTuple):
    """The game and the seating of one episode."""

    setup: int  # the game's index in the mix
    players: np.ndarray  # [agents]: the player of each seat
    num_earlier_tasks: np.ndarray  # [agents]: that player's earlier tasks in this game. A team's task counts once.


class Schedule:
    """The lineups of all the episodes of a match. Each depends only on the seed and the episode's number.

    With `last_is_opponent`, the last player is PvE's fixed opponent, who sits only in games that are played to win.
    `seats` gives each player that many seats, in place of an equal share.
    """

    def __init__(
        self,
        setups: Sequence[Setup],
        episodes: int,
        num_players: int,
        seed: int,
        last_is_opponent: bool = False,
        seats: Sequence[int] | None = None,
    ) -> None:
        self.setups = setups
        self._num_players = num_players
        self._seed = seed
        self._seats = seats
        self._last_is_opponent = last_is_opponent
        self._game_of_episode = game_order([setup.weight for setup in setups], episodes)

    def lineup(self, episode: int) -> Lineup:
        """Return the game and the seating of an episode. A team is never split between players."""
        game_index = int(self._game_of_episode[episode])
        setup = self.setups[game_index]
        num_players = self._num_players
        if self._last_is_opponent and not setup.game.goal:
            num_players -= 1

        # Each game of a mix counts only its own episodes, so that its seating is fair by itself.
        episode_in_game = int(np.count_nonzero(self._game_of_episode[:episode] == game_index))
        if self._seats:
            teams_of_players = np.array(self._seats) // len(setup.teams[0])
            players, num_earlier_tasks = shuffle_teams(self._seed, episode_in_game, teams_of_players)
        elif setup.game.goal or setup.game.teams:
            players, num_earlier_tasks = rotate_teams(self._seed, episode_in_game, num_players, setup.num_teams)
        else:
            # Each agent is a team of one.
            players, num_earlier_tasks = shuffle_seats(self._seed, episode_in_game, num_players, setup.num_teams)
        teams = team_of_seats(setup)
        return Lineup(game_index, players[teams], num_earlier_tasks[teams])


def game_order(weights: Sequence[float], episodes: int) -> np.ndarray:
    """Return the game of each episode of a mix, as indices of `weights`.

    Each game comes up at even intervals, in proportion to its weight. A longer order begins with the shorter one.
    """
    fractions = np.array(weights) / sum(weights)
    # [episodes, games]: when each game is due for its first episode, its second, and so on.
    due_times = (np.arange(episodes)[:, None] + 0.5) / fractions
    # Rounding keeps floating-point error from breaking ties.
    soonest = np.argsort(due_times.round(9), axis=None, kind="stable")[:episodes]
    return soonest % len(weights)  # from an index of the flattened table to its column


def shuffle_seats(seed: int, episode: int, num_players: int, num_agents: int) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each seat of an episode, its player and how many lives that player has had before.

    The lives of the whole match are numbered from 0, and go to the players in turn. An episode takes the next
    `num_agents` of them, and shuffles them over its seats.
    """
    life_numbers = episode * num_agents + np.arange(num_agents)
    shuffled = np.random.default_rng([seed, episode]).permutation(life_numbers)
    num_earlier_lives, players = np.divmod(shuffled, num_players)
    return players, num_earlier_lives


def rotate_teams(seed: int, episode: int, num_players: int, num_teams: int) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each team of an episode, its player and how many teams that player has held before.

    A cycle of `num_players` episodes begins by shuffling the teams and dealing them like cards, into one hand for each
    player. After each episode, every hand passes to the next player. So in a cycle each player holds each team once,
    however unevenly the teams divide.
    """
    cycle, turn = divmod(episode, num_players)
    position_in_deck = np.random.default_rng([seed, cycle]).permutation(num_teams)
    position_in_hand, hand = np.divmod(position_in_deck, num_players)
    players = (hand + turn) % num_players

    hand_sizes = np.bincount(hand, minlength=num_players)
    earlier_hands = (players[:, None] - np.arange(turn)) % num_players  # [teams, earlier turns of this cycle]
    held_in_earlier_turns = hand_sizes[earlier_hands].sum(axis=1)
    held_in_earlier_cycles = cycle * num_teams
    return players, held_in_earlier_cycles + held_in_earlier_turns + position_in_hand


def shuffle_teams(seed: int, episode: int, teams_of_players: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each team of an episode, its player and how many teams that player has held before.

    Each player holds as many teams as `teams_of_players` [players] says. They are drawn anew for every episode.
    """
    players = np.repeat(np.arange(len(teams_of_players)), teams_of_players)
    position_in_hand = np.concatenate([np.arange(num_teams) for num_teams in teams_of_players])
    num_earlier_teams = episode * teams_of_players[players] + position_in_hand
    order = np.random.default_rng([seed, episode]).permutation(len(players))
    return players[order], num_earlier_teams[order]


def team_of_seats(setup: Setup) -> np.ndarray:
    """Return the team of each agent, counted from 0."""
    team_sizes = [len(ids) for ids in setup.teams]
    return np.repeat(np.arange(setup.num_teams), team_sizes)
