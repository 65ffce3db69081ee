"""What non-player characters decide to do."""

import numpy as np

from nmmo_common.compute.device_functions import as_int64, device_function
from nmmo_sim.game import COL_STEP, MAP_SIDE, PASSABLE, ROW_STEP, VISION, Direction, NpcType
from nmmo_sim.native.state.entities import TILE_STEP, age, distance, heal, is_immortal, tile_of
from nmmo_sim.native.state.layout import GHOST, NONE, WANDER_RING
from nmmo_sim.native.state.records import Entity, World
from nmmo_sim.native.state.rng import uniform
from nmmo_sim.native.systems.combat import reach
from nmmo_sim.native.systems.pathfinding import next_move

_WANDER_ORDER = np.array([Direction.NORTH, Direction.SOUTH, Direction.WEST, Direction.EAST])
_ROW_STEP, _COL_STEP = np.array(ROW_STEP), np.array(COL_STEP)
_RALLIED_WITHIN = 5
_SEARCHES_WITHIN = 10  # steps; from further off, a soldier only leans towards its goal
_LEANING = 3


@device_function
def _wander(w: World, npc: Entity) -> int:
    w.wander_cursor = (w.wander_cursor + 1) & (WANDER_RING - 1)
    first, tile = w.wander_ring[w.wander_cursor], tile_of(npc)
    for turn in range(4):
        direction = _WANDER_ORDER[(first + turn) & 3]
        if PASSABLE[w.tiles[tile + TILE_STEP[direction]]]:
            return direction
    return Direction.NORTH.value


@device_function
def _nearest_target(w: World, npc: Entity) -> int:
    """Ties go to the lowest table row, and agents hold their rows in the order of their ids.

    Where NPCs attack NPCs, the nearest is the NPC itself, unless one of a lower row shares its tile.
    """
    nearest, least = NONE, VISION + 1
    anyone = w.rules.NPC_ALLOW_ATTACK_OTHER_NPCS
    for i in range(w.entity_rows.table_size if anyone else w.num_living):
        slot = w.slot_in_row[i] if anyone else w.living[i]
        if slot != NONE and distance(npc, w.entities[slot]) < least and w.entities[slot].npc_type >= 0:
            nearest, least = slot, distance(npc, w.entities[slot])
    return nearest


@device_function
def _can_follow(w: World, npc: Entity, slot: int) -> bool:
    if slot < 0 or is_immortal(w, slot):
        return False
    return w.entities[slot].health > 0 and distance(npc, w.entities[slot]) <= VISION


@device_function
def choose_quarry(w: World, npc: Entity) -> None:
    if npc.npc_type == NpcType.PASSIVE:
        return
    if not _can_follow(w, npc, npc.quarry):
        npc.quarry = NONE
    if npc.quarry == NONE and npc.attacker_id:  # even if it has died since
        npc.quarry = npc.attacker_id - 1 if npc.attacker_id > 0 else npc.attacking_npc
    if npc.quarry == NONE and npc.npc_type == NpcType.AGGRESSIVE:
        npc.quarry = _nearest_target(w, npc)


@device_function
def _appeal(w: World, tile: int, direction: int, rows: int, cols: int) -> float:
    """Of a step, to one whose goal is `rows` and `cols` away."""
    if not PASSABLE[w.tiles[tile + TILE_STEP[direction]]]:
        return 0.0
    return 1 + _LEANING * max(_ROW_STEP[direction] * rows + _COL_STEP[direction] * cols, 0) / (abs(rows) + abs(cols))


@device_function
def _march(w: World, tile: int, goal: int) -> int:
    rows, cols = goal // MAP_SIDE - tile // MAP_SIDE, goal % MAP_SIDE - tile % MAP_SIDE
    if abs(rows) + abs(cols) <= _SEARCHES_WITHIN:
        return next_move(w.paths, w.search, w.tiles, tile, goal)
    total, ways, only_way = 0.0, 0, Direction.NORTH.value
    for direction in _WANDER_ORDER:
        appeal = _appeal(w, tile, direction, rows, cols)
        if appeal:
            total, ways, only_way = total + appeal, ways + 1, direction
    if ways < 2:
        return only_way
    # A weighted choice, normalized twice as NumPy's is
    whole, so_far, draw = 0.0, 0.0, uniform(w.rng)
    for direction in _WANDER_ORDER:
        whole += _appeal(w, tile, direction, rows, cols) / total
    for direction in _WANDER_ORDER:
        so_far += _appeal(w, tile, direction, rows, cols) / total
        if so_far / whole > draw:
            return direction
    return only_way


@device_function
def decide(w: World, npc: Entity) -> None:
    npc.victim, tile = NONE, tile_of(npc)
    if npc.rally and max(abs(npc.rally // MAP_SIDE - npc.row), abs(npc.rally % MAP_SIDE - npc.col)) <= _RALLIED_WITHIN:
        npc.rally = 0
    if npc.quarry == NONE:
        npc.move = _march(w, tile, as_int64(npc.rally)) if npc.rally else _wander(w, npc)
        return
    goal = as_int64(npc.ghost_tile) if npc.quarry == GHOST else tile_of(w.entities[npc.quarry])
    gap = max(abs(goal // MAP_SIDE - npc.row), abs(goal % MAP_SIDE - npc.col))
    can_attack = gap <= reach(w, as_int64(npc.style)) and not is_immortal(w, npc.quarry)
    charges = can_attack or not npc.is_soldier
    npc.move = next_move(w.paths, w.search, w.tiles, tile, goal) if charges else _march(w, tile, goal)
    if can_attack and npc.quarry != GHOST:
        npc.victim = npc.quarry


@device_function
def recover(w: World, npc: Entity) -> None:
    age(w, npc, npc.gear_level)
    heal(w, npc, 1)
