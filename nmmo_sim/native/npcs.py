"""Non-player characters: spawning, and deciding what to do."""

import numpy as np

from nmmo_common.rules import rule
from nmmo_sim.game import FULL, MAP_SIDE, MAX_AGENTS, MAX_LEVEL, MAX_NPCS, PASSABLE, VISION, Direction, Item, NpcType
from nmmo_sim.native.combat import REACH
from nmmo_sim.native.entities import TILE_STEP, age, distance, place_entity, remove_entity, tile_of
from nmmo_sim.native.layout import INT16_MAX, NONE, STYLES, WANDER_RING
from nmmo_sim.native.pathfinding import next_move
from nmmo_sim.native.records import Entity, World
from nmmo_sim.native.rng import integer, uniform
from nmmo_sim.native.rows import take_row

_SPAWN_ATTEMPTS = 25
_NEUTRAL_FROM, _AGGRESSIVE_FROM = 0.5, 0.8  # danger runs from 0 at the edge to 1 in the middle
_STRENGTH_PER_LEVEL = 8
_WANDER_ORDER = np.array([Direction.NORTH, Direction.SOUTH, Direction.WEST, Direction.EAST])


@rule
def _danger(w: World, depth: int) -> float:
    return 2 * depth / w.settings.map_size


@rule
def _tile_at_depth(w: World, depth: int) -> int:
    """Somewhere on the ring of a dead NPC. The floats round as nmmo's do."""
    size, border = w.settings.map_size, w.settings.border
    inset = _danger(w, depth) * size / 2
    spread = int(size // 2 - inset)
    along = size // 2 + border + integer(w.rng, -spread, spread)
    side = int(4 * uniform(w.rng))
    across = int(border + size - inset - 1 if side % 2 else border + inset)
    return across * MAP_SIDE + along if side < 2 else along * MAP_SIDE + across


@rule
def _spawn(w: World, tile: int) -> None:
    table_row = take_row(w.entity_rows)
    slot = MAX_AGENTS + table_row
    npc = place_entity(w, slot, table_row, w.next_npc_id, tile)
    w.next_npc_id -= 1
    w.npcs[w.num_npcs] = slot
    w.num_npcs += 1

    first, last = w.settings.border, w.settings.border + w.settings.map_size - 1
    npc.depth = min(npc.row - first, last - npc.row, npc.col - first, last - npc.col)
    danger = _danger(w, npc.depth)
    npc.npc_type = NpcType.PASSIVE + (danger >= _NEUTRAL_FROM) + (danger >= _AGGRESSIVE_FROM)
    npc.style = integer(w.rng, 0, STYLES)
    level = int(danger * (MAX_LEVEL - 1) + 1)
    npc.skills[npc.style].level, npc.skills[npc.style].exp, npc.gold = level, 1, level
    strength = level - uniform(w.rng)
    npc.gear_level = int(5 * strength)
    npc.offense = npc.defense = int(strength * _STRENGTH_PER_LEVEL)
    npc.drops[0] = integer(w.rng, Item.HAT.value, Item.BOTTOM + 1)
    npc.drops[1] = integer(w.rng, Item.ROD.value, Item.CHISEL + 1)


@rule
def refill_npcs(w: World) -> None:
    """Replace the dead at their own depth first. An attempt on an impassable tile is lost."""
    low, high = w.settings.border, w.settings.border + w.settings.map_size
    for _ in range(_SPAWN_ATTEMPTS):
        if w.num_npcs >= w.settings.num_npcs or w.next_npc_id < -INT16_MAX:
            break
        if w.num_vacancies:
            tile = _tile_at_depth(w, w.vacancies[w.first_vacancy])
            w.first_vacancy = (w.first_vacancy + 1) % MAX_NPCS
            w.num_vacancies -= 1
        else:
            row = integer(w.rng, low, high)
            tile = row * MAP_SIDE + integer(w.rng, low, high)
        if PASSABLE[w.tiles[tile]]:
            _spawn(w, tile)


@rule
def remove_dead_npcs(w: World) -> None:
    kept = 0
    for i in range(w.num_npcs):
        npc = w.entities[w.npcs[i]]
        if npc.health > 0:
            w.npcs[kept] = w.npcs[i]
            kept += 1
            continue
        for column in range(len(npc.columns)):
            w.fallen[w.num_fallen, column] = npc.columns[column]
        w.num_fallen += 1
        remove_entity(w, npc)
        if npc.depth:
            w.vacancies[(w.first_vacancy + w.num_vacancies) % MAX_NPCS] = npc.depth
            w.num_vacancies += 1
    w.num_npcs = kept


@rule
def _wander(w: World, npc: Entity) -> int:
    w.wander_cursor = (w.wander_cursor + 1) & (WANDER_RING - 1)
    first, tile = w.wander_ring[w.wander_cursor], tile_of(npc)
    for turn in range(4):
        direction = _WANDER_ORDER[(first + turn) & 3]
        if PASSABLE[w.tiles[tile + TILE_STEP[direction]]]:
            return direction
    return Direction.NORTH.value


@rule
def _nearest_agent(w: World, npc: Entity) -> int:
    """Ties go to the lowest table row, and agents hold their rows in the order of their ids."""
    nearest, least = NONE, VISION + 1
    for i in range(w.num_living):
        gap = distance(npc, w.entities[w.living[i]])
        if gap < least:
            nearest, least = w.living[i], gap
    return nearest


@rule
def choose_quarry(w: World, npc: Entity) -> None:
    if npc.npc_type == NpcType.PASSIVE:
        return
    if npc.quarry != NONE:
        quarry = w.entities[npc.quarry]
        if quarry.health == 0 or distance(npc, quarry) > VISION:
            npc.quarry = NONE
    if npc.quarry == NONE and npc.attacker_id:
        npc.quarry = npc.attacker_id - 1  # even if it has died since
    if npc.quarry == NONE and npc.npc_type == NpcType.AGGRESSIVE:
        npc.quarry = _nearest_agent(w, npc)


@rule
def decide(w: World, npc: Entity) -> None:
    npc.victim = NONE
    if npc.quarry == NONE:
        npc.move = _wander(w, npc)
        return
    quarry = w.entities[npc.quarry]
    npc.move = next_move(w.paths, w.search, w.tiles, tile_of(npc), tile_of(quarry))
    if distance(npc, quarry) <= REACH:
        npc.victim = npc.quarry


@rule
def recover(npc: Entity) -> None:
    age(npc, npc.gear_level)
    npc.health = min(npc.health + 1, FULL)
