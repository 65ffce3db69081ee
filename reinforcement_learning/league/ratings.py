"""Glicko ratings of the players of a training run, which are updated after every episode.

The equations are those of Glickman (1999), "Parameter Estimation in Large Dynamic Paired Comparison Experiments", with
each episode as a rating period. The scale is Elo's: a lead of 400 points means odds of 10 to 1. Only the differences
between ratings of one run mean anything.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from reinforcement_learning.league.episode_results import EpisodeResult

_Q = math.log(10) / 400  # from points to natural log odds
# Deviations never shrink below these. A learner's strength changes as it trains. A fixed player's does not, but how
# well it does against the learner of the day can depart from what one number for each of them predicts.
_MIN_LEARNER_DEVIATION = 80.0
_MIN_FIXED_DEVIATION = 40.0


class Rating(NamedTuple):
    """A player's estimated strength, and the standard deviation of that estimate. The defaults are a stranger's."""

    value: float = 1500.0
    deviation: float = 350.0


class Ratings:
    """The rating of each player, by name.

    A player that has not played yet is taken to be as strong as the learners are now, with a stranger's deviation.

    Args:
        learners: The names of the players that are still learning.
    """

    def __init__(self, learners: Collection[str]) -> None:
        self._learners = learners
        self._ratings = dict.fromkeys(learners, Rating())

    def __getitem__(self, name: str) -> Rating:
        if name in self._ratings:
            return self._ratings[name]
        learners_values = [self._ratings[learner].value for learner in self._learners]
        return Rating(value=float(np.mean(learners_values)))

    def add_copy(self, name: str, of: str) -> None:
        """Give a player the present rating of the one that it is a frozen copy of."""
        self._ratings[name] = self[of]

    def win_probability(self, name: str, against: str) -> float:
        """Return the probability that a player beats another. The less is known of them, the nearer it is to a half."""
        ours = self[name]
        theirs = self[against]
        attenuation = _attenuation(np.hypot(ours.deviation, theirs.deviation))
        return float(_expected_score(attenuation * (ours.value - theirs.value)))

    def record(self, result: EpisodeResult) -> None:
        """Update the ratings of an episode's players."""
        values, deviations = np.array([self[name] for name in result.players]).T
        games = result.wins + result.wins.T

        # Entry [i, j] is about player i against player j, whose deviation attenuates what the game says of i.
        attenuation = _attenuation(deviations)
        expected = _expected_score(attenuation * (values[:, None] - values))
        information = _Q**2 * (games * attenuation**2 * expected * (1 - expected)).sum(axis=1)
        surprise = (attenuation * (result.wins - games * expected)).sum(axis=1)

        variances = 1 / (1 / deviations**2 + information)
        new_values = values + _Q * variances * surprise
        for name, value, variance in zip(result.players, new_values.tolist(), variances.tolist(), strict=True):
            min_deviation = _MIN_LEARNER_DEVIATION if name in self._learners else _MIN_FIXED_DEVIATION
            self._ratings[name] = Rating(value, max(math.sqrt(variance), min_deviation))

    def state_dict(self) -> dict[str, list[float]]:
        return {name: list(rating) for name, rating in self._ratings.items()}

    def load_state_dict(self, state: dict[str, list[float]]) -> None:
        self._ratings |= {name: Rating(*rating) for name, rating in state.items()}


def _attenuation(deviation: np.ndarray) -> np.ndarray:
    """Return Glickman's g, the factor by which an uncertain difference of ratings counts less than a known one."""
    return 1 / np.sqrt(1 + 3 * (_Q * deviation / math.pi) ** 2)


def _expected_score(lead: np.ndarray) -> np.ndarray:
    """Return the probability of a win, given a lead in points."""
    return 1 / (1 + np.exp(-_Q * lead))
