"""adept's rewards for keeping to the ways that it is shown.

Those ways come from the agent's memory, which no frame holds. So these rewards are read from its stored features.
"""

import numpy as np

from agent_zoo.adept.fields import IS_UNFINISHED
from agent_zoo.adept.game_features import DEFAULT_MAP_SIZE
from agent_zoo.adept.game_kinds import BATTLES
from agent_zoo.adept.goals import AIMS
from agent_zoo.swift.fields import Move, Own
from agent_zoo.swift.stats import log_scale
from nmmo_common.compute.device_functions import Record, device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.actions import Head
from nmmo_sim.games.definition import NMMO_GAMES

_GO_DEEP = AIMS.index("go_deep")
_BATTLES = tuple(NMMO_GAMES.index(game) for game in BATTLES)
_KING_OF_THE_HILL = NMMO_GAMES.index("KingoftheHill")
_RACE_TO_CENTRE = NMMO_GAMES.index("RacetoCenter")
_SANDWICH = NMMO_GAMES.index("Sandwich")
_LATE_IN_SANDWICH = 0.5  # This fraction of 1,024 ticks is just after the first tick on which it can be won.
# These two are levels of difficulty, as the features show them.
# If the hill need be held for no more than 20 ticks, the first team to get there often wins.
_SHORT_HOLD = np.float32(log_scale(20))
# On a map with a side of 40, a racer can reach the centre without stopping to eat or drink.
_SHORT_RACE = np.float32(log_scale(40))


@device_function
def _gain_in_squared_depth(step: Record, move: int) -> float:
    """Return about how much a move adds to the square of the depth, which is 0 on the edge and 1 at the centre."""
    tiles_to_centre = step.facts.map_size * (DEFAULT_MAP_SIZE / 2)
    tiles_gained = step.moves[move, Move.GAINS_DEPTH.value]
    return 2 * step.facts.depth * tiles_gained / tiles_to_centre


@device_function
def _is_in_battle(facts: Record) -> bool:
    is_in_battle = False
    for game in _BATTLES:
        is_in_battle |= facts.game[game] > 0
    return is_in_battle


@device_function
def _must_hurry(step: Record) -> bool:
    """Return whether an agent who keeps away from the centre will lose this game, or leave it undecided."""
    facts = step.facts
    if facts.game[_KING_OF_THE_HILL]:
        return facts.level <= _SHORT_HOLD
    if facts.game[_RACE_TO_CENTRE]:
        return facts.level <= _SHORT_RACE
    # Sandwich's fog leaves enough room for several teams to keep out of each other's reach.
    is_late_sandwich = facts.game[_SANDWICH] > 0 and step.own[Own.TIME.value] >= _LATE_IN_SANDWICH
    is_open_battle = _is_in_battle(facts) and not facts.has_fog
    return is_late_sandwich or is_open_battle


@device_function
def way_bonus(
    index: int, settings: np.ndarray, features: np.ndarray, steps: np.ndarray, actions: np.ndarray, out: np.ndarray
) -> None:
    """Write the reward for the move that one agent made.

    Args:
        index: The agent.
        settings: Those of `AdeptRewards`, as an array of one record.
        features: The stored `STEP` records.
        steps: [agents]. The index of the record that each agent was shown.
        actions: [agents, heads]. What each chose.
        out: [agents].
    """
    weights = settings[0]
    step = features[steps[index]]
    facts = step.facts
    move = actions[index, Head.MOVE.value]
    strays = facts.has_way > 0 and not step.move_facts[move].way
    is_marching = facts.has_way > 0 and facts.aims[_GO_DEEP] > 0
    is_explorer = is_marching and facts.for_critic[IS_UNFINISHED] > 0

    bonus = 0.0
    if is_explorer and strays:
        bonus -= weights.straying_cost
    if is_marching and not is_explorer:
        bonus += weights.escort_weight * _gain_in_squared_depth(step, move)
    if strays and _must_hurry(step):
        bonus -= weights.delay_cost
    if _is_in_battle(facts):
        bonus += weights.search_weight * step.move_facts[move].deeper
    out[index] = bonus


WAY_BONUS = Kernel(way_bonus)
