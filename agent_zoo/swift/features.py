"""swift's inputs, worked out from what nmmo shows an agent: about itself, each move, and each thing it can point at.

Trained policies depend on these numbers. A change to them needs a new agent, or a setting that old files lack.
"""

import numpy as np

from agent_zoo.core.actions.slots import POINTERS, POINTS_AT, ROWS, SlotLayout, head_of
from agent_zoo.swift import rows as r
from agent_zoo.swift.routes import (
    FAR,
    HERE,
    MOVES,
    PLACES,
    ROUTES,
    STEPS,
    Destination,
    find_routes,
    mark_square,
    mark_terrain,
)
from nmmo_common.compute.device_functions import Record, device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.actions import PointerTarget
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import COL_STEP, FULL, INVENTORY_SIZE, MAP_MIDDLE, MAX_LEVEL, ROW_STEP, Direction, Item, NpcType

# Where each part of the trunk's input starts
_SELF, _ROUTES, _OTHERS, _ITEMS, OWN_WIDTH = np.cumsum(
    [0, 40, 4 * PLACES, 3 * r.SUMMARY_WIDTH + 4, 3 * r.KINDS + 6]
).tolist()
MOVE_WIDTH, STYLE_WIDTH = 32, 4
_ROW_STEP, _COL_STEP = np.array(ROW_STEP), np.array(COL_STEP)
_HALF_MAP, _HORIZON = 64, 1024


# What the network reads of each agent, beside the rows that it can point at
STEP = np.dtype(
    [("own", "f4", (OWN_WIDTH,)), ("moves", "f4", (MOVES, MOVE_WIDTH)), ("styles", "f4", (r.STYLES, STYLE_WIDTH))],
    align=True,
)


@device_function
def _describe_self(me: Record, own: np.ndarray, tick: int, out: np.ndarray) -> None:
    for need in range(3):
        level = own[r.HEALTH + need]
        out[4 * need] = 2 - 2 * level / FULL
        out[4 * need + 1] = level <= FULL // 2
        out[4 * need + 2] = max(1 - level / 30, 0.0)
        out[4 * need + 3] = max(1 - level / 70, 0.0)
    rows, cols = own[r.ROW] - MAP_MIDDLE, own[r.COL] - MAP_MIDDLE
    out[12], out[13] = rows / _HALF_MAP, cols / _HALF_MAP
    out[14] = 2 - 2 * max(abs(rows), abs(cols)) / _HALF_MAP
    out[15] = max(1 - (abs(rows) + abs(cols)) / 16, 0.0)
    out[16] = min(tick / _HORIZON, 2.0)
    out[17] = max(1 - tick / 32, 0.0)
    out[18] = min(own[r.DAMAGE] / 20, 2.0)
    out[19], out[20] = own[r.ATTACKER] > 0, own[r.ATTACKER] < 0
    out[21] = own[r.LAST_FIGHT] > 0 and tick - own[r.LAST_FIGHT] < 3
    out[22], out[23] = r.log_scale(own[r.GOLD]), own[r.GOLD] == 0
    out[24], out[25] = me.defense / 50, me.top_level / MAX_LEVEL
    for style in range(r.STYLES):
        out[26 + style] = me.offense[style] / 50
    for skill in range(8):
        out[29 + skill] = 2 * (own[r.LEVELS + 2 * skill] - 1) / MAX_LEVEL


@device_function
def _describe_routes(routes: Record, own: np.ndarray, out: np.ndarray, moves: np.ndarray) -> None:
    for place in range(PLACES):
        steps = routes.distance[place]
        out[4 * place] = steps < FAR
        out[4 * place + 1] = max(1 - steps / 12, 0.0)
        out[4 * place + 2] = min(routes.plenty[place], 4.0) / 2
        out[4 * place + 3] = routes.places[HERE] >> place & 1
    rows, cols = own[r.ROW] - MAP_MIDDLE, own[r.COL] - MAP_MIDDLE
    for move in range(MOVES):
        cell, stays = HERE + STEPS[move], move == Direction.STAY.value
        for place in range(PLACES):
            moves[move, place] = routes.best_moves[place] >> move & 1
        for place in range(PLACES - 1):
            gathered = stays and place < Destination.BY_WATER.value
            moves[move, PLACES + place] = routes.places[cell] >> place & 1 and not gathered
        moves[move, 19] = stays
        moves[move, 20] = min(routes.food_ahead[move], 4.0) / 2
        moves[move, 21] = routes.room_ahead[move] / 8
        next_rows, next_cols = abs(rows + _ROW_STEP[move]), abs(cols + _COL_STEP[move])
        moves[move, 22] = max(abs(rows), abs(cols)) - max(next_rows, next_cols)
        moves[move, 23] = abs(rows) + abs(cols) - next_rows - next_cols
        # Around the middle, one way or the other: a direction to keep when nothing is in sight
        moves[move, 24] = (rows * _COL_STEP[move] - cols * _ROW_STEP[move]) / max(abs(rows), abs(cols), 1)


@device_function
def _feel(own: np.ndarray, other: np.ndarray, weight: float, moves: np.ndarray, column: int) -> None:
    """Add how much nearer each move comes to `other`, which matters more the nearer it is."""
    rows, cols = other[r.ROW] - own[r.ROW], other[r.COL] - own[r.COL]
    gap = max(abs(rows), abs(cols))
    for move in range(MOVES - 1):
        next_rows, next_cols = abs(rows - _ROW_STEP[move]), abs(cols - _COL_STEP[move])
        closing = gap - max(next_rows, next_cols) + 0.5 * (abs(rows) + abs(cols) - next_rows - next_cols)
        moves[move, column] += weight * closing * (1 - gap / 9)


@device_function
def _describe_others(
    me: Record,
    routes: Record,
    own: np.ndarray,
    entities: np.ndarray,
    seen: np.ndarray,
    out: np.ndarray,
    moves: np.ndarray,
    styles: np.ndarray,
) -> None:
    agent = prey = threat = best_prey = -1
    agent_gap = prey_gap = threat_gap = best_rank = FAR
    counts = out[3 * r.SUMMARY_WIDTH :]
    for index in seen:
        other = entities[index]
        if other[r.ID] == own[r.ID]:
            continue
        gap, blow = r.distance(own, other), min(r.damage_from(me, other) / 25, 2.0)
        fighting = own[r.ATTACKER] == other[r.ID]
        if fighting:
            _feel(own, other, 1.0, moves, 25)
        if other[r.ID] > 0:
            _feel(own, other, 0.5, moves, 26)
            _feel(own, other, 0.5 * blow, moves, 27)
            counts[0] += 0.25
            if gap < agent_gap:
                agent, agent_gap = index, gap
            continue
        if r.health_left(me, own, other, r.hits_to_kill(me, other)) > 0.25:
            mark_square(
                routes, other[r.ROW] - own[r.ROW], other[r.COL] - own[r.COL], r.REACH, Destination.NEAR_PREY.value
            )
            counts[1] += 0.25
            gap -= 4 * (other[r.ATTACKER] == own[r.ID])  # the one that it is already hunting comes first
            if gap < prey_gap:
                prey, prey_gap = index, gap
            if gap - 16 * r.best_level(other, r.STYLES) < best_rank:
                best_prey, best_rank = index, gap - 16 * r.best_level(other, r.STYLES)
        if fighting or other[r.NPC_TYPE] == NpcType.AGGRESSIVE.value:
            _feel(own, other, blow, moves, 28)
            counts[2] += 0.5 * blow
            if gap < threat_gap:
                threat, threat_gap = index, gap
    for part, index in enumerate((agent, prey, threat)):
        if index >= 0:
            r.describe_entity(me, own, entities[index], out[part * r.SUMMARY_WIDTH : (part + 1) * r.SUMMARY_WIDTH])
    if prey >= 0:
        _feel(own, entities[prey], 1.0, moves, 29)
        best = entities[best_prey]
        mark_square(
            routes, best[r.ROW] - own[r.ROW], best[r.COL] - own[r.COL], r.REACH, Destination.NEAR_BEST_PREY.value
        )
        counts[3] = 2 * r.best_level(best, r.STYLES) / MAX_LEVEL
    for i in range(3):
        counts[i] = min(counts[i], 3.0)
    for move in range(MOVES):
        for column in range(25, 29):
            moves[move, column] = min(max(moves[move, column], -3.0), 3.0)

    foe = threat if threat_gap <= r.REACH else prey if prey_gap <= r.REACH else agent
    for style in range(r.STYLES):
        styles[style, 0] = r.damage_to(me, entities[foe], style) / 10 if foe >= 0 else 0.0
        styles[style, 1] = own[r.LEVELS + 2 * style] / 4
        styles[style, 2] = me.gear_offense[style] / 25
        styles[style, 3] = own[r.LEVELS + 2 * style] == MAX_LEVEL


@device_function
def _describe_inventory(me: Record, inventory: np.ndarray, out: np.ndarray) -> None:
    for place in range(len(inventory)):
        item = inventory[place]
        kind = item[r.KIND] - Item.HAT.value
        out[kind] = 0.5 + me.best_held[item[r.KIND]] / MAX_LEVEL
        if item[r.EQUIPPED]:
            out[r.KINDS + kind] = 0.5 + item[r.LEVEL] / MAX_LEVEL
    out[3 * r.KINDS] = len(inventory) / INVENTORY_SIZE
    out[3 * r.KINDS + 1] = len(inventory) == INVENTORY_SIZE


@device_function
def describe(
    index: int,
    scratch: Record,
    frame: FrameArrays,
    firsts: np.ndarray,
    layout: SlotLayout,
    steps: np.ndarray,
    rows: np.ndarray,
) -> None:
    """`steps` and `rows` are zeroed."""
    agent, me, routes = frame.agents[index], scratch.me, scratch.routes
    own, vector, moves = agent.state, steps[index].own, steps[index].moves
    inventory = frame.items[agent.inventory_start : agent.inventory_start + agent.inventory_count]
    in_view = frame.seen[agent.seen_start : agent.seen_start + agent.seen_count]
    r.take_stock(me, own, inventory)
    mark_terrain(routes, agent.tiles)
    _describe_self(me, own, agent.tick, vector[_SELF:])
    _describe_others(me, routes, own, frame.entities, in_view, vector[_OTHERS:], moves, steps[index].styles)
    find_routes(routes, own[r.ROW], own[r.COL])
    _describe_routes(routes, own, vector[_ROUTES:], moves)
    _describe_inventory(me, inventory, vector[_ITEMS:])

    for place in range(len(inventory)):
        r.describe_item(me, own, inventory[place], True, rows[firsts[ROWS, index] + place])
    for pointer in range(firsts[POINTERS, index], firsts[POINTERS, index + 1]):
        option, row = layout.pointer_option[pointer], rows[layout.pointer_row[pointer]]
        points_at = POINTS_AT[head_of(layout, pointer)]
        if points_at == PointerTarget.ENTITIES.value:
            r.describe_entity(me, own, frame.entities[in_view[option]], row)
        elif points_at == PointerTarget.MARKET.value:
            offer = frame.items[agent.market_start + option]
            r.describe_item(me, own, offer, False, row)
            vector[_ITEMS + 2 * r.KINDS + offer[r.KIND] - Item.HAT.value] = 0.5


DESCRIBE = Kernel(describe, grain=64, scratch=np.dtype([("me", r.SELF), ("routes", ROUTES)], align=True))
