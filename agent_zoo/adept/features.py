"""One agent's inputs: swift's, those about its game, those about its task, and its way to the centre."""

from typing import Any, NamedTuple

import numpy as np

from agent_zoo.adept import fields, game_features, goal_features
from agent_zoo.adept.map_memory import SEARCH, find_way, forget, remember
from agent_zoo.adept.prerequisites import NEEDS, find_needs
from agent_zoo.core.actions.slots import POINTERS, POINTS_AT, ROWS, SlotLayout, head_of
from agent_zoo.core.inputs.frame_access import seat_of
from agent_zoo.swift import features as swift
from agent_zoo.swift import rows as r
from agent_zoo.swift.routes import MOVES, ROUTES
from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.actions import PointerTarget
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import MAP_MIDDLE
from nmmo_sim.games.definition import NMMO_GAMES

_IS_FOR_CENTRE = np.isin(NMMO_GAMES, ["RacetoCenter", "KingoftheHill"])


class Knowledge(NamedTuple):
    goals: Any  # GOAL records, by task
    aims: Any  # the same, as floats
    maps: Any  # MAP_MEMORY records, by seat. It is empty if the policy keeps none.


@device_function
def _describe_way(agent: Record, memory: Record, search: Record, facts: Record, moves: np.ndarray) -> None:
    row, col, half_map = as_int64(agent.state[r.ROW]), as_int64(agent.state[r.COL]), (agent.map_size or 128) // 2
    steps, first_moves = find_way(memory, search, row, col, half_map)
    straight = abs(row - MAP_MIDDLE) + abs(col - MAP_MIDDLE)
    facts.has_way, facts.way_length, facts.centre_shut = 1, min(steps / 64, 3.0), memory.margin > 0
    facts.detour = min(max(steps - straight, 0) / 16, 3.0)
    for move in range(MOVES):
        moves[move].way = first_moves >> move & 1


@device_function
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
    """`steps` and `rows` are zeroed."""
    swift.describe(index, scratch, frame, firsts, layout, steps, rows)
    agent, facts, moves = frame.agents[index], steps[index].facts, steps[index].move_facts
    game_features.describe_game(agent, facts, moves)
    game_features.describe_fog(agent, facts, moves)
    game_features.describe_team(agent, frame, facts, moves)
    game_features.describe_view(agent, frame, facts, moves)

    goal, needs = known.goals[agent.task], scratch.needs
    inventory = frame.items[agent.inventory_start : agent.inventory_start + agent.inventory_count]
    find_needs(goal, agent.state, inventory, needs)
    goal_features.describe_needs(goal, known.aims[agent.task], needs, facts, steps[index].style_facts)
    goal_features.describe_source(needs, scratch.routes, agent.tiles, facts, moves)
    goal_features.describe_prey(agent, frame, scratch, 1.0 * facts.depth, facts, moves)
    facts.for_critic[0], facts.for_critic[1] = 1 - agent.max_progress, agent.max_progress < 1
    if len(known.maps):
        memory = known.maps[seat_of(agent)]
        if agent.born:
            forget(memory)
        is_driven = _IS_FOR_CENTRE[agent.game] or agent.safe_side > 0  # the fog drives everyone there
        if is_driven or goal.go_deep:
            remember(memory, agent.tiles, as_int64(agent.state[r.ROW]), as_int64(agent.state[r.COL]))
            if is_driven or needs.trained >= 1:
                _describe_way(agent, memory, scratch.search, facts, moves)

    for place in range(len(inventory)):
        goal_features.describe_item(goal, needs, inventory[place], True, rows[firsts[ROWS, index] + place])
    for pointer in range(firsts[POINTERS, index], firsts[POINTERS, index + 1]):
        option, row = layout.pointer_option[pointer], rows[layout.pointer_row[pointer]]
        points_at = POINTS_AT[head_of(layout, pointer)]
        if points_at == PointerTarget.ENTITIES.value:
            other = frame.entities[frame.seen[agent.seen_start + option]]
            game_features.describe_side(agent, other, row)
            row[fields.PREY] = goal_features.is_prey(needs, other)
        elif points_at == PointerTarget.MARKET.value:
            goal_features.describe_item(goal, needs, frame.items[agent.market_start + option], False, row)
            facts.wanted_on_sale = max(facts.wanted_on_sale, row[fields.WANTED])
            facts.tool_on_sale = max(facts.tool_on_sale, row[fields.GOOD_TOOL])


_SCRATCH = np.dtype([("me", r.SELF), ("routes", ROUTES), ("needs", NEEDS), ("search", SEARCH)], align=True)
DESCRIBE = Kernel(describe, grain=64, scratch=_SCRATCH)
