"""Ratings from rounds, each of which gives a score to the policies that played in it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from openskill.models import PlackettLuce

Round = Mapping[str, float]

_ELO_START, _ELO_STEP, _ELO_SCALE = 1000.0, 4, 77.6  # Meta MMO's


def plackett_luce(rounds: Sequence[Round]) -> dict[str, Any]:
    """Each has `mu` and `sigma`. Fewer than two rounds give none."""
    # Without drift, since a policy does not change, and in a shuffled order, since late rounds weigh less.
    model, rounds = PlackettLuce(tau=0), [scores for scores in rounds if len(scores) > 1]
    if len(rounds) < 2:
        return {}
    ratings = {policy: model.rating() for scores in rounds for policy in scores}
    for index in np.random.default_rng(0).permutation(len(rounds)):
        teams = model.rate(
            [[ratings[policy]] for policy in rounds[index]], scores=[*map(float, rounds[index].values())]
        )
        ratings |= {policy: team[0] for policy, team in zip(rounds[index], teams, strict=True)}
    return ratings


def elo(rounds: Sequence[Round]) -> dict[str, float]:
    """As Meta MMO has it: in each round, a policy moves by the mean over its rivals. The order of rounds matters."""
    ratings: dict[str, float] = {}
    for played in (scores for scores in rounds if len(scores) > 1):
        before, scores = np.array([ratings.get(policy, _ELO_START) for policy in played]), np.array([*played.values()])
        results = (1 + np.sign(scores[:, None] - scores)) / 2
        expected = 1 / (1 + 10 ** ((before - before[:, None]) / _ELO_SCALE))
        moves = _ELO_STEP * (results - expected).sum(axis=1) / (len(played) - 1)  # against itself, both are a half
        ratings |= dict(zip(played, (before + moves).tolist(), strict=True))
    return ratings
