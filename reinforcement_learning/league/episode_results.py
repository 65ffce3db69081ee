"""How each player of an episode fared against each other one, in a form that does not favour those with more seats."""

from typing import NamedTuple

import numpy as np


class EpisodeResult(NamedTuple):
    """One episode, as games between every two of its players.

    Attributes:
        players: The players' names.
        wins: [players, players]. How much of a game the row's player won from the column's. Between equally strong
            players, `wins[i, j]` and `wins[j, i]` have the same expectation, however many seats each of them holds.
    """

    players: list[str]
    wins: np.ndarray


def wins_by_progress(owners: np.ndarray, progress: np.ndarray) -> np.ndarray:
    """Return the wins in a game that draws tasks: the chance that one player's agent got further than another's.

    A tie counts half.

    Args:
        owners: [agents], each agent's player, counted from 0.
        progress: [agents], each agent's highest task progress.
    """
    agent_wins = (np.sign(progress[:, None] - progress) + 1) / 2
    holds = np.arange(owners.max() + 1)[:, None] == owners  # [players, agents]
    num_agents = holds.sum(axis=1)
    wins = holds @ agent_wins @ holds.T / np.outer(num_agents, num_agents)
    np.fill_diagonal(wins, 0)
    return wins


def wins_in_contest(owners: np.ndarray, won: np.ndarray) -> np.ndarray:
    """Return the wins in a game that is played to win.

    An undecided episode is a draw between all. A decided one says nothing about two players that both lost it.

    Args:
        owners: [teams], each team's player, counted from 0.
        won: [teams], whether each team won.
    """
    num_teams = np.bincount(owners)
    if won.any():
        share_of_winners = np.bincount(owners, won) / won.sum()
        # A player with three times the teams wins three times as often by chance, so its wins count a third as much.
        # With equal numbers of teams, the factor is 1.
        handicap = 2 * num_teams / (num_teams[:, None] + num_teams)
        wins = share_of_winners[:, None] * handicap
    else:
        wins = np.full((len(num_teams), len(num_teams)), 0.5)
    np.fill_diagonal(wins, 0)
    return wins
