"""adept's rewards for keeping to the ways that it is shown.

Those ways come from the agent's memory, which no frame holds. So these rewards are read from its stored features.
"""

from typing import Any

import torch
from torch import Tensor

from agent_zoo.adept.fields import IS_UNFINISHED
from agent_zoo.adept.game_features import DEFAULT_MAP_SIZE
from agent_zoo.adept.game_kinds import BATTLES
from agent_zoo.adept.goals import AIMS
from agent_zoo.swift.fields import Move, Own
from agent_zoo.swift.stats import log_scale
from nmmo_sim.games.definition import NMMO_GAMES

_GO_DEEP = AIMS.index("go_deep")
_BATTLES = [NMMO_GAMES.index(game) for game in BATTLES]
_KING_OF_THE_HILL = NMMO_GAMES.index("KingoftheHill")
_RACE_TO_CENTRE = NMMO_GAMES.index("RacetoCenter")
_SANDWICH = NMMO_GAMES.index("Sandwich")
_LATE_IN_SANDWICH = 0.5  # This fraction of 1,024 ticks is just after the first tick on which it can be won.
_SHORT_HOLD = 20  # If the hill need be held for no more ticks than this, the first team to get there often wins.
_SHORT_RACE = 40  # On a map of this side, a racer can reach the centre without stopping to eat or drink.


def way_bonus(settings: Any, features: Any, steps: Tensor, moves: Tensor) -> Tensor:
    """Return the reward for the moves that agents made.

    Args:
        settings: The settings of `AdeptRewards`.
        features: The stored `STEP` records.
        steps: [agents]. The index of the record that each agent was shown.
        moves: [agents]. The move that each chose.
    """
    facts = features["facts"]
    strays = facts["has_way"][steps] * (1 - features["move_facts"]["way"][steps, moves])
    is_marching = facts["has_way"][steps] * facts["aims"][steps, _GO_DEEP]
    is_explorer = is_marching * facts["for_critic"][steps, IS_UNFINISHED]
    bonus = -settings.straying_cost * (strays * is_explorer)

    if settings.escort_weight:
        is_escort = is_marching - is_explorer
        bonus += settings.escort_weight * (is_escort * _gain_in_squared_depth(features, steps, moves))
    if settings.delay_cost:
        bonus -= settings.delay_cost * (strays * _must_hurry(features, steps))
    if settings.search_weight:
        searches = features["move_facts"]["deeper"][steps, moves] * _is_in_battle(facts, steps)
        bonus += settings.search_weight * searches
    return bonus


def _gain_in_squared_depth(features: Any, steps: Tensor, moves: Tensor) -> Tensor:
    """Return about how much each move adds to the square of the depth, which is 0 on the edge and 1 at the centre."""
    facts = features["facts"]
    tiles_to_centre = facts["map_size"][steps] * (DEFAULT_MAP_SIZE / 2)
    tiles_gained = features["moves"][steps, moves, Move.GAINS_DEPTH]
    return 2 * facts["depth"][steps] * tiles_gained / tiles_to_centre


def _is_in_battle(facts: Any, steps: Tensor) -> Tensor:
    return torch.stack([facts["game"][steps, game] for game in _BATTLES]).sum(0)


def _must_hurry(features: Any, steps: Tensor) -> Tensor:
    """Return 1 for each step of a game that an agent who keeps away from the centre will lose, or leave undecided."""
    facts = features["facts"]
    level = facts["level"][steps]
    is_short_hill = facts["game"][steps, _KING_OF_THE_HILL] * (level <= float(log_scale(_SHORT_HOLD)))
    is_short_race = facts["game"][steps, _RACE_TO_CENTRE] * (level <= float(log_scale(_SHORT_RACE)))
    is_open_battle = _is_in_battle(facts, steps) * (1 - facts["has_fog"][steps])
    # Sandwich's fog leaves enough room for several teams to keep out of each other's reach.
    is_late_sandwich = facts["game"][steps, _SANDWICH] * (features["own"][steps, Own.TIME] >= _LATE_IN_SANDWICH)
    return is_short_hill + is_short_race + is_open_battle + is_late_sandwich
