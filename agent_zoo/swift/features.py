"""The kernel that computes swift's features from what nmmo shows an agent. fields.py names them.

Start with `describe`, at the end. Trained policies depend on every constant here.
"""

import numpy as np

from agent_zoo.core.actions.slots import POINTERS, POINTS_AT, ROWS, SlotLayout, head_of
from agent_zoo.core.inputs.frame_access import has_bit, seen_row
from agent_zoo.swift import fields
from agent_zoo.swift.fields import Crowd, Move, Need, Own, Route, Style
from agent_zoo.swift.routes import (
    CELL_STEP,
    DESTINATIONS,
    FAR,
    HERE,
    MARKED_DESTINATIONS,
    MOVE_COLS,
    MOVE_ROWS,
    MOVES,
    ROUTES,
    WALKING_MOVES,
    Destination,
    find_routes,
    mark_square,
    mark_terrain,
)
from agent_zoo.swift.rows import danger_of, describe_entity, describe_item, summarize_entity
from agent_zoo.swift.stats import (
    ATTACKER,
    COL,
    DAMAGE,
    DEFAULT_HORIZON,
    EQUIPPED,
    GOLD,
    HEALTH,
    ID,
    ITEM_LEVEL,
    ITEM_TYPE,
    LAST_FIGHT,
    NPC_TYPE,
    REACH,
    ROW,
    SAFE_HEALTH_LEFT,
    SKILLS,
    STATS,
    STYLES,
    best_level,
    compute_stats,
    damage_to,
    distance,
    health_left,
    hits_to_kill,
    log_scale,
    skill_level,
)
from nmmo_common.compute.device_functions import Record, device_function, inlined_device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.actions import PointerTarget
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import FULL, INVENTORY_SIZE, MAP_MIDDLE, MAX_LEVEL, Direction, Item, NpcType

_HALF_MAP = 64  # That of the default game, which scales the features in every game.

_NUM_NEEDS = 3  # Health, food and water, which are adjacent columns.
_COMBAT_TICKS = 3  # An agent is in combat for so long after a hit.
_NOBODY = -1
_HUNTED_HEAD_START = 4  # The NPC that the agent is already attacking counts as so many tiles nearer.
_TILES_PER_LEVEL = 16  # When choosing the best prey, a level outweighs any distance in view.
_MAX_SUM = 3.0  # Sums over the entities in view are clipped to this.


@device_function
def _describe_self(stats: Record, own: np.ndarray, tick: int, out: np.ndarray) -> None:
    """Write the `Own` features."""
    for need in range(_NUM_NEEDS):
        amount = own[HEALTH + need]
        start = need * fields.NEED_WIDTH
        out[start + Need.LACK.value] = 2 - 2 * amount / FULL
        out[start + Need.IS_HALF_GONE.value] = amount <= FULL // 2
        out[start + Need.URGENCY.value] = max(1 - amount / 30, 0.0)
        out[start + Need.CONCERN.value] = max(1 - amount / 70, 0.0)

    rows = own[ROW] - MAP_MIDDLE
    cols = own[COL] - MAP_MIDDLE
    out[Own.ROW.value] = rows / _HALF_MAP
    out[Own.COL.value] = cols / _HALF_MAP
    out[Own.DEPTH.value] = 2 - 2 * max(abs(rows), abs(cols)) / _HALF_MAP
    out[Own.NEAR_MIDDLE.value] = max(1 - (abs(rows) + abs(cols)) / 16, 0.0)
    out[Own.TIME.value] = min(tick / DEFAULT_HORIZON, 2.0)
    out[Own.IS_EARLY.value] = max(1 - tick / 32, 0.0)

    out[Own.DAMAGE_TAKEN.value] = min(own[DAMAGE] / 20, 2.0)
    out[Own.ATTACKED_BY_AGENT.value] = own[ATTACKER] > 0
    out[Own.ATTACKED_BY_NPC.value] = own[ATTACKER] < 0
    out[Own.IN_COMBAT.value] = own[LAST_FIGHT] > 0 and tick - own[LAST_FIGHT] < _COMBAT_TICKS

    out[Own.GOLD.value] = log_scale(own[GOLD])
    out[Own.HAS_NO_GOLD.value] = own[GOLD] == 0
    out[Own.DEFENSE.value] = stats.defense / 50
    out[Own.TOP_LEVEL.value] = stats.top_level / MAX_LEVEL
    for style in range(STYLES):
        out[Own.OFFENSE.value + style] = stats.offense[style] / 50
    for skill in range(SKILLS):
        out[Own.LEVELS.value + skill] = 2 * (skill_level(own, skill) - 1) / MAX_LEVEL


@device_function
def _describe_destinations(routes: Record, out: np.ndarray) -> None:
    """Write the `Route` features of each destination."""
    for destination in range(DESTINATIONS):
        steps = routes.distance[destination]
        start = fields.ROUTES_START + destination * fields.ROUTE_WIDTH
        out[start + Route.IS_REACHABLE.value] = steps < FAR
        out[start + Route.NEARNESS.value] = max(1 - steps / 12, 0.0)
        out[start + Route.PLENTY.value] = min(routes.plenty[destination], 4.0) / 2
        out[start + Route.IS_HERE.value] = has_bit(routes.destinations[HERE], destination)


@device_function
def _describe_move(routes: Record, own: np.ndarray, move: int, out: np.ndarray) -> None:
    """Write the `Move` features that follow from the terrain."""
    stays = move == Direction.STAY.value
    arrives_at = routes.destinations[HERE + CELL_STEP[move]]
    for destination in range(DESTINATIONS):
        out[Move.LEADS_TO.value + destination] = has_bit(routes.best_moves[destination], move)
    for destination in range(MARKED_DESTINATIONS):
        is_used_up = stays and destination < Destination.BY_WATER.value
        out[Move.ARRIVES_AT.value + destination] = 0 if is_used_up else has_bit(arrives_at, destination)
    out[Move.STAYS.value] = stays
    out[Move.FOOD_AHEAD.value] = min(routes.food_ahead[move], 4.0) / 2
    out[Move.ROOM_AHEAD.value] = routes.room_ahead[move] / 8

    rows = own[ROW] - MAP_MIDDLE
    cols = own[COL] - MAP_MIDDLE
    next_rows = abs(rows + MOVE_ROWS[move])
    next_cols = abs(cols + MOVE_COLS[move])
    ring = max(abs(rows), abs(cols))
    out[Move.GAINS_DEPTH.value] = ring - max(next_rows, next_cols)
    out[Move.NEARS_MIDDLE.value] = abs(rows) + abs(cols) - next_rows - next_cols
    out[Move.CIRCLES_MIDDLE.value] = (rows * MOVE_COLS[move] - cols * MOVE_ROWS[move]) / max(ring, 1)


@device_function
def add_approach(own: np.ndarray, other: np.ndarray, weight: float, moves: np.ndarray, feature: int) -> None:
    """Add to a feature of each move how much nearer it comes to `other`, which matters more the nearer that is."""
    rows = other[ROW] - own[ROW]
    cols = other[COL] - own[COL]
    gap = max(abs(rows), abs(cols))
    for move in range(WALKING_MOVES):
        next_rows = abs(rows - MOVE_ROWS[move])
        next_cols = abs(cols - MOVE_COLS[move])
        gain_in_reach = gap - max(next_rows, next_cols)
        gain_in_steps = abs(rows) + abs(cols) - next_rows - next_cols
        moves[move, feature] += weight * (gain_in_reach + 0.5 * gain_in_steps) * (1 - gap / 9)


@device_function
def _mark_reach_of(routes: Record, own: np.ndarray, other: np.ndarray, destination: int) -> None:
    """Mark as a destination the tiles from which the agent could attack `other`."""
    mark_square(routes, other[ROW] - own[ROW], other[COL] - own[COL], REACH, destination)


@inlined_device_function
def _survey(
    stats: Record, routes: Record, agent: Record, frame: FrameArrays, crowd: np.ndarray, moves: np.ndarray
) -> tuple[int, int, int, int, int]:
    """Add every entity in view to the crowd's and the moves' features, and mark where prey can be attacked from.

    Prey is an NPC that the agent would beat. A threat is an NPC that is aggressive or is attacking it.

    Returns:
        The rows of `frame.entities` that hold the nearest agent, the nearest prey, the best prey, the nearest threat,
        and the likeliest target of an attack. Each may be `_NOBODY`.
    """
    own = agent.state
    nearest_agent = nearest_prey = best_prey = nearest_threat = _NOBODY
    agent_gap = prey_gap = best_prey_rank = threat_gap = FAR
    for index in frame.seen[agent.seen_start : agent.seen_start + agent.seen_count]:
        other = frame.entities[index]
        if other[ID] == own[ID]:
            continue
        gap = distance(own, other)
        danger = danger_of(stats, other)
        attacks_me = own[ATTACKER] == other[ID]
        if attacks_me:
            add_approach(own, other, 1.0, moves, Move.NEARS_ATTACKER.value)

        if other[ID] > 0:
            add_approach(own, other, 0.5, moves, Move.NEARS_AGENTS.value)
            add_approach(own, other, 0.5 * danger, moves, Move.NEARS_STRONG_AGENTS.value)
            crowd[Crowd.AGENTS.value] += 0.25
            if gap < agent_gap:
                nearest_agent = index
                agent_gap = gap
            continue

        if health_left(stats, own, other, hits_to_kill(stats, other)) > SAFE_HEALTH_LEFT:
            _mark_reach_of(routes, own, other, Destination.NEAR_PREY.value)
            crowd[Crowd.PREY.value] += 0.25
            if other[ATTACKER] == own[ID]:
                gap -= _HUNTED_HEAD_START
            if gap < prey_gap:
                nearest_prey = index
                prey_gap = gap
            rank = gap - _TILES_PER_LEVEL * best_level(other, STYLES)
            if rank < best_prey_rank:
                best_prey = index
                best_prey_rank = rank

        if attacks_me or other[NPC_TYPE] == NpcType.AGGRESSIVE.value:
            add_approach(own, other, danger, moves, Move.NEARS_THREATS.value)
            crowd[Crowd.DANGER.value] += 0.5 * danger
            if gap < threat_gap:
                nearest_threat = index
                threat_gap = gap

    target = nearest_agent
    if threat_gap <= REACH:
        target = nearest_threat
    elif prey_gap <= REACH:
        target = nearest_prey
    return nearest_agent, nearest_prey, best_prey, nearest_threat, target


@device_function
def describe_target(stats: Record, target: np.ndarray, styles: np.ndarray) -> None:
    """Write the damage that each style would do to the likeliest target of an attack."""
    for style in range(STYLES):
        styles[style, Style.DAMAGE.value] = damage_to(stats, target, style) / 10


@inlined_device_function
def _describe_others(stats: Record, routes: Record, agent: Record, frame: FrameArrays, step: Record) -> None:
    """Write all the features that follow from the entities in view."""
    own = agent.state
    entities = frame.entities
    crowd = step.own[fields.CROWD_START :]
    moves = step.moves
    nearest_agent, nearest_prey, best_prey, nearest_threat, target = _survey(stats, routes, agent, frame, crowd, moves)

    if nearest_agent != _NOBODY:
        summarize_entity(stats, own, entities[nearest_agent], step.own[fields.NEAREST_AGENT_START :])
    if nearest_threat != _NOBODY:
        summarize_entity(stats, own, entities[nearest_threat], step.own[fields.NEAREST_THREAT_START :])
    if nearest_prey != _NOBODY:
        summarize_entity(stats, own, entities[nearest_prey], step.own[fields.NEAREST_PREY_START :])
        add_approach(own, entities[nearest_prey], 1.0, moves, Move.NEARS_PREY.value)
        _mark_reach_of(routes, own, entities[best_prey], Destination.NEAR_BEST_PREY.value)
        crowd[Crowd.BEST_PREY_LEVEL.value] = 2 * best_level(entities[best_prey], STYLES) / MAX_LEVEL

    for feature in range(Crowd.AGENTS.value, Crowd.DANGER.value + 1):
        crowd[feature] = min(crowd[feature], _MAX_SUM)
    for move in range(MOVES):
        for feature in range(Move.NEARS_ATTACKER.value, Move.NEARS_THREATS.value + 1):
            moves[move, feature] = min(max(moves[move, feature], -_MAX_SUM), _MAX_SUM)

    if target != _NOBODY:
        describe_target(stats, entities[target], step.styles)


@device_function
def _describe_styles(stats: Record, own: np.ndarray, styles: np.ndarray) -> None:
    """Write the `Style` features that follow from the agent itself."""
    for style in range(STYLES):
        level = skill_level(own, style)
        styles[style, Style.LEVEL.value] = level / 4
        styles[style, Style.GEAR_OFFENSE.value] = stats.gear_offense[style] / 25
        styles[style, Style.IS_MASTERED.value] = level == MAX_LEVEL


@device_function
def _describe_inventory(stats: Record, inventory: np.ndarray, out: np.ndarray) -> None:
    """Write the level of what is held and of what is worn, for each kind of item, and how full the inventory is."""
    for position in range(len(inventory)):
        item = inventory[position]
        kind = item[ITEM_TYPE] - Item.HAT.value
        out[fields.HELD_START + kind] = 0.5 + stats.best_held[item[ITEM_TYPE]] / MAX_LEVEL
        if item[EQUIPPED]:
            out[fields.WORN_START + kind] = 0.5 + item[ITEM_LEVEL] / MAX_LEVEL
    out[fields.INVENTORY_FILL] = len(inventory) / INVENTORY_SIZE
    out[fields.INVENTORY_IS_FULL] = len(inventory) == INVENTORY_SIZE


@inlined_device_function
def describe(
    index: int,
    scratch: Record,
    frame: FrameArrays,
    firsts: np.ndarray,
    layout: SlotLayout,
    steps: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Write one agent's features into `steps`, and those of all that it can point at into `rows`.

    Both must be zero beforehand. The agent's stats and routes are left in `scratch`.
    """
    agent = frame.agents[index]
    own = agent.state
    inventory = frame.items[agent.inventory_start : agent.inventory_start + agent.inventory_count]
    stats = scratch.stats
    routes = scratch.routes
    step = steps[index]

    compute_stats(stats, own, inventory)
    _describe_self(stats, own, agent.tick, step.own)
    _describe_styles(stats, own, step.styles)
    _describe_inventory(stats, inventory, step.own)

    # The entities come before the search, because the tiles near prey are destinations.
    mark_terrain(routes, agent.tiles)
    _describe_others(stats, routes, agent, frame, step)
    find_routes(routes, own[ROW], own[COL])
    _describe_destinations(routes, step.own)
    for move in range(MOVES):
        _describe_move(routes, own, move, step.moves[move])

    # The agent's rows are its carried items, and then one for each legal target and offer.
    for position in range(len(inventory)):
        describe_item(stats, own, inventory[position], True, rows[firsts[ROWS, index] + position])
    for pointer in range(firsts[POINTERS, index], firsts[POINTERS, index + 1]):
        option = layout.pointer_option[pointer]
        row = rows[layout.pointer_row[pointer]]
        points_at = POINTS_AT[head_of(layout, pointer)]
        if points_at == PointerTarget.ENTITIES.value:
            describe_entity(stats, own, frame.entities[seen_row(frame, agent, option)], row)
        elif points_at == PointerTarget.MARKET.value:
            offer = frame.items[agent.market_start + option]
            describe_item(stats, own, offer, False, row)
            step.own[fields.ON_SALE_START + offer[ITEM_TYPE] - Item.HAT.value] = 0.5


_SCRATCH = np.dtype([("stats", STATS), ("routes", ROUTES)], align=True)
DESCRIBE = Kernel(describe, grain=64, scratch=_SCRATCH)
