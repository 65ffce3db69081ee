"""adept's memory of who starts fights, with `policy.remembers_aggressors`, and the features that follow from it.

No agent can see who controls another. But nmmo shows who last hit each entity in view, so an agent can judge the others
by what they do. An **aggressor** is an agent that it has seen hit a peaceful agent. Hitting back is no offence, and
neither is hitting an aggressor, so bystanders can come to a victim's aid without being taken for aggressors themselves.
"""

import numpy as np

from agent_zoo.adept import fields
from agent_zoo.adept.goal_features import keep_nearest_in_reach
from agent_zoo.core.inputs.frame_access import has_bit, is_open, is_teammate
from agent_zoo.swift import fields as swift
from agent_zoo.swift.features import add_approach, describe_target
from agent_zoo.swift.routes import FAR, MOVES
from agent_zoo.swift.rows import danger_of, summarize_entity
from agent_zoo.swift.stats import ATTACKER, DAMAGE, HEALTH, ID, LAST_FIGHT, REACH, distance
from nmmo_common.compute.device_functions import Record, device_function
from nmmo_sim.actions import Head
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import AGENT_CAPACITY

# An agent's blame rises with each offence, and falls by 1 on each tick on which it could attack but keeps the peace.
# Above 0 it is an aggressor, and below 0 it has earned some trust.
_BLAME_PER_OFFENCE = 8
_MAX_BLAME = 32
_FIGHT_TICKS = 3  # An agent counts as fighting for so long after it was seen to hit another.
_HEALTH_PER_TILE = 100  # When choosing an aggressor, each tile out of reach counts as so much health.
_NOBODY = -1

# What one agent remembers of the others. Both arrays are by agent id.
REPUTATIONS = np.dtype(
    [
        ("next_tick", "i4"),  # The first tick that it has not yet judged.
        ("fights_until", "i2", (AGENT_CAPACITY + 1,)),  # The tick on which each no longer counts as fighting.
        ("blame", "i1", (AGENT_CAPACITY + 1,)),
    ],
    align=True,
)


@device_function
def _agent_that_hit(entity: np.ndarray, tick: int) -> int:
    """Return the id of the agent that has just hit this one, or 0 if none has, or if the entity is an NPC."""
    was_hit = entity[ID] > 0 and entity[DAMAGE] > 0 and entity[LAST_FIGHT] == tick
    return max(entity[ATTACKER], 0) if was_hit else 0


@device_function
def _forget_everyone(reputations: Record) -> None:
    reputations.next_tick = 0
    for agent_id in range(AGENT_CAPACITY + 1):
        reputations.fights_until[agent_id] = 0
        reputations.blame[agent_id] = 0


@device_function
def judge_others(agent: Record, frame: FrameArrays, reputations: Record) -> None:
    """Update the agent's memory from the blows that it has just seen. Seeing a frame twice changes nothing."""
    tick = agent.tick
    if agent.born:
        _forget_everyone(reputations)
    if tick < reputations.next_tick:
        return
    reputations.next_tick = tick + 1
    in_view = frame.seen[agent.seen_start : agent.seen_start + agent.seen_count]
    blame = reputations.blame

    # All the blows are noted first. So if it comes upon two agents that trade blows, it blames neither.
    for index in in_view:
        attacker = _agent_that_hit(frame.entities[index], tick)
        if attacker:
            reputations.fights_until[attacker] = tick + _FIGHT_TICKS

    for option in range(len(in_view)):
        other = frame.entities[in_view[option]]
        if other[ID] < 0:
            continue
        attacker = _agent_that_hit(other, tick)
        is_peaceful = blame[other[ID]] <= 0 and reputations.fights_until[other[ID]] <= tick
        if attacker and is_peaceful and not is_teammate(agent, attacker):
            blame[attacker] = min(max(blame[attacker], 0) + _BLAME_PER_OFFENCE, _MAX_BLAME)
        # Reach is mutual, so one that the agent may attack could have attacked it.
        if other[LAST_FIGHT] < tick and is_open(agent.masks, Head.ATTACK_TARGET.value, option):
            blame[other[ID]] = max(blame[other[ID]] - 1, -_MAX_BLAME)


@device_function
def describe_reputation(agent: Record, other: np.ndarray, reputations: Record, row: np.ndarray) -> None:
    """Add to the row of an entity that the agent can point at what the agent remembers of it."""
    if other[ID] < 0:
        return
    blame = reputations.blame[other[ID]]
    row[fields.IS_AGGRESSOR] = 2 * (blame > 0)
    row[fields.BLAME] = 2 * max(blame, 0) / _MAX_BLAME
    row[fields.TRUST] = min(max(-blame, 0) / 4, 1.0)
    row[fields.FIGHTS_AGENTS] = 2 * (reputations.fights_until[other[ID]] > agent.tick)
    row[fields.HAS_HIT_ME] = 2 * (agent.state[ATTACKER] == other[ID])


@device_function
def _choose_aggressor(agent: Record, frame: FrameArrays, reputations: Record, stats: Record, step: Record) -> int:
    """Count the aggressors in view, and write which moves near them.

    Returns:
        The row of `frame.entities` that holds the weakest one in reach, or else the nearest one, or else `_NOBODY`.
    """
    own = agent.state
    chosen = _NOBODY
    best_rank = np.inf
    for index in frame.seen[agent.seen_start : agent.seen_start + agent.seen_count]:
        other = frame.entities[index]
        if other[ID] < 0 or reputations.blame[other[ID]] <= 0:
            continue
        step.own[fields.AGGRESSORS] = min(step.own[fields.AGGRESSORS] + 1, 3.0)
        add_approach(own, other, danger_of(stats, other), step.moves, fields.NEARS_AGGRESSORS)
        rank = 1.0 * other[HEALTH] + _HEALTH_PER_TILE * max(distance(own, other) - REACH, 0)
        if rank < best_rank:
            chosen = index
            best_rank = rank
    return chosen


@device_function
def _count_helpers(agent: Record, frame: FrameArrays, reputations: Record, aggressor: np.ndarray) -> int:
    """Return how many other agents, who are no aggressors, are in reach of an aggressor or a step from that."""
    helpers = 0
    for index in frame.seen[agent.seen_start : agent.seen_start + agent.seen_count]:
        other = frame.entities[index]
        if other[ID] > 0 and other[ID] != agent.id and reputations.blame[other[ID]] <= 0:
            helpers += distance(aggressor, other) <= REACH + 1
    return helpers


@device_function
def describe_aggressors(agent: Record, frame: FrameArrays, reputations: Record, scratch: Record, step: Record) -> None:
    """Write the features of the aggressor that matters most, and the way to within reach of it.

    That aggressor takes the place of the nearest agent in swift's features, and of the likeliest target once in reach.
    """
    own = agent.state
    stats = scratch.stats
    chosen = _choose_aggressor(agent, frame, reputations, stats, step)
    if chosen == _NOBODY:
        return
    aggressor = frame.entities[chosen]
    is_in_reach = distance(own, aggressor) <= REACH

    _, health_left = summarize_entity(stats, own, aggressor, step.own[swift.NEAREST_AGENT_START :])
    step.own[fields.AGGRESSOR_IN_REACH] = 2 * is_in_reach
    step.own[fields.HEALTH_AFTER_DUEL] = 2 * health_left
    step.own[fields.HELPERS] = min(_count_helpers(agent, frame, reputations, aggressor), 3)

    _, first_moves = keep_nearest_in_reach(scratch.routes, own, aggressor, FAR, 0)
    for move in range(MOVES):
        step.moves[move, fields.TO_AGGRESSOR] = 2 * has_bit(first_moves, move)
    if is_in_reach:
        describe_target(stats, aggressor, step.styles)
