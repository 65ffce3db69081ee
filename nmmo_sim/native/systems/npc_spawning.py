"""How NPCs come and go: scattered over the map, as soldiers, or in waves."""

from nmmo_common.compute.device_functions import as_int64, device_function
from nmmo_sim.game import MAP_MIDDLE, MAP_SIDE, MAX_AGENTS, MAX_NPCS, PASSABLE, Item, NpcType
from nmmo_sim.games.definition import Npcs
from nmmo_sim.native.episodes.spawning import quadrant_tile, ring_tile, shuffle_edge
from nmmo_sim.native.episodes.terrain import MIDDLE_TILE, random_tile
from nmmo_sim.native.state.distributions import beta
from nmmo_sim.native.state.entities import level_at, place_entity, remove_entity, tile_of
from nmmo_sim.native.state.layout import GHOST, INT16_MAX, NONE, STYLES
from nmmo_sim.native.state.records import Entity, World
from nmmo_sim.native.state.rng import integer, uniform
from nmmo_sim.native.state.table_rows import take_row

_WAVE_SIZE, _WAVE_RADIUS, _DANGER_STEP = 10, 5, 0.1
_WAVE_WAIT, _FEW_LEFT = 20, 3  # the next wave comes after so many ticks, or when so few NPCs are left
_WAVES_SPREAD_AT = 0.4  # the danger from which they come to the quadrants


@device_function
def _add_npc(w: World, tile: int, kind: int) -> Entity:
    table_row = take_row(w.entity_rows)
    npc = place_entity(w, MAX_AGENTS + table_row, table_row, w.next_npc_id, tile)
    w.npcs[w.num_npcs] = MAX_AGENTS + table_row
    w.num_npcs, w.next_npc_id = w.num_npcs + 1, w.next_npc_id - 1
    npc.offense = npc.defense = npc.gear_level = npc.depth = npc.rally = npc.drops[0] = npc.drops[1] = 0
    npc.npc_type, npc.is_soldier, npc.style = kind, False, integer(w.rng, 0, STYLES)
    return npc


@device_function
def _kind_at(w: World, danger: float) -> int:
    """0 where none spawns."""
    if danger >= w.rules.NPC_SPAWN_AGGRESSIVE:
        return NpcType.AGGRESSIVE.value
    if danger >= w.rules.NPC_SPAWN_NEUTRAL:
        return NpcType.NEUTRAL.value
    return NpcType.PASSIVE.value if danger >= w.rules.NPC_SPAWN_PASSIVE else 0


@device_function
def _danger(w: World, depth: int) -> float:
    """From 0 at the edge to 1 in the middle."""
    return 2 * depth / w.rules.MAP_CENTER


@device_function
def _tile_at_depth(w: World, depth: int) -> int:
    """Somewhere on the ring of a dead NPC. The floats round as nmmo's do."""
    size, border = w.rules.MAP_CENTER, w.game.border
    inset = _danger(w, depth) * size / 2
    spread = int(size // 2 - inset)
    along = size // 2 + border + integer(w.rng, -spread, spread)
    side = int(4 * uniform(w.rng))
    across = int(border + size - inset - 1 if side % 2 else border + inset)
    return across * MAP_SIDE + along if side < 2 else along * MAP_SIDE + across


@device_function
def _outfit(w: World, npc: Entity) -> None:
    rules, level = w.rules, 0
    if rules.PROGRESSION_SYSTEM_ENABLED:
        level = int(_danger(w, npc.depth) * (rules.NPC_LEVEL_MAX - rules.NPC_LEVEL_MIN) + rules.NPC_LEVEL_MIN)
        # nmmo gives it, as experience, the level that so little experience would earn.
        npc.skills[npc.style].level = min(level, rules.PROGRESSION_LEVEL_MAX)
        npc.skills[npc.style].exp = level_at(w, level)
    npc.gold = level * rules.EXCHANGE_SYSTEM_ENABLED
    if rules.EQUIPMENT_SYSTEM_ENABLED:
        strength = level - uniform(w.rng)
        npc.gear_level = max(int(5 * strength), 0)
        npc.offense = int(rules.NPC_BASE_DAMAGE + strength * (rules.NPC_LEVEL_DAMAGE * rules.NPC_LEVEL_MULTIPLIER))
        npc.defense = int(rules.NPC_BASE_DEFENSE + strength * (rules.NPC_LEVEL_DEFENSE * rules.NPC_LEVEL_MULTIPLIER))
        npc.drops[0] = integer(w.rng, Item.HAT.value, Item.BOTTOM + 1)
    if rules.PROFESSION_SYSTEM_ENABLED:
        npc.drops[1] = integer(w.rng, Item.ROD.value, Item.CHISEL + 1)


@device_function
def _scatter(w: World) -> None:
    """Replace the dead at their own depth first. An attempt on an impassable tile is lost."""
    first, last = w.game.border, w.game.border + w.rules.MAP_CENTER - 1
    for _ in range(w.rules.NPC_SPAWN_ATTEMPTS):
        if w.num_npcs >= w.rules.NPC_N or w.next_npc_id < -INT16_MAX:
            break
        if w.num_vacancies:
            tile = _tile_at_depth(w, w.vacancies[w.first_vacancy])
            w.first_vacancy = (w.first_vacancy + 1) % MAX_NPCS
            w.num_vacancies -= 1
        else:
            tile = random_tile(w.rng, first, last + 1)
        row, col = divmod(tile, MAP_SIDE)
        depth = min(row - first, last - row, col - first, last - col)
        kind = _kind_at(w, _danger(w, depth))
        if PASSABLE[w.tiles[tile]] and kind:
            npc = _add_npc(w, tile, kind)
            npc.depth = depth
            _outfit(w, npc)


@device_function
def _tile_in_square(w: World, corner: int, side: int) -> int:
    """A passable one, or NONE if there is none, where nmmo would look for ever."""
    has_room = False
    for row in range(side):
        for col in range(side):
            has_room |= PASSABLE[w.tiles[corner + row * MAP_SIDE + col]]
    while has_room and w.next_npc_id >= -INT16_MAX:
        tile = corner + random_tile(w.rng, 0, side)
        if PASSABLE[w.tiles[tile]]:
            return tile
    return NONE


@device_function
def _add_soldier(w: World, tile: int, rally: int) -> None:
    if tile != NONE:
        npc = _add_npc(w, tile, NpcType.AGGRESSIVE.value)
        npc.is_soldier, npc.rally = True, rally


@device_function
def _muster_soldiers(w: World) -> None:
    side = w.rules.MAP_CENTER // 8
    for place in range(w.game.num_teams):
        rally = ring_tile(w, place)
        top = -side if rally // MAP_SIDE < MAP_MIDDLE else 1
        left = -side if rally % MAP_SIDE < MAP_MIDDLE else 1
        for _ in range(w.game.level):
            _add_soldier(w, _tile_in_square(w, MIDDLE_TILE + top * MAP_SIDE + left, side), rally)
    on_edge = shuffle_edge(w)
    for i in range(min(w.game.level * w.game.num_teams, 2 * w.rules.MAP_CENTER)):
        _add_soldier(w, as_int64(w.deck[on_edge - 1 - i]), MIDDLE_TILE)


@device_function
def _reinforce_soldiers(w: World) -> None:
    radius = w.rules.MAP_CENTER // 6
    for _ in range(min(w.num_living, w.game.level) // 2 - w.num_npcs):
        _add_soldier(w, _tile_in_square(w, MIDDLE_TILE - radius * (MAP_SIDE + 1), 2 * radius + 1), MIDDLE_TILE)


@device_function
def _send_wave(w: World) -> None:
    hunters = w.num_living - w.game.fewest_living
    if hunters < w.num_npcs or (w.num_npcs > _FEW_LEFT and w.tick - w.last_wave <= _WAVE_WAIT):
        return
    centre = MIDDLE_TILE if w.wave_danger < _WAVES_SPREAD_AT else quadrant_tile(w, integer(w.rng, 0, 4))
    mean = min(w.wave_danger, 1.0)
    for _ in range(_WAVE_SIZE):
        tile = _tile_in_square(w, centre - _WAVE_RADIUS * (MAP_SIDE + 1), 2 * _WAVE_RADIUS + 1)
        if tile != NONE:
            _add_npc(w, tile, _kind_at(w, beta(w.rng, 10 * mean + 0.01, 10.01 - 10 * mean) if mean else 0.0))
    w.wave_danger, w.last_wave = w.wave_danger + _DANGER_STEP, w.tick


@device_function
def spawn_npcs(w: World) -> None:
    """At the start, and after each tick."""
    if not w.rules.NPC_SYSTEM_ENABLED:
        return
    if w.game.npcs == Npcs.SCATTERED:
        if w.tick == 0 or w.rules.NPC_DEFAULT_REFILL_DEAD_NPCS:
            _scatter(w)
    elif w.game.npcs == Npcs.WAVES:
        if w.tick:
            _send_wave(w)
    elif w.tick:
        _reinforce_soldiers(w)
    else:
        _muster_soldiers(w)


@device_function
def _forget(w: World, slot: int) -> None:
    """Before its slot is used again. One that it attacked may still make for where it died."""
    for other in w.npcs[: w.num_npcs]:
        npc = w.entities[other]
        if npc.quarry == slot:
            npc.quarry = NONE
        if npc.attacker_id == w.entities[slot].id:
            npc.attacking_npc, npc.ghost_tile = GHOST, tile_of(w.entities[slot])


@device_function
def remove_dead_npcs(w: World) -> None:
    kept = 0
    for i in range(w.num_npcs):
        npc = w.entities[w.npcs[i]]
        if npc.health > 0:
            w.npcs[kept] = w.npcs[i]
            kept += 1
            continue
        if w.rules.NPC_ALLOW_ATTACK_OTHER_NPCS:
            _forget(w, w.npcs[i])
        for column in range(len(npc.columns)):
            w.fallen[w.num_fallen, column] = npc.columns[column]
        w.num_fallen += 1
        remove_entity(w, npc)
        if npc.depth:
            w.vacancies[(w.first_vacancy + w.num_vacancies) % MAX_NPCS] = npc.depth
            w.num_vacancies += 1
    w.num_npcs = kept
