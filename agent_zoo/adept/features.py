"""The kernel that computes adept's features: swift's, those of its game and its goal, and its way to the centre.

Start with `describe`, at the end.
"""

from typing import Any, NamedTuple

import numpy as np

from agent_zoo.adept import aggressors, fields, game_features, goal_features, hunting, march
from agent_zoo.adept.map_memory import SEARCH, find_way, forget, remember
from agent_zoo.adept.prerequisites import NEEDS, find_needs
from agent_zoo.adept.unseen_tiles import forget_seen
from agent_zoo.core.actions.slots import POINTERS, POINTS_AT, ROWS, SlotLayout, head_of
from agent_zoo.core.inputs.frame_access import has_bit, seat_of, seen_row
from agent_zoo.swift import features as swift
from agent_zoo.swift.routes import MOVES, ROUTES
from agent_zoo.swift.stats import COL, ROW, STATS
from nmmo_common.compute.device_functions import Record, as_int64, device_function, inlined_device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.actions import PointerTarget
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import MAP_MIDDLE
from nmmo_sim.games.definition import NMMO_GAMES

_IS_WON_AT_CENTRE = np.isin(NMMO_GAMES, ["RacetoCenter", "KingoftheHill"])  # By game.


class Knowledge(NamedTuple):
    """What the observer knows beside the frame."""

    goals: Any  # GOAL records, by task. If the policy marches, the goal of an escort follows.
    aims: Any  # The same, as rows of floats.
    maps: Any  # MAP_MEMORY records, by seat. It is empty if the policy remembers none.
    seen: Any  # SEEN_TILES records, by seat. It is empty unless the policy hunts foes.
    marchers: Any  # MARCHER records, by seat. It is empty unless the policy marches.
    march_tick: int  # The setting `policy.march_tick`.
    reputations: Any  # REPUTATIONS records, by seat. It is empty unless the policy remembers aggressors.


@inlined_device_function
def _choose_goal(agent: Record, inventory: np.ndarray, known: Knowledge, needs: Record) -> int:
    """Return the index of the goal that the agent pursues now, and fill in what it needs for that."""
    index = as_int64(agent.task)
    find_needs(known.goals[index], agent.state, inventory, needs)
    if known.march_tick:
        if known.goals[index].go_deep:
            march.set_out_at(known.march_tick + march.HEAD_START, agent, needs)
        elif march.is_escort(agent, known.goals[index], needs, known.march_tick, known.marchers[seat_of(agent)]):
            index = len(known.goals) - 1
            find_needs(known.goals[index], agent.state, inventory, needs)
            march.set_out_at(known.march_tick, agent, needs)
    return index


@device_function
def _describe_way(agent: Record, memory: Record, search: Record, facts: Record, moves: np.ndarray) -> None:
    """Write the shortest known way to the centre."""
    row = as_int64(agent.state[ROW])
    col = as_int64(agent.state[COL])
    steps, first_moves = find_way(memory, search, row, col, game_features.map_size_of(agent) // 2)
    straight_steps = abs(row - MAP_MIDDLE) + abs(col - MAP_MIDDLE)
    facts.has_way = 1
    facts.way_length = min(steps / 64, 3.0)
    facts.detour = min(max(steps - straight_steps, 0) / 16, 3.0)
    facts.centre_shut = memory.margin > 0
    for move in range(MOVES):
        moves[move].way = has_bit(first_moves, move)


@inlined_device_function
def _describe_from_memory(
    agent: Record, goal: Record, is_hunter: bool, known: Knowledge, scratch: Record, facts: Record, moves: np.ndarray
) -> None:
    """If the agent has far to go, remember what it sees, and write its way once it should set out."""
    seat = seat_of(agent)
    memory = known.maps[seat]
    if agent.born:
        forget(memory)
        if len(known.seen):
            forget_seen(known.seen[seat])
    # The fog drives everyone to the centre.
    game_leads_there = _IS_WON_AT_CENTRE[agent.game] or agent.safe_side > 0 or is_hunter
    if not (game_leads_there or goal.go_deep):
        return

    remember(memory, agent.tiles, as_int64(agent.state[ROW]), as_int64(agent.state[COL]))
    if is_hunter and agent.tick < hunting.MEETING_TICK[agent.game]:
        hunting.describe_search(agent, memory, known.seen[seat], scratch.search, facts, moves)
    elif game_leads_there or scratch.needs.trained >= 1:
        _describe_way(agent, memory, scratch.search, facts, moves)


@inlined_device_function
def describe(
    index: int,
    scratch: Record,
    frame: FrameArrays,
    known: Knowledge,
    firsts: np.ndarray,
    layout: SlotLayout,
    steps: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Write one agent's features into `steps`, and those of all that it can point at into `rows`.

    Both must be zero beforehand.
    """
    swift.describe(index, scratch, frame, firsts, layout, steps, rows)
    agent = frame.agents[index]
    facts = steps[index].facts
    moves = steps[index].move_facts

    game_features.describe_game(agent, facts, moves)
    game_features.describe_fog(agent, facts, moves)
    game_features.describe_team(agent, frame, facts, moves)
    game_features.describe_view(agent, frame, facts, moves)

    needs = scratch.needs
    inventory = frame.items[agent.inventory_start : agent.inventory_start + agent.inventory_count]
    goal_index = _choose_goal(agent, inventory, known, needs)
    goal = known.goals[goal_index]
    goal_features.describe_needs(goal, known.aims[goal_index], needs, facts, steps[index].style_facts)
    goal_features.describe_source(needs, scratch.routes, agent.tiles, facts, moves)
    goal_features.describe_prey(agent, frame, scratch, facts, moves)
    facts.for_critic[fields.PROGRESS_LEFT] = 1 - agent.max_progress
    facts.for_critic[fields.IS_UNFINISHED] = agent.max_progress < 1
    is_hunter = len(known.seen) > 0 and hunting.is_open_battle(agent)
    if is_hunter:
        hunting.describe_foes_as_prey(agent, frame, scratch.routes, facts, moves)
    if len(known.maps):
        _describe_from_memory(agent, goal, is_hunter, known, scratch, facts, moves)
    if len(known.reputations):
        aggressors.judge_others(agent, frame, known.reputations[seat_of(agent)])
        aggressors.describe_aggressors(agent, frame, known.reputations[seat_of(agent)], scratch, steps[index])

    # These are the same rows as swift has just filled its part of.
    for position in range(len(inventory)):
        goal_features.describe_carried(goal, needs, inventory[position], rows[firsts[ROWS, index] + position])
    for pointer in range(firsts[POINTERS, index], firsts[POINTERS, index + 1]):
        option = layout.pointer_option[pointer]
        row = rows[layout.pointer_row[pointer]]
        points_at = POINTS_AT[head_of(layout, pointer)]
        if points_at == PointerTarget.ENTITIES.value:
            other = frame.entities[seen_row(frame, agent, option)]
            game_features.describe_allegiance(agent, other, row)
            row[fields.PREY] = goal_features.is_prey(needs, other)
            if len(known.reputations):
                aggressors.describe_reputation(agent, other, known.reputations[seat_of(agent)], row)
        elif points_at == PointerTarget.MARKET.value:
            goal_features.describe_offer(goal, needs, frame.items[agent.market_start + option], row)
            facts.wanted_on_sale = max(facts.wanted_on_sale, row[fields.WANTED])
            facts.tool_on_sale = max(facts.tool_on_sale, row[fields.GOOD_TOOL])


_SCRATCH = np.dtype([("stats", STATS), ("routes", ROUTES), ("needs", NEEDS), ("search", SEARCH)], align=True)
DESCRIBE = Kernel(describe, grain=64, scratch=_SCRATCH)
