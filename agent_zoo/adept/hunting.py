"""adept's features in a battle that has no fog, with `policy.hunts_foes`.

Nothing in such a game brings the teams together, and nobody wins unless all but one are dead by the horizon. So a
hunter first searches the map for foes. Late in the episode it is shown the way to the centre instead, where the
survivors meet. The hunt uses the features that serve a task of killing NPCs, with foes as the prey.
"""

import numpy as np

from agent_zoo.adept.game_features import is_foe, map_size_of
from agent_zoo.adept.goal_features import describe_way_to_prey, keep_nearest_in_reach
from agent_zoo.adept.unseen_tiles import find_unseen, mark_seen
from agent_zoo.core.inputs.frame_access import has_bit
from agent_zoo.swift.routes import FAR, MOVES
from agent_zoo.swift.stats import COL, ROW
from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.frame import FrameArrays
from nmmo_sim.games.definition import NMMO_GAMES

# By game: the tick at which the search ends, or 0 in a game that is no battle. What is left of the default 1,024 ticks
# is for the walk to the centre and the last fight, which is shorter where a team dies with its king.
MEETING_TICK = np.array([{"TeamBattle": 650, "ProtectTheKing": 780}.get(game, 0) for game in NMMO_GAMES])


@device_function
def is_open_battle(agent: Record) -> bool:
    """Return whether the agent is in a battle without fog."""
    return MEETING_TICK[agent.game] > 0 and agent.safe_side == 0


@device_function
def describe_foes_as_prey(agent: Record, frame: FrameArrays, routes: Record, facts: Record, moves: np.ndarray) -> None:
    """Write the way to within reach of the nearest foe in view."""
    foe_steps = FAR
    foe_moves = 0
    for index in frame.seen[agent.seen_start : agent.seen_start + agent.seen_count]:
        other = frame.entities[index]
        if is_foe(agent, other):
            foe_steps, foe_moves = keep_nearest_in_reach(routes, agent.state, other, foe_steps, foe_moves)
    describe_way_to_prey(foe_steps, foe_moves, facts, moves)


@device_function
def describe_search(
    agent: Record, memory: Record, seen: Record, search: Record, facts: Record, moves: np.ndarray
) -> None:
    """Write the way to the nearest tile that the agent has not seen. `memory` must hold the obstacles in its view."""
    row = as_int64(agent.state[ROW])
    col = as_int64(agent.state[COL])
    mark_seen(seen, row, col)
    first_moves = find_unseen(memory, seen, search, row, col, map_size_of(agent) // 2)
    facts.hunts = 1
    for move in range(MOVES):
        moves[move].deeper = has_bit(first_moves, move)
