"""What non-player characters (NPCs) decide to do.

A passive NPC only wanders. A neutral one chases whoever attacks it. An aggressive one also chases the nearest agent in
view. A soldier is an aggressive NPC that marches to a rally tile while it has nobody to chase. The entity that an NPC
chases is its **quarry**.
"""

import numpy as np

from nmmo_common.compute.device_functions import as_int64, device_function
from nmmo_sim.game import COL_STEP, MAP_SIDE, PASSABLE, ROW_STEP, VISION, Direction, NpcType
from nmmo_sim.native.state.entities import TILE_STEP, age_by_a_tick, distance, heal, is_immortal, tile_of
from nmmo_sim.native.state.layout import GHOST, NONE, WANDER_RING_SIZE
from nmmo_sim.native.state.records import Entity, World
from nmmo_sim.native.state.rng import uniform
from nmmo_sim.native.systems.combat import reach
from nmmo_sim.native.systems.pathfinding import next_move

# nmmo's NPCs consider the directions in this order.
_DIRECTIONS = np.array([Direction.NORTH, Direction.SOUTH, Direction.WEST, Direction.EAST])
_NUM_DIRECTIONS = len(_DIRECTIONS)
_ROW_STEP = np.array(ROW_STEP)
_COL_STEP = np.array(COL_STEP)

_HEALING_PER_TICK = 1
_RALLY_RADIUS = 5  # A soldier this near to its rally tile has arrived.
_MAX_SEARCH_STEPS = 10  # From further away, a soldier only leans towards its goal instead of finding a path.
_LEAN = 3  # the extra weight of a step that heads straight for the goal


@device_function
def _wander(world: World, npc: Entity) -> int:
    """Return the next direction from the world's ring of random ones, or the first after it that is not blocked."""
    # Both sizes are powers of two, so a mask wraps around them.
    world.wander_cursor = (world.wander_cursor + 1) & (WANDER_RING_SIZE - 1)
    first = world.wander_ring[world.wander_cursor]
    tile = tile_of(npc)
    for turn in range(_NUM_DIRECTIONS):
        direction = _DIRECTIONS[(first + turn) & (_NUM_DIRECTIONS - 1)]
        if PASSABLE[world.tiles[tile + TILE_STEP[direction]]]:
            return direction
    return Direction.NORTH.value


@device_function
def _nearest_target(world: World, npc: Entity) -> int:
    """Return the slot of the nearest entity in view that an NPC may attack, or NONE.

    Ties go to the lowest table row. Agents hold their rows in the order of their ids, so `living` is in that order.
    As in nmmo, where NPCs may attack NPCs the nearest is the NPC itself, unless one of a lower row shares its tile.
    """
    targets_npcs = world.rules.NPC_ALLOW_ATTACK_OTHER_NPCS
    num_candidates = world.entity_rows.table_size if targets_npcs else world.num_living
    nearest = NONE
    nearest_distance = VISION + 1
    for i in range(num_candidates):
        slot = world.slot_in_row[i] if targets_npcs else world.living[i]
        if slot == NONE:
            continue
        candidate = world.entities[slot]
        candidate_distance = distance(npc, candidate)
        if candidate_distance < nearest_distance and candidate.npc_type != NpcType.IMMORTAL:
            nearest = slot
            nearest_distance = candidate_distance
    return nearest


@device_function
def _can_chase(world: World, npc: Entity, slot: int) -> bool:
    if slot < 0 or is_immortal(world, slot):
        return False
    target = world.entities[slot]
    return target.health > 0 and distance(npc, target) <= VISION


@device_function
def choose_quarry(world: World, npc: Entity) -> None:
    """Keep an NPC's quarry while it can be chased. Otherwise turn on its attacker, or else on the nearest target."""
    if npc.npc_type == NpcType.PASSIVE:
        return
    if not _can_chase(world, npc, npc.quarry):
        npc.quarry = NONE
    if npc.quarry == NONE and npc.attacker_id:  # As in nmmo, even if the attacker has died since.
        npc.quarry = npc.attacker_id - 1 if npc.attacker_id > 0 else npc.attacking_npc
    if npc.quarry == NONE and npc.npc_type == NpcType.AGGRESSIVE:
        npc.quarry = _nearest_target(world, npc)


@device_function
def _step_weight(world: World, tile: int, direction: int, rows_to_goal: int, cols_to_goal: int) -> float:
    """Return the weight of a step in a soldier's random choice: 0 if blocked, and more the nearer it comes."""
    if not PASSABLE[world.tiles[tile + TILE_STEP[direction]]]:
        return 0.0
    tiles_ahead = max(_ROW_STEP[direction] * rows_to_goal + _COL_STEP[direction] * cols_to_goal, 0)
    return 1 + _LEAN * tiles_ahead / (abs(rows_to_goal) + abs(cols_to_goal))


@device_function
def _march(world: World, tile: int, goal: int) -> int:
    """Return the direction in which a soldier steps towards a goal."""
    rows_to_goal = goal // MAP_SIDE - tile // MAP_SIDE
    cols_to_goal = goal % MAP_SIDE - tile % MAP_SIDE
    if abs(rows_to_goal) + abs(cols_to_goal) <= _MAX_SEARCH_STEPS:
        return next_move(world.paths, world.search, world.tiles, tile, goal)

    total_weight = 0.0
    num_open = 0
    last_open = Direction.NORTH.value
    for direction in _DIRECTIONS:
        weight = _step_weight(world, tile, direction, rows_to_goal, cols_to_goal)
        if weight:
            total_weight += weight
            num_open += 1
            last_open = direction
    if num_open < 2:  # nmmo draws nothing when there is no choice.
        return last_open

    # nmmo turns the weights into probabilities, and NumPy's `choice` then divides their running sum by its total.
    draw = uniform(world.rng)
    total_prob = 0.0
    for direction in _DIRECTIONS:
        total_prob += _step_weight(world, tile, direction, rows_to_goal, cols_to_goal) / total_weight
    cumulative_prob = 0.0
    for direction in _DIRECTIONS:
        cumulative_prob += _step_weight(world, tile, direction, rows_to_goal, cols_to_goal) / total_weight
        if cumulative_prob / total_prob > draw:
            return direction
    return last_open


@device_function
def _distance_to_tile(npc: Entity, tile: int) -> int:
    return max(abs(tile // MAP_SIDE - npc.row), abs(tile % MAP_SIDE - npc.col))


@device_function
def choose_action(world: World, npc: Entity) -> None:
    """Set an NPC's move and its victim for this tick. NPCs must choose in turn, since they share draws and paths."""
    tile = tile_of(npc)
    npc.victim = NONE
    if npc.rally and _distance_to_tile(npc, as_int64(npc.rally)) <= _RALLY_RADIUS:
        npc.rally = 0
    if npc.quarry == NONE:
        npc.move = _march(world, tile, as_int64(npc.rally)) if npc.rally else _wander(world, npc)
        return

    goal = as_int64(npc.ghost_tile) if npc.quarry == GHOST else tile_of(world.entities[npc.quarry])
    is_in_reach = _distance_to_tile(npc, goal) <= reach(world, as_int64(npc.style))
    can_attack = is_in_reach and not is_immortal(world, npc.quarry)
    if npc.is_soldier and not can_attack:
        npc.move = _march(world, tile, goal)
    else:
        npc.move = next_move(world.paths, world.search, world.tiles, tile, goal)
    if can_attack and npc.quarry != GHOST:
        npc.victim = npc.quarry


@device_function
def npc_upkeep(world: World, npc: Entity) -> None:
    """Age and heal an NPC. It needs neither food nor water, and the fog does not hurt it."""
    age_by_a_tick(world, npc, npc.gear_level)
    heal(world, npc, _HEALING_PER_TICK)
