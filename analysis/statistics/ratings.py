"""Skill ratings from rounds, each of which gives a score to the policies that played in it."""

from collections.abc import Mapping, Sequence

import numpy as np
from openskill.models import PlackettLuce, PlackettLuceRating

Round = Mapping[str, float]  # Each policy's score.

# These are Meta MMO's constants.
_ELO_START = 1000.0
_ELO_K_FACTOR = 4
_ELO_SCALE = 77.6  # A lead of this many points means odds of 10 to 1.


def _contested(rounds: Sequence[Round]) -> list[Round]:
    """Return the rounds in which at least two policies played."""
    return [scores for scores in rounds if len(scores) > 1]


def plackett_luce(rounds: Sequence[Round]) -> dict[str, PlackettLuceRating]:
    """Return each policy's rating, with its mean `mu` and standard deviation `sigma`. One round is too few for any.

    This is the Plackett-Luce model of Weng and Lin (2011), "A Bayesian Approximation Method for Online Ranking".
    """
    rounds = _contested(rounds)
    if len(rounds) < 2:
        return {}

    model = PlackettLuce(tau=0)  # A policy does not change between rounds, so its skill has no drift.
    ratings = {policy: model.rating() for scores in rounds for policy in scores}
    # Later updates move a rating less, so the rounds are taken in a shuffled order.
    for index in np.random.default_rng(0).permutation(len(rounds)):
        scores = rounds[index]
        teams = [[ratings[policy]] for policy in scores]  # openskill rates teams, so each policy is a team of one.
        rated_teams = model.rate(teams, scores=[float(score) for score in scores.values()])
        for policy, [rating] in zip(scores, rated_teams, strict=True):
            ratings[policy] = rating
    return ratings


def elo(rounds: Sequence[Round]) -> dict[str, float]:
    """Return each policy's Elo rating as Meta MMO computes it, which depends on the order of the rounds.

    A round counts as a match between every two of its policies, and a policy moves by the mean over its rivals of the
    update K * (actual - expected) of Elo (1978), "The Rating of Chessplayers, Past and Present".
    """
    ratings: dict[str, float] = {}
    for played in _contested(rounds):
        before = np.array([ratings.get(policy, _ELO_START) for policy in played])
        scores = np.array(list(played.values()))

        # Entry [i, j] is the result of i against j: 1 for a win, a half for a tie and 0 for a loss.
        actual = (1 + np.sign(scores[:, None] - scores)) / 2
        expected = 1 / (1 + 10 ** ((before - before[:, None]) / _ELO_SCALE))

        # Against itself, both of a policy's results are a half, so the diagonal adds nothing.
        num_rivals = len(played) - 1
        after = before + _ELO_K_FACTOR * (actual - expected).sum(axis=1) / num_rivals
        ratings.update(zip(played, after.tolist(), strict=True))
    return ratings
